// The generation loop: run, draw a token, pass its text on, and see whether to stop.
#include "base/api.h"
#include "base/numbers.h"
#include "engine/context.h"
#include "engine/sampler.h"

#include <squall/generate.h>

#include <stdlib.h>

typedef struct {
  squall_generate_options options;
  squall_sequence *sequence;
  const squall_tokenizer *tokenizer;
  squall_detokenizer *detokenizer;
  float *logits; // NULL when the choice is greedy, which the device makes
  squall_generation result;
} generation;

static squall_status *draw_candidate(generation *g, size_t count, squall_token *token) {
  squall_token tokens[SQ_MAX_TOP_K], rank;
  SQ_TRY(squall_context_candidates(g->sequence->context, 0, count, tokens, g->logits));
  SQ_TRY(squall_sampler_draw(g->options.sampler, g->logits, count, &rank));
  *token = tokens[rank];
  return NULL;
}

static squall_status *draw(generation *g, squall_token *token) {
  squall_context *context = g->sequence->context;
  if (!g->logits) return squall_context_best_token(context, 0, token);
  const size_t top_k = sq_sampler_top_k(g->options.sampler);
  if (top_k && top_k <= sq_candidate_count(context)) return draw_candidate(g, top_k, token);
  SQ_TRY(squall_context_logits(context, 0, g->logits));
  return squall_sampler_draw(g->options.sampler, g->logits, (size_t)squall_context_vocabulary_size(context), token);
}

// False if the caller wants no more.
static bool pass_on(const generation *g, const char *text, size_t size) {
  return size == 0 || !g->options.on_text || g->options.on_text(g->options.user, text, size);
}

static squall_status *finish(generation *g, squall_finish reason) {
  const char *text;
  size_t size;
  g->result.finish = reason;
  SQ_TRY(squall_detokenizer_finish(g->detokenizer, &text, &size));
  if (reason != SQUALL_FINISH_CANCELLED) pass_on(g, text, size);
  return NULL;
}

static squall_status *answer(generation *g) {
  squall_context *context = g->sequence->context;
  for (;;) {
    squall_token token;
    SQ_TRY(draw(g, &token));
    if (!g->options.ignore_end && squall_token_is_end(g->tokenizer, token)) return finish(g, SQUALL_FINISH_END);

    const char *text;
    size_t size;
    SQ_TRY(squall_detokenizer_push(g->detokenizer, token, &text, &size));
    g->result.tokens++;
    if (!pass_on(g, text, size)) return finish(g, SQUALL_FINISH_CANCELLED);
    if (g->result.tokens == g->options.max_tokens) return finish(g, SQUALL_FINISH_LIMIT);
    if (context->used_tokens == context->model.context_size) return finish(g, SQUALL_FINISH_CONTEXT);
    SQ_TRY(squall_context_run(context, SQUALL_BATCH(.count = 1, .tokens = &token, .sequence = g->sequence)));
  }
}

static squall_status *generate(generation *g, const squall_token *prompt, size_t count) {
  squall_context *context = g->sequence->context;
  if (count == 0) return sq_fail(SQUALL_INVALID_ARGUMENT, "the prompt is empty");
  if (g->options.max_tokens < 0)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "cannot generate %d tokens", g->options.max_tokens);
  if (!sq_sampler_is_greedy(g->options.sampler) &&
      !(g->logits = calloc((size_t)squall_context_vocabulary_size(context), sizeof(float))))
    return sq_out_of_memory();
  SQ_TRY(squall_detokenizer_create(g->tokenizer, SQUALL_DETOKENIZER_OPTIONS(.continues = g->options.continues),
                                   &g->detokenizer));

  const double start = sq_seconds();
  SQ_TRY(squall_context_run(context, SQUALL_BATCH(.count = count, .tokens = prompt, .sequence = g->sequence)));
  g->result.prompt_seconds = sq_seconds() - start;
  SQ_TRY(answer(g));
  g->result.answer_seconds = sq_seconds() - start - g->result.prompt_seconds;
  return NULL;
}

squall_status *squall_generate(squall_sequence *sequence, const squall_tokenizer *tokenizer, const squall_token *prompt,
                               size_t count, const squall_generate_options *options, squall_generation *result) {
  generation g = {.sequence = sequence, .tokenizer = tokenizer};
  SQ_STRUCT_READ(&g.options, options);
  squall_status *status = generate(&g, prompt, count);
  squall_detokenizer_free(g.detokenizer);
  free(g.logits);
  SQ_STRUCT_WRITE(result, &g.result);
  return status;
}
