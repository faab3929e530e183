// GLM-4.5 to 4.7: partial rope, and DeepSeek V3's experts.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  const bool norm = squall_tensor_exists(p, "attn_q_norm.weight");
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL,
                                                  .qk_norm = norm ? SQUALL_RMS_NORM : SQUALL_NO_NORM,
                                                  .rope = SQUALL_ROPE_HALVES));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_rms_norm(p, "post_attention_norm", x);
  return squall_moe_or_ffn(
      p, h,
      SQUALL_MOE(.residual = x, .activation = SQUALL_SILU, .sigmoid = true, .selection_bias = SQUALL_REQUIRED,
                 .grouped = true,
                 .normalize = squall_key_flag(p, "expert_weights_norm", squall_planner_reads_hugging_face(p)),
                 .shared = true));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

const squall_planner_descriptor sq_glm4moe_planner = {
    .struct_size = sizeof sq_glm4moe_planner,
    .architecture = "glm4moe",
    .description = "GLM-4.5, GLM-4.5-Air, GLM-4.6 and GLM-4.7",
    .plan = plan,
    .model_types = (const char *const[]){"glm4_moe", NULL},
    .shapes = (const squall_shape[]){{"glm4moe", SQ_TINY_EXPERTS
                                      "block_count=3 leading_dense_block_count=1 attention.key_length=24 "
                                      "attention.value_length=24 rope.dimension_count=12 expert_feed_forward_length=32 "
                                      "expert_shared_count=2 expert_weights_norm=true expert_weights_scale=2.5"},
                                     {0}},
    .tensors = (const squall_alias[]){{"post_attention_norm", "model.layers.*.post_attention_layernorm"}, {0}},
    .defaults = "rope.dimension_fraction=0.5",
};
