// Python's format strings: `"%5d" % n` and `"{:>5}".format(n)`.
#include "models/jinja/print.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

enum { MAX_WIDTH = 1000 * 1000 };

// What both syntaxes say about one field.
typedef struct {
  jinja_string fill;
  char align; // '<', '>', '^', or '=' for padding after the sign; 0 for the default of the value's kind
  char sign;  // '+' or ' ' before a number that is not negative, or 0
  int width, precision;
  char type;
} field_format;

// Takes the first byte of `*rest` if it is one of `choices`, and returns it; otherwise 0.
static char take(jinja_string *rest, const char *choices) {
  if (rest->size == 0 || rest->data[0] == '\0' || !strchr(choices, rest->data[0])) return 0;
  *rest = jinja_from(*rest, 1);
  return rest->data[-1];
}

static int take_number(jinja_run *run, jinja_string *rest) {
  int number = 0;
  for (char digit; (digit = take(rest, "0123456789"));) {
    number = 10 * number + digit - '0';
    if (number > MAX_WIDTH) sq_jinja_refuse(run, "a number in a format is too large");
  }
  return number;
}

// Takes what comes before `end`, and drops `end` too.
static jinja_string take_until(jinja_run *run, jinja_string *rest, const char *end) {
  const size_t size = sq_jinja_find(run, *rest, jinja_literal(end));
  if (size == JINJA_NOWHERE) sq_jinja_fail(run, "a format lacks a '%s'", end);
  const jinja_string taken = jinja_part(*rest, 0, size);
  *rest = jinja_from(*rest, size + 1);
  return taken;
}

// Copies text up to the next of `marks`, and returns that mark, or 0 at the end. A doubled mark is text.
static char copy_until_field(jinja_run *run, jinja_builder *out, jinja_string *rest, const char *marks) {
  while (rest->size) {
    const char mark = take(rest, marks);
    if (mark && (rest->size == 0 || rest->data[0] != mark)) return mark;
    sq_jinja_append(run, out, jinja_part(*rest, 0, 1));
    *rest = jinja_from(*rest, 1);
  }
  return 0;
}

static jinja_string unsigned_digits(jinja_run *run, jinja_value number, const field_format *format) {
  jinja_builder digits = {0};
  if (strchr("dxXo", format->type)) {
    const int64_t integer = sq_jinja_as_integer(run, number);
    const char pattern[] = {'%', '.', '*', 'j', (char)(format->type == 'd' ? 'u' : format->type), '\0'};
    sq_jinja_append_format(run, &digits, false, pattern, format->precision > 1 ? format->precision : 1,
                           integer < 0 ? -(uintmax_t)integer : (uintmax_t)integer);
  } else {
    const char pattern[] = {'%', '.', '*', format->type, '\0'};
    sq_jinja_spend(run, JINJA_LIBC_COST + (uint64_t)(format->precision + 1) * JINJA_ITEM_COST);
    sq_jinja_append_format(run, &digits, false, pattern, format->precision, fabs(sq_jinja_as_real(run, number)));
  }
  return jinja_built(&digits);
}

static void write_field(jinja_run *run, jinja_builder *out, jinja_value value, const field_format *format) {
  jinja_string body;
  char sign[2] = "";
  if (format->type == 's') {
    body = sq_jinja_str(run, value);
    if (format->precision >= 0) body = sq_jinja_characters(run, body, 0, (size_t)format->precision);
  } else {
    body = unsigned_digits(run, value, format);
    const double real = sq_jinja_as_real(run, value);
    sign[0] = (char)(signbit(real) && !isnan(real) ? '-' : format->sign);
  }
  const int64_t missing = format->width - (int64_t)(sq_jinja_count_characters(run, body) + strlen(sign));
  int64_t before = format->align == '^' ? missing / 2 : missing;
  if (format->align == '<' || (!format->align && format->type == 's')) before = 0;
  if (format->align == '=') jinja_put(run, out, sign);
  sq_jinja_append_repeated(run, out, format->fill, before);
  if (format->align != '=') jinja_put(run, out, sign);
  sq_jinja_append(run, out, body);
  sq_jinja_append_repeated(run, out, format->fill, missing - before);
}

static field_format take_percent_format(jinja_run *run, jinja_string *rest) {
  field_format format = {jinja_literal(" "), '>'};
  for (char flag; (flag = take(rest, "-+ 0"));) {
    if (flag == '-') format.align = '<';
    if (flag == '0' && format.align != '<') format.align = '=';
    if (flag == '+' || (flag == ' ' && !format.sign)) format.sign = flag;
  }
  format.width = take_number(run, rest);
  format.precision = take(rest, ".") ? take_number(run, rest) : -1;
  format.type = take(rest, "srdixXoeEfFgG");
  if (!format.type) sq_jinja_refuse(run, "the format is not supported at '%.*s'", JINJA_SHOW(*rest));
  if (format.type == 'i') format.type = 'd';
  if (format.align == '=' && strchr("sr", format.type)) format.align = '>';
  if (format.align == '=') format.fill = jinja_literal("0");
  return format;
}

static jinja_string plain_pattern(jinja_run *run, jinja_value pattern) {
  if (pattern.markup) sq_jinja_refuse(run, "formatting a string that is marked safe is not supported");
  return pattern.string;
}

static jinja_value named_field(jinja_run *run, const jinja_dict *named, jinja_string name) {
  const jinja_value *found = sq_jinja_get(run, named, jinja_text(name));
  if (!found) sq_jinja_fail(run, "the format has no value for '%.*s'", JINJA_SHOW(name));
  return *found;
}

static jinja_value numbered_field(jinja_run *run, jinja_list positional, size_t index) {
  if (index >= positional.count) sq_jinja_fail(run, "the format has more fields than values");
  return positional.items[index];
}

jinja_value sq_jinja_format_percent(jinja_run *run, jinja_value pattern, jinja_value values) {
  const jinja_list positional = values.kind == JINJA_TUPLE ? *values.list : (jinja_list){&values, 1};
  jinja_string rest = plain_pattern(run, pattern);
  jinja_builder out = {0};
  size_t used = 0;
  while (copy_until_field(run, &out, &rest, "%")) {
    const bool named = values.kind == JINJA_DICT && take(&rest, "(");
    jinja_value value =
        named ? named_field(run, values.dict, take_until(run, &rest, ")")) : numbered_field(run, positional, used++);
    field_format format = take_percent_format(run, &rest);
    if (format.type == 'd' && value.kind == JINJA_FLOAT) value = jinja_int(sq_jinja_truncate(run, value.real));
    if (format.type == 'r') {
      value = jinja_text(sq_jinja_repr(run, value));
      format.type = 's';
    }
    write_field(run, &out, value, &format);
  }
  // Python lets whatever might be a mapping go unused.
  const bool optional = values.kind == JINJA_DICT || values.kind == JINJA_LIST || values.kind == JINJA_UNDEFINED;
  if (used < positional.count && !optional) sq_jinja_fail(run, "the format has more values than fields");
  return jinja_text(jinja_built(&out));
}

// Reads `[[fill]align][sign][0][width][.precision][type]`.
static field_format read_brace_format(jinja_run *run, jinja_string text, jinja_value value) {
  field_format format = {.precision = -1, .type = 's'};
  if (text.size == 0) return format;
  const size_t fill_size = sq_jinja_character_at(run, text, 0).size;
  jinja_string rest = jinja_from(text, fill_size);
  format.align = take(&rest, "<>^=");
  if (format.align) {
    format.fill = jinja_part(text, 0, fill_size);
  } else {
    rest = text;
    format.align = take(&rest, "<>^=");
  }
  format.sign = take(&rest, "+ ");
  const bool zeros = take(&rest, "0");
  if (!format.fill.size) format.fill = jinja_literal(zeros ? "0" : " ");
  if (zeros && !format.align && jinja_is_number(value)) format.align = '=';
  format.width = take_number(run, &rest);
  if (take(&rest, ".")) format.precision = take_number(run, &rest);
  format.type = take(&rest, value.kind == JINJA_STRING ? "s" : "dxXoeEfFgG");
  if (!format.type && value.kind == JINJA_STRING) format.type = 's';
  if (!format.type && jinja_is_integer(value)) format.type = 'd';
  if (!format.type || rest.size)
    sq_jinja_refuse(run, "the format '%.*s' is not supported for %s", JINJA_SHOW(text), sq_jinja_kind_name(value));
  return format;
}

jinja_value sq_jinja_format_braces(jinja_run *run, jinja_value pattern, jinja_list positional, jinja_dict named) {
  jinja_string rest = plain_pattern(run, pattern);
  jinja_builder out = {0};
  size_t used = 0;
  for (char brace; (brace = copy_until_field(run, &out, &rest, "{}"));) {
    if (brace == '}') sq_jinja_fail(run, "a format has a single '}'");
    jinja_string field = take_until(run, &rest, "}");
    size_t size = 0;
    while (size < field.size && (isalnum((uint8_t)field.data[size]) || field.data[size] == '_')) size++;
    jinja_value value;
    if (size == 0 || isdigit((uint8_t)field.data[0])) {
      value = numbered_field(run, positional, size ? (size_t)take_number(run, &field) : used++);
    } else {
      value = named_field(run, &named, jinja_part(field, 0, size));
      field = jinja_from(field, size);
    }
    const bool converted = take(&field, "!");
    const char conversion = (char)(converted ? take(&field, "sr") : 0);
    if ((converted && !conversion) || (field.size && !take(&field, ":")))
      sq_jinja_refuse(run, "the format is not supported at '%.*s'", JINJA_SHOW(field));
    if (converted) value = jinja_text(conversion == 'r' ? sq_jinja_repr(run, value) : sq_jinja_str(run, value));
    const field_format format = read_brace_format(run, field, value);
    write_field(run, &out, value, &format);
  }
  return jinja_text(jinja_built(&out));
}
