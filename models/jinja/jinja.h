// A Jinja engine that renders as jinja2 does under transformers. This is the only header for use outside the folder.
#ifndef SQ_MODELS_JINJA_JINJA_H
#define SQ_MODELS_JINJA_JINJA_H

#include "base/text.h"

#include <jansson.h>

// A compiled template. Immutable, so threads may share it.
typedef struct sq_jinja sq_jinja;

// Failures, here and in rendering, start with the line: "line 3: ...".
squall_status *sq_jinja_compile(sq_span source, sq_jinja **jinja);
void sq_jinja_free(sq_jinja *jinja);

typedef struct {
  json_t *variables; // an object
  // Says whether a string that is a member of an object, `variables` itself at the top level, counts as the template's
  // own text. NULL trusts none.
  bool (*trusts)(const void *user, const char *key, sq_span text, bool top_level);
  const void *user;
} sq_jinja_input;

typedef struct {
  char *text;       // [size], then a NUL
  uint8_t *foreign; // [size]: 1 where the byte came from a string of the input that is not trusted, else 0
  size_t size;
} sq_jinja_output;

squall_status *sq_jinja_render(const sq_jinja *jinja, const sq_jinja_input *input, sq_jinja_output *output);
void sq_jinja_output_free(sq_jinja_output *output);

#endif
