// GET requests to the hub, through libcurl, tried again when the fault may pass.
#ifndef SQ_CLI_HUB_HTTP_H
#define SQ_CLI_HUB_HTTP_H

#include "base/text.h"
#include "cli/hub/hub.h"

// Keeps connections open between requests.
typedef struct {
  const sq_hub *hub;
  void *curl;
  // Of the last response:
  long code;             // HTTP's status, or 0 if none came
  const char *next_page; // its Link header's "next", or NULL
} sq_http;

squall_status *sq_http_open(const sq_hub *hub, sq_http *http);
void sq_http_close(sq_http *http);

// Takes `size` bytes that belong at `offset` in the body. The offset goes back to 0 when the body starts over.
typedef squall_status *sq_http_sink(void *user, uint64_t offset, const void *data, size_t size);

// Streams the body from byte `start` on. After a dropped connection it goes on from where it was.
squall_status *sq_http_stream(sq_http *http, const char *url, uint64_t start, sq_http_sink *sink, void *user);
// Reads a body of modest size into an empty buffer.
squall_status *sq_http_read(sq_http *http, const char *url, sq_text *body);

// Percent-encodes all but unreserved characters and those in `kept`.
const char *sq_url_escape(sq_arena *arena, const char *text, const char *kept);

#endif
