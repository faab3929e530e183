// Reading and writing one token's key or value, in each of the cache's types. layouts.h says how they lie.
#pragma once
#include "kernels/kernel.cl"

enum { CACHED_BLOCK = 32 };

typedef struct {
  global uchar *part; // a page's keys or values of one head
  int first;          // across: the token. Along: its first element, among those of all the page's tokens
  int size, type;     // of each token's row in the part
  bool across;
} cached_row;

// Calls a function with a constant type first, where the program does not have it baked in.
#define IN_CACHED_TYPE(type, function, ...)                                                                            \
  ((type) == SQ_CACHE_F16    ? function(SQ_CACHE_F16, __VA_ARGS__)                                                     \
   : (type) == SQ_CACHE_Q8_0 ? function(SQ_CACHE_Q8_0, __VA_ARGS__)                                                    \
   : (type) == SQ_CACHE_Q4_0 ? function(SQ_CACHE_Q4_0, __VA_ARGS__)                                                    \
                             : function(SQ_CACHE_F32, __VA_ARGS__))

INLINE bool has_blocks(int type) { return type >= SQ_CACHE_Q8_0; }
INLINE int block_words(int type) { return type == SQ_CACHE_Q8_0 ? 8 : 4; }
INLINE int word_levels(int type) { return type == SQ_CACHE_Q8_0 ? 4 : 8; }

INLINE int cached_bytes(int type, int size) {
  return has_blocks(type) ? size / CACHED_BLOCK * (2 + 4 * block_words(type)) : size * (type == SQ_CACHE_F32 ? 4 : 2);
}

// Level i of a vector of words; and its column of the block, if those are word number `word`.
INLINE vfloat levels_in(int type, vint words, int i) {
  if (type == SQ_CACHE_Q8_0) return to_float(words << (24 - 8 * (i & 3)) >> 24);
  return to_float((words >> 4 * i & 15) - 8);
}

INLINE int level_column(int type, int word, int i) {
  return 4 * word + (type == SQ_CACHE_Q8_0 ? i : i / 2 + i % 2 * CACHED_BLOCK / 2);
}

// Where an element of a type without blocks is, counted in elements.
INLINE size_t element_place(cached_row r, int column) {
  return (size_t)r.first + (size_t)column * (r.across ? SQ_PAGE : 1);
}

INLINE global ushort *block_scale(int type, cached_row r, int block) {
  if (r.across) return (global ushort *)(r.part + (size_t)block * SQ_PAGE * cached_bytes(type, CACHED_BLOCK)) + r.first;
  return (global ushort *)(r.part + (size_t)r.size * (SQ_PAGE * 4 * block_words(type) / CACHED_BLOCK)) +
         (uint)r.first / CACHED_BLOCK + block;
}

INLINE global int *block_word(int type, cached_row r, int block, int word) {
  if (!r.across)
    return (global int *)r.part + (size_t)((uint)r.first / CACHED_BLOCK + block) * block_words(type) + word;
  return (global int *)(r.part + (size_t)block * SQ_PAGE * cached_bytes(type, CACHED_BLOCK) +
                        SQ_PAGE * sizeof(ushort)) +
         (size_t)word * SQ_PAGE + r.first;
}

INLINE float half_at(const global ushort *from) {
#if GPU_SHAPE
  return load_half(from);
#else
  return lane_of(load_halves(from), 0);
#endif
}

// For a type without blocks: an element; and a vector of that element of the next tokens, or of the next elements.
INLINE float float_at(int type, cached_row r, int column) {
  const size_t place = element_place(r, column);
  return type == SQ_CACHE_F32 ? ((const global float *)r.part)[place] : half_at((const global ushort *)r.part + place);
}

INLINE vfloat floats_at(int type, cached_row r, int column, bool aligned) {
  const size_t place = element_place(r, column);
  if (type == SQ_CACHE_F32) return LOAD(global, (const global float *)r.part + place);
  const global ushort *halves = (const global ushort *)r.part + place;
  return aligned ? load_aligned_halves(halves) : load_halves(halves);
}

// A row that lies along is its levels times their scale. `column` is a multiple of LANES, and with `aligned`, so is
// the row's start.
INLINE vfloat levels_along(int type, cached_row r, int column, bool aligned) {
  if (!has_blocks(type)) return floats_at(type, r, column, aligned);
  const global uchar *from = (const global uchar *)block_word(type, r, (int)((uint)column / CACHED_BLOCK), 0) +
                             (uint)column % (4 * block_words(type));
#if GPU_SHAPE
  const vint bytes = convert_int4(*(const global char4 *)from);
#else
  const vint bytes = load_signed_bytes(from);
#endif
  if (type == SQ_CACHE_Q8_0) return to_float(bytes);
  return to_float((bytes >> (column >> 2 & 4) & 15) - 8);
}

INLINE float scale_along(int type, cached_row r, int column) {
  return has_blocks(type) ? half_at(block_scale(type, r, (int)((uint)column / CACHED_BLOCK))) : 1;
}

INLINE vfloat load_along(int type, cached_row r, int column, bool aligned) {
  return levels_along(type, r, column, aligned) * scale_along(type, r, column);
}

// Does nothing for a row without a part, or with blocks, which are stored whole.
INLINE void store_element(cached_row r, int column, float x) {
  if (!r.part || has_blocks(r.type)) return;
  if (r.type == SQ_CACHE_F32)
    ((global float *)r.part)[element_place(r, column)] = x;
  else
    store_half((global ushort *)r.part + element_place(r, column), x);
}

// Rounds as base/quantize.c does. Magnitudes order as their bits do, so a NaN reaches the scale.
INLINE void store_block(int type, cached_row r, int block, const global float *from) {
  float extreme = from[0];
  for (int i = 1; i < CACHED_BLOCK; i++)
    extreme = (as_int(from[i]) & 0x7fffffff) > (as_int(extreme) & 0x7fffffff) ? from[i] : extreme;
  const float scale = type == SQ_CACHE_Q8_0 ? fabs(extreme) / 127 : extreme / -8;
  const bool divides = fabs(scale) >= FLT_MIN && fabs(scale) <= FLT_MAX;
  const float inverse = divides ? 1 / scale : 0;
  store_half(block_scale(type, r, block), scale);
  for (int word = 0; word < block_words(type); word++) {
    uint bits = 0;
    UNROLL for (int i = 0; i < word_levels(type); i++) {
      const float steps = divides ? from[level_column(type, word, i)] * inverse : 0;
      const int level = type == SQ_CACHE_Q8_0 ? (int)(steps + copysign(0x1.fffffep-2F, steps)) & 255
                                              : smaller((int)(steps + 8.5F), 15);
      bits |= (uint)level << i * block_words(type);
    }
    *block_word(type, r, block, word) = (int)bits;
  }
}

// The group's members share out the blocks of a row that has them.
INLINE void store_blocks(cached_row r, const global float *from) {
  if (!r.part || !has_blocks(r.type)) return;
  FOR_SHARE(block, r.size / CACHED_BLOCK) {
    if (r.type == SQ_CACHE_Q8_0)
      store_block(SQ_CACHE_Q8_0, r, block, from + (size_t)block * CACHED_BLOCK);
    else
      store_block(SQ_CACHE_Q4_0, r, block, from + (size_t)block * CACHED_BLOCK);
  }
}
