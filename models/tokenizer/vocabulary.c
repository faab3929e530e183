// A vocabulary as an array by id, and a hash table by spelling.
#include "models/tokenizer/vocabulary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MAX_SPELLING_BYTES = 1 << 16 };

squall_status *sq_vocabulary_set(sq_vocabulary *vocabulary, int64_t id, sq_span spelling, sq_token_kind kind) {
  if (id < 0 || id >= SQ_MAX_TOKENS)
    return sq_fail(SQUALL_BAD_FILE, "token \"%.*s\" has id %" PRId64 ", outside 0 to %d", SQ_EXCERPT(spelling), id,
                   SQ_MAX_TOKENS - 1);
  if (spelling.size > MAX_SPELLING_BYTES)
    return sq_fail(SQUALL_BAD_FILE, "token %" PRId64 " has %zu bytes, more than %d", id, spelling.size,
                   MAX_SPELLING_BYTES);
  const sq_span taken = sq_vocabulary_spelling(vocabulary, id);
  if (taken.data)
    return sq_fail(SQUALL_BAD_FILE, "tokens \"%.*s\" and \"%.*s\" both have id %" PRId64, SQ_EXCERPT(taken),
                   SQ_EXCERPT(spelling), id);

  if ((size_t)id >= vocabulary->capacity) {
    const size_t capacity = 2 * (size_t)id + 256;
    sq_token_entry *entries = realloc(vocabulary->entries, capacity * sizeof *entries);
    if (!entries) return sq_out_of_memory();
    vocabulary->entries = entries;
    vocabulary->capacity = capacity;
  }
  while (vocabulary->count <= (size_t)id) vocabulary->entries[vocabulary->count++] = (sq_token_entry){0};
  vocabulary->entries[id] = (sq_token_entry){spelling.data ? spelling.data : "", (uint32_t)spelling.size, kind};
  return NULL;
}

sq_span sq_vocabulary_spelling(const sq_vocabulary *vocabulary, int64_t id) {
  if (id < 0 || (uint64_t)id >= vocabulary->count) return (sq_span){0};
  return (sq_span){vocabulary->entries[id].data, vocabulary->entries[id].size};
}

int sq_compare_spellings(sq_span a, sq_span b) {
  const int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
  return order ? order : (a.size > b.size) - (a.size < b.size);
}

size_t sq_slots_for(size_t count) {
  size_t slots = 2;
  while (slots <= count + count / 2) slots *= 2;
  return slots;
}

// The slot that holds this spelling, or the empty one where it belongs.
static squall_token *slot_of(const sq_vocabulary *vocabulary, sq_span spelling) {
  for (size_t i = XXH3_64bits(spelling.data, spelling.size);; i++) {
    squall_token *slot = &vocabulary->slots[i & (vocabulary->slot_count - 1)];
    if (*slot == SQ_NO_TOKEN || sq_spelled_alike(sq_vocabulary_spelling(vocabulary, *slot), spelling)) return slot;
  }
}

squall_status *sq_vocabulary_index(sq_vocabulary *vocabulary) {
  if (!vocabulary->count) return sq_fail(SQUALL_BAD_FILE, "the vocabulary is empty");
  vocabulary->slot_count = sq_slots_for(vocabulary->count);
  vocabulary->slots = malloc(vocabulary->slot_count * sizeof *vocabulary->slots);
  if (!vocabulary->slots) return sq_out_of_memory();
  for (size_t i = 0; i < vocabulary->slot_count; i++) vocabulary->slots[i] = SQ_NO_TOKEN;
  for (squall_token id = 0; (size_t)id < vocabulary->count; id++)
    if (vocabulary->entries[id].size) *slot_of(vocabulary, sq_vocabulary_spelling(vocabulary, id)) = id;
  return NULL;
}

squall_token sq_vocabulary_find(const sq_vocabulary *vocabulary, sq_span spelling) {
  return *slot_of(vocabulary, spelling);
}

squall_token sq_vocabulary_find_text(const sq_vocabulary *vocabulary, sq_span spelling) {
  const squall_token id = sq_vocabulary_find(vocabulary, spelling);
  if (id == SQ_NO_TOKEN) return id;
  const sq_token_kind kind = vocabulary->entries[id].kind;
  return kind == SQ_TOKEN_PIECE || kind == SQ_TOKEN_ADDED ? id : SQ_NO_TOKEN;
}

void sq_vocabulary_free(sq_vocabulary *vocabulary) {
  free(vocabulary->entries);
  free(vocabulary->slots);
}
