// The public tokenizer, and the detokenizer that streams whole characters.
#include "engine/tokenizer.h"

#include "base/api.h"
#include "base/utf8.h"
#include "engine/grammar/trie.h"

#include <stdlib.h>
#include <string.h>

squall_status *squall_tokenizer_create(const squall_model *model, squall_tokenizer **tokenizer) {
  *tokenizer = NULL;
  squall_tokenizer *made = calloc(1, sizeof *made);
  if (!made) return sq_out_of_memory();
  made->model = model;
  squall_status *status = sq_tokenizer_load(model->original, &model->warner, &made->tokenizer);
  if (status)
    free(made);
  else
    *tokenizer = made;
  return status;
}

void squall_tokenizer_free(squall_tokenizer *tokenizer) {
  if (!tokenizer) return;
  sq_trie_free(tokenizer->trie);
  sq_tokenizer_free(tokenizer->tokenizer);
  free(tokenizer);
}

squall_status *squall_tokenize(const squall_tokenizer *tokenizer, const char *text, size_t size,
                               const squall_tokenize_options *options, squall_token **tokens, size_t *count) {
  squall_tokenize_options given;
  SQ_STRUCT_READ(&given, options);
  const sq_encode_options encode = {given.no_bos ? SQ_FRAME_NONE : SQ_FRAME_BOTH, given.parse_special};
  return sq_tokenizer_encode(tokenizer->tokenizer, (sq_span){text, size}, &encode, tokens, count);
}

int32_t squall_tokenizer_size(const squall_tokenizer *tokenizer) {
  return (int32_t)sq_tokenizer_vocabulary(tokenizer->tokenizer)->count;
}

squall_token squall_special_token(const squall_tokenizer *tokenizer, squall_token_role role) {
  static const sq_token_role roles[] = {SQ_TOKEN_BOS, SQ_TOKEN_EOS, SQ_TOKEN_UNK, SQ_TOKEN_PAD};
  if ((size_t)role >= SQ_COUNT(roles)) return SQ_NO_TOKEN;
  const sq_span spelling = sq_tokenizer_spelling(tokenizer->tokenizer, roles[role]);
  return spelling.data ? sq_vocabulary_find(sq_tokenizer_vocabulary(tokenizer->tokenizer), spelling) : SQ_NO_TOKEN;
}

squall_token squall_find_token(const squall_tokenizer *tokenizer, const char *spelling) {
  return spelling ? sq_vocabulary_find(sq_tokenizer_vocabulary(tokenizer->tokenizer), sq_span_of(spelling))
                  : SQ_NO_TOKEN;
}

bool squall_token_is_control(const squall_tokenizer *tokenizer, squall_token token) {
  const sq_vocabulary *vocabulary = sq_tokenizer_vocabulary(tokenizer->tokenizer);
  return (size_t)token < vocabulary->count && vocabulary->entries[token].kind == SQ_TOKEN_CONTROL;
}

bool squall_token_is_end(const squall_tokenizer *tokenizer, squall_token token) {
  return sq_tokenizer_is_end(tokenizer->tokenizer, token);
}

squall_status *squall_token_bytes(const squall_tokenizer *tokenizer, squall_token token, char **bytes, size_t *size) {
  sq_text text = {0};
  sq_text_append(&text, "", 0); // a token without bytes gives an empty string
  squall_status *status =
      sq_tokenizer_decode(tokenizer->tokenizer, &(sq_decoding){.started = true, .show_special = true}, token, &text);
  if (!status) status = sq_text_status(&text);
  if (status) sq_text_free(&text);
  *bytes = text.data;
  *size = text.size;
  return status;
}

struct squall_detokenizer {
  const sq_tokenizer *tokenizer;
  sq_decoding decoding;
  sq_text bytes; // between calls, those of an unfinished character
  sq_text text;  // what the last call gave
};

squall_status *squall_detokenizer_create(const squall_tokenizer *tokenizer, const squall_detokenizer_options *options,
                                         squall_detokenizer **detokenizer) {
  squall_detokenizer_options given;
  SQ_STRUCT_READ(&given, options);
  *detokenizer = malloc(sizeof **detokenizer);
  if (!*detokenizer) return sq_out_of_memory();
  **detokenizer = (squall_detokenizer){tokenizer->tokenizer, {given.continues, given.show_special}};
  return NULL;
}

static squall_status *give_text(squall_detokenizer *detokenizer, bool last, const char **text, size_t *size) {
  sq_text *bytes = &detokenizer->bytes, *whole = &detokenizer->text;
  whole->size = 0;
  const size_t taken = sq_utf8_mend(whole, (sq_span){bytes->data, bytes->size}, last);
  SQ_TRY(sq_text_status(whole));
  sq_move_text(bytes, taken, NULL);
  *text = whole->size ? whole->data : "";
  *size = whole->size;
  return NULL;
}

squall_status *squall_detokenizer_push(squall_detokenizer *detokenizer, squall_token token, const char **text,
                                       size_t *size) {
  SQ_TRY(sq_tokenizer_decode(detokenizer->tokenizer, &detokenizer->decoding, token, &detokenizer->bytes));
  return give_text(detokenizer, false, text, size);
}

squall_status *squall_detokenizer_finish(squall_detokenizer *detokenizer, const char **text, size_t *size) {
  return give_text(detokenizer, true, text, size);
}

void squall_detokenizer_free(squall_detokenizer *detokenizer) {
  if (!detokenizer) return;
  sq_text_free(&detokenizer->bytes);
  sq_text_free(&detokenizer->text);
  free(detokenizer);
}
