// Reading a weight in its file's own blocks, for users' kernels, which include this as <squall/unpack.cl>.
#pragma once

enum { SQUALL_F32 = 0, SQUALL_F16 = 1, SQUALL_Q4_0 = 2, SQUALL_Q8_0 = 8, SQUALL_Q6_K = 14, SQUALL_BF16 = 30 };

static inline float squall_half_at(const global uchar *bytes) { return vload_half(0, (const global half *)bytes); }

// A block is 128 bytes of low nibbles, 64 of high pairs, 16 scales and a half. Each half of it has 4 runs of 32 values.
static inline float squall_unpack_q6_k(const global uchar *block, uint i) {
  const uint part = i / 128, run = i % 128 / 32, place = i % 32;
  const int low = block[part * 64 + run % 2 * 32 + place] >> (run / 2 * 4) & 15;
  const int high = block[128 + part * 32 + place] >> (2 * run) & 3;
  return squall_half_at(block + 208) * (float)(char)block[192 + i / 16] * (float)((low | high << 4) - 32);
}

// Value `index` of a weight, in row-major order.
static inline float squall_unpack(int type, const global void *weight, size_t index) {
  const global uchar *bytes = (const global uchar *)weight;
  const uint i = index % 32;
  switch (type) {
  case SQUALL_F32: return ((const global float *)weight)[index];
  case SQUALL_F16: return squall_half_at(bytes + 2 * index);
  case SQUALL_BF16: return as_float((uint)((const global ushort *)weight)[index] << 16);
  case SQUALL_Q8_0: bytes += index / 32 * 34; return squall_half_at(bytes) * (float)(char)bytes[2 + i];
  case SQUALL_Q4_0:
    bytes += index / 32 * 18;
    return squall_half_at(bytes) * (float)((bytes[2 + i % 16] >> (i / 16 * 4) & 15) - 8);
  case SQUALL_Q6_K: return squall_unpack_q6_k(bytes + index / 256 * 210, index % 256);
  default: return NAN;
  }
}
