// The answers that a planner got to its questions about metadata. They are all that a GGUF file of the model needs.
#ifndef SQ_ENGINE_PLANNER_ANSWERS_H
#define SQ_ENGINE_PLANNER_ANSWERS_H

#include "models/metadata_builder.h"

typedef struct {
  const char *key; // without the architecture
  int32_t layer;   // -1 outside
  bool stated;     // by the file or the descriptor's defaults, and not by the planner's fallback
  sq_meta_kind kind;
  double number; // unless it is text
  const char *text;
} sq_answer;

// A zeroed list is empty.
typedef struct {
  sq_answer *items;
  size_t count;
  sq_metadata lists; // answers that are lists, to be written as they are
} sq_answers;

// Copies the key and the text.
squall_status *sq_answers_add(sq_answers *answers, sq_arena *arena, sq_answer answer);

// Writes a key for each question: a scalar, or an array if the layers' answers differ.
void sq_answers_write(const sq_answers *answers, const char *architecture, int32_t layers,
                      sq_metadata_builder *builder);

// A planner's key as a GGUF file spells it. NULL without memory.
const char *sq_gguf_key(sq_arena *arena, const char *architecture, const char *key);

#endif
