// WavTokenizer's decoder: from a code to a frame of a spectrum, by convolutions that see both ways.
// Whatever crosses tokens is attention with equal scores: over one neighbour for a tap, and over all for a mean.
#include "planners/blocks/parts.h"
#include "planners/registry.h"

#include <math.h>

static squall_value *attend(squall_planner *p, const char *name, squall_value *q, squall_value *k, squall_value *v,
                            squall_attention_options o) {
  squall_graph *g = squall_planner_graph(p);
  const squall_pages *pages = squall_planner_pages(p, 0);
  char cache[SQ_NAME_BYTES];
  const int32_t key_size = (int32_t)squall_columns(k), value_size = (int32_t)squall_columns(v);
  snprintf(cache, sizeof cache, "cache_%dx%d", key_size, value_size);
  if (!(o.cache = squall_graph_find(g, cache)))
    o.cache =
        squall_cache(g, cache,
                     SQUALL_CACHE(.pages = pages->count, .heads = 1, .key_size = key_size, .value_size = value_size,
                                  .key_type = SQUALL_CACHE_F32, .value_type = SQUALL_CACHE_F32));
  o.struct_size = sizeof o, o.pages = pages->table;
  o.places = squall_planner_step(p)->places, o.lengths = squall_planner_step(p)->lengths;
  return squall_attention(g, name, q, k, v, &o);
}

static squall_value *average(squall_planner *p, const char *name, squall_value *x, int64_t heads,
                             squall_attention_options o) {
  squall_graph *g = squall_planner_graph(p);
  squall_value *zeros = squall_scale(g, SUFFIXED(name, "_zeros"), squall_slice(g, x, 0, heads), 0);
  return attend(p, name, zeros, squall_slice(g, zeros, 0, 1), x, o);
}

// The `taps` tokens around each, side by side, with zeros past the ends.
static squall_value *neighbours(squall_planner *p, const char *name, squall_value *x, int32_t taps) {
  squall_attention_options o = {.window = taps / 2 + 1, .bias_by_head = true, .bias_by_distance = true};
  float *mask;
  o.bias = squall_constant(squall_planner_graph(p), SUFFIXED(name, ".mask"), (int64_t)taps * taps, &mask);
  for (int32_t i = 0; o.bias && i < taps * taps; i++) mask[i] = i % (taps + 1) ? -INFINITY : 0;
  return average(p, SUFFIXED(name, "_neighbours"), x, taps, o);
}

// Column c of the result is column c / count + c % count * stride.
static squall_value *spread(squall_planner *p, const char *name, squall_value *x, int64_t columns, int64_t count,
                            int64_t stride) {
  squall_graph *g = squall_planner_graph(p);
  float *values;
  squall_value *order = squall_constant(g, SUFFIXED(name, ".order"), columns, &values);
  for (int64_t c = 0; order && c < columns; c++) {
    const int64_t column = c / count + c % count * stride;
    values[c] = (float)column;
  }
  return squall_join(g, name, &x, 1, order);
}

static squall_value *add_bias(squall_planner *p, const char *name, squall_value *x) {
  return squall_add(squall_planner_graph(p), SUFFIXED(name, "_bias"), x,
                    squall_vectors(p, SUFFIXED(name, ".bias"), squall_columns(x), 1));
}

static squall_value *convolution(squall_planner *p, const char *name, squall_value *x, int64_t outputs, int32_t taps) {
  const int64_t inputs = squall_columns(x);
  if (taps > 1) x = spread(p, SUFFIXED(name, "_taps"), neighbours(p, name, x, taps), inputs * taps, taps, inputs);
  return add_bias(p, name,
                  squall_matmul(squall_planner_graph(p), name, x,
                                squall_tensor_filters(p, SUFFIXED(name, ".weight"), outputs, inputs, taps)));
}

static squall_value *depthwise_convolution(squall_planner *p, const char *name, squall_value *x, int32_t taps) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t width = squall_columns(x);
  float *filters, *ones;
  squall_value *weight = squall_constant(g, SUFFIXED(name, ".weight"), width * taps, &filters);
  if (weight) squall_tensor_floats(p, SUFFIXED(name, ".weight"), (int64_t[]){width, 1, taps, 0}, filters);
  weight = spread(p, SUFFIXED(name, "_filters"), weight, width * taps, width, taps);
  squall_value *sum = squall_constant(g, SUFFIXED(name, ".ones"), taps, &ones);
  for (int32_t i = 0; sum && i < taps; i++) ones[i] = 1;
  x = squall_multiply(g, SUFFIXED(name, "_products"), neighbours(p, name, x, taps), weight);
  return add_bias(p, name, squall_mix(g, name, x, sum, taps));
}

// For each column, the mean of its group over all tokens.
static squall_value *group_mean(squall_planner *p, const char *name, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t width = squall_columns(x), groups = squall_key_size(p, "attention.group_norm_groups", 0),
                size = width / groups;
  if (width % groups) return squall_graph_fail(g, SQUALL_BAD_FILE, "attention.group_norm_groups must divide the width");
  float *shares;
  squall_value *weights = squall_constant(g, SUFFIXED(name, ".shares"), groups * width, &shares);
  for (int64_t c = 0; weights && c < width; c++) shares[c / size * width + c] = 1 / (float)size;
  x = average(p, name, squall_mix(g, SUFFIXED(name, "_groups"), x, weights, width), 1, (squall_attention_options){0});
  return spread(p, SUFFIXED(name, "_spread"), x, width, size, 0);
}

static squall_value *group_norm(squall_planner *p, const char *name, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  x = squall_scaled_residual(p, SUFFIXED(name, "_centered"), x, group_mean(p, SUFFIXED(name, "_mean"), x), -1);
  squall_value *variance =
      group_mean(p, SUFFIXED(name, "_variance"), squall_multiply(g, SUFFIXED(name, "_squares"), x, x));
  float *value;
  squall_value *epsilon = squall_constant(g, SUFFIXED(name, ".epsilon"), 1, &value);
  if (epsilon) *value = squall_key_real(p, "attention.group_norm_epsilon", NAN);
  x = squall_glu(g, SUFFIXED(name, "_scaled"), squall_add(g, SUFFIXED(name, "_raised"), variance, epsilon), x,
                 SQUALL_RSQRT);
  return add_bias(p, name,
                  squall_multiply(g, name, x, squall_vectors(p, SUFFIXED(name, ".weight"), squall_columns(x), 1)));
}

static squall_value *residual_block(squall_planner *p, const char *block, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  squall_value *h =
      squall_activate(g, SUFFIXED(block, ".activation1"), group_norm(p, SUFFIXED(block, ".norm1"), x), SQUALL_SILU);
  h = group_norm(p, SUFFIXED(block, ".norm2"), convolution(p, SUFFIXED(block, ".conv1"), h, squall_columns(x), 3));
  h = convolution(p, SUFFIXED(block, ".conv2"), squall_activate(g, SUFFIXED(block, ".activation2"), h, SQUALL_SILU),
                  squall_columns(x), 3);
  return squall_residual(p, SUFFIXED(block, ".residual"), x, h);
}

static squall_value *attention_block(squall_planner *p, squall_value *x) {
  const int64_t width = squall_columns(x);
  squall_value *h = group_norm(p, "posnet.2.attn_norm", x);
  squall_value *q = convolution(p, "posnet.2.attn_q", h, width, 1), *k = convolution(p, "posnet.2.attn_k", h, width, 1);
  h = attend(p, "posnet.2.attention", q, k, convolution(p, "posnet.2.attn_v", h, width, 1),
             (squall_attention_options){0});
  return squall_residual(p, "posnet.2.residual", x, convolution(p, "posnet.2.attn_output", h, width, 1));
}

static squall_value *convnext_block(squall_planner *p, int32_t index, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  char block[32];
  snprintf(block, sizeof block, "convnext.%d", index);
  squall_value *h =
      squall_layer_norm(p, SUFFIXED(block, ".norm"), depthwise_convolution(p, SUFFIXED(block, ".dw"), x, 7));
  h = squall_linear(p, SUFFIXED(block, ".pw1"), h, squall_key_size(p, "feed_forward_length", 0), SQUALL_REQUIRED);
  h = squall_linear(p, SUFFIXED(block, ".pw2"), squall_activate(g, SUFFIXED(block, ".activation"), h, SQUALL_GELU),
                    squall_columns(x), SQUALL_REQUIRED);
  h = squall_multiply(g, SUFFIXED(block, ".gamma"), h,
                      squall_vectors(p, SUFFIXED(block, ".gamma.weight"), 0, squall_columns(x)));
  return squall_residual(p, SUFFIXED(block, ".residual"), x, h);
}

static squall_value *plan(squall_planner *p) {
  squall_graph *g = squall_planner_graph(p);
  if (squall_key_size(p, "posnet.block_count", 6) != 6)
    squall_graph_fail(g, SQUALL_UNSUPPORTED, "posnet.block_count must be 6");
  const int64_t codes = squall_key_size(p, "vocab_size", (int32_t)squall_tensor_rows(p, "token_embd.weight"));
  squall_value *x = squall_tensor_matrix(p, "token_embd.weight", codes, squall_key_size(p, "features_length", 0));
  x = squall_gather(g, "embedding", x, squall_planner_step(p)->tokens);
  x = convolution(p, "conv1d", x, squall_key_size(p, "posnet.embedding_length", 0), 7);
  x = attention_block(p, residual_block(p, "posnet.1", residual_block(p, "posnet.0", x)));
  x = group_norm(p, "posnet.5.attn_norm", residual_block(p, "posnet.4", residual_block(p, "posnet.3", x)));

  x = squall_layer_norm(p, "token_embd_norm", x);
  for (int32_t i = 0; i < squall_key_size(p, "convnext.block_count", 0) && !squall_graph_failed(g); i++)
    x = convnext_block(p, i, x);
  x = squall_layer_norm(p, "output_norm", squall_gather(g, "output_rows", x, squall_planner_step(p)->outputs));
  return squall_linear(p, "output", x, squall_key_size(p, "embedding_length", 0), SQUALL_REQUIRED);
}

const squall_planner_descriptor sq_wavtokenizer_dec_planner = {
    .struct_size = sizeof sq_wavtokenizer_dec_planner,
    .architecture = "wavtokenizer-dec",
    .description = "WavTokenizer's decoder, from codes to sound",
    .plan = plan,
    .shapes =
        (const squall_shape[]){
            {"wavtokenizer-dec", SQ_TINY_LAYER_NORM
             "block_count=6 embedding_length=66 features_length=64 attention.head_count=1 attention.head_count_kv=1 "
             "posnet.embedding_length=96 posnet.block_count=6 convnext.embedding_length=96 convnext.block_count=2 "
             "attention.group_norm_epsilon=1e-6 attention.group_norm_groups=8 attention.causal=false "
             "optional_tensors=token_embd_norm.bias,output_norm.bias,convnext.0.norm.bias,convnext.1.norm.bias"},
            {0}},
    .defaults = "attention.causal=false",
    .encoder = true,
};
