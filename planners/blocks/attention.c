// Self-attention with grouped heads, rope or ALiBi, and a paged cache.
#include "planners/blocks/parts.h"

#include <math.h>

typedef struct {
  squall_planner *p;
  squall_graph *g;
  squall_self_attention_options o;
  squall_heads h;
  int64_t q, k, v; // columns; a layer that shares a cache has no keys or values
} attention;

static void count_columns(attention *a) {
  a->q = (int64_t)a->h.count * a->h.key_size;
  a->k = a->o.cache_layers_back ? 0 : (int64_t)a->h.key_count * a->h.key_size;
  a->v = a->o.cache_layers_back ? 0 : (int64_t)a->h.key_count * a->h.value_size;
}

static attention begin(squall_planner *p, const squall_self_attention_options *options, const squall_heads *heads) {
  attention a = {p, squall_planner_graph(p)};
  READ_OPTIONS(&a.o, options);
  READ_OPTIONS(&a.h, heads);
  count_columns(&a);
  return a;
}

static void hand_back(attention *a, squall_heads *heads) {
  a->h.struct_size = heads->struct_size;
  memcpy(heads, &a->h, heads->struct_size < sizeof a->h ? heads->struct_size : sizeof a->h);
}

static void read_sizes(attention *a, int64_t width) {
  squall_heads *h = &a->h;
  h->count = squall_key_size(a->p, "attention.head_count", 0);
  h->key_count = squall_key_size(a->p, "attention.head_count_kv", a->o.key_heads ? a->o.key_heads : h->count);
  if (width % h->count && !a->o.head_size && !squall_key_count(a->p, "attention.key_length", 0))
    squall_graph_fail(a->g, SQUALL_BAD_FILE, "attention.head_count is %d, which does not divide embedding_length, %d",
                      h->count, (int)width);
  if (h->count % h->key_count)
    squall_graph_fail(a->g, SQUALL_BAD_FILE,
                      "attention.head_count_kv is %d, which does not divide attention.head_count, %d", h->key_count,
                      h->count);
  const int32_t share = (int32_t)(width / h->count);
  h->key_size = a->o.head_size ? a->o.head_size : squall_key_size(a->p, "attention.key_length", share);
  h->value_size = a->o.head_size ? a->o.head_size : squall_key_size(a->p, "attention.value_length", share);
  count_columns(a);
}

// Moving the product's columns, and not the rows of the weight, leaves the weight mapped from its file.
static squall_value *regroup(const attention *a, squall_value *qkv, const sq_part parts[3]) {
  float *from;
  squall_value *order = squall_constant(a->g, "qkv_regroup.order", squall_columns(qkv), &from);
  const int64_t stride = squall_columns(qkv) / a->h.key_count;
  for (int64_t part = 0, start = 0; order && part < 3; start += parts[part++].size / a->h.key_count) {
    const int64_t share = parts[part].size / a->h.key_count;
    for (int64_t i = 0; i < parts[part].size; i++) {
      const int64_t column = i / share * stride + start + i % share;
      *from++ = (float)column;
    }
  }
  return squall_join(a->g, "qkv_regroup", &qkv, 1, order);
}

// Takes the gates from between the queries, and puts them after the values.
static squall_value *gates_last(const attention *a, squall_value *qkv) {
  float *from;
  squall_value *order = squall_constant(a->g, "qkv_regroup.order", squall_columns(qkv), &from);
  if (!order) return NULL;
  const int64_t size = a->h.key_size, first_gate = a->q + a->k + a->v;
  for (int64_t i = 0; i < a->q; i++) {
    const int64_t column = i / size * 2 * size + i % size;
    from[i] = (float)column;
    from[first_gate + i] = (float)(column + size);
  }
  for (int64_t i = a->q; i < first_gate; i++) from[i] = (float)(a->q + i);
  return squall_join(a->g, "qkv_regroup", &qkv, 1, order);
}

// The queries, keys and values, side by side, and after them any gates that came with the queries.
static squall_value *project(const attention *a, squall_value *x) {
  const bool with_gates = a->o.gate == SQUALL_GATE_IN_QUERIES;
  const sq_part parts[] = {{"attn_q", with_gates ? 2 * a->q : a->q}, {"attn_k", a->k}, {"attn_v", a->v}};
  const sq_part whole = {"attn_qkv", parts[0].size + a->k + a->v};
  const bool fused = a->o.qkv != SQUALL_QKV_SEPARATE ||
                     (squall_tensor_exists(a->p, "attn_qkv.weight") && !squall_tensor_exists(a->p, "attn_q.weight"));
  if (fused && !a->k)
    return squall_graph_fail(a->g, SQUALL_INVALID_ARGUMENT, "a layer that shares a cache needs the tensor attn_q");
  squall_value *qkv = sq_linears(a->p, "qkv", x, fused ? &whole : parts,
                                 fused || !a->k        ? 1
                                 : a->o.keys_as_values ? 2
                                                       : 3,
                                 a->o.qkv_bias);
  if (a->o.qkv == SQUALL_QKV_BY_HEAD) qkv = regroup(a, qkv, parts);
  return with_gates ? gates_last(a, qkv) : qkv;
}

void squall_project_heads(squall_planner *planner, squall_value *x, const squall_self_attention_options *options,
                          squall_heads *heads) {
  attention a = begin(planner, options, &(squall_heads){sizeof(squall_heads)});
  read_sizes(&a, squall_columns(x));
  if (a.o.gate == SQUALL_OWN_GATE)
    a.h.gate = squall_linear(planner, "attn_gate", x, (int64_t)a.h.count * a.h.value_size, SQUALL_ABSENT);
  squall_value *qkv = squall_graph_failed(a.g) ? NULL : project(&a, x);
  if (a.o.clamp > 0) qkv = squall_clamp(a.g, "qkv_clamp", qkv, a.o.clamp);
  a.h.qk = squall_slice(a.g, qkv, 0, a.q + a.k);
  if (a.v) a.h.values = squall_slice(a.g, qkv, a.o.keys_as_values ? a.q : a.q + a.k, a.v);
  if (a.o.gate == SQUALL_GATE_IN_QUERIES) a.h.gate = squall_slice(a.g, qkv, a.q + a.k + a.v, a.q);
  hand_back(&a, heads);
}

static void normalize_qk(attention *a) {
  const sq_part norms[] = {{"attn_q_norm", a->q}, {"attn_k_norm", a->k}};
  if (a->o.qk_norm)
    a->h.qk = sq_qk_norm(a->p, a->h.qk, norms, a->k ? 2 : 1, a->h.key_size, a->o.qk_norm, a->o.qk_norm_span);
}

void squall_position_heads(squall_planner *planner, const squall_self_attention_options *options, squall_heads *heads) {
  attention a = begin(planner, options, heads);
  if (squall_graph_failed(a.g)) return;
  const squall_self_attention_options *o = &a.o;
  if (!o->qk_norm_after_rope) normalize_qk(&a);
  if (!o->no_rope)
    a.h.qk = squall_rotary(planner, "rope", a.h.qk,
                           SQUALL_ROTARY(.head_size = a.h.key_size, .pairing = o->rope, .factors = o->rope_factors,
                                         .long_factors = o->rope_long_factors, .width = o->rope_width,
                                         .unscaled_base = o->rope_unscaled_base));
  if (o->qk_norm_after_rope) normalize_qk(&a);
  if (o->value_norm && a.v)
    a.h.values = squall_plain_norm(planner, "v_norm", a.h.values, SQUALL_RMS_NORM, a.h.value_size);
  hand_back(&a, heads);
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
  squall_value *value = squall_constant(a->g, "attention.slopes", a->h.count, &slopes);
  const int32_t whole = 1 << ilogb(a->h.count);
  for (int32_t i = 0; value && i < a->h.count; i++)
    slopes[i] = (float)exp2(-a->o.alibi * (i < whole ? i + 1 : i - whole + 0.5) / whole);
  return value;
}

static squall_value *sinks(const attention *a) {
  float *scores;
  squall_value *value = squall_constant(a->g, "attn_sinks.weight", a->h.count, &scores);
  squall_tensor_vector(a->p, "attn_sinks.weight", a->h.count, scores);
  return value;
}

// Where tokens see both ways, keys and values are spent when their layer ends, so like layers use one cache.
static squall_value *own_cache(const attention *a, const squall_pages *pages) {
  char name[SQ_NAME_BYTES] = "cache", first[SQ_NAME_BYTES + 16];
  if (squall_planner_step(a->p)->lengths) {
    snprintf(name, sizeof name, "cache_%dx%dx%d", a->h.key_count, a->h.key_size, a->h.value_size);
    snprintf(first, sizeof first, "blk.0.%s", name);
    squall_value *shared = squall_graph_find(a->g, first);
    if (shared) return shared;
  }
  return squall_cache(a->g, name,
                      SQUALL_CACHE(.pages = pages->count, .heads = a->h.key_count, .key_size = a->h.key_size,
                                   .value_size = a->h.value_size));
}

squall_value *squall_attend(squall_planner *planner, const squall_self_attention_options *options,
                            const squall_heads *heads) {
  const attention a = begin(planner, options, heads);
  const squall_self_attention_options *o = &a.o;
  if (squall_graph_failed(a.g)) return NULL;

  const squall_pages *pages = squall_planner_pages(planner, o->window);
  squall_attention_options scores = {sizeof scores,
                                     .places = squall_planner_step(planner)->places,
                                     .pages = pages->table,
                                     .window = o->window,
                                     .chunked = o->chunked && o->window,
                                     .scale = o->scale,
                                     .soft_cap = o->soft_cap};
  scores.lengths = squall_planner_step(planner)->lengths;
  scores.cache = o->cache_layers_back ? earlier_cache(&a) : own_cache(&a, pages);
  if (o->alibi > 0) scores.slopes = alibi_slopes(&a);
  if (sq_is_present(planner, "attn_sinks.weight", o->sinks)) scores.sinks = sinks(&a);

  squall_value *queries = sq_temper(planner, squall_slice(a.g, a.h.qk, 0, a.q), o->temperature);
  squall_value *keys = a.k ? squall_slice(a.g, a.h.qk, a.q, a.k) : NULL;
  squall_value *mixed = squall_attention(a.g, "attention", queries, keys, a.h.values, &scores);
  return a.h.gate ? squall_glu(a.g, "attn_gated", a.h.gate, mixed, SQUALL_SIGMOID) : mixed;
}

squall_value *squall_self_attention(squall_planner *planner, squall_value *x,
                                    const squall_self_attention_options *options) {
  squall_self_attention_options o = {0};
  READ_OPTIONS(&o, options);
  squall_heads heads = {sizeof heads};
  squall_project_heads(planner, x, options, &heads);
  squall_position_heads(planner, options, &heads);
  return squall_linear(planner, "attn_output", squall_attend(planner, options, &heads), squall_columns(x),
                       o.output_bias);
}
