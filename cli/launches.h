// Showing the launches that a graph becomes on a device.
#ifndef SQ_CLI_LAUNCHES_H
#define SQ_CLI_LAUNCHES_H

#include "cli/session.h"

#include <stdio.h>

// Writes a profile from squall_graph_launches in the format of --format, with the sources if --print-kernel says so.
void sq_write_launches(const sq_session *session, const squall_profile *profile, FILE *stream);

#endif
