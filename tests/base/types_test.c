// The types and their codecs, against the `gguf` package.
#include "base/blocks_scalar.h"
#include "base/numbers.h"
#include "models/checkpoint.h"
#include "tests/support/check.h"
#include "tests/support/sample.h"

#include <math.h>

enum { COUNT = 512 };

static sq_checkpoint *sample, *random_bytes;

static void open_sample(void) {
  assert_ok(sq_checkpoint_open(SAMPLE_GGUF, &sample));
  assert_ok(sq_checkpoint_open(BLOCKS_GGUF, &random_bytes));
}

static void close_sample(void) {
  sq_checkpoint_free(sample);
  sq_checkpoint_free(random_bytes);
}
TestSuite(types, .init = open_sample, .fini = close_sample);

static const sq_tensor *sample_tensor(const char *type, const char *suffix) {
  const sq_tensor *tensor = sq_checkpoint_tensor(sample, sq_arena_format(&sample->arena, "%s%s", type, suffix));
  cr_assert(tensor, "%s%s", type, suffix);
  return tensor;
}

static int64_t sample_fact(const char *key, size_t index) {
  return sq_metadata_find(&sample->metadata, key)->integers[index];
}

Test(types, the_table_is_that_of_gguf) {
  const sq_meta *names = sq_metadata_find(&sample->metadata, "types.names");
  for (size_t i = 0; i < names->count; i++) {
    const sq_type_info *type = sq_type((uint32_t)sample_fact("types.numbers", i));
    cr_assert(type && sq_span_is(names->strings[i], type->name) && sq_type_named(type->name) == type);
    cr_assert_eq(type->block_size, sample_fact("types.block_sizes", i), "%s", type->name);
    cr_assert_eq(type->block_bytes, sample_fact("types.block_bytes", i), "%s", type->name);
  }
  cr_assert(sq_type_at(names->count - 1) && !sq_type_at(names->count));
  cr_assert(sq_type_named("q6_k") == sq_type(SQUALL_Q6_K) && !sq_type_named("q4") && !sq_type(4));
}

Test(types, decoders_equal_gguf_bit_for_bit_at_any_alignment) {
  int count = 0;
  const sq_type_info *type;
  for (size_t i = 0; (type = sq_type_at(i)); i++) {
    if (!type->decode || type->type == SQUALL_F32) continue;
    const sq_checkpoint *file = type->block_size > 1 ? random_bytes : sample;
    const sq_tensor *blocks = sq_checkpoint_tensor(file, type->name);
    const sq_tensor *decoded = sq_checkpoint_tensor(file, sq_arena_format(&sample->arena, "%s.decoded", type->name));
    cr_assert(blocks && decoded, "%s has no sample", type->name);
    _Alignas(4) char shifted[1 + 2 * COUNT];
    float values[COUNT];
    type->decode(memcpy(shifted + 1, blocks->data, blocks->bytes), values, COUNT);
    cr_expect_arr_eq(values, decoded->data, sizeof values, "%s", type->name);
    count++;
  }
  cr_assert_eq(count, 24);
}

Test(types, random_blocks_have_the_deviation_that_was_asked_for) {
  enum { MANY = 32 * 256 };
  static float blocks[MANY], values[MANY];
  const sq_type_info *type;
  for (size_t t = 0; (type = sq_type_at(t)); t++) {
    if (!type->decode) continue;
    uint64_t state = 1;
    sq_random_blocks(type->type, 0.02F, &state, blocks, MANY);
    type->decode(blocks, values, MANY);
    double sum = 0, squares = 0;
    for (int i = 0; i < MANY; i++) sum += values[i], squares += values[i] * values[i];
    const double mean = sum / MANY, deviation = sqrt(squares / MANY);
    cr_expect(fabs(mean) < 0.002 && fabs(deviation - 0.02) < 0.001, "%s: %g and %g", type->name, mean, deviation);
  }
}

// The kernels choose from `top` how long they may sum in 16 bits.
Test(types, levels_reach_their_top_and_never_pass_it) {
#define NUMBER(name, ...) SQUALL_##name,
  static const int numbers[] = {SQ_FORMATS(NUMBER)};
  uint64_t state = 1, block[32];
  for (size_t t = 0; t < SQ_COUNT(numbers); t++) {
    const sq_block_format format = sq_format_of(numbers[t]);
    int64_t top = 0;
    for (unsigned line = 0; line < 4096; line++) {
      for (size_t i = 0; i < SQ_COUNT(block); i++) block[i] = sq_random_bits(&state);
      const sq_word levels = sq_levels(numbers[t], (sq_block)block, line / 8 % (unsigned)format.chunks, line % 8);
      for (int bit = 0; bit < 32; bit += 8) top = sq_max(top, levels >> bit & 255);
    }
    cr_expect(format.top == 255 ? top > 127 : top == format.top, "%s", sq_type((uint32_t)numbers[t])->name);
  }
}

Test(types, mxfp4_is_encoded_as_gguf_does) {
  const sq_tensor *wanted = sq_checkpoint_tensor(random_bytes, "MXFP4.encoded");
  char blocks[COUNT];
  sq_type(SQUALL_MXFP4)->encode(sample_tensor("values", "")->data, blocks, COUNT);
  cr_assert_arr_eq(blocks, wanted->data, wanted->bytes);
}

Test(types, encoders_equal_gguf_byte_for_byte) {
  static const char *const names[] = {"F16", "BF16", "Q8_0", "Q4_0"};
  for (size_t i = 0; i < SQ_COUNT(names); i++) {
    const sq_tensor *wanted = sample_tensor(names[i], "");
    _Alignas(4) char shifted[1 + 2 * COUNT];
    sq_type(wanted->type)->encode(sample_tensor("values", "")->data, shifted + 1, COUNT);
    cr_assert_arr_eq(shifted + 1, wanted->data, wanted->bytes, "%s", names[i]);
  }
}

Test(types, q6_k_keeps_six_bits_of_precision) {
  enum { MANY = 64 * 256 };
  static float values[MANY], decoded[MANY];
  static sq_block_q6_k blocks[MANY / 256];
  uint64_t seed = 1;
  for (int i = 256; i < MANY; i++) values[i] = 0.02F * sq_random_bell(&seed); // the first block is zeros
  sq_type(SQUALL_Q6_K)->encode(values, blocks, MANY);
  sq_type(SQUALL_Q6_K)->decode(blocks, decoded, MANY);
  double error = 0, power = 0;
  for (int i = 0; i < MANY; i++) {
    error += (values[i] - decoded[i]) * (values[i] - decoded[i]);
    power += values[i] * values[i];
  }
  // The largest of 16 values is near 2 sigma, so a step is near sigma / 16, and rounding costs step^2 / 12.
  cr_assert_lt(error / power, 4e-4, "%g", error / power);
}

Test(types, encoding_does_not_hide_a_value_that_is_not_finite) {
  for (size_t i = 0; sq_type_at(i); i++) {
    const sq_type_info *type = sq_type_at(i);
    for (int is_nan = 0; is_nan <= 1 && type->encode; is_nan++) {
      float values[256] = {1, 2, is_nan ? NAN : INFINITY, 1e-42F}, blocks[256];
      type->encode(values, blocks, 256);
      type->decode(blocks, values, 256);
      cr_assert(!isfinite(values[2]), "%s", type->name);
    }
  }
}

Test(types, every_half_survives_and_midpoints_round_to_even) {
  int wrong = 0;
  for (uint16_t half = 0; half < 0x7c00; half++) {
    const float value = sq_half_to_float(half), next = half == 0x7bff ? 65536 : sq_half_to_float(half + 1);
    const float middle = (value + next) / 2;
    wrong += sq_float_to_half(value) != half || sq_float_to_half(-value) != (half | 0x8000);
    wrong += sq_float_to_half(middle) != half + (half & 1);
    wrong += sq_float_to_half(nextafterf(middle, 0)) != half || sq_float_to_half(nextafterf(middle, next)) != half + 1;
  }
  cr_assert_eq(wrong, 0);
}
