// The forms of repository names, paths and hashes.
#include "cli/hub/names.h"

#include "cli/hub/hub.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_PART = 96 };

bool sq_is_hash(const char *text, size_t digits) {
  return text && strspn(text, "0123456789abcdef") == digits && !text[digits];
}

bool sq_is_inner_path(const char *path) {
  for (const char *at = path; *at; at++)
    if (iscntrl((unsigned char)*at)) return false;
  for (const char *part = path;; part++) {
    const size_t size = strcspn(part, "/");
    if (size <= 2 && strspn(part, ".") == size) return false; // "", "." or ".."
    part += size;
    if (!*part) return true;
  }
}

bool sq_ends_with(const char *text, const char *ending) {
  const size_t size = strlen(text), tail = strlen(ending);
  return size >= tail && strcasecmp(text + size - tail, ending) == 0;
}

// The length of the owner's or repository's name that `text` starts with, or 0.
static size_t measure_part(const char *text) {
  size_t size = 0;
  while (isalnum((unsigned char)text[size]) || (text[size] && strchr("-_.", text[size]))) size++;
  return size && size <= LONGEST_PART && !strchr("-.", text[0]) && text[size - 1] != '-' ? size : 0;
}

bool sq_hub_parse_name(sq_arena *arena, const char *text, sq_hub_name *name) {
  const size_t owner = measure_part(text);
  const size_t repository = owner && text[owner] == '/' ? measure_part(text + owner + 1) : 0;
  if (!repository) return false;
  const char *end = text + owner + 1 + repository;
  if (*end && (*end != ':' || !end[1])) return false;
  *name = (sq_hub_name){SQ_COPY(arena, text, (size_t)(end - text)), *end ? end + 1 : NULL, "main"};
  // The cache spells the slash as two dashes.
  return !strstr(name->repository, "--") && !strstr(name->repository, "..");
}
