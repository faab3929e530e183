// Finding calls to tools in an answer, as its text arrives. However the text is cut, the result is the same.
#ifndef SQ_SERVER_TOOLS_PARSER_H
#define SQ_SERVER_TOOLS_PARSER_H

#include "server/tools/formats.h"

#include <jansson.h>

enum { SQ_LONGEST_TOOL_NAME = 128 };

typedef struct {
  char name[SQ_LONGEST_TOOL_NAME + 1];
  sq_text arguments; // a JSON object, unless the model breaks off
} sq_call;

// Where a scan stands within a JSON object.
typedef struct {
  size_t depth;
  bool in_string, escaped;
} sq_nesting;

// Set the first three, and zero the rest.
typedef struct {
  const sq_tool_format *format; // NULL: all text is content
  const json_t *functions;      // [name]: the schema of its parameters
  bool single;                  // calls after the first are dropped

  // Texts grow at their end, and the reader may empty them at any time.
  sq_text content, reasoning;
  sq_text calls; // sq_call

  enum { SQ_AT_START, SQ_IN_TEXT, SQ_IN_THOUGHT, SQ_IN_ARGUMENTS, SQ_AFTER_CALL } place;
  sq_text held; // what cannot be told yet
  sq_nesting nesting;
  bool drops, failed;
} sq_call_parser;

static inline size_t sq_call_count(const sq_call_parser *p) { return p->calls.size / sizeof(sq_call); }
static inline sq_call *sq_call_at(const sq_call_parser *p, size_t index) { return (sq_call *)p->calls.data + index; }

// Takes whole characters. What is still held after the `last` text becomes content.
squall_status *sq_call_parser_take(sq_call_parser *parser, sq_span text, bool last);
void sq_call_parser_free(sq_call_parser *parser);

#endif
