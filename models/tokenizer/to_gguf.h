// Describing a tokenizer in GGUF's tokenizer.* keys.
#ifndef SQ_MODELS_TOKENIZER_TO_GGUF_H
#define SQ_MODELS_TOKENIZER_TO_GGUF_H

#include "models/metadata_builder.h"
#include "models/tokenizer/tokenizer.h"

// The keys borrow from the tokenizer. `size` is the model's vocabulary, to which the tokens are padded or cut.
// It warns if GGUF can only come close.
squall_status *sq_tokenizer_to_gguf(const sq_tokenizer *tokenizer, size_t size, const sq_warner *warner,
                                    sq_metadata_builder *builder);

#endif
