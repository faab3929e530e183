// The WordPiece word model.
#include "base/utf8.h"
#include "models/tokenizer/word_model.h"

typedef struct {
  sq_word_model base;
  const sq_vocabulary *vocabulary;
  sq_wordpiece_options options;
  size_t longest_spelling;
} wordpiece;

// Emits the longest piece that `rest` starts with, and returns how many of its bytes that took: 0 if there is none.
static size_t take_piece(const wordpiece *model, sq_span prefix, sq_span rest, sq_word_output *output) {
  sq_text *spelling = &output->scratch;
  size_t size = rest.size < model->longest_spelling ? rest.size : model->longest_spelling;
  spelling->size = 0;
  sq_text_append(spelling, prefix.data, prefix.size);
  sq_text_append(spelling, rest.data, size);
  for (; size && !spelling->failed; size--) {
    if (!sq_is_boundary(rest, size)) continue;
    const squall_token id = sq_vocabulary_find_text(model->vocabulary, (sq_span){spelling->data, prefix.size + size});
    if (id == SQ_NO_TOKEN) continue;
    sq_word_emit(output, id);
    return size;
  }
  return 0;
}

static squall_status *encode(const sq_word_model *base, sq_span word, sq_word_output *output) {
  const wordpiece *model = (const wordpiece *)base;
  const size_t tokens_before = output->tokens.size;
  bool known = sq_utf8_count(word) <= model->options.max_characters;
  for (size_t at = 0, size; known && at < word.size; at += size) {
    const sq_span prefix = at ? model->options.later_prefix : model->options.first_prefix;
    size = take_piece(model, prefix, sq_slice(word, at, word.size), output);
    known = size > 0;
  }
  if (!known) {
    output->tokens.size = tokens_before;
    sq_word_emit(output, model->options.unknown);
  }
  return sq_text_status(&output->scratch);
}

squall_status *sq_wordpiece_create(sq_arena *arena, const sq_vocabulary *vocabulary, sq_wordpiece_options options,
                                   sq_word_model **model) {
  if (options.unknown == SQ_NO_TOKEN) return sq_fail(SQUALL_BAD_FILE, "WordPiece needs a token for unknown words");
  wordpiece *made = SQ_NEW(arena, wordpiece, 1);
  if (!made) return sq_out_of_memory();
  *made = (wordpiece){{encode}, vocabulary, options};
  for (size_t id = 0; id < vocabulary->count; id++)
    if (vocabulary->entries[id].size > made->longest_spelling) made->longest_spelling = vocabulary->entries[id].size;
  *model = &made->base;
  return NULL;
}
