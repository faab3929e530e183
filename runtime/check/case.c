// Making a step's case, and putting it on a device.
#include "runtime/check/case.h"

#include "runtime/cache_pages.h"

#include <math.h>

enum {
  TABLE_ROWS = 101, // at most, of a gather
  SEQUENCES = 2,
  MOST_BUFFERS = 32, // of a step: it has up to five tasks
};

typedef struct {
  sq_case *c;
  const sq_step *step;
  squall_extent *extent;
  int32_t depth, pages, sequence_pages;
  int64_t table_rows;
  uint64_t random;
  const sq_buffer *originals[MOST_BUFFERS]; // by buffer of the case, for those that several tasks can share
} maker;

static bool uses_cache(const sq_task *task) { return task->kind == SQ_STORE || task->kind == SQ_ATTENTION; }

// A buffer as wide as the original, with host memory for `host_rows`. NULL if the graph has failed.
static sq_buffer *add_buffer(maker *m, const sq_buffer *original, squall_buffer_options options, int64_t host_rows) {
  squall_graph *graph = m->c->graph;
  const char *name = sq_arena_format(&graph->arena, "%s#%zu", original->name, graph->buffer_count);
  if (!name) return sq_graph_record(graph, sq_out_of_memory());
  options.type = original->type;
  options.columns = options.columns ? options.columns : original->columns;
  const squall_value *value = sq_graph_add_buffer(graph, name, &options);
  if (!value) return NULL;
  sq_buffer *buffer = value->buffer;
  void *host = sq_arena_alloc(&graph->arena, (size_t)sq_min(host_rows, buffer->rows), sq_buffer_bytes(buffer, 1));
  if (!(m->c->host[buffer->index] = host)) return sq_graph_record(graph, sq_out_of_memory());
  if (options.role == SQUALL_INPUT || options.role == SQUALL_WEIGHT) buffer->data = host;
  return buffer;
}

// A buffer with a row for each of the case's, or with one for all.
static sq_buffer *add_rows(maker *m, const sq_buffer *original, squall_role role) {
  const squall_buffer_options options = {.role = role, .extent = sq_buffer_is_one_row(original) ? NULL : m->extent};
  return add_buffer(m, original, options, m->c->rows);
}

static sq_buffer *randomize(maker *m, sq_buffer *buffer, int64_t rows, float deviation) {
  if (!buffer) return NULL;
  const size_t count = (size_t)(sq_min(rows, buffer->rows) * buffer->columns);
  sq_random_blocks(buffer->type, deviation, &m->random, m->c->host[buffer->index], count);
  return buffer;
}

static sq_buffer *add_matrix(maker *m, const sq_buffer *original) {
  const squall_buffer_options options = {.role = SQUALL_WEIGHT, .rows = original->rows, .matrices = original->matrices};
  sq_buffer *buffer = add_buffer(m, original, options, SQ_CASE_PERIOD);
  if (buffer) buffer->period = SQ_CASE_PERIOD;
  return randomize(m, buffer, SQ_CASE_PERIOD, 1 / sqrtf((float)original->columns));
}

static sq_buffer *add_table(maker *m, const sq_buffer *original) {
  const bool is_weight = original->role == SQUALL_WEIGHT;
  m->table_rows = sq_buffer_is_one_row(original) ? 1 : sq_max(sq_min(original->rows, TABLE_ROWS), 2);
  const squall_buffer_options options = {.role = is_weight ? SQUALL_WEIGHT : SQUALL_INPUT, .rows = m->table_rows};
  return randomize(m, add_buffer(m, original, options, TABLE_ROWS), TABLE_ROWS, 1);
}

static sq_buffer *add_cache(maker *m, const sq_buffer *original) {
  const int64_t rows = (int64_t)m->pages * SQ_PAGE;
  sq_buffer *buffer = add_buffer(m, original, (squall_buffer_options){.role = SQUALL_STATE, .rows = rows}, rows);
  if (!buffer) return NULL;
  buffer->cache = original->cache;
  buffer->cache.pages = m->pages;
  const squall_cache_options *shape = &buffer->cache;
  uint8_t *head = m->c->host[buffer->index];
  for (int64_t i = 0; i < rows * shape->heads; i++, head += sq_head_bytes(shape)) {
    sq_random_blocks(sq_key_type(shape), 1, &m->random, head, (size_t)shape->key_size);
    if (!shape->latent)
      sq_random_blocks(sq_value_type(shape), 1, &m->random, head + sq_key_bytes(shape), (size_t)shape->value_size);
  }
  return buffer;
}

static sq_buffer *add_state(maker *m, const sq_buffer *original) {
  sq_buffer *buffer =
      add_buffer(m, original, (squall_buffer_options){.role = SQUALL_STATE, .rows = SEQUENCES}, SEQUENCES);
  if (buffer) buffer->data = m->c->host[buffer->index];
  return randomize(m, buffer, SEQUENCES, 1);
}

// One sequence goes on from its state, and a second starts.
static sq_buffer *add_runs(maker *m, const sq_buffer *original) {
  sq_buffer *buffer = add_rows(m, original, SQUALL_INPUT);
  int32_t *places = buffer ? m->c->host[buffer->index] : NULL;
  for (int32_t row = 0; places && row < buffer->rows; row++) {
    const int32_t second = (int32_t)(buffer->rows * 2 / 3 + 1);
    *places++ = row < second;
    *places++ = row < second ? m->depth + row : row - second;
  }
  return buffer;
}

// Pages run backwards. Sequences that only read have different pages; those that store share theirs, so that tokens
// with different indices never meet.
static sq_buffer *add_pages(maker *m, const sq_buffer *original) {
  const squall_buffer_options options = {.role = SQUALL_INPUT, .rows = SEQUENCES, .columns = m->sequence_pages};
  sq_buffer *buffer = add_buffer(m, original, options, SEQUENCES);
  int32_t *pages = buffer ? m->c->host[buffer->index] : NULL;
  for (int32_t sequence = 0; pages && sequence < SEQUENCES; sequence++)
    for (int32_t i = 0; i < m->sequence_pages; i++)
      *pages++ = m->pages - 1 - (i + (m->step->store ? 0 : sequence)) % m->pages;
  return buffer;
}

// A gather's indices, rope's positions, or places or lengths in a cache.
static sq_buffer *add_integers(maker *m, const sq_task *task, const squall_value *value) {
  sq_buffer *buffer = add_rows(m, value->buffer, SQUALL_INPUT);
  for (int32_t row = 0; buffer && row < buffer->rows; row++) {
    int32_t *integers = (int32_t *)m->c->host[buffer->index] + row * buffer->columns + value->first;
    if (value->columns == 2) *integers++ = row <= buffer->rows * 2 / 3; // the sequence
    *integers = task->kind == SQ_GATHER ? (int32_t)(sq_random_bits(&m->random) % (uint64_t)m->table_rows)
                : uses_cache(task) && value->columns == 1 ? m->depth + (int32_t)buffer->rows
                                                          : m->depth + row;
  }
  return buffer;
}

// Makes the columns of a value from `first` whole numbers below `limit`.
static void number_columns(maker *m, const sq_buffer *copy, const squall_value *value, int64_t first, int64_t limit) {
  for (int64_t row = 0; copy && row < copy->rows; row++)
    for (int64_t i = value->first + first; i < value->first + value->columns; i++)
      ((float *)m->c->host[copy->index])[row * copy->columns + i] =
          (float)(sq_random_bits(&m->random) % (uint64_t)limit);
}

static sq_buffer *add_floats(maker *m, const sq_task *task, size_t input) {
  const squall_value *value = task->inputs[input];
  sq_buffer *copy = randomize(m, add_rows(m, value->buffer, SQUALL_INPUT), m->c->rows, 1);
  if (task->kind == SQ_EXPERTS && input == SQ_EXPERTS_ROUTES) {
    number_columns(m, copy, value, value->columns / 2, task->inputs[1]->buffer->matrices);
    // Every row's last choice is the first expert, which so fills whole blocks.
    if (value->columns > 2) number_columns(m, copy, value, value->columns - 1, 1);
  }
  for (int64_t i = 0; copy && task->kind == SQ_SCAN && input == SQ_SCAN_RATES && i < copy->columns; i++)
    ((float *)m->c->host[copy->index])[i] = -fabsf(((float *)m->c->host[copy->index])[i]);
  if (task->kind != SQ_JOIN || input != SQ_MAX_JOIN) return copy;
  int64_t columns = 0;
  for (size_t i = 0; i < SQ_MAX_JOIN; i++) columns += squall_columns(task->inputs[i]);
  number_columns(m, copy, value, 0, columns);
  return copy;
}

static sq_buffer *share(maker *m, const sq_buffer *original, sq_buffer *copy) {
  if (copy) m->originals[copy->index] = original;
  return copy;
}

static sq_buffer *copy_input(maker *m, const sq_task *task, size_t input) {
  const sq_buffer *original = task->inputs[input]->buffer;
  if (input > 0 && input <= sq_weight_count(task)) return add_matrix(m, original);
  if (task->kind == SQ_GATHER && input == 0) return add_table(m, original);
  if (sq_is_recurrent(task) && input == SQ_STATE) return add_state(m, original);
  if (sq_is_recurrent(task) && input == SQ_STATE_PLACES) return add_runs(m, original);
  if (sq_buffer_is_cache(original)) return add_cache(m, original);
  if (uses_cache(task) && input == 3) return add_pages(m, original);
  if (original->type == SQUALL_I32) return add_integers(m, task, task->inputs[input]);
  for (size_t i = 0; i < m->c->graph->buffer_count; i++)
    if (m->originals[i] == original) return m->c->graph->buffers[i];
  return share(m, original, add_floats(m, task, input));
}

static sq_buffer *copy_output(maker *m, const sq_task *task) {
  const sq_buffer *original = task->output->buffer;
  if (sq_buffer_is_cache(original)) return add_cache(m, original);
  return share(m, original, add_rows(m, original, sq_step_keeps(m->step, task) ? SQUALL_OUTPUT : SQUALL_SCRATCH));
}

static squall_value *view(const maker *m, sq_buffer *copy, const squall_value *original) {
  if (!copy) return NULL;
  return sq_value_is_whole(original) || copy->columns != original->buffer->columns
             ? &copy->whole
             : squall_slice(m->c->graph, &copy->whole, original->first, original->columns);
}

// Moves an operand's numbers to between 0 and `limit`.
static void confine(const maker *m, const squall_value *value, float limit) {
  for (int64_t row = 0; value && row < value->buffer->rows; row++) {
    float *x = (float *)m->c->host[value->buffer->index] + row * value->buffer->columns + value->first;
    for (int64_t i = 0; i < value->columns; i++) x[i] = limit / (1 + x[i] * x[i]);
  }
}

// With any numbers, a matrix of state would grow without bound.
static void keep_stable(const maker *m, const sq_task *task) {
  if (task->kind == SQ_DELTA_RULE) confine(m, task->inputs[SQ_DELTA_RATES], -0.5F);
  if (task->kind != SQ_LINEAR_ATTENTION) return;
  confine(m, task->inputs[SQ_LINEAR_DECAYS], 1);
  confine(m, task->inputs[SQ_LINEAR_PROBES], 1);
  confine(m, task->inputs[SQ_LINEAR_ERASURES], 1 / (float)sq_matrix_shape_of(task).key_size);
}

static squall_status *copy_task(maker *m, const sq_task *original) {
  squall_value *inputs[SQ_MAX_INPUTS] = {0};
  for (size_t i = 0; i < original->input_count; i++)
    if (original->inputs[i]) inputs[i] = view(m, copy_input(m, original, i), original->inputs[i]);
  sq_task task = *original;
  task.inputs = inputs;
  task.output = view(m, copy_output(m, original), original->output);
  SQ_TRY(squall_graph_check(m->c->graph));
  keep_stable(m, &task);
  sq_graph_add_task(m->c->graph, task);
  return squall_graph_check(m->c->graph);
}

// The case's cache is split only if the step's is, since that changes what fuses.
static void size_cache(maker *m, const sq_target *target) {
  const sq_task *task = m->step->store ? m->step->store : m->step->main;
  if (!uses_cache(task)) return;
  const sq_buffer *cache = (task->kind == SQ_STORE ? task->output : task->inputs[1])->buffer;
  m->pages = m->sequence_pages = (int32_t)sq_divide_up(m->depth + m->c->rows, SQ_PAGE);
  if (sq_piece_count(target, cache) > 1) return;
  sq_buffer ours = *cache;
  ours.rows = (int64_t)m->pages * SQ_PAGE;
  m->pages = (int32_t)(sq_piece_rows(target, &ours) / SQ_PAGE);
  if (task->kind == SQ_STORE) m->c->rows = sq_min(m->c->rows, (int64_t)m->pages * SQ_PAGE);
}

squall_status *sq_case_create(const sq_step *step, const sq_target *target, sq_case_size size, sq_case *c) {
  *c = (sq_case){.rows = size.rows};
  maker m = {c, step, .depth = size.depth};
  size_cache(&m, target);
  SQ_TRY(squall_graph_create(&c->graph));
  m.extent = squall_graph_extent(c->graph, "rows", c->rows);
  if (!m.extent || !(c->host = SQ_NEW(&c->graph->arena, void *, MOST_BUFFERS))) return sq_out_of_memory();
  for (size_t i = 0; i < step->count; i++) SQ_TRY(copy_task(&m, &step->tasks[i]));
  return NULL;
}

squall_status *sq_case_load(sq_case *c, squall_device *device, uint64_t room) {
  SQ_TRY(sq_residents_load(&c->residents, c->graph, device, room, NULL));
  for (size_t i = 0; i < c->graph->buffer_count; i++)
    SQ_TRY(sq_write_pages(&c->residents, c->graph->buffers[i], 0, c->graph->buffers[i]->cache.pages, c->host[i]));
  return sq_replay_create(c->graph, &c->residents, &c->rows, &c->replay);
}

void sq_case_free(sq_case *c) {
  if (c->replay) {
    squall_status_free(c->residents.device->executor->flush(c->residents.device, true));
    sq_replay_free(c->replay);
  }
  sq_residents_free(&c->residents);
  squall_graph_free(c->graph);
}
