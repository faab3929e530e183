// Jinja's lexical rules, with trim_blocks and lstrip_blocks on.
#include "models/jinja/lexer.h"

#include "base/utf8.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

typedef struct {
  jinja_run *run;
  const char *start, *next, *end; // the source, which has a NUL at `end`
  jinja_token *tokens;
  size_t count;
} lexer;

static jinja_string between(const char *start, const char *end) {
  return (jinja_string){start, NULL, (size_t)(end - start)};
}

static bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static void advance_to(lexer *lex, const char *position) {
  for (; lex->next < position; lex->next++) lex->run->line += *lex->next == '\n';
}

// Makes a token of the source up to `end`.
static void emit(lexer *lex, jinja_token_kind kind, const char *end, jinja_value constant) {
  lex->tokens = sq_jinja_grow(lex->run, lex->tokens, lex->count, sizeof *lex->tokens);
  lex->tokens[lex->count++] = (jinja_token){kind, lex->run->line, between(lex->next, end), constant};
  advance_to(lex, end);
}

static const char *after_space(const lexer *lex, const char *position) {
  return sq_jinja_strip(lex->run, between(position, lex->end), NULL, JINJA_LEFT).data;
}

// Emits the text before the tag at `tag`, less the white space that the tag strips.
static void emit_text(lexer *lex, const char *tag) {
  const char *end = tag;
  if (tag < lex->end) {
    const char *blank = lex->next + sq_jinja_strip(lex->run, between(lex->next, tag), NULL, JINJA_RIGHT).size;
    const char *line = tag;
    while (line > blank && line[-1] != '\n') line--;
    if (tag[2] == '-')
      end = blank;
    else if (tag[2] != '+' && tag[1] != '{' && (line == lex->start || line[-1] == '\n'))
      end = line;
  }
  if (end > lex->next) emit(lex, JINJA_TOKEN_TEXT, end, jinja_text(between(lex->next, end)));
  advance_to(lex, tag);
}

static const char *after_opening(const char *tag) { return tag + 2 + (tag[2] == '-' || tag[2] == '+'); }

// If a tag closes at `position`, gives the end of the closing and of the white space that it strips; otherwise NULL.
static const char *after_closing(const lexer *lex, const char *position, const char *closing) {
  const bool prints = closing[0] == '}';
  if (starts_with(position, closing)) return position + 2 + (!prints && position[2] == '\n');
  if (*position == '-' && starts_with(position + 1, closing)) return after_space(lex, position + 3);
  if (*position == '+' && starts_with(position + 1, closing) && !prints) return position + 3;
  return NULL;
}

// If `tag` is a block that holds only `word`, gives the position of its closing; otherwise NULL.
static const char *lone_word(const lexer *lex, const char *tag, const char *word) {
  if (!starts_with(tag, "{%")) return NULL;
  const char *position = after_space(lex, after_opening(tag));
  if (!starts_with(position, word)) return NULL;
  position = after_space(lex, position + strlen(word));
  return after_closing(lex, position, "%}") ? position : NULL;
}

static void read_raw(lexer *lex, const char *closing) {
  // Unlike other blocks, this one keeps the newline that follows it.
  advance_to(lex, *closing == '%' ? closing + 2 : after_closing(lex, closing, "%}"));
  for (const char *tag = lex->next; tag < lex->end; tag++) {
    closing = lone_word(lex, tag, "endraw");
    if (!closing) continue;
    emit_text(lex, tag);
    advance_to(lex, after_closing(lex, closing, "%}"));
    return;
  }
  sq_jinja_fail(lex->run, "'raw' has no 'endraw'");
}

static void skip_comment(lexer *lex) {
  for (const char *position = after_opening(lex->next); position < lex->end; position++) {
    const char *end = after_closing(lex, position, "#}");
    if (!end) continue;
    advance_to(lex, end);
    return;
  }
  sq_jinja_fail(lex->run, "a comment is never closed");
}

static int digit_value(char digit) {
  if (isdigit((uint8_t)digit)) return digit - '0';
  return isxdigit((uint8_t)digit) ? tolower((uint8_t)digit) - 'a' + 10 : INT8_MAX;
}

// Decodes the escape that follows a backslash, and returns its end.
static const char *read_escape(lexer *lex, jinja_builder *out, const char *position) {
  static const char simple[UINT8_MAX + 1] = {['a'] = '\a', ['b'] = '\b', ['f'] = '\f',  ['n'] = '\n',  ['r'] = '\r',
                                             ['t'] = '\t', ['v'] = '\v', ['\\'] = '\\', ['\''] = '\'', ['"'] = '"'};
  static const char hex_digits[UINT8_MAX + 1] = {['x'] = 2, ['u'] = 4, ['U'] = 8};
  const uint8_t letter = (uint8_t)*position;
  if (letter == 'N' || letter > 0x7f) sq_jinja_refuse(lex->run, "a string has an escape that is not supported");
  if (letter == '\n') return position + 1;
  int64_t code = 0;
  if (simple[letter]) {
    code = (uint8_t)simple[(uint8_t)*position++];
  } else if (digit_value(*position) < 8) {
    for (int i = 0; i < 3 && digit_value(*position) < 8; i++) code = 8 * code + digit_value(*position++);
  } else if (hex_digits[letter]) {
    position++;
    for (int i = 0; i < hex_digits[letter]; i++) {
      if (digit_value(*position) >= 16) sq_jinja_fail(lex->run, "a \\%c escape is cut short", letter);
      code = 16 * code + digit_value(*position++);
    }
  } else {
    code = '\\';
  }
  if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) sq_jinja_fail(lex->run, "an escape names no character");
  sq_jinja_append_character(lex->run, out, (int32_t)code, false);
  return position;
}

static void read_string(lexer *lex) {
  jinja_builder out = {0};
  const char *position = lex->next + 1;
  while (*position != *lex->next) {
    if (position == lex->end) sq_jinja_fail(lex->run, "a string is never closed");
    if (*position == '\\')
      position = read_escape(lex, &out, position + 1);
    else
      sq_jinja_append_bytes(lex->run, &out, position++, 1, false);
  }
  emit(lex, JINJA_TOKEN_CONSTANT, position + 1, jinja_text(jinja_built(&out)));
}

static const char *after_digits(const char *position, int base) {
  while (digit_value(*position) < base || (*position == '_' && digit_value(position[1]) < base)) position++;
  return position;
}

static const char *after_fraction_and_exponent(const char *position) {
  if (*position == '.' && isdigit((uint8_t)position[1])) position = after_digits(position + 1, 10);
  if (*position != 'e' && *position != 'E') return position;
  const char *digits = position + 1 + (position[1] == '+' || position[1] == '-');
  return isdigit((uint8_t)*digits) ? after_digits(digits, 10) : position;
}

static void read_number(lexer *lex) {
  static const char bases[UINT8_MAX + 1] = {['b'] = 2, ['o'] = 8, ['x'] = 16};
  const int prefixed = *lex->next == '0' ? bases[tolower((uint8_t)lex->next[1])] : 0, base = prefixed ? prefixed : 10;
  const char *start = lex->next + (prefixed ? 2 : 0), *whole = after_digits(start, base);
  // `items.0.1` holds two indices, not a float.
  const char *end = prefixed || lex->next[-1] == '.' ? whole : after_fraction_and_exponent(whole);
  if (end == start) sq_jinja_fail(lex->run, "a number has no digits");
  const char *digits = sq_jinja_terminated(
      lex->run, sq_jinja_replace(lex->run, between(start, end), jinja_literal("_"), jinja_literal(""), -1));
  errno = 0;
  const jinja_value number = end == whole ? jinja_int(strtoll(digits, NULL, base)) : jinja_float(strtod(digits, NULL));
  if (errno && end == whole) sq_jinja_refuse(lex->run, "integers beyond 64 bits are not supported");
  emit(lex, JINJA_TOKEN_CONSTANT, end, number);
}

static bool is_name_byte(char byte) { return isalnum((uint8_t)byte) || byte == '_'; }

static void read_name(lexer *lex) {
  const char *end = lex->next;
  while (is_name_byte(*end)) end++;
  emit(lex, JINJA_TOKEN_NAME, end, jinja_absent());
}

// Returns by how much the symbol changes the number of open brackets.
static int read_symbol(lexer *lex) {
  static const char *const symbols[] = {"//", "**", "==", "!=", "<=", ">=", "+", "-", "*", "/", "%", "~", "<",
                                        ">",  "=",  ".",  ":",  "|",  ",",  "(", "[", "{", ")", "]", "}"};
  for (size_t i = 0; i < SQ_COUNT(symbols); i++) {
    if (!starts_with(lex->next, symbols[i])) continue;
    emit(lex, JINJA_TOKEN_SYMBOL, lex->next + strlen(symbols[i]), jinja_absent());
    return (strchr("([{", *symbols[i]) != NULL) - (strchr(")]}", *symbols[i]) != NULL);
  }
  const jinja_string character = sq_jinja_characters(lex->run, between(lex->next, lex->end), 0, 1);
  sq_jinja_fail(lex->run, "unexpected character '%.*s'", JINJA_SHOW(character));
}

static void read_tag(lexer *lex) {
  const char *closing = lex->next[1] == '{' ? "}}" : "%}", *inside = after_opening(lex->next);
  const int line = lex->run->line;
  emit(lex, JINJA_TOKEN_SYMBOL, lex->next + 2, jinja_absent());
  advance_to(lex, after_space(lex, inside));
  for (int brackets = 0; lex->next < lex->end; advance_to(lex, after_space(lex, lex->next))) {
    const char *end = brackets > 0 ? NULL : after_closing(lex, lex->next, closing);
    if (end) {
      lex->next += *lex->next != *closing;
      emit(lex, JINJA_TOKEN_SYMBOL, lex->next + 2, jinja_absent());
      advance_to(lex, end);
      return;
    }
    if (*lex->next == '"' || *lex->next == '\'')
      read_string(lex);
    else if (isdigit((uint8_t)*lex->next))
      read_number(lex);
    else if (is_name_byte(*lex->next))
      read_name(lex);
    else
      brackets += read_symbol(lex);
  }
  lex->run->line = line;
  sq_jinja_fail(lex->run, "a tag or a bracket in it is never closed");
}

// Checks the encoding, drops a byte order mark and one final newline, and makes every line end "\n".
static jinja_string normalize(jinja_run *run, jinja_string source) {
  if (sq_is_utf16((sq_span){source.data, source.size})) sq_jinja_fail(run, "the text is UTF-16, not UTF-8");
  char *text = JINJA_NEW(run, char, source.size + 1);
  size_t size = 0;
  for (size_t offset = 0, next; offset < source.size; offset = next) {
    const jinja_character character = sq_jinja_character_at(run, source, offset);
    next = offset + character.size;
    if (offset == 0 && character.code == 0xfeff) continue;
    if (character.code == '\r' && next < source.size && source.data[next] == '\n') continue;
    memcpy(text + size, character.code == '\r' ? "\n" : source.data + offset, character.size);
    size += character.size;
    run->line += text[size - 1] == '\n';
  }
  if (size && text[size - 1] == '\n') text[--size] = '\0';
  return between(text, text + size);
}

const jinja_token *sq_jinja_tokenize(jinja_run *run, jinja_string source) {
  run->line = 1;
  source = normalize(run, source);
  run->line = 1;
  lexer lex = {run, source.data, source.data, source.data + source.size};
  while (lex.next < lex.end) {
    const char *tag = lex.next;
    while (tag < lex.end && (tag[0] != '{' || (tag[1] != '{' && tag[1] != '%' && tag[1] != '#'))) tag++;
    emit_text(&lex, tag);
    if (tag == lex.end) break;
    const char *raw = lone_word(&lex, tag, "raw");
    if (raw && *raw != '+')
      read_raw(&lex, raw);
    else if (tag[1] == '#')
      skip_comment(&lex);
    else
      read_tag(&lex);
  }
  emit(&lex, JINJA_TOKEN_END, lex.end, jinja_absent());
  return lex.tokens;
}
