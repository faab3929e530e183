// An arena as a list of zeroed blocks.
#include "base/arena.h"

#include "base/plain.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 32 * 1024, FIRST_CAPACITY = 8 };

struct sq_arena_block {
  struct sq_arena_block *next;
  size_t used, capacity;
  alignas(max_align_t) char data[];
};

void *sq_arena_alloc(sq_arena *arena, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) return NULL;
  bytes = (bytes + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);

  struct sq_arena_block *block = arena->blocks;
  if (!block || block->capacity - block->used < bytes) {
    // A large request gets a block of its own, behind the one that is being filled.
    const bool large = bytes > BLOCK_BYTES / 4;
    struct sq_arena_block **link = large && block ? &block->next : &arena->blocks;
    const size_t capacity = large ? bytes : BLOCK_BYTES;
    block = calloc(1, sizeof *block + capacity);
    if (!block) return NULL;
    block->capacity = capacity;
    block->next = *link;
    *link = block;
    arena->total += capacity;
  }
  block->used += bytes;
  return block->data + block->used - bytes;
}

char *sq_arena_copy(sq_arena *arena, const void *data, size_t size) {
  char *copy = size < SIZE_MAX ? sq_arena_alloc(arena, size + 1, 1) : NULL;
  if (copy && size) memcpy(copy, data, size);
  return copy;
}

char *sq_arena_format(sq_arena *arena, const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  const int size = sq_plain_format(&text, format, arguments);
  va_end(arguments);
  if (size < 0) return NULL;
  char *copy = sq_arena_copy(arena, text, (size_t)size);
  free(text);
  return copy;
}

void *sq_arena_grow(sq_arena *arena, void *items, size_t count, size_t size) {
  // Capacities are powers of two, so the count alone tells when the array is full.
  const bool full = count == 0 || (count >= FIRST_CAPACITY && (count & (count - 1)) == 0);
  if (!full) return items;
  void *grown = sq_arena_alloc(arena, count ? 2 * count : FIRST_CAPACITY, size);
  if (grown && count) memcpy(grown, items, count * size);
  return grown;
}

void sq_arena_free(sq_arena *arena) {
  // The arena may live inside one of its own blocks.
  struct sq_arena_block *block = arena->blocks;
  *arena = (sq_arena){0};
  while (block) {
    struct sq_arena_block *next = block->next;
    free(block);
    block = next;
  }
}
