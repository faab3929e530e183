// The encoders, by what their decoders give back.
#include "base/numbers.h"
#include "base/quantize.h"
#include "base/types.h"
#include "tests/support/check.h"

#include <math.h>

enum { COUNT = 64 * 256 };

static double round_trip_error(squall_type type, bool search, const float *values, size_t count) {
  static float decoded[COUNT];
  static char blocks[2 * COUNT];
  const size_t bytes = sq_type_bytes(type, (int64_t)count);
  memset(blocks, 0x55, sizeof blocks);
  if (search)
    sq_quantize(type, values, blocks + 1, count);
  else
    sq_type(type)->encode(values, blocks + 1, count);
  cr_assert_eq(blocks[1 + bytes], 0x55, "%s writes past its blocks", sq_type(type)->name);
  sq_type(type)->decode(blocks + 1, decoded, count);
  double error = 0, power = 0;
  for (size_t i = 0; i < count; i++) {
    error += (values[i] - decoded[i]) * (values[i] - decoded[i]);
    power += values[i] * values[i];
  }
  return power == 0 ? error : error / power;
}

// With the NMSE that ggml_quantize_chunk of llama.cpp's build 9222 leaves in the first test's values.
static const struct {
  squall_type type;
  double llama_cpp;
} searched[] = {{SQUALL_Q4_0, 8.815e-3}, {SQUALL_Q4_1, 6.529e-3}, {SQUALL_Q5_0, 2.215e-3}, {SQUALL_Q5_1, 1.514e-3},
                {SQUALL_Q4_K, 5.477e-3}, {SQUALL_Q5_K, 1.415e-3}, {SQUALL_Q6_K, 3.564e-4}};

Test(quantize, a_search_loses_less_than_llama_cpp) {
  static float values[COUNT];
  uint64_t seed = 1;
  for (int i = 0; i < COUNT; i++) values[i] = (i % 61 ? 0.02F : 0.06F) * sq_random_bell(&seed);
  for (size_t i = 0; i < SQ_COUNT(searched); i++) {
    const char *name = sq_type(searched[i].type)->name;
    const double best = round_trip_error(searched[i].type, true, values, COUNT);
    const double quick = round_trip_error(searched[i].type, false, values, COUNT);
    cr_log_info("%s: NMSE %.3e, quickly %.3e, llama.cpp %.3e", name, best, quick, searched[i].llama_cpp);
    cr_expect_lt(best, searched[i].llama_cpp, "%s", name);
    cr_expect_lt(quick, 1.3 * searched[i].llama_cpp, "%s", name);
  }
}

Test(quantize, flat_sparse_and_one_sided_blocks_survive) {
  float values[5][768] = {0}; // the first stays zero
  for (int i = 0; i < 768; i++) {
    values[1][i] = 0.25F;
    values[2][i] = -3;
    values[3][i] = i % 256 == 70 ? 100 : 0;
    values[4][i] = 1 + (float)(i % 7) / 7;
  }
  for (size_t i = 0; i < SQ_COUNT(searched); i++) {
    const sq_type_info *type = sq_type(searched[i].type);
    for (int search = 0; search <= 1; search++)
      for (size_t kind = 0; kind < SQ_COUNT(values); kind++)
        cr_expect_leq(round_trip_error(type->type, search, values[kind], 3 * (size_t)type->block_size),
                      kind == 0  ? 0
                      : kind < 4 ? 1e-5
                                 : 3e-3,
                      "%s, search %d, values %zu", type->name, search, kind);
  }
}
