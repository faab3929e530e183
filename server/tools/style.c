// A template has a format if that format's parser finds the call that the template wrote.
#include "server/tools/style.h"

#include "server/tools/parser.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_HEAD = 200 }; // bytes of a call before its first value

// Releases the request. NULL if the template refuses it.
static char *render(const squall_template *chat_template, json_t *request) {
  char *variables = json_dumps(request, 0), *text = NULL;
  if (variables) squall_status_free(squall_template_render(chat_template, variables, &text, &(size_t){0}));
  free(variables);
  json_decref(request);
  return text;
}

static bool takes_system(const squall_template *chat_template) {
  char *text =
      render(chat_template, json_pack("{s[{ss ss} {ss ss}] sb}", "messages", "role", "system", "content", "probe_rule",
                                      "role", "user", "content", "Hi", "add_generation_prompt", true));
  const bool found = text && strstr(text, "probe_rule");
  squall_free(text);
  return found;
}

static json_t *conversation(const sq_chat_style *style) {
  json_t *tool = json_pack("{ss s{ss ss s{ss s{s{ss ss}} s[s]}}}", "type", "function", "function", "name", "probe_tool",
                           "description", "probe_purpose", "parameters", "type", "object", "properties", "key", "type",
                           "string", "description", "A key", "required", "key");
  json_t *arguments =
      style->text_arguments ? json_string("{\"key\": \"probe_value\"}") : json_pack("{ss}", "key", "probe_value");
  json_t *call = json_pack("{ss ss s{ss so}}", "id", "a1B2c3D4e", "type", "function", "function", "name", "probe_tool",
                           "arguments", arguments);
  json_t *messages = json_pack("[{ss ss} {ss ss? s[o]} {ss ss ss ss}]", "role", "user", "content", "Hi", "role",
                               "assistant", "content", style->null_content ? NULL : "", "tool_calls", call, "role",
                               "tool", "content", "probe_result", "tool_call_id", "a1B2c3D4e", "name", "probe_tool");
  return json_pack("{so s[o] sb}", "messages", messages, "tools", tool, "add_generation_prompt", true);
}

static bool starts_call(const sq_tool_format *format, const char *text) {
  json_t *functions = json_pack("{s{}}", "probe_tool");
  sq_call_parser parser = {format, functions};
  squall_status_free(sq_call_parser_take(&parser, sq_span_of(text), true));
  const sq_call *call = sq_call_count(&parser) ? sq_call_at(&parser, 0) : NULL;
  const bool found = call && strcmp(call->name, "probe_tool") == 0 && call->arguments.size &&
                     strstr(call->arguments.data, "\"probe_value\"");
  sq_call_parser_free(&parser);
  json_decref(functions);
  return found;
}

static const sq_tool_format *find_format(const char *text) {
  const char *value = text && strstr(text, "probe_result") ? strstr(text, "probe_value") : NULL;
  if (!value) return NULL;
  const char *first = value - text > LONGEST_HEAD ? value - LONGEST_HEAD : text;
  for (const sq_tool_format *format = sq_tool_formats; format->name; format++)
    for (const char *start = first; start < value && strstr(first, format->signature); start++)
      if (starts_call(format, start)) return format;
  return NULL;
}

sq_chat_style sq_find_chat_style(const squall_template *chat_template) {
  const bool has_system = takes_system(chat_template);
  for (unsigned way = 0; way < 4; way++) {
    sq_chat_style style = {
        .writes_calls = true, .text_arguments = way & 2, .null_content = way & 1, .has_system = has_system};
    char *text = render(chat_template, conversation(&style));
    style.format = find_format(text);
    style.describes_tools = text && strstr(text, "probe_purpose");
    squall_free(text);
    if (style.format) return style;
  }
  return (sq_chat_style){sq_tool_formats, .has_system = has_system};
}
