// Reads and writes the cache. A model counts as there only when every file that it needs is linked.
#include "cli/hub/cache.h"

#include "base/file.h"
#include "base/new_file.h"
#include "cli/hub/folders.h"
#include "cli/hub/names.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "models--"

static const char *folder_name(const sq_hub *hub, const char *repository) {
  const int owner = (int)strcspn(repository, "/");
  return SQ_FORMAT(hub->arena, PREFIX "%.*s--%s", owner, repository, repository + owner + 1);
}

// A path inside the repository's folder.
#define INSIDE(hub, repository, format, ...)                                                                           \
  SQ_FORMAT((hub)->arena, "%s/%s/" format, (hub)->cache, folder_name(hub, repository), __VA_ARGS__)

const char *sq_cache_blob(const sq_hub *hub, const char *repository, const sq_hub_file *file) {
  return INSIDE(hub, repository, "blobs/%s", file->blob);
}

const char *sq_cache_snapshot(const sq_hub *hub, const char *repository, const char *commit, const char *path) {
  return INSIDE(hub, repository, "snapshots/%s%s%s", commit, path ? "/" : "", path ? path : "");
}

bool sq_cache_has_blob(const sq_hub *hub, const char *repository, const sq_hub_file *file) {
  struct stat facts;
  return file->blob && stat(sq_cache_blob(hub, repository, file), &facts) == 0 && (uint64_t)facts.st_size == file->size;
}

static squall_status *make_parent(const sq_hub *hub, const char *path) {
  return sq_make_folders(SQ_COPY(hub->arena, path, (size_t)(strrchr(path, '/') - path)));
}

squall_status *sq_cache_prepare(const sq_hub *hub, const char *repository, const sq_hub_file *file, const char **lock) {
  *lock = SQ_FORMAT(hub->arena, "%s/.locks/%s/%s.lock", hub->cache, folder_name(hub, repository), file->blob);
  SQ_TRY(make_parent(hub, sq_cache_blob(hub, repository, file)));
  SQ_TRY(sq_make_folders(INSIDE(hub, repository, "%s", "snapshots"))); // huggingface_hub takes its absence for damage
  return make_parent(hub, *lock);
}

static squall_status *link_file(const sq_hub *hub, const char *repository, const char *commit,
                                const sq_hub_file *file) {
  const char *link = sq_cache_snapshot(hub, repository, commit, file->path);
  struct stat facts;
  if (stat(link, &facts) == 0 && (uint64_t)facts.st_size == file->size) return NULL;
  const char *target = SQ_FORMAT(hub->arena, "../../blobs/%s", file->blob);
  for (const char *slash = file->path; (slash = strchr(slash, '/')); slash++)
    target = SQ_FORMAT(hub->arena, "../%s", target);
  SQ_TRY(make_parent(hub, link));
  unlink(link);
  // It exists again only if another pull has just made the same link.
  return symlink(target, link) == 0 || errno == EEXIST ? NULL : sq_fail_errno("cannot make the link %s", link);
}

// The commit that a revision last named, or NULL.
static const char *read_ref(const sq_hub *hub, const char *repository, const char *revision) {
  if (sq_is_hash(revision, SQ_SHA1_DIGITS)) return revision;
  sq_text text = {0};
  squall_status_free(sq_file_read(INSIDE(hub, repository, "refs/%s", revision), &text));
  const char *commit = text.data ? SQ_COPY(hub->arena, text.data, strcspn(text.data, "\r\n")) : NULL;
  sq_text_free(&text);
  return sq_is_hash(commit, SQ_SHA1_DIGITS) ? commit : NULL;
}

squall_status *sq_cache_publish(const sq_hub *hub, const sq_hub_name *name, const char *commit, sq_hub_files files) {
  for (size_t i = 0; i < files.count; i++) SQ_TRY(link_file(hub, name->repository, commit, &files.items[i]));
  const char *known = read_ref(hub, name->repository, name->revision);
  if (known && strcmp(known, commit) == 0) return NULL;
  const char *path = INSIDE(hub, name->repository, "refs/%s", name->revision);
  SQ_TRY(make_parent(hub, path));
  sq_new_file ref;
  SQ_TRY(sq_new_file_open(path, &ref));
  return sq_new_file_close(&ref, sq_new_file_write(&ref, commit, strlen(commit)));
}

typedef struct {
  const char *repository, *commit, *folder;
  sq_hub_files files;
} cached_commit;

static cached_commit read_snapshot(const sq_hub *hub, const char *repository, const char *commit) {
  const char *folder = sq_cache_snapshot(hub, repository, commit, NULL);
  return (cached_commit){repository, commit, folder, sq_folder_files(hub->arena, folder)};
}

// The path and files of the GGUF model that `quant` names, or with `gguf` unset of the safetensors. NULL unless whole.
static const char *find_whole(const sq_hub *hub, const cached_commit *snapshot, bool gguf, const char *quant,
                              sq_hub_files *files) {
  if (!gguf && !sq_has_safetensors(snapshot->files)) return NULL;
  const char *index = SQ_FORMAT(hub->arena, "%s/" SQ_WEIGHT_INDEX, snapshot->folder);
  squall_status *missing = gguf ? sq_choose_gguf(hub->arena, snapshot->files, quant, files)
                                : sq_choose_safetensors(hub->arena, snapshot->files, index, files);
  const bool whole = !missing;
  squall_status_free(missing);
  if (!whole) return NULL;
  return gguf ? SQ_FORMAT(hub->arena, "%s/%s", snapshot->folder, files->items->path) : snapshot->folder;
}

const char *sq_cache_find(const sq_hub *hub, const sq_hub_name *name) {
  const char *commit = read_ref(hub, name->repository, name->revision);
  if (!commit) return NULL;
  const cached_commit snapshot = read_snapshot(hub, name->repository, commit);
  sq_hub_files files;
  const char *path = name->quant ? NULL : find_whole(hub, &snapshot, false, NULL, &files);
  if (!path) path = find_whole(hub, &snapshot, true, name->quant, &files);
  if (path || !name->quant) return path;
  squall_status *unknown = sq_check_convert_type(hub->arena, name->quant);
  if (!unknown) path = find_whole(hub, &snapshot, false, NULL, &files);
  squall_status_free(unknown);
  return path;
}

static sq_words find_revisions(const sq_hub *hub, const cached_commit *snapshot) {
  const sq_hub_files refs = sq_folder_files(hub->arena, INSIDE(hub, snapshot->repository, "%s", "refs"));
  sq_words revisions = {0};
  for (size_t i = 0; i < refs.count; i++) {
    const char *commit = read_ref(hub, snapshot->repository, refs.items[i].path);
    if (commit && strcmp(commit, snapshot->commit) == 0) SQ_APPEND(hub->arena, &revisions, refs.items[i].path);
  }
  return revisions;
}

// Adds the GGUF model that `quant` names, or the safetensors if that is NULL.
static void add_if_whole(const sq_hub *hub, const cached_commit *snapshot, const char *quant,
                         sq_cached_models *models) {
  sq_hub_files files = {0};
  sq_cached_model model = {.commit = snapshot->commit, .path = find_whole(hub, snapshot, quant, quant, &files)};
  if (!model.path) return;
  model.name = quant ? SQ_FORMAT(hub->arena, "%s:%s", snapshot->repository, quant) : snapshot->repository;
  model.revisions = find_revisions(hub, snapshot);
  for (size_t i = 0; i < files.count; i++) model.bytes += files.items[i].size;
  SQ_APPEND(hub->arena, models, model);
}

static sq_words list_commits(const sq_hub *hub, const char *repository) {
  return sq_folder_names(hub->arena, INSIDE(hub, repository, "%s", "snapshots"));
}

static void list_repository(const sq_hub *hub, const char *repository, sq_cached_models *models) {
  const sq_words commits = list_commits(hub, repository);
  for (size_t i = 0; i < commits.count; i++) {
    const cached_commit snapshot = read_snapshot(hub, repository, commits.items[i]);
    add_if_whole(hub, &snapshot, NULL, models);
    const sq_words quants = sq_list_quants(hub->arena, snapshot.files);
    for (size_t j = 0; j < quants.count; j++) add_if_whole(hub, &snapshot, quants.items[j], models);
  }
}

static bool is_unfinished(const sq_hub *hub, const char *repository) {
  const sq_words blobs = sq_folder_names(hub->arena, INSIDE(hub, repository, "%s", "blobs"));
  for (size_t i = 0; i < blobs.count; i++)
    if (sq_ends_with(blobs.items[i], SQ_INCOMPLETE)) return true;
  return false;
}

squall_status *sq_cache_list(const sq_hub *hub, sq_cached_models *models, sq_words *unfinished) {
  if (access(hub->cache, R_OK) != 0 && errno != ENOENT) return sq_fail_errno("cannot read %s", hub->cache);
  const sq_words folders = sq_folder_names(hub->arena, hub->cache);
  for (size_t i = 0; i < folders.count; i++) {
    if (strncmp(folders.items[i], PREFIX, strlen(PREFIX)) != 0) continue;
    const char *owner = folders.items[i] + strlen(PREFIX), *dashes = strstr(owner, "--");
    if (!dashes) continue;
    const char *repository = SQ_FORMAT(hub->arena, "%.*s/%s", (int)(dashes - owner), owner, dashes + 2);
    list_repository(hub, repository, models);
    if (is_unfinished(hub, repository)) SQ_APPEND(hub->arena, unfinished, repository);
  }
  return NULL;
}

static squall_status *delete_file(const char *path) {
  return unlink(path) == 0 || errno == ENOENT ? NULL : sq_fail_errno("cannot delete %s", path);
}

// Unlinks the quant's files from every snapshot, and lists them.
static squall_status *unlink_quant(const sq_hub *hub, const sq_hub_name *name, sq_hub_files *unlinked) {
  const sq_words commits = list_commits(hub, name->repository);
  for (size_t i = 0; i < commits.count; i++) {
    const cached_commit snapshot = read_snapshot(hub, name->repository, commits.items[i]);
    sq_hub_files files;
    if (!find_whole(hub, &snapshot, true, name->quant, &files)) continue;
    for (size_t j = 0; j < files.count; j++) {
      SQ_TRY(delete_file(sq_cache_snapshot(hub, name->repository, snapshot.commit, files.items[j].path)));
      SQ_APPEND(hub->arena, unlinked, files.items[j]);
    }
  }
  return NULL;
}

static bool links_to(sq_hub_files links, const char *blob) {
  for (size_t i = 0; i < links.count; i++)
    if (links.items[i].blob && strcmp(links.items[i].blob, blob) == 0) return true;
  return false;
}

squall_status *sq_cache_remove(const sq_hub *hub, const sq_hub_name *name) {
  const char *folder = SQ_FORMAT(hub->arena, "%s/%s", hub->cache, folder_name(hub, name->repository));
  if (access(folder, F_OK) != 0)
    return sq_fail(SQUALL_NOT_FOUND, "%s is not in the cache; 'squall list' shows what is", name->repository);
  if (!name->quant) return sq_folder_delete(folder);

  sq_hub_files unlinked = {0};
  SQ_TRY(unlink_quant(hub, name, &unlinked));
  if (!unlinked.count)
    return sq_fail(SQUALL_NOT_FOUND, "%s:%s is not in the cache; 'squall list' shows what is", name->repository,
                   name->quant);
  const sq_hub_files kept = sq_folder_files(hub->arena, INSIDE(hub, name->repository, "%s", "snapshots"));
  if (!kept.count && !is_unfinished(hub, name->repository)) return sq_folder_delete(folder);
  for (size_t i = 0; i < unlinked.count; i++) {
    const sq_hub_file *file = &unlinked.items[i];
    if (file->blob && !links_to(kept, file->blob)) SQ_TRY(delete_file(sq_cache_blob(hub, name->repository, file)));
  }
  return NULL;
}
