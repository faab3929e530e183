// The sampling settings that a model recommends, for a converter.
#ifndef SQ_ENGINE_SAMPLING_DEFAULTS_H
#define SQ_ENGINE_SAMPLING_DEFAULTS_H

#include "models/metadata_builder.h"

#include <squall/model.h>

// Writes those of a folder's generation_config.json as general.sampling.*, where GGUF has a key for them.
squall_status *sq_sampler_defaults_to_gguf(const squall_model *model, sq_metadata_builder *builder);

#endif
