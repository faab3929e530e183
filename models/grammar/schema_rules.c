// Schemas to rules. A rule stands for a list of nodes that must all hold, so allOf and $ref only lengthen the list, and
// anyOf makes a list for each branch.
#include "base/numbers.h"
#include "base/plain.h"
#include "models/grammar/schema.h"
#include "models/json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INDENT = 40, MAX_TASKS = 50000, MAX_COUNTED_MEMBERS = 100000 };

typedef struct {
  sq_schemas nodes; // with all that their `all` fields reach
  sq_rule rule;
} task;

typedef struct {
  sq_terms *terms;
  sq_draft *draft;
  task **tasks; // each is written in its turn
  size_t task_count, visit;
  sq_names by_nodes;
  sq_rule space, comma, colon; // the last two with the space after them
} writer;

static void add_node(writer *w, sq_schemas *list, sq_schema *node) {
  if (!node || node->visit == w->visit || !sq_terms_spend(w->terms, 1)) return;
  node->visit = w->visit;
  SQ_DRAFT_PUSH(w->draft, list->at, list->count, node);
  for (size_t i = 0; i < node->all.count; i++) add_node(w, list, node->all.at[i]);
}

// Leaves the nodes of the result marked with the present visit.
static sq_schemas expand(writer *w, sq_schemas given, sq_schema *another) {
  sq_schemas nodes = {0};
  w->visit++;
  for (size_t i = 0; i < given.count; i++) add_node(w, &nodes, given.at[i]);
  add_node(w, &nodes, another);
  return nodes;
}

static sq_rule rule_for(writer *w, sq_schemas given, sq_schema *another) {
  const sq_schemas nodes = expand(w, given, another);
  sq_terms_spend(w->terms, 4 * nodes.count);
  sq_text key = {0};
  sq_text_append(&key, ":", 1);
  for (size_t i = 0; i < nodes.count; i++) sq_text_format(&key, "%zx ", nodes.at[i]->id);
  sq_draft_fail(w->draft, sq_text_status(&key));
  task *found = w->draft->status ? NULL : sq_names_find(&w->by_nodes, key.data);
  if (!found && (found = sq_draft_alloc(w->draft, 1, sizeof *found))) {
    *found = (task){nodes, sq_draft_rule_new(w->draft)};
    SQ_DRAFT_PUSH(w->draft, w->tasks, w->task_count, found);
    const char *kept = sq_arena_copy(&w->draft->arena, key.data, key.size);
    if (!kept || !sq_names_add(&w->by_nodes, &w->draft->arena, kept, found))
      sq_draft_fail(w->draft, sq_out_of_memory());
    if (w->task_count > MAX_TASKS)
      sq_draft_fail(w->draft, sq_fail(SQUALL_UNSUPPORTED, "there are too many combinations to enforce"));
  }
  sq_text_free(&key);
  return found ? found->rule : SQ_NO_RULE;
}

static void narrow(sq_count_range *range, sq_count_range by) {
  *range = (sq_count_range){(uint32_t)sq_max(range->min, by.min), (uint32_t)sq_min(range->max, by.max)};
}

// What remains of a range after `done`, which is at most its maximum.
static sq_count_range remaining(sq_count_range range, size_t done) {
  return (sq_count_range){range.min > done ? range.min - (uint32_t)done : 0,
                          range.max == SQ_UNBOUNDED ? range.max : range.max - (uint32_t)done};
}

// ---- Given values

static void put_scalar(writer *w, sq_rule rule, const json_t *value) {
  const int digits = sq_digits_needed(json_real_value(value), false);
  char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
  if (text)
    sq_draft_put_text(w->draft, rule, sq_span_of(text));
  else
    sq_draft_fail(w->draft, sq_out_of_memory());
  free(text);
}

static void put_call(writer *w, sq_rule rule, sq_rule callee) { sq_draft_put(w->draft, rule, sq_call(callee, 1, 1)); }

static void put_key(writer *w, sq_rule rule, const char *name) {
  json_t *key = json_string(name);
  put_scalar(w, rule, key);
  json_decref(key);
  put_call(w, rule, w->colon);
}

static void put_value(writer *w, sq_rule rule, json_t *value) {
  if (!json_is_object(value) && !json_is_array(value)) {
    put_scalar(w, rule, value);
    return;
  }
  sq_draft_put_text(w->draft, rule, sq_span_of(json_is_object(value) ? "{" : "["));
  size_t index = 0;
  const char *name;
  json_t *part;
  json_array_foreach(value, index, part) {
    put_call(w, rule, index ? w->comma : w->space);
    put_value(w, rule, part);
  }
  json_object_foreach(value, name, part) {
    put_call(w, rule, index++ ? w->comma : w->space);
    put_key(w, rule, name);
    put_value(w, rule, part);
  }
  put_call(w, rule, w->space);
  sq_draft_put_text(w->draft, rule, sq_span_of(json_is_object(value) ? "}" : "]"));
}

typedef struct {
  json_t **at;
  size_t count;
} value_list;

// The values of an enum or a const that satisfy all the nodes. False if the nodes list none.
static bool list_values(writer *w, sq_schemas nodes, value_list *values) {
  const sq_schema *lister = NULL;
  for (size_t i = 0; i < nodes.count; i++)
    if (nodes.at[i]->constant || (nodes.at[i]->values && !lister)) lister = nodes.at[i];
  if (!lister) return false;
  sq_schema besides = *lister; // searching its own list for each value would take quadratic time
  if (!lister->constant) besides.values = NULL;
  for (size_t i = 0; i < (lister->constant ? 1 : json_array_size(lister->values)); i++) {
    json_t *value = lister->constant ? lister->constant : json_array_get(lister->values, i);
    size_t k = 0;
    while (k < nodes.count && sq_schema_accepts(w->terms, nodes.at[k] == lister ? &besides : nodes.at[k], value)) k++;
    if (k == nodes.count) SQ_DRAFT_PUSH(w->draft, values->at, values->count, value);
  }
  return true;
}

// ---- Lists between brackets

typedef struct {
  sq_rule rule;
  bool required;
} member;

// Members come in their order, at most once each, and then any number of extras.
typedef struct {
  member *at;
  size_t count;
  sq_rule extra;
  sq_count_range total;
} member_list;

// `rule` as the members from the one at `index` on, `count` of them.
static sq_rule repeated_members(writer *w, sq_rule rule, size_t index, sq_count_range count) {
  const sq_rule members = sq_draft_rule_new(w->draft);
  if (!count.min) sq_draft_add(w->draft, members, "");
  if (!count.max || !rule) return members;
  const sq_rule later = sq_draft_rule_new(w->draft);
  sq_draft_add(w->draft, later, "@@", w->comma, rule);
  count = remaining(count, 1);
  sq_draft_add(w->draft, members, "@@@", index ? w->comma : w->space, rule,
               sq_draft_repeat(w->draft, later, count.min, count.max));
  return members;
}

// Works from the last member to the first. rest[n] is what may follow if n members came before, as far as n matters.
static sq_rule members_rule(writer *w, const member_list *list) {
  const sq_count_range total = list->total;
  const bool limited = total.max < list->count || (list->extra && total.max != SQ_UNBOUNDED);
  const size_t top = (size_t)sq_min((int64_t)list->count, limited ? total.max : sq_max(total.min, 1));
  if (top > 1 && top * list->count > MAX_COUNTED_MEMBERS)
    sq_draft_fail(w->draft, sq_fail(SQUALL_UNSUPPORTED, "there are too many members to count"));
  sq_rule *rest = sq_draft_alloc(w->draft, top + 1, sizeof *rest);
  if (!rest || total.min > total.max) return SQ_NO_RULE;
  // Extras may repeat a key, so only one of them counts towards the minimum.
  for (size_t n = 0; n <= top; n++)
    if (total.min <= n + 1) rest[n] = repeated_members(w, list->extra, n, remaining(total, n));
  for (size_t i = list->count; i--;)
    for (size_t n = 0; n <= top && n <= i; n++) {
      const sq_rule from_here = sq_draft_rule_new(w->draft);
      if (n < top || !limited)
        sq_draft_add(w->draft, from_here, "@@@", n ? w->comma : w->space, list->at[i].rule, rest[n + (n < top)]);
      if (!list->at[i].required) sq_draft_add(w->draft, from_here, "@", rest[n]);
      rest[n] = from_here;
    }
  return rest[0];
}

// ---- Arrays

static sq_schemas item_nodes(writer *w, sq_schemas nodes, size_t index) {
  sq_schemas found = {0};
  for (size_t i = 0; i < nodes.count; i++)
    SQ_DRAFT_PUSH(w->draft, found.at, found.count, sq_schema_of_item(nodes.at[i], index));
  return found;
}

// Items that come from a list are unique if they keep its order.
static sq_rule unique_items(writer *w, sq_schemas nodes, size_t prefix, sq_count_range count) {
  value_list values = {0};
  if (prefix || !list_values(w, expand(w, item_nodes(w, nodes, 0), NULL), &values))
    sq_draft_fail(w->draft, sq_fail(SQUALL_UNSUPPORTED, "'uniqueItems' can be enforced only for the items of an enum"));
  member_list list = {.total = count};
  for (size_t i = 0; i < values.count && !w->draft->status; i++) {
    size_t first = 0;
    while (!sq_json_same(w->terms, values.at[first], values.at[i])) first++;
    if (first < i) continue;
    const member item = {sq_draft_rule_new(w->draft)};
    put_value(w, item.rule, values.at[i]);
    sq_draft_add(w->draft, item.rule, "");
    SQ_DRAFT_PUSH(w->draft, list.at, list.count, item);
  }
  return members_rule(w, &list);
}

static sq_rule items_rule(writer *w, sq_schemas nodes) {
  sq_count_range count = {0, SQ_UNBOUNDED};
  size_t prefix = 0;
  bool unique = false;
  for (size_t i = 0; i < nodes.count; i++) {
    narrow(&count, nodes.at[i]->item_count);
    if (nodes.at[i]->prefix.count > prefix) prefix = nodes.at[i]->prefix.count;
    unique |= nodes.at[i]->unique;
  }
  if (count.min > count.max) return SQ_NO_RULE;
  if (unique && count.max > 1) return unique_items(w, nodes, prefix, count);
  if (prefix > count.max) prefix = count.max;
  sq_rule rest = repeated_members(w, rule_for(w, item_nodes(w, nodes, prefix), NULL), prefix, remaining(count, prefix));
  for (size_t i = prefix; i--;) {
    const sq_rule from_here = sq_draft_rule_new(w->draft);
    if (i >= count.min) sq_draft_add(w->draft, from_here, "");
    sq_draft_add(w->draft, from_here, "@@@", i ? w->comma : w->space, rule_for(w, item_nodes(w, nodes, i), NULL), rest);
    rest = from_here;
  }
  return rest;
}

// ---- Objects

// An object with the names that the nodes declare, list or require, in order. A value says whether one is required.
static json_t *list_names(writer *w, sq_schemas nodes) {
  json_t *names = json_object(), *value;
  const char *name;
  size_t index;
  int failures = !names;
  value_list listed = {0};
  for (size_t i = 0; i < nodes.count; i++) list_values(w, expand(w, (sq_schemas){0}, nodes.at[i]->names), &listed);
  for (size_t i = 0; i < listed.count; i++)
    if (json_is_string(listed.at[i])) failures |= json_object_set(names, json_string_value(listed.at[i]), json_false());
  for (size_t i = 0; i < nodes.count; i++)
    json_object_foreach(nodes.at[i]->properties, name, value) failures |= json_object_set(names, name, json_false());
  for (size_t i = 0; i < nodes.count; i++)
    json_array_foreach(nodes.at[i]->required, index, value) failures |=
        json_object_set(names, json_string_value(value), json_true());
  if (!failures) return names;
  json_decref(names);
  return NULL;
}

// Adds the properties whose keys match `pattern` and no other of the nodes', or none of them if it is NULL.
static void add_extra(writer *w, sq_rule extra, sq_schemas nodes, sq_term *keys, sq_term *pattern) {
  sq_terms *t = w->terms;
  sq_schemas found = {0};
  for (size_t i = 0; i < nodes.count; i++) {
    const sq_schema *node = nodes.at[i];
    const size_t before = found.count;
    for (size_t k = 0; k < node->pattern_count; k++) {
      sq_term *names = node->patterns[k].names;
      keys = sq_term_and(t, keys, names == pattern ? names : sq_term_not(t, names));
      if (names == pattern) SQ_DRAFT_PUSH(w->draft, found.at, found.count, node->patterns[k].schema);
    }
    if (found.count == before) SQ_DRAFT_PUSH(w->draft, found.at, found.count, node->additional);
  }
  const sq_rule value = rule_for(w, found, NULL);
  sq_draft_add(w->draft, extra, "\"@\"@@", sq_term_rule(t, keys), w->colon, value);
}

// The rule for a property that is not among `names`, or SQ_NO_RULE. Where a schema names properties or patterns, it
// gets others only if it asks for them, or `needs` them.
static sq_rule extra_rule(writer *w, sq_schemas nodes, json_t *names, sq_term *keys, bool needs) {
  bool declares = false, asks = needs, forbids = false, patterned = false;
  for (size_t i = 0; i < nodes.count; i++) {
    const sq_schema *node = nodes.at[i];
    declares |= node->properties || node->pattern_count;
    patterned |= node->pattern_count > 0;
    asks |= node->additional != NULL;
    forbids |= node->additional && !node->additional->types;
  }
  const bool open = (asks || !declares) && !forbids;
  sq_term **taken = open || patterned ? sq_draft_alloc(w->draft, json_object_size(names), sizeof *taken) : NULL;
  if (!taken) return SQ_NO_RULE;
  size_t count = 0;
  for (void *entry = json_object_iter(names); entry; entry = json_object_iter_next(names, entry))
    taken[count++] = sq_term_text(w->terms, sq_span_of(json_object_iter_key(entry)));
  keys = sq_term_and(w->terms, keys, sq_term_not(w->terms, sq_term_join(w->terms, SQ_TERM_OR, taken, count)));

  const sq_rule extra = sq_draft_rule_new(w->draft);
  if (open) add_extra(w, extra, nodes, keys, NULL);
  for (size_t i = 0; i < nodes.count; i++)
    for (size_t k = 0; k < nodes.at[i]->pattern_count && !w->draft->status; k++)
      add_extra(w, extra, nodes, keys, nodes.at[i]->patterns[k].names);
  return extra;
}

static sq_rule properties_rule(writer *w, sq_schemas nodes) {
  member_list list = {.total = {0, SQ_UNBOUNDED}};
  sq_term *keys = w->terms->all;
  for (size_t i = 0; i < nodes.count; i++) {
    narrow(&list.total, nodes.at[i]->property_count);
    keys = sq_term_and(w->terms, keys, sq_schema_strings(w->terms, nodes.at[i]->names));
  }
  json_t *names = list_names(w, nodes), *required;
  if (!names) sq_draft_fail(w->draft, sq_out_of_memory());
  const char *name;
  json_object_foreach(names, name, required) {
    const member property = {sq_draft_rule_new(w->draft), json_is_true(required)};
    SQ_DRAFT_PUSH(w->draft, list.at, list.count, property);
    if (!sq_terms_spend(w->terms, nodes.count) || !sq_term_matches(w->terms, keys, sq_span_of(name))) continue;
    sq_schemas found = {0};
    for (size_t i = 0; i < nodes.count; i++) sq_schema_of_property(w->terms, nodes.at[i], name, &found);
    put_key(w, property.rule, name);
    sq_draft_add(w->draft, property.rule, "@", rule_for(w, found, NULL));
  }
  list.extra = extra_rule(w, nodes, names, keys, list.total.min > list.count);
  json_decref(names);
  if (list.extra && list.total.min > list.count + 1)
    sq_draft_fail(w->draft, sq_fail(SQUALL_UNSUPPORTED, "'minProperties' cannot be enforced for keys that the model "
                                                        "chooses, since it might repeat one"));
  return members_rule(w, &list);
}

// ---- Values

static sq_rule number_rule(writer *w, sq_schemas nodes, bool fractions) {
  sq_terms *t = w->terms;
  sq_term *digits = t->all;
  size_t whole = 0, places = 0;
  for (size_t i = 0; i < nodes.count; i++) {
    digits = sq_term_and(t, digits, nodes.at[i]->digits);
    if (nodes.at[i]->whole > whole) whole = nodes.at[i]->whole;
    if (nodes.at[i]->places > places) places = nodes.at[i]->places;
  }
  if (digits == t->all) return sq_term_rule(t, sq_term_numbers(t, fractions));
  return sq_term_rule(t, sq_term_and(t, digits, sq_term_decimals(t, fractions, whole, places)));
}

static sq_rule string_rule(writer *w, sq_schemas nodes) {
  sq_term *text = w->terms->all;
  sq_count_range length = {0, SQ_UNBOUNDED};
  for (size_t i = 0; i < nodes.count; i++) {
    text = sq_term_and(w->terms, text, nodes.at[i]->text);
    narrow(&length, nodes.at[i]->length);
  }
  return sq_term_rule(w->terms, sq_term_of_length(w->terms, text, length));
}

// Writes an alternative for each branch of the first choice that is still open. False if there is none.
static bool write_choice(writer *w, const task *job) {
  expand(w, job->nodes, NULL);
  for (size_t i = 0; i < job->nodes.count; i++) {
    const sq_schemas branches = job->nodes.at[i]->branches;
    size_t k = 0;
    while (k < branches.count && branches.at[k]->visit != w->visit) k++;
    if (!branches.count || k < branches.count) continue;
    for (k = 0; k < branches.count; k++)
      sq_draft_add(w->draft, job->rule, "@", rule_for(w, job->nodes, branches.at[k]));
    return true;
  }
  return false;
}

static void write_task(writer *w, const task *job) {
  const sq_schemas nodes = job->nodes;
  unsigned types = SQ_JSON_ANY, implied = 0;
  for (size_t i = 0; i < nodes.count; i++) {
    types &= nodes.at[i]->types;
    implied |= nodes.at[i]->implied_types;
  }
  value_list values = {0};
  if (!types || list_values(w, nodes, &values) || write_choice(w, job)) types = 0;
  for (size_t i = 0; i < values.count; i++) {
    put_value(w, job->rule, values.at[i]);
    sq_draft_add(w->draft, job->rule, "");
  }
  // Whoever gives properties but no type wants an object.
  if (types == SQ_JSON_ANY && implied) types = implied;
  if (types & SQ_JSON_NULL) sq_draft_add(w->draft, job->rule, "null");
  if (types & SQ_JSON_BOOLEAN) sq_draft_add(w->draft, job->rule, "true");
  if (types & SQ_JSON_BOOLEAN) sq_draft_add(w->draft, job->rule, "false");
  if (types & SQ_JSON_NUMBER) sq_draft_add(w->draft, job->rule, "@", number_rule(w, nodes, types & SQ_JSON_FRACTION));
  if (types & SQ_JSON_STRING) sq_draft_add(w->draft, job->rule, "\"@\"", string_rule(w, nodes));
  if (types & SQ_JSON_ARRAY) sq_draft_add(w->draft, job->rule, "[@@]", items_rule(w, nodes), w->space);
  if (types & SQ_JSON_OBJECT) sq_draft_add(w->draft, job->rule, "{@@}", properties_rule(w, nodes), w->space);
}

// White space is bounded, or a model that does not like what must come next could put it off for ever.
static void write_spaces(writer *w) {
  sq_draft *draft = w->draft;
  const sq_rule blank = sq_draft_rule_new(draft);
  sq_draft_add(draft, blank, " ");
  sq_draft_add(draft, blank, "\t");
  w->space = sq_draft_rule_new(draft);
  sq_draft_add(draft, w->space, "");
  sq_draft_add(draft, w->space, " ");
  sq_draft_add(draft, w->space, "\n@", sq_draft_repeat(draft, blank, 0, MAX_INDENT));
  w->comma = sq_draft_rule_new(draft);
  sq_draft_add(draft, w->comma, ",@", w->space);
  w->colon = sq_draft_rule_new(draft);
  sq_draft_add(draft, w->colon, ":");
  sq_draft_add(draft, w->colon, ": ");
}

squall_status *sq_schema_compile(sq_span text, sq_rules *rules) {
  *rules = (sq_rules){0};
  json_t *json;
  SQ_TRY(sq_json_parse(text, JSON_REJECT_DUPLICATES, &json));
  sq_draft draft = {.name = "value"};
  sq_terms terms;
  sq_terms_init(&terms, &draft);
  writer w = {&terms, &draft};
  write_spaces(&w);
  sq_schema *schema = sq_schema_read(&terms, json);
  const sq_rule root = rule_for(&w, (sq_schemas){0}, schema);
  for (size_t i = 0; i < w.task_count && !draft.status; i++) {
    const sq_schemas nodes = w.tasks[i]->nodes;
    write_task(&w, w.tasks[i]);
    if (nodes.count) sq_schema_blame(&draft, nodes.at[nodes.count - 1], NULL);
  }
  json_decref(json);
  return sq_draft_finish(&draft, root, "no value satisfies the schema: do its keywords contradict each other?", rules);
}
