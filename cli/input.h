// The text that a command reads: from -p, from a file, or from standard input.
#ifndef SQ_CLI_INPUT_H
#define SQ_CLI_INPUT_H

#include "base/text.h"
#include "cli/arguments.h"

// Reads a file, or standard input for "-", without its byte-order mark. A NUL follows the text.
squall_status *sq_read_text_file(sq_arena *arena, const char *path, sq_span *text);
// The same, as a C string, so a NUL inside is an error. A NULL path gives NULL.
squall_status *sq_read_string(sq_arena *arena, const char *path, const char **string);

// The text of -p, else of -f, else of standard input. `data` is NULL if that leaves only a terminal.
squall_status *sq_read_input(const sq_arguments *arguments, sq_span *text);

// Drops one line ending from the end.
sq_span sq_without_newline(sq_span text);

#endif
