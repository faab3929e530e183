// The checks of Host, Origin and Authorization.
#include "server/guards.h"

#include <nettle/memops.h>
#include <nettle/sha2.h>
#include <string.h>

static bool is_listed(const char *const *list, const char *name) {
  for (; list && *list; list++)
    if (strcmp(*list, "*") == 0 || strcasecmp(*list, name) == 0) return true;
  return false;
}

// Of "name", "name:port" or "[address]:port".
static const char *name_of(sq_arena *arena, const char *host) {
  const bool bracketed = *host == '[';
  return sq_arena_copy(arena, host + bracketed, strcspn(host + bracketed, bracketed ? "]" : ":"));
}

squall_status *sq_guard_host(sq_exchange *x, const char *host) {
  if (!x->service->loopback || !host) return NULL;
  const char *name = name_of(&x->arena, host);
  if (!name) return sq_out_of_memory();
  if (strcasecmp(name, "localhost") == 0 || sq_is_loopback_address(name) || is_listed(x->service->options.hosts, name))
    return NULL;
  return sq_with_http_status(
      x, 403, "host_not_allowed",
      sq_fail(SQUALL_INVALID_ARGUMENT, "this server is not '%.100s'; --allow-host gives it further names", name));
}

bool sq_origin_is_listed(const sq_server_options *options, const char *origin) {
  return origin && is_listed(options->origins, origin);
}

squall_status *sq_guard_origin(sq_exchange *x, const char *origin, const char *host) {
  if (!origin || sq_origin_is_listed(&x->service->options, origin)) return NULL;
  const char *scheme_end = strstr(origin, "://");
  if (scheme_end && host && strcasecmp(scheme_end + 3, host) == 0) return NULL;
  return sq_with_http_status(
      x, 403, "origin_not_allowed",
      sq_fail(SQUALL_INVALID_ARGUMENT, "pages of '%.100s' may not call this server; see --allow-origin", origin));
}

static void digest(const char *text, uint8_t hash[SHA256_DIGEST_SIZE]) {
  struct sha256_ctx context;
  sha256_init(&context);
  sha256_update(&context, strlen(text), (const uint8_t *)text);
  sha256_digest(&context, SHA256_DIGEST_SIZE, hash);
}

// Digests have one length, so the time tells nothing of how near a guess is, nor of which key it met.
static bool is_key(const char *const *keys, const char *given) {
  uint8_t guess[SHA256_DIGEST_SIZE], known[SHA256_DIGEST_SIZE];
  digest(given, guess);
  int found = 0;
  for (; *keys; keys++) {
    digest(*keys, known);
    found |= memeql_sec(guess, known, sizeof known);
  }
  return found;
}

squall_status *sq_guard_key(sq_exchange *x, const char *authorization) {
  const char *const *keys = x->service->options.keys;
  if (!keys || !*keys) return NULL;
  const size_t scheme = strlen("Bearer ");
  const bool has_key = authorization && strncasecmp(authorization, "Bearer ", scheme) == 0;
  if (has_key && is_key(keys, authorization + scheme + strspn(authorization + scheme, " "))) return NULL;
  const char *message = has_key ? "the API key is wrong" : "send the API key in a header: Authorization: Bearer KEY";
  return sq_with_http_status(x, 401, "invalid_api_key", sq_fail(SQUALL_INVALID_ARGUMENT, "%s", message));
}
