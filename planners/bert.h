// What BERT's relatives share. It is defined in bert.c.
#ifndef SQ_PLANNERS_BERT_H
#define SQ_PLANNERS_BERT_H

#include "planners/registry.h"

// Adds each token's row of token_types, if the model has that, and applies token_embd_norm.
squall_value *sq_bert_typed(squall_planner *p, squall_value *x);

// The two halves of a layer, each with a LayerNorm after its residual. `change` is the feed-forward network's.
squall_value *sq_bert_attention(squall_planner *p, squall_value *x, squall_self_attention_options options);
squall_value *sq_bert_layer_output(squall_planner *p, squall_value *x, squall_value *change);
squall_value *sq_bert_ffn(squall_planner *p, squall_value *x);

// The heads of other tasks, and stored positions.
extern const char *const sq_bert_unused_tensors[];

#define SQ_BERT_DEFAULTS "attention.causal=false attention.layer_norm_epsilon=1e-12 "
// The tiny model, up to the end of its list of optional tensors.
#define SQ_TINY_BERT                                                                                                   \
  "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 "                       \
  "attention.head_count=6 attention.layer_norm_epsilon=1e-5 attention.causal=false pooling_type=1 "                    \
  "optional_tensors=token_types.weight,token_embd_norm.bias,attn_output_norm.bias,layer_output_norm.bias"
#define SQ_BERT_BIASES ",attn_q.bias,attn_k.bias,attn_v.bias,attn_output.bias,ffn_up.bias,ffn_down.bias"

#endif
