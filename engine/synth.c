// Inventing a model: the planner says which tensors a shape needs, and they are filled with seeded random numbers.
// Weights have unit gain, norms are near 1 and biases are real, so that a wrong mask or a dropped tensor shows.
#include "base/api.h"
#include "base/numbers.h"
#include "engine/mix.h"
#include "engine/planner_states.h"
#include "engine/plugin.h"
#include "engine/synth_metadata.h"
#include "models/gguf_writer.h"
#include "runtime/cores.h"

#include <squall/model.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static const squall_shape *shape_at(const squall_plugins *plugins, size_t index,
                                    const squall_planner_descriptor **descriptor) {
  for (size_t i = 0; (*descriptor = sq_planner_at(plugins, i)); i++)
    for (const squall_shape *shape = (*descriptor)->shapes; shape && shape->name; shape++)
      if (index-- == 0) return shape;
  return NULL;
}

static squall_status *find_shape(const squall_plugins *plugins, const char *name,
                                 const squall_planner_descriptor **descriptor, const squall_shape **shape) {
  sq_text names = {0};
  for (size_t i = 0; (*shape = shape_at(plugins, i, descriptor)) && strcmp((*shape)->name, name) != 0; i++)
    sq_text_format(&names, "%s%s", i ? ", " : "", (*shape)->name);
  squall_status *status = sq_text_status(&names);
  if (!status && !*shape)
    status = sq_fail(SQUALL_NOT_FOUND, "there is no model \"%s\"; choose from %s", name, names.data);
  sq_text_free(&names);
  return status;
}

static bool has_suffix(const char *name, const char *suffix) {
  const char *dot = strrchr(name, '.');
  return dot && strcmp(dot, suffix) == 0;
}

typedef struct {
  const squall_planner *planner;
  uint64_t seed;
} invention;

// Each row has a seed of its own, so a model's values do not depend on its type or on its other tensors.
static squall_status *fill_rows(void *user, const sq_tensor *tensor, int64_t first, int64_t count, void *data) {
  const invention *model = user;
  const sq_tensor_view *view = sq_names_find(&model->planner->requests, tensor->name);
  const int64_t columns = sq_tensor_columns(tensor);
  const bool bias = has_suffix(tensor->name, ".bias");
  const bool gain = !bias && view->is_vector && (tensor->rank == 1 || strstr(tensor->name, "norm"));
  const bool share = strstr(tensor->name, "_lerp_"); // of the token before
  const float mean = share ? 0.5F : (float)gain, deviation = gain || bias || share ? 0.25F : 1 / sqrtf((float)columns);
  const uint64_t seed = XXH3_64bits_withSeed(tensor->name, strlen(tensor->name), model->seed);
  float *values = malloc((size_t)columns * sizeof *values);
  if (!values) return sq_out_of_memory();
  for (int64_t row = first; row < first + count; row++) {
    uint64_t state = XXH3_64bits_withSeed(&row, sizeof row, seed);
    void *to = (char *)data + (size_t)(row - first) * sq_type_bytes(tensor->type, columns);
    if (!sq_type(tensor->type)->encode) {
      sq_random_blocks(tensor->type, deviation, &state, to, (size_t)columns);
      continue;
    }
    for (int64_t i = 0; i < columns; i++) values[i] = mean + deviation * sq_random_bell(&state);
    // Rates of decay, with memories from under one token to a hundred.
    for (int64_t i = 0; i < columns && has_suffix(tensor->name, ".ssm_a"); i++)
      values[i] = -expf(1.2F * sq_random_bell(&state) - 1.5F);
    for (int64_t i = 0; i < columns && has_suffix(tensor->name, ".time_mix_decay.weight"); i++)
      values[i] = 1.2F * sq_random_bell(&state) - 1.5F;
    sq_type(tensor->type)->encode(values, to, (size_t)columns);
  }
  free(values);
  return NULL;
}

static squall_status *write_model(squall_planner *p, const char *name, const char *path, const sq_mix *mix,
                                  uint64_t seed) {
  sq_metadata metadata = {0};
  sq_metadata_builder builder = {&metadata, &p->graph->arena};
  sq_tensor *tensors;
  sq_synth_metadata(&p->source, name, (size_t)p->vocabulary_size, &builder);
  sq_put_embedding_keys(p, &builder);
  SQ_TRY(sq_mix_apply(mix, p->requested, p->requested_count, &builder, &tensors));
  const sq_gguf_filler filler = {fill_rows, &(invention){p, seed}, sq_host_threads()};
  return sq_gguf_write(path, &metadata, tensors, p->requested_count, &filler);
}

static squall_status *synth(const char *name, const char *path, const squall_synth_options *options, sq_arena *arena) {
  sq_mix mix;
  SQ_TRY(sq_mix_find(options->type ? options->type : "f32", true, &mix));
  sq_model_source source = {.optional_tensors = "all"};
  const squall_shape *shape;
  SQ_TRY(find_shape(options->plugins, name, &source.descriptor, &shape));
  SQ_TRY(sq_synth_settings(&source, shape->settings, arena));
  for (const char *const *setting = options->settings; setting && *setting; setting++)
    SQ_TRY(sq_synth_settings(&source, *setting, arena));

  squall_planner planner;
  SQ_TRY(sq_plan_model(&source, (sq_step_limits){.batch_size = 1, .max_sequences = 1}, &planner));
  squall_status *status = write_model(&planner, name, path, &mix, options->seed);
  squall_graph_free(planner.graph);
  return status;
}

squall_status *squall_synth(const char *name, const char *path, const squall_synth_options *options) {
  squall_synth_options ours;
  SQ_STRUCT_READ(&ours, options);
  sq_arena arena = {0};
  squall_status *status = synth(name, path, &ours, &arena);
  sq_arena_free(&arena);
  return status;
}
