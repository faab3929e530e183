// Rearranging pages between rows of tokens and the layout of kernels/layouts.h.
#include "runtime/cache_pages.h"

#include <stdlib.h>
#include <string.h>

enum { TRANSFER_BYTES = 1 << 20, SCALE_BYTES = 2, WORD_BYTES = 4 };

// Walks through a token's bytes in order.
typedef struct {
  uint8_t *token;
  bool to_page;
} mover;

static inline void move(mover *m, uint8_t *page, size_t bytes) {
  memcpy(m->to_page ? page : m->token, m->to_page ? m->token : page, bytes);
  m->token += bytes;
}

// Moves `count` fields into lines, which hold one field of each token. Returns the end of the lines.
static inline uint8_t *move_to_lines(mover *m, uint8_t *lines, size_t token, int count, size_t bytes) {
  for (int i = 0; i < count; i++, lines += SQ_PAGE * bytes) move(m, lines + token * bytes, bytes);
  return lines;
}

static void move_across(mover *m, uint8_t *part, size_t token, const sq_type_info *type, int size) {
  if (type->type == SQUALL_F16) move_to_lines(m, part, token, size, sizeof(uint16_t));
  if (type->type == SQUALL_F32) move_to_lines(m, part, token, size, sizeof(float));
  for (int i = 0; type->block_size > 1 && i < size; i += type->block_size) {
    part = move_to_lines(m, part, token, 1, SCALE_BYTES);
    part = move_to_lines(m, part, token, type->block_bytes / WORD_BYTES, WORD_BYTES);
  }
}

static void move_along(mover *m, uint8_t *part, size_t token, const sq_type_info *type, int size) {
  const size_t blocks = (size_t)(size / type->block_size), bytes = (size_t)type->block_bytes;
  if (type->block_size == 1) move(m, part + token * blocks * bytes, blocks * bytes);
  for (size_t i = token * blocks; type->block_size > 1 && i < (token + 1) * blocks; i++) {
    move(m, part + SQ_PAGE * blocks * (bytes - SCALE_BYTES) + i * SCALE_BYTES, SCALE_BYTES);
    move(m, part + i * (bytes - SCALE_BYTES), bytes - SCALE_BYTES);
  }
}

static void move_pages(const squall_cache_options *shape, mover *m, uint8_t *pages, int64_t count) {
  const sq_type_info *keys = sq_type(sq_key_type(shape)), *values = sq_type(sq_value_type(shape));
  const size_t key_bytes = SQ_PAGE * sq_key_bytes(shape), head_bytes = SQ_PAGE * sq_head_bytes(shape);
  for (; count > 0; count--, pages += (size_t)shape->heads * head_bytes) {
    for (size_t token = 0; token < SQ_PAGE; token++) {
      for (uint8_t *head = pages; head < pages + (size_t)shape->heads * head_bytes; head += head_bytes) {
        (shape->latent ? move_along : move_across)(m, head, token, keys, shape->key_size);
        if (!shape->latent) move_along(m, head + key_bytes, token, values, shape->value_size);
      }
    }
  }
}

// Pages that follow each other in one piece. `spare` has room for them.
static squall_status *transfer(squall_device *device, const sq_buffer *cache, sq_memory *piece, int64_t first,
                               int64_t count, mover *m, uint8_t *spare) {
  const size_t offset = sq_buffer_bytes(cache, first * SQ_PAGE), bytes = sq_buffer_bytes(cache, count * SQ_PAGE);
  if (!m->to_page) SQ_TRY(sq_device_read(device, cache->name, piece, offset, spare, bytes));
  if (device->target.reference)
    move(m, spare, bytes);
  else
    move_pages(&cache->cache, m, spare, count);
  return m->to_page ? sq_device_write(device, cache->name, piece, offset, spare, bytes, true) : NULL;
}

static squall_status *transfer_all(const sq_residents *residents, const sq_buffer *cache, int64_t first, int64_t count,
                                   mover m) {
  if (count == 0) return NULL;
  const int64_t piece_pages = sq_piece_rows(&residents->device->target, cache) / SQ_PAGE;
  const int64_t most = sq_min(sq_divide_up(TRANSFER_BYTES, (int64_t)sq_buffer_bytes(cache, SQ_PAGE)), count);
  uint8_t *spare = malloc(sq_buffer_bytes(cache, most * SQ_PAGE));
  if (!spare) return sq_out_of_memory();
  squall_status *status = NULL;
  for (int64_t page = first, some; !status && page < first + count; page += some) {
    some = sq_min(sq_min(most, first + count - page), piece_pages - page % piece_pages);
    status = transfer(residents->device, cache, residents->buffers[cache->index].pieces[page / piece_pages],
                      page % piece_pages, some, &m, spare);
  }
  free(spare);
  return status;
}

squall_status *sq_read_pages(const sq_residents *residents, const sq_buffer *cache, int64_t first, int64_t count,
                             void *tokens) {
  return transfer_all(residents, cache, first, count, (mover){tokens, false});
}

squall_status *sq_write_pages(const sq_residents *residents, const sq_buffer *cache, int64_t first, int64_t count,
                              const void *tokens) {
  return transfer_all(residents, cache, first, count, (mover){(uint8_t *)tokens, true});
}
