// The parts of a tokenizer, which a loader fills and the encoder and decoder read.
//
//   text -> added tokens -> normaliser -> added tokens in normal form -> splitter -> word model -> frame
#ifndef SQ_MODELS_TOKENIZER_PIPELINE_H
#define SQ_MODELS_TOKENIZER_PIPELINE_H

#include "models/tokenizer/added.h"
#include "models/tokenizer/splitter.h"
#include "models/tokenizer/word_model.h"

typedef struct {
  squall_token *ids;
  size_t count;
} sq_token_list;

// How the spelling of a piece becomes bytes.
typedef struct {
  bool byte_level;     // it is in GPT-2's alphabet
  bool byte_fallback;  // "<0x0A>" is one byte
  sq_span space_sign;  // stands for a space, unless empty
  sq_span glue_prefix; // WordPiece's "##", unless empty: a piece without it has a space before it
  bool tidy;           // but not before the punctuation or the contraction that ends a word
  bool strip_space;    // a space at the very start of a text is the tokenizer's own
} sq_decoder;

typedef struct {
  sq_span name, source;
} sq_named_template;

struct sq_tokenizer {
  sq_vocabulary vocabulary;
  sq_added_set added, added_normalized; // all of them as spelled; and those so flagged, in normal form
  sq_normalizer normalizer;
  sq_splitter splitter;
  sq_word_model *word_model;
  sq_token_list before, after; // the frame
  sq_token_list between;       // the texts of a pair
  bool has_pair, marks_second; // whether the files say how a pair is framed, and give its second text the type 1
  sq_decoder decoder;

  sq_span spellings[SQ_TOKEN_ROLE_COUNT];
  sq_token_list ends;
  sq_named_template *templates;
  size_t template_count;
  sq_arena arena;
};

// The two loaders. Each fills a zeroed tokenizer.
squall_status *sq_tokenizer_read_gguf(sq_tokenizer *tokenizer, const sq_metadata *metadata, const sq_warner *warner);
squall_status *sq_tokenizer_read_folder(sq_tokenizer *tokenizer, const sq_checkpoint *checkpoint);

// For the loaders. SQ_NO_TOKEN is left out of a list, and a template replaces any earlier one of its name.
squall_status *sq_token_list_append(sq_tokenizer *tokenizer, sq_token_list *list, squall_token id);
squall_status *sq_tokenizer_add_template(sq_tokenizer *tokenizer, sq_span name, sq_span source);
// Points the span at a copy that lives as long as the tokenizer.
squall_status *sq_tokenizer_keep(sq_tokenizer *tokenizer, sq_span *span);

#endif
