// A hash table from names to pointers.
#ifndef SQ_BASE_NAMES_H
#define SQ_BASE_NAMES_H

#include "base/arena.h"

// A zeroed table is empty. Names are borrowed, and the table's memory is the arena's.
typedef struct {
  struct sq_name *slots;
  size_t count, capacity;
} sq_names;

// NULL if the name is absent.
void *sq_names_find(const sq_names *names, const char *name);
// The name must be absent. False if memory runs out.
bool sq_names_add(sq_names *names, sq_arena *arena, const char *name, void *item);

#endif
