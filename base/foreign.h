// Recognising what a file is, when it is not what it should be.
#ifndef SQ_BASE_FOREIGN_H
#define SQ_BASE_FOREIGN_H

#include "base/status.h"

// Fails with "not `expected`", and says what the file is if its first bytes tell.
__attribute__((returns_nonnull)) squall_status *sq_fail_foreign(const void *data, size_t size, const char *expected);

// Whether the first bytes show a failed download: an empty file, a Git LFS pointer, a web page or a refusal.
bool sq_is_failed_download(const void *data, size_t size);

#endif
