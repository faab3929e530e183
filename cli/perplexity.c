// The perplexity command. As in llama-perplexity, the text is cut into windows that each start from an empty cache,
// and only the second half of each is scored, so that every prediction has context.
#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/session.h"

#include <math.h>

enum { DEFAULT_WINDOW = 512 };

typedef struct {
  const squall_token *window;
  int32_t vocabulary;
  size_t count;            // tokens scored
  double sum, sum_squares; // of their negative log-likelihoods
} score_tally;

static squall_status *score(void *user, size_t index, const float *logits) {
  score_tally *tally = user;
  const squall_token next = tally->window[index + 1];
  if (next >= tally->vocabulary)
    return sq_fail(SQUALL_BAD_FILE, "the tokenizer gave token %d, but the model has %d", next, tally->vocabulary);
  float largest = logits[0];
  for (int32_t i = 1; i < tally->vocabulary; i++) largest = logits[i] > largest ? logits[i] : largest;
  double total = 0;
  for (int32_t i = 0; i < tally->vocabulary; i++) total += expf(logits[i] - largest);
  const double surprise = log(total) + largest - logits[next];
  if (!isfinite(surprise)) return sq_fail(SQUALL_DEVICE_ERROR, "the model gave logits that are not finite");
  tally->count++;
  tally->sum += surprise;
  tally->sum_squares += surprise * surprise;
  return NULL;
}

static double perplexity_of(const score_tally *tally) { return exp(tally->sum / (double)tally->count); }

static void print_result(const sq_session *session, const score_tally *tally, size_t windows, size_t window) {
  const double count = (double)tally->count, mean = tally->sum / count, perplexity = perplexity_of(tally);
  const double variance = fmax(tally->sum_squares / count - mean * mean, 0);
  const double error = count > 1 ? perplexity * sqrt(variance / (count - 1)) : 0;
  if (!session->arguments->json) {
    printf("PPL = %.4f +/- %.5f\n", perplexity, error);
    return;
  }
  sq_print_json(json_pack("{so? so? sI sI sI}", "perplexity", json_real(perplexity), "error", json_real(error), "n_ctx",
                          (json_int_t)window, "chunks", (json_int_t)windows, "scored_tokens",
                          (json_int_t)tally->count));
}

static squall_status *score_windows(sq_session *session, sq_integers tokens, size_t window, size_t windows) {
  // What the tokenizer puts before a text, it puts before an empty one too. Every window starts with that.
  sq_integers around;
  SQ_TRY(sq_session_tokenize(session, sq_span_of(""), &around));
  const bool has_start = around.count && around.items[0] == tokens.items[0];

  score_tally tally = {.vocabulary = squall_context_vocabulary_size(session->context)};
  for (size_t i = 0; i < windows; i++) {
    squall_token *first = tokens.items + i * window;
    if (has_start) *first = around.items[0];
    tally.window = first;
    SQ_TRY(sq_session_score(session, (sq_integers){first, window - 1}, window / 2, score, &tally));
    sq_note("window %zu of %zu: %.4f so far", i + 1, windows, perplexity_of(&tally));
  }
  print_result(session, &tally, windows, window);
  return NULL;
}

static squall_status *measure(sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  if (!arguments->file) return sq_fail(SQ_WRONG_USAGE, "'perplexity' needs -f FILE");
  if (!arguments->chunks) return sq_fail(SQ_WRONG_USAGE, "--chunks 0 leaves nothing to score");
  sq_span text;
  SQ_TRY(sq_read_text_file(session->arena, arguments->file, &text));
  SQ_TRY(sq_session_prepare(session));
  if (session->summary.encoder_decoder) SQ_TRY(sq_session_need_decoder(session, "'perplexity'"));
  if (session->summary.bidirectional)
    return sq_fail(SQUALL_UNSUPPORTED, "the model's tokens see both ways, so it predicts no next token to score");
  SQ_TRY(squall_tokenizer_create(session->model, &session->tokenizer));
  sq_integers tokens;
  SQ_TRY(sq_session_tokenize(session, text, &tokens));

  const int32_t window = arguments->context.context_size ? arguments->context.context_size : DEFAULT_WINDOW;
  const int64_t available = (int64_t)tokens.count / window;
  if (!available)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s has %zu tokens, fewer than a window of %d; lower -c", arguments->file,
                   tokens.count, window);
  SQ_TRY(sq_session_load(session, window, arguments->context.batch_size));
  const int64_t windows = arguments->chunks < 0 ? available : sq_min(available, arguments->chunks);
  return score_windows(session, tokens, (size_t)window, (size_t)windows);
}

squall_status *sq_command_perplexity(const sq_arguments *arguments) {
  sq_arguments plain = *arguments;
  plain.no_parse_special = true;
  return sq_with_session(&plain, measure);
}
