// Multi-head latent attention (DeepSeek-V2, 2024). Every head's keys and values are linear maps of one latent vector a
// token. So queries are mapped to the latent space instead, all heads attend to the same cached vectors, and the
// results are mapped to values afterwards. Rope does not commute with those maps, and has a few columns of its own.
#include "planners/blocks/parts.h"

#include <math.h>

typedef struct {
  squall_planner *p;
  squall_graph *g;
  int32_t heads, query_rank, rank; // without a query rank, queries come from one matrix
  int32_t rope_size, key_size;     // a head's query has rope's columns last
  int32_t value_size;
} latent;

static void expect_size(const latent *l, const char *key, int32_t expected) {
  const int32_t size = squall_key_size(l->p, key, expected);
  if (size != expected)
    squall_graph_fail(l->g, SQUALL_BAD_FILE, "%s is %d, and latent attention calls for %d", key, size, expected);
}

// In older GGUF files the usual keys describe the heads. In newer ones they describe the cache.
static void read_sizes(latent *l, bool joined, int32_t width) {
  squall_planner *p = l->p;
  l->heads = squall_key_size(p, "attention.head_count", 0);
  l->query_rank = squall_key_count(p, "attention.q_lora_rank", 0) ? squall_key_size(p, "attention.q_lora_rank", 0) : 0;
  l->rank = squall_key_size(p, "attention.kv_lora_rank", 0);
  l->rope_size = squall_key_size(p, "rope.dimension_count", 0);
  const int32_t from_folder =
      squall_planner_reads_hugging_face(p) ? squall_key_size(p, "qk_nope_head_dim", 0) + l->rope_size : 0;
  const bool older = joined || !squall_key_count(p, "attention.key_length_mla", from_folder);
  const char *key = older ? "attention.key_length" : "attention.key_length_mla";
  l->key_size = squall_key_size(p, key, from_folder);
  l->value_size = squall_key_size(p, older ? "attention.value_length" : "attention.value_length_mla",
                                  joined ? width / l->heads : 0);
  if (l->key_size <= l->rope_size)
    squall_graph_fail(l->g, SQUALL_BAD_FILE, "%s is %d, and must be more than rope.dimension_count, %d", key,
                      l->key_size, l->rope_size);
  expect_size(l, "attention.head_count_kv", older ? l->heads : 1);
  if (older) return;
  expect_size(l, "attention.key_length", l->rank + l->rope_size);
  expect_size(l, "attention.value_length", l->rank);
}

// The original models keep this epsilon here, whatever that of their other norms.
static squall_value *inner_norm(const latent *l, const char *name, squall_value *x) {
  float *values;
  squall_value *weight = squall_constant(l->g, SUFFIXED(name, ".weight"), squall_columns(x), &values);
  if (weight) squall_tensor_vector(l->p, SUFFIXED(name, ".weight"), squall_columns(x), values);
  return squall_norm(l->g, name, x, SQUALL_NORM(.weight = weight, .epsilon = 1e-6F));
}

// Each head's query and then the key, all with rope's columns before the latent ones: one rope then serves them all.
static squall_value *line_up(const latent *l, squall_value *queries, squall_value *key_rope, squall_value *absorbed,
                             squall_value *key_latent) {
  const int64_t first_latent = squall_columns(queries) + l->rope_size;
  float *from;
  squall_value *order = squall_constant(l->g, "qk.order", (int64_t)(l->heads + 1) * (l->rope_size + l->rank), &from);
  for (int64_t head = 0; order && head <= l->heads; head++) {
    const int64_t first_rope = head * l->key_size + (head < l->heads ? l->key_size - l->rope_size : 0);
    for (int64_t i = 0; i < l->rope_size; i++) *from++ = (float)(first_rope + i);
    for (int64_t i = 0; i < l->rank; i++) *from++ = (float)(first_latent + head * l->rank + i);
  }
  return squall_join(l->g, "qk", (squall_value *[]){queries, key_rope, absorbed, key_latent}, 4, order);
}

static squall_value *queries_and_key(const latent *l, squall_value *x, squall_presence bias) {
  squall_planner *p = l->p;
  const int64_t q = (int64_t)l->heads * l->key_size;
  const sq_part parts[] = {l->query_rank ? (sq_part){"attn_q_a", l->query_rank} : (sq_part){"attn_q", q},
                           {"attn_kv_a_mqa", l->rank + l->rope_size}};
  squall_value *both = sq_linears(p, "qkv", x, parts, 2, bias), *queries = squall_slice(l->g, both, 0, parts[0].size);
  if (l->query_rank) queries = squall_linear(p, "attn_q_b", inner_norm(l, "attn_q_a_norm", queries), q, SQUALL_ABSENT);
  squall_value *key_latent = inner_norm(l, "attn_kv_a_norm", squall_slice(l->g, both, parts[0].size, l->rank));
  squall_value *key_rope = squall_slice(l->g, both, parts[0].size + l->rank, l->rope_size);
  squall_value *to_latent = squall_tensor_matrices(p, "attn_k_b.weight", l->heads, l->rank, l->key_size - l->rope_size);
  return line_up(l, queries, key_rope, squall_matmul_heads(l->g, "attn_k_b", queries, to_latent), key_latent);
}

squall_value *squall_latent_attention(squall_planner *planner, squall_value *x,
                                      const squall_latent_attention_options *options) {
  squall_latent_attention_options o = {0};
  READ_OPTIONS(&o, options);
  squall_graph *g = squall_planner_graph(planner);
  latent l = {planner, g};
  read_sizes(&l, o.joined, (int32_t)squall_columns(x));
  if (o.joined)
    squall_tensor_write_whole(planner, "attn_kv_b.weight", (int64_t)l.heads * (l.key_size - l.rope_size + l.value_size),
                              l.rank);

  const int32_t size = l.rope_size + l.rank;
  const int64_t q = (int64_t)l.heads * size;
  squall_value *qk = queries_and_key(&l, x, o.bias);
  qk = squall_rotary(planner, "rope", qk,
                     SQUALL_ROTARY(.head_size = size, .pairing = o.rope, .long_factors = o.rope_long_factors));

  const squall_pages *pages = squall_planner_pages(planner, 0);
  squall_value *cache = squall_cache(
      g, "cache",
      SQUALL_CACHE(.pages = pages->count, .heads = 1, .key_size = size, .value_size = l.rank, .latent = true));
  const float scale = (float)(pow(sq_yarn_whole_head_magnitude(planner), 2) / sqrt(l.key_size));
  squall_value *queries = sq_temper(planner, squall_slice(g, qk, 0, q), o.temperature);
  squall_value *mixed =
      squall_attention(g, "attention", queries, squall_slice(g, qk, q, size), NULL,
                       SQUALL_ATTENTION(.cache = cache, .places = squall_planner_step(planner)->places,
                                        .pages = pages->table, .scale = scale));
  squall_value *to_values = squall_tensor_matrices(planner, "attn_v_b.weight", l.heads, l.value_size, l.rank);
  return squall_linear(planner, "attn_output", squall_matmul_heads(g, "attn_v_b", mixed, to_values), squall_columns(x),
                       o.bias);
}
