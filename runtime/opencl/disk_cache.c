// An entry is its contents and then their XXH3 hash, since drivers can crash on a damaged binary.
#include "runtime/opencl/disk_cache.h"

#include "base/file.h"
#include "base/new_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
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

sq_key sq_key_of(const char *device, const char *context, const sq_text *contents) {
  const XXH64_hash_t seed = XXH3_64bits_withSeed(device, strlen(device), XXH3_64bits(context, strlen(context)));
  const XXH128_hash_t hash = XXH3_128bits_withSeed(contents->data, contents->size, seed);
  sq_key key;
  snprintf(key.text, sizeof key.text, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
  return key;
}

static squall_status *entry_path(sq_text *path, const char *folder, const sq_key *key) {
  SQ_TRY(sq_disk_cache_folder(path, folder));
  sq_text_format(path, "/%s", key->text);
  return sq_text_status(path);
}

bool sq_disk_cache_has(const char *folder, const sq_key *key) {
  sq_text path = {0};
  squall_status *status = entry_path(&path, folder, key);
  const bool exists = !status && access(path.data, F_OK) == 0;
  squall_status_free(status);
  sq_text_free(&path);
  return exists;
}

bool sq_disk_cache_load(const char *folder, const sq_key *key, sq_text *contents) {
  sq_text path = {0};
  squall_status *status = entry_path(&path, folder, key);
  if (!status) status = sq_file_read(path.data, contents);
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
