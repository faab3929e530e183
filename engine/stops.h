// Finding texts in a stream whose pieces may cut them anywhere.
#ifndef SQ_ENGINE_STOPS_H
#define SQ_ENGINE_STOPS_H

#include "base/arena.h"
#include "base/text.h"

// Lists of texts end with NULL.

// Replaces a caller's list, or NULL, with a copy. Fails, calling it `what`, if a text is empty or not UTF-8.
squall_status *sq_copy_texts(sq_arena *arena, const char *what, const char *const **texts);

typedef struct {
  size_t start; // of the stop; if there is none, of the longest end of the text that may become one
  size_t size;  // 0 if there is none
} sq_stop;

// Finds the stop that ends first, and of those the longest, so that it makes no difference how the text was cut.
sq_stop sq_find_stop(const sq_text *text, const char *const *stops);

#endif
