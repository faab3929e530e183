// squall --generate FORMAT
#ifndef SQ_CLI_REFERENCE_H
#define SQ_CLI_REFERENCE_H

#include "cli/arguments.h"

// Prints the manual page, or a shell's completions. `format` may be NULL.
squall_status *sq_print_reference(const char *format);

#endif
