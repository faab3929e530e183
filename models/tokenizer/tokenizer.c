// Loading a tokenizer, and the questions that need no encoding.
#include "models/tokenizer/pipeline.h"

#include <stdlib.h>
#include <string.h>

squall_status *sq_token_list_append(sq_tokenizer *tokenizer, sq_token_list *list, squall_token id) {
  if (id == SQ_NO_TOKEN) return NULL;
  squall_token *ids = sq_arena_grow(&tokenizer->arena, list->ids, list->count, sizeof *ids);
  if (!ids) return sq_out_of_memory();
  list->ids = ids;
  list->ids[list->count++] = id;
  return NULL;
}

squall_status *sq_tokenizer_keep(sq_tokenizer *tokenizer, sq_span *span) {
  span->data = sq_arena_copy(&tokenizer->arena, span->data, span->size);
  return span->data ? NULL : sq_out_of_memory();
}

squall_status *sq_tokenizer_add_template(sq_tokenizer *tokenizer, sq_span name, sq_span source) {
  SQ_TRY(sq_tokenizer_keep(tokenizer, &name));
  SQ_TRY(sq_tokenizer_keep(tokenizer, &source));
  sq_named_template *all =
      sq_arena_grow(&tokenizer->arena, tokenizer->templates, tokenizer->template_count, sizeof *all);
  if (!all) return sq_out_of_memory();
  tokenizer->templates = all;
  all[tokenizer->template_count++] = (sq_named_template){name, source};
  return NULL;
}

static squall_status *add_normal_form(sq_tokenizer *tokenizer, sq_added_token token) {
  sq_searcher searcher = {.overdraft = SQ_SPARE_STEPS}; // none to spare, since there may be millions of these
  sq_normalizer_buffers buffers = {0};
  sq_marked_text normal = {token.spelling};
  squall_status *status = sq_normalize(&tokenizer->normalizer, &searcher, &buffers, &normal);
  const bool is_piece = sq_vocabulary_find(&tokenizer->vocabulary, token.spelling) == token.id;
  token.spelling = normal.text;
  if (!status) status = sq_tokenizer_keep(tokenizer, &token.spelling);
  if (!status && token.spelling.size) status = sq_added_append(&tokenizer->added_normalized, &tokenizer->arena, token);
  // It decodes to all that it matches, which may take in the space before it.
  sq_token_entry *entry = &tokenizer->vocabulary.entries[token.id];
  if (!status && !is_piece) *entry = (sq_token_entry){token.spelling.data, (uint32_t)token.spelling.size, entry->kind};
  sq_normalizer_buffers_free(&buffers);
  sq_searcher_free(&searcher);
  return status;
}

// Many files do not call their turn markers special: DeepSeek's "<｜User｜>", Command R's "<|USER_TOKEN|>" and Gemma
// 4's
// "<tool_response|>" among them. The bars tell those from tags such as "<think>" and "<table>", which texts do hold.
static bool is_marker(const sq_tokenizer *tokenizer, const sq_added_token *token) {
  const sq_span text = token->spelling;
  if (token->control || sq_tokenizer_is_end(tokenizer, token->id) || sq_span_is(text, "<start_of_turn>")) return true;
  if (text.data[0] != '<' || text.data[text.size - 1] != '>') return false;
  return memchr(text.data, '|', text.size) || memmem(text.data, text.size, "｜", strlen("｜"));
}

static bool spells(const sq_tokenizer *tokenizer, sq_token_list list, const char *text) {
  return list.count == 1 && sq_span_is(sq_vocabulary_spelling(&tokenizer->vocabulary, list.ids[0]), text);
}

// GGUF does not say how a pair is framed. RoBERTa's ends its first text twice, and BERT's once.
static squall_status *frame_pairs_by_custom(sq_tokenizer *t) {
  if (t->has_pair) return NULL;
  const bool twice = spells(t, t->before, "<s>") && spells(t, t->after, "</s>");
  t->marks_second = !twice;
  for (size_t i = 0; i < t->after.count * (twice ? 2 : 1); i++)
    SQ_TRY(sq_token_list_append(t, &t->between, t->after.ids[i % t->after.count]));
  return NULL;
}

static squall_status *fill(sq_tokenizer *tokenizer, const sq_checkpoint *checkpoint, const sq_warner *warner) {
  if (checkpoint->format == SQ_FORMAT_GGUF)
    SQ_TRY(sq_annotate(sq_tokenizer_read_gguf(tokenizer, &checkpoint->metadata, warner), "%s", checkpoint->path));
  else
    SQ_TRY(sq_tokenizer_read_folder(tokenizer, checkpoint));
  for (size_t i = 0; i < tokenizer->added.count; i++) {
    sq_added_token *token = &tokenizer->added.tokens[i];
    token->marker = is_marker(tokenizer, token);
    if (token->normalized) SQ_TRY(add_normal_form(tokenizer, *token));
  }
  sq_added_sort(&tokenizer->added);
  sq_added_sort(&tokenizer->added_normalized);
  return frame_pairs_by_custom(tokenizer);
}

squall_status *sq_tokenizer_load(const sq_checkpoint *checkpoint, const sq_warner *warner, sq_tokenizer **tokenizer) {
  *tokenizer = calloc(1, sizeof **tokenizer);
  if (!*tokenizer) return sq_out_of_memory();
  squall_status *status = fill(*tokenizer, checkpoint, warner);
  if (status) {
    sq_tokenizer_free(*tokenizer);
    *tokenizer = NULL;
  }
  return status;
}

void sq_tokenizer_free(sq_tokenizer *tokenizer) {
  if (!tokenizer) return;
  sq_vocabulary_free(&tokenizer->vocabulary);
  sq_normalizer_free(&tokenizer->normalizer);
  sq_splitter_free(&tokenizer->splitter);
  sq_arena_free(&tokenizer->arena);
  free(tokenizer);
}

static sq_tokens view_of(sq_token_list list) { return (sq_tokens){list.ids, list.count}; }

sq_token_frame sq_tokenizer_frame(const sq_tokenizer *t) {
  return (sq_token_frame){view_of(t->before), view_of(t->between), view_of(t->after), t->marks_second};
}

sq_span sq_tokenizer_spelling(const sq_tokenizer *tokenizer, sq_token_role role) { return tokenizer->spellings[role]; }

const sq_vocabulary *sq_tokenizer_vocabulary(const sq_tokenizer *tokenizer) { return &tokenizer->vocabulary; }

sq_span sq_tokenizer_chat_template(const sq_tokenizer *tokenizer, const char *name) {
  for (size_t i = tokenizer->template_count; i-- > 0;)
    if (sq_span_is(tokenizer->templates[i].name, name)) return tokenizer->templates[i].source;
  return (sq_span){0};
}

bool sq_tokenizer_is_end(const sq_tokenizer *tokenizer, squall_token token) {
  for (size_t i = 0; i < tokenizer->ends.count; i++)
    if (tokenizer->ends.ids[i] == token) return true;
  return false;
}
