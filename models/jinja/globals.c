// The functions that every template can call: jinja2's, and the two that transformers adds.
#include "models/jinja/builtins.h"
#include "models/jinja/print.h"

#include <time.h>

enum { MAX_RANGE = 100000 }; // as in jinja2's sandbox

static jinja_value range(jinja_run *run, const jinja_call *call) {
  const bool only_stop = call->args[1].kind == JINJA_ABSENT;
  const int64_t stop = sq_jinja_as_integer(run, call->args[only_stop ? 0 : 1]);
  const int64_t step = sq_jinja_as_integer(run, jinja_or(call->args[2], jinja_int(1)));
  const int64_t start = only_stop ? 0 : sq_jinja_as_integer(run, call->args[0]);
  if (step == 0) sq_jinja_fail(run, "the step of a range is zero");
  size_t count = 0;
  for (int64_t next = start; step > 0 ? next < stop : next > stop;) {
    if (++count > MAX_RANGE) sq_jinja_fail(run, "a range has more than %d items", MAX_RANGE);
    if (__builtin_add_overflow(next, step, &next)) break;
  }
  const jinja_list list = {JINJA_NEW(run, jinja_value, count), count};
  for (size_t i = 0; i < count; i++) list.items[i] = jinja_int(i ? list.items[i - 1].integer + step : start);
  return sq_jinja_sequence(run, JINJA_RANGE, list);
}

// `dict` and `namespace` take a dictionary or pairs, and then keywords.
static jinja_value make_mapping(jinja_run *run, const jinja_call *call) {
  const jinja_list positional = call->rest.positional;
  if (positional.count > 1) sq_jinja_fail(run, "expected at most one argument without a name");
  jinja_dict dict = {0};
  if (positional.count) {
    const jinja_value source = positional.items[0];
    sq_jinja_require_defined(run, source);
    const jinja_list pairs =
        source.kind == JINJA_DICT ? sq_jinja_pairs(run, *source.dict) : sq_jinja_items(run, source);
    for (size_t i = 0; i < pairs.count; i++) {
      const jinja_list pair = sq_jinja_items(run, pairs.items[i]);
      if (pair.count != 2) sq_jinja_fail(run, "expected a key and a value, found %zu items", pair.count);
      sq_jinja_set(run, &dict, pair.items[0], pair.items[1]);
    }
  }
  for (size_t i = 0; i < call->rest.named.count; i++)
    sq_jinja_set(run, &dict, call->rest.named.entries[i].key, call->rest.named.entries[i].value);
  return sq_jinja_mapping(run, (jinja_kind)call->variant, dict);
}

// The state is a list of what this call gives and what all later ones give.
static jinja_value next_separator(jinja_run *run, const jinja_call *call) {
  (void)run;
  jinja_value *state = call->self.list->items;
  const jinja_value separator = state[0];
  state[0] = state[1];
  return separator;
}

static jinja_value joiner(jinja_run *run, const jinja_call *call) {
  static const jinja_builtin next = {"joiner", next_separator};
  jinja_list state = {0};
  sq_jinja_push(run, &state, jinja_text(jinja_literal("")));
  sq_jinja_push(run, &state, jinja_or(call->args[0], jinja_text(jinja_literal(", "))));
  return sq_jinja_bind(run, &next, sq_jinja_sequence(run, JINJA_LIST, state));
}

static jinja_value raise_exception(jinja_run *run, const jinja_call *call) {
  const jinja_string message = sq_jinja_str(run, call->args[0]);
  sq_jinja_fail(run, "%.*s", JINJA_SHOW(message));
}

// Formats a directive at a time, since Python differs from C on a few, and the text between them keeps its origin.
static jinja_value strftime_now(jinja_run *run, const jinja_call *call) {
  struct timespec now;
  struct tm local;
  if (clock_gettime(CLOCK_REALTIME, &now) != 0 || !localtime_r(&now.tv_sec, &local))
    sq_jinja_fail(run, "cannot read the clock");
  const jinja_string format = sq_jinja_as_string(run, call->args[0]);
  const char *text = sq_jinja_terminated(run, format);
  jinja_builder out = {0};
  for (size_t start = 0, end; text[start]; start = end) {
    end = start + (text[start] == '%' ? 1 + strspn(text + start + 1, "-_0^#EO") : strcspn(text + start, "%"));
    if (text[start] != '%' || !text[end]) {
      sq_jinja_append(run, &out, jinja_part(format, start, end));
      continue;
    }
    if (text[end] != '%' && (text[end] < 'A' || text[end] > 'z'))
      sq_jinja_refuse(run, "the date format is not supported at '%.20s'", text + start);
    const jinja_string directive = jinja_part(format, start, ++end);
    const bool foreign = directive.foreign && memchr(directive.foreign, 1, directive.size);
    char field[128];
    sq_jinja_spend(run, JINJA_LIBC_COST);
    if (jinja_is(directive, "%f"))
      sq_jinja_append_format(run, &out, foreign, "%06ld", now.tv_nsec / 1000);
    else if (!jinja_is(directive, "%z") && !jinja_is(directive, "%Z")) // Python's local time has no zone
      sq_jinja_append_bytes(run, &out, field,
                            strftime(field, sizeof field, sq_jinja_terminated(run, directive), &local), foreign);
  }
  return jinja_text(jinja_built(&out));
}

const jinja_builtin sq_jinja_globals[] = {
    {"range", range, {"start", "stop", "step"}, 1},
    {"dict", make_mapping, .variant = JINJA_DICT, .open_ended = true},
    {"namespace", make_mapping, .variant = JINJA_NAMESPACE, .open_ended = true},
    {"joiner", joiner, {"sep"}},
    {"raise_exception", raise_exception, {"message"}, 1},
    {"strftime_now", strftime_now, {"format"}, 1},
    {"cycler"},
    {"lipsum"},
    {0},
};
