// Converting, as `convert` and --quant both do it: with progress, and leaving no part of a file if it is interrupted.
#ifndef SQ_CLI_CONVERT_H
#define SQ_CLI_CONVERT_H

#include "cli/hub/progress.h"
#include "cli/session.h"

typedef struct {
  squall_convert_options options; // which point back here
  const char *name;
  sq_progress progress;
  bool started;
} sq_conversion;

// To the session's type.
void sq_conversion_start(sq_conversion *conversion, const sq_session *session);
// Passes the status on, unless a signal came, which then ends the program.
squall_status *sq_conversion_end(sq_conversion *conversion, squall_status *status);

#endif
