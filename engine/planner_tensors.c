// A planner's view of tensors: asked for by GGUF's name and by shape, checked against the file, and accounted for.
#include "base/numbers.h"
#include "engine/planner.h"
#include "engine/tensor_lookup.h"
#include "planners/registry.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_listed(const char *list, const char *name) {
  for (const char *item = list; *item; item += *item == ',') {
    const sq_span span = {item, strcspn(item, ",")};
    if (sq_span_is(span, name) || sq_span_is(span, "all")) return true;
    item += span.size;
  }
  return false;
}

bool squall_tensor_exists(squall_planner *planner, const char *name) {
  if (!planner->source.checkpoint) return is_listed(planner->source.optional_tensors, sq_outside_layer(name));
  return sq_look_up(planner, name).tensor != NULL;
}

static void fail_missing(squall_planner *p, const sq_lookup *found, int64_t index) {
  char name[SQ_TENSOR_NAME_BYTES];
  sq_fill_in(found->stored, '#', index, "", name);
  squall_graph_fail(p->graph, SQUALL_NOT_FOUND, "the tensor %s is missing", name);
}

int64_t squall_tensor_rows(squall_planner *planner, const char *name) {
  const sq_lookup found = sq_look_up(planner, name);
  if (!found.tensor && planner->source.checkpoint) fail_missing(planner, &found, 0);
  if (found.tensor && found.tensor->rank < 2) return 1;
  return found.tensor ? sq_min(found.tensor->shape[found.transforms[0] == SQUALL_TRANSPOSE], SQ_MAX_DIMENSION) : 0;
}

int64_t squall_tensor_columns(squall_planner *planner, const char *name) {
  const sq_lookup found = sq_look_up(planner, name);
  if (!squall_tensor_rows(planner, name)) return 0;
  return sq_min(found.transforms[0] == SQUALL_TRANSPOSE ? sq_tensor_rows(found.tensor)
                                                        : sq_tensor_columns(found.tensor),
                SQ_MAX_DIMENSION);
}

static void mark_used(squall_planner *p, const sq_tensor *tensor, size_t bytes) {
  if (!tensor) return;
  size_t *taken = sq_names_find(&p->used, tensor->name);
  if (!taken &&
      !((taken = SQ_NEW(&p->graph->arena, size_t, 1)) && sq_names_add(&p->used, &p->graph->arena, tensor->name, taken)))
    sq_graph_record(p->graph, sq_out_of_memory());
  else
    *taken += bytes;
}

// The stored tensor that holds a stack's matrix, if each has its own.
static const sq_tensor *part_at(const squall_planner *p, const sq_lookup *found, int64_t index) {
  if (index == 0) return found->tensor;
  return strchr(found->stored, '#') ? sq_find_stored(p, found->stored, index, "") : NULL;
}

void squall_tensor_skip(squall_planner *planner, const char *name) {
  const sq_lookup found = sq_look_up(planner, name);
  const sq_tensor *part;
  for (int64_t i = 0; (part = part_at(planner, &found, i)); i++) mark_used(planner, part, part->bytes);
  if (found.scales) mark_used(planner, found.scales, found.scales->bytes);
}

void squall_tensor_skip_layers(squall_planner *planner, int32_t first, int32_t count) {
  const sq_checkpoint *checkpoint = planner->source.checkpoint;
  const char *mark = squall_planner_reads_hugging_face(planner) ? "layers." : "blk.";
  for (size_t i = 0; checkpoint && count > 0 && i < checkpoint->tensor_count; i++) {
    const sq_tensor *tensor = &checkpoint->tensors[i];
    const char *place = strstr(tensor->name, mark);
    const long long layer = place ? strtoll(place + strlen(mark), NULL, 10) : -1;
    if (layer >= first && layer < (long long)first + count) mark_used(planner, tensor, tensor->bytes);
  }
}

static bool has_transform(const sq_lookup *found, squall_transform transform) {
  for (int i = 0; i < SQUALL_MAX_TRANSFORMS; i++)
    if (found->transforms[i] == transform) return true;
  return false;
}

static sq_head_sizes head_sizes(squall_planner *p, const sq_lookup *found, const sq_tensor_view *view) {
  sq_head_sizes sizes = {1, 1, 1, 1};
  if (!has_transform(found, SQUALL_INTERLEAVE_ROPE) && !has_transform(found, SQUALL_REGROUP_QKV)) return sizes;
  sizes.heads = squall_key_size(p, "attention.head_count", 0);
  sizes.head_size = squall_key_size(p, "attention.key_length", squall_key_size(p, "embedding_length", 0) / sizes.heads);
  if (has_transform(found, SQUALL_REGROUP_QKV)) {
    // Folders seldom have a key for it, and the planner has worked it out to ask for this many rows.
    const int64_t rows = view->is_vector ? sq_tensor_columns(&view->tensor) : sq_tensor_rows(&view->tensor);
    const int64_t implied = sq_max((rows / sizes.head_size - sizes.heads) / 2, 1);
    sizes.key_heads = squall_key_size(p, "attention.head_count_kv", (int32_t)implied);
  }
  if (has_transform(found, SQUALL_INTERLEAVE_ROPE)) {
    const float fraction = fminf(fmaxf(squall_key_real(p, "rope.dimension_fraction", 1), 0), 1);
    sizes.rope_size = squall_key_size(p, "rope.dimension_count", (int32_t)((float)sizes.head_size * fraction));
  }
  return sizes;
}

static void find_parts(squall_planner *p, const sq_lookup *found, sq_tensor_view *view) {
  const bool stacked = strchr(found->stored, '#') && view->tensor.rank == (view->is_vector ? 2 : 3);
  for (int64_t i = 0; i < (stacked ? view->tensor.shape[0] : 1) && !squall_graph_failed(p->graph); i++) {
    const sq_tensor *part = part_at(p, found, i);
    if (!part)
      fail_missing(p, found, i);
    else if (!(view->parts = sq_arena_grow(&p->graph->arena, view->parts, view->part_count, sizeof(sq_tensor *))))
      sq_graph_record(p->graph, sq_out_of_memory());
    else
      view->parts[view->part_count++] = part;
  }
  view->scales = found->scales;
  view->order = sq_names_find(&p->orders, found->gguf);
}

static void bind_to_file(squall_planner *p, const sq_lookup *found, sq_tensor_view *view) {
  find_parts(p, found, view);
  view->factors = sq_names_find(&p->factors, found->gguf);
  const sq_head_sizes sizes = head_sizes(p, found, view);
  if (!squall_graph_failed(p->graph))
    sq_graph_record(p->graph, sq_view_resolve(view, found->transforms, sizes, &p->graph->arena));
  if (squall_graph_failed(p->graph) || !view->part_count) return;
  const int64_t values = sq_tensor_rows(&view->tensor) * sq_tensor_columns(&view->tensor) / (int64_t)view->part_count;
  for (size_t i = 0; i < view->part_count; i++)
    mark_used(p, view->parts[i], sq_type_bytes(view->parts[i]->type, view->scales ? values / 2 : values));
  if (view->scales) mark_used(p, view->scales, view->scales->bytes);
}

// A change has the names of its own format, whatever the model's. It is never stored transposed, as Conv1D is.
bool sq_view_of_change(squall_planner *planner, const sq_checkpoint *changes, const char *name, sq_tensor_view *view) {
  squall_planner reader = *planner;
  reader.source.checkpoint = changes;
  const sq_lookup found = sq_look_up(&reader, name);
  if (!found.tensor) return false;
  squall_transform transforms[SQUALL_MAX_TRANSFORMS] = {0};
  const size_t skipped = found.transforms[0] == SQUALL_TRANSPOSE;
  memcpy(transforms, found.transforms + skipped, (SQUALL_MAX_TRANSFORMS - skipped) * sizeof *transforms);
  view->stored_rows = view->tensor.shape[view->tensor.rank - 2];
  view->stored_columns = sq_tensor_columns(&view->tensor);
  find_parts(&reader, &found, view);
  const sq_head_sizes sizes = head_sizes(planner, &found, view);
  if (squall_graph_failed(planner->graph)) return false;
  sq_graph_record(planner->graph, sq_annotate(sq_view_resolve(view, transforms, sizes, &planner->graph->arena),
                                              "the adapter %s is for another model", changes->path));
  return !squall_graph_failed(planner->graph);
}

static bool is_same_shape(const sq_tensor *a, const sq_tensor *b) {
  return sq_tensor_rows(a) == sq_tensor_rows(b) && sq_tensor_columns(a) == sq_tensor_columns(b);
}

static sq_tensor_view *add_request(squall_planner *p, const char *name, sq_tensor_view wanted) {
  sq_arena *arena = &p->graph->arena;
  sq_tensor_view *view = SQ_NEW(arena, sq_tensor_view, 1);
  if (!view || !(wanted.tensor.name = sq_arena_format(arena, "%s", name)) ||
      !(p->requested = sq_arena_grow(arena, p->requested, p->requested_count, sizeof(sq_tensor_view *))) ||
      !sq_names_add(&p->requests, arena, wanted.tensor.name, view))
    return sq_graph_record(p->graph, sq_out_of_memory());
  *view = wanted;
  return p->requested[p->requested_count++] = view;
}

static bool check_size(squall_planner *p, const sq_lookup *found, int64_t size) {
  if (size >= 1 && size <= SQ_MAX_DIMENSION) return true;
  squall_graph_fail(p->graph, SQUALL_BAD_FILE, "the metadata gives the tensor %s the size %" PRId64, found->gguf, size);
  return false;
}

static bool is_writing(const squall_planner *p) { return !p->source.checkpoint || p->source.converting; }

static bool is_part_of_a_whole(const squall_planner *p, const char *name) {
  const char *suffix = strrchr(name, '.');
  if (!is_writing(p) || !suffix) return false;
  const squall_alias *alias =
      sq_next_alias(p->source.descriptor->older_tensors, NULL, (sq_span){name, (size_t)(suffix - name)}, &(size_t){0});
  char whole[SQ_TENSOR_NAME_BYTES];
  if (alias) sq_fill_in(alias->stored, '*', p->layer, suffix, whole);
  return alias && sq_names_find(&p->requests, whole);
}

// Records the request, and binds it to the file if there is one. NULL after a failure.
static const sq_tensor_view *request(squall_planner *p, const char *name, sq_tensor wanted, bool as_floats) {
  const sq_lookup found = sq_look_up(p, name);
  if (squall_graph_failed(p->graph)) return NULL;
  for (int axis = 0; axis < wanted.rank; axis++)
    if (!check_size(p, &found, wanted.shape[axis])) return NULL;
  sq_tensor_view *view = sq_names_find(&p->requests, found.gguf);
  if (view && is_same_shape(&view->tensor, &wanted)) return view;
  if (view)
    return sq_graph_record(p->graph,
                           sq_fail(SQUALL_BAD_FILE, "the metadata calls for the tensor %s in two shapes", found.gguf));

  const char *suffix = strrchr(name, '.');
  const bool is_vector = as_floats || (wanted.rank < 3 && suffix && strcmp(suffix, ".bias") == 0);
  if (!(view = add_request(p, found.gguf, (sq_tensor_view){wanted, is_vector}))) return NULL;
  if (is_part_of_a_whole(p, name)) p->requested_count--;
  if (p->source.checkpoint) bind_to_file(p, &found, view);
  return squall_graph_failed(p->graph) ? NULL : view;
}

static squall_status *read_view(const void *view, int64_t first, int64_t count, void *rows) {
  sq_view_read(view, first, count, rows);
  return NULL;
}

const sq_tensor_view *sq_request_matrix(squall_planner *planner, const char *name, int64_t rows, int64_t columns) {
  return request(planner, name, (sq_tensor){.rank = 2, .shape = {rows, columns}}, false);
}

void squall_tensor_write_whole(squall_planner *planner, const char *name, int64_t rows, int64_t columns) {
  if (is_writing(planner)) sq_request_matrix(planner, name, rows, columns);
}

// The graph sees the tensor as `matrices`, or one for 0, with rows of `columns` values.
static squall_value *weight(squall_planner *p, const char *name, sq_tensor wanted, int64_t matrices, int64_t columns) {
  const sq_tensor_view *view = request(p, name, wanted, false);
  if (!view) return NULL;
  const sq_tensor *tensor = &view->tensor;
  squall_value *value = squall_graph_find(p->graph, tensor->name); // tied weights are stored once
  if (value) return value;
  value = sq_graph_add_buffer(p->graph, tensor->name,
                              SQUALL_BUFFER(.role = SQUALL_WEIGHT, .type = tensor->type,
                                            .rows = sq_tensor_rows(tensor) * sq_tensor_columns(tensor) / columns,
                                            .columns = columns, .matrices = matrices, .data = tensor->data,
                                            .mapped = tensor->data != NULL));
  if (value && view->part_count && !tensor->data) value->buffer->source = (sq_row_source){read_view, view};
  return value;
}

squall_value *squall_tensor_matrix(squall_planner *planner, const char *name, int64_t rows, int64_t columns) {
  return weight(planner, name, (sq_tensor){.rank = 2, .shape = {rows, columns}}, 0, columns);
}

squall_value *squall_tensor_matrices(squall_planner *planner, const char *name, int64_t count, int64_t rows,
                                     int64_t columns) {
  return weight(planner, name, (sq_tensor){.rank = 3, .shape = {count, rows, columns}}, count, columns);
}

squall_value *squall_tensor_filters(squall_planner *planner, const char *name, int64_t outputs, int64_t inputs,
                                    int64_t taps) {
  const sq_tensor wanted = {.rank = 3, .shape = {outputs, inputs, taps}};
  const sq_tensor_view *view = request(planner, name, wanted, false);
  if (view && view->part_count && !view->tensor.data)
    return squall_graph_fail(planner->graph, SQUALL_UNSUPPORTED, "the filters %s must be stored as GGUF has them",
                             name);
  return view ? weight(planner, name, wanted, 0, inputs * taps) : NULL;
}

static void copy_floats(squall_planner *p, const char *name, sq_tensor wanted, float *values) {
  const sq_tensor_view *view = request(p, name, wanted, true);
  if (!view) return;
  const int64_t rows = sq_tensor_rows(&wanted);
  if (view->part_count)
    sq_graph_record(p->graph, sq_view_read_floats(view, 0, rows, values));
  else
    for (int64_t i = 0; i < rows * sq_tensor_columns(&wanted); i++) values[i] = 1;
}

void squall_tensor_vector(squall_planner *planner, const char *name, int64_t size, float *values) {
  copy_floats(planner, name, (sq_tensor){.rank = 1, .shape = {size}}, values);
}

void squall_tensor_vectors(squall_planner *planner, const char *name, int64_t count, int64_t size, float *values) {
  copy_floats(planner, name, (sq_tensor){.rank = 2, .shape = {count, size}}, values);
}

void squall_tensor_floats(squall_planner *planner, const char *name, const int64_t shape[4], float *values) {
  sq_tensor wanted = {.rank = 1, .shape = {shape[0]}};
  for (; wanted.rank < 4 && shape[wanted.rank]; wanted.rank++) wanted.shape[wanted.rank] = shape[wanted.rank];
  copy_floats(planner, name, wanted, values);
}

int32_t *squall_tensor_order(squall_planner *planner, const char *name, int64_t count) {
  const sq_lookup found = sq_look_up(planner, name);
  if (squall_graph_failed(planner->graph) || !check_size(planner, &found, count)) return NULL;
  sq_arena *arena = &planner->graph->arena;
  const char *whole = sq_arena_format(arena, "%s", found.gguf);
  sq_axis *order = SQ_NEW(arena, sq_axis, 1);
  int32_t *indices = SQ_NEW(arena, int32_t, (size_t)count);
  if (!whole || !order || !indices || !sq_names_add(&planner->orders, arena, whole, order))
    return sq_graph_record(planner->graph, sq_out_of_memory());
  for (int32_t i = 0; i < count; i++) indices[i] = i;
  *order = (sq_axis){count, indices};
  return indices;
}

void squall_tensor_scale(squall_planner *planner, const char *name, int64_t first, float factor) {
  sq_arena *arena = &planner->graph->arena;
  const char *whole = sq_arena_format(arena, "%s", sq_look_up(planner, name).gguf);
  sq_row_factor *made = SQ_NEW(arena, sq_row_factor, 1), *last = whole ? sq_names_find(&planner->factors, whole) : NULL;
  if (!whole || !made || (!last && !sq_names_add(&planner->factors, arena, whole, made))) {
    sq_graph_record(planner->graph, sq_out_of_memory());
    return;
  }
  *made = (sq_row_factor){first, factor};
  while (last && last->later) last = last->later;
  if (last) last->later = made;
}

float squall_tensor_number(squall_planner *planner, const char *name) {
  const sq_lookup found = sq_look_up(planner, name);
  const sq_tensor *tensor = found.tensor;
  float value = 1;
  if (!tensor) {
    fail_missing(planner, &found, 0);
  } else if (tensor->bytes != sq_type_bytes(tensor->type, 1) || sq_type_is_quantized(tensor->type) ||
             !sq_type(tensor->type)->decode) {
    squall_graph_fail(planner->graph, SQUALL_BAD_FILE, "the tensor %s must hold one real number", tensor->name);
  } else {
    sq_type(tensor->type)->decode(tensor->data, &value, 1);
    mark_used(planner, tensor, tensor->bytes);
  }
  return value;
}

void squall_tensor_derive(squall_planner *planner, const char *name, int64_t rows, int64_t columns,
                          const float *values) {
  if (!planner->source.converting || squall_graph_failed(planner->graph)) return;
  const sq_lookup found = sq_look_up(planner, name);
  if (sq_names_find(&planner->requests, found.gguf) || !check_size(planner, &found, rows) ||
      !check_size(planner, &found, columns))
    return;
  sq_tensor tensor = {.rank = rows == 1 ? 1 : 2, .shape = {rows == 1 ? columns : rows, columns}};
  if (values &&
      !(tensor.data = sq_arena_copy(&planner->graph->arena, values, sq_type_bytes(SQUALL_F32, rows * columns))))
    sq_graph_record(planner->graph, sq_out_of_memory());
  else
    add_request(planner, found.gguf, (sq_tensor_view){tensor, .is_vector = rows == 1});
}

// Training changes nearly every row, so some rows tell two matrices apart, and the rest of a copy is never read.
static bool differ(const sq_tensor *a, const sq_tensor *b) {
  enum { SAMPLED_ROWS = 64 };
  if (a->rank != 2 || b->rank != 2 || a->type != b->type || !is_same_shape(a, b)) return true;
  const size_t row_bytes = sq_type_bytes(a->type, a->shape[1]);
  for (int64_t row = a->shape[0] - 1; row >= 0; row -= sq_divide_up(a->shape[0], SAMPLED_ROWS)) {
    const size_t offset = (size_t)row * row_bytes;
    if (memcmp((const char *)a->data + offset, (const char *)b->data + offset, row_bytes) != 0) return true;
  }
  return false;
}

squall_status *sq_settle_tying(squall_planner *planner) {
  static const int64_t no = 0;
  if (!squall_planner_reads_hugging_face(planner)) return NULL;
  const sq_tensor *table = sq_look_up(planner, "token_embd.weight").tensor,
                  *output = sq_look_up(planner, "output.weight").tensor;
  if (!table || !output || !differ(table, output)) return NULL;
  return sq_metadata_set(&planner->source.settings, &planner->graph->arena,
                         (sq_meta){"tie_word_embeddings", SQ_META_BOOL, .count = 1, .integers = &no});
}

static bool matches_any(const char *const *patterns, const char *name) {
  for (; patterns && *patterns; patterns++)
    if (fnmatch(*patterns, name, 0) == 0) return true;
  return false;
}

bool sq_is_knowingly_unused(const squall_planner *planner, const char *name) {
  return matches_any(planner->source.descriptor->unused_tensors, name) || matches_any(sq_usual_unused_tensors, name);
}

squall_status *sq_check_tensors_used(const squall_planner *planner) {
  const sq_checkpoint *checkpoint = planner->source.checkpoint;
  const squall_planner_descriptor *descriptor = planner->source.descriptor;
  for (size_t i = 0; i < checkpoint->tensor_count; i++) {
    const char *name = checkpoint->tensors[i].name;
    const size_t *taken = sq_names_find(&planner->used, name);
    if ((!taken || *taken < checkpoint->tensors[i].bytes) && !sq_is_knowingly_unused(planner, name))
      return sq_fail(SQUALL_UNSUPPORTED, "the %s planner has no use for %sthe tensor %s, so its answers would be wrong",
                     descriptor->architecture, taken ? "part of " : "", name);
  }
  return NULL;
}
