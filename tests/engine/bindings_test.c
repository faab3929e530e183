// The small functions that a language binding wraps.
#include "tests/support/program.h"
#include "tests/support/tiny.h"

#include <math.h>
#include <stdio.h>

Test(bindings, floats_go_into_each_type_and_come_back) {
  enum { COUNT = 512 };
  float values[COUNT], blocks[COUNT], back[COUNT];
  for (int i = 0; i < COUNT; i++) values[i] = 1.5F * sinf((float)i); // MXFP4 clips from 1.5 to 2
  squall_type_info info = {sizeof info};
  int written = 0;
  for (squall_type type = 0; type <= SQUALL_MXFP4; type++) {
    if (!squall_type_describe(type, &info) || !info.quantizes) continue;
    assert_ok(squall_quantize(type, values, COUNT, blocks));
    assert_ok(squall_dequantize(type, blocks, COUNT, back));
    cr_assert_lt(nmse(values, back, COUNT), 0.03, "%s", info.name);
    written++;
  }
  cr_assert_geq(written, 11);
  cr_assert(squall_type_describe(SQUALL_Q4_0, &info) && info.block_size == 32 && info.block_bytes == 18);
  cr_assert(!squall_type_describe((squall_type)1000, &info));
  assert_fails(squall_quantize(SQUALL_Q4_0, values, 33, blocks), SQUALL_INVALID_ARGUMENT, "not whole blocks");
  assert_fails(squall_quantize(SQUALL_IQ1_S, values, COUNT, blocks), SQUALL_UNSUPPORTED, "cannot write");
  values[7] = NAN;
  assert_fails(squall_quantize(SQUALL_Q8_0, values, COUNT, blocks), SQUALL_INVALID_ARGUMENT, "value 7");
}

Test(bindings, tokens_are_found_by_spelling_and_by_role) {
  squall_model *model;
  squall_tokenizer *tokenizer;
  char *spelling;
  assert_ok(squall_model_open(tiny_file("qwen2", "f32", NULL), NULL, &model));
  assert_ok(squall_tokenizer_create(model, &tokenizer));
  const squall_token end = squall_special_token(tokenizer, SQUALL_TOKEN_EOS);
  assert_ok(squall_token_bytes(tokenizer, end, &spelling, &(size_t){0}));
  cr_assert(end >= 0 && squall_find_token(tokenizer, spelling) == end);
  cr_assert(squall_token_is_control(tokenizer, end) && !squall_token_is_control(tokenizer, 100));
  cr_assert_eq(squall_find_token(tokenizer, "<|no such token|>"), -1);
  squall_free(spelling);
  squall_tokenizer_free(tokenizer);
  squall_model_free(model);
}

Test(bindings, the_features_in_use_are_the_processors) {
  const char *facts = contents_of("/proc/cpuinfo", NULL), *rest = squall_cpu_features();
  if (strstr(facts, " avx2")) assert_holds(rest, "avx2");
  char feature[32];
  for (int size; sscanf(rest, "%31s%n", feature, &size) == 1; rest += size) assert_holds(facts, feature);
}
