// How the examples handle a failure: they print it and end.
#ifndef EXAMPLES_CHECK_H
#define EXAMPLES_CHECK_H

#include <squall/base.h>

#include <stdio.h>
#include <stdlib.h>

static inline void check(squall_status *status) {
  if (!status) return;
  fprintf(stderr, "error: %s\n", squall_status_message(status));
  squall_status_free(status);
  exit(EXIT_FAILURE);
}

#endif
