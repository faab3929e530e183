// Conformance of convolution and the scans, and how they carry state from run to run.
#include "runtime/launch.h"
#include "tests/runtime/recurrent_trials.h"

#include <math.h>

static void convolutions(squall_device *device) {
  trial t = trial_begin();
  squall_value *places = trial_runs(&t);
  add_convolutions(&t, places, 1024 + 21);
  trial_end(&t, device, 1e-11);
}
ON_EVERY_VARIANT(convolutions, convolutions)

static void scans(squall_device *device) {
  trial t = trial_begin();
  squall_value *places = trial_runs(&t);
  add_scan(&t, "heads", places, (scan_sizes){.heads = 4, .head_size = 37, .groups = 2, .size = 43, .full = true});
  add_scan(&t, "bare", places, (scan_sizes){.heads = 3, .head_size = 1, .groups = 3, .size = 5});
  add_scan(&t, "columns", places,
           (scan_sizes){.heads = 70, .head_size = 1, .groups = 2, .size = 7, .by_column = true, .full = true});
  trial_end(&t, device, 1e-10);
}
ON_EVERY_VARIANT(scans, scans)

static void matrix_scans(squall_device *device) {
  trial t = trial_begin();
  squall_value *places = trial_runs(&t);
  const matrix_sizes awkward = {.heads = 6, .key_heads = 2, .key_size = 22, .value_size = 32 + 19};
  add_delta_rule(&t, "consecutive", places, awkward, false);
  add_delta_rule(&t, "tiled", places, awkward, true);
  add_linear_attention(&t, "gla", places, awkward, PLAIN_GLA);
  add_linear_attention(&t, "rwkv6", places, awkward, LIKE_RWKV_6);
  add_linear_attention(&t, "rwkv7", places, awkward, LIKE_RWKV_7);
  if (testing_fully()) add_delta_rule(&t, "largest", places, (matrix_sizes){1, 1, SQ_MAX_MATRIX_KEY, 64}, false);
  trial_end(&t, device, 1e-10);
}
ON_EVERY_VARIANT(matrix_scans, matrix_scans)

Test(matrix_scans, refuse_sizes_that_do_not_fit) {
  static const struct {
    matrix_sizes sizes;
    const char *message;
  } cases[] = {{{2, 2, 257, 4}, "keys of 257, and the limit is 256"}, {{3, 2, 8, 4}, "3 heads cannot share 2 keys"}};
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    trial t = trial_begin();
    squall_value *places = trial_runs(&t),
                 *state = trial_state(&t, "state", cases[i].sizes.heads * 4 * cases[i].sizes.key_size),
                 *keys = trial_floats(&t, "keys", 2 * cases[i].sizes.key_size, 1, NULL),
                 *steps = trial_floats(&t, "steps", cases[i].sizes.heads, 1, NULL);
    squall_delta_rule(t.g, "read", keys, keys, trial_floats(&t, "values", cases[i].sizes.heads * 4, 1, NULL),
                      SQUALL_DELTA_RULE(.state = state, .places = places, .steps = steps));
    assert_fails(squall_graph_check(t.g), SQUALL_INVALID_ARGUMENT, cases[i].message);
    squall_graph_free(t.g);
    sq_arena_free(&t.arena);
  }
}

enum { WIDTH = 40, TOKENS = 23, SEQUENCES = 3 };

// Each output depends on each kind of state, which start as NaN.
static squall_value *add_layer(trial *t, squall_value *x, squall_value *places) {
  enum { SIZE = 22, HEADS = 2, TAPS = 4 };
  static float poison[SEQUENCES * WIDTH * SIZE];
  for (size_t i = 0; i < SQ_COUNT(poison); i++) poison[i] = NAN;
  squall_buffer_options state = {sizeof state, SQUALL_STATE, .rows = SEQUENCES, .data = poison};
  state.columns = (int64_t)(TAPS - 1) * WIDTH;
  x = squall_convolve(t->g, "convolved", x,
                      SQUALL_CONVOLVE(.state = squall_buffer(t->g, "inputs", &state), .places = places,
                                      .weight = trial_vector(t, "taps", (int64_t)TAPS * WIDTH, 0.3F)));
  state.columns = (int64_t)WIDTH * SIZE;
  squall_value *pair = squall_slice(t->g, x, 0, HEADS);
  x = squall_add(t->g, "both", x,
                 squall_delta_rule(t->g, "corrected", squall_slice(t->g, x, 5, SIZE), squall_slice(t->g, x, 9, SIZE), x,
                                   SQUALL_DELTA_RULE(.state = squall_buffer(t->g, "matrices", &state), .places = places,
                                                     .steps = pair, .strengths = pair,
                                                     .rates = trial_vector(t, "fades", HEADS, -1))));
  return squall_scan(t->g, "scanned", x,
                     SQUALL_SCAN(.state = squall_buffer(t->g, "memory", &state), .places = places,
                                 .steps = squall_slice(t->g, x, 0, HEADS), .rates = trial_vector(t, "rates", HEADS, -1),
                                 .b = squall_slice(t->g, x, 3, SIZE), .c = squall_slice(t->g, x, 11, SIZE)));
}

// Runs the next counts[s] tokens of each sequence together, last sequence first, and files the results.
static void run_step(const trial *t, squall_plan *plan, const int *counts, int *done, float (*results)[TOKENS][WIDTH]) {
  float x[SEQUENCES * TOKENS][WIDTH], y[SEQUENCES * TOKENS][WIDTH];
  int32_t places[SEQUENCES * TOKENS][2];
  const float(*inputs)[TOKENS][WIDTH] = t->inputs[0].data;
  size_t rows = 0;
  for (int s = SEQUENCES - 1; s >= 0; s--) {
    for (int i = 0; i < counts[s]; i++, rows++) {
      places[rows][0] = s, places[rows][1] = done[s];
      memcpy(x[rows], inputs[s][done[s]++], sizeof x[0]);
    }
  }
  assert_ok(squall_plan_set_rows(plan, t->rows, (int64_t)rows));
  assert_ok(squall_plan_write(plan, t->inputs[0].value, 0, x, rows * sizeof x[0]));
  assert_ok(squall_plan_write(plan, t->inputs[1].value, 0, places, rows * sizeof places[0]));
  assert_ok(squall_plan_run(plan));
  assert_ok(squall_plan_read(plan, squall_graph_find(t->g, "scanned"), 0, y, rows * sizeof y[0]));
  for (size_t row = 0; row < rows; row++) memcpy(results[places[row][0]][places[row][1]], y[row], sizeof y[0]);
}

static void carries_state(squall_device *device) {
  static const int whole[SEQUENCES] = {TOKENS, TOKENS, TOKENS};
  static const int steps[][SEQUENCES] = {{1, 0, 2}, {1, 5, 1}, {0, 1, 0}, {2, 3, 9}, {19, 1, 3}, {0, 13, 8}};
  trial t = trial_begin_with((int64_t)SEQUENCES * TOKENS);
  squall_value *x = trial_floats(&t, "x", WIDTH, 1, NULL);
  squall_output(t.g, add_layer(&t, x, trial_integers(&t, "places", 2, &(int32_t *){0})));
  squall_device *reference = open_device(SQUALL_DEVICE_OPTIONS(.id = "reference"));
  squall_plan *truth, *plan;
  assert_ok(squall_plan_create(t.g, reference, NULL, &truth));
  assert_ok(squall_plan_create(t.g, device, NULL, &plan));

  float expected[SEQUENCES][TOKENS][WIDTH], actual[SEQUENCES][TOKENS][WIDTH];
  int done[SEQUENCES] = {0};
  run_step(&t, truth, whole, (int[SEQUENCES]){0}, expected);
  for (size_t i = 0; i < SQ_COUNT(steps); i++) run_step(&t, plan, steps[i], done, actual);
  for (int s = 0; s < SEQUENCES; s++)
    for (int i = 0; i < TOKENS; i++)
      cr_assert(nmse(expected[s][i], actual[s][i], WIDTH) < 1e-9, "token %d of sequence %d differs", i, s);
  squall_plan_free(plan);
  squall_plan_free(truth);
  squall_device_free(reference);
  squall_graph_free(t.g);
  sq_arena_free(&t.arena);
}
ON_EVERY_VARIANT(carries_state, carries_state)

Test(recurrent, fuses_its_neighbours) {
  trial t = trial_begin();
  squall_value *places = trial_runs(&t);
  add_convolutions(&t, places, 8);
  add_scan(&t, "scan", places, (scan_sizes){.heads = 2, .head_size = 4, .groups = 1, .size = 3, .full = true});
  sq_launch_list list;
  assert_ok(sq_lower(t.g, &(sq_target){.threads = 1}, sq_full_capacities(t.g, &t.arena), &t.arena, &list));
  cr_assert_eq(list.count, 3);
  squall_graph_free(t.g);
  sq_arena_free(&t.arena);
}
