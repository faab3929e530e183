// One sweep over the launches, which hands each new buffer the free slot that is nearest in size.
#include "taskgraph/lifetimes.h"

#include <stdlib.h>

enum { CANDIDATES = 32 }; // of the most recently freed slots: a bound that keeps the sweep linear

typedef struct {
  size_t last, lifetime;
} ending;

static int by_last(const void *left, const void *right) {
  const ending *a = left, *b = right;
  if (a->last != b->last) return a->last < b->last ? -1 : 1;
  return (a->lifetime > b->lifetime) - (a->lifetime < b->lifetime);
}

// A slot that is large enough beats one that must grow.
static bool fits_better(size_t slot, size_t other, size_t bytes) {
  if ((slot >= bytes) != (other >= bytes)) return slot >= bytes;
  return slot >= bytes ? slot < other : slot > other;
}

squall_status *sq_share_slots(sq_lifetime *lifetimes, size_t count, size_t *slot_bytes, size_t *slot_count) {
  *slot_count = 0;
  if (count == 0) return NULL;
  ending *endings = calloc(count, sizeof *endings);
  size_t *idle = calloc(count, sizeof *idle), idle_count = 0, ended = 0;
  if (!endings || !idle) {
    free(endings);
    free(idle);
    return sq_out_of_memory();
  }
  for (size_t i = 0; i < count; i++) endings[i] = (ending){lifetimes[i].last, i};
  qsort(endings, count, sizeof *endings, by_last);

  for (sq_lifetime *lifetime = lifetimes; lifetime < lifetimes + count; lifetime++) {
    for (; endings[ended].last < lifetime->first; ended++) idle[idle_count++] = lifetimes[endings[ended].lifetime].slot;
    if (idle_count == 0) {
      slot_bytes[*slot_count] = 0;
      idle[idle_count++] = (*slot_count)++;
    }
    size_t best = idle_count - 1;
    for (size_t i = idle_count > CANDIDATES ? idle_count - CANDIDATES : 0; i < idle_count; i++)
      if (fits_better(slot_bytes[idle[i]], slot_bytes[idle[best]], lifetime->bytes)) best = i;
    lifetime->slot = idle[best];
    idle[best] = idle[--idle_count];
    if (slot_bytes[lifetime->slot] < lifetime->bytes) slot_bytes[lifetime->slot] = lifetime->bytes;
  }
  free(endings);
  free(idle);
  return NULL;
}
