// The self-test: a small step for each form of each kernel, tried in every dialect that suits the device.
#include "base/api.h"
#include "runtime/check/trial.h"
#include "runtime/check/tuning.h"

#include <squall/tune.h>

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum { WIDTH = 512, OUTPUTS = 200, HEAD = 64, HEADS = 4, KEY_HEADS = 2, VOCABULARY = 5000, FEW = 4, MANY = 75 };

// A graph that is being built. It is only lowered, so it has no data.
typedef struct {
  squall_graph *g;
  squall_extent *tokens;
  squall_type type; // of its matrices
} sketch;

static squall_value *input(sketch s, const char *name, squall_type type, int64_t columns) {
  return squall_buffer(s.g, name,
                       SQUALL_BUFFER(.role = SQUALL_INPUT, .type = type, .extent = s.tokens, .columns = columns));
}

static squall_value *floats(sketch s, const char *name, int64_t columns) { return input(s, name, SQUALL_F32, columns); }

static squall_value *matrix(sketch s, const char *name, int64_t rows) {
  return squall_buffer(s.g, name, SQUALL_BUFFER(.role = SQUALL_WEIGHT, .type = s.type, .rows = rows, .columns = WIDTH));
}

static squall_value *vector(sketch s, const char *name, int64_t columns) {
  return squall_buffer(s.g, name, SQUALL_BUFFER(.role = SQUALL_WEIGHT, .columns = columns));
}

static squall_value *rows_of_table(sketch s) {
  return squall_gather(s.g, "rows", matrix(s, "table", OUTPUTS), input(s, "indices", SQUALL_I32, 1));
}

static squall_value *rms_norm(sketch s) {
  return squall_norm(s.g, "norm", floats(s, "x", WIDTH),
                     SQUALL_NORM(.weight = vector(s, "w", WIDTH), .epsilon = 1e-5F));
}

static squall_value *layer_norm(sketch s) {
  return squall_norm(s.g, "norm", floats(s, "x", WIDTH),
                     SQUALL_NORM(.weight = vector(s, "w", WIDTH), .bias = vector(s, "b", WIDTH), .epsilon = 1e-5F,
                                 .group = HEAD, .centered = true));
}

static squall_value *sum(sketch s) { return squall_add(s.g, "sum", floats(s, "a", OUTPUTS), floats(s, "b", OUTPUTS)); }

static squall_value *glu(sketch s) {
  return squall_glu(s.g, "glu", floats(s, "gate", OUTPUTS), floats(s, "up", OUTPUTS), SQUALL_SILU);
}

static squall_value *best(sketch s) { return squall_argmax(s.g, "best", floats(s, "x", VOCABULARY)); }
static squall_value *best_40(sketch s) { return squall_top_k(s.g, "top", floats(s, "x", VOCABULARY), 40); }

static squall_value *product(sketch s) {
  squall_value *y = squall_matmul(s.g, "product", floats(s, "x", WIDTH), matrix(s, "weight", OUTPUTS));
  return squall_add(s.g, "residual", y, floats(s, "other", OUTPUTS));
}

static squall_value *gated(sketch s) {
  squall_value *weights[] = {matrix(s, "gate", WIDTH), matrix(s, "up", WIDTH)};
  squall_value *y = squall_matmul_stacked(s.g, "product", rms_norm(s), weights, SQ_COUNT(weights));
  return squall_glu(s.g, "glu", squall_slice(s.g, y, 0, WIDTH), squall_slice(s.g, y, WIDTH, WIDTH), SQUALL_SILU);
}

// Turns the queries and keys of `qkv`, stores the keys and values, and attends.
static squall_value *attend_to(sketch s, squall_value *qkv) {
  enum { QUERIES = HEADS * HEAD, KEYS = KEY_HEADS * HEAD };
  squall_value *turned = squall_rope(s.g, "rope", squall_slice(s.g, qkv, 0, QUERIES + KEYS),
                                     SQUALL_ROPE(.positions = input(s, "positions", SQUALL_I32, 1),
                                                 .frequencies = vector(s, "frequencies", HEAD / 2), .head_size = HEAD));
  squall_value *cache =
      squall_cache(s.g, "cache", SQUALL_CACHE(.pages = 1, .heads = KEY_HEADS, .key_size = HEAD, .value_size = HEAD));
  squall_value *pages =
      squall_buffer(s.g, "pages", SQUALL_BUFFER(.role = SQUALL_INPUT, .type = SQUALL_I32, .columns = 1));
  return squall_attention(
      s.g, "attention", squall_slice(s.g, turned, 0, QUERIES), squall_slice(s.g, turned, QUERIES, KEYS),
      squall_slice(s.g, qkv, QUERIES + KEYS, KEYS),
      SQUALL_ATTENTION(.cache = cache, .places = input(s, "places", SQUALL_I32, 2), .pages = pages));
}

static squall_value *heads(sketch s) { return attend_to(s, floats(s, "qkv", (HEADS + 2 * KEY_HEADS) * (int64_t)HEAD)); }

static squall_value *projected_heads(sketch s) {
  squall_value *weights[] = {matrix(s, "q", HEADS * (int64_t)HEAD), matrix(s, "k", KEY_HEADS * (int64_t)HEAD),
                             matrix(s, "v", KEY_HEADS * (int64_t)HEAD)};
  squall_value *qkv = squall_matmul_stacked(s.g, "qkv", rms_norm(s), weights, SQ_COUNT(weights));
  return attend_to(s, squall_add(s.g, "biased", qkv, vector(s, "bias", squall_columns(qkv))));
}

typedef struct {
  const char *name;
  squall_value *(*build)(sketch s);
  int64_t tokens;
  sq_task_kind subject; // the main task of the step that is tried
  enum { NO_MATRIX, EACH_TYPE, ONE_TYPE } types;
  squall_type type;
  bool library_gemm;
} exercise;

static const exercise exercises[] = {
    {"rows", rows_of_table, MANY, SQ_GATHER, EACH_TYPE},
    {"RMS", rms_norm, MANY, SQ_NORM},
    {"centred heads", layer_norm, MANY, SQ_NORM},
    {"sum", sum, MANY, SQ_ADD},
    {"GLU", glu, MANY, SQ_ACTIVATE},
    {"best token", best, FEW, SQ_ARGMAX},
    {"best 40", best_40, FEW, SQ_TOP_K},
    {"turn and store", heads, MANY, SQ_ROPE},
    {"grouped heads", heads, 1, SQ_ATTENTION},
    {"grouped heads", heads, MANY, SQ_ATTENTION},
    {"product", product, 1, SQ_MATMUL, EACH_TYPE},
    {"product", product, FEW, SQ_MATMUL, ONE_TYPE, SQUALL_Q4_0},
    {"product", product, FEW, SQ_MATMUL, ONE_TYPE, SQUALL_F16},
    {"product", product, MANY, SQ_MATMUL, EACH_TYPE},
    {"gated", gated, 1, SQ_MATMUL, ONE_TYPE, SQUALL_Q4_0},
    {"gated", gated, MANY, SQ_MATMUL, ONE_TYPE, SQUALL_Q4_0},
    {"QKV", projected_heads, 1, SQ_MATMUL, ONE_TYPE, SQUALL_Q4_0},
    {"product", product, MANY, SQ_MATMUL, ONE_TYPE, SQUALL_F16, .library_gemm = true},
};

typedef struct {
  squall_device *device;
  squall_selftest_options options;
  sq_target target; // in the dialect under test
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

static squall_status *try_graph(tester *t, const exercise *e, const char *task, squall_graph *graph) {
  for (bool again = true; again;) {
    sq_launch_list list;
    SQ_TRY(sq_lower(graph, &t->target, &e->tokens, &graph->arena, &list));
    sq_step_launches step = {0};
    while (sq_next_step(&list, &step) && step.first->step->main->kind != e->subject) continue;
    if (!is_wanted(t, sq_step_kernels(step))) break;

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

static squall_status *try_exercise(tester *t, const exercise *e, squall_type type) {
  char task[64];
  snprintf(task, sizeof task, "%s%s%s, %d token%s", e->types ? sq_type(type)->name : "", e->types ? " " : "", e->name,
           (int)e->tokens, e->tokens == 1 ? "" : "s");
  squall_graph *graph;
  SQ_TRY(squall_graph_create(&graph));
  squall_output(graph, e->build((sketch){graph, squall_graph_extent(graph, "tokens", e->tokens), type}));
  t->target.library_gemm = e->library_gemm;
  squall_status *status = squall_graph_check(graph);
  if (!status) status = try_graph(t, e, task, graph);
  squall_graph_free(graph);
  return status;
}

static squall_status *try_target(tester *t, bool with_library) {
  const sq_type_info *type;
  for (const exercise *e = exercises; e < exercises + SQ_COUNT(exercises); e++) {
    if (e->library_gemm && !with_library) continue;
    if (e->types != EACH_TYPE) SQ_TRY(try_exercise(t, e, e->type));
    for (size_t i = 0; e->types == EACH_TYPE && (type = sq_type_at(i)); i++)
      if (type->decode) SQ_TRY(try_exercise(t, e, type->type));
  }
  return NULL;
}

// CLBlast is tried once, beside the device's own dialect.
static squall_status *try_dialects(tester *t, sq_cl_device *cl, const sq_dialect *const *dialects) {
  for (const sq_dialect *dialect; (dialect = *dialects); dialects++) {
    t->target.gpu_shape = dialect->group > 0;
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
