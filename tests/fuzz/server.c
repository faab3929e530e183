// The target of the server's routes, on a server of its own on loopback. An input is a path, a newline and a body.
#include "server/server.h"
#include "tests/fuzz/targets.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void must(squall_status *status) {
  if (!fuzz_ok(status)) abort();
}

static void ignore(const char *line) { (void)line; }

static struct sockaddr_in start(void) {
  static const char *const none[] = {NULL};
  static const char source[] = "{% for m in messages %}{{ m.role }}:{{ m.content }}{% endfor %}";
  static squall_model *model;
  static squall_device *device;
  static squall_tokenizer *tokenizer;
  static squall_template *chat_template;
  static squall_context *context;
  static sq_server *server;
  must(squall_synth("qwen2", "served.gguf",
                    SQUALL_SYNTH_OPTIONS(.settings = (const char *const[]){
                                             "block_count=1", "embedding_length=32", "feed_forward_length=32",
                                             "attention.head_count=2", "attention.head_count_kv=1", NULL})));
  must(squall_model_open("served.gguf", NULL, &model));
  must(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1), &device));
  must(squall_tokenizer_create(model, &tokenizer));
  must(squall_template_create(tokenizer, source, &chat_template));
  must(
      squall_context_create(model, device, SQUALL_CONTEXT_OPTIONS(.context_size = 1024, .max_sequences = 4), &context));

  sq_listener listener;
  struct sockaddr_in address;
  must(sq_listener_open("127.0.0.1", 0, &listener));
  if (getsockname(listener.socket, (struct sockaddr *)&address, &(socklen_t){sizeof address})) abort();
  static sq_server_options o;
  o = (sq_server_options){"tiny",
                          tokenizer,
                          squall_context_vocabulary_size(context),
                          .context = context,
                          .batch_size = 512,
                          .longest = 1024,
                          .chat_template = chat_template,
                          .variables = "{}",
                          .sampler = {sizeof o.sampler, .tokenizer = tokenizer},
                          .generator = {sizeof o.generator, .max_tokens = 4},
                          .fixed_seed = true,
                          .parallel = 2,
                          .queue = 2,
                          .max_body = 1 << 16,
                          .idle_seconds = 5,
                          .keys = none,
                          .origins = none,
                          .hosts = none,
                          .log = ignore};
  must(sq_server_start(&o, &listener, &server));
  return address;
}

void fuzz_server(sq_span input) {
  static struct sockaddr_in address;
  if (!address.sin_port) address = start();
  const char *body = input.size ? memchr(input.data, '\n', input.size) : NULL;
  if (!body || body - input.data > 64) return;
  const size_t size = input.size - (size_t)(++body - input.data);
  char text[4096];
  const int head = snprintf(text, sizeof text,
                            "POST %.*s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n",
                            (int)(body - input.data - 1), input.data, size);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)); // leaves no port waiting
  setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1, 0},
             sizeof(struct timeval)); // an answer may rightly be long
  if (connect(client, (const struct sockaddr *)&address, sizeof address)) abort();
  send(client, text, (size_t)head, MSG_NOSIGNAL | MSG_MORE);
  send(client, body, size, MSG_NOSIGNAL);
  for (int reads = 0; reads < 64 && TEMP_FAILURE_RETRY(read(client, text, sizeof text)) > 0;) reads++;
  // A search for leaks follows, and can miss the stack of a thread that is still at work. So the request must end here.
  shutdown(client, SHUT_WR);
  while (TEMP_FAILURE_RETRY(read(client, text, sizeof text)) > 0) continue;
  close(client);
}
