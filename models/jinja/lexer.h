// Template text to tokens. Comments and the white space that tags strip never reach the parser.
#ifndef SQ_MODELS_JINJA_LEXER_H
#define SQ_MODELS_JINJA_LEXER_H

#include "models/jinja/value.h"

typedef enum {
  JINJA_TOKEN_END,
  JINJA_TOKEN_TEXT, // between tags
  JINJA_TOKEN_NAME,
  JINJA_TOKEN_CONSTANT, // a string or a number
  JINJA_TOKEN_SYMBOL,   // an operator, a bracket, or one of {{ }} {% %}
} jinja_token_kind;

typedef struct {
  jinja_token_kind kind;
  int line;
  jinja_string spelling;
  jinja_value constant; // of text too
} jinja_token;

// The last token is JINJA_TOKEN_END. None points into `source`.
const jinja_token *sq_jinja_tokenize(jinja_run *run, jinja_string source);

#endif
