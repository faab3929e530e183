// Building, searching and cutting strings as Python does, keeping the origin of every byte.
#include "models/jinja/strings.h"

#include "base/utf8.h"

#include <stdio.h>
#include <utf8proc.h>

enum { MAX_STRING = 32 << 20, MAX_SHOWN = 1000 };

int sq_jinja_shown_size(jinja_string string) {
  if (string.size <= MAX_SHOWN) return (int)string.size;
  int size = MAX_SHOWN;
  while (size && sq_utf8_is_continuation(string.data[size])) size--;
  return size;
}

static void reserve(jinja_run *run, jinja_builder *out, size_t extra) {
  if (extra <= out->capacity - out->size) return;
  if (extra > MAX_STRING - out->size) sq_jinja_refuse(run, "a text grows beyond %d MiB", MAX_STRING >> 20);
  size_t capacity = out->size + extra + 32;
  if (capacity < 2 * out->capacity) capacity = 2 * out->capacity;
  if (capacity > MAX_STRING) capacity = MAX_STRING;
  char *data = sq_jinja_alloc(run, capacity, 2);
  uint8_t *foreign = (uint8_t *)data + capacity;
  if (out->size) {
    memcpy(data, out->data, out->size);
    memcpy(foreign, out->foreign, out->size);
  }
  *out = (jinja_builder){data, foreign, out->size, capacity};
}

void sq_jinja_append_bytes(jinja_run *run, jinja_builder *out, const char *data, size_t size, bool foreign) {
  sq_jinja_spend(run, JINJA_ITEM_COST);
  if (size == 0) return;
  reserve(run, out, size);
  memcpy(out->data + out->size, data, size);
  if (foreign) memset(out->foreign + out->size, 1, size);
  out->size += size;
}

void sq_jinja_append(jinja_run *run, jinja_builder *out, jinja_string string) {
  sq_jinja_append_bytes(run, out, string.data, string.size, false);
  if (string.foreign && string.size) memcpy(out->foreign + out->size - string.size, string.foreign, string.size);
}

void sq_jinja_append_repeated(jinja_run *run, jinja_builder *out, jinja_string string, int64_t count) {
  if (count <= 0 || string.size == 0) return;
  reserve(run, out, count > MAX_STRING ? SIZE_MAX : (size_t)count * string.size);
  for (int64_t i = 0; i < count; i++) sq_jinja_append(run, out, string);
}

void sq_jinja_append_format(jinja_run *run, jinja_builder *out, bool foreign, const char *format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  const int size = vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  if (size < 0 || size >= (int)sizeof text) sq_jinja_refuse(run, "a formatted number is too long");
  sq_jinja_spend(run, (uint64_t)(size + 4) * JINJA_STEP_COST);
  sq_jinja_append_bytes(run, out, text, (size_t)size, foreign);
}

char *sq_jinja_terminated(jinja_run *run, jinja_string string) {
  return memcpy(sq_jinja_alloc(run, string.size + 1, 1), string.data, string.size);
}

jinja_character sq_jinja_character_at(jinja_run *run, jinja_string string, size_t offset) {
  sq_jinja_spend(run, JINJA_STEP_COST);
  const uint8_t *bytes = (const uint8_t *)string.data + offset;
  jinja_character character = {bytes[0], 1, string.foreign && string.foreign[offset]};
  if (bytes[0] < 0x80) return character;
  sq_jinja_spend(run, JINJA_STEP_COST);
  const utf8proc_ssize_t size = utf8proc_iterate(bytes, (utf8proc_ssize_t)(string.size - offset), &character.code);
  if (size < 0) sq_jinja_fail(run, "the text is not valid UTF-8");
  character.size = (uint8_t)size;
  return character;
}

jinja_character sq_jinja_character_before(jinja_run *run, jinja_string string, size_t offset) {
  do offset--;
  while (offset && sq_utf8_is_continuation(string.data[offset]));
  return sq_jinja_character_at(run, string, offset);
}

void sq_jinja_append_character(jinja_run *run, jinja_builder *out, int32_t code, bool foreign) {
  uint8_t bytes[4];
  const utf8proc_ssize_t size = utf8proc_encode_char(code, bytes);
  sq_jinja_append_bytes(run, out, (const char *)bytes, (size_t)size, foreign);
}

static bool ends_line(int32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1c && code <= 0x1e) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

bool sq_jinja_is_space(int32_t code) {
  return code == ' ' || code == '\t' || code == 0x1f || ends_line(code) ||
         (code > 0x7f && utf8proc_category(code) == UTF8PROC_CATEGORY_ZS);
}

size_t sq_jinja_count_characters(jinja_run *run, jinja_string string) {
  sq_jinja_spend(run, string.size * JINJA_BYTE_COST);
  return sq_utf8_count((sq_span){string.data, string.size});
}

static size_t offset_of_character(jinja_run *run, jinja_string string, size_t index) {
  size_t offset = 0;
  while (offset < string.size && (sq_utf8_is_continuation(string.data[offset]) || index-- > 0)) offset++;
  sq_jinja_spend(run, offset * JINJA_BYTE_COST);
  return offset;
}

jinja_string sq_jinja_characters(jinja_run *run, jinja_string string, size_t start, size_t end) {
  const jinja_string rest = jinja_from(string, offset_of_character(run, string, start));
  return jinja_part(rest, 0, end > start ? offset_of_character(run, rest, end - start) : 0);
}

size_t sq_jinja_find(jinja_run *run, jinja_string string, jinja_string part) {
  const char *found = memmem(string.data, string.size, part.data, part.size);
  const size_t searched = found ? (size_t)(found - string.data) : string.size;
  sq_jinja_spend(run, JINJA_STEP_COST + 3 * (searched + part.size) * JINJA_BYTE_COST);
  return found ? searched : JINJA_NOWHERE;
}

size_t sq_jinja_find_last(jinja_run *run, jinja_string string, jinja_string part) {
  for (size_t end = string.size + 1; end-- > part.size;) {
    sq_jinja_spend(run, JINJA_ITEM_COST + part.size * JINJA_BYTE_COST);
    if (jinja_same(jinja_part(string, end - part.size, end), part)) return end - part.size;
  }
  return JINJA_NOWHERE;
}

jinja_string sq_jinja_strip(jinja_run *run, jinja_string string, const jinja_string *characters, jinja_sides sides) {
  for (jinja_sides side = JINJA_LEFT; side <= JINJA_RIGHT; side++) {
    while (sides & side && string.size) {
      const jinja_character edge = side == JINJA_LEFT ? sq_jinja_character_at(run, string, 0)
                                                      : sq_jinja_character_before(run, string, string.size);
      const size_t start = side == JINJA_LEFT ? 0 : string.size - edge.size;
      const jinja_string spelling = jinja_part(string, start, start + edge.size);
      if (characters ? sq_jinja_find(run, *characters, spelling) == JINJA_NOWHERE : !sq_jinja_is_space(edge.code))
        break;
      string = side == JINJA_LEFT ? jinja_from(string, edge.size) : jinja_part(string, 0, start);
    }
  }
  return string;
}

jinja_string sq_jinja_replace(jinja_run *run, jinja_string string, jinja_string old, jinja_string new, int64_t count) {
  jinja_builder out = {0};
  int64_t done = 0;
  for (; done != count; done++) {
    size_t found = sq_jinja_find(run, string, old);
    // The empty string occurs once between any two characters.
    if (old.size == 0 && done) found = string.size ? sq_jinja_character_at(run, string, 0).size : JINJA_NOWHERE;
    if (found == JINJA_NOWHERE) break;
    sq_jinja_append(run, &out, jinja_part(string, 0, found));
    sq_jinja_append(run, &out, new);
    string = jinja_from(string, found + old.size);
  }
  if (done == 0) return string;
  sq_jinja_append(run, &out, string);
  return jinja_built(&out);
}

jinja_string sq_jinja_pad(jinja_run *run, jinja_string string, int64_t width, jinja_string fill, jinja_sides sides) {
  const int64_t length = (int64_t)sq_jinja_count_characters(run, string);
  if (width <= length) return string;
  const int64_t missing = width - length;
  int64_t left = sides == JINJA_LEFT ? missing : 0;
  if (sides == JINJA_BOTH) left = missing / 2 + (missing & width & 1);
  jinja_builder out = {0};
  sq_jinja_append_repeated(run, &out, fill, left);
  sq_jinja_append(run, &out, string);
  sq_jinja_append_repeated(run, &out, fill, missing - left);
  return jinja_built(&out);
}

jinja_string sq_jinja_take_line(jinja_run *run, jinja_string *rest, bool keep_end) {
  const jinja_string text = *rest;
  size_t size = 0, next = 0;
  while (next < text.size) {
    const jinja_character character = sq_jinja_character_at(run, text, next);
    next += character.size;
    if (character.code == '\r' && next < text.size && text.data[next] == '\n') next++;
    if (ends_line(character.code)) break;
    size = next;
  }
  *rest = jinja_from(text, next);
  return jinja_part(text, 0, keep_end ? next : size);
}

jinja_string sq_jinja_escape_html(jinja_run *run, jinja_string string) {
  static const char *const entities[UINT8_MAX + 1] = {
      ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&#34;", ['\''] = "&#39;"};
  jinja_builder out = {0};
  for (size_t i = 0; i < string.size; i++) {
    const char *entity = entities[(uint8_t)string.data[i]];
    sq_jinja_append_bytes(run, &out, entity ? entity : string.data + i, entity ? strlen(entity) : 1,
                          string.foreign && string.foreign[i]);
  }
  return jinja_built(&out);
}
