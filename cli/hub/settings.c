// Reads the environment as huggingface_hub does, so that both find one cache and one token.
#include "cli/hub/hub.h"

#include "base/file.h"

#include <ctype.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_STALL_SECONDS = 30 };

static const char *variable(const char *name, const char *otherwise) {
  const char *value = getenv(name);
  return value && *value ? value : otherwise;
}

static const char *expand_home(sq_arena *arena, const char *path) {
  if (strncmp(path, "~/", 2) != 0) return path;
  const char *home = variable("HOME", NULL);
  const struct passwd *user = home ? NULL : getpwuid(getuid());
  if (user) home = user->pw_dir;
  return home ? SQ_FORMAT(arena, "%s%s", home, path + 1) : path;
}

static bool is_true(const char *value) {
  return !strcmp(value, "1") || !strcasecmp(value, "on") || !strcasecmp(value, "yes") || !strcasecmp(value, "true");
}

// The first word of HF_TOKEN, or of the file that `hf auth login` writes.
static const char *read_token(sq_arena *arena, const char *home) {
  const char *text = variable("HF_TOKEN", NULL);
  sq_text file = {0};
  if (!text) {
    const char *path = expand_home(arena, variable("HF_TOKEN_PATH", SQ_FORMAT(arena, "%s/token", home)));
    squall_status_free(sq_file_read(path, &file)); // most users have no such file
    text = file.data ? file.data : "";
  }
  while (isspace((unsigned char)*text)) text++;
  size_t size = 0;
  while (isgraph((unsigned char)text[size])) size++;
  const char *token = size ? SQ_COPY(arena, text, size) : NULL;
  sq_text_free(&file);
  return token;
}

sq_hub sq_hub_from_environment(sq_arena *arena) {
  const char *caches = variable("XDG_CACHE_HOME", "~/.cache");
  const char *home = expand_home(arena, variable("HF_HOME", SQ_FORMAT(arena, "%s/huggingface", caches)));
  const char *cache = variable("HF_HUB_CACHE", variable("HUGGINGFACE_HUB_CACHE", SQ_FORMAT(arena, "%s/hub", home)));
  const char *endpoint = variable("HF_ENDPOINT", "https://huggingface.co");
  size_t size = strlen(endpoint);
  while (size && endpoint[size - 1] == '/') size--;
  const long stall_seconds = strtol(variable("HF_HUB_DOWNLOAD_TIMEOUT", ""), NULL, 10);

  return (sq_hub){
      .arena = arena,
      .endpoint = SQ_COPY(arena, endpoint, size),
      .cache = expand_home(arena, cache),
      .token = read_token(arena, home),
      .certificates = variable("CURL_CA_BUNDLE", variable("SSL_CERT_FILE", NULL)),
      .stall_seconds = stall_seconds > 0 ? stall_seconds : DEFAULT_STALL_SECONDS,
      .offline = is_true(variable("HF_HUB_OFFLINE", "")),
  };
}
