// The dialects of the CPU shape.
#pragma once

#if defined(DIALECT_NEON)
#define HAS_LOOK_UP
INLINE vint look_up(vint codes, int a, int b, int c, int d) {
  vint levels;
  __asm__("tbl %0.16b, {%1.16b}, %2.16b" : "=w"(levels) : "w"((vint){a, b, c, d}), "w"(codes));
  return levels;
}
#elif !defined(DIALECT_PORTABLE)
#define HAS_LOOK_UP
INLINE vint look_up(vint codes, int a, int b, int c, int d) {
#if LANES == 8
  const vint table = {a, b, c, d, a, b, c, d};
#else
  const vint table = {a, b, c, d, a, b, c, d, a, b, c, d, a, b, c, d};
#endif
  vint levels;
  __asm__("vpshufb %2, %1, %0" : "=v"(levels) : "v"(table), "v"(codes));
  return levels;
}
#endif

#if defined(DIALECT_NEON)
enum { SIGNED_OFFSET = 0 };

INLINE vint dot_signed(vint sum, vint weights, int activations) {
  __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(weights), "w"(splat_int(activations)));
  return sum;
}

INLINE vint dot_levels(vint run, vint weights, int activations) { return dot_signed(run, weights, activations); }
INLINE vint end_run(vint run) { return run; }

#elif defined(DIALECT_AVX512) || defined(DIALECT_AVX_VNNI)
enum { SIGNED_OFFSET = 128 };

INLINE vint dot_levels(vint run, vint weights, int activations) {
#ifdef DIALECT_AVX512
  __asm__("vpdpbusd %2, %1, %0" : "+v"(run) : "v"(weights), "v"(splat_int(activations)));
#else
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(run) : "x"(weights), "x"(splat_int(activations)));
#endif
  return run;
}

INLINE vint end_run(vint run) { return run; }

INLINE vint dot_signed(vint sum, vint weights, int activations) { return dot_levels(sum, weights, activations); }

#elif defined(DIALECT_AVX2)
// A run is summed in 16 bits, and widened once.
enum { SIGNED_OFFSET = 128 };

typedef char vbytes __attribute__((vector_size(32)));
typedef short vshorts __attribute__((vector_size(32)));

// Keeps compilers from turning a chain of additions into a tree, which needs more registers than there are.
INLINE vint pinned(vint v) {
  __asm__("" : "+v"(v));
  return v;
}

INLINE vint pair_products(vbytes weights, vbytes activations) {
  return (vint)__builtin_ia32_pmaddubsw256(weights, activations);
}

INLINE vint dot_levels(vint run, vint weights, int activations) {
  return pinned((vint)((vshorts)run + (vshorts)pair_products((vbytes)weights, (vbytes)splat_int(activations))));
}

INLINE vint end_run(vint run) { return (vint)__builtin_ia32_pmaddwd256((vshorts)run, (vshorts)splat_int(0x10001)); }

// A pair's products saturate at 16 bits. With whole bytes they stay below that if each pair of activations adds up to
// at most 128, so those are scaled by their pairs' sums too. That costs a third of a bit, and saves a quarter of the
// work.
#define HAS_PAIR_LIMIT
INLINE vfloat pair_sums(vfloat v) {
  vfloat neighbours;
  __asm__("vpermilps $0xb1, %1, %0" : "=x"(neighbours) : "x"(v));
  return v + neighbours;
}

INLINE vint dot_signed(vint sum, vint weights, int activations) {
  return pinned(sum + end_run(pair_products((vbytes)weights, (vbytes)splat_int(activations))));
}

#else
enum { SIGNED_OFFSET = 128 };

INLINE vint dot_levels(vint run, vint weights, int activations) {
  UNROLL for (int bit = 0; bit < 32; bit += 8) run += (weights >> bit & 255) * (int)(signed char)(activations >> bit);
  return run;
}

INLINE vint end_run(vint run) { return run; }

INLINE vint dot_signed(vint sum, vint weights, int activations) { return dot_levels(sum, weights, activations); }
#endif
