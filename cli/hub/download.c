// Downloads one blob: under a lock, into "HASH.incomplete", which gets its name only when its checksum is right.
#include "cli/hub/remote.h"

#include "cli/console.h"
#include "cli/hub/cache.h"
#include "cli/hub/names.h"
#include "cli/hub/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <nettle/base16.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

typedef struct {
  sq_remote *remote;
  sq_arena *arena;
  const sq_hub_file *file;
  const char *path; // of the incomplete file
  int descriptor;
  sq_progress progress;
} blob_download;

static squall_status *write_piece(void *user, uint64_t offset, const void *data, size_t size) {
  blob_download *download = user;
  if (offset + size > download->file->size)
    return sq_fail(SQUALL_BAD_FILE, "the server sent more than the listed size of %" PRIu64 " bytes",
                   download->file->size);
  for (size_t done = 0; done < size;) {
    const ssize_t written =
        pwrite(download->descriptor, (const char *)data + done, size - done, (off_t)(offset + done));
    if (written < 0) return sq_fail_errno("cannot write %s", download->path);
    done += (size_t)written;
  }
  sq_progress_update(&download->progress, offset + size);
  return NULL;
}

static squall_status *request(blob_download *download) {
  sq_remote *remote = download->remote;
  const char *url =
      SQ_FORMAT(download->arena, "%s/%s/resolve/%s/%s", remote->http.hub->endpoint, remote->name->repository,
                remote->address, sq_url_escape(download->arena, download->file->path, "/"));
  uint64_t start;
  do { // a server that announces no length can end early without an error
    start = download->progress.done;
    SQ_TRY(sq_http_stream(&remote->http, url, start, write_piece, download));
  } while (download->progress.done > start && download->progress.done < download->file->size);
  if (download->progress.done == download->file->size) return NULL;
  return sq_fail(SQUALL_IO_ERROR, "the server sent %" PRIu64 " of the listed %" PRIu64 " bytes",
                 download->progress.done, download->file->size);
}

static squall_status *check_space(const blob_download *download, uint64_t needed) {
  struct statvfs disk;
  if (fstatvfs(download->descriptor, &disk) != 0 || !disk.f_blocks || needed <= disk.f_bfree * disk.f_frsize)
    return NULL;
  return sq_fail(SQUALL_IO_ERROR, "it needs %s, and %s has %s free; make room, or set HF_HOME",
                 sq_format_bytes(download->arena, needed), download->remote->http.hub->cache,
                 sq_format_bytes(download->arena, disk.f_bfree * disk.f_frsize));
}

// Fetches all but the first `kept` bytes.
static squall_status *fetch(blob_download *download, uint64_t kept) {
  if (ftruncate(download->descriptor, (off_t)kept) != 0) return sq_fail_errno("cannot write %s", download->path);
  if (kept == download->file->size) return NULL;
  SQ_TRY(check_space(download, download->file->size - kept));
  download->progress = sq_progress_start("downloading", download->file->path, kept, download->file->size);
  squall_status *status = request(download);
  if (sq_remote_fall_back(download->remote, status)) status = request(download);
  sq_progress_end(&download->progress);
  return status;
}

// A large file is named by its SHA-256. Any other is named as git does: by the SHA-1 of "blob SIZE\0" and the content.
static squall_status *verify(const blob_download *download) {
  const bool large = sq_is_hash(download->file->blob, SQ_SHA256_DIGITS);
  const struct nettle_hash *hash = large ? &nettle_sha256 : &nettle_sha1;
  union {
    struct sha1_ctx sha1;
    struct sha256_ctx sha256;
  } state;
  hash->init(&state);
  const char *header = SQ_FORMAT(download->arena, "blob %" PRIu64, download->file->size);
  if (!large) hash->update(&state, strlen(header) + 1, (const uint8_t *)header);

  uint8_t piece[1 << 16];
  ssize_t size;
  for (off_t at = 0; (size = pread(download->descriptor, piece, sizeof piece, at)) > 0; at += size)
    hash->update(&state, (size_t)size, piece);
  if (size < 0) return sq_fail_errno("cannot read %s", download->path);

  char digits[SQ_SHA256_DIGITS + 1] = "";
  hash->digest(&state, hash->digest_size, piece);
  base16_encode_update(digits, hash->digest_size, piece);
  if (strcmp(digits, download->file->blob) == 0) return NULL;
  return sq_fail(SQUALL_BAD_FILE, "its checksum is wrong (%s %s, where the hub lists %s)", large ? "SHA-256" : "SHA-1",
                 digits, download->file->blob);
}

static squall_status *complete(blob_download *download) {
  const off_t found = lseek(download->descriptor, 0, SEEK_END);
  const uint64_t kept = found > 0 && (uint64_t)found <= download->file->size ? (uint64_t)found : 0;
  SQ_TRY(fetch(download, kept));
  squall_status *status = verify(download);
  if (!status || !kept) return status;
  // The fault may lie in what an earlier run left.
  squall_status_free(status);
  SQ_TRY(fetch(download, 0));
  return verify(download);
}

static squall_status *download_blob(sq_remote *remote, const sq_hub_file *file, const char *blob) {
  sq_arena *arena = remote->http.hub->arena;
  blob_download download = {remote, arena, file, SQ_FORMAT(arena, "%s" SQ_INCOMPLETE, blob)};
  download.descriptor = open(download.path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (download.descriptor < 0) return sq_fail_errno("cannot write %s", download.path);
  squall_status *status = complete(&download);
  if (!status && (fsync(download.descriptor) != 0 || rename(download.path, blob) != 0))
    status = sq_fail_errno("cannot write %s", blob);
  if (squall_status_code(status) == SQUALL_BAD_FILE || (status && lseek(download.descriptor, 0, SEEK_END) == 0))
    unlink(download.path); // there is nothing to resume
  close(download.descriptor);
  return status;
}

squall_status *sq_remote_download(sq_remote *remote, const sq_hub_file *file) {
  const sq_hub *hub = remote->http.hub;
  const char *repository = remote->name->repository;
  if (!file->blob)
    return sq_fail(SQUALL_BAD_FILE, "the hub lists no checksum for %s; if the model is gated, set HF_TOKEN",
                   file->path);
  if (sq_cache_has_blob(hub, repository, file)) return NULL;

  const char *lock_path;
  SQ_TRY(sq_cache_prepare(hub, repository, file, &lock_path));
  const int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock < 0) return sq_fail_errno("cannot write %s", lock_path);
  // Where the file system has no locks, the checksum still keeps a mixed-up file out.
  if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    sq_note("waiting for another download of %s", file->path);
    flock(lock, LOCK_EX);
  }
  squall_status *status = sq_cache_has_blob(hub, repository, file)
                              ? NULL
                              : download_blob(remote, file, sq_cache_blob(hub, repository, file));
  close(lock);
  return sq_annotate(status, "%s", file->path);
}
