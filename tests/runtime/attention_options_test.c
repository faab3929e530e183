// Every pair of attention's options, in each attention kernel.
#include "runtime/executor.h"
#include "tests/support/trial.h"

#include <math.h>

enum {
  SCALE,
  BIDIRECTIONAL,
  WINDOW,
  CHUNKS,
  MASK,
  HEAD_BIAS,
  ALIBI,
  SOFT_CAP,
  SINKS,
  UNEVEN,
  SHARED,
  LATENT,
  STARTS,
  DISTANCE,
  OPTIONS
};
enum { ROWS = 21, DEPTH = 290, PAGES = 21, HEADS = 6, KEY_HEADS = 2, BIAS_TOKENS = DEPTH + 15 };

static squall_value *table_of(trial *t, const char *name, squall_type type, int64_t rows, int64_t columns,
                              const void *data) {
  return squall_buffer(
      t->g, name, SQUALL_BUFFER(.role = SQUALL_INPUT, .type = type, .rows = rows, .columns = columns, .data = data));
}

// Hides a third of the tokens, and from row 2, all.
static squall_value *add_bias(trial *t, int64_t heads) {
  float *data;
  squall_value *bias = trial_floats(t, "bias", heads * BIAS_TOKENS, 1, &data);
  for (int64_t i = 0; i < ROWS * heads * BIAS_TOKENS; i++)
    if (data[i] < -0.5F || i / heads / BIAS_TOKENS == 2) data[i] = -INFINITY;
  return bias;
}

// Fills the cache with the first DEPTH tokens of sequence 0, in a task of its own.
static void add_history(trial *t, squall_attention_options o, int64_t keys, int64_t values) {
  int32_t *places = SQ_NEW(&t->arena, int32_t, (size_t)2 * DEPTH);
  for (int i = 0; i < DEPTH; i++) places[2 * i + 1] = i;
  squall_value *past = table_of(t, "past", SQUALL_F32, DEPTH, keys + values,
                                trial_matrix(t, "numbers", SQUALL_F32, DEPTH * (keys + values), 1)->buffer->data);
  o.places = table_of(t, "past_places", SQUALL_I32, DEPTH, 2, places);
  o.window = 1;
  squall_value *k = squall_slice(t->g, past, 0, keys);
  squall_attention(t->g, "history", k, k, values ? squall_slice(t->g, past, keys, values) : NULL, &o);
}

// The rows go on from the history, but for the last few, which start another sequence.
static void attend(squall_device *device, unsigned options) {
#define HAS(option) (options >> (option)&1)
  trial t = trial_begin_with(ROWS);
  const int32_t key_size = HAS(LATENT) && !HAS(UNEVEN) ? 32 : 21, value_size = HAS(UNEVEN)   ? 10
                                                                               : HAS(LATENT) ? 24
                                                                                             : key_size;
  const int64_t q = (int64_t)HEADS * key_size, k = (int64_t)KEY_HEADS * key_size,
                v = HAS(LATENT) ? 0 : (int64_t)KEY_HEADS * value_size;
  int32_t table[2][PAGES - 1] = {{0}, {0}}, *places, *lengths, *reaches;
  for (int i = 0; i < PAGES - 1; i++) table[0][i] = PAGES - 1 - i;
  squall_attention_options o = {sizeof o,
                                .cache =
                                    squall_cache(t.g, "cache",
                                                 SQUALL_CACHE(.pages = PAGES, .heads = KEY_HEADS, .key_size = key_size,
                                                              .value_size = value_size, .latent = HAS(LATENT))),
                                .pages = table_of(&t, "pages", SQUALL_I32, 2, PAGES - 1, table)};
  add_history(&t, o, k, v);

  o.places = trial_integers(&t, "places", 2, &places);
  squall_value *length_input = trial_integers(&t, "lengths", 1, &lengths);
  squall_value *reach_input = trial_integers(&t, "reaches", 2, &reaches);
  for (size_t row = 0; row < ROWS; row++) {
    const bool other = row >= ROWS - 3;
    places[2 * row] = other;
    places[2 * row + 1] = (int32_t)(other ? row - (ROWS - 3) : DEPTH + row);
    lengths[row] = other ? 3 : DEPTH + ROWS - 3;
    reaches[2 * row] = other ? 1 : (int32_t)(row * 37 % DEPTH);
    reaches[2 * row + 1] = HAS(BIDIRECTIONAL) ? lengths[row] : places[2 * row + 1] + 1;
  }
  o.scale = HAS(SCALE) ? 0.7F : 0;
  o.lengths = HAS(STARTS) ? reach_input : HAS(BIDIRECTIONAL) ? length_input : NULL;
  o.window = HAS(WINDOW) ? (HAS(BIDIRECTIONAL) ? 7 : 270) : HAS(CHUNKS) ? 100 : 0;
  o.chunked = HAS(CHUNKS);
  o.bias = HAS(MASK) || HAS(HEAD_BIAS) || HAS(DISTANCE) ? add_bias(&t, HAS(HEAD_BIAS) ? HEADS : 1) : NULL;
  o.bias_by_head = HAS(HEAD_BIAS);
  o.bias_by_distance = HAS(DISTANCE);
  o.slopes = HAS(ALIBI) ? squall_scale(t.g, "slopes", trial_vector(&t, "steepness", HEADS, 1), 0.05F) : NULL;
  o.soft_cap = HAS(SOFT_CAP) ? 1.5F : 0;
  o.sinks = HAS(SINKS) ? trial_vector(&t, "sinks", HEADS, 4) : NULL;

  squall_value *qkv = trial_floats(&t, "qkv", 2 * q + k + v, 1.5F, NULL);
  squall_value *result =
      squall_attention(t.g, "attention", squall_slice(t.g, qkv, 0, q), squall_slice(t.g, qkv, 2 * q, k),
                       v ? squall_slice(t.g, qkv, 2 * q + k, v) : NULL, &o);
  if (HAS(SHARED)) result = squall_attention(t.g, "later", squall_slice(t.g, qkv, q, q), NULL, NULL, &o);
  // A row that sees nothing is zeros, against which no error is relative.
  squall_output(t.g,
                squall_add(t.g, "raised", result,
                           squall_scale(t.g, "floor", trial_vector(&t, "ones", squall_columns(result), 1), 0.01F)));
  trial_end(&t, device, 1e-9);
}

// Baking options in takes a program for each set, so those builds get a few large sets that hold every pair between
// them.
static void in_pairs(squall_device *device) {
  const unsigned all = (1U << OPTIONS) - 1, apart = 1U << CHUNKS | 1U << HEAD_BIAS | 1U << DISTANCE | 1U << STARTS;
  const unsigned sets[] = {all, all & ~apart, all & ~(1U << CHUNKS | 1U << LATENT),
                           all & ~(1U << HEAD_BIAS | 1U << UNEVEN)};
  for (size_t i = 0; i < SQ_COUNT(sets); i++) attend(device, sets[i]);
  if (device->target.specialize == SQUALL_ON || (device->target.gpu_shape && !testing_fully())) return;
  for (int one = 0; one < OPTIONS; one++)
    for (int other = one; other < OPTIONS; other++) attend(device, 1U << one | 1U << other);
}
ON_EVERY_VARIANT(attention_options, in_pairs)

static void plainly(squall_device *device) {
  device->target.plain_attention = true;
  in_pairs(device);
}
VARIANT(plain_attention, native, plainly, false, .id = "cpu")
ON_OPENCL_VARIANTS(plain_attention, plainly, false)
