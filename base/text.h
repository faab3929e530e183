// Byte strings: a borrowed span, and a buffer that grows.
#ifndef SQ_BASE_TEXT_H
#define SQ_BASE_TEXT_H

#include "base/status.h"

// Borrowed bytes, with no NUL promised after them.
typedef struct {
  const char *data;
  size_t size;
} sq_span;

sq_span sq_span_of(const char *text);
bool sq_span_is(sq_span span, const char *text);

// A zeroed buffer is empty and ready. After an append, `data` ends with a NUL and comes from malloc.
// A failed allocation sticks, so that a run of appends is checked once, with sq_text_status.
typedef struct {
  char *data;
  size_t size, capacity;
  bool failed;
} sq_text;

void sq_text_append(sq_text *text, const void *data, size_t size);
void sq_text_format(sq_text *text, const char *format, ...) SQ_PRINTF(2);
// Moves the first `size` bytes of `from` to the end of `to`, or drops them if that is NULL.
void sq_move_text(sq_text *from, size_t size, sq_text *to);
squall_status *sq_text_status(const sq_text *text);
void sq_text_free(sq_text *text);

#endif
