// Self-attention with grouped heads, rope and a paged cache.
#include "planners/blocks/parts.h"

// The queries, keys and values, side by side.
static squall_value *project(squall_planner *p, squall_value *x, const sq_part parts[3], int32_t key_heads,
                             const squall_self_attention_options *o) {
  if (o->qkv == SQUALL_QKV_SEPARATE) return sq_linears(p, "qkv", x, parts, 3, o->qkv_bias);
  const sq_part fused = {"attn_qkv", parts[0].size + parts[1].size + parts[2].size};
  squall_value *qkv = sq_linears(p, "qkv", x, &fused, 1, o->qkv_bias);
  return o->qkv == SQUALL_QKV_BY_HEAD ? sq_regroup(squall_planner_graph(p), "qkv_regroup", qkv, key_heads, parts) : qkv;
}

squall_value *squall_self_attention(squall_planner *planner, squall_value *x,
                                    const squall_self_attention_options *options) {
  squall_self_attention_options o = {0};
  READ_OPTIONS(&o, options);
  squall_graph *g = squall_planner_graph(planner);
  const squall_step *step = squall_planner_step(planner);

  const int32_t heads = squall_key_size(planner, "attention.head_count", 0);
  const int32_t key_heads = squall_key_size(planner, "attention.head_count_kv", heads);
  const int32_t share = (int32_t)(squall_columns(x) / heads);
  const int32_t key_size = squall_key_size(planner, "attention.key_length", share);
  const int32_t value_size = squall_key_size(planner, "attention.value_length", share);
  if (!squall_key_flag(planner, "attention.causal", true))
    return squall_graph_fail(g, SQUALL_UNSUPPORTED, "the model's attention is not causal, which is not supported");
  if (heads % key_heads)
    return squall_graph_fail(g, SQUALL_BAD_FILE, "%d attention heads cannot share %d key heads", heads, key_heads);

  const int64_t q = (int64_t)heads * key_size, k = (int64_t)key_heads * key_size, v = (int64_t)key_heads * value_size;
  squall_value *qkv = project(planner, x, (sq_part[]){{"attn_q", q}, {"attn_k", k}, {"attn_v", v}}, key_heads, &o);

  // Queries and keys lie side by side, so one task serves the heads of both.
  squall_value *qk = squall_slice(g, qkv, 0, q + k);
  if (o.qk_norm)
    qk = sq_norms(planner, "qk_norm", qk, (sq_part[]){{"attn_q_norm", q}, {"attn_k_norm", k}}, 2, key_size, o.qk_norm);
  qk = squall_rotary(planner, "rope", qk, key_size, o.rope, o.rope_factors);

  const squall_pages *pages = squall_planner_pages(planner, o.window);
  squall_value *cache = squall_cache(
      g, "cache",
      SQUALL_CACHE(.pages = pages->count, .heads = key_heads, .key_size = key_size, .value_size = value_size));
  squall_value *mixed = squall_attention(
      g, "attention", squall_slice(g, qk, 0, q), squall_slice(g, qk, q, k), squall_slice(g, qkv, q + k, v),
      SQUALL_ATTENTION(.cache = cache, .places = step->places, .pages = pages->table, .window = o.window));
  return squall_linear(planner, "attn_output", mixed, squall_columns(x), o.output_bias);
}
