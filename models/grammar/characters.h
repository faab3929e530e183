// Sets of Unicode characters, and the rules that match them in UTF-8.
#ifndef SQ_MODELS_GRAMMAR_CHARACTERS_H
#define SQ_MODELS_GRAMMAR_CHARACTERS_H

#include "models/grammar/rules.h"

enum { SQ_LAST_CHARACTER = 0x10ffff, SQ_FIRST_SURROGATE = 0xd800, SQ_LAST_SURROGATE = 0xdfff };

typedef struct {
  int32_t first, last;
} sq_character_range;

// A zeroed set is empty. Its memory is the draft's.
typedef struct {
  sq_character_range *ranges;
  size_t count;
} sq_characters;

void sq_characters_add(sq_draft *draft, sq_characters *set, int32_t first, int32_t last);
// The set or its complement, as ranges that are in order and do not touch, and without surrogates.
sq_characters sq_characters_tidy(sq_draft *draft, sq_characters set, bool complement);
// Takes a tidy set.
bool sq_characters_have(sq_characters set, int32_t character);

// Adds alternatives to `rule` for the characters of a range that holds no surrogate.
void sq_draft_add_range(sq_draft *draft, sq_rule rule, sq_character_range range);

// Reads exactly `digits` hexadecimal digits, up to 8, and moves past them. Negative if they are not there.
int64_t sq_read_hex(const char **at, const char *end, int digits);

#endif
