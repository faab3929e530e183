// Terms for JSON's numbers, and for the formats of its strings.
#ifndef SQ_MODELS_GRAMMAR_SCALARS_H
#define SQ_MODELS_GRAMMAR_SCALARS_H

#include "models/grammar/terms.h"

#include <jansson.h>

// A number without an exponent, in the fewest digits that read back as it.
typedef struct {
  char text[400]; // such as "-12.5"; zero has no sign
  size_t start;   // of the digits
  size_t whole, places;
} sq_decimal;

sq_decimal sq_decimal_of(const json_t *number);

// These two only tell apart the texts of sq_term_decimals.
sq_term *sq_term_above(sq_terms *terms, const sq_decimal *bound, bool or_equal);
// NULL if the factor, which is positive, has too many digits.
sq_term *sq_term_multiples(sq_terms *terms, const sq_decimal *factor);

// Numbers without an exponent. Those with a fraction have at most 15 significant digits, so reading one as a double
// never rounds it across a bound. They have room for bounds with these many digits before and after the point.
sq_term *sq_term_decimals(sq_terms *terms, bool fractions, size_t whole, size_t places);
// Numbers of any form that fit 64 bits.
sq_term *sq_term_numbers(sq_terms *terms, bool fractions);

// NULL if the format is unknown. The term suits a `max_length`, but does not enforce it.
sq_term *sq_term_format(sq_terms *terms, const char *name, uint32_t max_length);

#endif
