// A list of idle sequences, in the order of their last use. The context shares their pages with whoever reuses them.
#include "server/prefixes.h"

#include <string.h>

static squall_sequence **kept(const sq_prefixes *p) { return (squall_sequence **)p->kept.data; }
static size_t kept_count(const sq_prefixes *p) { return p->kept.size / sizeof(squall_sequence *); }

static squall_sequence *take_out(sq_prefixes *p, size_t index) {
  squall_sequence *sequence = kept(p)[index];
  memmove(kept(p) + index, kept(p) + index + 1, (kept_count(p) - index - 1) * sizeof sequence);
  p->kept.size -= sizeof sequence;
  return sequence;
}

// A sequence that the tokens only extend, as a chat's next turn does, loses nothing by being taken.
static squall_status *choose(sq_prefixes *p, const squall_token *tokens, size_t count, squall_sequence **sequence) {
  for (size_t i = 0; i < kept_count(p); i++)
    if (squall_sequence_common_prefix(kept(p)[i], tokens, count) == squall_sequence_length(kept(p)[i])) {
      *sequence = take_out(p, i);
      return NULL;
    }
  squall_status *status = squall_sequence_create(p->context, sequence);
  if (squall_status_code(status) != SQUALL_CONTEXT_FULL || !kept_count(p)) return status;
  squall_status_free(status);
  *sequence = take_out(p, 0);
  return NULL;
}

squall_status *sq_prefixes_take(sq_prefixes *prefixes, const squall_token *tokens, size_t count,
                                squall_sequence **sequence) {
  SQ_TRY(choose(prefixes, tokens, count, sequence));
  squall_status *status = squall_sequence_reuse(*sequence, tokens, count, &(int32_t){0});
  if (!status) return NULL;
  squall_sequence_free(*sequence);
  *sequence = NULL;
  return status;
}

void sq_prefixes_keep(sq_prefixes *prefixes, squall_sequence *sequence) {
  if (!sequence) return;
  const size_t count = kept_count(prefixes);
  if (squall_sequence_length(sequence)) sq_text_append(&prefixes->kept, &sequence, sizeof sequence);
  if (kept_count(prefixes) == count) squall_sequence_free(sequence);
}

bool sq_prefixes_evict(sq_prefixes *prefixes) {
  if (!kept_count(prefixes)) return false;
  squall_sequence_free(take_out(prefixes, 0));
  return true;
}

void sq_prefixes_clear(sq_prefixes *prefixes) {
  while (sq_prefixes_evict(prefixes)) continue;
  sq_text_free(&prefixes->kept);
}
