// The pre-tokenizer: cuts normalised text, step by step, into the words that no token may cross.
#ifndef SQ_MODELS_TOKENIZER_SPLITTER_H
#define SQ_MODELS_TOKENIZER_SPLITTER_H

#include "models/tokenizer/normalizer.h"

// The pattern that GPT-2 cuts by, and every ByteLevel pre-tokenizer after it.
#define SQ_GPT2_PATTERN "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
// Unicode's punctuation, and the symbols of ASCII.
#define SQ_PUNCTUATION_PATTERN "[\\p{P}!-/:-@\\[-`{-~]"

typedef enum {
  SQ_SPLIT,        // cuts at the matches of a pattern
  SQ_PREFIX,       // puts `content` before each word that does not start with it
  SQ_PREFIX_FIRST, // the same, for the word at the very start of a text
  SQ_SIGN_SPACES,  // puts `content` in place of each space
  SQ_SPELL_BYTES,  // spells each byte in GPT-2's alphabet
} sq_splitter_kind;

// What becomes of a match.
typedef enum { SQ_ISOLATED, SQ_REMOVED, SQ_MERGED_WITH_PREVIOUS, SQ_MERGED_WITH_NEXT, SQ_CONTIGUOUS } sq_split_behavior;

typedef struct {
  sq_splitter_kind kind;
  sq_span source; // of the pattern; read only while the step is added
  sq_split_behavior behavior;
  bool literal, invert;
  sq_span content; // borrowed
  sq_pattern pattern;
} sq_splitter_step;

// A zeroed one leaves a text as one word.
typedef struct {
  sq_splitter_step steps[SQ_MAX_STEPS];
  size_t count;
} sq_splitter;

// Compiles the step's pattern and appends it.
squall_status *sq_splitter_add(sq_splitter *splitter, sq_splitter_step step);
// Appends the steps of BERT's pre-tokenizer.
squall_status *sq_splitter_add_bert(sq_splitter *splitter);
void sq_splitter_free(sq_splitter *splitter);

// One thread's use of a splitter. Set the first four fields and zero the rest.
typedef struct {
  const sq_splitter *splitter;
  sq_searcher *searcher;
  squall_status *(*take_word)(void *user, sq_span word);
  void *user;
  sq_text rewritten[SQ_MAX_STEPS]; // the word that each step last made
} sq_splitting;

// Passes each word on in order. None is empty. `first` says that nothing comes before this text.
squall_status *sq_split(sq_splitting *splitting, sq_span text, bool first);
void sq_splitting_free(sq_splitting *splitting);

#endif
