// Embeddings and reranking: any number of whole inputs, packed into batches, with no cache that lasts.
#ifndef SQUALL_EMBED_H
#define SQUALL_EMBED_H

#include <squall/context.h>
#include <squall/text.h>

// How the vectors of an input's tokens become its result.
typedef enum {
  SQUALL_POOLING_DEFAULT, // what the model's files say; else the mean for an encoder, and the last for a decoder
  SQUALL_POOLING_NONE,    // a vector for each token
  SQUALL_POOLING_MEAN,
  SQUALL_POOLING_CLS, // the first token's
  SQUALL_POOLING_LAST,
  SQUALL_POOLING_RANK, // the scores of the model's classifier
} squall_pooling;

typedef struct {
  size_t struct_size;
  bool generates; // a context can run it
  bool embeds;    // every model does, but see `pooling`
  bool reranks;
  squall_pooling pooling; // that its files state, or DEFAULT: then it was hardly trained for embeddings
} squall_abilities;

// Plans the model without reading weights.
SQUALL_API squall_status *squall_model_abilities(const squall_model *model, squall_abilities *abilities);

// A model's weights on a device. One thread at a time may use it.
typedef struct squall_embedder squall_embedder;

typedef struct {
  size_t struct_size;
  squall_pooling pooling; // squall_rerank needs RANK, which is the default of a model that was made for it
  int32_t max_tokens;     // of one input. By default the model's own limit, up to 8,192
  int32_t batch_size;     // tokens a step: default 512. An encoder gives a longer input a step of its own
  uint64_t memory_limit;  // the most bytes to take on the device; by default what it has free
  // Optional. Its rope settings, cache types, adapters and placement apply, and the rest is ignored.
  const squall_context_options *context;
} squall_embedder_options;
#define SQUALL_EMBEDDER_OPTIONS(...) SQUALL_STRUCT(squall_embedder_options, __VA_ARGS__)

// The tokenizer must outlive the embedder. It may be NULL if all inputs will be tokens.
SQUALL_API squall_status *squall_embedder_create(const squall_model *model, const squall_tokenizer *tokenizer,
                                                 squall_device *device, const squall_embedder_options *options,
                                                 squall_embedder **embedder);
SQUALL_API void squall_embedder_free(squall_embedder *embedder);
// The floats of a vector; with RANK, the classifier's labels.
SQUALL_API int32_t squall_embedder_size(const squall_embedder *embedder);
SQUALL_API int32_t squall_embedder_max_tokens(const squall_embedder *embedder);
SQUALL_API squall_pooling squall_embedder_pooling(const squall_embedder *embedder);

// UTF-8 text, which gets the tokens that the model puts around one; or if `text` is NULL, tokens as they are.
typedef struct {
  const char *text;
  const squall_token *tokens;
  size_t size; // bytes or tokens
} squall_input;

typedef struct {
  size_t struct_size;
  bool truncate; // cut an overlong input short. By default the call fails with SQUALL_CONTEXT_FULL, before any work
  // To a length of 1. By default as a sentence-transformers model says; otherwise on, except without pooling.
  squall_switch normalize;
  int32_t dimensions; // keep only the start of each vector, and normalise that; default all
  // Text to put before each text, or the name of one of the model's own, such as "query". Default: the model's default.
  // In reranking, it is the instruction of a model that takes one.
  const char *prompt, *prompt_name;
  // Hears of the inputs that are done. If it returns false, the call fails.
  bool (*progress)(void *user, size_t done, size_t count);
  void *progress_user;
} squall_embed_options;
#define SQUALL_EMBED_OPTIONS(...) SQUALL_STRUCT(squall_embed_options, __VA_ARGS__)

// The pointers live until the embedder's next call.
typedef struct {
  size_t struct_size;
  const float *values; // [rows, columns]: a row for each input, in order; without pooling, for each of their tokens
  size_t rows, columns;
  const int32_t *token_counts; // of each input, as it was run
  size_t tokens;               // their sum
  size_t truncated;            // inputs that were cut short
} squall_embeddings;

SQUALL_API squall_status *squall_embed(squall_embedder *embedder, const squall_input *inputs, size_t count,
                                       const squall_embed_options *options, squall_embeddings *result);

// Scores each document against the query: a row for each, which is larger for a better match. A score is a logit, so
// its sigmoid is a probability. A classifier of three or more labels gives a column for each. Tokens are given without
// those that the model puts around a text.
SQUALL_API squall_status *squall_rerank(squall_embedder *embedder, const squall_input *query,
                                        const squall_input *documents, size_t count,
                                        const squall_embed_options *options, squall_embeddings *result);

#endif
