// Mamba and Mamba-2: every layer is one mixer, with no attention and no feed-forward network.
#include "planners/mamba.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

squall_value *sq_bare_rms_norm(squall_planner *p, const char *name, squall_value *x) {
  char task[64];
  snprintf(task, sizeof task, "%s_applied", name);
  return squall_norm(squall_planner_graph(p), task, x,
                     SQUALL_NORM(.weight = squall_vectors(p, name, 0, squall_columns(x)),
                                 .epsilon = squall_key_real(p, "attention.layer_norm_rms_epsilon", NAN)));
}

static squall_value *mamba_layer(squall_planner *p, squall_value *x) {
  return squall_residual(p, "ssm_residual", x, squall_mamba(p, squall_rms_norm(p, "attn_norm", x), false));
}

static squall_value *mamba2_layer(squall_planner *p, squall_value *x) {
  return squall_residual(p, "ssm_residual", x, squall_mamba2(p, squall_rms_norm(p, "attn_norm", x), SQUALL_REQUIRED));
}

static squall_value *plan(squall_planner *p, squall_layer_fn *layer) {
  const char *activation = squall_key_text(p, "hidden_act", "silu");
  if (strcmp(activation, "silu") == 0) return squall_decoder(p, layer, SQUALL_RMS_NORM);
  return squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED,
                           "hidden_act is %s, and this architecture has silu", activation);
}

static squall_value *plan_mamba(squall_planner *p) {
  if (squall_planner_reads_hugging_face(p) && squall_key_holds(p, "ssm.dt_b_c_epsilon"))
    squall_key_derive(p, "ssm.dt_b_c_rms=true");
  return plan(p, mamba_layer);
}

static squall_value *plan_mamba2(squall_planner *p) { return plan(p, mamba2_layer); }

static const squall_alias keys[] = {
    {"attention.layer_norm_rms_epsilon", "layer_norm_epsilon"},
    {"ssm.conv_kernel", "conv_kernel"},
    {"ssm.state_size", "state_size"},
    {"ssm.group_count", "n_groups"},
    {"ssm.time_step_rank", "num_heads"},
    {"ssm.time_step_rank", "time_step_rank"},
    {"ssm.projection_bias", "use_bias"},
    {"ssm.dt_b_c_epsilon", "mixer_rms_eps"},
    {0},
};

static const squall_alias tensors[] = {SQ_BACKBONE_TENSORS, {0}};

#define UNLIMITED "context_length=1048576 "
#define MAMBA_2                                                                                                        \
  UNLIMITED "vocab_size=50288 ssm.conv_kernel=4 ssm.state_size=128 ssm.group_count=1 "                                 \
            "attention.layer_norm_rms_epsilon=1e-5 optional_tensors=ssm_conv1d.bias "

const squall_planner_descriptor sq_mamba_planner = {
    .struct_size = sizeof sq_mamba_planner,
    .architecture = "mamba",
    .description = "Mamba, Falcon Mamba",
    .plan = plan_mamba,
    .model_types = (const char *const[]){"mamba", "falcon_mamba", NULL},
    .keys = keys,
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"mamba", SQ_TINY_MAMBA}, {0}},
    .defaults = UNLIMITED,
};

// Some builds of llama.cpp read the mixer's heads from attention.head_count.
static const squall_shape mamba2_shapes[] = {
    {"mamba2", SQ_TINY_MAMBA2},
    {"mamba2-370m",
     MAMBA_2 "block_count=48 embedding_length=1024 ssm.inner_size=2048 ssm.time_step_rank=32 attention.head_count=32"},
    {"mamba2-1.3b",
     MAMBA_2 "block_count=48 embedding_length=2048 ssm.inner_size=4096 ssm.time_step_rank=64 attention.head_count=64"},
    {0},
};

const squall_planner_descriptor sq_mamba2_planner = {
    .struct_size = sizeof sq_mamba2_planner,
    .architecture = "mamba2",
    .description = "Mamba-2, Codestral Mamba",
    .plan = plan_mamba2,
    .model_types = (const char *const[]){"mamba2", NULL},
    .keys = keys,
    .tensors = tensors,
    .shapes = mamba2_shapes,
    .defaults = UNLIMITED,
};
