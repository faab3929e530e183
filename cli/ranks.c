// Finding the MPI module, and the life of a rank.
#include "cli/ranks.h"

#include "cli/hub/names.h"
#include "cli/session.h"
#include "mpi/link.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool sq_is_one_of_ranks(void) {
  const char *size = getenv("OMPI_COMM_WORLD_SIZE");
  return size && strcmp(size, "1") != 0;
}

// It lies beside the program in a build, and under lib/ once installed. Open MPI's own plug-ins need its symbols.
static squall_status *load_module(sq_arena *arena, const sq_mpi_module **module) {
  char folder[PATH_MAX] = {0};
  if (readlink("/proc/self/exe", folder, sizeof folder - 1) <= 0) return sq_fail_errno("cannot find this program");
  *strrchr(folder, '/') = '\0';
  const char *path = SQ_FORMAT(arena, "%s/squall-mpi.so", folder);
  if (access(path, F_OK) != 0) path = SQ_FORMAT(arena, "%s/../lib/squall/squall-mpi.so", folder);
  void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  if (library && (*module = dlsym(library, "squall_mpi_module"))) return NULL;
  return sq_fail(SQUALL_UNSUPPORTED,
                 "mpirun needs Squall's MPI module, which is built where Open MPI's headers are: %s", dlerror());
}

static squall_status *serve(sq_session *session) {
  const sq_arguments *a = session->arguments;
  session->quiet = true;
  SQ_TRY(sq_session_open_device(session, a->bench.devices.count ? a->bench.devices.items[0] : a->device.id,
                                a->bench.threads.count ? a->bench.threads.items[0] : a->device.threads));
  SQ_TRY(sq_session_open_model(session));
  const squall_context_options options = sq_session_context_options(session, 0, 0);
  return squall_context_serve(session->model, session->device, &options);
}

static squall_status *check_spans(const sq_command *command, const sq_arguments *arguments) {
  static const char *const spanning[] = {"run", "serve", "bench", "perplexity", "logits", "show"};
  for (size_t i = 0; i < SQ_COUNT(spanning); i++)
    if (strcmp(command->name, spanning[i]) == 0 && !sq_ends_with(arguments->operand, ".json")) return NULL;
  return sq_fail(SQ_WRONG_USAGE,
                 "only a model's run, serve, bench, perplexity, logits and show span the ranks of mpirun");
}

// A rank other than 0 that fails leaves without a word to MPI, so that mpirun ends the others.
squall_status *sq_run_on_ranks(const sq_command *command, sq_arguments *arguments) {
  if (!sq_is_one_of_ranks()) return command->run(arguments);
  SQ_TRY(check_spans(command, arguments));
  const sq_mpi_module *module = NULL;
  SQ_TRY(load_module(arguments->arena, &module));
  squall_link *link = SQ_ARRAY(arguments->arena, squall_link, 1);
  const char *problem = module->start(link);
  if (problem) return sq_fail(SQUALL_UNSUPPORTED, "%s", problem);
  arguments->context.link = link;

  squall_status *status = link->rank ? sq_with_session(arguments, serve) : command->run(arguments);
  if (link->rank && status) return sq_annotate(status, "rank %d", link->rank);
  if (!link->rank) squall_link_end(link);
  module->end();
  return status;
}
