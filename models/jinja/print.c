// Python's str, repr and json.dumps.
#include "models/jinja/print.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

// Writes the fewest digits that read back as `real`, which is finite and not negative, in the form "d.ddde+xx".
static void shortest_digits(jinja_run *run, double real, char *text, size_t size) {
  for (int decimals = 0; decimals < DBL_DECIMAL_DIG; decimals++) {
    sq_jinja_spend(run, JINJA_LIBC_COST);
    snprintf(text, size, "%#.*e", decimals, real);
    if (strtod(text, NULL) == real) return;
    // Just above a power of two, doubles are twice as far apart as below it, so rounding up may read back too.
    char *last = text + (decimals ? decimals + 1 : 0);
    if (*last == '9') continue;
    ++*last;
    if (strtod(text, NULL) == real) return;
  }
}

static void write_float(jinja_run *run, jinja_builder *out, double real, const char *nan, const char *infinity) {
  if (!isnan(real) && signbit(real)) jinja_put(run, out, "-");
  if (!isfinite(real)) {
    jinja_put(run, out, isnan(real) ? nan : infinity);
    return;
  }
  char text[32];
  shortest_digits(run, fabs(real), text, sizeof text);
  const char *fraction = text + 2, *suffix = strchr(text, 'e');
  const int decimals = (int)(suffix - fraction), exponent = (int)strtol(suffix + 1, NULL, 10);
  if (exponent < -4 || exponent >= 16)
    sq_jinja_append_format(run, out, false, "%.*s%s", decimals ? decimals + 2 : 1, text, suffix);
  else if (exponent < 0)
    sq_jinja_append_format(run, out, false, "0.%.*s%c%.*s", -exponent - 1, "000", text[0], decimals, fraction);
  else if (exponent < decimals)
    sq_jinja_append_format(run, out, false, "%c%.*s.%.*s", text[0], exponent, fraction, decimals - exponent,
                           fraction + exponent);
  else
    sq_jinja_append_format(run, out, false, "%.1f", fabs(real));
}

static bool is_printable(int32_t code) {
  const char group = utf8proc_category_string(code)[0];
  return code == ' ' || (group != 'C' && group != 'Z');
}

// Writes the two-character escape of a quote, a backslash or one of `controls`, and says whether there was one.
static bool write_short_escape(jinja_run *run, jinja_builder *out, jinja_character character, char quote,
                               const char *controls) {
  static const char letters[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r'};
  const bool control = character.code > 0 && character.code < ' ' && strchr(controls, character.code);
  if (!control && character.code != quote && character.code != '\\') return false;
  const char escape[] = {'\\', (char)(control ? letters[character.code] : character.code)};
  sq_jinja_append_bytes(run, out, escape, sizeof escape, character.foreign);
  return true;
}

static void write_python_string(jinja_run *run, jinja_builder *out, jinja_string string) {
  const char *quote = memchr(string.data, '\'', string.size) && !memchr(string.data, '"', string.size) ? "\"" : "'";
  jinja_put(run, out, quote);
  for (size_t offset = 0; offset < string.size;) {
    const jinja_character character = sq_jinja_character_at(run, string, offset);
    const unsigned code = (unsigned)character.code;
    offset += character.size;
    if (write_short_escape(run, out, character, *quote, "\t\n\r")) continue;
    if (is_printable(character.code))
      sq_jinja_append_character(run, out, character.code, character.foreign);
    else if (code <= 0xff)
      sq_jinja_append_format(run, out, character.foreign, "\\x%02x", code);
    else
      sq_jinja_append_format(run, out, character.foreign, code <= 0xffff ? "\\u%04x" : "\\U%08x", code);
  }
  jinja_put(run, out, quote);
}

static void write_repr(jinja_run *run, jinja_builder *out, jinja_value value);

static void write_items(jinja_run *run, jinja_builder *out, const char *open, const jinja_list *list,
                        const char *close) {
  jinja_put(run, out, open);
  for (size_t i = 0; i < list->count; i++) {
    if (i) jinja_put(run, out, ", ");
    write_repr(run, out, list->items[i]);
  }
  jinja_put(run, out, close);
}

static void write_entries(jinja_run *run, jinja_builder *out, const char *open, const jinja_dict *dict,
                          const char *close) {
  jinja_put(run, out, open);
  for (size_t i = 0; i < dict->count; i++) {
    if (i) jinja_put(run, out, ", ");
    write_repr(run, out, dict->entries[i].key);
    jinja_put(run, out, ": ");
    write_repr(run, out, dict->entries[i].value);
  }
  jinja_put(run, out, close);
}

static void write_repr(jinja_run *run, jinja_builder *out, jinja_value value) {
  sq_jinja_enter(run);
  switch (value.kind) {
  case JINJA_UNDEFINED: jinja_put(run, out, "Undefined"); break;
  case JINJA_NONE: jinja_put(run, out, "None"); break;
  case JINJA_BOOL: jinja_put(run, out, value.integer ? "True" : "False"); break;
  case JINJA_INT: sq_jinja_append_format(run, out, false, "%" PRId64, value.integer); break;
  case JINJA_FLOAT: write_float(run, out, value.real, "nan", "inf"); break;
  case JINJA_STRING:
    if (value.markup) jinja_put(run, out, "Markup(");
    write_python_string(run, out, value.string);
    if (value.markup) jinja_put(run, out, ")");
    break;
  case JINJA_LIST: write_items(run, out, "[", value.list, "]"); break;
  case JINJA_TUPLE: write_items(run, out, "(", value.list, value.list->count == 1 ? ",)" : ")"); break;
  case JINJA_VIEW:
    sq_jinja_append_format(run, out, false, "dict_%s", value.view_name);
    write_items(run, out, "([", value.list, "])");
    break;
  case JINJA_DICT: write_entries(run, out, "{", value.dict, "}"); break;
  case JINJA_NAMESPACE: write_entries(run, out, "<Namespace {", value.dict, "}>"); break;
  // For most of the others, Python prints an address.
  default: sq_jinja_refuse(run, "printing %s is not supported", sq_jinja_kind_name(value));
  }
  jinja_leave(run);
}

jinja_string sq_jinja_repr(jinja_run *run, jinja_value value) {
  jinja_builder out = {0};
  write_repr(run, &out, value);
  return jinja_built(&out);
}

jinja_string sq_jinja_str(jinja_run *run, jinja_value value) {
  if (value.kind == JINJA_STRING) return value.string;
  return value.kind == JINJA_UNDEFINED ? jinja_literal("") : sq_jinja_repr(run, value);
}

typedef struct {
  jinja_run *run;
  const jinja_json_style *style;
  jinja_builder out;
  int level;
} json_writer;

static void write_json_string(json_writer *writer, jinja_string string) {
  jinja_run *run = writer->run;
  jinja_builder *out = &writer->out;
  jinja_put(run, out, "\"");
  for (size_t offset = 0; offset < string.size;) {
    const jinja_character character = sq_jinja_character_at(run, string, offset);
    const unsigned code = (unsigned)character.code;
    offset += character.size;
    if (write_short_escape(run, out, character, '"', "\b\t\n\f\r")) continue;
    if (code >= ' ' && (code <= '~' || !writer->style->ascii))
      sq_jinja_append_character(run, out, character.code, character.foreign);
    else if (code <= 0xffff)
      sq_jinja_append_format(run, out, character.foreign, "\\u%04x", code);
    else
      sq_jinja_append_format(run, out, character.foreign, "\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10),
                             0xdc00 + (code & 0x3ff));
  }
  jinja_put(run, out, "\"");
}

static void start_json_line(json_writer *writer) {
  if (!writer->style->multiline) return;
  jinja_put(writer->run, &writer->out, "\n");
  sq_jinja_append_repeated(writer->run, &writer->out, writer->style->indent, writer->level);
}

static void write_json(json_writer *writer, jinja_value value);

static void write_json_key(json_writer *writer, jinja_value key) {
  if (key.kind < JINJA_NONE || key.kind > JINJA_STRING) sq_jinja_expected(writer->run, "a key for JSON", key);
  write_json_string(writer, key.kind == JINJA_STRING ? key.string : sq_jinja_json(writer->run, key, writer->style));
  sq_jinja_append(writer->run, &writer->out, writer->style->key_separator);
}

static void write_json_container(json_writer *writer, jinja_value value) {
  jinja_run *run = writer->run;
  const bool object = value.kind == JINJA_DICT;
  const size_t count = sq_jinja_length(run, value);
  jinja_entry *entries = object ? value.dict->entries : NULL;
  if (entries && writer->style->sort_keys) {
    entries = memcpy(JINJA_NEW(run, jinja_entry, count), entries, count * sizeof *entries);
    sq_jinja_sort(run, (jinja_dict){entries, count}, false);
  }
  jinja_put(run, &writer->out, object ? "{" : "[");
  writer->level++;
  for (size_t i = 0; i < count; i++) {
    if (i) sq_jinja_append(run, &writer->out, writer->style->item_separator);
    start_json_line(writer);
    if (entries) write_json_key(writer, entries[i].key);
    write_json(writer, entries ? entries[i].value : value.list->items[i]);
  }
  writer->level--;
  if (count) start_json_line(writer);
  jinja_put(run, &writer->out, object ? "}" : "]");
}

static void write_json(json_writer *writer, jinja_value value) {
  jinja_run *run = writer->run;
  sq_jinja_enter(run);
  switch (value.kind) {
  case JINJA_NONE: jinja_put(run, &writer->out, "null"); break;
  case JINJA_BOOL: jinja_put(run, &writer->out, value.integer ? "true" : "false"); break;
  case JINJA_INT: write_repr(run, &writer->out, value); break;
  case JINJA_FLOAT: write_float(run, &writer->out, value.real, "NaN", "Infinity"); break;
  case JINJA_STRING: write_json_string(writer, value.string); break;
  case JINJA_LIST:
  case JINJA_TUPLE:
  case JINJA_DICT: write_json_container(writer, value); break;
  default: sq_jinja_expected(run, "a value that JSON can hold", value);
  }
  jinja_leave(run);
}

jinja_string sq_jinja_json(jinja_run *run, jinja_value value, const jinja_json_style *style) {
  json_writer writer = {run, style};
  write_json(&writer, value);
  return jinja_built(&writer.out);
}
