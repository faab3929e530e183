// Truth, length, iteration, equality and order of values, and the two containers.
#include "models/jinja/value.h"

#include <math.h>

jinja_value sq_jinja_sequence(jinja_run *run, jinja_kind kind, jinja_list list) {
  const jinja_value value = {kind, .list = JINJA_NEW(run, jinja_list, 1)};
  *value.list = list;
  return value;
}

jinja_value sq_jinja_mapping(jinja_run *run, jinja_kind kind, jinja_dict dict) {
  const jinja_value value = {kind, .dict = JINJA_NEW(run, jinja_dict, 1)};
  *value.dict = dict;
  return value;
}

const char *sq_jinja_kind_name(jinja_value value) {
  static const char *const names[] = {
      [JINJA_ABSENT] = "nothing",
      [JINJA_UNDEFINED] = "an undefined value",
      [JINJA_NONE] = "none",
      [JINJA_BOOL] = "a boolean",
      [JINJA_INT] = "an integer",
      [JINJA_FLOAT] = "a float",
      [JINJA_STRING] = "a string",
      [JINJA_LIST] = "a list",
      [JINJA_TUPLE] = "a tuple",
      [JINJA_RANGE] = "a range",
      [JINJA_VIEW] = "a dictionary view",
      [JINJA_GENERATOR] = "a generator",
      [JINJA_DICT] = "a dictionary",
      [JINJA_NAMESPACE] = "a namespace",
      [JINJA_LOOP] = "a loop",
      [JINJA_MACRO] = "a macro",
      [JINJA_FUNCTION] = "a function",
  };
  return names[value.kind];
}

void sq_jinja_require_defined(jinja_run *run, jinja_value value) {
  if (value.kind != JINJA_UNDEFINED) return;
  if (value.forbidden)
    sq_jinja_fail(run, "'%.*s' changes its object, which a chat template may not do", JINJA_SHOW(value.string));
  sq_jinja_fail(run, "'%.*s' is undefined", JINJA_SHOW(value.string));
}

void sq_jinja_expected(jinja_run *run, const char *wanted, jinja_value found) {
  sq_jinja_require_defined(run, found);
  sq_jinja_fail(run, "expected %s, found %s", wanted, sq_jinja_kind_name(found));
}

int64_t sq_jinja_as_integer(jinja_run *run, jinja_value value) {
  if (!jinja_is_integer(value)) sq_jinja_expected(run, "an integer", value);
  return value.integer;
}

double sq_jinja_as_real(jinja_run *run, jinja_value value) {
  if (!jinja_is_number(value)) sq_jinja_expected(run, "a number", value);
  return value.kind == JINJA_FLOAT ? value.real : (double)value.integer;
}

jinja_string sq_jinja_as_string(jinja_run *run, jinja_value value) {
  if (value.kind != JINJA_STRING) sq_jinja_expected(run, "a string", value);
  return value.string;
}

int64_t sq_jinja_truncate(jinja_run *run, double real) {
  if (!(fabs(real) < 0x1p63)) sq_jinja_refuse(run, "%g does not fit a 64-bit integer", real);
  return (int64_t)real;
}

bool sq_jinja_truth(jinja_value value) {
  switch (value.kind) {
  case JINJA_ABSENT:
  case JINJA_UNDEFINED:
  case JINJA_NONE: return false;
  case JINJA_BOOL:
  case JINJA_INT: return value.integer != 0;
  case JINJA_FLOAT: return value.real != 0;
  case JINJA_STRING: return value.string.size > 0;
  case JINJA_LIST:
  case JINJA_TUPLE:
  case JINJA_RANGE:
  case JINJA_VIEW: return value.list->count > 0;
  case JINJA_DICT: return value.dict->count > 0;
  default: return true;
  }
}

size_t sq_jinja_length(jinja_run *run, jinja_value value) {
  if (value.kind == JINJA_UNDEFINED) return 0;
  if (value.kind == JINJA_STRING) return sq_jinja_count_characters(run, value.string);
  if (value.kind == JINJA_DICT) return value.dict->count;
  if (jinja_is_indexed(value) || value.kind == JINJA_VIEW) return value.list->count;
  sq_jinja_fail(run, "%s has no length", sq_jinja_kind_name(value));
}

jinja_list sq_jinja_items(jinja_run *run, jinja_value value) {
  if (!jinja_is_iterable(value)) sq_jinja_fail(run, "cannot iterate over %s", sq_jinja_kind_name(value));
  jinja_list list = {0};
  if (value.kind == JINJA_STRING) {
    list.items = JINJA_NEW(run, jinja_value, sq_jinja_length(run, value));
    for (size_t start = 0, end; start < value.string.size; start = end) {
      end = start + sq_jinja_character_at(run, value.string, start).size;
      list.items[list.count++] = jinja_text(jinja_part(value.string, start, end));
    }
  } else if (value.kind == JINJA_DICT) {
    for (size_t i = 0; i < value.dict->count; i++) sq_jinja_push(run, &list, value.dict->entries[i].key);
  } else if (value.kind != JINJA_UNDEFINED) {
    list = *value.list;
    if (value.kind == JINJA_GENERATOR) value.list->count = 0;
  }
  return list;
}

static jinja_order order_of(long double a, long double b) {
  if (a == b) return JINJA_LEVEL;
  if (a < b) return JINJA_BELOW;
  return a > b ? JINJA_ABOVE : JINJA_UNORDERED;
}

// A long double holds both kinds of number exactly.
static long double widened(jinja_value number) {
  return number.kind == JINJA_FLOAT ? (long double)number.real : (long double)number.integer;
}

// How many items at the start of two lists are equal.
static size_t common_prefix(jinja_run *run, const jinja_list *a, const jinja_list *b) {
  size_t count = 0;
  sq_jinja_enter(run);
  while (count < a->count && count < b->count && sq_jinja_equal(run, a->items[count], b->items[count])) count++;
  jinja_leave(run);
  return count;
}

static bool equal_dicts(jinja_run *run, const jinja_dict *a, const jinja_dict *b) {
  bool equal = a->count == b->count;
  sq_jinja_enter(run);
  for (size_t i = 0; equal && i < a->count; i++) {
    const jinja_value *other = sq_jinja_get(run, b, a->entries[i].key);
    equal = other && sq_jinja_equal(run, a->entries[i].value, *other);
  }
  jinja_leave(run);
  return equal;
}

bool sq_jinja_equal(jinja_run *run, jinja_value a, jinja_value b) {
  sq_jinja_spend(run, JINJA_ITEM_COST);
  if (jinja_is_number(a) && jinja_is_number(b)) return widened(a) == widened(b);
  if (a.kind != b.kind) return false;
  switch (a.kind) {
  case JINJA_UNDEFINED:
  case JINJA_NONE: return true;
  case JINJA_STRING:
    if (a.string.size == b.string.size) sq_jinja_spend(run, a.string.size * JINJA_BYTE_COST);
    return jinja_same(a.string, b.string);
  case JINJA_LIST:
  case JINJA_TUPLE:
  case JINJA_RANGE: return a.list->count == b.list->count && common_prefix(run, a.list, b.list) == a.list->count;
  case JINJA_DICT: return equal_dicts(run, a.dict, b.dict);
  case JINJA_NAMESPACE: return a.dict == b.dict;
  default: sq_jinja_refuse(run, "comparing %s with another is not supported", sq_jinja_kind_name(a));
  }
}

jinja_order sq_jinja_compare(jinja_run *run, jinja_value a, jinja_value b) {
  sq_jinja_spend(run, JINJA_STEP_COST);
  while (a.kind == b.kind && (a.kind == JINJA_LIST || a.kind == JINJA_TUPLE)) {
    const size_t common = common_prefix(run, a.list, b.list);
    if (common == a.list->count || common == b.list->count) return order_of(a.list->count, b.list->count);
    a = a.list->items[common];
    b = b.list->items[common];
  }
  if (jinja_is_number(a) && jinja_is_number(b)) return order_of(widened(a), widened(b));
  if (a.kind == JINJA_STRING && b.kind == JINJA_STRING) {
    const size_t shorter = a.string.size < b.string.size ? a.string.size : b.string.size;
    sq_jinja_spend(run, shorter * JINJA_BYTE_COST);
    const int sign = memcmp(a.string.data, b.string.data, shorter);
    return sign ? order_of(sign, 0) : order_of(a.string.size, b.string.size);
  }
  sq_jinja_require_defined(run, a);
  sq_jinja_require_defined(run, b);
  sq_jinja_fail(run, "cannot order %s and %s", sq_jinja_kind_name(a), sq_jinja_kind_name(b));
}

// Not qsort, which is not stable and may hold memory that a failing comparison would leak.
static void merge_sort(jinja_run *run, jinja_entry *entries, size_t count, jinja_entry *spare, jinja_order first) {
  if (count < 2) return;
  const size_t half = count / 2;
  merge_sort(run, entries, half, spare, first);
  merge_sort(run, entries + half, count - half, spare, first);
  memcpy(spare, entries, half * sizeof *spare);
  for (size_t left = 0, right = half, next = 0; left < half; next++) {
    const bool overtakes = right < count && sq_jinja_compare(run, entries[right].key, spare[left].key) == first;
    entries[next] = overtakes ? entries[right++] : spare[left++];
  }
}

void sq_jinja_sort(jinja_run *run, jinja_dict dict, bool reverse) {
  jinja_entry *spare = JINJA_NEW(run, jinja_entry, dict.count / 2);
  merge_sort(run, dict.entries, dict.count, spare, reverse ? JINJA_ABOVE : JINJA_BELOW);
}

void sq_jinja_push(jinja_run *run, jinja_list *list, jinja_value item) {
  list->items = sq_jinja_grow(run, list->items, list->count, sizeof item);
  list->items[list->count++] = item;
}

void sq_jinja_add(jinja_run *run, jinja_dict *dict, jinja_value key, jinja_value value) {
  dict->entries = sq_jinja_grow(run, dict->entries, dict->count, sizeof *dict->entries);
  dict->entries[dict->count++] = (jinja_entry){key, value};
}

void sq_jinja_require_hashable(jinja_run *run, jinja_value key) {
  if (key.kind == JINJA_LIST || key.kind == JINJA_DICT)
    sq_jinja_fail(run, "%s cannot be a key", sq_jinja_kind_name(key));
}

void sq_jinja_set(jinja_run *run, jinja_dict *dict, jinja_value key, jinja_value value) {
  sq_jinja_require_hashable(run, key);
  jinja_value *slot = sq_jinja_get(run, dict, key);
  if (slot)
    *slot = value;
  else
    sq_jinja_add(run, dict, key, value);
}

jinja_value *sq_jinja_get(jinja_run *run, const jinja_dict *dict, jinja_value key) {
  for (size_t i = 0; i < dict->count; i++) {
    jinja_entry *entry = &dict->entries[i];
    // Every variable and attribute is found here, and most names differ in size.
    if (key.kind == JINJA_STRING && entry->key.kind == JINJA_STRING && key.string.size != entry->key.string.size)
      sq_jinja_spend(run, 2 * JINJA_BYTE_COST);
    else if (sq_jinja_equal(run, entry->key, key))
      return &entry->value;
  }
  return NULL;
}

jinja_list sq_jinja_pairs(jinja_run *run, jinja_dict dict) {
  jinja_list pairs = {JINJA_NEW(run, jinja_value, dict.count), dict.count};
  for (size_t i = 0; i < dict.count; i++) {
    const jinja_list pair = {JINJA_NEW(run, jinja_value, 2), 2};
    pair.items[0] = dict.entries[i].key;
    pair.items[1] = dict.entries[i].value;
    pairs.items[i] = sq_jinja_sequence(run, JINJA_TUPLE, pair);
  }
  return pairs;
}
