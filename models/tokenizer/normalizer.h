// The normaliser: rewrites a text, step by step, before it is cut into words.
#ifndef SQ_MODELS_TOKENIZER_NORMALIZER_H
#define SQ_MODELS_TOKENIZER_NORMALIZER_H

#include "models/tokenizer/pattern.h"

enum { SQ_MAX_STEPS = 32 };

typedef enum {
  SQ_NFC,
  SQ_NFD,
  SQ_NFKC,
  SQ_NFKD,
  SQ_LOWERCASE,
  SQ_PREPEND,  // puts `content` before a text that is not empty
  SQ_REPLACE,  // puts `content` in place of each match
  SQ_SURROUND, // puts `content` on both sides of each match
  // These two apply the character map in `content`: as SentencePiece does, and as `tokenizers` does.
  SQ_MAP_LONGEST,
  SQ_MAP_GRAPHEMES,
} sq_normalizer_kind;

typedef struct {
  sq_normalizer_kind kind;
  sq_span content; // borrowed
  sq_span source;  // of the pattern, if the step has one; read only while the step is added
  bool literal;
  sq_pattern pattern;
} sq_normalizer_step;

// A zeroed one changes nothing.
typedef struct {
  sq_normalizer_step steps[SQ_MAX_STEPS];
  size_t count;
} sq_normalizer;

// Compiles the step's pattern, or checks its map, and appends it.
squall_status *sq_normalizer_add(sq_normalizer *normalizer, sq_normalizer_step step);

typedef struct {
  bool clean_text, handle_chinese_chars, strip_accents, lowercase;
} sq_bert_options;

// Appends the steps of BERT's normaliser.
squall_status *sq_normalizer_add_bert(sq_normalizer *normalizer, sq_bert_options options);
void sq_normalizer_free(sq_normalizer *normalizer);

// A text, and which of its bytes may not be part of a control token.
typedef struct {
  sq_span text;
  const char *literal; // 0 or 1 for each byte; NULL for all 0
} sq_marked_text;

bool sq_marked_any(sq_marked_text marked, size_t start, size_t end);
sq_marked_text sq_marked_slice(sq_marked_text marked, size_t start, size_t end);

// The memory that normalised text lives in. Steps read one side and write the other. A zeroed one is ready.
typedef struct {
  sq_text text[2], literal[2];
} sq_normalizer_buffers;

// Points `*marked` at its normal form, which lives until the buffers are next used. Marks follow their bytes.
squall_status *sq_normalize(const sq_normalizer *normalizer, sq_searcher *searcher, sq_normalizer_buffers *buffers,
                            sq_marked_text *marked);
void sq_normalizer_buffers_free(sq_normalizer_buffers *buffers);

#endif
