// Finds where JSON values start and end. Jansson reads any string that has escapes.
#include "models/tokenizer/json_walk.h"

#include "models/json.h"

#include <math.h>
#include <string.h>

static bool is_blank(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

static void skip_blanks(sq_json_walk *walk) {
  while (walk->at < walk->end && is_blank(*walk->at)) walk->at++;
}

static bool take(sq_json_walk *walk, char wanted) {
  skip_blanks(walk);
  if (walk->at == walk->end || *walk->at != wanted) return false;
  walk->at++;
  return true;
}

static bool take_closing(sq_json_walk *walk) { return walk->finished = take(walk, walk->is_object ? '}' : ']'); }

static bool take_value(sq_json_walk *walk, sq_span *value) {
  skip_blanks(walk);
  const char *at = walk->at;
  size_t depth = 0;
  for (bool quoted = false; at < walk->end; at++) {
    const char c = *at;
    if (quoted) {
      quoted = c != '"';
      if (c == '\\' && at + 1 < walk->end) at++;
    } else if (!depth && (c == ',' || c == ':' || c == '}' || c == ']' || is_blank(c))) {
      break;
    } else {
      quoted = c == '"';
      depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
  }
  *value = (sq_span){walk->at, (size_t)(at - walk->at)};
  walk->at = at;
  return value->size > 0;
}

sq_json_walk sq_json_enter(sq_span value, char bracket) {
  if (!value.size) return (sq_json_walk){.malformed = true};
  sq_json_walk walk = {value.data, value.data + value.size, bracket == '{'};
  walk.malformed = !take(&walk, bracket);
  take_closing(&walk);
  return walk;
}

bool sq_json_next(sq_json_walk *walk, sq_span *key, sq_span *value) {
  if (walk->finished || walk->malformed) return false;
  const bool has_key = !walk->is_object || (take_value(walk, key) && take(walk, ':'));
  walk->malformed = !(has_key && take_value(walk, value) && (take(walk, ',') || take_closing(walk)));
  return !walk->malformed;
}

sq_span sq_json_member(sq_span object, const char *key) {
  sq_json_walk walk = sq_json_enter(object, '{');
  for (sq_span name = {0}, value; sq_json_next(&walk, &name, &value);)
    if (name.size >= 2 && sq_span_is((sq_span){name.data + 1, name.size - 2}, key)) return value;
  return (sq_span){0};
}

bool sq_json_append_string(sq_span value, sq_text *text) {
  if (value.size < 2 || value.data[0] != '"' || value.data[value.size - 1] != '"') return false;
  sq_span content = {value.data + 1, value.size - 2};
  bool plain = true;
  for (size_t i = 0; i < content.size; i++)
    plain &= content.data[i] != '\\' && content.data[i] != '"' && (uint8_t)content.data[i] >= ' ';
  json_t *parsed = plain ? NULL : json_loadb(value.data, value.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
  if (!plain) content = sq_json_span(parsed);
  sq_text_append(text, content.data, content.size);
  json_decref(parsed);
  return content.data != NULL;
}

bool sq_json_whole_number(sq_span value, int64_t *number) {
  enum { MAX_DIGITS = 18 };
  *number = 0;
  for (size_t i = 0; i < value.size; i++) {
    if (i == MAX_DIGITS || value.data[i] < '0' || value.data[i] > '9') return false;
    *number = 10 * *number + (value.data[i] - '0');
  }
  return value.size > 0;
}

// Appends the digits at `*at` to `*digits`, and returns how many there were. `*dropped` counts those that do not fit.
static int take_digits(sq_span value, size_t *at, uint64_t *digits, int *dropped) {
  int count = 0;
  for (; *at < value.size && value.data[*at] >= '0' && value.data[*at] <= '9'; ++*at, count++) {
    const unsigned digit = (unsigned)(value.data[*at] - '0');
    if (*dropped || *digits > (UINT64_MAX - digit) / 10)
      ++*dropped;
    else
      *digits = 10 * *digits + digit;
  }
  return count;
}

static bool take_one_of(sq_span value, size_t *at, const char *wanted) {
  const bool found = *at < value.size && value.data[*at] && strchr(wanted, value.data[*at]);
  *at += found;
  return found;
}

bool sq_json_real_number(sq_span value, double *number) {
  enum { MAX_BYTES = 400, MAX_EXPONENT = 400 };
  size_t at = 0;
  uint64_t digits = 0, written = 0;
  int dropped = 0, decimals = 0, spare = 0;
  const bool negative = take_one_of(value, &at, "-");
  if (value.size > MAX_BYTES || !take_digits(value, &at, &digits, &dropped)) return false;
  if (take_one_of(value, &at, ".")) decimals = take_digits(value, &at, &digits, &dropped);
  int exponent = dropped - decimals;
  if (take_one_of(value, &at, "eE")) {
    const bool shrinks = take_one_of(value, &at, "+-") && value.data[at - 1] == '-';
    if (!take_digits(value, &at, &written, &spare) || written > MAX_EXPONENT) return false;
    exponent += shrinks ? -(int)written : (int)written;
  }
  const double size = exponent < 0 ? (double)digits / pow(10, -exponent) : (double)digits * pow(10, exponent);
  *number = negative ? -size : size;
  return at == value.size && isfinite(size);
}
