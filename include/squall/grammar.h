// Grammars, which hold a model's output to a format. docs/grammars.md describes what they may say.
#ifndef SQUALL_GRAMMAR_H
#define SQUALL_GRAMMAR_H

#include <squall/base.h>

// Immutable, so threads may share it, and good for any model. A sampler takes one in its options.
typedef struct squall_grammar squall_grammar;

// Both take `size` bytes of UTF-8, and skip a byte order mark.
// Compiles GBNF, which starts from the rule `root`. A failure gives the line.
SQUALL_API squall_status *squall_grammar_from_gbnf(const char *text, size_t size, squall_grammar **grammar);
// Compiles a JSON Schema. A keyword that cannot be enforced is SQUALL_UNSUPPORTED, with its name and its place.
SQUALL_API squall_status *squall_grammar_from_schema(const char *text, size_t size, squall_grammar **grammar);
// Compiles GBNF in which the rule `names[i]` is already defined, as `parts[i]`. So a schema can be part of a larger
// format. The parts are copied.
SQUALL_API squall_status *squall_grammar_compose(const char *text, size_t size, const char *const *names,
                                                 const squall_grammar *const *parts, size_t count,
                                                 squall_grammar **grammar);
SQUALL_API void squall_grammar_free(squall_grammar *grammar);

#endif
