// Reading messages from a terminal, with editing, history, several lines and paste.
#ifndef SQ_CLI_CHAT_EDITOR_H
#define SQ_CLI_CHAT_EDITOR_H

#include "base/arena.h"
#include "base/text.h"

typedef struct sq_editor sq_editor;

typedef enum {
  SQ_TYPED_MESSAGE,
  SQ_TYPED_CANCEL, // Ctrl-C
  SQ_TYPED_END,    // Ctrl-D, or the terminal is gone
} sq_typed;

sq_editor *sq_editor_open(sq_arena *arena);
void sq_editor_close(sq_editor *editor);
// The message lives until the next call.
sq_typed sq_editor_read(sq_editor *editor, sq_span *message);

#endif
