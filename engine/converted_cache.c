// Models that were quantised while loading, kept as models/SOURCE-TYPE-STATE.gguf in Squall's cache. SOURCE is a hash
// of the path. STATE is one of all that the contents depend on, so a changed source misses, and then replaces the old
// file.
#include "engine/convert.h"
#include "engine/mix.h"
#include "engine/planner.h"
#include "runtime/opencl/disk_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { NAME_BYTES = 48 };

static uint64_t hash_text(const char *text, uint64_t seed) {
  return text ? XXH3_64bits_withSeed(text, strlen(text), seed) : seed;
}

// The state, in any order, of a folder's files with a prefix, or else of its JSON and safetensors. A file's change time
// moves with every write, and cannot be set back.
static squall_status *hash_files(const char *folder, sq_span prefix, uint64_t *hash) {
  DIR *listing = opendir(folder);
  if (!listing) return sq_fail_errno("cannot list %s", folder);
  for (const struct dirent *entry; (entry = readdir(listing));) {
    struct stat facts;
    const char *ending = strrchr(entry->d_name, '.');
    const bool wanted = prefix.size ? strncmp(entry->d_name, prefix.data, prefix.size) == 0
                                    : ending && (strcmp(ending, ".json") == 0 || strcmp(ending, ".safetensors") == 0);
    if (!wanted || fstatat(dirfd(listing), entry->d_name, &facts, 0) != 0) continue;
    const int64_t state[] = {facts.st_size, (int64_t)facts.st_ino, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec};
    *hash += hash_text(entry->d_name, XXH3_64bits(state, sizeof state));
  }
  closedir(listing);
  return NULL;
}

// A folder's file is what its planner makes of it, and a plug-in's planner can change.
static squall_status *hash_planner(const squall_model *model, uint64_t *hash) {
  sq_model_source source;
  SQ_TRY(sq_model_source_of(model, &source));
  const squall_alias *const lists[] = {source.descriptor->keys, source.descriptor->tensors};
  *hash = hash_text(source.descriptor->defaults, hash_text(source.descriptor->architecture, *hash));
  for (size_t i = 0; i < SQ_COUNT(lists); i++)
    for (const squall_alias *alias = lists[i]; alias && alias->gguf; alias++)
      *hash = XXH3_64bits_withSeed(alias->transforms, sizeof alias->transforms,
                                   hash_text(alias->stored, hash_text(alias->gguf, *hash)));
  return NULL;
}

static squall_status *hash_state(const squall_model *model, sq_arena *arena, uint64_t *hash) {
  const char *path = model->checkpoint->path;
  *hash = hash_text(squall_version(), 0);
  if (model->checkpoint->format == SQ_FORMAT_HUGGING_FACE) {
    SQ_TRY(hash_planner(model, hash));
    return hash_files(path, (sq_span){0}, hash);
  }
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *shard = strstr(name, "-00001-of-");
  const char *folder = sq_arena_format(arena, "%.*s.", (int)(name - path), path);
  if (!folder) return sq_out_of_memory();
  return hash_files(folder, (sq_span){name, shard ? (size_t)(shard - name) + 1 : strlen(name)}, hash);
}

// How the names of a source's files start: those of one type, or of all.
static squall_status *start_of_names(const char *path, const char *type, char start[static NAME_BYTES]) {
  char *source = realpath(path, NULL);
  if (!source) return sq_fail_errno("cannot open %s", path);
  snprintf(start, NAME_BYTES, "%016" PRIx64 "-%.16s%s", hash_text(source, 0), type ? type : "", type ? "-" : "");
  free(source);
  return NULL;
}

// Deletes the whole files but `kept`, and counts them. Another process may be writing one, under a longer name.
static squall_status *delete_files(const char *folder, const char *start, const char *kept, size_t *count) {
  DIR *listing = opendir(folder);
  if (!listing) return errno == ENOENT ? NULL : sq_fail_errno("cannot list %s", folder);
  squall_status *status = NULL;
  for (const struct dirent *entry; !status && (entry = readdir(listing));) {
    const char *name = entry->d_name, *ending = strchr(name, '.');
    if (strncasecmp(name, start, strlen(start)) != 0 || !ending || strcmp(ending, ".gguf") != 0 ||
        strcmp(name, kept) == 0)
      continue;
    if (unlinkat(dirfd(listing), name, 0) == 0)
      ++*count;
    else if (errno != ENOENT)
      status = sq_fail_errno("cannot delete %s/%s", folder, name);
  }
  closedir(listing);
  return status;
}

// The file lasts as long as its mapping.
static squall_status *open_uncached(const squall_model *model, const squall_convert_options *options, sq_arena *arena,
                                    sq_checkpoint **converted) {
  sq_warn(&model->warner,
          "no cache can be written, so the model will be quantised again next time; set XDG_CACHE_HOME");
  const char *folder = getenv("TMPDIR");
  char *path = sq_arena_format(arena, "%s/squall-XXXXXX", folder && *folder ? folder : "/var/tmp");
  if (!path) return sq_out_of_memory();
  const int descriptor = mkostemp(path, O_CLOEXEC);
  if (descriptor < 0) return sq_fail_errno("cannot write %s", path);
  close(descriptor);
  squall_status *status = sq_convert(model, path, options, false);
  if (!status) status = sq_checkpoint_open(path, converted);
  unlink(path);
  return status;
}

static squall_status *open_in(const char *folder, const squall_model *model, const squall_convert_options *options,
                              sq_arena *arena, sq_checkpoint **converted) {
  sq_mix mix;
  uint64_t state;
  SQ_TRY(sq_mix_find(options->type, false, &mix));
  SQ_TRY(hash_state(model, arena, &state));
  char start[NAME_BYTES], name[2 * NAME_BYTES];
  SQ_TRY(start_of_names(model->checkpoint->path, mix.name, start));
  snprintf(name, sizeof name, "%s%016" PRIx64 ".gguf", start, state);
  const char *path = sq_arena_format(arena, "%s/%s", folder, name);
  if (!path) return sq_out_of_memory();

  squall_status *missing = sq_checkpoint_open(path, converted);
  if (!missing) return NULL;
  squall_status_free(missing);
  if (!sq_can_write_in(folder)) return open_uncached(model, options, arena, converted);
  SQ_TRY(sq_make_folders(folder));
  squall_status_free(delete_files(folder, start, name, &(size_t){0}));
  SQ_TRY(sq_convert(model, path, options, false));
  return sq_checkpoint_open(path, converted);
}

squall_status *sq_open_converted(const squall_model *model, const squall_convert_options *options,
                                 sq_checkpoint **converted) {
  if (!options->type) return sq_fail(SQUALL_INVALID_ARGUMENT, "quantising a model needs a type");
  sq_arena arena = {0};
  sq_text folder = {0};
  squall_status *status = sq_disk_cache_folder(&folder, SQ_CACHED_MODELS);
  if (squall_status_code(status) == SQUALL_NOT_FOUND) {
    squall_status_free(status);
    status = open_uncached(model, options, &arena, converted);
  } else if (!status) {
    status = open_in(folder.data, model, options, &arena, converted);
  }
  sq_text_free(&folder);
  sq_arena_free(&arena);
  return status;
}

squall_status *squall_convert_forget(const char *path, const char *type, size_t *deleted) {
  size_t ignored, *count = deleted ? deleted : &ignored;
  *count = 0;
  if (!path) return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_convert_forget needs a path");
  char start[NAME_BYTES];
  SQ_TRY(start_of_names(path, type, start));
  sq_text folder = {0};
  squall_status *status = sq_disk_cache_folder(&folder, SQ_CACHED_MODELS);
  if (!status) {
    status = delete_files(folder.data, start, "", count);
  } else if (squall_status_code(status) == SQUALL_NOT_FOUND) { // so nothing can have been kept
    squall_status_free(status);
    status = NULL;
  }
  sq_text_free(&folder);
  return status;
}
