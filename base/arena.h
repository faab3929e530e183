// An arena: many allocations that are freed together.
#ifndef SQ_BASE_ARENA_H
#define SQ_BASE_ARENA_H

#include "base/status.h"

// A zeroed arena is empty and ready. Its functions return NULL when memory runs out or a size overflows.
typedef struct {
  struct sq_arena_block *blocks;
  size_t total; // bytes taken from the system
} sq_arena;

// Zeroed memory for `count` items, aligned for any scalar.
void *sq_arena_alloc(sq_arena *arena, size_t count, size_t size);
#define SQ_NEW(arena, type, count) ((type *)sq_arena_alloc(arena, count, sizeof(type)))

// A copy of `size` bytes, followed by a NUL.
char *sq_arena_copy(sq_arena *arena, const void *data, size_t size);
char *sq_arena_format(sq_arena *arena, const char *format, ...) SQ_PRINTF(2);

// Makes room for one more item in an array of `count` that only this function has grown. Returns the array.
void *sq_arena_grow(sq_arena *arena, void *items, size_t count, size_t size);

void sq_arena_free(sq_arena *arena);

#endif
