// Tokens against a grammar: one at a time by their bytes, or all at once by a walk over the trie.
#include "engine/grammar/matcher.h"

#include "engine/grammar/grammar.h"
#include "engine/grammar/trie.h"
#include "engine/tokenizer.h"
#include "models/grammar/machine.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
  KEPT_MASKS = 256,
  MACHINE_BYTES = 32 << 20, // when a machine has grown by this much, a new one takes over
};

typedef struct {
  sq_state state;
  bool strips; // the next token loses a leading space
  bool ended;  // the last token was an end token
} place;

typedef struct {
  place place;
  uint64_t *bits; // [token]: allowed
  uint64_t used;  // the matcher's count of masks when this one last served
} kept_mask;

struct sq_matcher {
  const sq_rules *rules;
  const sq_tokenizer *tokenizer;
  const sq_trie *trie;
  sq_arena arena;
  squall_token *literal_ids;
  sq_state *path; // [depth], in a walk
  sq_machine *machine;
  size_t machine_limit; // bytes
  place place;
  bool continues;
  sq_text history; // the tokens so far, which bring a new machine to the same place
  kept_mask masks[KEPT_MASKS];
  uint64_t mask_count;
};

static bool in_vocabulary(const sq_matcher *m, squall_token token) {
  return token >= 0 && (size_t)token < m->trie->token_count;
}

static bool is_complete(const sq_matcher *m, sq_state state) {
  return sq_machine_expects(m->machine, state, SQ_SYMBOL_ACCEPT);
}

// The place after a token. Its state is dead if the token is not allowed.
static place advance(sq_matcher *m, squall_token token) {
  const place from = m->place, nowhere = {SQ_STATE_DEAD};
  if (sq_tokenizer_is_end(m->tokenizer, token)) {
    // The grammar may also name it as its last symbol.
    const sq_state state = is_complete(m, from.state) ? from.state
                                                      : sq_machine_step_token(m->machine, from.state, token, true,
                                                                              m->literal_ids, SQ_STATE_DEAD);
    return is_complete(m, state) ? (place){state, .ended = true} : nowhere;
  }
  if (from.ended || !in_vocabulary(m, token)) return nowhere;
  const sq_span text = m->trie->texts[token];
  sq_state state = text.size ? from.state : SQ_STATE_DEAD;
  for (size_t i = from.strips && text.size && text.data[0] == ' '; i < text.size && state != SQ_STATE_DEAD; i++)
    state = sq_machine_step(m->machine, state, (uint8_t)text.data[i]);
  if (m->rules->literal_count)
    state = sq_machine_step_token(m->machine, from.state, token, false, m->literal_ids, state);
  return (place){state, from.strips && !text.size};
}

bool sq_matcher_allows(sq_matcher *m, squall_token token) { return advance(m, token).state != SQ_STATE_DEAD; }

// ---- Masks

static size_t mask_words(const sq_matcher *m) { return m->trie->token_count / 64 + 1; }

// Marks the tokens whose bytes can follow, among the nodes from `first` up to `end`, whose parents' states are in the
// path. A node that is no token marks the spare bit past the vocabulary, which saves a branch.
static void walk(sq_matcher *m, size_t first, size_t end, uint64_t *restrict bits) {
  const sq_trie_node *nodes = m->trie->nodes;
  const sq_steps *steps = sq_machine_steps(m->machine);
  sq_state *path = m->path;
  for (size_t i = first; i < end;) {
    const sq_trie_node node = nodes[i];
    sq_state state = steps[path[node.depth]][node.byte];
    if (state == SQ_STATE_UNKNOWN) {
      state = sq_machine_step(m->machine, path[node.depth], (uint8_t)node.byte);
      steps = sq_machine_steps(m->machine);
    }
    if (state == SQ_STATE_DEAD) {
      i = node.end;
      continue;
    }
    path[node.depth + 1] = state;
    bits[node.token / 64] |= UINT64_C(1) << node.token % 64;
    i++;
  }
}

static void mark(const sq_matcher *m, uint64_t *bits, squall_token token, bool allowed) {
  if (!in_vocabulary(m, token)) return;
  const uint64_t bit = UINT64_C(1) << token % 64;
  bits[token / 64] = allowed ? bits[token / 64] | bit : bits[token / 64] & ~bit;
}

static void mark_texts(sq_matcher *m, uint64_t *bits) {
  const sq_trie_node *nodes = m->trie->nodes;
  m->path[0] = m->place.state;
  for (size_t i = 0; i < m->trie->node_count; i = nodes[i].end) {
    const bool stripped = m->place.strips && nodes[i].byte == ' ';
    if (stripped) mark(m, bits, (squall_token)nodes[i].token, true);
    m->path[1] = m->place.state;
    walk(m, i + stripped, nodes[i].end, bits);
  }
}

static void fill_mask(sq_matcher *m, uint64_t *bits) {
  const bool takes_others = !m->place.ended && sq_machine_expects(m->machine, m->place.state, SQ_SYMBOL_OTHER_TOKEN);
  memset(bits, takes_others ? 0xff : 0, mask_words(m) * sizeof *bits);
  if (!takes_others && !m->place.ended) mark_texts(m, bits);
  for (size_t i = 0; i < m->rules->literal_count; i++)
    mark(m, bits, m->literal_ids[i], sq_matcher_allows(m, m->literal_ids[i]));
  for (size_t i = 0; i < m->trie->end_count; i++)
    mark(m, bits, m->trie->ends[i], sq_matcher_allows(m, m->trie->ends[i]));
  bits[mask_words(m) - 1] &= (UINT64_C(1) << m->trie->token_count % 64) - 1;
}

// The mask of the present place, which takes the room of the one that has been idle longest. NULL without memory.
static const uint64_t *find_mask(sq_matcher *m) {
  kept_mask *idlest = m->masks;
  for (kept_mask *mask = m->masks; mask < m->masks + KEPT_MASKS; mask++) {
    const place at = mask->place;
    if (at.state == m->place.state && at.strips == m->place.strips && at.ended == m->place.ended) {
      mask->used = ++m->mask_count;
      return mask->bits;
    }
    if (mask->used < idlest->used) idlest = mask;
  }
  uint64_t *bits = idlest->bits ? idlest->bits : SQ_NEW(&m->arena, uint64_t, mask_words(m));
  if (!bits) return NULL;
  fill_mask(m, bits);
  *idlest = (kept_mask){m->place, bits, ++m->mask_count};
  return bits;
}

squall_status *sq_matcher_mask(sq_matcher *m, float *logits, size_t count) {
  const uint64_t *bits = find_mask(m);
  if (!bits) return sq_out_of_memory();
  SQ_TRY(sq_machine_check(m->machine));
  bool any = false;
  for (size_t first = 0; first < count; first += 64) {
    const uint64_t present = count - first < 64 ? (UINT64_C(1) << (count - first)) - 1 : UINT64_MAX;
    const uint64_t allowed = first / 64 < mask_words(m) ? bits[first / 64] & present : 0;
    any |= allowed != 0;
    if (!allowed && present == UINT64_MAX)
      for (size_t i = 0; i < 64; i++) logits[first + i] = -INFINITY;
    else
      for (uint64_t rest = present & ~allowed; rest; rest &= rest - 1)
        logits[first + (size_t)__builtin_ctzll(rest)] = -INFINITY;
  }
  return any ? NULL : sq_fail(SQUALL_UNSUPPORTED, "the model has no token that the grammar allows next");
}

// ---- Moving on

static void go_to_start(sq_matcher *m) {
  m->place = (place){sq_machine_start(m->machine), m->trie->strips_space && !m->continues};
}

// Forgets every state but those on the way to the present one.
static squall_status *renew_machine(sq_matcher *m) {
  sq_machine *machine = sq_machine_create(m->rules);
  if (!machine) return sq_out_of_memory();
  sq_machine_free(m->machine);
  m->machine = machine;
  for (size_t i = 0; i < KEPT_MASKS; i++) m->masks[i] = (kept_mask){.bits = m->masks[i].bits};
  go_to_start(m);
  for (size_t at = 0; at < m->history.size; at += sizeof(squall_token)) {
    squall_token token;
    memcpy(&token, m->history.data + at, sizeof token);
    m->place = advance(m, token);
    SQ_TRY(sq_machine_check(machine));
  }
  m->machine_limit = 2 * sq_machine_bytes(machine) + MACHINE_BYTES;
  return sq_machine_check(machine);
}

squall_status *sq_matcher_accept(sq_matcher *m, squall_token token) {
  const place next = advance(m, token);
  SQ_TRY(sq_machine_check(m->machine));
  if (next.state == SQ_STATE_DEAD)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the grammar does not allow token %d", token);
  sq_text_append(&m->history, &token, sizeof token);
  SQ_TRY(sq_text_status(&m->history));
  m->place = next;
  return sq_machine_bytes(m->machine) > m->machine_limit ? renew_machine(m) : NULL;
}

void sq_matcher_reset(sq_matcher *m, bool continues) {
  m->continues = continues;
  m->history.size = 0;
  // A machine that has failed stays so. If no new one can be had, the next mask or accept says it.
  squall_status *failure = sq_machine_check(m->machine);
  if (failure) squall_status_free(renew_machine(m));
  squall_status_free(failure);
  go_to_start(m);
}

// ---- Creating

// A tokenizer gets its trie from the first matcher that needs it. Of two threads that race, one's work is dropped.
static squall_status *share_trie(const squall_tokenizer *tokenizer, const sq_trie **trie) {
  sq_trie *_Atomic *shared = &((squall_tokenizer *)tokenizer)->trie;
  if (!atomic_load(shared)) {
    sq_trie *made, *none = NULL;
    SQ_TRY(sq_trie_create(tokenizer->tokenizer, &made));
    if (!atomic_compare_exchange_strong(shared, &none, made)) sq_trie_free(made);
  }
  *trie = atomic_load(shared);
  return NULL;
}

static squall_status *find_literal(const sq_matcher *m, const sq_token_literal *literal, squall_token *id) {
  *id = literal->id;
  if (!literal->spelling)
    return in_vocabulary(m, *id) ? NULL
                                 : sq_fail(SQUALL_INVALID_ARGUMENT, "there is no token %d in a vocabulary of %zu", *id,
                                           m->trie->token_count);
  squall_token *tokens;
  size_t count;
  const sq_encode_options options = {.parse_special = true};
  SQ_TRY(sq_tokenizer_encode(m->tokenizer, sq_span_of(literal->spelling), &options, &tokens, &count));
  if (count == 1) *id = tokens[0];
  free(tokens);
  if (count == 1) return NULL;
  return sq_fail(SQUALL_INVALID_ARGUMENT, "%s is not one token of this model: put it in quotes to match its text",
                 literal->spelling);
}

static squall_status *prepare(sq_matcher *m, const squall_tokenizer *tokenizer) {
  SQ_TRY(share_trie(tokenizer, &m->trie));
  m->path = SQ_NEW(&m->arena, sq_state, m->trie->longest + 1);
  m->literal_ids = SQ_NEW(&m->arena, squall_token, m->rules->literal_count);
  if (!m->path || !m->literal_ids) return sq_out_of_memory();
  for (size_t i = 0; i < m->rules->literal_count; i++) {
    const sq_token_literal *literal = &m->rules->literals[i];
    SQ_TRY(sq_annotate(find_literal(m, literal, &m->literal_ids[i]), "line %d of the grammar", literal->line));
  }
  return renew_machine(m);
}

squall_status *sq_matcher_create(const squall_grammar *grammar, const squall_tokenizer *tokenizer,
                                 sq_matcher **matcher) {
  *matcher = NULL;
  sq_matcher *m = calloc(1, sizeof *m);
  if (!m) return sq_out_of_memory();
  m->rules = &grammar->rules;
  m->tokenizer = tokenizer->tokenizer;
  squall_status *status = prepare(m, tokenizer);
  if (status)
    sq_matcher_free(m);
  else
    *matcher = m;
  return status;
}

void sq_matcher_free(sq_matcher *m) {
  if (!m) return;
  sq_machine_free(m->machine);
  sq_text_free(&m->history);
  sq_arena_free(&m->arena);
  free(m);
}
