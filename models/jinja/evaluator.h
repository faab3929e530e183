// Running a syntax tree: expressions give values, and statements write to a builder.
#ifndef SQ_MODELS_JINJA_EVALUATOR_H
#define SQ_MODELS_JINJA_EVALUATOR_H

#include "models/jinja/builtins.h"
#include "models/jinja/syntax.h"

typedef struct jinja_scope {
  struct jinja_scope *outer;
  jinja_dict variables;
  size_t slots; // entries allocated, which a loop's scope keeps from one pass to the next
} jinja_scope;

// How statements ended.
typedef enum { JINJA_FINISHED, JINJA_BROKE, JINJA_CONTINUED } jinja_flow;

jinja_value sq_jinja_evaluate(jinja_run *run, jinja_scope *scope, const jinja_node *node);

// A scope inside `outer` for the SCOPE `node`.
jinja_scope *sq_jinja_open_scope(jinja_run *run, jinja_scope *outer, const jinja_node *node);
// Puts a scope back as it was when opened.
void sq_jinja_reset_scope(jinja_run *run, jinja_scope *scope, const jinja_node *node);
void sq_jinja_define(jinja_run *run, jinja_scope *scope, jinja_string name, jinja_value value);
void sq_jinja_assign(jinja_run *run, jinja_scope *scope, const jinja_node *target, jinja_value value);

// Runs a chain of statements.
jinja_flow sq_jinja_execute(jinja_run *run, jinja_scope *scope, const jinja_node *node, jinja_builder *out);
// Runs the body of the SCOPE `node` in a scope that was opened for it, and returns its output.
jinja_value sq_jinja_capture(jinja_run *run, jinja_scope *scope, const jinja_node *node);

jinja_flow sq_jinja_run_loop(jinja_run *run, jinja_scope *scope, const jinja_node *node, jinja_builder *out);
// `loop.name`; absent if there is none.
jinja_value sq_jinja_loop_attribute(jinja_run *run, jinja_value loop, jinja_string name);
// `loop(items)`, in a recursive loop.
jinja_value sq_jinja_call_loop(jinja_run *run, jinja_value loop, const jinja_arguments *arguments);

jinja_value sq_jinja_call_macro(jinja_run *run, jinja_value macro, const jinja_arguments *arguments);

#endif
