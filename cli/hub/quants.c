// Which GGUF files of a repository a quant names, judged by file names such as "model-Q4_0-00001-of-00002.gguf".
#include "cli/hub/files.h"

#include "base/types.h"
#include "cli/arguments.h"
#include "cli/hub/hub.h"
#include "cli/hub/names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "[0-9][0-9][0-9][0-9][0-9]"

// From Q4_K_M outwards. The default is the first that the repository has and Squall runs.
static const char *const preferred[] = {"Q4_K_M", "Q4_K_S", "Q4_K", "MXFP4",  "MXFP4_MOE", "Q4_0",
                                        "IQ4_XS", "IQ4_NL", "Q4_1", "Q5_K_M", "Q5_K_S",    "Q5_0",
                                        "Q5_1",   "Q6_K",   "Q8_0", "F16",    "BF16",      "F32"};
// Labels of mixtures, which name no type.
static const char *const mixtures[] = {"IQ2_M", "IQ3_XS", "IQ3_M"};
static const char *const label_patterns[] = {"Q[1-8]_*", "[IT]Q[1-8]_*", "F16",  "F32",
                                             "BF16",     "FP16",         "FP32", "MXFP4*"};
// GGUF files that are not language models.
static const char *const accessories[] = {"*mmproj*", "*projector*", "*imatrix.gguf"};

// One file, or a split set.
typedef struct {
  const char *first; // the path of its first file
  const char *stem;  // that path without the shard's number and ".gguf"
  const char *label; // "Q4_0", or NULL
  long shards;       // 0 if it is not split
} gguf_model;

typedef struct {
  gguf_model *items;
  size_t count;
} gguf_models;

static bool matches_any(const char *const *patterns, size_t count, const char *text) {
  for (size_t i = 0; i < count; i++)
    if (fnmatch(patterns[i], text, FNM_CASEFOLD) == 0) return true;
  return false;
}

// Spells a label in one way: "fp16" is "F16".
static const char *normalize(sq_arena *arena, const char *label) {
  char *upper = SQ_FORMAT(arena, "%s", label);
  for (char *at = upper; *at; at++) *at = (char)toupper((unsigned char)*at);
  return strncmp(upper, "FP", 2) == 0 ? SQ_FORMAT(arena, "F%s", upper + 2) : upper;
}

// The last word of the stem that names a type. It may follow an underscore, as in "model_q4_0".
static const char *find_label(sq_arena *arena, const char *stem) {
  const char *label = NULL;
  for (char *rest = SQ_FORMAT(arena, "%s", stem); rest;) {
    const char *word = strsep(&rest, "-./ ");
    while (word && !matches_any(label_patterns, SQ_COUNT(label_patterns), word)) {
      word = strchr(word, '_');
      if (word) word++;
    }
    if (word) label = word;
  }
  return label ? normalize(arena, label) : NULL;
}

static gguf_model describe(sq_arena *arena, const char *path) {
  const bool split = fnmatch("*-" DIGITS "-of-" DIGITS ".gguf", path, 0) == 0;
  const size_t size = strlen(path) - strlen(split ? "-00001-of-00002.gguf" : ".gguf");
  gguf_model model = {.stem = SQ_COPY(arena, path, size)};
  model.shards = split ? strtol(path + size + strlen("-00001-of-"), NULL, 10) : 0;
  model.first = split ? SQ_FORMAT(arena, "%s-00001-of-%05ld.gguf", model.stem, model.shards) : path;
  model.label = find_label(arena, model.stem);
  return model;
}

static gguf_models find_models(sq_arena *arena, sq_hub_files files) {
  gguf_models models = {0};
  for (size_t i = 0; i < files.count; i++) {
    const char *path = files.items[i].path;
    if (!sq_ends_with(path, ".gguf") || matches_any(accessories, SQ_COUNT(accessories), path)) continue;
    const gguf_model model = describe(arena, path);
    if (strcmp(model.first, path) == 0) SQ_APPEND(arena, &models, model);
  }
  return models;
}

// `quant` is a label or a file's name. Among several with one label, the plainest name wins.
static const gguf_model *pick(sq_arena *arena, gguf_models models, const char *quant) {
  const char *label = normalize(arena, quant);
  const gguf_model *best = NULL;
  for (size_t i = 0; i < models.count; i++) {
    const gguf_model *model = &models.items[i];
    if (strcmp(model->first, quant) == 0) return model;
    if (strcmp(model->stem, quant) != 0 && (!model->label || strcmp(model->label, label) != 0)) continue;
    if (!best || strlen(model->first) < strlen(best->first)) best = model;
  }
  return best;
}

// A label is a type, perhaps with a size after it: most tensors of Q4_K_M are Q4_K.
static bool runs(sq_arena *arena, const char *label) {
  for (size_t i = 0; i < SQ_COUNT(mixtures); i++)
    if (strcasecmp(label, mixtures[i]) == 0) return true;
  const sq_type_info *type = sq_type_named(label);
  const char *size = strrchr(label, '_');
  if (!type && size) type = sq_type_named(SQ_COPY(arena, label, (size_t)(size - label)));
  return type && type->decode;
}

static const gguf_model *pick_default(sq_arena *arena, gguf_models models) {
  for (size_t i = 0; i < SQ_COUNT(preferred); i++) {
    const gguf_model *model = runs(arena, preferred[i]) ? pick(arena, models, preferred[i]) : NULL;
    if (model) return model;
  }
  return models.count == 1 && (!models.items->label || runs(arena, models.items->label)) ? models.items : NULL;
}

sq_words sq_list_quants(sq_arena *arena, sq_hub_files files) {
  const gguf_models models = find_models(arena, files);
  sq_words quants = {0};
  for (size_t i = 0; i < models.count; i++) {
    const gguf_model *model = &models.items[i];
    SQ_APPEND(arena, &quants, model->label && pick(arena, models, model->label) == model ? model->label : model->first);
  }
  return quants;
}

bool sq_gguf_may_run(sq_arena *arena, const char *path) {
  const char *label = describe(arena, path).label;
  return !label || runs(arena, label);
}

squall_status *sq_check_convert_type(sq_arena *arena, const char *type) {
  sq_words types = {0};
  for (size_t i = 0; squall_convert_type(i); i++) {
    if (!type || strcasecmp(type, squall_convert_type(i)) == 0) return NULL;
    SQ_APPEND(arena, &types, squall_convert_type(i));
  }
  return sq_fail(SQ_WRONG_USAGE, "cannot convert to the type '%s'; choose from %s", type, sq_join(arena, types, ", "));
}

static squall_status *explain_no_match(sq_arena *arena, sq_hub_files files, const char *quant) {
  const sq_words quants = sq_list_quants(arena, files);
  const char *offered = sq_join(arena, quants, ", ");
  if (!quants.count)
    return sq_fail(SQUALL_NOT_FOUND, "the repository holds neither a GGUF model nor config.json with safetensors");
  if (quant) return sq_fail(SQUALL_NOT_FOUND, "the repository has no %s file; it offers %s", quant, offered);
  return sq_fail(SQUALL_UNSUPPORTED, "no file is named for a type that Squall runs; pick one after a colon: %s",
                 offered);
}

squall_status *sq_choose_gguf(sq_arena *arena, sq_hub_files files, const char *quant, sq_hub_files *chosen) {
  *chosen = (sq_hub_files){0};
  const gguf_models models = find_models(arena, files);
  const gguf_model *model = quant ? pick(arena, models, quant) : pick_default(arena, models);
  if (!model) return explain_no_match(arena, files, quant);
  for (long shard = 1; shard == 1 || shard <= model->shards; shard++) {
    const char *path =
        shard == 1 ? model->first : SQ_FORMAT(arena, "%s-%05ld-of-%05ld.gguf", model->stem, shard, model->shards);
    const sq_hub_file *file = sq_find_file(files, path);
    if (!file) return sq_fail(SQUALL_NOT_FOUND, "the repository lacks the shard %s", path);
    SQ_APPEND(arena, chosen, *file);
  }
  return NULL;
}
