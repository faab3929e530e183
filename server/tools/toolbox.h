// The tools that a request offers, which of them the model may or must call, and the grammar that holds it to that.
#ifndef SQ_SERVER_TOOLS_TOOLBOX_H
#define SQ_SERVER_TOOLS_TOOLBOX_H

#include "server/exchange.h"

typedef struct {
  json_t *tools;     // for the template; NULL if the model may call none
  json_t *functions; // [name]: the schema of its parameters, for those that it may call
  bool required;     // it must call one
  bool strict;       // one of them wants its schema held to, even in a call that the model chooses to make
  bool single;       // at most one call
} sq_toolbox;

// Reads `tools`, `tool_choice` and `parallel_tool_calls`. Free the box even after a failure.
squall_status *sq_toolbox_read(sq_exchange *x, sq_toolbox *box);
void sq_toolbox_free(sq_toolbox *box);

// Replaces `*grammar`, which is NULL or that of an answer without calls, by one that takes the calls too, where they
// need one. For a model with channels, that grammar spans the reasoning, and `generator` is changed to suit.
squall_status *sq_toolbox_constrain(sq_exchange *x, const sq_toolbox *box, squall_generator_options *generator,
                                    squall_grammar **grammar);

#endif
