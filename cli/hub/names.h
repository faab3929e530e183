// Checks on names from a user or a server, before they become part of a path.
#ifndef SQ_CLI_HUB_NAMES_H
#define SQ_CLI_HUB_NAMES_H

#include <stdbool.h>
#include <stddef.h>

enum { SQ_SHA1_DIGITS = 40, SQ_SHA256_DIGITS = 64 };

// Whether `text` is exactly that many hexadecimal digits, in lower case.
bool sq_is_hash(const char *text, size_t digits);
// Whether a relative path stays inside its folder, and holds no control character.
bool sq_is_inner_path(const char *path);
bool sq_ends_with(const char *text, const char *ending);

#endif
