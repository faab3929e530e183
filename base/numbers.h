// Integer arithmetic on sizes, seeded random numbers and a clock.
#ifndef SQ_BASE_NUMBERS_H
#define SQ_BASE_NUMBERS_H

#include <stdint.h>
#include <time.h>

static inline int64_t sq_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t sq_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t sq_divide_up(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }
static inline int64_t sq_round_up(int64_t value, int64_t unit) { return sq_divide_up(value, unit) * unit; }

// SplitMix64. Any value is a good seed, and a seed gives the same numbers on every machine.
static inline uint64_t sq_random_bits(uint64_t *state) {
  uint64_t bits = *state += 0x9e3779b97f4a7c15U;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31;
}

// Uniform in [0, 1).
static inline double sq_random_uniform(uint64_t *state) { return (double)(sq_random_bits(state) >> 11) * 0x1p-53; }

// Bell-shaped with mean 0 and variance 1: a sum of four uniform numbers, which needs no libm and so repeats exactly.
static inline float sq_random_bell(uint64_t *state) {
  const uint64_t bits = sq_random_bits(state);
  const int sum = (int)((bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48));
  return (float)(sum - 2 * 0xffff) * (1.7320508F / 65536);
}

// Seconds since some fixed moment.
static inline double sq_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
