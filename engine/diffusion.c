// The unmasking samplers of LLaDA (Nie et al., 2025) and Dream (Ye et al., 2025). A token never changes once it is
// filled in, so the answer streams as far as its first mask.
#include "engine/diffusion.h"

#include "base/api.h"
#include "base/numbers.h"
#include "engine/context.h"
#include "engine/generator.h"
#include "engine/sampling/sampler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_LENGTH = 128 };
static const float usual_last_time = 1e-3F;

// What a step would put in place of one mask.
typedef struct {
  int32_t index;
  squall_token token;
  double score;
} proposal;

typedef struct {
  squall_sequence *sequence;
  const squall_generate_options *options;
  squall_generator *generator;
  squall_sampler *sampler;
  squall_generation *result;
  squall_diffusion_options o;

  squall_token mask;
  int32_t shift; // 1 if a token's logits are those of the one before it
  int32_t prompt, length;
  int32_t told;        // tokens that the generator has had, with the prompt
  squall_finish limit; // what the last token means
  int32_t steps_done;

  squall_token *tokens, *unprompted; // these four are [length]
  bool *outputs;
  proposal *proposals;
  float *unguided; // [masks of a block, vocabulary]: logits with the prompt masked
  sq_candidates logprobs, guided;
  sq_arena arena;
} diffusion;

// The planner has checked these keys.
static int32_t model_key(const diffusion *d, const char *key, int32_t fallback) {
  const sq_meta *entry = sq_planner_entry(&d->sequence->context->model, key);
  const bool whole = entry && entry->count == 1 && (entry->kind == SQ_META_INTEGER || entry->kind == SQ_META_BOOL);
  return whole ? (int32_t)entry->integers[0] : fallback;
}

static size_t vocabulary(const diffusion *d) { return (size_t)squall_context_vocabulary_size(d->sequence->context); }

static squall_status *check_options(const diffusion *d, const squall_generator_options *answer) {
  const squall_diffusion_options *o = &d->o;
  if (sq_sampler_has_grammar(d->sampler) || answer->logprobs || answer->top_logprobs || answer->reasoning_budget ||
      answer->guidance_scale != 0)
    return sq_fail(SQUALL_UNSUPPORTED, "a diffusion model does not write from left to right, so it takes no grammar, "
                                       "log-probabilities, budget of reasoning or negative prompt");
  if (o->steps < 0 || o->block_length < 0 || (unsigned)o->unmasking > SQUALL_UNMASK_CHANCE ||
      !(o->last_time >= 0 && o->last_time < 1) || !(o->order_temperature >= 0 && o->order_temperature <= 1000) ||
      !(o->guidance >= 0 && o->guidance <= 1000))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "an option of diffusion is out of its range");
  if (o->block_length && o->last_time != 0)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "diffusion goes by blocks or by timesteps, not both");
  if (d->mask < 0 || (size_t)d->mask >= vocabulary(d))
    return sq_fail(SQUALL_BAD_FILE, "the model's tokens see both ways, but it names no mask token of its vocabulary");
  return NULL;
}

static int32_t block_size(const diffusion *d) {
  return (int32_t)sq_min(d->o.block_length ? d->o.block_length : INT32_MAX, d->length - d->prompt);
}

static int32_t block_count(const diffusion *d) { return (int32_t)sq_divide_up(d->length - d->prompt, block_size(d)); }

static squall_status *set_up(diffusion *d, const squall_token *prompt, size_t count) {
  squall_generator_options answer;
  SQ_STRUCT_READ(&answer, d->options->generator);
  SQ_STRUCT_READ(&d->o, d->options->diffusion);
  d->mask = model_key(d, "/tokenizer.ggml.mask_token_id", -1);
  d->shift = model_key(d, "/diffusion.shift_logits", 0) != 0;
  SQ_TRY(check_options(d, &answer));
  const int32_t size = squall_context_size(d->sequence->context);
  if (!count) return sq_fail(SQUALL_INVALID_ARGUMENT, "the prompt is empty");
  if (count >= (size_t)size)
    return sq_fail(SQUALL_CONTEXT_FULL, "the prompt of %zu tokens leaves no room in the context of %d", count, size);
  const int32_t wanted = answer.max_tokens ? answer.max_tokens : USUAL_LENGTH;
  d->prompt = d->told = (int32_t)count;
  d->length = d->prompt + (int32_t)sq_min(wanted, size - d->prompt);
  d->limit = d->length - d->prompt < wanted ? SQUALL_FINISH_CONTEXT : SQUALL_FINISH_LIMIT;
  if (!d->o.block_length && d->o.last_time == 0) d->o.block_length = model_key(d, "/diffusion.block_length", 0);
  if (d->o.last_time == 0) d->o.last_time = usual_last_time;
  if (!d->o.steps) d->o.steps = d->length - d->prompt;
  d->o.steps = (int32_t)sq_max(d->o.steps, block_count(d));

  const size_t length = (size_t)d->length;
  d->tokens = SQ_NEW(&d->arena, squall_token, length);
  d->unprompted = SQ_NEW(&d->arena, squall_token, length);
  d->outputs = SQ_NEW(&d->arena, bool, length);
  d->proposals = SQ_NEW(&d->arena, proposal, length);
  d->unguided =
      sq_arena_alloc(&d->arena, d->o.guidance != 0 ? (size_t)block_size(d) : 1, vocabulary(d) * sizeof(float));
  if (!d->tokens || !d->unprompted || !d->outputs || !d->proposals || !d->unguided) return sq_out_of_memory();
  for (size_t i = 0; i < length; i++) d->unprompted[i] = d->mask, d->tokens[i] = i < count ? prompt[i] : d->mask;
  return NULL;
}

static squall_status *run(const diffusion *d, const squall_token *tokens) {
  squall_status *status =
      squall_context_run(d->sequence->context, SQUALL_BATCH(.count = (size_t)d->length, .tokens = tokens,
                                                            .sequence = d->sequence, .outputs = d->outputs));
  sq_sequence_cut(d->sequence, (sq_progress){0});
  return status;
}

// Leaves the context with an output for each proposal.
static squall_status *run_model(diffusion *d, size_t count) {
  memset(d->outputs, 0, (size_t)d->length * sizeof *d->outputs);
  for (size_t i = 0; i < count; i++) d->outputs[d->proposals[i].index - d->shift] = true;
  if (d->o.guidance != 0) {
    memcpy(d->unprompted + d->prompt, d->tokens + d->prompt, (size_t)(d->length - d->prompt) * sizeof *d->tokens);
    SQ_TRY(run(d, d->unprompted));
    for (size_t i = 0; i < count; i++)
      SQ_TRY(squall_context_logits(d->sequence->context, i, d->unguided + i * vocabulary(d)));
  }
  return run(d, d->tokens);
}

static squall_status *read_logprobs(diffusion *d, size_t output) {
  const size_t count = vocabulary(d);
  SQ_TRY(sq_logits_normalize((sq_logits){d->sequence->context, NULL, output, count}, &d->logprobs));
  if (d->o.guidance == 0) return NULL;
  SQ_TRY(sq_logits_normalize((sq_logits){NULL, d->unguided, output, count}, &d->guided));
  sq_logits_guide(&d->logprobs, &d->guided, 1 + d->o.guidance);
  return sq_logits_normalize((sq_logits){NULL, d->guided.logits, 0, count}, &d->logprobs);
}

static double negative_entropy(const sq_candidates *logprobs) {
  double sum = 0;
  for (size_t i = 0; i < logprobs->count; i++)
    if (isfinite(logprobs->logits[i])) sum += expf(logprobs->logits[i]) * logprobs->logits[i];
  return sum;
}

static double margin(const sq_candidates *logprobs) {
  sq_scored two[2];
  return sq_candidates_leaders(logprobs, 2, two) == 2 ? expf(two[0].logit) - expf(two[1].logit) : 1;
}

// Scores come from the model's own distribution, whatever the sampler's temperature and filters.
static squall_status *propose(diffusion *d, size_t output) {
  proposal *p = &d->proposals[output];
  SQ_TRY(read_logprobs(d, output));
  float *logprobs = d->logprobs.logits;
  p->score = d->o.unmasking == SQUALL_UNMASK_ENTROPY  ? negative_entropy(&d->logprobs)
             : d->o.unmasking == SQUALL_UNMASK_MARGIN ? margin(&d->logprobs)
                                                      : 0;
  logprobs[d->mask] = -INFINITY;
  SQ_TRY(sq_sampler_choose(d->sampler, (sq_logits){NULL, logprobs, 0, vocabulary(d)}, (sq_exemption){.token = -1},
                           &p->token));
  if (d->o.unmasking == SQUALL_UNMASK_CONFIDENCE) p->score = expf(logprobs[p->token]);
  // The largest after Gumbel's noise are a draw without replacement.
  if (d->o.order_temperature > 0) p->score -= d->o.order_temperature * log(-log1p(-sq_sampler_uniform(d->sampler)));
  return NULL;
}

static int by_score(const void *left, const void *right) {
  const proposal *a = left, *b = right;
  return a->score != b->score ? (a->score < b->score) - (a->score > b->score) : a->index - b->index;
}

static int by_index(const void *left, const void *right) {
  return ((const proposal *)left)->index - ((const proposal *)right)->index;
}

// The share of a block's masks that a step fills in.
static double share(const diffusion *d, int32_t step, int32_t steps) {
  if (d->o.block_length || step + 1 == steps) return 1.0 / (steps - step);
  const double stride = (1.0 - d->o.last_time) / steps;
  return stride / (1 - step * stride);
}

// Lists the masks that the step may fill in, and returns their number. `*wanted` of them will be.
// Where the choice does not depend on the model, it is made now, and the others need no logits.
static size_t list_masks(diffusion *d, sq_token_range block, int32_t step, int32_t steps, size_t *wanted) {
  const bool by_chance = d->o.unmasking == SQUALL_UNMASK_CHANCE, at_random = d->o.unmasking == SQUALL_UNMASK_RANDOM;
  const double part = share(d, step, steps);
  size_t count = 0;
  for (int32_t i = block.first; i < block.first + block.count; i++)
    if (d->tokens[i] == d->mask && (!by_chance || sq_sampler_uniform(d->sampler) < part))
      d->proposals[count++] = (proposal){i, .score = at_random ? sq_sampler_uniform(d->sampler) : 0};
  *wanted = by_chance           ? count
            : d->o.block_length ? (size_t)sq_divide_up((int64_t)count, steps - step)
                                : (size_t)((double)count * part);
  if (!at_random) return count;
  qsort(d->proposals, count, sizeof *d->proposals, by_score);
  qsort(d->proposals, *wanted, sizeof *d->proposals, by_index);
  return *wanted;
}

static squall_status *unmask(diffusion *d, sq_token_range block, int32_t step, int32_t steps) {
  size_t wanted;
  const size_t count = list_masks(d, block, step, steps, &wanted);
  if (!wanted) return NULL;
  SQ_TRY(run_model(d, count));
  for (size_t i = 0; i < count; i++) SQ_TRY(propose(d, i));
  qsort(d->proposals, count, sizeof *d->proposals, by_score);
  for (size_t i = 0; i < wanted; i++) d->tokens[d->proposals[i].index] = d->proposals[i].token;
  return NULL;
}

static void pass_on(diffusion *d, const squall_piece *piece) {
  const bool wanted = !d->options->on_piece || d->options->on_piece(d->options->user, piece);
  d->result->finish = piece->finish || wanted ? piece->finish : SQUALL_FINISH_CANCELLED;
  d->result->tokens = piece->tokens;
  d->result->reasoning_tokens = piece->reasoning_tokens;
}

static squall_status *tell(diffusion *d) {
  squall_piece piece = {.struct_size = sizeof piece};
  while (!d->result->finish && d->told < d->length && d->tokens[d->told] != d->mask) {
    SQ_TRY(sq_generator_take(d->generator, d->tokens[d->told++], &piece));
    pass_on(d, &piece);
  }
  if (d->result->finish || d->told < d->length) return NULL;
  SQ_TRY(squall_generator_finish(d->generator, d->limit, &piece));
  pass_on(d, &piece);
  return NULL;
}

// Each block has one step, and its share of the others.
static int32_t steps_through(const diffusion *d, int32_t blocks) {
  const int64_t length = d->length - d->prompt, spare = length - block_count(d);
  const int64_t taken = sq_min((int64_t)blocks * block_size(d), length) - blocks;
  return blocks + (spare ? (int32_t)((d->o.steps - block_count(d)) * taken / spare) : 0);
}

static squall_status *fill_blocks(diffusion *d) {
  const squall_generate_options *o = d->options;
  for (int32_t i = 0; i < block_count(d); i++) {
    const int32_t first = d->prompt + i * block_size(d), steps = steps_through(d, i + 1) - steps_through(d, i);
    const sq_token_range block = {first, (int32_t)sq_min(block_size(d), d->length - first)};
    for (int32_t step = 0; step < steps && !d->result->finish; step++) {
      SQ_TRY(unmask(d, block, step, steps));
      SQ_TRY(tell(d));
      if (!d->result->finish && o->on_progress && !o->on_progress(o->user, (size_t)++d->steps_done, (size_t)d->o.steps))
        d->result->finish = SQUALL_FINISH_CANCELLED;
    }
  }
  return NULL;
}

squall_status *sq_diffuse(squall_sequence *sequence, const squall_token *prompt, size_t count,
                          const squall_generate_options *options, squall_generator *generator,
                          squall_generation *result) {
  diffusion d = {sequence, options, generator, sq_generator_sampler(generator), result};
  const double start = sq_seconds();
  squall_status *status = set_up(&d, prompt, count);
  if (!status) {
    sq_sequence_cut(sequence, (sq_progress){0});
    status = fill_blocks(&d);
  }
  result->prompt_tokens = d.prompt;
  result->answer_seconds = sq_seconds() - start;
  sq_candidates_free(&d.logprobs);
  sq_candidates_free(&d.guided);
  sq_arena_free(&d.arena);
  return status;
}
