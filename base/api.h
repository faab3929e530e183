// Reading and filling the size-tagged structs of the public API.
#ifndef SQ_BASE_API_H
#define SQ_BASE_API_H

#include <squall/base.h>

// Copies a caller's struct, of any version or NULL, to `*ours`. Fields that the caller's lacks become zero.
#define SQ_STRUCT_READ(ours, theirs) sq_struct_read(ours, sizeof *(ours), 1 ? (theirs) : (ours))
// Copies as much of `*ours` as a caller's struct has room for.
#define SQ_STRUCT_WRITE(theirs, ours) sq_struct_write(theirs, 1 ? (ours) : (theirs), sizeof *(ours))

void sq_struct_read(void *ours, size_t size, const void *theirs);
void sq_struct_write(void *theirs, const void *ours, size_t size);

#endif
