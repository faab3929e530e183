// Self-attention with grouped heads, rope or ALiBi, and a paged cache.
#include "planners/blocks/parts.h"

#include <math.h>

typedef struct {
  squall_planner *p;
  squall_graph *g;
  squall_self_attention_options o;
  int32_t heads, key_heads, key_size, value_size;
  int64_t q, k, v; // columns; a layer that shares a cache has no keys or values
} attention;

static void read_sizes(attention *a, int64_t width) {
  a->heads = squall_key_size(a->p, "attention.head_count", 0);
  a->key_heads = squall_key_size(a->p, "attention.head_count_kv", a->o.key_heads ? a->o.key_heads : a->heads);
  if (width % a->heads && !squall_key_count(a->p, "attention.key_length", 0))
    squall_graph_fail(a->g, SQUALL_BAD_FILE, "attention.head_count is %d, which does not divide embedding_length, %d",
                      a->heads, (int)width);
  if (a->heads % a->key_heads)
    squall_graph_fail(a->g, SQUALL_BAD_FILE,
                      "attention.head_count_kv is %d, which does not divide attention.head_count, %d", a->key_heads,
                      a->heads);
  a->key_size = squall_key_size(a->p, "attention.key_length", (int32_t)(width / a->heads));
  a->value_size = squall_key_size(a->p, "attention.value_length", (int32_t)(width / a->heads));
  a->q = (int64_t)a->heads * a->key_size;
  a->k = a->o.cache_layers_back ? 0 : (int64_t)a->key_heads * a->key_size;
  a->v = a->o.cache_layers_back ? 0 : (int64_t)a->key_heads * a->value_size;
}

// Moving the product's columns, and not the rows of the weight, leaves the weight mapped from its file.
static squall_value *regroup(const attention *a, squall_value *qkv, const sq_part parts[3]) {
  float *from;
  squall_value *order = squall_constant(a->g, "qkv_regroup.order", squall_columns(qkv), &from);
  const int64_t stride = squall_columns(qkv) / a->key_heads;
  for (int64_t part = 0, start = 0; order && part < 3; start += parts[part++].size / a->key_heads) {
    const int64_t share = parts[part].size / a->key_heads;
    for (int64_t i = 0; i < parts[part].size; i++) {
      const int64_t column = i / share * stride + start + i % share;
      *from++ = (float)column;
    }
  }
  return squall_join(a->g, "qkv_regroup", &qkv, 1, order);
}

// The queries, keys and values, side by side.
static squall_value *project(const attention *a, squall_value *x) {
  const sq_part parts[] = {{"attn_q", a->q}, {"attn_k", a->k}, {"attn_v", a->v}};
  const bool fused = squall_tensor_exists(a->p, "attn_qkv.weight") && !squall_tensor_exists(a->p, "attn_q.weight");
  if (a->o.qkv == SQUALL_QKV_SEPARATE && !fused) return sq_linears(a->p, "qkv", x, parts, a->k ? 3 : 1, a->o.qkv_bias);
  if (!a->k)
    return squall_graph_fail(a->g, SQUALL_INVALID_ARGUMENT, "a layer that shares a cache needs the tensor attn_q");
  squall_value *qkv = sq_linears(a->p, "qkv", x, &(sq_part){"attn_qkv", a->q + a->k + a->v}, 1, a->o.qkv_bias);
  return a->o.qkv == SQUALL_QKV_BY_HEAD ? regroup(a, qkv, parts) : qkv;
}

// Queries and keys lie side by side, so one task serves the heads of both.
static squall_value *queries_and_keys(const attention *a, squall_value *qkv) {
  const squall_self_attention_options *o = &a->o;
  const sq_part norms[] = {{"attn_q_norm", a->q}, {"attn_k_norm", a->k}};
  squall_value *qk = squall_slice(a->g, qkv, 0, a->q + a->k);
  if (o->qk_norm) qk = sq_qk_norm(a->p, qk, norms, a->k ? 2 : 1, a->key_size, o->qk_norm, o->qk_norm_span);
  if (o->no_rope) return qk;
  return squall_rotary(a->p, "rope", qk,
                       SQUALL_ROTARY(.head_size = a->key_size, .pairing = o->rope, .factors = o->rope_factors,
                                     .long_factors = o->rope_long_factors, .unscaled_base = o->rope_unscaled_base));
}

// A file may hold this layer's key and value weights all the same.
static squall_value *earlier_cache(const attention *a) {
  static const char *const unused[] = {"attn_k", "attn_v", "attn_k_norm", NULL};
  for (const char *const *stem = unused; *stem; stem++) {
    squall_tensor_skip(a->p, SUFFIXED(*stem, ".weight"));
    squall_tensor_skip(a->p, SUFFIXED(*stem, ".bias"));
  }
  const int32_t layer = squall_planner_layer(a->p), source = layer - a->o.cache_layers_back;
  char name[SQ_NAME_BYTES];
  snprintf(name, sizeof name, "blk.%d.cache", source);
  squall_value *cache = squall_graph_find(a->g, name);
  return cache ? cache
               : squall_graph_fail(a->g, SQUALL_BAD_FILE, "layer %d shares the cache of layer %d, which has none",
                                   layer, source);
}

// ALiBi (Press et al., 2022): a geometric series over the largest power of two of heads. The other heads fall between.
static squall_value *alibi_slopes(const attention *a) {
  float *slopes;
  squall_value *value = squall_constant(a->g, "attention.slopes", a->heads, &slopes);
  const int32_t whole = 1 << ilogb(a->heads);
  for (int32_t i = 0; value && i < a->heads; i++)
    slopes[i] = (float)exp2(-a->o.alibi * (i < whole ? i + 1 : i - whole + 0.5) / whole);
  return value;
}

static squall_value *sinks(const attention *a) {
  float *scores;
  squall_value *value = squall_constant(a->g, "attn_sinks.weight", a->heads, &scores);
  squall_tensor_vector(a->p, "attn_sinks.weight", a->heads, scores);
  return value;
}

// Where tokens see both ways, keys and values are spent when their layer ends, so like layers use one cache.
static squall_value *own_cache(const attention *a, const squall_pages *pages) {
  char name[SQ_NAME_BYTES] = "cache", first[SQ_NAME_BYTES + 16];
  if (squall_planner_step(a->p)->lengths) {
    snprintf(name, sizeof name, "cache_%dx%dx%d", a->key_heads, a->key_size, a->value_size);
    snprintf(first, sizeof first, "blk.0.%s", name);
    squall_value *shared = squall_graph_find(a->g, first);
    if (shared) return shared;
  }
  return squall_cache(
      a->g, name,
      SQUALL_CACHE(.pages = pages->count, .heads = a->key_heads, .key_size = a->key_size, .value_size = a->value_size));
}

static squall_value *attend(const attention *a, squall_value *queries, squall_value *keys, squall_value *values) {
  const squall_self_attention_options *o = &a->o;
  const squall_pages *pages = squall_planner_pages(a->p, o->window);
  squall_attention_options options = {sizeof options,        .places = squall_planner_step(a->p)->places,
                                      .pages = pages->table, .scale = o->scale,
                                      .window = o->window,   .soft_cap = o->soft_cap};
  options.lengths = squall_planner_step(a->p)->lengths;
  options.cache = o->cache_layers_back ? earlier_cache(a) : own_cache(a, pages);
  if (o->alibi > 0) options.slopes = alibi_slopes(a);
  if (sq_is_present(a->p, "attn_sinks.weight", o->sinks)) options.sinks = sinks(a);
  return squall_attention(a->g, "attention", queries, keys, values, &options);
}

squall_value *squall_self_attention(squall_planner *planner, squall_value *x,
                                    const squall_self_attention_options *options) {
  attention a = {planner, squall_planner_graph(planner)};
  READ_OPTIONS(&a.o, options);
  read_sizes(&a, squall_columns(x));
  if (squall_graph_failed(a.g)) return NULL;

  squall_value *qkv = project(&a, x);
  if (a.o.clamp > 0) qkv = squall_clamp(a.g, "qkv_clamp", qkv, a.o.clamp);
  squall_value *qk = queries_and_keys(&a, qkv), *keys = NULL, *values = NULL;
  if (a.k) {
    keys = squall_slice(a.g, qk, a.q, a.k);
    values = squall_slice(a.g, qkv, a.q + a.k, a.v);
    if (a.o.value_norm) values = sq_plain_norm(planner, "v_norm", values, a.value_size);
  }
  squall_value *mixed = attend(&a, squall_slice(a.g, qk, 0, a.q), keys, values);
  return squall_linear(planner, "attn_output", mixed, squall_columns(x), a.o.output_bias);
}
