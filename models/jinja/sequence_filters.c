// The filters that go through the items of a value.
#include "models/jinja/builtins.h"
#include "models/jinja/print.h"

// Takes the text before the next `separator` from `*rest`, whose data becomes NULL after the last piece.
static jinja_string take_piece(jinja_run *run, jinja_string *rest, const char *separator) {
  const jinja_string text = *rest;
  const size_t size = sq_jinja_find(run, text, jinja_literal(separator));
  *rest = size == JINJA_NOWHERE ? (jinja_string){0} : jinja_from(text, size + 1);
  return size == JINJA_NOWHERE ? text : jinja_part(text, 0, size);
}

static jinja_value name_or_index(jinja_string piece) {
  int64_t index = 0;
  for (size_t i = 0; i < piece.size; i++) {
    if (piece.data[i] < '0' || piece.data[i] > '9' || index > INT32_MAX) return jinja_text(piece);
    index = 10 * index + piece.data[i] - '0';
  }
  return piece.size ? jinja_int(index) : jinja_text(piece);
}

// Follows an `attribute` argument, such as "function.name" or 0, from an item. Without one, gives the item.
static jinja_value follow(jinja_run *run, jinja_value item, jinja_value path, jinja_value fallback) {
  if (!jinja_is_given(path)) return item;
  const bool dotted = path.kind == JINJA_STRING;
  jinja_string rest = dotted ? path.string : (jinja_string){0};
  do {
    item = sq_jinja_item(run, item, dotted ? name_or_index(take_piece(run, &rest, ".")) : path);
    if (item.kind == JINJA_UNDEFINED && jinja_is_given(fallback)) item = fallback;
  } while (rest.data);
  return item;
}

// What an item is compared by.
static jinja_value key_of(jinja_run *run, jinja_value item, jinja_value case_sensitive, jinja_value path) {
  const jinja_value key = follow(run, item, path, jinja_absent());
  if (key.kind != JINJA_STRING || sq_jinja_truth(case_sensitive)) return key;
  return jinja_text(sq_jinja_change_case(run, key.string, JINJA_LOWER));
}

static jinja_value values_of(jinja_run *run, jinja_kind kind, jinja_dict dict) {
  jinja_list list = {0};
  for (size_t i = 0; i < dict.count; i++) sq_jinja_push(run, &list, dict.entries[i].value);
  return sq_jinja_sequence(run, kind, list);
}

static jinja_value length(jinja_run *run, const jinja_call *call) {
  return jinja_int((int64_t)sq_jinja_length(run, call->self));
}

static jinja_value to_list(jinja_run *run, const jinja_call *call) {
  return sq_jinja_sequence(run, JINJA_LIST, sq_jinja_items(run, call->self));
}

static jinja_value first(jinja_run *run, const jinja_call *call) {
  jinja_value self = call->self;
  if (self.kind == JINJA_STRING) self = jinja_text(sq_jinja_characters(run, self.string, 0, 1));
  const jinja_list list = sq_jinja_items(run, self);
  if (list.count == 0) return jinja_undefined(jinja_literal("the first item"));
  if (self.kind == JINJA_GENERATOR) *self.list = (jinja_list){list.items + 1, list.count - 1};
  return list.items[0];
}

static jinja_value last(jinja_run *run, const jinja_call *call) {
  if (sq_jinja_length(run, call->self) == 0) return jinja_undefined(jinja_literal("the last item"));
  return sq_jinja_item(run, call->self.kind == JINJA_STRING ? call->self : to_list(run, call), jinja_int(-1));
}

static jinja_value reverse(jinja_run *run, const jinja_call *call) {
  const jinja_kind kind = call->self.kind;
  const jinja_value forward = kind == JINJA_STRING ? call->self : to_list(run, call);
  jinja_value backward = sq_jinja_slice(run, forward, jinja_none(), jinja_none(), jinja_int(-1));
  if (kind != JINJA_STRING && kind != JINJA_GENERATOR) backward.kind = JINJA_GENERATOR;
  return backward;
}

static jinja_value join(jinja_run *run, const jinja_call *call) {
  const jinja_string separator = sq_jinja_str(run, jinja_or(call->args[0], jinja_text(jinja_literal(""))));
  const jinja_list list = sq_jinja_items(run, call->self);
  jinja_builder out = {0};
  for (size_t i = 0; i < list.count; i++) {
    if (i) sq_jinja_append(run, &out, separator);
    sq_jinja_append(run, &out, sq_jinja_str(run, follow(run, list.items[i], call->args[1], jinja_absent())));
  }
  return jinja_text(jinja_built(&out));
}

static jinja_value sum(jinja_run *run, const jinja_call *call) {
  const jinja_list list = sq_jinja_items(run, call->self);
  jinja_value total = jinja_or(call->args[1], jinja_int(0));
  for (size_t i = 0; i < list.count; i++) {
    sq_jinja_spend(run, JINJA_STEP_COST);
    total = sq_jinja_operate(run, JINJA_ADD, total, follow(run, list.items[i], call->args[0], jinja_absent()));
  }
  return total;
}

static jinja_value extreme(jinja_run *run, const jinja_call *call) {
  const jinja_list list = sq_jinja_items(run, call->self);
  jinja_entry best = {.value = jinja_undefined(jinja_literal("the first item"))};
  for (size_t i = 0; i < list.count; i++) {
    const jinja_value key = key_of(run, list.items[i], call->args[0], call->args[1]);
    if (i == 0 || (int)sq_jinja_compare(run, key, best.key) == call->variant) best = (jinja_entry){key, list.items[i]};
  }
  return best.value;
}

static jinja_value unique(jinja_run *run, const jinja_call *call) {
  const jinja_list list = sq_jinja_items(run, call->self);
  jinja_dict seen = {0};
  for (size_t i = 0; i < list.count; i++) {
    const jinja_value key = key_of(run, list.items[i], call->args[0], call->args[1]);
    if (!sq_jinja_get(run, &seen, key)) sq_jinja_set(run, &seen, key, list.items[i]);
  }
  return values_of(run, JINJA_GENERATOR, seen);
}

// `attribute` may hold several paths, between commas.
static jinja_value sort(jinja_run *run, const jinja_call *call) {
  const jinja_value paths = call->args[2];
  const jinja_list list = sq_jinja_items(run, call->self);
  jinja_dict order = {0};
  for (size_t i = 0; i < list.count; i++) {
    jinja_list keys = {0};
    jinja_string rest = paths.kind == JINJA_STRING ? paths.string : (jinja_string){0};
    do {
      const jinja_value path = rest.data ? jinja_text(take_piece(run, &rest, ",")) : paths;
      sq_jinja_push(run, &keys, key_of(run, list.items[i], call->args[1], path));
    } while (rest.data);
    sq_jinja_add(run, &order, sq_jinja_sequence(run, JINJA_LIST, keys), list.items[i]);
  }
  sq_jinja_sort(run, order, sq_jinja_truth(call->args[0]));
  return values_of(run, JINJA_LIST, order);
}

static jinja_list pairs_of(jinja_run *run, jinja_value dict) {
  if (dict.kind != JINJA_DICT) sq_jinja_expected(run, "a dictionary", dict);
  return sq_jinja_pairs(run, *dict.dict);
}

static jinja_value items(jinja_run *run, const jinja_call *call) {
  const bool undefined = call->self.kind == JINJA_UNDEFINED;
  return sq_jinja_sequence(run, JINJA_GENERATOR, undefined ? (jinja_list){0} : pairs_of(run, call->self));
}

static jinja_value sort_dict(jinja_run *run, const jinja_call *call) {
  const jinja_string by = sq_jinja_as_string(run, jinja_or(call->args[1], jinja_text(jinja_literal("key"))));
  if (!jinja_is(by, "key") && !jinja_is(by, "value")) sq_jinja_fail(run, "'by' must be 'key' or 'value'");
  const jinja_list pairs = pairs_of(run, call->self);
  jinja_dict order = {0};
  for (size_t i = 0; i < pairs.count; i++) {
    const jinja_value key = key_of(run, pairs.items[i], call->args[0], jinja_int(jinja_is(by, "value")));
    sq_jinja_add(run, &order, key, pairs.items[i]);
  }
  sq_jinja_sort(run, order, sq_jinja_truth(call->args[2]));
  return values_of(run, JINJA_LIST, order);
}

static jinja_value batch(jinja_run *run, const jinja_call *call) {
  const int64_t size = sq_jinja_as_integer(run, call->args[0]);
  if (size < 1) sq_jinja_refuse(run, "batches without items are not supported");
  const jinja_list list = sq_jinja_items(run, call->self);
  jinja_list batches = {0};
  for (size_t next = 0; next < list.count;) {
    jinja_list row = {0};
    while ((int64_t)row.count < size && (next < list.count || jinja_is_given(call->args[1])))
      sq_jinja_push(run, &row, next < list.count ? list.items[next++] : call->args[1]);
    sq_jinja_push(run, &batches, sq_jinja_sequence(run, JINJA_LIST, row));
  }
  return sq_jinja_sequence(run, JINJA_GENERATOR, batches);
}

static jinja_value take_argument(jinja_run *run, jinja_arguments *arguments, const char *what) {
  if (arguments->positional.count == 0) sq_jinja_fail(run, "the name of %s is missing", what);
  arguments->positional.count--;
  return *arguments->positional.items++;
}

// Applies the filter or test that the first argument names, with the other arguments.
static jinja_value apply_named(jinja_run *run, jinja_role role, jinja_value item, jinja_arguments arguments) {
  const jinja_string name = sq_jinja_as_string(run, take_argument(run, &arguments, "a filter or test"));
  return sq_jinja_invoke(run, sq_jinja_require_builtin(run, role, name), item, &arguments);
}

// `map`, `select` and their kin take any false value as empty.
static jinja_list items_if_true(jinja_run *run, jinja_value value) {
  return sq_jinja_truth(value) ? sq_jinja_items(run, value) : (jinja_list){0};
}

static jinja_value attribute_of(jinja_run *run, const jinja_call *call) {
  return follow(run, call->self, call->args[0], call->args[1]);
}

static jinja_value map(jinja_run *run, const jinja_call *call) {
  static const jinja_builtin by_attribute = {"map", attribute_of, {"attribute", "default"}, 1};
  const jinja_list list = items_if_true(run, call->self);
  const jinja_list mapped = {JINJA_NEW(run, jinja_value, list.count), list.count};
  for (size_t i = 0; i < list.count; i++)
    mapped.items[i] = call->rest.positional.count ? apply_named(run, JINJA_FILTER, list.items[i], call->rest)
                                                  : sq_jinja_invoke(run, &by_attribute, list.items[i], &call->rest);
  return sq_jinja_sequence(run, JINJA_GENERATOR, mapped);
}

enum { REJECTS = 1, BY_ATTRIBUTE = 2 };

static jinja_value choose(jinja_run *run, const jinja_call *call) {
  jinja_arguments test = call->rest;
  const jinja_value path = call->variant & BY_ATTRIBUTE ? take_argument(run, &test, "an attribute") : jinja_absent();
  const jinja_list list = items_if_true(run, call->self);
  jinja_list chosen = {0};
  for (size_t i = 0; i < list.count; i++) {
    sq_jinja_spend(run, JINJA_STEP_COST);
    jinja_value verdict = follow(run, list.items[i], path, jinja_absent());
    if (test.positional.count) verdict = apply_named(run, JINJA_TEST, verdict, test);
    if (sq_jinja_truth(verdict) == !(call->variant & REJECTS)) sq_jinja_push(run, &chosen, list.items[i]);
  }
  return sq_jinja_sequence(run, JINJA_GENERATOR, chosen);
}

const jinja_builtin sq_jinja_sequence_filters[] = {
    {"length", length},
    {"count", length},
    {"list", to_list},
    {"first", first},
    {"last", last},
    {"reverse", reverse},
    {"items", items},
    {"join", join, {"d", "attribute"}},
    {"sum", sum, {"attribute", "start"}},
    {"min", extreme, {"case_sensitive", "attribute"}, 0, JINJA_BELOW},
    {"max", extreme, {"case_sensitive", "attribute"}, 0, JINJA_ABOVE},
    {"unique", unique, {"case_sensitive", "attribute"}},
    {"sort", sort, {"reverse", "case_sensitive", "attribute"}},
    {"dictsort", sort_dict, {"case_sensitive", "by", "reverse"}},
    {"batch", batch, {"linecount", "fill_with"}, 1},
    {"map", map, .open_ended = true},
    {"select", choose, .open_ended = true},
    {"reject", choose, .variant = REJECTS, .open_ended = true},
    {"selectattr", choose, .variant = BY_ATTRIBUTE, .open_ended = true},
    {"rejectattr", choose, .variant = BY_ATTRIBUTE | REJECTS, .open_ended = true},
    {"groupby"},
    {"random"},
    {"slice"},
    {0},
};
