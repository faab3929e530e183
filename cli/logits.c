// The logits command, which writes a .npy file.
#include "base/new_file.h"
#include "cli/commands.h"
#include "cli/npy_writer.h"
#include "cli/session.h"

typedef struct {
  sq_new_file file;
  size_t row_bytes;
} matrix_file;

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
  SQ_TRY(sq_write_npy_header(&matrix->file, SQUALL_F32, (int64_t)arguments->tokens.count - arguments->first_logits,
                             vocabulary));
  return sq_session_score(session, arguments->tokens, (size_t)arguments->first_logits, write_row, matrix);
}

static squall_status *write_logits(sq_session *session) {
  const sq_integers tokens = session->arguments->tokens;
  if (!tokens.count || !session->arguments->output)
    return sq_fail(SQ_WRONG_USAGE, "'logits' needs --tokens ID,... and -o FILE");
  if ((size_t)session->arguments->first_logits >= tokens.count)
    return sq_fail(SQ_WRONG_USAGE, "--from must be below the number of tokens, %zu", tokens.count);
  SQ_TRY(sq_session_prepare(session));
  SQ_TRY(sq_session_check_tokens(session, tokens));
  matrix_file matrix;
  SQ_TRY(sq_new_file_open(session->arguments->output, &matrix.file));
  return sq_new_file_close(&matrix.file, fill(session, &matrix));
}

squall_status *sq_command_logits(const sq_arguments *arguments) { return sq_with_session(arguments, write_logits); }
