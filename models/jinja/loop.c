// `for` loops, and their `loop` variable.
#include "models/jinja/evaluator.h"

typedef struct jinja_loop {
  const jinja_node *node;
  jinja_scope *outer;
  jinja_scope *trial; // where the loop's condition is evaluated
  jinja_list source;
  size_t read;         // items of the source that were looked at
  jinja_list passed;   // those of them that the condition let through
  size_t index, depth; // both from 0
  jinja_value last_change;
} jinja_loop;

// Whether there is an item at `index`. The condition may depend on what the body does, so it runs as late as it can.
static bool reaches(jinja_run *run, jinja_loop *loop, size_t index) {
  const jinja_node *condition = loop->node->condition;
  while (loop->passed.count <= index && loop->read < loop->source.count) {
    const jinja_value item = loop->source.items[loop->read++];
    if (!condition) {
      loop->passed = (jinja_list){loop->source.items, loop->read};
      continue;
    }
    sq_jinja_assign(run, loop->trial, condition->target, item);
    if (sq_jinja_truth(sq_jinja_evaluate(run, loop->trial, condition->body))) sq_jinja_push(run, &loop->passed, item);
  }
  return index < loop->passed.count;
}

static jinja_flow iterate(jinja_run *run, jinja_loop *loop, jinja_value iterable, jinja_builder *out) {
  const jinja_node *node = loop->node;
  loop->source = sq_jinja_items(run, iterable);
  if (node->condition) loop->trial = sq_jinja_open_scope(run, loop->outer, node->condition);
  jinja_scope *scope = sq_jinja_open_scope(run, loop->outer, node->body);
  bool finished_a_pass = false; // which is what jinja2's `else` asks
  for (size_t index = 0; reaches(run, loop, index); index++) {
    run->line = node->line;
    sq_jinja_spend(run, JINJA_STEP_COST);
    loop->index = index;
    sq_jinja_reset_scope(run, scope, node->body);
    sq_jinja_define(run, scope, jinja_literal("loop"), (jinja_value){JINJA_LOOP, .loop = loop});
    sq_jinja_assign(run, scope, node->body->target, loop->passed.items[index]);
    const jinja_flow flow = sq_jinja_execute(run, scope, node->body->body, out);
    finished_a_pass |= flow == JINJA_FINISHED;
    if (flow == JINJA_BROKE) break;
  }
  if (iterable.kind == JINJA_GENERATOR && loop->read < loop->source.count)
    *iterable.list = (jinja_list){loop->source.items + loop->read, loop->source.count - loop->read};
  if (finished_a_pass || !node->otherwise) return JINJA_FINISHED;
  return sq_jinja_execute(run, sq_jinja_open_scope(run, loop->outer, node->otherwise), node->otherwise->body, out);
}

static jinja_loop *new_loop(jinja_run *run, const jinja_node *node, jinja_scope *outer, size_t depth) {
  jinja_loop *loop = JINJA_NEW(run, jinja_loop, 1);
  *loop = (jinja_loop){node, outer, .depth = depth};
  return loop;
}

jinja_flow sq_jinja_run_loop(jinja_run *run, jinja_scope *scope, const jinja_node *node, jinja_builder *out) {
  return iterate(run, new_loop(run, node, scope, 0), sq_jinja_evaluate(run, scope, node->subject), out);
}

jinja_value sq_jinja_call_loop(jinja_run *run, jinja_value loop, const jinja_arguments *arguments) {
  const jinja_loop *parent = loop.loop;
  if (!parent->node->recursive) sq_jinja_fail(run, "only a loop that is marked 'recursive' can be called");
  if (arguments->positional.count != 1 || arguments->named.count) sq_jinja_fail(run, "'loop' takes one argument");
  jinja_builder out = {0};
  iterate(run, new_loop(run, parent->node, parent->outer, parent->depth + 1), arguments->positional.items[0], &out);
  return jinja_text(jinja_built(&out));
}

static jinja_value cycle(jinja_run *run, const jinja_call *call) {
  const jinja_list choices = call->rest.positional;
  if (choices.count == 0) sq_jinja_fail(run, "'cycle' needs values");
  return choices.items[call->self.loop->index % choices.count];
}

static jinja_value changed(jinja_run *run, const jinja_call *call) {
  jinja_loop *loop = call->self.loop;
  const jinja_value before = loop->last_change;
  loop->last_change = sq_jinja_sequence(run, JINJA_TUPLE, call->rest.positional);
  return jinja_bool(!sq_jinja_equal(run, before, loop->last_change));
}

static const jinja_builtin methods[] = {
    {"cycle", cycle, .open_ended = true}, {"changed", changed, .open_ended = true}, {0}};

static int64_t length_of(jinja_run *run, jinja_loop *loop) {
  reaches(run, loop, SIZE_MAX);
  return (int64_t)loop->passed.count;
}

jinja_value sq_jinja_loop_attribute(jinja_run *run, jinja_value loop, jinja_string name) {
  jinja_loop *state = loop.loop;
  const int64_t index = (int64_t)state->index;
  if (jinja_is(name, "index0")) return jinja_int(index);
  if (jinja_is(name, "index")) return jinja_int(index + 1);
  if (jinja_is(name, "first")) return jinja_bool(index == 0);
  if (jinja_is(name, "last")) return jinja_bool(!reaches(run, state, state->index + 1));
  if (jinja_is(name, "length")) return jinja_int(length_of(run, state));
  if (jinja_is(name, "revindex")) return jinja_int(length_of(run, state) - index);
  if (jinja_is(name, "revindex0")) return jinja_int(length_of(run, state) - index - 1);
  if (jinja_is(name, "depth0")) return jinja_int((int64_t)state->depth);
  if (jinja_is(name, "depth")) return jinja_int((int64_t)state->depth + 1);
  if (jinja_is(name, "previtem") && index > 0) return state->passed.items[index - 1];
  if (jinja_is(name, "nextitem") && reaches(run, state, state->index + 1)) return state->passed.items[index + 1];
  return sq_jinja_bind(run, sq_jinja_find_row(run, methods, name), loop);
}
