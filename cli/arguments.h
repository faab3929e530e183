// What a command line says, and the tables of commands and flags that give it meaning.
#ifndef SQ_CLI_ARGUMENTS_H
#define SQ_CLI_ARGUMENTS_H

#include "cli/memory.h"

#include <squall/plan.h>
#include <squall/squall.h>

// The code of a failure that is the command line's fault. The program then exits with status 2.
#define SQ_WRONG_USAGE ((squall_code)64)
#define SQ_ANY_SEED UINT64_MAX
// A number that no flag has set. A float holds it too.
#define SQ_UNSET INT32_MIN

typedef struct {
  int32_t *items;
  size_t count;
} sq_integers;

typedef enum { SQ_REPORT_MARKDOWN, SQ_REPORT_JSON, SQ_REPORT_CSV } sq_report_format;

typedef struct {
  squall_sampler_options options; // its numbers start as SQ_UNSET
  sq_words biases, breakers;
  const char *grammar, *grammar_file, *schema, *schema_file;
} sq_sampling_flags;

typedef struct {
  sq_words stops;
  const char *variables, *negative_prompt;
  enum { SQ_REASONING_AUTO, SQ_REASONING_ON, SQ_REASONING_OFF } reasoning;
  enum { SQ_REASONING_FORMAT_AUTO, SQ_REASONING_FORMAT_DEEPSEEK, SQ_REASONING_FORMAT_NONE } format;
  int32_t budget, logprobs; // -1 for no limit, and for none
  float guidance_scale;
  const char *prompt_cache, *draft_model;
  int32_t keep, draft_tokens; // SQ_UNSET, and 0, for the defaults
  bool hide_reasoning, show_special, context_shift, read_only_cache, lookup;
} sq_answer_flags;

typedef struct {
  const char *host, *alias, *key_file;
  sq_words keys, origins, hosts;
  int32_t port, parallel, queue, prefixes, idle_seconds, drain_seconds;
  uint64_t max_body;
  bool embeds, reranks, log_bodies;
} sq_serve_flags;

typedef struct {
  sq_words loras, scaled_loras, vectors, scaled_vectors;
  int32_t layers[2]; // of the vectors; zeros for all
} sq_adapter_flags;

typedef struct {
  int32_t layers; // -1 for as many as fit
  bool host_experts;
  squall_switch stream;
  const char *shares;
  sq_words pins;
  bool pipelined; // there are several devices or ranks
} sq_placement_flags;

typedef struct {
  sq_arena *arena;     // lasts as long as the command
  const char *operand; // MODEL or NAME
  const char *revision, *pre_tokenizer, *prompt, *file, *output, *system, *template_file, *request;
  bool help, json, verbose, reference, raw, ignore_end, no_bos, no_parse_special;
  int32_t max_tokens;       // -1 for no limit
  int32_t chunks;           // -1 for all
  float yarn_extrapolation; // negative for the file's
  sq_placement_flags placement;
  sq_integers tokens;
  int32_t first_logits;
  sq_words settings, plugins;
  const char *quant; // the type to convert to
  const char *only;  // a pattern of task names, or of kernels
  bool quick;
  float tune_seconds;
  squall_plan_options plan;
  squall_device_options device;
  squall_context_options context;
  sq_adapter_flags adapters;
  sq_sampling_flags sampling;
  sq_answer_flags answer;
  squall_diffusion_options diffusion;
  int32_t unmasking; // as llama.cpp numbers them; -1 for the default
  sq_serve_flags serve;
  squall_synth_options synth;
  struct {
    sq_integers prompts, answers, depths, sequences, threads, batches;
    sq_words devices;
    int32_t repetitions; // 0 for the default
    sq_report_format format;
    const char *baseline, *trace, *report; // paths
    float max_regression;                  // percent; negative if there is no gate
    bool profile;
  } bench;
  struct {
    squall_graph_format format;
    int32_t batch_size, depth;
    bool fused, print_kernel;
  } graph;
  struct {
    sq_words texts;
    const char *query;
    squall_pooling pooling;
    int32_t top; // 0 for all, in their order
    squall_embed_options options;
  } embed;
  struct {
    const char *against, *dump;
    float tolerance; // negative for the default
  } diff;
} sq_arguments;

// A flag belongs to groups, and a command takes the flags of its groups.
enum {
  SQ_FLAGS_RUN = 1 << 0,
  SQ_FLAGS_LOGITS = 1 << 1,
  SQ_FLAGS_TOKENIZE = 1 << 2,
  SQ_FLAGS_TEMPLATE = 1 << 3,
  SQ_FLAGS_SYNTH = 1 << 4,
  SQ_FLAGS_BENCH = 1 << 5,
  SQ_FLAGS_PERPLEXITY = 1 << 6,
  SQ_FLAGS_JSON = 1 << 7,
  SQ_FLAGS_EMBED = 1 << 28,
  SQ_FLAGS_RERANK = 1 << 29,
  SQ_FLAGS_VOCODE = 1 << 27,
  SQ_FLAGS_MODEL = 1 << 8,   // which model
  SQ_FLAGS_PLACE = 1 << 9,   // one device, and sizes on it
  SQ_FLAGS_ENGINE = 1 << 10, // how it computes
  SQ_FLAGS_COMMON = 1 << 11,
  SQ_FLAGS_CUT = 1 << 12, // which tasks
  SQ_FLAGS_PLUGINS = 1 << 13,
  SQ_FLAGS_GRAPH = 1 << 14,
  SQ_FLAGS_DIFF = 1 << 15,
  SQ_FLAGS_SELFTEST = 1 << 16,
  SQ_FLAGS_TUNE = 1 << 17,
  SQ_FLAGS_CONVERT = 1 << 18,
  SQ_FLAGS_QUANT = 1 << 19,
  SQ_FLAGS_SAMPLING = 1 << 20,
  SQ_FLAGS_SHOW = 1 << 21,
  SQ_FLAGS_SERVE = 1 << 30,
};

typedef enum {
  SQ_SWITCH,   // bool
  SQ_WORD,     // const char *
  SQ_WORDS,    // sq_words; the flag may repeat
  SQ_CHOICE,   // an enum: the index of the value among those in `value`, "a|b|c"
  SQ_INTEGER,  // int32_t
  SQ_INTEGERS, // sq_integers, from a list with commas; the flag may repeat
  SQ_RANGE,    // int32_t[2], from two words
  SQ_REAL,     // float
  SQ_SEED,     // uint64_t
  SQ_SIZE,     // uint64_t: bytes, or a number with K, M, G or T
} sq_flag_kind;

typedef struct {
  unsigned groups;
  const char *short_name, *name; // "-c" or NULL, and "--ctx-size"
  const char *value;             // what help calls the value
  const char *help;
  sq_flag_kind kind;
  size_t offset;      // in sq_arguments
  double least, most; // of a number
} sq_flag;

typedef struct {
  const char *name;
  squall_status *(*run)(const sq_arguments *arguments);
  const char *operand; // "MODEL", in brackets if it is optional; NULL if there is none
  const char *needs;   // the flags that the usage line shows
  unsigned groups;
  const char *summary;
  const char *examples[4];
} sq_command;

// Both end with an entry that has no name.
extern const sq_flag sq_flags[];
extern const sq_command sq_commands[];

static inline bool sq_command_takes(const sq_command *command, const sq_flag *flag) {
  return (command->groups | SQ_FLAGS_COMMON) & flag->groups;
}

sq_arguments sq_default_arguments(sq_arena *arena);
squall_status *sq_find_command(const char *name, const sq_command **command);
// `words` follow the command's name, and end with NULL.
squall_status *sq_parse_arguments(const sq_command *command, char *const *words, sq_arguments *arguments);

// Turns the library's SQUALL_INVALID_ARGUMENT into wrong usage, for a call whose arguments are the user's.
squall_status *sq_blame_usage(squall_status *status);

void sq_print_overview(sq_arena *arena);
void sq_print_help(sq_arena *arena, const sq_command *command);

#endif
