// Open addressing with linear probes, at most half full.
#include "base/names.h"

#include <string.h>
#include <xxhash.h>

struct sq_name {
  const char *name;
  void *item;
};

static struct sq_name *slot_of(const sq_names *names, const char *name) {
  size_t index = (size_t)XXH3_64bits(name, strlen(name));
  for (;; index++) {
    struct sq_name *slot = &names->slots[index & (names->capacity - 1)];
    if (!slot->name || strcmp(slot->name, name) == 0) return slot;
  }
}

void *sq_names_find(const sq_names *names, const char *name) {
  return names->capacity ? slot_of(names, name)->item : NULL;
}

bool sq_names_add(sq_names *names, sq_arena *arena, const char *name, void *item) {
  if (2 * names->count >= names->capacity) {
    sq_names grown = {.count = names->count, .capacity = names->capacity ? 2 * names->capacity : 64};
    grown.slots = SQ_NEW(arena, struct sq_name, grown.capacity);
    if (!grown.slots) return false;
    for (size_t i = 0; i < names->capacity; i++)
      if (names->slots[i].name) *slot_of(&grown, names->slots[i].name) = names->slots[i];
    *names = grown;
  }
  *slot_of(names, name) = (struct sq_name){name, item};
  names->count++;
  return true;
}
