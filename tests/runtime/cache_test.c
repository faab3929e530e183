// The cache as the host sees it: pages that move to and from a device, in every type.
#include "runtime/executor.h"
#include "tests/support/trial.h"

enum { PAGES = 5, TOKENS = PAGES * SQUALL_PAGE_TOKENS, HEADS = 2, KEY = 96, VALUE = 64 };
enum { KEYS = HEADS * KEY, WIDTH = KEYS + HEADS * VALUE };

typedef struct {
  trial t;
  squall_plan *plan;
  squall_value *cache, *result;
  const float *x; // [token][keys, values]
  size_t bytes, page_bytes;
} layer;

static squall_value *input(squall_graph *g, const char *name, squall_type type, int rows, int columns,
                           const void *data) {
  return squall_buffer(
      g, name, SQUALL_BUFFER(.role = SQUALL_INPUT, .type = type, .rows = rows, .columns = columns, .data = data));
}

// Attends to a whole cache, after storing it if `stores`. The keys are the queries too.
static layer plan_layer(squall_device *device, squall_cache_options shape, bool stores) {
  layer l = {trial_begin_with(TOKENS)};
  squall_graph *g = l.t.g;
  int32_t places[TOKENS][2] = {{0}}, table[PAGES];
  for (int i = 0; i < TOKENS; i++) places[i][1] = i, table[i / SQUALL_PAGE_TOKENS] = i / SQUALL_PAGE_TOKENS;
  l.x = trial_matrix(&l.t, "numbers", SQUALL_F32, (int64_t)TOKENS * WIDTH, 1)->buffer->data;
  squall_value *x = input(g, "x", SQUALL_F32, TOKENS, WIDTH, l.x);
  squall_value *keys = squall_slice(g, x, 0, KEYS), *values = squall_slice(g, x, KEYS, WIDTH - KEYS);
  l.cache = squall_cache(g, "cache", &shape);
  l.result = squall_attention(g, "attention", keys, stores ? keys : NULL, stores && !shape.latent ? values : NULL,
                              SQUALL_ATTENTION(.cache = l.cache, .scale = 0.02F,
                                               .places = input(g, "places", SQUALL_I32, TOKENS, 2, places),
                                               .pages = input(g, "pages", SQUALL_I32, 1, PAGES, table)));
  squall_output(g, l.result);
  assert_ok(squall_plan_create(g, device, NULL, &l.plan));
  l.bytes = sq_buffer_bytes(l.cache->buffer, TOKENS), l.page_bytes = l.bytes / PAGES;
  return l;
}

static void free_layer(layer *l) {
  squall_plan_free(l->plan);
  squall_graph_free(l->t.g);
  sq_arena_free(&l->t.arena);
}

static float *result_of(layer *l) {
  float *result = SQ_NEW(&l->t.arena, float, (size_t)TOKENS *HEADS *VALUE);
  assert_ok(squall_plan_run(l->plan));
  assert_ok(squall_plan_read(l->plan, l->result, 0, result, sizeof(float) * TOKENS * HEADS * VALUE));
  return result;
}

// What the file codecs make of the layer's keys and values.
static uint8_t *encoded(layer *l) {
  const squall_cache_options *shape = &l->cache->buffer->cache;
  uint8_t *bytes = SQ_NEW(&l->t.arena, uint8_t, l->bytes), *to = bytes;
  for (const float *row = l->x; row < l->x + (size_t)TOKENS * WIDTH; row += WIDTH) {
    for (size_t head = 0; head < HEADS; head++, to += sq_head_bytes(shape)) {
      sq_type(sq_key_type(shape))->encode(row + head * KEY, to, KEY);
      if (!shape->latent)
        sq_type(sq_value_type(shape))->encode(row + KEYS + head * VALUE, to + sq_key_bytes(shape), VALUE);
    }
  }
  return bytes;
}

// The device stores what the codecs do, and attends to pages from the host as the reference does to its own.
static void move_pages(squall_device *device, squall_cache_type keys, squall_cache_type values, bool latent) {
  const squall_cache_options shape = {sizeof shape, PAGES, HEADS, KEY, VALUE, latent, keys, values};
  squall_device *reference = open_device(SQUALL_DEVICE_OPTIONS(.id = "reference"));
  layer storing = plan_layer(device, shape, true), reading = plan_layer(device, shape, false),
        truth = plan_layer(reference, shape, true);
  const float *expected = result_of(&truth), *stored = result_of(&storing);
  uint8_t *wanted = encoded(&truth), *pages = SQ_NEW(&truth.t.arena, uint8_t, truth.bytes);
  for (const layer *const *l = (const layer *[]){&truth, &storing, NULL}; *l; l++) {
    assert_ok(squall_plan_read((*l)->plan, (*l)->cache, 0, pages, truth.bytes));
    cr_assert(memcmp(pages, wanted, truth.bytes) == 0, "types %d and %d are stored wrongly", keys, values);
  }
  const size_t first = truth.page_bytes;
  assert_ok(squall_plan_write(reading.plan, reading.cache, first, wanted + first, truth.bytes - first));
  assert_ok(squall_plan_write(reading.plan, reading.cache, 0, wanted, first));
  for (const float *const *actual = (const float *[]){stored, result_of(&reading), NULL}; *actual; actual++) {
    const double error = nmse(expected, *actual, (size_t)TOKENS * HEADS * VALUE);
    cr_assert(error < 1e-10, "types %d and %d have an NMSE of %g", keys, values, error);
  }
  free_layer(&storing), free_layer(&reading), free_layer(&truth);
  squall_device_free(reference);
}

// Each pair of types takes programs of its own, so OpenCL usually gets just one.
static void each_type(squall_device *device) {
  const bool all = testing_fully() || strcmp(device->info.id, "cpu") == 0;
  if (!all) move_pages(device, SQUALL_CACHE_Q4_0, SQUALL_CACHE_Q8_0, false);
  for (squall_cache_type type = 0; all && type <= SQUALL_CACHE_Q4_0; type++) {
    move_pages(device, type, (type + 3) % 4, false);
    move_pages(device, type, 0, true);
  }
}
ON_EVERY_VARIANT(cache_types, each_type)

static void plainly(squall_device *device) {
  device->target.plain_attention = true;
  each_type(device);
}
VARIANT(cache_types_plain, native, plainly, false, .id = "cpu")
ON_OPENCL_VARIANTS(cache_types_plain, plainly, false)

static void in_pieces(squall_device *device) {
  device->target.largest_buffer = 3 * sizeof(float) * SQUALL_PAGE_TOKENS * WIDTH;
  move_pages(device, SQUALL_CACHE_F32, SQUALL_CACHE_F32, false);
}
VARIANT(cache_pieces, native, in_pieces, false, .id = "cpu")

Test(cache, moves_only_in_whole_pages) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  layer l =
      plan_layer(device, *SQUALL_CACHE(.pages = PAGES, .heads = HEADS, .key_size = KEY, .value_size = VALUE), true);
  uint8_t *bytes = encoded(&l);
  assert_fails(squall_plan_read(l.plan, l.cache, 0, bytes, l.page_bytes / 2), SQUALL_INVALID_ARGUMENT, "whole pages");
  assert_fails(squall_plan_write(l.plan, l.cache, 2, bytes, l.page_bytes), SQUALL_INVALID_ARGUMENT, "whole pages");
  assert_fails(squall_plan_write(l.plan, l.cache, l.bytes, bytes, l.page_bytes), SQUALL_INVALID_ARGUMENT, "within");
  free_layer(&l);
  squall_device_free(device);
}

Test(cache, refuses_heads_that_are_not_whole_blocks) {
  squall_graph *g;
  assert_ok(squall_graph_create(&g));
  squall_cache(g, "cache",
               SQUALL_CACHE(.pages = 1, .heads = 2, .key_size = 64, .value_size = 80, .value_type = SQUALL_CACHE_Q8_0));
  assert_fails(squall_graph_check(g), SQUALL_UNSUPPORTED, "values of 80 cannot be cached as Q8_0");
  squall_graph_free(g);
}
