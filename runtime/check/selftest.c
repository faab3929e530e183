// The self-test: each exercise, tried in every variant that suits the device.
#include "base/api.h"
#include "runtime/check/exercises.h"
#include "runtime/check/trial.h"
#include "runtime/check/tuning.h"

#include <squall/tune.h>

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  squall_device *device;
  squall_selftest_options options;
  sq_target target; // in the dialect under test
  size_t largest_group;
  unsigned kernels; // of the last step
  size_t tried, failed;
} tester;

// The launch that names a step: the last but for a merge.
static const sq_launch *chief_launch(sq_step_launches step) {
  const sq_launch *launch = step.end - 1;
  return launch->kind == SQ_LAUNCH_KERNEL && launch->kernel == SQ_KERNEL_merge ? launch - 1 : launch;
}

static bool is_wanted(const tester *t, unsigned kernels) {
  for (int kernel = 0; kernel <= SQ_LIBRARY_GEMM; kernel++)
    if (kernels >> kernel & 1 && (!t->options.only || fnmatch(t->options.only, sq_kernel_name(kernel), 0) == 0))
      return true;
  return false;
}

static void report(tester *t, const char *task, sq_step_launches step, const sq_verdict *verdict) {
  t->tried++;
  t->failed += verdict->reason != NULL;
  const sq_launch *chief = chief_launch(step);
  const bool library = chief->kind == SQ_LAUNCH_GEMM;
  const squall_kernel_report line = {
      sizeof line, sq_kernel_name(library ? SQ_LIBRARY_GEMM : (int)chief->kernel),
      NULL,        verdict->reason ? squall_status_message(verdict->reason) : NULL,
      task,        verdict->error,
  };
  sq_report_variant(t->options.report, t->options.report_user, line,
                    library ? NULL : &t->target.variants[chief->kernel]);
}

// A kernel's own group limit is no fault, if it has a variant that fits.
static bool shrink_group(tester *t, const sq_verdict *verdict) {
  if (verdict->outcome != SQ_GROUP_TOO_LARGE) return false;
  const int kernel = __builtin_ctz(verdict->suspects);
  sq_variant *variant = &t->target.variants[kernel], smaller;
  if (variant->group == 1 || !sq_variant_at(kernel, variant->dialect, (size_t)variant->group - 1, 0, &smaller))
    return false;
  *variant = smaller;
  return true;
}

static squall_status *try_graph(tester *t, const sq_exercise *e, const char *task, squall_graph *graph) {
  for (bool again = true; again;) {
    sq_launch_list list;
    SQ_TRY(sq_lower(graph, &t->target, &e->tokens, &graph->arena, &list));
    sq_step_launches step = {0};
    while (sq_next_step(&list, &step) && step.first->step->main->kind != e->subject) continue;
    t->kernels = sq_step_kernels(step);
    if (!is_wanted(t, t->kernels)) break;

    sq_verdict verdict;
    const sq_suspended suspended = sq_trial_begin(t->device, &t->target, t->target.specialize != SQUALL_OFF);
    squall_status *status =
        sq_try_step(t->device, step, &(sq_trial_options){e->tokens, t->device->free_memory}, &verdict);
    sq_trial_end(t->device, &suspended);
    SQ_TRY(sq_annotate(status, "%s", task));
    again = shrink_group(t, &verdict);
    if (!again) report(t, task, step, &verdict);
    squall_status_free(verdict.reason);
  }
  return NULL;
}

static squall_status *try_exercise(tester *t, const sq_exercise *e, squall_type type) {
  char task[64];
  snprintf(task, sizeof task, "%s%s%s, %d token%s", e->types ? sq_type(type)->name : "", e->types ? " " : "", e->name,
           (int)e->tokens, e->tokens == 1 ? "" : "s");
  squall_graph *graph;
  SQ_TRY(squall_graph_create(&graph));
  squall_output(graph, e->build((sq_sketch){graph, squall_graph_extent(graph, "tokens", e->tokens), type}));
  t->target.library_gemm = e->library_gemm;
  t->target.plain_attention = e->plain_attention;
  squall_status *status = squall_graph_check(graph);
  if (!status) status = try_graph(t, e, task, graph);
  squall_graph_free(graph);
  return status;
}

// Takes all the kernels of the last step through their variants together, after the default.
static squall_status *try_other_sizes(tester *t, const sq_exercise *e) {
  const sq_target usual = t->target;
  const unsigned kernels = t->kernels;
  squall_status *status = NULL;
  for (size_t index = 1, changed = 1; changed && !status; index++) {
    changed = 0;
    for (int kernel = 0; kernel < SQ_KERNEL_COUNT; kernel++) {
      sq_variant other;
      if (!(kernels >> kernel & 1) ||
          !sq_variant_at(kernel, usual.variants[kernel].dialect, t->largest_group, index, &other))
        continue;
      t->target.variants[kernel] = other;
      changed++;
    }
    if (changed) status = try_exercise(t, e, e->type);
  }
  t->target = usual;
  return status;
}

static squall_status *try_target(tester *t, bool with_library) {
  const sq_type_info *type;
  for (const sq_exercise *e = sq_exercises; e->name; e++) {
    if (e->library_gemm && !with_library) continue;
    if (e->types != SQ_EACH_TYPE) SQ_TRY(try_exercise(t, e, e->type));
    for (size_t i = 0; e->types == SQ_EACH_TYPE && (type = sq_type_at(i)); i++)
      if (type->decode) SQ_TRY(try_exercise(t, e, type->type));
    if (e->each_size && !t->options.quick) SQ_TRY(try_other_sizes(t, e));
  }
  return NULL;
}

// CLBlast is tried once, beside the device's own dialect.
static squall_status *try_dialects(tester *t, sq_cl_device *cl, const sq_dialect *const *dialects) {
  for (const sq_dialect *dialect; (dialect = *dialects); dialects++) {
    t->target.gpu_shape = dialect->group > 0;
    t->largest_group = cl->largest_group;
    bool fits = true;
    for (int kernel = 0; kernel < SQ_KERNEL_COUNT; kernel++)
      fits &= sq_variant_at(kernel, dialect, cl->largest_group, 0, &t->target.variants[kernel]);
    const bool with_library = dialect == cl->dialects[0] && is_wanted(t, 1U << SQ_LIBRARY_GEMM) &&
                              (!cl->named_shape || cl->device.target.library_gemm) && sq_cl_has_clblast(cl);
    if (fits) SQ_TRY(try_target(t, with_library));
  }
  return NULL;
}

squall_status *squall_device_selftest(squall_device *device, const squall_selftest_options *options) {
  if (device->target.reference) return sq_fail(SQUALL_UNSUPPORTED, "the reference has no kernels to test");
  sq_device_settle(device);
  tester t = {device, .target = device->target};
  SQ_STRUCT_READ(&t.options, options);
  sq_cl_device *cl = sq_as_opencl(device);
  const bool gpu_shape = device->target.gpu_shape;
  SQ_TRY(cl ? try_dialects(&t, cl, cl->named_dialect ? cl->dialects : cl->suited[gpu_shape]) : try_target(&t, false));
  if (cl && !cl->named_shape) SQ_TRY(try_dialects(&t, cl, cl->suited[!gpu_shape]));

  if (!t.tried) return sq_fail(SQUALL_INVALID_ARGUMENT, "no kernel that runs here matches \"%s\"", t.options.only);
  if (t.failed)
    return sq_fail(SQUALL_DEVICE_ERROR, "%zu of %zu tests failed on %s", t.failed, t.tried, device->info.id);
  return NULL;
}
