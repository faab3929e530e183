// A planner's view of tensors: asked for by GGUF's name and by shape, checked against the file, and accounted for.
#include "base/numbers.h"
#include "engine/planner.h"
#include "planners/registry.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_BYTES = 320 };

typedef struct {
  char gguf[NAME_BYTES];              // "blk.3.attn_q.weight"
  char stored[NAME_BYTES];            // as this file would spell it, with # for the index in a stack
  const squall_transform *transforms; // from that to GGUF's form
  const sq_tensor *tensor, *scales;   // NULL if it is not there; the first of a stack
} lookup;

static const char *outside_layer(const char *name) { return name + (*name == '/'); }

static bool starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

// Copies `pattern`, with a number in place of `mark`.
static void fill_in(const char *pattern, char mark, int64_t number, const char *ending, char *name) {
  const char *place = strchr(pattern, mark);
  if (place)
    snprintf(name, NAME_BYTES, "%.*s%" PRId64 "%s%s", (int)(place - pattern), pattern, number, place + 1, ending);
  else
    snprintf(name, NAME_BYTES, "%s%s", pattern, ending);
}

// A model that was saved without its head lacks the first part of its names, and one that also sees or hears has more.
static const sq_tensor *find_stored(const squall_planner *p, const char *pattern, int64_t index, const char *ending) {
  static const struct {
    const char *usual, *other;
  } prefixes[] = {{"", ""},
                  {"model.", ""},
                  {"transformer.", ""},
                  {"", "language_model."},
                  {"model.", "model.language_model."},
                  {"model.", "language_model."}};
  char name[NAME_BYTES], respelled[NAME_BYTES + 32];
  fill_in(pattern, '#', index, ending, name);
  for (size_t i = 0; i < (squall_planner_reads_hugging_face(p) ? SQ_COUNT(prefixes) : 1); i++) {
    if (!starts_with(name, prefixes[i].usual)) continue;
    snprintf(respelled, sizeof respelled, "%s%s", prefixes[i].other, name + strlen(prefixes[i].usual));
    const sq_tensor *tensor = sq_checkpoint_tensor(p->source.checkpoint, respelled);
    if (tensor) return tensor;
  }
  for (const char *const *prefix = p->source.descriptor->stored_prefixes; prefix && *prefix; prefix++) {
    snprintf(respelled, sizeof respelled, "%s%s", *prefix, name);
    const sq_tensor *tensor = sq_checkpoint_tensor(p->source.checkpoint, respelled);
    if (tensor) return tensor;
  }
  return NULL;
}

static void try_spelling(const squall_planner *p, const squall_alias *alias, const char *ending, lookup *found) {
  char pattern[NAME_BYTES];
  if (found->tensor) return;
  fill_in(alias->stored, '*', p->layer, ending, pattern);
  found->tensor = find_stored(p, pattern, 0, "");
  if (found->tensor || !*found->stored) memcpy(found->stored, pattern, sizeof pattern);
  if (found->tensor) found->transforms = alias->transforms;
}

// A parameter that is no module of its own has no ".weight", and is joined to its bias and its blocks by "_".
static void try_alias(const squall_planner *p, const squall_alias *alias, const char *suffix, lookup *found) {
  try_spelling(p, alias, suffix, found);
  if (strcmp(suffix, ".bias") == 0) try_spelling(p, alias, "_bias", found);
  if (strcmp(suffix, ".weight") != 0) return;
  try_spelling(p, alias, "", found);
  if (found->tensor) return;
  char pattern[NAME_BYTES];
  fill_in(alias->stored, '*', p->layer, "_scales", pattern);
  if (!strchr(pattern, '#') && (found->scales = find_stored(p, pattern, 0, "")))
    try_spelling(p, alias, "_blocks", found);
}

// Tries the aliases of the whole name, and then of its stem. If none is there, the first is the one to report.
static void try_aliases(const squall_planner *p, const squall_alias *own, const squall_alias *usual, const char *name,
                        lookup *found) {
  const char *end = name + strlen(name), *dot = strrchr(name, '.');
  for (const char *suffix = end; suffix; suffix = suffix == end ? dot : NULL) {
    const squall_alias *alias;
    size_t cursor = 0;
    while (!found->tensor && (alias = sq_next_alias(own, usual, (sq_span){name, (size_t)(suffix - name)}, &cursor)))
      try_alias(p, alias, suffix, found);
  }
}

static lookup look_up(const squall_planner *p, const char *name) {
  static const squall_transform none[SQUALL_MAX_TRANSFORMS];
  const squall_planner_descriptor *descriptor = p->source.descriptor;
  lookup found = {.transforms = none};
  char in_stack[NAME_BYTES];
  if (p->layer < 0 || *name == '/') {
    snprintf(found.gguf, sizeof found.gguf, "%s", outside_layer(name));
  } else if (p->stack) {
    snprintf(found.gguf, sizeof found.gguf, "%s.blk.%d.%s", p->stack, p->layer, name);
    snprintf(in_stack, sizeof in_stack, "%s.%s", p->stack, name);
    name = in_stack;
  } else {
    snprintf(found.gguf, sizeof found.gguf, "blk.%d.%s", p->layer, name);
  }
  if (squall_planner_reads_hugging_face(p)) {
    try_aliases(p, descriptor->tensors, sq_usual_tensors, outside_layer(name), &found);
    if (starts_with(name, "dense_")) found.tensor = sq_checkpoint_tensor(p->source.checkpoint, name); // as it was read
  } else if (p->source.checkpoint) {
    memcpy(found.stored, found.gguf, sizeof found.gguf);
    found.tensor = sq_checkpoint_tensor(p->source.checkpoint, found.gguf);
    try_aliases(p, descriptor->older_tensors, sq_usual_older_tensors, outside_layer(name), &found);
  }
  if (!*found.stored) memcpy(found.stored, found.gguf, sizeof found.gguf);
  return found;
}

static bool is_listed(const char *list, const char *name) {
  for (const char *item = list; *item; item += *item == ',') {
    const sq_span span = {item, strcspn(item, ",")};
    if (sq_span_is(span, name) || sq_span_is(span, "all")) return true;
    item += span.size;
  }
  return false;
}

bool squall_tensor_exists(squall_planner *planner, const char *name) {
  if (!planner->source.checkpoint) return is_listed(planner->source.optional_tensors, outside_layer(name));
  return look_up(planner, name).tensor != NULL;
}

static void fail_missing(squall_planner *p, const lookup *found, int64_t index) {
  char name[NAME_BYTES];
  fill_in(found->stored, '#', index, "", name);
  squall_graph_fail(p->graph, SQUALL_NOT_FOUND, "the tensor %s is missing", name);
}

int64_t squall_tensor_rows(squall_planner *planner, const char *name) {
  const lookup found = look_up(planner, name);
  if (!found.tensor && planner->source.checkpoint) fail_missing(planner, &found, 0);
  if (found.tensor && found.tensor->rank < 2) return 1;
  return found.tensor ? sq_min(found.tensor->shape[found.transforms[0] == SQUALL_TRANSPOSE], SQ_MAX_DIMENSION) : 0;
}

int64_t squall_tensor_columns(squall_planner *planner, const char *name) {
  const lookup found = look_up(planner, name);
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
static const sq_tensor *part_at(const squall_planner *p, const lookup *found, int64_t index) {
  if (index == 0) return found->tensor;
  return strchr(found->stored, '#') ? find_stored(p, found->stored, index, "") : NULL;
}

void squall_tensor_skip(squall_planner *planner, const char *name) {
  const lookup found = look_up(planner, name);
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

static bool has_transform(const lookup *found, squall_transform transform) {
  for (int i = 0; i < SQUALL_MAX_TRANSFORMS; i++)
    if (found->transforms[i] == transform) return true;
  return false;
}

static sq_head_sizes head_sizes(squall_planner *p, const lookup *found, const sq_tensor_view *view) {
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

static void find_parts(squall_planner *p, const lookup *found, sq_tensor_view *view) {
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

static void bind_to_file(squall_planner *p, const lookup *found, sq_tensor_view *view) {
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
  const lookup found = look_up(&reader, name);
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

static bool check_size(squall_planner *p, const lookup *found, int64_t size) {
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
  char whole[NAME_BYTES];
  if (alias) fill_in(alias->stored, '*', p->layer, suffix, whole);
  return alias && sq_names_find(&p->requests, whole);
}

// Records the request, and binds it to the file if there is one. NULL after a failure.
static const sq_tensor_view *request(squall_planner *p, const char *name, sq_tensor wanted, bool as_floats) {
  const lookup found = look_up(p, name);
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
  const lookup found = look_up(planner, name);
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
  const char *whole = sq_arena_format(arena, "%s", look_up(planner, name).gguf);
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
  const lookup found = look_up(planner, name);
  const sq_tensor *tensor = found.tensor;
  float value = 1;
  if (!tensor) {
    fail_missing(planner, &found, 0);
  } else if (tensor->bytes != sq_type_bytes(tensor->type, 1) || !sq_type(tensor->type) ||
             sq_type_is_quantized(tensor->type) || !sq_type(tensor->type)->decode) {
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
  const lookup found = look_up(planner, name);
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
  const sq_tensor *table = look_up(planner, "token_embd.weight").tensor,
                  *output = look_up(planner, "output.weight").tensor;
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
