// Context-free rules over bytes and tokens: what GBNF and JSON Schema both become.
#ifndef SQ_MODELS_GRAMMAR_RULES_H
#define SQ_MODELS_GRAMMAR_RULES_H

#include "base/arena.h"
#include "base/text.h"

// A rule's index. The first has no alternatives, so it matches nothing.
typedef uint32_t sq_rule;
enum { SQ_NO_RULE = 0 };

#define SQ_UNBOUNDED UINT32_MAX

typedef enum {
  SQ_SYMBOL_END,         // closes an alternative
  SQ_SYMBOL_BYTE,        // one from `low` to `high`
  SQ_SYMBOL_CALL,        // the rule `index`, from `min` to `max` times. Repeats are counted, never written out
  SQ_SYMBOL_TOKEN,       // the token literal `index`
  SQ_SYMBOL_OTHER_TOKEN, // any token but that one
  SQ_SYMBOL_ACCEPT,      // follows the root rule
} sq_symbol_kind;

typedef struct {
  uint8_t kind, low, high;
  uint32_t index, min, max;
} sq_symbol;

// A token as a grammar names it: by its spelling, or by its id if that is NULL.
typedef struct {
  const char *spelling;
  squall_token id;
  int line;
} sq_token_literal;

typedef struct {
  uint32_t first, count; // its alternatives, in `starts`
  uint32_t rank;         // lower than that of any rule that it can start with
} sq_rule_entry;

// Finished rules. Whatever they have begun to match, they can complete. A rule that matches the empty text is only
// called with a `min` of 0.
typedef struct {
  sq_arena arena;
  sq_symbol *symbols; // the first calls the root rule
  size_t symbol_count;
  uint32_t *starts; // where each alternative starts in `symbols`
  sq_rule_entry *entries;
  size_t rule_count;
  sq_token_literal *literals;
  size_t literal_count;
} sq_rules;

typedef struct {
  sq_symbol *symbols; // its alternatives, one after another
  size_t count;
  const char *name; // for messages, as is the line
  int line;
} sq_draft_rule;

// Rules as they are written. A zeroed draft is ready. The first failure sticks, and later calls then do nothing.
typedef struct {
  sq_arena arena;
  squall_status *status;
  sq_draft_rule *rules;
  size_t rule_count, symbol_count;
  sq_token_literal *literals;
  size_t literal_count;
  const char *name; // new rules take these two
  int line;
} sq_draft;

// Takes ownership of `status`, and keeps it if it is the first failure.
void sq_draft_fail(sq_draft *draft, squall_status *status);
// As the arena's functions, but NULL fails the draft.
void *sq_draft_alloc(sq_draft *draft, size_t count, size_t size);
bool sq_draft_grow(sq_draft *draft, void *array_pointer, size_t count, size_t size);
#define SQ_DRAFT_PUSH(draft, array, count, ...)                                                                        \
  ((void)(sq_draft_grow(draft, &(array), count, sizeof *(array)) && ((array)[(count)++] = (__VA_ARGS__), true)))

sq_rule sq_draft_rule_new(sq_draft *draft);

static inline sq_symbol sq_call(sq_rule rule, uint32_t min, uint32_t max) {
  return (sq_symbol){SQ_SYMBOL_CALL, .index = rule, .min = min, .max = max};
}

// These two add to the alternative that is being written.
void sq_draft_put(sq_draft *draft, sq_rule rule, sq_symbol symbol);
void sq_draft_put_text(sq_draft *draft, sq_rule rule, sq_span text);
// Adds the bytes of `form`, with a call to the next argument, an sq_rule, for each '@', and closes the alternative.
void sq_draft_add(sq_draft *draft, sq_rule rule, const char *form, ...);
// A new rule that matches `rule` from `min` to `max` times.
sq_rule sq_draft_repeat(sq_draft *draft, sq_rule rule, uint32_t min, uint32_t max);
// Copies finished rules, which must outlive the draft, and adds what they match as an alternative of `rule`.
void sq_draft_import(sq_draft *draft, sq_rule rule, const sq_rules *rules);

// Frees the draft, and returns its failure if it has one. Left recursion is one, and so is a root that can match
// nothing, which gets the message `if_empty`. The caller frees the arena of `rules` in any case.
squall_status *sq_draft_finish(sq_draft *draft, sq_rule root, const char *if_empty, sq_rules *rules);

#endif
