// Conformance of routing, and of the products with stacks of matrices.
#include "runtime/executor.h"
#include "tests/support/trial.h"

#include <math.h>

static squall_value *stack(trial *t, const char *name, squall_type type, int64_t count, int64_t rows, int64_t columns) {
  squall_value *weight = trial_matrix(t, name, type, count * rows, columns);
  weight->buffer->matrices = count;
  return weight;
}

static void routing(squall_device *device) {
  trial t = trial_begin();
  float *data;
  squall_value *logits = trial_floats(&t, "logits", 601, 2, &data), *some = squall_slice(t.g, logits, 1, 60);
  for (int i = 0; i < 601; i++) data[601 + i] = roundf(data[601 + i]); // ties
  squall_value *bias = trial_vector(&t, "bias", 60, 0);
  const squall_route_options *const options[] = {
      SQUALL_ROUTE(.count = 4),
      SQUALL_ROUTE(.count = 3, .margin = 0.3F),
      SQUALL_ROUTE(.count = 60, .normalize = true, .bias = bias, .scales = trial_vector(&t, "scales", 60, 1)),
      SQUALL_ROUTE(.count = 6, .groups = 6, .kept_groups = 2, .scale = 16),
      SQUALL_ROUTE(.count = 8, .sigmoid = true, .bias = bias, .groups = 10, .kept_groups = 3, .group_best = 2,
                   .normalize = true, .scale = 2.5F),
  };
  for (size_t i = 0; i <= SQ_COUNT(options); i++) {
    squall_graph_enter(t.g, (char[]){(char)('a' + i), '\0'});
    squall_value *routes = i < SQ_COUNT(options) ? squall_route(t.g, "routes", some, options[i])
                                                 : squall_route(t.g, "routes", logits, SQUALL_ROUTE(.count = 1));
    // The weights alone too, since the experts' numbers are far larger.
    squall_output(t.g, squall_scale(t.g, "weights", squall_slice(t.g, routes, 0, squall_columns(routes) / 2), 1));
    squall_output(t.g, routes);
    squall_graph_leave(t.g);
  }
  trial_end(&t, device, 1e-11);
}
ON_EVERY_VARIANT(routing, routing)

typedef struct {
  squall_type gate, up, down;
  int64_t experts, choices, width, hidden;
  bool biased;
} layer;

// A whole layer, with an expert that most rows choose and one that none does.
static void run_layer(squall_device *device, layer l, double tolerance) {
  trial t = trial_begin();
  squall_graph *g = t.g;
  float *data;
  squall_value *x = trial_floats(&t, "x", l.width, 1, NULL), *logits = trial_floats(&t, "logits", l.experts, 1, &data);
  for (int64_t row = 0; row < TRIAL_ROWS && l.experts > 1; row++)
    data[row * l.experts] -= 9, data[(row + 1) * l.experts - 1] += 3;

  squall_value *routes =
      squall_route(g, "routes", logits, SQUALL_ROUTE(.count = (int32_t)l.choices, .sigmoid = l.experts == 1));
  squall_value *h = squall_matmul_experts(
      g, "gate_up", x,
      SQUALL_EXPERTS(.routes = routes, .weight = stack(&t, "gates", l.gate, l.experts, l.hidden, l.width),
                     .second = stack(&t, "ups", l.up, l.experts, l.hidden, l.width),
                     .bias = l.biased ? trial_vector(&t, "biases", 2 * l.experts * l.hidden, 0) : NULL));
  const int64_t half = l.choices * l.hidden;
  h = squall_glu(g, "glu", squall_slice(g, h, 0, half), squall_slice(g, h, half, half),
                 l.biased ? SQUALL_CLAMPED_SILU : SQUALL_SILU);
  h = squall_matmul_experts(
      g, "down", h,
      SQUALL_EXPERTS(.routes = routes, .weight = stack(&t, "downs", l.down, l.experts, l.width, l.hidden),
                     .bias = l.biased ? trial_vector(&t, "down_biases", l.experts * l.width, 0) : NULL));
  h = squall_mix(g, "mix", h, squall_slice(g, routes, 0, l.choices), l.choices);
  squall_output(g, l.biased ? h : squall_add(g, "residual", trial_floats(&t, "other", l.width, 0.1F, NULL), h));
  trial_end(&t, device, tolerance);
}

static void quantized(squall_device *device) {
  run_layer(device, (layer){SQUALL_Q4_0, SQUALL_Q4_0, SQUALL_Q4_0, 7, 3, 96, 160}, 1e-3);
}
ON_EVERY_VARIANT(quantized_experts, quantized)
ON_EMULATIONS(quantized_experts, quantized, false)

static void biased(squall_device *device) {
  run_layer(device, (layer){SQUALL_F16, SQUALL_F32, SQUALL_F16, 5, 2, 45, 37, true}, 1e-11);
}
ON_NATIVE_VARIANTS(biased_experts, biased)
ON_OPENCL_VARIANTS(biased_experts, biased, false)

// Stacks are split between experts, and a lone matrix between rows.
static void split(squall_device *device) {
  device->target.largest_buffer = 520 << 10;
  run_layer(device, (layer){SQUALL_F32, SQUALL_F32, SQUALL_F32, 5, 2, 250, 200, true}, 1e-11);
  run_layer(device, (layer){SQUALL_F32, SQUALL_F32, SQUALL_F32, 1, 1, 400, 410, true}, 1e-11);
}
ON_NATIVE_VARIANTS(split_experts, split)
ON_OPENCL_VARIANTS(split_experts, split, false)

// Routes can come from the host, with numbers that are no expert's.
static void by_head_and_by_hand(squall_device *device) {
  trial t = trial_begin();
  squall_value *x = trial_floats(&t, "x", 5 * 40 + 1, 1, NULL), *weights = stack(&t, "stack", SQUALL_F16, 5, 21, 33);
  squall_output(t.g, squall_matmul_heads(t.g, "heads", squall_slice(t.g, x, 1, (int64_t)5 * 40), weights));
  float *data;
  squall_value *routes = trial_floats(&t, "routes", 4, 5, &data);
  data[2] = NAN, data[3] = 1e30F;
  squall_output(t.g, squall_matmul_experts(t.g, "chosen", squall_slice(t.g, x, 2, 33),
                                           SQUALL_EXPERTS(.routes = routes, .weight = weights)));
  trial_end(&t, device, 1e-11);
}
ON_NATIVE_VARIANTS(by_head, by_head_and_by_hand)
ON_OPENCL_VARIANTS(by_head, by_head_and_by_hand, true)

// On a GPU the first product also writes the norm, for the other reader.
static void shared_norm(squall_device *device) {
  trial t = trial_begin();
  squall_value *h = squall_norm(t.g, "norm", trial_floats(&t, "x", 70, 3, NULL),
                                SQUALL_NORM(.weight = trial_vector(&t, "gain", 70, 1)));
  squall_output(t.g, squall_matmul(t.g, "product", h, trial_matrix(&t, "weight", SQUALL_F16, 40, 70)));
  squall_output(t.g, squall_scale(t.g, "other", h, 2));
  trial_end(&t, device, 1e-11);
}
ON_NATIVE_VARIANTS(shared_norm, shared_norm)
ON_OPENCL_VARIANTS(shared_norm, shared_norm, false)
