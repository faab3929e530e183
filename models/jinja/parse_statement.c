// Tokens to statements.
#include "models/jinja/parser.h"

static jinja_node *parse_statements(jinja_parser *parser);

static void end_header(jinja_parser *parser) {
  sq_jinja_accept(parser, ":");
  sq_jinja_expect(parser, "%}");
}

static jinja_node *parse_body(jinja_parser *parser) {
  end_header(parser);
  return parse_statements(parser);
}

// Takes the start of the tag that follows a body, if it is this one.
static bool accept_tag(jinja_parser *parser, const char *name) {
  if (!jinja_spells(parser->token, "{%") || !jinja_spells(parser->token + 1, name)) return false;
  parser->token++;
  return sq_jinja_accept(parser, name);
}

static void expect_end(jinja_parser *parser, const char *name, const jinja_node *opened) {
  if (parser->token->kind == JINJA_TOKEN_END) {
    parser->run->line = opened->line;
    sq_jinja_fail(parser->run, "this block has no '%s'", name);
  }
  sq_jinja_expect(parser, "{%");
  sq_jinja_expect(parser, name);
}

static jinja_node *parse_scope(jinja_parser *parser, jinja_node *target, bool in_loop) {
  const bool outer = parser->in_loop;
  jinja_node *scope = sq_jinja_node(parser, JINJA_NODE_SCOPE, NULL);
  scope->target = target;
  parser->in_loop = in_loop;
  scope->body = parse_body(parser);
  parser->in_loop = outer;
  return scope;
}

// A name, an attribute of a namespace, or a tuple of those in brackets.
static jinja_node *parse_target(jinja_parser *parser) {
  if (sq_jinja_accept(parser, "(")) {
    sq_jinja_enter(parser->run);
    jinja_node *inner = sq_jinja_parse_tuple(parser, parse_target);
    sq_jinja_expect(parser, ")");
    jinja_leave(parser->run);
    return inner;
  }
  jinja_node *node = sq_jinja_node(parser, JINJA_NODE_NAME, NULL);
  node->name = sq_jinja_expect_name(parser);
  if (!sq_jinja_accept(parser, ".")) return node;
  node = sq_jinja_node(parser, JINJA_NODE_ATTRIBUTE, node);
  node->name = sq_jinja_expect_name(parser);
  return node;
}

static jinja_node *parse_if(jinja_parser *parser) {
  jinja_node *first = NULL, **link = &first;
  do {
    jinja_node *branch = sq_jinja_node(parser, JINJA_NODE_IF, NULL);
    branch->condition = sq_jinja_parse_tuple(parser, sq_jinja_parse_disjunction);
    branch->body = parse_body(parser);
    *link = branch;
    link = &branch->otherwise;
  } while (accept_tag(parser, "elif"));
  if (accept_tag(parser, "else")) *link = parse_body(parser);
  expect_end(parser, "endif", first);
  return first;
}

static jinja_node *parse_for(jinja_parser *parser) {
  jinja_node *node = sq_jinja_node(parser, JINJA_NODE_FOR, NULL);
  jinja_node *target = sq_jinja_parse_tuple(parser, parse_target);
  sq_jinja_expect(parser, "in");
  node->subject = sq_jinja_parse_tuple(parser, sq_jinja_parse_disjunction);
  if (sq_jinja_accept(parser, "if")) {
    node->condition = sq_jinja_node(parser, JINJA_NODE_SCOPE, NULL);
    node->condition->target = target;
    node->condition->body = sq_jinja_parse_expression(parser);
  }
  node->recursive = sq_jinja_accept(parser, "recursive");
  node->body = parse_scope(parser, target, true);
  if (accept_tag(parser, "else")) node->otherwise = parse_scope(parser, NULL, parser->in_loop && !node->recursive);
  expect_end(parser, "endfor", node);
  return node;
}

// The rest of a tag, as filters, and then the block that they apply to.
static jinja_node *parse_capture(jinja_parser *parser, bool starts_with_filter, const char *end) {
  jinja_node *capture = sq_jinja_node(parser, JINJA_NODE_CAPTURE, NULL);
  jinja_node *node = starts_with_filter ? sq_jinja_parse_filter(parser, capture) : capture;
  while (sq_jinja_accept(parser, "|")) node = sq_jinja_parse_filter(parser, node);
  capture->body = parse_scope(parser, NULL, false);
  expect_end(parser, end, capture);
  return node;
}

static jinja_node *parse_set(jinja_parser *parser) {
  jinja_node *node = sq_jinja_node(parser, JINJA_NODE_SET, NULL);
  node->target = sq_jinja_parse_tuple(parser, parse_target);
  node->subject = sq_jinja_accept(parser, "=") ? sq_jinja_parse_tuple(parser, sq_jinja_parse_expression)
                                               : parse_capture(parser, false, "endset");
  return node;
}

static jinja_node *parse_filter_block(jinja_parser *parser) {
  return sq_jinja_node(parser, JINJA_NODE_PRINT, parse_capture(parser, true, "endfilter"));
}

// transformers marks the assistant's words with this block, for training. It prints its body.
static jinja_node *parse_generation(jinja_parser *parser) {
  return sq_jinja_node(parser, JINJA_NODE_PRINT, parse_capture(parser, false, "endgeneration"));
}

static jinja_node *parse_print(jinja_parser *parser) {
  jinja_node *node = sq_jinja_node(parser, JINJA_NODE_PRINT, NULL);
  node->subject = sq_jinja_parse_tuple(parser, sq_jinja_parse_expression);
  return node;
}

// After the opening bracket.
static jinja_node *parse_parameters(jinja_parser *parser) {
  jinja_node *first = NULL;
  for (jinja_node **link = &first; sq_jinja_more_items(parser, !first, ")"); link = &(*link)->next) {
    *link = sq_jinja_node(parser, JINJA_NODE_KEYWORD, NULL);
    (*link)->name = sq_jinja_expect_name(parser);
    if (sq_jinja_accept(parser, "=")) (*link)->subject = sq_jinja_parse_expression(parser);
  }
  return first;
}

static jinja_node *parse_macro_body(jinja_parser *parser, jinja_string name, jinja_node *parameters, const char *end) {
  const unsigned outer = parser->extras;
  jinja_node *macro = sq_jinja_node(parser, JINJA_NODE_MACRO, NULL);
  macro->name = name;
  parser->extras = 0;
  macro->body = parse_scope(parser, parameters, false);
  for (; parameters; parameters = parameters->next) parser->extras &= ~sq_jinja_extra_named(parameters->name);
  macro->extras = parser->extras;
  parser->extras |= outer;
  expect_end(parser, end, macro);
  return macro;
}

static jinja_node *parse_macro(jinja_parser *parser) {
  jinja_node *node = sq_jinja_node(parser, JINJA_NODE_SET, NULL);
  node->target = sq_jinja_node(parser, JINJA_NODE_NAME, NULL);
  node->target->name = sq_jinja_expect_name(parser);
  sq_jinja_expect(parser, "(");
  node->subject = parse_macro_body(parser, node->target->name, parse_parameters(parser), "endmacro");
  return node;
}

// The block becomes a macro, which the call gets as its argument `caller`.
static jinja_node *parse_call_block(jinja_parser *parser) {
  jinja_node *parameters = sq_jinja_accept(parser, "(") ? parse_parameters(parser) : NULL;
  jinja_node *call = sq_jinja_parse_expression(parser);
  if (call->kind != JINJA_NODE_CALL) sq_jinja_fail(parser->run, "'call' needs a call to a macro");
  jinja_node *caller = sq_jinja_node(parser, JINJA_NODE_KEYWORD, NULL);
  caller->name = jinja_literal("caller");
  caller->subject = parse_macro_body(parser, caller->name, parameters, "endcall");
  jinja_node **link = &call->operands;
  while (*link) link = &(*link)->next;
  *link = caller;
  return sq_jinja_node(parser, JINJA_NODE_PRINT, call);
}

static jinja_node *parse_with(jinja_parser *parser) {
  jinja_node *node = sq_jinja_node(parser, JINJA_NODE_WITH, NULL), *targets = NULL;
  for (jinja_node **target = &targets, **value = &node->operands; !jinja_spells(parser->token, "%}");
       target = &(*target)->next, value = &(*value)->next) {
    if (target != &targets) sq_jinja_expect(parser, ",");
    *target = sq_jinja_parse_tuple(parser, parse_target);
    sq_jinja_expect(parser, "=");
    *value = sq_jinja_parse_expression(parser);
  }
  node->body = parse_scope(parser, targets, parser->in_loop);
  expect_end(parser, "endwith", node);
  return node;
}

static jinja_node *parse_jump(jinja_parser *parser) {
  const jinja_string word = parser->token[-1].spelling;
  if (!parser->in_loop) sq_jinja_fail(parser->run, "'%.*s' is not directly inside a loop", JINJA_SHOW(word));
  return sq_jinja_node(parser, jinja_is(word, "break") ? JINJA_NODE_BREAK : JINJA_NODE_CONTINUE, NULL);
}

// Each parser starts after the tag's name, and stops before the last "%}".
static const struct {
  const char *name;
  jinja_node *(*parse)(jinja_parser *parser);
} tags[] = {
    {"if", parse_if},           {"for", parse_for},
    {"set", parse_set},         {"macro", parse_macro},
    {"call", parse_call_block}, {"filter", parse_filter_block},
    {"with", parse_with},       {"generation", parse_generation},
    {"print", parse_print},     {"break", parse_jump},
    {"continue", parse_jump},
};

static jinja_node *parse_tag(jinja_parser *parser) {
  for (size_t i = 0; i < SQ_COUNT(tags); i++)
    if (sq_jinja_accept(parser, tags[i].name)) return tags[i].parse(parser);
  const jinja_string name = sq_jinja_expect_name(parser);
  sq_jinja_refuse(parser->run, "the tag '%.*s' is not supported", JINJA_SHOW(name));
}

static jinja_node *parse_statement(jinja_parser *parser) {
  if (parser->token->kind == JINJA_TOKEN_TEXT) {
    parser->run->line = parser->token->line;
    jinja_node *text = sq_jinja_node(parser, JINJA_NODE_CONSTANT, NULL);
    text->constant = parser->token++->constant;
    return sq_jinja_node(parser, JINJA_NODE_PRINT, text);
  }
  const bool prints = sq_jinja_accept(parser, "{{");
  if (!prints) sq_jinja_expect(parser, "{%");
  jinja_node *node = prints ? parse_print(parser) : parse_tag(parser);
  sq_jinja_expect(parser, prints ? "}}" : "%}");
  return node;
}

static bool ends_body(const jinja_token *token) {
  if (!jinja_spells(token, "{%")) return token->kind == JINJA_TOKEN_END;
  const jinja_string name = token[1].spelling;
  return jinja_is(name, "else") || jinja_is(name, "elif") || (name.size > 3 && jinja_is(jinja_part(name, 0, 3), "end"));
}

static jinja_node *parse_statements(jinja_parser *parser) {
  sq_jinja_enter(parser->run);
  jinja_node *first = NULL;
  for (jinja_node **link = &first; !ends_body(parser->token); link = &(*link)->next) *link = parse_statement(parser);
  jinja_leave(parser->run);
  return first;
}

jinja_node *sq_jinja_parse(jinja_run *run, jinja_string source) {
  jinja_parser parser = {run, sq_jinja_tokenize(run, source)};
  run->line = 1;
  jinja_node *root = sq_jinja_node(&parser, JINJA_NODE_SCOPE, NULL);
  root->body = parse_statements(&parser);
  if (sq_jinja_accept(&parser, "{%"))
    sq_jinja_fail(run, "'%.*s' belongs to no block", JINJA_SHOW(parser.token->spelling));
  return root;
}
