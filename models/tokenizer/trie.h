// A byte trie of the tokens that ordinary text may become, for the word models that ask which ones a text starts with.
#ifndef SQ_MODELS_TOKENIZER_TRIE_H
#define SQ_MODELS_TOKENIZER_TRIE_H

#include "base/arena.h"
#include "models/tokenizer/vocabulary.h"

#include <string.h>

typedef struct {
  uint32_t first_child; // the children reach up to the next node's first
  squall_token token;   // the one that ends here, or SQ_NO_TOKEN
} sq_trie_node;

// Nodes are in breadth-first order, from the root.
typedef struct {
  const sq_trie_node *nodes;
  const char *labels; // the byte that leads to each node
} sq_trie;

// `without_bytes` leaves out "<0x0A>" and its kin. The trie lives in the arena.
squall_status *sq_trie_build(sq_arena *arena, const sq_vocabulary *vocabulary, bool without_bytes, sq_trie *trie);

// Steps through the tokens that a text starts with, shortest first. Set the first two fields and zero the rest.
typedef struct {
  const sq_trie *trie;
  sq_span text;
  squall_token token;
  size_t size; // of its spelling
  uint32_t node;
} sq_prefixes;

// False if there is no longer one, which leaves `token` and `size` as they were.
static inline bool sq_prefixes_next(sq_prefixes *prefixes) {
  const sq_trie_node *nodes = prefixes->trie->nodes;
  const char *labels = prefixes->trie->labels;
  uint32_t node = prefixes->node;
  for (size_t at = prefixes->size; at < prefixes->text.size; at++) {
    const uint32_t first = nodes[node].first_child;
    const char *label = memchr(labels + first, prefixes->text.data[at], nodes[node + 1].first_child - first);
    if (!label) break;
    node = (uint32_t)(label - labels);
    if (nodes[node].token == SQ_NO_TOKEN) continue;
    prefixes->token = nodes[node].token;
    prefixes->size = at + 1;
    prefixes->node = node;
    return true;
  }
  return false;
}

#endif
