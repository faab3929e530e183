// A conversation: its messages, the prompts that they make, and the answers, which it prints as they come.
#ifndef SQ_CLI_CHAT_CONVERSATION_H
#define SQ_CLI_CHAT_CONVERSATION_H

#include "cli/chat/draft.h"

#include <jansson.h>
#include <signal.h>

typedef struct {
  squall_token *tokens;
  size_t count;
} sq_prompt;

typedef struct {
  sq_session *session;
  squall_generator_options generator;
  json_t *variables; // the template's, but for the messages
  json_t *system;    // its text, or NULL
  json_t *turns;     // the other messages

  sq_prompt prompt, negative;
  squall_sequence *negative_sequence;
  sq_draft_model draft;
  int32_t first_prompt_count;
  int32_t dropped;                          // tokens that context shifts have taken, as far as the user has been told
  squall_status *failure;                   // of a callback
  const volatile sig_atomic_t *interrupted; // stops an answer; may be NULL

  sq_text answer;
  bool in_reasoning; // some has been shown, and its line is open
  squall_generation last;
} sq_conversation;

// Checks the flags that need no model. Close it whether or not this fails.
squall_status *sq_conversation_open(sq_conversation *talk, sq_session *session);
void sq_conversation_close(sq_conversation *talk);

// A text without data removes the system message.
squall_status *sq_conversation_set_system(sq_conversation *talk, sq_span text);
// Adds the user's message, and makes the prompt. One that the template or the context cannot take is not added.
// Without a template, the prompt is that text alone.
squall_status *sq_conversation_ask(sq_conversation *talk, sq_span text);
// Answers the prompt, and adds the answer to the messages.
squall_status *sq_conversation_answer(sq_conversation *talk);

// The last answer's tokens and speed, in a line that lives in the arena.
const char *sq_conversation_speed(const sq_conversation *talk);

#endif
