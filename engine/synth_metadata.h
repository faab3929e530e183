// The metadata of an invented model: its settings, and a vocabulary of bytes that other programs accept too.
#ifndef SQ_ENGINE_SYNTH_METADATA_H
#define SQ_ENGINE_SYNTH_METADATA_H

#include "engine/planner.h"
#include "models/metadata_builder.h"

// Applies settings as squall_shape describes them. A value is JSON if it reads as JSON, and otherwise text.
squall_status *sq_synth_settings(sq_model_source *source, const char *settings, sq_arena *arena);

// All that the GGUF file will hold, but for its type.
void sq_synth_metadata(const sq_model_source *source, const char *name, size_t vocabulary_size,
                       sq_metadata_builder *builder);

#endif
