// The machine that the process runs on: its processor, its cores and its memory.
#ifndef SQ_RUNTIME_HOST_H
#define SQ_RUNTIME_HOST_H

#include "runtime/variant.h"

// A dialect of the CPU shape, for the CPU executor and for OpenCL on a CPU alike.
typedef struct {
  sq_dialect dialect;
  bool (*runs_here)(void);
  const char *features; // that it uses, as Linux names them
} sq_host_dialect;

// Best first. The last, "portable", runs everywhere.
enum {
  SQ_DIALECT_AVX512,
  SQ_DIALECT_AVX_VNNI,
  SQ_DIALECT_AVX2,
  SQ_DIALECT_NEON,
  SQ_DIALECT_PORTABLE,
  SQ_DIALECT_COUNT
};
extern const sq_host_dialect sq_host_dialects[SQ_DIALECT_COUNT];

// NULL if memory runs out.
const char *sq_host_name(sq_arena *arena);
uint64_t sq_host_memory(void);

// Zeroed, page-aligned memory, which takes room only once it is touched. Large blocks use huge pages where they can.
void *sq_pages_allocate(size_t bytes);
void sq_pages_free(void *pages, size_t bytes);

#endif
