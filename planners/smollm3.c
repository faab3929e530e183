// SmolLM3: Llama without rope in every fourth layer.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  const bool usually = (squall_planner_layer(p) + 1) % squall_key_size(p, "no_rope_layer_interval", 4) != 0;
  const bool turns = squall_key_count(p, "no_rope_layers", usually) != 0; // despite its name
  const bool slides = squall_key_flag(p, "use_sliding_window", false) && sq_layer_slides(p, !turns);
  return squall_decoder_layer(
      p, x, SQUALL_RMS_NORM,
      SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .no_rope = !turns, .rope = SQUALL_ROPE_ADJACENT,
                            .window = slides ? squall_key_count(p, "attention.sliding_window", 0) : 0,
                            .output_bias = SQUALL_OPTIONAL),
      SQUALL_FFN(.activation = SQUALL_SILU, .bias = SQUALL_OPTIONAL));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

const squall_planner_descriptor sq_smollm3_planner = {
    .struct_size = sizeof sq_smollm3_planner,
    .architecture = "smollm3",
    .description = "SmolLM3",
    .plan = plan,
    .model_types = (const char *const[]){"smollm3", NULL},
    .tensors = sq_interleaved_tensors,
    .shapes = (const squall_shape[]){{"smollm3", SQ_TINY_RMS "block_count=5 " SQ_TINY_QKV_BIASES}, {0}},
    .defaults = "rope.freq_base=2000000.0",
    .gguf_defaults = SQ_GGUF_ROPE,
};
