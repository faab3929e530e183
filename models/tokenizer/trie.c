// Builds a trie a level at a time from sorted spellings, in which those under one node are neighbours.
#include "models/tokenizer/trie.h"

#include "models/tokenizer/alphabet.h"

#include <stdlib.h>

enum { MAX_NODES = 1 << 26 };

typedef struct {
  const char *data;
  uint32_t size;
  squall_token token;
} key;

static int compare_keys(const void *left, const void *right) {
  const key *a = left, *b = right;
  return sq_compare_spellings((sq_span){a->data, a->size}, (sq_span){b->data, b->size});
}

static size_t gather_keys(const sq_vocabulary *vocabulary, bool without_bytes, key *keys) {
  size_t count = 0;
  for (squall_token id = 0; (size_t)id < vocabulary->count; id++) {
    const sq_span spelling = sq_vocabulary_spelling(vocabulary, id);
    if (!spelling.size || sq_vocabulary_find_text(vocabulary, spelling) != id) continue;
    if (!without_bytes || sq_fallback_byte(spelling) < 0) keys[count++] = (key){spelling.data, spelling.size, id};
  }
  qsort(keys, count, sizeof *keys, compare_keys);
  return count;
}

// The root, and a node for each byte that a key does not share with the one before.
static size_t count_nodes(const key *keys, size_t count) {
  size_t nodes = 1;
  for (size_t i = 0; i < count; i++) {
    size_t shared = 0;
    while (i && shared < keys[i - 1].size && keys[i - 1].data[shared] == keys[i].data[shared]) shared++;
    nodes += keys[i].size - shared;
  }
  return nodes;
}

// The keys from `low` to `high` are those under a node, and share `depth` bytes.
typedef struct {
  uint32_t low, high, depth;
} branch;

static void grow(const key *keys, branch *branches, sq_trie_node *nodes, char *labels) {
  uint32_t count = 1;
  for (uint32_t node = 0; node < count; node++) {
    branch rest = branches[node];
    const bool ends_here = rest.low < rest.high && keys[rest.low].size == rest.depth;
    nodes[node] = (sq_trie_node){count, ends_here ? keys[rest.low++].token : SQ_NO_TOKEN};
    for (; rest.low < rest.high; count++) {
      const uint32_t low = rest.low;
      labels[count] = keys[low].data[rest.depth];
      while (rest.low < rest.high && keys[rest.low].data[rest.depth] == labels[count]) rest.low++;
      branches[count] = (branch){low, rest.low, rest.depth + 1};
    }
  }
  nodes[count].first_child = count;
}

static squall_status *build(sq_arena *arena, const key *keys, size_t key_count, sq_trie *trie) {
  const size_t count = count_nodes(keys, key_count);
  if (count > MAX_NODES) return sq_fail(SQUALL_UNSUPPORTED, "the vocabulary spells over %d bytes", MAX_NODES);
  sq_trie_node *nodes = SQ_NEW(arena, sq_trie_node, count + 1);
  char *labels = SQ_NEW(arena, char, count + 1);
  branch *branches = nodes && labels ? calloc(count, sizeof *branches) : NULL;
  if (!branches) return sq_out_of_memory();
  branches[0].high = (uint32_t)key_count;
  grow(keys, branches, nodes, labels);
  free(branches);
  *trie = (sq_trie){nodes, labels};
  return NULL;
}

squall_status *sq_trie_build(sq_arena *arena, const sq_vocabulary *vocabulary, bool without_bytes, sq_trie *trie) {
  key *keys = malloc(vocabulary->count * sizeof *keys);
  if (!keys) return sq_out_of_memory();
  squall_status *status = build(arena, keys, gather_keys(vocabulary, without_bytes, keys), trie);
  free(keys);
  return status;
}
