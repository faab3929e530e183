// OpenAI's messages, as a chat template wants them. What the template cannot say goes into the text of a message.
#include "server/messages.h"

#include "server/fields.h"

#include <string.h>

enum { SYSTEM, DEVELOPER, USER, ASSISTANT, TOOL };
static const char *const role_names[] = {"system", "system", "user", "assistant", "tool"};

typedef struct {
  sq_exchange *x;
  const sq_chat_style *style;
  json_t *messages;
  json_t *calls;    // [id], of those so far
  json_t *deferred; // [id]: calls that wait for their results, where a message holds only one
  sq_text content;  // of the message that is being read
  bool after_result;
} history;

static void append_string(sq_text *text, const char *gap, const json_t *string) {
  if (text->size) sq_text_append(text, gap, strlen(gap));
  sq_text_append(text, json_string_value(string), json_string_length(string));
}

static json_t *content_of(const history *h) { return sq_json_mended(h->content.data, h->content.size); }

static squall_status *read_content(history *h, sq_fields message, bool optional) {
  json_t *content, *text;
  h->content.size = 0;
  SQ_TRY((optional ? sq_read_field : sq_need_field)(message, "content", SQ_STRING | SQ_LIST, &content));
  if (json_is_string(content)) append_string(&h->content, "", content);
  for (size_t i = 0; i < json_array_size(content); i++) {
    sq_fields part;
    int is_refusal = false;
    SQ_TRY(sq_read_item(message, "content", i, &part));
    SQ_TRY(sq_read_choice(part, "type", "text|refusal", &is_refusal));
    SQ_TRY(sq_need_field(part, is_refusal ? "refusal" : "text", SQ_STRING, &text));
    append_string(&h->content, "\n", text);
  }
  return NULL;
}

// A conversation may have begun with another model, so an id of another kind is hashed.
static json_t *id_for_template(const history *h, const char *id) {
  if (!h->style->format->short_ids || strlen(id) == SQ_SHORT_ID) return json_string(id);
  uint64_t hash = 0;
  for (; *id; id++) hash = hash * 131 + (uint8_t)*id;
  char made[SQ_SHORT_ID + 1];
  sq_make_id(&hash, made, sizeof made);
  return json_string(made);
}

// A model may have broken its call off. The text then stays as it is, so that the conversation can go on.
static json_t *arguments_for_template(const history *h, const char *text) {
  json_t *value = NULL;
  if (!h->style->text_arguments) squall_status_free(sq_parse_json(sq_span_of(text), &value));
  return value ? value : json_string(text);
}

static squall_status *read_call(history *h, sq_fields given, json_t *list) {
  sq_fields function;
  const char *id, *name;
  json_t *arguments;
  SQ_TRY(sq_need_word(given, "id", &id));
  SQ_TRY(sq_read_choice(given, "type", "function", &(int){0}));
  SQ_TRY(sq_read_object(given, "function", &function));
  SQ_TRY(sq_need_word(function, "name", &name));
  SQ_TRY(sq_read_field(function, "arguments", SQ_STRING | SQ_OBJECT, &arguments));
  const char *text = json_is_object(arguments)       ? sq_dump_json(&h->x->arena, arguments)
                     : json_string_length(arguments) ? json_string_value(arguments)
                                                     : "{}";
  if (!text) return sq_out_of_memory();
  if (!h->style->writes_calls) {
    if (h->content.size) sq_text_append(&h->content, "\n", 1);
    sq_write_call(h->style->format, name, text, &h->content);
    return NULL;
  }
  json_t *call = json_pack("{so ss s{ss so}}", "id", id_for_template(h, id), "type", "function", "function", "name",
                           name, "arguments", arguments_for_template(h, text));
  if (json_array_size(list) && !h->style->format->separator)
    json_object_set(h->deferred, id, call);
  else
    json_array_append(list, call);
  return json_object_set_new(h->calls, id, call) == 0 ? NULL : sq_out_of_memory();
}

static squall_status *read_calls(history *h, sq_fields message, json_t *made) {
  json_t *given, *list = json_array();
  squall_status *status = sq_read_field(message, "tool_calls", SQ_LIST, &given);
  for (size_t i = 0; i < json_array_size(given) && !status; i++) {
    sq_fields call;
    status = sq_read_item(message, "tool_calls", i, &call);
    if (!status) status = read_call(h, call, list);
  }
  if (json_array_size(list)) json_object_set(made, "tool_calls", list);
  json_decref(list);
  return status;
}

// Templates have two names for reasoning. Those that use `thinking` refuse it beside both content and calls.
static squall_status *read_answer(history *h, sq_fields message, json_t *made) {
  json_t *reasoning;
  SQ_TRY(read_calls(h, message, made));
  SQ_TRY(sq_read_field(message, "reasoning_content", SQ_STRING, &reasoning));
  const bool has_calls = json_object_get(made, "tool_calls");
  if (reasoning) json_object_set(made, "reasoning_content", reasoning);
  if (reasoning && !(has_calls && h->content.size)) json_object_set(made, "thinking", reasoning);
  json_object_set_new(made, "content",
                      has_calls && !h->content.size && h->style->null_content ? json_null() : content_of(h));
  return NULL;
}

// Results that follow each other make one message of the user's.
static void write_result(history *h, json_t *made) {
  const size_t count = json_array_size(h->messages);
  sq_text text = {0};
  if (h->after_result) append_string(&text, "", json_object_get(json_array_get(h->messages, count - 2), "content"));
  if (h->after_result) json_array_remove(h->messages, count - 2);
  sq_text_format(&text, "%s<tool_response>\n", text.size ? "\n" : "");
  sq_text_append(&text, h->content.data, h->content.size);
  sq_text_format(&text, "\n</tool_response>");
  h->content.failed |= text.failed;
  json_object_update_new(made, json_pack("{ss so}", "role", "user", "content", sq_json_mended(text.data, text.size)));
  sq_text_free(&text);
}

static squall_status *read_result(history *h, sq_fields message, json_t *made) {
  const char *id;
  SQ_TRY(sq_need_word(message, "tool_call_id", &id));
  if (!h->style->writes_calls) {
    write_result(h, made);
    return NULL;
  }
  json_t *call = json_object_get(h->calls, id);
  if (!call) return sq_refuse_field(message, "tool_call_id", "is '%.100s', but no earlier call has that id", id);
  if (json_object_del(h->deferred, id) == 0)
    json_array_insert_new(h->messages, json_array_size(h->messages) - 1,
                          json_pack("{ss ss s[O]}", "role", "assistant", "content", "", "tool_calls", call));
  json_object_update_new(made,
                         json_pack("{so sO sO}", "content", content_of(h), "tool_call_id", json_object_get(call, "id"),
                                   "name", json_object_get(json_object_get(call, "function"), "name")));
  return NULL;
}

static squall_status *read_message(history *h, sq_fields message) {
  int role = USER;
  const char *name = NULL;
  SQ_TRY(sq_need_word(message, "role", &(const char *){NULL}));
  SQ_TRY(sq_read_choice(message, "role", "system|developer|user|assistant|tool", &role));
  SQ_TRY(sq_read_word(message, "name", &name));
  SQ_TRY(read_content(h, message, role == ASSISTANT));
  json_t *made = json_pack("{ss ss*}", "role", role_names[role], "name", name);
  if (json_array_append_new(h->messages, made) != 0) return sq_out_of_memory();
  if (role == ASSISTANT)
    SQ_TRY(read_answer(h, message, made));
  else if (role == TOOL)
    SQ_TRY(read_result(h, message, made));
  else
    json_object_set_new(made, "content", content_of(h));
  h->after_result = role == TOOL;
  return sq_text_status(&h->content);
}

// ---- The system message

static bool has_role(const json_t *message, const char *role) {
  return message && strcmp(json_string_value(json_object_get(message, "role")), role) == 0;
}

static squall_status *describe_tools(history *h, const json_t *tools) {
  sq_text *text = &h->content;
  sq_text_format(text, "%sThese functions can help you to answer:\n<tools>\n", text->size ? "\n\n" : "");
  for (size_t i = 0; i < json_array_size(tools); i++) {
    const char *tool = sq_dump_json(&h->x->arena, json_object_get(json_array_get(tools, i), "function"));
    if (!tool) return sq_out_of_memory();
    sq_text_format(text, "%s\n", tool);
  }
  sq_text_format(text, "</tools>\nTo call one, write its name and a JSON object of its arguments in this form:\n");
  sq_write_call(h->style->format, "NAME", "{...}", text);
  return NULL;
}

// Many templates take only one, at the start, and some take none.
static squall_status *join_system(history *h, const json_t *tools) {
  bool given = tools != NULL;
  h->content.size = 0;
  for (; has_role(json_array_get(h->messages, 0), "system"); given = true) {
    append_string(&h->content, "\n\n", json_object_get(json_array_get(h->messages, 0), "content"));
    json_array_remove(h->messages, 0);
  }
  if (!given) return NULL;
  if (tools) SQ_TRY(describe_tools(h, tools));
  const json_t *first = json_array_get(h->messages, 0);
  if (!h->style->has_system && has_role(first, "user")) {
    append_string(&h->content, "\n\n", json_object_get(first, "content"));
    json_array_remove(h->messages, 0);
  }
  json_array_insert_new(
      h->messages, 0, json_pack("{ss so}", "role", h->style->has_system ? "system" : "user", "content", content_of(h)));
  return sq_text_status(&h->content);
}

static squall_status *read_all(history *h, const json_t *tools) {
  const sq_fields body = sq_body_fields(h->x);
  json_t *given;
  SQ_TRY(sq_need_field(body, "messages", SQ_LIST, &given));
  if (!json_array_size(given)) return sq_refuse_field(body, "messages", "is empty");
  for (size_t i = 0; i < json_array_size(given); i++) {
    sq_fields message;
    SQ_TRY(sq_read_item(body, "messages", i, &message));
    SQ_TRY(read_message(h, message));
  }
  return join_system(h, h->style->describes_tools ? NULL : tools);
}

squall_status *sq_read_messages(sq_exchange *x, json_t *tools, json_t *variables) {
  history h = {x, &x->service->style, json_array(), json_object(), json_object()};
  squall_status *status = read_all(&h, tools);
  json_object_set_new(variables, "messages", h.messages);
  if (tools && h.style->describes_tools) json_object_set(variables, "tools", tools);
  json_decref(h.calls);
  json_decref(h.deferred);
  sq_text_free(&h.content);
  return status;
}
