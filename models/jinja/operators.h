// What the operators of an expression do to values.
#ifndef SQ_MODELS_JINJA_OPERATORS_H
#define SQ_MODELS_JINJA_OPERATORS_H

#include "models/jinja/value.h"

typedef enum {
  JINJA_ADD,
  JINJA_SUBTRACT,
  JINJA_MULTIPLY,
  JINJA_DIVIDE,
  JINJA_FLOOR_DIVIDE,
  JINJA_MODULO,
  JINJA_POWER,
  JINJA_JOIN, // ~
  JINJA_EQUAL,
  JINJA_NOT_EQUAL,
  JINJA_LESS,
  JINJA_LESS_OR_EQUAL,
  JINJA_GREATER,
  JINJA_GREATER_OR_EQUAL,
  JINJA_IN,
  JINJA_NOT_IN,
} jinja_operator;

jinja_value sq_jinja_operate(jinja_run *run, jinja_operator operation, jinja_value a, jinja_value b);
jinja_value sq_jinja_negate(jinja_run *run, jinja_value number);

// `object.name` tries a method before an item, and `object[key]` the reverse. What is missing is undefined.
jinja_value sq_jinja_attribute(jinja_run *run, jinja_value object, jinja_string name);
jinja_value sq_jinja_item(jinja_run *run, jinja_value object, jinja_value key);
// `object[start:stop:step]`, where a bound may be none or absent.
jinja_value sq_jinja_slice(jinja_run *run, jinja_value object, jinja_value start, jinja_value stop, jinja_value step);

#endif
