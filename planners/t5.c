// T5: an encoder and a decoder that attends to it. Positions are a bias on the scores, by distance.
#include "planners/blocks/parts.h"
#include "planners/registry.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
  squall_planner *p;
  squall_graph *g;
  int32_t heads, size;
  squall_attention_options scores; // of self-attention
} stack;

// Half the buckets are for one distance each, and the others grow evenly on a logarithmic scale.
static int32_t bucket_of(int32_t distance, int32_t buckets, int32_t farthest) {
  const int32_t exact = buckets / 2;
  if (distance < exact) return distance;
  const float share = logf((float)distance / (float)exact) / (float)log((double)farthest / exact);
  return (int32_t)fminf((float)exact + share * (float)(buckets - exact), (float)(buckets - 1));
}

// Only the first layer has the table, unless each has its own, as in UMT5.
static void read_bias(stack *s, bool both_ways) {
  const int32_t buckets = squall_key_size(s->p, "attention.relative_buckets_count", 32),
                each_way = buckets / (1 + both_ways);
  const int32_t farthest = squall_key_size(s->p, "attention.relative_max_distance", 128), span = 2 * farthest + 1;
  if (s->scores.bias && !squall_tensor_exists(s->p, "attn_rel_b.weight")) return;
  if (each_way < 2 || farthest <= each_way / 2)
    squall_graph_fail(s->g, SQUALL_BAD_FILE, "%d buckets do not suit distances up to %d", buckets, farthest);
  float *table, *values;
  if (squall_constant(s->g, "attn_rel_b.weight", (int64_t)buckets * s->heads, &table))
    squall_tensor_vectors(s->p, "attn_rel_b.weight", buckets, s->heads, table);
  s->scores.bias = squall_constant(s->g, "attn_bias", (int64_t)s->heads * span, &values);
  for (int32_t ahead = -farthest; s->scores.bias && ahead <= farthest; ahead++) {
    const int64_t bucket = (both_ways && ahead > 0 ? each_way : 0) + bucket_of(abs(ahead), each_way, farthest);
    for (int64_t head = 0; head < s->heads; head++)
      values[head * span + farthest + ahead] = table[bucket * s->heads + head];
  }
}

static squall_value *cache(const stack *s, const char *name) {
  return squall_cache(s->g, name,
                      SQUALL_CACHE(.pages = squall_planner_pages(s->p, 0)->count, .heads = s->heads,
                                   .key_size = s->size, .value_size = s->size));
}

static squall_value *self_attention(stack *s, squall_value *x, bool both_ways) {
  const int64_t inner = (int64_t)s->heads * s->size;
  const sq_part parts[] = {{"attn_q", inner}, {"attn_k", inner}, {"attn_v", inner}};
  read_bias(s, both_ways);
  if (!both_ways || !s->scores.cache) s->scores.cache = cache(s, "cache");
  squall_value *h = sq_linears(s->p, "qkv", squall_rms_norm(s->p, "attn_norm", x), parts, 3, SQUALL_ABSENT);
  h = squall_attention(s->g, "attention", squall_slice(s->g, h, 0, inner), squall_slice(s->g, h, inner, inner),
                       squall_slice(s->g, h, 2 * inner, inner), &s->scores);
  return squall_residual(s->p, "attn_residual", x, squall_linear(s->p, "attn_o", h, squall_columns(x), SQUALL_ABSENT));
}

// The source's rows store their keys and values by attending to themselves alone, and nothing reads that result.
static squall_value *cross_attention(const stack *s, squall_value *x, squall_value *encoded,
                                     const squall_source_step *source) {
  const int64_t inner = (int64_t)s->heads * s->size;
  const sq_part parts[] = {{"cross_attn_k", inner}, {"cross_attn_v", inner}};
  squall_value *kv = sq_linears(s->p, "cross_kv", encoded, parts, 2, SQUALL_ABSENT),
               *keys = squall_slice(s->g, kv, 0, inner);
  squall_attention_options o = {sizeof o,  cache(s, "cross_cache"), source->places, s->scores.pages, .window = 1,
                                .scale = 1};
  squall_attention(s->g, "cross_source", keys, keys, squall_slice(s->g, kv, inner, inner), &o);

  o.places = s->scores.places, o.lengths = source->source_reach, o.window = 0;
  squall_value *h =
      squall_linear(s->p, "cross_attn_q", squall_rms_norm(s->p, "cross_attn_norm", x), inner, SQUALL_ABSENT);
  h = squall_attention(s->g, "cross_attention", h, NULL, NULL, &o);
  return squall_residual(s->p, "cross_attn_residual", x,
                         squall_linear(s->p, "cross_attn_o", h, squall_columns(x), SQUALL_ABSENT));
}

static squall_value *feed_forward(squall_planner *p, squall_value *x) {
  const bool gated = squall_tensor_exists(p, "ffn_gate.weight");
  squall_value *h = squall_rms_norm(p, "ffn_norm", x);
  return squall_residual(
      p, "ffn_residual", x,
      squall_ffn(p, h, SQUALL_FFN(.activation = gated ? SQUALL_GELU_TANH : SQUALL_RELU, .ungated = !gated)));
}

static stack begin(squall_planner *p, const char *name, squall_value *places, squall_value *lengths) {
  squall_planner_set_stack(p, name);
  stack s = {p, squall_planner_graph(p), squall_key_size(p, "attention.head_count", 0)};
  s.size = squall_key_size(p, "attention.key_length", 0);
  squall_key_size(p, "attention.value_length", s.size);
  s.scores = *SQUALL_ATTENTION(.places = places, .pages = squall_planner_pages(p, 0)->table, .lengths = lengths,
                               .scale = 1, .bias_by_head = true, .bias_by_distance = true);
  return s;
}

static squall_value *encode(squall_planner *p, squall_value *tokens, squall_value *places, squall_value *lengths) {
  stack s = begin(p, "enc", places, lengths);
  squall_value *x = squall_gather(s.g, "enc.embedding", sq_token_matrix(p), tokens);
  for (int32_t i = 0; i < squall_key_size(p, "block_count", 0) && !squall_graph_failed(s.g); i++) {
    squall_planner_enter_layer(p, i);
    x = feed_forward(p, self_attention(&s, x, true));
    squall_planner_leave_layer(p);
  }
  return squall_rms_norm(p, "enc.output_norm", x);
}

static squall_value *plan_encoder(squall_planner *p) {
  const squall_step *step = squall_planner_step(p);
  return squall_gather(squall_planner_graph(p), "output_rows", encode(p, step->tokens, step->places, step->lengths),
                       step->outputs);
}

// The first T5 scales what its tied output takes. GGUF has no key for it, and there a tied output says so.
static squall_value *logits(squall_planner *p, squall_value *x) {
  const bool tied = squall_key_flag(p, "tie_word_embeddings", !squall_tensor_exists(p, "output.weight"));
  if (squall_key_flag(p, "scale_decoder_outputs", tied))
    x = squall_scale(squall_planner_graph(p), "output_scaled", x, 1 / sqrtf((float)squall_columns(x)));
  return squall_logits(p, x, SQUALL_ABSENT);
}

static squall_value *plan(squall_planner *p) {
  const int32_t end = squall_key_count(p, "/tokenizer.ggml.eos_token_id", squall_key_count(p, "eos_token_id", 1));
  const squall_source_step *source = squall_planner_source(p, end, squall_key_count(p, "decoder_start_token_id", 0));
  squall_value *encoded = encode(p, source->tokens, source->places, source->lengths);

  const squall_step *step = squall_planner_step(p);
  const int32_t layers = squall_key_size(p, "decoder_block_count", squall_key_size(p, "block_count", 0));
  stack s = begin(p, "dec", step->places, source->own_reach);
  squall_value *x = squall_gather(s.g, "dec.embedding", sq_token_matrix(p), step->tokens);
  for (int32_t i = 0; i < layers && !squall_graph_failed(s.g); i++) {
    squall_planner_enter_layer(p, i);
    x = feed_forward(p, cross_attention(&s, self_attention(&s, x, false), encoded, source));
    squall_planner_leave_layer(p);
  }
  return logits(p, squall_rms_norm(p, "dec.output_norm", squall_gather(s.g, "output_rows", x, step->outputs)));
}

static const squall_alias keys[] = {
    {"block_count", "num_layers"},
    {"decoder_block_count", "num_decoder_layers"},
    {"context_length", "n_positions"},
    {"embedding_length", "d_model"},
    {"feed_forward_length", "d_ff"},
    {"attention.head_count", "num_heads"},
    {"attention.key_length", "d_kv"},
    {"attention.layer_norm_rms_epsilon", "layer_norm_epsilon"},
    {"attention.relative_buckets_count", "relative_attention_num_buckets"},
    {"attention.relative_max_distance", "relative_attention_max_distance"},
    {"hidden_act", "dense_act_fn"},
    {0},
};

// clang-format off
#define ATTENTION(ours, theirs, module)                   \
    {ours "_norm", theirs ".layer_norm"},                 \
    {ours "_q", theirs "." module ".q"},                  \
    {ours "_k", theirs "." module ".k"},                  \
    {ours "_v", theirs "." module ".v"},                  \
    {ours "_o", theirs "." module ".o"},                  \
    {ours "_rel_b", theirs "." module ".relative_attention_bias"}
#define NETWORK(ours, theirs)                             \
    {ours "_norm", theirs ".layer_norm"},                 \
    {ours "_gate", theirs ".DenseReluDense.wi_0"},        \
    {ours "_up", theirs ".DenseReluDense.wi_1"},          \
    {ours "_up", theirs ".DenseReluDense.wi"},            \
    {ours "_down", theirs ".DenseReluDense.wo"}
// clang-format on

static const squall_alias tensors[] = {
    {"token_embd", "shared"},
    {"token_embd", "encoder.embed_tokens"},
    ATTENTION("enc.attn", "encoder.block.*.layer.0", "SelfAttention"),
    NETWORK("enc.ffn", "encoder.block.*.layer.1"),
    {"enc.output_norm", "encoder.final_layer_norm"},
    ATTENTION("dec.attn", "decoder.block.*.layer.0", "SelfAttention"),
    ATTENTION("dec.cross_attn", "decoder.block.*.layer.1", "EncDecAttention"),
    NETWORK("dec.ffn", "decoder.block.*.layer.2"),
    {"dec.output_norm", "decoder.final_layer_norm"},
    {0},
};

static const char *const model_types[] = {"t5", "mt5", "umt5", NULL};
static const char *const unused[] = {"??coder.embed_tokens.weight", "*.cross_attn_rel_b.weight",
                                     "*.EncDecAttention.relative_attention_bias.weight", NULL};

#define TINY                                                                                                           \
  SQ_TINY_RMS "attention.head_count=4 attention.head_count_kv=4 attention.key_length=8 attention.value_length=8 "      \
              "attention.relative_buckets_count=32 optional_tensors=output.weight,ffn_gate.weight "

const squall_planner_descriptor sq_t5_planner = {
    .struct_size = sizeof sq_t5_planner,
    .architecture = "t5",
    .description = "T5, Flan-T5, mT5, UMT5, MADLAD-400",
    .plan = plan,
    .model_types = model_types,
    .keys = keys,
    .tensors = tensors,
    .unused_tensors = unused,
    .shapes = (const squall_shape[]){{"t5", TINY "decoder_start_token_id=0 eos_token_id=2"}, {0}},
    .defaults = "context_length=512",
};

const squall_planner_descriptor sq_t5encoder_planner = {
    .struct_size = sizeof sq_t5encoder_planner,
    .architecture = "t5encoder",
    .description = "T5's encoder alone: Sentence-T5, GTR",
    .plan = plan_encoder,
    .model_types = model_types,
    .keys = keys,
    .tensors = tensors,
    .unused_tensors = unused,
    .shapes = (const squall_shape[]){{"t5encoder", TINY "attention.causal=false"}, {0}},
    .defaults = "context_length=512 attention.causal=false",
    .folder_mark = "architectures=*EncoderModel",
    .encoder = true,
};
