// The generation loop: bring the sequences up to their prompts, and then run and step in turn.
#include "base/api.h"
#include "base/numbers.h"
#include "engine/context.h"

#include <squall/generate.h>

#include <stdlib.h>

// A sequence, and the prompt that it is to hold.
typedef struct {
  squall_sequence *sequence;
  const squall_token *prompt;
  size_t count;
} lane;

typedef struct {
  squall_generate_options options;
  squall_context *context;
  lane lanes[2]; // the second is the negative prompt's
  size_t lane_count;
  squall_generator *generator;
  bool *no_outputs; // for a step of a prompt
  squall_generation result;
} generation;

static size_t held(const lane *l) { return (size_t)squall_sequence_length(l->sequence); }

static size_t room(const generation *g) {
  const size_t first = (size_t)sq_sequence_room(g->lanes[0].sequence);
  return g->lane_count > 1 ? (size_t)sq_min(first, sq_sequence_room(g->lanes[1].sequence)) : first;
}

// Keeps what each sequence shares with its prompt. The last token always runs, for its logits.
static squall_status *rewind_lanes(generation *g, size_t *missing) {
  for (const lane *l = g->lanes; l < g->lanes + g->lane_count; l++) {
    if (!l->count) return sq_fail(SQUALL_INVALID_ARGUMENT, "the %sprompt is empty", l == g->lanes ? "" : "negative ");
    SQ_TRY(sq_sequence_reuse(l->sequence, l->prompt, l->count, l->count - 1, NULL));
    *missing += l->count - held(l);
  }
  if (*missing <= room(g)) return NULL;
  return sq_fail(SQUALL_CONTEXT_FULL, "%s %zu tokens, but the context holds %d",
                 g->lane_count > 1 ? "the prompt and the negative prompt need" : "the prompt needs",
                 g->lanes[0].count + g->lanes[1].count, squall_context_size(g->context));
}

// Runs the prompts a step at a time. Without guidance the last step gives the logits. With it, a step of both last
// tokens does, so that their outputs are neighbours.
static squall_status *run_prompts(generation *g, size_t missing, bool *cancelled) {
  const size_t step = (size_t)g->context->model.tokens->capacity, guided = g->lane_count > 1;
  if (!(g->no_outputs = calloc(step, sizeof *g->no_outputs))) return sq_out_of_memory();
  size_t done = 0;
  for (const lane *l = g->lanes; l < g->lanes + g->lane_count; l++)
    while (held(l) + guided < l->count) {
      *cancelled = done && g->options.on_progress && !g->options.on_progress(g->options.user, done, missing);
      if (*cancelled) return NULL;
      const size_t count = (size_t)sq_min(step, l->count - guided - held(l));
      SQ_TRY(squall_context_run(g->context,
                                SQUALL_BATCH(.count = count, .tokens = l->prompt + held(l), .sequence = l->sequence,
                                             .outputs = held(l) + count == l->count ? NULL : g->no_outputs)));
      done += count;
    }
  return NULL;
}

// Appends a token to each sequence.
static squall_status *run_tokens(const generation *g, squall_token token, squall_token negative) {
  squall_sequence *const sequences[] = {g->lanes[0].sequence, g->lanes[1].sequence};
  return squall_context_run(g->context,
                            SQUALL_BATCH(.count = g->lane_count, .tokens = (squall_token[]){token, negative},
                                         .sequences = sequences, .outputs = (bool[]){true, true}));
}

// False if the caller wants no more.
static bool pass_on(generation *g, const squall_piece *piece) {
  g->result.finish = piece->finish;
  g->result.tokens = piece->tokens;
  g->result.reasoning_tokens = piece->reasoning_tokens;
  return !g->options.on_piece || g->options.on_piece(g->options.user, piece);
}

static squall_status *answer(generation *g) {
  squall_piece piece = {.struct_size = sizeof piece};
  for (;;) {
    SQ_TRY(squall_generator_step(g->generator, g->context, 0, &piece));
    const bool wanted = pass_on(g, &piece);
    if (piece.finish) return NULL;
    if (!wanted) {
      g->result.finish = SQUALL_FINISH_CANCELLED;
      return NULL;
    }
    if (!room(g)) break;
    SQ_TRY(run_tokens(g, piece.token, piece.token));
  }
  SQ_TRY(squall_generator_finish(g->generator, SQUALL_FINISH_CONTEXT, &piece));
  pass_on(g, &piece);
  return NULL;
}

static squall_status *add_negative_lane(generation *g) {
  const squall_generate_options *o = &g->options;
  squall_generator_options generator;
  SQ_STRUCT_READ(&generator, o->generator);
  if (generator.guidance_scale == 0) return NULL;
  if (!o->negative_sequence || o->negative_sequence == g->lanes[0].sequence ||
      o->negative_sequence->context != g->context)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "guidance needs a second sequence of the same context");
  g->lanes[g->lane_count++] = (lane){o->negative_sequence, o->negative_prompt, o->negative_count};
  return NULL;
}

static squall_status *generate(generation *g, const squall_tokenizer *tokenizer) {
  const lane *first = &g->lanes[0], *second = &g->lanes[1];
  SQ_TRY(squall_generator_create(tokenizer, first->prompt, first->count, g->options.generator, &g->generator));
  SQ_TRY(add_negative_lane(g));
  size_t missing = 0;
  SQ_TRY(rewind_lanes(g, &missing));
  g->result.reused_tokens = (int32_t)held(first);

  const double start = sq_seconds();
  bool cancelled = false;
  SQ_TRY(run_prompts(g, missing, &cancelled));
  if (!cancelled && g->lane_count > 1)
    SQ_TRY(run_tokens(g, first->prompt[first->count - 1], second->prompt[second->count - 1]));
  g->result.prompt_tokens = (int32_t)held(first) - g->result.reused_tokens;
  g->result.prompt_seconds = sq_seconds() - start;
  if (cancelled) {
    g->result.finish = SQUALL_FINISH_CANCELLED;
    return NULL;
  }
  SQ_TRY(answer(g));
  g->result.answer_seconds = sq_seconds() - start - g->result.prompt_seconds;
  return NULL;
}

squall_status *squall_generate(squall_sequence *sequence, const squall_tokenizer *tokenizer, const squall_token *prompt,
                               size_t count, const squall_generate_options *options, squall_generation *result) {
  generation g = {.context = sequence->context, .lanes = {{sequence, prompt, count}}, .lane_count = 1};
  SQ_STRUCT_READ(&g.options, options);
  squall_status *status = generate(&g, tokenizer);
  squall_generator_free(g.generator);
  free(g.no_outputs);
  SQ_STRUCT_WRITE(result, &g.result);
  return status;
}
