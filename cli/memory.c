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

void sq_add_name(sq_arena *arena, sq_names *names, const char *name, void *item) {
  sq_allocated(sq_names_add(names, arena, name, item) ? item : NULL);
}

sq_words sq_words_of(const char *const *list) {
  sq_words words = {(const char **)list};
  while (list[words.count]) words.count++;
  return words;
}

const char *sq_join(sq_arena *arena, sq_words words, const char *separator) {
  size_t size = 1;
  for (size_t i = 0; i < words.count; i++) size += strlen(separator) + strlen(words.items[i]);
  char *joined = SQ_ARRAY(arena, char, size), *end = joined;
  for (size_t i = 0; i < words.count; i++) end = stpcpy(stpcpy(end, i ? separator : ""), words.items[i]);
  return joined;
}
