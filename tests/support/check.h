// Assertions on statuses, and scratch files, for every test.
#ifndef SQ_TESTS_CHECK_H
#define SQ_TESTS_CHECK_H

#include "base/status.h"

#include <criterion/criterion.h>
#include <string.h>

#define assert_ok(call)                                                                                                \
  do {                                                                                                                 \
    squall_status *checked = (call);                                                                                   \
    cr_assert(!checked, "%s: %s", #call, squall_status_message(checked));                                              \
  } while (0)

// The call must fail with this code, and with a message that holds `words`.
#define assert_fails(call, code, words)                                                                                \
  do {                                                                                                                 \
    squall_status *checked = (call);                                                                                   \
    cr_assert(squall_status_code(checked) == (code) && strstr(squall_status_message(checked), words),                  \
              "%s: wanted code %d and \"%s\", got code %d and \"%s\"", #call, code, words,                             \
              squall_status_code(checked), squall_status_message(checked));                                            \
    squall_status_free(checked);                                                                                       \
  } while (0)

// A path inside a folder of this test's own, which is deleted when the test ends.
const char *scratch_path(const char *format, ...) SQ_PRINTF(1);
// Writes a file in that folder, making its parents, and returns its path.
const char *scratch_file(const char *name, const void *data, size_t size);
// The paths in that folder that match a shell pattern.
size_t count_matches(const char *pattern);

#endif
