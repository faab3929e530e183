// Calls to tools: reading each format however its text is cut, finding a template's format, and forcing a call.
#include "server/tools/parser.h"
#include "tests/server/client.h"

#include <stdlib.h>

#define BEGIN "<｜tool▁calls▁begin｜>"
#define END "<｜tool▁calls▁end｜>"
#define CALL(text) "<｜tool▁call▁begin｜>" text "<｜tool▁call▁end｜>"
#define SEP "<｜tool▁sep｜>"

// A format, a model's text, and what it means: reasoning, content and calls with | between them.
static const char *const readings[][3] = {
    {"hermes", "No call, but a < b and <tool> too. ", "|No call, but a < b and <tool> too. "},
    {"hermes", "Wait.\n<tool_call>\n{'name': 'f', 'arguments': {'a': '}\\'{'}}\n</tool_call>",
     "|Wait.|f {'a': '}\\'{'}"},
    {"hermes",
     "<tool_call>{'name':'f','arguments':{}}</tool_call>\n<tool_call>{'name':'g','arguments':{'b':{'c':1}}}</"
     "tool_call>\n",
     "||f {}|g {'b':{'c':1}}"},
    {"hermes", "<tool_call>\n{'arguments': {'a': 'é'}, 'name': 'f'}\n</tool_call>", "||f {'a': 'é'}"},
    {"hermes", "<tool_call>\n{'name': 'f', 'arguments': '{\\'a\\': 1}'}\n</tool_call>", "||f {'a': 1}"},
    {"hermes",
     "<tool_call>\n<function=f>\n<parameter=a>\n42\n</parameter>\n<parameter=b>\n42\n</parameter>\n</function>\n</"
     "tool_call>",
     "||f {'a': '42', 'b': 42}"},
    {"hermes", "<tool_call>\n{'name': 'f', 'arguments': {'a': 'broken o", "||f {'a': 'broken o"},
    {"hermes", "<tool_call>nonsense</tool_call>", "|<tool_call>nonsense</tool_call>"},
    {"llama", "{'name': 'f', 'parameters': {'a': 'x'}}", "||f {'a': 'x'}"},
    {"llama", "<|python_tag|>{'type': 'function', 'name': 'f', 'parameters': {'b': 2}}", "||f {'b': 2}"},
    {"llama", "{'name': 'Ann', 'parameters': {}}", "|{'name': 'Ann', 'parameters': {}}"},
    {"llama", "Like {'name': 'f', 'parameters': {}}", "|Like {'name': 'f', 'parameters': {}}"},
    {"mistral", "[TOOL_CALLS][{'name': 'f', 'arguments': {'b': 1}, 'id': 'abcdefghi'}, {'name': 'g', 'arguments': {}}]",
     "||f {'b': 1}|g {}"},
    {"mistral", "Sure.[TOOL_CALLS]f[CALL_ID]abcdefghi[ARGS]{'b': 1}[TOOL_CALLS]g[ARGS]{}", "|Sure.|f {'b': 1}|g {}"},
    {"deepseek",
     BEGIN CALL("function" SEP "f\n```json\n{'b': 1}\n```") "\n" CALL("function" SEP "g\n```json\n{}\n```") END,
     "||f {'b': 1}|g {}"},
    {"deepseek", "So." BEGIN CALL("f" SEP "{'b': 1}") CALL("g" SEP "{}") END, "|So.|f {'b': 1}|g {}"},
    {"gpt-oss", "<|channel|>commentary to=functions.f <|constrain|>json<|message|>{'b': 1}", "||f {'b': 1}"},
    {"gpt-oss",
     "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant to=functions.g<|channel|>commentary json<|message|>{}",
     "Hm.||g {}"},
    {"gpt-oss", "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.",
     "Hm.|Yes."},
};

static const char *read_in_pieces(const char *format, const char *text, size_t piece) {
  sq_call_parser p = {sq_tool_formats,
                      json_loads(json_text("{'f': {'properties': {'a': {'type': 'string'}}}, 'g': {}}"), 0, NULL)};
  while (strcmp(p.format->name, format) != 0) p.format++;
  for (size_t size; *text; text += size) {
    size = strnlen(text, piece);
    assert_ok(sq_call_parser_take(&p, (sq_span){text, size}, false));
  }
  assert_ok(sq_call_parser_take(&p, sq_span_of(""), true));
  sq_text meaning = {0};
  sq_text_format(&meaning, "%s|%s", p.reasoning.size ? p.reasoning.data : "", p.content.size ? p.content.data : "");
  for (size_t i = 0; i < sq_call_count(&p); i++)
    sq_text_format(&meaning, "|%s %s", sq_call_at(&p, i)->name, sq_call_at(&p, i)->arguments.data);
  sq_call_parser_free(&p);
  return meaning.data;
}

Test(tools, each_format_reads_alike_however_its_text_is_cut) {
  for (size_t i = 0; i < SQ_COUNT(readings); i++)
    for (size_t piece = 1; piece <= strlen(readings[i][1]); piece++) {
      const char *meaning = read_in_pieces(readings[i][0], json_text("%s", readings[i][1]), piece);
      cr_assert_str_eq(meaning, json_text("%s", readings[i][2]), "%s in pieces of %zu: %s", readings[i][1], piece,
                       meaning);
    }
}

// ---- Through the server

#define TOOL(name)                                                                                                     \
  "{'type': 'function', 'function': {'name': '" name "', 'parameters': {'type': 'object', 'properties': {'city': "     \
  "{'enum': ['Oslo', 'Rome']}}, 'required': ['city'], 'additionalProperties': false}}}"
#define TOOLS "'tools': [" TOOL("weather") ", " TOOL("time") "]"
#define FORCED "{" HELLO ", " TOOLS ", 'seed': 3, 'tool_choice': {'type': 'function', 'function': {'name': 'time'}}"

// A template that writes a call in this way. One with none lets the server teach the model a format.
static server serve_template(const char *call) {
  if (!call) return SERVE("-c", "2048");
  const char *source = json_text(
      "{{ tools | tojson if tools }}{%% for m in messages %%}{{ m.role }}: {{ m.content }}"
      "{%% for c in m.tool_calls %%}{%% set name = c.function.name %%}{%% set args = c.function.arguments | tojson %%}"
      "%s{%% endfor %%}{{ eos_token }}{%% endfor %%}assistant: ",
      call);
  return SERVE("-c", "2048", "--chat-template-file", scratch_file("tools.jinja", source, strlen(source)));
}

// The tokens that a call took show that it was written in the template's own format, which starts with `opening`.
static void force_a_call(const char *form, const char *opening) {
  const server s = serve_template(form);
  const json_t *choice = at(ASK(s, CHAT, FORCED ", 'logprobs': true}"), "choices.0"),
               *call = at(choice, "message.tool_calls.0");
  cr_assert_str_eq(text_at(choice, "finish_reason"), "tool_calls");
  cr_assert(json_is_null(at(choice, "message.content")) && json_array_size(at(choice, "message.tool_calls")) == 1);
  cr_assert_str_eq(text_at(call, "function.name"), "time");
  const char *arguments = text_at(call, "function.arguments");
  cr_assert(strstr("Oslo Rome", text_at(json_loads(arguments, 0, NULL), "city")));
  assert_holds(joined(at(choice, "logprobs.content"), "token"), json_text("%s", opening));

  const json_t *events = ASK(s, CHAT, FORCED ", 'stream': true}");
  cr_assert_str_eq(joined(events, "choices.0.delta.tool_calls.0.function.name"), "time");
  cr_assert_str_eq(joined(events, "choices.0.delta.tool_calls.0.function.arguments"), arguments);
  cr_assert_eq(strlen(joined(events, "choices.0.delta.tool_calls.0.id")), strlen(text_at(call, "id")));
  cr_assert_str_empty(joined(events, "choices.0.delta.content"));
  cr_assert_str_eq(joined(events, "choices.0.finish_reason"), "tool_calls");

#define WITH_RESULT(result)                                                                                            \
  number_at(ASK(s, CHAT,                                                                                               \
                "{" TOOLS ", 'max_tokens': 1, 'messages': [{'role': 'user', 'content': 'Hello'}, %s, "                 \
                "{'role': 'tool', 'tool_call_id': '%s', 'content': '" result "'}]}",                                   \
                json_dumps(at(choice, "message"), 0), text_at(call, "id")),                                            \
            "usage.prompt_tokens")
  cr_assert_eq(WITH_RESULT("12345"), WITH_RESULT("1") + 4);
  stop_server(s);
}

Test(tools, hermes) {
  force_a_call("<tool_call>{'name': '{{ name }}', 'arguments': {{ args }}}</tool_call>", "<tool_call>");
}
Test(tools, llama) {
  force_a_call("{'name': '{{ name }}', 'parameters': {{ args }}}", "{'name': 'time', 'parameters'");
}
Test(tools, mistral) {
  force_a_call("[TOOL_CALLS][{'name': '{{ name }}', 'arguments': {{ args }}}]", "[TOOL_CALLS][{");
}
Test(tools, mistral_with_ids) {
  force_a_call("[TOOL_CALLS]{{ name }}[CALL_ID]{{ c.id }}[ARGS]{{ args }}", "time[CALL_ID]");
}
Test(tools, ministral) { force_a_call("[TOOL_CALLS]{{ name }}[ARGS]{{ args }}", "[TOOL_CALLS]time[ARGS]"); }
Test(tools, deepseek) {
  force_a_call(BEGIN CALL("function" SEP "{{ name }}\n```json\n{{ args }}\n```") END, "time\n```json");
}
Test(tools, deepseek_3_1) { force_a_call(BEGIN CALL("{{ name }}" SEP "{{ args }}") END, ">time<"); }
Test(tools, gpt_oss) {
  force_a_call("<|channel|>commentary to=functions.{{ name }} json<|message|>{{ args }}", "to=functions.time");
}
Test(tools, a_template_without_tools) { force_a_call(NULL, "<tool_call>"); }

// A grammar puts the words in the model's mouth.
Test(tools, calls_that_the_model_chooses_are_found_unless_the_choice_is_none) {
  const server s = serve_template(NULL);
  const char *said = json_text("Let me see.<tool_call>{'name': 'weather', 'arguments': {'city': 'Oslo'}}</tool_call>"
                               "<tool_call>{'name': 'time', 'arguments': {}}</tool_call>");
  const char *grammar =
      json_dumps(json_sprintf("root ::= %s", json_dumps(json_string(said), JSON_ENCODE_ANY)), JSON_ENCODE_ANY);
#define SAID(options) ASK(s, CHAT, "{" HELLO ", " TOOLS ", 'grammar': %s" options "}", grammar)
  const json_t *message = at(SAID(""), "choices.0.message");
  cr_assert_str_eq(text_at(message, "content"), "Let me see.");
  cr_assert_str_eq(joined(at(message, "tool_calls"), "function.name"), "weathertime");
  cr_assert_str_neq(text_at(message, "tool_calls.0.id"), text_at(message, "tool_calls.1.id"));
  cr_assert_str_eq(joined(SAID(", 'stream': true"), "choices.0.delta.tool_calls.0.function.arguments"),
                   json_text("{'city': 'Oslo'}{}"));
  cr_assert_eq(json_array_size(at(SAID(", 'parallel_tool_calls': false"), "choices.0.message.tool_calls")), 1);
  cr_assert_str_eq(text_at(SAID(", 'tool_choice': 'none'"), "choices.0.message.content"), said);
}

Test(tools, a_required_call_is_to_a_tool_that_is_offered) {
  const server s = serve_template(NULL);
  const json_t *choices = at(ASK(s, CHAT,
                                 "{" HELLO ", " TOOLS ", 'tool_choice': 'required', 'parallel_tool_calls': false, "
                                 "'n': 16, 'seed': 1, 'temperature': 50, 'top_k': 0}"),
                             "choices");
  const char *names = joined(choices, "message.tool_calls.0.function.name");
  cr_assert(strstr(names, "time") && strstr(names, "weather"), "%s", names);
  cr_assert_eq(strlen(joined(choices, "finish_reason")), 16 * strlen("tool_calls"));
  assert_error(POST(s, CHAT, "{" HELLO ", " TOOLS ", 'tool_choice': {'type': 'function', 'function': {'name': 'x'}}}"),
               400, "tool_choice.function.name", "not among the tools");
}
