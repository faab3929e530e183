// The filters that take one string, number or other value as a whole.
#include "models/jinja/builtins.h"
#include "models/jinja/print.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

static jinja_value with_default(jinja_run *run, const jinja_call *call) {
  (void)run;
  const bool missing = sq_jinja_truth(call->args[1]) ? !sq_jinja_truth(call->self) : call->self.kind == JINJA_UNDEFINED;
  return missing ? jinja_or(call->args[0], jinja_text(jinja_literal(""))) : call->self;
}

static jinja_value to_string(jinja_run *run, const jinja_call *call) {
  return jinja_text_like(call->self, sq_jinja_str(run, call->self));
}

enum { AS_IT_IS, ESCAPED_ONCE, ESCAPED_AGAIN };

static jinja_value to_markup(jinja_run *run, const jinja_call *call) {
  const jinja_string string = sq_jinja_str(run, call->self);
  const bool escapes = call->variant == ESCAPED_AGAIN || (call->variant == ESCAPED_ONCE && !call->self.markup);
  return (jinja_value){JINJA_STRING, .markup = true, .string = escapes ? sq_jinja_escape_html(run, string) : string};
}

static jinja_value change_case(jinja_run *run, const jinja_call *call) {
  const jinja_string string = sq_jinja_str(run, call->self);
  return jinja_text_like(call->self, sq_jinja_change_case(run, string, (jinja_case)call->variant));
}

// Unlike the method, the filter starts a word only after white space, a hyphen or an opening bracket.
static jinja_value title(jinja_run *run, const jinja_call *call) {
  const jinja_string string = sq_jinja_str(run, call->self);
  jinja_builder out = {0};
  for (size_t start = 0, end = 0; end < string.size;) {
    const jinja_character last = sq_jinja_character_at(run, string, end);
    end += last.size;
    const bool ends_word =
        sq_jinja_is_space(last.code) || (last.code > 0 && last.code < 0x80 && strchr("-({[<", last.code));
    if (!ends_word && end < string.size) continue;
    const size_t second = start + sq_jinja_character_at(run, string, start).size;
    sq_jinja_append(run, &out, sq_jinja_change_case(run, jinja_part(string, start, second), JINJA_UPPER));
    sq_jinja_append(run, &out, sq_jinja_change_case(run, jinja_part(string, second, end), JINJA_LOWER));
    start = end;
  }
  return jinja_text(jinja_built(&out));
}

static jinja_value trim(jinja_run *run, const jinja_call *call) {
  jinja_call on_string = *call;
  on_string.self = to_string(run, call);
  return sq_jinja_find_row(run, sq_jinja_string_methods, jinja_literal("strip"))->function(run, &on_string);
}

static jinja_value replace(jinja_run *run, const jinja_call *call) {
  const jinja_string old = sq_jinja_str(run, call->args[0]), new = sq_jinja_str(run, call->args[1]);
  const int64_t count = jinja_integer_or(run, call->args[2], -1);
  return jinja_text(sq_jinja_replace(run, sq_jinja_str(run, call->self), old, new, count));
}

static jinja_value center(jinja_run *run, const jinja_call *call) {
  const int64_t width = jinja_integer_or(run, call->args[0], 80);
  return jinja_text_like(call->self,
                         sq_jinja_pad(run, sq_jinja_str(run, call->self), width, jinja_literal(" "), JINJA_BOTH));
}

// A string as it is, or a number of spaces.
static jinja_string indentation(jinja_run *run, jinja_value width) {
  if (width.kind == JINJA_STRING) return width.string;
  return sq_jinja_pad(run, jinja_literal(""), sq_jinja_as_integer(run, width), jinja_literal(" "), JINJA_LEFT);
}

static jinja_value indent(jinja_run *run, const jinja_call *call) {
  const jinja_string margin = indentation(run, jinja_or(call->args[0], jinja_int(4)));
  const bool first = sq_jinja_truth(call->args[1]), blank = sq_jinja_truth(call->args[2]);
  jinja_builder text = {0}, out = {0};
  sq_jinja_append(run, &text, sq_jinja_as_string(run, call->self));
  jinja_put(run, &text, "\n");
  jinja_string rest = jinja_built(&text);
  if (first) sq_jinja_append(run, &out, margin);
  sq_jinja_append(run, &out, sq_jinja_take_line(run, &rest, false));
  while (rest.size) {
    const jinja_string line = sq_jinja_take_line(run, &rest, false);
    jinja_put(run, &out, "\n");
    if (line.size || blank) sq_jinja_append(run, &out, margin);
    sq_jinja_append(run, &out, line);
  }
  return jinja_text_like(call->self, jinja_built(&out));
}

static jinja_value shorten(jinja_run *run, const jinja_call *call) {
  const jinja_value ending = jinja_or(call->args[2], jinja_text(jinja_literal("...")));
  const int64_t limit = jinja_integer_or(run, call->args[0], 255), leeway = jinja_integer_or(run, call->args[3], 5);
  const int64_t ending_length = (int64_t)sq_jinja_length(run, ending);
  if (limit < ending_length || leeway < 0) sq_jinja_fail(run, "the length or the leeway is too small");
  if ((int64_t)sq_jinja_length(run, call->self) - leeway <= limit) return call->self;
  jinja_string kept = sq_jinja_characters(run, sq_jinja_as_string(run, call->self), 0, (size_t)(limit - ending_length));
  const size_t space =
      sq_jinja_truth(call->args[1]) ? JINJA_NOWHERE : sq_jinja_find_last(run, kept, jinja_literal(" "));
  if (space != JINJA_NOWHERE) kept.size = space;
  return sq_jinja_operate(run, JINJA_ADD, jinja_text_like(call->self, kept), ending);
}

static jinja_value count_words(jinja_run *run, const jinja_call *call) {
  const jinja_string string = sq_jinja_str(run, call->self);
  int64_t count = 0;
  bool in_word = false;
  for (size_t offset = 0; offset < string.size;) {
    const jinja_character character = sq_jinja_character_at(run, string, offset);
    const bool belongs = character.code == '_' || strchr("LN", utf8proc_category_string(character.code)[0]);
    count += belongs && !in_word;
    in_word = belongs;
    offset += character.size;
  }
  return jinja_int(count);
}

static jinja_value format(jinja_run *run, const jinja_call *call) {
  const jinja_arguments *given = &call->rest;
  if (given->named.count && given->positional.count) sq_jinja_fail(run, "'format' takes names or positions, not both");
  const jinja_value values = given->named.count ? sq_jinja_mapping(run, JINJA_DICT, given->named)
                                                : sq_jinja_sequence(run, JINJA_TUPLE, given->positional);
  return sq_jinja_format_percent(run, to_string(run, call), values);
}

// transformers' version: json.dumps, without jinja2's escaping of HTML and sorting of keys.
static jinja_value to_json(jinja_run *run, const jinja_call *call) {
  const bool multiline = jinja_is_given(call->args[1]);
  jinja_json_style style = {.ascii = sq_jinja_truth(call->args[0]),
                            .sort_keys = sq_jinja_truth(call->args[3]),
                            .multiline = multiline,
                            .item_separator = jinja_literal(multiline ? "," : ", "),
                            .key_separator = jinja_literal(": ")};
  if (multiline) style.indent = indentation(run, call->args[1]);
  if (jinja_is_given(call->args[2])) {
    const jinja_list separators = sq_jinja_items(run, call->args[2]);
    if (separators.count != 2) sq_jinja_fail(run, "'separators' must hold two strings");
    style.item_separator = sq_jinja_as_string(run, separators.items[0]);
    style.key_separator = sq_jinja_as_string(run, separators.items[1]);
  }
  return jinja_text(sq_jinja_json(run, call->self, &style));
}

// A number's text as C reads it: without the space around it and the underscores between its digits.
static const char *number_text(jinja_run *run, jinja_string string) {
  string = sq_jinja_strip(run, string, NULL, JINJA_BOTH);
  sq_jinja_spend(run, JINJA_LIBC_COST);
  char *text = JINJA_NEW(run, char, string.size + 1), *next = text;
  for (size_t i = 0; i < string.size;) {
    const jinja_character character = sq_jinja_character_at(run, string, i);
    if (character.code > 0x7f && utf8proc_category(character.code) == UTF8PROC_CATEGORY_ND)
      sq_jinja_refuse(run, "reading digits beyond ASCII is not supported");
    const bool groups = character.code == '_' && i > 0 && i + 1 < string.size && isdigit((uint8_t)string.data[i - 1]) &&
                        isdigit((uint8_t)string.data[i + 1]);
    if (!groups) *next++ = (char)(character.code > 0 && character.code <= 0x7f ? character.code : '?');
    i += character.size;
  }
  return text;
}

// Python's float(); absent where that fails.
static jinja_value read_float(jinja_run *run, jinja_value value) {
  sq_jinja_require_defined(run, value);
  if (jinja_is_number(value)) return jinja_float(sq_jinja_as_real(run, value));
  if (value.kind != JINJA_STRING) return jinja_absent();
  const char *text = number_text(run, value.string);
  char *end;
  const double real = strtod(text, &end);
  return end == text || *end || strpbrk(text, "xX(") ? jinja_absent() : jinja_float(real);
}

static jinja_value to_float(jinja_run *run, const jinja_call *call) {
  return jinja_or(read_float(run, call->self), jinja_or(call->args[0], jinja_float(0)));
}

// Python's int() of a string; absent where that fails.
static jinja_value read_integer(jinja_run *run, jinja_string string, int64_t base) {
  if (base < 2 || base > 36) sq_jinja_refuse(run, "only the bases 2 to 36 are supported");
  const char *text = number_text(run, string);
  const char *digits = text + (*text == '-' || *text == '+');
  if (base != 10 && (strchr(text, '_') || (base != 16 && digits[0] == '0' && isalpha((uint8_t)digits[1]))))
    sq_jinja_refuse(run, "this spelling of a number is not supported in base %d", (int)base);
  char *end;
  errno = 0;
  const int64_t integer = strtoll(text, &end, (int)base);
  if (end == text || *end) return jinja_absent();
  if (errno) sq_jinja_refuse(run, "integers beyond 64 bits are not supported");
  return jinja_int(integer);
}

static jinja_value to_integer(jinja_run *run, const jinja_call *call) {
  if (jinja_is_integer(call->self)) return jinja_int(call->self.integer);
  if (call->self.kind == JINJA_STRING) {
    const jinja_value integer = read_integer(run, call->self.string, jinja_integer_or(run, call->args[1], 10));
    if (integer.kind != JINJA_ABSENT) return integer;
  }
  const jinja_value real = read_float(run, call->self);
  if (real.kind == JINJA_ABSENT || isnan(real.real)) return jinja_or(call->args[0], jinja_int(0));
  return jinja_int(sq_jinja_truncate(run, real.real));
}

static jinja_value absolute(jinja_run *run, const jinja_call *call) {
  const jinja_value negated = sq_jinja_negate(run, call->self);
  return signbit(sq_jinja_as_real(run, negated)) ? sq_jinja_negate(run, negated) : negated;
}

static jinja_value round_number(jinja_run *run, const jinja_call *call) {
  const double real = sq_jinja_as_real(run, call->self);
  const int64_t places = jinja_integer_or(run, call->args[0], 0);
  const jinja_string method = sq_jinja_as_string(run, jinja_or(call->args[1], jinja_text(jinja_literal("common"))));
  if (places < 0 || places > 22 || call->args[0].kind == JINJA_NONE)
    sq_jinja_refuse(run, "only rounding to between 0 and 22 places is supported");
  if (jinja_is(method, "ceil") || jinja_is(method, "floor")) {
    const double scale = pow(10, (double)places);
    const double whole = jinja_is(method, "ceil") ? ceil(real * scale) : floor(real * scale);
    return jinja_float((double)sq_jinja_truncate(run, whole) / scale);
  }
  if (!jinja_is(method, "common")) sq_jinja_fail(run, "the method must be 'common', 'ceil' or 'floor'");
  if (jinja_is_integer(call->self)) return jinja_int(call->self.integer);
  // Rounding in decimal text is exact, as Python's is.
  jinja_builder digits = {0};
  sq_jinja_append_format(run, &digits, false, "%.*f", (int)places, real);
  return read_float(run, jinja_text(jinja_built(&digits)));
}

const jinja_builtin sq_jinja_scalar_filters[] = {
    {"default", with_default, {"default_value", "boolean"}},
    {"d", with_default, {"default_value", "boolean"}},
    {"string", to_string},
    {"safe", to_markup, .variant = AS_IT_IS},
    {"escape", to_markup, .variant = ESCAPED_ONCE},
    {"e", to_markup, .variant = ESCAPED_ONCE},
    {"forceescape", to_markup, .variant = ESCAPED_AGAIN},
    {"lower", change_case, .variant = JINJA_LOWER},
    {"upper", change_case, .variant = JINJA_UPPER},
    {"capitalize", change_case, .variant = JINJA_CAPITALIZED},
    {"title", title},
    {"trim", trim, {"chars"}, 0, JINJA_BOTH},
    {"replace", replace, {"old", "new", "count"}, 2},
    {"center", center, {"width"}},
    {"indent", indent, {"width", "first", "blank"}},
    {"truncate", shorten, {"length", "killwords", "end", "leeway"}},
    {"wordcount", count_words},
    {"format", format, .open_ended = true},
    {"tojson", to_json, {"ensure_ascii", "indent", "separators", "sort_keys"}},
    {"int", to_integer, {"default", "base"}},
    {"float", to_float, {"default"}},
    {"abs", absolute},
    {"round", round_number, {"precision", "method"}},
    {"attr"},
    {"filesizeformat"},
    {"pprint"},
    {"striptags"},
    {"urlencode"},
    {"urlize"},
    {"wordwrap"},
    {"xmlattr"},
    {0},
};
