// Convolutions and scans for trials, in the sizes that a test asks for.
#ifndef SQ_TESTS_RECURRENT_TRIALS_H
#define SQ_TESTS_RECURRENT_TRIALS_H

#include "taskgraph/graph.h"
#include "tests/support/trial.h"

enum { TRIAL_SEQUENCES = 5 };

// Places of sequences with 2, 1, 6 and 38 tokens, and one with the rest. All start at index 0, so that a run repeats.
static inline squall_value *trial_runs(trial *t) {
  static const int32_t starts[TRIAL_SEQUENCES + 1] = {0, 2, 3, 9, 47, INT32_MAX};
  int32_t *data;
  squall_value *places = trial_integers(t, "places", 2, &data);
  for (int32_t row = 0, run = 0; row < t->rows->capacity; row++) {
    run += row == starts[run + 1];
    *data++ = run * 2 % TRIAL_SEQUENCES;
    *data++ = row - starts[run];
  }
  return places;
}

static inline squall_value *trial_state(trial *t, const char *name, int64_t columns) {
  return squall_buffer(t->g, name, SQUALL_BUFFER(.role = SQUALL_STATE, .rows = TRIAL_SEQUENCES, .columns = columns));
}

// One with everything that fuses, and one with nothing.
static inline void add_convolutions(trial *t, squall_value *places, int64_t columns) {
  squall_graph *g = t->g;
  squall_value *all = trial_floats(t, "all", 3 * columns + 1, 1, NULL), *x = squall_slice(g, all, 1, columns);
  squall_value *y =
      squall_convolve(g, "full", squall_multiply(g, "product", x, squall_slice(g, all, columns + 1, columns)),
                      SQUALL_CONVOLVE(.state = trial_state(t, "full_state", 3 * columns), .places = places,
                                      .weight = trial_vector(t, "four", 4 * columns, 0.2F),
                                      .bias = trial_vector(t, "bias", columns, 0)));
  y = squall_activate(g, "activated", y, SQUALL_SILU);
  squall_output(g, squall_multiply(g, "gated", y, squall_slice(g, all, 2 * columns + 1, columns)));
  squall_output(g, squall_convolve(g, "shift", x,
                                   SQUALL_CONVOLVE(.state = trial_state(t, "shift_state", columns), .places = places,
                                                   .weight = trial_vector(t, "two", 2 * columns, 0))));
}

typedef struct {
  int64_t heads, head_size, groups, size;
  bool by_column;
  bool full; // with a bias, a skip and a gate
} scan_sizes;

static inline void add_scan(trial *t, const char *name, squall_value *places, scan_sizes s) {
  squall_graph *g = t->g;
  const int64_t columns = s.heads * s.head_size, width = s.groups * s.size,
                rates = s.heads * (s.by_column ? s.size : 1);
  squall_graph_enter(g, name);
  float *values;
  squall_value *all = trial_floats(t, "all", 2 * columns + 2 * width, 1, NULL);
  squall_scan_options o = {sizeof o,
                           trial_state(t, "state", columns * s.size),
                           places,
                           trial_floats(t, "steps", s.heads, 6, NULL),
                           .rates = squall_constant(g, "rates", rates, &values),
                           .b = squall_slice(g, all, 2 * columns, width),
                           .c = squall_slice(g, all, 2 * columns + width, width)};
  for (int64_t i = 0; i < rates; i++) values[i] = -0.01F - (float)(i * 7 % 11) * 0.2F;
  if (s.full) o.step_bias = trial_vector(t, "bias", s.heads, -1), o.skip = trial_vector(t, "skip", s.heads, 1);
  squall_value *y = squall_scan(g, "scanned", squall_slice(g, all, 0, columns), &o);
  squall_output(g, s.full ? squall_glu(g, "gated", squall_slice(g, all, columns, columns), y, SQUALL_SILU) : y);
  squall_graph_leave(g);
}

#endif
