// Requests: tokens, ranges, retries, and the words for each failure.
#include "cli/hub/http.h"

#include "base/limits.h"

#include <ctype.h>
#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
  MOST_ATTEMPTS = 5, // in a row that bring no new byte
  FIRST_PAUSE_MICROSECONDS = 200000,
  MOST_REDIRECTS = 10,
};

typedef struct {
  sq_http *http;
  sq_http_sink *sink;
  void *user;
  uint64_t offset;        // of the next byte of the body
  bool started;           // this attempt has seen a byte
  squall_status *refusal; // why the body was not taken
} body_transfer;

squall_status *sq_http_open(const sq_hub *hub, sq_http *http) {
  CURL *curl = curl_easy_init();
  *http = (sq_http){hub, curl};
  if (!curl) return sq_fail(SQUALL_IO_ERROR, "cannot start libcurl");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "squall/" SQ_VERSION);
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L * 1024);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, hub->stall_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, hub->stall_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  if (hub->certificates) curl_easy_setopt(curl, CURLOPT_CAINFO, hub->certificates);
  return NULL;
}

void sq_http_close(sq_http *http) {
  curl_easy_cleanup(http->curl);
  *http = (sq_http){0};
}

// A header of the response that ended the redirects, or NULL.
static const char *find_header(const sq_http *http, const char *name) {
  struct curl_header *header;
  return curl_easy_header(http->curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value : NULL;
}

// The address in `<address>; rel="next"`, which may stand among other links.
static const char *find_next_page(const sq_http *http) {
  const char *links = find_header(http, "Link"), *relation = links ? strstr(links, "rel=\"next\"") : NULL;
  const char *start = relation ? memrchr(links, '<', (size_t)(relation - links)) : NULL;
  if (!start) return NULL;
  const char *address = SQ_COPY(http->hub->arena, start + 1, strcspn(start + 1, ">"));
  return *address == '/' ? SQ_FORMAT(http->hub->arena, "%s%s", http->hub->endpoint, address) : address;
}

// Finds where the response's first byte belongs: a server may ignore a range and send everything.
static squall_status *place_body(body_transfer *transfer) {
  long code = 0;
  curl_easy_getinfo(transfer->http->curl, CURLINFO_RESPONSE_CODE, &code);
  if (code != 200 && code != 206) return sq_fail(SQUALL_IO_ERROR, "the server gave an unexpected HTTP %ld", code);
  const char *range = code == 206 ? find_header(transfer->http, "Content-Range") : NULL;
  const uint64_t start = range ? strtoull(range + strcspn(range, "0123456789"), NULL, 10) : 0;
  if (start > transfer->offset) return sq_fail(SQUALL_IO_ERROR, "the server sent the wrong part of the file");
  transfer->offset = start;
  return NULL;
}

static size_t receive(char *data, size_t size, size_t count, void *user) {
  body_transfer *transfer = user;
  if (!transfer->started) transfer->refusal = place_body(transfer);
  transfer->started = true;
  if (!transfer->refusal) transfer->refusal = transfer->sink(transfer->user, transfer->offset, data, size * count);
  transfer->offset += size * count;
  return transfer->refusal ? CURL_WRITEFUNC_ERROR : size * count;
}

// The token goes to the endpoint alone. libcurl drops it when a redirect leads to another host, port or scheme.
static struct curl_slist *authorize(const sq_hub *hub, const char *url) {
  const size_t size = strlen(hub->endpoint);
  if (!hub->token || strncmp(url, hub->endpoint, size) != 0 || url[size] != '/') return NULL;
  return sq_allocated(curl_slist_append(NULL, SQ_FORMAT(hub->arena, "Authorization: Bearer %s", hub->token)));
}

static CURLcode attempt(body_transfer *transfer, const char *url, char error[CURL_ERROR_SIZE]) {
  sq_http *http = transfer->http;
  struct curl_slist *headers = authorize(http->hub, url);
  const char *range = transfer->offset ? SQ_FORMAT(http->hub->arena, "%" PRIu64 "-", transfer->offset) : NULL;
  transfer->started = false;
  curl_easy_setopt(http->curl, CURLOPT_URL, url);
  curl_easy_setopt(http->curl, CURLOPT_RANGE, range);
  curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(http->curl, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(http->curl, CURLOPT_WRITEDATA, transfer);
  curl_easy_setopt(http->curl, CURLOPT_ERRORBUFFER, error);
  const CURLcode result = curl_easy_perform(http->curl);
  curl_easy_setopt(http->curl, CURLOPT_ERRORBUFFER, NULL);
  curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, NULL);
  curl_slist_free_all(headers);
  curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &http->code);
  http->next_page = find_next_page(http);
  return result;
}

static bool may_pass(CURLcode result, long code) {
  switch (result) {
  case CURLE_HTTP_RETURNED_ERROR: return code == 408 || code == 416 || code == 429 || code >= 500;
  case CURLE_COULDNT_CONNECT:
  case CURLE_GOT_NOTHING:
  case CURLE_HTTP2:
  case CURLE_HTTP2_STREAM:
  case CURLE_OPERATION_TIMEDOUT:
  case CURLE_PARTIAL_FILE:
  case CURLE_RECV_ERROR:
  case CURLE_SEND_ERROR:
  case CURLE_SSL_CONNECT_ERROR: return true;
  default: return false;
  }
}

static squall_status *explain(const sq_http *http, CURLcode result, const char *error) {
  const sq_hub *hub = http->hub;
  if (result == CURLE_OPERATION_TIMEDOUT)
    return sq_fail(SQUALL_IO_ERROR, "%s timed out: nothing came for %ld s", hub->endpoint, hub->stall_seconds);
  if (result != CURLE_HTTP_RETURNED_ERROR)
    return sq_fail(SQUALL_IO_ERROR, "the connection to %s failed: %s", hub->endpoint,
                   *error ? error : curl_easy_strerror(result));

  const char *reason = find_header(http, "X-Error-Message");
  const char *answer = SQ_FORMAT(hub->arena, "HTTP %ld%s%.300s", http->code, reason ? ": " : "", reason ? reason : "");
  if (http->code == 401 || http->code == 403)
    return sq_fail(SQUALL_NOT_FOUND, "%s refused access (%s); check the name, and for a private or gated model %s",
                   hub->endpoint, answer, hub->token ? "that HF_TOKEN grants access" : "set HF_TOKEN");
  if (http->code == 404) return sq_fail(SQUALL_NOT_FOUND, "not found on %s (%s)", hub->endpoint, answer);
  return sq_fail(SQUALL_IO_ERROR, "%s failed (%s); try again later", hub->endpoint, answer);
}

squall_status *sq_http_stream(sq_http *http, const char *url, uint64_t start, sq_http_sink *sink, void *user) {
  body_transfer transfer = {http, sink, user, start};
  uint64_t furthest = start;
  for (int failures = 0;;) {
    char error[CURL_ERROR_SIZE] = "";
    const CURLcode result = attempt(&transfer, url, error);
    if (transfer.refusal || result == CURLE_OK) return transfer.refusal;
    failures = transfer.offset > furthest ? 0 : failures + 1;
    if (transfer.offset > furthest) furthest = transfer.offset;
    if (failures == MOST_ATTEMPTS || !may_pass(result, http->code)) return explain(http, result, error);
    if (http->code == 416) transfer.offset = 0; // the server will not serve that range
    if (failures) usleep((useconds_t)FIRST_PAUSE_MICROSECONDS << (failures - 1));
  }
}

static squall_status *collect(void *user, uint64_t offset, const void *data, size_t size) {
  sq_text *body = user;
  SQ_TRY(sq_annotate(sq_check_text_size(offset + size), "the server's answer"));
  body->size = (size_t)offset;
  sq_text_append(body, data, size);
  return sq_text_status(body);
}

squall_status *sq_http_read(sq_http *http, const char *url, sq_text *body) {
  return sq_http_stream(http, url, 0, collect, body);
}

const char *sq_url_escape(sq_arena *arena, const char *text, const char *kept) {
  char *escaped = SQ_ARRAY(arena, char, 3 * strlen(text) + 1), *end = escaped;
  for (const unsigned char *at = (const unsigned char *)text; *at; at++)
    end += sprintf(end, isalnum(*at) || strchr("-._~", *at) || strchr(kept, *at) ? "%c" : "%%%02X", *at);
  return escaped;
}
