// A planner's view of tensors: asked for by GGUF's name and by shape, checked against the file, and accounted for.
#include "base/numbers.h"
#include "engine/planner.h"
#include "planners/registry.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { NAME_BYTES = 320 };

typedef struct {
  char gguf[NAME_BYTES];   // "blk.3.attn_q.weight"
  char stored[NAME_BYTES]; // as this file would spell it
  const sq_tensor *tensor; // NULL if it is not there
} lookup;

static const char *outside_layer(const char *name) { return name + (*name == '/'); }

// A model that was saved without its head has no "model." before its names.
static const sq_tensor *find_in_folder(const sq_checkpoint *checkpoint, const char *name) {
  static const char prefix[] = "model.";
  const sq_tensor *tensor = sq_checkpoint_tensor(checkpoint, name);
  if (tensor || strncmp(name, prefix, strlen(prefix)) != 0) return tensor;
  return sq_checkpoint_tensor(checkpoint, name + strlen(prefix));
}

// Tries each Hugging Face name. If none is there, the first is the one to report.
static void look_in_folder(const squall_planner *p, const char *name, lookup *found) {
  const char *dot = strrchr(name, '.'), *suffix = dot ? dot : "", *alias;
  const sq_span stem = {name, strlen(name) - strlen(suffix)};
  size_t cursor = 0;
  for (bool first = true;
       !found->tensor && (alias = sq_next_alias(p->source.descriptor->tensors, sq_usual_tensors, stem, &cursor));
       first = false) {
    char spelling[NAME_BYTES];
    const char *star = strchr(alias, '*');
    if (star)
      snprintf(spelling, sizeof spelling, "%.*s%d%s%s", (int)(star - alias), alias, p->layer, star + 1, suffix);
    else
      snprintf(spelling, sizeof spelling, "%s%s", alias, suffix);
    found->tensor = find_in_folder(p->source.checkpoint, spelling);
    if (first || found->tensor)
      snprintf(found->stored, sizeof found->stored, "%s", found->tensor ? found->tensor->name : spelling);
  }
}

static lookup look_up(const squall_planner *p, const char *name) {
  lookup found = {0};
  if (p->layer >= 0 && *name != '/')
    snprintf(found.gguf, sizeof found.gguf, "blk.%d.%s", p->layer, name);
  else
    snprintf(found.gguf, sizeof found.gguf, "%s", outside_layer(name));
  memcpy(found.stored, found.gguf, sizeof found.gguf);
  if (squall_planner_reads_hugging_face(p))
    look_in_folder(p, outside_layer(name), &found);
  else if (p->source.checkpoint)
    found.tensor = sq_checkpoint_tensor(p->source.checkpoint, found.gguf);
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

static bool is_missing(squall_planner *p, const lookup *found) {
  if (found->tensor || !p->source.checkpoint) return false;
  squall_graph_fail(p->graph, SQUALL_NOT_FOUND, "the tensor %s is missing", found->stored);
  return true;
}

int64_t squall_tensor_rows(squall_planner *planner, const char *name) {
  const lookup found = look_up(planner, name);
  return is_missing(planner, &found) || !found.tensor ? 0 : sq_min(found.tensor->shape[0], SQ_MAX_DIMENSION);
}

// Returns the name as the table keeps it, or NULL if it was there already or memory ran out.
static const char *mark_used(squall_planner *p, const char *stored) {
  if (sq_names_find(&p->used, stored)) return NULL;
  const char *kept = sq_arena_copy(&p->graph->arena, stored, strlen(stored));
  return kept && sq_names_add(&p->used, &p->graph->arena, kept, p) ? kept
                                                                   : sq_graph_record(p->graph, sq_out_of_memory());
}

void squall_tensor_skip(squall_planner *planner, const char *name) {
  const lookup found = look_up(planner, name);
  if (found.tensor) mark_used(planner, found.stored);
}

static const char *shape_text(const sq_tensor *tensor, char *text) {
  int size = 0;
  for (int i = 0; i < tensor->rank; i++) size += sprintf(text + size, "%s%" PRId64, i ? ", " : "", tensor->shape[i]);
  text[size] = '\0';
  return text;
}

// Sizes of 1 at the front do not count: GGUF writers drop them, and some checkpoints add them.
static bool has_shape(const sq_tensor *tensor, const sq_tensor *wanted) {
  for (int back = 1; back <= SQ_MAX_RANK; back++) {
    const int64_t size = back <= tensor->rank ? tensor->shape[tensor->rank - back] : 1;
    if (size != (back <= wanted->rank ? wanted->shape[wanted->rank - back] : 1)) return false;
  }
  return true;
}

static squall_status *check_tensor(const sq_tensor *tensor, const sq_tensor *wanted) {
  char ours[SQ_MAX_RANK * 24], theirs[SQ_MAX_RANK * 24];
  if (!has_shape(tensor, wanted))
    return sq_fail(SQUALL_BAD_FILE, "the tensor %s has the shape [%s], and the metadata calls for [%s]", tensor->name,
                   shape_text(tensor, theirs), shape_text(wanted, ours));
  if (!sq_type(tensor->type)->decode)
    return sq_fail(SQUALL_UNSUPPORTED,
                   "the tensor %s has the type %s, which is not supported; try a file of another type, such as Q4_K_M",
                   tensor->name, sq_type(tensor->type)->name);
  return NULL;
}

// Completes `wanted` from the file, if there is one, and records the request.
static bool request(squall_planner *p, const lookup *found, sq_tensor *wanted) {
  if (squall_graph_failed(p->graph) || is_missing(p, found)) return false;
  if (found->tensor) {
    sq_graph_record(p->graph, check_tensor(found->tensor, wanted));
    wanted->type = found->tensor->type;
    wanted->data = found->tensor->data;
    wanted->bytes = found->tensor->bytes;
  }
  if ((wanted->name = mark_used(p, found->stored))) {
    sq_tensor *requested = sq_arena_grow(&p->graph->arena, p->requested, p->requested_count, sizeof *wanted);
    if (!requested) return sq_graph_record(p->graph, sq_out_of_memory());
    p->requested = requested;
    requested[p->requested_count++] = *wanted;
  }
  return !squall_graph_failed(p->graph);
}

squall_value *squall_tensor_matrix(squall_planner *planner, const char *name, int64_t rows, int64_t columns) {
  const lookup found = look_up(planner, name);
  sq_tensor wanted = {.rank = 2, .shape = {rows, columns}};
  if (!request(planner, &found, &wanted)) return NULL;
  squall_value *matrix = squall_graph_find(planner->graph, found.gguf); // tied weights are stored once
  if (matrix) return matrix;
  const char *kept = sq_arena_copy(&planner->graph->arena, found.gguf, strlen(found.gguf));
  if (!kept) return sq_graph_record(planner->graph, sq_out_of_memory());
  return sq_graph_add_buffer(planner->graph, kept,
                             SQUALL_BUFFER(.role = SQUALL_WEIGHT, .type = wanted.type, .rows = rows, .columns = columns,
                                           .data = wanted.data, .mapped = true));
}

void squall_tensor_vector(squall_planner *planner, const char *name, int64_t count, float *values) {
  const lookup found = look_up(planner, name);
  sq_tensor wanted = {.rank = 1, .shape = {count}};
  if (!request(planner, &found, &wanted)) return;
  if (!wanted.data) {
    for (int64_t i = 0; i < count; i++) values[i] = 1;
    return;
  }
  sq_type(wanted.type)->decode(wanted.data, values, (size_t)count);
  sq_file_release(wanted.data, wanted.bytes);
}

// Training changes nearly every row, so some rows tell two matrices apart, and the rest of a copy is never read.
static bool differ(const sq_tensor *a, const sq_tensor *b) {
  enum { SAMPLED_ROWS = 64 };
  if (a->rank != 2 || a->type != b->type || !has_shape(b, a)) return true;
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

squall_status *sq_check_tensors_used(const squall_planner *planner) {
  const sq_checkpoint *checkpoint = planner->source.checkpoint;
  const squall_planner_descriptor *descriptor = planner->source.descriptor;
  for (size_t i = 0; i < checkpoint->tensor_count; i++) {
    const char *name = checkpoint->tensors[i].name;
    if (!sq_names_find(&planner->used, name) && !matches_any(descriptor->unused_tensors, name) &&
        !matches_any(sq_usual_unused_tensors, name))
      return sq_fail(SQUALL_UNSUPPORTED, "the %s planner has no use for the tensor %s, so its answers would be wrong",
                     descriptor->architecture, name);
  }
  return NULL;
}
