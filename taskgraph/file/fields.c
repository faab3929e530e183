// Typed reads of JSON fields.
#include "taskgraph/file/fields.h"

#include <inttypes.h>
#include <string.h>

squall_status *sq_json_mismatch(const json_t *json, const char *wanted) {
  static const char *const types[] = {
      [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list", [JSON_STRING] = "a string", [JSON_INTEGER] = "a number",
      [JSON_REAL] = "a number",    [JSON_TRUE] = "true",    [JSON_FALSE] = "false",     [JSON_NULL] = "null"};
  return sq_fail(SQUALL_BAD_FILE, "expected %s, not %s", wanted, json ? types[json_typeof(json)] : "nothing");
}

squall_status *sq_json_number(const json_t *json, const sq_variables *variables, bool as_real, sq_number *number) {
  *number = json_is_integer(json) && !as_real ? sq_integer(json_integer_value(json)) : sq_real(json_number_value(json));
  if (json_is_string(json)) return sq_evaluate(json_string_value(json), variables, as_real, number);
  return json_is_number(json) ? NULL : sq_json_mismatch(json, "a number or an expression");
}

squall_status *sq_json_integer(const json_t *json, const sq_variables *variables, int64_t least, int64_t most,
                               int64_t *integer) {
  *integer = least;
  sq_number number;
  SQ_TRY(sq_json_number(json, variables, false, &number));
  if (!sq_make_integer(&number)) return sq_fail(SQUALL_BAD_FILE, "expected an integer, not %.17g", number.real);
  if (number.integer < least || number.integer > most)
    return sq_fail(SQUALL_BAD_FILE, "%" PRId64 " is outside %" PRId64 " to %" PRId64, number.integer, least, most);
  *integer = number.integer;
  return NULL;
}

sq_fields sq_fields_of(json_t *json, const sq_variables *variables) {
  return (sq_fields){json, variables, json_is_object(json) ? NULL : sq_json_mismatch(json, "an object")};
}

void sq_fields_refuse(sq_fields *f, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!f->status) f->status = sq_vfail(SQUALL_BAD_FILE, format, arguments);
  va_end(arguments);
}

void sq_fields_record(sq_fields *f, const char *key, squall_status *status) {
  if (f->status)
    squall_status_free(status);
  else
    f->status = sq_annotate(status, "field \"%s\"", key);
}

static bool is_listed(const char *list, const char *key) {
  for (sq_span item = {list}; *item.data; item.data += item.size + strspn(item.data + item.size, ", ")) {
    item.size = strcspn(item.data, ",");
    if (sq_span_is(item, key)) return true;
  }
  return false;
}

void sq_fields_allow(sq_fields *f, const char *allowed) {
  const char *key;
  json_t *value;
  json_object_foreach(f->object, key, value) {
    if (strcmp(key, "description") == 0)
      sq_field_text(f, key);
    else if (!is_listed(allowed, key))
      sq_fields_refuse(f, "unknown field \"%s\"; the fields here are %s", key, allowed);
  }
}

// "a, b or c"
static const char *spell_choices(const char *const *words, sq_text *text) {
  for (size_t i = 0; words[i]; i++) sq_text_format(text, "%s%s", !i ? "" : words[i + 1] ? ", " : " or ", words[i]);
  return text->data ? text->data : "";
}

size_t sq_fields_one_of(sq_fields *f, const char *const *keys) {
  size_t found = 0, count = 0;
  for (size_t i = 0; keys[i]; i++)
    if (sq_field(f, keys[i])) found = i, count++;
  if (count == 1) return found;
  sq_text choices = {0};
  const char *first = count ? NULL : json_object_iter_key(json_object_iter(f->object));
  if (first)
    sq_fields_refuse(f, "it has the field \"%s\", and needs one of %s", first, spell_choices(keys, &choices));
  else
    sq_fields_refuse(f, "it needs exactly one of the fields %s", spell_choices(keys, &choices));
  sq_text_free(&choices);
  return 0;
}

json_t *sq_field_any(sq_fields *f, const char *key) {
  if (!sq_field(f, key)) sq_fields_refuse(f, "the field \"%s\" is missing", key);
  return f->status ? NULL : sq_field(f, key);
}

static json_t *typed(sq_fields *f, const char *key, json_type type, const char *wanted) {
  json_t *json = sq_field_any(f, key);
  if (json && json_typeof(json) != type) sq_fields_record(f, key, sq_json_mismatch(json, wanted));
  return f->status ? NULL : json;
}

json_t *sq_field_list(sq_fields *f, const char *key) { return typed(f, key, JSON_ARRAY, "a list"); }
json_t *sq_field_object(sq_fields *f, const char *key) { return typed(f, key, JSON_OBJECT, "an object"); }

const char *sq_field_text(sq_fields *f, const char *key) {
  const json_t *json = typed(f, key, JSON_STRING, "a string");
  return json ? json_string_value(json) : "";
}

bool sq_field_flag(sq_fields *f, const char *key) {
  const json_t *json = sq_field(f, key);
  if (json && !json_is_boolean(json)) sq_fields_record(f, key, sq_json_mismatch(json, "true or false"));
  return json_is_true(json);
}

int64_t sq_field_integer(sq_fields *f, const char *key, int64_t least, int64_t most) {
  const json_t *json = sq_field_any(f, key);
  int64_t integer = least;
  if (json) sq_fields_record(f, key, sq_json_integer(json, f->variables, least, most, &integer));
  return integer;
}

double sq_field_real(sq_fields *f, const char *key) {
  const json_t *json = sq_field_any(f, key);
  sq_number number = {0};
  if (json) sq_fields_record(f, key, sq_json_number(json, f->variables, true, &number));
  return number.real;
}

size_t sq_field_word(sq_fields *f, const char *key, const char *const *words) {
  const char *word = sq_field_text(f, key);
  for (size_t i = 0; words[i]; i++)
    if (strcmp(words[i], word) == 0) return i;
  sq_text choices = {0};
  sq_fields_record(f, key, sq_fail(SQUALL_BAD_FILE, "expected %s, not \"%s\"", spell_choices(words, &choices), word));
  sq_text_free(&choices);
  return 0;
}

const char *sq_field_template(sq_fields *f, const char *key, sq_arena *arena) {
  sq_text text = {0};
  sq_fields_record(f, key, sq_substitute(sq_field_text(f, key), f->variables, &text));
  const char *kept = sq_arena_copy(arena, text.data, text.size);
  sq_text_free(&text);
  if (!kept) sq_fields_record(f, key, sq_out_of_memory());
  return kept ? kept : "";
}
