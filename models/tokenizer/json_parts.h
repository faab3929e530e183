// Reading the parts of Hugging Face's tokenizer.json.
#ifndef SQ_MODELS_TOKENIZER_JSON_PARTS_H
#define SQ_MODELS_TOKENIZER_JSON_PARTS_H

#include "models/json.h"
#include "models/tokenizer/pipeline.h"

// A part being read. The first failure sticks, so that a run of fields is checked once.
typedef struct {
  sq_tokenizer *tokenizer;
  const json_t *json;
  squall_status *status;
} sq_part;

// A field that is absent or null gives `usual`. One of another type fails. A text lives as long as the tokenizer.
bool sq_part_flag(sq_part *part, const char *key, bool usual);
int64_t sq_part_number(sq_part *part, const char *key, int64_t usual);
sq_span sq_part_text(sq_part *part, const char *key, const char *usual); // a NULL `usual` makes it required
// The index of the field's text among `names`, which end with NULL. The first is the usual one.
size_t sq_part_choice(sq_part *part, const char *key, const char *const *names);

// Keeps the status if it is the first failure.
void sq_part_note(sq_part *part, squall_status *status);

// Reads the file's normalizer, pre_tokenizer, post_processor and decoder.
squall_status *sq_read_json_stages(sq_tokenizer *tokenizer, const json_t *file);

// The file's "model", with its two large members as JSON text.
typedef struct {
  const json_t *json;
  sq_span vocabulary, merges;
} sq_json_model;

// The vocabulary is read first, and the word model once it is known which tokens are control tokens.
squall_status *sq_read_json_vocabulary(sq_tokenizer *tokenizer, const sq_json_model *model);
squall_status *sq_read_json_word_model(sq_tokenizer *tokenizer, const sq_json_model *model);

#endif
