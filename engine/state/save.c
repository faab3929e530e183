// Writing sequences out, to a file or to memory.
#include "base/api.h"
#include "base/new_file.h"
#include "base/numbers.h"
#include "engine/state/state.h"
#include "engine/variant.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { CHUNK_TOKENS = 256 }; // that come from the device at a time

typedef struct {
  squall_sequence *const *sequences;
  size_t count;
  squall_save_options options;
  sq_new_file *file; // NULL for memory
  sq_text memory;
  XXH3_state_t *checksum;
  void *rows;
} saving;

static squall_status *put(saving *s, const void *data, size_t size) {
  XXH3_64bits_update(s->checksum, data, size);
  if (s->file) return sq_new_file_write(s->file, data, size);
  sq_text_append(&s->memory, data, size);
  return sq_text_status(&s->memory);
}

static squall_status *put_text(saving *s, const char *text) {
  const uint64_t size = text ? strlen(text) : 0;
  SQ_TRY(put(s, &size, sizeof size));
  return put(s, size ? text : "", size);
}

// The tokens for which two sequences hold the same pages.
static int32_t shared_tokens(const squall_sequence *a, const squall_sequence *b) {
  const sq_page_pool *pool = a->context->full_pool;
  const int64_t most = pool ? sq_min(a->now.cached, b->now.cached) : 0;
  int64_t pages = 0;
  while (pages * SQUALL_PAGE_TOKENS < most &&
         sq_pool_row(pool, sq_sequence_number(a))[pages] == sq_pool_row(pool, sq_sequence_number(b))[pages])
    pages++;
  return (int32_t)sq_min(pages * SQUALL_PAGE_TOKENS, most);
}

// A partial state shares all with the sequence that it goes back into, and has no more of a window than it needs.
static sq_sequence_header header_of(const saving *s, size_t index, bool partial) {
  const squall_sequence *sequence = s->sequences[index];
  sq_sequence_header header = {.adapters = sq_adapters_hash(sequence),
                               .now = sequence->now,
                               .floor = s->options.partial ? sequence->now.cached : sq_sequence_floor(sequence),
                               .edited_from = sequence->edited_from,
                               .dropped = sequence->dropped,
                               .source = -1,
                               .shared = partial ? sequence->now.cached : 0};
  for (size_t earlier = 0; earlier < index; earlier++) {
    const int32_t shared = shared_tokens(sequence, s->sequences[earlier]);
    if (shared > header.shared) header.source = (int32_t)earlier, header.shared = shared;
  }
  return header;
}

static squall_status *put_rows(saving *s, const squall_sequence *sequence, const sq_cache *cache, int32_t first) {
  const int32_t *pages = sq_pool_row(cache->pool, sq_sequence_number(sequence));
  for (int32_t end; first < sequence->now.cached; first = end) {
    end = (int32_t)sq_min(sq_round_up(first + 1, CHUNK_TOKENS), sequence->now.cached);
    SQ_TRY(sq_cache_read(sequence->context, cache, pages, first, end, s->rows));
    SQ_TRY(put(s, s->rows, (size_t)(end - first) * cache->token_bytes));
  }
  return NULL;
}

static squall_status *put_sequence(saving *s, size_t index, const sq_state_header *state) {
  squall_sequence *sequence = s->sequences[index];
  const squall_context *c = sequence->context;
  const sq_sequence_header header = header_of(s, index, state->partial);
  const size_t length = (size_t)sequence->now.length;
  SQ_TRY(put(s, &header, sizeof header));
  char adapters[SQ_NAMING_BYTES];
  sq_describe_adapters(sequence, adapters, sizeof adapters);
  SQ_TRY(put_text(s, adapters));
  SQ_TRY(put(s, sequence->tokens, length * sizeof *sequence->tokens));
  SQ_TRY(put(s, sequence->positions, length * sizeof *sequence->positions));
  SQ_TRY(put(s, sequence->variants, length * sizeof *sequence->variants));
  for (const sq_cache *cache = c->caches; cache < c->caches + c->cache_count; cache++)
    SQ_TRY(put_rows(s, sequence, cache, sq_first_saved(&header, cache->window)));
  if (!state->recurrent_bytes || !sequence->now.cached) return NULL;
  SQ_TRY(sq_recurrence_snapshot(sequence));
  return put(s, sequence->recurrence.kept[sequence->recurrence.count - 1].snapshot->bytes, state->recurrent_bytes);
}

static squall_status *put_state(saving *s, squall_context *c) {
  sq_state_header header = sq_state_header_of(c);
  header.sequence_count = (uint32_t)s->count;
  // Where every layer has a window or recurrent state, the part is the whole.
  for (size_t i = 0; i < c->cache_count; i++) header.partial |= s->options.partial && !c->caches[i].window;
  SQ_TRY(put(s, &header, sizeof header));
  char model[SQ_NAMING_BYTES];
  sq_model_description(&c->model, model, sizeof model);
  SQ_TRY(put_text(s, model));
  SQ_TRY(put_text(s, s->options.note));
  for (size_t i = 0; i < c->cache_count; i++) {
    const sq_cache_layout layout = sq_cache_layout_of(&c->caches[i]);
    SQ_TRY(put(s, &layout, sizeof layout));
  }
  for (size_t i = 0; i < s->count; i++) SQ_TRY(put_sequence(s, i, &header));
  const uint64_t checksum = XXH3_64bits_digest(s->checksum);
  return put(s, &checksum, sizeof checksum);
}

static squall_status *save(saving *s, const squall_save_options *options) {
  SQ_STRUCT_READ(&s->options, options);
  SQ_TRY(sq_check_sequence_list(s->sequences, s->count));
  squall_context *c = s->sequences[0]->context;
  int64_t widest = 1;
  for (size_t i = 0; i < c->cache_count; i++) widest = sq_max(widest, (int64_t)c->caches[i].token_bytes);
  s->rows = calloc(CHUNK_TOKENS, (size_t)widest);
  s->checksum = XXH3_createState();
  squall_status *status = s->rows && XXH3_64bits_reset(s->checksum) == XXH_OK ? put_state(s, c) : sq_out_of_memory();
  XXH3_freeState(s->checksum);
  free(s->rows);
  return status;
}

squall_status *squall_state_save(squall_sequence *const *sequences, size_t count, const squall_save_options *options,
                                 const char *path) {
  if (!path) return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_state_save needs a path");
  sq_new_file file;
  SQ_TRY(sq_new_file_open(path, &file));
  return sq_new_file_close(&file, save(&(saving){sequences, count, .file = &file}, options));
}

squall_status *squall_state_save_memory(squall_sequence *const *sequences, size_t count,
                                        const squall_save_options *options, void **data, size_t *size) {
  saving s = {sequences, count};
  squall_status *status = save(&s, options);
  if (status) sq_text_free(&s.memory);
  *data = s.memory.data, *size = s.memory.size;
  return status;
}
