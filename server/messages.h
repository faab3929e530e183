// From a request's messages to a prompt.
#ifndef SQ_SERVER_MESSAGES_H
#define SQ_SERVER_MESSAGES_H

#include "server/exchange.h"

enum { SQ_SHORT_ID = 9 }; // the letters of a call's id, in a format with short ones

// Checks `messages`, puts them as the template wants them, and sets `messages` and `tools` among its variables.
// `tools` may be NULL.
squall_status *sq_read_messages(sq_exchange *x, json_t *tools, json_t *variables);

#endif
