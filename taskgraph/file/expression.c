// A recursive-descent parser that evaluates as it goes.
#include "taskgraph/file/expression.h"

#include "base/plain.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 32, NAME_BYTES = 64 };

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

// The first failure sticks, and ends the input.
typedef struct {
  const char *next;
  const sq_variables *variables;
  bool as_real;
  int depth;
  squall_status *status;
} parser;

typedef enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, CEIL_DIV, ROUND_UP, MIN, MAX, POW, SQRT } operation;

static const struct {
  const char *name;
  operation operation;
} functions[] = {{"min", MIN},           {"max", MAX}, {"ceil_div", CEIL_DIV},
                 {"round_up", ROUND_UP}, {"pow", POW}, {"sqrt", SQRT}};

SQ_PRINTF(2) static sq_number refuse(parser *p, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!p->status) p->status = sq_vfail(SQUALL_BAD_FILE, format, arguments);
  va_end(arguments);
  p->next = "";
  return sq_integer(1);
}

static sq_number refuse_next(parser *p, const char *wanted) {
  return *p->next ? refuse(p, "expected %s at \"%.20s\"", wanted, p->next)
                  : refuse(p, "expected %s at the end", wanted);
}

static bool integer_power(int64_t base, int64_t exponent, int64_t *result) {
  for (*result = 1; exponent > 0; exponent /= 2) {
    if (exponent % 2 && __builtin_mul_overflow(*result, base, result)) return false;
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return false;
  }
  return true;
}

// False on overflow. A divisor is not 0, and an exponent is not negative.
static bool on_integers(operation o, int64_t a, int64_t b, int64_t *result) {
  switch (o) {
  case ADD: return !__builtin_add_overflow(a, b, result);
  case SUBTRACT: return !__builtin_sub_overflow(a, b, result);
  case MULTIPLY: return !__builtin_mul_overflow(a, b, result);
  case MIN: *result = a < b ? a : b; return true;
  case MAX: *result = a > b ? a : b; return true;
  case POW: return integer_power(a, b, result);
  default: break;
  }
  if (a == INT64_MIN && b == -1) return false;
  const bool inexact = a % b != 0, truncated_up = inexact && (a < 0) != (b < 0);
  const int64_t down = a / b - truncated_up;
  if (o == ROUND_UP) return !__builtin_mul_overflow(down + inexact, b, result);
  *result = o == REMAINDER ? a % b + (truncated_up ? b : 0) : down + (o == CEIL_DIV && inexact);
  return true;
}

static double on_reals(operation o, double a, double b) {
  switch (o) {
  case ADD: return a + b;
  case SUBTRACT: return a - b;
  case MULTIPLY: return a * b;
  case DIVIDE: return a / b;
  case REMAINDER: return a - floor(a / b) * b;
  case CEIL_DIV: return ceil(a / b);
  case ROUND_UP: return ceil(a / b) * b;
  case MIN: return fmin(a, b);
  case MAX: return fmax(a, b);
  case POW: return pow(a, b);
  case SQRT: return sqrt(a);
  }
  return NAN;
}

static sq_number apply(parser *p, operation o, sq_number a, sq_number b) {
  if (o >= DIVIDE && o <= ROUND_UP && b.real == 0) return refuse(p, "division by zero");
  if (!a.is_real && !b.is_real && (o < POW || (o == POW && b.integer >= 0))) {
    int64_t result;
    return on_integers(o, a.integer, b.integer, &result) ? sq_integer(result) : refuse(p, "overflow of 64 bits");
  }
  const double result = on_reals(o, a.real, b.real);
  if (isfinite(result) || !isfinite(a.real) || !isfinite(b.real)) return sq_real(result);
  return refuse(p, isnan(result) ? "the result is not a number" : "overflow");
}

static bool take(parser *p, char symbol) {
  p->next += strspn(p->next, " \t\r\n");
  if (*p->next != symbol) return false;
  p->next++;
  return true;
}

static void expect(parser *p, char symbol) {
  if (!take(p, symbol)) refuse_next(p, (char[]){'"', symbol, '"', '\0'});
}

// Jansson reads the number, since strtod depends on the locale.
static sq_number literal(parser *p) {
  const char *start = p->next, *end = start + strspn(start, DIGITS ".");
  if (*end == 'e' || *end == 'E') end += 1 + (end[1] == '+' || end[1] == '-');
  p->next = end + strspn(end, DIGITS LETTERS);
  json_error_t error;
  json_t *json = json_loadb(start, (size_t)(p->next - start), JSON_DECODE_ANY, &error);
  if (!json)
    return refuse(p, json_error_code(&error) == json_error_numeric_overflow ? "overflow in %.*s" : "%.*s is no number",
                  (int)(p->next - start), start);
  const sq_number number = json_is_real(json) ? sq_real(json_real_value(json)) : sq_integer(json_integer_value(json));
  json_decref(json);
  return number;
}

static sq_number variable(parser *p, const char *name) {
  const sq_variables *variables = p->variables;
  if (variables->has_element && strcmp(name, "row") == 0) return sq_integer(variables->row);
  if (variables->has_element && strcmp(name, "column") == 0) return sq_integer(variables->column);
  const sq_parameter *parameter = sq_names_find(&variables->parameters, name);
  if (parameter) return parameter->is_word ? refuse(p, "%s is a word, not a number", name) : parameter->number;
  if (strcmp(name, "infinity") == 0) return sq_real(INFINITY);
  if (strcmp(name, "nan") == 0) return sq_real(NAN);
  return refuse(p, "there is no parameter %s", name);
}

static sq_number sum(parser *p);

static sq_number call(parser *p, const char *name) {
  for (size_t i = 0; i < SQ_COUNT(functions); i++) {
    if (strcmp(functions[i].name, name) != 0) continue;
    sq_number a = sum(p), b = a;
    if (functions[i].operation != SQRT) {
      expect(p, ',');
      b = sum(p);
    }
    expect(p, ')');
    return apply(p, functions[i].operation, a, b);
  }
  return refuse(p, "there is no function %s; there are min, max, ceil_div, round_up, pow and sqrt", name);
}

static sq_number named(parser *p) {
  char name[NAME_BYTES] = {0};
  const size_t size = strspn(p->next, LETTERS DIGITS);
  if (size == 0 || size >= sizeof name) return refuse_next(p, "a number or a parameter");
  memcpy(name, p->next, size);
  p->next += size;
  return take(p, '(') ? call(p, name) : variable(p, name);
}

static sq_number factor(parser *p) {
  if (p->depth == MAX_DEPTH) return refuse(p, "it is nested more than %d deep", MAX_DEPTH);
  p->depth++;
  sq_number value;
  if (take(p, '-')) {
    value = apply(p, MULTIPLY, sq_integer(-1), factor(p));
  } else if (take(p, '(')) {
    value = sum(p);
    expect(p, ')');
  } else {
    value = strspn(p->next, DIGITS) ? literal(p) : named(p);
  }
  p->depth--;
  return p->as_real ? sq_real(value.real) : value;
}

static sq_number product(parser *p) {
  for (sq_number value = factor(p);;) {
    if (take(p, '*'))
      value = apply(p, MULTIPLY, value, factor(p));
    else if (take(p, '/'))
      value = apply(p, DIVIDE, value, factor(p));
    else if (take(p, '%'))
      value = apply(p, REMAINDER, value, factor(p));
    else
      return value;
  }
}

static sq_number sum(parser *p) {
  for (sq_number value = product(p);;) {
    if (take(p, '+'))
      value = apply(p, ADD, value, product(p));
    else if (take(p, '-'))
      value = apply(p, SUBTRACT, value, product(p));
    else
      return value;
  }
}

squall_status *sq_evaluate(const char *expression, const sq_variables *variables, bool as_real, sq_number *result) {
  parser p = {expression, variables, as_real};
  *result = sum(&p);
  if (*p.next) refuse_next(&p, "an operator");
  return sq_annotate(p.status, "in \"%.80s\"", expression);
}

bool sq_is_identifier(const char *name) {
  return strspn(name, LETTERS) > 0 && strspn(name, LETTERS DIGITS) == strlen(name) && strlen(name) < NAME_BYTES;
}

bool sq_make_integer(sq_number *number) {
  if (number->is_real && fabs(number->real) <= 0x1p53 && number->real == floor(number->real))
    *number = sq_integer((int64_t)number->real);
  return !number->is_real;
}

static squall_status *append_value(const char *expression, const sq_variables *variables, sq_text *text) {
  const sq_parameter *parameter = sq_names_find(&variables->parameters, expression);
  sq_number number;
  if (parameter) {
    sq_text_format(text, "%s", parameter->text);
    return NULL;
  }
  SQ_TRY(sq_evaluate(expression, variables, false, &number));
  sq_append_number(text, number, false);
  return NULL;
}

squall_status *sq_substitute(const char *pattern, const sq_variables *variables, sq_text *text) {
  for (const char *start, *end; (start = strstr(pattern, "${")); pattern = end + 1) {
    if (!(end = strchr(start, '}'))) return sq_fail(SQUALL_BAD_FILE, "\"%.40s\" has no closing brace", start);
    sq_text_append(text, pattern, (size_t)(start - pattern));
    char *expression = strndup(start + 2, (size_t)(end - start - 2));
    squall_status *status = expression ? append_value(expression, variables, text) : sq_out_of_memory();
    free(expression);
    SQ_TRY(status);
  }
  sq_text_append(text, pattern, strlen(pattern));
  return sq_text_status(text);
}

static void append_finite(sq_text *text, double value, bool as_float) {
  const size_t start = text->size;
  sq_text_format(text, "%.*g", sq_digits_needed(value, as_float), value);
  if (!text->failed && !strpbrk(text->data + start, ".e")) sq_text_format(text, ".0");
}

void sq_append_number(sq_text *text, sq_number number, bool as_float) {
  if (!number.is_real)
    sq_text_format(text, "%" PRId64, number.integer);
  else if (isfinite(number.real))
    append_finite(text, number.real, as_float);
  else
    sq_text_format(text, "%s", isnan(number.real) ? "nan" : number.real < 0 ? "-infinity" : "infinity");
}
