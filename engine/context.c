// Making a context: planning the model with the caller's overrides, and loading it onto a device.
#include "engine/context.h"
#include "engine/fit.h"
#include "engine/ranks.h"

#include "base/api.h"
#include "base/numbers.h"
#include "engine/model.h"
#include "engine/token_tables.h"
#include "engine/variant.h"
#include "runtime/device.h"
#include "runtime/plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CONTEXT = 1 << 24, MAX_SEQUENCES = 1 << 16 };

static squall_status * override(sq_model_source *source, sq_arena *arena, sq_meta entry, const void *value,
                                size_t size) {
  entry.count = 1;
  entry.integers = (const int64_t *)sq_arena_copy(arena, value, size);
  return entry.integers ? sq_metadata_set(&source->settings, arena, entry) : sq_out_of_memory();
}

static squall_status *override_real(sq_model_source *source, sq_arena *arena, const char *key, double value) {
  if (!isfinite(value) || value < 0) return sq_fail(SQUALL_INVALID_ARGUMENT, "%s cannot be %g", key, value);
  return override(source, arena, (sq_meta){key, SQ_META_REAL}, &value, sizeof value);
}

// A scale alone stretches by YaRN if the file does, and otherwise linearly.
static squall_status *scaling_type(const sq_model_source *source, const squall_context_options *options,
                                   const char **type) {
  static const char *const names[] = {[SQUALL_ROPE_SCALING_NONE] = "none",
                                      [SQUALL_ROPE_SCALING_LINEAR] = "linear",
                                      [SQUALL_ROPE_SCALING_YARN] = "yarn"};
  if ((size_t)options->rope_scaling >= SQ_COUNT(names))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "there is no rope scaling %d", options->rope_scaling);
  *type = names[options->rope_scaling];
  if (*type || options->rope_scale == 0) return NULL;
  squall_planner reader = {*source, .layer = -1};
  SQ_TRY(squall_graph_create(&reader.graph));
  *type = strcmp(squall_key_text(&reader, "rope.scaling.type", ""), "yarn") == 0 ? "yarn" : "linear";
  squall_graph_free(reader.graph);
  return NULL;
}

static squall_status *override_rope(sq_model_source *source, sq_arena *arena, const squall_context_options *options) {
  const char *type = NULL;
  SQ_TRY(scaling_type(source, options, &type));
  const sq_span span = type ? sq_span_of(type) : (sq_span){0};
  if (type) SQ_TRY(override(source, arena, (sq_meta){"rope.scaling.type", SQ_META_STRING}, &span, sizeof span));

  const int64_t original = options->yarn_original_context;
  if (original)
    SQ_TRY(override(source, arena, (sq_meta){"rope.scaling.original_context_length", SQ_META_INTEGER}, &original,
                    sizeof original));
  if (options->yarn_extrapolation)
    SQ_TRY(override_real(source, arena, "rope.scaling.yarn_ext_factor", *options->yarn_extrapolation));

  const struct {
    const char *key;
    float value;
  } reals[] = {{"rope.freq_base", options->rope_base},
               {"rope.scaling.factor", options->rope_scale},
               {"rope.scaling.attn_factor", options->yarn_attention_factor},
               {"rope.scaling.yarn_beta_fast", options->yarn_beta_fast},
               {"rope.scaling.yarn_beta_slow", options->yarn_beta_slow}};
  for (size_t i = 0; i < SQ_COUNT(reals); i++)
    if (reals[i].value != 0) SQ_TRY(override_real(source, arena, reals[i].key, reals[i].value));
  return NULL;
}

static squall_status *read_limits(const squall_context_options *options, sq_step_limits *limits) {
  *limits = (sq_step_limits){options->context_size, options->batch_size ? options->batch_size : SQ_DEFAULT_BATCH,
                             options->max_sequences ? options->max_sequences : 1, options->keep_past_windows,
                             options->embedding_input};
  if (limits->context_size < 0 || limits->context_size > MAX_CONTEXT)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "a context of %d tokens is outside 1 to %d", limits->context_size,
                   MAX_CONTEXT);
  if (limits->batch_size < 0)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "a step cannot take %d tokens", limits->batch_size);
  if (limits->max_sequences < 0 || limits->max_sequences > MAX_SEQUENCES)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%d sequences is outside 1 to %d", limits->max_sequences, MAX_SEQUENCES);
  return NULL;
}

static squall_status *allocate_pools(squall_context *c) {
  for (const sq_page_group *group = c->model.page_groups; group; group = group->next) {
    if (!(c->pools = sq_arena_grow(&c->arena, c->pools, c->pool_count, sizeof *c->pools))) return sq_out_of_memory();
    SQ_TRY(sq_pool_init(&c->pools[c->pool_count++], group, &c->arena));
  }
  for (size_t i = 0; i < c->pool_count; i++)
    if (!c->pools[i].group->window) c->full_pool = &c->pools[i];
  return sq_find_caches(c);
}

static squall_status *allocate_token_rows(squall_context *c) {
  int64_t columns = 0;
  for (const sq_token_table *table = c->model.token_tables; table; table = table->next)
    columns = sq_max(columns, table->input->columns);
  if (columns) c->token_rows = SQ_NEW(&c->arena, float, (size_t)(c->model.tokens->capacity * columns));
  return columns && !c->token_rows ? sq_out_of_memory() : NULL;
}

static squall_status *allocate_embeddings(squall_context *c) {
  if (!c->model.embeddings) return NULL;
  const size_t batch = (size_t)c->model.tokens->capacity;
  c->embeddings = SQ_NEW(&c->arena, float, batch *(size_t)c->model.embeddings->columns);
  c->table_shares = SQ_NEW(&c->arena, float, batch);
  c->axis_offsets = SQ_NEW(&c->arena, int32_t, SQUALL_EXTRA_AXES * batch);
  return c->embeddings && c->table_shares && c->axis_offsets ? NULL : sq_out_of_memory();
}

static squall_status *allocate_tables(squall_context *c) {
  const size_t batch = (size_t)c->model.tokens->capacity;
  c->sequences = SQ_NEW(&c->arena, squall_sequence, (size_t)c->model.max_sequences);
  c->tokens = SQ_NEW(&c->arena, int32_t, batch);
  c->positions = SQ_NEW(&c->arena, int32_t, batch);
  c->places = SQ_NEW(&c->arena, int32_t, 2 * batch);
  c->outputs = SQ_NEW(&c->arena, int32_t, batch);
  c->lengths = SQ_NEW(&c->arena, int32_t, batch);
  if (!c->sequences || !c->tokens || !c->positions || !c->places || !c->outputs || !c->lengths)
    return sq_out_of_memory();
  c->sequence_count = c->model.max_sequences;
  SQ_TRY(allocate_token_rows(c));
  SQ_TRY(allocate_embeddings(c));
  return allocate_pools(c);
}

squall_status *sq_context_source(const squall_model *model, const squall_context_options *options, sq_arena *overrides,
                                 sq_model_source *source) {
  SQ_TRY(sq_model_source_of(model, source));
  SQ_TRY(override_rope(source, overrides, options));
  source->key_type = options->key_type;
  source->value_type = options->value_type;
  source->adapters = (const squall_adapter *const *)options->adapters, source->adapter_count = options->adapter_count;
  return NULL;
}

squall_status *sq_plan_context(const squall_model *model, const squall_context_options *options, sq_arena *overrides,
                               squall_planner *planner) {
  sq_step_limits limits;
  sq_model_source source;
  SQ_TRY(read_limits(options, &limits));
  SQ_TRY(sq_context_source(model, options, overrides, &source));
  return sq_plan_model(&source, limits, planner);
}

// Compiles decode and prompts now, so that no step pauses for it, and a driver that cannot do it fails early.
static squall_status *compile(squall_context *c) {
  SQ_TRY(squall_plan_set_rows(c->plan, c->model.outputs, 1));
  SQ_TRY(squall_plan_compile(c->plan));
  SQ_TRY(squall_plan_set_rows(c->plan, c->model.tokens, 1));
  return squall_plan_compile(c->plan);
}

static squall_status *set_up(squall_context *c, const squall_model *model, squall_device *device,
                             squall_context_options *options) {
  sq_ranks ranks = {.room = sq_room_of(device, options->memory_limit)};
  if (options->link) SQ_TRY(sq_greet_ranks(model, options->link, &ranks));
  SQ_TRY(sq_plan_to_fit(c, model, options, device->target, ranks.room));
  if (c->model.trained_context && c->model.context_size > c->model.trained_context)
    sq_warn(&model->warner, "the context of %d tokens is longer than the %d that the model was trained on",
            c->model.context_size, c->model.trained_context);
  SQ_TRY(sq_adapter_choices_create(c, options->adapter_scales));
  c->stages = ranks.room.devices;

  sq_place_request request = {c->model.graph, device, options->memory_limit, options->placement, options->plan_only};
  squall_status *status =
      options->link ? sq_place_on_ranks(c, options, &ranks, &request) : sq_place(&request, &c->plan);
  if (!status && !options->plan_only) status = compile(c);
  sq_checkpoint_release(model->checkpoint);
  if (squall_status_code(status) == SQUALL_OUT_OF_MEMORY)
    return sq_explain_no_room(&c->model, request.excess, request.cache_share, status);
  return status || options->plan_only ? status : allocate_tables(c);
}

squall_status *squall_context_create(const squall_model *model, squall_device *device,
                                     const squall_context_options *options, squall_context **context) {
  *context = NULL;
  squall_context_options ours;
  SQ_STRUCT_READ(&ours, options);
  if (ours.link && ours.link->ranks == 1) ours.link = NULL;
  sq_arena arena = {0};
  squall_context *c = SQ_NEW(&arena, squall_context, 1);
  if (!c) return sq_out_of_memory();
  c->arena = arena;
  squall_status *status = set_up(c, model, device, &ours);
  if (status)
    squall_context_free(c);
  else
    *context = c;
  return status;
}

void squall_context_free(squall_context *context) {
  if (!context) return;
  for (squall_sequence *s = context->sequences; s < context->sequences + context->sequence_count; s++) {
    squall_sequence_free(s);
    free(s->tokens);
    free(s->positions);
    free(s->variants);
  }
  squall_plan_free(context->plan);
  squall_graph_free(context->model.graph);
  free(context->best);
  free(context->result_of_output);
  free(context->earlier_logits);
  free(context->earlier_candidates);
  sq_arena_free(&context->arena);
}

bool squall_context_part(const squall_context *context, size_t index, squall_part_info *info) {
  return squall_plan_part(context->plan, index, info);
}

int32_t squall_context_size(const squall_context *context) { return context->model.context_size; }

int32_t squall_context_vocabulary_size(const squall_context *context) {
  return (int32_t)context->model.logits->columns;
}

int32_t squall_context_embedding_size(const squall_context *context) {
  return (int32_t)squall_columns(context->model.embeddings);
}

void squall_context_usage(const squall_context *context, squall_cache_usage *usage) {
  const squall_context *c = context;
  squall_cache_usage ours = {.free_tokens = c->model.context_size};
  for (const squall_sequence *s = c->sequences; s < c->sequences + c->sequence_count; s++) {
    ours.sequences += s->context != NULL;
    ours.tokens += s->now.length;
  }
  if (c->full_pool) {
    ours.free_tokens = c->full_pool->free_count * SQUALL_PAGE_TOKENS;
    ours.used_tokens = c->full_pool->group->pages.count * SQUALL_PAGE_TOKENS - ours.free_tokens;
  }
  ours.used_bytes = (uint64_t)ours.sequences * sq_recurrent_bytes(&c->model);
  for (const sq_cache *cache = c->caches; cache < c->caches + c->cache_count; cache++)
    ours.used_bytes +=
        (uint64_t)(cache->pool->group->pages.count - cache->pool->free_count) * SQUALL_PAGE_TOKENS * cache->token_bytes;
  SQ_STRUCT_WRITE(usage, &ours);
}
