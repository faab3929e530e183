// Turning a draft into finished rules: dead alternatives go, and the rules are ranked. All of it takes linear time.
#include "models/grammar/rules.h"

// A call that an alternative cannot do without, in a list for the rule that is called.
typedef struct use {
  struct alternative *alternative;
  struct use *next;
} use;

typedef struct alternative {
  sq_rule rule;
  sq_symbol *symbols;
  size_t count;    // without the end
  size_t unproven; // while `prove` runs
} alternative;

typedef struct {
  sq_draft *draft;
  alternative *alternatives; // in the order of their rules
  size_t alternative_count;
  use **uses;     // [rule]
  sq_rule *queue; // room for every rule
} analysis;

static void list_alternatives(analysis *a) {
  for (sq_rule rule = 0; rule < a->draft->rule_count; rule++) {
    const sq_draft_rule *written = &a->draft->rules[rule];
    for (size_t start = 0, i = 0; i < written->count; i++) {
      if (written->symbols[i].kind != SQ_SYMBOL_END) continue;
      SQ_DRAFT_PUSH(a->draft, a->alternatives, a->alternative_count,
                    (alternative){rule, written->symbols + start, i - start});
      start = i + 1;
    }
  }
  for (size_t i = 0; i < a->alternative_count; i++) {
    alternative *user = &a->alternatives[i];
    for (const sq_symbol *symbol = user->symbols; symbol->kind != SQ_SYMBOL_END; symbol++) {
      if (symbol->kind != SQ_SYMBOL_CALL || !symbol->min) continue;
      use *link = sq_draft_alloc(a->draft, 1, sizeof *link);
      if (!link) return;
      *link = (use){user, a->uses[symbol->index]};
      a->uses[symbol->index] = link;
    }
  }
}

// Marks the rules that match the empty text or, unless `empty`, any text. Their alternatives that do end up with
// nothing unproven.
static void prove(analysis *a, bool empty, bool *proven) {
  size_t queued = 0;
  for (size_t i = 0; i < a->alternative_count; i++) {
    alternative *each = &a->alternatives[i];
    each->unproven = 0;
    for (const sq_symbol *symbol = each->symbols; symbol->kind != SQ_SYMBOL_END; symbol++)
      each->unproven += symbol->kind == SQ_SYMBOL_CALL ? symbol->min > 0 : empty;
    if (!each->unproven && !proven[each->rule]) proven[a->queue[queued++] = each->rule] = true;
  }
  for (size_t done = 0; done < queued; done++)
    for (const use *link = a->uses[a->queue[done]]; link; link = link->next) {
      alternative *user = link->alternative;
      if (!--user->unproven && !proven[user->rule]) proven[a->queue[queued++] = user->rule] = true;
    }
}

static void copy_live_alternatives(const analysis *a, const bool *nullable, const bool *live, sq_rules *rules) {
  uint32_t position = 2, start_count = 0;
  for (size_t i = 0; i < a->alternative_count; i++) {
    const alternative *each = &a->alternatives[i];
    if (each->unproven) continue;
    sq_rule_entry *entry = &rules->entries[each->rule];
    if (!entry->count++) entry->first = start_count;
    rules->starts[start_count++] = position;
    for (size_t k = 0; k <= each->count; k++) {
      sq_symbol symbol = each->symbols[k];
      if (symbol.kind == SQ_SYMBOL_CALL && (!live[symbol.index] || !symbol.max)) continue;
      if (symbol.kind == SQ_SYMBOL_CALL && nullable[symbol.index]) symbol.min = 0;
      rules->symbols[position++] = symbol;
    }
  }
}

// Steps through the calls that a rule can start with. Begin with a zeroed cursor; SQ_NO_RULE is the end.
typedef struct {
  uint32_t alternative, offset;
} cursor;

static sq_rule next_opener(const sq_rules *rules, sq_rule rule, cursor *at) {
  const sq_rule_entry *entry = &rules->entries[rule];
  while (at->alternative < entry->count) {
    const sq_symbol *symbol = &rules->symbols[rules->starts[entry->first + at->alternative] + at->offset++];
    if (symbol->kind != SQ_SYMBOL_CALL || symbol->min) *at = (cursor){at->alternative + 1};
    if (symbol->kind == SQ_SYMBOL_CALL) return symbol->index;
  }
  return SQ_NO_RULE;
}

// A depth-first search, which ranks each rule as it leaves it, from the highest rank down.
static squall_status *rank_rules(const analysis *a, sq_rules *rules) {
  const sq_draft *draft = a->draft;
  cursor *cursors = sq_draft_alloc(a->draft, draft->rule_count, sizeof *cursors);
  bool *entered = sq_draft_alloc(a->draft, draft->rule_count, sizeof *entered);
  if (!cursors || !entered) return NULL;
  uint32_t rank = (uint32_t)draft->rule_count;
  for (sq_rule first = 1; first < draft->rule_count; first++) {
    size_t depth = 0;
    if (!entered[first]) entered[a->queue[depth++] = first] = true;
    while (depth) {
      const sq_rule rule = a->queue[depth - 1], opener = next_opener(rules, rule, &cursors[rule]);
      if (opener == SQ_NO_RULE)
        rules->entries[a->queue[--depth]].rank = rank--;
      else if (!entered[opener])
        entered[a->queue[depth++] = opener] = true;
      else if (!rules->entries[opener].rank)
        return sq_fail(SQUALL_UNSUPPORTED,
                       "line %d: the rule '%s' can reach itself before it matches anything: write this left "
                       "recursion as a repetition",
                       draft->rules[opener].line, draft->rules[opener].name);
    }
  }
  return NULL;
}

static squall_status *copy_literals(const sq_draft *draft, sq_rules *rules) {
  rules->literals = SQ_NEW(&rules->arena, sq_token_literal, draft->literal_count);
  if (!rules->literals) return sq_out_of_memory();
  for (size_t i = 0; i < draft->literal_count; i++) {
    sq_token_literal literal = draft->literals[i];
    if (literal.spelling && !(literal.spelling = sq_arena_format(&rules->arena, "%s", literal.spelling)))
      return sq_out_of_memory();
    rules->literals[rules->literal_count++] = literal;
  }
  return NULL;
}

// Failures of the draft's own stay in the draft.
static squall_status *finish(sq_draft *draft, sq_rule root, const char *if_empty, sq_rules *rules) {
  analysis a = {draft, .uses = sq_draft_alloc(draft, draft->rule_count, sizeof(use *)),
                .queue = sq_draft_alloc(draft, draft->rule_count, sizeof(sq_rule))};
  bool *nullable = sq_draft_alloc(draft, draft->rule_count, sizeof *nullable);
  bool *live = sq_draft_alloc(draft, draft->rule_count, sizeof *live);
  if (!a.uses || !a.queue || !nullable || !live) return NULL;
  list_alternatives(&a);
  if (draft->status) return NULL;
  prove(&a, true, nullable);
  prove(&a, false, live);
  if (!live[root]) return sq_fail(SQUALL_INVALID_ARGUMENT, "%s", if_empty);

  rules->rule_count = draft->rule_count;
  rules->symbol_count = draft->symbol_count + 2;
  rules->symbols = SQ_NEW(&rules->arena, sq_symbol, rules->symbol_count);
  rules->starts = SQ_NEW(&rules->arena, uint32_t, a.alternative_count);
  rules->entries = SQ_NEW(&rules->arena, sq_rule_entry, draft->rule_count);
  if (!rules->symbols || !rules->starts || !rules->entries) return sq_out_of_memory();
  rules->symbols[0] = sq_call(root, !nullable[root], 1);
  rules->symbols[1].kind = SQ_SYMBOL_ACCEPT;
  copy_live_alternatives(&a, nullable, live, rules);
  SQ_TRY(rank_rules(&a, rules));
  return copy_literals(draft, rules);
}

squall_status *sq_draft_finish(sq_draft *draft, sq_rule root, const char *if_empty, sq_rules *rules) {
  *rules = (sq_rules){0};
  sq_draft_fail(draft, finish(draft, root, if_empty, rules));
  squall_status *status = draft->status;
  sq_arena_free(&draft->arena);
  *draft = (sq_draft){0};
  return status;
}
