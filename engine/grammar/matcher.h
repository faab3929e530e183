// Follows one stream of tokens through a grammar, and says which tokens may come next.
#ifndef SQ_ENGINE_GRAMMAR_MATCHER_H
#define SQ_ENGINE_GRAMMAR_MATCHER_H

#include <squall/grammar.h>
#include <squall/text.h>

// For one thread at a time. It remembers what it has worked out, so a reset is better than a new one.
typedef struct sq_matcher sq_matcher;

// The grammar and the tokenizer must outlive it. Fails if the grammar names a token that the vocabulary lacks.
squall_status *sq_matcher_create(const squall_grammar *grammar, const squall_tokenizer *tokenizer,
                                 sq_matcher **matcher);
void sq_matcher_free(sq_matcher *matcher);

// Goes back to the start. `continues` is as for the detokenizer that spells the stream, and false in a new matcher.
void sq_matcher_reset(sq_matcher *matcher, bool continues);

// Tests one token, for far less than a mask costs. An end token is allowed only where the grammar is complete.
// If memory runs out the answer is false, and the next mask or accept fails.
bool sq_matcher_allows(sq_matcher *matcher, squall_token token);

// Sets the logit of every other token to -INFINITY, those past the vocabulary too. Fails if no token is allowed.
squall_status *sq_matcher_mask(sq_matcher *matcher, float *logits, size_t count);

// Moves past a token, and fails if it is not allowed. Only end tokens may follow an end token.
squall_status *sq_matcher_accept(sq_matcher *matcher, squall_token token);

#endif
