// The public grammar, from either of its notations.
#include "engine/grammar/grammar.h"

#include "base/utf8.h"
#include "models/grammar/gbnf.h"
#include "models/grammar/schema.h"

#include <stdlib.h>
#include <string.h>

typedef squall_status *compile_fn(sq_span text, sq_rules *rules);

static squall_status *create(compile_fn *compile, sq_span text, squall_grammar **grammar) {
  *grammar = NULL;
  if (!text.size) text = sq_span_of("");
  SQ_TRY(sq_utf8_check(text));
  if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0) text = (sq_span){text.data + 3, text.size - 3};
  squall_grammar *made = calloc(1, sizeof *made);
  if (!made) return sq_out_of_memory();
  squall_status *status = compile(text, &made->rules);
  if (status)
    squall_grammar_free(made);
  else
    *grammar = made;
  return status;
}

squall_status *squall_grammar_from_gbnf(const char *text, size_t size, squall_grammar **grammar) {
  return create(sq_gbnf_compile, (sq_span){text, size}, grammar);
}

squall_status *squall_grammar_from_schema(const char *text, size_t size, squall_grammar **grammar) {
  return create(sq_schema_compile, (sq_span){text, size}, grammar);
}

void squall_grammar_free(squall_grammar *grammar) {
  if (!grammar) return;
  sq_arena_free(&grammar->rules.arena);
  free(grammar);
}
