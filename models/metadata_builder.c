// A scalar is an array of one, copied to the arena.
#include "models/metadata_builder.h"

void sq_put_entry(sq_metadata_builder *builder, sq_meta entry) {
  if (builder->status) return;
  builder->status = entry.key && (entry.integers || !entry.count)
                        ? sq_metadata_set(builder->metadata, builder->arena, entry)
                        : sq_out_of_memory();
}

static void put_scalar(sq_metadata_builder *builder, const char *key, sq_meta_kind kind, const void *value,
                       size_t size) {
  sq_put_entry(builder,
               (sq_meta){key, kind, .count = 1, .integers = (const void *)sq_arena_copy(builder->arena, value, size)});
}

void sq_put_integer(sq_metadata_builder *builder, const char *key, int64_t value) {
  put_scalar(builder, key, SQ_META_INTEGER, &value, sizeof value);
}

void sq_put_flag(sq_metadata_builder *builder, const char *key, bool value) {
  put_scalar(builder, key, SQ_META_BOOL, &(int64_t){value}, sizeof(int64_t));
}

void sq_put_real(sq_metadata_builder *builder, const char *key, double value) {
  put_scalar(builder, key, SQ_META_REAL, &value, sizeof value);
}

void sq_put_span(sq_metadata_builder *builder, const char *key, sq_span value) {
  put_scalar(builder, value.data ? key : NULL, SQ_META_STRING, &value, sizeof value);
}

void sq_put_text(sq_metadata_builder *builder, const char *key, const char *value) {
  sq_put_span(builder, key, value ? sq_span_of(value) : (sq_span){0});
}
