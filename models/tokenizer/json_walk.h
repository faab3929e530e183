// Walks a large JSON array or object where it lies. As a tree, a vocabulary and its merges would take ten times the
// size of their file.
#ifndef SQ_MODELS_TOKENIZER_JSON_WALK_H
#define SQ_MODELS_TOKENIZER_JSON_WALK_H

#include "base/text.h"

typedef struct {
  const char *at, *end;
  bool is_object;
  bool finished;  // the closing bracket is past
  bool malformed; // why sq_json_next said false
} sq_json_walk;

// Starts on the JSON text `value`, which must be valid UTF-8. `bracket` is the '{' or '[' that it must open with.
sq_json_walk sq_json_enter(sq_span value, char bracket);
// Gives the JSON text of the next value, and in an object that of its key. Only their brackets and quotes are checked.
bool sq_json_next(sq_json_walk *walk, sq_span *key, sq_span *value);

// The JSON text of an object's member. `data` is NULL if it has none, or is malformed.
sq_span sq_json_member(sq_span object, const char *key);

// These are false if the JSON text is of another kind.
bool sq_json_append_string(sq_span value, sq_text *text);
bool sq_json_whole_number(sq_span value, int64_t *number);
// Rounds as `tokenizers` does, at times to a neighbour of the nearest double: ties between tokens hang on that bit.
bool sq_json_real_number(sq_span value, double *number);

#endif
