// Regular expressions as tokenizers write them, in Oniguruma's dialect, run by PCRE2.
#ifndef SQ_MODELS_TOKENIZER_PATTERN_H
#define SQ_MODELS_TOKENIZER_PATTERN_H

#include "models/tokenizer/tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

// A `literal` source stands for itself. Release the pattern with pcre2_code_free.
squall_status *sq_pattern_compile(sq_span source, bool literal, pcre2_code **pattern);

// The memory that one thread's searches share. A zeroed one is ready.
typedef struct {
  pcre2_match_data *match;
  pcre2_match_context *context;
  pcre2_jit_stack *stack; // made when the default one proves too small
} sq_searcher;

void sq_searcher_free(sq_searcher *searcher);

// Steps through the matches in a text of valid UTF-8. Set the first three fields and zero the rest.
typedef struct {
  sq_searcher *searcher;
  const pcre2_code *pattern;
  sq_span text;
  sq_byte_range match;
  bool matched;
  squall_status *status; // why the search stopped, if it failed
} sq_search;

// Moves `match` to the next match, which may be empty. False if there is none, or on failure.
bool sq_search_next(sq_search *search);

#endif
