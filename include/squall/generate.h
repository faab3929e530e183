// Choosing tokens from logits, and generating text with them.
#ifndef SQUALL_GENERATE_H
#define SQUALL_GENERATE_H

#include <squall/context.h>
#include <squall/text.h>

// Holds a random state, so each stream of text needs its own.
typedef struct squall_sampler squall_sampler;

typedef struct {
  size_t struct_size;
  float temperature; // 0 is greedy
  int32_t top_k;     // keep the k likeliest tokens; 0 keeps all
  float top_p;       // keep the fewest whose probabilities reach p; 0 keeps all
  uint64_t seed;
} squall_sampler_options;
#define SQUALL_SAMPLER_OPTIONS(...) SQUALL_STRUCT(squall_sampler_options, __VA_ARGS__)

SQUALL_API squall_status *squall_sampler_create(const squall_sampler_options *options, squall_sampler **sampler);
SQUALL_API void squall_sampler_free(squall_sampler *sampler);
// Draws a token from `count` logits.
SQUALL_API squall_status *squall_sampler_draw(squall_sampler *sampler, const float *logits, size_t count,
                                              squall_token *token);

typedef enum {
  SQUALL_FINISH_END,       // the model ended its answer
  SQUALL_FINISH_LIMIT,     // max_tokens
  SQUALL_FINISH_CONTEXT,   // the context is full, so the answer is cut short
  SQUALL_FINISH_CANCELLED, // on_text returned false
} squall_finish;

// Gets the answer as it grows, in whole characters. Returning false stops it.
typedef bool squall_text_fn(void *user, const char *text, size_t size);

typedef struct {
  size_t struct_size;
  squall_sampler *sampler; // default: greedy
  int32_t max_tokens;      // default: no limit
  bool ignore_end;         // go on past end tokens
  bool continues;          // the answer continues the prompt's text, so it keeps a leading space
  squall_text_fn *on_text;
  void *user;
} squall_generate_options;
#define SQUALL_GENERATE_OPTIONS(...) SQUALL_STRUCT(squall_generate_options, __VA_ARGS__)

typedef struct {
  size_t struct_size;
  squall_finish finish;
  int32_t tokens; // generated, without the end token
  double prompt_seconds, answer_seconds;
} squall_generation;

// Appends the prompt to the sequence, and generates from there. `result` may be NULL.
// The last token that was drawn is not run, so the sequence does not hold it.
SQUALL_API squall_status *squall_generate(squall_sequence *sequence, const squall_tokenizer *tokenizer,
                                          const squall_token *prompt, size_t count,
                                          const squall_generate_options *options, squall_generation *result);

#endif
