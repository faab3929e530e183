// The serve command: loads a model, starts the server, and waits for a signal.
#include "base/numbers.h"
#include "cli/chat/conversation.h"
#include "cli/chat/sampling.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "server/server.h"

#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CANDIDATES = 128 }; // serve the usual top-k on a GPU, with some to spare for penalties and grammars

// ---- Options

static const char *const *ended_by_null(sq_arena *arena, sq_words words) {
  const char **list = SQ_ARRAY(arena, const char *, words.count + 1);
  for (size_t i = 0; i < words.count; i++) list[i] = words.items[i];
  return list;
}

// Space around a key cannot be sent in a header, so it is dropped.
static void add_lines(sq_arena *arena, const char *text, sq_words *keys) {
  for (char *rest = SQ_FORMAT(arena, "%s", text); rest;) {
    char *line = strsep(&rest, "\r\n");
    line += strspn(line, " \t");
    for (size_t size = strlen(line); size && strchr(" \t", line[size - 1]);) line[--size] = '\0';
    if (*line) SQ_APPEND(arena, keys, line);
  }
}

// An empty source is most likely an unset shell variable, and must not open the server to all.
static squall_status *add_keys(sq_arena *arena, const char *source, const char *text, sq_words *keys) {
  const size_t before = keys->count;
  if (text) add_lines(arena, text, keys);
  return !text || keys->count > before ? NULL : sq_fail(SQ_WRONG_USAGE, "%s holds no key", source);
}

static squall_status *read_keys(const sq_arguments *arguments, const char *const **list) {
  const sq_serve_flags *flags = &arguments->serve;
  sq_arena *arena = arguments->arena;
  sq_words keys = {0};
  const char *file;
  for (size_t i = 0; i < flags->keys.count; i++) {
    SQ_TRY(add_keys(arena, "--api-key", flags->keys.items[i], &keys));
    memset((char *)flags->keys.items[i], '*', strlen(flags->keys.items[i])); // hides it from ps
  }
  SQ_TRY(sq_read_string(arena, flags->key_file, &file));
  SQ_TRY(add_keys(arena, flags->key_file, file, &keys));
  if (!keys.count) SQ_TRY(add_keys(arena, "SQUALL_API_KEY", getenv("SQUALL_API_KEY"), &keys));
  *list = ended_by_null(arena, keys);
  return NULL;
}

// A path would tell clients about the machine, so only its last part is used.
static const char *model_name(const sq_arguments *arguments) {
  if (arguments->serve.alias) return arguments->serve.alias;
  char *path = realpath(arguments->operand, NULL);
  const bool is_local = path != NULL;
  free(path);
  char *name = SQ_FORMAT(arguments->arena, "%s", arguments->operand);
  for (size_t size = strlen(name); size > 1 && name[size - 1] == '/';) name[--size] = '\0';
  return is_local ? basename(name) : name;
}

static void log_line(const char *line) {
  flockfile(stderr);
  sq_note("%s", line);
  funlockfile(stderr);
}

static squall_status *read_options(const sq_arguments *arguments, sq_server_options *o) {
  const sq_serve_flags *flags = &arguments->serve;
  if (arguments->max_tokens == 0) return sq_fail(SQ_WRONG_USAGE, "-n 0 would leave no answer; -1 is no limit");
  if (flags->embeds && flags->reranks) return sq_fail(SQ_WRONG_USAGE, "give --embeddings or --reranking, not both");
  if (arguments->embed.pooling == SQUALL_POOLING_NONE)
    return sq_fail(SQ_WRONG_USAGE, "'serve' gives one vector for each input, so it does not take --pooling none");
  *o = (sq_server_options){
      .name = sq_plain_line(arguments->arena, model_name(arguments)),
      .fixed_seed = arguments->sampling.options.seed != SQ_ANY_SEED,
      .parallel = flags->parallel,
      .queue = flags->queue,
      .max_body = flags->max_body,
      .idle_seconds = flags->idle_seconds,
      .origins = ended_by_null(arguments->arena, flags->origins),
      .hosts = ended_by_null(arguments->arena, flags->hosts),
      .log = log_line,
      .log_requests = arguments->verbose,
      .log_bodies = flags->log_bodies,
  };
  return read_keys(arguments, &o->keys);
}

// ---- Loading

static squall_status *open_template(sq_session *session) {
  const char *source;
  SQ_TRY(sq_read_string(session->arena, session->arguments->template_file, &source));
  squall_status *status = squall_template_create(session->tokenizer, source, &session->chat_template);
  if (source || !status) return status;
  sq_note("%s, so /v1/chat/completions is off", squall_status_message(status));
  squall_status_free(status);
  return NULL;
}

// The answers of `run` and of a request have the same defaults.
static squall_status *read_answer_flags(sq_session *session, sq_server_options *o) {
  sq_conversation talk;
  squall_status *status = sq_conversation_open(&talk, session);
  char *variables = sq_allocated(json_dumps(talk.variables, JSON_ENCODE_ANY));
  o->variables = SQ_FORMAT(session->arena, "%s", variables);
  o->generator = talk.generator;
  free(variables);
  sq_conversation_close(&talk);
  return status;
}

// The cache may be far larger than the trained context, for many to share. One sequence stays within it.
static int32_t longest_sequence(const sq_session *session) {
  const squall_context_options *given = &session->arguments->context;
  const int32_t size = squall_context_size(session->context), trained = session->summary.trained_context;
  const bool stretched = given->rope_scale != 0 || given->rope_base != 0 || given->rope_scaling;
  return trained && !stretched ? (int32_t)sq_min(size, trained) : size;
}

static squall_status *load_generator(sq_session *session, sq_server_options *o) {
  const sq_arguments *arguments = session->arguments;
  SQ_TRY(sq_session_need_decoder(session, "'serve'"));
  SQ_TRY(open_template(session));
  SQ_TRY(read_answer_flags(session, o));
  SQ_TRY(sq_open_grammar(session));
  SQ_TRY(sq_open_sampler(session));
  session->candidates = CANDIDATES;
  session->sequence_count = o->parallel + arguments->serve.prefixes;
  SQ_TRY(sq_session_load(session, arguments->context.context_size, arguments->context.batch_size));
  squall_sequence_free(session->sequence);
  o->sampler = session->sampler_options;
  o->chat_template = session->chat_template;
  o->context = session->context;
  o->batch_size = arguments->context.batch_size * (arguments->placement.pipelined ? 8 : 1); // steps that overlap
  o->longest = longest_sequence(session);
  return NULL;
}

static squall_status *load_embedder(sq_session *session, sq_server_options *o) {
  const sq_arguments *arguments = session->arguments;
  SQ_TRY(sq_session_load_embedder(session, arguments->serve.reranks ? SQUALL_POOLING_RANK : arguments->embed.pooling));
  o->embedder = session->embedder;
  o->longest = squall_embedder_max_tokens(o->embedder);
  return NULL;
}

static squall_status *load(sq_session *session, sq_server_options *o) {
  const sq_serve_flags *flags = &session->arguments->serve;
  squall_abilities abilities = {.struct_size = sizeof abilities, .generates = true};
  SQ_TRY(sq_session_prepare(session));
  SQ_TRY(squall_tokenizer_create(session->model, &session->tokenizer));
  SQ_TRY(squall_model_abilities(session->model, &abilities));
  o->tokenizer = session->tokenizer;
  o->vocabulary_size = session->summary.vocabulary_size;
  const bool is_asked = flags->embeds || flags->reranks || session->arguments->embed.pooling;
  return is_asked || !abilities.generates || abilities.pooling ? load_embedder(session, o) : load_generator(session, o);
}

// ---- Serving

static sem_t signals;

static void note_signal(int number) {
  (void)number;
  sem_post(&signals);
}

static void catch_signals(void) {
  const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
  sem_init(&signals, 0, 0);
  sigaction(SIGTERM, &action, NULL);
  sigaction(SIGINT, &action, NULL);
  signal(SIGPIPE, SIG_IGN);
}

static void drain(sq_server *server, int32_t seconds) {
  const size_t count = sq_server_drain(server);
  if (count) sq_note("finishing %zu request%s; a second signal ends them", count, count == 1 ? "" : "s");
  const double deadline = sq_seconds() + seconds;
  while (sq_server_drain(server) && sq_seconds() < deadline && sem_trywait(&signals) != 0) usleep(20000);
}

static squall_status *listen_until_signal(const sq_server_options *o, sq_listener *listener, int32_t drain_seconds) {
  if (!listener->loopback && !*o->keys)
    sq_note("warning: %s has no key, so anyone who can reach it may use the model; set --api-key", listener->url);
  sq_server *server;
  SQ_TRY(sq_server_start(o, listener, &server));
  catch_signals();
  sq_note("serving %s at %s", o->name, listener->url);
  while (sem_wait(&signals) != 0) continue;
  drain(server, drain_seconds);
  return sq_server_stop(server);
}

static squall_status *serve(sq_session *session) {
  const sq_serve_flags *flags = &session->arguments->serve;
  sq_server_options options = {0};
  sq_listener listener;
  SQ_TRY(read_options(session->arguments, &options));
  SQ_TRY(sq_listener_open(flags->host, flags->port, &listener));
  squall_status *status = load(session, &options);
  if (!status) status = listen_until_signal(&options, &listener, flags->drain_seconds);
  sq_listener_close(&listener);
  return status;
}

squall_status *sq_command_serve(const sq_arguments *arguments) {
#ifdef __GLIBC__
  mallopt(M_ARENA_MAX, 1); // an arena for each connection's thread would keep its own peak
#endif
  return sq_with_session(arguments, serve);
}
