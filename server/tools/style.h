// What a chat template can do, as found by rendering made-up conversations with it.
#ifndef SQ_SERVER_TOOLS_STYLE_H
#define SQ_SERVER_TOOLS_STYLE_H

#include "server/tools/formats.h"

#include <squall/text.h>

typedef struct {
  const sq_tool_format *format;
  bool writes_calls;    // in that format, and their results. Otherwise the server puts them in messages' text
  bool describes_tools; // otherwise the server does, in the system message
  bool text_arguments;  // it wants a call's arguments as a string of JSON, and not as an object
  bool null_content;    // it wants null, and not "", from a message that has only calls
  bool has_system;      // it takes a system message
} sq_chat_style;

sq_chat_style sq_find_chat_style(const squall_template *chat_template);

#endif
