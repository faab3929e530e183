// Reads text files.
#include "cli/input.h"

#include "base/file.h"
#include "base/utf8.h"

#include <string.h>
#include <unistd.h>

squall_status *sq_read_text_file(sq_arena *arena, const char *path, sq_span *text) {
  const bool piped = strcmp(path, "-") == 0;
  sq_text bytes = {0};
  // /dev/stdin cannot be opened for a socket, or for another user's pipe.
  squall_status *status =
      piped ? sq_file_read_open(STDIN_FILENO, "standard input", &bytes) : sq_file_read(path, &bytes);
  if (!status && sq_is_utf16((sq_span){bytes.data, bytes.size}))
    status = sq_fail(SQUALL_BAD_FILE, "%s is UTF-16; save it as UTF-8", piped ? "standard input" : path);
  if (!status) *text = sq_without_mark((sq_span){SQ_COPY(arena, bytes.data, bytes.size), bytes.size});
  sq_text_free(&bytes);
  return status;
}

squall_status *sq_read_string(sq_arena *arena, const char *path, const char **string) {
  sq_span text = {0};
  if (path) SQ_TRY(sq_read_text_file(arena, path, &text));
  *string = text.data;
  if (!text.data || strlen(text.data) == text.size) return NULL;
  return sq_fail(SQUALL_BAD_FILE, "%s is not text: it holds a NUL byte", path);
}

squall_status *sq_read_input(const sq_arguments *arguments, sq_span *text) {
  if (arguments->prompt && arguments->file) return sq_fail(SQ_WRONG_USAGE, "give -p or -f, not both");
  *text = arguments->prompt ? sq_span_of(arguments->prompt) : (sq_span){0};
  if (arguments->prompt || (!arguments->file && isatty(STDIN_FILENO))) return NULL;
  return sq_read_text_file(arguments->arena, arguments->file ? arguments->file : "-", text);
}

sq_span sq_without_newline(sq_span text) {
  if (!text.size || text.data[text.size - 1] != '\n') return text;
  text.size -= text.size > 1 && text.data[text.size - 2] == '\r' ? 2 : 1;
  return text;
}
