// Models from the Hugging Face hub, kept in Hugging Face's own cache.
#ifndef SQ_CLI_HUB_HUB_H
#define SQ_CLI_HUB_HUB_H

#include "cli/memory.h"

// What the environment says about the hub. Everything that the client allocates lives in the arena.
typedef struct {
  sq_arena *arena;
  const char *endpoint; // with no slash at its end
  const char *cache;
  const char *token;        // or NULL
  const char *certificates; // a file of authorities, or NULL for the system's
  long stall_seconds;
  bool offline;
  uint64_t memory; // of the device that the model is for, or 0
} sq_hub;

sq_hub sq_hub_from_environment(sq_arena *arena);

// "org/repo[:quant]" at a revision.
typedef struct {
  const char *repository; // "org/repo"
  const char *quant;      // or NULL
  const char *revision;
} sq_hub_name;

// Whether `text` has the form of a name. The revision becomes "main".
bool sq_hub_parse_name(sq_arena *arena, const char *text, sq_hub_name *name);

// Brings the model up to date in the cache, and gives the path that squall_model_open takes.
squall_status *sq_hub_pull(const sq_hub *hub, const sq_hub_name *name, const char **path);

// The path of MODEL, which is one already, or a name that is pulled unless it is cached. `revision` may be NULL.
// `*quant` is the name's, if that leads to safetensors, which must then be quantised. Otherwise it is NULL.
// `memory` is that of the device, or 0: a download of floats that will not fit there first says what would.
squall_status *sq_locate_model(sq_arena *arena, const char *model, const char *revision, uint64_t memory,
                               const char **path, const char **quant);

// Fails as wrong usage unless floats can be converted to this type, or it is NULL.
squall_status *sq_check_convert_type(sq_arena *arena, const char *type);

#endif
