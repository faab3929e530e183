// libFuzzer's entry. SQUALL_FUZZ_TARGET names the target.
#include "tests/fuzz/targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const char *name = getenv("SQUALL_FUZZ_TARGET");
  const fuzz_target *target = fuzz_targets;
  while (target->name && !(name && strcmp(target->name, name) == 0)) target++;
  if (!target->name) {
    fputs("SQUALL_FUZZ_TARGET must name a target of tests/fuzz/targets.c\n", stderr);
    exit(2);
  }
  target->take((sq_span){(const char *)data, size});
  return 0;
}
