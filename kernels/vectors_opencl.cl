// Vectors of LANES values in standard OpenCL C 1.2. vectors_gnu.cl has the same functions.
#pragma once

#define JOIN(name, lanes) name##lanes
#define JOINED(name, lanes) JOIN(name, lanes)
#define WIDE(name) JOINED(name, LANES)

typedef WIDE(float) vfloat;
typedef WIDE(int) vint;

// These take any address space, and the alignment of an element.
#define LOAD(space, from) WIDE(vload)(0, (const space float *)(from))
#define STORE(space, to, v) WIDE(vstore)(v, 0, (space float *)(to))
#define STORE_LOW_BYTES(space, to, v) WIDE(vstore)(WIDE(convert_uchar)((v)&255), 0, (space uchar *)(to))

INLINE vfloat splat(float x) { return (vfloat)(x); }
INLINE vint splat_int(int x) { return (vint)(x); }
INLINE vint bits_of(vfloat v) { return WIDE(as_int)(v); }
INLINE vfloat from_bits(vint v) { return WIDE(as_float)(v); }
INLINE vfloat to_float(vint v) { return WIDE(convert_float)(v); }

INLINE vint load_signed_bytes(const global uchar *from) {
  return WIDE(convert_int)(WIDE(vload)(0, (const global char *)from));
}
INLINE vint load_ushorts(const global ushort *from) { return WIDE(convert_int)(WIDE(vload)(0, from)); }
INLINE vfloat load_halves(const global ushort *from) { return WIDE(vload_half)(0, (const global half *)from); }
INLINE vfloat load_aligned_halves(const global ushort *from) { return WIDE(vloada_half)(0, (const global half *)from); }
INLINE float load_half(const global ushort *from) { return vload_half(0, (const global half *)from); }
INLINE void store_half(global ushort *to, float x) { vstore_half_rte(x, 0, (global half *)to); }

INLINE vint load_entries(constant int *table, vint indices) {
  int words[LANES];
  WIDE(vstore)(indices, 0, words);
  UNROLL for (int i = 0; i < LANES; i++) words[i] = table[words[i]];
  return WIDE(vload)(0, words);
}

INLINE void fetch_ahead(const global void *address) {}
