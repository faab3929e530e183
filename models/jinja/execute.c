// Scopes, assignment, statements and macros.
#include "models/jinja/evaluator.h"
#include "models/jinja/print.h"

jinja_scope *sq_jinja_open_scope(jinja_run *run, jinja_scope *outer, const jinja_node *node) {
  jinja_scope *scope = JINJA_NEW(run, jinja_scope, 1);
  scope->outer = outer;
  sq_jinja_reset_scope(run, scope, node);
  return scope;
}

void sq_jinja_reset_scope(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
  scope->variables.count = 0;
  for (const jinja_node *hidden = node->operands; hidden; hidden = hidden->next)
    sq_jinja_define(run, scope, hidden->name, jinja_undefined(hidden->name));
}

void sq_jinja_define(jinja_run *run, jinja_scope *scope, jinja_string name, jinja_value value) {
  jinja_dict *variables = &scope->variables;
  jinja_value *known = sq_jinja_get(run, variables, jinja_text(name));
  if (known) {
    *known = value;
  } else if (variables->count < scope->slots) {
    variables->entries[variables->count++] = (jinja_entry){jinja_text(name), value};
  } else {
    sq_jinja_add(run, variables, jinja_text(name), value);
    scope->slots++;
  }
}

static void unpack(jinja_run *run, jinja_scope *scope, const jinja_node *targets, jinja_list values) {
  size_t count = 0;
  for (const jinja_node *target = targets; target; target = target->next) count++;
  if (count != values.count) sq_jinja_fail(run, "cannot unpack %zu values into %zu names", values.count, count);
  for (size_t i = 0; targets; targets = targets->next) sq_jinja_assign(run, scope, targets, values.items[i++]);
}

void sq_jinja_assign(jinja_run *run, jinja_scope *scope, const jinja_node *target, jinja_value value) {
  sq_jinja_enter(run);
  if (target->kind == JINJA_NODE_NAME) {
    sq_jinja_define(run, scope, target->name, value);
  } else if (target->kind == JINJA_NODE_TUPLE) {
    unpack(run, scope, target->operands, sq_jinja_items(run, value));
  } else {
    const jinja_value object = sq_jinja_evaluate(run, scope, target->subject);
    if (object.kind != JINJA_NAMESPACE) sq_jinja_expected(run, "a namespace", object);
    sq_jinja_set(run, object.dict, jinja_text(target->name), value);
  }
  jinja_leave(run);
}

static jinja_flow execute_with(jinja_run *run, jinja_scope *scope, const jinja_node *node, jinja_builder *out) {
  jinja_scope *inner = sq_jinja_open_scope(run, scope, node->body);
  const jinja_node *target = node->body->target;
  for (const jinja_node *value = node->operands; value; value = value->next, target = target->next)
    sq_jinja_assign(run, inner, target, sq_jinja_evaluate(run, scope, value));
  return sq_jinja_execute(run, inner, node->body->body, out);
}

static jinja_flow execute_one(jinja_run *run, jinja_scope *scope, const jinja_node *node, jinja_builder *out) {
  switch (node->kind) {
  case JINJA_NODE_IF: {
    const bool holds = sq_jinja_truth(sq_jinja_evaluate(run, scope, node->condition));
    return sq_jinja_execute(run, scope, holds ? node->body : node->otherwise, out);
  }
  case JINJA_NODE_FOR: return sq_jinja_run_loop(run, scope, node, out);
  case JINJA_NODE_WITH: return execute_with(run, scope, node, out);
  case JINJA_NODE_BREAK: return JINJA_BROKE;
  case JINJA_NODE_CONTINUE: return JINJA_CONTINUED;
  case JINJA_NODE_SET:
    sq_jinja_assign(run, scope, node->target, sq_jinja_evaluate(run, scope, node->subject));
    return JINJA_FINISHED;
  default:
    sq_jinja_append(run, out, sq_jinja_str(run, sq_jinja_evaluate(run, scope, node->subject)));
    return JINJA_FINISHED;
  }
}

jinja_flow sq_jinja_execute(jinja_run *run, jinja_scope *scope, const jinja_node *node, jinja_builder *out) {
  jinja_flow flow = JINJA_FINISHED;
  sq_jinja_enter(run);
  for (; node && flow == JINJA_FINISHED; node = node->next) {
    run->line = node->line;
    flow = execute_one(run, scope, node, out);
  }
  jinja_leave(run);
  return flow;
}

jinja_value sq_jinja_capture(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
  jinja_builder out = {0};
  sq_jinja_execute(run, scope, node->body, &out);
  return jinja_text(jinja_built(&out));
}

// Binds what a call has beyond the macro's parameters, of which the first `filled` went by position.
static void bind_extras(jinja_run *run, jinja_scope *scope, const jinja_node *macro, const jinja_arguments *arguments,
                        size_t filled) {
  const jinja_list positional = arguments->positional;
  jinja_list varargs = {0};
  for (size_t i = filled; i < positional.count; i++) sq_jinja_push(run, &varargs, positional.items[i]);
  if (macro->extras & JINJA_TAKES_VARARGS)
    sq_jinja_define(run, scope, jinja_literal("varargs"), sq_jinja_sequence(run, JINJA_TUPLE, varargs));
  else if (varargs.count)
    sq_jinja_fail(run, "'%.*s' takes at most %zu arguments", JINJA_SHOW(macro->name), filled);

  const jinja_string caller = jinja_literal("caller");
  if (macro->extras & JINJA_TAKES_CALLER) sq_jinja_define(run, scope, caller, jinja_undefined(caller));
  jinja_dict kwargs = {0};
  for (size_t i = 0; i < arguments->named.count; i++) {
    const jinja_entry entry = arguments->named.entries[i];
    bool taken = macro->extras & JINJA_TAKES_CALLER && jinja_same(entry.key.string, caller);
    size_t index = 0;
    for (const jinja_node *parameter = macro->body->target; parameter; parameter = parameter->next) {
      sq_jinja_spend(run, JINJA_ITEM_COST);
      taken |= index++ >= filled && jinja_same(entry.key.string, parameter->name);
    }
    if (taken)
      sq_jinja_define(run, scope, entry.key.string, entry.value);
    else if (macro->extras & JINJA_TAKES_KWARGS)
      sq_jinja_add(run, &kwargs, entry.key, entry.value);
    else
      sq_jinja_fail(run, "'%.*s' takes no argument '%.*s' here", JINJA_SHOW(macro->name), JINJA_SHOW(entry.key.string));
  }
  if (macro->extras & JINJA_TAKES_KWARGS)
    sq_jinja_define(run, scope, jinja_literal("kwargs"), sq_jinja_mapping(run, JINJA_DICT, kwargs));
}

jinja_value sq_jinja_call_macro(jinja_run *run, jinja_value macro, const jinja_arguments *arguments) {
  const jinja_node *body = macro.macro->body, *parameter = body->target;
  jinja_scope *scope = sq_jinja_open_scope(run, macro.closure, body);
  size_t filled = 0;
  for (; parameter && filled < arguments->positional.count; parameter = parameter->next)
    sq_jinja_define(run, scope, parameter->name, arguments->positional.items[filled++]);
  for (const jinja_node *rest = parameter; rest; rest = rest->next)
    sq_jinja_define(run, scope, rest->name, jinja_undefined(rest->name));
  bind_extras(run, scope, macro.macro, arguments, filled);
  // Defaults come last, since they may use the other arguments.
  for (; parameter; parameter = parameter->next)
    if (parameter->subject && !sq_jinja_get(run, &arguments->named, jinja_text(parameter->name)))
      sq_jinja_define(run, scope, parameter->name, sq_jinja_evaluate(run, scope, parameter->subject));
  return sq_jinja_capture(run, scope, body);
}
