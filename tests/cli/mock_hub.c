// Serves one request for each connection.
#include "tests/cli/mock_hub.h"

#include "base/numbers.h"

#include <arpa/inet.h>
#include <nettle/base16.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
  int connection;
  char target[1024], token[128];
  size_t start; // of the range
} mock_request;

static bool is_weights(const char *path) {
  const char *extension = strrchr(path, '.');
  return extension && (strcmp(extension, ".gguf") == 0 || strcmp(extension, ".safetensors") == 0);
}

const mock_file *mock_hub_put(mock_hub *hub, const char *path, sq_span content) {
  size_t index = 0;
  while (index < hub->file_count && strcmp(hub->files[index].path, path) != 0) index++;
  cr_assert(index < MOCK_FILES);
  hub->file_count += index == hub->file_count;
  mock_file *file = &hub->files[index];
  *file = (mock_file){path, content};

  uint8_t digest[SHA256_DIGEST_SIZE];
  if (is_weights(path)) {
    struct sha256_ctx state;
    sha256_init(&state);
    sha256_update(&state, content.size, (const uint8_t *)content.data);
    sha256_digest(&state, SHA256_DIGEST_SIZE, digest);
  } else {
    char header[32];
    struct sha1_ctx state;
    sha1_init(&state);
    sha1_update(&state, (size_t)sprintf(header, "blob %zu", content.size) + 1, (const uint8_t *)header);
    sha1_update(&state, content.size, (const uint8_t *)content.data);
    sha1_digest(&state, SHA1_DIGEST_SIZE, digest);
  }
  base16_encode_update(file->hash, is_weights(path) ? SHA256_DIGEST_SIZE : SHA1_DIGEST_SIZE, digest);
  return file;
}

static void send_bytes(const mock_request *request, const char *data, size_t size) {
  for (ssize_t sent; size && (sent = send(request->connection, data, size, MSG_NOSIGNAL)) > 0; size -= (size_t)sent)
    data += sent;
}

static void send_head(const mock_request *request, int code, const char *headers, size_t size) {
  char head[4096];
  snprintf(head, sizeof head, "HTTP/1.1 %d Mock\r\nConnection: close\r\nContent-Length: %zu\r\n%s\r\n", code, size,
           headers);
  send_bytes(request, head, strlen(head));
}

static void send_json(const mock_request *request, const char *headers, json_t *document) {
  char *text = json_dumps(document, 0);
  send_head(request, 200, headers, strlen(text));
  send_bytes(request, text, strlen(text));
  free(text);
  json_decref(document);
}

static void send_listing(const mock_hub *hub, const mock_request *request) {
  const char *cursor = strstr(request->target, "&cursor=");
  const size_t first = cursor ? strtoul(cursor + strlen("&cursor="), NULL, 10) : 0;
  const size_t end = hub->page_size ? (size_t)sq_min(first + hub->page_size, hub->file_count) : hub->file_count;
  json_t *entries = json_pack("[{ss ss si ss}]", "type", "directory", "oid", FIRST_COMMIT, "size", 0, "path", "docs");
  for (const mock_file *file = hub->files + first; file < hub->files + end; file++) {
    const json_int_t size = (json_int_t)file->content.size;
    json_t *large = is_weights(file->path) ? json_pack("{ss sI}", "oid", file->hash, "size", size) : NULL;
    json_array_append_new(entries,
                          json_pack("{ss ss sI ss so*}", "type", "file", "oid", large ? FIRST_COMMIT : file->hash,
                                    "size", size, "path", file->path, "lfs", large));
  }
  char link[2048] = "";
  if (end < hub->file_count)
    snprintf(link, sizeof link, "Link: <%s%.*s&cursor=%zu>; rel=\"next\"\r\n", (hub->pages ? hub->pages : hub)->url,
             (int)strcspn(request->target, "&"), request->target, end);
  send_json(request, link, entries);
}

static void send_file(const mock_hub *hub, const mock_request *request, const mock_file *file) {
  char headers[2048] = "";
  if (hub->cdn) {
    snprintf(headers, sizeof headers, "Location: %s%s\r\n", hub->cdn->url, request->target);
    send_head(request, 302, headers, 0);
    return;
  }
  const size_t size = file->content.size;
  size_t start = hub->ignore_ranges ? 0 : request->start, end = size;
  if (start) snprintf(headers, sizeof headers, "Content-Range: bytes %zu-%zu/%zu\r\n", start, size - 1, size);
  send_head(request, start ? 206 : 200, headers, size - start);
  if (is_weights(file->path)) {
    if (hub->drop_after) end = (size_t)sq_min(end, start + hub->drop_after);
    if (hub->stop_at) end = (size_t)sq_min(end, hub->stop_at);
    if (hub->corrupt) send_bytes(request, &(char){(char)~file->content.data[start++]}, 1);
    if (hub->stall && recv(request->connection, headers, 1, 0) <= 0) return; // until the client hangs up
  }
  if (start < end) send_bytes(request, file->content.data + start, end - start);
}

// Steps over `prefix`, if the text starts with it.
static bool take(const char **text, const char *prefix) {
  const bool found = strncmp(*text, prefix, strlen(prefix)) == 0;
  if (found) *text += strlen(prefix);
  return found;
}

static bool take_revision(const mock_hub *hub, const char **text) {
  return take(text, hub->revision) || (!hub->only_revision && take(text, hub->commit));
}

// Whether the target exists.
static bool route(const mock_hub *hub, const mock_request *request) {
  const char *rest = request->target;
  if (take(&rest, "/api/models/" REPOSITORY "/revision/")) {
    if (!take_revision(hub, &rest)) return false;
    send_json(request, "", json_pack("{ss}", "sha", hub->commit));
    return true;
  }
  if (take(&rest, "/api/models/" REPOSITORY "/tree/")) {
    if (!take_revision(hub, &rest)) return false;
    send_listing(hub, request);
    return true;
  }
  if (!take(&rest, "/" REPOSITORY "/resolve/") || !take_revision(hub, &rest) || !take(&rest, "/")) return false;
  for (size_t i = 0; i < hub->file_count; i++)
    if (strcmp(rest, hub->files[i].path) == 0) {
      send_file(hub, request, &hub->files[i]);
      return true;
    }
  return false;
}

static bool read_request(mock_request *request) {
  char head[8192] = "";
  for (size_t size = 0; !strstr(head, "\r\n\r\n");) {
    const ssize_t got = recv(request->connection, head + size, sizeof head - 1 - size, 0);
    if (got <= 0) return false;
    size += (size_t)got;
  }
  const char *range = strstr(head, "Range: bytes="), *token = strstr(head, "Authorization: Bearer ");
  if (range) request->start = strtoul(range + strlen("Range: bytes="), NULL, 10);
  if (token) sscanf(token, "Authorization: Bearer %127s", request->token);
  return sscanf(head, "GET %1023s", request->target) == 1;
}

static void serve(mock_hub *hub, mock_request *request) {
  if (!read_request(request)) return;
  char range[32] = "";
  if (request->start) snprintf(range, sizeof range, " range=%zu", request->start);
  const size_t used = strlen(hub->log);
  snprintf(hub->log + used, sizeof hub->log - used, "%s%s%s%s\n", request->target, range,
           *request->token ? " token=" : "", request->token);

  if (hub->busy) {
    hub->busy--;
    send_head(request, hub->busy_code, "", 0);
  } else if (hub->token && strcmp(hub->token, request->token) != 0) {
    send_head(request, *request->token ? 403 : 401, "", 0);
  } else if (!route(hub, request)) {
    send_head(request, 404, "X-Error-Message: Nothing by that name\r\n", 0);
  }
}

static void *listen_forever(void *user) {
  mock_hub *hub = user;
  for (int connection; (connection = accept4(hub->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(connection))
    serve(hub, &(mock_request){connection});
  return NULL;
}

mock_hub *mock_hub_start(void) {
  mock_hub *hub = calloc(1, sizeof *hub);
  cr_assert(hub);
  hub->commit = FIRST_COMMIT;
  hub->revision = "main";
  hub->busy_code = 503;
  hub->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof address;
  cr_assert(bind(hub->listener, (struct sockaddr *)&address, size) == 0 && listen(hub->listener, 8) == 0 &&
            getsockname(hub->listener, (struct sockaddr *)&address, &size) == 0);
  snprintf(hub->url, sizeof hub->url, "http://127.0.0.1:%d", ntohs(address.sin_port));
  pthread_t thread;
  cr_assert(pthread_create(&thread, NULL, listen_forever, hub) == 0 && pthread_detach(thread) == 0);

  isolate_program();
  setenv("HF_ENDPOINT", hub->url, true);
  setenv("no_proxy", "127.0.0.1", true);
  unsetenv("HF_HUB_OFFLINE");
  return hub;
}
