// A target for each parser: it takes any bytes as far as they go, and must neither crash, hang nor leak.
// An input of several files has FUZZ_SEPARATOR between them.
#ifndef SQ_TESTS_FUZZ_TARGETS_H
#define SQ_TESTS_FUZZ_TARGETS_H

#include "base/text.h"

#define FUZZ_SEPARATOR "\n--next--\n"

typedef struct {
  const char *name;
  void (*take)(sq_span input);
} fuzz_target;

// Ends with an entry that has no name. They write files into the current folder.
extern const fuzz_target fuzz_targets[];

// These two serve the targets.
bool fuzz_ok(squall_status *status);
void fuzz_server(sq_span input);

#endif
