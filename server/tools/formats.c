// The table of formats. Patterns take more than forms write, since models stray from their templates.
#include "server/tools/formats.h"

#include <ctype.h>
#include <string.h>

#define NAMED(key) "{ \"name\" : \"%\" , \"" key "\" : $"

static const char *const hermes[] = {
    "<tool_call> " NAMED("arguments"), "<tool_call> @", "<tool_call> <function=%>&", "+}", "+</tool_call>", NULL};

static const char *const llama[] = {
    "^<|python_tag|> " NAMED("parameters"), "^<|python_tag|> @", "^" NAMED("parameters"), "^@", "+}", "+;", NULL};

static const char *const mistral[] = {"[TOOL_CALLS] [ " NAMED("arguments"),
                                      "[TOOL_CALLS] [ @",
                                      "[TOOL_CALLS] % [CALL_ID] ? [ARGS] $",
                                      "[TOOL_CALLS] % [ARGS] $",
                                      "+, \"id\" : \"*\"",
                                      "+, " NAMED("arguments"),
                                      "+, @",
                                      "+}",
                                      "+]",
                                      NULL};

#define CALLS_BEGIN "<｜tool▁calls▁begin｜>"
#define CALLS_END "<｜tool▁calls▁end｜>"
#define CALL_BEGIN "<｜tool▁call▁begin｜>"
#define CALL_END "<｜tool▁call▁end｜>"
#define SEPARATOR "<｜tool▁sep｜>"

static const char *const deepseek[] = {CALLS_BEGIN " " CALL_BEGIN " function" SEPARATOR " % ```json $",
                                       CALLS_BEGIN " " CALL_BEGIN " % " SEPARATOR " $",
                                       CALL_BEGIN " function" SEPARATOR " % ```json $",
                                       CALL_BEGIN " % " SEPARATOR " $",
                                       "+```",
                                       "+" CALL_END,
                                       "+" CALLS_END,
                                       NULL};

// The recipient may stand before the channel or after it. Under a grammar, the reasoning comes through here too.
static const char *const harmony[] = {"assistant to=functions.%*<|message|> $",
                                      "assistant<|channel|>? to=functions.%*<|message|> $",
                                      "^ to=functions.%*<|message|> $",
                                      "<|channel|>? to=functions.%*<|message|> $",
                                      "<|channel|>analysis<|message|>!",
                                      "<|channel|>final<|message|>",
                                      "<|start|>assistant",
                                      NULL};

// clang-format off
const sq_tool_format sq_tool_formats[] = {
    {"hermes", "<tool_call>", hermes,
     .call = "<tool_call>~\n{\"name\": \"~%~\", \"arguments\": ~$~}\n~</tool_call>", .separator = "\n"},
    {"mistral", "[CALL_ID]", mistral,
     .call = "[TOOL_CALLS]~%~[CALL_ID]~#~[ARGS]~$", .separator = "", .short_ids = true},
    {"mistral", "[ARGS]", mistral,
     .call = "[TOOL_CALLS]~%~[ARGS]~$", .separator = "", .short_ids = true},
    {"mistral", "[TOOL_CALLS]", mistral,
     "[TOOL_CALLS]~[", "{\"name\": \"~%~\", \"arguments\": ~$~}", ", ", "]", .short_ids = true},
    {"deepseek", "function" SEPARATOR, deepseek,
     CALLS_BEGIN, CALL_BEGIN "~function~" SEPARATOR "~%~\n```json\n~$~\n```~" CALL_END, "\n", CALLS_END},
    {"deepseek", SEPARATOR, deepseek,
     CALLS_BEGIN, CALL_BEGIN "~%~" SEPARATOR "~$~" CALL_END, "", CALLS_END},
    {"gpt-oss", "<|channel|>", harmony,
     .call = "<|channel|>~commentary to=functions.~%~ ~<|constrain|>~json~<|message|>~$",
     .thought = "<|channel|>~analysis~<|message|>", .thought_end = "<|end|>", .next_message = "<|start|>~assistant",
     .answer = "<|channel|>~final~<|message|>"},
    {"llama", "\"parameters\"", llama,
     .call = "{\"name\": \"~%~\", \"parameters\": ~$~}"},
    {0},
};
// clang-format on

bool sq_form_next(const char **form, sq_span *part) {
  if (!*form || !**form) return false;
  *part = (sq_span){*form, strcspn(*form, "~")};
  *form += part->size + ((*form)[part->size] == '~');
  return true;
}

void sq_write_call(const sq_tool_format *format, const char *name, const char *arguments, sq_text *text) {
  const char *forms[] = {format->opening, format->call, format->closing};
  for (size_t i = 0; i < SQ_COUNT(forms); i++)
    for (sq_span part; sq_form_next(&forms[i], &part);) {
      if (sq_span_is(part, "#"))
        part = sq_span_of("a1B2c3D4e");
      else if (sq_span_is(part, "%") || sq_span_is(part, "$"))
        part = sq_span_of(*part.data == '%' ? name : arguments);
      sq_text_append(text, part.data, part.size);
    }
}

size_t sq_tool_name_size(sq_span text) {
  size_t size = 0;
  while (size < text.size && text.data[size] && (isalnum((uint8_t)text.data[size]) || strchr("_-.:", text.data[size])))
    size++;
  return size;
}
