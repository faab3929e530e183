// The syntax tree of a template.
#ifndef SQ_MODELS_JINJA_SYNTAX_H
#define SQ_MODELS_JINJA_SYNTAX_H

#include "models/jinja/operators.h"

// Each comment shows the fields that the kind uses. "..." marks a chain through `next`.
typedef enum {
  // Expressions.
  JINJA_NODE_CONSTANT,  // constant
  JINJA_NODE_NAME,      // name
  JINJA_NODE_LIST,      // [operands...]
  JINJA_NODE_TUPLE,     // (operands...)
  JINJA_NODE_DICT,      // {operands...}, keys and values in turn
  JINJA_NODE_ATTRIBUTE, // subject.name
  JINJA_NODE_ITEM,      // subject[operands]
  JINJA_NODE_SLICE,     // subject[operands...], always three
  JINJA_NODE_CALL,      // subject(operands...)
  JINJA_NODE_FILTER,    // subject | name(operands...)
  JINJA_NODE_TEST,      // subject is name(operands...)
  JINJA_NODE_NOT,       // not subject
  JINJA_NODE_SIGN,      // operation subject
  JINJA_NODE_AND,       // subject and operands
  JINJA_NODE_OR,        // subject or operands
  JINJA_NODE_BINARY,    // subject operation operands
  JINJA_NODE_COMPARE,   // subject operands..., each a RELATION
  JINJA_NODE_CHOICE,    // body if condition else otherwise
  JINJA_NODE_CAPTURE,   // the output of body, a SCOPE, as a string
  JINJA_NODE_MACRO,     // name, extras, and body: a SCOPE whose target... are KEYWORDs with or without a default
  // Parts of expressions.
  JINJA_NODE_RELATION,     // operation subject
  JINJA_NODE_KEYWORD,      // name=subject
  JINJA_NODE_SPREAD,       // *subject
  JINJA_NODE_SPREAD_NAMED, // **subject
  // Statements. Block forms are made of these: `{% filter f %}` is a PRINT of a FILTER of a CAPTURE.
  JINJA_NODE_PRINT, // subject
  JINJA_NODE_IF,    // if condition, body..., else otherwise...
  JINJA_NODE_FOR,   // for body->target in subject if condition->body, body, else otherwise: three SCOPEs
  JINJA_NODE_SET,   // target = subject
  JINJA_NODE_WITH,  // body, a SCOPE whose target... take the values of operands...
  JINJA_NODE_BREAK,
  JINJA_NODE_CONTINUE,
  JINJA_NODE_SCOPE, // body..., with variables of its own: target..., and the NAMEs operands... that start undefined
} jinja_node_kind;

// What a macro takes beyond its parameters. It asks for each by using the name.
enum { JINJA_TAKES_VARARGS = 1, JINJA_TAKES_KWARGS = 2, JINJA_TAKES_CALLER = 4 };

typedef struct jinja_node jinja_node;
struct jinja_node {
  jinja_node_kind kind;
  int line;
  jinja_node *next;
  jinja_node *subject, *operands, *target, *condition, *body, *otherwise;
  jinja_string name;
  union {
    jinja_value constant;
    jinja_operator operation;
    const jinja_builtin *builtin; // of a filter or test; NULL if there is none of that name
    unsigned extras;
    bool recursive; // of a loop
  };
};

// Returns a SCOPE.
jinja_node *sq_jinja_parse(jinja_run *run, jinja_string source);
// Fills in each filter's and test's builtin, and each scope's operands.
void sq_jinja_resolve(jinja_run *run, jinja_node *root);

#endif
