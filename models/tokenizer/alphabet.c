// Spellings of bytes. In GPT-2's, printable Latin-1 bytes stand for themselves and the rest are numbered from U+0100.
#include "models/tokenizer/alphabet.h"

#include "base/utf8.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The rest are 0 to 0x20, 0x7f to 0xa0, and the soft hyphen.
enum { FIRST_LOW = 0x100, FIRST_HIGH = 0x121, SOFT_HYPHEN = 0xad, SOFT_HYPHEN_LETTER = 0x143 };

static int letter_of(int byte) {
  if (byte <= 0x20) return FIRST_LOW + byte;
  if (byte >= 0x7f && byte <= 0xa0) return FIRST_HIGH + byte - 0x7f;
  return byte == SOFT_HYPHEN ? SOFT_HYPHEN_LETTER : byte;
}

static int byte_of(int letter) {
  if (letter < FIRST_LOW) return letter_of(letter) == letter ? letter : -1;
  if (letter < FIRST_HIGH) return letter - FIRST_LOW;
  if (letter < SOFT_HYPHEN_LETTER) return letter - FIRST_HIGH + 0x7f;
  return letter == SOFT_HYPHEN_LETTER ? SOFT_HYPHEN : -1;
}

void sq_alphabet_spell(sq_span bytes, sq_text *spelling) {
  size_t done = 0;
  for (size_t at = 0; at < bytes.size; at++) {
    const int letter = letter_of((uint8_t)bytes.data[at]);
    if (letter < 0x80) continue;
    sq_text_append(spelling, bytes.data + done, at - done);
    sq_utf8_append(spelling, letter);
    done = at + 1;
  }
  sq_text_append(spelling, bytes.data + done, bytes.size - done);
}

bool sq_alphabet_read(sq_span spelling, sq_text *bytes) {
  const size_t size_before = bytes->size;
  for (size_t at = 0; at < spelling.size; at += sq_utf8_size(spelling.data[at])) {
    const bool whole = sq_utf8_size(spelling.data[at]) <= spelling.size - at;
    const int byte = whole ? byte_of(sq_utf8_decode(spelling.data + at)) : -1;
    if (byte < 0) {
      bytes->size = size_before;
      return false;
    }
    sq_text_append(bytes, &(uint8_t){(uint8_t)byte}, 1);
  }
  return true;
}

// The value of two hexadecimal digits, or -1.
static int hex_byte(const char *digits) {
  if (!isxdigit((uint8_t)digits[0]) || !isxdigit((uint8_t)digits[1])) return -1;
  return (int)strtol((char[]){digits[0], digits[1], 0}, NULL, 16);
}

int sq_fallback_byte(sq_span spelling) {
  const char *text = spelling.data;
  if (spelling.size != 6 || memcmp(text, "<0x", 3) != 0 || text[5] != '>') return -1;
  return hex_byte(text + 3);
}

void sq_find_fallback_bytes(const sq_vocabulary *vocabulary, bool wanted, squall_token bytes[256]) {
  for (unsigned byte = 0; byte < 256; byte++) {
    char name[8];
    snprintf(name, sizeof name, "<0x%02X>", byte);
    bytes[byte] = wanted ? sq_vocabulary_find(vocabulary, sq_span_of(name)) : SQ_NO_TOKEN;
  }
}

size_t sq_fallback_tokens(const squall_token bytes[256], const char *character, squall_token tokens[4]) {
  const size_t size = sq_utf8_size(character[0]);
  for (size_t i = 0; i < size; i++) {
    tokens[i] = bytes[(uint8_t)character[i]];
    if (tokens[i] == SQ_NO_TOKEN) return 0;
  }
  return size;
}

size_t sq_unescape(sq_span spelling, char *bytes) {
  size_t size = 0;
  for (size_t at = 0; at < spelling.size; at++) {
    int byte = (uint8_t)spelling.data[at];
    if (byte == '\\' && at + 1 < spelling.size) {
      const int letter = (uint8_t)spelling.data[++at];
      const int coded = letter == 'x' && at + 2 < spelling.size ? hex_byte(spelling.data + at + 1) : -1;
      byte = coded >= 0 ? coded : letter == 'n' ? '\n' : letter == 'r' ? '\r' : letter == 't' ? '\t' : letter;
      if (coded >= 0) at += 2;
    }
    bytes[size++] = (char)byte;
  }
  return size;
}
