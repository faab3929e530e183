// The fusion passes. Each grows a step forwards from one task. Only neighbours fuse, so no task passes another.
#include "taskgraph/fuse.h"

typedef struct {
  sq_step step;
  const sq_task *end; // of the graph's tasks
} builder;

static const sq_task *last(const builder *b) { return &b->step.tasks[b->step.count - 1]; }

// The task after the step, if it has this kind.
static const sq_task *next(const builder *b, sq_task_kind kind) {
  const sq_task *task = b->step.tasks + b->step.count;
  return task < b->end && task->kind == kind ? task : NULL;
}

static const sq_task *take(builder *b) { return &b->step.tasks[b->step.count++]; }

// Whether `value` is the step's result, and nothing needs that result but for this many reads.
static bool is_private(const builder *b, const squall_value *value, size_t reads) {
  const sq_buffer *result = last(b)->output->buffer;
  return value->buffer == result && result->role == SQUALL_SCRATCH && result->reads == reads;
}

static bool is_only_use(const builder *b, const squall_value *value) {
  return is_private(b, value, 1) && sq_value_is_whole(value);
}

// Takes the task of `kind` that the step starts with, or that follows a norm over groups of `group(task)` columns.
static bool take_main(builder *b, sq_task_kind kind, int64_t (*group)(const sq_task *)) {
  const sq_task *norm = next(b, SQ_NORM) ? take(b) : NULL, *task = next(b, kind);
  if (!task || (norm && (task->inputs[0]->buffer != norm->output->buffer || !sq_value_is_whole(task->inputs[0]) ||
                         norm->norm.group != group(task))))
    return false;
  b->step.keeps_norm = norm && !is_only_use(b, task->inputs[0]);
  b->step.norm = norm;
  b->step.main = take(b);
  return true;
}

static int64_t row_size(const sq_task *matmul) { return matmul->inputs[0]->columns; }
static int64_t head_size(const sq_task *rope) { return rope->rope.head_size; }

size_t sq_quantized_weights(const sq_task *matmul) {
  size_t count = 0;
  for (size_t i = 1; i <= sq_weight_count(matmul); i++) count += sq_type_is_quantized(matmul->inputs[i]->buffer->type);
  return count;
}

// A GLU joins a matmul whose two weights give the gate and the other operand.
static bool activates_result(const builder *b, const sq_task *task) {
  const squall_value *gate = task->inputs[0], *up = task->inputs[1];
  if (!up) return is_only_use(b, gate);
  const sq_task *matmul = b->step.main;
  return sq_weight_count(matmul) == 2 && matmul->inputs[1]->buffer->rows == matmul->inputs[2]->buffer->rows &&
         is_private(b, gate, 2) && is_private(b, up, 2) && gate->first == 0 && up->first == gate->columns &&
         2 * gate->columns == matmul->output->columns;
}

// The next task, if it adds two values that are equally wide.
static const sq_task *next_sum(const builder *b) {
  const sq_task *task = next(b, SQ_ADD);
  return task && task->inputs[0]->columns == task->inputs[1]->columns ? task : NULL;
}

static void take_activation(builder *b) {
  const sq_task *task = next(b, SQ_ACTIVATE);
  if (task && activates_result(b, task)) b->step.activation = take(b);
}

static void take_residual(builder *b) {
  const sq_task *task = next_sum(b);
  const bool same_rows =
      task && sq_buffer_is_one_row(task->inputs[0]->buffer) == sq_buffer_is_one_row(task->inputs[1]->buffer);
  if (same_rows && (is_only_use(b, task->inputs[0]) || is_only_use(b, task->inputs[1]))) b->step.residual = take(b);
}

static bool take_biased_matmul(builder *b) {
  if (!take_main(b, SQ_MATMUL, row_size)) return false;
  const sq_task *task = next_sum(b);
  if (task && is_only_use(b, task->inputs[0]) && sq_buffer_is_one_row(task->inputs[1]->buffer)) b->step.bias = take(b);
  return true;
}

static bool fuse_matmul(builder *b) {
  if (!take_biased_matmul(b)) return false;
  take_activation(b);
  take_residual(b);
  return true;
}

static bool fuse_experts(builder *b) {
  if (!next(b, SQ_EXPERTS)) return false;
  b->step.main = take(b);
  take_activation(b);
  return true;
}

static bool fuse_routed_experts(builder *b) {
  if (!next(b, SQ_ROUTE)) return false;
  const sq_task *route = b->step.route = take(b), *experts = next(b, SQ_EXPERTS);
  return experts && experts->inputs[SQ_EXPERTS_ROUTES] == route->output && fuse_experts(b);
}

static bool fuse_mix(builder *b) {
  if (!next(b, SQ_MIX)) return false;
  b->step.mix = take(b);
  if (!b->step.main) b->step.main = b->step.mix;
  take_residual(b);
  return true;
}

// A mix joins experts if it weighs their products as their own routes say.
static bool fuse_mixed_experts(builder *b) {
  if (!next(b, SQ_EXPERTS)) return false;
  const sq_task *experts = b->step.main = take(b), *mix = next(b, SQ_MIX);
  const squall_value *routes = experts->inputs[SQ_EXPERTS_ROUTES], *weights = mix ? mix->inputs[1] : NULL;
  return mix && routes && is_only_use(b, mix->inputs[0]) && weights->buffer == routes->buffer &&
         weights->first == routes->first && weights->columns == mix->parts && mix->parts == sq_choice_count(experts) &&
         fuse_mix(b);
}

// A store joins a rope whose last heads are its keys.
static bool take_store(builder *b) {
  const sq_task *store = next(b, SQ_STORE);
  if (!store) return false;
  const sq_buffer *result = b->step.rope->output->buffer;
  const squall_value *keys = store->inputs[0];
  if (keys->buffer == result && keys->first + keys->columns == result->columns &&
      (!store->inputs[1] || store->inputs[1]->buffer != result) &&
      store->output->buffer->cache.key_size == head_size(b->step.rope))
    b->step.store = take(b);
  return b->step.store;
}

static bool fuse_rope(builder *b) {
  if (!take_main(b, SQ_ROPE, head_size) || b->step.keeps_norm) return false;
  b->step.rope = b->step.main;
  take_store(b);
  return true;
}

// The product's first columns go through rope, and the rest are the store's values.
static bool fuse_qkv(builder *b) {
  const sq_task *rope = take_biased_matmul(b) ? next(b, SQ_ROPE) : NULL;
  if (!rope || !is_private(b, rope->inputs[0], 2) || rope->inputs[0]->first != 0) return false;
  b->step.rope = take(b);
  if (!take_store(b)) return false;
  const squall_value *heads = rope->inputs[0], *values = b->step.store->inputs[1];
  return values && values->buffer == heads->buffer && values->first == heads->columns &&
         values->first + values->columns == heads->buffer->columns;
}

// The next task, if it multiplies two values that are equally wide.
static const sq_task *next_product(const builder *b) {
  const sq_task *task = next(b, SQ_MULTIPLY);
  return task && task->inputs[0]->columns == task->inputs[1]->columns ? task : NULL;
}

// Whether the main task's state, which changes while the step runs, is no other operand of the step.
static bool has_state_to_itself(const sq_step *step) {
  for (const sq_task *task = step->tasks; task < step->tasks + step->count; task++)
    for (size_t i = 0; task != step->main && i < task->input_count; i++)
      if (task->inputs[i] && task->inputs[i]->buffer == step->main->inputs[SQ_STATE]->buffer) return false;
  return true;
}

static bool fuse_convolve(builder *b) {
  if (next_product(b)) b->step.product = take(b);
  const sq_task *task = next(b, SQ_CONVOLVE);
  if (!task || (b->step.product && !is_only_use(b, task->inputs[0]))) return false;
  b->step.main = take(b);
  task = next(b, SQ_ACTIVATE);
  if (task && task->activation == SQUALL_SILU && !task->inputs[1] && is_only_use(b, task->inputs[0]))
    b->step.activation = take(b);
  task = next_product(b);
  if (task && is_only_use(b, task->inputs[0])) b->step.gate = take(b);
  return has_state_to_itself(&b->step);
}

static bool fuse_scan(builder *b) {
  if (!next(b, SQ_SCAN)) return false;
  b->step.main = take(b);
  const sq_task *glu = next(b, SQ_ACTIVATE);
  if (!glu || glu->activation != SQUALL_SILU || !glu->inputs[1] || !is_only_use(b, glu->inputs[1])) return false;
  b->step.gate = take(b);
  return has_state_to_itself(&b->step);
}

// One group writes a norm's kept result, or the routes, while the others are running. So only the main task's one
// operand, which every group computes for itself, may be that result.
static bool reads_what_it_keeps(const sq_step *step) {
  const sq_task *kept = step->keeps_norm ? step->norm : step->route;
  size_t reads = 0;
  for (const sq_task *task = step->tasks; kept && task < step->tasks + step->count; task++)
    for (size_t i = 0; i < task->input_count; i++)
      reads += task->inputs[i] && task->inputs[i]->buffer == kept->output->buffer;
  return reads > 1;
}

static bool (*const passes[])(builder *) = {
    fuse_qkv,      fuse_matmul, fuse_rope, fuse_routed_experts, fuse_mixed_experts, fuse_experts,
    fuse_convolve, fuse_scan,   fuse_mix};

size_t sq_fuse(const squall_graph *graph, sq_step_test *is_possible, const void *user, sq_step *steps) {
  size_t count = 0;
  for (size_t first = 0; first < graph->task_count; first += steps[count++].count) {
    const sq_task *task = &graph->tasks[first];
    steps[count] = (sq_step){task, 1, task, .rope = task->kind == SQ_ROPE ? task : NULL,
                             .store = task->kind == SQ_STORE ? task : NULL};
    for (size_t pass = 0; pass < SQ_COUNT(passes) && is_possible; pass++) {
      builder b = {{.tasks = task}, graph->tasks + graph->task_count};
      if (!passes[pass](&b) || reads_what_it_keeps(&b.step) || !is_possible(&b.step, user)) continue;
      steps[count] = b.step;
      break;
    }
  }
  return count;
}
