// Every command, in the order that help lists them.
#include "cli/commands.h"

#define SMALL_MODEL "HuggingFaceTB/SmolLM2-135M-Instruct"

enum { COMPUTES = SQ_FLAGS_MODEL | SQ_FLAGS_PLACE | SQ_FLAGS_ENGINE };

// clang-format off
const sq_command sq_commands[] = {
    {"pull", sq_command_pull, "NAME", NULL, SQ_FLAGS_MODEL,
     "download or update a hub model, and print its path",
     {SMALL_MODEL, "Qwen/Qwen2.5-0.5B-Instruct-GGUF:Q8_0"}},
    {"list", sq_command_list, NULL, NULL, SQ_FLAGS_JSON,
     "list the downloaded models",
     {"", "--json"}},
    {"rm", sq_command_rm, "NAME", NULL, 0,
     "delete a downloaded model",
     {SMALL_MODEL, "Qwen/Qwen2.5-0.5B-Instruct-GGUF:Q8_0"}},
    {0},
};
// clang-format on
