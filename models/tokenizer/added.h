// Added tokens: those that are found in a text by their spelling, before it is cut into words.
#ifndef SQ_MODELS_TOKENIZER_ADDED_H
#define SQ_MODELS_TOKENIZER_ADDED_H

#include "base/arena.h"
#include "models/tokenizer/normalizer.h"

typedef struct {
  sq_span spelling; // valid UTF-8, and not empty
  squall_token id;
  bool control;        // it is found only on request
  bool marker;         // it shapes a conversation, so it is never found over a literal byte
  bool lstrip, rstrip; // it swallows the white space on that side
  bool single_word;    // it is no token where it touches a letter or a digit
  bool normalized;     // it is looked for after the normaliser has run, in its own normal form
} sq_added_token;

// A zeroed one is empty.
typedef struct {
  sq_added_token *tokens;
  size_t count;
  bool first_bytes[256];
} sq_added_set;

squall_status *sq_added_append(sq_added_set *set, sq_arena *arena, sq_added_token token);
// Readies the set for searches, after the last token is appended.
void sq_added_sort(sq_added_set *set);

// Which tokens a search may find.
typedef struct {
  bool control, normalized; // those with that flag too
} sq_added_filter;

// The first token that starts at or after `from`, and the longest of those that start there. NULL if there is none.
const sq_added_token *sq_added_find(const sq_added_set *set, sq_added_filter filter, sq_marked_text marked, size_t from,
                                    sq_byte_range *found);

// Applies the token's rules to a place where it is spelled, after `done` bytes of the text have become tokens.
// Returns whether it counts there, and widens `*range` over what it swallows.
bool sq_added_claim(const sq_added_token *token, sq_span text, size_t done, sq_byte_range *range);

#endif
