// Spans and growing buffers.
#include "base/text.h"

#include "base/plain.h"

#include <stdlib.h>
#include <string.h>

sq_span sq_span_of(const char *text) { return (sq_span){text, strlen(text)}; }

bool sq_span_is(sq_span span, const char *text) {
  return span.size == strlen(text) && (span.size == 0 || memcmp(span.data, text, span.size) == 0);
}

static bool reserve(sq_text *text, size_t extra) {
  if (text->failed) return false;
  if (extra < text->capacity - text->size) return true;
  const size_t capacity = 2 * (text->size + extra) + 64;
  char *data = extra < SIZE_MAX / 4 - text->size ? realloc(text->data, capacity) : NULL;
  text->failed = !data;
  if (!data) return false;
  text->data = data;
  text->capacity = capacity;
  return true;
}

void sq_text_append(sq_text *text, const void *data, size_t size) {
  if (!reserve(text, size)) return;
  if (size) memcpy(text->data + text->size, data, size);
  text->size += size;
  text->data[text->size] = '\0';
}

void sq_text_format(sq_text *text, const char *format, ...) {
  char *piece;
  va_list arguments;
  va_start(arguments, format);
  const int size = sq_plain_format(&piece, format, arguments);
  va_end(arguments);
  if (size < 0) {
    text->failed = true;
    return;
  }
  sq_text_append(text, piece, (size_t)size);
  free(piece);
}

void sq_move_text(sq_text *from, size_t size, sq_text *to) {
  if (!size) return;
  if (to) sq_text_append(to, from->data, size);
  from->size -= size;
  memmove(from->data, from->data + size, from->size);
  from->data[from->size] = '\0';
}

squall_status *sq_text_status(const sq_text *text) { return text->failed ? sq_out_of_memory() : NULL; }

void sq_text_free(sq_text *text) {
  free(text->data);
  *text = (sq_text){0};
}
