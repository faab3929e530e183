// Tells a model's reasoning from its answer as they stream, and opens or closes it where the model must not choose.
#ifndef SQ_ENGINE_REASONING_H
#define SQ_ENGINE_REASONING_H

#include "base/text.h"
#include "engine/sampling/sampler.h"

typedef struct sq_reasoning sq_reasoning;

typedef struct {
  const squall_tokenizer *tokenizer;
  int32_t budget;   // tokens of reasoning; INT32_MAX for any number
  bool constrained; // a grammar holds the answer, so every byte of it must be one that the grammar saw
  bool absent;      // the text is all answer, whatever the model
} sq_reasoning_options;

// The end of the prompt shows how the model marks its reasoning, and whether that has begun.
squall_status *sq_reasoning_create(const sq_reasoning_options *options, const squall_token *prompt, size_t count,
                                   sq_reasoning **reasoning);
void sq_reasoning_free(sq_reasoning *reasoning);

// The token that must come next, or -1 if the model chooses. A character that has begun may end first.
squall_token sq_reasoning_forced(sq_reasoning *reasoning, bool within_character);
// Gives the token that takes the place of an end token: one that closes the reasoning if a grammar still needs its
// answer, and otherwise the same.
squall_token sq_reasoning_instead_of_end(sq_reasoning *reasoning, squall_token end);
// Which next tokens are no part of the answer.
sq_exemption sq_reasoning_exemption(const sq_reasoning *reasoning);
// Whether the token marks reasoning, and so must be spelled out.
bool sq_reasoning_is_marker(const sq_reasoning *reasoning, squall_token token);

// Takes a token with its text, and appends what is now known to be reasoning or answer.
squall_status *sq_reasoning_take(sq_reasoning *reasoning, squall_token token, sq_span text, sq_text *thought,
                                 sq_text *answer);
// Appends what was held back.
void sq_reasoning_flush(sq_reasoning *reasoning, sq_text *thought, sq_text *answer);
int32_t sq_reasoning_spent(const sq_reasoning *reasoning);

#endif
