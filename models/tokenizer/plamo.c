// PLaMo-2's word model. It is Unigram, but searched from the end with whole-number scores, which settles ties
// otherwise.
#include "base/utf8.h"
#include "models/tokenizer/alphabet.h"
#include "models/tokenizer/trie.h"
#include "models/tokenizer/word_model.h"

#include <math.h>
#include <stdlib.h>

enum { SCORE_SCALE = 10000, BYTES_SCORE = -1000 * SCORE_SCALE };

typedef struct {
  sq_word_model base;
  sq_trie trie;
  int32_t *scores;
  squall_token bytes[256];
} plamo;

// The best way from a place in the word to its end.
typedef struct {
  int64_t score;
  squall_token token; // the first on the way; SQ_NO_TOKEN for a character in bytes
  uint32_t size;      // its bytes
} departure;

// `later` starts at the place where `rest` does. Of two equal ways, the one with the longer first token wins.
static departure best_departure(const plamo *model, sq_span rest, const departure *later) {
  const size_t size = sq_utf8_size(rest.data[0]);
  departure best = {BYTES_SCORE + later[size].score, SQ_NO_TOKEN, (uint32_t)size};
  for (sq_prefixes found = {&model->trie, rest}; sq_prefixes_next(&found);) {
    if (!sq_is_boundary(rest, found.size)) continue;
    const int64_t score = model->scores[found.token] + later[found.size].score;
    if (score >= best.score) best = (departure){score, found.token, (uint32_t)found.size};
  }
  return best;
}

static squall_status *encode(const sq_word_model *base, sq_span word, sq_word_output *output) {
  const plamo *model = (const plamo *)base;
  departure *ways = calloc(word.size + 1, sizeof *ways);
  if (!ways) return sq_out_of_memory();
  for (size_t at = word.size; at-- > 0;)
    if (sq_is_boundary(word, at)) ways[at] = best_departure(model, sq_slice(word, at, word.size), ways + at);
  for (size_t at = 0; at < word.size; at += ways[at].size) {
    squall_token tokens[4] = {ways[at].token};
    const size_t count = tokens[0] == SQ_NO_TOKEN ? sq_fallback_tokens(model->bytes, word.data + at, tokens) : 1;
    sq_text_append(&output->tokens, tokens, count * sizeof *tokens);
  }
  free(ways);
  return NULL;
}

squall_status *sq_plamo_create(sq_arena *arena, const sq_vocabulary *vocabulary, const double *scores,
                               sq_word_model **model) {
  plamo *made = SQ_NEW(arena, plamo, 1);
  int32_t *whole = SQ_NEW(arena, int32_t, vocabulary->count);
  if (!made || !whole) return sq_out_of_memory();
  *made = (plamo){{encode}, .scores = whole};
  for (size_t id = 0; id < vocabulary->count; id++)
    whole[id] = (int32_t)fmax(INT32_MIN, fmin(INT32_MAX, round(scores[id] * SCORE_SCALE)));
  sq_find_fallback_bytes(vocabulary, true, made->bytes);
  for (unsigned byte = 0; byte < SQ_COUNT(made->bytes); byte++)
    if (made->bytes[byte] == SQ_NO_TOKEN) return sq_fail(SQUALL_BAD_FILE, "the vocabulary lacks <0x%02X>", byte);
  *model = &made->base;
  return sq_trie_build(arena, vocabulary, true, &made->trie);
}
