// UTF-8: checking it, stepping through it, and mending it.
#ifndef SQ_BASE_UTF8_H
#define SQ_BASE_UTF8_H

#include "base/text.h"

// Fails with SQUALL_INVALID_ARGUMENT, giving the offset of the first bad byte.
squall_status *sq_utf8_check(sq_span text);
// The same with SQUALL_BAD_FILE, for text that is part of a file.
squall_status *sq_utf8_check_file(sq_span text);
// Whether a text starts as UTF-16 does: with its byte order mark, or with a NUL beside each of two characters.
bool sq_is_utf16(sq_span text);

// What follows a byte order mark, if there is one.
sq_span sq_without_mark(sq_span text);

// These four take valid UTF-8.
static inline bool sq_utf8_is_continuation(char byte) { return ((uint8_t)byte & 0xc0) == 0x80; }
// The bytes of the character that starts with `lead`.
static inline size_t sq_utf8_size(char lead) {
  const uint8_t byte = (uint8_t)lead;
  return byte < 0xc0 ? 1 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
}
int32_t sq_utf8_decode(const char *character);
size_t sq_utf8_count(sq_span text); // of characters

void sq_utf8_append(sq_text *text, int32_t code_point);
// Appends a JSON string, in which every control character is escaped, and bad bytes are U+FFFD.
void sq_append_quoted(sq_text *text, sq_span string);

// Appends `bytes` with U+FFFD in place of each invalid sequence, and returns how many it took.
// Unless they are the `last`, it leaves an unfinished character at their end, which is at most three bytes.
size_t sq_utf8_mend(sq_text *text, sq_span bytes, bool last);

#endif
