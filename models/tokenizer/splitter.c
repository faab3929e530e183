// The pre-tokenizer's steps. Each hands its words straight to the next, so no list of words is ever made.
#include "models/tokenizer/splitter.h"

#include "models/tokenizer/alphabet.h"
#include "models/tokenizer/vocabulary.h"

#include <string.h>

squall_status *sq_splitter_add(sq_splitter *splitter, sq_splitter_step step) {
  if (splitter->count == SQ_MAX_STEPS) return sq_fail(SQUALL_UNSUPPORTED, "there are over %d steps", SQ_MAX_STEPS);
  for (size_t i = 0; i < splitter->count; i++)
    if (step.kind == SQ_SPELL_BYTES && splitter->steps[i].kind == SQ_SPELL_BYTES)
      return sq_fail(SQUALL_UNSUPPORTED, "a second one could not be decoded");
  if (step.kind == SQ_SPLIT) SQ_TRY(sq_pattern_compile(step.source, step.literal, &step.pattern));
  splitter->steps[splitter->count++] = step;
  return NULL;
}

squall_status *sq_splitter_add_bert(sq_splitter *splitter) {
  SQ_TRY(sq_splitter_add(splitter, (sq_splitter_step){SQ_SPLIT, sq_span_of("\\s+"), SQ_REMOVED}));
  return sq_splitter_add(splitter, (sq_splitter_step){SQ_SPLIT, sq_span_of(SQ_PUNCTUATION_PATTERN), SQ_ISOLATED});
}

void sq_splitter_free(sq_splitter *splitter) {
  for (size_t i = 0; i < splitter->count; i++) sq_pattern_free(&splitter->steps[i].pattern);
}

static squall_status *run_step(sq_splitting *splitting, size_t index, sq_span text, bool first);

// Whether a stretch of text joins the word before it, by [behaviour][the stretch before matched][this one matches].
static const bool joins[][2][2] = {
    [SQ_MERGED_WITH_PREVIOUS] = {{false, true}, {false, false}},
    [SQ_MERGED_WITH_NEXT] = {{false, false}, {true, false}},
    [SQ_CONTIGUOUS] = {{true, false}, {false, true}},
};

// A text that is being cut into stretches that match and stretches that do not.
typedef struct {
  sq_splitting *splitting;
  size_t index; // of the step
  sq_span text;
  bool first;
  sq_byte_range word; // not yet passed on
  bool matched;       // its last stretch
} cutting;

static squall_status *pass_word_on(cutting *c) {
  const sq_byte_range word = c->word;
  c->word.start = word.end;
  if (c->matched && c->splitting->splitter->steps[c->index].behavior == SQ_REMOVED) return NULL;
  return run_step(c->splitting, c->index + 1, sq_slice(c->text, word.start, word.end), c->first && word.start == 0);
}

static squall_status *add_stretch(cutting *c, size_t end, bool matches) {
  const sq_splitter_step *step = &c->splitting->splitter->steps[c->index];
  matches = matches != step->invert;
  if (!joins[step->behavior][c->matched][matches]) SQ_TRY(pass_word_on(c));
  c->word.end = end;
  c->matched = matches;
  return NULL;
}

static squall_status *cut(sq_splitting *splitting, size_t index, sq_span text, bool first) {
  cutting c = {splitting, index, text, first};
  sq_search search = {splitting->searcher, &splitting->splitter->steps[index].pattern, text};
  while (sq_search_next(&search)) {
    if (search.match.start > c.word.end) SQ_TRY(add_stretch(&c, search.match.start, false));
    SQ_TRY(add_stretch(&c, search.match.end, true));
  }
  SQ_TRY(search.status);
  if (c.word.end < text.size) SQ_TRY(add_stretch(&c, text.size, false));
  return pass_word_on(&c);
}

static void sign_spaces(sq_span text, sq_span sign, sq_text *word) {
  for (const char *space; (space = memchr(text.data, ' ', text.size));) {
    const size_t before = (size_t)(space - text.data);
    sq_text_append(word, text.data, before);
    sq_text_append(word, sign.data, sign.size);
    text = sq_slice(text, before + 1, text.size);
  }
  sq_text_append(word, text.data, text.size);
}

static squall_status *run_step(sq_splitting *splitting, size_t index, sq_span text, bool first) {
  if (!text.size) return NULL;
  if (index == splitting->splitter->count) return splitting->take_word(splitting->user, text);
  const sq_splitter_step *step = &splitting->splitter->steps[index];
  sq_text *word = &splitting->rewritten[index];
  word->size = 0;
  switch (step->kind) {
  case SQ_SPLIT: return cut(splitting, index, text, first);
  case SQ_SIGN_SPACES: sign_spaces(text, step->content, word); break;
  case SQ_SPELL_BYTES: sq_alphabet_spell(text, word); break;
  case SQ_PREFIX:
  case SQ_PREFIX_FIRST:
    if ((first || step->kind == SQ_PREFIX) && !sq_starts_with(text, step->content))
      sq_text_append(word, step->content.data, step->content.size);
    sq_text_append(word, text.data, text.size);
    break;
  }
  SQ_TRY(sq_text_status(word));
  return run_step(splitting, index + 1, (sq_span){word->data, word->size}, first);
}

squall_status *sq_split(sq_splitting *splitting, sq_span text, bool first) {
  return run_step(splitting, 0, text, first);
}

void sq_splitting_free(sq_splitting *splitting) {
  for (size_t i = 0; i < SQ_MAX_STEPS; i++) sq_text_free(&splitting->rewritten[i]);
}
