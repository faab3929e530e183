// A small vocabulary, and grammars matched against it.
#ifndef SQ_TESTS_ENGINE_GRAMMAR_FIXTURE_H
#define SQ_TESTS_ENGINE_GRAMMAR_FIXTURE_H

#include "engine/grammar/matcher.h"
#include "tests/support/check.h"

// A token for each byte comes first, so a byte is its own id.
enum {
  UNKNOWN_TOKEN = 256,
  START_TOKEN,
  END_TOKEN,
  THINK,     // <think>, which has text
  THOUGHT,   // </think>
  CALL,      // <|tool|>, a control token
  SPACE_YES, // " yes"
  SPACE,     // the same text as the byte
  AB,
  ABC,
  E_ACUTE,
  QUOTE_COMMA,
  GRAMMAR_VOCABULARY,
};

void open_vocabulary(void);
void close_vocabulary(void);

// The matcher lives until the next call of either. A `text` that starts with { is a schema.
squall_status *try_matcher(const char *text, sq_matcher **matcher);
sq_matcher *matcher_of(const char *text);
// The same, and the fixture frees the grammar.
sq_matcher *matcher_for(squall_grammar *compiled);

// Whether the matcher takes all of `text` from the start, a byte at a time, and then an end token.
bool matches(sq_matcher *matcher, const char *text);

// Both lists have their texts between semicolons.
void assert_language(const char *text, const char *inside, const char *outside);

#define assert_refused(grammar, code, words) assert_fails(try_matcher(grammar, &(sq_matcher *){0}), code, words)

// `before`, `count` times, then `middle`, then `after` as often. It lives until the vocabulary is closed.
const char *nested(const char *before, size_t count, const char *middle, const char *after);
const char *joined(const char *first, const char *second);

#endif
