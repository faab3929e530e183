// Chat templates: a JSON request to a prompt, as text or as tokens.
#include "base/limits.h"
#include "base/utf8.h"
#include "engine/tokenizer.h"
#include "models/jinja/jinja.h"
#include "models/tokenizer/vocabulary.h"

#include <stdlib.h>
#include <string.h>

struct squall_template {
  const sq_tokenizer *tokenizer;
  sq_jinja *jinja;
  // The model's separate template for requests with tools, if it has one. It is compiled for each of those, so that a
  // fault in it cannot spoil plain chat.
  sq_span tool_use;
};

static const char *const token_variables[SQ_TOKEN_ROLE_COUNT] = {[SQ_TOKEN_BOS] = "bos_token",
                                                                 [SQ_TOKEN_EOS] = "eos_token",
                                                                 [SQ_TOKEN_UNK] = "unk_token",
                                                                 [SQ_TOKEN_PAD] = "pad_token"};

squall_status *squall_template_create(const squall_tokenizer *tokenizer, const char *source,
                                      squall_template **chat_template) {
  *chat_template = NULL;
  if (!tokenizer && !source) return sq_fail(SQUALL_INVALID_ARGUMENT, "a chat template needs a tokenizer or a source");
  const sq_span text = source ? sq_span_of(source) : sq_tokenizer_chat_template(tokenizer->tokenizer, "default");
  if (!text.data) return sq_fail(SQUALL_NOT_FOUND, "the model has no chat template");
  // Converters may store the name of one of llama.cpp's built-in formats, which would render as itself.
  if (!source && !(text.size && memchr(text.data, '{', text.size)))
    return sq_fail(SQUALL_UNSUPPORTED,
                   "the model's chat template is \"%.*s\", not Jinja; give one with --chat-template-file",
                   SQ_EXCERPT(text));
  squall_template *made = calloc(1, sizeof *made);
  if (!made) return sq_out_of_memory();
  made->tokenizer = tokenizer ? tokenizer->tokenizer : NULL;
  if (!source) made->tool_use = sq_tokenizer_chat_template(made->tokenizer, "tool_use");
  squall_status *status = sq_jinja_compile(text, &made->jinja);
  if (status)
    free(made);
  else
    *chat_template = made;
  return sq_annotate(status, "chat template");
}

void squall_template_free(squall_template *chat_template) {
  if (!chat_template) return;
  sq_jinja_free(chat_template->jinja);
  free(chat_template);
}

// Not sq_json_parse, which bends the numbers that Jansson cannot hold: a prompt would show the difference.
static squall_status *parse_request(const char *request, json_t **variables) {
  if (!request) return sq_fail(SQUALL_INVALID_ARGUMENT, "a chat template needs a request");
  const sq_span text = sq_without_mark(sq_span_of(request));
  SQ_TRY(sq_annotate(sq_check_json_size(text), "the request"));
  json_error_t error;
  *variables = json_loads(text.data, JSON_ALLOW_NUL | JSON_DECODE_ANY, &error);
  if (!*variables) return sq_fail(SQUALL_INVALID_ARGUMENT, "the request's JSON: line %d: %s", error.line, error.text);
  return json_is_object(*variables) ? NULL : sq_fail(SQUALL_INVALID_ARGUMENT, "the request is not a JSON object");
}

static squall_status *supply_tokens(const sq_tokenizer *tokenizer, json_t *variables) {
  for (sq_token_role role = 0; tokenizer && role < SQ_TOKEN_ROLE_COUNT; role++) {
    const sq_span spelling = sq_tokenizer_spelling(tokenizer, role);
    if (!spelling.data || json_object_get(variables, token_variables[role])) continue;
    if (json_object_set_new(variables, token_variables[role], json_stringn(spelling.data, spelling.size)) != 0)
      return sq_fail(SQUALL_BAD_FILE, "the model's %s is not UTF-8", token_variables[role]);
  }
  return NULL;
}

// Whether a string may take part in a control token. Beside the model's own spellings in their own variables, a
// standard role may, since templates write `'<|' + message.role + '|>'`.
static bool is_trusted(const void *tokenizer, const char *key, sq_span text, bool top_level) {
  static const char *const roles[] = {"system", "developer", "user", "assistant", "tool", "ipython", "observation"};
  for (size_t i = 0; strcmp(key, "role") == 0 && i < SQ_COUNT(roles); i++)
    if (sq_span_is(text, roles[i])) return true;
  for (sq_token_role role = 0; tokenizer && top_level && role < SQ_TOKEN_ROLE_COUNT; role++) {
    const sq_span spelling = sq_tokenizer_spelling(tokenizer, role);
    if (strcmp(key, token_variables[role]) == 0)
      return spelling.data && spelling.size == text.size && memcmp(spelling.data, text.data, text.size) == 0;
  }
  return false;
}

static squall_status *render_variables(const squall_template *chat_template, json_t *variables,
                                       sq_jinja_output *output) {
  const sq_jinja_input input = {variables, is_trusted, chat_template->tokenizer};
  const json_t *tools = json_object_get(variables, "tools");
  if (!chat_template->tool_use.data || !tools || json_is_null(tools))
    return sq_annotate(sq_jinja_render(chat_template->jinja, &input, output), "chat template");
  sq_jinja *jinja;
  squall_status *status = sq_jinja_compile(chat_template->tool_use, &jinja);
  if (!status) status = sq_jinja_render(jinja, &input, output);
  sq_jinja_free(jinja);
  return sq_annotate(status, "chat template for tools");
}

// A template would put a placeholder there, and the model would answer as if it had seen something.
static squall_status *refuse_media(const json_t *variables) {
  static const char *const kinds[] = {"image",     "image_url", "input_image", "video",
                                      "video_url", "audio",     "input_audio"};
  const json_t *message, *part;
  size_t index, place;
  json_array_foreach(json_object_get(variables, "messages"), index, message) {
    json_array_foreach(json_object_get(message, "content"), place, part) {
      const char *type = json_string_value(json_object_get(part, "type"));
      for (size_t i = 0; i < SQ_COUNT(kinds); i++)
        if (type ? strcmp(type, kinds[i]) == 0 : json_object_get(part, kinds[i]) != NULL)
          return sq_fail(SQUALL_UNSUPPORTED,
                         "message %zu has a part of the type %s, but Squall runs only the text side of a "
                         "model: it has no encoder of images or sound",
                         index, kinds[i]);
    }
  }
  return NULL;
}

static squall_status *render(const squall_template *chat_template, const char *request, bool for_model,
                             sq_jinja_output *output) {
  *output = (sq_jinja_output){0};
  json_t *variables = NULL;
  squall_status *status = parse_request(request, &variables);
  if (!status && for_model) status = refuse_media(variables);
  if (!status) status = supply_tokens(chat_template->tokenizer, variables);
  if (!status) status = render_variables(chat_template, variables, output);
  json_decref(variables);
  return status;
}

squall_status *squall_template_render(const squall_template *chat_template, const char *request, char **text,
                                      size_t *size) {
  sq_jinja_output output;
  squall_status *status = render(chat_template, request, false, &output);
  free(output.foreign);
  *text = output.text;
  *size = output.size;
  return status;
}

// Appends an sq_byte_range for each run of bytes that came from the request.
static squall_status *find_foreign_runs(const sq_jinja_output *output, sq_text *ranges) {
  for (sq_byte_range run = {0}; run.start < output->size; run.start = run.end) {
    while (run.end < output->size && output->foreign[run.end] == output->foreign[run.start]) run.end++;
    if (output->foreign[run.start]) sq_text_append(ranges, &run, sizeof run);
  }
  return sq_text_status(ranges);
}

squall_status *squall_template_tokenize(const squall_template *chat_template, const char *request,
                                        squall_token **tokens, size_t *count) {
  *tokens = NULL;
  *count = 0;
  if (!chat_template->tokenizer) return sq_fail(SQUALL_INVALID_ARGUMENT, "the chat template has no tokenizer");
  sq_jinja_output output;
  SQ_TRY(render(chat_template, request, true, &output));
  sq_text ranges = {0};
  squall_status *status = find_foreign_runs(&output, &ranges);
  const sq_encode_options options = {.frame = SQ_FRAME_START,
                                     .parse_special = true,
                                     .literal = (const sq_byte_range *)ranges.data,
                                     .literal_count = ranges.size / sizeof(sq_byte_range)};
  const sq_span prompt = {output.text, output.size};
  if (!status) status = sq_tokenizer_encode(chat_template->tokenizer, prompt, &options, tokens, count);
  sq_text_free(&ranges);
  sq_jinja_output_free(&output);
  return status;
}
