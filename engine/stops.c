// Stop strings.
#include "engine/stops.h"

#include "base/utf8.h"

#include <string.h>

squall_status *sq_copy_texts(sq_arena *arena, const char *what, const char *const **texts) {
  size_t count = 0;
  while (*texts && (*texts)[count]) count++;
  const char **copies = SQ_NEW(arena, const char *, count + 1);
  if (!copies) return sq_out_of_memory();
  for (size_t i = 0; i < count; i++) {
    const sq_span text = sq_span_of((*texts)[i]);
    if (!text.size) return sq_fail(SQUALL_INVALID_ARGUMENT, "%s is empty", what);
    SQ_TRY(sq_annotate(sq_utf8_check(text), "%s", what));
    if (!(copies[i] = sq_arena_copy(arena, text.data, text.size))) return sq_out_of_memory();
  }
  *texts = copies;
  return NULL;
}

sq_stop sq_find_stop(const sq_text *text, const char *const *stops) {
  sq_stop whole = {text->size};
  size_t begun = text->size;
  for (; text->size && *stops; stops++) {
    const size_t size = strnlen(*stops, text->size + 1);
    const char *found = memmem(text->data, text->size, *stops, size);
    if (found) {
      const size_t start = (size_t)(found - text->data), end = start + size, best = whole.start + whole.size;
      if (end < best || (end == best && size > whole.size)) whole = (sq_stop){start, size};
    }
    for (size_t start = size > text->size ? 0 : text->size - size + 1; start < begun; start++)
      if (memcmp(text->data + start, *stops, text->size - start) == 0) begun = start;
  }
  return whole.size ? whole : (sq_stop){begun};
}
