// Finding the stored tensor that stands for one of GGUF's names.
#ifndef SQ_ENGINE_TENSOR_LOOKUP_H
#define SQ_ENGINE_TENSOR_LOOKUP_H

#include "engine/planner.h"

enum { SQ_TENSOR_NAME_BYTES = 320 };

typedef struct {
  char gguf[SQ_TENSOR_NAME_BYTES];    // "blk.3.attn_q.weight"
  char stored[SQ_TENSOR_NAME_BYTES];  // as this file would spell it, with # for the index in a stack
  const squall_transform *transforms; // from that to GGUF's form
  const sq_tensor *tensor, *scales;   // NULL if it is not there; the first of a stack
} sq_lookup;

// `name` is as a planner gives it, in its current layer.
sq_lookup sq_look_up(const squall_planner *p, const char *name);
static inline const char *sq_outside_layer(const char *name) { return name + (*name == '/'); }

// The tensor of a stored name, with `index` in place of its #. NULL if there is none.
const sq_tensor *sq_find_stored(const squall_planner *p, const char *pattern, int64_t index, const char *ending);
// Copies `pattern`, with a number in place of `mark`.
void sq_fill_in(const char *pattern, char mark, int64_t number, const char *ending, char *name);

#endif
