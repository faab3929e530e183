// Writing a model as GGUF, in a mix of types.
#ifndef SQ_ENGINE_CONVERT_H
#define SQ_ENGINE_CONVERT_H

#include "engine/model.h"

// Without `with_tokenizer`, a folder's file holds the weights and their metadata alone.
squall_status *sq_convert(const squall_model *model, const char *path, const squall_convert_options *options,
                          bool with_tokenizer);

// Opens such a file from the cache, after writing it if it is missing or its source has changed.
squall_status *sq_open_converted(const squall_model *model, const squall_convert_options *options,
                                 sq_checkpoint **converted);

#endif
