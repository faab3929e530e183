// A model whose layers attend within chunks, and know no positions. So a chunk's logits depend on that chunk alone.
#include <squall/blocks.h>
#include <squall/plugin.h>

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  const int32_t chunk = squall_key_size(p, "attention.chunk_length", 0), size = (int32_t)squall_columns(x);
  const squall_pages *pages = squall_planner_pages(p, chunk);
  squall_value *cache =
      squall_cache(g, "cache", SQUALL_CACHE(.pages = pages->count, .heads = 1, .key_size = size, .value_size = size));
  squall_value *h = squall_rms_norm(p, "attn_norm", x), *queries = squall_linear(p, "attn_q", h, size, SQUALL_ABSENT);
  h = squall_attention(g, "attention", queries, h, h,
                       SQUALL_ATTENTION(.cache = cache, .places = squall_planner_step(p)->places, .pages = pages->table,
                                        .window = chunk, .chunked = true));
  return squall_residual(p, "attn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  return squall_logits(p, squall_layers(p, squall_embedding(p), layer), SQUALL_ABSENT);
}

static const squall_shape shapes[] = {
    {"chunked", "vocab_size=300 context_length=512 block_count=2 embedding_length=32 attention.chunk_length=21 "
                "attention.layer_norm_rms_epsilon=1e-5"},
    {0},
};

static const squall_planner_descriptor chunked = {
    .struct_size = sizeof chunked,
    .architecture = "chunked",
    .plan = plan,
    .shapes = shapes,
};

SQUALL_PLUGIN(&chunked)
