// Hugging Face's cache. A repository's folder, "models--org--repo", holds:
//   blobs/HASH               the content of a file
//   snapshots/COMMIT/PATH    a symbolic link to a blob
//   refs/REVISION            the commit that a branch or tag last named
#ifndef SQ_CLI_HUB_CACHE_H
#define SQ_CLI_HUB_CACHE_H

#include "cli/hub/files.h"
#include "cli/hub/hub.h"

#define SQ_INCOMPLETE ".incomplete"

const char *sq_cache_blob(const sq_hub *hub, const char *repository, const sq_hub_file *file);
bool sq_cache_has_blob(const sq_hub *hub, const char *repository, const sq_hub_file *file);
// Makes the folders that a download needs, and names the lock file that guards the blob.
squall_status *sq_cache_prepare(const sq_hub *hub, const char *repository, const sq_hub_file *file, const char **lock);
// Links downloaded files into the commit's snapshot, in order, and then points the revision at it.
squall_status *sq_cache_publish(const sq_hub *hub, const sq_hub_name *name, const char *commit, sq_hub_files files);
// A path inside a snapshot, or the snapshot's own if `path` is NULL.
const char *sq_cache_snapshot(const sq_hub *hub, const char *repository, const char *commit, const char *path);

// The path of the model if all of it is cached, else NULL.
const char *sq_cache_find(const sq_hub *hub, const sq_hub_name *name);

typedef struct {
  const char *name; // "org/repo[:quant]"
  const char *commit, *path;
  sq_words revisions; // the branches and tags that name the commit
  uint64_t bytes;
} sq_cached_model;

typedef struct {
  sq_cached_model *items;
  size_t count;
} sq_cached_models;

// The whole models, and the repositories that hold an unfinished download.
squall_status *sq_cache_list(const sq_hub *hub, sq_cached_models *models, sq_words *unfinished);
// Deletes a repository, or only the files of the name's quant, from every snapshot.
squall_status *sq_cache_remove(const sq_hub *hub, const sq_hub_name *name);

#endif
