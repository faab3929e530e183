// Building and judging trials.
#include "tests/support/trial.h"

#include "base/numbers.h"
#include "runtime/executor.h"
#include "taskgraph/graph.h"

#include <math.h>

const squall_type trial_stacks[TRIAL_STACKS][3] = {
    {SQUALL_Q4_K, SQUALL_IQ2_XS, SQUALL_Q5_0},    {SQUALL_Q5_K, SQUALL_MXFP4, SQUALL_Q4_1},
    {SQUALL_Q2_K, SQUALL_Q3_K, SQUALL_Q5_1},      {SQUALL_IQ4_NL, SQUALL_IQ4_XS, SQUALL_TQ1_0},
    {SQUALL_IQ3_S, SQUALL_IQ3_XXS, SQUALL_TQ2_0}, {SQUALL_IQ2_S, SQUALL_IQ2_XXS, SQUALL_IQ1_S},
    {SQUALL_IQ1_M, SQUALL_Q4_K, SQUALL_Q6_K},
};

trial trial_begin(void) { return trial_begin_with(TRIAL_ROWS); }

trial trial_begin_with(int64_t rows) {
  trial t = {.random = 1};
  assert_ok(squall_graph_create(&t.g));
  t.rows = squall_graph_extent(t.g, "rows", rows);
  return t;
}

static float *random_floats(trial *t, int64_t count, float mean, float deviation) {
  float *values = SQ_NEW(&t->arena, float, (size_t)count);
  for (int64_t i = 0; i < count; i++) values[i] = mean + deviation * sq_random_bell(&t->random);
  return values;
}

static squall_value *add_input(trial *t, const char *name, squall_type type, int64_t columns, void *data) {
  cr_assert(t->input_count < SQ_COUNT(t->inputs));
  t->inputs[t->input_count].data = data;
  return t->inputs[t->input_count++].value = squall_buffer(
             t->g, name, SQUALL_BUFFER(.role = SQUALL_INPUT, .type = type, .extent = t->rows, .columns = columns));
}

squall_value *trial_floats(trial *t, const char *name, int64_t columns, float deviation, float **data) {
  float *values = random_floats(t, t->rows->capacity * columns, 0, deviation);
  if (data) *data = values;
  return add_input(t, name, SQUALL_F32, columns, values);
}

squall_value *trial_integers(trial *t, const char *name, int64_t columns, int32_t **data) {
  *data = SQ_NEW(&t->arena, int32_t, (size_t)(t->rows->capacity * columns));
  return add_input(t, name, SQUALL_I32, columns, *data);
}

squall_value *trial_matrix(trial *t, const char *name, squall_type type, int64_t rows, int64_t columns) {
  void *data = sq_arena_alloc(&t->arena, 1, sq_type_bytes(type, rows * columns));
  sq_random_blocks(type, 1 / sqrtf((float)columns), &t->random, data, (size_t)(rows * columns));
  return squall_buffer(
      t->g, name, SQUALL_BUFFER(.role = SQUALL_WEIGHT, .type = type, .rows = rows, .columns = columns, .data = data));
}

squall_value *trial_vector(trial *t, const char *name, int64_t columns, float mean) {
  return squall_buffer(
      t->g, name,
      SQUALL_BUFFER(.role = SQUALL_WEIGHT, .columns = columns, .data = random_floats(t, columns, mean, 0.3F)));
}

static squall_plan *load(const trial *t, squall_device *device) {
  squall_plan *plan;
  assert_ok(squall_plan_create(t->g, device, NULL, &plan));
  for (size_t i = 0; i < t->input_count; i++) {
    const squall_value *input = t->inputs[i].value;
    assert_ok(squall_plan_write(plan, input, 0, t->inputs[i].data, sq_buffer_bytes(input->buffer, t->rows->capacity)));
  }
  return plan;
}

// Runs the plan, and returns each output's bytes by the index of its buffer.
static void **run(trial *t, squall_plan *plan, int64_t rows) {
  assert_ok(squall_plan_set_rows(plan, t->rows, rows));
  assert_ok(squall_plan_run(plan));
  void **outputs = SQ_NEW(&t->arena, void *, t->g->buffer_count);
  for (size_t i = 0; i < t->g->buffer_count; i++) {
    const sq_buffer *buffer = t->g->buffers[i];
    if (buffer->role != SQUALL_OUTPUT) continue;
    outputs[i] = sq_arena_alloc(&t->arena, 1, sq_buffer_bytes(buffer, rows));
    assert_ok(squall_plan_read(plan, &buffer->whole, 0, outputs[i], sq_buffer_bytes(buffer, rows)));
  }
  return outputs;
}

// Row by row, so that one wrong token cannot hide among many.
static void compare(const sq_buffer *buffer, int64_t rows, float *expected, float *actual, double tolerance) {
  const size_t columns = (size_t)buffer->columns;
  for (int64_t row = 0; row < rows; row++, expected += columns, actual += columns) {
    if (buffer->type == SQUALL_I32) {
      cr_assert(memcmp((void *)expected, (void *)actual, sq_buffer_bytes(buffer, 1)) == 0,
                "%s differs in row %ld of %ld", buffer->name, (long)row, (long)rows);
    } else if (isnan(expected[0])) {
      cr_assert(isnan(actual[0]), "%s hides a NaN in row %ld", buffer->name, (long)row);
    } else {
      const double error = nmse(expected, actual, columns);
      cr_assert(error <= tolerance, "%s has an NMSE of %g in row %ld of %ld", buffer->name, error, (long)row,
                (long)rows);
    }
  }
}

// Whether to run with fewer rows than all.
static bool runs_with(const trial *t, const squall_device *device, int64_t rows) {
  if (rows >= t->rows->capacity) return false;
  if (testing_fully()) return true;
  const trial_programs programs = device->target.gpu_shape ? t->programs : ALL_PROGRAMS;
  return rows == 1 ? programs != ONLY_PROMPT : rows > 2 && programs == ALL_PROGRAMS;
}

void trial_end(trial *t, squall_device *device, double tolerance) {
  squall_device *reference = open_device(SQUALL_DEVICE_OPTIONS(.id = "reference"));
  squall_plan *truth = load(t, reference), *plan = load(t, device);
  size_t compared = 0;
  const int64_t counts[] = {t->rows->capacity, 1, 7, 2};
  for (const int64_t *rows = counts; rows < counts + SQ_COUNT(counts); rows++) {
    if (rows > counts && !runs_with(t, device, *rows)) continue;
    void **expected = run(t, truth, *rows), **actual = run(t, plan, *rows), **again = run(t, plan, *rows);
    for (size_t i = 0; i < t->g->buffer_count; i++) {
      const sq_buffer *buffer = t->g->buffers[i];
      if (!expected[i]) continue;
      compare(buffer, *rows, expected[i], actual[i], tolerance);
      cr_assert(memcmp(actual[i], again[i], sq_buffer_bytes(buffer, *rows)) == 0, "%s does not repeat", buffer->name);
      compared++;
    }
  }
  cr_assert(compared > 0, "the trial has no outputs");
  squall_plan_free(plan);
  squall_plan_free(truth);
  squall_device_free(reference);
  squall_graph_free(t->g);
  sq_arena_free(&t->arena);
}
