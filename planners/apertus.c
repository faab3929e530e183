// Apertus: Qwen3's attention, and an ungated network whose activation, xIELU, has learned parameters.
#include "planners/registry.h"

#include <math.h>
#include <stdio.h>

// A folder has these as tensors of one number, and GGUF as keys.
static double parameter(squall_planner *p, const char *name) {
  char key[32];
  snprintf(key, sizeof key, "/xielu.%s", name);
  char tensor[32];
  snprintf(tensor, sizeof tensor, "xielu_%s", name);
  return squall_key_real(p, key, squall_planner_reads_hugging_face(p) ? squall_tensor_number(p, tensor) : NAN);
}

static double softplus(double x) { return fmax(x, 0) + log1p(exp(-fabs(x))); }

// beta * x + positive * max(x, 0)^2 + negative * (e^n - n - 1), where n = min(x, 0). The model keeps n below its
// epsilon, -1e-6, which changes the result by no more than that.
static squall_value *xielu(squall_planner *p, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  const double beta = parameter(p, "beta"), positive = softplus(parameter(p, "alpha_p"));
  const double negative = beta + softplus(parameter(p, "alpha_n")), epsilon = parameter(p, "eps");
  if (fabs(epsilon) > 1e-4)
    return squall_graph_fail(g, SQUALL_UNSUPPORTED, "xielu.eps is %g, and must be within 1e-4 of 0", epsilon);

  float *values;
  squall_value *weights = squall_constant(g, "ffn_activation.weights", 5, &values);
  const double factors[] = {beta, positive, -negative, negative, -negative};
  for (int i = 0; weights && i < 5; i++) values[i] = (float)factors[i];
  squall_value *terms[4] = {x, squall_activate(g, "ffn_squared", x, SQUALL_RELU_SQUARED)};
  terms[2] = squall_scaled_residual(p, "ffn_negative", x, squall_activate(g, "ffn_positive", x, SQUALL_RELU), -1);
  terms[3] = squall_activate(g, "ffn_exponential", terms[2], SQUALL_EXP);
  squall_value *sum =
      squall_mix(g, "ffn_sum", squall_join(g, "ffn_terms", terms, 4, NULL), squall_slice(g, weights, 0, 4), 4);
  return squall_add(g, "ffn_activation", sum, squall_slice(g, weights, 4, 1));
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_self_attention(
      p, squall_rms_norm(p, "attn_norm", x),
      SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .qk_norm = SQUALL_RMS_NORM, .rope = SQUALL_ROPE_HALVES,
                            .rope_factors = SQUALL_OPTIONAL, .output_bias = SQUALL_OPTIONAL));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_rms_norm(p, "ffn_norm", x);
  h = xielu(p, squall_linear(p, "ffn_up", h, squall_key_size(p, "feed_forward_length", 0), SQUALL_ABSENT));
  return squall_residual(p, "ffn_residual", x, squall_linear(p, "ffn_down", h, squall_columns(x), SQUALL_ABSENT));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

static const squall_alias tensors[] = {
    {"attn_norm", "model.layers.*.attention_layernorm"},
    {"ffn_norm", "model.layers.*.feedforward_layernorm"},
    {"xielu_alpha_p", "model.layers.*.mlp.act_fn.alpha_p"},
    {"xielu_alpha_n", "model.layers.*.mlp.act_fn.alpha_n"},
    {"xielu_beta", "model.layers.*.mlp.act_fn.beta"},
    {"xielu_eps", "model.layers.*.mlp.act_fn.eps"},
    {0},
};

const squall_planner_descriptor sq_apertus_planner = {
    .struct_size = sizeof sq_apertus_planner,
    .architecture = "apertus",
    .description = "Apertus",
    .plan = plan,
    .model_types = (const char *const[]){"apertus", NULL},
    .tensors = tensors,
    .shapes =
        (const squall_shape[]){
            {"apertus", SQ_TINY_RMS
             "/xielu.alpha_p=[0.2,-0.7] /xielu.alpha_n=[-1.0,0.6] /xielu.beta=[0.5,0.3] /xielu.eps=[-1e-6,-1e-6]"},
            {0}},
    .defaults = "rope.freq_base=12000000.0",
    .gguf_defaults = SQ_GGUF_ROPE,
};
