// Generating an answer: a token at a time with a generator, or all of it with squall_generate.
#ifndef SQUALL_GENERATE_H
#define SQUALL_GENERATE_H

#include <squall/context.h>
#include <squall/sampler.h>

typedef enum {
  SQUALL_REASONING_SPLIT,    // reasoning and answer come separately, without their markers
  SQUALL_REASONING_OFF,      // reasoning is closed as soon as it opens
  SQUALL_REASONING_UNPARSED, // everything is answer, markers too
} squall_reasoning;

typedef struct {
  size_t struct_size;
  squall_sampler *sampler; // is started on the prompt, and must outlive the generator. Default: greedy
  int32_t max_tokens;      // with reasoning. Default: no limit
  bool ignore_end;         // go on past end tokens
  bool continues;          // the answer continues the prompt's text: it keeps a leading space, and is never split
  bool show_special;       // spell out control tokens, such as those that mark a tool call

  const char *const *stops; // the answer ends before the first of these texts; ends with NULL

  squall_reasoning reasoning;
  int32_t reasoning_budget; // reasoning is closed after this many tokens. Default: no limit

  bool logprobs;        // give each token's log-probability under the model, before guidance and sampling
  int32_t top_logprobs; // and those of this many of the likeliest tokens, at most 256

  // Classifier-free guidance: log-probabilities move from the negative prompt's to the prompt's, this many times the
  // distance. 0 turns it off.
  float guidance_scale;
} squall_generator_options;
#define SQUALL_GENERATOR_OPTIONS(...) SQUALL_STRUCT(squall_generator_options, __VA_ARGS__)

typedef enum {
  SQUALL_FINISH_NONE,      // the answer goes on
  SQUALL_FINISH_END,       // the model ended it
  SQUALL_FINISH_STOP,      // one of `stops` came
  SQUALL_FINISH_LIMIT,     // max_tokens
  SQUALL_FINISH_CONTEXT,   // the context is full, so it is cut short
  SQUALL_FINISH_CANCELLED, // the caller wanted no more
} squall_finish;

typedef struct {
  squall_token token;
  float logprob;
} squall_logprob;

// What one token adds. Text that may yet turn out to be a marker, a stop or part of a character comes with a later one.
// The pointers live until the generator's next call. Both texts are valid UTF-8, and end with a NUL.
typedef struct {
  size_t struct_size;
  squall_token token; // -1 if none was drawn
  squall_finish finish;
  const char *reasoning, *text;
  size_t reasoning_size, text_size;
  int32_t tokens, reasoning_tokens; // so far: all but an end token, and those of them that were drawn as reasoning
  float logprob;
  const squall_logprob *top; // [top_count], the likeliest first
  size_t top_count;
} squall_piece;

// One answer in progress. It runs nothing, so the caller can batch the sequences of many.
typedef struct squall_generator squall_generator;

// `prompt` is all that comes before the answer. The tokenizer must outlive the generator.
SQUALL_API squall_status *squall_generator_create(const squall_tokenizer *tokenizer, const squall_token *prompt,
                                                  size_t count, const squall_generator_options *options,
                                                  squall_generator **generator);
SQUALL_API void squall_generator_free(squall_generator *generator);
// Draws a token from an output of the context's last batch. Unless the piece finishes, run its token and step again.
// With guidance, output + 1 is the negative prompt's, whose sequence takes the same tokens.
SQUALL_API squall_status *squall_generator_step(squall_generator *generator, squall_context *context, size_t output,
                                                squall_piece *piece);
// Ends the answer early, for this reason, and gives the text that was held back.
SQUALL_API squall_status *squall_generator_finish(squall_generator *generator, squall_finish reason,
                                                  squall_piece *piece);

// Which masked tokens a step of diffusion fills in.
typedef enum {
  SQUALL_UNMASK_CONFIDENCE, // those whose drawn token is likeliest
  SQUALL_UNMASK_MARGIN,     // those whose two likeliest tokens are furthest apart
  SQUALL_UNMASK_ENTROPY,    // those with the least entropy
  SQUALL_UNMASK_RANDOM,     // any
  SQUALL_UNMASK_CHANCE,     // each by its own throw, so that their number varies
} squall_unmasking;

// A diffusion model starts from max_tokens masks (default 128, or what fits), and fills them in over several steps.
typedef struct {
  size_t struct_size;
  int32_t steps; // default: one for each token
  squall_unmasking unmasking;
  float order_temperature; // above 0, tokens are drawn by the softmax of their scores over this, and not taken in order
  // The schedule; set at most one. By default it is the model's own.
  int32_t block_length; // LLaDA's: blocks from left to right, and as many tokens in each step
  float last_time;      // Dream's: the masked share falls evenly from 1 to this, and the last step takes the rest
  float guidance;       // moves log-probabilities this many times their distance from those with the prompt masked
} squall_diffusion_options;
#define SQUALL_DIFFUSION_OPTIONS(...) SQUALL_STRUCT(squall_diffusion_options, __VA_ARGS__)

typedef struct {
  size_t struct_size;
  const squall_generator_options *generator;
  const squall_diffusion_options *diffusion; // other models ignore it

  // For guidance: a second sequence of the same context, and its prompt.
  squall_sequence *negative_sequence;
  const squall_token *negative_prompt;
  size_t negative_count;

  // Go on past the context, by dropping the oldest tokens after the first `keep_tokens`. A prompt may then be longer
  // than the context, and one that continues the sequence's whole text still reuses the cache.
  bool context_shift;
  int32_t keep_tokens;

  // Speculative decoding: guess tokens, and check them all in one step. The answer is the one that would come anyway.
  bool lookup;                     // guess that the text repeats itself, where it has begun to
  squall_sequence *draft_sequence; // or else ask a smaller model with the same vocabulary
  int32_t draft_tokens;            // the most to guess at a time, up to 64. Default 7

  // Each cancels the answer by returning false.
  bool (*on_progress)(void *user, size_t done, size_t count); // between the steps of a long prompt, or of diffusion
  // When the sequence has newly come to hold all but the prompt's last token: the time to save it, or to fork it.
  bool (*on_prompt)(void *user);
  bool (*on_piece)(void *user, const squall_piece *piece);
  void *user;
} squall_generate_options;
#define SQUALL_GENERATE_OPTIONS(...) SQUALL_STRUCT(squall_generate_options, __VA_ARGS__)

typedef struct {
  size_t struct_size;
  squall_finish finish;
  int32_t reused_tokens, prompt_tokens; // of the prompt: those that the sequence held, and those that were computed
  int32_t tokens, reasoning_tokens;     // as in the last piece
  int32_t dropped_tokens;               // by context shifts, from the prompt and the answer
  int32_t drafted_tokens, accepted_tokens;
  double prompt_seconds, answer_seconds;
} squall_generation;

// Makes the sequence hold the prompt, computing only what follows the start that they share, and generates from there.
// The last token that was drawn is not run, so the sequence does not hold it. `result` may be NULL.
SQUALL_API squall_status *squall_generate(squall_sequence *sequence, const squall_tokenizer *tokenizer,
                                          const squall_token *prompt, size_t count,
                                          const squall_generate_options *options, squall_generation *result);

#endif
