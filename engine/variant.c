// The variants of tokens.
#include "engine/variant.h"

void sq_assign_variants(squall_sequence *sequence, int32_t first) {
  for (int32_t i = first; i < sequence->now.length; i++) sequence->variants[i] = 0;
}

int32_t sq_common_variants(const squall_sequence *sequence, const squall_token *tokens, size_t count,
                           const uint64_t *variants, int32_t length) {
  (void)sequence, (void)tokens, (void)count;
  int32_t same = 0;
  while (same < length && variants[same] == 0) same++;
  return same;
}

void sq_inherit_adapters(squall_sequence *sequence, const squall_sequence *source) { (void)sequence, (void)source; }
