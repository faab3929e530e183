// Writing rules.
#include "models/grammar/rules.h"

#include <string.h>

enum { MAX_SYMBOLS = 1 << 21, MAX_BYTES = 256 << 20 };

void sq_draft_fail(sq_draft *draft, squall_status *status) { draft->status = sq_first_failure(draft->status, status); }

static bool has_room(sq_draft *draft) {
  if (!draft->status && (draft->symbol_count > MAX_SYMBOLS || draft->arena.total > MAX_BYTES))
    draft->status = sq_fail(SQUALL_UNSUPPORTED, "the grammar is too large for the limits of %d symbols and %d MiB",
                            MAX_SYMBOLS, MAX_BYTES >> 20);
  return !draft->status;
}

void *sq_draft_alloc(sq_draft *draft, size_t count, size_t size) {
  if (!has_room(draft)) return NULL;
  void *memory = sq_arena_alloc(&draft->arena, count, size);
  if (!memory) draft->status = sq_out_of_memory();
  return memory;
}

bool sq_draft_grow(sq_draft *draft, void *array_pointer, size_t count, size_t size) {
  if (!has_room(draft)) return false;
  void *array;
  memcpy(&array, array_pointer, sizeof array);
  array = sq_arena_grow(&draft->arena, array, count, size);
  if (array)
    memcpy(array_pointer, &array, sizeof array);
  else
    draft->status = sq_out_of_memory();
  return array;
}

sq_rule sq_draft_rule_new(sq_draft *draft) {
  const sq_draft_rule rule = {.name = draft->name, .line = draft->line};
  if (!draft->rule_count) SQ_DRAFT_PUSH(draft, draft->rules, draft->rule_count, rule); // SQ_NO_RULE
  SQ_DRAFT_PUSH(draft, draft->rules, draft->rule_count, rule);
  return draft->status ? SQ_NO_RULE : (sq_rule)draft->rule_count - 1;
}

void sq_draft_put(sq_draft *draft, sq_rule rule, sq_symbol symbol) {
  if (draft->status) return;
  sq_draft_rule *target = &draft->rules[rule];
  SQ_DRAFT_PUSH(draft, target->symbols, target->count, symbol);
  draft->symbol_count++;
}

void sq_draft_put_text(sq_draft *draft, sq_rule rule, sq_span text) {
  for (size_t i = 0; i < text.size; i++)
    sq_draft_put(draft, rule, (sq_symbol){SQ_SYMBOL_BYTE, (uint8_t)text.data[i], (uint8_t)text.data[i]});
}

void sq_draft_add(sq_draft *draft, sq_rule rule, const char *form, ...) {
  va_list callees;
  va_start(callees, form);
  for (; *form; form++) {
    if (*form == '@')
      sq_draft_put(draft, rule, sq_call(va_arg(callees, sq_rule), 1, 1));
    else
      sq_draft_put_text(draft, rule, (sq_span){form, 1});
  }
  va_end(callees);
  sq_draft_put(draft, rule, (sq_symbol){SQ_SYMBOL_END});
}

sq_rule sq_draft_repeat(sq_draft *draft, sq_rule rule, uint32_t min, uint32_t max) {
  if (min > max) return SQ_NO_RULE;
  const sq_rule repeated = sq_draft_rule_new(draft);
  sq_draft_put(draft, repeated, sq_call(rule, min, max));
  sq_draft_add(draft, repeated, "");
  return repeated;
}

void sq_draft_import(sq_draft *draft, sq_rule rule, const sq_rules *rules) {
  const uint32_t first_rule = (uint32_t)draft->rule_count, first_literal = (uint32_t)draft->literal_count;
  for (size_t i = 0; i < rules->literal_count; i++)
    SQ_DRAFT_PUSH(draft, draft->literals, draft->literal_count, rules->literals[i]);
  for (const sq_rule_entry *entry = rules->entries; entry < rules->entries + rules->rule_count; entry++) {
    const sq_rule copy = sq_draft_rule_new(draft);
    for (uint32_t i = 0; i < entry->count; i++)
      for (const sq_symbol *at = rules->symbols + rules->starts[entry->first + i];; at++) {
        sq_symbol symbol = *at;
        if (symbol.kind == SQ_SYMBOL_CALL) symbol.index += first_rule;
        if (symbol.kind == SQ_SYMBOL_TOKEN || symbol.kind == SQ_SYMBOL_OTHER_TOKEN) symbol.index += first_literal;
        sq_draft_put(draft, copy, symbol);
        if (symbol.kind == SQ_SYMBOL_END) break;
      }
  }
  sq_draft_add(draft, rule, "@", first_rule + rules->symbols[0].index);
}
