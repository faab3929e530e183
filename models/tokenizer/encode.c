// Text to tokens: runs the stages that pipeline.h draws.
#include "base/utf8.h"
#include "models/tokenizer/pipeline.h"

#include <stdlib.h>
#include <string.h>

// Everything that one call changes, so that threads can share the tokenizer.
typedef struct {
  const sq_tokenizer *tokenizer;
  bool parse_special;
  sq_searcher searcher;
  sq_normalizer_buffers normal;
  sq_splitting splitting;
  sq_word_output output;
} encoding;

// Encodes a stretch of text. `first` says that nothing comes before it.
typedef squall_status *stage_fn(encoding *e, sq_marked_text marked, bool first);

// Emits the added tokens of a set, and gives the stretches between them to the next stage.
static squall_status *around_added(encoding *e, const sq_added_set *set, stage_fn *next, sq_marked_text marked,
                                   bool first) {
  const sq_added_filter filter = {.control = e->parse_special, .normalized = set == &e->tokenizer->added_normalized};
  size_t done = 0;
  sq_byte_range found = {0};
  for (const sq_added_token *token; (token = sq_added_find(set, filter, marked, found.end, &found));) {
    sq_byte_range claimed = found;
    if (!sq_added_claim(token, marked.text, done, &claimed)) continue;
    if (claimed.start > done) SQ_TRY(next(e, sq_marked_slice(marked, done, claimed.start), first && done == 0));
    sq_word_emit(&e->output, token->id);
    done = claimed.end;
  }
  return done < marked.text.size ? next(e, sq_marked_slice(marked, done, marked.text.size), first && done == 0) : NULL;
}

static squall_status *encode_word(void *user, sq_span word) {
  encoding *e = user;
  return e->tokenizer->word_model->encode(e->tokenizer->word_model, word, &e->output);
}

static squall_status *split(encoding *e, sq_marked_text marked, bool first) {
  return sq_split(&e->splitting, marked.text, first);
}

static squall_status *normalize(encoding *e, sq_marked_text marked, bool first) {
  if (!e->tokenizer->added_normalized.count) marked.literal = NULL; // nothing later reads the marks
  SQ_TRY(sq_normalize(&e->tokenizer->normalizer, &e->searcher, &e->normal, &marked));
  return around_added(e, &e->tokenizer->added_normalized, split, marked, first);
}

static squall_status *encode_framed(encoding *e, sq_marked_text marked, sq_frame frame) {
  const sq_token_list before = e->tokenizer->before, after = e->tokenizer->after;
  const size_t before_bytes = frame == SQ_FRAME_NONE ? 0 : before.count * sizeof *before.ids;
  sq_text *tokens = &e->output.tokens;
  sq_text_append(tokens, before.ids, before_bytes);
  SQ_TRY(around_added(e, &e->tokenizer->added, normalize, marked, true));
  SQ_TRY(sq_text_status(tokens));

  const sq_span own = {tokens->data + before_bytes, tokens->size - before_bytes};
  if (before_bytes && sq_starts_with(own, (sq_span){tokens->data, before_bytes})) {
    memmove(tokens->data, own.data, own.size);
    tokens->size = own.size;
  }
  if (frame == SQ_FRAME_BOTH) sq_text_append(tokens, after.ids, after.count * sizeof *after.ids);
  return sq_text_status(tokens);
}

// A 0 or a 1 for each byte of the text, from malloc; or NULL if no byte is literal.
static squall_status *mark_literal(const sq_encode_options *options, size_t size, char **marks) {
  if (!options->literal_count || !options->parse_special) return NULL;
  *marks = calloc(size + 1, 1);
  if (!*marks) return sq_out_of_memory();
  for (size_t i = 0; i < options->literal_count; i++) {
    const sq_byte_range range = options->literal[i];
    if (range.start > range.end || range.end > size)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "bytes %zu to %zu are not in a text of %zu", range.start, range.end,
                     size);
    memset(*marks + range.start, 1, range.end - range.start);
  }
  return NULL;
}

squall_status *sq_tokenizer_encode(const sq_tokenizer *tokenizer, sq_span text, const sq_encode_options *options,
                                   squall_token **tokens, size_t *count) {
  encoding e = {tokenizer, options->parse_special};
  e.splitting = (sq_splitting){&tokenizer->splitter, &e.searcher, encode_word, &e};
  char *marks = NULL;
  squall_status *status = sq_utf8_check(text);
  if (!status) status = mark_literal(options, text.size, &marks);
  if (!status) status = encode_framed(&e, (sq_marked_text){text, marks}, options->frame);

  if (status) sq_text_free(&e.output.tokens);
  *tokens = (squall_token *)e.output.tokens.data;
  *count = e.output.tokens.size / sizeof **tokens;
  sq_text_free(&e.output.scratch);
  sq_queue_free(&e.output.queue);
  sq_splitting_free(&e.splitting);
  sq_normalizer_buffers_free(&e.normal);
  sq_searcher_free(&e.searcher);
  free(marks);
  return status;
}
