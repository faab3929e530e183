// Pooling, packing and limits of embeddings. The states themselves are among the planners' cases.
#include "tests/support/tiny.h"

#include <math.h>

enum { INPUTS = 40, WIDEST = 128 };

static squall_input input_at(size_t i) { return (squall_input){.tokens = tiny_tokens() + i, .size = 1 + i * 7 % 33}; }

static squall_embedder *embedder_of(const squall_model *model, squall_device *device, squall_pooling pooling) {
  squall_embedder *embedder;
  assert_ok(squall_embedder_create(
      model, NULL, device, SQUALL_EMBEDDER_OPTIONS(.pooling = pooling, .batch_size = 50, .max_tokens = 64), &embedder));
  return embedder;
}

static void pool_alone(squall_embedder *by_token, squall_input input, squall_pooling pooling, float *pooled) {
  squall_embeddings states = {sizeof states};
  assert_ok(squall_embed(by_token, &input, 1, NULL, &states));
  double squares = 0;
  for (size_t c = 0; c < states.columns; c++) {
    pooled[c] = states.values[(pooling == SQUALL_POOLING_LAST ? states.rows - 1 : 0) * states.columns + c];
    for (size_t row = 1; pooling == SQUALL_POOLING_MEAN && row < states.rows; row++)
      pooled[c] += states.values[row * states.columns + c];
    squares += (double)pooled[c] * pooled[c];
  }
  for (size_t c = 0; c < states.columns; c++) pooled[c] /= (float)sqrt(squares);
}

static void pack(squall_device *device) {
  static const char *const architectures[] = {"bert", "qwen3", "qwen35"};
  squall_input inputs[INPUTS];
  for (size_t i = 0; i < INPUTS; i++) inputs[i] = input_at(i);
  for (size_t a = 0; a < SQ_COUNT(architectures); a++) {
    squall_model *model;
    assert_ok(squall_model_open(tiny_file(architectures[a], "f32", NULL), NULL, &model));
    squall_embedder *by_token = embedder_of(model, device, SQUALL_POOLING_NONE);
    for (squall_pooling pooling = SQUALL_POOLING_MEAN; pooling <= SQUALL_POOLING_LAST; pooling++) {
      squall_embedder *embedder = embedder_of(model, device, pooling);
      squall_embeddings all = {sizeof all};
      assert_ok(squall_embed(embedder, inputs, INPUTS, NULL, &all));
      cr_assert(all.rows == INPUTS && all.columns <= WIDEST);
      for (size_t i = 0; i < INPUTS; i++) {
        float expected[WIDEST];
        pool_alone(by_token, inputs[i], pooling, expected);
        cr_assert_lt(nmse(expected, all.values + i * all.columns, all.columns), 1e-5, "%s, pooling %d, input %zu",
                     architectures[a], pooling, i);
      }
      squall_embedder_free(embedder);
    }
    squall_embedder_free(by_token);
    squall_model_free(model);
  }
}
VARIANT(embeddings, cpu, pack, false, .id = "cpu", .threads = 1)
ON_OPENCL_VARIANTS(embeddings, pack, false)
