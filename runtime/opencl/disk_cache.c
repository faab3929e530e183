// An entry is its contents and then their XXH3 hash, since drivers can crash on a damaged binary.
#include "runtime/opencl/disk_cache.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

squall_status *sq_disk_cache_folder(sq_text *path, const char *folder) {
  const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
  if (cache && *cache == '/')
    sq_text_format(path, "%s/squall/%s", cache, folder);
  else if (home && *home)
    sq_text_format(path, "%s/.cache/squall/%s", home, folder);
  else
    return sq_fail(SQUALL_NOT_FOUND, "neither XDG_CACHE_HOME nor HOME is set");
  return sq_text_status(path);
}

static squall_status *read_entry(sq_text *path, const char *folder, const sq_key *key, sq_text *contents) {
  SQ_TRY(sq_disk_cache_folder(path, folder));
  sq_text_format(path, "/%s", key->text);
  SQ_TRY(sq_text_status(path));
  return sq_file_read(path->data, contents);
}

bool sq_disk_cache_load(const char *folder, const sq_key *key, sq_text *contents) {
  sq_text path = {0};
  squall_status *status = read_entry(&path, folder, key, contents);
  XXH64_hash_t hash;
  bool whole = !status && contents->size >= sizeof hash;
  if (whole) {
    contents->size -= sizeof hash;
    memcpy(&hash, contents->data + contents->size, sizeof hash);
    whole = hash == XXH3_64bits(contents->data, contents->size);
  }
  if (!whole) sq_text_free(contents);
  squall_status_free(status);
  sq_text_free(&path);
  return whole;
}

static squall_status *write_entry(sq_text *path, const char *folder, const sq_key *key, const void *data, size_t size) {
  SQ_TRY(sq_disk_cache_folder(path, folder));
  SQ_TRY(sq_make_folders(path->data));
  sq_text_format(path, "/%s", key->text);
  SQ_TRY(sq_text_status(path));
  sq_new_file file;
  SQ_TRY(sq_new_file_open(path->data, &file));
  const XXH64_hash_t hash = XXH3_64bits(data, size);
  squall_status *status = sq_new_file_write(&file, data, size);
  return sq_new_file_close(&file, status ? status : sq_new_file_write(&file, &hash, sizeof hash));
}

squall_status *sq_disk_cache_store(const char *folder, const sq_key *key, const void *data, size_t size) {
  sq_text path = {0};
  squall_status *status = write_entry(&path, folder, key, data, size);
  sq_text_free(&path);
  return status;
}
