// A plug-in with kernels of its own: a model that has a short causal convolution in place of attention.
//
//   y[token, column] = sum over taps of weight[tap, column] * x[token - tap, column]
//
// Earlier tokens may belong to earlier steps, so each layer keeps its x in a state buffer. That buffer follows the
// engine's pages for a window of the taps, so it stays small, and several sequences and rewinding need no more code.
#include <squall/blocks.h>
#include <squall/kernel.h>
#include <squall/plugin.h>

#include <string.h>

#include "shortconv.cl.h"

#define BUILD_OPTIONS "-DPAGE_TOKENS=16"
_Static_assert(SQUALL_PAGE_TOKENS == 16, "the kernels are built for pages of 16 tokens");

// The twins do on the CPU what the kernels do on a device, with the same arguments. ROWS is x, or y.
enum { PLACES, PAGES, SEQUENCE_PAGES, HISTORY, ROWS, WEIGHT, TYPE, TAPS };

typedef struct {
  int32_t sequence, index;
} place;

static float *history_row(const squall_twin_call *call, place token, int32_t back) {
  const squall_twin_argument *arguments = call->arguments;
  const int32_t *pages = (int32_t *)arguments[PAGES].buffer + token.sequence * arguments[SEQUENCE_PAGES].integer;
  const int32_t index = token.index - back;
  const size_t row = (size_t)pages[index / SQUALL_PAGE_TOKENS] * SQUALL_PAGE_TOKENS + index % SQUALL_PAGE_TOKENS;
  return (float *)arguments[HISTORY].buffer + row * call->global_size[0];
}

static void store_twin(const squall_twin_call *call) {
  const size_t columns = call->global_size[0], tokens = call->global_size[1];
  const place *places = call->arguments[PLACES].buffer;
  const float *x = call->arguments[ROWS].buffer;
  for (size_t token = 0; token < tokens; token++)
    memcpy(history_row(call, places[token], 0), x + token * columns, columns * sizeof *x);
}

static void conv_twin(const squall_twin_call *call) {
  enum { CHUNK = 256 }; // columns that are unpacked at once
  const squall_twin_argument *arguments = call->arguments;
  const size_t columns = call->global_size[0], tokens = call->global_size[1];
  const place *places = arguments[PLACES].buffer;
  float *y = memset(arguments[ROWS].buffer, 0, tokens * columns * sizeof *y), weight[CHUNK];

  for (int32_t tap = 0; tap < arguments[TAPS].integer; tap++) {
    for (size_t first = 0; first < columns; first += CHUNK) {
      const size_t count = columns - first < CHUNK ? columns - first : CHUNK;
      squall_unpack((squall_type)arguments[TYPE].integer, arguments[WEIGHT].buffer, tap * columns + first, count,
                    weight);
      for (size_t token = 0; token < tokens; token++) {
        if (tap > places[token].index) continue;
        const float *x = history_row(call, places[token], tap) + first;
        for (size_t i = 0; i < count; i++) y[token * columns + first + i] += weight[i] * x[i];
      }
    }
  }
}

static squall_value *convolve(squall_planner *p, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  const squall_step *step = squall_planner_step(p);
  const int32_t taps = squall_key_size(p, "conv.taps", 0);
  const squall_pages *pages = squall_planner_pages(p, taps);
  const int64_t columns = squall_columns(x), sequence_pages = squall_columns(pages->table);

  squall_value *weight = squall_tensor_matrix(p, "conv_taps.weight", taps, columns);
  squall_value *history = squall_buffer(
      g, "history",
      SQUALL_BUFFER(.role = SQUALL_STATE, .rows = (int64_t)pages->count * SQUALL_PAGE_TOKENS, .columns = columns));
  squall_value *y = squall_scratch(g, "conv", x, SQUALL_F32, columns);

  // Two tasks, so that all of a step's tokens are stored before any is read.
  squall_kernel(
      g, "conv_store",
      SQUALL_KERNEL(.source = shortconv_cl, .source_name = "shortconv.cl", .build_options = BUILD_OPTIONS,
                    .twin = store_twin, .global_size = {(size_t)columns, 1}, .extent = squall_value_extent(x),
                    SQUALL_ARGUMENTS(SQUALL_READ(step->places), SQUALL_READ(pages->table), SQUALL_INT(sequence_pages),
                                     SQUALL_READ_WRITE(history), SQUALL_READ(x))));
  return squall_kernel(
      g, "conv",
      SQUALL_KERNEL(.source = shortconv_cl, .source_name = "shortconv.cl", .build_options = BUILD_OPTIONS,
                    .twin = conv_twin, .global_size = {(size_t)columns, 1}, .extent = squall_value_extent(x),
                    SQUALL_ARGUMENTS(SQUALL_READ(step->places), SQUALL_READ(pages->table), SQUALL_INT(sequence_pages),
                                     SQUALL_READ(history), SQUALL_WRITE(y), SQUALL_READ(weight),
                                     SQUALL_INT(squall_value_type(weight)), SQUALL_INT(taps))));
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  x = squall_residual(p, "conv_residual", x, convolve(p, squall_rms_norm(p, "conv_norm", x)));
  squall_value *h = squall_ffn(p, squall_rms_norm(p, "ffn_norm", x), SQUALL_FFN(.activation = SQUALL_SILU));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  squall_value *x = squall_layers(p, squall_embedding(p), layer);
  return squall_logits(p, squall_rms_norm(p, "output_norm", x), SQUALL_ABSENT);
}

static const squall_shape shapes[] = {
    {"shortconv", "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 "
                  "conv.taps=4 attention.layer_norm_rms_epsilon=1e-5"},
    {0},
};

static const squall_planner_descriptor shortconv = {
    .struct_size = sizeof shortconv,
    .architecture = "shortconv",
    .description = "A short causal convolution in place of attention",
    .plan = plan,
    .shapes = shapes,
};

SQUALL_PLUGIN(&shortconv)
