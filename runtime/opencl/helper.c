// Both ends of the compile helper. Its standard input is the device's identity, the options and the source, each ended
// by a NUL, and its answer is its exit status. It is spawned, since a process cannot fork once a driver has started.
#include "runtime/opencl/helper.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// A compiler that gives up calls exit(1), and a program that is no helper gives 2 or 127.
enum { EXIT_BUILT = 0, EXIT_GAVE_UP = 1, EXIT_REFUSED = 70, EXIT_CANNOT_TRY = 75 };
enum { PATIENCE_SECONDS = 300 };

static bool write_part(int file, const char *text) {
  const size_t size = strlen(text) + 1;
  return write(file, text, size) == (ssize_t)size;
}

static bool spawn(const char *program, int input, pid_t *child) {
  posix_spawn_file_actions_t actions;
  if (posix_spawn_file_actions_init(&actions) != 0) return false;
  char *const words[] = {(char *)program, SQUALL_COMPILE_HELPER_ARGUMENT, NULL};
  const bool spawned = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) == 0 &&
                       posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
                       posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO) == 0 &&
                       posix_spawn(child, program, &actions, NULL, words, environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  return spawned;
}

static sq_helper_outcome outcome_of(int status) {
  if (WIFEXITED(status))
    return WEXITSTATUS(status) == EXIT_BUILT     ? SQ_HELPER_BUILT
           : WEXITSTATUS(status) == EXIT_REFUSED ? SQ_HELPER_REFUSED
           : WEXITSTATUS(status) == EXIT_GAVE_UP ? SQ_HELPER_CRASHED
                                                 : SQ_HELPER_ABSENT;
  // These come from the user, or from a system that is out of memory.
  const int signal = WTERMSIG(status);
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGKILL ? SQ_HELPER_ABSENT
                                                                                        : SQ_HELPER_CRASHED;
}

static sq_helper_outcome await(pid_t child) {
  const struct timespec pause = {.tv_nsec = 2000000};
  int status;
  // Pauses are counted, and not the clock, which runs on while the process is stopped.
  for (int pauses = 0; pauses < PATIENCE_SECONDS * (1000000000 / pause.tv_nsec); pauses++) {
    const pid_t ended = waitpid(child, &status, WNOHANG);
    if (ended) return ended == child ? outcome_of(status) : SQ_HELPER_ABSENT;
    nanosleep(&pause, NULL);
  }
  kill(child, SIGKILL);
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return SQ_HELPER_CRASHED;
}

sq_helper_outcome sq_cl_ask_helper(const sq_cl_device *cl, const sq_cl_build *build) {
  const int input = memfd_create("squall-program", MFD_CLOEXEC);
  if (input < 0) return SQ_HELPER_ABSENT;
  pid_t child;
  const bool spawned = write_part(input, cl->identity) && write_part(input, build->options) &&
                       write_part(input, build->source->data) && lseek(input, 0, SEEK_SET) == 0 &&
                       spawn(cl->helper, input, &child);
  close(input);
  return spawned ? await(child) : SQ_HELPER_ABSENT;
}

static int build_on(sq_cl_catalog *catalog, const char *identity, const char *options, const char *text) {
  bool found = false, refused = false, built = false;
  for (size_t i = 0; i < catalog->entry_count && !found; i++) {
    const char *theirs = sq_cl_identity(&catalog->entries[i], &catalog->arena);
    if (!(found = theirs && strcmp(theirs, identity) == 0)) continue;
    squall_device *device = NULL;
    squall_status *status = sq_cl_open(catalog, i, &(sq_device_request){.compiles_only = true}, &device);
    const sq_text source = {(char *)text, strlen(text)};
    if (!status)
      status =
          sq_cl_program(sq_as_opencl(device), &(sq_cl_build){&source, options, .refused = &refused}, &(cl_program){0});
    built = !status;
    squall_status_free(status);
    squall_device_free(device);
  }
  return built ? EXIT_BUILT : refused ? EXIT_REFUSED : EXIT_CANNOT_TRY;
}

int squall_compile_helper_main(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0}); // a crash here is expected
  sq_text input = {0};
  sq_cl_catalog catalog;
  squall_status *status = sq_cl_catalog_load(&catalog, &(sq_warner){0});
  if (!status) status = sq_file_read("/dev/stdin", &input);
  const char *parts[3];
  size_t count = 0;
  for (size_t at = 0; !status && at < input.size && count < SQ_COUNT(parts); at += strlen(parts[count++]) + 1)
    parts[count] = input.data + at;
  const int result = count == SQ_COUNT(parts) ? build_on(&catalog, parts[0], parts[1], parts[2]) : EXIT_CANNOT_TRY;
  squall_status_free(status);
  sq_arena_free(&catalog.arena);
  sq_text_free(&input);
  return result;
}
