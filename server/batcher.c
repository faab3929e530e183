// Each step takes a token from every answer that is decoding, and fills up with a chunk of prompts.
//
// When the cache is full, the prefixes of past requests go first. Then the youngest answer is set aside: it keeps its
// tokens and its generator, and is resumed as if they were its prompt. The oldest always goes on, so all of them end.
#include "server/batcher.h"

#include "base/arena.h"
#include "base/numbers.h"
#include "server/prefixes.h"

#include <stdlib.h>

enum {
  LEAST_CHUNK = 64, // tokens a step; a matrix product is slow with fewer
  HEADROOM = 16,    // tokens of the cache that each running answer should have free when another starts
  WORTH_SHARING = 16,
};
static const double step_seconds = 0.25; // that a chunk of prompts may keep others waiting

struct sq_batcher {
  const sq_server_options *options;
  sq_metrics *metrics;
  sq_prefixes prefixes;
  sq_choice *running, *waiting; // the oldest first
  int32_t running_count, waiting_count;
  bool crowded;  // the first in line does not fit the cache until an answer ends
  int64_t chunk; // tokens a step, as the device's speed allows

  squall_token *tokens; // the batch
  squall_sequence **sequences;
  bool *outputs;
  sq_arena arena;
};

static const squall_token *tokens_of(const sq_choice *c) { return (const squall_token *)c->tokens.data; }
static int64_t length_of(const sq_choice *c) { return (int64_t)(c->tokens.size / sizeof(squall_token)); }
static int64_t computed(const sq_choice *c) { return squall_sequence_length(c->sequence); }
static int64_t pending(const sq_choice *c) { return length_of(c) - computed(c); }

static squall_cache_usage usage_of(const sq_batcher *b) {
  squall_cache_usage usage = {.struct_size = sizeof usage};
  squall_context_usage(b->options->context, &usage);
  return usage;
}

static void publish(const sq_batcher *b) {
  const squall_cache_usage usage = usage_of(b);
  b->metrics->sequences_running = b->running_count;
  b->metrics->sequences_waiting = b->waiting_count;
  b->metrics->cache_tokens = usage.tokens;
  b->metrics->cache_free_tokens = usage.free_tokens;
}

squall_status *sq_batcher_create(const sq_server_options *options, sq_metrics *metrics, sq_batcher **batcher) {
  sq_batcher *b = *batcher = calloc(1, sizeof *b);
  if (!b) return sq_out_of_memory();
  *b = (sq_batcher){options, metrics, {options->context}, .chunk = sq_min(2 * LEAST_CHUNK, options->batch_size)};
  const size_t most = (size_t)sq_min(options->batch_size, squall_context_size(options->context)) + options->parallel;
  b->tokens = SQ_NEW(&b->arena, squall_token, most);
  b->sequences = SQ_NEW(&b->arena, squall_sequence *, most);
  b->outputs = SQ_NEW(&b->arena, bool, most);
  publish(b);
  return b->tokens && b->sequences && b->outputs ? NULL : sq_out_of_memory();
}

void sq_batcher_free(sq_batcher *batcher) {
  if (!batcher) return;
  sq_prefixes_clear(&batcher->prefixes);
  sq_arena_free(&batcher->arena);
  free(batcher);
}

// ---- The two lists

static sq_choice **end_of(sq_choice **list) {
  while (*list) list = &(*list)->next;
  return list;
}

static void insert(sq_choice **place, sq_choice *c) {
  c->next = *place;
  *place = c;
}

static void stop_running(sq_batcher *b, sq_choice *c) {
  sq_choice **place = &b->running;
  while (*place != c) place = &(*place)->next;
  *place = c->next;
  b->running_count--;
  sq_prefixes_keep(&b->prefixes, c->sequence);
  c->sequence = NULL;
  b->crowded = false;
}

void sq_batcher_add(sq_batcher *b, sq_job *job) {
  sq_choice **end = end_of(&b->waiting);
  for (size_t i = job->choice_count; i-- > 0;) insert(end, &job->choices[i]);
  b->waiting_count += (int32_t)job->choice_count;
}

void sq_batcher_remove(sq_batcher *b, sq_job *job) {
  for (size_t i = 0; i < job->choice_count; i++)
    if (job->choices[i].sequence) stop_running(b, &job->choices[i]);
  for (sq_choice **place = &b->waiting; *place;) {
    if ((*place)->job != job) {
      place = &(*place)->next;
      continue;
    }
    *place = (*place)->next;
    b->waiting_count--;
    b->crowded = false;
  }
  publish(b);
}

// ---- Starting answers

// Whether a running answer is about to compute a start that this one could then reuse.
static bool gains_by_waiting(const sq_batcher *b, const sq_choice *c) {
  for (const sq_choice *other = b->running; other; other = other->next) {
    const int64_t wanted = computed(other) + WORTH_SHARING;
    if (wanted > length_of(other) || wanted >= length_of(c)) continue;
    int64_t same = 0;
    while (same < wanted && tokens_of(other)[same] == tokens_of(c)[same]) same++;
    if (same == wanted) return true;
  }
  return false;
}

static bool make_room_for(sq_batcher *b, const sq_choice *c) {
  int64_t needed = pending(c) + HEADROOM;
  for (const sq_choice *other = b->running; other; other = other->next) needed += pending(other) + HEADROOM;
  while (usage_of(b).free_tokens < needed)
    if (!sq_prefixes_evict(&b->prefixes)) return false;
  return true;
}

static void note_start(const sq_batcher *b, sq_choice *c) {
  c->began = true;
  c->reused = (int32_t)computed(c);
  b->metrics->cached_tokens_total += c->reused;
  if (c->job->began == 0) c->job->began = sq_seconds();
}

// The last token is never reused, since it must run for its logits.
static bool start(sq_batcher *b, sq_choice *c) {
  squall_status *status = sq_prefixes_take(&b->prefixes, tokens_of(c), (size_t)length_of(c) - 1, &c->sequence);
  const bool is_full = squall_status_code(status) == SQUALL_CONTEXT_FULL;
  b->crowded = b->running && (status ? is_full : !make_room_for(b, c));
  if (status && !b->crowded) sq_job_fail(c->job, status);
  squall_status_free(status);
  if (!status && !b->crowded) return true;
  sq_prefixes_keep(&b->prefixes, c->sequence);
  c->sequence = NULL;
  return false;
}

static void admit(sq_batcher *b) {
  for (sq_choice **place = &b->waiting; *place && !b->crowded && b->running_count < b->options->parallel;) {
    sq_choice *c = *place;
    if (c->job->status || gains_by_waiting(b, c) || !start(b, c)) {
      place = &c->next;
      continue;
    }
    *place = c->next;
    b->waiting_count--;
    insert(end_of(&b->running), c);
    b->running_count++;
    if (!c->began) note_start(b, c);
  }
}

// ---- A step

static int64_t plan_tokens(sq_choice *c, int64_t most) {
  c->planned = (size_t)sq_min(pending(c), most);
  return (int64_t)c->planned;
}

// Short prompts may take half of the chunk out of turn, so that they do not wait for all of a long one.
static void plan(sq_batcher *b) {
  int64_t decoding = 0;
  for (sq_choice *c = b->running; c; c = c->next) decoding += plan_tokens(c, pending(c) == 1);
  const int64_t step = b->running_count > 1 ? b->chunk : b->options->batch_size;
  int64_t budget = sq_max(step - decoding, sq_divide_up(step, 4));
  const int64_t reserved = budget / 2;
  for (sq_choice *c = b->running; c; c = c->next)
    if (!c->planned && pending(c) <= budget - reserved) budget -= plan_tokens(c, budget);
  for (sq_choice *c = b->running; c; c = c->next)
    if (!c->planned) budget -= plan_tokens(c, budget);
}

static size_t fill_batch(sq_batcher *b) {
  const size_t room = (size_t)squall_context_size(b->options->context);
  size_t count = 0;
  for (sq_choice *c = b->running; c; c = c->next) {
    if (count + c->planned > room) c->planned = count < room ? room - count : 0;
    for (int64_t at = computed(c), end = at + (int64_t)c->planned; at < end; at++, count++) {
      b->tokens[count] = tokens_of(c)[at];
      b->sequences[count] = c->sequence;
      b->outputs[count] = at + 1 == length_of(c);
    }
  }
  return count;
}

static void pass_on(sq_batcher *b, sq_choice *c, const squall_piece *piece) {
  sq_job_post(c, piece);
  if (!piece->finish) return;
  stop_running(b, c);
  sq_choice_release(c);
  c->job->ended++;
}

static squall_status *cut_short(sq_batcher *b, sq_choice *c) {
  squall_piece piece = {.struct_size = sizeof piece};
  SQ_TRY(squall_generator_finish(c->generator, SQUALL_FINISH_CONTEXT, &piece));
  pass_on(b, c, &piece);
  return NULL;
}

static squall_status *relieve_cache(sq_batcher *b) {
  if (sq_prefixes_evict(&b->prefixes)) return NULL;
  if (b->running_count == 1) return cut_short(b, b->running);
  sq_choice *youngest = b->running;
  while (youngest->next) youngest = youngest->next;
  stop_running(b, youngest);
  insert(&b->waiting, youngest);
  b->waiting_count++;
  b->crowded = true;
  b->metrics->set_aside_total++;
  return NULL;
}

static void note_speed(sq_batcher *b, size_t count, double seconds) {
  b->metrics->steps_total++;
  for (const sq_choice *c = b->running; c; c = c->next)
    if (c->planned > 1) b->metrics->prompt_tokens_total += (long long)c->planned;
  if (count < LEAST_CHUNK) return;
  const double affordable = (double)count * step_seconds / (seconds + 1e-6);
  b->chunk = sq_min(sq_max((int64_t)affordable / LEAST_CHUNK, 1) * LEAST_CHUNK, b->options->batch_size);
}

static squall_status *run_batch(sq_batcher *b) {
  while (b->running) {
    plan(b);
    const size_t count = fill_batch(b);
    const double start_time = sq_seconds();
    squall_status *status =
        squall_context_run(b->options->context, SQUALL_BATCH(.count = count, .tokens = b->tokens,
                                                             .sequences = b->sequences, .outputs = b->outputs));
    if (!status) note_speed(b, count, sq_seconds() - start_time);
    if (squall_status_code(status) != SQUALL_CONTEXT_FULL) return status;
    squall_status_free(status);
    SQ_TRY(relieve_cache(b));
  }
  return NULL;
}

static squall_status *draw(sq_batcher *b, sq_choice *c, size_t output) {
  sq_job *job = c->job;
  squall_piece piece = {.struct_size = sizeof piece};
  SQ_TRY(squall_generator_step(c->generator, b->options->context, output, &piece));
  b->metrics->generated_tokens_total++;
  if (job->first_token == 0) {
    job->first_token = sq_seconds();
    sq_histogram_add(&b->metrics->first_token, job->first_token - job->submitted);
  }
  pass_on(b, c, &piece);
  if (piece.finish) return NULL;
  sq_text_append(&c->tokens, &piece.token, sizeof piece.token);
  SQ_TRY(sq_text_status(&c->tokens));
  return length_of(c) < b->options->longest ? NULL : cut_short(b, c);
}

// A failure to draw is its own job's alone, unless it is the device's.
static squall_status *draw_all(sq_batcher *b) {
  size_t output = 0;
  for (sq_choice *c = b->running, *next; c; c = next) {
    next = c->next;
    if (pending(c)) continue;
    squall_status *status = draw(b, c, output++);
    if (squall_status_code(status) == SQUALL_DEVICE_ERROR) return status;
    if (status) sq_job_fail(c->job, status);
    squall_status_free(status);
  }
  return NULL;
}

squall_status *sq_batcher_step(sq_batcher *b) {
  admit(b);
  publish(b);
  squall_status *status = run_batch(b);
  if (!status) status = draw_all(b);
  for (const sq_choice *c = b->running; c && status; c = c->next) sq_job_fail(c->job, status);
  return status;
}

// Two tokens and then one: a device binds its kernels for prompts and for decoding at their first use.
squall_status *sq_batcher_probe(sq_batcher *b) {
  squall_context *context = b->options->context;
  sq_prefixes_clear(&b->prefixes);
  squall_sequence *sequence;
  SQ_TRY(squall_sequence_create(context, &sequence));
  squall_status *status = NULL;
  for (size_t count = b->options->longest > 2 ? 2 : 1; count > 0 && !status; count--)
    status =
        squall_context_run(context, SQUALL_BATCH(.count = count, .tokens = (squall_token[2]){0}, .sequence = sequence));
  squall_sequence_free(sequence);
  publish(b);
  return status;
}
