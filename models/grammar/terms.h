// Regular languages over characters, closed under intersection and complement. What a schema says of a string or of a
// number's digits becomes a term, so that any mix of patterns, formats, lengths and bounds holds at once.
#ifndef SQ_MODELS_GRAMMAR_TERMS_H
#define SQ_MODELS_GRAMMAR_TERMS_H

#include "models/grammar/characters.h"

typedef enum {
  SQ_TERM_NONE,  // matches nothing
  SQ_TERM_EMPTY, // the empty text
  SQ_TERM_SET,   // one character
  SQ_TERM_THEN,  // the first part, then the second
  SQ_TERM_REPEAT,
  SQ_TERM_OR,
  SQ_TERM_AND,
  SQ_TERM_NOT,
  SQ_TERM_MULTIPLE, // the digits of a multiple of some number
  // Assertions, which occur only while a pattern is read.
  SQ_TERM_START, // no text came before
  SQ_TERM_AHEAD, // all the text that follows matches the part
} sq_term_kind;

// Equal terms are one term, so pointers can be compared.
typedef struct sq_term {
  sq_term_kind kind;
  union {
    struct {
      uint32_t min, max; // of a repeat
    };
    struct {
      uint32_t modulus, remainder;
      uint32_t places;     // that may still follow the point
      uint32_t past_point; // 0 or 1
    };
    uint32_t numbers[4];
  };
  struct sq_term **parts;
  size_t part_count;
  sq_characters set;

  // These follow from the above.
  uint32_t id;
  uint32_t shortest, longest; // no text that it matches has a length outside these
  bool nullable;              // it matches the empty text
  bool plain;                 // it is made of sets, THEN, REPEAT and OR
  bool asserts;               // it holds an assertion
  bool anchored;              // it holds a START

  struct sq_term *next_in_bucket;
  struct sq_term *derived; // the last derivative, by this character:
  int32_t derived_by;
  uint32_t visit;
  sq_rule rule; // once it has one
} sq_term;

// Terms live in a draft, and fail with it. After a failure, every function gives `none`.
typedef struct {
  sq_draft *draft;
  sq_term *none, *empty, *any, *all; // `any` is one character, and `all` is every text
  sq_term **buckets;
  uint32_t count, visit;
  size_t work, comparisons; // of JSON values, several to a unit of work
  sq_rule wide_escape;      // shared by all sets, once one needs it
  sq_term failed;           // `none` points here, so the struct must stay in place
} sq_terms;

void sq_terms_init(sq_terms *terms, sq_draft *draft);

// Counts work against a limit of about half a second. False once the draft has failed.
bool sq_terms_spend(sq_terms *terms, size_t amount);

// Makes a term as it is described, without simplifying it. The parts are copied.
sq_term *sq_term_make(sq_terms *terms, sq_term term);

sq_term *sq_term_set(sq_terms *terms, sq_characters tidy_set);
sq_term *sq_term_range(sq_terms *terms, int32_t first, int32_t last);
sq_term *sq_term_text(sq_terms *terms, sq_span utf8);
sq_term *sq_term_then(sq_terms *terms, sq_term *first, sq_term *second);
sq_term *sq_term_repeat(sq_terms *terms, sq_term *term, uint32_t min, uint32_t max);
sq_term *sq_term_not(sq_terms *terms, sq_term *term);
// `kind` is SQ_TERM_OR or SQ_TERM_AND.
sq_term *sq_term_join(sq_terms *terms, sq_term_kind kind, sq_term *const *parts, size_t count);

static inline sq_term *sq_term_or(sq_terms *terms, sq_term *a, sq_term *b) {
  return sq_term_join(terms, SQ_TERM_OR, (sq_term *[]){a, b}, 2);
}

static inline sq_term *sq_term_and(sq_terms *terms, sq_term *a, sq_term *b) {
  return sq_term_join(terms, SQ_TERM_AND, (sq_term *[]){a, b}, 2);
}

typedef struct {
  uint32_t min, max;
} sq_count_range;

// The term's texts of these lengths. Where each length takes states of its own, only the first 512 are kept.
sq_term *sq_term_of_length(sq_terms *terms, sq_term *term, sq_count_range length);

// What may follow `character` in the texts of a term: its Brzozowski derivative.
sq_term *sq_term_derive(sq_terms *terms, sq_term *term, int32_t character);
bool sq_term_matches(sq_terms *terms, sq_term *term, sq_span utf8);

// The rule for a term's texts as JSON spells them between quotes.
sq_rule sq_term_rule(sq_terms *terms, sq_term *term);

// The texts in which a regular expression finds a match. The expression is ECMA-262's, as in JSON Schema.
sq_term *sq_term_pattern(sq_terms *terms, sq_span pattern);

#endif
