// Checking a graph's steps, and replacing the variants that fail.
#include "runtime/check/check.h"

#include "runtime/check/trial.h"

#include <math.h>
#include <string.h>

typedef struct {
  const squall_graph *graph;
  sq_cl_device *cl;
  sq_tuning *tuning;
  const int64_t *capacities;
  uint64_t room;
} checker;

// The variant that takes the place of one that failed. False if there is none.
static bool next_variant(const sq_cl_device *cl, int kernel, bool smaller_group, sq_variant *variant) {
  const sq_variant failed = *variant;
  if (smaller_group && failed.group > 1 && sq_variant_at(kernel, failed.dialect, (size_t)failed.group - 1, 0, variant))
    return true;
  const sq_dialect *const *dialect = cl->dialects;
  while (*dialect && *dialect != failed.dialect) dialect++;
  return *dialect && dialect[1] && sq_variant_at(kernel, dialect[1], cl->largest_group, 0, variant);
}

// Puts another variant in the place of a kernel's, or of CLBlast. False if there is none.
static bool replace(const checker *c, int kernel, const sq_verdict *verdict) {
  if (sq_tuning_drop(c->tuning, kernel)) return true;
  if (kernel == SQ_LIBRARY_GEMM) return false;
  sq_variant variant = c->cl->device.target.variants[kernel];
  if (!next_variant(c->cl, kernel, verdict->outcome == SQ_GROUP_TOO_LARGE, &variant)) return false;
  c->cl->device.target.variants[kernel] = variant;
  return true;
}

// Such as "prepare avx2 and matmul avx2".
static void name_kernels(sq_text *text, unsigned kernels, const sq_target *target) {
  for (int kernel = 0; kernel <= SQ_LIBRARY_GEMM; kernel++) {
    if (!(kernels >> kernel & 1)) continue;
    sq_text_format(text, "%s%s", text->size ? " and " : "", sq_kernel_name(kernel));
    if (kernel != SQ_LIBRARY_GEMM) sq_text_format(text, " %s", sq_name_variant(&target->variants[kernel]).text);
  }
}

// "cpu/avx512", and then each kernel that has left that dialect: ", matvec avx2".
static squall_status *describe_kernels(sq_cl_device *cl) {
  squall_device *device = &cl->device;
  const char *text =
      sq_arena_format(&device->arena, "%.*s", (int)strcspn(device->info.kernels, ","), device->info.kernels);
  for (int kernel = 0; text && kernel < SQ_KERNEL_COUNT; kernel++) {
    const sq_dialect *dialect = device->target.variants[kernel].dialect;
    if (dialect != cl->dialects[0])
      text = sq_arena_format(&device->arena, "%s, %s %s", text, sq_kernels[kernel].name, dialect->name);
  }
  if (text) device->info.kernels = text;
  return text ? NULL : sq_out_of_memory();
}

// A wrong result does not say which of a step's kernels is at fault, so all of them give way.
static squall_status *give_way(const checker *c, const sq_target *tried, const sq_verdict *verdict) {
  squall_device *device = &c->cl->device;
  unsigned replaced = 0;
  for (int kernel = 0; kernel <= SQ_LIBRARY_GEMM; kernel++)
    if (verdict->suspects >> kernel & 1) replaced |= (unsigned)replace(c, kernel, verdict) << kernel;
  const sq_target next = sq_tuned_target(&device->target, c->tuning);
  sq_text old = {0}, new = {0};
  name_kernels(&old, verdict->suspects, tried);
  name_kernels(&new, replaced & ~(1U << SQ_LIBRARY_GEMM), &next);
  const char *reason = squall_status_message(verdict->reason);
  squall_status *status = old.failed || new.failed ? sq_out_of_memory() : describe_kernels(c->cl);
  if (!status && replaced) {
    sq_warn(&c->cl->warner, "%s failed the self-check (%.*s); using %s", old.data, sq_gist_length(reason), reason,
            new.data ? new.data : "our own kernels");
  } else if (!status) {
    status = sq_fail(SQUALL_DEVICE_ERROR, "%s failed the self-check on %s: %s", old.data, device->info.id, reason);
    device->info.problem = "its kernels fail the self-check";
  }
  sq_text_free(&old);
  sq_text_free(&new);
  return status;
}

// Only a failure that something else makes up for is remembered, so that the others give their whole cause each time.
static bool has_fallback(const sq_cl_device *cl, sq_step_launches step) {
  for (const sq_launch *launch = step.first; launch < step.end; launch++)
    if (launch->kind == SQ_LAUNCH_KERNEL && sq_is_portable(launch->variant.dialect)) return false;
  return cl->dialects[1];
}

static squall_status *check_step(const checker *c, sq_step_launches step, sq_verdict *verdict) {
  sq_cl_device *cl = c->cl;
  sq_key key;
  SQ_TRY(sq_step_key(cl, step, cl->device.target.specialize == SQUALL_ON, &key));
  if (sq_names_find(&cl->checked_steps, key.text)) return NULL;
  const sq_trial_options options = {sq_step_rows(step.first->step, c->capacities), c->room, .recalls_passes = true,
                                    .recalls_failures = has_fallback(cl, step)};
  SQ_TRY(sq_try_step(&cl->device, step, &options, verdict));
  if (verdict->outcome == SQ_NO_ROOM) {
    sq_warn(&cl->warner, "task %s runs unchecked: %s", step.first->step->main->name,
            squall_status_message(verdict->reason));
    squall_status_free(verdict->reason);
    verdict->reason = NULL;
  }
  if (verdict->reason) return NULL;
  const char *kept = sq_arena_copy(&cl->device.arena, key.text, strlen(key.text));
  return kept && sq_names_add(&cl->checked_steps, &cl->device.arena, kept, cl) ? NULL : sq_out_of_memory();
}

// A kernel that faults can take the device with it, so its name is all that the user has to go by.
static squall_status *name_step(squall_status *status, sq_step_launches step, const sq_target *target) {
  if (!status) return NULL;
  sq_text names = {0};
  name_kernels(&names, sq_step_kernels(step), target);
  status = sq_annotate(status, "checking the kernels of task %s (%s)", step.first->step->main->name,
                       names.failed ? "?" : names.data);
  sq_text_free(&names);
  return status;
}

// Stops at the first step that fails, which leaves a reason in the verdict.
static squall_status *check_steps(const checker *c, const sq_target *target, sq_verdict *verdict) {
  sq_arena arena = {0};
  sq_launch_list list;
  squall_status *status = sq_lower(c->graph, target, c->capacities, &arena, &list);
  const sq_suspended suspended = sq_trial_begin(&c->cl->device, target, list.specialize);
  for (sq_step_launches step = {0}; !status && !verdict->reason && sq_next_step(&list, &step);)
    status = name_step(check_step(c, step, verdict), step, target);
  sq_trial_end(&c->cl->device, &suspended);
  sq_arena_free(&arena);
  return status;
}

squall_status *sq_check_graph(const squall_graph *graph, squall_device *device, sq_tuning *tuning,
                              const int64_t *capacities, uint64_t room, sq_target *target) {
  const checker c = {graph, sq_as_opencl(device), tuning, capacities, room};
  for (;;) {
    *target = sq_tuned_target(&device->target, tuning);
    sq_verdict verdict = {SQ_PASSED};
    if (c.cl) SQ_TRY(check_steps(&c, target, &verdict));
    if (!verdict.reason) return NULL;
    squall_status *status = give_way(&c, target, &verdict);
    squall_status_free(verdict.reason);
    SQ_TRY(status);
  }
}

static double largest_product_bytes(const squall_graph *graph) {
  double largest = 0;
  for (const sq_task *task = graph->tasks; task < graph->tasks + graph->task_count; task++) {
    double bytes = 0;
    for (size_t i = 1; i <= sq_weight_count(task); i++)
      bytes += (double)sq_buffer_bytes(task->inputs[i]->buffer, task->inputs[i]->buffer->rows);
    largest = fmax(largest, bytes);
  }
  return largest;
}

static squall_status *check_buckets(const squall_graph *graph, squall_device *device, sq_tuning *tuning, uint64_t room,
                                    int64_t *capacities) {
  static const int64_t rows[] = {1, SQ_FEW_TOKENS / 2, SQ_FEW_TOKENS, SQ_MAX_DIMENSION};
  for (size_t i = 0; i < SQ_COUNT(rows); i++) {
    for (size_t e = 0; e < graph->extent_count; e++)
      capacities[e] = sq_bucket(&device->target, graph->extents[e], rows[i]);
    SQ_TRY(sq_check_graph(graph, device, tuning, capacities, room, &(sq_target){0}));
  }
  return NULL;
}

squall_status *sq_check_before_loading(const squall_graph *graph, squall_device *device, sq_tuning *tuning,
                                       uint64_t limit) {
  if (!sq_as_opencl(device)) return NULL;
  sq_memory_needs needs;
  SQ_TRY(sq_graph_needs(graph, device, &needs));
  const uint64_t room = sq_usable_memory(device, limit);
  const double spare = (double)room - needs.weights - needs.caches - needs.other;
  // A case has one step's weights, and inputs and results that are like the graph's own.
  if (spare < 0 || spare > 1.1 * largest_product_bytes(graph) + 2 * needs.other) return NULL;
  sq_arena arena = {0};
  int64_t *capacities = sq_full_capacities(graph, &arena);
  squall_status *status = capacities ? check_buckets(graph, device, tuning, room, capacities) : sq_out_of_memory();
  sq_arena_free(&arena);
  return status;
}
