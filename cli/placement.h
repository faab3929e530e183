// The flags that place a model on devices, and saying where it went.
#ifndef SQ_CLI_PLACEMENT_H
#define SQ_CLI_PLACEMENT_H

#include "cli/session.h"

#include <jansson.h>

// Makes the placement of contexts from the flags, and that of plans if any of them is given.
squall_status *sq_read_placement(sq_arguments *arguments);

// Says so if the session's context is shorter than the default, or is not all on one device.
void sq_note_placement(const sq_session *session, int32_t asked_context);
void sq_print_placement(sq_arena *arena, const squall_context *context);
json_t *sq_describe_placement(const squall_context *context);

#endif
