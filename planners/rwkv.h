// What the RWKV models share. The functions are defined in rwkv.c.
#ifndef SQ_PLANNERS_RWKV_H
#define SQ_PLANNERS_RWKV_H

#include "planners/registry.h"

#define SQ_TINY_RWKV SQ_TINY "block_count=3 attention.head_count=0 attention.head_count_kv=0 wkv.head_size=32 "
// The hybrids take Qwen2's norms and network.
#define SQ_TINY_RWKV_QWEN SQ_TINY_RWKV "token_shift_count=1 attention.layer_norm_rms_epsilon=1e-5 "

// A tensor of the shares of the token before: `count` rows as wide as x, which GGUF has as [count, 1, 1, width].
// NULL in place of its name stands for the token before less the token itself.
typedef struct {
  const char *tensor;
  int64_t count;
} sq_rwkv_shares;

// x with each group of `size` columns `count` times over.
squall_value *sq_rwkv_repeat(squall_planner *p, const char *name, squall_value *x, int64_t size, int64_t count);
// Mixes each token with the one before. `copies` has a copy of it for each row of the shares.
squall_value *sq_rwkv_shift(squall_planner *p, const char *name, squall_value *copies, const sq_rwkv_shares *shares,
                            size_t count);
// The maps name1 and name2, through `rank` columns; with an activation between them, unless it is NULL.
squall_value *sq_rwkv_low_rank(squall_planner *p, const char *name, squall_value *x, int64_t rank,
                               const squall_activation *activation);
// The task time_mix_ln: a LayerNorm of each head.
squall_value *sq_rwkv_head_norm(squall_planner *p, squall_value *x);

// RWKV's own layer, whose channel mix may be gated; and the hybrids'.
squall_value *sq_rwkv_layer(squall_planner *p, squall_value *x, squall_layer_fn *time_mix, bool gated);
squall_value *sq_rwkv_qwen_layer(squall_planner *p, squall_value *x, squall_layer_fn *time_mix);
// A decoder with LayerNorms, of its embedding too.
squall_value *sq_rwkv_decoder(squall_planner *p, squall_layer_fn *layer);

#endif
