// Matches a format's patterns against held text. A match that the text's end interrupts waits for more.
#include "server/tools/parser.h"

#include "server/fields.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef enum { MISMATCH, UNFINISHED, MATCH } outcome;

typedef struct {
  sq_span rest; // after the match
  sq_span name, body;
  char sequel; // the pattern's last sign, or 0
} match;

static sq_span after(sq_span text, size_t size) { return (sq_span){text.data + size, text.size - size}; }

static sq_span skip_space(sq_span text) {
  while (text.size && isspace((uint8_t)*text.data)) text = after(text, 1);
  return text;
}

// How much of the text belongs to the object that is being scanned. It has ended if the depth is then 0.
static size_t scan_object(sq_nesting *n, sq_span text) {
  for (size_t i = 0; i < text.size; i++) {
    const char byte = text.data[i];
    if (n->escaped)
      n->escaped = false;
    else if (n->in_string)
      n->escaped = byte == '\\', n->in_string = byte != '"';
    else if (byte == '"')
      n->in_string = true;
    else if (byte == '{')
      n->depth++;
    else if (byte == '}' && --n->depth == 0)
      return i + 1;
  }
  return text.size;
}

// Takes what comes before `end` into `body`, and `end` too.
static bool take_until(sq_span *text, sq_span end, sq_span *body) {
  const char *found = memmem(text->data, text->size, end.data, end.size);
  if (!found) return false;
  *body = (sq_span){text->data, (size_t)(found - text->data)};
  *text = after(*text, body->size + end.size);
  return true;
}

static outcome match_name(match *m, bool is_tool) {
  const size_t size = sq_tool_name_size(m->rest);
  if (size == 0 || size > SQ_LONGEST_TOOL_NAME) return MISMATCH;
  if (is_tool) m->name = (sq_span){m->rest.data, size};
  m->rest = after(m->rest, size);
  return MATCH;
}

static outcome match_object(match *m) {
  if (*m->rest.data != '{') return MISMATCH;
  sq_nesting nesting = {0};
  m->body = (sq_span){m->rest.data, scan_object(&nesting, m->rest)};
  m->rest = after(m->rest, m->body.size);
  return nesting.depth ? UNFINISHED : MATCH;
}

// Matches the sign at `*pattern`, and moves past it. There is text left.
static outcome match_sign(const char **pattern, match *m) {
  const char sign = *(*pattern)++;
  if (strchr("$@&!", sign)) m->sequel = sign;
  switch (sign) {
  case ' ': m->rest = skip_space(m->rest); return MATCH;
  case '%':
  case '?': return match_name(m, sign == '%');
  case '$': return *m->rest.data == '{' ? MATCH : MISMATCH;
  case '!': return MATCH;
  case '@': return match_object(m);
  case '&': return take_until(&m->rest, sq_span_of("</function>"), &m->body) ? MATCH : UNFINISHED;
  case '*': {
    const sq_span end = {*pattern, strcspn(*pattern, " ")};
    *pattern += end.size;
    return take_until(&m->rest, end, &m->body) ? MATCH : UNFINISHED;
  }
  default: m->rest = after(m->rest, 1); return m->rest.data[-1] == sign ? MATCH : MISMATCH;
  }
}

static outcome match_pattern(const char *pattern, sq_span text, match *m) {
  *m = (match){text};
  outcome result = MATCH;
  while (*pattern && result == MATCH) result = m->rest.size ? match_sign(&pattern, m) : UNFINISHED;
  return result;
}

// ---- Making calls

static const json_t *schema_of(const sq_call_parser *p, sq_span name) {
  return name.size ? json_object_getn(p->functions, name.data, name.size) : NULL;
}

static void begin_call(sq_call_parser *p, sq_span name) {
  p->drops = p->single && sq_call_count(p);
  if (p->drops) return;
  sq_call call = {0};
  memcpy(call.name, name.data, name.size);
  sq_text_append(&p->calls, &call, sizeof call);
}

static void add_arguments(sq_call_parser *p, sq_span text) {
  if (p->drops || p->calls.failed) return;
  sq_text *arguments = &sq_call_at(p, sq_call_count(p) - 1)->arguments;
  sq_text_append(arguments, text.data, text.size);
  p->failed |= arguments->failed;
}

// Some models put the arguments in a string, as OpenAI's API does.
static void add_whole_call(sq_call_parser *p, sq_span name, const json_t *arguments) {
  char *text = json_is_object(arguments) ? json_dumps(arguments, JSON_REAL_PRECISION(15)) : NULL;
  p->failed |= json_is_object(arguments) && !text;
  begin_call(p, name);
  add_arguments(p, sq_span_of(text ? text : json_is_string(arguments) ? json_string_value(arguments) : "{}"));
  free(text);
  p->place = SQ_AFTER_CALL;
}

static json_t *parse_or_null(sq_span text) {
  json_t *value;
  squall_status_free(sq_parse_json(text, &value));
  return value;
}

static bool read_object(sq_call_parser *p, sq_span text, bool must_be_known) {
  json_t *object = parse_or_null(text);
  const json_t *given = json_object_get(object, "name"), *arguments = json_object_get(object, "arguments");
  const sq_span name = {json_string_value(given), json_string_length(given)};
  const bool is_call = name.size && name.size <= SQ_LONGEST_TOOL_NAME && (!must_be_known || schema_of(p, name));
  if (is_call) add_whole_call(p, name, arguments ? arguments : json_object_get(object, "parameters"));
  json_decref(object);
  return is_call;
}

static bool names_strings(const json_t *schema) {
  const json_t *type = json_object_get(schema, "type");
  for (size_t i = 0; i < json_array_size(type) || i == 0; i++) {
    const char *name = json_string_value(json_is_array(type) ? json_array_get(type, i) : type);
    if (name && strcmp(name, "string") == 0) return true;
  }
  return false;
}

static bool takes_strings(const json_t *schema) {
  const json_t *branches = json_object_get(schema, "anyOf");
  for (size_t i = 0; i < json_array_size(branches); i++)
    if (names_strings(json_array_get(branches, i))) return true;
  return names_strings(schema);
}

// A value has a line of its own. Only the schema tells the string 42 from the number; other values are as in Python.
static json_t *read_value(sq_span text, const json_t *schema) {
  if (text.size && *text.data == '\n') text = after(text, 1);
  if (text.size && text.data[text.size - 1] == '\n') text.size--;
  if (takes_strings(schema)) return json_stringn(text.data, text.size);
  if (sq_span_is(text, "True") || sq_span_is(text, "False")) return json_boolean(*text.data == 'T');
  json_t *value = sq_span_is(text, "None") ? json_null() : parse_or_null(text);
  return value ? value : json_stringn(text.data, text.size);
}

static void read_parameters(sq_call_parser *p, sq_span name, sq_span text) {
  const json_t *properties = json_object_get(schema_of(p, name), "properties");
  json_t *arguments = json_object();
  for (sq_span gap, key, value; take_until(&text, sq_span_of("<parameter="), &gap) &&
                                take_until(&text, sq_span_of(">"), &key) &&
                                take_until(&text, sq_span_of("</parameter>"), &value);)
    json_object_setn_new(arguments, key.data, key.size,
                         read_value(value, json_object_getn(properties, key.data, key.size)));
  add_whole_call(p, name, arguments);
  json_decref(arguments);
}

// False if the match turns out to be no call.
static bool act_on(sq_call_parser *p, const match *m, bool must_be_known) {
  if (m->sequel == '@') return read_object(p, m->body, must_be_known);
  if (m->sequel == '&') read_parameters(p, m->name, m->body);
  if (m->sequel == '!') p->place = SQ_IN_THOUGHT;
  if (m->sequel != '$') return true;
  if (must_be_known && !schema_of(p, m->name)) return false;
  begin_call(p, m->name);
  p->place = SQ_IN_ARGUMENTS;
  return true;
}

// ---- Each of these takes some of the text, and is false if it needs more first

// Space before a call or after one is not content.
static bool step_text(sq_call_parser *p, sq_span *text, bool last) {
  const sq_span start = skip_space(*text);
  if (!start.size && !last) return false;
  for (const char *const *pattern = p->format->patterns; *pattern && start.size; pattern++) {
    const bool leads = **pattern == '^', follows = **pattern == '+';
    if ((leads && p->place == SQ_IN_TEXT) || (follows && p->place != SQ_AFTER_CALL)) continue;
    match m;
    const outcome result = match_pattern(*pattern + (leads || follows), start, &m);
    if (result == UNFINISHED && !last) return false;
    if (result != MATCH || !act_on(p, &m, leads)) continue;
    *text = m.rest;
    return true;
  }
  const size_t size = (size_t)(start.data - text->data) + (start.size > 0);
  if (start.size || p->place != SQ_AFTER_CALL) sq_text_append(&p->content, text->data, size);
  *text = after(*text, size);
  p->place = SQ_IN_TEXT;
  return true;
}

static bool step_thought(sq_call_parser *p, sq_span *text, bool last) {
  match m;
  const outcome result = match_pattern(p->format->thought_end, *text, &m);
  if (result == UNFINISHED && !last) return false;
  if (result == MATCH)
    p->place = SQ_AT_START;
  else
    sq_text_append(&p->reasoning, text->data, 1);
  *text = result == MATCH ? m.rest : after(*text, 1);
  return true;
}

static bool step(sq_call_parser *p, sq_span *text, bool last) {
  if (p->place == SQ_IN_THOUGHT) return step_thought(p, text, last);
  if (p->place != SQ_IN_ARGUMENTS) return step_text(p, text, last);
  const size_t size = scan_object(&p->nesting, *text);
  add_arguments(p, (sq_span){text->data, size});
  *text = after(*text, size);
  if (!p->nesting.depth) p->place = SQ_AFTER_CALL;
  return true;
}

squall_status *sq_call_parser_take(sq_call_parser *p, sq_span text, bool last) {
  sq_text_append(p->format ? &p->held : &p->content, text.data, text.size);
  sq_span rest = {p->held.data, p->held.size};
  while (rest.size && step(p, &rest, last)) continue;
  if (rest.size) memmove(p->held.data, rest.data, rest.size);
  p->held.size = rest.size;
  const bool failed = p->failed || p->held.failed || p->content.failed || p->reasoning.failed || p->calls.failed;
  return failed ? sq_out_of_memory() : NULL;
}

void sq_call_parser_free(sq_call_parser *p) {
  for (size_t i = 0; i < sq_call_count(p); i++) sq_text_free(&sq_call_at(p, i)->arguments);
  sq_text *const texts[] = {&p->content, &p->reasoning, &p->calls, &p->held};
  for (size_t i = 0; i < SQ_COUNT(texts); i++) sq_text_free(texts[i]);
}
