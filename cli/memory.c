// Allocations that cannot fail.
#include "cli/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *sq_allocated(void *memory) {
  if (memory) return memory;
  fputs("squall: out of memory\n", stderr);
  exit(1);
}

const char *sq_join(sq_arena *arena, sq_words words, const char *separator) {
  size_t size = 1;
  for (size_t i = 0; i < words.count; i++) size += strlen(separator) + strlen(words.items[i]);
  char *joined = SQ_ARRAY(arena, char, size), *end = joined;
  for (size_t i = 0; i < words.count; i++) end = stpcpy(stpcpy(end, i ? separator : ""), words.items[i]);
  return joined;
}
