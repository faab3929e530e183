// Sequences, and the pages of the cache that each holds.
#include "base/numbers.h"
#include "engine/context.h"

squall_status *squall_sequence_create(squall_context *context, squall_sequence **sequence) {
  for (int32_t i = 0; i < context->sequence_count; i++) {
    if (context->sequences[i].context) continue;
    *sequence = &context->sequences[i];
    (*sequence)->context = context;
    return NULL;
  }
  *sequence = NULL;
  return sq_fail(SQUALL_CONTEXT_FULL, "all %d sequences of the context are in use; raise max_sequences",
                 context->sequence_count);
}

void squall_sequence_free(squall_sequence *sequence) {
  if (!sequence) return;
  squall_status_free(squall_sequence_rewind(sequence, 0));
  sequence->context = NULL;
}

int32_t squall_sequence_length(const squall_sequence *sequence) { return sequence->length; }

squall_status *squall_sequence_rewind(squall_sequence *sequence, int32_t length) {
  if (length < 0 || length > sequence->length)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "cannot rewind a sequence of %d tokens to %d", sequence->length, length);
  squall_context *c = sequence->context;
  const int64_t kept = sq_divide_up(length, SQUALL_PAGE_TOKENS);
  for (int64_t page = sq_divide_up(sequence->length, SQUALL_PAGE_TOKENS); page-- > kept;)
    c->free_pages[c->free_page_count++] = sequence->pages[page];
  c->used_tokens -= sequence->length - length;
  sequence->length = length;
  return NULL;
}

squall_status *sq_sequence_grow(squall_sequence *sequence) {
  squall_context *c = sequence->context;
  int32_t *entry = &sequence->pages[sequence->length / SQUALL_PAGE_TOKENS];
  if (sequence->length % SQUALL_PAGE_TOKENS == 0) {
    // The table stays on the device, so that a step's upload does not grow with the context.
    const int32_t page = c->free_pages[c->free_page_count - 1];
    const size_t offset = (size_t)(entry - c->sequences[0].pages) * sizeof page;
    if (page != *entry) SQ_TRY(squall_plan_write(c->plan, c->model.step.pages, offset, &page, sizeof page));
    *entry = page;
    c->free_page_count--;
  }
  sequence->length++;
  c->used_tokens++;
  return NULL;
}
