// Gemma 3: Gemma 2 with QK norm in place of capped scores, and five sliding layers to each that sees everything.
#include "planners/gemma.h"

// A GGUF file without a window has no sliding layers.
static int32_t layer_window(squall_planner *p) {
  const int32_t window =
      squall_key_count(p, "attention.sliding_window", squall_planner_reads_hugging_face(p) ? 4096 : 0);
  return sq_layer_slides_by_period(p, squall_key_size(p, "attention.sliding_window_pattern", 6)) ? window : 0;
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  const int32_t window = layer_window(p);
  return sq_gemma_sandwich(p, x,
                           SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES, .qk_norm = SQUALL_RMS_NORM,
                                                 .window = window,
                                                 .rope_unscaled_base = window ? sq_gemma_sliding_base(p) : 0,
                                                 .scale = sq_gemma_score_scale(p, 62)));
}

static squall_value *plan(squall_planner *p) {
  return sq_gemma_logits(p, squall_layers(p, sq_gemma_embedding(p), layer), 0);
}

#define GEMMA_3                                                                                                        \
  "attention.key_length=256 attention.value_length=256 rope.freq_base=1000000.0 "                                      \
  "attention.layer_norm_rms_epsilon=1e-6 "

static const squall_shape shapes[] = {
    {"gemma3", "vocab_size=300 context_length=256 block_count=7 embedding_length=64 feed_forward_length=96 "
               "attention.head_count=4 attention.head_count_kv=2 attention.key_length=24 attention.value_length=24 "
               "attention.sliding_window=19 rope.freq_base=300.0 rope.scaling.type=linear rope.scaling.factor=8.0 "
               "attention.layer_norm_rms_epsilon=1e-6 optional_tensors=none"},
    {"gemma-3-1b", GEMMA_3 "vocab_size=262144 context_length=32768 block_count=26 embedding_length=1152 "
                           "feed_forward_length=6912 attention.head_count=4 attention.head_count_kv=1 "
                           "attention.sliding_window=512 optional_tensors=none"},
    {"gemma-3-4b", GEMMA_3 "vocab_size=262144 context_length=131072 block_count=34 embedding_length=2560 "
                           "feed_forward_length=10240 attention.head_count=8 attention.head_count_kv=4 "
                           "attention.sliding_window=1024 rope.scaling.type=linear rope.scaling.factor=8.0 "
                           "optional_tensors=none"},
    {0},
};

const squall_planner_descriptor sq_gemma3_planner = {
    .struct_size = sizeof sq_gemma3_planner,
    .architecture = "gemma3",
    .description = "Gemma 3, for text",
    .plan = plan,
    .model_types = (const char *const[]){"gemma3_text", "gemma3", NULL},
    .keys = sq_gemma_keys,
    .tensors = sq_gemma2_tensors,
    .unused_tensors = sq_gemma_unused_tensors,
    .shapes = shapes,
    // A multimodal folder states only what differs from these.
    .defaults = GEMMA_3 "context_length=131072 block_count=26 embedding_length=2304 feed_forward_length=9216 "
                        "attention.head_count=8 attention.head_count_kv=4",
};
