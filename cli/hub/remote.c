// The hub's API: the commit behind a revision, and the files in it.
#include "cli/hub/remote.h"

#include "base/limits.h"
#include "cli/hub/names.h"

#include <jansson.h>
#include <string.h>

enum { MOST_PAGES = 1000 };

static squall_status *get_json(sq_http *http, const char *url, json_t **document) {
  sq_text body = {0};
  squall_status *status = sq_http_read(http, url, &body);
  if (!status) status = sq_annotate(sq_check_json_size((sq_span){body.data, body.size}), "the hub's answer");
  *document = status || !body.size ? NULL : json_loadb(body.data, body.size, 0, NULL);
  sq_text_free(&body);
  if (status || *document) return status;
  return sq_fail(SQUALL_BAD_FILE, "%s did not answer with JSON; check HF_ENDPOINT and any proxy", http->hub->endpoint);
}

static squall_status *resolve_revision(sq_remote *remote) {
  const sq_hub *hub = remote->http.hub;
  const char *revision = remote->name->revision;
  const char *url = SQ_FORMAT(hub->arena, "%s/api/models/%s/revision/%s", hub->endpoint, remote->name->repository,
                              sq_url_escape(hub->arena, revision, ""));
  json_t *document;
  SQ_TRY(get_json(&remote->http, url, &document));
  const char *commit = json_string_value(json_object_get(document, "sha"));
  if (sq_is_hash(commit, SQ_SHA1_DIGITS)) remote->address = remote->commit = SQ_FORMAT(hub->arena, "%s", commit);
  json_decref(document);
  if (!remote->commit) return sq_fail(SQUALL_BAD_FILE, "the hub named no commit for the revision %s", revision);
  if (sq_is_hash(revision, SQ_SHA1_DIGITS) && strcmp(revision, remote->commit) != 0)
    return sq_fail(SQUALL_BAD_FILE, "the hub offers commit %s in place of %s", remote->commit, revision);
  return NULL;
}

static squall_status *add_entry(sq_remote *remote, const json_t *entry) {
  sq_arena *arena = remote->http.hub->arena;
  const char *type = json_string_value(json_object_get(entry, "type"));
  if (type && strcmp(type, "file") != 0) return NULL;
  const json_t *large = json_object_get(entry, "lfs"), *facts = json_is_object(large) ? large : entry;
  const char *path = json_string_value(json_object_get(entry, "path"));
  const char *hash = json_string_value(json_object_get(facts, "oid"));
  const json_t *size = json_object_get(facts, "size");
  if (!path || !json_is_integer(size) || json_integer_value(size) < 0)
    return sq_fail(SQUALL_BAD_FILE, "the hub lists a file without a name or a size");
  if (!sq_is_inner_path(path)) return sq_fail(SQUALL_BAD_FILE, "the hub lists a file with an unsafe name: %s", path);

  // The hub masks the checksums of a gated model, which matters only if the file is wanted.
  const bool hashed = sq_is_hash(hash, facts == large ? SQ_SHA256_DIGITS : SQ_SHA1_DIGITS);
  const sq_hub_file file = {SQ_FORMAT(arena, "%s", path), hashed ? SQ_FORMAT(arena, "%s", hash) : NULL,
                            (uint64_t)json_integer_value(size)};
  SQ_APPEND(arena, &remote->files, file);
  return NULL;
}

static squall_status *add_page(sq_remote *remote, const char *url) {
  json_t *page;
  SQ_TRY(get_json(&remote->http, url, &page));
  squall_status *status = json_is_array(page) ? NULL : sq_fail(SQUALL_BAD_FILE, "the hub sent no list of files");
  for (size_t i = 0; i < json_array_size(page) && !status; i++) status = add_entry(remote, json_array_get(page, i));
  json_decref(page);
  return status;
}

static squall_status *list_files(sq_remote *remote) {
  const sq_hub *hub = remote->http.hub;
  const char *url = SQ_FORMAT(hub->arena, "%s/api/models/%s/tree/%s?recursive=true", hub->endpoint,
                              remote->name->repository, remote->address);
  remote->files = (sq_hub_files){0};
  for (int page = 0; url; page++, url = remote->http.next_page) {
    if (page == MOST_PAGES)
      return sq_fail(SQUALL_BAD_FILE, "the hub's list of files does not end within %d pages", MOST_PAGES);
    SQ_TRY(add_page(remote, url));
  }
  return NULL;
}

bool sq_remote_fall_back(sq_remote *remote, squall_status *status) {
  const char *address = sq_url_escape(remote->http.hub->arena, remote->name->revision, "");
  const bool refused = status && (remote->http.code == 403 || remote->http.code == 404);
  if (!refused || strcmp(address, remote->address) == 0) return false;
  remote->address = address;
  squall_status_free(status);
  return true;
}

squall_status *sq_remote_open(const sq_hub *hub, const sq_hub_name *name, sq_remote *remote) {
  *remote = (sq_remote){.name = name};
  SQ_TRY(sq_http_open(hub, &remote->http));
  SQ_TRY(resolve_revision(remote));
  squall_status *status = list_files(remote);
  return sq_remote_fall_back(remote, status) ? list_files(remote) : status;
}

void sq_remote_close(sq_remote *remote) { sq_http_close(&remote->http); }
