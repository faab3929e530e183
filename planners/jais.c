// Jais: GPT-2's layer with ALiBi and a SiLU gate. Scores are divided by the head's size, and not by its root.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  const float heads = (float)squall_key_size(p, "attention.head_count", 0);
  return squall_decoder_layer(
      p, x, SQUALL_LAYER_NORM,
      SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED, .qkv_bias = SQUALL_REQUIRED, .no_rope = true,
                            .scale = heads / (float)squall_key_size(p, "embedding_length", 0),
                            .alibi = squall_key_real(p, "attention.max_alibi_bias", 0), .output_bias = SQUALL_REQUIRED),
      SQUALL_FFN(.activation = SQUALL_SILU, .bias = SQUALL_REQUIRED));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_LAYER_NORM); }

const squall_planner_descriptor sq_jais_planner = {
    .struct_size = sizeof sq_jais_planner,
    .architecture = "jais",
    .description = "Jais 13B and 30B, the Jais family",
    .plan = plan,
    .shapes =
        (const squall_shape[]){{"jais", SQ_TINY_LAYER_NORM "attention.head_count_kv=6 attention.max_alibi_bias=8.0"},
                               {0}},
};
