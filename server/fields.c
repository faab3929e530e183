// Typed fields with ranges, and the messages for those that are wrong.
#include "server/fields.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DEPTH = 64 };

static bool is_too_deep(sq_span text) {
  bool in_string = false;
  for (size_t i = 0, depth = 0; i < text.size; i++) {
    const char byte = text.data[i];
    if (byte == '"') in_string = !in_string;
    if (in_string)
      i += byte == '\\';
    else if ((byte == '[' || byte == '{') && ++depth > MOST_DEPTH)
      return true;
    else if ((byte == ']' || byte == '}') && depth)
      depth--;
  }
  return false;
}

squall_status *sq_parse_json(sq_span text, json_t **value) {
  *value = NULL;
  if (is_too_deep(text)) return sq_fail(SQUALL_INVALID_ARGUMENT, "it nests more than %d deep", MOST_DEPTH);
  json_error_t error;
  *value = json_loadb(text.size ? text.data : "", text.size, JSON_ALLOW_NUL | JSON_DECODE_ANY, &error);
  return *value ? NULL : sq_fail(SQUALL_INVALID_ARGUMENT, "byte %d: %s", error.position, error.text);
}

squall_status *sq_parse_body(sq_exchange *x, sq_span text) {
  SQ_TRY(sq_blame_field(x, NULL, sq_annotate(sq_parse_json(text, &x->body), "cannot read the body as JSON")));
  return json_is_object(x->body) ? NULL : sq_refuse(x, NULL, "the body must be a JSON object");
}

const char *sq_dump_json(sq_arena *arena, const json_t *value) {
  char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
  const char *copy = text ? sq_arena_copy(arena, text, strlen(text)) : NULL;
  free(text);
  return copy;
}

const char *sq_field_path(sq_fields in, const char *name) {
  const char *path = in.path ? sq_arena_format(&in.x->arena, "%s.%s", in.path, name) : NULL;
  return path ? path : name;
}

squall_status *sq_refuse_field(sq_fields in, const char *name, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  squall_status *rest = sq_vfail(SQUALL_INVALID_ARGUMENT, format, arguments);
  va_end(arguments);
  const char *path = sq_field_path(in, name);
  squall_status *status = sq_refuse(in.x, path, "'%s' %s", path, squall_status_message(rest));
  squall_status_free(rest);
  return status;
}

static squall_status *refuse_type(sq_fields in, const char *name, unsigned types) {
  static const struct {
    unsigned types;
    const char *name;
  } kinds[] = {{SQ_STRING, "a string"}, {SQ_LIST, "an array"},           {SQ_OBJECT, "an object"},
               {SQ_NUMBER, "a number"}, {SQ_WHOLE_NUMBER, "an integer"}, {SQ_BOOLEAN, "true or false"}};
  sq_text wanted = {0};
  for (size_t i = 0; i < SQ_COUNT(kinds); i++) {
    if ((types & kinds[i].types) != kinds[i].types) continue;
    sq_text_format(&wanted, "%s%s", wanted.size ? " or " : "", kinds[i].name);
    types &= ~kinds[i].types;
  }
  squall_status *status = wanted.failed ? sq_out_of_memory() : sq_refuse_field(in, name, "must be %s", wanted.data);
  sq_text_free(&wanted);
  return status;
}

bool sq_has_field(sq_fields in, const char *name) {
  const json_t *value = json_object_get(in.object, name);
  return value && !json_is_null(value);
}

squall_status *sq_forbid_field(sq_fields in, const char *name) {
  return sq_has_field(in, name) ? sq_refuse_field(in, name, "is not supported") : NULL;
}

squall_status *sq_read_field(sq_fields in, const char *name, unsigned types, json_t **value) {
  *value = json_object_get(in.object, name);
  if (json_is_null(*value)) *value = NULL;
  return !*value || types >> json_typeof(*value) & 1 ? NULL : refuse_type(in, name, types);
}

squall_status *sq_need_field(sq_fields in, const char *name, unsigned types, json_t **value) {
  SQ_TRY(sq_read_field(in, name, types, value));
  return *value ? NULL : sq_refuse_field(in, name, "is missing");
}

squall_status *sq_read_object(sq_fields in, const char *name, sq_fields *inner) {
  *inner = (sq_fields){in.x, .path = sq_field_path(in, name)};
  return sq_read_field(in, name, SQ_OBJECT, &inner->object);
}

squall_status *sq_read_item(sq_fields in, const char *name, size_t index, sq_fields *item) {
  const char *indexed = sq_arena_format(&in.x->arena, "%s[%zu]", name, index);
  if (!indexed) return sq_out_of_memory();
  *item = (sq_fields){in.x, json_array_get(json_object_get(in.object, name), index), sq_field_path(in, indexed)};
  return json_is_object(item->object) ? NULL : refuse_type(in, indexed, SQ_OBJECT);
}

squall_status *sq_read_switch(sq_fields in, const char *name, bool *value) {
  json_t *given;
  SQ_TRY(sq_read_field(in, name, SQ_BOOLEAN, &given));
  if (given) *value = json_is_true(given);
  return NULL;
}

static squall_status *read_number(sq_fields in, const char *name, double least, double most, double *value) {
  json_t *given;
  SQ_TRY(sq_read_field(in, name, SQ_NUMBER, &given));
  if (!given) return NULL;
  *value = json_number_value(given);
  if (*value >= least && *value <= most) return NULL;
  return sq_refuse_field(in, name, "is %.10g, but must be from %.10g to %.10g", *value, least, most);
}

// Some languages write every number with a fraction, so 5.0 will do.
squall_status *sq_read_integer(sq_fields in, const char *name, int32_t least, int32_t most, int32_t *value) {
  double number = *value;
  SQ_TRY(read_number(in, name, least, most, &number));
  *value = (int32_t)number;
  return *value == number ? NULL : refuse_type(in, name, SQ_WHOLE_NUMBER);
}

squall_status *sq_read_float(sq_fields in, const char *name, double least, double most, float *value) {
  double number = *value;
  SQ_TRY(read_number(in, name, least, most, &number));
  *value = (float)number;
  return NULL;
}

squall_status *sq_read_word(sq_fields in, const char *name, const char **value) {
  json_t *given;
  SQ_TRY(sq_read_field(in, name, SQ_STRING, &given));
  if (!given) return NULL;
  *value = json_string_value(given);
  return strlen(*value) == json_string_length(given) ? NULL : sq_refuse_field(in, name, "cannot hold U+0000");
}

squall_status *sq_need_word(sq_fields in, const char *name, const char **value) {
  *value = NULL;
  SQ_TRY(sq_read_word(in, name, value));
  return *value ? NULL : sq_refuse_field(in, name, "is missing");
}

squall_status *sq_read_choice(sq_fields in, const char *name, const char *choices, int *value) {
  const char *given = NULL;
  SQ_TRY(sq_read_word(in, name, &given));
  if (!given) return NULL;
  *value = 0;
  for (const char *at = choices;; ++*value) {
    const sq_span choice = {at, strcspn(at, "|")};
    if (sq_span_is(choice, given)) return NULL;
    if (!at[choice.size]) return sq_refuse_field(in, name, "is '%.60s', but this server takes only %s", given, choices);
    at += choice.size + 1;
  }
}

squall_status *sq_read_input_value(sq_exchange *x, const char *path, const json_t *value, squall_input *input) {
  *input = (squall_input){json_string_value(value), .size = json_string_length(value)};
  if (input->text) return NULL;
  if (!json_is_array(value)) return sq_refuse(x, path, "'%s' takes strings, or arrays of tokens", path);
  const int32_t vocabulary = x->service->options.vocabulary_size;
  squall_token *tokens = SQ_NEW(&x->arena, squall_token, json_array_size(value) + 1);
  if (!tokens) return sq_out_of_memory();
  for (size_t i = 0; i < json_array_size(value); i++) {
    const json_t *item = json_array_get(value, i);
    if (!json_is_integer(item) || json_integer_value(item) < 0 || json_integer_value(item) >= vocabulary)
      return sq_refuse(x, path, "'%s' has something at index %zu that is not a token from 0 to %d", path, i,
                       vocabulary - 1);
    tokens[i] = (squall_token)json_integer_value(item);
  }
  *input = (squall_input){.tokens = tokens, .size = json_array_size(value)};
  return NULL;
}

squall_status *sq_read_inputs(sq_fields in, const char *name, size_t most, squall_input **inputs, size_t *count) {
  json_t *given;
  SQ_TRY(sq_need_field(in, name, SQ_STRING | SQ_LIST, &given));
  const bool single = json_is_string(given) || json_is_integer(json_array_get(given, 0));
  *count = single ? 1 : json_array_size(given);
  if (*count == 0 || *count > most) return sq_refuse_field(in, name, "has %zu items, but takes 1 to %zu", *count, most);
  if (!(*inputs = SQ_NEW(&in.x->arena, squall_input, *count))) return sq_out_of_memory();
  for (size_t i = 0; i < *count; i++)
    SQ_TRY(sq_read_input_value(in.x, name, single ? given : json_array_get(given, i), *inputs + i));
  return NULL;
}

squall_status *sq_spell_tokens(const squall_tokenizer *tokenizer, const squall_token *tokens, size_t count,
                               sq_text *text) {
  squall_detokenizer *detokenizer;
  SQ_TRY(squall_detokenizer_create(tokenizer, SQUALL_DETOKENIZER_OPTIONS(.show_special = true), &detokenizer));
  squall_status *status = NULL;
  for (size_t i = 0; i <= count && !status; i++) {
    sq_span part;
    status = i < count ? squall_detokenizer_push(detokenizer, tokens[i], &part.data, &part.size)
                       : squall_detokenizer_finish(detokenizer, &part.data, &part.size);
    if (!status) sq_text_append(text, part.data, part.size);
  }
  squall_detokenizer_free(detokenizer);
  return status ? status : sq_text_status(text);
}
