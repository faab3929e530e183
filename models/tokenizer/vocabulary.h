// A vocabulary: each token's spelling and kind, and the way back from a spelling to its id.
#ifndef SQ_MODELS_TOKENIZER_VOCABULARY_H
#define SQ_MODELS_TOKENIZER_VOCABULARY_H

#include "base/utf8.h"

enum { SQ_NO_TOKEN = -1, SQ_MAX_TOKENS = 1 << 22 };

typedef enum {
  SQ_TOKEN_UNUSED,  // a gap among the ids, or padding: it has no text
  SQ_TOKEN_PIECE,   // spelled in the model's own alphabet, as "Ġthe", "▁the" or "<0x0A>"
  SQ_TOKEN_ADDED,   // spelled as plain text, as "<think>"
  SQ_TOKEN_CONTROL, // no text of a user's may become one
} sq_token_kind;

typedef struct {
  const char *data; // borrowed; NULL in a gap
  uint32_t size;
  sq_token_kind kind;
} sq_token_entry;

// A zeroed one is empty.
typedef struct {
  sq_token_entry *entries;
  size_t count, capacity;
  squall_token *slots; // a hash table of ids, with linear probing
  size_t slot_count;   // a power of two
} sq_vocabulary;

// Fails if the id is out of range, or taken.
squall_status *sq_vocabulary_set(sq_vocabulary *vocabulary, int64_t id, sq_span spelling, sq_token_kind kind);
// Makes the tokens set so far findable. Of two with one spelling, the later is found.
squall_status *sq_vocabulary_index(sq_vocabulary *vocabulary);
void sq_vocabulary_free(sq_vocabulary *vocabulary);

// SQ_NO_TOKEN if there is none.
squall_token sq_vocabulary_find(const sq_vocabulary *vocabulary, sq_span spelling);
// As that, but only for a token that ordinary text may become.
squall_token sq_vocabulary_find_text(const sq_vocabulary *vocabulary, sq_span spelling);

// `data` is NULL if no token has this id.
sq_span sq_vocabulary_spelling(const sq_vocabulary *vocabulary, int64_t id);

// The slots of a hash table for `count` keys: a power of two that leaves a third or more empty.
size_t sq_slots_for(size_t count);

static inline bool sq_spelled_alike(sq_span a, sq_span b) {
  return a.size == b.size && (a.size == 0 || __builtin_memcmp(a.data, b.data, a.size) == 0);
}

// Orders by bytes, as strcmp does.
int sq_compare_spellings(sq_span a, sq_span b);

// Whether a character of a UTF-8 text starts at this byte, or the text ends there.
static inline bool sq_is_boundary(sq_span text, size_t at) {
  return at == text.size || !sq_utf8_is_continuation(text.data[at]);
}

static inline bool sq_starts_with(sq_span text, sq_span prefix) {
  return text.size >= prefix.size && sq_spelled_alike((sq_span){text.data, prefix.size}, prefix);
}

static inline sq_span sq_slice(sq_span text, size_t start, size_t end) {
  return (sq_span){text.data + start, end - start};
}

// The arguments of "%.*s" for the start of a span, in a message.
#define SQ_EXCERPT(span) (int)((span).size < 80 ? (span).size : 80), (span).data

#endif
