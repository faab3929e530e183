// Conformance of rope, the cache store and attention, with sequences mixed in one batch and pages out of order.
#include "tests/support/trial.h"

enum { SEQUENCES = 2, SEQUENCE_PAGES = 24, PAGES = SEQUENCES * SEQUENCE_PAGES, ROUNDS = 5 };

typedef struct {
  int heads, key_heads, key_size, value_size, pairs, window;
  squall_rope_pairing pairing;
  bool norm;
  bool projected; // the heads come from a matmul, which takes in rope and the store when it can
  squall_cache_type key_type, value_type;
} layer;

// The same cache takes ROUNDS batches, so the last attends over several blocks of every kernel, and is deep enough
// for a few rows to be split.
static void add_round(trial *t, layer l, int round, squall_attention_options options) {
  squall_graph *g = t->g;
  int32_t *positions, *places;
  squall_value *position_input = trial_integers(t, "positions", 1, &positions);
  options.places = trial_integers(t, "places", 2, &places);
  for (size_t row = 0, counts[SEQUENCES] = {(size_t)round * 65, (size_t)round * 10}; row < TRIAL_ROWS; row++) {
    const int sequence = row > 20 && row < 50 && row % 3 == 0;
    places[2 * row] = sequence;
    places[2 * row + 1] = (int32_t)counts[sequence]++;
    positions[row] = places[2 * row + 1] * 37;
  }

  const int64_t q = (int64_t)l.heads * l.key_size, k = (int64_t)l.key_heads * l.key_size,
                v = (int64_t)l.key_heads * l.value_size;
  squall_value *qkv = trial_floats(t, "x", l.projected ? 32 : q + k + v, 1.5F, NULL);
  if (l.projected) {
    squall_value *weights[] = {trial_matrix(t, "q", SQUALL_F16, q, 32), trial_matrix(t, "k", SQUALL_F16, k, 32),
                               trial_matrix(t, "v", SQUALL_F16, v, 32)};
    qkv = squall_add(g, "bias", squall_matmul_stacked(g, "qkv", qkv, weights, 3),
                     trial_vector(t, "biases", q + k + v, 0));
  }
  squall_value *qk = squall_slice(g, qkv, 0, q + k);
  if (l.norm)
    qk = squall_norm(g, "norm", qk,
                     SQUALL_NORM(.weight = trial_vector(t, "gain", q + k, 1), .group = l.key_size, .epsilon = 0.1F));
  if (l.pairs)
    qk = squall_output(g, squall_rope(g, "rope", qk,
                                      SQUALL_ROPE(.positions = position_input,
                                                  .frequencies = trial_vector(t, "frequencies", l.pairs, 0.5F),
                                                  .head_size = l.key_size, .pairing = l.pairing, .magnitude = 1.1F)));
  squall_output(g, squall_attention(g, "attention", squall_slice(g, qk, 0, q), squall_slice(g, qk, q, k),
                                    squall_slice(g, qkv, q + k, v), &options));
}

static void attend(squall_device *device, layer l) {
  trial t = trial_begin();
  if (l.projected) t.programs = NOT_FEW_ROWS;
  int32_t table[PAGES];
  for (int i = 0; i < PAGES; i++) table[i] = (PAGES - 1 + i * 7) % PAGES;
  const squall_attention_options options = {
      sizeof options,
      .cache =
          squall_cache(t.g, "cache",
                       SQUALL_CACHE(.pages = PAGES, .heads = l.key_heads, .key_size = l.key_size,
                                    .value_size = l.value_size, .key_type = l.key_type, .value_type = l.value_type)),
      .pages = squall_buffer(t.g, "pages",
                             SQUALL_BUFFER(.role = SQUALL_STATE, .type = SQUALL_I32, .rows = SEQUENCES,
                                           .columns = SEQUENCE_PAGES, .data = table)),
      .window = l.window,
  };
  for (int round = 0; round < ROUNDS; round++) {
    squall_graph_enter(t.g, (char[]){(char)('a' + round), '\0'});
    add_round(&t, l, round, options);
    squall_graph_leave(t.g);
  }
  // A key that rounds to the other of two halves moves a result by about 1e-8; and of two bytes, by far more.
  trial_end(&t, device, l.key_type == SQUALL_CACHE_Q8_0 ? 1e-4 : 1e-6);
}

static void grouped(squall_device *device) {
  attend(device, (layer){.heads = 6, .key_heads = 2, .key_size = 40, .value_size = 23, .pairs = 20, .norm = true});
}
ON_EVERY_VARIANT(grouped_attention, grouped)

static void windowed(squall_device *device) {
  attend(device, (layer){.heads = 2,
                         .key_heads = 2,
                         .key_size = 300,
                         .value_size = 136,
                         .pairs = 140,
                         .window = 70,
                         .pairing = SQUALL_ROPE_ADJACENT});
}
ON_EVERY_VARIANT(windowed_attention, windowed)

static void without_rope(squall_device *device) {
  attend(device, (layer){.heads = 7, .key_heads = 1, .key_size = 7, .value_size = 64, .window = 3});
}
ON_EVERY_VARIANT(attention_without_rope, without_rope)

static void projected_halves(squall_device *device) {
  attend(device, (layer){.heads = 8, .key_heads = 4, .key_size = 24, .value_size = 48, .pairs = 12, .projected = true});
}
ON_EVERY_VARIANT(projected_halves, projected_halves)

static void projected_adjacent(squall_device *device) {
  attend(device, (layer){.heads = 20,
                         .key_heads = 1,
                         .key_size = 32,
                         .value_size = 32,
                         .pairs = 16,
                         .projected = true,
                         .pairing = SQUALL_ROPE_ADJACENT});
}
ON_NATIVE_VARIANTS(projected_adjacent, projected_adjacent)
ON_OPENCL_VARIANTS(projected_adjacent, projected_adjacent, false)

static void projected_types(squall_device *device) {
  layer l = {.heads = 4, .key_heads = 2, .key_size = 32, .value_size = 64, .pairs = 16, .projected = true};
  l.key_type = l.value_type = SQUALL_CACHE_F32;
  attend(device, l);
  l.key_type = l.value_type = SQUALL_CACHE_Q8_0;
  attend(device, l);
}
ON_NATIVE_VARIANTS(projected_types, projected_types)
ON_OPENCL_VARIANTS(projected_types, projected_types, false)

// More threads than key heads split the cache, and values wider than a group's vectors take several groups.
static void wide_values(squall_device *device) {
  attend(device, (layer){.heads = 1, .key_heads = 1, .key_size = 16, .value_size = 600});
}
ON_NATIVE_VARIANTS(wide_values, wide_values)
ON_OPENCL_VARIANTS(wide_values, wide_values, false)
