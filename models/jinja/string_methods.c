// The methods of strings.
#include "base/numbers.h"
#include "models/jinja/builtins.h"
#include "models/jinja/print.h"

#include <utf8proc.h>

enum { MUST_FIND = 4 }; // beside a jinja_sides

// An argument that goes into the result. Markup escapes it.
static jinja_string inserted(jinja_run *run, jinja_value self, jinja_value argument) {
  const jinja_string string = sq_jinja_as_string(run, argument);
  return self.markup && !argument.markup ? sq_jinja_escape_html(run, string) : string;
}

static jinja_value change_case(jinja_run *run, const jinja_call *call) {
  return jinja_text_like(call->self, sq_jinja_change_case(run, call->self.string, (jinja_case)call->variant));
}

static jinja_value strip(jinja_run *run, const jinja_call *call) {
  const bool given = jinja_is_given(call->args[0]);
  const jinja_string characters = given ? sq_jinja_as_string(run, call->args[0]) : jinja_literal("");
  return jinja_text_like(
      call->self, sq_jinja_strip(run, call->self.string, given ? &characters : NULL, (jinja_sides)call->variant));
}

static jinja_value replace(jinja_run *run, const jinja_call *call) {
  const jinja_string old = sq_jinja_as_string(run, call->args[0]), new = inserted(run, call->self, call->args[1]);
  return jinja_text_like(call->self,
                         sq_jinja_replace(run, call->self.string, old, new, jinja_integer_or(run, call->args[2], -1)));
}

static size_t find_from(jinja_run *run, jinja_string string, jinja_string part, int side) {
  return side & JINJA_LEFT ? sq_jinja_find(run, string, part) : sq_jinja_find_last(run, string, part);
}

// The offset of the white space nearest to one side, or JINJA_NOWHERE.
static size_t find_space(jinja_run *run, jinja_string string, jinja_sides side, size_t *size) {
  for (size_t passed = 0; passed < string.size; passed += *size) {
    const jinja_character character = side == JINJA_LEFT ? sq_jinja_character_at(run, string, passed)
                                                         : sq_jinja_character_before(run, string, string.size - passed);
    *size = character.size;
    if (sq_jinja_is_space(character.code)) return side == JINJA_LEFT ? passed : string.size - passed - *size;
  }
  return JINJA_NOWHERE;
}

static jinja_string separator_of(jinja_run *run, jinja_value argument) {
  const jinja_string separator = sq_jinja_as_string(run, argument);
  if (separator.size == 0) sq_jinja_fail(run, "the separator is empty");
  return separator;
}

static jinja_value split(jinja_run *run, const jinja_call *call) {
  const jinja_sides side = (jinja_sides)call->variant;
  const bool on_space = !jinja_is_given(call->args[0]);
  const jinja_string separator = on_space ? jinja_literal("") : separator_of(run, call->args[0]);
  const int64_t limit = jinja_integer_or(run, call->args[1], -1);
  jinja_string rest = call->self.string;
  jinja_list pieces = {0};
  while (true) {
    if (on_space) rest = sq_jinja_strip(run, rest, NULL, side);
    if ((int64_t)pieces.count == limit) break;
    size_t size = separator.size;
    const size_t found = on_space ? find_space(run, rest, side, &size) : find_from(run, rest, separator, (int)side);
    if (found == JINJA_NOWHERE) break;
    const jinja_string before = jinja_part(rest, 0, found), after = jinja_from(rest, found + size);
    sq_jinja_push(run, &pieces, jinja_text_like(call->self, side == JINJA_LEFT ? before : after));
    rest = side == JINJA_LEFT ? after : before;
  }
  if (rest.size || !on_space) sq_jinja_push(run, &pieces, jinja_text_like(call->self, rest));
  const jinja_value list = sq_jinja_sequence(run, JINJA_LIST, pieces);
  return side == JINJA_LEFT ? list : sq_jinja_slice(run, list, jinja_none(), jinja_none(), jinja_int(-1));
}

static jinja_value split_lines(jinja_run *run, const jinja_call *call) {
  const bool keep_ends = sq_jinja_truth(call->args[0]);
  jinja_list lines = {0};
  for (jinja_string rest = call->self.string; rest.size;)
    sq_jinja_push(run, &lines, jinja_text_like(call->self, sq_jinja_take_line(run, &rest, keep_ends)));
  return sq_jinja_sequence(run, JINJA_LIST, lines);
}

static jinja_value partition(jinja_run *run, const jinja_call *call) {
  const jinja_string string = call->self.string, separator = separator_of(run, call->args[0]);
  const size_t found = find_from(run, string, separator, call->variant);
  const size_t far_end = call->variant == JINJA_LEFT ? string.size : 0;
  const size_t cuts[] = {0, found == JINJA_NOWHERE ? far_end : found,
                         found == JINJA_NOWHERE ? far_end : found + separator.size, string.size};
  jinja_list parts = {0};
  for (size_t i = 0; i < 3; i++)
    sq_jinja_push(run, &parts, jinja_text_like(call->self, jinja_part(string, cuts[i], cuts[i + 1])));
  return sq_jinja_sequence(run, JINJA_TUPLE, parts);
}

static jinja_value join(jinja_run *run, const jinja_call *call) {
  const jinja_list list = sq_jinja_items(run, call->args[0]);
  jinja_builder out = {0};
  for (size_t i = 0; i < list.count; i++) {
    if (i) sq_jinja_append(run, &out, call->self.string);
    sq_jinja_append(run, &out, inserted(run, call->self, list.items[i]));
  }
  return jinja_text_like(call->self, jinja_built(&out));
}

// The part of the string that the arguments `start` and `end` select. False if they cross, where even "" is not found.
static bool select_window(jinja_run *run, const jinja_call *call, jinja_string *window) {
  *window = call->self.string;
  if (!jinja_is_given(call->args[1]) && !jinja_is_given(call->args[2])) return true;
  const int64_t length = (int64_t)sq_jinja_length(run, call->self);
  int64_t start = jinja_integer_or(run, call->args[1], 0), end = jinja_integer_or(run, call->args[2], length);
  if (start < 0) start = sq_max(start + length, 0);
  end = end < 0 ? sq_max(end + length, 0) : sq_min(end, length);
  *window = sq_jinja_characters(run, *window, (size_t)start, (size_t)end);
  return start <= end;
}

static bool has_affix(jinja_run *run, jinja_string string, jinja_string affix, int side) {
  sq_jinja_spend(run, JINJA_ITEM_COST + affix.size * JINJA_BYTE_COST);
  if (affix.size > string.size) return false;
  const size_t start = side == JINJA_LEFT ? 0 : string.size - affix.size;
  return jinja_same(jinja_part(string, start, start + affix.size), affix);
}

static jinja_value has_any_affix(jinja_run *run, const jinja_call *call) {
  jinja_value given = call->args[0];
  const jinja_list affixes = given.kind == JINJA_TUPLE ? *given.list : (jinja_list){&given, 1};
  jinja_string window;
  const bool exists = select_window(run, call, &window);
  for (size_t i = 0; i < affixes.count; i++)
    if (has_affix(run, window, sq_jinja_as_string(run, affixes.items[i]), call->variant)) return jinja_bool(exists);
  return jinja_bool(false);
}

static jinja_value remove_affix(jinja_run *run, const jinja_call *call) {
  const jinja_string string = call->self.string, affix = sq_jinja_as_string(run, call->args[0]);
  if (!has_affix(run, string, affix, call->variant)) return call->self;
  const size_t start = call->variant == JINJA_LEFT ? affix.size : 0;
  return jinja_text_like(call->self, jinja_part(string, start, start + string.size - affix.size));
}

static jinja_value find(jinja_run *run, const jinja_call *call) {
  const jinja_string string = call->self.string, part = sq_jinja_as_string(run, call->args[0]);
  jinja_string window;
  const size_t found = select_window(run, call, &window) ? find_from(run, window, part, call->variant) : JINJA_NOWHERE;
  if (found == JINJA_NOWHERE && call->variant & MUST_FIND)
    sq_jinja_fail(run, "'%.*s' is not in the string", JINJA_SHOW(part));
  if (found == JINJA_NOWHERE) return jinja_int(-1);
  const size_t offset = (size_t)(window.data - string.data) + found;
  return jinja_int((int64_t)sq_jinja_count_characters(run, jinja_part(string, 0, offset)));
}

static jinja_value count_occurrences(jinja_run *run, const jinja_call *call) {
  const jinja_string part = sq_jinja_as_string(run, call->args[0]);
  jinja_string rest;
  if (!select_window(run, call, &rest)) return jinja_int(0);
  if (part.size == 0) return jinja_int((int64_t)sq_jinja_count_characters(run, rest) + 1);
  int64_t count = 0;
  for (size_t found; (found = sq_jinja_find(run, rest, part)) != JINJA_NOWHERE; count++)
    rest = jinja_from(rest, found + part.size);
  return jinja_int(count);
}

static jinja_value pad(jinja_run *run, const jinja_call *call) {
  const jinja_string fill = inserted(run, call->self, jinja_or(call->args[1], jinja_text(jinja_literal(" "))));
  if (sq_jinja_count_characters(run, fill) != 1) sq_jinja_fail(run, "the fill must be one character");
  const int64_t width = sq_jinja_as_integer(run, call->args[0]);
  return jinja_text_like(call->self, sq_jinja_pad(run, call->self.string, width, fill, (jinja_sides)call->variant));
}

static jinja_value fill_with_zeros(jinja_run *run, const jinja_call *call) {
  const jinja_string string = call->self.string;
  const size_t sign = string.size && (string.data[0] == '+' || string.data[0] == '-');
  const int64_t width = sq_max(sq_jinja_as_integer(run, call->args[0]), 0) - (int64_t)sign;
  jinja_builder out = {0};
  sq_jinja_append(run, &out, jinja_part(string, 0, sign));
  sq_jinja_append(run, &out, sq_jinja_pad(run, jinja_from(string, sign), width, jinja_literal("0"), JINJA_LEFT));
  return jinja_text_like(call->self, jinja_built(&out));
}

static jinja_value format(jinja_run *run, const jinja_call *call) {
  return sq_jinja_format_braces(run, call->self, call->rest.positional, call->rest.named);
}

static jinja_value has_case(jinja_run *run, const jinja_call *call) {
  return jinja_bool(sq_jinja_has_case(run, call->self.string, (jinja_case)call->variant));
}

typedef enum { SPACE, ASCII, LETTER, LETTER_OR_NUMBER, DECIMAL, DIGIT } character_class;

static bool is_in_class(jinja_run *run, int32_t code, character_class class) {
  const char *category = utf8proc_category_string(code);
  switch (class) {
  case SPACE: return sq_jinja_is_space(code);
  case ASCII: return code < 0x80;
  case LETTER: return category[0] == 'L';
  case LETTER_OR_NUMBER: return category[0] == 'L' || category[0] == 'N';
  default: break;
  }
  // Some of this category are digits to Python, by a property that utf8proc lacks.
  if (class == DIGIT && strcmp(category, "No") == 0)
    sq_jinja_refuse(run, "'isdigit' is not supported for U+%04X", (unsigned)code);
  return strcmp(category, "Nd") == 0;
}

static jinja_value is_all(jinja_run *run, const jinja_call *call) {
  const jinja_string string = call->self.string;
  for (size_t offset = 0; offset < string.size;) {
    const jinja_character character = sq_jinja_character_at(run, string, offset);
    if (!is_in_class(run, character.code, (character_class)call->variant)) return jinja_bool(false);
    offset += character.size;
  }
  return jinja_bool(string.size || call->variant == ASCII);
}

const jinja_builtin sq_jinja_string_methods[] = {
    {"strip", strip, {"chars"}, 0, JINJA_BOTH},
    {"lstrip", strip, {"chars"}, 0, JINJA_LEFT},
    {"rstrip", strip, {"chars"}, 0, JINJA_RIGHT},
    {"split", split, {"sep", "maxsplit"}, 0, JINJA_LEFT},
    {"rsplit", split, {"sep", "maxsplit"}, 0, JINJA_RIGHT},
    {"splitlines", split_lines, {"keepends"}},
    {"partition", partition, {"sep"}, 1, JINJA_LEFT},
    {"rpartition", partition, {"sep"}, 1, JINJA_RIGHT},
    {"startswith", has_any_affix, {"prefix", "start", "end"}, 1, JINJA_LEFT},
    {"endswith", has_any_affix, {"suffix", "start", "end"}, 1, JINJA_RIGHT},
    {"removeprefix", remove_affix, {"prefix"}, 1, JINJA_LEFT},
    {"removesuffix", remove_affix, {"suffix"}, 1, JINJA_RIGHT},
    {"replace", replace, {"old", "new", "count"}, 2},
    {"join", join, {"iterable"}, 1},
    {"format", format, .open_ended = true},
    {"find", find, {"sub", "start", "end"}, 1, JINJA_LEFT},
    {"rfind", find, {"sub", "start", "end"}, 1, JINJA_RIGHT},
    {"index", find, {"sub", "start", "end"}, 1, JINJA_LEFT | MUST_FIND},
    {"rindex", find, {"sub", "start", "end"}, 1, JINJA_RIGHT | MUST_FIND},
    {"count", count_occurrences, {"sub", "start", "end"}, 1},
    {"lower", change_case, .variant = JINJA_LOWER},
    {"upper", change_case, .variant = JINJA_UPPER},
    {"title", change_case, .variant = JINJA_TITLE},
    {"capitalize", change_case, .variant = JINJA_CAPITALIZED},
    {"ljust", pad, {"width", "fillchar"}, 1, JINJA_RIGHT},
    {"rjust", pad, {"width", "fillchar"}, 1, JINJA_LEFT},
    {"center", pad, {"width", "fillchar"}, 1, JINJA_BOTH},
    {"zfill", fill_with_zeros, {"width"}, 1},
    {"islower", has_case, .variant = JINJA_LOWER},
    {"isupper", has_case, .variant = JINJA_UPPER},
    {"isspace", is_all, .variant = SPACE},
    {"isascii", is_all, .variant = ASCII},
    {"isalpha", is_all, .variant = LETTER},
    {"isalnum", is_all, .variant = LETTER_OR_NUMBER},
    {"isdecimal", is_all, .variant = DECIMAL},
    {"isdigit", is_all, .variant = DIGIT},
    {"casefold"},
    {"encode"},
    {"expandtabs"},
    {"format_map"},
    {"isidentifier"},
    {"isnumeric"},
    {"isprintable"},
    {"istitle"},
    {"maketrans"},
    {"swapcase"},
    {"translate"},
    {0},
};
