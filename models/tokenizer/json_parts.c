// Typed fields of the parts of tokenizer.json.
#include "models/tokenizer/json_parts.h"

void sq_part_note(sq_part *part, squall_status *status) { part->status = sq_first_failure(part->status, status); }

// NULL if the field is absent, null, or fails.
static const json_t *field(sq_part *part, const char *key, json_type type, const char *wanted) {
  const json_t *value = json_object_get(part->json, key);
  if (!value || json_is_null(value)) return NULL;
  if ((json_is_boolean(value) ? JSON_TRUE : json_typeof(value)) == type) return value;
  sq_part_note(part, sq_fail(SQUALL_BAD_FILE, "%s is not %s", key, wanted));
  return NULL;
}

bool sq_part_flag(sq_part *part, const char *key, bool usual) {
  const json_t *value = field(part, key, JSON_TRUE, "true or false");
  return value ? json_is_true(value) : usual;
}

int64_t sq_part_number(sq_part *part, const char *key, int64_t usual) {
  const json_t *value = field(part, key, JSON_INTEGER, "a whole number");
  return value ? json_integer_value(value) : usual;
}

sq_span sq_part_text(sq_part *part, const char *key, const char *usual) {
  sq_span text = sq_json_span(field(part, key, JSON_STRING, "a string"));
  if (text.data) sq_part_note(part, sq_tokenizer_keep(part->tokenizer, &text));
  if (text.data) return text;
  if (!usual) sq_part_note(part, sq_fail(SQUALL_BAD_FILE, "%s is missing", key));
  return sq_span_of(usual ? usual : "");
}

size_t sq_part_choice(sq_part *part, const char *key, const char *const *names) {
  const sq_span text = sq_part_text(part, key, names[0]);
  for (size_t i = 0; names[i]; i++)
    if (sq_span_is(text, names[i])) return i;
  sq_part_note(part, sq_fail(SQUALL_UNSUPPORTED, "%s \"%.*s\" is not supported", key, SQ_EXCERPT(text)));
  return 0;
}
