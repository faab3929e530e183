// A folder is planned, and its file holds what the planner asked for. A GGUF file keeps its keys and its tensors.
#include "engine/convert.h"

#include "base/api.h"
#include "base/quantize.h"
#include "engine/mix.h"
#include "engine/planner_states.h"
#include "engine/sampling/defaults.h"
#include "engine/token_tables.h"
#include "models/gguf_writer.h"
#include "models/tokenizer/to_gguf.h"
#include "runtime/cores.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
  const squall_model *model;
  const sq_checkpoint *checkpoint;
  sq_arena arena;
  squall_planner planner;  // of a folder
  sq_tokenizer *tokenizer; // likewise

  sq_metadata metadata;
  sq_metadata_builder builder;
  sq_tensor_view **views;
  sq_tensor *tensors; // as they are written
  size_t count;
} conversion;

static squall_status *view_gguf(conversion *c) {
  static const squall_transform none[SQUALL_MAX_TRANSFORMS];
  for (size_t i = 0; i < c->checkpoint->metadata.count; i++) {
    const sq_meta *entry = &c->checkpoint->metadata.entries[i];
    if (strncmp(entry->key, "split.", strlen("split.")) != 0)
      SQ_TRY(sq_metadata_append(&c->metadata, &c->arena, *entry));
  }
  c->count = c->checkpoint->tensor_count;
  sq_tensor_view *views = SQ_NEW(&c->arena, sq_tensor_view, c->count);
  c->views = SQ_NEW(&c->arena, sq_tensor_view *, c->count);
  const sq_tensor **parts = SQ_NEW(&c->arena, const sq_tensor *, c->count);
  if (!views || !c->views || !parts) return sq_out_of_memory();
  for (size_t i = 0; i < c->count; i++) {
    parts[i] = &c->checkpoint->tensors[i];
    views[i] = (sq_tensor_view){*parts[i], .parts = &parts[i], .part_count = 1};
    c->views[i] = &views[i];
    SQ_TRY(sq_annotate(sq_view_resolve(&views[i], none, (sq_head_sizes){0}, &c->arena), "%s", c->checkpoint->path));
  }
  return NULL;
}

// The folder's name; in Hugging Face's cache, that of its repository.
static const char *name_of(conversion *c) {
  char *path = realpath(c->checkpoint->path, NULL), *end = path ? strstr(path, "/snapshots/") : NULL;
  if (end) *end = '\0';
  const char *name = path ? strrchr(path, '/') + 1 : "";
  for (const char *dashes; end && (dashes = strstr(name, "--"));) name = dashes + 2;
  name = sq_arena_format(&c->arena, "%s", sq_is_printable(sq_span_of(name)) ? name : "");
  free(path);
  return name;
}

static squall_status *view_folder(conversion *c) {
  sq_model_source source;
  squall_planner *p = &c->planner;
  SQ_TRY(sq_model_source_of(c->model, &source));
  source.converting = true;
  SQ_TRY(sq_plan_model(&source, (sq_step_limits){.batch_size = 1, .max_sequences = 1}, p));
  c->views = p->requested;
  c->count = p->requested_count;
  // A folder may keep tied weights under the output's name.
  sq_tensor_view *output = sq_names_find(&p->requests, "output.weight");
  if (output && !sq_names_find(&p->requests, "token_embd.weight")) output->tensor.name = "token_embd.weight";
  // Other engines want a row for every token.
  for (const sq_token_table *table = p->token_tables; table; table = table->next)
    SQ_TRY(sq_view_extend(sq_names_find(&p->requests, table->view->tensor.name), p->vocabulary_size, &c->arena));

  const char *architecture = source.descriptor->architecture;
  sq_put_text(&c->builder, "general.architecture", architecture);
  sq_put_text(&c->builder, "general.name", name_of(c));
  // Other engines insist on it, even where positions have no limit.
  sq_put_integer(&c->builder, sq_arena_format(&c->arena, "%s.context_length", architecture), p->context_size);
  const int32_t layers = squall_key_size(p, "block_count", 0);
  sq_answers_write(&p->answers, architecture, layers, &c->builder);
  sq_put_embedding_keys(p, &c->builder);
  return NULL;
}

static squall_status *add_tokenizer(conversion *c) {
  squall_status *status = sq_tokenizer_load(c->checkpoint, &c->model->warner, &c->tokenizer);
  if (!status)
    return sq_annotate(
        sq_tokenizer_to_gguf(c->tokenizer, (size_t)c->planner.vocabulary_size, &c->model->warner, &c->builder), "%s",
        c->checkpoint->path);
  if (squall_status_code(status) != SQUALL_NOT_FOUND) return status;
  sq_warn(&c->model->warner, "the file will have no tokenizer: %s", squall_status_message(status));
  squall_status_free(status);
  sq_put_text(&c->builder, "tokenizer.ggml.model", "none");
  return NULL;
}

// Sixteen bits, of the kind that loses nothing if the model has them.
static const char *default_type(const conversion *c) {
  for (size_t i = 0; i < c->count; i++)
    if (c->views[i]->tensor.type == SQUALL_BF16) return "bf16";
  return "f16";
}

// Rounding errors would add up, and the result would be worse than its name.
static squall_status *refuse_requantizing(const conversion *c) {
  for (size_t i = 0; i < c->count; i++) {
    const squall_type from = c->views[i]->tensor.type, to = c->tensors[i].type;
    if (from != to && sq_type_is_quantized(from) && sq_type_is_quantized(to))
      return sq_fail(SQUALL_UNSUPPORTED, "%s is quantised already (%s is %s); start from a model of floats",
                     c->checkpoint->path, c->tensors[i].name, sq_type(from)->name);
  }
  return NULL;
}

static squall_status *check_values(const conversion *c, const sq_tensor *tensor, const float *values, size_t count) {
  enum { LARGEST_HALF = 65504 }; // which blocks' scales are too
  const float limit = tensor->type == SQUALL_F32 || tensor->type == SQUALL_BF16 ? FLT_MAX : LARGEST_HALF;
  for (size_t i = 0; i < count; i++)
    if (!(fabsf(values[i]) <= limit))
      return sq_fail(SQUALL_BAD_FILE, "%s: the tensor %s holds the value %g%s", c->checkpoint->path, tensor->name,
                     values[i], isfinite(values[i]) ? ", which only BF16 and F32 can" : "");
  return NULL;
}

static squall_status *fill_rows(void *user, const sq_tensor *tensor, int64_t first, int64_t count, void *data) {
  const conversion *c = user;
  const sq_tensor_view *view = c->views[tensor - c->tensors];
  if (view->tensor.type == tensor->type) {
    sq_view_read(view, first, count, data);
    return NULL;
  }
  const size_t total = (size_t)(count * sq_tensor_columns(tensor));
  float *values = malloc(total * sizeof *values);
  if (!values) return sq_out_of_memory();
  squall_status *status = sq_view_read_floats(view, first, count, values);
  if (!status) status = check_values(c, tensor, values, total);
  if (!status) sq_quantize(tensor->type, values, data, total);
  free(values);
  return status;
}

static squall_status *refuse_overwriting(const conversion *c, const char *path) {
  struct stat source, target;
  if (stat(c->checkpoint->path, &source) != 0 || stat(path, &target) != 0) return NULL;
  if (source.st_dev != target.st_dev || source.st_ino != target.st_ino) return NULL;
  return sq_fail(SQUALL_INVALID_ARGUMENT, "%s is the model itself; write to another file", path);
}

static squall_status *convert(conversion *c, const char *path, const squall_convert_options *options,
                              bool with_tokenizer) {
  const bool folder = c->checkpoint->format == SQ_FORMAT_HUGGING_FACE;
  SQ_TRY(sq_checkpoint_require_weights(c->checkpoint));
  SQ_TRY(refuse_overwriting(c, path));
  SQ_TRY(folder ? view_folder(c) : view_gguf(c));
  sq_mix mix;
  SQ_TRY(sq_mix_find(options->type ? options->type : default_type(c), false, &mix));
  if (folder && with_tokenizer) {
    SQ_TRY(add_tokenizer(c));
    SQ_TRY(sq_sampler_defaults_to_gguf(c->model, &c->builder));
  }
  SQ_TRY(sq_mix_apply(&mix, c->views, c->count, &c->builder, &c->tensors));
  SQ_TRY(refuse_requantizing(c));
  const sq_gguf_filler filler = {fill_rows, c, options->threads > 0 ? options->threads : sq_host_threads(),
                                 options->progress, options->progress_user};
  return sq_gguf_write(path, &c->metadata, c->tensors, c->count, &filler);
}

squall_status *sq_convert(const squall_model *model, const char *path, const squall_convert_options *options,
                          bool with_tokenizer) {
  const squall_model original = {model->original, model->original, model->warner, model->plugins};
  conversion c = {&original, original.checkpoint, .builder = {&c.metadata, &c.arena}};
  squall_status *status = convert(&c, path, options, with_tokenizer);
  if (c.builder.status != status) squall_status_free(c.builder.status);
  sq_tokenizer_free(c.tokenizer);
  squall_graph_free(c.planner.graph);
  sq_arena_free(&c.arena);
  return status;
}

squall_status *squall_convert(const squall_model *model, const char *path, const squall_convert_options *options) {
  if (!model || !path) return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_convert needs a model and a path");
  squall_convert_options ours;
  SQ_STRUCT_READ(&ours, options);
  return sq_convert(model, path, &ours, true);
}
