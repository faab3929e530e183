// Counting bytes and operations.
#include "taskgraph/cost.h"

#include "base/numbers.h"

static double row_bytes(const squall_value *value) {
  return (double)sq_type_bytes(value->buffer->type, value->columns);
}

static bool is_made_in(const sq_step *step, const squall_value *value) {
  for (size_t i = 0; i < step->count; i++)
    if (step->tasks[i].output->buffer == value->buffer) return true;
  return false;
}

static double row_operations(const sq_task *task) {
  static const double per_column[SQ_TASK_KINDS] = {
      [SQ_NORM] = 4,     [SQ_ROUTE] = 8,     [SQ_ADD] = 1,      [SQ_MULTIPLY] = 1, [SQ_SCALE] = 1,  [SQ_CLAMP] = 2,
      [SQ_SOFT_CAP] = 4, [SQ_STATISTIC] = 4, [SQ_ACTIVATE] = 4, [SQ_ROPE] = 3,     [SQ_ARGMAX] = 1, [SQ_TOP_K] = 1};
  if (sq_weight_count(task)) return 2 * (double)task->output->columns * (double)task->inputs[1]->columns;
  if (task->kind == SQ_MIX) return 2 * (double)task->output->columns * (double)task->parts;
  if (task->kind == SQ_CONVOLVE) return 2 * (double)task->inputs[SQ_CONVOLVE_WEIGHT]->columns;
  if (task->kind == SQ_SCAN) return 5 * (double)task->inputs[SQ_STATE]->columns;
  if (sq_is_recurrent(task)) // a matrix is scaled, added to and read; and probed, and erased, if the task does that
    return (task->kind == SQ_DELTA_RULE      ? 7
            : task->inputs[SQ_LINEAR_PROBES] ? 9
                                             : 5) *
           (double)task->inputs[SQ_STATE]->columns;
  return per_column[task->kind] * (double)task->inputs[0]->columns;
}

static void add_reads(sq_cost *cost, const sq_step *step, const sq_task *task) {
  for (size_t i = 0; i < task->input_count; i++) {
    const squall_value *input = task->inputs[i];
    const bool page_table = (task->kind == SQ_STORE || task->kind == SQ_ATTENTION) && i == 3;
    if (!input || page_table || sq_buffer_is_cache(input->buffer) || is_made_in(step, input)) continue;
    const bool whole =
        (i > 0 && i <= sq_weight_count(task)) ||
        (task->kind != SQ_GATHER && (i > 0 || task->kind != SQ_MATMUL) && sq_buffer_is_one_row(input->buffer));
    if (sq_is_recurrent(task) && i == SQ_STATE)
      cost->bytes += 2 * row_bytes(input); // one sequence's, there and back
    else if (whole)
      cost->bytes += row_bytes(input) * (double)input->buffer->rows;
    else
      cost->row_bytes += row_bytes(input);
  }
}

static sq_cost kernel_cost(const sq_task *task) {
  const squall_kernel_options *kernel = task->kernel;
  sq_cost cost = kernel->extent ? (sq_cost){.row_bytes = kernel->bytes, .row_operations = kernel->operations}
                                : (sq_cost){kernel->bytes, kernel->operations};
  for (size_t i = 0; i < task->input_count && kernel->bytes == 0; i++) {
    if (!task->inputs[i]) continue;
    const sq_buffer *buffer = task->inputs[i]->buffer;
    const double bytes = row_bytes(task->inputs[i]) * (kernel->arguments[i].kind == SQUALL_ARGUMENT_READ_WRITE ? 2 : 1);
    if (buffer->extent && buffer->extent == kernel->extent)
      cost.row_bytes += bytes;
    else
      cost.bytes += bytes * (double)buffer->rows;
  }
  return cost;
}

sq_cost sq_step_cost(const sq_step *step) {
  if (step->main->kind == SQ_USER_KERNEL) return kernel_cost(step->main);
  if (step->main->kind == SQ_TRANSFER) return (sq_cost){0};
  sq_cost cost = {.integer = sq_quantized_weights(step->main) > 0};
  if (step->main->kind == SQ_EXPERTS)
    cost.row_share = (double)sq_choice_count(step->main) / (double)step->main->inputs[1]->buffer->matrices;
  for (const sq_task *task = step->tasks; task < step->tasks + step->count; task++) {
    add_reads(&cost, step, task);
    cost.row_operations += row_operations(task);
    if (sq_step_keeps(step, task)) cost.row_bytes += row_bytes(task->output);
  }
  return cost;
}

sq_cost sq_attention_cost(const sq_task *attention, const int32_t *places, int64_t rows) {
  const squall_value *cache = attention->inputs[1];
  const int64_t window = attention->attention.window ? attention->attention.window : INT32_MAX;
  double pairs = 0, tokens = 0; // of a query and a key; and that are read at all
  for (int64_t row = 0; row < rows; row++) {
    const int64_t index = places ? places[2 * row + 1] : row, seen = sq_max(sq_min(index + 1, window), 0);
    const bool follows =
        row > 0 && (!places || (places[2 * row] == places[2 * row - 2] && index == (int64_t)places[2 * row - 1] + 1));
    pairs += (double)seen;
    tokens += follows ? 1 : (double)seen;
  }
  return (sq_cost){tokens * row_bytes(cache),
                   pairs * 2 * (double)(attention->inputs[0]->columns + attention->output->columns)};
}
