// Running a model: a context holds its weights and cache on a device, and steps sequences through batches of tokens.
#ifndef SQUALL_CONTEXT_H
#define SQUALL_CONTEXT_H

#include <squall/device.h>
#include <squall/graph.h>
#include <squall/model.h>
#include <squall/placement.h>

typedef struct squall_context squall_context;
typedef struct squall_adapter squall_adapter; // see <squall/adapter.h>

typedef enum {
  SQUALL_ROPE_SCALING_DEFAULT, // what the model's file says
  SQUALL_ROPE_SCALING_NONE,
  SQUALL_ROPE_SCALING_LINEAR,
  SQUALL_ROPE_SCALING_YARN,
} squall_rope_scaling;

typedef struct {
  size_t struct_size;
  int32_t context_size;  // tokens in the cache; by default the trained context up to 32,768, or 2,048 if unstated
  int32_t batch_size;    // tokens a step; longer batches take several steps. Default 512
  int32_t max_sequences; // default 1
  // Have the device find this many of each output's largest logits, at most 256, for squall_context_candidates.
  // On a GPU, sampling from the likeliest tokens then moves no logits to the host. Default none.
  int32_t candidates;
  uint64_t memory_limit; // the most bytes to take on the device; by default what it has free
  // What the cache holds; by default F16. Q8_0 and Q4_0 take heads whose size is a multiple of 32. The values of a
  // latent cache are part of its keys, and have their type.
  squall_cache_type key_type, value_type;

  // Overrides of the file's rope settings.
  squall_rope_scaling rope_scaling;
  float rope_base;
  float rope_scale; // how many times the context is stretched
  int32_t yarn_original_context;
  float yarn_attention_factor; // multiplies YaRN's own magnitude scale
  float yarn_beta_fast, yarn_beta_slow;
  const float *yarn_extrapolation; // 0 interpolates every frequency, and 1 is YaRN

  // The adapters that its sequences may use, at most 256, and the scales that a new sequence has; by default 1.
  squall_adapter *const *adapters;
  const float *adapter_scales;
  size_t adapter_count;

  // Sliding layers keep every token, and not only their window and a batch. Then no rewind has to recompute.
  bool keep_past_windows;
  bool embedding_input; // batches may give embeddings in place of tokens

  // A default context that does not fit the devices first shrinks, down to this many tokens; by default 8,192.
  // What still does not fit runs on the CPU executor.
  int32_t least_context_size;
  const squall_placement *placement; // optional
  bool plan_only;                    // choose the size and the placement, but load nothing, and hand out no sequence
  // On rank 0: the other ranks, which are in squall_context_serve, take layers too. One context at a time may have it.
  // With one device, the placement's shares are those of the ranks.
  const squall_link *link;
} squall_context_options;
#define SQUALL_CONTEXT_OPTIONS(...) SQUALL_STRUCT(squall_context_options, __VA_ARGS__)

typedef struct {
  size_t struct_size;
  const char *architecture; // GGUF's name for it, for a Hugging Face folder too
  int32_t layers, embedding_size, vocabulary_size;
  int32_t trained_context; // 0 if the file does not state it
  int32_t default_context; // the context that is used when none is asked for
  uint64_t parameters, weight_bytes;
  // The cache of a default context takes the first for each token, and the second once, for its sliding layers.
  uint64_t cache_bytes_per_token, window_cache_bytes;
  char description[128]; // its name if it has one, architecture, size and main type: "Tiny (qwen2 494M Q4_K)"
  bool bidirectional;    // its tokens see both ways: an encoder, or a diffusion model
  bool encoder_decoder;  // a sequence starts with an encoder's input
} squall_model_summary;

// Plans the model without reading weights, so it fails on an unknown architecture, a missing tensor or a wrong shape.
// The cache is the one that the options would give.
SQUALL_API squall_status *squall_model_summarize(const squall_model *model, const squall_context_options *options,
                                                 squall_model_summary *summary);

// Plans the model and loads its weights onto the device.
SQUALL_API squall_status *squall_context_create(const squall_model *model, squall_device *device,
                                                const squall_context_options *options, squall_context **context);
// Frees its sequences too.
SQUALL_API void squall_context_free(squall_context *context);
// Describes each device that has some of the model. False past the last index.
SQUALL_API bool squall_context_part(const squall_context *context, size_t index, squall_part_info *info);
// On every rank but 0: takes a share of each context that rank 0 creates, until squall_link_end. The options give the
// link, and this rank's memory limit, placement and adapters. A failure is rank 0's to report.
SQUALL_API squall_status *squall_context_serve(const squall_model *model, squall_device *device,
                                               const squall_context_options *options);
// On rank 0, once its contexts are freed.
SQUALL_API void squall_link_end(const squall_link *link);
SQUALL_API int32_t squall_context_size(const squall_context *context);
SQUALL_API int32_t squall_context_vocabulary_size(const squall_context *context);
// The values in each row of a batch's embeddings; 0 if it takes none. Some models take several sets side by side.
SQUALL_API int32_t squall_context_embedding_size(const squall_context *context);

typedef struct {
  size_t struct_size;
  int32_t sequences; // that are handed out
  int64_t tokens;    // the sum of their lengths
  // The cache is taken a page at a time, and a shared page counts once. Each further sequence adds a page to its size.
  int32_t used_tokens, free_tokens;
  uint64_t used_bytes; // with sliding windows and recurrent state
} squall_cache_usage;

SQUALL_API void squall_context_usage(const squall_context *context, squall_cache_usage *usage);

// A run of tokens, with what the model has computed of them: keys and values in the cache, and recurrent state.
//
// Sliding windows and recurrent state cannot go back far. Where a change needs what they have let go, the sequence's
// next batch first computes it again. If that would take embeddings, which are not kept, the change is refused.
typedef struct squall_sequence squall_sequence;

SQUALL_API squall_status *squall_sequence_create(squall_context *context, squall_sequence **sequence);
// A new sequence that equals this one. They share the cache's pages, and one is copied when it is next written.
SQUALL_API squall_status *squall_sequence_fork(squall_sequence *sequence, squall_sequence **fork);
SQUALL_API void squall_sequence_free(squall_sequence *sequence);
// Frees every other sequence of its context.
SQUALL_API void squall_sequence_keep(squall_sequence *sequence);
// Lists those that are handed out, if `sequences` is not NULL, and returns their number: at most max_sequences.
SQUALL_API size_t squall_context_sequences(squall_context *context, squall_sequence **sequences);

SQUALL_API int32_t squall_sequence_length(const squall_sequence *sequence);
// Its tokens, as many as its length, with -1 for an embedding. The pointer lasts as long as the sequence.
SQUALL_API const squall_token *squall_sequence_tokens(const squall_sequence *sequence);
// How many of these tokens the sequence starts with.
SQUALL_API int32_t squall_sequence_common_prefix(const squall_sequence *sequence, const squall_token *tokens,
                                                 size_t count);
// Makes the sequence hold the longest start of these tokens that any sequence of the context has computed with the same
// adapters, and nothing else. Run the rest. `reused` gets its new length, and may be NULL.
SQUALL_API squall_status *squall_sequence_reuse(squall_sequence *sequence, const squall_token *tokens, size_t count,
                                                int32_t *reused);
// Forgets all but the first `length` tokens.
SQUALL_API squall_status *squall_sequence_rewind(squall_sequence *sequence, int32_t length);
// Hides tokens from all that come, and frees their room. The others keep their positions and what they have seen.
// Windows and ALiBi count the tokens that remain.
SQUALL_API squall_status *squall_sequence_remove(squall_sequence *sequence, int32_t first, int32_t count);
// Adds to the positions of the tokens from `first` on, by turning their cached keys. Where positions reach the cache in
// another way than by rope, those tokens are computed again.
SQUALL_API squall_status *squall_sequence_shift(squall_sequence *sequence, int32_t first, int32_t distance);

typedef struct {
  size_t struct_size;
  size_t count;
  const squall_token *tokens;        // [count]
  squall_sequence *sequence;         // the sequence that every token extends, or
  squall_sequence *const *sequences; // [count] the one that each extends
  const int32_t *positions;          // [count]; by default one more than that of the sequence's last token
  const bool *outputs;               // [count] which tokens need logits; by default the last alone
  // [count, embedding size]: rows that stand for those of the token table, where the token is -1 or `tokens` is NULL.
  const float *embeddings;
  // [count, SQUALL_EXTRA_AXES], for multi-axis rope: an embedding's positions along height, width and a fourth axis,
  // where `positions` is along time. By default, and for a token always, every axis has the same position.
  const int32_t *axis_positions;
} squall_batch;
#define SQUALL_BATCH(...) SQUALL_STRUCT(squall_batch, __VA_ARGS__)

// Appends the tokens to their sequences. A batch that fails leaves every sequence as it was, and one that does not fit
// fails with SQUALL_CONTEXT_FULL before anything runs.
// A diffusion model's tokens see both ways, so a batch computes each of its sequences whole, and caches nothing.
SQUALL_API squall_status *squall_context_run(squall_context *context, const squall_batch *batch);

// Results of the last batch. `output` counts the tokens that asked for logits, from 0.
// The token with the largest logit. The device finds it, so greedy decoding never moves logits to the host.
SQUALL_API squall_status *squall_context_best_token(squall_context *context, size_t output, squall_token *token);
// The tokens with the largest logits, largest first, and those logits: `count` of each, up to the option `candidates`.
SQUALL_API squall_status *squall_context_candidates(squall_context *context, size_t output, size_t count,
                                                    squall_token *tokens, float *logits);
// Copies one logit for each token of the vocabulary.
SQUALL_API squall_status *squall_context_logits(squall_context *context, size_t output, float *logits);

#endif
