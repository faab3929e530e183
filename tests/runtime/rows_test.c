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
  trial_end(&t, device, 1e-12);
}
ON_EVERY_VARIANT(elementwise, elementwise)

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
