// The Unigram word model: Viterbi's search for the tokens whose scores have the greatest sum.
#include "base/utf8.h"
#include "models/tokenizer/alphabet.h"
#include "models/tokenizer/trie.h"
#include "models/tokenizer/word_model.h"

#include <math.h>

typedef struct {
  sq_word_model base;
  sq_unigram_options options;
  sq_trie trie;
  double unknown_score;
  squall_token bytes[256];
} unigram;

// The best way to reach a place in the word.
typedef struct {
  double score;
  squall_token token; // the last on the way; SQ_NO_TOKEN for an unknown character
  uint32_t size;      // its bytes; 0 until a way is found
} arrival;

// A stretch of a word that no token enters or leaves.
typedef struct {
  const unigram *model;
  sq_word_output *output; // its scratch holds an arrival for each place in the stretch
  bool after_unknown;
} lattice;

static size_t places_of(const lattice *l) { return l->output->scratch.size / sizeof(arrival); }

// Of two equal ways the earlier stays, which is the one with the longer last token.
static void offer(lattice *l, size_t from, squall_token token, size_t size, double score) {
  sq_text *scratch = &l->output->scratch;
  while (places_of(l) <= from + size && !scratch->failed) sq_text_append(scratch, &(arrival){0}, sizeof(arrival));
  if (scratch->failed) return;
  arrival *arrivals = (arrival *)scratch->data, *to = &arrivals[from + size];
  score += arrivals[from].score;
  if (!to->size || score > to->score) *to = (arrival){score, token, (uint32_t)size};
}

static squall_status *emit_unknown(lattice *l, const char *character) {
  squall_token tokens[4];
  const size_t count = sq_fallback_tokens(l->model->bytes, character, tokens);
  sq_text_append(&l->output->tokens, tokens, count * sizeof *tokens);
  const squall_token unknown = l->model->options.unknown;
  if (!count && unknown == SQ_NO_TOKEN)
    return sq_fail(SQUALL_UNSUPPORTED, "the vocabulary has no token for U+%04X, and no unknown token",
                   (unsigned)sq_utf8_decode(character));
  if (!count && !l->after_unknown) sq_word_emit(l->output, unknown);
  l->after_unknown = !count;
  return NULL;
}

// Emits the best way through the stretch, and starts the next where it ends.
static squall_status *flush(lattice *l, const char *stretch) {
  arrival *arrivals = (arrival *)l->output->scratch.data;
  const size_t end = places_of(l) - 1;
  const double score = arrivals[end].score;
  // Each step of the way moves from the place where it ends to the one where it starts.
  arrival step = arrivals[end];
  for (size_t at = end; at;) {
    at -= step.size;
    const arrival before = arrivals[at];
    arrivals[at] = step;
    step = before;
  }
  for (size_t at = 0; at < end; at += arrivals[at].size) {
    if (arrivals[at].token == SQ_NO_TOKEN) {
      SQ_TRY(emit_unknown(l, stretch + at));
    } else {
      sq_word_emit(l->output, arrivals[at].token);
      l->after_unknown = false;
    }
  }
  arrivals[0] = (arrival){score}; // the sum goes on, since its rounding settles ties
  l->output->scratch.size = sizeof(arrival);
  return NULL;
}

static squall_status *encode(const sq_word_model *base, sq_span word, sq_word_output *output) {
  const unigram *model = (const unigram *)base;
  lattice l = {model, output};
  output->scratch.size = 0;
  for (size_t start = 0, at = 0; at < word.size;) {
    const size_t size = sq_utf8_size(word.data[at]);
    bool known = false;
    for (sq_prefixes found = {&model->trie, sq_slice(word, at, word.size)}; sq_prefixes_next(&found);) {
      if (!sq_is_boundary(found.text, found.size)) continue;
      offer(&l, at - start, found.token, found.size, model->options.scores[found.token]);
      known |= found.size == size;
    }
    if (!known) offer(&l, at - start, SQ_NO_TOKEN, size, model->unknown_score);
    if (output->scratch.failed) return sq_out_of_memory();
    at += size;
    // SentencePiece's word is the whole text. Cutting it where no token reaches past keeps the work in the cache.
    if (at - start + 1 < places_of(&l)) continue;
    SQ_TRY(flush(&l, word.data + start));
    start = at;
  }
  return NULL;
}

squall_status *sq_unigram_create(sq_arena *arena, const sq_vocabulary *vocabulary, sq_unigram_options options,
                                 sq_word_model **model) {
  enum { UNKNOWN_PENALTY = 10 };
  unigram *made = SQ_NEW(arena, unigram, 1);
  if (!made) return sq_out_of_memory();
  double least = INFINITY;
  for (size_t id = 0; id < vocabulary->count; id++)
    if (vocabulary->entries[id].kind == SQ_TOKEN_PIECE) least = fmin(least, options.scores[id]);
  *made = (unigram){{encode}, options, .unknown_score = least - UNKNOWN_PENALTY};
  sq_find_fallback_bytes(vocabulary, options.byte_fallback, made->bytes);
  *model = &made->base;
  return sq_trie_build(arena, vocabulary, options.byte_fallback && !options.spelled_bytes, &made->trie);
}
