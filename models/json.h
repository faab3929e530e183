// JSON as Python programs write it, read with Jansson.
#ifndef SQ_MODELS_JSON_H
#define SQ_MODELS_JSON_H

#include "base/text.h"

#include <jansson.h>

// Parses text that holds one object, with Jansson's decoding `flags`. The caller releases it with json_decref.
// Beyond strict JSON: a byte order mark is skipped, NaN becomes null, Infinity becomes the largest real, and an integer
// of more than 64 bits becomes a real. Strings may hold NULs, but keys may not. A failure names the line.
squall_status *sq_json_parse(sq_span text, size_t flags, json_t **object);

// The same for the file `name` in `folder`. A failure names the file too.
squall_status *sq_json_load(const char *folder, const char *name, json_t **object);
// Succeeds with a NULL object if there is no such file.
squall_status *sq_json_load_optional(const char *folder, const char *name, json_t **object);
// The same for a file that holds a list.
squall_status *sq_json_load_optional_list(const char *folder, const char *name, json_t **list);

// The bytes of a string. `data` is NULL for any other value, and for NULL.
static inline sq_span sq_json_span(const json_t *value) {
  return (sq_span){json_string_value(value), json_string_length(value)};
}

#endif
