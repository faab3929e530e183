// The byte-pair word model, by a list of merges or by SentencePiece's scores.
// A word is a linked list of symbols, and a queue says which two neighbours merge next.
#include "base/utf8.h"
#include "models/tokenizer/alphabet.h"
#include "models/tokenizer/word_model.h"

#include <string.h>

enum {
  DIRECT_CHARACTERS = 0x200, // those below this, which GPT-2's alphabet is, are looked up without hashing
  NEIGHBOR_BITS = 20,
  MAX_WORD_BYTES = 1 << 30,
};
#define NO_MERGE UINT32_MAX

typedef struct {
  sq_word_model base;
  const sq_vocabulary *vocabulary;
  sq_bpe_options options;
  squall_token characters[DIRECT_CHARACTERS], bytes[256];
  sq_merge *merges; // by rank
  size_t merge_count;
  uint32_t *slots; // a hash table of ranks by their two halves, with linear probing
  size_t slot_count;
  // A bit, by hash, for each two characters that are neighbours in some token. No merge crosses any other two.
  uint8_t neighbors[(1 << NEIGHBOR_BITS) / 8];
} bpe;

typedef struct {
  squall_token id, merged; // its own, which may be SQ_NO_TOKEN under scores; and that of it and the next together
  uint32_t rank;           // of that merge: the lowest goes first
  uint32_t start;          // its first byte in the word
  int32_t previous, next;
} symbol;

static uint64_t hash_pair(int32_t left, int32_t right) {
  return (((uint64_t)left << 32 | (uint32_t)right) * 0x9e3779b97f4a7c15U) >> 32;
}

static uint32_t *slot_of(const bpe *model, squall_token left, squall_token right) {
  for (size_t i = hash_pair(left, right);; i++) {
    uint32_t *slot = &model->slots[i & (model->slot_count - 1)];
    if (*slot == NO_MERGE || (model->merges[*slot].left == left && model->merges[*slot].right == right)) return slot;
  }
}

static size_t neighbor_bit(int32_t left, int32_t right) { return hash_pair(left, right) >> (32 - NEIGHBOR_BITS); }

// An integer that falls as the score rises.
static uint32_t rank_of_score(double score) {
  const float value = (float)score + 0.0F; // no negative zero
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits >> 31 ? bits : ~bits & INT32_MAX;
}

// The symbols of a stretch of a word, and the merges that they wait for.
typedef struct {
  const bpe *model;
  sq_span word;
  symbol *symbols; // `count`, and one more that marks the end
  int32_t count;
  sq_queue *queue; // of rank << 32 | symbol. An entry is stale once the symbol's rank differs
} merging;

// Works out whether a symbol merges with the next, and queues that.
static void consider(merging *m, int32_t index) {
  const bpe *model = m->model;
  symbol *left = &m->symbols[index];
  left->rank = NO_MERGE;
  if (left->next == m->count) return;
  const symbol *right = &m->symbols[left->next];
  if (model->options.scores) {
    const sq_span both = sq_slice(m->word, left->start, m->symbols[right->next].start);
    left->merged = sq_vocabulary_find_text(model->vocabulary, both);
    if (left->merged != SQ_NO_TOKEN) left->rank = rank_of_score(model->options.scores[left->merged]);
  } else {
    left->rank = *slot_of(model, left->id, right->id);
    if (left->rank != NO_MERGE) left->merged = model->merges[left->rank].merged;
  }
  if (left->rank != NO_MERGE) sq_queue_push(m->queue, (uint64_t)left->rank << 32 | (uint32_t)index);
}

static void merge_all(merging *m) {
  sq_queue_start(m->queue, (size_t)m->count);
  for (int32_t i = 0; i < m->count; i++) consider(m, i);
  for (uint64_t entry; sq_queue_pop(m->queue, &entry);) {
    const int32_t index = (int32_t)(entry & INT32_MAX);
    symbol *left = &m->symbols[index];
    if (left->rank != entry >> 32) continue;
    symbol *right = &m->symbols[left->next];
    left->id = left->merged;
    left->next = right->next;
    m->symbols[right->next].previous = index;
    right->rank = NO_MERGE;
    if (index) consider(m, left->previous);
    consider(m, index);
  }
}

// The tokens for a character that has none of its own. Returns their count.
static size_t fall_back(const bpe *model, const char *character, bool after_unknown, squall_token tokens[4]) {
  const size_t count = sq_fallback_tokens(model->bytes, character, tokens);
  if (count) return count;
  tokens[0] = model->options.unknown;
  return tokens[0] != SQ_NO_TOKEN && !(after_unknown && model->options.fuse_unknown);
}

static void append_symbol(sq_text *symbols, squall_token id, size_t start) {
  const int32_t index = (int32_t)(symbols->size / sizeof(symbol));
  sq_text_append(symbols, &(symbol){.id = id, .start = (uint32_t)start, .previous = index - 1, .next = index + 1},
                 sizeof(symbol));
}

// Merges and emits the symbols gathered so far, which reach up to byte `end` of the word.
static squall_status *flush(const bpe *model, sq_span word, size_t end, sq_word_output *output) {
  sq_text *symbols = &output->scratch;
  const int32_t count = (int32_t)(symbols->size / sizeof(symbol));
  append_symbol(symbols, SQ_NO_TOKEN, end);
  SQ_TRY(sq_text_status(symbols));
  merging m = {model, word, (symbol *)symbols->data, count, &output->queue};
  merge_all(&m);
  for (int32_t i = 0; i < count; i = m.symbols[i].next) {
    squall_token tokens[4] = {m.symbols[i].id};
    const size_t found = tokens[0] == SQ_NO_TOKEN ? fall_back(model, word.data + m.symbols[i].start, false, tokens) : 1;
    sq_text_append(&output->tokens, tokens, found * sizeof *tokens);
  }
  symbols->size = 0;
  return m.queue->failed ? sq_out_of_memory() : NULL;
}

static squall_status *encode(const sq_word_model *base, sq_span word, sq_word_output *output) {
  const bpe *model = (const bpe *)base;
  if (word.size > MAX_WORD_BYTES) return sq_fail(SQUALL_UNSUPPORTED, "the text has a word of over 1 GiB");
  const squall_token whole =
      model->options.ignore_merges ? sq_vocabulary_find_text(model->vocabulary, word) : SQ_NO_TOKEN;
  if (whole != SQ_NO_TOKEN) {
    sq_word_emit(output, whole);
    return NULL;
  }

  sq_text *symbols = &output->scratch;
  symbols->size = 0;
  int32_t previous = -1; // the character before, if it is a symbol as it stands
  bool after_unknown = false;
  for (size_t at = 0, size; at < word.size; at += size) {
    size = sq_utf8_size(word.data[at]);
    const int32_t character = sq_utf8_decode(word.data + at);
    squall_token tokens[4] = {character < DIRECT_CHARACTERS
                                  ? model->characters[character]
                                  : sq_vocabulary_find(model->vocabulary, sq_slice(word, at, at + size))};
    // Under scores, a character with no token may yet merge into one, so it falls back only afterwards.
    const bool stands = tokens[0] != SQ_NO_TOKEN || model->options.scores;
    const size_t count = stands ? 1 : fall_back(model, word.data + at, after_unknown, tokens);
    // SentencePiece's word is the whole text. Cutting it wherever that changes nothing keeps the work in the cache.
    const size_t bit = neighbor_bit(previous, character);
    if (stands && previous >= 0 && !(model->neighbors[bit / 8] >> bit % 8 & 1)) SQ_TRY(flush(model, word, at, output));
    for (size_t i = 0; i < count; i++) append_symbol(symbols, tokens[i], at);
    previous = stands ? character : -1;
    after_unknown = !stands && tokens[0] == model->options.unknown;
  }
  return flush(model, word, word.size, output);
}

static void note_neighbors(bpe *model, sq_span spelling) {
  int32_t previous = -1;
  for (size_t at = 0, size; at < spelling.size; at += size) {
    size = sq_utf8_size(spelling.data[at]);
    if (size > spelling.size - at) break; // GGUF does not promise UTF-8
    const int32_t character = sq_utf8_decode(spelling.data + at);
    const size_t bit = neighbor_bit(previous, character);
    if (at) model->neighbors[bit / 8] |= 1 << bit % 8;
    previous = character;
  }
}

static squall_status *index_characters(bpe *model) {
  sq_text spelling = {0};
  for (int32_t character = 0; character < DIRECT_CHARACTERS; character++) {
    spelling.size = 0;
    sq_utf8_append(&spelling, character);
    model->characters[character] = sq_vocabulary_find(model->vocabulary, (sq_span){spelling.data, spelling.size});
  }
  sq_find_fallback_bytes(model->vocabulary, model->options.byte_fallback, model->bytes);
  squall_status *status = sq_text_status(&spelling);
  sq_text_free(&spelling);
  return status;
}

squall_status *sq_bpe_create(sq_arena *arena, const sq_vocabulary *vocabulary, sq_bpe_options options,
                             sq_word_model **model) {
  if (options.merge_count > INT32_MAX) return sq_fail(SQUALL_BAD_FILE, "there are over %d merges", INT32_MAX);
  bpe *made = SQ_NEW(arena, bpe, 1);
  if (!made) return sq_out_of_memory();
  made->base.encode = encode;
  made->vocabulary = vocabulary;
  made->options = options;
  made->slot_count = sq_slots_for(options.merge_count);
  made->slots = SQ_NEW(arena, uint32_t, made->slot_count);
  made->merges = SQ_NEW(arena, sq_merge, options.merge_count + 1);
  if (!made->slots || !made->merges) return sq_out_of_memory();
  for (size_t i = 0; i < made->slot_count; i++) made->slots[i] = NO_MERGE;

  for (size_t id = 0; id < vocabulary->count; id++)
    note_neighbors(made, sq_vocabulary_spelling(vocabulary, (int64_t)id));
  *model = &made->base;
  return index_characters(made);
}

squall_status *sq_bpe_add_merge(sq_word_model *word_model, sq_span joined, size_t cut) {
  bpe *model = (bpe *)word_model;
  const sq_span parts[] = {sq_slice(joined, 0, cut), sq_slice(joined, cut, joined.size), joined};
  squall_token ids[SQ_COUNT(parts)];
  for (size_t i = 0; i < SQ_COUNT(parts); i++) {
    ids[i] = sq_vocabulary_find(model->vocabulary, parts[i]);
    if (ids[i] == SQ_NO_TOKEN)
      return sq_fail(SQUALL_BAD_FILE,
                     "the merge of \"%.*s\" and \"%.*s\" needs \"%.*s\", which is not in the vocabulary",
                     SQ_EXCERPT(parts[0]), SQ_EXCERPT(parts[1]), SQ_EXCERPT(parts[i]));
  }
  if (model->vocabulary->entries[ids[2]].kind == SQ_TOKEN_CONTROL) return NULL;
  model->merges[model->merge_count] = (sq_merge){ids[0], ids[1], ids[2]};
  *slot_of(model, ids[0], ids[1]) = (uint32_t)model->merge_count++;
  return NULL;
}

squall_status *sq_bpe_add_spaced_merge(sq_word_model *model, sq_span written, sq_text *scratch) {
  const char *space = written.size > 2 ? memchr(written.data + 1, ' ', written.size - 2) : NULL;
  if (!space)
    return sq_fail(SQUALL_BAD_FILE, "the merge \"%.*s\" is not two tokens with a space between", SQ_EXCERPT(written));
  const size_t cut = (size_t)(space - written.data);
  scratch->size = 0;
  sq_text_append(scratch, written.data, cut);
  sq_text_append(scratch, space + 1, written.size - cut - 1);
  SQ_TRY(sq_text_status(scratch));
  return sq_bpe_add_merge(model, (sq_span){scratch->data, scratch->size}, cut);
}

bool sq_bpe_describe(const sq_word_model *word_model, sq_bpe_description *description) {
  if (word_model->encode != encode) return false;
  const bpe *model = (const bpe *)word_model;
  *description = (sq_bpe_description){model->options, model->merges, model->merge_count};
  return true;
}
