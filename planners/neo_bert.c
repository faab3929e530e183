// NeoBERT: Llama's layer in both directions, with fused matrices.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  return squall_decoder_layer(p, x, SQUALL_RMS_NORM,
                              SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED, .rope = SQUALL_ROPE_ADJACENT),
                              SQUALL_FFN(.activation = SQUALL_SILU, .gate_in_up = true));
}

static squall_value *plan(squall_planner *p) {
  return squall_rms_norm(p, "enc.output_norm", squall_layers(p, squall_embedding(p), layer));
}

static const squall_shape shapes[] = {
    {"neo-bert", "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 "
                 "attention.head_count=4 attention.layer_norm_rms_epsilon=1e-5 attention.causal=false pooling_type=2 "
                 "optional_tensors=cls.weight,cls.bias,cls.output.weight,cls.output.bias"},
    {0},
};

const squall_planner_descriptor sq_neo_bert_planner = {
    .struct_size = sizeof sq_neo_bert_planner,
    .architecture = "neo-bert",
    .description = "NeoBERT",
    .plan = plan,
    .shapes = shapes,
    .defaults = "attention.causal=false",
    .encoder = true,
};
