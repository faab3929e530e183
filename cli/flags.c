// Every flag, and the values that hold without it. This table drives both parsing and help.
#include "cli/arguments.h"

#define AT(field) offsetof(sq_arguments, field)

enum { MOST_THREADS = 1024, MOST_TOKENS = 1 << 28, MOST_REPETITIONS = 100000 };

sq_arguments sq_default_arguments(sq_arena *arena) {
  return (sq_arguments){
      .arena = arena,
      .max_tokens = -1,
      .chunks = -1,
      .yarn_extrapolation = -1,
      .device = *SQUALL_DEVICE_OPTIONS(.id = "auto"),
      .context = *SQUALL_CONTEXT_OPTIONS(.batch_size = 512),
      .sampler = *SQUALL_SAMPLER_OPTIONS(.temperature = 0.8F, .top_k = 40, .top_p = 0.95F, .seed = SQ_ANY_SEED),
      .synth = *SQUALL_SYNTH_OPTIONS(.type = "f32"),
      .bench.repetitions = 5,
  };
}

// clang-format off
const sq_flag sq_flags[] = {
    {SQ_FLAGS_RUN | SQ_FLAGS_TOKENIZE, "-p", "--prompt", "TEXT", "the text to read", SQ_WORD, AT(prompt)},
    {SQ_FLAGS_RUN | SQ_FLAGS_TOKENIZE | SQ_FLAGS_PERPLEXITY, "-f", "--file", "FILE",
     "read the text from a file; - is standard input", SQ_WORD, AT(file)},
    {SQ_FLAGS_RUN, "-sys", "--system", "TEXT", "the system message", SQ_WORD, AT(system)},
    {SQ_FLAGS_RUN, "-n", "--n-predict", "N", "the most tokens to generate (default -1: no limit)",
     SQ_INTEGER, AT(max_tokens), -1, INT32_MAX},
    {SQ_FLAGS_RUN, NULL, "--temp", "T", "temperature; 0 is greedy (default 0.8)",
     SQ_REAL, AT(sampler.temperature), 0, 1000},
    {SQ_FLAGS_RUN, NULL, "--top-k", "K", "draw from the K likeliest tokens; 0 keeps all (default 40)",
     SQ_INTEGER, AT(sampler.top_k), 0, INT32_MAX},
    {SQ_FLAGS_RUN, NULL, "--top-p", "P", "draw from the fewest tokens that reach probability P (default 0.95)",
     SQ_REAL, AT(sampler.top_p), 1e-6, 1},
    {SQ_FLAGS_RUN, "-s", "--seed", "S", "makes the answer repeatable (default -1: random)", SQ_SEED, AT(sampler.seed)},
    {SQ_FLAGS_RUN, NULL, "--raw", NULL, "continue the text, with no chat template", SQ_SWITCH, AT(raw)},
    {SQ_FLAGS_RUN, NULL, "--ignore-eos", NULL, "go on past the end of the answer", SQ_SWITCH, AT(ignore_end)},
    {SQ_FLAGS_RUN, "-v", "--verbose", NULL, "report the speed and the seed", SQ_SWITCH, AT(verbose)},

    {SQ_FLAGS_TEMPLATE, NULL, "--request", "FILE", "a JSON object of the template's variables; - is standard input",
     SQ_WORD, AT(request)},
    {SQ_FLAGS_RUN | SQ_FLAGS_TEMPLATE, NULL, "--chat-template-file", "FILE", "a Jinja template in place of the model's",
     SQ_WORD, AT(template_file)},
    {SQ_FLAGS_RUN | SQ_FLAGS_TOKENIZE, NULL, "--no-bos", NULL, "put no start token before raw text",
     SQ_SWITCH, AT(no_bos)},
    {SQ_FLAGS_RUN | SQ_FLAGS_TOKENIZE, NULL, "--no-parse-special", NULL, "read control tokens in raw text as text",
     SQ_SWITCH, AT(no_parse_special)},

    {SQ_FLAGS_LOGITS, NULL, "--tokens", "ID,...", "the tokens to run", SQ_INTEGERS, AT(tokens), 0, INT32_MAX},
    {SQ_FLAGS_LOGITS | SQ_FLAGS_SYNTH, "-o", "--output", "FILE", "the file to write", SQ_WORD, AT(output)},
    {SQ_FLAGS_SYNTH, NULL, "--type", "TYPE", "of the matrices: f32 (default), f16, bf16, q8_0, q6_k or q4_0",
     SQ_WORD, AT(synth.type)},
    {SQ_FLAGS_SYNTH, "-s", "--seed", "S", "chooses the weights (default 0)", SQ_SEED, AT(synth.seed)},
    {SQ_FLAGS_SYNTH, NULL, "--set", "KEY=VALUE", "change the metadata; may repeat", SQ_WORDS, AT(settings)},

    {SQ_FLAGS_PERPLEXITY, "-c", "--ctx-size", "N", "tokens in a window (default 512)",
     SQ_INTEGER, AT(context.context_size), 4, MOST_TOKENS},
    {SQ_FLAGS_PERPLEXITY, NULL, "--chunks", "N", "the most windows to score (default -1: all)",
     SQ_INTEGER, AT(chunks), -1, INT32_MAX},

    {SQ_FLAGS_BENCH, "-p", "--n-prompt", "N,...", "tokens in the prompt test; 0 skips it (default 512)",
     SQ_INTEGERS, AT(bench.prompts), 0, MOST_TOKENS},
    {SQ_FLAGS_BENCH, "-n", "--n-gen", "N,...", "tokens in the generation test; 0 skips it (default 128)",
     SQ_INTEGERS, AT(bench.answers), 0, MOST_TOKENS},
    {SQ_FLAGS_BENCH, "-d", "--n-depth", "N,...", "tokens in the cache before each test (default 0)",
     SQ_INTEGERS, AT(bench.depths), 0, MOST_TOKENS},
    {SQ_FLAGS_BENCH, "-r", "--repetitions", "N", "timed runs of each test (default 5)",
     SQ_INTEGER, AT(bench.repetitions), 1, MOST_REPETITIONS},
    {SQ_FLAGS_BENCH, "-o", "--output", "md|json|csv", "the format (default md)", SQ_CHOICE, AT(bench.format)},
    {SQ_FLAGS_BENCH, "-dev", "--device", "ID", "auto (default), cpu, opencl or opencl:N; repeat it to compare",
     SQ_WORDS, AT(bench.devices)},
    {SQ_FLAGS_BENCH, "-t", "--threads", "N,...", "CPU threads (default: every core)",
     SQ_INTEGERS, AT(bench.threads), 1, MOST_THREADS},
    {SQ_FLAGS_BENCH, "-b", "--batch-size", "N,...", "tokens a step (default 512)",
     SQ_INTEGERS, AT(bench.batches), 1, MOST_TOKENS},

    {SQ_FLAGS_JSON, NULL, "--json", NULL, "print JSON", SQ_SWITCH, AT(json)},

    {SQ_FLAGS_MODEL, "-m", "--model", "MODEL", "another way to name the model", SQ_WORD, AT(operand)},
    {SQ_FLAGS_MODEL, NULL, "--revision", "REV", "a hub model's branch, tag or commit (default main)",
     SQ_WORD, AT(revision)},

    {SQ_FLAGS_PLACE, "-dev", "--device", "ID", "auto (default), cpu, opencl or opencl:N", SQ_WORD, AT(device.id)},
    {SQ_FLAGS_PLACE, "-t", "--threads", "N", "CPU threads, through OpenCL too (default: every core)",
     SQ_INTEGER, AT(device.threads), 1, MOST_THREADS},
    {SQ_FLAGS_RUN | SQ_FLAGS_LOGITS, "-c", "--ctx-size", "N", "tokens of context (default: as trained, at most 32768)",
     SQ_INTEGER, AT(context.context_size), 0, MOST_TOKENS},
    {SQ_FLAGS_PLACE, "-b", "--batch-size", "N", "tokens a step (default 512)",
     SQ_INTEGER, AT(context.batch_size), 1, MOST_TOKENS},

    {SQ_FLAGS_ENGINE, NULL, "--kernels", "SHAPE", "auto (default), gpu, cpu or portable; cpu/avx2 adds a dialect",
     SQ_WORD, AT(device.kernels)},
    {SQ_FLAGS_ENGINE, NULL, "--gemm", "auto|clblast", "force CLBlast for a prompt's float matrices",
     SQ_WORD, AT(device.gemm)},
    {SQ_FLAGS_ENGINE, NULL, "--specialize", "auto|on|off", "bake sizes into kernels; auto does for all but tiny models",
     SQ_CHOICE, AT(device.specialize)},
    {SQ_FLAGS_ENGINE, NULL, "--no-fuse", NULL, "a launch for each task", SQ_SWITCH, AT(device.no_fuse)},
    {SQ_FLAGS_ENGINE, NULL, "--reference", NULL, "the scalar reference, on the CPU", SQ_SWITCH, AT(reference)},
    {SQ_FLAGS_ENGINE, NULL, "--rope-scaling", "auto|none|linear|yarn", "override the model's rope scaling",
     SQ_CHOICE, AT(context.rope_scaling)},
    {SQ_FLAGS_ENGINE, NULL, "--rope-freq-base", "X", "override its base frequency",
     SQ_REAL, AT(context.rope_base), 0, 1e15},
    {SQ_FLAGS_ENGINE, NULL, "--rope-scale", "X", "stretch its context X times",
     SQ_REAL, AT(context.rope_scale), 1e-6, 1e6},
    {SQ_FLAGS_ENGINE, NULL, "--yarn-orig-ctx", "N", "YaRN: the context before stretching",
     SQ_INTEGER, AT(context.yarn_original_context), 0, INT32_MAX},
    {SQ_FLAGS_ENGINE, NULL, "--yarn-ext-factor", "X", "YaRN: 0 interpolates every frequency, and 1 is YaRN",
     SQ_REAL, AT(yarn_extrapolation), -1, 1},
    {SQ_FLAGS_ENGINE, NULL, "--yarn-attn-factor", "X", "YaRN: multiplies the attention magnitude",
     SQ_REAL, AT(context.yarn_attention_factor), 1e-6, 1e6},
    {SQ_FLAGS_ENGINE, NULL, "--yarn-beta-fast", "X", "YaRN: a frequency that turns more often is kept",
     SQ_REAL, AT(context.yarn_beta_fast), 1e-6, 1e6},
    {SQ_FLAGS_ENGINE, NULL, "--yarn-beta-slow", "X", "YaRN: a frequency that turns less often is interpolated",
     SQ_REAL, AT(context.yarn_beta_slow), 1e-6, 1e6},

    {SQ_FLAGS_COMMON, "-h", "--help", NULL, "show this help", SQ_SWITCH, AT(help)},
    {0},
};
// clang-format on
