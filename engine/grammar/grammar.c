// The grammar interface, which refuses every grammar until the compiler is in place.
#include "base/status.h"
#include "engine/grammar/matcher.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static squall_status *refuse(void) { return sq_fail(SQUALL_UNSUPPORTED, "grammars are not supported yet"); }

squall_status *squall_grammar_from_gbnf(const char *text, size_t size, squall_grammar **grammar) {
  *grammar = NULL;
  return refuse();
}
squall_status *squall_grammar_from_schema(const char *text, size_t size, squall_grammar **grammar) {
  return squall_grammar_from_gbnf(text, size, grammar);
}
void squall_grammar_free(squall_grammar *grammar) {}
squall_status *sq_matcher_create(const squall_grammar *grammar, const squall_tokenizer *tokenizer,
                                 sq_matcher **matcher) {
  *matcher = NULL;
  return refuse();
}
void sq_matcher_free(sq_matcher *matcher) {}
void sq_matcher_reset(sq_matcher *matcher, bool continues) {}
bool sq_matcher_allows(sq_matcher *matcher, squall_token token) { return false; }
squall_status *sq_matcher_mask(sq_matcher *matcher, float *logits, size_t count) { return refuse(); }
squall_status *sq_matcher_accept(sq_matcher *matcher, squall_token token) { return refuse(); }
