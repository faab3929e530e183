// Reading the fields of a JSON object strictly, with errors that name the field.
#ifndef SQ_TASKGRAPH_FILE_FIELDS_H
#define SQ_TASKGRAPH_FILE_FIELDS_H

#include "taskgraph/file/expression.h"

#include <jansson.h>

// The first failure sticks, and reads then give harmless values, so a run of reads is checked once.
typedef struct {
  json_t *object;
  const sq_variables *variables;
  squall_status *status; // the caller's to return
} sq_fields;

// Fails unless `json` is an object.
sq_fields sq_fields_of(json_t *json, const sq_variables *variables);
// Fails on a field other than "description" and those `allowed`, which are separated by ", ".
void sq_fields_allow(sq_fields *f, const char *allowed);
// Which one of the fields `keys` the object has; it must have exactly one. The list ends with NULL.
size_t sq_fields_one_of(sq_fields *f, const char *const *keys);

void sq_fields_refuse(sq_fields *f, const char *format, ...) SQ_PRINTF(2);
// Records `status`, if it is a failure, as that of the field `key`.
void sq_fields_record(sq_fields *f, const char *key, squall_status *status);

static inline json_t *sq_field(const sq_fields *f, const char *key) { return json_object_get(f->object, key); }

// These fail if the field is absent. Numbers can be expressions. Strings live as long as the JSON.
json_t *sq_field_any(sq_fields *f, const char *key);
json_t *sq_field_list(sq_fields *f, const char *key);
json_t *sq_field_object(sq_fields *f, const char *key);
const char *sq_field_text(sq_fields *f, const char *key);
int64_t sq_field_integer(sq_fields *f, const char *key, int64_t least, int64_t most);
double sq_field_real(sq_fields *f, const char *key);
// The index of its text in `words`, which ends with NULL.
size_t sq_field_word(sq_fields *f, const char *key, const char *const *words);
// Its text with ${...} replaced, in `arena`.
const char *sq_field_template(sq_fields *f, const char *key, sq_arena *arena);

// Makes one of those optional: SQ_OPTIONAL(sq_field_integer, &f, 1, "rows", 1, 100) is 1 if there are no rows.
#define SQ_OPTIONAL(read, f, fallback, ...)                                                                            \
  (sq_field(f, SQ_FIRST_ARGUMENT(__VA_ARGS__, 0)) ? read(f, __VA_ARGS__) : (fallback))
#define SQ_FIRST_ARGUMENT(first, ...) first

// False if it is absent.
bool sq_field_flag(sq_fields *f, const char *key);

// The same readings of a value in a list.
squall_status *sq_json_number(const json_t *json, const sq_variables *variables, bool as_real, sq_number *number);
squall_status *sq_json_integer(const json_t *json, const sq_variables *variables, int64_t least, int64_t most,
                               int64_t *integer);
// "expected a name, not a list"
squall_status *sq_json_mismatch(const json_t *json, const char *wanted);

#endif
