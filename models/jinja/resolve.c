// The pass between parsing and rendering. It looks up filters and tests, and finds the variables that start undefined.
//
// jinja2 settles scopes when it compiles. If the first thing that a scope does with a name is to assign it, outside any
// `if`, and no scope around it mentions the name, then that variable hides the input of the same name from the scope's
// start: a loop or a macro that reads it before the assignment finds it undefined.
#include "models/jinja/builtins.h"
#include "models/jinja/syntax.h"

typedef struct frame {
  const struct frame *outer;
  jinja_node *scope;
  jinja_dict mentioned; // only the keys count
  struct inner_scope {  // resolved last, when all of this scope's names are known
    jinja_node *scope;
    bool guarded;
    struct inner_scope *next;
  } * inner;
  bool guarded; // the whole scope is inside an `if`
} frame;

// Notes that the scope mentions a name, and says whether that is news to it and to those around it.
static bool mention(jinja_run *run, frame *current, jinja_string name) {
  for (const frame *known = current; known; known = known->outer)
    if (sq_jinja_get(run, &known->mentioned, jinja_text(name))) return false;
  sq_jinja_add(run, &current->mentioned, jinja_text(name), jinja_none());
  return true;
}

static void visit_targets(jinja_run *run, frame *current, const jinja_node *target, bool hides) {
  for (; target; target = target->next) {
    if (target->kind == JINJA_NODE_TUPLE) {
      visit_targets(run, current, target->operands, hides);
    } else if (target->kind == JINJA_NODE_ATTRIBUTE) {
      mention(run, current, target->subject->name);
    } else if (mention(run, current, target->name) && hides) {
      jinja_node *hidden = JINJA_NEW(run, jinja_node, 1);
      *hidden = (jinja_node){JINJA_NODE_NAME, target->line, current->scope->operands, .name = target->name};
      current->scope->operands = hidden;
    }
  }
}

// As in jinja2, an unknown name under a condition fails only if it is reached.
static void find_builtin(jinja_run *run, jinja_node *node, bool guarded) {
  const jinja_role role = node->kind == JINJA_NODE_FILTER ? JINJA_FILTER : JINJA_TEST;
  node->builtin = guarded ? sq_jinja_builtin(run, role, node->name) : sq_jinja_require_builtin(run, role, node->name);
}

static void visit(jinja_run *run, frame *current, jinja_node *node, bool in_branch) {
  sq_jinja_enter(run);
  for (; node; node = node->next) {
    run->line = node->line;
    const bool guarded = current->guarded || in_branch;
    if (node->kind == JINJA_NODE_SCOPE) {
      struct inner_scope *inner = JINJA_NEW(run, struct inner_scope, 1);
      *inner = (struct inner_scope){node, guarded, current->inner};
      current->inner = inner;
      continue;
    }
    if (node->kind == JINJA_NODE_NAME) mention(run, current, node->name);
    if (node->kind == JINJA_NODE_FILTER || node->kind == JINJA_NODE_TEST) find_builtin(run, node, guarded);
    const bool branches = in_branch || node->kind == JINJA_NODE_IF || node->kind == JINJA_NODE_CHOICE;
    jinja_node *const children[] = {node->subject, node->operands, node->condition, node->body, node->otherwise};
    for (size_t i = 0; i < SQ_COUNT(children); i++) visit(run, current, children[i], branches);
    visit_targets(run, current, node->target, !in_branch);
  }
  jinja_leave(run);
}

static void resolve_scope(jinja_run *run, const frame *outer, jinja_node *scope, bool guarded) {
  frame current = {outer, scope, .guarded = guarded};
  visit_targets(run, &current, scope->target, false);
  for (jinja_node *target = scope->target; target; target = target->next) visit(run, &current, target->subject, false);
  visit(run, &current, scope->body, false);
  for (const struct inner_scope *inner = current.inner; inner; inner = inner->next)
    resolve_scope(run, &current, inner->scope, inner->guarded);
}

void sq_jinja_resolve(jinja_run *run, jinja_node *root) { resolve_scope(run, NULL, root, false); }
