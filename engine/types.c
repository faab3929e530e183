// The codecs, for callers.
#include "base/types.h"

#include "base/api.h"
#include "base/status.h"

#include <squall/kernel.h>
#include <squall/types.h>

#include <math.h>
#include <string.h>

bool squall_type_describe(squall_type type, squall_type_info *info) {
  const sq_type_info *found = sq_type(type);
  if (!found) return false;
  const squall_type_info ours = {.name = found->name,
                                 .block_size = found->block_size,
                                 .block_bytes = found->block_bytes,
                                 .quantizes = found->encode != NULL,
                                 .dequantizes = found->decode != NULL};
  SQ_STRUCT_WRITE(info, &ours);
  return true;
}

static squall_status *check_blocks(squall_type type, size_t count) {
  const sq_type_info *found = sq_type(type);
  if (!found) return sq_fail(SQUALL_INVALID_ARGUMENT, "there is no type %d", type);
  if (count % (size_t)found->block_size == 0) return NULL;
  return sq_fail(SQUALL_INVALID_ARGUMENT, "%zu values are not whole blocks of %s, which hold %d", count, found->name,
                 found->block_size);
}

squall_status *squall_quantize(squall_type type, const float *values, size_t count, void *blocks) {
  SQ_TRY(check_blocks(type, count));
  if (!sq_type(type)->encode) return sq_fail(SQUALL_UNSUPPORTED, "Squall cannot write %s", sq_type(type)->name);
  for (size_t i = 0; i < count; i++)
    if (!isfinite(values[i])) return sq_fail(SQUALL_INVALID_ARGUMENT, "value %zu is not finite", i);
  sq_type(type)->encode(values, blocks, count);
  return NULL;
}

squall_status *squall_dequantize(squall_type type, const void *blocks, size_t count, float *values) {
  SQ_TRY(check_blocks(type, count));
  if (!sq_type(type)->decode) return sq_fail(SQUALL_UNSUPPORTED, "Squall cannot read %s", sq_type(type)->name);
  sq_type(type)->decode(blocks, values, count);
  return NULL;
}

void squall_unpack(squall_type type, const void *weight, size_t first, size_t count, float *values) {
  const sq_type_info *info = sq_type(type);
  const size_t size = (size_t)info->block_size;
  for (float block[256]; count > 0;) {
    // Whole blocks go straight to the result, and a part of one goes through `block`.
    const char *from = (const char *)weight + first / size * (size_t)info->block_bytes;
    const size_t skip = first % size, part = count < size - skip ? count : size - skip;
    const size_t done = part == size ? count - count % size : part;
    info->decode(from, part == size ? values : block, part == size ? done : size);
    if (part != size) memcpy(values, block + skip, part * sizeof *block);
    first += done, count -= done, values += done;
  }
}
