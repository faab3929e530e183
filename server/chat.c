// /v1/chat/completions.
#include "server/fields.h"
#include "server/generation.h"
#include "server/messages.h"
#include "server/routes.h"

#include <stdlib.h>
#include <string.h>

// ---- The response

static squall_status *add_token(const sq_generation *g, squall_logprob scored, json_t *list) {
  char *bytes;
  size_t size;
  SQ_TRY(squall_token_bytes(g->x->service->options.tokenizer, scored.token, &bytes, &size));
  json_array_append_new(list, json_pack("{so so so}", "token", sq_json_mended(bytes, size), "logprob",
                                        sq_json_logprob(scored.logprob), "bytes", sq_json_bytes(bytes, size)));
  squall_free(bytes);
  return NULL;
}

static squall_status *score(sq_generation *g, sq_answer *a, const squall_piece *piece) {
  if (!a->logprobs) a->logprobs = json_pack("{s[] sn}", "content", "refusal");
  json_t *tokens = json_object_get(a->logprobs, "content");
  SQ_TRY(add_token(g, (squall_logprob){piece->token, piece->logprob}, tokens));
  json_t *top = json_array();
  if (json_object_set_new(json_array_get(tokens, json_array_size(tokens) - 1), "top_logprobs", top) != 0)
    return sq_out_of_memory();
  for (size_t i = 0; i < piece->top_count; i++) SQ_TRY(add_token(g, piece->top[i], top));
  return NULL;
}

static json_t *make_call_id(sq_generation *g) {
  const bool is_short = g->x->service->style.format->short_ids;
  char letters[25];
  sq_make_id(&g->random, letters, is_short ? SQ_SHORT_ID + 1 : sizeof letters);
  return json_sprintf("%s%s", is_short ? "" : "call_", letters);
}

// A call's first delta names it, and the later ones add to its arguments.
static void add_calls(sq_generation *g, sq_answer *a, json_t *message) {
  json_t *list = json_array();
  for (size_t i = 0; i < sq_call_count(&a->parsed); i++) {
    sq_call *call = sq_call_at(&a->parsed, i);
    const bool is_new = i >= a->calls_sent;
    if (!is_new && !call->arguments.size) continue;
    json_array_append_new(
        list, json_pack("{so* so* ss* s{ss* so}}", "index", g->streams ? json_integer((json_int_t)i) : NULL, "id",
                        is_new ? make_call_id(g) : NULL, "type", is_new ? "function" : NULL, "function", "name",
                        is_new ? call->name : NULL, "arguments", sq_take_text(&call->arguments)));
  }
  a->calls_sent = sq_call_count(&a->parsed);
  if (json_array_size(list)) json_object_set(message, "tool_calls", list);
  json_decref(list);
}

static json_t *describe(sq_generation *g, sq_answer *a) {
  sq_call_parser *parsed = &a->parsed;
  json_t *message =
      a->begun ? json_object()
               : json_pack("{ss ss? sn}", "role", "assistant", "content", sq_call_count(parsed) ? NULL : "", "refusal");
  if (parsed->content.size) json_object_set_new(message, "content", sq_take_text(&parsed->content));
  if (parsed->reasoning.size) json_object_set_new(message, "reasoning_content", sq_take_text(&parsed->reasoning));
  add_calls(g, a, message);
  return json_pack("{so}", g->streams ? "delta" : "message", message);
}

static const sq_dialect dialect = {"chatcmpl", "chat.completion", "chat.completion.chunk", 0, score, describe};

// ---- The request

static squall_status *refuse_unsupported(sq_fields body) {
  static const char *const names[] = {"audio", "functions", "function_call", "web_search_options", "moderation"};
  for (size_t i = 0; i < SQ_COUNT(names); i++) SQ_TRY(sq_forbid_field(body, names[i]));
  json_t *modalities;
  SQ_TRY(sq_read_field(body, "modalities", SQ_LIST, &modalities));
  for (size_t i = 0; i < json_array_size(modalities); i++) {
    const char *name = json_string_value(json_array_get(modalities, i));
    if (!name || strcmp(name, "text") != 0) return sq_refuse_field(body, "modalities", "may hold only text");
  }
  return NULL;
}

static squall_status *read_logprobs(sq_fields body, squall_generator_options *o) {
  SQ_TRY(sq_read_switch(body, "logprobs", &o->logprobs));
  SQ_TRY(sq_read_integer(body, "top_logprobs", 0, SQ_MOST_TOP_LOGPROBS, &o->top_logprobs));
  return o->top_logprobs && !o->logprobs ? sq_refuse_field(body, "top_logprobs", "needs logprobs to be true") : NULL;
}

static squall_status *read_reasoning(sq_fields body, squall_generator_options *o, json_t *variables) {
  const char *effort = NULL;
  int32_t budget = -1;
  sq_fields further;
  SQ_TRY(sq_read_choice(body, "reasoning_effort", "none|minimal|low|medium|high|xhigh|max", &(int){0}));
  SQ_TRY(sq_read_word(body, "reasoning_effort", &effort));
  SQ_TRY(sq_read_integer(body, "reasoning_budget", -1, 1 << 28, &budget));
  SQ_TRY(sq_read_object(body, "chat_template_kwargs", &further));
  json_object_update(variables, further.object);
  const bool effortless = effort && strcmp(effort, "none") == 0;
  if (effort && !effortless) json_object_set_new(variables, "reasoning_effort", json_string(effort));
  if (effortless || budget == 0) json_object_set_new(variables, "enable_thinking", json_false());
  if (budget > 0) o->reasoning_budget = budget;
  if (json_is_false(json_object_get(variables, "enable_thinking")))
    o->reasoning = SQUALL_REASONING_OFF;
  else if (o->reasoning == SQUALL_REASONING_OFF)
    o->reasoning = SQUALL_REASONING_SPLIT;
  return NULL;
}

static squall_status *add_prompt(sq_generation *g, json_t *variables) {
  sq_exchange *x = g->x;
  SQ_TRY(read_reasoning(sq_body_fields(x), &g->generator, variables));
  SQ_TRY(sq_read_messages(x, g->toolbox.tools, variables));
  SQ_TRY(sq_read_grammar(g));
  char *request = json_dumps(variables, JSON_COMPACT);
  if (!request) return sq_out_of_memory();
  squall_token *tokens;
  size_t count;
  squall_status *status = squall_template_tokenize(x->service->options.chat_template, request, &tokens, &count);
  free(request);
  status = status ? sq_blame_field(x, "messages", status) : sq_generation_add(g, "messages", tokens, count);
  squall_free(tokens);
  return status;
}

squall_status *sq_route_chat(sq_exchange *x) {
  const sq_server_options *o = &x->service->options;
  sq_generation *g;
  SQ_TRY(sq_generation_open(x, &dialect, &g));
  if (!o->chat_template)
    return sq_refuse(x, "messages",
                     "the model has no chat template: use /v1/completions, or serve it with --chat-template-file");
  SQ_TRY(refuse_unsupported(sq_body_fields(x)));
  SQ_TRY(read_logprobs(sq_body_fields(x), &g->generator));
  SQ_TRY(sq_toolbox_read(x, &g->toolbox));
  if (g->toolbox.tools) g->generator.show_special = true;

  json_t *variables;
  SQ_TRY(sq_parse_json(sq_span_of(o->variables), &variables));
  squall_status *status = add_prompt(g, variables);
  json_decref(variables);
  return status ? status : sq_generation_run(g);
}
