// The linker sends malloc and its kin here.
#include "tests/faults/heap.h"

#include <stdbool.h>

struct watched_heap heap = {PTHREAD_MUTEX_INITIALIZER};

void *__real_malloc(size_t bytes), *__real_calloc(size_t count, size_t bytes), *__real_realloc(void *old, size_t bytes);
void __real_free(void *memory);

static bool may_allocate(void) {
  pthread_mutex_lock(&heap.lock);
  const bool may = ++heap.calls != heap.failing;
  pthread_mutex_unlock(&heap.lock);
  return may;
}

static void *replace(const void *old, void *made) {
  pthread_mutex_lock(&heap.lock);
  for (size_t i = heap.count; old && i-- > 0;)
    if (heap.live[i] == old) heap.live[i] = heap.live[--heap.count], old = NULL;
  if (made && heap.failing && heap.count < MOST_LIVE) heap.live[heap.count++] = made;
  pthread_mutex_unlock(&heap.lock);
  return made;
}

void *__wrap_malloc(size_t bytes) { return may_allocate() ? replace(NULL, __real_malloc(bytes)) : NULL; }
void *__wrap_calloc(size_t count, size_t bytes) {
  return may_allocate() ? replace(NULL, __real_calloc(count, bytes)) : NULL;
}

void *__wrap_realloc(void *old, size_t bytes) {
  if (!may_allocate()) return NULL;
  replace(old, NULL);
  return replace(NULL, __real_realloc(old, bytes));
}

void __wrap_free(void *memory) {
  replace(memory, NULL);
  __real_free(memory);
}
