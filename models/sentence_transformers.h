// What a Hugging Face folder says about making embeddings or scores of its model.
#ifndef SQ_MODELS_SENTENCE_TRANSFORMERS_H
#define SQ_MODELS_SENTENCE_TRANSFORMERS_H

#include "models/checkpoint.h"

// The values of GGUF's pooling_type.
enum { SQ_GGUF_POOL_NONE, SQ_GGUF_POOL_MEAN, SQ_GGUF_POOL_CLS, SQ_GGUF_POOL_LAST, SQ_GGUF_POOL_RANK, SQ_GGUF_POOLS };

enum { SQ_FIRST_DENSE = 2, SQ_MOST_DENSE = 8 }; // GGUF counts modules as sentence-transformers does

// Adds these keys to a folder's configuration, as far as its files call for them:
//
//   pooling_type                        as in GGUF
//   classifier.yes_token, .no_token     of a decoder that ranks by their logits
//   dense_N_activation                  with the tensors dense_N.weight and dense_N.bias, from N = 2
//   embedding.normalize, .lowercase, .pools_prompt
//   embedding.max_tokens
//   embedding.prompts.NAME, embedding.default_prompt
//   embedding.unsupported               the first step that Squall cannot take, in words
//
// The caller indexes the tensors afterwards.
squall_status *sq_read_sentence_transformers(sq_checkpoint *checkpoint);

#endif
