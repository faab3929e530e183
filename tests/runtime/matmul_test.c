// Conformance of matmul and row gather: each weight layout, and each task that fuses with a matmul.
#include "base/blocks_scalar.h"
#include "tests/support/trial.h"

#include <math.h>

// Rounding the input to 8 bits costs about 3e-5.
#define FLOAT_TOLERANCE 1e-11
#define QUANTIZED_TOLERANCE 2e-4

static void three_types(squall_device *device, const squall_type *types, int64_t columns, double tolerance,
                        trial_programs programs) {
  trial t = trial_begin();
  t.programs = programs;
  float *data;
  // The input is a slice, and some of its rows are beyond what a half can hold.
  squall_value *x = squall_slice(t.g, trial_floats(&t, "x", columns + 3, 1, &data), 3, columns);
  for (int64_t i = 0; i < columns + 3; i++) data[i] *= 1e6F, data[9 * (columns + 3) + i] *= 1e-12F;
  data[5 * (columns + 3) + 40] = NAN;

  const int64_t rows[] = {70, 17, 131};
  squall_value *weights[3];
  for (int i = 0; i < 3; i++)
    weights[i] = trial_matrix(&t, (char[]){(char)('a' + i), '\0'}, types[i], rows[i], columns);
  squall_output(t.g, squall_matmul_stacked(t.g, "product", x, weights, 3));
  trial_end(&t, device, tolerance);
}

static const squall_type floats[] = {SQUALL_F32, SQUALL_F16, SQUALL_BF16};
static const squall_type quantized[] = {SQUALL_Q4_0, SQUALL_Q8_0, SQUALL_Q6_K};

// Both are wider than one slab of the GPU shape.
static void float_weights(squall_device *device) {
  three_types(device, floats, 4096 + 77, FLOAT_TOLERANCE, NOT_FEW_ROWS);
}
static void quantized_weights(squall_device *device) {
  three_types(device, quantized, 4096 + 256, QUANTIZED_TOLERANCE, NOT_FEW_ROWS);
}
ON_EVERY_VARIANT(float_weights, float_weights)
ON_EVERY_VARIANT(quantized_weights, quantized_weights)
VARIANT(float_weights, clblast, float_weights, false, .id = "opencl", .gemm = "clblast")

// Only a prompt uses the matrix instructions. Q6_K asks the most of a lane layout, with a scale for each half chunk.
static void narrow_quantized(squall_device *device) {
  const squall_type one_layout[] = {SQUALL_Q6_K, SQUALL_Q6_K, SQUALL_Q6_K};
  three_types(device, testing_fully() ? quantized : one_layout, 256, QUANTIZED_TOLERANCE, ONLY_PROMPT);
}
ON_EMULATIONS(quantized_weights, narrow_quantized, true)

// Compiles are slow, so without --full OpenCL takes only the first stack.
static size_t stack_count(const squall_device *device) {
  squall_device_info info = {sizeof info};
  squall_device_describe(device, &info);
  return testing_fully() || strncmp(info.id, "opencl", 6) != 0 ? TRIAL_STACKS : 1;
}

static void other_types(squall_device *device) {
  for (size_t i = 0; i < stack_count(device); i++)
    three_types(device, trial_stacks[i], 768, QUANTIZED_TOLERANCE, ALL_PROGRAMS);
}
ON_EVERY_VARIANT(other_types, other_types)

static void minimums(squall_device *device) {
  for (size_t i = 0; i < 2; i++) three_types(device, trial_stacks[i], 256, QUANTIZED_TOLERANCE, ALL_PROGRAMS);
}
ON_EMULATIONS(minimums, minimums, false)

static void mixed_weights(squall_device *device) {
  three_types(device, (squall_type[]){SQUALL_Q4_0, SQUALL_F16, SQUALL_Q8_0}, 96, QUANTIZED_TOLERANCE, ALL_PROGRAMS);
}
ON_NATIVE_VARIANTS(mixed_weights, mixed_weights)
ON_OPENCL_VARIANTS(mixed_weights, mixed_weights, false)

// The largest levels of both sides, all of one sign, would overflow sums that were kept too long in 16 bits.
static void extreme_stack(squall_device *device, const squall_type *types) {
  enum { COLUMNS = 256 };
  trial t = trial_begin();
  t.programs = NOT_FEW_ROWS;
  float *data;
  squall_value *x = trial_floats(&t, "x", COLUMNS, 1, &data), *weights[3];
  for (int i = 0; i < TRIAL_ROWS * COLUMNS; i++) data[i] = i / COLUMNS % 2 ? -1 : 1;
  uint8_t blocks[3][2 * COLUMNS];
  for (int i = 0; i < 3; i++) {
    const sq_block_format format = sq_format_of((int)types[i]);
    const uint16_t scales[] = {sq_float_to_half(0.5F), sq_float_to_half(0.5F)};
    memset(blocks[i], types[i] == SQUALL_Q8_0 ? 0x80 : types[i] == SQUALL_MXFP4 ? 0x77 : 0xff, sizeof blocks[i]);
    if (types[i] == SQUALL_Q8_0) memset(blocks[i], 0x7f, 100); // both ends of a signed byte
    for (size_t at = 0; format.scale_at >= 0 && at < sq_type_bytes(types[i], COLUMNS); at += (size_t)format.bytes)
      memcpy(blocks[i] + at + format.scale_at, scales, format.has_minimums ? 4 : 2);
    weights[i] =
        squall_buffer(t.g, sq_type(types[i])->name,
                      SQUALL_BUFFER(.role = SQUALL_WEIGHT, .type = types[i], .columns = COLUMNS, .data = blocks[i]));
  }
  squall_output(t.g, squall_matmul_stacked(t.g, "product", x, weights, 3));
  trial_end(&t, device, 1e-10);
}

static void extreme_levels(squall_device *device) {
  extreme_stack(device, quantized);
  if (stack_count(device) > 1) extreme_stack(device, (squall_type[]){SQUALL_Q5_0, SQUALL_Q5_K, SQUALL_MXFP4});
}
ON_EVERY_VARIANT(extreme_levels, extreme_levels)

static void fused_layer(squall_device *device, squall_type type, int64_t width, int64_t hidden, bool centered,
                        double tolerance) {
  trial t = trial_begin();
  t.programs = NOT_FEW_ROWS; // the planners' tests run whole layers with a few rows
  squall_graph *g = t.g;
  squall_value *x = trial_floats(&t, "x", width, 3, NULL);
  squall_value *h =
      squall_norm(g, "norm", x,
                  SQUALL_NORM(.weight = trial_vector(&t, "gain", width, 1), .epsilon = 0.5F, .centered = centered,
                              .bias = centered ? trial_vector(&t, "shift", width, 0) : NULL));
  squall_value *weights[] = {trial_matrix(&t, "gate", type, hidden, width),
                             trial_matrix(&t, "up", type, hidden, width)};
  h = squall_add(g, "bias", squall_matmul_stacked(g, "both", h, weights, 2), trial_vector(&t, "biases", 2 * hidden, 0));
  h = squall_glu(g, "glu", squall_slice(g, h, 0, hidden), squall_slice(g, h, hidden, hidden), SQUALL_SILU);
  squall_output(g, h);
  h = squall_matmul(g, "down", h, trial_matrix(&t, "down.weight", type, width, hidden));
  if (centered) h = squall_activate(g, "activation", h, SQUALL_RELU_SQUARED);
  squall_output(g, centered ? squall_add(g, "residual", h, x) : squall_add(g, "residual", x, h));
  trial_end(&t, device, tolerance);
}

static void fused_float(squall_device *device) { fused_layer(device, SQUALL_F16, 83, 139, true, FLOAT_TOLERANCE); }
static void fused_quantized(squall_device *device) { fused_layer(device, SQUALL_Q4_0, 160, 96, false, 1e-3); }
ON_EVERY_VARIANT(fused_float, fused_float)
ON_EVERY_VARIANT(fused_quantized, fused_quantized)
ON_EMULATIONS(fused_quantized, fused_quantized, false)

static void gather(squall_device *device) {
  enum { TABLE_ROWS = 37 };
  trial t = trial_begin();
  int32_t *data;
  squall_value *indices = trial_integers(&t, "indices", 1, &data);
  for (int i = 0; i < TRIAL_ROWS; i++) data[i] = (i * 11 + 20) % (TABLE_ROWS + 2) - 1; // some lie outside the table
  for (int i = 0; i < 6; i++) {
    const squall_type type = i < 3 ? floats[i] : quantized[i - 3];
    squall_graph_enter(t.g, sq_type(type)->name);
    squall_output(t.g,
                  squall_gather(t.g, "rows", trial_matrix(&t, "table", type, TABLE_ROWS, i < 3 ? 45 : 512), indices));
    squall_graph_leave(t.g);
  }
  for (size_t i = 0; i < (stack_count(device) > 1 ? 3 * TRIAL_STACKS - 2 : 1); i++) {
    const squall_type type = trial_stacks[i / 3][i % 3];
    squall_graph_enter(t.g, sq_type(type)->name);
    squall_output(t.g, squall_gather(t.g, "rows", trial_matrix(&t, "table", type, TABLE_ROWS, 512), indices));
    squall_graph_leave(t.g);
  }
  squall_value *first = trial_integers(&t, "first", 1, &data);
  for (int i = 0; i < TRIAL_ROWS; i++) data[i] = i / 2;
  squall_output(t.g, squall_gather(t.g, "plain", squall_slice(t.g, trial_floats(&t, "x", 50, 1, NULL), 3, 45), first));
  trial_end(&t, device, 1e-14);
}
ON_EVERY_VARIANT(gather, gather)
