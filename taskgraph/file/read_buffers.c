// A graph file's extents and buffers, and the recipes for their data.
#include "taskgraph/file/file.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

squall_status *sq_read_extents(squall_graph_file *file, json_t *extents) {
  const char *name;
  json_t *json;
  json_object_foreach(extents, name, json) {
    int64_t capacity;
    SQ_TRY(sq_annotate(sq_json_integer(json, &file->variables, 1, SQ_MAX_DIMENSION, &capacity), "extent %s", name));
    squall_extent *extent = squall_graph_extent(file->graph, name, capacity);
    if (!extent) return sq_annotate(sq_take_graph_failure(file->graph), "field \"extents\"");
    if (!sq_names_add(&file->extents, &file->graph->arena, extent->name, extent)) return sq_out_of_memory();
  }
  return NULL;
}

squall_extent *sq_field_extent(const squall_graph_file *file, sq_fields *f, const char *key) {
  const char *name = sq_field_text(f, key);
  squall_extent *extent = sq_names_find(&file->extents, name);
  if (!extent) sq_fields_record(f, key, sq_fail(SQUALL_BAD_FILE, "there is no extent %s", name));
  return extent;
}

static squall_status *read_numbers(const squall_graph_file *file, json_t *list, const sq_buffer *buffer,
                                   double **values, size_t *count) {
  const bool nested = json_is_array(json_array_get(list, 0));
  const size_t rows = nested ? json_array_size(list) : 1;
  const size_t columns = nested ? (size_t)buffer->columns : json_array_size(list);
  for (size_t row = 0; nested && row < rows; row++)
    if (json_array_size(json_array_get(list, row)) != columns)
      return sq_fail(SQUALL_BAD_FILE, "row %zu is not a list of %zu numbers", row, columns);
  if (!(*values = SQ_NEW(&file->graph->arena, double, rows *columns))) return sq_out_of_memory();
  for (*count = 0; *count < rows * columns; ++*count) {
    const json_t *json = json_array_get(nested ? json_array_get(list, *count / columns) : list, *count % columns);
    sq_number number;
    SQ_TRY(
        sq_annotate(sq_json_number(json, &file->variables, buffer->type != SQUALL_I32, &number), "value %zu", *count));
    (*values)[*count] = number.real;
  }
  return NULL;
}

const double *sq_field_numbers(const squall_graph_file *file, sq_fields *f, const char *key, const sq_buffer *buffer,
                               size_t *count) {
  json_t *list = sq_field_list(f, key);
  double *values = NULL;
  *count = 0;
  if (list) sq_fields_record(f, key, read_numbers(file, list, buffer, &values, count));
  return values;
}

// A number for this buffer: for one of I32, division rounds down.
static double field_element(sq_fields *f, const char *key, const sq_buffer *buffer) {
  if (buffer->type != SQUALL_I32) return sq_field_real(f, key);
  return (double)sq_field_integer(f, key, INT32_MIN, (int64_t)INT32_MAX + 1);
}

static void read_random(sq_fields *f, const sq_buffer *buffer, sq_recipe *recipe) {
  recipe->kind = (sq_recipe_kind)sq_field_word(f, "random", (const char *const[]){"normal", "uniform", NULL});
  if (recipe->kind == SQ_NORMAL) {
    sq_fields_allow(f, "random, mean, deviation, seed");
    recipe->base = SQ_OPTIONAL(sq_field_real, f, 0, "mean");
    recipe->spread = SQ_OPTIONAL(sq_field_real, f, 1, "deviation");
  } else {
    sq_fields_allow(f, "random, low, high, seed");
    recipe->base = SQ_OPTIONAL(field_element, f, 0, "low", buffer);
    recipe->spread = SQ_OPTIONAL(field_element, f, 1, "high", buffer);
  }
  recipe->seed = SQ_OPTIONAL(sq_field_integer, f, -1, "seed", 0, INT64_MAX);
  const bool spreads = recipe->kind == SQ_NORMAL ? recipe->spread >= 0 : recipe->spread > recipe->base;
  if (!spreads || !isfinite(recipe->base + recipe->spread))
    sq_fields_refuse(f,
                     recipe->kind == SQ_NORMAL ? "no numbers have the mean %g and the deviation %g"
                                               : "no numbers lie from %g up to %g",
                     recipe->base, recipe->spread);
}

static squall_status *read_recipe(squall_graph_file *file, json_t *json, const sq_buffer *buffer, sq_recipe *recipe) {
  static const char *const keys[] = {"random", "fill", "iota", "values", "formula", "npy", NULL};
  sq_fields f = sq_fields_of(json, &file->variables);
  const size_t choice = sq_fields_one_of(&f, keys);
  recipe->kind = (sq_recipe_kind)(SQ_UNIFORM + choice);
  if (recipe->kind != SQ_UNIFORM) sq_fields_allow(&f, recipe->kind == SQ_IOTA ? "iota, step" : keys[choice]);
  size_t count;
  switch (recipe->kind) {
  case SQ_NORMAL:
  case SQ_UNIFORM: read_random(&f, buffer, recipe); break;
  case SQ_FILL:
  case SQ_IOTA:
    recipe->base = field_element(&f, keys[choice], buffer);
    recipe->spread = SQ_OPTIONAL(field_element, &f, 1, "step", buffer);
    break;
  case SQ_VALUES:
    recipe->values = sq_field_numbers(file, &f, "values", buffer, &count);
    if (count != sq_element_count(buffer))
      sq_fields_refuse(&f, "%zu values do not fill [%" PRId64 ", %" PRId64 "]", count, buffer->rows, buffer->columns);
    break;
  case SQ_FORMULA: recipe->text = sq_arena_format(&file->graph->arena, "%s", sq_field_text(&f, "formula")); break;
  case SQ_NPY: recipe->text = sq_path_beside(file, sq_field_template(&f, "npy", &file->graph->arena)); break;
  }
  return !f.status && recipe->kind >= SQ_FORMULA && !recipe->text ? sq_out_of_memory() : f.status;
}

static squall_status *add_recipe(squall_graph_file *file, json_t *json, const sq_buffer *buffer) {
  sq_recipe *recipe = SQ_NEW(&file->graph->arena, sq_recipe, 1);
  if (!recipe || !sq_names_add(&file->recipes, &file->graph->arena, buffer->name, recipe)) return sq_out_of_memory();
  return read_recipe(file, json, buffer, recipe);
}

static squall_status *read_cache(squall_graph_file *file, json_t *json, const char *name) {
  sq_fields f = sq_fields_of(json, &file->variables);
  sq_fields_allow(&f, "pages, heads, key_size, value_size, latent, key_type, value_type");
  squall_cache_options cache = {sizeof cache};
  cache.pages = (int32_t)sq_field_integer(&f, "pages", 1, SQ_MAX_DIMENSION);
  cache.heads = (int32_t)sq_field_integer(&f, "heads", 1, SQ_MAX_DIMENSION);
  cache.key_size = (int32_t)sq_field_integer(&f, "key_size", 1, SQ_MAX_HEAD_SIZE);
  cache.value_size = (int32_t)SQ_OPTIONAL(sq_field_integer, &f, cache.key_size, "value_size", 1, SQ_MAX_HEAD_SIZE);
  cache.latent = sq_field_flag(&f, "latent");
  cache.key_type = (squall_cache_type)SQ_OPTIONAL(sq_field_word, &f, 0, "key_type", sq_cache_type_words);
  cache.value_type = (squall_cache_type)SQ_OPTIONAL(sq_field_word, &f, 0, "value_type", sq_cache_type_words);
  if (!f.status) squall_cache(file->graph, name, &cache);
  return f.status;
}

static squall_type field_type(sq_fields *f, const char *key, sq_arena *arena) {
  const char *name = sq_field_template(f, key, arena);
  const sq_type_info *type = sq_type_named(name);
  if (!type) sq_fields_record(f, key, sq_fail(SQUALL_BAD_FILE, "there is no type \"%s\"; try f32, i32 or q8_0", name));
  return type ? type->type : SQUALL_F32;
}

static void read_matrix(squall_graph_file *file, sq_fields *f, const char *name) {
  squall_buffer_options o = {sizeof o};
  o.role = (squall_role)sq_field_word(f, "role", sq_role_words);
  o.type = SQ_OPTIONAL(field_type, f, SQUALL_F32, "type", &file->graph->arena);
  o.rows = SQ_OPTIONAL(sq_field_integer, f, 1, "rows", 1, SQ_MAX_DIMENSION);
  o.extent = sq_field(f, "extent") ? sq_field_extent(file, f, "extent") : NULL;
  o.columns = sq_field_integer(f, "columns", 1, SQ_MAX_DIMENSION);
  o.matrices = SQ_OPTIONAL(sq_field_integer, f, 1, "matrices", 1, SQ_MAX_MATRICES);
  if (o.extent && sq_field(f, "rows")) sq_fields_refuse(f, "it can have \"rows\" or an \"extent\", and not both");

  json_t *data = o.role == SQUALL_INPUT || o.role == SQUALL_WEIGHT ? sq_field_any(f, "data") : sq_field(f, "data");
  if (data && (o.role == SQUALL_SCRATCH || o.role == SQUALL_OUTPUT))
    sq_fields_refuse(f, "only a weight, state or an input can have \"data\"");
  const squall_value *value = f->status ? NULL : squall_buffer(file->graph, name, &o);
  if (value && data) sq_fields_record(f, "data", add_recipe(file, data, value->buffer));
}

static squall_status *read_buffer(squall_graph_file *file, json_t *json) {
  sq_fields f = sq_fields_of(json, &file->variables);
  sq_fields_allow(&f, sq_field(&f, "cache") ? "name, cache"
                                            : "name, role, type, rows, extent, columns, matrices, data, cache");
  const char *name = sq_field_text(&f, "name");
  if (!*name) sq_fields_refuse(&f, "its name is empty");
  if (sq_field(&f, "cache"))
    sq_fields_record(&f, "cache", read_cache(file, sq_field(&f, "cache"), name));
  else
    read_matrix(file, &f, name);
  return f.status;
}

squall_status *sq_read_buffers(squall_graph_file *file, json_t *buffers) {
  size_t i;
  json_t *json;
  json_array_foreach(buffers, i, json) {
    SQ_TRY(sq_annotate_item(read_buffer(file, json), "buffer", json, i));
    SQ_TRY(sq_annotate(sq_take_graph_failure(file->graph), "buffers[%zu]", i));
  }
  return NULL;
}

static const sq_recipe *recipe_to_cook(const squall_graph_file *file, const sq_buffer *buffer, bool no_weights) {
  const sq_recipe *recipe = sq_names_find(&file->recipes, buffer->name);
  const bool spelled = recipe && (recipe->kind == SQ_VALUES || recipe->kind == SQ_FORMULA); // its dump needs the data
  const bool matrix = buffer->role == SQUALL_WEIGHT && buffer->rows > 1 && sq_buffer_is_bulk(buffer);
  return no_weights && matrix && !spelled ? NULL : recipe;
}

squall_status *sq_make_data(squall_graph_file *file, bool no_weights) {
  squall_graph *graph = file->graph;
  // The system may promise memory that it lacks, and kill the process that then fills it.
  const double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
  double total = 0;
  for (size_t i = 0; i < graph->buffer_count; i++) {
    const sq_buffer *buffer = graph->buffers[i];
    if (recipe_to_cook(file, buffer, no_weights)) total += (double)sq_buffer_bytes(buffer, buffer->rows);
    if (total > memory)
      return sq_fail(SQUALL_OUT_OF_MEMORY, "buffer %s: the data needs at least %.1f GiB, and this machine has %.1f GiB",
                     buffer->name, total / (1 << 30), memory / (1 << 30));
  }
  for (size_t i = 0; i < graph->buffer_count; i++) {
    sq_buffer *buffer = graph->buffers[i];
    const sq_recipe *recipe = recipe_to_cook(file, buffer, no_weights);
    if (recipe)
      SQ_TRY(sq_annotate(sq_recipe_cook(recipe, &file->variables, buffer, &graph->arena), "buffer %s: field \"data\"",
                         buffer->name));
  }
  return NULL;
}
