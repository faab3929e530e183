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

// Takes the status, and gives it the code `to` if it has the code `from`.
squall_status *sq_recode(squall_status *status, squall_code from, squall_code to);

// Takes both statuses, and gives the earlier failure.
static inline squall_status *sq_first_failure(squall_status *earlier, squall_status *later) {
  if (earlier) squall_status_free(later);
  return earlier ? earlier : later;
}

// The analyzer does not read returns_nonnull, and would follow each failure as if it were a success.
#if defined(__clang_analyzer__) && !defined(SQ_DEFINES_STATUSES)
static inline squall_status *sq_never_null(squall_status *status) {
  if (!status) __builtin_unreachable();
  return status;
}
#define sq_fail(...) sq_never_null(sq_fail(__VA_ARGS__))
#define sq_fail_errno(...) sq_never_null(sq_fail_errno(__VA_ARGS__))
#define sq_out_of_memory() sq_never_null(sq_out_of_memory())
#endif

// Where warnings go. A zeroed one drops them.
typedef struct {
  squall_warning_fn *function;
  void *user;
} sq_warner;

void sq_warn(const sq_warner *warner, const char *format, ...) SQ_PRINTF(2);

#endif
