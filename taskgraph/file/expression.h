// Arithmetic on a graph file's parameters.
#ifndef SQ_TASKGRAPH_FILE_EXPRESSION_H
#define SQ_TASKGRAPH_FILE_EXPRESSION_H

#include "base/names.h"
#include "base/text.h"

typedef struct {
  bool is_real;
  int64_t integer; // unless it is real
  double real;     // always
} sq_number;

static inline sq_number sq_integer(int64_t value) { return (sq_number){false, value, (double)value}; }
static inline sq_number sq_real(double value) { return (sq_number){true, 0, value}; }
// Makes a real such as 1e6 an integer. False if it is not a whole number.
bool sq_make_integer(sq_number *number);

typedef struct {
  const char *name, *description;
  const char *text; // its value, spelled
  bool is_word;
  sq_number number;
} sq_parameter;

typedef struct {
  sq_names parameters;
  bool has_element; // a formula for data also knows `row` and `column`
  int64_t row, column;
} sq_variables;

// Whether expressions could refer to a parameter of this name.
bool sq_is_identifier(const char *name);

// Integers stay integers, whose division rounds down, until they meet a real. `as_real` makes them all real.
squall_status *sq_evaluate(const char *expression, const sq_variables *variables, bool as_real, sq_number *result);

// Appends `pattern`, with the value of each ${expression} or ${word} in its place.
squall_status *sq_substitute(const char *pattern, const sq_variables *variables, sq_text *text);

// Appends the shortest spelling that reads back as the same number, or as the same float, in any locale.
// That of a finite real has a point or an exponent.
void sq_append_number(sq_text *text, sq_number number, bool as_float);

#endif
