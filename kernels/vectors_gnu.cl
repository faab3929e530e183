// Vectors of LANES values in the GNU extensions of gcc and clang: for the CPU executor, and for a processor's dialects
// of OpenCL, whose built-in functions do not always become single instructions. vectors_opencl.cl has the same
// functions.
#pragma once

#define VECTOR_OF(type) __attribute__((vector_size(LANES * sizeof(type)), aligned(sizeof(type)), may_alias))

typedef float vfloat __attribute__((vector_size(4 * LANES), may_alias));
typedef int vint __attribute__((vector_size(4 * LANES), may_alias));
typedef float loose_floats VECTOR_OF(float);
typedef ushort loose_ushorts VECTOR_OF(ushort);
typedef signed char loose_bytes VECTOR_OF(char);

#define LOAD(space, from) ((vfloat)(*(const space loose_floats *)(from)))
#define STORE(space, to, v) (*(space loose_floats *)(to) = (v))
#define STORE_LOW_BYTES(space, to, v) (*(space loose_bytes *)(to) = __builtin_convertvector(v, loose_bytes))

#define FOUR(x) x, x, x, x
#if LANES == 4
#define EVERY_LANE(x) FOUR(x)
#elif LANES == 8
#define EVERY_LANE(x) FOUR(x), FOUR(x)
#else
#define EVERY_LANE(x) FOUR(x), FOUR(x), FOUR(x), FOUR(x)
#endif

INLINE vfloat splat(float x) { return (vfloat){EVERY_LANE(x)}; }
INLINE vint splat_int(int x) { return (vint){EVERY_LANE(x)}; }
INLINE vint bits_of(vfloat v) { return (vint)v; }
INLINE vfloat from_bits(vint v) { return (vfloat)v; }
INLINE vfloat to_float(vint v) { return __builtin_convertvector(v, vfloat); }

INLINE void fetch_ahead(const global void *address) { __builtin_prefetch((const void *)(size_t)address); }

#if LANES == 4
INLINE vint load_signed_bytes(const global uchar *from) {
  return __builtin_convertvector(*(const global loose_bytes *)from, vint);
}
INLINE vint load_ushorts(const global ushort *from) {
  return __builtin_convertvector(*(const global loose_ushorts *)from, vint);
}
#define load_entries(table, indices)                                                                                   \
  ((vint){(table)[(indices)[0]], (table)[(indices)[1]], (table)[(indices)[2]], (table)[(indices)[3]]})
#endif

#if defined(DIALECT_PORTABLE)
INLINE vfloat load_halves(const ushort *from) {
  const vint bits = load_ushorts(from), magnitude = (bits & 0x7fff) << 13;
  const vint special = (magnitude >= 0x0f800000) & 0x7f800000; // infinities and NaNs keep a full exponent
  return from_bits(bits_of(from_bits(magnitude) * 0x1p112F) | special | ((bits > 0x7fff) & (-0x7fffffff - 1)));
}

INLINE void store_half(ushort *to, float x) { *to = sq_float_to_half(x); }
#elif defined(DIALECT_NEON)
INLINE vfloat load_halves(const global ushort *from) {
  vfloat v;
  __asm__("fcvtl %0.4s, %1.4h" : "=w"(v) : "w"(*(const global loose_ushorts *)from));
  return v;
}

INLINE void store_half(global ushort *to, float x) {
  loose_ushorts halves;
  __asm__("fcvtn %0.4h, %1.4s" : "=w"(halves) : "w"(splat(x)));
  *to = halves[0];
}
#else
// gcc widens a vector in halves, so name the instruction.
#define WIDEN(instruction, result, from) __asm__(instruction " %1, %0" : "=v"(result) : "m"(*(from)))

INLINE vint load_signed_bytes(const global uchar *from) {
  vint v;
  WIDEN("vpmovsxbd", v, (const loose_bytes *)(size_t)from);
  return v;
}

INLINE vint load_ushorts(const global ushort *from) {
  vint v;
  WIDEN("vpmovzxwd", v, (const loose_ushorts *)(size_t)from);
  return v;
}

INLINE vfloat load_halves(const global ushort *from) {
  vfloat v;
  WIDEN("vcvtph2ps", v, (const loose_ushorts *)(size_t)from);
  return v;
}

// Only for tables that never change, since the compiler is not told that this reads memory.
#define load_entries(table, indices) gather_words((size_t)(table), indices)
INLINE vint gather_words(size_t table, vint indices) {
  vint v = splat_int(0);
#if LANES == 8
  vint mask = splat_int(-1);
  __asm__("vpgatherdd %1, (%2, %3, 4), %0" : "+&x"(v), "+&x"(mask) : "r"(table), "x"(indices));
#else
  ushort mask = 0xffff;
  __asm__("vpgatherdd (%2, %3, 4), %0%{%1%}" : "+&v"(v), "+&Yk"(mask) : "r"(table), "v"(indices));
#endif
  return v;
}

INLINE void store_half(global ushort *to, float x) {
  typedef float four_floats __attribute__((vector_size(16)));
  *to = (ushort)__builtin_ia32_vcvtps2ph((four_floats){x, 0, 0, 0}, 0)[0];
}
#endif

INLINE vfloat load_aligned_halves(const global ushort *from) { return load_halves(from); }
