// Word models: the last stage of encoding, which turns one word into tokens. Each kind has a file of its own.
#ifndef SQ_MODELS_TOKENIZER_WORD_MODEL_H
#define SQ_MODELS_TOKENIZER_WORD_MODEL_H

#include "base/arena.h"
#include "models/tokenizer/queue.h"
#include "models/tokenizer/vocabulary.h"

// Where one thread's words go. Failed allocations stick in the buffers.
typedef struct {
  sq_text tokens;  // an array of squall_token
  sq_text scratch; // the model's own, as the queue is
  sq_queue queue;
} sq_word_output;

static inline void sq_word_emit(sq_word_output *output, squall_token token) {
  sq_text_append(&output->tokens, &token, sizeof token);
}

// The first member of each kind's own struct, which lives in an arena and borrows the indexed vocabulary.
typedef struct sq_word_model {
  // The word is valid UTF-8, and not empty.
  squall_status *(*encode)(const struct sq_word_model *model, sq_span word, sq_word_output *output);
} sq_word_model;

typedef struct {
  // SentencePiece's: any two neighbours that spell a token merge, the best score first. NULL to go by a list of merges.
  const double *scores;
  size_t merge_count; // the length of that list
  bool ignore_merges; // a word that is a token as a whole becomes that token
  // A character with no token becomes "<0x0A>" and its kin; else `unknown`; and if that is SQ_NO_TOKEN, nothing.
  bool byte_fallback;
  squall_token unknown;
  bool fuse_unknown; // a run of such characters becomes one
} sq_bpe_options;

// Byte-pair encoding: starts from characters, and merges neighbours until no two will.
squall_status *sq_bpe_create(sq_arena *arena, const sq_vocabulary *vocabulary, sq_bpe_options options,
                             sq_word_model **model);
// Appends to the list of merges, which is in order of priority. `joined` is both halves, and the first has `cut` bytes.
squall_status *sq_bpe_add_merge(sq_word_model *word_model, sq_span joined, size_t cut);
// The same, for a merge that is written as both halves with a space between.
squall_status *sq_bpe_add_spaced_merge(sq_word_model *model, sq_span written, sq_text *scratch);

typedef struct {
  squall_token left, right, merged;
} sq_merge;

typedef struct {
  sq_bpe_options options;
  const sq_merge *merges; // by rank
  size_t merge_count;
} sq_bpe_description;

// False if the model is of another kind.
bool sq_bpe_describe(const sq_word_model *word_model, sq_bpe_description *description);

typedef struct {
  sq_span first_prefix, later_prefix; // how the vocabulary marks a word's first piece, and the others: "" and "##"
  size_t max_characters;              // a longer word is unknown
  squall_token unknown;
} sq_wordpiece_options;

// WordPiece: takes the longest piece that fits, from left to right. If ever none does, the whole word is unknown.
squall_status *sq_wordpiece_create(sq_arena *arena, const sq_vocabulary *vocabulary, sq_wordpiece_options options,
                                   sq_word_model **model);

typedef struct {
  const double *scores; // a log-probability for each token
  // A character with no token becomes "<0x0A>" and its kin; else a run of them becomes `unknown`; else it is an error.
  bool byte_fallback;
  squall_token unknown;
  bool spelled_bytes; // the text "<0x0A>" is that token too, as it is in `tokenizers`
} sq_unigram_options;

// Unigram: takes the likeliest tokens that spell the word.
squall_status *sq_unigram_create(sq_arena *arena, const sq_vocabulary *vocabulary, sq_unigram_options options,
                                 sq_word_model **model);
// PLaMo-2's form of it, which needs a token for every byte.
squall_status *sq_plamo_create(sq_arena *arena, const sq_vocabulary *vocabulary, const double *scores,
                               sq_word_model **model);

// RWKV's: takes the longest token that fits, from left to right. Tokens need not be whole characters.
squall_status *sq_rwkv_create(sq_arena *arena, const sq_vocabulary *vocabulary, sq_word_model **model);

#endif
