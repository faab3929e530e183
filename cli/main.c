// The squall program: finds the command, runs it, and turns its outcome into an exit status.
#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/placement.h"
#include "cli/process.h"
#include "cli/ranks.h"
#include "cli/reference.h"

#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

static squall_status *dispatch(sq_arena *arena, char *const *words, const sq_command **command) {
  if (!words[0]) return sq_fail(SQ_WRONG_USAGE, "name a command, as in: squall run %s", sq_commands->examples[0]);
  if (strcmp(words[0], "--version") == 0) {
    printf("squall %s\n", squall_version());
    return NULL;
  }
  if (strcmp(words[0], "--generate") == 0) return sq_print_reference(words[1]);
  const bool help = strcmp(words[0], "help") == 0 || strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0;
  if (help && !words[1]) {
    sq_print_overview(arena);
    return NULL;
  }
  SQ_TRY(sq_find_command(words[help], command));
  sq_arguments arguments = sq_default_arguments(arena);
  if (!help) SQ_TRY(sq_parse_arguments(*command, words + 1, &arguments));
  if (!help && !arguments.help) {
    SQ_TRY(sq_read_placement(&arguments));
    return sq_run_on_ranks(*command, &arguments);
  }
  sq_print_help(arena, *command);
  return NULL;
}

int main(int count, char **words) {
  if (count == 2 && strcmp(words[1], SQUALL_COMPILE_HELPER_ARGUMENT) == 0) return squall_compile_helper_main();
  sq_arena arena = {0};
  sq_prepare_process(&arena);

  const sq_command *command = NULL;
  squall_status *status = dispatch(&arena, words + (count > 0), &command);
  if (!status) status = sq_flush();

  const bool wrong_usage = squall_status_code(status) == SQ_WRONG_USAGE;
  const int exit_status = wrong_usage ? EXIT_USAGE : status ? EXIT_FAILURE : EXIT_SUCCESS;
  fflush(stdout);
  if (status) sq_note("error: %s", squall_status_message(status));
  if (wrong_usage) fprintf(stderr, "See 'squall %s%s--help'.\n", command ? command->name : "", command ? " " : "");
  squall_status_free(status);
  sq_arena_free(&arena);
  return exit_status;
}
