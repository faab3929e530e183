// Reading saved state, and checking all that can be checked without a context.
#include "base/api.h"
#include "base/reader.h"
#include "engine/state/state.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MOST_HEADS = 1 << 16, MOST_COLUMNS = 1 << 16 }; // far beyond any model, so that no size overflows

static void read_struct(sq_reader *reader, void *value, size_t size) {
  const sq_span bytes = sq_read_bytes(reader, size);
  if (bytes.size) memcpy(value, bytes.data, size);
}

static squall_status *read_text(squall_state *state, sq_reader *reader, bool shown, const char **text) {
  sq_span span = sq_read_bytes(reader, sq_read_unsigned(reader, sizeof(uint64_t)));
  if (shown && !sq_is_printable(span)) span = sq_span_of("(a name that cannot be shown)");
  *text = span.size ? sq_arena_copy(&state->arena, span.data, span.size) : "";
  return *text ? NULL : sq_out_of_memory();
}

static bool holds_whole_blocks(uint32_t type, uint32_t columns) {
  return sq_type(type) && columns <= MOST_COLUMNS && columns % (uint32_t)sq_type(type)->block_size == 0;
}

static bool is_sound_layout(const sq_cache_layout *cache) {
  return cache->heads <= MOST_HEADS && cache->window >= 0 && holds_whole_blocks(cache->key_type, cache->key_size) &&
         holds_whole_blocks(cache->value_type, cache->value_size);
}

static bool is_sound_sequence(const squall_state *state, const sq_sequence_header *h, size_t index) {
  if (h->now.cached < 0 || h->now.cached > h->now.length || h->floor < 0 || h->floor > h->now.cached ||
      h->edited_from < 0 || h->dropped.first < 0 || h->dropped.first > h->now.length || h->dropped.count < 0)
    return false;
  if (h->source == -1) return h->shared == (state->header.partial ? h->now.cached : 0);
  return !state->header.partial && (size_t)h->source < index && h->shared > 0 && h->shared <= h->now.cached &&
         h->shared <= state->sequences[h->source].header.now.cached;
}

static sq_span read_rows(const squall_state *state, const sq_sequence_header *header, sq_reader *reader) {
  const size_t start = reader->position;
  for (const sq_cache_layout *cache = state->caches; cache < state->caches + state->header.cache_count; cache++) {
    const uint64_t token_bytes = cache->heads * (sq_type_bytes(cache->key_type, cache->key_size) +
                                                 sq_type_bytes(cache->value_type, cache->value_size));
    uint64_t bytes;
    reader->failed |=
        __builtin_mul_overflow(token_bytes, header->now.cached - sq_first_saved(header, cache->window), &bytes);
    sq_read_bytes(reader, bytes);
  }
  return (sq_span){(const char *)reader->data + start, reader->position - start};
}

static squall_status *read_sequence(squall_state *state, sq_reader *reader, size_t index) {
  sq_saved_sequence *s = &state->sequences[index];
  read_struct(reader, &s->header, sizeof s->header);
  reader->failed |= !is_sound_sequence(state, &s->header, index);
  if (reader->failed) return NULL;
  SQ_TRY(read_text(state, reader, true, &s->adapters));
  const uint64_t length = (uint64_t)s->header.now.length;
  s->tokens = sq_read_bytes(reader, length * sizeof(squall_token));
  s->positions = sq_read_bytes(reader, length * sizeof(int32_t));
  s->variants = sq_read_bytes(reader, length * sizeof(uint64_t));
  s->rows = read_rows(state, &s->header, reader);
  s->recurrent = sq_read_bytes(reader, s->header.now.cached ? state->header.recurrent_bytes : 0);
  return NULL;
}

static squall_status *read_body(squall_state *state, sq_reader *reader) {
  const sq_state_header *header = &state->header;
  read_struct(reader, &state->header, sizeof state->header);
  SQ_TRY(read_text(state, reader, true, &state->model));
  SQ_TRY(read_text(state, reader, false, &state->note));
  reader->failed |= header->partial > 1 || header->cache_count > sq_reader_left(reader) / sizeof(sq_cache_layout) ||
                    header->sequence_count > sq_reader_left(reader) / sizeof(sq_sequence_header) ||
                    !header->sequence_count;
  if (reader->failed) return NULL;
  state->caches = SQ_NEW(&state->arena, sq_cache_layout, header->cache_count + (size_t)1);
  state->sequences = SQ_NEW(&state->arena, sq_saved_sequence, header->sequence_count);
  if (!state->caches || !state->sequences) return sq_out_of_memory();
  read_struct(reader, state->caches, header->cache_count * sizeof *state->caches);
  for (size_t i = 0; i < header->cache_count; i++) reader->failed |= !is_sound_layout(&state->caches[i]);
  for (size_t i = 0; i < header->sequence_count && !reader->failed; i++) SQ_TRY(read_sequence(state, reader, i));
  return NULL;
}

static squall_status *read_state(squall_state *state, const uint8_t *data, size_t size) {
  sq_reader reader = {data, size};
  if (!data || !sq_span_is(sq_read_bytes(&reader, sizeof state->header.magic), SQ_STATE_MAGIC))
    return sq_fail(SQUALL_BAD_FILE, "%s is %s", state->name, size ? "not a state that Squall saved" : "empty");
  const uint64_t version = sq_read_unsigned(&reader, sizeof state->header.version);
  if (!reader.failed && version != SQ_STATE_VERSION)
    return sq_fail(SQUALL_UNSUPPORTED, "%s has version %u of the format, and this Squall reads version %d", state->name,
                   (unsigned)version, SQ_STATE_VERSION);
  uint64_t checksum;
  size -= sizeof checksum;
  memcpy(&checksum, data + size, sizeof checksum);
  if (checksum != XXH3_64bits(data, size))
    return sq_fail(SQUALL_BAD_FILE, "%s is cut short or altered: its checksum is wrong", state->name);
  reader = (sq_reader){data, size};
  SQ_TRY(read_body(state, &reader));
  if (!reader.failed && !sq_reader_left(&reader)) return NULL;
  return sq_fail(SQUALL_BAD_FILE, "%s is damaged: its parts do not agree", state->name);
}

static squall_status *open_state(const char *path, const void *data, size_t size, squall_state **opened) {
  *opened = NULL;
  sq_arena arena = {0};
  squall_state *state = SQ_NEW(&arena, squall_state, 1);
  if (!state) return sq_out_of_memory();
  state->arena = arena;
  state->name = path ? sq_arena_copy(&state->arena, path, strlen(path)) : "the state";
  squall_status *status = !state->name ? sq_out_of_memory() : path ? sq_file_map(path, &state->mapping) : NULL;
  if (!status) status = read_state(state, path ? state->mapping.data : data, path ? state->mapping.size : size);
  if (status)
    squall_state_free(state);
  else
    *opened = state;
  return status;
}

squall_status *squall_state_open(const char *path, squall_state **state) {
  return open_state(path ? path : "", NULL, 0, state);
}

squall_status *squall_state_open_memory(const void *data, size_t size, squall_state **state) {
  return open_state(NULL, data, data ? size : 0, state);
}

void squall_state_free(squall_state *state) {
  if (!state) return;
  sq_file_unmap(&state->mapping);
  sq_arena_free(&state->arena);
}

void squall_state_describe(const squall_state *state, squall_state_info *info) {
  const squall_state_info ours = {.model = state->model,
                                  .note = state->note,
                                  .sequences = state->header.sequence_count,
                                  .partial = state->header.partial};
  SQ_STRUCT_WRITE(info, &ours);
}
