// The values of expressions.
#include "models/jinja/evaluator.h"

static jinja_value look_up(jinja_run *run, const jinja_scope *scope, jinja_string name) {
  for (; scope; scope = scope->outer) {
    sq_jinja_spend(run, JINJA_ITEM_COST);
    const jinja_value *found = sq_jinja_get(run, &scope->variables, jinja_text(name));
    if (found) return *found;
  }
  const jinja_builtin *global = sq_jinja_builtin(run, JINJA_GLOBAL, name);
  return global ? (jinja_value){JINJA_FUNCTION, .function = global} : jinja_undefined(name);
}

static void add_keyword(jinja_run *run, jinja_dict *named, jinja_value key, jinja_value value) {
  const jinja_string name = sq_jinja_as_string(run, key);
  if (sq_jinja_get(run, named, key)) sq_jinja_fail(run, "the argument '%.*s' is given twice", JINJA_SHOW(name));
  sq_jinja_add(run, named, key, value);
}

static jinja_arguments evaluate_operands(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
  jinja_arguments arguments = {0};
  for (const jinja_node *operand = node->operands; operand; operand = operand->next) {
    const bool wrapped = operand->kind >= JINJA_NODE_KEYWORD;
    const jinja_value value = sq_jinja_evaluate(run, scope, wrapped ? operand->subject : operand);
    if (operand->kind == JINJA_NODE_KEYWORD) {
      add_keyword(run, &arguments.named, jinja_text(operand->name), value);
    } else if (operand->kind == JINJA_NODE_SPREAD) {
      const jinja_list list = sq_jinja_items(run, value);
      for (size_t i = 0; i < list.count; i++) sq_jinja_push(run, &arguments.positional, list.items[i]);
    } else if (operand->kind == JINJA_NODE_SPREAD_NAMED) {
      if (value.kind != JINJA_DICT) sq_jinja_expected(run, "a dictionary", value);
      for (size_t i = 0; i < value.dict->count; i++)
        add_keyword(run, &arguments.named, value.dict->entries[i].key, value.dict->entries[i].value);
    } else {
      sq_jinja_push(run, &arguments.positional, value);
    }
  }
  return arguments;
}

static jinja_value make_dict(jinja_run *run, jinja_list keys_and_values) {
  jinja_dict dict = {0};
  for (size_t i = 0; i < keys_and_values.count; i += 2)
    sq_jinja_set(run, &dict, keys_and_values.items[i], keys_and_values.items[i + 1]);
  return sq_jinja_mapping(run, JINJA_DICT, dict);
}

static jinja_value call(jinja_run *run, jinja_value callee, const jinja_arguments *arguments) {
  if (callee.kind == JINJA_MACRO) return sq_jinja_call_macro(run, callee, arguments);
  if (callee.kind == JINJA_LOOP) return sq_jinja_call_loop(run, callee, arguments);
  if (callee.kind != JINJA_FUNCTION) sq_jinja_expected(run, "something to call", callee);
  return sq_jinja_invoke(run, callee.function, callee.self ? *callee.self : jinja_absent(), arguments);
}

// The kinds of node that evaluate a list of operands.
static jinja_value apply(jinja_run *run, jinja_scope *scope, const jinja_node *node, jinja_value subject) {
  const jinja_arguments arguments = evaluate_operands(run, scope, node);
  const jinja_list list = arguments.positional;
  switch (node->kind) {
  case JINJA_NODE_LIST: return sq_jinja_sequence(run, JINJA_LIST, list);
  case JINJA_NODE_TUPLE: return sq_jinja_sequence(run, JINJA_TUPLE, list);
  case JINJA_NODE_DICT: return make_dict(run, list);
  case JINJA_NODE_CALL: return call(run, subject, &arguments);
  default: break;
  }
  const jinja_role role = node->kind == JINJA_NODE_FILTER ? JINJA_FILTER : JINJA_TEST;
  const jinja_builtin *builtin = node->builtin ? node->builtin : sq_jinja_require_builtin(run, role, node->name);
  return sq_jinja_invoke(run, builtin, subject, &arguments);
}

static jinja_value slice(jinja_run *run, jinja_scope *scope, const jinja_node *bounds, jinja_value subject) {
  const jinja_value start = sq_jinja_evaluate(run, scope, bounds), stop = sq_jinja_evaluate(run, scope, bounds->next);
  return sq_jinja_slice(run, subject, start, stop, sq_jinja_evaluate(run, scope, bounds->next->next));
}

static bool relations_hold(jinja_run *run, jinja_scope *scope, const jinja_node *relation, jinja_value left) {
  for (; relation; relation = relation->next) {
    const jinja_value right = sq_jinja_evaluate(run, scope, relation->subject);
    if (!sq_jinja_operate(run, relation->operation, left, right).integer) return false;
    left = right;
  }
  return true;
}

static jinja_value apply_sign(jinja_run *run, jinja_operator sign, jinja_value number) {
  const jinja_value negated = sq_jinja_negate(run, number);
  return sign == JINJA_SUBTRACT ? negated : sq_jinja_negate(run, negated);
}

static jinja_value value_of(jinja_run *run, jinja_scope *scope, const jinja_node *node, jinja_value subject) {
  switch (node->kind) {
  case JINJA_NODE_CONSTANT: return node->constant;
  case JINJA_NODE_NAME: return look_up(run, scope, node->name);
  case JINJA_NODE_ATTRIBUTE: return sq_jinja_attribute(run, subject, node->name);
  case JINJA_NODE_ITEM: return sq_jinja_item(run, subject, sq_jinja_evaluate(run, scope, node->operands));
  case JINJA_NODE_SLICE: return slice(run, scope, node->operands, subject);
  case JINJA_NODE_NOT: return jinja_bool(!sq_jinja_truth(subject));
  case JINJA_NODE_SIGN: return apply_sign(run, node->operation, subject);
  case JINJA_NODE_AND: return sq_jinja_truth(subject) ? sq_jinja_evaluate(run, scope, node->operands) : subject;
  case JINJA_NODE_OR: return sq_jinja_truth(subject) ? subject : sq_jinja_evaluate(run, scope, node->operands);
  case JINJA_NODE_BINARY:
    return sq_jinja_operate(run, node->operation, subject, sq_jinja_evaluate(run, scope, node->operands));
  case JINJA_NODE_COMPARE: return jinja_bool(relations_hold(run, scope, node->operands, subject));
  case JINJA_NODE_CHOICE: {
    const bool holds = sq_jinja_truth(sq_jinja_evaluate(run, scope, node->condition));
    return sq_jinja_evaluate(run, scope, holds ? node->body : node->otherwise);
  }
  case JINJA_NODE_CAPTURE: return sq_jinja_capture(run, sq_jinja_open_scope(run, scope, node->body), node->body);
  case JINJA_NODE_MACRO: return (jinja_value){JINJA_MACRO, .macro = node, .closure = scope};
  default: return apply(run, scope, node, subject);
  }
}

jinja_value sq_jinja_evaluate(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
  const int outer_line = run->line;
  run->line = node->line;
  sq_jinja_enter(run);
  const jinja_value subject = node->subject ? sq_jinja_evaluate(run, scope, node->subject) : jinja_absent();
  const jinja_value value = value_of(run, scope, node, subject);
  jinja_leave(run);
  run->line = outer_line;
  return value;
}
