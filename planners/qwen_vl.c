// The text sides of Qwen's vision models: Qwen2 and Qwen3, with multi-axis rope. Images come as a batch's embeddings.
#include "planners/registry.h"

enum { MOST_DEEP_LAYERS = 64 };

#define FFN SQUALL_FFN(.activation = SQUALL_SILU)

static squall_value *qwen2_layer(squall_planner *p, squall_value *x) {
  return squall_decoder_layer(
      p, x, SQUALL_RMS_NORM,
      SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES, .qkv_bias = SQUALL_REQUIRED, .window = sq_qwen_window(p)), FFN);
}

static squall_value *plan_qwen2(squall_planner *p) { return squall_decoder(p, qwen2_layer, SQUALL_RMS_NORM); }

// DeepStack: an embedding has a further set of features for each of the first layers.
static int32_t deep_layers(squall_planner *p) {
  const int32_t listed = squall_key_counts(p, "vision_config.deepstack_visual_indexes", MOST_DEEP_LAYERS, NULL);
  return squall_key_count(p, "n_deepstack_layers", listed);
}

static squall_value *qwen3_layer(squall_planner *p, squall_value *x) {
  const squall_presence bias = squall_key_flag(p, "attention_bias", false) ? SQUALL_REQUIRED : SQUALL_ABSENT;
  squall_value *h = squall_self_attention(p, squall_rms_norm(p, "attn_norm", x),
                                          SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES, .qk_norm = SQUALL_RMS_NORM,
                                                                .qkv_bias = bias, .output_bias = bias));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_rms_norm(p, "ffn_norm", x);
  if (squall_key_count(p, "expert_count", 0) && squall_tensor_exists(p, "ffn_gate_inp.weight"))
    x = squall_moe(p, h, SQUALL_MOE(.residual = x, .activation = SQUALL_SILU, .normalize = true));
  else
    x = squall_residual(p, "ffn_residual", x, squall_ffn(p, h, FFN));

  const int64_t width = squall_columns(x), layer = squall_planner_layer(p);
  squall_value *given = squall_planner_embedding_input(p, width);
  if (!given || layer >= deep_layers(p)) return x;
  return squall_residual(p, "deepstack", x, squall_slice(squall_planner_graph(p), given, (layer + 1) * width, width));
}

static squall_value *plan_qwen3(squall_planner *p) {
  squall_planner_embedding_input(p, (1 + (int64_t)deep_layers(p)) * squall_key_size(p, "embedding_length", 0));
  return squall_decoder(p, qwen3_layer, SQUALL_RMS_NORM);
}

static const char *const vision[] = {"visual.*", "model.visual.*", NULL};

static const squall_alias experts[] = {
    {"ffn_gate_exps", "model.layers.*.mlp.experts.gate_up_proj", {SQUALL_TRANSPOSE_TO_FIT, SQUALL_FIRST_ROWS}},
    {"ffn_up_exps", "model.layers.*.mlp.experts.gate_up_proj", {SQUALL_TRANSPOSE_TO_FIT, SQUALL_LAST_ROWS}},
    {"ffn_down_exps", "model.layers.*.mlp.experts.down_proj", {SQUALL_TRANSPOSE_TO_FIT}},
    {0},
};

#define TINY                                                                                                           \
  "vocab_size=300 context_length=256 block_count=3 embedding_length=96 feed_forward_length=160 "                       \
  "attention.head_count=4 attention.head_count_kv=2 rope.freq_base=5000.0 attention.layer_norm_rms_epsilon=1e-6 "
#define TINY_3                                                                                                         \
  TINY "attention.key_length=40 attention.value_length=40 rope.dimension_sections=[8,6,6,0] n_deepstack_layers=2 "
#define INTERLEAVED "rope.axes=interleaved rope.dimension_sections=[24,20,20]"

const squall_planner_descriptor sq_qwen2vl_planner = {
    .struct_size = sizeof sq_qwen2vl_planner,
    .architecture = "qwen2vl",
    .description = "Qwen2-VL, Qwen2.5-VL: the text side",
    .plan = plan_qwen2,
    .model_types = (const char *const[]){"qwen2_vl", "qwen2_5_vl", NULL},
    .unused_tensors = vision,
    .shapes = (const squall_shape[]){{"qwen2vl", TINY "rope.dimension_sections=[3,4,5,0]"}, {0}},
    .defaults = "rope.axes=sections rope.dimension_sections=[16,24,24]",
};

const squall_planner_descriptor sq_qwen3vl_planner = {
    .struct_size = sizeof sq_qwen3vl_planner,
    .architecture = "qwen3vl",
    .description = "Qwen3-VL: the text side",
    .plan = plan_qwen3,
    .model_types = (const char *const[]){"qwen3_vl", NULL},
    .unused_tensors = vision,
    .shapes = (const squall_shape[]){{"qwen3vl", TINY_3}, {0}},
    .defaults = INTERLEAVED,
};

const squall_planner_descriptor sq_qwen3vlmoe_planner = {
    .struct_size = sizeof sq_qwen3vlmoe_planner,
    .architecture = "qwen3vlmoe",
    .description = "Qwen3-VL-30B-A3B, Qwen3-VL-235B-A22B: the text side",
    .plan = plan_qwen3,
    .model_types = (const char *const[]){"qwen3_vl_moe", NULL},
    .tensors = experts,
    .unused_tensors = vision,
    .shapes =
        (const squall_shape[]){
            {"qwen3vlmoe", TINY_3 "expert_count=7 expert_used_count=3 expert_feed_forward_length=64"}, {0}},
    .defaults = INTERLEAVED,
};
