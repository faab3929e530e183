// Finding a builtin, and matching arguments to its parameters.
#include "models/jinja/builtins.h"

const jinja_builtin *sq_jinja_find_row(jinja_run *run, const jinja_builtin *table, jinja_string name) {
  const jinja_builtin *row = table;
  while (row->name && !(name.size && row->name[0] == name.data[0] && jinja_is(name, row->name))) row++;
  sq_jinja_spend(run, 2 * (uint64_t)(row - table) * JINJA_BYTE_COST);
  return row->name ? row : NULL;
}

const jinja_builtin *sq_jinja_builtin(jinja_run *run, jinja_role role, jinja_string name) {
  if (role != JINJA_FILTER) return sq_jinja_find_row(run, role == JINJA_TEST ? sq_jinja_tests : sq_jinja_globals, name);
  const jinja_builtin *row = sq_jinja_find_row(run, sq_jinja_scalar_filters, name);
  return row ? row : sq_jinja_find_row(run, sq_jinja_sequence_filters, name);
}

const jinja_builtin *sq_jinja_require_builtin(jinja_run *run, jinja_role role, jinja_string name) {
  static const char *const roles[] = {[JINJA_FILTER] = "filter", [JINJA_TEST] = "test", [JINJA_GLOBAL] = "function"};
  const jinja_builtin *row = sq_jinja_builtin(run, role, name);
  if (!row) sq_jinja_fail(run, "there is no %s named '%.*s'", roles[role], JINJA_SHOW(name));
  return row;
}

jinja_value sq_jinja_bind(jinja_run *run, const jinja_builtin *method, jinja_value self) {
  if (!method) return jinja_absent();
  if (method->mutates) return (jinja_value){JINJA_UNDEFINED, .forbidden = true, .string = jinja_literal(method->name)};
  jinja_value *kept = JINJA_NEW(run, jinja_value, 1);
  *kept = self;
  return (jinja_value){JINJA_FUNCTION, .function = method, .self = kept};
}

static void match_arguments(jinja_run *run, const jinja_builtin *builtin, const jinja_arguments *arguments,
                            jinja_value *args) {
  size_t count = 0;
  while (count < JINJA_MAX_PARAMETERS && builtin->parameters[count]) count++;
  if (arguments->positional.count > count) sq_jinja_fail(run, "'%s' takes at most %zu arguments", builtin->name, count);
  for (size_t i = 0; i < arguments->positional.count; i++) args[i] = arguments->positional.items[i];
  for (size_t i = 0; i < arguments->named.count; i++) {
    const jinja_entry entry = arguments->named.entries[i];
    size_t index = arguments->positional.count;
    while (index < count && !jinja_is(entry.key.string, builtin->parameters[index])) index++;
    if (index == count)
      sq_jinja_fail(run, "'%s' takes no argument '%.*s' here", builtin->name, JINJA_SHOW(entry.key.string));
    args[index] = entry.value;
  }
  for (int i = 0; i < builtin->required; i++)
    if (args[i].kind == JINJA_ABSENT)
      sq_jinja_fail(run, "'%s' needs the argument '%s'", builtin->name, builtin->parameters[i]);
}

jinja_value sq_jinja_invoke(jinja_run *run, const jinja_builtin *builtin, jinja_value self,
                            const jinja_arguments *arguments) {
  if (!builtin->function) sq_jinja_refuse(run, "'%s' is not supported", builtin->name);
  jinja_call call = {self, .rest = *arguments, .variant = builtin->variant};
  if (!builtin->open_ended) match_arguments(run, builtin, arguments, call.args);
  sq_jinja_enter(run);
  const jinja_value result = builtin->function(run, &call);
  jinja_leave(run);
  return result;
}
