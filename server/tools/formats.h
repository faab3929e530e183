// The ways in which models write a call to a tool: patterns that read one, and the form that a grammar forces.
#ifndef SQ_SERVER_TOOLS_FORMATS_H
#define SQ_SERVER_TOOLS_FORMATS_H

#include "base/text.h"

typedef struct {
  const char *name;
  const char *signature; // what a template of this format writes, where formats share their patterns

  // The first pattern that fits is taken, and what it matches is not content. They end with NULL.
  //   (space) any white space    % the tool's name    ? another name    * anything, up to the text that follows
  // A pattern may start with a condition:
  //   ^ first in the answer or after a call, and the tool must be known    + after a call
  // It may end with what comes next:
  //   $ the arguments, which stream     @ an object that has the name and the arguments
  //   & parameters in XML               ! reasoning, up to `thought_end`
  const char *const *patterns;

  // Forms are parts with ~ between them: % is the name, $ the arguments, # an id, and the rest is text or one token.
  const char *opening, *call, *separator, *closing; // no separator if a message holds only one call
  // For a model with channels: what comes around its reasoning, then before its next message, and before an answer.
  const char *thought, *thought_end, *next_message, *answer;
  bool short_ids; // its templates want nine letters or digits
} sq_tool_format;

// The first is also taught to models that have none. They end with one that has no name.
extern const sq_tool_format sq_tool_formats[];

// Takes the next part of a form. False at its end.
bool sq_form_next(const char **form, sq_span *part);
// Appends the text of a message that holds one call.
void sq_write_call(const sq_tool_format *format, const char *name, const char *arguments, sq_text *text);

// The length of the name that the text starts with.
size_t sq_tool_name_size(sq_span text);

#endif
