// Making statuses, and adding context to them on their way up.
#ifndef SQ_BASE_STATUS_H
#define SQ_BASE_STATUS_H

#include <squall/base.h>

#include <stdarg.h>

#define SQ_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define SQ_COUNT(array) (sizeof(array) / sizeof((array)[0]))

// Returns from the calling function if `call` fails.
#define SQ_TRY(call)                                                                                                   \
  do {                                                                                                                 \
    squall_status *sq_tried = (call);                                                                                  \
    if (sq_tried) return sq_tried;                                                                                     \
  } while (0)

// Messages start in lower case, have no full stop, name the cause, and say what to do where that is known.
__attribute__((returns_nonnull)) squall_status *sq_fail(squall_code code, const char *format, ...) SQ_PRINTF(2);
__attribute__((returns_nonnull)) squall_status *sq_vfail(squall_code code, const char *format, va_list arguments);
// Appends ": " and the text of errno, from which the code follows.
__attribute__((returns_nonnull)) squall_status *sq_fail_errno(const char *format, ...) SQ_PRINTF(1);
// Allocates nothing.
__attribute__((returns_nonnull)) squall_status *sq_out_of_memory(void);

// Puts "context: " before the message, taking ownership of `status`. Success passes through.
squall_status *sq_annotate(squall_status *status, const char *format, ...) SQ_PRINTF(2);

// Where warnings go. A zeroed one drops them.
typedef struct {
  squall_warning_fn *function;
  void *user;
} sq_warner;

void sq_warn(const sq_warner *warner, const char *format, ...) SQ_PRINTF(2);

#endif
