// An encoder-decoder's source: the start of a sequence, which is encoded whole in the step that reaches its end.
#ifndef SQ_ENGINE_SOURCE_H
#define SQ_ENGINE_SOURCE_H

#include "engine/context.h"

struct sq_source {
  squall_source_step step;
  squall_extent *extent;
  squall_token end, start;

  // The inputs of the step that is being filled.
  int32_t *tokens, *places, *lengths, *source_reach, *own_reach;
  size_t rows;
};

// The index of the decoder's first token; the sequence's length if its source has not ended; 0 for other models.
int32_t sq_decoder_start(const squall_sequence *sequence);
// Adds the source, which ends at `end`, to a step that has room, and takes its places before that index.
squall_status *sq_add_source(squall_sequence *sequence, int32_t end);
// Completes a row of the step, which is the decoder's.
void sq_add_decoder_row(squall_sequence *sequence, size_t row, int32_t index);
squall_status *sq_write_source(squall_context *context, size_t decoder_rows);

// For a graph that runs by itself: fills the source's rows, and starts the decoder's at the index `count`.
void sq_invent_source(const squall_planner *planner, int32_t count);

#endif
