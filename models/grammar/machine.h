// An automaton over bytes for a set of rules, which makes its states as they are first reached.
#ifndef SQ_MODELS_GRAMMAR_MACHINE_H
#define SQ_MODELS_GRAMMAR_MACHINE_H

#include "models/grammar/rules.h"

// For one thread at a time. The rules must outlive it.
typedef struct sq_machine sq_machine;

// Stands for every way in which the text so far can go on. Texts that go on alike mostly share a state.
typedef uint32_t sq_state;
enum { SQ_STATE_UNKNOWN, SQ_STATE_DEAD };

// NULL if memory runs out.
sq_machine *sq_machine_create(const sq_rules *rules);
void sq_machine_free(sq_machine *machine);

// These three give SQ_STATE_DEAD where nothing can follow, and after a failure.
sq_state sq_machine_start(sq_machine *machine);
sq_state sq_machine_step(sq_machine *machine, sq_state state, uint8_t byte);
// Moves past the token symbols that match `token`, given the `ids` of the rules' literals, and joins the outcome with
// `spelled`, the state that the token's bytes lead to. Only a symbol that names it matches a `reserved` token.
sq_state sq_machine_step_token(sq_machine *machine, sq_state state, squall_token token, bool reserved,
                               const squall_token *ids, sq_state spelled);

// The steps taken so far, as [state][byte], with SQ_STATE_UNKNOWN for the rest. It moves when a state is made.
typedef sq_state sq_steps[256];
const sq_steps *sq_machine_steps(const sq_machine *machine);

// Whether a symbol of this kind can come next. SQ_SYMBOL_ACCEPT says that the text is complete.
bool sq_machine_expects(const sq_machine *machine, sq_state state, sq_symbol_kind kind);

// A machine fails for good if memory runs out, or if it works too long between two calls of this function.
squall_status *sq_machine_check(sq_machine *machine);
size_t sq_machine_bytes(const sq_machine *machine);

#endif
