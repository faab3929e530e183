// /v1/completions.
#include "base/utf8.h"
#include "server/fields.h"
#include "server/generation.h"
#include "server/routes.h"

enum { DEFAULT_TOKENS = 16 }; // as OpenAI has it

// A token that is part of a character is spelled as in "bytes:\xe2\x80".
static squall_status *spell(const sq_generation *g, squall_token token, json_t **spelling, size_t *characters) {
  char *bytes;
  size_t size;
  SQ_TRY(squall_token_bytes(g->x->service->options.tokenizer, token, &bytes, &size));
  *characters += sq_utf8_count((sq_span){bytes, size});
  if (!(*spelling = json_stringn(bytes, size))) {
    sq_text text = {0};
    for (size_t i = 0; i < size; i++) sq_text_format(&text, "%s\\x%02x", i ? "" : "bytes:", (uint8_t)bytes[i]);
    *spelling = sq_take_text(&text);
    sq_text_free(&text);
  }
  squall_free(bytes);
  return *spelling ? NULL : sq_out_of_memory();
}

static void put_score(json_t *scores, const json_t *spelling, float logprob) {
  if (!json_object_get(scores, json_string_value(spelling)))
    json_object_set_new(scores, json_string_value(spelling), sq_json_logprob(logprob));
}

// The token that was drawn is always among the scores.
static squall_status *score(sq_generation *g, sq_answer *a, const squall_piece *piece) {
  if (!a->logprobs)
    a->logprobs = json_pack("{s[] s[] s[] s[]}", "tokens", "token_logprobs", "top_logprobs", "text_offset");
  json_t *spelling, *scores = json_object();
  if (json_array_append_new(json_object_get(a->logprobs, "top_logprobs"), scores) != 0) return sq_out_of_memory();
  for (size_t i = 0; i < piece->top_count; i++) {
    SQ_TRY(spell(g, piece->top[i].token, &spelling, &(size_t){0}));
    put_score(scores, spelling, piece->top[i].logprob);
    json_decref(spelling);
  }
  json_array_append_new(json_object_get(a->logprobs, "text_offset"), json_integer((json_int_t)a->characters));
  json_array_append_new(json_object_get(a->logprobs, "token_logprobs"), sq_json_logprob(piece->logprob));
  SQ_TRY(spell(g, piece->token, &spelling, &a->characters));
  put_score(scores, spelling, piece->logprob);
  json_array_append_new(json_object_get(a->logprobs, "tokens"), spelling);
  return NULL;
}

static json_t *describe(sq_generation *g, sq_answer *a) {
  (void)g;
  return json_pack("{so}", "text", sq_take_text(&a->parsed.content));
}

static const sq_dialect dialect = {"cmpl", "text_completion", "text_completion", DEFAULT_TOKENS, score, describe};

// Notes the prompt's text in the answers that it has just added.
static void begin_answers(sq_generation *g, sq_span prompt, bool echoes) {
  const size_t end = g->x->job.choice_count, characters = sq_utf8_count(prompt);
  for (size_t i = end - (size_t)g->choices_each; i < end; i++) {
    g->answers[i].characters = characters;
    if (echoes) sq_text_append(&g->answers[i].parsed.content, prompt.data, prompt.size);
  }
}

static squall_status *add_tokens(sq_generation *g, squall_input prompt, bool echoes) {
  SQ_TRY(sq_generation_add(g, "prompt", prompt.tokens, prompt.size));
  sq_text text = {0};
  squall_status *status = sq_spell_tokens(g->x->service->options.tokenizer, prompt.tokens, prompt.size, &text);
  begin_answers(g, (sq_span){text.data, text.size}, echoes);
  sq_text_free(&text);
  return status;
}

static squall_status *add_text(sq_generation *g, squall_input prompt, bool echoes) {
  squall_token *tokens;
  size_t count;
  SQ_TRY(sq_blame_field(g->x, "prompt",
                        squall_tokenize(g->x->service->options.tokenizer, prompt.text, prompt.size,
                                        SQUALL_TOKENIZE_OPTIONS(.parse_special = true), &tokens, &count)));
  squall_status *status = sq_generation_add(g, "prompt", tokens, count);
  squall_free(tokens);
  if (!status) begin_answers(g, (sq_span){prompt.text, prompt.size}, echoes);
  return status;
}

static squall_status *read_options(sq_generation *g, bool *echoes) {
  const sq_fields body = sq_body_fields(g->x);
  const char *suffix = "";
  int32_t top = 0, best_of = g->choices_each;
  SQ_TRY(sq_read_word(body, "suffix", &suffix));
  if (*suffix)
    return sq_refuse_field(body, "suffix", "is not supported; put the model's own fill-in markers in the prompt");
  SQ_TRY(sq_read_integer(body, "best_of", 1, INT32_MAX, &best_of));
  if (best_of > g->choices_each) return sq_refuse_field(body, "best_of", "is not supported beyond n");
  SQ_TRY(sq_read_integer(body, "logprobs", 0, SQ_MOST_TOP_LOGPROBS, &top));
  g->generator.logprobs = sq_has_field(body, "logprobs");
  g->generator.top_logprobs = top;
  g->generator.continues = true;
  SQ_TRY(sq_read_switch(body, "echo", echoes));
  if (*echoes && g->generator.logprobs) return sq_refuse_field(body, "echo", "is not supported with logprobs");
  return sq_read_grammar(g);
}

squall_status *sq_route_complete(sq_exchange *x) {
  sq_generation *g;
  bool echoes = false;
  squall_input *prompts;
  size_t count;
  SQ_TRY(sq_generation_open(x, &dialect, &g));
  SQ_TRY(read_options(g, &echoes));
  SQ_TRY(sq_read_inputs(sq_body_fields(x), "prompt", (size_t)(SQ_MOST_CHOICES / g->choices_each), &prompts, &count));
  for (size_t i = 0; i < count; i++) SQ_TRY((prompts[i].text ? add_text : add_tokens)(g, prompts[i], echoes));
  return sq_generation_run(g);
}
