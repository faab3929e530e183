// Grok 1 and 2: scaled embeddings and logits, capped scores, and norms before and after each sublayer. Grok 2 has a
// dense network beside its experts.
#include "planners/registry.h"

#include <math.h>

static squall_value *feed_forward(squall_planner *p, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  squall_value *h = squall_moe(p, x,
                               SQUALL_MOE(.activation = SQUALL_GELU_TANH, .normalize = true,
                                          .width = squall_key_size(p, "feed_forward_length", 0)));
  if (!squall_tensor_exists(p, "ffn_up.weight")) return h;
  h = squall_add(g, "ffn_sum", h, squall_ffn(p, x, SQUALL_FFN(.activation = SQUALL_GELU_TANH)));
  return squall_scale(g, "ffn_scaled", h, (float)M_SQRT1_2);
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES,
                                                  .scale = squall_key_real(p, "attention.output_scale", NAN),
                                                  .soft_cap = squall_key_real(p, "attn_logit_softcapping", NAN)));
  x = squall_residual(p, "attn_residual", x, squall_rms_norm(p, "attn_output_norm", h));

  h = feed_forward(p, squall_rms_norm(p, "ffn_norm", x));
  return squall_residual(p, "ffn_residual", x, squall_rms_norm(p, "post_ffw_norm", h));
}

static squall_value *plan(squall_planner *p) {
  squall_graph *g = squall_planner_graph(p);
  squall_value *x =
      squall_scale(g, "embedding_scaled", squall_embedding(p), squall_key_real(p, "embedding_scale", NAN));
  x = squall_logits(p, squall_rms_norm(p, "output_norm", squall_layers(p, x, layer)), SQUALL_ABSENT);
  x = squall_scale(g, "output_scaled", x, squall_key_real(p, "logit_scale", NAN));
  const float cap = squall_key_real(p, "final_logit_softcapping", 0);
  return cap != 0 ? squall_soft_cap(g, "output_cap", x, cap) : x;
}

const squall_planner_descriptor sq_grok_planner = {
    .struct_size = sizeof sq_grok_planner,
    .architecture = "grok",
    .description = "Grok 1 and 2",
    .plan = plan,
    .shapes =
        (const squall_shape[]){{"grok", SQ_TINY_EXPERTS
                                "expert_feed_forward_length=64 embedding_scale=7.0 logit_scale=0.7 "
                                "attention.output_scale=0.3 attn_logit_softcapping=2.0 final_logit_softcapping=3.0"},
                               {0}},
    // The files of Grok 1 record none of these.
    .defaults =
        "embedding_scale=78.38367176906169 logit_scale=0.5773502691896257 attention.output_scale=0.08838834764831845 "
        "attn_logit_softcapping=30.0 rope.scaling.yarn_beta_fast=8.0",
    .older_tensors = (const squall_alias[]){{"post_ffw_norm", "blk.*.layer_output_norm"}, {0}},
};
