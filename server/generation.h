// What chat and plain completions share: their options, their answers, and the response around those.
#ifndef SQ_SERVER_GENERATION_H
#define SQ_SERVER_GENERATION_H

#include "server/exchange.h"
#include "server/tools/parser.h"
#include "server/tools/toolbox.h"

enum { SQ_MOST_CHOICES = 128, SQ_MOST_TOP_LOGPROBS = 20 };

// What has come of one choice. Its texts and log-probabilities are emptied as they are sent.
typedef struct {
  sq_call_parser parsed;
  json_t *logprobs; // NULL if there are none to send
  squall_finish finish;
  int32_t tokens, reasoning_tokens;
  size_t characters; // of its text so far, with the prompt's
  size_t calls_sent;
  bool begun; // something of it was sent
} sq_answer;

typedef struct sq_generation sq_generation;

// How a route words its response.
typedef struct {
  const char *id_prefix, *object, *chunk_object;
  int32_t default_tokens; // 0 for no limit
  // Adds the piece's token to the answer's log-probabilities.
  squall_status *(*score)(sq_generation *g, sq_answer *answer, const squall_piece *piece);
  // The fields of a choice that are the route's own, from what has not been sent.
  json_t *(*describe)(sq_generation *g, sq_answer *answer);
} sq_dialect;

struct sq_generation {
  sq_exchange *x;
  const sq_dialect *dialect;
  squall_sampler_options sampler;
  squall_generator_options generator;
  squall_grammar *grammar; // the request's own
  sq_toolbox toolbox;
  int32_t choices_each; // of each prompt
  bool streams, streams_usage;

  sq_answer *answers; // as many as the job has choices
  size_t prompt_tokens;
  char id[48];
  int64_t created;
  uint64_t random;
};

// Reads the options that both routes have. The exchange owns the generation.
squall_status *sq_generation_open(sq_exchange *x, const sq_dialect *dialect, sq_generation **generation);
// Adds the choices of one of at most SQ_MOST_CHOICES / `choices_each` prompts. `field` is to blame for it.
squall_status *sq_generation_add(sq_generation *g, const char *field, const squall_token *prompt, size_t count);
// Submits the job, and responds: whole, or as a stream of events.
squall_status *sq_generation_run(sq_generation *g);

// Empties the text into a JSON string.
json_t *sq_take_text(sq_text *text);
// JSON has no infinity, so a token that cannot come gets -9999, as in OpenAI's responses.
json_t *sq_json_logprob(float logprob);

// ---- In sampling.c

// Reads the request's ways of choosing tokens and of stopping, over the server's own.
squall_status *sq_read_sampling(sq_generation *g);
// Compiles `response_format` or `grammar`, and adds the calls of the toolbox.
squall_status *sq_read_grammar(sq_generation *g);

#endif
