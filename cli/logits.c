// The logits command, which writes NumPy's .npy format, version 1.
#include "base/file.h"
#include "cli/commands.h"
#include "cli/session.h"

#include <string.h>

typedef struct {
  sq_new_file file;
  size_t row_bytes;
} matrix_file;

// The magic, the version, the header's length in two bytes, and a Python dictionary padded to align the data.
static squall_status *write_header(sq_arena *arena, sq_new_file *file, size_t rows, int32_t columns) {
  enum { DATA_OFFSET = 128, PRELUDE = 10 };
  static const unsigned char prelude[PRELUDE] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, DATA_OFFSET - PRELUDE, 0};
  const char *fields =
      SQ_FORMAT(arena, "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %d), }", rows, columns);
  const char *header = SQ_FORMAT(arena, "%-*s\n", DATA_OFFSET - PRELUDE - 1, fields);
  SQ_TRY(sq_new_file_write(file, prelude, sizeof prelude));
  return sq_new_file_write(file, header, strlen(header));
}

static squall_status *write_row(void *user, size_t index, const float *logits) {
  (void)index;
  matrix_file *matrix = user;
  return sq_new_file_write(&matrix->file, logits, matrix->row_bytes);
}

static squall_status *fill(sq_session *session, matrix_file *matrix) {
  const sq_arguments *arguments = session->arguments;
  const int32_t asked = arguments->context.context_size;
  SQ_TRY(sq_session_load(session, asked ? asked : (int32_t)arguments->tokens.count, arguments->context.batch_size));
  const int32_t vocabulary = squall_context_vocabulary_size(session->context);
  matrix->row_bytes = (size_t)vocabulary * sizeof(float);
  SQ_TRY(write_header(session->arena, &matrix->file, arguments->tokens.count, vocabulary));
  return sq_session_score(session, arguments->tokens, 0, write_row, matrix);
}

static squall_status *write_logits(sq_session *session) {
  const sq_integers tokens = session->arguments->tokens;
  if (!tokens.count || !session->arguments->output)
    return sq_fail(SQ_WRONG_USAGE, "'logits' needs --tokens ID,... and -o FILE");
  SQ_TRY(sq_session_prepare(session));
  SQ_TRY(sq_session_check_length(session, tokens.count));
  for (size_t i = 0; i < tokens.count; i++)
    if (tokens.items[i] >= session->summary.vocabulary_size)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "token %d is outside the vocabulary of %d", tokens.items[i],
                     session->summary.vocabulary_size);
  matrix_file matrix;
  SQ_TRY(sq_new_file_open(session->arguments->output, &matrix.file));
  return sq_new_file_close(&matrix.file, fill(session, &matrix));
}

squall_status *sq_command_logits(const sq_arguments *arguments) { return sq_with_session(arguments, write_logits); }
