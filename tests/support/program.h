// Runs build/squall as a user would, and captures what it does.
#ifndef SQ_TESTS_PROGRAM_H
#define SQ_TESTS_PROGRAM_H

#include "tests/support/check.h"

#include <jansson.h>

#define SQUALL_PROGRAM SQ_BUILD_DIR "/squall"

typedef struct {
  const char *input;       // of stdin; by default nothing
  const char *output_path; // where stdout goes in place of `out`
  bool closed_pipe;        // stdout is a pipe that nobody reads, and SIGPIPE is ignored
  bool terminal;           // all three streams are one terminal, and `out` is what it showed
} program_options;

// The strings live until the test ends.
typedef struct {
  int status; // as a shell gives it: 128 + N after signal N
  const char *out, *err;
} program_result;

// `words` end with NULL. The first is the program, which PATH finds.
program_result run_program(program_options options, const char *const *words);
#define SQUALL_WITH(options, ...) run_program(options, (const char *const[]){SQUALL_PROGRAM, __VA_ARGS__, NULL})
#define SQUALL(...) SQUALL_WITH((program_options){0}, __VA_ARGS__)

// Gives the test an empty model cache, and keeps the program off the network and away from the user's settings.
// run_program does it unasked; call it first to change the environment afterwards.
void isolate_program(void);

// Compiles a German locale, and names it in the environment.
void use_decimal_comma(void);

#define assert_holds(text, words)                                                                                      \
  do {                                                                                                                 \
    const char *whole = (text);                                                                                        \
    cr_assert(strstr(whole, words), "wanted \"%s\" in: %.8000s", words, whole);                                        \
  } while (0)

#define assert_lacks(text, words)                                                                                      \
  do {                                                                                                                 \
    const char *whole = (text);                                                                                        \
    cr_assert(!strstr(whole, words), "did not want \"%s\" in: %.8000s", words, whole);                                 \
  } while (0)

// The program must exit with this status, and its stderr must hold `words`.
#define assert_exits(result, wanted, words)                                                                            \
  do {                                                                                                                 \
    const program_result ended = (result);                                                                             \
    cr_assert(ended.status == (wanted) && strstr(ended.err, words), "wanted status %d and \"%s\", got %d and: %s",     \
              wanted, words, ended.status, ended.err);                                                                 \
  } while (0)

// The stdout of a run that must have succeeded, as text or parsed. Both live until the test ends.
const char *output_of(program_result result);
json_t *json_of(program_result result);

// The bytes of a file, followed by a NUL. They live until the test ends. `size` may be NULL.
const char *contents_of(const char *path, size_t *size);

#endif
