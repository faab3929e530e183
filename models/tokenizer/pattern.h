// Regular expressions as tokenizers write them, in Oniguruma's dialect, run by PCRE2.
#ifndef SQ_MODELS_TOKENIZER_PATTERN_H
#define SQ_MODELS_TOKENIZER_PATTERN_H

#include "models/tokenizer/tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef struct {
  pcre2_code *quick;
  pcre2_code *counted; // reports each step, for the searches that `quick` gives up; NULL if that makes it too large
} sq_pattern;

// A `literal` source stands for itself.
squall_status *sq_pattern_compile(sq_span source, bool literal, sq_pattern *pattern);
void sq_pattern_free(sq_pattern *pattern);

// A text may take this many counted steps, about half a second's, beyond a few for each of its bytes.
enum { SQ_SPARE_STEPS = 25 * 1000 * 1000 };

// The memory that the searches of one text share. A zeroed one is ready.
typedef struct {
  pcre2_match_data *match;
  pcre2_match_context *context;
  pcre2_jit_stack *stack; // made when the default one proves too small
  int64_t overdraft;      // the steps taken, less those that the bytes earned
} sq_searcher;

void sq_searcher_free(sq_searcher *searcher);

// Steps through the matches in a text of valid UTF-8. Set the first three fields and zero the rest.
typedef struct {
  sq_searcher *searcher;
  const sq_pattern *pattern;
  sq_span text;
  sq_byte_range match;
  bool matched;
  squall_status *status; // why the search stopped, if it failed
} sq_search;

// Moves `match` to the next match, which may be empty. False if there is none, or on failure.
bool sq_search_next(sq_search *search);

#endif
