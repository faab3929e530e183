// What the program prints. Text from a model or a server goes through here, so that it cannot steer a terminal.
#ifndef SQ_CLI_CONSOLE_H
#define SQ_CLI_CONSOLE_H

#include "base/text.h"
#include "cli/memory.h"

#include <jansson.h>
#include <stdio.h>

// Writes text to stdout, byte for byte. A terminal gets control characters spelled out, such as "\x1b", but for
// newlines and tabs. Notes and tables always do.
void sq_print_result(sq_span text);
// Writes text to stderr, dimmed on a terminal unless NO_COLOR is set, with control characters spelled out.
void sq_print_aside(sq_span text);
// Whether the stream is a terminal that understands escape sequences.
bool sq_takes_escapes(FILE *stream);

// A copy of `text` with every control character and stray byte spelled out.
const char *sq_plain_line(sq_arena *arena, const char *text);

// One line on stderr, after "squall: ".
void sq_note(const char *format, ...) SQ_PRINTF(1);
// A squall_warning_fn that prints the warning.
void sq_note_warning(void *user, const char *message);

// Flushes stdout, and fails if anything written to it was lost.
squall_status *sq_flush(void);

// A JSON string of `text`, with stray bytes spelled out; JSON's null for NULL.
json_t *sq_json_text(const char *text);
json_t *sq_json_words(sq_words words);
// Prints and releases `value`.
void sq_print_json(json_t *value);

// Such as "256.6 MiB".
const char *sq_format_bytes(sq_arena *arena, uint64_t bytes);

// Rows of cells, printed in aligned columns.
typedef struct {
  sq_arena *arena;
  size_t columns;
  sq_words cells;
  FILE *stream; // by default stdout
} sq_table;

#define SQ_ROW(table, ...) sq_table_add(table, (const char *[]){__VA_ARGS__}, SQ_COUNT(((const char *[]){__VA_ARGS__})))
void sq_table_add(sq_table *table, const char *const *cells, size_t count);
void sq_table_print(const sq_table *table, const char *indent);

#endif
