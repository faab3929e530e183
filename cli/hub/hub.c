// From a name to a path: pulls a model, or finds that there is no need to.
#include "cli/hub/hub.h"

#include "base/file.h"
#include "cli/console.h"
#include "cli/hub/cache.h"
#include "cli/hub/names.h"
#include "cli/hub/remote.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static squall_status *check_revision(const sq_hub_name *name) {
  if (sq_is_inner_path(name->revision)) return NULL;
  return sq_fail(SQUALL_INVALID_ARGUMENT, "'%s' is not a branch, a tag or a commit", name->revision);
}

static squall_status *choose_safetensors(const sq_hub *hub, sq_remote *remote, sq_hub_files *chosen) {
  const sq_hub_file *index = sq_find_file(remote->files, SQ_WEIGHT_INDEX);
  if (index) SQ_TRY(sq_remote_download(remote, index));
  const char *copy = index ? sq_cache_blob(hub, remote->name->repository, index) : NULL;
  return sq_choose_safetensors(hub->arena, remote->files, copy, chosen);
}

static squall_status *choose_gguf(const sq_hub *hub, const sq_remote *remote, sq_hub_files *chosen) {
  SQ_TRY(sq_choose_gguf(hub->arena, remote->files, remote->name->quant, chosen));
  if (!sq_gguf_may_run(hub->arena, chosen->items->path))
    sq_note("warning: %s is named for a type that Squall does not run", chosen->items->path);
  // Other quants that an earlier commit brought, and that have not changed since, stay usable at this one.
  for (size_t i = 0; i < remote->files.count; i++) {
    const sq_hub_file *file = &remote->files.items[i];
    if (sq_ends_with(file->path, ".gguf") && !sq_find_file(*chosen, file->path) &&
        sq_cache_has_blob(hub, remote->name->repository, file))
      SQ_APPEND(hub->arena, chosen, *file);
  }
  return NULL;
}

// Weights are usually 16 bits, and a fifth of the memory goes to the cache and to scratch.
static void advise_quantizing(const sq_hub *hub, const sq_hub_name *name, sq_hub_files files) {
  uint64_t bytes = 0;
  for (size_t i = 0; i < files.count; i++) bytes += files.items[i].size;
  const uint64_t room = hub->memory / 5 * 4;
  const char *type = bytes <= room ? NULL : bytes / 32 * 17 <= room ? "q8_0" : bytes / 16 * 5 <= room ? "q4_k_m" : NULL;
  if (type)
    sq_note("its %s of floats will not all fit the device, but this would: squall run %s:%s",
            sq_format_bytes(hub->arena, bytes), name->repository, type);
}

static squall_status *pull(const sq_hub *hub, sq_remote *remote, const char **path) {
  const sq_hub_name *name = remote->name;
  const bool gguf =
      !sq_has_safetensors(remote->files) || (name->quant && sq_list_quants(hub->arena, remote->files).count);
  if (!gguf) SQ_TRY(sq_check_convert_type(hub->arena, name->quant));
  sq_hub_files chosen = {0};
  SQ_TRY(gguf ? choose_gguf(hub, remote, &chosen) : choose_safetensors(hub, remote, &chosen));
  if (!gguf && !name->quant) advise_quantizing(hub, name, chosen);
  for (size_t i = 0; i < chosen.count; i++) SQ_TRY(sq_remote_download(remote, &chosen.items[i]));
  *path = sq_cache_snapshot(hub, name->repository, remote->commit, gguf ? chosen.items->path : NULL);
  return sq_cache_publish(hub, name, remote->commit, chosen);
}

squall_status *sq_hub_pull(const sq_hub *hub, const sq_hub_name *name, const char **path) {
  SQ_TRY(check_revision(name));
  squall_status *status = NULL;
  if (hub->offline) {
    *path = sq_cache_find(hub, name);
    if (!*path) status = sq_fail(SQUALL_NOT_FOUND, "it is not in %s, and HF_HUB_OFFLINE is set", hub->cache);
  } else {
    sq_remote remote;
    status = sq_remote_open(hub, name, &remote);
    if (!status) status = pull(hub, &remote, path);
    sq_remote_close(&remote);
  }
  const bool pinned = strcmp(name->revision, "main") != 0;
  return sq_annotate(status, "cannot download %s%s%s%s%s", name->repository, name->quant ? ":" : "",
                     name->quant ? name->quant : "", pinned ? " at " : "", pinned ? name->revision : "");
}

// "models/tiny.gguf" has the form of a hub name, but is far more likely a mistyped path.
static bool looks_local(sq_arena *arena, const sq_hub_name *name) {
  const char *owner = SQ_FORMAT(arena, "%.*s/", (int)strcspn(name->repository, "/"), name->repository);
  return !name->quant && (sq_ends_with(name->repository, ".gguf") || sq_ends_with(name->repository, ".safetensors") ||
                          access(owner, F_OK) == 0);
}

squall_status *sq_locate_model(sq_arena *arena, const char *model, const char *revision, uint64_t memory,
                               const char **path, const char **quant) {
  *path = model;
  *quant = NULL;
  if (access(model, F_OK) == 0)
    return revision ? sq_fail(SQUALL_INVALID_ARGUMENT, "--revision is for hub names, and %s is a path", model) : NULL;
  if (errno != ENOENT && errno != ENOTDIR) return sq_fail_errno("cannot open %s", model);
  if (!sq_file_is_absent(model)) return sq_fail(SQUALL_NOT_FOUND, "%s is a link to a file that is gone", model);
  sq_hub_name name;
  if (!sq_hub_parse_name(arena, model, &name))
    return sq_fail(SQUALL_NOT_FOUND, "%s: no such file or folder, and a hub name has the form org/repo[:quant]", model);
  if (revision) name.revision = revision;
  SQ_TRY(check_revision(&name));

  sq_hub hub = sq_hub_from_environment(arena);
  hub.memory = memory;
  *path = sq_cache_find(&hub, &name);
  if (!*path && !revision && looks_local(arena, &name))
    return sq_fail(SQUALL_NOT_FOUND, "%s: no such file or folder; if it is a hub name, 'squall pull' it first", model);
  if (!*path) SQ_TRY(sq_hub_pull(&hub, &name, path));
  if (!sq_ends_with(*path, ".gguf")) *quant = name.quant;
  return NULL;
}
