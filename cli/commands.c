// Every command, in the order that help lists them.
#include "cli/commands.h"

#define SMALL_MODEL "HuggingFaceTB/SmolLM2-135M-Instruct"

enum { OPENS = SQ_FLAGS_MODEL | SQ_FLAGS_PLUGINS, COMPUTES = OPENS | SQ_FLAGS_PLACE | SQ_FLAGS_ENGINE };

// clang-format off
const sq_command sq_commands[] = {
    {"run", sq_command_run, "MODEL", "[-p TEXT | -f FILE]", SQ_FLAGS_RUN | COMPUTES,
     "answer a prompt, or chat on a terminal",
     {SMALL_MODEL " -p \"What is the capital of France?\"",
      "model.gguf --system \"Answer in one sentence.\"",
      "model.gguf --raw --temp 0 -n 64 -p \"Once upon a time\"",
      "model.gguf --device opencl < question.txt"}},
    {"devices", sq_command_devices, NULL, NULL, SQ_FLAGS_JSON,
     "list the devices that can run a model",
     {"", "--json"}},
    {"pull", sq_command_pull, "NAME", NULL, SQ_FLAGS_MODEL,
     "download or update a hub model, and print its path",
     {SMALL_MODEL, "Qwen/Qwen2.5-0.5B-Instruct-GGUF:Q8_0"}},
    {"list", sq_command_list, NULL, NULL, SQ_FLAGS_JSON,
     "list the downloaded models",
     {"", "--json"}},
    {"rm", sq_command_rm, "NAME", NULL, 0,
     "delete a downloaded model",
     {SMALL_MODEL, "Qwen/Qwen2.5-0.5B-Instruct-GGUF:Q8_0"}},
    {"show", sq_command_show, "MODEL", NULL, OPENS | SQ_FLAGS_JSON,
     "print a model's metadata, its tensors and the memory it needs",
     {"model.gguf", SMALL_MODEL " --json"}},
    {"bench", sq_command_bench, "MODEL|GRAPH.json", NULL, SQ_FLAGS_BENCH | SQ_FLAGS_CUT | OPENS | SQ_FLAGS_ENGINE,
     "measure and profile a model or a task graph",
     {"model.gguf -p 0 -n 64 -d 0,1024,4096 --device cpu --device opencl",
      "model.gguf --only 'blk.0.*' --profile --report layer.html",
      "examples/graphs/saxpy.json --device opencl --set n=65536,1048576",
      "graph.json --baseline before.json --max-regression 5"}},
    {"perplexity", sq_command_perplexity, "MODEL", "-f FILE", SQ_FLAGS_PERPLEXITY | SQ_FLAGS_JSON | COMPUTES,
     "measure how well a model predicts a text",
     {"model.gguf -f wiki.test.raw", "model.gguf -f wiki.test.raw -c 2048 --chunks 8"}},
    {"logits", sq_command_logits, "MODEL", "--tokens ID,... -o FILE", SQ_FLAGS_LOGITS | COMPUTES,
     "write float32 logits, [tokens, vocabulary], as a NumPy file",
     {"model.gguf --tokens 1,2,3 -o logits.npy", "model.gguf --tokens 1,2,3 -o decoded.npy -b 1"}},
    {"tokenize", sq_command_tokenize, "MODEL", "[-p TEXT | -f FILE]", SQ_FLAGS_TOKENIZE | OPENS,
     "print a text's tokens as a JSON array",
     {"model.gguf -p \"Hello, world\"", "model.gguf -f text.txt --no-bos --no-parse-special"}},
    {"template", sq_command_template, "[MODEL]", "--request FILE", SQ_FLAGS_TEMPLATE | OPENS,
     "print the prompt that a chat template makes of a request",
     {"model.gguf --request request.json", "--chat-template-file chat.jinja --request request.json"}},
    {"synth", sq_command_synth, "NAME", "-o FILE", SQ_FLAGS_SYNTH | SQ_FLAGS_PLUGINS,
     "write a model of random weights: a tiny architecture, or a real shape",
     {"qwen2 -o tiny.gguf", "llama -o deep.gguf --seed 7 --set block_count=4",
      "llama-3.2-1b -o llama-1b.gguf --type q4_0"}},
    {"planners", sq_command_planners, NULL, NULL, SQ_FLAGS_JSON | SQ_FLAGS_PLUGINS,
     "list the architectures that Squall runs",
     {"", "--json", "--plugin build/persimmon.so"}},
    {0},
};
// clang-format on
