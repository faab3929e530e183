// Arithmetic, concatenation, comparison and membership.
#include "models/jinja/operators.h"

#include "models/jinja/print.h"

#include <math.h>

static _Noreturn void overflow(jinja_run *run) { sq_jinja_refuse(run, "integers beyond 64 bits are not supported"); }

static int64_t integer_power(jinja_run *run, int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent; exponent /= 2) {
    if (exponent % 2 && __builtin_mul_overflow(result, base, &result)) overflow(run);
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) overflow(run);
  }
  return result;
}

static int64_t integer_arithmetic(jinja_run *run, jinja_operator operation, int64_t a, int64_t b) {
  int64_t result;
  if (operation == JINJA_ADD && !__builtin_add_overflow(a, b, &result)) return result;
  if (operation == JINJA_SUBTRACT && !__builtin_sub_overflow(a, b, &result)) return result;
  if (operation == JINJA_MULTIPLY && !__builtin_mul_overflow(a, b, &result)) return result;
  if (operation == JINJA_POWER) return integer_power(run, a, b);
  if ((operation != JINJA_FLOOR_DIVIDE && operation != JINJA_MODULO) || (a == INT64_MIN && b == -1)) overflow(run);
  // Python rounds a quotient down, where C rounds it towards zero.
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return operation == JINJA_FLOOR_DIVIDE ? a / b - rounded_up : a % b + (rounded_up ? b : 0);
}

static double real_arithmetic(jinja_run *run, jinja_operator operation, double a, double b) {
  if (operation == JINJA_ADD) return a + b;
  if (operation == JINJA_SUBTRACT) return a - b;
  if (operation == JINJA_MULTIPLY) return a * b;
  if (operation == JINJA_DIVIDE) return a / b;
  sq_jinja_spend(run, JINJA_LIBC_COST);
  if (operation == JINJA_POWER) {
    const double power = pow(a, b);
    if (!isfinite(power)) sq_jinja_fail(run, "%g to the power of %g is not a finite number", a, b);
    return power;
  }
  const double rest = fmod(a, b);
  const bool rounded_up = rest != 0 && (rest < 0) != (b < 0);
  if (operation == JINJA_MODULO) return copysign(rounded_up ? rest + b : rest, b);
  return copysign(round((a - rest) / b) - rounded_up, a / b);
}

static jinja_value arithmetic(jinja_run *run, jinja_operator operation, jinja_value a, jinja_value b) {
  const bool divides = operation == JINJA_DIVIDE || operation == JINJA_FLOOR_DIVIDE || operation == JINJA_MODULO;
  if (divides && !sq_jinja_truth(b)) sq_jinja_fail(run, "division by zero");
  if (jinja_is_integer(a) && jinja_is_integer(b) && operation != JINJA_DIVIDE &&
      (operation != JINJA_POWER || b.integer >= 0))
    return jinja_int(integer_arithmetic(run, operation, a.integer, b.integer));
  return jinja_float(real_arithmetic(run, operation, sq_jinja_as_real(run, a), sq_jinja_as_real(run, b)));
}

jinja_value sq_jinja_negate(jinja_run *run, jinja_value number) {
  if (jinja_is_integer(number)) return arithmetic(run, JINJA_SUBTRACT, jinja_int(0), number);
  return jinja_float(-sq_jinja_as_real(run, number));
}

// Extends `head` in place when it is the whole of its builder. Many templates gather the prompt as
// `ns.text = ns.text + ...`, which would otherwise take memory in the square of the conversation's length.
static jinja_value concatenate(jinja_run *run, jinja_value head, jinja_string tail) {
  jinja_builder *home = head.kind == JINJA_STRING ? head.home : NULL;
  if (!home || home->size != head.string.size) {
    home = JINJA_NEW(run, jinja_builder, 1);
    sq_jinja_append(run, home, sq_jinja_str(run, head));
  }
  sq_jinja_append(run, home, tail);
  return (jinja_value){JINJA_STRING, .string = jinja_built(home), .home = home};
}

static jinja_value add_strings(jinja_run *run, jinja_value a, jinja_value b) {
  if (b.markup && !a.markup) a = jinja_text(sq_jinja_escape_html(run, a.string));
  jinja_value sum = concatenate(run, a, a.markup && !b.markup ? sq_jinja_escape_html(run, b.string) : b.string);
  sum.markup = a.markup || b.markup;
  return sum;
}

static bool is_list_or_tuple(jinja_value value) { return value.kind == JINJA_LIST || value.kind == JINJA_TUPLE; }

static jinja_value add_lists(jinja_run *run, jinja_value a, jinja_value b) {
  const size_t head = a.list->count, count = head + b.list->count;
  const jinja_list sum = {JINJA_NEW(run, jinja_value, count), count};
  for (size_t i = 0; i < count; i++) sum.items[i] = i < head ? a.list->items[i] : b.list->items[i - head];
  return sq_jinja_sequence(run, a.kind, sum);
}

static jinja_value repeat(jinja_run *run, jinja_value sequence, int64_t times) {
  if (sequence.kind == JINJA_STRING) {
    jinja_builder out = {0};
    sq_jinja_append_repeated(run, &out, sequence.string, times);
    return jinja_text_like(sequence, jinja_built(&out));
  }
  jinja_list list = {0};
  for (int64_t time = 0; time < times && sequence.list->count; time++)
    for (size_t i = 0; i < sequence.list->count; i++) sq_jinja_push(run, &list, sequence.list->items[i]);
  return sq_jinja_sequence(run, sequence.kind, list);
}

static bool contains(jinja_run *run, jinja_value container, jinja_value item) {
  if (container.kind == JINJA_STRING)
    return sq_jinja_find(run, container.string, sq_jinja_as_string(run, item)) != JINJA_NOWHERE;
  if (container.kind == JINJA_DICT) {
    sq_jinja_require_hashable(run, item);
    return sq_jinja_get(run, container.dict, item) != NULL;
  }
  const jinja_list list = sq_jinja_items(run, container);
  for (size_t i = 0; i < list.count; i++) {
    if (!sq_jinja_equal(run, list.items[i], item)) continue;
    if (container.kind == JINJA_GENERATOR) *container.list = (jinja_list){list.items + i + 1, list.count - i - 1};
    return true;
  }
  return false;
}

static bool holds(jinja_run *run, jinja_operator relation, jinja_value a, jinja_value b) {
  switch (relation) {
  case JINJA_EQUAL: return sq_jinja_equal(run, a, b);
  case JINJA_NOT_EQUAL: return !sq_jinja_equal(run, a, b);
  case JINJA_LESS: return sq_jinja_compare(run, a, b) & JINJA_BELOW;
  case JINJA_LESS_OR_EQUAL: return sq_jinja_compare(run, a, b) & (JINJA_BELOW | JINJA_LEVEL);
  case JINJA_GREATER: return sq_jinja_compare(run, a, b) & JINJA_ABOVE;
  case JINJA_GREATER_OR_EQUAL: return sq_jinja_compare(run, a, b) & (JINJA_ABOVE | JINJA_LEVEL);
  default: return contains(run, b, a) == (relation == JINJA_IN);
  }
}

jinja_value sq_jinja_operate(jinja_run *run, jinja_operator operation, jinja_value a, jinja_value b) {
  static const char *const symbols[] = {
      [JINJA_ADD] = "+",           [JINJA_SUBTRACT] = "-", [JINJA_MULTIPLY] = "*", [JINJA_DIVIDE] = "/",
      [JINJA_FLOOR_DIVIDE] = "//", [JINJA_MODULO] = "%",   [JINJA_POWER] = "**"};
  if (operation >= JINJA_EQUAL) return jinja_bool(holds(run, operation, a, b));
  if (operation == JINJA_JOIN) return concatenate(run, a, sq_jinja_str(run, b));
  if (jinja_is_number(a) && jinja_is_number(b)) return arithmetic(run, operation, a, b);
  if (operation == JINJA_MODULO && a.kind == JINJA_STRING) return sq_jinja_format_percent(run, a, b);
  if (operation == JINJA_ADD && a.kind == b.kind) {
    if (a.kind == JINJA_STRING) return add_strings(run, a, b);
    if (is_list_or_tuple(a)) return add_lists(run, a, b);
  }
  if (operation == JINJA_MULTIPLY) {
    const jinja_value sequence = jinja_is_integer(a) ? b : a, times = jinja_is_integer(a) ? a : b;
    if (jinja_is_integer(times) && (sequence.kind == JINJA_STRING || is_list_or_tuple(sequence)))
      return repeat(run, sequence, times.integer);
  }
  sq_jinja_require_defined(run, a);
  sq_jinja_require_defined(run, b);
  sq_jinja_fail(run, "cannot apply '%s' to %s and %s", symbols[operation], sq_jinja_kind_name(a),
                sq_jinja_kind_name(b));
}
