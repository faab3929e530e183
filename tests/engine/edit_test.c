// Removing and shifting tokens, against a plain Qwen2 that masks tokens and keeps its keys unturned.
#include "tests/support/tiny.h"

#include <math.h>
#include <stdio.h>

enum { WIDTH = 64, HEADS = 4, KEY_HEADS = 2, SIZE = WIDTH / HEADS, KEYS = KEY_HEADS * SIZE, INNER = 96, MOST = 128 };
#define SETTINGS                                                                                                       \
  "embedding_length=64 feed_forward_length=96 attention.head_count=4 attention.head_count_kv=2 rope.freq_base=100.0 "  \
  "attention.layer_norm_rms_epsilon=1e-6"

typedef struct {
  tiny t;
  int count, positions[MOST];
  bool hidden[MOST];
  float keys[TINY_LAYERS][MOST][KEYS], values[TINY_LAYERS][MOST][KEYS];
} plain;

// NULL if there is none. A layer below 0 stands for the model's own tensors.
static const float *tensor(const plain *p, int layer, const char *stem, const char *ending) {
  char name[64];
  if (layer < 0)
    snprintf(name, sizeof name, "%s.%s", stem, ending);
  else
    snprintf(name, sizeof name, "blk.%d.%s.%s", layer, stem, ending);
  squall_tensor_info info = {sizeof info};
  return squall_model_find_tensor(p->t.model, name, &info) ? info.data : NULL;
}

static float dot(const float *a, const float *b, int size) {
  double sum = 0;
  for (int i = 0; i < size; i++) sum += (double)a[i] * b[i];
  return (float)sum;
}

static void add_map(const plain *p, int layer, const char *stem, const float *x, int inputs, float *y, int outputs) {
  const float *weight = tensor(p, layer, stem, "weight"), *bias = tensor(p, layer, stem, "bias");
  for (int o = 0; o < outputs; o++) y[o] += dot(weight + (ptrdiff_t)o * inputs, x, inputs) + (bias ? bias[o] : 0);
}

static void normalize(const plain *p, int layer, const char *stem, const float *x, float *y) {
  const float *weight = tensor(p, layer, stem, "weight");
  for (int i = 0; i < WIDTH; i++) y[i] = x[i] / sqrtf(dot(x, x, WIDTH) / WIDTH + 1e-6F) * weight[i];
}

static double score(const float *query, const float *key, int distance) {
  enum { PAIRS = SIZE / 2 };
  double sum = 0;
  for (int i = 0; i < PAIRS; i++) {
    const double angle = distance * pow(100, -(double)i / PAIRS);
    sum += (query[i] * cos(angle) - query[i + PAIRS] * sin(angle)) * key[i] +
           (query[i] * sin(angle) + query[i + PAIRS] * cos(angle)) * key[i + PAIRS];
  }
  return sum / sqrt(SIZE);
}

static void attend(const plain *p, int layer, const float *query, int key_column, float *result) {
  double total = 0;
  for (int j = 0; j <= p->count; j++) {
    if (p->hidden[j]) continue;
    const double weight = exp(score(query, p->keys[layer][j] + key_column, p->positions[p->count] - p->positions[j]));
    total += weight;
    for (int i = 0; i < SIZE; i++) result[i] += (float)(weight * p->values[layer][j][key_column + i]);
  }
  for (int i = 0; i < SIZE; i++) result[i] /= (float)total;
}

static void run_plainly(plain *p, float *logits) {
  float x[WIDTH], h[WIDTH];
  p->positions[p->count] = p->count ? p->positions[p->count - 1] + 1 : 0;
  memcpy(x, tensor(p, -1, "token_embd", "weight") + (ptrdiff_t)tiny_tokens()[p->count] * WIDTH, sizeof x);
  for (int layer = 0; layer < TINY_LAYERS; layer++) {
    float queries[WIDTH] = {0}, attended[WIDTH] = {0}, gate[INNER] = {0}, up[INNER] = {0};
    normalize(p, layer, "attn_norm", x, h);
    add_map(p, layer, "attn_q", h, WIDTH, queries, WIDTH);
    add_map(p, layer, "attn_k", h, WIDTH, p->keys[layer][p->count], KEYS);
    add_map(p, layer, "attn_v", h, WIDTH, p->values[layer][p->count], KEYS);
    for (int at = 0; at < WIDTH; at += SIZE)
      attend(p, layer, queries + at, at / SIZE / (HEADS / KEY_HEADS) * SIZE, attended + at);
    add_map(p, layer, "attn_output", attended, WIDTH, x, WIDTH);
    normalize(p, layer, "ffn_norm", x, h);
    add_map(p, layer, "ffn_gate", h, WIDTH, gate, INNER);
    add_map(p, layer, "ffn_up", h, WIDTH, up, INNER);
    for (int i = 0; i < INNER; i++) up[i] *= gate[i] / (1 + expf(-gate[i]));
    add_map(p, layer, "ffn_down", up, INNER, x, WIDTH);
  }
  normalize(p, -1, "output_norm", x, h);
  memset(logits, 0, TINY_VOCABULARY * sizeof *logits);
  add_map(p, -1, "output", h, WIDTH, logits, TINY_VOCABULARY);
  p->count++;
}

static void go_on(plain *p, size_t count, double tolerance, const char *after) {
  float expected[TINY_VOCABULARY], actual[TINY_VOCABULARY];
  tiny_run(&p->t, (size_t)p->count, count, actual);
  for (size_t i = 0; i < count; i++) run_plainly(p, expected);
  const double error = nmse(expected, actual, TINY_VOCABULARY);
  cr_assert_lt(error, tolerance, "after %s, the error is %g", after, error);
}

static void edit_with(squall_device *device, squall_cache_type type, double tolerance) {
  plain *p = calloc(1, sizeof *p);
  cr_assert(p);
  p->t = tiny_load(tiny_file("qwen2", "f32", SETTINGS), device,
                   SQUALL_CONTEXT_OPTIONS(.max_sequences = 2, .key_type = type, .value_type = type));
  go_on(p, 70, tolerance, "the prompt");
  tiny fork = p->t;
  assert_ok(squall_sequence_fork(p->t.sequence, &fork.sequence));

  assert_ok(squall_sequence_remove(p->t.sequence, 9, 27));
  for (int i = 9; i < 36; i++) p->hidden[i] = true;
  go_on(p, 5, tolerance, "a removal");
  assert_ok(squall_sequence_shift(p->t.sequence, 9, -27));
  for (int i = 36; i < p->count; i++) p->positions[i] -= 27;
  go_on(p, 1, tolerance, "a shift back");
  assert_ok(squall_sequence_shift(p->t.sequence, 20, 11));
  for (int i = 47; i < p->count; i++) p->positions[i] += 11;
  go_on(p, 20, tolerance, "a shift ahead");

  *p = (plain){fork};
  float logits[TINY_VOCABULARY];
  while (p->count < 70) run_plainly(p, logits);
  go_on(p, 2, tolerance, "changes to a fork");
  tiny_free(&p->t);
  free(p);
}

static void edit(squall_device *device) {
  edit_with(device, SQUALL_CACHE_F32, 1e-9);
  edit_with(device, SQUALL_CACHE_F16, 1e-5);
}
VARIANT(edits, cpu, edit, false, .id = "cpu", .threads = 1)
ON_OPENCL_VARIANTS(edits, edit, true)
