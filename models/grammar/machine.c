// A parser that follows every alternative at once, and remembers its steps.
//
// An item is a place in a rule, and a context: the set of items to go on with when that rule ends. Contexts thus form a
// graph of all the stacks that an ambiguous grammar could have, with equal parts shared. Equal sets get one id, and a
// state is a set too, so the text inside a string or a list keeps coming back to the same few states.
#include "models/grammar/machine.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
  MERGE_DEPTH = 16,   // how far down stacks that differ are joined
  MAX_WORK = 5000000, // items handled between two checks: about half a second
  RESERVED_STATES = 1 << 15,
  STATE_WORK = 64, // what a state counts for, which bounds the memory too
};

typedef uint32_t set_id; // 0 is the empty set

typedef struct {
  uint32_t position; // in the rules' symbols
  uint32_t count;    // at a call, the repeats so far
  set_id context;
} item;

typedef struct {
  const item *items;
  uint32_t count, hash;
  set_id merged;  // the set that `merge` makes of it, or 0 if that is not known yet
  sq_state state; // likewise
  uint32_t visit; // the last closure that went on with its items
} item_set;

typedef struct {
  set_id set;
  uint32_t expected; // a bit for each kind of symbol
} state_facts;

typedef struct {
  uint32_t rank;
  sq_rule rule;
  item after;
} call;

// The last item with no repeats that passed a position.
typedef struct {
  uint32_t visit;
  set_id context;
} footprint;

#define LIST(type)                                                                                                     \
  struct {                                                                                                             \
    type *at;                                                                                                          \
    size_t count, capacity;                                                                                            \
  }

struct sq_machine {
  const sq_rules *rules;
  enum { WORKING, NO_MEMORY, TOO_MUCH_WORK } health;
  size_t work;
  sq_arena arena; // the items of the sets
  LIST(item_set) sets;
  set_id *slots; // a hash table of the sets, at most half full
  size_t slot_count;
  LIST(state_facts) states;
  LIST(sq_steps) steps;

  // For one closure.
  uint32_t visit;
  footprint *footprints; // [position]
  LIST(item) pending;    // reached by a step, or by the end of a rule
  LIST(call) calls;      // a heap, with the lowest rank first
  LIST(item) stack;      // sets in the making, the innermost last
};

static bool make_room(sq_machine *m, void *array_pointer, size_t count, size_t *capacity, size_t size) {
  if (++m->work > MAX_WORK && !m->health) m->health = TOO_MUCH_WORK;
  if (m->health || count < *capacity) return !m->health;
  void *array;
  memcpy(&array, array_pointer, sizeof array);
  if (!(array = reallocarray(array, 2 * count + 64, size))) {
    m->health = NO_MEMORY;
    return false;
  }
  memcpy(array_pointer, &array, sizeof array);
  *capacity = 2 * count + 64;
  return true;
}

#define MAKE_ROOM(m, list) make_room(m, &(list).at, (list).count, &(list).capacity, sizeof *(list).at)
#define PUSH(m, list, ...) ((void)(MAKE_ROOM(m, list) && ((list).at[(list).count++] = (__VA_ARGS__), true)))

// ---- Sets

static set_id *find_slot(const sq_machine *m, const item *items, size_t count, uint32_t hash) {
  for (size_t i = hash;; i++) {
    set_id *slot = &m->slots[i & (m->slot_count - 1)];
    const item_set *set = &m->sets.at[*slot];
    if (!*slot || (set->hash == hash && set->count == count && !memcmp(set->items, items, count * sizeof *items)))
      return slot;
  }
}

static bool grow_slots(sq_machine *m) {
  set_id *slots = calloc(m->slot_count ? 2 * m->slot_count : 256, sizeof *slots);
  if (!slots) return false;
  free(m->slots);
  m->slots = slots;
  m->slot_count = m->slot_count ? 2 * m->slot_count : 256;
  for (set_id id = 1; id < m->sets.count; id++)
    *find_slot(m, m->sets.at[id].items, m->sets.at[id].count, m->sets.at[id].hash) = id;
  return true;
}

static int compare_items(const void *left, const void *right) {
  const item *a = left, *b = right;
  if (a->position != b->position) return a->position < b->position ? -1 : 1;
  if (a->count != b->count) return a->count < b->count ? -1 : 1;
  return (a->context > b->context) - (a->context < b->context);
}

// Whether `a`, which sorts first, can go on in every way that `b` can: past its least count, fewer repeats leave more.
static bool covers(const sq_machine *m, item a, item b) {
  return a.position == b.position && a.context == b.context &&
         (a.count == b.count || a.count >= m->rules->symbols[a.position].min);
}

// Pops the stack down to `base`, and gives the set of what was there.
static set_id intern(sq_machine *m, size_t base) {
  const size_t given = m->stack.count - base;
  m->stack.count = base;
  if (!given || m->health) return 0;
  item *items = m->stack.at + base;
  qsort(items, given, sizeof *items, compare_items);
  size_t count = 1;
  for (size_t i = 1; i < given; i++)
    if (!covers(m, items[count - 1], items[i])) items[count++] = items[i];

  const uint32_t hash = (uint32_t)XXH3_64bits(items, count * sizeof *items);
  set_id *slot = find_slot(m, items, count, hash);
  if (*slot) return *slot;
  item *copy = SQ_NEW(&m->arena, item, count);
  if (copy) PUSH(m, m->sets, (item_set){memcpy(copy, items, count * sizeof *items), (uint32_t)count, hash});
  if (m->health) return 0;
  const set_id id = *slot = (set_id)m->sets.count - 1;
  if (!copy || (2 * m->sets.count > m->slot_count && !grow_slots(m))) m->health = NO_MEMORY;
  return id;
}

static void push_set(sq_machine *m, set_id id) {
  const item_set set = m->sets.at[id];
  for (size_t i = 0; i < set.count; i++) PUSH(m, m->stack, set.items[i]);
}

// Joins the items that differ only in their contexts, so that a set is no larger than the grammar.
static set_id merge(sq_machine *m, set_id id, int depth) {
  const item_set set = m->sets.at[id];
  if (set.merged) return set.merged;
  if (set.count < 2 || depth == MERGE_DEPTH) return id;
  const size_t base = m->stack.count;
  for (size_t first = 0, end; first < set.count; first = end) {
    item joined = set.items[first];
    for (end = first + 1; end < set.count; end++)
      if (set.items[end].position != joined.position || set.items[end].count != joined.count) break;
    if (end - first > 1) {
      const size_t inner = m->stack.count;
      for (size_t i = first; i < end; i++) push_set(m, set.items[i].context);
      joined.context = merge(m, intern(m, inner), depth + 1);
    }
    PUSH(m, m->stack, joined);
  }
  const set_id merged = intern(m, base);
  return m->sets.at[id].merged = m->sets.at[merged].merged = merged;
}

// ---- Closure: from the items that a step reaches to all those that wait for a byte or a token

static void push_call(sq_machine *m, call added) {
  if (!MAKE_ROOM(m, m->calls)) return;
  call *heap = m->calls.at;
  size_t i = m->calls.count++;
  for (; i && heap[(i - 1) / 2].rank > added.rank; i = (i - 1) / 2) heap[i] = heap[(i - 1) / 2];
  heap[i] = added;
}

static call pop_call(sq_machine *m) {
  call *heap = m->calls.at;
  const size_t count = --m->calls.count;
  const call first = heap[0], last = heap[count];
  size_t i = 0;
  for (size_t child = 1; child < count; i = child, child = 2 * i + 1) {
    child += child + 1 < count && heap[child + 1].rank < heap[child].rank;
    if (heap[child].rank >= last.rank) break;
    heap[i] = heap[child];
  }
  heap[i] = last;
  return first;
}

// Follows an item along its alternative as far as it can go without input. True if it reaches the end.
// It stops in the tracks of an equal item, or a run of optional symbols would take quadratic time.
static bool follow(sq_machine *m, item at) {
  for (;; at = (item){at.position + 1, 0, at.context}) {
    const sq_symbol *symbol = &m->rules->symbols[at.position];
    if (symbol->kind == SQ_SYMBOL_END) return true;
    if (symbol->kind != SQ_SYMBOL_CALL) break;
    if (!at.count) {
      footprint *last = &m->footprints[at.position];
      if (last->visit == m->visit && last->context == at.context) return false;
      *last = (footprint){m->visit, at.context};
    }
    // With no upper limit, all counts from the least one up are alike.
    item after = {at.position, at.count + (symbol->max != SQ_UNBOUNDED || at.count < symbol->min), at.context};
    if (after.count == symbol->max) after = (item){at.position + 1, 0, at.context};
    push_call(m, (call){m->rules->entries[symbol->index].rank, symbol->index, after});
    if (at.count < symbol->min || m->health) return false;
  }
  PUSH(m, m->stack, at);
  return false;
}

static void follow_pending(sq_machine *m) {
  m->visit++;
  while (m->pending.count) {
    const item next = m->pending.at[--m->pending.count];
    item_set *context = &m->sets.at[next.context];
    if (!follow(m, next) || context->visit == m->visit) continue;
    context->visit = m->visit;
    for (size_t i = 0; i < context->count; i++) PUSH(m, m->pending, context->items[i]);
  }
}

// By rank, every caller of a rule comes before it, so the rule is entered once, with one context for them all.
// If it ends without input, its callers have already gone on: they call it with a least count of 0.
static void enter_calls(sq_machine *m) {
  while (m->calls.count) {
    const sq_rule rule = m->calls.at[0].rule;
    const size_t base = m->stack.count;
    while (m->calls.count && m->calls.at[0].rule == rule) {
      const item after = pop_call(m).after;
      // A call that ends its alternative leaves nothing on the stack, so right recursion has finitely many states.
      if (m->rules->symbols[after.position].kind == SQ_SYMBOL_END)
        push_set(m, after.context);
      else
        PUSH(m, m->stack, after);
    }
    const set_id context = merge(m, intern(m, base), 0);
    const sq_rule_entry *entry = &m->rules->entries[rule];
    for (uint32_t i = 0; i < entry->count; i++) follow(m, (item){m->rules->starts[entry->first + i], 0, context});
  }
}

// ---- States

static sq_state add_state(sq_machine *m, set_id id) {
  m->work += STATE_WORK;
  const item_set *set = &m->sets.at[id];
  state_facts facts = {id};
  for (size_t i = 0; i < set->count; i++) facts.expected |= 1U << m->rules->symbols[set->items[i].position].kind;
  PUSH(m, m->states, facts);
  if (!MAKE_ROOM(m, m->steps)) return SQ_STATE_DEAD;
  memset(m->steps.at[m->steps.count], 0, sizeof(sq_steps));
  return (sq_state)m->steps.count++;
}

static sq_state close_pending(sq_machine *m) {
  follow_pending(m);
  enter_calls(m);
  const set_id id = merge(m, intern(m, 0), 0);
  if (!id || m->health) return SQ_STATE_DEAD;
  if (!m->sets.at[id].state) m->sets.at[id].state = add_state(m, id);
  return m->sets.at[id].state;
}

sq_state sq_machine_start(sq_machine *m) {
  PUSH(m, m->pending, (item){0});
  return close_pending(m);
}

sq_state sq_machine_step(sq_machine *m, sq_state state, uint8_t byte) {
  if (m->steps.at[state][byte] != SQ_STATE_UNKNOWN) return m->steps.at[state][byte];
  const item_set set = m->sets.at[m->states.at[state].set];
  int64_t low = 0, high = UINT8_MAX; // the bytes around this one that the same items match
  for (size_t i = 0; i < set.count; i++) {
    const sq_symbol *symbol = &m->rules->symbols[set.items[i].position];
    if (symbol->kind != SQ_SYMBOL_BYTE) continue;
    if (byte < symbol->low) {
      high = sq_min(high, symbol->low - 1);
    } else if (byte > symbol->high) {
      low = sq_max(low, symbol->high + 1);
    } else {
      low = sq_max(low, symbol->low);
      high = sq_min(high, symbol->high);
      PUSH(m, m->pending, (item){set.items[i].position + 1, 0, set.items[i].context});
    }
  }
  m->work += set.count / 8;
  const sq_state next = close_pending(m);
  for (int64_t alike = low; alike <= high; alike++) m->steps.at[state][alike] = next;
  return next;
}

sq_state sq_machine_step_token(sq_machine *m, sq_state state, squall_token token, bool reserved,
                               const squall_token *ids, sq_state spelled) {
  const item_set set = m->sets.at[m->states.at[state].set];
  for (size_t i = 0; i < set.count; i++) {
    const sq_symbol *symbol = &m->rules->symbols[set.items[i].position];
    if (symbol->kind == SQ_SYMBOL_TOKEN
            ? ids[symbol->index] == token
            : symbol->kind == SQ_SYMBOL_OTHER_TOKEN && ids[symbol->index] != token && !reserved)
      PUSH(m, m->pending, (item){set.items[i].position + 1, 0, set.items[i].context});
  }
  if (!m->pending.count) return spelled;
  push_set(m, m->states.at[spelled].set);
  return close_pending(m);
}

const sq_steps *sq_machine_steps(const sq_machine *m) { return (const sq_steps *)m->steps.at; }

bool sq_machine_expects(const sq_machine *m, sq_state state, sq_symbol_kind kind) {
  return m->states.at[state].expected >> kind & 1;
}

squall_status *sq_machine_check(sq_machine *m) {
  m->work = 0;
  if (m->health == NO_MEMORY) return sq_out_of_memory();
  return m->health ? sq_fail(SQUALL_UNSUPPORTED, "the grammar is too ambiguous to follow") : NULL;
}

size_t sq_machine_bytes(const sq_machine *m) {
  return m->arena.total + m->sets.count * sizeof(item_set) + m->steps.count * sizeof(sq_steps);
}

sq_machine *sq_machine_create(const sq_rules *rules) {
  sq_machine *m = calloc(1, sizeof *m);
  if (!m) return NULL;
  m->rules = rules;
  // The system provides these pages as they are used, where a table that moved would touch them all in one step.
  if ((m->steps.at = malloc(RESERVED_STATES * sizeof(sq_steps)))) m->steps.capacity = RESERVED_STATES;
  PUSH(m, m->sets, (item_set){0});
  for (sq_state state = SQ_STATE_UNKNOWN; state <= SQ_STATE_DEAD && !m->health; state++) add_state(m, 0);
  m->footprints = calloc(rules->symbol_count, sizeof *m->footprints);
  if (!m->health && m->footprints && grow_slots(m)) return m;
  sq_machine_free(m);
  return NULL;
}

void sq_machine_free(sq_machine *m) {
  if (!m) return;
  sq_arena_free(&m->arena);
  void *const arrays[] = {m->sets.at,    m->slots,      m->states.at, m->steps.at,
                          m->footprints, m->pending.at, m->calls.at,  m->stack.at};
  for (size_t i = 0; i < SQ_COUNT(arrays); i++) free(arrays[i]);
  free(m);
}
