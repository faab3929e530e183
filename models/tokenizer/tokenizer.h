// A model's tokenizer, whatever its kind and whichever files it came from.
#ifndef SQ_MODELS_TOKENIZER_TOKENIZER_H
#define SQ_MODELS_TOKENIZER_TOKENIZER_H

#include "models/checkpoint.h"
#include "models/tokenizer/vocabulary.h"

// Immutable once loaded. It borrows from the checkpoint.
typedef struct sq_tokenizer sq_tokenizer;

squall_status *sq_tokenizer_load(const sq_checkpoint *checkpoint, const sq_warner *warner, sq_tokenizer **tokenizer);
void sq_tokenizer_free(sq_tokenizer *tokenizer);
// Sets a GGUF file's tokenizer.ggml.pre, unless `name` is NULL. Fails if it is unknown, or would have no effect.
squall_status *sq_tokenizer_override_pre(sq_checkpoint *checkpoint, const char *name);

// The bytes of a text from `start` up to, but without, `end`.
typedef struct {
  size_t start, end;
} sq_byte_range;

// Which of the tokens that the model puts around a text to add. A text that already starts with them keeps its own,
// so BOS is neither doubled nor lost, whether or not a chat template spells it.
typedef enum {
  SQ_FRAME_NONE,
  SQ_FRAME_START, // for a prompt that the model is to continue
  SQ_FRAME_BOTH,
} sq_frame;

typedef struct {
  sq_frame frame;
  bool parse_special; // read the spellings of control tokens as those tokens
  // The spelling of a control token or a turn marker stays text if it overlaps one of these ranges, which are in order.
  const sq_byte_range *literal;
  size_t literal_count;
} sq_encode_options;

// Fails, giving the byte offset, unless the text is UTF-8. `*tokens` comes from malloc, even if there are none.
squall_status *sq_tokenizer_encode(const sq_tokenizer *tokenizer, sq_span text, const sq_encode_options *options,
                                   squall_token **tokens, size_t *count);

typedef struct {
  const squall_token *ids;
  size_t count;
} sq_tokens;

// The tokens that the model puts around a text, and between the two of a pair.
typedef struct {
  sq_tokens before, between, after;
  bool marks_second; // the second text of a pair, and what follows it, has the token type 1
} sq_token_frame;

sq_token_frame sq_tokenizer_frame(const sq_tokenizer *tokenizer);

typedef enum { SQ_TOKEN_BOS, SQ_TOKEN_EOS, SQ_TOKEN_UNK, SQ_TOKEN_PAD, SQ_TOKEN_ROLE_COUNT } sq_token_role;

// The spelling of the token with this role, such as "<s>". `data` is NULL if the model has none.
sq_span sq_tokenizer_spelling(const sq_tokenizer *tokenizer, sq_token_role role);

const sq_vocabulary *sq_tokenizer_vocabulary(const sq_tokenizer *tokenizer);

// The Jinja source of a chat template: the model's "default" one, or another such as "tool_use".
// `data` is NULL if the model has none of that name.
sq_span sq_tokenizer_chat_template(const sq_tokenizer *tokenizer, const char *name);

// Whether the model declares that this token ends an answer.
bool sq_tokenizer_is_end(const sq_tokenizer *tokenizer, squall_token token);

// Where a stream of tokens stands.
typedef struct {
  bool started;      // text came before, so the space that the tokenizer puts before a text is past
  bool show_special; // spell out control tokens
} sq_decoding;

// Appends the bytes of a token, which need not be whole characters. An id past the vocabulary has none.
squall_status *sq_tokenizer_decode(const sq_tokenizer *tokenizer, sq_decoding *decoding, squall_token token,
                                   sq_text *bytes);

#endif
