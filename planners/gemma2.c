// Gemma 2: norms after both sublayers, a window in every other layer, and soft caps on the scores and the logits.
#include "planners/gemma.h"

// A cap that is missing is the usual one in old GGUF files, but none in a folder, or in a file made from that.
static float usual(squall_planner *p, float cap) {
  return squall_key_flag(p, "states_every_cap", squall_planner_reads_hugging_face(p)) ? 0 : cap;
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  const bool slides = sq_layer_slides_by_period(p, squall_key_size(p, "attention.sliding_window_pattern", 2));
  const int32_t window = squall_key_size(p, "attention.sliding_window", 4096);
  return sq_gemma_sandwich(
      p, x,
      SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES, .window = slides ? window : 0,
                            .scale = sq_gemma_score_scale(p, 46),
                            .soft_cap = squall_key_real(p, "attn_logit_softcapping", usual(p, 50))));
}

static squall_value *plan(squall_planner *p) {
  return sq_gemma_logits(p, squall_layers(p, sq_gemma_embedding(p), layer), usual(p, 30));
}

static const squall_shape shapes[] = {
    {"gemma2", "vocab_size=300 context_length=256 block_count=3 embedding_length=96 feed_forward_length=224 "
               "attention.head_count=4 attention.head_count_kv=2 attention.key_length=40 attention.value_length=40 "
               "attention.sliding_window=19 attn_logit_softcapping=1.5 final_logit_softcapping=3.0 "
               "attention.layer_norm_rms_epsilon=1e-6 optional_tensors=none"},
    {"gemma-2-2b", "vocab_size=256000 context_length=8192 block_count=26 embedding_length=2304 "
                   "feed_forward_length=9216 attention.head_count=8 attention.head_count_kv=4 "
                   "attention.key_length=256 attention.value_length=256 attention.sliding_window=4096 "
                   "attn_logit_softcapping=50.0 final_logit_softcapping=30.0 attention.layer_norm_rms_epsilon=1e-6 "
                   "optional_tensors=none"},
    {0},
};

const squall_planner_descriptor sq_gemma2_planner = {
    .struct_size = sizeof sq_gemma2_planner,
    .architecture = "gemma2",
    .description = "Gemma 2",
    .plan = plan,
    .model_types = (const char *const[]){"gemma2", NULL},
    .keys = sq_gemma_keys,
    .tensors = sq_gemma2_tensors,
    .shapes = shapes,
};
