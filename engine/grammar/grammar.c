// The public grammar, from either of its notations.
#include "engine/grammar/grammar.h"

#include "base/utf8.h"
#include "models/grammar/gbnf.h"
#include "models/grammar/schema.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SOURCE_MIB = 4 };

// The text is GBNF if there is a list of parts, and otherwise a schema.
static squall_status *create(sq_span text, const sq_gbnf_part *parts, size_t count, squall_grammar **grammar) {
  *grammar = NULL;
  if (!text.size) text = sq_span_of("");
  if (text.size > MAX_SOURCE_MIB << 20)
    return sq_fail(SQUALL_UNSUPPORTED, "the grammar is longer than the limit of %d MiB", MAX_SOURCE_MIB);
  SQ_TRY(sq_utf8_check(text));
  text = sq_without_mark(text);
  squall_grammar *made = calloc(1, sizeof *made);
  if (!made) return sq_out_of_memory();
  squall_status *status =
      parts ? sq_gbnf_compile(text, parts, count, &made->rules) : sq_schema_compile(text, &made->rules);
  if (status)
    squall_grammar_free(made);
  else
    *grammar = made;
  return status;
}

squall_status *squall_grammar_from_gbnf(const char *text, size_t size, squall_grammar **grammar) {
  return squall_grammar_compose(text, size, NULL, NULL, 0, grammar);
}

squall_status *squall_grammar_from_schema(const char *text, size_t size, squall_grammar **grammar) {
  return create((sq_span){text, size}, NULL, 0, grammar);
}

squall_status *squall_grammar_compose(const char *text, size_t size, const char *const *names,
                                      const squall_grammar *const *parts, size_t count, squall_grammar **grammar) {
  *grammar = NULL;
  for (size_t i = 0; i < count; i++)
    if (!names || !parts || !names[i] || !parts[i])
      return sq_fail(SQUALL_INVALID_ARGUMENT, "part %zu of the grammar needs a name and a grammar", i);
  sq_gbnf_part *named = calloc(count + 1, sizeof *named);
  if (!named) return sq_out_of_memory();
  for (size_t i = 0; i < count; i++) named[i] = (sq_gbnf_part){names[i], &parts[i]->rules};
  squall_status *status = create((sq_span){text, size}, named, count, grammar);
  free(named);
  return status;
}

void squall_grammar_free(squall_grammar *grammar) {
  if (!grammar) return;
  sq_arena_free(&grammar->rules.arena);
  free(grammar);
}
