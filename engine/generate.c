// The generation loop: bring the sequences up to their prompts, and then run and step in turn.
#include "base/api.h"
#include "base/numbers.h"
#include "engine/diffusion.h"
#include "engine/draft.h"
#include "engine/overflow.h"

#include <squall/generate.h>

#include <stdlib.h>
#include <string.h>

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
  bool *no_outputs;        // for a step of a prompt
  squall_token *shortened; // the prompt, if a context shift has dropped some of it
  sq_token_range dropped;
  sq_drafter drafter;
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

// Runs the prompts a step at a time, but for the last `spared` tokens of each.
static squall_status *run_prompts(generation *g, size_t missing, size_t spared, bool *cancelled) {
  // A pipeline stands idle at each end of a batch, so its batches are long.
  const size_t step =
      (size_t)g->context->model.tokens->capacity * (g->context->stages > 1 ? 16 * (size_t)g->context->stages : 1);
  if (!(g->no_outputs = calloc(step, sizeof *g->no_outputs))) return sq_out_of_memory();
  size_t done = 0;
  for (const lane *l = g->lanes; l < g->lanes + g->lane_count; l++)
    while (held(l) + spared < l->count) {
      *cancelled = done && g->options.on_progress && !g->options.on_progress(g->options.user, done, missing);
      if (*cancelled) return NULL;
      const size_t count = (size_t)sq_min(step, l->count - spared - held(l));
      SQ_TRY(squall_context_run(g->context,
                                SQUALL_BATCH(.count = count, .tokens = l->prompt + held(l), .sequence = l->sequence,
                                             .outputs = held(l) + count == l->count ? NULL : g->no_outputs)));
      done += count;
    }
  return NULL;
}

// Appends a token to each sequence, in one step, so that their outputs are neighbours.
static squall_status *run_tokens(const generation *g, squall_token token, squall_token negative) {
  squall_sequence *const sequences[] = {g->lanes[0].sequence, g->lanes[1].sequence};
  return squall_context_run(g->context,
                            SQUALL_BATCH(.count = g->lane_count, .tokens = (squall_token[]){token, negative},
                                         .sequences = sequences, .outputs = (bool[]){true, true}));
}

static squall_status *read_prompts(generation *g) {
  const lane *first = &g->lanes[0], *last = &g->lanes[g->lane_count - 1];
  size_t missing = 0;
  SQ_TRY(rewind_lanes(g, &missing));
  g->result.reused_tokens = (int32_t)held(first);
  first->sequence->dropped = (sq_token_range){0};

  const bool tells = g->options.on_prompt && held(first) + 1 < first->count, spares = tells || g->lane_count > 1;
  bool cancelled = false;
  double start = sq_seconds();
  SQ_TRY(run_prompts(g, missing, spares, &cancelled));
  g->result.prompt_seconds = sq_seconds() - start;
  if (held(first) > (size_t)g->dropped.first) first->sequence->dropped = g->dropped;
  if (tells && !cancelled) cancelled = !g->options.on_prompt(g->options.user);
  start = sq_seconds();
  if (spares && !cancelled) SQ_TRY(run_tokens(g, first->prompt[first->count - 1], last->prompt[last->count - 1]));
  g->result.prompt_seconds += sq_seconds() - start;
  g->result.prompt_tokens = (int32_t)held(first) - g->result.reused_tokens;
  if (cancelled) g->result.finish = SQUALL_FINISH_CANCELLED;
  return NULL;
}

// False if the caller wants no more.
static bool pass_on(generation *g, const squall_piece *piece) {
  g->result.finish = piece->finish;
  g->result.tokens = piece->tokens;
  g->result.reasoning_tokens = piece->reasoning_tokens;
  return !g->options.on_piece || g->options.on_piece(g->options.user, piece);
}

// A drawn token, and the guesses after it.
typedef struct {
  squall_token tokens[1 + SQ_MOST_DRAFTED];
  int32_t drafted;
} round_of_tokens;

// Draws from the outputs in turn, for as long as the guesses were right. The sequence then loses the wrong ones.
static squall_status *draw(generation *g, round_of_tokens *r) {
  squall_piece piece = {.struct_size = sizeof piece};
  int32_t accepted = 0;
  for (;; accepted++) {
    SQ_TRY(squall_generator_step(g->generator, g->context, (size_t)accepted, &piece));
    if (!pass_on(g, &piece) && !piece.finish) g->result.finish = SQUALL_FINISH_CANCELLED;
    if (g->result.finish || accepted == r->drafted || piece.token != r->tokens[1 + accepted]) break;
  }
  r->tokens[0] = piece.token;
  if (!r->drafted) return NULL;
  g->result.drafted_tokens += r->drafted, g->result.accepted_tokens += accepted;
  sq_drafter_learn(&g->drafter, r->drafted, accepted);
  return squall_sequence_rewind(g->lanes[0].sequence, (int32_t)held(g->lanes) - (r->drafted - accepted));
}

static squall_status *run_round(generation *g, round_of_tokens *r) {
  SQ_TRY(sq_draft(&g->drafter, g->lanes[0].sequence, (int32_t)room(g) - 1, r->tokens, &r->drafted));
  if (!r->drafted) return run_tokens(g, r->tokens[0], r->tokens[0]);
  bool outputs[SQ_COUNT(r->tokens)];
  memset(outputs, true, sizeof outputs);
  return squall_context_run(g->context, SQUALL_BATCH(.count = 1 + (size_t)r->drafted, .tokens = r->tokens,
                                                     .sequence = g->lanes[0].sequence, .outputs = outputs));
}

static squall_status *answer(generation *g) {
  for (round_of_tokens r = {0};;) {
    SQ_TRY(draw(g, &r));
    if (g->result.finish) return NULL;
    if (!room(g) && g->options.context_shift) SQ_TRY(sq_make_room(g->lanes[0].sequence, g->options.keep_tokens));
    if (!room(g)) break;
    SQ_TRY(run_round(g, &r));
  }
  squall_piece piece = {.struct_size = sizeof piece};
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
  if (o->context_shift || o->lookup || o->draft_sequence)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "guidance goes with neither a context shift nor speculative decoding");
  g->lanes[g->lane_count++] = (lane){o->negative_sequence, o->negative_prompt, o->negative_count};
  return NULL;
}

static squall_status *shorten_prompt(generation *g) {
  lane *l = g->lanes;
  SQ_TRY(sq_shorten_prompt(l->sequence, g->options.keep_tokens, l->prompt, l->count, &g->shortened, &g->dropped));
  if (g->shortened) l->prompt = g->shortened, l->count -= (size_t)g->dropped.count;
  return NULL;
}

static squall_status *generate(generation *g, const squall_tokenizer *tokenizer) {
  const squall_generate_options *o = &g->options;
  SQ_TRY(squall_generator_create(tokenizer, g->lanes[0].prompt, g->lanes[0].count, o->generator, &g->generator));
  if (g->context->model.step.lengths)
    return sq_diffuse(g->lanes[0].sequence, g->lanes[0].prompt, g->lanes[0].count, o, g->generator, &g->result);
  SQ_TRY(add_negative_lane(g));
  g->drafter = (sq_drafter){o->lookup, o->draft_sequence, o->draft_tokens};
  SQ_TRY(sq_drafter_start(&g->drafter, g->context));
  if (o->context_shift) SQ_TRY(shorten_prompt(g));
  SQ_TRY(read_prompts(g));
  const double start = sq_seconds();
  if (!g->result.finish) SQ_TRY(answer(g));
  g->result.answer_seconds = sq_seconds() - start;
  g->result.dropped_tokens = g->lanes[0].sequence->dropped.count;
  return NULL;
}

squall_status *squall_generate(squall_sequence *sequence, const squall_tokenizer *tokenizer, const squall_token *prompt,
                               size_t count, const squall_generate_options *options, squall_generation *result) {
  generation g = {.context = sequence->context, .lanes = {{sequence, prompt, count}}, .lane_count = 1};
  SQ_STRUCT_READ(&g.options, options);
  squall_status *status = generate(&g, tokenizer);
  squall_generator_free(g.generator);
  sq_drafter_free(&g.drafter);
  free(g.shortened);
  free(g.no_outputs);
  SQ_STRUCT_WRITE(result, &g.result);
  return status;
}
