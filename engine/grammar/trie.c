// Building the trie, from the tokens in sorted order.
#include "engine/grammar/trie.h"

#include "base/numbers.h"
#include "models/tokenizer/pipeline.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TOKEN_BYTES = 1 << 16 }; // a longer token is left out

typedef struct {
  uint64_t prefix; // the first bytes, as a number that sorts as they do
  const sq_span *text;
} sort_key;

static int compare_keys(const void *left, const void *right) {
  const sort_key *a = left, *b = right;
  if (a->prefix != b->prefix) return a->prefix < b->prefix ? -1 : 1;
  const int order =
      memcmp(a->text->data, b->text->data, (size_t)sq_min((int64_t)a->text->size, (int64_t)b->text->size));
  return order ? order : (a->text->size > b->text->size) - (a->text->size < b->text->size);
}

static squall_status *read_token(const sq_tokenizer *tokenizer, squall_token token, sq_text *bytes, sq_trie *trie) {
  if (sq_tokenizer_is_end(tokenizer, token)) {
    if (!(trie->ends = sq_arena_grow(&trie->arena, trie->ends, trie->end_count, sizeof token)))
      return sq_out_of_memory();
    trie->ends[trie->end_count++] = token;
    return NULL;
  }
  bytes->size = 0;
  SQ_TRY(sq_tokenizer_decode(tokenizer, &(sq_decoding){.started = true}, token, bytes));
  if (!bytes->size || bytes->size > MAX_TOKEN_BYTES) return NULL;
  const sq_span text = trie->texts[token] =
      (sq_span){sq_arena_copy(&trie->arena, bytes->data, bytes->size), bytes->size};
  if (!text.data) return sq_out_of_memory();
  if (text.size > trie->longest) trie->longest = text.size;
  if (text.data[0] != ' ' || trie->strips_space) return NULL;
  bytes->size = 0;
  SQ_TRY(sq_tokenizer_decode(tokenizer, &(sq_decoding){0}, token, bytes));
  trie->strips_space = bytes->size < text.size;
  return NULL;
}

// The nodes that a token shares with the one before it, which are never all of its own.
static size_t shared_nodes(const sort_key *keys, size_t index) {
  if (!index) return 0;
  const sq_span *before = keys[index - 1].text, *text = keys[index].text;
  size_t shared = 0;
  while (shared < before->size && shared + 1 < text->size && before->data[shared] == text->data[shared]) shared++;
  return shared;
}

static squall_status *add_nodes(sq_trie *trie, const sort_key *keys, size_t count) {
  for (size_t i = 0; i < count; i++) trie->node_count += keys[i].text->size - shared_nodes(keys, i);
  trie->nodes = SQ_NEW(&trie->arena, sq_trie_node, trie->node_count);
  uint32_t *path = SQ_NEW(&trie->arena, uint32_t, trie->longest); // [depth]: the nodes whose subtrees are still open
  if (!trie->nodes || !path || trie->node_count > UINT32_MAX) return sq_out_of_memory();
  uint32_t next = 0, depth = 0;
  for (size_t i = 0; i < count; i++) {
    const sq_span *text = keys[i].text;
    for (const size_t shared = shared_nodes(keys, i); depth > shared;) trie->nodes[path[--depth]].end = next;
    for (; depth < text->size; depth++)
      trie->nodes[path[depth] = next++] =
          (sq_trie_node){0, (uint32_t)trie->token_count, depth, (uint8_t)text->data[depth]};
    trie->nodes[next - 1].token = (uint32_t)(text - trie->texts);
  }
  while (depth) trie->nodes[path[--depth]].end = next;
  return NULL;
}

static squall_status *build(const sq_tokenizer *tokenizer, sq_trie *trie) {
  trie->token_count = tokenizer->vocabulary.count;
  trie->texts = SQ_NEW(&trie->arena, sq_span, trie->token_count);
  sort_key *keys = calloc(trie->token_count + 1, sizeof *keys);
  if (!trie->texts || !keys) return free(keys), sq_out_of_memory();
  squall_status *status = NULL;
  sq_text bytes = {0};
  size_t count = 0;
  for (size_t token = 0; token < trie->token_count && !status; token++) {
    status = read_token(tokenizer, (squall_token)token, &bytes, trie);
    const sq_span *text = &trie->texts[token];
    if (status || !text->size) continue;
    sort_key key = {0, text};
    for (size_t i = 0; i < sizeof key.prefix; i++)
      key.prefix = key.prefix << 8 | (i < text->size ? (uint8_t)text->data[i] : 0);
    keys[count++] = key;
  }
  if (!status) {
    qsort(keys, count, sizeof *keys, compare_keys);
    status = add_nodes(trie, keys, count);
  }
  sq_text_free(&bytes);
  free(keys);
  return status;
}

squall_status *sq_trie_create(const sq_tokenizer *tokenizer, sq_trie **trie) {
  *trie = calloc(1, sizeof **trie);
  squall_status *status = *trie ? build(tokenizer, *trie) : sq_out_of_memory();
  if (status) {
    sq_trie_free(*trie);
    *trie = NULL;
  }
  return status;
}

void sq_trie_free(sq_trie *trie) {
  if (!trie) return;
  sq_arena_free(&trie->arena);
  free(trie);
}
