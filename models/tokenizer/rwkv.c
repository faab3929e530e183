// RWKV's word model: the longest token that fits, from left to right, over bytes and not characters.
#include "models/tokenizer/trie.h"
#include "models/tokenizer/word_model.h"

typedef struct {
  sq_word_model base;
  sq_trie trie;
} rwkv;

static squall_status *encode(const sq_word_model *base, sq_span word, sq_word_output *output) {
  while (word.size) {
    sq_prefixes longest = {&((const rwkv *)base)->trie, word};
    while (sq_prefixes_next(&longest)) continue;
    if (!longest.size)
      return sq_fail(SQUALL_UNSUPPORTED, "the vocabulary has no token for byte 0x%02X", (uint8_t)word.data[0]);
    sq_word_emit(output, longest.token);
    word = sq_slice(word, longest.size, word.size);
  }
  return NULL;
}

squall_status *sq_rwkv_create(sq_arena *arena, const sq_vocabulary *vocabulary, sq_word_model **model) {
  rwkv *made = SQ_NEW(arena, rwkv, 1);
  if (!made) return sq_out_of_memory();
  made->base.encode = encode;
  *model = &made->base;
  return sq_trie_build(arena, vocabulary, false, &made->trie);
}
