// Adding attention to a graph, with the task that stores its keys and values.
#include "base/numbers.h"
#include "taskgraph/draft.h"

#include <math.h>

static bool add_store(const draft *attention, squall_value *keys, squall_value *values) {
  squall_value *const *inputs = attention->task.inputs, *places = inputs[2];
  const squall_cache_options *cache = &inputs[1]->buffer->cache;
  draft d = {attention->graph, {.kind = SQ_STORE, INPUTS(keys, values, places, inputs[3]), .output = inputs[1]}};
  d.task.name = sq_arena_format(&d.graph->arena, "%s_store", attention->task.name);
  if (!d.task.name) return sq_graph_record(d.graph, sq_out_of_memory());
  return is_float(&d, "keys", keys) && has_columns(&d, keys, (int64_t)cache->heads * cache->key_size) &&
         has_rows_of(&d, keys, places) &&
         (cache->latent ? REQUIRE(&d, !values, "a latent cache takes no values")
                        : is_float(&d, "values", values) && has_rows_of(&d, values, places) &&
                              has_columns(&d, values, (int64_t)cache->heads * cache->value_size)) &&
         sq_graph_add_task(d.graph, d.task);
}

static bool has_reach(draft *d, const squall_attention_options *o, const squall_value *queries) {
  return is_indices(d, "list of places", o->places, 2) && has_rows_of(d, o->places, queries) &&
         is_indices(d, "page table", o->pages, squall_columns(o->pages)) &&
         REQUIRE(d, !o->pages->buffer->extent, "the rows of its page table cannot vary") &&
         (!o->lengths || (is_indices(d, "list of lengths", o->lengths, o->lengths->columns == 2 ? 2 : 1) &&
                          has_rows_of(d, o->lengths, queries))) &&
         REQUIRE(d, o->window >= o->chunked, "its window is %d", o->window);
}

static bool has_scoring(draft *d, const squall_attention_options *o, const squall_value *queries, int64_t heads) {
  d->task.attention.bias_tokens = squall_columns(o->bias) / (o->bias_by_head ? heads : 1);
  d->task.attention.by_distance = o->bias && o->bias_by_distance;
  return REQUIRE(d, isfinite(o->scale), "its scale is %g", o->scale) &&
         REQUIRE(d, isfinite(o->soft_cap) && o->soft_cap >= 0, "its soft cap is %g", o->soft_cap) &&
         (!o->bias || (is_float(d, "bias", o->bias) && serves_rows_of(d, o->bias, queries) &&
                       (!o->bias_by_head || divides(d, o->bias, "sets of heads", heads)))) &&
         is_optional_vector(d, "list of slopes", o->slopes, heads) &&
         is_optional_vector(d, "list of sinks", o->sinks, heads);
}

squall_value *squall_attention(squall_graph *graph, const char *name, squall_value *queries, squall_value *keys,
                               squall_value *values, const squall_attention_options *options) {
  squall_attention_options o;
  SQ_STRUCT_READ(&o, options);
  draft d = {graph,
             {.kind = SQ_ATTENTION,
              INPUTS(queries, o.cache, o.places, o.pages, o.lengths, o.bias, o.slopes, o.sinks),
              .attention = {o.scale, o.soft_cap, (int32_t)sq_min(o.window, SQ_MAX_DIMENSION), o.chunked}}};
  if (!begin(&d, name) || !is_float(&d, "queries", queries) || !is_readable(&d, "cache", o.cache) ||
      !REQUIRE(&d, sq_buffer_is_cache(o.cache->buffer), "%s is not a cache", o.cache->buffer->name))
    return NULL;
  const squall_cache_options *cache = &o.cache->buffer->cache;
  const int64_t heads = queries->columns / cache->key_size;
  if (o.scale == 0) d.task.attention.scale = 1 / sqrtf((float)cache->key_size);
  const bool ok = is_whole(&d, o.cache) && divides(&d, queries, "heads", cache->key_size) &&
                  REQUIRE(&d, heads % cache->heads == 0, "%" PRId64 " query heads cannot share %d key heads", heads,
                          cache->heads) &&
                  has_reach(&d, &o, queries) && has_scoring(&d, &o, queries, heads) &&
                  ((!keys && !values) || add_store(&d, keys, values));
  return ok ? finish(&d, queries, SQUALL_F32, heads * cache->value_size) : NULL;
}
