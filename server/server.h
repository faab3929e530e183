// An OpenAI-compatible HTTP server for one model. docs/server.md describes what it answers.
#ifndef SQ_SERVER_SERVER_H
#define SQ_SERVER_SERVER_H

#include "server/listener.h"

#include <squall/embed.h>
#include <squall/generate.h>

// All that it points to must outlive the server. Lists end with NULL.
typedef struct {
  const char *name; // of the model
  const squall_tokenizer *tokenizer;
  int32_t vocabulary_size;

  // One of these two does the work, and nothing else may use it meanwhile.
  squall_embedder *embedder;
  squall_context *context; // with no sequence in use. Those beyond `parallel` keep the prefixes of past requests
  int32_t batch_size;      // the context's
  int32_t longest;         // the most tokens of a prompt and its answer

  const squall_template *chat_template; // NULL if the model has none
  // What holds unless a request says otherwise.
  const char *variables; // of the template: a JSON object
  squall_sampler_options sampler;
  squall_generator_options generator;
  bool fixed_seed; // use the sampler's seed, and not a random one

  int32_t parallel; // answers that are computed at once
  int32_t queue;    // further requests that may wait
  size_t max_body;  // bytes
  int32_t idle_seconds;

  const char *const *keys;    // if there is any, a request needs one
  const char *const *origins; // of web pages that may call; "*" is any
  const char *const *hosts;   // names for a server on loopback, beside localhost and its addresses

  void (*log)(const char *line); // from any thread
  bool log_requests, log_bodies;
} sq_server_options;

typedef struct sq_server sq_server;

// Runs the model once, and then serves from threads of its own. Takes the listener's socket if it succeeds.
squall_status *sq_server_start(const sq_server_options *options, sq_listener *listener, sq_server **server);
// Refuses new work from now on. Returns how many requests are still being answered.
size_t sq_server_drain(sq_server *server);
// Fails the requests that remain, and frees the server. Returns the failure of its device, if that was lost.
squall_status *sq_server_stop(sq_server *server);

#endif
