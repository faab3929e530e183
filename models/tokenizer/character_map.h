// SentencePiece's precompiled character map: short runs of characters, and what each becomes.
#ifndef SQ_MODELS_TOKENIZER_CHARACTER_MAP_H
#define SQ_MODELS_TOKENIZER_CHARACTER_MAP_H

#include "base/text.h"

// The map's bytes are a 32-bit size, a double-array trie of that size, and replacements that each end with a NUL.
// Fails unless they are safe to search.
squall_status *sq_character_map_check(sq_span map);

typedef struct {
  size_t size; // of the characters that it replaces; 0 if there is no rule
  sq_span replacement;
} sq_character_rule;

// The longest rule, or else the shortest, for the start of a text of valid UTF-8.
sq_character_rule sq_character_map_find(sq_span map, sq_span text, bool longest);

#endif
