// Saved state on the command line: --prompt-cache, and a chat's /save and /load.
#ifndef SQ_CLI_CHAT_SAVED_H
#define SQ_CLI_CHAT_SAVED_H

#include "cli/chat/conversation.h"

// Restores the prompt cache, if there is the flag and its file.
squall_status *sq_read_prompt_cache(sq_conversation *talk);
// Does nothing without the flag, or with --prompt-cache-ro.
squall_status *sq_write_prompt_cache(sq_conversation *talk);

// The sequence, with the messages as its note. Neither changes anything if it fails.
squall_status *sq_save_chat(sq_conversation *talk, const char *path);
squall_status *sq_load_chat(sq_conversation *talk, const char *path);

#endif
