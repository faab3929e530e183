// Tiny invented models, loaded on a device.
#ifndef SQ_TESTS_TINY_H
#define SQ_TESTS_TINY_H

#include "tests/support/devices.h"

enum { TINY_VOCABULARY = 300, TINY_LAYERS = 2 };

typedef struct {
  squall_model *model;
  squall_context *context;
  squall_sequence *sequence;
} tiny;

// `settings` changes the metadata, and may be NULL. Returns the path.
const char *tiny_file(const char *architecture, const char *type, const char *settings);
tiny tiny_load(const char *path, squall_device *device, const squall_context_options *options);
void tiny_free(tiny *t);

// The same tokens on every call. There are 1024.
const squall_token *tiny_tokens(void);
// Appends `count` of them from the `first`, and gives the logits of the last.
void tiny_run(const tiny *t, size_t first, size_t count, float logits[TINY_VOCABULARY]);

#endif
