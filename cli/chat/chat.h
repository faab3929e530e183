// A chat on a terminal.
#ifndef SQ_CLI_CHAT_CHAT_H
#define SQ_CLI_CHAT_CHAT_H

#include "cli/chat/conversation.h"

// Takes messages and commands until the user ends it.
squall_status *sq_chat(sq_conversation *talk);

#endif
