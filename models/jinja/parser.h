// What the parser of statements needs from the parser of expressions.
#ifndef SQ_MODELS_JINJA_PARSER_H
#define SQ_MODELS_JINJA_PARSER_H

#include "models/jinja/lexer.h"
#include "models/jinja/syntax.h"

typedef struct {
  jinja_run *run;
  const jinja_token *token; // the next one
  unsigned extras;          // JINJA_TAKES_* for the names seen since the current macro began
  bool in_loop;             // whether `break` has a loop to leave
} jinja_parser;

// Whether a token is this name or symbol.
static inline bool jinja_spells(const jinja_token *token, const char *word) {
  return (token->kind == JINJA_TOKEN_NAME || token->kind == JINJA_TOKEN_SYMBOL) && jinja_is(token->spelling, word);
}
// Takes the next token if it is this name or symbol.
bool sq_jinja_accept(jinja_parser *parser, const char *word);
void sq_jinja_expect(jinja_parser *parser, const char *word);
jinja_string sq_jinja_expect_name(jinja_parser *parser);
// Steps through items that commas separate, perhaps with a last comma. Takes `closing` and says false at the end.
bool sq_jinja_more_items(jinja_parser *parser, bool first, const char *closing);

// A node on the line of the token that was last taken.
__attribute__((returns_nonnull)) jinja_node *sq_jinja_node(jinja_parser *parser, jinja_node_kind kind,
                                                           jinja_node *subject);
// The JINJA_TAKES_* that a name stands for, or 0.
unsigned sq_jinja_extra_named(jinja_string name);

jinja_node *sq_jinja_parse_expression(jinja_parser *parser);
// An expression that leaves a following `if` alone.
jinja_node *sq_jinja_parse_disjunction(jinja_parser *parser);
// One item, or a tuple of them without brackets.
jinja_node *sq_jinja_parse_tuple(jinja_parser *parser, jinja_node *(*parse_item)(jinja_parser *parser));
// A filter and its arguments, after the bar.
jinja_node *sq_jinja_parse_filter(jinja_parser *parser, jinja_node *subject);

#endif
