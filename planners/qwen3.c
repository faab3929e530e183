// Qwen3: Llama with an RMS norm on each query and key head.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  const squall_presence bias = squall_key_flag(p, "attention_bias", false) ? SQUALL_REQUIRED : SQUALL_ABSENT;
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES, .qk_norm = SQUALL_RMS_NORM,
                                                  .qkv_bias = bias, .output_bias = bias, .window = sq_qwen_window(p)));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_rms_norm(p, "ffn_norm", x);
  h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

#define QWEN_3                                                                                                         \
  "vocab_size=151936 context_length=40960 attention.head_count_kv=8 attention.key_length=128 "                         \
  "attention.value_length=128 rope.freq_base=1000000.0 attention.layer_norm_rms_epsilon=1e-6 "

static const squall_shape shapes[] = {
    {"qwen3", "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=224 "
              "attention.head_count=4 attention.head_count_kv=2 attention.key_length=40 attention.value_length=40 "
              "rope.freq_base=5000.0 attention.layer_norm_rms_epsilon=1e-6"},
    {"qwen3-0.6b", QWEN_3 "block_count=28 embedding_length=1024 feed_forward_length=3072 attention.head_count=16 "
                          "optional_tensors=none"},
    {"qwen3-8b", QWEN_3 "block_count=36 embedding_length=4096 feed_forward_length=12288 attention.head_count=32 "
                        "optional_tensors=output.weight"},
    {0},
};

const squall_planner_descriptor sq_qwen3_planner = {
    .struct_size = sizeof sq_qwen3_planner,
    .architecture = "qwen3",
    .description = "Qwen3",
    .plan = plan,
    .model_types = (const char *const[]){"qwen3", NULL},
    .shapes = shapes,
    .rerank_prompt = "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the "
                     "Instruct provided. Note that the answer can only be \"yes\" or \"no\".<|im_end|>\n"
                     "<|im_start|>user\n<Instruct>: {instruction}\n<Query>: {query}\n<Document>: {document}<|im_end|>\n"
                     "<|im_start|>assistant\n<think>\n\n</think>\n\n",
    .rerank_instruction = "Given a web search query, retrieve relevant passages that answer the query",
};
