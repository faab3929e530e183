// A product x * W gains ((x * A) . scales) * B. One A and one B hold the pairs of every adapter for every weight of
// the product, so that the launches do not grow with their number. Each token brings its own scales.
#include "engine/adapt.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_BYTES = 320 };

// What one adapter does to some rows of one of a task's weights.
typedef struct {
  size_t adapter, weight;
  sq_tensor_view view;     // of the adapter's change, in GGUF's form
  int64_t first_row, rows; // in each of the weight's matrices
  int64_t first_rank, rank;
} term;

typedef struct {
  squall_planner *p; // only while it plans
  const squall_adapter *const *adapters;
  sq_task task;
  const sq_buffer *weights[SQ_MAX_STACK];
  size_t weight_count;
  term *terms;
  size_t term_count;
  int64_t rank; // of all terms
  squall_type type;
} product;

// A stack of matrices that holds a vector of the product's rank for each row, or each column, of some of its weights.
typedef struct {
  const product *of;
  bool of_rows;
  size_t first_weight, weight_count;
  bool rank_first; // its matrices are [rank, size], and not [size, rank]
  int64_t size;
} factor;

static const squall_adapter *adapter_at(const squall_planner *p, size_t index) { return p->source.adapters[index]; }

static size_t pair_index(const product *m, const term *t, size_t part) {
  return (size_t)(t->view.parts[part] - m->adapters[t->adapter]->changes.tensors);
}

static const sq_low_rank *pair_at(const product *m, const term *t, size_t part) {
  return &m->adapters[t->adapter]->pairs[pair_index(m, t, part)];
}

// Element k of the vector that a term has for a row or a column of a matrix.
static float element(const product *m, const term *t, int64_t matrix, bool of_rows, int64_t index, int64_t k) {
  const sq_tensor_view *view = &t->view;
  const size_t part = view->part_count > 1 ? (size_t)matrix : 0;
  const sq_low_rank *pair = pair_at(m, t, part);
  if (k >= pair->rank) return 0;
  const sq_axis *axis = of_rows ? &view->rows : &view->columns;
  const int64_t stored = axis->indices ? axis->indices[index] : index, within = matrix - (int64_t)part;
  if (of_rows != view->transposed) return pair->left[(within * view->stored_rows + stored) * pair->rank + k];
  return pair->right[((pair->shares_right ? 0 : within) * view->stored_columns + stored) * pair->rank + k];
}

static int64_t rows_before(const factor *f, size_t weight) {
  int64_t rows = 0;
  for (size_t i = f->first_weight; i < weight; i++) rows += sq_matrix_rows(f->of->weights[i]);
  return rows;
}

static void add_term_to_row(const factor *f, const term *t, int64_t matrix, int64_t row, float *values) {
  const int64_t first = f->of_rows ? rows_before(f, t->weight) + t->first_row : 0;
  const int64_t size = f->of_rows ? t->rows : f->size;
  if (f->rank_first && row >= t->first_rank && row < t->first_rank + t->rank)
    for (int64_t i = 0; i < size; i++)
      values[first + i] = element(f->of, t, matrix, f->of_rows, i, row - t->first_rank);
  if (!f->rank_first && row >= first && row < first + size)
    for (int64_t k = 0; k < t->rank; k++)
      values[t->first_rank + k] = element(f->of, t, matrix, f->of_rows, row - first, k);
}

static squall_status *fill_factor(const void *user, int64_t first, int64_t count, void *rows) {
  const factor *f = user;
  const product *m = f->of;
  const int64_t each = f->rank_first ? m->rank : f->size, columns = f->rank_first ? f->size : m->rank;
  float *values = malloc((size_t)columns * sizeof *values);
  if (!values) return sq_out_of_memory();
  for (int64_t row = first; row < first + count; row++, rows = (char *)rows + sq_type_bytes(m->type, columns)) {
    memset(values, 0, (size_t)columns * sizeof *values);
    for (const term *t = m->terms; t < m->terms + m->term_count; t++)
      if (t->weight >= f->first_weight && t->weight < f->first_weight + f->weight_count)
        add_term_to_row(f, t, row / each, row % each, values);
    sq_type(m->type)->encode(values, rows, (size_t)columns);
  }
  free(values);
  return NULL;
}

// The name of a task of ours, inside the current layer. It is valid to the end of the enclosing block.
static const char *name_after(char *name, const product *m, const char *suffix) {
  snprintf(name, NAME_BYTES, "%s_lora%s", sq_graph_local_name(m->p->graph, m->task.name), suffix);
  return name;
}
#define NAME(m, suffix) name_after((char[NAME_BYTES]){0}, m, suffix)

static squall_value *add_factor(const char *name, factor wanted) {
  const product *m = wanted.of;
  squall_graph *g = m->p->graph;
  factor *f = SQ_NEW(&g->arena, factor, 1);
  if (!f) return sq_graph_record(g, sq_out_of_memory());
  *f = wanted;
  f->size = f->of_rows ? rows_before(f, f->first_weight + f->weight_count) : m->weights[0]->columns;
  const int64_t matrices = m->weights[0]->matrices;
  squall_value *value = squall_buffer(g, name,
                                      SQUALL_BUFFER(.role = SQUALL_WEIGHT, .type = m->type, .matrices = matrices,
                                                    .rows = matrices * (f->rank_first ? m->rank : f->size),
                                                    .columns = f->rank_first ? f->size : m->rank));
  if (value) value->buffer->source = (sq_row_source){fill_factor, f};
  return value;
}

// The adapters' scales for each row of x.
static squall_value *scales_for(squall_planner *p, const squall_value *x) {
  sq_adaptation *a = p->adaptation;
  if (!x) return NULL;
  if (x->buffer->extent == p->tokens) return a->scales;
  if (x->buffer->extent != p->outputs)
    return squall_graph_fail(p->graph, SQUALL_UNSUPPORTED, "an adapter cannot change %s, whose rows are not tokens",
                             x->buffer->name);
  if (!a->output_scales)
    a->output_scales = squall_gather(p->graph, "adapter_output_scales", a->scales, p->step.outputs);
  return a->output_scales;
}

// x has the product's rank once, or once for each head or chosen expert.
static squall_value *scale(const product *m, squall_value *x) {
  squall_graph *g = m->p->graph;
  squall_value *scales = scales_for(m->p, x);
  const size_t first = m->terms[0].adapter;
  if (first == m->terms[m->term_count - 1].adapter)
    return squall_multiply(g, NAME(m, "_scaled"), x, squall_slice(g, scales, (int64_t)first, 1));
  float *owners;
  squall_value *order = squall_constant(g, NAME(m, "_scales.order"), squall_columns(x), &owners);
  for (int64_t start = 0; order && start < squall_columns(x); start += m->rank)
    for (const term *t = m->terms; t < m->terms + m->term_count; t++)
      for (int64_t k = 0; k < t->rank; k++) owners[start + t->first_rank + k] = (float)t->adapter;
  return squall_multiply(g, NAME(m, "_scaled"), x, squall_join(g, NAME(m, "_scales"), &scales, 1, order));
}

// The same kind of product as the task's.
static squall_value *multiply(const product *m, const char *name, squall_value *x, squall_value *weight,
                              squall_value *second) {
  squall_graph *g = m->p->graph;
  if (m->task.kind != SQ_EXPERTS) return squall_matmul(g, name, x, weight);
  squall_value *routes = m->task.inputs[SQ_EXPERTS_ROUTES];
  if (!routes) return squall_matmul_heads(g, name, x, weight);
  return squall_matmul_experts(g, name, x, SQUALL_EXPERTS(.routes = routes, .weight = weight, .second = second));
}

static squall_value *add_change(const product *m) {
  squall_graph *g = m->p->graph;
  const bool gathers = m->task.kind == SQ_GATHER, twins = m->task.kind == SQ_EXPERTS && m->weight_count == 2;
  squall_value *a = add_factor(NAME(m, "_a.weight"), (factor){m, gathers, 0, m->weight_count, !gathers});
  squall_value *b = add_factor(NAME(m, "_b.weight"), (factor){m, !gathers, 0, twins ? 1 : m->weight_count});
  squall_value *second = twins ? add_factor(NAME(m, "_b.second"), (factor){m, true, 1, 1}) : NULL;
  squall_value *x = gathers ? squall_gather(g, NAME(m, "_a"), a, m->task.inputs[1])
                            : multiply(m, NAME(m, "_a"), m->task.inputs[0], a, NULL);
  x = multiply(m, NAME(m, "_b"), scale(m, x), b, second);
  return squall_add(g, NAME(m, ""), m->task.output, x);
}

// Adds a term if the adapter changes the tensor `name`, which stands for `t.rows` rows of the weight.
static bool find_term(product *m, term t, const char *name) {
  squall_graph *g = m->p->graph;
  const squall_adapter *adapter = m->adapters[t.adapter];
  const sq_buffer *weight = m->weights[t.weight];
  const sq_tensor_view *base = sq_names_find(&m->p->requests, weight->name);
  t.view.tensor = base->tensor;
  t.view.tensor.shape[base->tensor.rank - 2] = t.rows;
  if (!adapter->pairs || !sq_view_of_change(m->p, &adapter->changes, name, &t.view)) return false;
  if (base->factors)
    return squall_graph_fail(g, SQUALL_UNSUPPORTED, "an adapter cannot change %s, which the configuration scales",
                             name);
  t.first_rank = m->rank;
  for (size_t i = 0; i < t.view.part_count; i++) {
    t.rank = sq_max(t.rank, pair_at(m, &t, i)->rank);
    if (pair_at(m, &t, i)->precise) m->type = SQUALL_F32;
    m->p->adaptation->used[t.adapter][pair_index(m, &t, i)] = true;
  }
  if (!(m->terms = sq_arena_grow(&g->arena, m->terms, m->term_count, sizeof t)))
    return sq_graph_record(g, sq_out_of_memory());
  m->terms[m->term_count++] = t;
  m->rank += t.rank;
  return true;
}

// A file may stack the queries, keys and values that the adapter was trained on apart.
static void find_qkv_terms(product *m, term t) {
  static const char *const names[] = {"attn_q.weight", "attn_k.weight", "attn_v.weight"};
  squall_planner *p = m->p;
  const int32_t heads = squall_key_count(p, "attention.head_count", 0);
  if (!heads) return;
  const int64_t key_heads = squall_key_count(p, "attention.head_count_kv", heads);
  const int64_t size = squall_key_count(p, "attention.key_length", (int32_t)(m->weights[t.weight]->columns / heads));
  const int64_t ends[] = {heads * size, (heads + key_heads) * size, t.rows};
  for (size_t i = 0; i < SQ_COUNT(names) && size && key_heads && ends[1] < ends[2]; t.first_row = ends[i++]) {
    t.rows = ends[i] - t.first_row;
    find_term(m, t, names[i]);
  }
}

// Where a model ties its output to its embedding, an adapter still changes each by itself.
static void find_terms(product *m, size_t adapter, size_t index) {
  const sq_buffer *weight = m->weights[index];
  if (squall_graph_failed(m->p->graph) || !sq_names_find(&m->p->requests, weight->name)) return;
  char name[NAME_BYTES];
  char layer[NAME_BYTES];
  const char *stack = m->p->stack;
  const int prefix = snprintf(layer, sizeof layer, "%s%sblk.%d.", stack ? stack : "", stack ? "." : "", m->p->layer);
  if (strcmp(weight->name, "token_embd.weight") == 0 || strcmp(weight->name, "output.weight") == 0)
    snprintf(name, sizeof name, "/%s.weight", m->task.kind == SQ_GATHER ? "token_embd" : "output");
  else if (strncmp(weight->name, layer, (size_t)prefix) == 0)
    snprintf(name, sizeof name, "%s", weight->name + prefix);
  else
    snprintf(name, sizeof name, "/%s", weight->name);
  const term whole = {adapter, index, .rows = sq_matrix_rows(weight)};
  if (!find_term(m, whole, name) && strcmp(name, "attn_qkv.weight") == 0) find_qkv_terms(m, whole);
}

static squall_value *follow(void *planner, const sq_task *task) {
  product m = {planner, ((squall_planner *)planner)->source.adapters, *task, .type = SQUALL_F16};
  const bool gathers = task->kind == SQ_GATHER;
  m.weight_count = gathers ? 1 : sq_weight_count(task);
  for (size_t i = 0; i < m.weight_count; i++) m.weights[i] = task->inputs[i + !gathers]->buffer;
  for (size_t adapter = 0; adapter < m.p->source.adapter_count; adapter++)
    for (size_t i = 0; i < m.weight_count; i++) find_terms(&m, adapter, i);
  if (squall_graph_failed(m.p->graph)) return NULL;
  if (!m.term_count) return task->output;
  product *kept = SQ_NEW(&m.p->graph->arena, product, 1); // until a plan fills its factors
  if (!kept) return sq_graph_record(m.p->graph, sq_out_of_memory());
  *kept = m;
  return add_change(kept);
}

// The directions of the current layer, as a matrix [columns, adapters]. NULL if there are none.
static squall_value *directions(squall_planner *p, int64_t columns) {
  const size_t count = p->source.adapter_count;
  float *values = NULL;
  for (size_t a = 0; a < count; a++) {
    const squall_adapter *adapter = adapter_at(p, a);
    for (size_t i = 0; i < adapter->direction_count; i++) {
      const sq_direction *d = &adapter->directions[i];
      if (d->layer != p->layer) continue;
      if (d->size != columns)
        return squall_graph_fail(p->graph, SQUALL_BAD_FILE, "%s: %s has %" PRId64 " values, and the layer %" PRId64,
                                 adapter->info.path, d->name, d->size, columns);
      if (!values && !(values = SQ_NEW(&p->graph->arena, float, (size_t)columns *count)))
        return sq_graph_record(p->graph, sq_out_of_memory());
      for (size_t column = 0; column < (size_t)columns; column++) values[column * count + a] += d->values[column];
      p->adaptation->used[a][i] = true;
    }
  }
  if (!values) return NULL;
  return squall_buffer(
      p->graph, "control.weight",
      SQUALL_BUFFER(.role = SQUALL_WEIGHT, .rows = columns, .columns = (int64_t)count, .data = values));
}

squall_value *squall_planner_layer_result(squall_planner *planner, squall_value *x) {
  squall_value *weight = planner->adaptation && x ? directions(planner, x->columns) : NULL;
  if (!weight) return x;
  squall_graph *g = planner->graph;
  return squall_add(g, "controlled", x, squall_matmul(g, "control", scales_for(planner, x), weight));
}

static size_t part_count(const squall_adapter *adapter) {
  return adapter->changes.tensor_count + adapter->direction_count;
}

static squall_status *begin(squall_planner *p) {
  const size_t count = p->source.adapter_count;
  if (count > SQ_MAX_ADAPTERS)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%zu adapters pass the limit of %d", count, SQ_MAX_ADAPTERS);
  sq_arena *arena = &p->graph->arena;
  sq_adaptation *a = SQ_NEW(arena, sq_adaptation, 1);
  if (!a || !(a->used = SQ_NEW(arena, bool *, count))) return sq_out_of_memory();
  for (size_t i = 0; i < count; i++) {
    const squall_adapter *adapter = p->source.adapters ? adapter_at(p, i) : NULL;
    if (!adapter) return sq_fail(SQUALL_INVALID_ARGUMENT, "adapter %zu of %zu is NULL", i, count);
    if (adapter->architecture && strcmp(adapter->architecture, p->source.descriptor->architecture) != 0)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "the adapter %s is for the architecture %s, and the model's is %s",
                     adapter->info.path, adapter->architecture, p->source.descriptor->architecture);
    if (!(a->used[i] = SQ_NEW(arena, bool, part_count(adapter)))) return sq_out_of_memory();
  }
  p->source.adapters = (const void *)sq_arena_copy(arena, p->source.adapters, count * sizeof(squall_adapter *));
  if (!p->source.adapters) return sq_out_of_memory();
  a->scales = squall_buffer(p->graph, "adapter_scales",
                            SQUALL_BUFFER(.role = SQUALL_INPUT, .extent = p->tokens, .columns = (int64_t)count));
  p->adaptation = a;
  p->graph->follower = (sq_task_follower){follow, p};
  return NULL;
}

void sq_adapt_begin(squall_planner *planner) {
  if (planner->source.adapter_count) sq_graph_record(planner->graph, begin(planner));
}

static squall_status *check_adapter(const squall_planner *p, const squall_adapter *adapter, const bool *used) {
  for (size_t i = 0; i < part_count(adapter); i++) {
    if (used[i] || (adapter->pairs && sq_is_knowingly_unused(p, adapter->changes.tensors[i].name))) continue;
    return sq_fail(SQUALL_UNSUPPORTED, "the model has no use for its tensor %s; is it for another model?",
                   adapter->pairs ? adapter->pairs[i].source : adapter->directions[i].name);
  }
  const int32_t vocabulary = p->vocabulary_size;
  for (size_t i = 0; i < adapter->info.invocation_count; i++)
    if (adapter->info.invocation[i] >= vocabulary)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "its invocation has the token %d, outside the vocabulary of %d",
                     adapter->info.invocation[i], vocabulary);
  return NULL;
}

void sq_adapt_end(squall_planner *planner) {
  planner->graph->follower = (sq_task_follower){0};
  for (size_t i = 0; i < planner->source.adapter_count && !squall_graph_failed(planner->graph); i++) {
    const squall_adapter *adapter = adapter_at(planner, i);
    sq_graph_record(planner->graph, sq_annotate(check_adapter(planner, adapter, planner->adaptation->used[i]),
                                                "the adapter %s", adapter->info.path));
  }
}
