// Tokens to expressions, by precedence climbing.
#include "models/jinja/parser.h"

// Loosest first. Filters, tests, calls and signs bind more tightly than all of these.
typedef enum { OR, AND, NOT, COMPARISON, SUM, JOIN, PRODUCT, POWER } precedence;

typedef struct {
  const char *word;
  precedence level;
  jinja_node_kind kind;
  jinja_operator operation;
} infix;

static const infix infixes[] = {
    {"or", OR, JINJA_NODE_OR},
    {"and", AND, JINJA_NODE_AND},
    {"==", COMPARISON, JINJA_NODE_RELATION, JINJA_EQUAL},
    {"!=", COMPARISON, JINJA_NODE_RELATION, JINJA_NOT_EQUAL},
    {"<", COMPARISON, JINJA_NODE_RELATION, JINJA_LESS},
    {"<=", COMPARISON, JINJA_NODE_RELATION, JINJA_LESS_OR_EQUAL},
    {">", COMPARISON, JINJA_NODE_RELATION, JINJA_GREATER},
    {">=", COMPARISON, JINJA_NODE_RELATION, JINJA_GREATER_OR_EQUAL},
    {"in", COMPARISON, JINJA_NODE_RELATION, JINJA_IN},
    {"not", COMPARISON, JINJA_NODE_RELATION, JINJA_NOT_IN},
    {"+", SUM, JINJA_NODE_BINARY, JINJA_ADD},
    {"-", SUM, JINJA_NODE_BINARY, JINJA_SUBTRACT},
    {"~", JOIN, JINJA_NODE_BINARY, JINJA_JOIN},
    {"*", PRODUCT, JINJA_NODE_BINARY, JINJA_MULTIPLY},
    {"/", PRODUCT, JINJA_NODE_BINARY, JINJA_DIVIDE},
    {"//", PRODUCT, JINJA_NODE_BINARY, JINJA_FLOOR_DIVIDE},
    {"%", PRODUCT, JINJA_NODE_BINARY, JINJA_MODULO},
    {"**", POWER, JINJA_NODE_BINARY, JINJA_POWER},
};

static const jinja_token *take(jinja_parser *parser) {
  parser->run->line = parser->token->line;
  return parser->token++;
}

static _Noreturn void unexpected(jinja_parser *parser, const char *quote, const char *wanted) {
  const jinja_token *found = take(parser);
  sq_jinja_fail(parser->run, "expected %s%s%s, found '%.*s'", quote, wanted, quote, JINJA_SHOW(found->spelling));
}

bool sq_jinja_accept(jinja_parser *parser, const char *word) {
  sq_jinja_spend(parser->run, JINJA_ITEM_COST);
  return jinja_spells(parser->token, word) && take(parser);
}

void sq_jinja_expect(jinja_parser *parser, const char *word) {
  if (!sq_jinja_accept(parser, word)) unexpected(parser, "'", word);
}

jinja_string sq_jinja_expect_name(jinja_parser *parser) {
  if (parser->token->kind != JINJA_TOKEN_NAME) unexpected(parser, "", "a name");
  return take(parser)->spelling;
}

bool sq_jinja_more_items(jinja_parser *parser, bool first, const char *closing) {
  if (first || sq_jinja_accept(parser, ",")) return !sq_jinja_accept(parser, closing);
  sq_jinja_expect(parser, closing);
  return false;
}

jinja_node *sq_jinja_node(jinja_parser *parser, jinja_node_kind kind, jinja_node *subject) {
  jinja_node *node = JINJA_NEW(parser->run, jinja_node, 1);
  *node = (jinja_node){kind, parser->run->line, .subject = subject};
  return node;
}

unsigned sq_jinja_extra_named(jinja_string name) {
  if (jinja_is(name, "varargs")) return JINJA_TAKES_VARARGS;
  if (jinja_is(name, "kwargs")) return JINJA_TAKES_KWARGS;
  return jinja_is(name, "caller") ? JINJA_TAKES_CALLER : 0;
}

static jinja_node *constant(jinja_parser *parser, jinja_value value) {
  jinja_node *node = sq_jinja_node(parser, JINJA_NODE_CONSTANT, NULL);
  node->constant = value;
  return node;
}

static jinja_node *parse_name(jinja_parser *parser) {
  const jinja_string name = take(parser)->spelling;
  if (jinja_is(name, "true") || jinja_is(name, "True")) return constant(parser, jinja_bool(true));
  if (jinja_is(name, "false") || jinja_is(name, "False")) return constant(parser, jinja_bool(false));
  if (jinja_is(name, "none") || jinja_is(name, "None")) return constant(parser, jinja_none());
  parser->extras |= sq_jinja_extra_named(name);
  jinja_node *node = sq_jinja_node(parser, JINJA_NODE_NAME, NULL);
  node->name = name;
  return node;
}

static bool at_string(const jinja_parser *parser) {
  return parser->token->kind == JINJA_TOKEN_CONSTANT && parser->token->constant.kind == JINJA_STRING;
}

// Strings that follow one another are one string.
static jinja_node *parse_strings(jinja_parser *parser) {
  jinja_builder text = {0};
  while (at_string(parser)) sq_jinja_append(parser->run, &text, take(parser)->constant.string);
  return constant(parser, jinja_text(jinja_built(&text)));
}

static jinja_node *parse_collection(jinja_parser *parser, jinja_node_kind kind, const char *closing) {
  jinja_node *node = sq_jinja_node(parser, kind, NULL);
  for (jinja_node **link = &node->operands; sq_jinja_more_items(parser, !node->operands, closing);
       link = &(*link)->next) {
    *link = sq_jinja_parse_expression(parser);
    if (kind != JINJA_NODE_DICT) continue;
    sq_jinja_expect(parser, ":");
    link = &(*link)->next;
    *link = sq_jinja_parse_expression(parser);
  }
  return node;
}

static jinja_node *parse_primary(jinja_parser *parser) {
  if (parser->token->kind == JINJA_TOKEN_NAME) return parse_name(parser);
  if (at_string(parser)) return parse_strings(parser);
  if (parser->token->kind == JINJA_TOKEN_CONSTANT) return constant(parser, take(parser)->constant);
  if (sq_jinja_accept(parser, "[")) return parse_collection(parser, JINJA_NODE_LIST, "]");
  if (sq_jinja_accept(parser, "{")) return parse_collection(parser, JINJA_NODE_DICT, "}");
  if (!sq_jinja_accept(parser, "(")) unexpected(parser, "", "an expression");
  if (sq_jinja_accept(parser, ")")) return sq_jinja_node(parser, JINJA_NODE_TUPLE, NULL);
  jinja_node *node = sq_jinja_parse_tuple(parser, sq_jinja_parse_expression);
  sq_jinja_expect(parser, ")");
  return node;
}

static jinja_node *parse_argument(jinja_parser *parser) {
  jinja_node *node;
  if (sq_jinja_accept(parser, "*")) {
    node = sq_jinja_node(parser, JINJA_NODE_SPREAD, NULL);
  } else if (sq_jinja_accept(parser, "**")) {
    node = sq_jinja_node(parser, JINJA_NODE_SPREAD_NAMED, NULL);
  } else if (parser->token->kind == JINJA_TOKEN_NAME && jinja_spells(parser->token + 1, "=")) {
    node = sq_jinja_node(parser, JINJA_NODE_KEYWORD, NULL);
    node->name = take(parser)->spelling;
    take(parser);
  } else {
    return sq_jinja_parse_expression(parser);
  }
  node->subject = sq_jinja_parse_expression(parser);
  return node;
}

// After the opening bracket.
static jinja_node *parse_arguments(jinja_parser *parser, jinja_node *call) {
  for (jinja_node **link = &call->operands; sq_jinja_more_items(parser, link == &call->operands, ")");
       link = &(*link)->next)
    *link = parse_argument(parser);
  return call;
}

static jinja_node *parse_bound(jinja_parser *parser) {
  const bool omitted = jinja_spells(parser->token, ":") || jinja_spells(parser->token, "]");
  return omitted ? constant(parser, jinja_absent()) : sq_jinja_parse_expression(parser);
}

static jinja_node *parse_subscript(jinja_parser *parser, jinja_node *subject) {
  jinja_node *node = sq_jinja_node(parser, JINJA_NODE_ITEM, subject);
  node->operands = jinja_spells(parser->token, ":") ? constant(parser, jinja_absent())
                                                    : sq_jinja_parse_tuple(parser, sq_jinja_parse_expression);
  if (sq_jinja_accept(parser, ":")) {
    node->kind = JINJA_NODE_SLICE;
    jinja_node *stop = parse_bound(parser);
    stop->next = sq_jinja_accept(parser, ":") ? parse_bound(parser) : constant(parser, jinja_absent());
    node->operands->next = stop;
  }
  sq_jinja_expect(parser, "]");
  return node;
}

static jinja_node *parse_member(jinja_parser *parser, jinja_node *subject) {
  const bool index = parser->token->constant.kind == JINJA_INT;
  jinja_node *node = sq_jinja_node(parser, index ? JINJA_NODE_ITEM : JINJA_NODE_ATTRIBUTE, subject);
  if (index)
    node->operands = parse_primary(parser);
  else
    node->name = sq_jinja_expect_name(parser);
  return node;
}

static jinja_node *parse_postfixes(jinja_parser *parser, jinja_node *node) {
  while (true) {
    if (sq_jinja_accept(parser, "."))
      node = parse_member(parser, node);
    else if (sq_jinja_accept(parser, "["))
      node = parse_subscript(parser, node);
    else if (sq_jinja_accept(parser, "("))
      node = parse_arguments(parser, sq_jinja_node(parser, JINJA_NODE_CALL, node));
    else
      return node;
  }
}

jinja_node *sq_jinja_parse_filter(jinja_parser *parser, jinja_node *subject) {
  jinja_node *node = sq_jinja_node(parser, JINJA_NODE_FILTER, subject);
  node->name = sq_jinja_expect_name(parser);
  return sq_jinja_accept(parser, "(") ? parse_arguments(parser, node) : node;
}

// A test may take one argument without brackets: `n is divisibleby 3`.
static bool starts_bare_argument(const jinja_token *token) {
  if (token->kind == JINJA_TOKEN_SYMBOL) return jinja_spells(token, "[") || jinja_spells(token, "{");
  return !jinja_spells(token, "else") && !jinja_spells(token, "or") && !jinja_spells(token, "and");
}

static jinja_node *parse_test(jinja_parser *parser, jinja_node *subject) {
  const bool negated = sq_jinja_accept(parser, "not");
  jinja_node *node = sq_jinja_node(parser, JINJA_NODE_TEST, subject);
  node->name = sq_jinja_expect_name(parser);
  if (sq_jinja_accept(parser, "("))
    parse_arguments(parser, node);
  else if (starts_bare_argument(parser->token))
    node->operands = parse_postfixes(parser, parse_primary(parser));
  return negated ? sq_jinja_node(parser, JINJA_NODE_NOT, node) : node;
}

static jinja_node *parse_signed(jinja_parser *parser) {
  const bool minus = sq_jinja_accept(parser, "-");
  if (!minus && !sq_jinja_accept(parser, "+")) return parse_postfixes(parser, parse_primary(parser));
  sq_jinja_enter(parser->run);
  jinja_node *node = sq_jinja_node(parser, JINJA_NODE_SIGN, parse_signed(parser));
  node->operation = minus ? JINJA_SUBTRACT : JINJA_ADD;
  jinja_leave(parser->run);
  return node;
}

static jinja_node *parse_operand(jinja_parser *parser) {
  for (jinja_node *node = parse_signed(parser);;) {
    if (sq_jinja_accept(parser, "|"))
      node = sq_jinja_parse_filter(parser, node);
    else if (sq_jinja_accept(parser, "is"))
      node = parse_test(parser, node);
    else if (sq_jinja_accept(parser, "("))
      node = parse_arguments(parser, sq_jinja_node(parser, JINJA_NODE_CALL, node));
    else
      return node;
  }
}

static const infix *accept_infix(jinja_parser *parser, precedence loosest) {
  for (const infix *entry = infixes; entry < infixes + SQ_COUNT(infixes); entry++) {
    if (entry->level < loosest || !sq_jinja_accept(parser, entry->word)) continue;
    if (entry->operation == JINJA_NOT_IN) sq_jinja_expect(parser, "in");
    return entry;
  }
  return NULL;
}

static jinja_node *parse_operations(jinja_parser *parser, precedence loosest) {
  sq_jinja_enter(parser->run);
  jinja_node *node = loosest <= NOT && sq_jinja_accept(parser, "not")
                         ? sq_jinja_node(parser, JINJA_NODE_NOT, parse_operations(parser, NOT))
                         : parse_operand(parser);
  jinja_node **chain = NULL; // where the next relation of `a < b < c` goes
  for (const infix *entry; (entry = accept_infix(parser, loosest));) {
    jinja_node *step = sq_jinja_node(parser, entry->kind, node);
    step->operation = entry->operation;
    jinja_node *right = parse_operations(parser, entry->level + 1);
    if (entry->level != COMPARISON) {
      step->operands = right;
      node = step;
      continue;
    }
    if (!chain) {
      node = sq_jinja_node(parser, JINJA_NODE_COMPARE, node);
      chain = &node->operands;
    }
    step->subject = right;
    *chain = step;
    chain = &step->next;
  }
  jinja_leave(parser->run);
  return node;
}

jinja_node *sq_jinja_parse_disjunction(jinja_parser *parser) { return parse_operations(parser, OR); }

jinja_node *sq_jinja_parse_expression(jinja_parser *parser) {
  sq_jinja_enter(parser->run);
  jinja_node *node = sq_jinja_parse_disjunction(parser);
  while (sq_jinja_accept(parser, "if")) {
    jinja_node *choice = sq_jinja_node(parser, JINJA_NODE_CHOICE, NULL);
    choice->body = node;
    choice->condition = sq_jinja_parse_disjunction(parser);
    choice->otherwise = sq_jinja_accept(parser, "else")
                            ? sq_jinja_parse_expression(parser)
                            : constant(parser, jinja_undefined(jinja_literal("an if without an else")));
    node = choice;
  }
  jinja_leave(parser->run);
  return node;
}

static bool ends_tuple(const jinja_token *token) {
  return jinja_spells(token, ")") || jinja_spells(token, "}}") || jinja_spells(token, "%}");
}

jinja_node *sq_jinja_parse_tuple(jinja_parser *parser, jinja_node *(*parse_item)(jinja_parser *parser)) {
  jinja_node *item = parse_item(parser);
  if (!jinja_spells(parser->token, ",")) return item;
  jinja_node *tuple = sq_jinja_node(parser, JINJA_NODE_TUPLE, NULL);
  tuple->operands = item;
  for (; sq_jinja_accept(parser, ",") && !ends_tuple(parser->token); item = item->next) item->next = parse_item(parser);
  return tuple;
}
