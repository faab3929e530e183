// The program's allocations. Unlike the library, it ends when memory runs out, so its callers get no NULL.
#ifndef SQ_CLI_MEMORY_H
#define SQ_CLI_MEMORY_H

#include "base/names.h"

// Returns `memory`. If that is NULL, says so and exits with status 1.
__attribute__((returns_nonnull)) void *sq_allocated(void *memory);

#define SQ_ARRAY(arena, type, count) ((type *)sq_allocated(SQ_NEW(arena, type, count)))
#define SQ_COPY(arena, data, size) ((char *)sq_allocated(sq_arena_copy(arena, data, size)))
#define SQ_FORMAT(arena, ...) ((char *)sq_allocated(sq_arena_format(arena, __VA_ARGS__)))

// Appends to a list: a struct of `items` and `count`, which starts zeroed.
#define SQ_APPEND(arena, list, item)                                                                                   \
  do {                                                                                                                 \
    (list)->items = sq_allocated(sq_arena_grow(arena, (list)->items, (list)->count, sizeof *(list)->items));           \
    (list)->items[(list)->count] = (item);                                                                             \
    (list)->count++;                                                                                                   \
  } while (0)

// Adds a name that is not in the table yet.
void sq_add_name(sq_arena *arena, sq_names *names, const char *name, void *item);

typedef struct {
  const char **items;
  size_t count;
} sq_words;

// A view of a list that ends with NULL.
sq_words sq_words_of(const char *const *list);
// The words with `separator` between them.
const char *sq_join(sq_arena *arena, sq_words words, const char *separator);

#endif
