// Strings of valid UTF-8 that remember which of their bytes came from the input.
#ifndef SQ_MODELS_JINJA_STRINGS_H
#define SQ_MODELS_JINJA_STRINGS_H

#include "models/jinja/run.h"

#include <string.h>

typedef struct {
  const char *data;
  const uint8_t *foreign; // [size], as in sq_jinja_output; NULL stands for all zeros
  size_t size;
} jinja_string;

// The arguments of a "%.*s" in a message, which shows the start of a long string.
#define JINJA_SHOW(string) sq_jinja_shown_size(string), (string).data
int sq_jinja_shown_size(jinja_string string);

static inline jinja_string jinja_literal(const char *text) { return (jinja_string){text, NULL, strlen(text)}; }
static inline bool jinja_same(jinja_string a, jinja_string b) {
  return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}
static inline bool jinja_is(jinja_string string, const char *text) { return jinja_same(string, jinja_literal(text)); }
// Bytes [start, end).
static inline jinja_string jinja_part(jinja_string string, size_t start, size_t end) {
  return (jinja_string){string.data + start, string.foreign ? string.foreign + start : NULL, end - start};
}
static inline jinja_string jinja_from(jinja_string string, size_t start) {
  return jinja_part(string, start, string.size);
}

// A string being built. A zeroed one is empty. What it holds never changes, so views of it stay good as it grows.
typedef struct {
  char *data;
  uint8_t *foreign;
  size_t size, capacity;
} jinja_builder;

void sq_jinja_append(jinja_run *run, jinja_builder *out, jinja_string string);
// Appends bytes that all have one origin.
void sq_jinja_append_bytes(jinja_run *run, jinja_builder *out, const char *data, size_t size, bool foreign);
void sq_jinja_append_repeated(jinja_run *run, jinja_builder *out, jinja_string string, int64_t count);
// For numbers and escapes: at most 511 bytes.
void sq_jinja_append_format(jinja_run *run, jinja_builder *out, bool foreign, const char *format, ...) SQ_PRINTF(4);
static inline void jinja_put(jinja_run *run, jinja_builder *out, const char *text) {
  sq_jinja_append(run, out, jinja_literal(text));
}
static inline jinja_string jinja_built(const jinja_builder *builder) {
  return (jinja_string){builder->data ? builder->data : "", builder->foreign, builder->size};
}
// A copy that ends with a NUL.
char *sq_jinja_terminated(jinja_run *run, jinja_string string);

typedef struct {
  int32_t code;
  uint8_t size; // bytes
  bool foreign;
} jinja_character;

// The character that starts at a byte offset, and the one that ends there.
jinja_character sq_jinja_character_at(jinja_run *run, jinja_string string, size_t offset);
jinja_character sq_jinja_character_before(jinja_run *run, jinja_string string, size_t offset);
void sq_jinja_append_character(jinja_run *run, jinja_builder *out, int32_t code, bool foreign);
bool sq_jinja_is_space(int32_t code);

size_t sq_jinja_count_characters(jinja_run *run, jinja_string string);
// Characters [start, end), or as many of them as exist.
jinja_string sq_jinja_characters(jinja_run *run, jinja_string string, size_t start, size_t end);

// The byte offset of the first or the last occurrence, or JINJA_NOWHERE.
#define JINJA_NOWHERE SIZE_MAX
size_t sq_jinja_find(jinja_run *run, jinja_string string, jinja_string part);
size_t sq_jinja_find_last(jinja_run *run, jinja_string string, jinja_string part);

typedef enum { JINJA_LEFT = 1, JINJA_RIGHT = 2, JINJA_BOTH = 3 } jinja_sides;

// Strips any of `characters`, or white space if that is NULL.
jinja_string sq_jinja_strip(jinja_run *run, jinja_string string, const jinja_string *characters, jinja_sides sides);
// Replaces the first `count` occurrences, or all if that is negative.
jinja_string sq_jinja_replace(jinja_run *run, jinja_string string, jinja_string old, jinja_string new, int64_t count);
// Pads to `width` characters.
jinja_string sq_jinja_pad(jinja_run *run, jinja_string string, int64_t width, jinja_string fill, jinja_sides sides);
// Removes the first line from `*rest`, which is not empty, and returns it.
jinja_string sq_jinja_take_line(jinja_run *run, jinja_string *rest, bool keep_end);
jinja_string sq_jinja_escape_html(jinja_run *run, jinja_string string);

// Letter case, with Python's full mappings.
typedef enum { JINJA_UNCASED, JINJA_LOWER, JINJA_UPPER, JINJA_TITLE, JINJA_CAPITALIZED } jinja_case;

jinja_string sq_jinja_change_case(jinja_run *run, jinja_string string, jinja_case wanted);
// Whether the string has letters with case, and all are in this one.
bool sq_jinja_has_case(jinja_run *run, jinja_string string, jinja_case wanted);

#endif
