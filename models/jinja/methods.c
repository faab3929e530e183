// The methods of dictionaries and lists. Tables name every method that Python has, since `x.items` finds a method
// before a key, and `x["items"]` finds one when the key is missing.
#include "models/jinja/builtins.h"

enum { KEYS, VALUES, ITEMS };

static jinja_value view(jinja_run *run, const jinja_call *call) {
  static const char *const names[] = {[KEYS] = "keys", [VALUES] = "values", [ITEMS] = "items"};
  const jinja_list list = sq_jinja_pairs(run, *call->self.dict);
  if (call->variant != ITEMS)
    for (size_t i = 0; i < list.count; i++) list.items[i] = list.items[i].list->items[call->variant];
  jinja_value result = sq_jinja_sequence(run, JINJA_VIEW, list);
  result.view_name = names[call->variant];
  return result;
}

static jinja_value get(jinja_run *run, const jinja_call *call) {
  sq_jinja_require_hashable(run, call->args[0]);
  const jinja_value *found = sq_jinja_get(run, call->self.dict, call->args[0]);
  return found ? *found : jinja_or(call->args[1], jinja_none());
}

// Neither kind can change, so the copy shares its items.
static jinja_value copy(jinja_run *run, const jinja_call *call) {
  if (call->self.kind == JINJA_DICT) return sq_jinja_mapping(run, JINJA_DICT, *call->self.dict);
  return sq_jinja_sequence(run, call->self.kind, *call->self.list);
}

static jinja_value count_equal(jinja_run *run, const jinja_call *call) {
  int64_t count = 0;
  for (size_t i = 0; i < call->self.list->count; i++)
    count += sq_jinja_equal(run, call->self.list->items[i], call->args[0]);
  return jinja_int(count);
}

static jinja_value index_of(jinja_run *run, const jinja_call *call) {
  for (size_t i = 0; i < call->self.list->count; i++)
    if (sq_jinja_equal(run, call->self.list->items[i], call->args[0])) return jinja_int((int64_t)i);
  sq_jinja_fail(run, "the value is not in the list");
}

static const jinja_builtin dict_methods[] = {
    {"get", get, {"key", "default"}, 1},
    {"items", view, .variant = ITEMS},
    {"keys", view, .variant = KEYS},
    {"values", view, .variant = VALUES},
    {"copy", copy},
    {"fromkeys"},
    {"clear", .mutates = true},
    {"pop", .mutates = true},
    {"popitem", .mutates = true},
    {"setdefault", .mutates = true},
    {"update", .mutates = true},
    {0},
};

static const jinja_builtin sequence_methods[] = {
    {"count", count_equal, {"value"}, 1}, {"index", index_of, {"value"}, 1}, {0}};

static const jinja_builtin list_methods[] = {
    {"copy", copy},
    {"append", .mutates = true},
    {"clear", .mutates = true},
    {"extend", .mutates = true},
    {"insert", .mutates = true},
    {"pop", .mutates = true},
    {"remove", .mutates = true},
    {"reverse", .mutates = true},
    {"sort", .mutates = true},
    {0},
};

// Data, not methods, that Python has on other kinds. To call them undefined would be silently wrong.
static const jinja_builtin number_fields[] = {{"real"}, {"imag"}, {"numerator"}, {"denominator"}, {0}};
static const jinja_builtin range_fields[] = {{"start"}, {"stop"}, {"step"}, {0}};

jinja_value sq_jinja_method(jinja_run *run, jinja_value object, jinja_string name) {
  if (object.kind == JINJA_MACRO || (jinja_is_number(object) && sq_jinja_find_row(run, number_fields, name)) ||
      (object.kind == JINJA_RANGE && sq_jinja_find_row(run, range_fields, name)))
    sq_jinja_refuse(run, "the attribute '%.*s' of %s is not supported", JINJA_SHOW(name), sq_jinja_kind_name(object));
  const jinja_builtin *method = NULL;
  if (object.kind == JINJA_DICT) method = sq_jinja_find_row(run, dict_methods, name);
  if (object.kind == JINJA_STRING) method = sq_jinja_find_row(run, sq_jinja_string_methods, name);
  if (object.kind == JINJA_LIST) method = sq_jinja_find_row(run, list_methods, name);
  if (!method && jinja_is_indexed(object)) method = sq_jinja_find_row(run, sequence_methods, name);
  return sq_jinja_bind(run, method, object);
}
