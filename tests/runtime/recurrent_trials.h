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

typedef struct {
  int64_t heads, key_heads, key_size, value_size;
} matrix_sizes;

// Tiled heads come with a bias.
static inline void add_delta_rule(trial *t, const char *name, squall_value *places, matrix_sizes s, bool tiled) {
  squall_graph *g = t->g;
  const int64_t keys = s.key_heads * s.key_size, values = s.heads * s.value_size;
  squall_graph_enter(g, name);
  float *rates;
  squall_value *all = trial_floats(t, "all", 2 * keys + values + 1, 1, NULL),
               *gates = trial_floats(t, "gates", 2 * s.heads, 2, NULL);
  const squall_delta_rule_options o = {sizeof o,
                                       trial_state(t, "state", values * s.key_size),
                                       places,
                                       squall_slice(g, gates, s.heads, s.heads),
                                       squall_slice(g, gates, 0, s.heads),
                                       squall_constant(g, "rates", s.heads, &rates),
                                       tiled ? trial_vector(t, "bias", s.heads, -1) : NULL,
                                       tiled};
  for (int64_t i = 0; i < s.heads; i++) rates[i] = -0.01F - (float)i * 0.3F;
  squall_output(g, squall_delta_rule(g, "read", squall_slice(g, all, 1, keys), squall_slice(g, all, 1 + keys, keys),
                                     squall_slice(g, all, 1 + 2 * keys, values), &o));
  squall_graph_leave(g);
}

typedef enum { PLAIN_GLA, LIKE_RWKV_6, LIKE_RWKV_7 } linear_form;

static inline void add_linear_attention(trial *t, const char *name, squall_value *places, matrix_sizes s,
                                        linear_form form) {
  squall_graph *g = t->g;
  const int64_t keys = s.heads * s.key_size, values = s.heads * s.value_size;
  squall_graph_enter(g, name);
  float *decays;
  squall_value *all = trial_floats(t, "all", 2 * keys + values, 1, NULL);
  squall_linear_attention_options o = {sizeof o, trial_state(t, "state", values * s.key_size), places,
                                       trial_floats(t, "decays", keys, 0.5F, &decays),
                                       .reads_first = form == LIKE_RWKV_6};
  for (int64_t i = 0; i < t->rows->capacity * keys; i++) decays[i] = 1 / (1 + decays[i] * decays[i]);
  if (form != PLAIN_GLA) o.bonus = trial_vector(t, "bonus", keys, 0);
  if (form == LIKE_RWKV_7) {
    o.probes = trial_floats(t, "probes", keys, 0.1F, NULL);
    o.erasures = squall_slice(g, trial_floats(t, "erasures", keys + 1, 0.1F, NULL), 1, keys);
  }
  squall_output(g, squall_linear_attention(g, "read", squall_slice(g, all, 0, keys), squall_slice(g, all, keys, keys),
                                           squall_slice(g, all, 2 * keys, values), &o));
  squall_graph_leave(g);
}

#endif
