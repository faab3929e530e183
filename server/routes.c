// The table of routes, and those that need no device.
#include "server/routes.h"

#include "server/fields.h"

#include <string.h>

static squall_status *show_page(sq_exchange *x) {
  x->content_type = "text/html; charset=utf-8";
  sq_text_append(&x->output, sq_chat_page, strlen(sq_chat_page));
  return NULL;
}

// It needs no key, so it does not quote the driver.
static squall_status *show_health(sq_exchange *x) {
  squall_status *lost = sq_scheduler_health(x->service->scheduler);
  const char *state = lost ? "device lost" : x->service->draining ? "draining" : "ok";
  if (lost || x->service->draining) x->http_status = 503;
  squall_status_free(lost);
  sq_send_json(x, json_pack("{ss}", "status", state));
  return NULL;
}

static squall_status *show_metrics(sq_exchange *x) {
  x->content_type = "text/plain; version=0.0.4; charset=utf-8";
  sq_metrics_print(&x->service->metrics, &x->output);
  return NULL;
}

static json_t *describe_model(const sq_service *service) {
  const sq_server_options *o = &service->options;
  return json_pack("{ss ss sI ss si}", "id", o->name, "object", "model", "created", (json_int_t)service->started,
                   "owned_by", "squall", "max_model_len", o->longest);
}

static squall_status *list_models(sq_exchange *x) {
  sq_send_json(x, json_pack("{ss s[o]}", "object", "list", "data", describe_model(x->service)));
  return NULL;
}

static squall_status *show_model(sq_exchange *x) {
  sq_send_json(x, describe_model(x->service));
  return NULL;
}

// A piece that is part of a character comes as its bytes.
static squall_status *add_piece(const squall_tokenizer *tokenizer, squall_token token, json_t *list) {
  char *bytes;
  size_t size;
  SQ_TRY(squall_token_bytes(tokenizer, token, &bytes, &size));
  json_t *text = json_stringn(bytes, size);
  json_array_append_new(list, json_pack("{si so}", "id", token, "piece", text ? text : sq_json_bytes(bytes, size)));
  squall_free(bytes);
  return NULL;
}

static squall_status *tokenize(sq_exchange *x) {
  const squall_tokenizer *tokenizer = x->service->options.tokenizer;
  const sq_fields body = sq_body_fields(x);
  json_t *content;
  bool add_special = false, parse_special = true, with_pieces = false;
  SQ_TRY(sq_need_field(body, "content", SQ_STRING, &content));
  SQ_TRY(sq_read_switch(body, "add_special", &add_special));
  SQ_TRY(sq_read_switch(body, "parse_special", &parse_special));
  SQ_TRY(sq_read_switch(body, "with_pieces", &with_pieces));
  squall_token *tokens;
  size_t count;
  const squall_tokenize_options *options =
      SQUALL_TOKENIZE_OPTIONS(.no_bos = !add_special, .parse_special = parse_special);
  SQ_TRY(sq_blame_field(
      x, "content",
      squall_tokenize(tokenizer, json_string_value(content), json_string_length(content), options, &tokens, &count)));
  json_t *list = json_array();
  squall_status *status = NULL;
  for (size_t i = 0; i < count && !status; i++)
    if (with_pieces)
      status = add_piece(tokenizer, tokens[i], list);
    else
      json_array_append_new(list, json_integer(tokens[i]));
  squall_free(tokens);
  sq_send_json(x, json_pack("{so}", "tokens", list));
  return status;
}

static squall_status *detokenize(sq_exchange *x) {
  json_t *list;
  squall_input input;
  SQ_TRY(sq_need_field(sq_body_fields(x), "tokens", SQ_LIST, &list));
  SQ_TRY(sq_read_input_value(x, "tokens", list, &input));
  sq_text text = {0};
  squall_status *status = sq_spell_tokens(x->service->options.tokenizer, input.tokens, input.size, &text);
  sq_send_json(x, json_pack("{so}", "content", sq_json_mended(text.data, text.size)));
  sq_text_free(&text);
  return sq_blame_field(x, "tokens", status);
}

static const sq_route routes[] = {
    {"POST", "/v1/chat/completions", sq_route_chat},
    {"POST", "/v1/completions", sq_route_complete},
    {"POST", "/v1/embeddings", sq_route_embed},
    {"POST", "/v1/rerank", sq_route_rerank},
    {"GET", "/v1/models", list_models},
    {"GET", "/v1/models/*", show_model},
    {"POST", "/tokenize", tokenize},
    {"POST", "/detokenize", detokenize},
    {"GET", "/metrics", show_metrics},
    {"GET", "/health", show_health, .is_public = true},
    {"GET", "/", show_page, .is_public = true},
};

static bool fits(const char *pattern, const char *path) {
  const size_t size = strcspn(pattern, "*");
  return strncmp(pattern, path, size) == 0 && (pattern[size] || !path[size]);
}

// Clients disagree on whether the base URL ends with /v1, so it may be left out.
const sq_route *sq_find_route(const char *path) {
  for (const sq_route *route = routes; route < routes + SQ_COUNT(routes); route++)
    if (fits(route->path, path) || (fits("/v1/*", route->path) && fits(route->path + strlen("/v1"), path)))
      return route;
  return NULL;
}
