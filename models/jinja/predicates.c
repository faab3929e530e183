// The tests that follow `is`.
#include "models/jinja/builtins.h"
#include "models/jinja/print.h"

#define KIND(name) (1 << JINJA_##name)

enum {
  NUMBERS = KIND(BOOL) | KIND(INT) | KIND(FLOAT),
  // These three ask whether an object has certain methods, and jinja2's undefined value has them all.
  SEQUENCES = KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(RANGE) | KIND(DICT),
  ITERABLES = SEQUENCES | KIND(VIEW) | KIND(GENERATOR) | KIND(LOOP),
  CALLABLES = KIND(UNDEFINED) | KIND(LOOP) | KIND(MACRO) | KIND(FUNCTION),
};

static jinja_value is_of_kind(jinja_run *run, const jinja_call *call) {
  (void)run;
  return jinja_bool(call->variant & 1 << call->self.kind);
}

static jinja_value is_boolean(jinja_run *run, const jinja_call *call) {
  (void)run;
  return jinja_bool(call->self.kind == JINJA_BOOL && call->self.integer == call->variant);
}

static jinja_value is_escaped(jinja_run *run, const jinja_call *call) {
  (void)run;
  return jinja_bool(call->self.markup);
}

static jinja_value is_related(jinja_run *run, const jinja_call *call) {
  return sq_jinja_operate(run, (jinja_operator)call->variant, call->self, call->args[0]);
}

static jinja_value has_remainder(jinja_run *run, const jinja_call *call) {
  const jinja_value rest = sq_jinja_operate(run, JINJA_MODULO, call->self, jinja_or(call->args[0], jinja_int(2)));
  return jinja_bool(sq_jinja_equal(run, rest, jinja_int(call->variant)));
}

static jinja_value has_case(jinja_run *run, const jinja_call *call) {
  return jinja_bool(sq_jinja_has_case(run, sq_jinja_str(run, call->self), (jinja_case)call->variant));
}

static jinja_value names_builtin(jinja_run *run, const jinja_call *call) {
  return jinja_bool(call->self.kind == JINJA_STRING &&
                    sq_jinja_builtin(run, (jinja_role)call->variant, call->self.string));
}

static jinja_value is_same_object(jinja_run *run, const jinja_call *call) {
  const jinja_value a = call->self, b = call->args[0];
  if (a.kind != b.kind || !sq_jinja_equal(run, a, b)) return jinja_bool(false);
  if (a.kind == JINJA_NONE || a.kind == JINJA_BOOL || a.kind == JINJA_NAMESPACE) return jinja_bool(true);
  if (a.kind == JINJA_LIST) return jinja_bool(a.list == b.list);
  if (a.kind == JINJA_DICT) return jinja_bool(a.dict == b.dict);
  // Whether equal strings or numbers are one object is an accident of Python.
  sq_jinja_refuse(run, "'sameas' is not supported for %s", sq_jinja_kind_name(a));
}

const jinja_builtin sq_jinja_tests[] = {
    {"defined", is_of_kind, .variant = ~KIND(UNDEFINED)},
    {"undefined", is_of_kind, .variant = KIND(UNDEFINED)},
    {"none", is_of_kind, .variant = KIND(NONE)},
    {"boolean", is_of_kind, .variant = KIND(BOOL)},
    {"integer", is_of_kind, .variant = KIND(INT)},
    {"float", is_of_kind, .variant = KIND(FLOAT)},
    {"number", is_of_kind, .variant = NUMBERS},
    {"string", is_of_kind, .variant = KIND(STRING)},
    {"mapping", is_of_kind, .variant = KIND(DICT)},
    {"sequence", is_of_kind, .variant = SEQUENCES},
    {"iterable", is_of_kind, .variant = ITERABLES},
    {"callable", is_of_kind, .variant = CALLABLES},
    {"true", is_boolean, .variant = true},
    {"false", is_boolean, .variant = false},
    {"escaped", is_escaped},
    {"==", is_related, {"other"}, 1, JINJA_EQUAL},
    {"eq", is_related, {"other"}, 1, JINJA_EQUAL},
    {"equalto", is_related, {"other"}, 1, JINJA_EQUAL},
    {"!=", is_related, {"other"}, 1, JINJA_NOT_EQUAL},
    {"ne", is_related, {"other"}, 1, JINJA_NOT_EQUAL},
    {"<", is_related, {"other"}, 1, JINJA_LESS},
    {"lt", is_related, {"other"}, 1, JINJA_LESS},
    {"lessthan", is_related, {"other"}, 1, JINJA_LESS},
    {"<=", is_related, {"other"}, 1, JINJA_LESS_OR_EQUAL},
    {"le", is_related, {"other"}, 1, JINJA_LESS_OR_EQUAL},
    {">", is_related, {"other"}, 1, JINJA_GREATER},
    {"gt", is_related, {"other"}, 1, JINJA_GREATER},
    {"greaterthan", is_related, {"other"}, 1, JINJA_GREATER},
    {">=", is_related, {"other"}, 1, JINJA_GREATER_OR_EQUAL},
    {"ge", is_related, {"other"}, 1, JINJA_GREATER_OR_EQUAL},
    {"in", is_related, {"seq"}, 1, JINJA_IN},
    {"even", has_remainder, .variant = 0},
    {"odd", has_remainder, .variant = 1},
    {"divisibleby", has_remainder, {"num"}, 1, 0},
    {"lower", has_case, .variant = JINJA_LOWER},
    {"upper", has_case, .variant = JINJA_UPPER},
    {"filter", names_builtin, .variant = JINJA_FILTER},
    {"test", names_builtin, .variant = JINJA_TEST},
    {"sameas", is_same_object, {"other"}, 1},
    {0},
};
