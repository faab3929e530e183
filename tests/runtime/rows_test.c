// Conformance of the kernels that work along rows: norms, element-wise tasks and arg-max.
#include "tests/support/trial.h"

#include <math.h>

static void norms(squall_device *device) {
  enum { GROUP = 179, COLUMNS = 3 * GROUP };
  trial t = trial_begin();
  float *data;
  squall_value *x = squall_slice(t.g, trial_floats(&t, "x", COLUMNS + 1, 1e5F, &data), 1, COLUMNS);
  for (int i = 0; i < TRIAL_ROWS * (COLUMNS + 1); i++) data[i] += 2e5F;
  squall_value *weight = trial_vector(&t, "weight", COLUMNS, 1), *bias = trial_vector(&t, "bias", COLUMNS, 0);
  squall_output(t.g, squall_norm(t.g, "rms", x, SQUALL_NORM(.weight = weight, .epsilon = 1e9F)));
  squall_output(t.g, squall_norm(t.g, "heads", x, SQUALL_NORM(.weight = weight, .group = GROUP)));
  squall_output(
      t.g, squall_norm(t.g, "layer", x, SQUALL_NORM(.weight = weight, .bias = bias, .group = GROUP, .centered = true)));
  trial_end(&t, device, 1e-11);
}
ON_EVERY_VARIANT(norms, norms)

static void elementwise(squall_device *device) {
  enum { COLUMNS = 4096 + 13 };
  trial t = trial_begin();
  float *data;
  squall_value *both = trial_floats(&t, "x", (int64_t)2 * COLUMNS, 4, &data);
  data[0] = -1e4F, data[2 * COLUMNS + 1] = 200, data[2] = -88.5F;
  squall_value *a = squall_slice(t.g, both, 0, COLUMNS), *b = squall_slice(t.g, both, COLUMNS, COLUMNS);
  squall_output(t.g, squall_add(t.g, "sum", a, b));
  squall_output(t.g, squall_add(t.g, "biased", b, trial_vector(&t, "bias", COLUMNS, 0)));
  squall_output(t.g, squall_glu(t.g, "glu", a, b, SQUALL_SILU));
  squall_output(t.g, squall_activate(t.g, "squared", a, SQUALL_RELU_SQUARED));
  squall_output(t.g, squall_multiply(t.g, "product", a, b));
  squall_output(t.g, squall_multiply(t.g, "by_column", a, squall_slice(t.g, b, 5, 1)));
  squall_output(t.g, squall_add(t.g, "with_column", a, squall_slice(t.g, b, 7, 1)));
  squall_output(t.g, squall_scale(t.g, "scaled", b, -0.3F));
  squall_output(t.g, squall_clamp(t.g, "clamped", a, 2.5F));
  squall_output(t.g, squall_soft_cap(t.g, "capped", a, 5));
  squall_output(t.g, squall_soft_cap(t.g, "hardly_capped", a, 1e8F));
  for (squall_activation kind = SQUALL_RELU; kind <= SQUALL_SOFTPLUS; kind++)
    squall_output(t.g, squall_glu(t.g, (char[]){(char)('a' + kind), '\0'}, a, b, kind));
  squall_output(t.g, squall_activate(t.g, "exponential", b, SQUALL_EXP));
  squall_output(t.g, squall_activate(t.g, "root",
                                     squall_activate(t.g, "positive", squall_graph_find(t.g, "clamped"), SQUALL_EXP),
                                     SQUALL_RSQRT));
  trial_end(&t, device, 1e-12);
}
ON_EVERY_VARIANT(elementwise, elementwise)

static void regrouping(squall_device *device) {
  enum { PART = 4096 + 3, ORDERED = 300 };
  trial t = trial_begin();
  squall_value *x = trial_floats(&t, "x", (int64_t)3 * PART, 1, NULL), *w = trial_floats(&t, "w", 7, 1, NULL);
  squall_value *mixed = squall_mix(t.g, "mixed", x, squall_slice(t.g, w, 1, 6), 3);
  squall_output(t.g, squall_add(t.g, "residual", squall_slice(t.g, x, 2, (int64_t)2 * PART), mixed));
  squall_output(t.g, squall_mix(t.g, "fixed", w, trial_vector(&t, "weights", 21, 0), 7));

  float *order;
  squall_value *columns = squall_constant(t.g, "order", ORDERED, &order);
  for (int i = 0; i < ORDERED; i++) order[i] = (float)(i * 7 % 69);
  squall_value *values[] = {squall_slice(t.g, x, 9, 50), w, squall_slice(t.g, w, 2, 1), squall_slice(t.g, x, 1, 11)};
  squall_output(t.g, squall_join(t.g, "ordered", values, 4, columns));
  squall_output(t.g, squall_join(t.g, "joined", (squall_value *[]){w, x}, 2, NULL));
  squall_output(t.g, squall_statistic(t.g, "statistic", w, SQUALL_STATISTIC(.mean = 0.5F, .deviation = 2, .rms = 3)));
  trial_end(&t, device, 1e-11);
}
ON_EVERY_VARIANT(regrouping, regrouping)

static void argmax(squall_device *device) {
  enum { COLUMNS = 1301 };
  trial t = trial_begin();
  float *data;
  squall_value *x = trial_floats(&t, "x", COLUMNS, 1, &data);
  float(*rows)[COLUMNS] = (void *)data;
  for (int i = 0; i < COLUMNS; i++) rows[0][i] -= 100, rows[6][i] = 2; // all below zero; all equal
  rows[1][1200] = rows[1][700] = rows[1][701] = 50;                    // a tie goes to the first
  rows[2][COLUMNS - 1] = 50;
  rows[3][COLUMNS - 1] = NAN;
  rows[4][17] = INFINITY;
  rows[5][600] = -INFINITY;
  squall_output(t.g, squall_argmax(t.g, "best", x));
  trial_end(&t, device, 0);
}
ON_EVERY_VARIANT(argmax, argmax)

static void top_k(squall_device *device) {
  enum { COLUMNS = 2 * 4096 + 5 };
  trial t = trial_begin();
  float *data;
  squall_value *x = trial_floats(&t, "x", COLUMNS, 1, &data);
  float(*rows)[COLUMNS] = (void *)data;
  for (int i = 0; i < COLUMNS; i++)
    rows[0][i] = roundf(rows[0][i]) - 100, rows[2][i] = 2; // ties, within spans and across them
  rows[1][COLUMNS - 1] = 50;
  rows[3][9] = NAN;
  squall_output(t.g, squall_top_k(t.g, "long", x, 11));
  squall_output(t.g, squall_top_k(t.g, "short", squall_slice(t.g, x, 20, 11), 11));
  trial_end(&t, device, 0);
}
ON_EVERY_VARIANT(top_k, top_k)
