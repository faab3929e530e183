// From prompts to a job, and from the job's mail to a response. All of it runs on the connection's thread.
#include "server/generation.h"

#include "base/numbers.h"
#include "server/fields.h"

#include <math.h>
#include <stdio.h>
#include <sys/random.h>

json_t *sq_take_text(sq_text *text) {
  json_t *string = sq_json_mended(text->data, text->size);
  text->size = 0;
  return string;
}

json_t *sq_json_logprob(float logprob) { return json_real(logprob > -9999 ? logprob : -9999); }

static void release(void *generation) {
  sq_generation *g = generation;
  for (size_t i = 0; i < g->x->job.choice_count; i++) {
    sq_choice_release(&g->x->job.choices[i]);
    sq_call_parser_free(&g->answers[i].parsed);
    json_decref(g->answers[i].logprobs);
  }
  sq_toolbox_free(&g->toolbox);
  squall_grammar_free(g->grammar);
}

static squall_status *read_shape(sq_generation *g) {
  const sq_fields body = sq_body_fields(g->x);
  sq_fields stream_options;
  SQ_TRY(sq_read_word(body, "model", &(const char *){NULL}));
  SQ_TRY(sq_read_integer(body, "n", 1, SQ_MOST_CHOICES, &g->choices_each));
  SQ_TRY(sq_read_switch(body, "stream", &g->streams));
  SQ_TRY(sq_read_object(body, "stream_options", &stream_options));
  return sq_read_switch(stream_options, "include_usage", &g->streams_usage);
}

squall_status *sq_generation_open(sq_exchange *x, const sq_dialect *dialect, sq_generation **generation) {
  const sq_server_options *o = &x->service->options;
  if (!o->context) return sq_refuse(x, "model", "this server embeds or reranks, and generates no text");
  sq_generation *g = *generation = SQ_NEW(&x->arena, sq_generation, 1);
  sq_answer *answers = SQ_NEW(&x->arena, sq_answer, SQ_MOST_CHOICES);
  sq_choice *choices = SQ_NEW(&x->arena, sq_choice, SQ_MOST_CHOICES);
  if (!g || !answers || !choices) return sq_out_of_memory();
  *g = (sq_generation){
      x, dialect, o->sampler, o->generator, .choices_each = 1, .answers = answers, .created = time(NULL)};
  x->state = g;
  x->release = release;
  x->job.choices = choices;
  if (getrandom(&g->random, sizeof g->random, 0) < 0) return sq_fail_errno("cannot draw a seed");
  char letters[25];
  sq_make_id(&g->random, letters, sizeof letters);
  snprintf(g->id, sizeof g->id, "%s-%s", dialect->id_prefix, letters);
  if (!g->generator.max_tokens) g->generator.max_tokens = dialect->default_tokens;
  SQ_TRY(read_shape(g));
  return sq_read_sampling(g);
}

squall_status *sq_generation_add(sq_generation *g, const char *field, const squall_token *prompt, size_t count) {
  sq_exchange *x = g->x;
  const sq_server_options *o = &x->service->options;
  if (!count) return sq_refuse(x, field, "the prompt has no tokens");
  if (count >= (size_t)o->longest)
    return sq_blame_field(x, field,
                          sq_fail(SQUALL_CONTEXT_FULL,
                                  "this model's maximum context length is %d tokens, and the prompt has %zu, which "
                                  "leaves no room for an answer",
                                  o->longest, count));
  g->prompt_tokens += count;
  squall_sampler_options sampler = g->sampler;
  squall_generator_options generator = g->generator;
  for (int32_t i = 0; i < g->choices_each; i++, sampler.seed++) {
    g->answers[x->job.choice_count].parsed =
        (sq_call_parser){g->toolbox.tools ? x->service->style.format : NULL, g->toolbox.functions, g->toolbox.single};
    sq_choice *c = &x->job.choices[x->job.choice_count++];
    c->job = &x->job;
    sq_text_append(&c->tokens, prompt, count * sizeof *prompt);
    SQ_TRY(sq_text_status(&c->tokens));
    SQ_TRY(sq_blame_field(x, NULL, squall_sampler_create(&sampler, &c->sampler)));
    generator.sampler = c->sampler;
    SQ_TRY(sq_blame_field(x, NULL, squall_generator_create(o->tokenizer, prompt, count, &generator, &c->generator)));
  }
  return NULL;
}

// ---- The response

static const char *finish_reason(const sq_answer *a) {
  if (a->finish != SQUALL_FINISH_END && a->finish != SQUALL_FINISH_STOP) return a->finish ? "length" : NULL;
  return sq_call_count(&a->parsed) ? "tool_calls" : "stop";
}

static json_t *describe_choice(sq_generation *g, sq_answer *a) {
  json_t *choice = json_pack("{sI}", "index", (json_int_t)(a - g->answers));
  json_object_update_new(choice, g->dialect->describe(g, a));
  json_object_update_new(choice, json_pack("{so? ss?}", "logprobs", a->logprobs, "finish_reason", finish_reason(a)));
  a->logprobs = NULL;
  a->begun = true;
  return choice;
}

static json_t *envelope(const sq_generation *g, json_t *choices) {
  return json_pack("{ss ss sI ss so}", "id", g->id, "object",
                   g->streams ? g->dialect->chunk_object : g->dialect->object, "created", (json_int_t)g->created,
                   "model", g->x->service->options.name, "choices", choices);
}

// With llama-server's `timings`. The first token of an answer comes with its prompt, so it is not part of the speed.
static json_t *with_usage(const sq_generation *g, json_t *response) {
  const sq_job *job = &g->x->job;
  json_int_t answers = 0, reasoning = 0, cached = 0, decoded = 0;
  for (size_t i = 0; i < job->choice_count; i++) {
    answers += g->answers[i].tokens;
    reasoning += g->answers[i].reasoning_tokens;
    decoded += g->answers[i].tokens - (g->answers[i].finish != SQUALL_FINISH_END);
    if (i % (size_t)g->choices_each == 0) cached += job->choices[i].reused;
  }
  const json_int_t prompt = (json_int_t)g->prompt_tokens;
  const double reading = fmax(job->first_token - job->began, 1e-6),
               writing = fmax(job->stopped - job->first_token, 1e-6);
  json_object_set_new(response, "usage",
                      json_pack("{sI sI sI s{sI} s{sI}}", "prompt_tokens", prompt, "completion_tokens", answers,
                                "total_tokens", prompt + answers, "prompt_tokens_details", "cached_tokens", cached,
                                "completion_tokens_details", "reasoning_tokens", reasoning));
  json_object_set_new(response, "timings",
                      json_pack("{sI sI sf sf sI sf sf}", "cache_n", cached, "prompt_n", prompt - cached, "prompt_ms",
                                1e3 * reading, "prompt_per_second", (double)(prompt - cached) / reading, "predicted_n",
                                answers, "predicted_ms", 1e3 * writing, "predicted_per_second",
                                (double)decoded / writing));
  return response;
}

static void send_event(sq_exchange *x, json_t *value) {
  sq_text_append(&x->output, "data: ", 6);
  sq_send_json(x, value);
  sq_text_append(&x->output, "\n\n", 2);
}

static void send_chunk(sq_generation *g, sq_answer *a) {
  json_t *chunk = envelope(g, json_pack("[o]", describe_choice(g, a)));
  if (g->streams_usage) json_object_set_new(chunk, "usage", json_null());
  send_event(g->x, chunk);
}

static bool has_news(const sq_answer *a) {
  const size_t calls = sq_call_count(&a->parsed);
  for (size_t i = 0; i < calls; i++)
    if (sq_call_at(&a->parsed, i)->arguments.size) return true;
  return a->parsed.content.size || a->parsed.reasoning.size || a->logprobs || calls > a->calls_sent;
}

// The reason to finish has a chunk of its own, as in OpenAI's streams.
static squall_status *take_piece(sq_generation *g, sq_answer *a, const squall_piece *piece) {
  const bool is_answer = piece->tokens > a->tokens && piece->reasoning_tokens == a->reasoning_tokens;
  if (g->generator.logprobs && is_answer) SQ_TRY(g->dialect->score(g, a, piece));
  g->x->answer_tokens += (size_t)(piece->tokens - a->tokens);
  a->tokens = piece->tokens;
  a->reasoning_tokens = piece->reasoning_tokens;
  sq_text_append(&a->parsed.reasoning, piece->reasoning, piece->reasoning_size);
  SQ_TRY(sq_call_parser_take(&a->parsed, (sq_span){piece->text, piece->text_size}, piece->finish));
  if (g->streams && has_news(a)) send_chunk(g, a);
  a->finish = piece->finish;
  if (g->streams && a->finish) send_chunk(g, a);
  return NULL;
}

static squall_status *read_mail(sq_generation *g) {
  squall_piece piece;
  for (size_t offset = 0, choice; sq_mail_read(&g->x->mail, &offset, &choice, &piece);)
    SQ_TRY(take_piece(g, &g->answers[choice], &piece));
  return NULL;
}

// What the sampler cannot do, such as follow a grammar, is the request's fault.
static squall_status *finish_job(sq_generation *g) { return sq_blame_field(g->x, NULL, sq_exchange_finish(g->x)); }

// The HTTP status has gone out, so a failure is an event, and no [DONE] follows.
static bool continue_stream(sq_exchange *x, bool *last) {
  sq_generation *g = x->state;
  if (!sq_exchange_wait(x)) return false;
  squall_status *status = read_mail(g);
  *last = status || !x->job_is_out;
  if (!*last) return true;
  x->http_status = 0;
  if (!status) status = finish_job(g);
  if (status) {
    send_event(x, sq_error_json(x, status));
    return true;
  }
  x->http_status = 200;
  if (g->streams_usage) send_event(x, with_usage(g, envelope(g, json_array())));
  sq_text_format(&x->output, "data: [DONE]\n\n");
  return true;
}

squall_status *sq_generation_run(sq_generation *g) {
  sq_exchange *x = g->x;
  x->prompt_tokens = g->prompt_tokens;
  SQ_TRY(sq_exchange_open_job(x));
  x->job.streams = g->streams;
  SQ_TRY(sq_exchange_submit(x));
  if (g->streams) {
    x->content_type = "text/event-stream";
    x->more = continue_stream;
    return NULL;
  }
  SQ_TRY(finish_job(g));
  SQ_TRY(read_mail(g));
  json_t *choices = json_array();
  for (size_t i = 0; i < x->job.choice_count; i++) json_array_append_new(choices, describe_choice(g, &g->answers[i]));
  sq_send_json(x, with_usage(g, envelope(g, choices)));
  return NULL;
}
