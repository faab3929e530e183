// Lowering rope, the cache store and attention. A cache that lies in several buffers takes a launch for each.
#include "runtime/lowering.h"

enum {
  SPLIT_FROM_DEPTH = 256, // cached tokens, beyond which a few tokens' attention is split to occupy the device
  MOST_SPLITS = 32,
  ATTENTION_LOCAL_FLOATS = 7680, // for queries and weights, of the 32 KiB that every GPU has
};

static int piece_count(const sq_lowering *l, const squall_value *cache) {
  return (int)sq_piece_count(l->target, cache->buffer);
}

void sq_lower_rope(sq_lowering *l) {
  const sq_step *step = l->step;
  const squall_value *x = step->tasks[0].inputs[0];
  const sq_task *store = step->store;
  for (int piece = 0; piece < (store ? piece_count(l, store->output) : 1); piece++) {
    sq_rope_arguments a = {.x = sq_operand_of(x), .x_stride = sq_stride_of(x), .stores = store != NULL};
    SQ_SET_NORM(a, step->norm);
    if (step->rope) SQ_SET_ROPE(a, step->rope);
    if (store) {
      SQ_SET_CACHE(a, l, store, store->output, piece);
      a.values = sq_operand_of(store->inputs[1]);
      a.values_stride = sq_stride_of(store->inputs[1]);
    }
    if (store && !step->rope) a.heads = a.key_heads;
    sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_rope, .across = l->target->gpu_shape ? a.heads : 1}, &a);
  }
}

// The launch without its splits: which queries a group takes, and so how many groups there are.
static sq_launch divide_queries(const sq_lowering *l, const squall_cache_options *cache, int sharing,
                                int64_t capacity) {
  if (l->target->plain_attention)
    return (sq_launch){.kernel = SQ_KERNEL_plain_attention, .across = cache->heads * sharing, .group_rows = 1};
  sq_launch launch = {.kernel = SQ_KERNEL_attention,
                      .variant = l->target->variants[SQ_KERNEL_attention],
                      .across = cache->heads,
                      .group_rows = SQ_CPU_ATTENTION_TOKENS};
  if (!l->target->gpu_shape) return launch;

  // A few tokens are usually of different sequences, and share no keys.
  const bool few = capacity <= SQ_FEW_TOKENS;
  sq_variant *v = &launch.variant;
  v->rows = (int)sq_round_up(cache->key_size, 64);
  while (v->tokens > 1 &&
         ((few && v->tokens / 2 >= sharing) || v->tokens * (v->rows + v->group) > ATTENTION_LOCAL_FLOATS))
    v->tokens /= 2;
  launch.across *=
      (int)(sq_divide_up(sharing, v->tokens) * sq_divide_up(cache->value_size, (int64_t)v->group * v->dialect->lanes));
  launch.group_rows = few ? 1 : (int)sq_max(v->tokens / sharing, 1);
  return launch;
}

static int split_count(const sq_lowering *l, const sq_launch *launch, int64_t capacity) {
  const int64_t groups = launch->across * sq_divide_up(capacity, launch->group_rows), units = l->target->threads;
  if (capacity > SQ_FEW_TOKENS || l->target->plain_attention) return 1;
  if (l->target->gpu_shape) return (int)sq_min(sq_max(4 * units / groups, 2), MOST_SPLITS);
  return units > groups ? (int)sq_min(sq_divide_up(2 * units, groups), MOST_SPLITS) : 1;
}

static void set_options(sq_attention_arguments *a, const sq_task *task) {
  const squall_value *lengths = task->inputs[SQ_ATTENTION_LENGTHS], *bias = task->inputs[SQ_ATTENTION_BIAS],
                     *slopes = task->inputs[SQ_ATTENTION_SLOPES], *sinks = task->inputs[SQ_ATTENTION_SINKS];
  a->scale = task->attention.scale;
  a->soft_cap = task->attention.soft_cap;
  a->window = task->attention.window;
  a->chunked = task->attention.chunked;
  a->lengths = sq_operand_of(lengths), a->length_columns = (int)squall_columns(lengths);
  a->slopes = sq_operand_of(slopes), a->has_slopes = slopes != NULL;
  a->sinks = sq_operand_of(sinks), a->has_sinks = sinks != NULL;
  a->bias = sq_operand_of(bias), a->has_bias = bias != NULL;
  a->bias_by_distance = task->attention.by_distance;
  a->bias_stride = sq_stride_of(bias);
  a->bias_tokens = (int)task->attention.bias_tokens;
  a->bias_head_stride = a->bias_tokens < squall_columns(bias) ? a->bias_tokens : 0;
}

static void emit_attention(sq_lowering *l, sq_launch launch, int splits, int64_t capacity) {
  const sq_task *task = l->step->main;
  const squall_value *cache = task->inputs[1];
  const int heads = (int)(task->inputs[0]->columns / cache->buffer->cache.key_size), pieces = piece_count(l, cache);
  sq_merge_arguments merge = {.out = sq_operand_of(task->output),
                              .heads = heads,
                              .value_size = cache->buffer->cache.value_size,
                              .parts = pieces * splits};
  const int64_t part_bytes = (int64_t)heads * merge.parts * (merge.value_size + 1) * (int64_t)sizeof(float);
  merge.attended = merge.parts > 1 ? sq_workspace(l, capacity * part_bytes) : merge.out;

  launch.across *= splits;
  launch.cache_share = 1.0 / pieces;
  for (int piece = 0; piece < pieces; piece++) {
    sq_attention_arguments a = {
        .queries = sq_operand_of(task->inputs[0]),
        .out = merge.attended,
        .queries_stride = sq_stride_of(task->inputs[0]),
        .sharing = heads / cache->buffer->cache.heads,
        .group_tokens = launch.group_rows,
        .splits = splits,
        .first_part = piece * splits,
        .parts = merge.parts,
    };
    set_options(&a, task);
    SQ_SET_CACHE(a, l, task, cache, piece);
    sq_emit_kernel(l, launch, &a);
  }
  if (merge.parts > 1)
    sq_emit_kernel(
        l,
        (sq_launch){
            .kernel = SQ_KERNEL_merge, .across = heads, .when = launch.when, .cost.row_bytes = (double)part_bytes},
        &merge);
}

void sq_lower_attention(sq_lowering *l) {
  const sq_task *task = l->step->main;
  const squall_cache_options *cache = &task->inputs[1]->buffer->cache;
  const int64_t capacity = sq_capacity(task->output->buffer, l->capacities);
  sq_launch launch =
      divide_queries(l, cache, (int)(task->inputs[0]->columns / cache->key_size / cache->heads), capacity);
  // A split's results, a value and a sum for each head and piece, are at most twice the output. All share a buffer.
  const int64_t split_bytes =
      2 * capacity * task->output->columns * piece_count(l, task->inputs[1]) * (int64_t)sizeof(float);
  const int splits = (int)sq_min(split_count(l, &launch, capacity), (int64_t)l->target->largest_buffer / split_bytes);
  if (splits > 1 && (!task->attention.window || task->attention.window > SPLIT_FROM_DEPTH)) {
    launch.when = SQ_WHEN_DEEP;
    emit_attention(l, launch, splits, capacity);
    launch.when = SQ_WHEN_SHALLOW;
  }
  emit_attention(l, launch, 1, capacity);
}

bool sq_launch_applies(const sq_launch *launch, const int32_t *places, int64_t rows) {
  if (launch->when == SQ_ALWAYS) return true;
  bool deep = false;
  for (int64_t row = 0; places && row < rows; row++) deep |= places[2 * row + 1] >= SPLIT_FROM_DEPTH;
  return deep == (launch->when == SQ_WHEN_DEEP);
}
