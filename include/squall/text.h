// Text to tokens and back: tokenizers and chat templates.
#ifndef SQUALL_TEXT_H
#define SQUALL_TEXT_H

#include <squall/model.h>

// Immutable, so threads may share it.
typedef struct squall_tokenizer squall_tokenizer;

SQUALL_API squall_status *squall_tokenizer_create(const squall_model *model, squall_tokenizer **tokenizer);
SQUALL_API void squall_tokenizer_free(squall_tokenizer *tokenizer);

typedef struct {
  size_t struct_size;
  bool no_bos;        // leave out the tokens that the model puts around a text
  bool parse_special; // read "<|im_end|>" and its kin as control tokens, not as text
} squall_tokenize_options;
#define SQUALL_TOKENIZE_OPTIONS(...) SQUALL_STRUCT(squall_tokenize_options, __VA_ARGS__)

// Encodes `size` bytes of UTF-8. The caller owns `*tokens`.
SQUALL_API squall_status *squall_tokenize(const squall_tokenizer *tokenizer, const char *text, size_t size,
                                          const squall_tokenize_options *options, squall_token **tokens, size_t *count);

// One more than its largest token. A model may have logits for a few more.
SQUALL_API int32_t squall_tokenizer_size(const squall_tokenizer *tokenizer);

typedef enum { SQUALL_TOKEN_BOS, SQUALL_TOKEN_EOS, SQUALL_TOKEN_UNKNOWN, SQUALL_TOKEN_PADDING } squall_token_role;

// These two give -1 if there is none. The second takes a spelling in the vocabulary, such as "<|fim_prefix|>".
SQUALL_API squall_token squall_special_token(const squall_tokenizer *tokenizer, squall_token_role role);
SQUALL_API squall_token squall_find_token(const squall_tokenizer *tokenizer, const char *spelling);
// Whether no ordinary text becomes this token.
SQUALL_API bool squall_token_is_control(const squall_tokenizer *tokenizer, squall_token token);
// Whether the model declares that this token ends an answer.
SQUALL_API bool squall_token_is_end(const squall_tokenizer *tokenizer, squall_token token);

// A token's own bytes, as in the middle of a text. They may be part of a character, and a control token is spelled out.
// The caller owns `*bytes`.
SQUALL_API squall_status *squall_token_bytes(const squall_tokenizer *tokenizer, squall_token token, char **bytes,
                                             size_t *size);

// Turns a stream of tokens into text, and holds back a character until its last byte arrives.
typedef struct squall_detokenizer squall_detokenizer;

typedef struct {
  size_t struct_size;
  bool continues;    // the stream continues a text, so its first token keeps a leading space
  bool show_special; // spell out control tokens, which otherwise give no text
} squall_detokenizer_options;
#define SQUALL_DETOKENIZER_OPTIONS(...) SQUALL_STRUCT(squall_detokenizer_options, __VA_ARGS__)

SQUALL_API squall_status *squall_detokenizer_create(const squall_tokenizer *tokenizer,
                                                    const squall_detokenizer_options *options,
                                                    squall_detokenizer **detokenizer);
// Gives the text that the token completes: valid UTF-8, perhaps empty, which lives until the next call.
SQUALL_API squall_status *squall_detokenizer_push(squall_detokenizer *detokenizer, squall_token token,
                                                  const char **text, size_t *size);
// Ends the stream. An unfinished character becomes U+FFFD.
SQUALL_API squall_status *squall_detokenizer_finish(squall_detokenizer *detokenizer, const char **text, size_t *size);
SQUALL_API void squall_detokenizer_free(squall_detokenizer *detokenizer);

// A model's chat template. Immutable, so threads may share it. The tokenizer must outlive it.
typedef struct squall_template squall_template;

// Compiles the Jinja text `source`, or the model's own template if that is NULL (SQUALL_NOT_FOUND if it has none).
// With a source, the tokenizer may be NULL. The template then renders, but does not encode.
SQUALL_API squall_status *squall_template_create(const squall_tokenizer *tokenizer, const char *source,
                                                 squall_template **chat_template);
SQUALL_API void squall_template_free(squall_template *chat_template);

// `request` is a JSON object of the template's variables: `messages`, `add_generation_prompt`, `tools` and any others.
// The caller owns `*text`.
SQUALL_API squall_status *squall_template_render(const squall_template *chat_template, const char *request, char **text,
                                                 size_t *size);
// Renders and encodes. Only the template makes control tokens and turn markers: in the request, they stay text.
// The caller owns `*tokens`.
SQUALL_API squall_status *squall_template_tokenize(const squall_template *chat_template, const char *request,
                                                   squall_token **tokens, size_t *count);

#endif
