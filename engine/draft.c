// Drafts come from the text itself, where its end has occurred before, or from a smaller model.
#include "engine/draft.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

// A shorter match is seldom right, and a longer one is no surer.
enum { SHORTEST_MATCH = 3, LONGEST_MATCH = 16 };
enum { FIRST_LENGTH = 3, DEFAULT_MOST = 7 };
// Models of one family pad their vocabularies differently.
enum { MOST_PADDING = 512 };

squall_status *sq_drafter_start(sq_drafter *drafter, const squall_context *context) {
  sq_drafter *d = drafter;
  if (d->most < 0 || d->most > SQ_MOST_DRAFTED)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "a draft cannot have %d tokens, but at most %d", d->most, SQ_MOST_DRAFTED);
  if (!d->lookup && !d->sequence) return NULL;
  if (d->sequence && (!d->sequence->context || d->sequence->context == context))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the draft sequence must be one of another context");
  const int32_t ours = squall_context_vocabulary_size(context);
  const int32_t theirs = d->sequence ? squall_context_vocabulary_size(d->sequence->context) : ours;
  if (abs(ours - theirs) > MOST_PADDING)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the draft model has a vocabulary of %d tokens, and the model one of %d",
                   theirs, ours);
  if (!d->most) d->most = DEFAULT_MOST;
  d->length = (int32_t)sq_min(FIRST_LENGTH, d->most);
  d->text = calloc((size_t)squall_context_size(context) + 1, sizeof *d->text);
  return d->text ? NULL : sq_out_of_memory();
}

void sq_drafter_free(sq_drafter *drafter) { free(drafter->text); }

// Copies what followed the longest earlier match of the text's end, and of equal ones the latest.
static int32_t look_up(const squall_token *text, int32_t length, int32_t most, squall_token *draft) {
  int32_t longest = SHORTEST_MATCH - 1, next = 0;
  for (int32_t end = length - 1; end > longest && longest < LONGEST_MATCH; end--) {
    int32_t same = 0;
    while (same < sq_min(end, LONGEST_MATCH) && text[end - 1 - same] == text[length - 1 - same]) same++;
    if (same > longest) longest = same, next = end;
  }
  if (!next) return 0;
  for (int32_t i = 0; i < most; i++) draft[i] = text[next + i % (length - next)]; // a repeat may run into itself
  return most;
}

// A token that only one of the models has can do no worse than spoil a guess.
static squall_status *ask_model(const sq_drafter *d, int32_t length, int32_t most, squall_token *draft,
                                int32_t *count) {
  squall_context *c = d->sequence->context;
  const int32_t vocabulary = squall_context_vocabulary_size(c);
  for (int32_t i = 0; i < length; i++)
    if (d->text[i] >= vocabulary) d->text[i] = 0;
  int32_t held;
  SQ_TRY(squall_sequence_reuse(d->sequence, d->text, (size_t)length - 1, &held));
  most = (int32_t)sq_min(most, sq_sequence_room(d->sequence) - (length - held) + 1);
  squall_batch batch = {sizeof batch, (size_t)(length - held), d->text + held, d->sequence};
  for (; *count < most; ++*count) {
    SQ_TRY(squall_context_run(c, &batch));
    SQ_TRY(squall_context_best_token(c, 0, &draft[*count]));
    batch.count = 1, batch.tokens = &draft[*count];
  }
  return NULL;
}

squall_status *sq_draft(sq_drafter *drafter, const squall_sequence *sequence, int32_t room,
                        squall_token tokens[static 1 + SQ_MOST_DRAFTED], int32_t *count) {
  const sq_drafter *d = drafter;
  const int32_t length = sequence->now.length + 1, most = (int32_t)sq_min(d->length, room);
  *count = 0;
  if (most <= 0) return NULL;
  memcpy(d->text, sequence->tokens, (size_t)sequence->now.length * sizeof *d->text);
  d->text[length - 1] = tokens[0];
  if (d->lookup) *count = look_up(d->text, length, most, tokens + 1);
  if (!*count && d->sequence) SQ_TRY(sq_annotate(ask_model(d, length, most, tokens + 1, count), "the draft model"));
  for (int32_t i = 0; i < *count; i++)
    if (tokens[1 + i] >= squall_context_vocabulary_size(sequence->context)) *count = i;
  return NULL;
}

void sq_drafter_learn(sq_drafter *drafter, int32_t drafted, int32_t accepted) {
  if (drafted)
    drafter->length = (int32_t)sq_min(sq_max(drafter->length + (accepted == drafted ? 2 : -1), 1), drafter->most);
}
