// The search for the fastest variants. Each distinct step of the graphs is loaded once, as a case. A candidate for one
// kernel is checked on the steps that use that kernel, and then races the best so far on them.
#include "base/api.h"
#include "runtime/check/check.h"
#include "runtime/check/trial.h"

#include <math.h>
#include <string.h>

enum { ROUNDS = 7, CHOICES = SQ_LIBRARY_GEMM + 1, MOST_DEPTH = 1 << 16 };
#define DEFAULT_SECONDS 120
#define TRAIN_SECONDS 0.004 // of launches that are timed together, so that the wait for them counts for little
#define LEAST_SPEEDUP 1.03  // that a winner has in every round but one
#define LEAST_SHARE 0.005   // of the time, for a kernel to be worth a search

typedef struct {
  sq_case c;        // its replay has the best variants so far
  sq_replay *rival; // with the candidate
  bool specialize;  // as its graph does
  unsigned choices; // a bit for each kernel whose variant matters to it, and for SQ_LIBRARY_GEMM
  size_t count;     // of such steps in its graph
  double seconds;   // of one run, at first
  double weight;    // turns its seconds into a share of its graph's time
} step_bench;

typedef struct {
  sq_cl_device *cl;
  squall_tune_options options;
  double deadline;
  uint64_t room;
  step_bench **steps;
  size_t step_count;
  sq_tuning best;
  sq_arena arena;
} tuner;

static bool out_of_time(const tuner *t) { return sq_seconds() > t->deadline; }

// The seconds of one run, among `train`. The inputs are on the device already.
static squall_status *time_replay(const sq_case *c, const sq_replay *replay, int train, double *seconds) {
  squall_device *device = c->residents.device;
  const sq_task *task = &c->graph->tasks[0];
  const int32_t *places = task->kind == SQ_ATTENTION ? c->host[task->inputs[2]->buffer->index] : NULL;
  const double start = sq_seconds();
  for (int run = 0; run < train; run++) {
    for (const sq_launch *launch = replay->list.launches, *end = launch + replay->list.count; launch < end; launch++) {
      const int64_t rows = launch->extent ? c->rows : launch->rows;
      if (sq_launch_applies(launch, places, rows))
        SQ_TRY(device->executor->launch(device, launch, (int)rows, sq_launch_cost(launch, places, rows).operations));
    }
  }
  SQ_TRY(device->executor->flush(device, true));
  *seconds = (sq_seconds() - start) / train;
  return NULL;
}

// Replays share their scratch and inputs, so each timing starts with a whole run, which also warms it up.
static squall_status *measure(const step_bench *s, const sq_replay *replay, double *seconds) {
  squall_device *device = s->c.residents.device;
  SQ_TRY(sq_replay_start(replay, &s->c.rows));
  SQ_TRY(device->executor->flush(device, true));
  return time_replay(&s->c, replay, s->seconds > 0 ? (int)fmin(ceil(TRAIN_SECONDS / s->seconds), 1000) : 1, seconds);
}

// The tokens that are cached before the graph's own, as its data says.
static int32_t depth_of(const sq_task *task) {
  const int32_t *places = task->kind == SQ_ATTENTION ? task->inputs[2]->buffer->data : NULL;
  return places ? (int32_t)sq_min(sq_max(places[1], 0), MOST_DEPTH) : 0;
}

static squall_status *load_step(tuner *t, step_bench *s, sq_step_launches launches, const int64_t *capacities) {
  squall_device *device = &t->cl->device;
  const sq_step *step = launches.first->step;
  const sq_case_size size = {sq_step_rows(step, capacities), depth_of(step->main)};
  s->choices = sq_step_kernels(launches);
  if (step->main->kind == SQ_MATMUL && size.rows > 1 && !sq_quantized_weights(step->main))
    s->choices |= 1U << SQ_LIBRARY_GEMM;
  SQ_TRY(sq_case_create(step, &device->target, size, &s->c));
  SQ_TRY(sq_case_load(&s->c, device, t->room ? t->room : 1));
  t->room -= s->c.residents.bytes;
  for (int round = 0; round < 3; round++) {
    double seconds;
    SQ_TRY(measure(s, s->c.replay, &seconds));
    s->seconds = round ? fmin(s->seconds, seconds) : seconds;
  }
  return NULL;
}

// Steps are alike if they would have the same programs with their sizes baked in.
static squall_status *add_step(tuner *t, sq_names *seen, sq_step_launches launches, const int64_t *capacities) {
  sq_key key;
  SQ_TRY(sq_step_key(t->cl, launches, true, &key));
  step_bench *s = sq_names_find(seen, key.text);
  if (s) return s->count++, NULL;
  const char *kept = sq_arena_copy(&t->arena, key.text, strlen(key.text));
  step_bench **steps = sq_arena_grow(&t->arena, t->steps, t->step_count, sizeof(step_bench *));
  s = SQ_NEW(&t->arena, step_bench, 1);
  if (!kept || !steps || !s || !sq_names_add(seen, &t->arena, kept, s)) return sq_out_of_memory();
  t->steps = steps;
  steps[t->step_count++] = s;
  *s = (step_bench){.specialize = t->cl->device.target.specialize == SQUALL_ON, .count = 1};
  return sq_annotate(load_step(t, s, launches, capacities), "task %s", launches.first->step->main->name);
}

static squall_status *add_graph(tuner *t, const squall_graph *graph) {
  squall_device *device = &t->cl->device;
  SQ_TRY(squall_graph_check(graph));
  const int64_t *capacities = sq_full_capacities(graph, &t->arena);
  if (!capacities) return sq_out_of_memory();
  sq_target target;
  sq_launch_list list;
  SQ_TRY(sq_check_graph(graph, device, &t->best, capacities, t->room, &target));
  SQ_TRY(sq_lower(graph, &target, capacities, &t->arena, &list));

  const size_t first = t->step_count;
  sq_names seen = {0};
  squall_status *status = NULL;
  const sq_suspended suspended = sq_trial_begin(device, &target, list.specialize);
  for (sq_step_launches step = {0}; !status && !out_of_time(t) && sq_next_step(&list, &step);)
    status = add_step(t, &seen, step, capacities);
  sq_trial_end(device, &suspended);

  double total = 0;
  for (size_t i = first; i < t->step_count; i++) total += (double)t->steps[i]->count * t->steps[i]->seconds;
  for (size_t i = first; i < t->step_count; i++) t->steps[i]->weight = (double)t->steps[i]->count / total;
  return status;
}

// Checks a case's steps with the device's target, and if they pass, compiles its rival.
static squall_status *enter_rival(tuner *t, step_bench *s, sq_verdict *verdict) {
  squall_device *device = &t->cl->device;
  sq_launch_list list;
  SQ_TRY(sq_lower(s->c.graph, &device->target, &s->c.rows, &t->arena, &list));
  const sq_trial_options options = {s->c.rows, t->room, .recalls_passes = true, .recalls_failures = true};
  for (sq_step_launches step = {0}; !verdict->reason && sq_next_step(&list, &step);)
    SQ_TRY(sq_try_step(device, step, &options, verdict));
  return verdict->reason ? NULL : sq_replay_create(s->c.graph, &s->c.residents, &s->c.rows, &s->rival);
}

// The two take turns, so that a change in the device's speed meets both. A candidate that falls behind twice is out.
static squall_status *race(const tuner *t, squall_kernel_report *report) {
  double least[2] = {INFINITY, INFINITY};
  int losses = 0, round = 0;
  for (; round < ROUNDS && losses < 2 && (round == 0 || !out_of_time(t)); round++) {
    double totals[2] = {0};
    for (size_t i = 0; i < t->step_count; i++) {
      const step_bench *s = t->steps[i];
      for (int side = 0; s->rival && side < 2; side++) {
        double seconds;
        SQ_TRY(measure(s, side ? s->rival : s->c.replay, &seconds));
        totals[side] += seconds * s->weight;
      }
    }
    losses += totals[0] < totals[1] * LEAST_SPEEDUP;
    for (int side = 0; side < 2; side++) least[side] = fmin(least[side], totals[side]);
  }
  report->speedup = least[0] / least[1];
  report->kept = round == ROUNDS && losses < 2 && report->speedup >= LEAST_SPEEDUP;
  return NULL;
}

static void dismiss_losers(const tuner *t, bool rivals_won) {
  for (size_t i = 0; i < t->step_count; i++) {
    step_bench *s = t->steps[i];
    if (!s->rival) continue;
    sq_replay_free(rivals_won ? s->c.replay : s->rival);
    if (rivals_won) s->c.replay = s->rival;
    s->rival = NULL;
  }
}

// `*finished` is false if the time ran out before it could race.
static squall_status *try_candidate(tuner *t, int choice, const sq_tuning *candidate, bool *finished) {
  squall_device *device = &t->cl->device;
  const sq_target target = sq_tuned_target(&device->target, candidate);
  const sq_suspended suspended = sq_trial_begin(device, &target, false);
  sq_verdict verdict = {SQ_PASSED};
  squall_status *status = NULL;
  *finished = true;
  for (size_t i = 0; i < t->step_count && !status && !verdict.reason && *finished; i++) {
    step_bench *s = t->steps[i];
    device->target.specialize = s->specialize ? SQUALL_ON : SQUALL_OFF;
    if (s->choices >> choice & 1 && (*finished = !out_of_time(t))) status = enter_rival(t, s, &verdict);
  }
  squall_kernel_report report = {sizeof report, sq_kernel_name(choice),
                                 .problem = verdict.reason ? squall_status_message(verdict.reason) : NULL};
  if (!status && !verdict.reason && *finished) status = race(t, &report);
  dismiss_losers(t, report.kept);
  sq_trial_end(device, &suspended);

  if (report.kept) t->best = *candidate;
  if (!status && *finished)
    sq_report_variant(t->options.report, t->options.report_user, report,
                      choice == SQ_LIBRARY_GEMM ? NULL : &candidate->variants[choice]);
  squall_status_free(verdict.reason);
  return status;
}

// The best so far, with the index-th alternative for one choice. False past the last.
static bool candidate_at(const tuner *t, int choice, size_t index, sq_tuning *candidate) {
  *candidate = t->best;
  if (choice == SQ_LIBRARY_GEMM) return candidate->library_gemm = index == 0 && sq_cl_has_clblast(t->cl);
  const sq_variant *own = &t->cl->device.target.variants[choice];
  sq_variant *v = &candidate->variants[choice];
  for (const sq_dialect *const *dialect = t->cl->dialects; *dialect; dialect++) {
    for (size_t i = 0; sq_variant_at(choice, *dialect, t->cl->largest_group, i, v); i++) {
      const bool is_own =
          v->dialect == own->dialect && v->group == own->group && v->rows == own->rows && v->tokens == own->tokens;
      if (!is_own && index-- == 0) return true;
    }
  }
  return false;
}

// Each choice gets turns in proportion to its share of the time.
static squall_status *search(tuner *t, squall_tune_summary *summary) {
  double shares[CHOICES] = {0};
  size_t turns[CHOICES] = {0};
  for (size_t i = 0; i < t->step_count; i++)
    for (int choice = 0; choice < CHOICES; choice++)
      if (t->steps[i]->choices >> choice & 1) shares[choice] += t->steps[i]->seconds * t->steps[i]->weight;
  for (;;) {
    int next = -1;
    sq_tuning candidate;
    for (int choice = 0; choice < CHOICES; choice++) {
      const bool due =
          next < 0 || shares[choice] / (double)(turns[choice] + 1) > shares[next] / (double)(turns[next] + 1);
      if (due && shares[choice] >= LEAST_SHARE && candidate_at(t, choice, turns[choice], &candidate)) next = choice;
    }
    if (next < 0) return NULL;
    candidate_at(t, next, turns[next]++, &candidate);
    bool finished;
    SQ_TRY(try_candidate(t, next, &candidate, &finished));
    ++*(finished ? &summary->tried : &summary->untried);
  }
}

static squall_status *tune(tuner *t, const squall_graph *const *graphs, size_t count, squall_tune_summary *summary) {
  for (size_t i = 0; i < count && !out_of_time(t); i++) SQ_TRY(add_graph(t, graphs[i]));
  if (!out_of_time(t)) SQ_TRY(search(t, summary));
  if (!summary->tried && out_of_time(t))
    return sq_fail(SQUALL_UNSUPPORTED, "%g seconds were too few to try any variant; what was compiled is kept",
                   t->options.seconds);
  return sq_annotate(sq_tuning_store(&t->cl->device, graphs[0], &t->best), "cannot keep the tuning");
}

squall_status *squall_device_tune(squall_device *device, const squall_graph *const *graphs, size_t count,
                                  const squall_tune_options *options, squall_tune_summary *summary) {
  tuner t = {sq_as_opencl(device)};
  SQ_STRUCT_READ(&t.options, options);
  if (!t.cl) return sq_fail(SQUALL_UNSUPPORTED, "the CPU executor has nothing to tune");
  if (sq_cl_is_forced(t.cl))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "a forced dialect or GEMM leaves nothing to choose, and uses no tuning");
  if (!count || !(t.options.seconds >= 0))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "tuning needs a graph and some time");
  if (t.options.seconds == 0) t.options.seconds = DEFAULT_SECONDS;
  t.deadline = sq_seconds() + t.options.seconds;
  t.room = sq_usable_memory(device, t.options.memory_limit);

  squall_tune_summary ours = {0};
  squall_status *status = tune(&t, graphs, count, &ours);
  for (size_t i = 0; i < t.step_count; i++) sq_case_free(&t.steps[i]->c);
  sq_arena_free(&t.arena);
  if (summary) SQ_STRUCT_WRITE(summary, &ours);
  return status;
}
