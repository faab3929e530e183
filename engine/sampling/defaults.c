// The sampling settings that a model recommends.
#include "engine/sampling/defaults.h"

#include "base/api.h"
#include "engine/model.h"
#include "engine/sampling/sampler.h"
#include "models/json.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define AT(field) offsetof(squall_sampler_options, field)

typedef struct {
  const char *gguf, *json; // after "general.sampling.", and in generation_config.json
  size_t offset;
  bool whole;
} setting;

static const setting settings[] = {
    {"temp", "temperature", AT(temperature)},
    {"top_k", "top_k", AT(top_k), true},
    {"top_p", "top_p", AT(top_p)},
    {"min_p", "min_p", AT(min_p)},
    {NULL, "typical_p", AT(typical_p)},
    {"penalty_repeat", "repetition_penalty", AT(repetition_penalty)},
    {"penalty_last_n", NULL, AT(penalty_window), true},
    {"mirostat", NULL, AT(mirostat), true},
    {"mirostat_tau", NULL, AT(mirostat_tau)},
    {"mirostat_eta", NULL, AT(mirostat_eta)},
};

// A model that recommends nonsense still runs. Returns whether the value was taken.
static bool recommend(const squall_model *model, const char *key, const setting *which, double value,
                      squall_sampler_options *options) {
  squall_sampler_options alone = {0};
  const bool fits = which->whole ? value >= -1 && value <= INT32_MAX && value == floor(value) : fabs(value) < 1e30;
  squall_sampler_options *const targets[] = {&alone, options};
  for (size_t i = 0; i < SQ_COUNT(targets); i++) {
    void *field = (char *)targets[i] + which->offset;
    if (fits && which->whole) *(int32_t *)field = (int32_t)fmax(value, 0); // -1 means all
    if (fits && !which->whole) *(float *)field = (float)value;
    squall_status *fault = sq_sampler_check(&alone);
    const bool usable = fits && !fault;
    squall_status_free(fault);
    if (usable) continue;
    sq_warn(&model->warner, "the model's %s is not a usable value, so it is left out", key);
    return false;
  }
  return true;
}

// NaN if the key holds no number.
static double number_at(const sq_metadata *metadata, const char *key) {
  double value = NAN;
  squall_status_free(sq_metadata_real(metadata, key, &value));
  return value;
}

static void read_gguf(const squall_model *model, squall_sampler_options *options) {
  const sq_metadata *metadata = &model->original->metadata;
  for (const setting *which = settings; which < settings + SQ_COUNT(settings); which++) {
    if (!which->gguf) continue;
    char key[64];
    snprintf(key, sizeof key, "general.sampling.%s", which->gguf);
    if (sq_metadata_find(metadata, key)) recommend(model, key, which, number_at(metadata, key), options);
  }
  if (number_at(metadata, "general.sampling.penalty_last_n") == 0) options->repetition_penalty = 0;
  if (number_at(metadata, "general.sampling.xtc_probability") > 0)
    sq_warn(&model->warner, "the model recommends XTC sampling, which Squall does not have");
  if (sq_metadata_find(metadata, "general.sampling.sequence"))
    sq_warn(&model->warner, "the model's general.sampling.sequence is left out, so samplers run in the usual order");
}

static squall_status *read_folder(const squall_model *model, squall_sampler_options *options) {
  json_t *config;
  SQ_TRY(sq_json_load_optional(model->original->path, "generation_config.json", &config));
  for (const setting *which = settings; which < settings + SQ_COUNT(settings); which++) {
    const json_t *value = which->json ? json_object_get(config, which->json) : NULL;
    if (!value || json_is_null(value)) continue;
    const bool taken =
        recommend(model, which->json, which, json_is_number(value) ? json_number_value(value) : NAN, options);
    if (taken && which->offset == AT(repetition_penalty)) options->penalty_window = 0; // transformers' sees it all
  }
  if (json_is_false(json_object_get(config, "do_sample"))) options->temperature = 0;
  json_decref(config);
  return NULL;
}

squall_status *squall_sampler_defaults(const squall_model *model, squall_sampler_options *options) {
  if (!model || !options) return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_sampler_defaults needs a model and options");
  squall_sampler_options ours;
  SQ_STRUCT_READ(&ours, options);
  if (model->original->format == SQ_FORMAT_GGUF)
    read_gguf(model, &ours);
  else
    SQ_TRY(read_folder(model, &ours));
  SQ_STRUCT_WRITE(options, &ours);
  return NULL;
}

squall_status *sq_sampler_defaults_to_gguf(const squall_model *model, sq_metadata_builder *builder) {
  squall_sampler_options given;
  memset(&given, 0xff, sizeof given); // what the folder leaves unsaid stays NaN or -1
  SQ_TRY(read_folder(model, &given));
  for (const setting *which = settings; which < settings + SQ_COUNT(settings); which++) {
    const void *field = (const char *)&given + which->offset;
    const double value = which->whole ? (double)*(const int32_t *)field : *(const float *)field;
    if (!which->gguf || !(value >= 0)) continue;
    const char *key = sq_arena_format(builder->arena, "general.sampling.%s", which->gguf);
    if (which->whole)
      sq_put_integer(builder, key, which->offset == AT(penalty_window) ? -1 : (int64_t)value);
    else
      sq_put_real(builder, key, value);
  }
  return NULL;
}
