// A repository's files, and which of them make up a model. One rule serves the hub's listing and a cached snapshot.
#ifndef SQ_CLI_HUB_FILES_H
#define SQ_CLI_HUB_FILES_H

#include "cli/memory.h"

#define SQ_WEIGHT_INDEX "model.safetensors.index.json"

typedef struct {
  const char *path; // inside the repository
  const char *blob; // its name in the cache: a large file's SHA-256, else git's SHA-1. NULL if that is not known
  uint64_t size;
} sq_hub_file;

typedef struct {
  sq_hub_file *items;
  size_t count;
} sq_hub_files;

const sq_hub_file *sq_find_file(sq_hub_files files, const char *path);

// Whether a name without a quant means the repository's safetensors.
bool sq_has_safetensors(sq_hub_files files);
// The configuration, the tokenizer and then the weights. `index` is a copy of SQ_WEIGHT_INDEX; NULL if there is none.
squall_status *sq_choose_safetensors(sq_arena *arena, sq_hub_files files, const char *index, sq_hub_files *chosen);

// The shards of the GGUF model that `quant` names, in order. NULL picks the type nearest Q4_K_M that Squall runs.
squall_status *sq_choose_gguf(sq_arena *arena, sq_hub_files files, const char *quant, sq_hub_files *chosen);
// For each GGUF model among the files, the quant that picks it.
sq_words sq_list_quants(sq_arena *arena, sq_hub_files files);
// False if a GGUF file's name shows a type that Squall does not run.
bool sq_gguf_may_run(sq_arena *arena, const char *path);

#endif
