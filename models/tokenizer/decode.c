// Tokens to bytes.
#include "models/tokenizer/alphabet.h"
#include "models/tokenizer/pipeline.h"

#include <string.h>

static bool hugs_word_before(sq_span spelling) {
  static const char *const starts[] = {".", ",", "?", "!", "n't", "'m", "'s", "'ve", "'re"};
  for (size_t i = 0; i < SQ_COUNT(starts); i++)
    if (sq_starts_with(spelling, sq_span_of(starts[i]))) return true;
  return false;
}

static void append_with_spaces(sq_span spelling, sq_span sign, sq_text *bytes) {
  for (const char *found; sign.size && (found = memmem(spelling.data, spelling.size, sign.data, sign.size));) {
    const size_t before = (size_t)(found - spelling.data);
    sq_text_append(bytes, spelling.data, before);
    sq_text_append(bytes, " ", 1);
    spelling = sq_slice(spelling, before + sign.size, spelling.size);
  }
  sq_text_append(bytes, spelling.data, spelling.size);
}

static void append_token(const sq_decoder *decoder, sq_token_kind kind, sq_span spelling, sq_text *bytes) {
  if (kind == SQ_TOKEN_PIECE && decoder->byte_level && sq_alphabet_read(spelling, bytes)) return;
  const int byte = decoder->byte_fallback ? sq_fallback_byte(spelling) : -1;
  if (byte >= 0) {
    sq_text_append(bytes, &(uint8_t){(uint8_t)byte}, 1);
    return;
  }
  if (decoder->glue_prefix.size) {
    if (sq_starts_with(spelling, decoder->glue_prefix))
      spelling = sq_slice(spelling, decoder->glue_prefix.size, spelling.size);
    else if (!(decoder->tidy && hugs_word_before(spelling)))
      sq_text_append(bytes, " ", 1);
  }
  append_with_spaces(spelling, decoder->space_sign, bytes);
}

squall_status *sq_tokenizer_decode(const sq_tokenizer *tokenizer, sq_decoding *decoding, squall_token token,
                                   sq_text *bytes) {
  if (token < 0) return sq_fail(SQUALL_INVALID_ARGUMENT, "token %d is negative", token);
  if ((size_t)token >= tokenizer->vocabulary.count) return NULL;
  const sq_token_kind kind = tokenizer->vocabulary.entries[token].kind;
  if (kind == SQ_TOKEN_UNUSED || (kind == SQ_TOKEN_CONTROL && !decoding->show_special)) return NULL;

  const size_t start = bytes->size;
  append_token(&tokenizer->decoder, kind, sq_vocabulary_spelling(&tokenizer->vocabulary, token), bytes);
  SQ_TRY(sq_text_status(bytes));
  if (decoding->started || bytes->size == start) return NULL;
  decoding->started = true;
  if (tokenizer->decoder.strip_space && bytes->data[start] == ' ') {
    memmove(bytes->data + start, bytes->data + start + 1, bytes->size - start); // with the NUL
    bytes->size--;
  }
  return NULL;
}
