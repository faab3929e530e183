// The embed and rerank commands. Each line of the input, even an empty one, gives one line of output.
#include "base/new_file.h"
#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/npy_writer.h"
#include "cli/session.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  squall_input *items;
  size_t count;
} input_list;

// A lone carriage return ends a line only in a file without line feeds.
static void split_lines(sq_arena *arena, sq_span text, input_list *lines) {
  const char ending = memchr(text.data, '\n', text.size) ? '\n' : '\r';
  for (const char *line = text.data, *last = line + text.size; line < last;) {
    const char *end = memchr(line, ending, (size_t)(last - line));
    size_t size = (size_t)((end ? end : last) - line);
    if (size && line[size - 1] == '\r') size--;
    SQ_APPEND(arena, lines, ((squall_input){line, .size = size}));
    line = end ? end + 1 : last;
  }
}

static squall_status *read_inputs(const sq_arguments *arguments, input_list *inputs) {
  const sq_words texts = arguments->embed.texts;
  if (texts.count && arguments->file) return sq_fail(SQ_WRONG_USAGE, "give -p or -f, not both");
  for (size_t i = 0; i < texts.count; i++)
    SQ_APPEND(arguments->arena, inputs, ((squall_input){texts.items[i], .size = strlen(texts.items[i])}));
  if (texts.count) return NULL;
  sq_span text;
  SQ_TRY(sq_read_input(arguments, &text));
  if (!text.data) return sq_fail(SQ_WRONG_USAGE, "there is no text: give -p TEXT or -f FILE, or pipe lines in");
  split_lines(arguments->arena, text, inputs);
  return NULL;
}

static squall_status *compute(sq_session *session, const char *query, input_list inputs, squall_embeddings *result) {
  const sq_arguments *arguments = session->arguments;
  SQ_TRY(sq_session_prepare(session));
  SQ_TRY(squall_tokenizer_create(session->model, &session->tokenizer));
  SQ_TRY(sq_session_load_embedder(session, query ? SQUALL_POOLING_RANK : arguments->embed.pooling));

  const squall_embed_options *options = &arguments->embed.options;
  const double start = sq_seconds();
  *result = (squall_embeddings){sizeof *result};
  squall_status *status = query ? squall_rerank(session->embedder, &(squall_input){query, .size = strlen(query)},
                                                inputs.items, inputs.count, options, result)
                                : squall_embed(session->embedder, inputs.items, inputs.count, options, result);
  if (squall_status_code(status) == SQUALL_CONTEXT_FULL && !options->truncate) {
    squall_status *advice = sq_fail(SQUALL_CONTEXT_FULL, "%s; --truncate cuts it short, and -c sets the limit",
                                    squall_status_message(status));
    squall_status_free(status);
    return advice;
  }
  SQ_TRY(status);
  const double seconds = sq_seconds() - start;
  if (result->truncated)
    sq_note("%zu of %zu inputs were cut to %d tokens", result->truncated, inputs.count,
            squall_embedder_max_tokens(session->embedder));
  if (arguments->verbose)
    sq_note("%zu inputs, %zu tokens, %.3f s, %.1f tokens/s", inputs.count, result->tokens, seconds,
            (double)result->tokens / seconds);
  return NULL;
}

// Opens the file first, so that a wrong path shows before the work.
static squall_status *compute_to_file(sq_session *session, const char *query, input_list inputs) {
  sq_new_file file;
  squall_embeddings r = {0};
  SQ_TRY(sq_new_file_open(session->arguments->output, &file));
  squall_status *status = compute(session, query, inputs, &r);
  if (!status) status = sq_write_npy_header(&file, SQUALL_F32, (int64_t)r.rows, (int64_t)r.columns);
  if (!status) status = sq_new_file_write(&file, r.values, r.rows * r.columns * sizeof *r.values);
  return sq_new_file_close(&file, status);
}

// Nine digits give a float back exactly.
static void print_numbers(const float *values, size_t count, const char *separator) {
  for (size_t i = 0; i < count; i++) printf("%s%.9g", i ? separator : "", values[i]);
}

static squall_status *embed(sq_session *session) {
  input_list inputs = {0};
  SQ_TRY(read_inputs(session->arguments, &inputs));
  if (session->arguments->output) return compute_to_file(session, NULL, inputs);
  squall_embeddings r = {0};
  SQ_TRY(compute(session, NULL, inputs, &r));
  const bool by_token = squall_embedder_pooling(session->embedder) == SQUALL_POOLING_NONE;
  for (size_t i = 0, row = 0; i < inputs.count && !ferror(stdout); i++) {
    if (by_token) putchar('[');
    for (int32_t token = 0; token < (by_token ? r.token_counts[i] : 1); token++) {
      fputs(token ? ", [" : "[", stdout);
      print_numbers(r.values + row++ * r.columns, r.columns, ", ");
      putchar(']');
    }
    puts(by_token ? "]" : "");
  }
  return NULL;
}

squall_status *sq_command_embed(const sq_arguments *arguments) { return sq_with_session(arguments, embed); }

typedef struct {
  const float *scores;
  size_t index;
} ranked;

static int best_first(const void *left, const void *right) {
  const ranked *a = left, *b = right;
  if (*a->scores != *b->scores) return *a->scores > *b->scores ? -1 : 1;
  return a->index < b->index ? -1 : 1;
}

static void print_json_ranking(const ranked *order, size_t count, size_t labels) {
  putchar('[');
  for (size_t i = 0; i < count; i++) {
    printf("%s\n  {\"index\": %zu, \"score\": %.9g", i ? "," : "", order[i].index, *order[i].scores);
    if (labels > 1) fputs(", \"scores\": [", stdout), print_numbers(order[i].scores, labels, ", "), putchar(']');
    putchar('}');
  }
  puts("\n]");
}

static squall_status *rerank(sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  const size_t top = (size_t)arguments->embed.top;
  if (!arguments->embed.query) return sq_fail(SQ_WRONG_USAGE, "'rerank' needs --query TEXT");
  if (arguments->output && (top || arguments->json))
    return sq_fail(SQ_WRONG_USAGE, "-o writes every score in order, so it takes neither --top nor --json");
  input_list inputs = {0};
  SQ_TRY(read_inputs(arguments, &inputs));
  if (arguments->output) return compute_to_file(session, arguments->embed.query, inputs);
  squall_embeddings r = {0};
  SQ_TRY(compute(session, arguments->embed.query, inputs, &r));

  ranked *order = SQ_ARRAY(session->arena, ranked, inputs.count + 1);
  for (size_t i = 0; i < inputs.count; i++) order[i] = (ranked){r.values + i * r.columns, i};
  if (top) qsort(order, inputs.count, sizeof *order, best_first);
  const size_t count = top && top < inputs.count ? top : inputs.count;
  if (arguments->json) print_json_ranking(order, count, r.columns);
  for (size_t i = 0; i < count && !arguments->json; i++) {
    const squall_input *document = &inputs.items[order[i].index];
    print_numbers(order[i].scores, r.columns, "\t");
    if (top) printf("\t%zu\t", order[i].index + 1), sq_print_result((sq_span){document->text, document->size});
    putchar('\n');
  }
  return NULL;
}

squall_status *sq_command_rerank(const sq_arguments *arguments) { return sq_with_session(arguments, rerank); }
