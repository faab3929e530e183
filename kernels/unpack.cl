// Reading a weight in its file's own blocks, for users' kernels, which include this as <squall/unpack.cl>.
#pragma once

#include "base/formats.h"

#define SQ_TYPE_NUMBER(name, number, chunks, bytes, parts, minimums, rest) SQUALL_##name = (number),
enum { SQUALL_F32 = 0, SQUALL_F16 = 1, SQUALL_BF16 = 30, SQ_FORMATS(SQ_TYPE_NUMBER) };

#include "base/blocks_scalar.h"

// Value `index` of a weight, in row-major order.
SQ_CODEC float squall_unpack(int type, const global void *weight, size_t index) {
  if (type == SQUALL_F32) return ((const global float *)weight)[index];
  if (type == SQUALL_F16) return vload_half(index, (const global half *)weight);
  if (type == SQUALL_BF16) return as_float((uint)((const global ushort *)weight)[index] << 16);
  const sq_block_format format = sq_format_of(type);
  if (!format.bytes) return NAN;
  const sq_block block = (sq_block)weight + index / 32 / format.chunks * format.bytes;
  const uint chunk = index / 32 % format.chunks, line = index % 32 / 4;
  return sq_weight(type, sq_levels(type, block, chunk, line), index % 4, sq_scale(type, block, chunk, line / 4),
                   format.has_minimums ? sq_minimum(type, block, chunk, line / 4) : 0);
}
