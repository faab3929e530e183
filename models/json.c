// Loading JSON, and rewriting the numbers that Python allows and Jansson does not.
#include "models/json.h"

#include "base/file.h"
#include "base/foreign.h"
#include "base/limits.h"
#include "base/utf8.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool is_word_character(char c) { return (c >= '0' && c <= '9') || (c && strchr("+-.eEInfityNa", c)); }

// The string, the number or else the single character at `start`.
static sq_span token_at(sq_span text, size_t start) {
  size_t end = start + 1;
  if (text.data[start] == '"') {
    while (end < text.size && text.data[end] != '"') end += text.data[end] == '\\' ? 2 : 1;
    end = end < text.size ? end + 1 : text.size;
  } else if (is_word_character(text.data[start])) {
    while (end < text.size && is_word_character(text.data[end])) end++;
  }
  return (sq_span){text.data + start, end - start};
}

static bool is_huge_integer(const char *token) {
  char *end;
  errno = 0;
  (void)strtoll(token, &end, 10);
  return errno == ERANGE && *end == '\0';
}

// Lines stay where they were, so that errors in the result still point into the original.
static void make_numbers_strict(sq_span text, sq_text *strict) {
  for (size_t position = 0; position < text.size;) {
    const sq_span token = token_at(text, position);
    position += token.size;
    if (sq_span_is(token, "NaN")) {
      sq_text_format(strict, "null");
    } else if (sq_span_is(token, "Infinity") || sq_span_is(token, "-Infinity")) {
      sq_text_format(strict, "%s1.7976931348623157e308", token.data[0] == '-' ? "-" : "");
    } else {
      sq_text_append(strict, token.data, token.size);
      if (!strict->failed && is_huge_integer(strict->data + strict->size - token.size)) sq_text_format(strict, ".0");
    }
  }
}

static squall_status *fail_parse(json_error_t *error) {
  if (json_error_code(error) == json_error_out_of_memory) return sq_out_of_memory();
  if (json_error_code(error) == json_error_premature_end_of_input)
    return sq_fail(SQUALL_BAD_FILE, "truncated: the JSON stops in line %d", error->line);
  // Jansson quotes the input, which must not reach a terminal as it is.
  for (char *c = error->text; *c; c++)
    if (*c < ' ' || *c > '~') *c = '?';
  return sq_fail(SQUALL_BAD_FILE, "invalid JSON in line %d: %s", error->line, error->text);
}

static squall_status *parse(sq_span text, size_t flags, json_type type, json_t **object) {
  *object = NULL;
  if (sq_is_failed_download(text.data, text.size)) return sq_fail_foreign(text.data, text.size, "JSON");
  text = sq_without_mark(text);
  SQ_TRY(sq_check_json_size(text));

  json_error_t error;
  flags |= JSON_ALLOW_NUL | JSON_DECODE_ANY;
  json_t *value = json_loadb(text.data, text.size, flags, &error);
  if (!value && error.position > 0) {
    sq_text strict = {0};
    make_numbers_strict(text, &strict);
    squall_status *status = sq_text_status(&strict);
    if (!status) value = json_loadb(strict.data, strict.size, flags, &error);
    sq_text_free(&strict);
    SQ_TRY(status);
  }
  if (!value) return fail_parse(&error);
  if (json_typeof(value) != type) {
    json_decref(value);
    return sq_fail(SQUALL_BAD_FILE, "the JSON is not %s", type == JSON_OBJECT ? "an object" : "a list");
  }
  *object = value;
  return NULL;
}

squall_status *sq_json_parse(sq_span text, size_t flags, json_t **object) {
  return parse(text, flags, JSON_OBJECT, object);
}

static squall_status *load_path(const char *path, json_type type, json_t **object) {
  sq_mapping file;
  SQ_TRY(sq_file_map(path, &file));
  squall_status *status = parse((sq_span){(const char *)file.data, file.size}, 0, type, object);
  sq_file_unmap(&file);
  return sq_annotate(status, "%s", path);
}

static squall_status *load(const char *folder, const char *name, bool optional, json_type type, json_t **object) {
  *object = NULL;
  sq_text path = {0};
  sq_text_format(&path, "%s/%s", folder, name);
  SQ_TRY(sq_text_status(&path));
  squall_status *status = optional && sq_file_is_absent(path.data) ? NULL : load_path(path.data, type, object);
  sq_text_free(&path);
  return status;
}

squall_status *sq_json_load(const char *folder, const char *name, json_t **object) {
  return load(folder, name, false, JSON_OBJECT, object);
}

squall_status *sq_json_load_optional(const char *folder, const char *name, json_t **object) {
  return load(folder, name, true, JSON_OBJECT, object);
}

squall_status *sq_json_load_optional_list(const char *folder, const char *name, json_t **list) {
  return load(folder, name, true, JSON_ARRAY, list);
}
