// The small change of the public API: its version, its memory and its size-tagged structs.
#include "base/api.h"

#include <stdlib.h>
#include <string.h>

const char *squall_version(void) { return SQ_VERSION; }

void squall_free(void *memory) { free(memory); }

static void copy_fields(void *to, const void *from, size_t our_size, const void *theirs) {
  const size_t tag = sizeof(size_t), their_size = *(const size_t *)theirs;
  const size_t size = their_size < our_size ? their_size : our_size;
  if (size > tag) memcpy((char *)to + tag, (const char *)from + tag, size - tag);
}

void sq_struct_read(void *ours, size_t size, const void *theirs) {
  memset(ours, 0, size);
  *(size_t *)ours = size;
  if (theirs) copy_fields(ours, theirs, size, theirs);
}

void sq_struct_write(void *theirs, const void *ours, size_t size) {
  if (theirs) copy_fields(theirs, ours, size, theirs);
}
