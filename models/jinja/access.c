// Attributes, items and slices.
#include "base/numbers.h"
#include "models/jinja/builtins.h"
#include "models/jinja/evaluator.h"

// What Python's getattr would find; absent if nothing.
static jinja_value own_attribute(jinja_run *run, jinja_value object, jinja_string name) {
  if (object.kind == JINJA_LOOP) return sq_jinja_loop_attribute(run, object, name);
  if (object.kind != JINJA_NAMESPACE) return sq_jinja_method(run, object, name);
  const jinja_value *found = sq_jinja_get(run, object.dict, jinja_text(name));
  return found ? *found : jinja_absent();
}

// What Python's subscript would find; absent if nothing.
static jinja_value own_item(jinja_run *run, jinja_value object, jinja_value key) {
  if (object.kind == JINJA_DICT) {
    const jinja_value *found = sq_jinja_get(run, object.dict, key);
    return found ? *found : jinja_absent();
  }
  if (!jinja_is_integer(key) || (object.kind != JINJA_STRING && !jinja_is_indexed(object))) return jinja_absent();
  const int64_t length = (int64_t)sq_jinja_length(run, object);
  if (key.integer < -length || key.integer >= length) return jinja_absent();
  const size_t index = (size_t)(key.integer < 0 ? key.integer + length : key.integer);
  if (object.kind != JINJA_STRING) return object.list->items[index];
  return jinja_text_like(object, sq_jinja_characters(run, object.string, index, index + 1));
}

jinja_value sq_jinja_attribute(jinja_run *run, jinja_value object, jinja_string name) {
  sq_jinja_require_defined(run, object);
  const jinja_value found = own_attribute(run, object, name);
  if (found.kind != JINJA_ABSENT) return found;
  return jinja_or(own_item(run, object, jinja_text(name)), jinja_undefined(name));
}

jinja_value sq_jinja_item(jinja_run *run, jinja_value object, jinja_value key) {
  sq_jinja_require_defined(run, object);
  const jinja_value found = own_item(run, object, key);
  if (found.kind != JINJA_ABSENT) return found;
  if (key.kind != JINJA_STRING) return jinja_undefined(jinja_literal("the item at this index"));
  return jinja_or(own_attribute(run, object, key.string), jinja_undefined(key.string));
}

// A bound as an index, clamped to [lowest, lowest + length].
static int64_t slice_bound(jinja_run *run, jinja_value bound, int64_t length, int64_t lowest, int64_t fallback) {
  if (!jinja_is_given(bound)) return fallback;
  const int64_t index = sq_jinja_as_integer(run, bound);
  return sq_min(sq_max(index < 0 ? index + length : index, lowest), lowest + length);
}

jinja_value sq_jinja_slice(jinja_run *run, jinja_value object, jinja_value start, jinja_value stop, jinja_value step) {
  if (object.kind != JINJA_STRING && !jinja_is_indexed(object)) sq_jinja_expected(run, "something to slice", object);
  const int64_t length = (int64_t)sq_jinja_length(run, object);
  const int64_t stride =
      jinja_is_given(step) ? sq_min(sq_max(sq_jinja_as_integer(run, step), -length - 1), length + 1) : 1;
  if (stride == 0) sq_jinja_fail(run, "the step of a slice is zero");
  const bool forward = stride > 0;
  const int64_t first = slice_bound(run, start, length, forward ? 0 : -1, forward ? 0 : length - 1);
  const int64_t end = slice_bound(run, stop, length, forward ? 0 : -1, forward ? length : -1);
  if (object.kind == JINJA_STRING && stride == 1)
    return jinja_text_like(object, sq_jinja_characters(run, object.string, (size_t)first, (size_t)end));

  const jinja_list all = sq_jinja_items(run, object);
  if (stride == 1 && first < end)
    return sq_jinja_sequence(run, object.kind, (jinja_list){all.items + first, (size_t)(end - first)});
  jinja_list chosen = {0};
  jinja_builder text = {0};
  for (int64_t i = first; forward ? i < end : i > end; i += stride) {
    if (object.kind == JINJA_STRING)
      sq_jinja_append(run, &text, all.items[i].string);
    else
      sq_jinja_push(run, &chosen, all.items[i]);
  }
  if (object.kind == JINJA_STRING) return jinja_text_like(object, jinja_built(&text));
  return sq_jinja_sequence(run, object.kind, chosen);
}
