// The adapters that a command line names.
#ifndef SQ_CLI_ADAPTERS_H
#define SQ_CLI_ADAPTERS_H

#include "cli/arguments.h"

typedef struct {
  squall_adapter **items;
  float *scales;
  size_t count;
} sq_adapters;

// In this order: --lora, --lora-scaled, --control-vector, --control-vector-scaled. Free them even after a failure.
squall_status *sq_adapters_open(const sq_arguments *arguments, sq_adapters *adapters);
void sq_adapters_free(sq_adapters *adapters);

#endif
