// A sequence remembers what it has dropped, so a chat can hand over its whole text each turn and still reuse the cache.
#include "engine/overflow.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

static squall_status *drop(squall_sequence *sequence, int32_t keep, int32_t count) {
  SQ_TRY(sq_sequence_edit(sequence, (sq_token_range){keep, count}, -count));
  const int32_t earlier = sequence->dropped.first == keep ? sequence->dropped.count : 0;
  sequence->dropped = (sq_token_range){keep, (int32_t)sq_min((int64_t)earlier + count, INT32_MAX)};
  return NULL;
}

squall_status *sq_make_room(squall_sequence *sequence, int32_t keep) {
  const int32_t count = (sequence->now.length - keep) / 2;
  squall_status *status = count > 0 ? drop(sequence, keep, count) : NULL;
  if (squall_status_code(status) != SQUALL_CONTEXT_FULL) return status;
  squall_status_free(status);
  return NULL;
}

// How many tokens the sequence has in common with the prompt, if that skips `skipped` after the first `keep`.
static int32_t common_tokens(const squall_sequence *s, int32_t keep, const squall_token *prompt, int32_t count,
                             int32_t skipped) {
  int32_t same = squall_sequence_common_prefix(s, prompt, (size_t)keep);
  while (same >= keep && same < s->now.length && same < count - skipped && s->tokens[same] == prompt[same + skipped])
    same++;
  return same;
}

squall_status *sq_shorten_prompt(squall_sequence *sequence, int32_t keep, const squall_token *prompt, size_t count,
                                 squall_token **shortened, sq_token_range *dropped) {
  const int32_t size = squall_context_size(sequence->context), whole = (int32_t)count;
  *shortened = NULL, *dropped = (sq_token_range){0};
  if (keep < 0 || keep > size - 4)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "cannot keep %d tokens when a context of %d shifts", keep, size);
  if (count > INT32_MAX) return sq_fail(SQUALL_CONTEXT_FULL, "a prompt of %zu tokens is too long to shift", count);
  if (whole <= keep) return NULL;

  // What it has dropped stays so if the prompt goes on from the rest, or at least from half of it.
  int32_t gone = sequence->dropped.first == keep ? sequence->dropped.count : 0;
  int32_t same = common_tokens(sequence, keep, prompt, whole, gone);
  if (gone && same - keep <= (sequence->now.length - keep) / 2) {
    gone = 0;
    SQ_TRY(squall_sequence_rewind(sequence, same = (int32_t)sq_min(same, keep)));
  }
  // A prompt that overflows leaves a quarter for its answer.
  const int32_t more = whole - gone <= size ? 0 : whole - gone - size + (size - keep) / 4;
  if (more) SQ_TRY(squall_sequence_rewind(sequence, same > keep + more ? same : (int32_t)sq_min(same, keep)));
  if (more && same > keep + more) SQ_TRY(drop(sequence, keep, more));
  if (!gone && !more) return NULL;

  *dropped = (sq_token_range){keep, gone + more};
  const size_t rest = (size_t)(whole - keep - dropped->count);
  if (!(*shortened = calloc((size_t)keep + rest, sizeof **shortened))) return sq_out_of_memory();
  memcpy(*shortened, prompt, (size_t)keep * sizeof *prompt);
  memcpy(*shortened + keep, prompt + count - rest, rest * sizeof *prompt);
  return NULL;
}
