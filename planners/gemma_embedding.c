// EmbeddingGemma: Gemma 3 in both directions. A sliding layer sees half its window each way.
#include "planners/gemma.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  const int32_t span = squall_sliding_window(p, 6, 0);
  return sq_gemma_sandwich(p, x,
                           SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES, .qk_norm = SQUALL_RMS_NORM,
                                                 .window = span ? span / 2 + 1 : 0,
                                                 .rope_unscaled_base = span ? sq_gemma_sliding_base(p) : 0,
                                                 .scale = sq_gemma_score_scale(p, 0)));
}

static squall_value *plan(squall_planner *p) {
  squall_tensor_skip(p, "output.weight");
  return squall_rms_norm(p, "output_norm", squall_layers(p, sq_gemma_embedding(p), layer));
}

static const squall_shape shapes[] = {
    {"gemma-embedding",
     "vocab_size=300 context_length=256 block_count=7 embedding_length=64 feed_forward_length=96 "
     "attention.head_count=4 attention.head_count_kv=2 attention.key_length=24 attention.value_length=24 "
     "attention.sliding_window=38 rope.freq_base=300.0 attention.layer_norm_rms_epsilon=1e-6 pooling_type=1 "
     "dense_2_feat_in=64 dense_2_feat_out=160 dense_3_feat_in=160 dense_3_feat_out=64 optional_tensors=none"},
    {0},
};

const squall_planner_descriptor sq_gemma_embedding_planner = {
    .struct_size = sizeof sq_gemma_embedding_planner,
    .architecture = "gemma-embedding",
    .description = "EmbeddingGemma",
    .plan = plan,
    .model_types = (const char *const[]){"gemma3_text", NULL},
    .keys = sq_gemma_keys,
    .tensors = sq_gemma2_tensors,
    .shapes = shapes,
    .defaults = "attention.causal=false attention.sliding_window=4096 rope.freq_base=1000000.0 "
                "attention.layer_norm_rms_epsilon=1e-6",
    .folder_mark = "use_bidirectional_attention",
    .encoder = true,
};
