// The built-in kernels under Oclgrind, an OpenCL simulator that reports races, accesses out of bounds and misuse of the
// API. It is slow, so the cases are the smallest that reach each path.
#include "base/file.h"
#include "base/types.h"
#include "runtime/executor.h"
#include "tests/runtime/recurrent_trials.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OCLGRIND_DRIVER "/usr/lib/oclgrind/liboclgrind-rt-icd.so"

enum { PROMPT_ROWS = 9 }; // the fewest that take the matrix-matrix kernel

static squall_device *open_oclgrind(const char *kernels) {
  if (access(OCLGRIND_DRIVER, R_OK) != 0) cr_skip_test("Oclgrind is not installed");
  // The `oclgrind` command cannot catch a library that is opened by name, so it is the only driver instead.
  scratch_file("vendors/oclgrind.icd", OCLGRIND_DRIVER, strlen(OCLGRIND_DRIVER));
  setenv("OCL_ICD_VENDORS", scratch_path("vendors"), 1);
  setenv("OCLGRIND_LOG", scratch_path("log"), 1);
  setenv("OCLGRIND_MAX_ERRORS", "3", 1);
  setenv("OCLGRIND_DATA_RACES", "1", 1);
  setenv("OCLGRIND_CHECK_API", "1", 1);
  // Only an emulation, which passes a wave's operands through local memory, may take more than every GPU has.
  setenv("OCLGRIND_LOCAL_MEM_SIZE", strstr(kernels, "emulated") ? "65536" : "32768", 1);
  // It writes the API's errors to the standard error stream, and not to its log.
  cr_assert(freopen(scratch_path("errors"), "w", stderr));

  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl", .kernels = kernels));
  squall_device_info info = {sizeof info};
  squall_device_describe(device, &info);
  cr_assert_str_eq(info.platform, "Oclgrind");
  return device;
}

static sq_text contents(const char *name) {
  fflush(NULL);
  sq_text text = {0};
  sq_text_format(&text, "%s", "");
  assert_ok(sq_file_read(scratch_path("%s", name), &text));
  return text;
}

// Frees the device, and returns all that Oclgrind has said.
static sq_text findings(squall_device *device) {
  squall_device_free(device);
  sq_text log = contents("log"), errors = contents("errors");
  const char *api_error = strstr(errors.data, "Oclgrind"); // its compiler counts warnings there too
  if (api_error) sq_text_format(&log, "%s", api_error);
  sq_text_free(&errors);
  return log;
}

static void assert_clean(const char *kernels, void (*function)(squall_device *)) {
  squall_device *device = open_oclgrind(kernels);
  function(device);
  assert_no_fallback(device);
  sq_text text = findings(device);
  cr_assert(text.size == 0, "%.900s", text.data);
  sq_text_free(&text);
}

#define CLEAN(function, name, kernels, covering)                                                                       \
  Test(oclgrind, function##_##name) {                                                                                  \
    if (!(covering) && !testing_fully()) cr_skip_test("only with --full");                                             \
    assert_clean(kernels, function);                                                                                   \
  }
#define IN_BOTH_SHAPES(function, covering)                                                                             \
  CLEAN(function, gpu, "gpu/portable", covering) CLEAN(function, cpu, "cpu/portable", false)
#define IN_EMULATIONS(function, covering)                                                                              \
  CLEAN(function, nvidia_mma, "gpu/nvidia-mma-emulated", covering)                                                     \
  CLEAN(function, amd_wmma, "gpu/amd-wmma-emulated", false)                                                            \
  CLEAN(function, amd_wmma12, "gpu/amd-wmma12-emulated", false)                                                        \
  CLEAN(function, amd_mfma, "gpu/amd-mfma-emulated", false)                                                            \
  CLEAN(function, intel_xmx8, "gpu/intel-xmx8-emulated", false)                                                        \
  CLEAN(function, intel_xmx16, "gpu/intel-xmx16-emulated", false)

static void run_once(trial *t, squall_device *device) {
  squall_plan *plan;
  assert_ok(squall_plan_create(t->g, device, NULL, &plan));
  assert_ok(squall_plan_run(plan));
  squall_plan_free(plan);
  squall_graph_free(t->g);
  sq_arena_free(&t->arena);
}

static void assert_reported(const char *source, const char *words) {
  squall_device *device = open_oclgrind("gpu/portable");
  trial t = trial_begin_with(1);
  squall_value *out = squall_buffer(t.g, "out", SQUALL_BUFFER(.role = SQUALL_OUTPUT, .columns = 4));
  squall_kernel(
      t.g, "planted",
      SQUALL_KERNEL(.source = source, SQUALL_ARGUMENTS(SQUALL_WRITE(out)), .global_size = {4}, .local_size = {4}));
  run_once(&t, device);
  sq_text text = findings(device);
  cr_assert(strstr(text.data, words), "wanted \"%s\", and got \"%.900s\"", words, text.data);
  sq_text_free(&text);
}

Test(oclgrind, reports_a_planted_race) {
  assert_reported("kernel void planted(global float *out) { out[0] = get_global_id(0); }", "data race");
}

Test(oclgrind, reports_a_planted_overrun) {
  assert_reported("kernel void planted(global float *out) { out[get_global_id(0) << 20] = 1; }", "Invalid write");
}

static void norms(squall_device *device) {
  enum { WIDTH = 2 * 67 };
  trial t = trial_begin_with(2);
  squall_value *x = trial_floats(&t, "x", WIDTH, 1, NULL), *weight = trial_vector(&t, "weight", WIDTH, 1);
  squall_output(t.g, squall_norm(t.g, "layer", x,
                                 SQUALL_NORM(.weight = weight, .bias = trial_vector(&t, "bias", WIDTH, 0),
                                             .group = WIDTH / 2, .centered = true)));
  trial_end(&t, device, 1e-11);
}
IN_BOTH_SHAPES(norms, true)
IN_EMULATIONS(norms, true)

// Gather from panels and from rows, the element-wise kernel, arg-max, and top-k with its merge.
static void rows(squall_device *device) {
  trial t = trial_begin_with(2);
  int32_t *data;
  squall_value *indices = trial_integers(&t, "indices", 1, &data), *wide = trial_floats(&t, "wide", 4096 + 5, 1, NULL);
  data[1] = 1;
  squall_value *x = squall_gather(t.g, "embedded", trial_matrix(&t, "table", SQUALL_Q6_K, 3, 256), indices);
  squall_value *y = squall_gather(t.g, "picked", squall_slice(t.g, wide, 3, 45), indices);
  squall_output(t.g, squall_glu(t.g, "glu", squall_slice(t.g, x, 1, 45), y, SQUALL_SILU));
  squall_output(t.g, squall_argmax(t.g, "best", squall_slice(t.g, wide, 1, 131)));
  squall_output(t.g, squall_top_k(t.g, "top", wide, 2));
  trial_end(&t, device, 1e-12);
}
IN_BOTH_SHAPES(rows, true)

static void stacked(squall_device *device, const squall_type *types, int64_t columns, double tolerance) {
  trial t = trial_begin_with(PROMPT_ROWS);
  squall_value *weights[3];
  for (int i = 0; i < 3; i++) weights[i] = trial_matrix(&t, sq_type(types[i])->name, types[i], 17 - 6 * i, columns);
  squall_output(t.g, squall_matmul_stacked(t.g, "product", trial_floats(&t, "x", columns, 1, NULL), weights, 3));
  trial_end(&t, device, tolerance);
}

static void float_weights(squall_device *device) {
  stacked(device, (squall_type[]){SQUALL_F32, SQUALL_F16, SQUALL_BF16}, 45, 1e-11);
}
static void quantized_weights(squall_device *device) {
  stacked(device, (squall_type[]){SQUALL_Q4_0, SQUALL_Q8_0, SQUALL_Q6_K}, 256, 2e-4);
}
static void other_types(squall_device *device) {
  for (int i = 0; i < TRIAL_STACKS; i++) stacked(device, trial_stacks[i], 256, 2e-4);
}
IN_BOTH_SHAPES(other_types, false)
IN_BOTH_SHAPES(float_weights, false)
IN_BOTH_SHAPES(quantized_weights, false)

// A norm, two weights, their gate and a residual in one launch, over more chunks than are staged at a time.
static void gated(squall_device *device) {
  enum { WIDTH = 96, HIDDEN = 19 };
  trial t = trial_begin_with(PROMPT_ROWS);
  squall_value *x = trial_floats(&t, "x", WIDTH, 1, NULL);
  squall_value *weights[] = {trial_matrix(&t, "gate", SQUALL_Q4_0, HIDDEN, WIDTH),
                             trial_matrix(&t, "up", SQUALL_Q4_0, HIDDEN, WIDTH)};
  squall_value *h = squall_norm(t.g, "norm", x, SQUALL_NORM(.weight = trial_vector(&t, "gain", WIDTH, 1)));
  h = squall_matmul_stacked(t.g, "both", h, weights, 2);
  h = squall_glu(t.g, "glu", squall_slice(t.g, h, 0, HIDDEN), squall_slice(t.g, h, HIDDEN, HIDDEN), SQUALL_SILU);
  squall_output(t.g, squall_add(t.g, "residual", h, squall_slice(t.g, x, 0, HIDDEN)));
  trial_end(&t, device, 1e-3);
}
CLEAN(gated, gpu, "gpu/portable", true)
CLEAN(gated, cpu, "cpu/portable", true)
IN_EMULATIONS(gated, false)

// One token's input is prepared in local memory, a slab at a time.
static void several_slabs(squall_device *device) {
  enum { WIDTH = 4096 + 32 };
  trial t = trial_begin_with(1);
  squall_output(t.g, squall_matmul(t.g, "product", trial_floats(&t, "x", WIDTH, 1, NULL),
                                   trial_matrix(&t, "weight", SQUALL_Q8_0, 16, WIDTH)));
  trial_end(&t, device, 2e-4);
}
CLEAN(several_slabs, gpu, "gpu/portable", true)

// Rope, the store and attention for `count` tokens after `depth` cached ones of zeros. A few tokens' rope and store are
// part of the matmul, and deep in the cache their attention is split and merged.
static void attend(squall_device *device, int count, int depth) {
  enum { HEAD = 8, PAGES = 18, QUERIES = 2 * HEAD, WIDTH = QUERIES + 2 * HEAD };
  trial t = trial_begin_with(count);
  int32_t *positions, *places, table[PAGES];
  squall_value *position_input = trial_integers(&t, "positions", 1, &positions);
  for (int i = 0; i < PAGES; i++) table[i] = PAGES - 1 - i;
  const squall_attention_options options = {
      sizeof options,
      .cache =
          squall_cache(t.g, "cache", SQUALL_CACHE(.pages = PAGES, .heads = 1, .key_size = HEAD, .value_size = HEAD)),
      .places = trial_integers(&t, "places", 2, &places),
      .pages = squall_buffer(t.g, "pages",
                             SQUALL_BUFFER(.role = SQUALL_STATE, .type = SQUALL_I32, .columns = PAGES, .data = table))};
  for (int row = 0; row < count; row++) positions[row] = places[2 * row + 1] = depth + row;

  squall_value *qkv =
      squall_matmul(t.g, "qkv", trial_floats(&t, "x", 8, 1, NULL), trial_matrix(&t, "weight", SQUALL_F16, WIDTH, 8));
  squall_value *qk = squall_rope(t.g, "rope", squall_slice(t.g, qkv, 0, QUERIES + HEAD),
                                 SQUALL_ROPE(.positions = position_input, .head_size = HEAD,
                                             .frequencies = trial_vector(&t, "frequencies", HEAD / 2, 0.5F)));
  squall_output(t.g, squall_attention(t.g, "attention", squall_slice(t.g, qk, 0, QUERIES),
                                      squall_slice(t.g, qk, QUERIES, HEAD),
                                      squall_slice(t.g, qkv, QUERIES + HEAD, HEAD), &options));
  trial_end(&t, device, 1e-6);
}

static void prompt_attention(squall_device *device) { attend(device, PROMPT_ROWS, 125); }
static void deep_attention(squall_device *device) { attend(device, 1, 270); }
IN_BOTH_SHAPES(prompt_attention, true)
IN_BOTH_SHAPES(deep_attention, true)

// Routing with groups, and experts: in turn with their mix for a few tokens, and sorted for a prompt.
static void experts(squall_device *device) {
  enum { WIDTH = 32, EXPERTS = 4 };
  trial t = trial_begin_with(PROMPT_ROWS);
  squall_value *stack = trial_matrix(&t, "stack", SQUALL_Q4_0, (int64_t)EXPERTS * WIDTH, WIDTH),
               *x = trial_floats(&t, "x", WIDTH, 1, NULL);
  stack->buffer->matrices = EXPERTS;
  squall_value *routes = squall_route(t.g, "routes", squall_slice(t.g, x, 0, EXPERTS),
                                      SQUALL_ROUTE(.count = 2, .groups = 2, .kept_groups = 1, .normalize = true,
                                                   .scales = trial_vector(&t, "scales", EXPERTS, 1)));
  squall_value *h = squall_matmul_experts(t.g, "up", x, SQUALL_EXPERTS(.routes = routes, .weight = stack));
  h = squall_matmul_experts(t.g, "down", h, SQUALL_EXPERTS(.routes = routes, .weight = stack));
  h = squall_mix(t.g, "mix", h, squall_slice(t.g, routes, 0, 2), 2);
  squall_value *deviation = squall_statistic(t.g, "deviation", h, SQUALL_STATISTIC(.deviation = 1));
  squall_output(t.g, squall_join(t.g, "joined", (squall_value *[]){h, deviation}, 2, NULL));
  trial_end(&t, device, 1e-3);
}
IN_BOTH_SHAPES(experts, false)

// A latent cache with every option, whose last key ends the buffer.
static void attention_options(squall_device *device) {
  enum { KEY = 6, ROWS = 3 };
  trial t = trial_begin_with(ROWS);
  int32_t *places, *lengths;
  const squall_attention_options options = {
      sizeof options,
      .cache = squall_cache(t.g, "cache",
                            SQUALL_CACHE(.pages = 1, .heads = 1, .key_size = KEY, .value_size = 5, .latent = true)),
      .places = trial_integers(&t, "places", 2, &places),
      .pages = squall_buffer(t.g, "pages", SQUALL_BUFFER(.role = SQUALL_STATE, .type = SQUALL_I32, .columns = 1)),
      .lengths = trial_integers(&t, "lengths", 1, &lengths),
      .window = 9,
      .soft_cap = 2,
      .bias = trial_floats(&t, "bias", (int64_t)2 * 15, 1, NULL),
      .bias_by_head = true,
      .slopes = trial_vector(&t, "slopes", 2, 0.5F),
      .sinks = trial_vector(&t, "sinks", 2, 0)};
  for (int row = 0; row < ROWS; row++) places[2 * row + 1] = 13 + row, lengths[row] = 100;
  squall_value *x = trial_floats(&t, "x", (int64_t)2 * KEY, 1, NULL);
  squall_output(t.g, squall_attention(t.g, "attention", x, squall_slice(t.g, x, 1, KEY), NULL, &options));

  squall_attention_options relative = options;
  relative.lengths = trial_integers(&t, "reaches", 2, &lengths);
  relative.bias_by_distance = true;
  for (int row = 0; row < ROWS; row++) lengths[2 * row] = 14 - 20 * row, lengths[2 * row + 1] = 100;
  squall_output(t.g, squall_attention(t.g, "relative", x, NULL, NULL, &relative));
  trial_end(&t, device, 1e-9);
}

static void plain_attention(squall_device *device) {
  device->target.plain_attention = true;
  attention_options(device);
}
IN_BOTH_SHAPES(attention_options, false)
IN_BOTH_SHAPES(plain_attention, false)

// Turned keys are quantised by other members than turned them, and the last token's row ends the buffer.
static void cache_types(squall_device *device) {
  enum { HEAD = 64, ROWS = 2 };
  for (int form = 0; form < 3; form++) {
    trial t = trial_begin_with(ROWS);
    int32_t *places, *positions;
    const bool latent = form == 2;
    const squall_attention_options options = {
        sizeof options,
        .cache =
            squall_cache(t.g, "cache",
                         SQUALL_CACHE(.pages = 1, .heads = 1, .key_size = HEAD, .value_size = form ? 32 : 3,
                                      .latent = latent, .key_type = form == 1 ? SQUALL_CACHE_Q8_0 : SQUALL_CACHE_Q4_0,
                                      .value_type = form ? SQUALL_CACHE_Q8_0 : SQUALL_CACHE_F32)),
        .places = trial_integers(&t, "places", 2, &places),
        .pages = squall_buffer(t.g, "pages", SQUALL_BUFFER(.role = SQUALL_STATE, .type = SQUALL_I32, .columns = 1))};
    squall_value *x = trial_floats(&t, "x", HEAD, 1, NULL);
    squall_value *keys =
        squall_rope(t.g, "rope", x,
                    SQUALL_ROPE(.positions = trial_integers(&t, "positions", 1, &positions), .head_size = HEAD,
                                .frequencies = trial_vector(&t, "frequencies", HEAD / 2, 0.5F)));
    for (int row = 0; row < ROWS; row++) positions[row] = places[2 * row + 1] = SQUALL_PAGE_TOKENS - ROWS + row;
    squall_value *values = latent ? NULL : squall_slice(t.g, x, 0, form ? 32 : 3);
    squall_output(t.g, squall_attention(t.g, "attention", x, keys, values, &options));
    trial_end(&t, device, 1e-6);
  }
}
IN_BOTH_SHAPES(cache_types, false)

// The group sizes and blocks that tuning and fallbacks can choose, after the default.
static void other_variants(squall_device *device, sq_kernel_id kernel, void (*function)(squall_device *)) {
  sq_variant *variant = &device->target.variants[kernel], other;
  const sq_variant usual = *variant;
  size_t index = 1;
  for (; sq_variant_at(kernel, usual.dialect, SIZE_MAX, index, &other); index++) {
    *variant = other;
    function(device);
    cr_assert(variant->dialect == usual.dialect && variant->group == other.group, "variant %zu gave way", index);
  }
  cr_assert_gt(index, 2);
  *variant = usual;
}

static void matmul_variants(squall_device *device) { other_variants(device, SQ_KERNEL_matmul, gated); }
static void float_matmul_variants(squall_device *device) { other_variants(device, SQ_KERNEL_matmul, float_weights); }
static void matvec_variants(squall_device *device) { other_variants(device, SQ_KERNEL_matvec, gated); }
static void rope_matvec_variants(squall_device *device) { other_variants(device, SQ_KERNEL_matvec, deep_attention); }
static void norm_variants(squall_device *device) { other_variants(device, SQ_KERNEL_norm, norms); }
static void attention_variants(squall_device *device) { other_variants(device, SQ_KERNEL_attention, prompt_attention); }
CLEAN(matmul_variants, gpu, "gpu/portable", false)
IN_EMULATIONS(matmul_variants, false)
CLEAN(float_matmul_variants, gpu, "gpu/portable", false)
CLEAN(matvec_variants, gpu, "gpu/portable", false)
CLEAN(rope_matvec_variants, gpu, "gpu/portable", false)
CLEAN(norm_variants, gpu, "gpu/portable", false)
CLEAN(attention_variants, gpu, "gpu/portable", false)

// A member of the matrix-vector kernel reads the levels and scale of each token's chunk, for its four rows.
enum {
  ROWS = 64,
  COLUMNS = 256,
  CHUNKS = COLUMNS / 32,
  WEIGHTS = ROWS * COLUMNS,
  TOKEN_BYTES = ROWS / 4 * CHUNKS * 36
};

// Checks the bytes that a product's own launch takes with plain loads from global memory. Scales and one token's floats
// come through vload and its kin, which Oclgrind counts as calls.
static void assert_loads(squall_type type, int tokens, int expected) {
  setenv("OCLGRIND_INST_COUNTS", "1", 1);
  cr_assert(freopen(scratch_path("counts"), "w", stdout));
  squall_device *device = open_oclgrind("gpu/portable");
  trial t = trial_begin_with(tokens);
  squall_output(t.g, squall_matmul(t.g, "product", trial_floats(&t, "x", COLUMNS, 1, NULL),
                                   trial_matrix(&t, "weight", type, ROWS, COLUMNS)));
  run_once(&t, device);
  squall_device_free(device);

  static const char load[] = "load global (";
  sq_text counts = contents("counts");
  const char *kernel = strstr(counts.data, "'squall_mat"), *line = kernel ? strstr(kernel, load) : NULL;
  cr_assert(line, "%.900s", counts.data);
  const long bytes = strtol(line + strlen(load), NULL, 10);
  cr_assert(bytes == expected, "it loads %ld bytes, and not %d", bytes, expected);
  sq_text_free(&counts);
}

Test(oclgrind, one_token_reads_q4_once) { assert_loads(SQUALL_Q4_0, 1, WEIGHTS / 2); }
Test(oclgrind, one_token_reads_q8_once) { assert_loads(SQUALL_Q8_0, 1, WEIGHTS); }
Test(oclgrind, eight_tokens_read_q4_once) { assert_loads(SQUALL_Q4_0, 8, WEIGHTS / 2 + 8 * TOKEN_BYTES); }
// A block is 64 tokens, whose prepared chunks of 48 bytes are staged once too.
Test(oclgrind, a_prompt_reads_q8_once) {
  if (!testing_fully()) cr_skip_test("only with --full");
  assert_loads(SQUALL_Q8_0, PROMPT_ROWS, WEIGHTS + 64 * CHUNKS * 48);
}

static void recurrences(squall_device *device) {
  trial t = trial_begin_with(10);
  squall_value *places = trial_runs(&t);
  add_convolutions(&t, places, 9);
  add_scan(&t, "heads", places, (scan_sizes){.heads = 1, .head_size = 18, .groups = 1, .size = 35, .full = true});
  add_scan(&t, "columns", places, (scan_sizes){.heads = 5, .head_size = 1, .groups = 1, .size = 3, .by_column = true});
  trial_end(&t, device, 1e-10);
}
IN_BOTH_SHAPES(recurrences, true)

static void matrix_scans(squall_device *device) {
  trial t = trial_begin_with(6);
  squall_value *places = trial_runs(&t);
  const matrix_sizes sizes = {.heads = 1, .key_heads = 1, .key_size = 18, .value_size = 35};
  add_delta_rule(&t, "delta", places, sizes, true);
  add_linear_attention(&t, "rwkv6", places, sizes, LIKE_RWKV_6);
  add_linear_attention(&t, "rwkv7", places, sizes, LIKE_RWKV_7);
  trial_end(&t, device, 1e-10);
}
IN_BOTH_SHAPES(matrix_scans, false)
