// UTF-8 as the Unicode standard's table of well-formed byte sequences defines it.
#include "base/utf8.h"

#include <string.h>
#include <utf8proc.h>

enum { REPLACEMENT_CHARACTER = 0xfffd };

// How many of the `size` bytes at `data` belong to a well-formed character, which is whole if that is sq_utf8_size.
static size_t well_formed_prefix(const char *data, size_t size) {
  const uint8_t lead = (uint8_t)data[0];
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  const uint8_t lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const uint8_t highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (size < 2 || (uint8_t)data[1] < lowest || (uint8_t)data[1] > highest) return 1;
  size_t count = 2;
  while (count < sq_utf8_size(data[0]) && count < size && sq_utf8_is_continuation(data[count])) count++;
  return count;
}

// The offset of the first byte from `at` that starts no whole character, or the size.
static size_t skip_valid(sq_span text, size_t at) {
  while (at < text.size && well_formed_prefix(text.data + at, text.size - at) == sq_utf8_size(text.data[at]))
    at += sq_utf8_size(text.data[at]);
  return at;
}

bool sq_is_utf16(sq_span text) {
  const uint8_t *bytes = (const uint8_t *)text.data;
  if (text.size >= 2 && bytes[0] >= 0xfe && (bytes[0] ^ bytes[1]) == 1) return true;
  return text.size >= 4 && !bytes[0] != !bytes[1] && !bytes[0] == !bytes[2] && !bytes[1] == !bytes[3];
}

static squall_status *check(sq_span text, squall_code code) {
  const size_t at = skip_valid(text, 0);
  if (at == text.size) return NULL;
  return sq_fail(code, "invalid UTF-8 at byte %zu (0x%02x)%s", at, (uint8_t)text.data[at],
                 sq_is_utf16(text) ? ": the text is UTF-16, so convert it" : "");
}

squall_status *sq_utf8_check(sq_span text) { return check(text, SQUALL_INVALID_ARGUMENT); }
squall_status *sq_utf8_check_file(sq_span text) { return check(text, SQUALL_BAD_FILE); }

int32_t sq_utf8_decode(const char *character) {
  const size_t size = sq_utf8_size(character[0]);
  int32_t code_point = (uint8_t)character[0] & (size == 1 ? 0x7f : 0x7f >> size);
  for (size_t i = 1; i < size; i++) code_point = code_point << 6 | (character[i] & 0x3f);
  return code_point;
}

void sq_utf8_append(sq_text *text, int32_t code_point) {
  utf8proc_uint8_t bytes[4];
  sq_text_append(text, bytes, (size_t)utf8proc_encode_char(code_point, bytes));
}

size_t sq_utf8_mend(sq_text *text, sq_span bytes, bool last) {
  size_t at = 0;
  while (at < bytes.size) {
    const size_t bad = skip_valid(bytes, at);
    sq_text_append(text, bytes.data + at, bad - at);
    if (bad == bytes.size) break;
    const size_t prefix = well_formed_prefix(bytes.data + bad, bytes.size - bad);
    if (!last && bad + prefix == bytes.size) return bad;
    sq_utf8_append(text, REPLACEMENT_CHARACTER);
    at = bad + (prefix ? prefix : 1);
  }
  return bytes.size;
}

sq_span sq_without_mark(sq_span text) {
  const bool marked = text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0;
  return marked ? (sq_span){text.data + 3, text.size - 3} : text;
}

size_t sq_utf8_count(sq_span text) {
  size_t count = 0;
  for (size_t i = 0; i < text.size; i++) count += !sq_utf8_is_continuation(text.data[i]);
  return count;
}

void sq_append_quoted(sq_text *text, sq_span string) {
  sq_text valid = {0};
  sq_utf8_mend(&valid, string, true);
  text->failed |= valid.failed;
  sq_text_append(text, "\"", 1);
  for (size_t i = 0; !valid.failed && i < valid.size; i += sq_utf8_size(valid.data[i])) {
    const int32_t character = sq_utf8_decode(valid.data + i);
    if (character == '"' || character == '\\')
      sq_text_format(text, "\\%c", character);
    else if (character == '\n' || character == '\r' || character == '\t')
      sq_text_format(text, "\\%c", character == '\n' ? 'n' : character == '\r' ? 'r' : 't');
    else if (character < ' ' || (character >= 0x7f && character < 0xa0))
      sq_text_format(text, "\\u%04x", (unsigned)character);
    else
      sq_text_append(text, valid.data + i, sq_utf8_size(valid.data[i]));
  }
  sq_text_append(text, "\"", 1);
  sq_text_free(&valid);
}
