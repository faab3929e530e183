// Notes, JSON and tables.
#include "cli/console.h"

#include "base/numbers.h"
#include "base/utf8.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utf8proc.h>

// Appends `text`, spelling out what is not printable UTF-8, but for the control characters in `kept`.
static void append_plain(sq_text *plain, sq_span text, const char *kept) {
  sq_text_append(plain, "", 0);
  for (size_t at = 0; at < text.size;) {
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)text.data + at;
    utf8proc_int32_t code;
    const utf8proc_ssize_t size = utf8proc_iterate(bytes, (utf8proc_ssize_t)(text.size - at), &code);
    if (size > 0 && (utf8proc_category(code) != UTF8PROC_CATEGORY_CC || (code && strchr(kept, code)))) {
      sq_text_append(plain, bytes, (size_t)size);
      at += (size_t)size;
    } else {
      sq_text_format(plain, "\\x%02x", *bytes);
      at++;
    }
  }
  sq_allocated(plain->failed ? NULL : plain->data);
}

static void write_plain(FILE *stream, sq_span text) {
  sq_text plain = {0};
  append_plain(&plain, text, "\n\t");
  fwrite(plain.data, 1, plain.size, stream);
  sq_text_free(&plain);
}

void sq_print_result(sq_span text) {
  if (isatty(STDOUT_FILENO))
    write_plain(stdout, text);
  else
    fwrite(text.data, 1, text.size, stdout);
}

bool sq_takes_escapes(FILE *stream) {
  const char *terminal = getenv("TERM");
  return isatty(fileno(stream)) && terminal && strcmp(terminal, "dumb") != 0;
}

// One write, which also undoes the dimming, so that no signal leaves the terminal dim.
void sq_print_aside(sq_span text) {
  const char *no_color = getenv("NO_COLOR");
  const bool dim = sq_takes_escapes(stderr) && !(no_color && *no_color);
  sq_text shown = {0};
  if (dim) sq_text_format(&shown, "\033[2m");
  append_plain(&shown, text, "\n\t");
  if (dim) sq_text_format(&shown, "\033[0m");
  fwrite(shown.data, 1, shown.size, stderr);
  sq_text_free(&shown);
}

const char *sq_plain_line(sq_arena *arena, const char *text) {
  sq_text plain = {0};
  append_plain(&plain, sq_span_of(text), "");
  const char *line = SQ_COPY(arena, plain.data, plain.size);
  sq_text_free(&plain);
  return line;
}

void sq_note(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  squall_status *note = sq_vfail(SQUALL_OK, format, arguments);
  va_end(arguments);
  fputs("squall: ", stderr);
  write_plain(stderr, sq_span_of(squall_status_message(note)));
  fputc('\n', stderr);
  squall_status_free(note);
}

void sq_note_warning(void *user, const char *message) {
  (void)user;
  sq_note("warning: %s", message);
}

squall_status *sq_flush(void) {
  if (fflush(stdout) != 0) return sq_fail_errno("cannot write to standard output");
  return ferror(stdout) ? sq_fail(SQUALL_IO_ERROR, "cannot write to standard output") : NULL;
}

json_t *sq_json_text(const char *text) {
  json_t *string = text ? json_string(text) : json_null();
  if (string || !text) return string;
  sq_text plain = {0};
  append_plain(&plain, sq_span_of(text), "\n\t");
  string = json_string(plain.data);
  sq_text_free(&plain);
  return string;
}

json_t *sq_json_words(sq_words words) {
  json_t *list = json_array();
  for (size_t i = 0; i < words.count; i++) json_array_append_new(list, sq_json_text(words.items[i]));
  return list;
}

void sq_print_json(json_t *value) {
  // JSON escapes only the ASCII control characters, and a terminal obeys others too.
  const size_t escapes = isatty(STDOUT_FILENO) ? JSON_ENSURE_ASCII : 0;
  json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15) | escapes);
  putchar('\n');
  json_decref(value);
}

const char *sq_format_bytes(sq_arena *arena, uint64_t bytes) {
  static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
  double amount = (double)bytes;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < SQ_COUNT(units); unit++) amount /= 1024;
  return SQ_FORMAT(arena, "%.*f %s", unit ? 1 : 0, amount, units[unit]);
}

void sq_table_add(sq_table *table, const char *const *cells, size_t count) {
  table->columns = count;
  for (size_t i = 0; i < count; i++)
    SQ_APPEND(table->arena, &table->cells, sq_plain_line(table->arena, cells[i] ? cells[i] : ""));
}

void sq_table_print(const sq_table *table, const char *indent) {
  enum { WIDEST = 64, GAP = 2 }; // a wider cell overflows, and does not stretch every row
  FILE *stream = table->stream ? table->stream : stdout;
  int *widths = SQ_ARRAY(table->arena, int, table->columns);
  for (size_t i = 0; i < table->cells.count; i++) {
    int *width = &widths[i % table->columns];
    *width = (int)sq_max(*width, sq_min((int)sq_utf8_count(sq_span_of(table->cells.items[i])), WIDEST));
  }
  for (size_t row = 0; row < table->cells.count; row += table->columns) {
    fputs(indent, stream);
    int padding = 0;
    for (size_t column = 0; column < table->columns; column++) {
      const char *cell = table->cells.items[row + column];
      if (*cell) fprintf(stream, "%*s%s", padding, "", cell);
      padding = (*cell ? 0 : padding) + (int)sq_max(widths[column] - (int)sq_utf8_count(sq_span_of(cell)), 0) + GAP;
    }
    fputc('\n', stream);
  }
}
