// Turns sampling flags into a sampler.
#include "cli/chat/sampling.h"

#include "base/numbers.h"
#include "cli/console.h"
#include "cli/input.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum { MOST_CANDIDATES = 256, SPARE_CANDIDATES = 64 };

squall_status *sq_open_grammar(sq_session *session) {
  const sq_sampling_flags *flags = &session->arguments->sampling;
  const char *text = flags->grammar ? flags->grammar : flags->schema;
  const char *file = flags->grammar_file ? flags->grammar_file : flags->schema_file;
  if (!!flags->grammar + !!flags->grammar_file + !!flags->schema + !!flags->schema_file > 1)
    return sq_fail(SQ_WRONG_USAGE, "give only one of --grammar, --grammar-file, --json-schema and --json-schema-file");
  if (file) SQ_TRY(sq_read_string(session->arena, file, &text));
  if (!text) return NULL;
  const bool gbnf = flags->grammar || flags->grammar_file;
  squall_status *status = gbnf ? squall_grammar_from_gbnf(text, strlen(text), &session->grammar)
                               : squall_grammar_from_schema(text, strlen(text), &session->grammar);
  return sq_annotate(status, "%s", file ? file : gbnf ? "--grammar" : "--json-schema");
}

const char *const *sq_unescaped(sq_arena *arena, sq_words words) {
  static const char letters[] = "ntr\\", meanings[] = "\n\t\r\\";
  const char **list = SQ_ARRAY(arena, const char *, words.count + 1);
  for (size_t i = 0; i < words.count; i++) {
    char *to = SQ_ARRAY(arena, char, strlen(words.items[i]) + 1);
    list[i] = to;
    for (const char *from = words.items[i]; *from; from++) {
      const char *letter = from[0] == '\\' && from[1] ? strchr(letters, from[1]) : NULL;
      *to++ = *(letter ? &meanings[letter - letters] : from);
      from += letter != NULL;
    }
  }
  return list;
}

static squall_status *parse_bias(const sq_session *session, const char *text, squall_logit_bias *bias) {
  char *sign, *end;
  const long token = strtol(text, &sign, 10);
  const float value = strtof(sign, &end);
  if (!isdigit((unsigned char)*text) || (*sign != '+' && *sign != '-') || *end || !(value < INFINITY))
    return sq_fail(SQ_WRONG_USAGE, "--logit-bias: '%s' is not a token and a bias, such as 15043+1.5 or 2-inf", text);
  if (token >= session->summary.vocabulary_size)
    return sq_fail(SQ_WRONG_USAGE, "--logit-bias: token %ld is outside the vocabulary of %d", token,
                   session->summary.vocabulary_size);
  *bias = (squall_logit_bias){(squall_token)token, value};
  return NULL;
}

static squall_status *read_lists(const sq_session *session, squall_sampler_options *options) {
  const sq_sampling_flags *flags = &session->arguments->sampling;
  squall_logit_bias *biases = SQ_ARRAY(session->arena, squall_logit_bias, flags->biases.count + 1);
  for (size_t i = 0; i < flags->biases.count; i++) SQ_TRY(parse_bias(session, flags->biases.items[i], &biases[i]));
  options->biases = biases;
  options->bias_count = flags->biases.count;

  sq_words breakers = flags->breakers;
  if (breakers.count == 1 && strcmp(breakers.items[0], "none") == 0) breakers.count = 0;
  if (flags->breakers.count) options->dry_breakers = sq_unescaped(session->arena, breakers);
  return NULL;
}

// Copies the numbers that flags have set.
static void read_numbers(const sq_arguments *arguments, squall_sampler_options *options) {
  const size_t first = offsetof(sq_arguments, sampling.options);
  for (const sq_flag *flag = sq_flags; flag->name; flag++) {
    if (flag->offset < first || flag->offset >= first + sizeof *options) continue;
    const void *given = (const char *)arguments + flag->offset;
    void *field = (char *)options + (flag->offset - first);
    if (flag->kind == SQ_REAL && *(const float *)given != SQ_UNSET) *(float *)field = *(const float *)given;
    if (flag->kind == SQ_INTEGER && *(const int32_t *)given != SQ_UNSET)
      *(int32_t *)field = (int32_t)sq_max(*(const int32_t *)given, 0);
  }
  // For a window, llama.cpp's -1 is the library's 0, and its 0 sees nothing.
  const squall_sampler_options *given = &arguments->sampling.options;
  if (given->penalty_window == 0)
    options->repetition_penalty = options->frequency_penalty = options->presence_penalty = 0;
  if (given->dry_window == 0) options->dry_multiplier = 0;
  options->order = given->order;
  options->seed = given->seed;
}

// Penalties and a grammar strike some candidates out, so spare ones save moving all the logits.
static int32_t count_candidates(const squall_sampler_options *o) {
  const bool lowers = o->grammar || o->bias_count || o->repetition_penalty > 1 || o->frequency_penalty > 0 ||
                      o->presence_penalty > 0 || o->dry_multiplier > 0;
  const int32_t leaders = o->temperature == 0 ? 1 : o->mirostat ? 0 : o->top_k;
  if (leaders == 0 || leaders > MOST_CANDIDATES || (leaders == 1 && !lowers)) return 0;
  return (int32_t)sq_min(leaders + (lowers ? SPARE_CANDIDATES : 0), MOST_CANDIDATES);
}

squall_status *sq_open_sampler(sq_session *session) {
  squall_sampler_options options =
      *SQUALL_SAMPLER_OPTIONS(.temperature = 0.8F, .top_k = 40, .top_p = 0.95F, .penalty_window = 64,
                              .grammar = session->grammar, .tokenizer = session->tokenizer);
  SQ_TRY(squall_sampler_defaults(session->model, &options));
  read_numbers(session->arguments, &options);
  SQ_TRY(read_lists(session, &options));
  if (options.seed == SQ_ANY_SEED) {
    uint32_t seed; // short enough to type again
    if (getrandom(&seed, sizeof seed, 0) < 0) return sq_fail_errno("cannot draw a seed; give one with --seed");
    options.seed = seed;
  }
  if (session->arguments->verbose)
    sq_note("seed %" PRIu64 ", temperature %g, top-k %d, top-p %g, min-p %g, repeat penalty %g", options.seed,
            options.temperature, options.top_k, options.top_p, options.min_p,
            options.repetition_penalty == 0 ? 1 : options.repetition_penalty);
  session->sampler_options = options;
  session->candidates = count_candidates(&options);
  return sq_blame_usage(squall_sampler_create(&options, &session->sampler));
}
