// The bytes of a vocabulary's tokens as a tree, so that tokens with one prefix share the work of matching it.
#ifndef SQ_ENGINE_GRAMMAR_TRIE_H
#define SQ_ENGINE_GRAMMAR_TRIE_H

#include "base/arena.h"
#include "models/tokenizer/tokenizer.h"

// Nodes are listed depth first. Of two tokens with the same bytes, the second gets a leaf of its own.
typedef struct {
  uint32_t end;   // the first node past its subtree
  uint32_t token; // the one that ends here, or else the vocabulary's size
  uint32_t depth : 24, byte : 8;
} sq_trie_node;

// Immutable. It leaves out end tokens, and those that have no text.
typedef struct sq_trie {
  sq_arena arena;
  sq_span *texts; // [token], in the middle of a text; empty for those that are left out
  size_t token_count;
  squall_token *ends;
  size_t end_count;
  sq_trie_node *nodes; // without a root: a token's first byte has depth 0
  size_t node_count, longest;
  bool strips_space; // a space that starts the first token of a text is no part of that text
} sq_trie;

squall_status *sq_trie_create(const sq_tokenizer *tokenizer, sq_trie **trie);
void sq_trie_free(sq_trie *trie);

#endif
