// Gemma 3n: Gemma 3's layer with a low-rank branch (LAuReL), an embedding of its own, and a sparse gate. Several
// residual streams lie side by side, and only the first goes through a layer; AltUp (Baykal et al., 2023) predicts all
// of them before it, and corrects them after. The last layers have no cache of their own.
#include "planners/gemma.h"

#include <math.h>

enum { SLIDING_PERIOD = 5, USUAL_CACHED_LAYERS = 20, USUAL_SPARSE_LAYERS = 10 };

typedef struct {
  squall_planner *p;
  squall_graph *g;
  int32_t layers, streams, width;
  int32_t last_cached[2]; // the latest layer with a cache, by whether it slides
} model;

static squall_value *stream(const model *m, squall_value *x, int32_t first, int32_t count) {
  return squall_slice(m->g, x, (int64_t)first * m->width, (int64_t)count * m->width);
}

// A row of zeros, but for `value` in every `step`th column from the `first`.
static squall_value *pattern(const model *m, const char *name, int64_t columns, int64_t first, int64_t step,
                             float value) {
  float *values;
  squall_value *row = squall_constant(m->g, name, columns, &values);
  for (int64_t i = first; row && i < columns; i += step) values[i] = value;
  return row;
}

// The first stream, and beside it each of the others times its own matrix, brought to the first's magnitude.
static squall_value *project_streams(const model *m, const char *name, const char *tensor, squall_value *first,
                                     squall_value *others) {
  squall_value *stack = squall_tensor_matrices(m->p, tensor, m->streams - 1, m->width, m->width);
  squall_graph_enter(m->g, name);
  others = squall_matmul_heads(m->g, "product", others, stack);
  squall_value *ones = pattern(m, "ones", squall_columns(others), 0, 1, 1);
  others = squall_norm(m->g, "norm", others, SQUALL_NORM(.weight = ones, .epsilon = 1e-12F, .group = m->width));
  others = squall_multiply(m->g, "matched", others, squall_statistic(m->g, "rms", first, SQUALL_STATISTIC(.rms = 1)));
  squall_value *all = squall_join(m->g, "streams", (squall_value *[]){first, others}, 2, NULL);
  squall_graph_leave(m->g);
  return all;
}

// AltUp's coefficients for a stream: `count` of them, of which every `step`th starts from 1.
static squall_value *coefficients(const model *m, const char *name, const char *tensor, squall_value *x, int32_t count,
                                  int32_t step) {
  squall_graph_enter(m->g, name);
  x = sq_gemma_scaled_norm(m->p, "norm", "altup_router_norm.weight", x, m->width, 1 / (float)m->width);
  x = squall_linear(m->p, "altup_router", x, m->streams, SQUALL_ABSENT);
  x = squall_linear(m->p, tensor, squall_activate(m->g, "tanh", x, SQUALL_TANH), count, SQUALL_ABSENT);
  x = squall_add(m->g, "coefficients", x, pattern(m, "ones", count, 0, step, 1));
  squall_graph_leave(m->g);
  return x;
}

static squall_value *predict(const model *m, squall_value *x) {
  squall_value *matrix =
      coefficients(m, "predict", "altup_predict_coef", stream(m, x, 0, 1), m->streams * m->streams, m->streams + 1);
  return squall_mix(m->g, "predicted", x, matrix, m->streams);
}

// Each stream gets its share of the prediction's error.
static squall_value *correct(const model *m, squall_value *predicted, squall_value *actual) {
  squall_value *shares = coefficients(m, "correct", "altup_correct_coef", actual, m->streams, 1);
  squall_value *error =
      squall_add(m->g, "error", actual, squall_scale(m->g, "negated", stream(m, predicted, 0, 1), -1));
  return squall_add(m->g, "corrected", predicted, squall_mix(m->g, "corrections", error, shares, 1));
}

// No task reads these, but llama.cpp wants them in a file. Asking for them gets them into those that Squall writes.
// transformers no longer saves them, and zeros then stand in.
static void keep_idle_tensors(const model *m) {
  const int32_t size = squall_key_size(m->p, "attention.key_length", 0);
  const int64_t rows = (int64_t)squall_key_size(m->p, "attention.head_count_kv", 0) * size;
  if (squall_tensor_exists(m->p, "attn_k.weight")) {
    squall_tensor_matrix(m->p, "attn_k.weight", rows, m->width);
    squall_tensor_matrix(m->p, "attn_v.weight", rows, m->width);
    sq_gemma_vector(m->p, "attn_k_norm.weight", size, size, 1);
  } else {
    squall_tensor_derive(m->p, "attn_k.weight", rows, m->width, NULL);
    squall_tensor_derive(m->p, "attn_v.weight", rows, m->width, NULL);
    squall_tensor_derive(m->p, "attn_k_norm.weight", 1, size, NULL);
  }
}

// How many of the last layers use an earlier one's cache.
static int32_t sharing_layers(const model *m) {
  const int32_t beyond = m->layers > USUAL_CACHED_LAYERS ? m->layers - USUAL_CACHED_LAYERS : 0;
  return squall_key_count(m->p, "attention.shared_kv_layers", squall_planner_reads_hugging_face(m->p) ? 15 : beyond);
}

static squall_value *attention(model *m, squall_value *x) {
  squall_planner *p = m->p;
  const int32_t layer = squall_planner_layer(p);
  const int32_t sharing = sharing_layers(m);
  bool slides = sq_layer_slides_by_period(p, SLIDING_PERIOD);
  if (!squall_planner_reads_hugging_face(p)) slides = squall_key_flag(p, "attention.sliding_window_pattern", slides);
  if (layer < m->layers - sharing)
    m->last_cached[slides] = layer;
  else
    keep_idle_tensors(m);
  if (m->last_cached[slides] < 0)
    return squall_graph_fail(m->g, SQUALL_BAD_FILE,
                             "attention.shared_kv_layers is %d, which leaves layer %d no cache of its kind to share",
                             sharing, layer);
  return squall_self_attention(
      p, x,
      SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES, .qk_norm = SQUALL_RMS_NORM, .value_norm = true, .scale = 1,
                            .window = slides ? squall_key_size(p, "attention.sliding_window", 512) : 0,
                            .rope_unscaled_base = slides ? sq_gemma_sliding_base(p) : 0,
                            .cache_layers_back = layer - m->last_cached[slides]));
}

static squall_value *laurel(const model *m, squall_value *x) {
  const int32_t rank = squall_key_size(m->p, "laurel_rank", (int32_t)squall_tensor_rows(m->p, "laurel_l.weight"));
  squall_value *h = squall_linear(m->p, "laurel_l", x, rank, SQUALL_ABSENT);
  h = squall_linear(m->p, "laurel_r", h, m->width, SQUALL_ABSENT);
  return squall_residual(m->p, "laurel_residual", x, squall_rms_norm(m->p, "laurel_post_norm", h));
}

// The standard deviations below which this share of a normal distribution lies.
static float normal_quantile(double share) {
  double z = 0;
  for (int i = -2; i < 40; i++) z += ldexp(erfc(-z * M_SQRT1_2) / 2 < share ? 1 : -1, -i);
  return (float)z;
}

// By how many standard deviations a gate must exceed its row's mean; -infinity if the layer is not sparse.
// A folder gives the share of gates that should fail.
static float sparsity_cut(const model *m) {
  const bool folder = squall_planner_reads_hugging_face(m->p);
  const bool usually = squall_planner_layer(m->p) < USUAL_SPARSE_LAYERS && (m->layers > USUAL_SPARSE_LAYERS || !folder);
  const float share = squall_key_real(m->p, "activation_sparsity_pattern", usually ? 0.95F : 0);
  if (share >= 1)
    squall_graph_fail(m->g, SQUALL_BAD_FILE, "activation_sparsity_pattern has %g, and must stay below 1", share);
  const float implied = share > 0 ? normal_quantile(share) : -INFINITY;
  const float cut = squall_key_real(m->p, "activation_sparsity_scale", folder ? implied : INFINITY);
  return cut == INFINITY ? implied : cut;
}

static squall_value *ffn(const model *m, squall_value *x) {
  const float cut = sparsity_cut(m);
  if (isinf(cut)) return squall_ffn(m->p, x, SQUALL_FFN(.activation = SQUALL_GELU_TANH));
  const int32_t size = squall_key_size(m->p, "feed_forward_length", 0);
  squall_value *weights[] = {squall_tensor_matrix(m->p, "ffn_gate.weight", size, m->width),
                             squall_tensor_matrix(m->p, "ffn_up.weight", size, m->width)};
  squall_value *both = squall_matmul_stacked(m->g, "ffn_gate_up", x, weights, 2),
               *gate = squall_slice(m->g, both, 0, size);
  squall_value *shift = squall_statistic(m->g, "ffn_cut", gate, SQUALL_STATISTIC(.mean = -1, .deviation = -cut));
  gate = squall_activate(m->g, "ffn_sparse", squall_add(m->g, "ffn_shifted", gate, shift), SQUALL_RELU);
  x = squall_glu(m->g, "ffn_glu", gate, squall_slice(m->g, both, size, size), SQUALL_GELU_TANH);
  return squall_linear(m->p, "ffn_down", x, m->width, SQUALL_ABSENT);
}

// The first stream gates the layer's own input, which then joins the others.
static squall_value *add_layer_input(const model *m, squall_value *x) {
  squall_value *h = stream(m, x, 0, 1);
  squall_value *scale = sq_gemma_vector(m->p, "altup_correct_scale.weight", m->width, m->width, 1);
  if (squall_key_flag(m->p, "altup_correct_scale", true)) h = squall_multiply(m->g, "altup_correct_scale", h, scale);
  h = sq_gemma_gated_layer_input(m->p, h);
  h = squall_mix(m->g, "inp_spread", h, pattern(m, "other_streams", m->streams, 1, 1, 1), 1);
  return squall_residual(m->p, "inp_residual", x, h);
}

static squall_value *layer(model *m, squall_value *streams) {
  squall_planner *p = m->p;
  squall_value *predicted = predict(m, streams), *x = stream(m, predicted, 0, 1);

  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  x = squall_residual(p, "attn_residual", x, squall_rms_norm(p, "post_attention_norm", attention(m, h)));
  x = squall_scale(m->g, "attn_laurel_scaled", squall_add(m->g, "attn_laurel", x, laurel(m, h)), (float)M_SQRT1_2);

  h = ffn(m, squall_rms_norm(p, "ffn_norm", x));
  x = squall_residual(p, "ffn_residual", x, squall_rms_norm(p, "post_ffw_norm", h));
  return add_layer_input(m, correct(m, predicted, x));
}

static squall_value *plan(squall_planner *p) {
  model m = {p, squall_planner_graph(p), .last_cached = {-1, -1}};
  m.layers = squall_key_size(p, "block_count", 0);
  m.width = squall_key_size(p, "embedding_length", 0);
  m.streams = squall_key_size(p, "altup.num_inputs", 4);
  if (m.streams < 2 || m.streams > 64 || squall_key_count(p, "altup.active_idx", 0) != 0)
    return squall_graph_fail(m.g, SQUALL_UNSUPPORTED,
                             "altup.num_inputs must be 2 to 64, and altup.active_idx must be 0");

  squall_value *x = sq_gemma_embedding(p);
  sq_gemma_layer_inputs(p, x, squall_key_size(p, "embedding_length_per_layer_input", 256));
  squall_value *copies = squall_mix(m.g, "copies", x, pattern(&m, "copies.weight", m.streams - 1, 0, 1, 1), 1);
  x = project_streams(&m, "altup_proj", "altup_proj.weight", x, copies);
  for (int32_t i = 0; i < m.layers && !squall_graph_failed(m.g); i++) {
    squall_planner_enter_layer(p, i);
    x = layer(&m, x);
    squall_planner_leave_layer(p);
  }
  x = squall_gather(m.g, "output_rows", x, squall_planner_step(p)->outputs);
  x = project_streams(&m, "altup_unembd_proj", "altup_unembd_proj.weight", stream(&m, x, 0, 1),
                      stream(&m, x, 1, m.streams - 1));
  x = squall_mix(m.g, "mean", x, pattern(&m, "mean.weight", m.streams, 0, 1, 1 / (float)m.streams), m.streams);
  return sq_gemma_logits(p, x, 30);
}

static const squall_alias tensors[] = {
    SQ_GEMMA_LATER_TENSORS,
    {"altup_proj", "model.altup_projections.#"},
    {"altup_unembd_proj", "model.altup_unembed_projections.#"},
    {"altup_router_norm", "model.layers.*.altup.router_norm"},
    {"altup_router", "model.layers.*.altup.modality_router"},
    {"altup_predict_coef", "model.layers.*.altup.prediction_coefs"},
    {"altup_correct_coef", "model.layers.*.altup.correction_coefs"},
    {"altup_correct_scale", "model.layers.*.altup.correct_output_scale"},
    {"laurel_l", "model.layers.*.laurel.linear_left"},
    {"laurel_r", "model.layers.*.laurel.linear_right"},
    {"laurel_post_norm", "model.layers.*.laurel.post_laurel_norm"},
    {0},
};

#define GEMMA_3N                                                                                                       \
  "context_length=32768 embedding_length=2048 attention.head_count=8 attention.head_count_kv=2 "                       \
  "attention.key_length=256 attention.value_length=256 attention.sliding_window=512 rope.freq_base=1000000.0 "         \
  "attention.layer_norm_rms_epsilon=1e-6 "

static const squall_shape shapes[] = {
    {"gemma3n", "vocab_size=300 context_length=256 block_count=25 embedding_length=32 feed_forward_length=256 "
                "attention.head_count=2 attention.head_count_kv=1 attention.key_length=12 attention.value_length=12 "
                "attention.sliding_window=9 rope.freq_base=300.0 laurel_rank=64 attention.layer_norm_rms_epsilon=1e-6 "
                "optional_tensors=attn_k.weight"},
    {"gemma-3n-e2b", GEMMA_3N
     "vocab_size=262400 block_count=30 feed_forward_length=8192 laurel_rank=64 optional_tensors=attn_k.weight"},
    {0},
};

const squall_planner_descriptor sq_gemma3n_planner = {
    .struct_size = sizeof sq_gemma3n_planner,
    .architecture = "gemma3n",
    .description = "Gemma 3n, for text",
    .plan = plan,
    .model_types = (const char *const[]){"gemma3n_text", "gemma3n", NULL},
    .keys = sq_gemma_keys,
    .tensors = tensors,
    .unused_tensors = sq_gemma_unused_tensors,
    .shapes = shapes,
    .defaults = GEMMA_3N "block_count=35 feed_forward_length=16384",
};
