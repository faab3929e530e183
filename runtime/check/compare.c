// Running a case on the device and on the reference, and measuring how far apart they are.
#include "runtime/check/compare.h"

#include "runtime/cache_pages.h"
#include "taskgraph/reference.h"

#include <math.h>
#include <string.h>

enum {
  MOST_ROWS = 75, // past one block of tokens, and no multiple of a tile
  MOST_ATTENTION_ROWS = 21,
  SHALLOW = 27, // cached tokens, on either side of where attention is split
  DEEP = 301,
  SPAN = 32, // results that are judged together, so that one wrong result cannot hide among many right ones
};
// Results are near 1. This is added to a span's sum of squares, so that one near 0 by chance does not fail.
#define LEAST_SIGNAL 8

static double tolerance_of(const sq_step *step) {
  const sq_task *task = step->main;
  if (task->kind == SQ_ARGMAX || task->kind == SQ_TOP_K) return 0;
  // A cached element may round to the other of two levels, and Q4_0's extreme may be the one of the other sign.
  const squall_cache_options *cache = step->store ? &step->store->output->buffer->cache : NULL;
  if (cache && (cache->key_type == SQUALL_CACHE_Q4_0 || cache->value_type == SQUALL_CACHE_Q4_0)) return 0.1;
  if (cache && (cache->key_type == SQUALL_CACHE_Q8_0 || cache->value_type == SQUALL_CACHE_Q8_0)) return 2e-3;
  // Rounding to 8 bits costs about 3e-5, and in the worst span, twenty times that after an activation.
  if (sq_quantized_weights(task)) return step->activation || step->mix ? 1e-2 : 1e-3;
  return step->store ? 1e-5 : 1e-6; // a key may round to the other of two halves
}

static squall_status *run_reference(const sq_case *c, const sq_task *task) {
  const int64_t rows = sq_task_rows(task)->rows;
  void *data[SQ_MAX_INPUTS + 1] = {0};
  for (size_t i = 0; i < task->input_count; i++)
    if (task->inputs[i]) data[i] = c->host[task->inputs[i]->buffer->index];
  data[task->input_count] = c->host[task->output->buffer->index];
  return sq_task_reference(task, data, rows);
}

// What the reference cannot compute, such as a norm with a damaged model's epsilon, is passed over.
static double span_error(const float *expected, const float *actual, size_t count) {
  double error = 0, signal = LEAST_SIGNAL;
  for (size_t i = 0; i < count; i++) {
    if (!isfinite(expected[i])) continue;
    error += ((double)expected[i] - actual[i]) * ((double)expected[i] - actual[i]);
    signal += (double)expected[i] * expected[i];
  }
  return isnan(error) ? INFINITY : error / signal;
}

static double largest_error(squall_type type, int64_t total, const char *expected, const char *actual) {
  double largest = 0;
  for (int64_t first = 0; first < total; first += SPAN) {
    float ours[SPAN], theirs[SPAN];
    const size_t count = (size_t)sq_min(SPAN, total - first), offset = sq_type_bytes(type, first);
    sq_type(type)->decode(expected + offset, ours, count);
    sq_type(type)->decode(actual + offset, theirs, count);
    largest = fmax(largest, span_error(ours, theirs, count));
  }
  return largest;
}

static double cache_error(const sq_buffer *buffer, const char *expected, const char *actual) {
  const squall_cache_options *shape = &buffer->cache;
  double largest = 0;
  for (size_t key = 0; key < sq_buffer_bytes(buffer, buffer->rows); key += sq_head_bytes(shape)) {
    const size_t value = key + sq_key_bytes(shape);
    largest = fmax(largest, largest_error(sq_key_type(shape), shape->key_size, expected + key, actual + key));
    if (!shape->latent)
      largest = fmax(largest, largest_error(sq_value_type(shape), shape->value_size, expected + value, actual + value));
  }
  return largest;
}

static double buffer_error(const sq_buffer *buffer, const char *expected, const char *actual) {
  if (buffer->type == SQUALL_I32) return memcmp(expected, actual, sq_buffer_bytes(buffer, buffer->rows)) ? INFINITY : 0;
  if (sq_buffer_is_cache(buffer)) return cache_error(buffer, expected, actual);
  return largest_error(buffer->type, buffer->rows * buffer->columns, expected, actual);
}

static squall_status *compare_result(const sq_case *c, const sq_buffer *buffer, sq_comparison *comparison) {
  squall_device *device = c->residents.device;
  const size_t bytes = sq_buffer_bytes(buffer, buffer->rows);
  void *actual = sq_arena_alloc(&c->graph->arena, 1, bytes);
  if (!actual) return sq_out_of_memory();
  SQ_TRY(sq_buffer_is_cache(buffer)
             ? sq_read_pages(&c->residents, buffer, 0, buffer->cache.pages, actual)
             : device->executor->read(device, c->residents.buffers[buffer->index].rows, 0, actual, bytes));
  comparison->error = fmax(comparison->error, buffer_error(buffer, c->host[buffer->index], actual));
  return NULL;
}

static squall_status *compare_case(sq_case *c, squall_device *device, uint64_t room, sq_comparison *comparison) {
  sq_memory_needs needs;
  SQ_TRY(sq_graph_needs(c->graph, device, &needs));
  double bytes = needs.weights + needs.caches + needs.other + 1024; // and the inputs, since `needs` omits small ones
  for (size_t i = 0; i < c->graph->buffer_count; i++)
    if (c->graph->buffers[i]->role == SQUALL_INPUT)
      bytes += (double)sq_buffer_bytes(c->graph->buffers[i], c->graph->buffers[i]->rows);
  if ((comparison->skipped |= bytes > (double)room)) return NULL;

  SQ_TRY(sq_case_load(c, device, room));
  SQ_TRY(sq_replay_start(c->replay, &c->rows));
  for (const sq_task *task = c->graph->tasks; task < c->graph->tasks + c->graph->task_count; task++) {
    SQ_TRY(run_reference(c, task));
    if (task->output->buffer->role != SQUALL_SCRATCH) SQ_TRY(compare_result(c, task->output->buffer, comparison));
    if (sq_is_recurrent(task)) SQ_TRY(compare_result(c, task->inputs[SQ_STATE]->buffer, comparison));
  }
  return NULL;
}

squall_status *sq_compare_step(squall_device *device, const sq_step *step, int64_t rows, uint64_t room,
                               sq_comparison *comparison) {
  *comparison = (sq_comparison){.tolerance = tolerance_of(step)};
  const bool attends = step->main->kind == SQ_ATTENTION;
  rows = sq_min(rows, attends ? MOST_ATTENTION_ROWS : MOST_ROWS);
  const sq_case_size sizes[] = {{rows, SHALLOW}, {rows, DEEP}};
  squall_status *status = NULL;
  for (int i = 0; i <= attends && !status; i++) {
    sq_case c;
    status = sq_case_create(step, &device->target, sizes[i], &c);
    if (!status) status = compare_case(&c, device, room, comparison);
    sq_case_free(&c);
  }
  return status;
}
