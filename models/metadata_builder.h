// Making metadata a key at a time. The first failure sticks, and is checked once at the end.
#ifndef SQ_MODELS_METADATA_BUILDER_H
#define SQ_MODELS_METADATA_BUILDER_H

#include "models/metadata.h"

typedef struct {
  sq_metadata *metadata;
  sq_arena *arena;
  squall_status *status;
} sq_metadata_builder;

// Each adds a key or replaces it. Keys, texts and arrays are borrowed, and a NULL one stands for a failed allocation.
void sq_put_entry(sq_metadata_builder *builder, sq_meta entry);
void sq_put_integer(sq_metadata_builder *builder, const char *key, int64_t value);
void sq_put_flag(sq_metadata_builder *builder, const char *key, bool value);
void sq_put_real(sq_metadata_builder *builder, const char *key, double value);
void sq_put_span(sq_metadata_builder *builder, const char *key, sq_span value);
void sq_put_text(sq_metadata_builder *builder, const char *key, const char *value);

#endif
