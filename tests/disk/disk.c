// Trouble in the middle of a write, for a program that has this in LD_PRELOAD:
//   SQUALL_DISK_FOLDER=PATH   the files below it
//   SQUALL_DISK_BYTES=N       take so many bytes in all. After that the disk is full, or
//   SQUALL_DISK_KILLS=1       the program gets SIGKILL
//   SQUALL_DISK_NAMES_ALL=1   the file system has no nameless files
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static size_t room_for(int descriptor, size_t bytes) {
  static atomic_size_t written;
  const char *folder = getenv("SQUALL_DISK_FOLDER"), *limit = getenv("SQUALL_DISK_BYTES");
  char link[32], path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (!folder || !limit || readlink(link, path, sizeof path - 1) < 0 || strncmp(path, folder, strlen(folder)) != 0)
    return bytes;
  const size_t room = strtoul(limit, NULL, 10), before = atomic_fetch_add(&written, bytes);
  return before + bytes <= room ? bytes : before < room ? room - before : 0;
}

static void meet_trouble(void) {
  if (getenv("SQUALL_DISK_KILLS")) raise(SIGKILL);
  errno = ENOSPC;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORT size_t fwrite(const void *data, size_t size, size_t count, FILE *stream) {
  const size_t room = room_for(fileno(stream), size * count);
  if (room == size * count) return REAL(fwrite)(data, size, count, stream);
  const size_t done = REAL(fwrite)(data, size, room / size, stream);
  fflush(stream);
  meet_trouble();
  return done;
}

EXPORT ssize_t pwrite(int descriptor, const void *data, size_t bytes, off_t offset) {
  const size_t room = room_for(descriptor, bytes);
  if (room || !bytes) return REAL(pwrite)(descriptor, data, room, offset);
  meet_trouble();
  return -1;
}

EXPORT int open(const char *path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  const int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, int) : 0;
  va_end(arguments);
  if ((flags & O_TMPFILE) != O_TMPFILE || !getenv("SQUALL_DISK_NAMES_ALL")) return REAL(open)(path, flags, mode);
  errno = EOPNOTSUPP;
  return -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
