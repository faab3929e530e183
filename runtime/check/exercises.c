// The self-test's exercises: a small step for each form of each kernel.
#include "runtime/check/exercises.h"

enum { WIDTH = 512, OUTPUTS = 200, HEAD = 64, HEADS = 4, KEY_HEADS = 2, VOCABULARY = 5000, FEW = 4, MANY = 75 };
enum { EXPERTS = 6, CHOICES = 2 };

typedef sq_sketch sketch;

static squall_value *input(sketch s, const char *name, squall_type type, int64_t columns) {
  return squall_buffer(s.g, name,
                       SQUALL_BUFFER(.role = SQUALL_INPUT, .type = type, .extent = s.tokens, .columns = columns));
}

static squall_value *floats(sketch s, const char *name, int64_t columns) { return input(s, name, SQUALL_F32, columns); }

static squall_value *matrix(sketch s, const char *name, int64_t rows) {
  return squall_buffer(s.g, name, SQUALL_BUFFER(.role = SQUALL_WEIGHT, .type = s.type, .rows = rows, .columns = WIDTH));
}

static squall_value *vector(sketch s, const char *name, int64_t columns) {
  return squall_buffer(s.g, name, SQUALL_BUFFER(.role = SQUALL_WEIGHT, .columns = columns));
}

static squall_value *rows_of_table(sketch s) {
  return squall_gather(s.g, "rows", matrix(s, "table", OUTPUTS), input(s, "indices", SQUALL_I32, 1));
}

static squall_value *rms_norm(sketch s) {
  return squall_norm(s.g, "norm", floats(s, "x", WIDTH),
                     SQUALL_NORM(.weight = vector(s, "w", WIDTH), .epsilon = 1e-5F));
}

static squall_value *layer_norm(sketch s) {
  return squall_norm(s.g, "norm", floats(s, "x", WIDTH),
                     SQUALL_NORM(.weight = vector(s, "w", WIDTH), .bias = vector(s, "b", WIDTH), .epsilon = 1e-5F,
                                 .group = HEAD, .centered = true));
}

static squall_value *sum(sketch s) { return squall_add(s.g, "sum", floats(s, "a", OUTPUTS), floats(s, "b", OUTPUTS)); }

static squall_value *glu(sketch s) {
  return squall_glu(s.g, "glu", floats(s, "gate", OUTPUTS), floats(s, "up", OUTPUTS), SQUALL_SILU);
}

static squall_value *best(sketch s) { return squall_argmax(s.g, "best", floats(s, "x", VOCABULARY)); }
static squall_value *best_40(sketch s) { return squall_top_k(s.g, "top", floats(s, "x", VOCABULARY), 40); }

static squall_value *product(sketch s) {
  squall_value *y = squall_matmul(s.g, "product", floats(s, "x", WIDTH), matrix(s, "weight", OUTPUTS));
  return squall_add(s.g, "residual", y, floats(s, "other", OUTPUTS));
}

static squall_value *gated(sketch s) {
  squall_value *weights[] = {matrix(s, "gate", WIDTH), matrix(s, "up", WIDTH)};
  squall_value *y = squall_matmul_stacked(s.g, "product", rms_norm(s), weights, SQ_COUNT(weights));
  return squall_glu(s.g, "glu", squall_slice(s.g, y, 0, WIDTH), squall_slice(s.g, y, WIDTH, WIDTH), SQUALL_SILU);
}

static squall_value *page_table(sketch s) {
  return squall_buffer(s.g, "pages", SQUALL_BUFFER(.role = SQUALL_INPUT, .type = SQUALL_I32, .columns = 1));
}

// Turns the queries and keys of `qkv`, stores the keys and values, and attends.
static squall_value *attend_to(sketch s, squall_value *qkv, squall_cache_type keys, squall_cache_type values) {
  enum { QUERIES = HEADS * HEAD, KEYS = KEY_HEADS * HEAD };
  squall_value *turned = squall_rope(s.g, "rope", squall_slice(s.g, qkv, 0, QUERIES + KEYS),
                                     SQUALL_ROPE(.positions = input(s, "positions", SQUALL_I32, 1),
                                                 .frequencies = vector(s, "frequencies", HEAD / 2), .head_size = HEAD));
  squall_value *cache = squall_cache(s.g, "cache",
                                     SQUALL_CACHE(.pages = 1, .heads = KEY_HEADS, .key_size = HEAD, .value_size = HEAD,
                                                  .key_type = keys, .value_type = values));
  return squall_attention(
      s.g, "attention", squall_slice(s.g, turned, 0, QUERIES), squall_slice(s.g, turned, QUERIES, KEYS),
      squall_slice(s.g, qkv, QUERIES + KEYS, KEYS),
      SQUALL_ATTENTION(.cache = cache, .places = input(s, "places", SQUALL_I32, 2), .pages = page_table(s)));
}

static squall_value *cached_heads(sketch s, squall_cache_type keys, squall_cache_type values) {
  return attend_to(s, floats(s, "qkv", (HEADS + 2 * KEY_HEADS) * (int64_t)HEAD), keys, values);
}

static squall_value *heads(sketch s) { return cached_heads(s, SQUALL_CACHE_F16, SQUALL_CACHE_F16); }
static squall_value *wide_heads(sketch s) { return cached_heads(s, SQUALL_CACHE_F32, SQUALL_CACHE_F32); }
static squall_value *byte_keys(sketch s) { return cached_heads(s, SQUALL_CACHE_Q8_0, SQUALL_CACHE_Q4_0); }
static squall_value *byte_values(sketch s) { return cached_heads(s, SQUALL_CACHE_Q4_0, SQUALL_CACHE_Q8_0); }

static squall_value *projected_heads(sketch s) {
  squall_value *weights[] = {matrix(s, "q", HEADS * (int64_t)HEAD), matrix(s, "k", KEY_HEADS * (int64_t)HEAD),
                             matrix(s, "v", KEY_HEADS * (int64_t)HEAD)};
  squall_value *qkv = squall_matmul_stacked(s.g, "qkv", rms_norm(s), weights, SQ_COUNT(weights));
  return attend_to(s, squall_add(s.g, "biased", qkv, vector(s, "bias", squall_columns(qkv))), SQUALL_CACHE_F16,
                   SQUALL_CACHE_F16);
}

static squall_value *stack(sketch s, const char *name, int64_t rows, int64_t columns) {
  return squall_buffer(s.g, name,
                       SQUALL_BUFFER(.role = SQUALL_WEIGHT, .type = s.type, .rows = EXPERTS * rows, .columns = columns,
                                     .matrices = EXPERTS));
}

static squall_value *routes(sketch s) {
  return squall_route(s.g, "routes", floats(s, "logits", EXPERTS),
                      SQUALL_ROUTE(.count = CHOICES, .bias = vector(s, "choice_bias", EXPERTS), .groups = 3,
                                   .kept_groups = 2, .group_best = 2, .normalize = true,
                                   .scales = vector(s, "expert_scales", EXPERTS)));
}

static squall_value *gated_experts(sketch s) {
  enum { HALF = CHOICES * HEAD };
  squall_value *y = squall_matmul_experts(s.g, "product", floats(s, "x", WIDTH),
                                          SQUALL_EXPERTS(.routes = routes(s), .weight = stack(s, "gates", HEAD, WIDTH),
                                                         .second = stack(s, "ups", HEAD, WIDTH)));
  return squall_glu(s.g, "glu", squall_slice(s.g, y, 0, HALF), squall_slice(s.g, y, HALF, HALF), SQUALL_SILU);
}

static squall_value *mixed_experts(sketch s) {
  squall_value *chosen = floats(s, "routes", (int64_t)2 * CHOICES);
  squall_value *y = squall_matmul_experts(s.g, "product", floats(s, "x", (int64_t)CHOICES * HEAD),
                                          SQUALL_EXPERTS(.routes = chosen, .weight = stack(s, "downs", OUTPUTS, HEAD)));
  y = squall_mix(s.g, "mix", y, squall_slice(s.g, chosen, 0, CHOICES), CHOICES);
  return squall_add(s.g, "residual", y, floats(s, "other", OUTPUTS));
}

static squall_value *joined(sketch s) {
  return squall_join(s.g, "joined", (squall_value *[]){floats(s, "a", OUTPUTS), floats(s, "b", HEAD)}, 2,
                     vector(s, "order", WIDTH));
}

static squall_value *statistic(sketch s) {
  return squall_statistic(s.g, "statistic", floats(s, "x", WIDTH),
                          SQUALL_STATISTIC(.mean = 1, .deviation = 2, .rms = 3));
}

static squall_value *latent_heads(sketch s) {
  squall_value *cache = squall_cache(
      s.g, "cache", SQUALL_CACHE(.pages = 1, .heads = 1, .key_size = HEAD, .value_size = 48, .latent = true));
  return squall_attention(s.g, "attention", floats(s, "queries", (int64_t)HEADS * HEAD), NULL, NULL,
                          SQUALL_ATTENTION(.cache = cache, .places = input(s, "places", SQUALL_I32, 2),
                                           .pages = page_table(s), .lengths = input(s, "lengths", SQUALL_I32, 1),
                                           .window = 280, .soft_cap = 2, .bias = floats(s, "bias", WIDTH),
                                           .sinks = vector(s, "sinks", HEADS)));
}

static squall_value *state(sketch s, int64_t columns) {
  return squall_buffer(s.g, "state", SQUALL_BUFFER(.role = SQUALL_STATE, .columns = columns));
}

static squall_value *convolved(sketch s) {
  squall_value *y = squall_convolve(
      s.g, "convolved", squall_multiply(s.g, "product", floats(s, "a", OUTPUTS), floats(s, "b", OUTPUTS)),
      SQUALL_CONVOLVE(.state = state(s, (int64_t)3 * OUTPUTS), .places = input(s, "places", SQUALL_I32, 2),
                      .weight = vector(s, "taps", (int64_t)4 * OUTPUTS), .bias = vector(s, "bias", OUTPUTS)));
  y = squall_activate(s.g, "activated", y, SQUALL_SILU);
  return squall_multiply(s.g, "gated", y, floats(s, "gate", OUTPUTS));
}

static squall_value *scanned(sketch s, int64_t head_count, int64_t size, int64_t rates) {
  squall_value *y =
      squall_scan(s.g, "scanned", floats(s, "x", OUTPUTS),
                  SQUALL_SCAN(.state = state(s, OUTPUTS * size), .places = input(s, "places", SQUALL_I32, 2),
                              .steps = floats(s, "steps", head_count), .step_bias = vector(s, "step_bias", head_count),
                              .rates = vector(s, "rates", rates), .b = floats(s, "b", 2 * size),
                              .c = floats(s, "c", 2 * size), .skip = vector(s, "skip", head_count)));
  return squall_glu(s.g, "gated", floats(s, "gate", OUTPUTS), y, SQUALL_SILU);
}

static squall_value *scanned_heads(sketch s) { return scanned(s, HEADS, HEAD, HEADS); }
static squall_value *scanned_columns(sketch s) { return scanned(s, OUTPUTS, 16, (int64_t)16 * OUTPUTS); }

static squall_value *linear_heads(sketch s, bool erases) {
  enum { KEYS = KEY_HEADS * HEAD };
  squall_linear_attention_options o = {sizeof o,
                                       state(s, (int64_t)HEAD * KEYS),
                                       input(s, "places", SQUALL_I32, 2),
                                       floats(s, "decays", KEYS),
                                       .reads_first = !erases,
                                       .bonus = vector(s, "bonus", KEYS)};
  if (erases) o.probes = floats(s, "probes", KEYS), o.erasures = floats(s, "erasures", KEYS);
  return squall_linear_attention(s.g, "attended", floats(s, "queries", KEYS), floats(s, "keys", KEYS),
                                 floats(s, "values", KEYS), &o);
}

static squall_value *decaying_heads(sketch s) { return linear_heads(s, false); }
static squall_value *erasing_heads(sketch s) { return linear_heads(s, true); }

static squall_value *delta_heads(sketch s) {
  enum { KEYS = KEY_HEADS * HEAD, VALUES = HEADS * HEAD };
  return squall_delta_rule(
      s.g, "attended", floats(s, "queries", KEYS), floats(s, "keys", KEYS), floats(s, "values", VALUES),
      SQUALL_DELTA_RULE(.state = state(s, (int64_t)HEAD * VALUES), .places = input(s, "places", SQUALL_I32, 2),
                        .steps = floats(s, "steps", HEADS), .strengths = floats(s, "strengths", HEADS),
                        .rates = vector(s, "rates", HEADS), .step_bias = vector(s, "step_bias", HEADS)));
}

#define EACH_SIZE .each_size = true

const sq_exercise sq_exercises[] = {
    {"rows", rows_of_table, MANY, SQ_GATHER, SQ_EACH_TYPE, SQUALL_Q4_0, EACH_SIZE},
    {"RMS", rms_norm, MANY, SQ_NORM},
    {"centred heads", layer_norm, MANY, SQ_NORM, EACH_SIZE},
    {"sum", sum, MANY, SQ_ADD},
    {"GLU", glu, MANY, SQ_ACTIVATE, EACH_SIZE},
    {"columns", joined, MANY, SQ_JOIN, EACH_SIZE},
    {"deviation", statistic, FEW, SQ_STATISTIC, EACH_SIZE},
    {"best token", best, FEW, SQ_ARGMAX, EACH_SIZE},
    {"best 40", best_40, FEW, SQ_TOP_K, EACH_SIZE},
    {"turn and store", heads, MANY, SQ_ROPE, EACH_SIZE},
    {"grouped heads", heads, 1, SQ_ATTENTION, EACH_SIZE},
    {"grouped heads", heads, MANY, SQ_ATTENTION, EACH_SIZE},
    {"F32 cache", wide_heads, MANY, SQ_ROPE},
    {"F32 cache", wide_heads, MANY, SQ_ATTENTION},
    {"Q8_0/Q4_0 cache", byte_keys, MANY, SQ_ROPE},
    {"Q8_0/Q4_0 cache", byte_keys, MANY, SQ_ATTENTION},
    {"Q4_0/Q8_0 cache", byte_values, 1, SQ_ATTENTION},
    {"latent, biased", latent_heads, MANY, SQ_ATTENTION},
    {"latent, biased", latent_heads, FEW, SQ_ATTENTION, EACH_SIZE, .plain_attention = true},
    {"gated", convolved, MANY, SQ_CONVOLVE, EACH_SIZE},
    {"by head", scanned_heads, MANY, SQ_SCAN, EACH_SIZE},
    {"by column", scanned_columns, MANY, SQ_SCAN},
    {"linear attention", decaying_heads, MANY, SQ_LINEAR_ATTENTION},
    {"with erasures", erasing_heads, MANY, SQ_LINEAR_ATTENTION},
    {"delta rule", delta_heads, MANY, SQ_DELTA_RULE, EACH_SIZE},
    {"product", product, 1, SQ_MATMUL, SQ_EACH_TYPE},
    {"product", product, FEW, SQ_MATMUL, SQ_ONE_TYPE, SQUALL_Q4_0},
    {"product", product, FEW, SQ_MATMUL, SQ_ONE_TYPE, SQUALL_F16},
    {"product", product, MANY, SQ_MATMUL, SQ_EACH_TYPE},
    {"gated", gated, 1, SQ_MATMUL, SQ_ONE_TYPE, SQUALL_Q4_0, EACH_SIZE},
    {"gated", gated, MANY, SQ_MATMUL, SQ_ONE_TYPE, SQUALL_Q4_0},
    {"QKV", projected_heads, 1, SQ_MATMUL, SQ_ONE_TYPE, SQUALL_Q4_0},
    {"groups", routes, MANY, SQ_ROUTE, EACH_SIZE},
    {"gated experts", gated_experts, 1, SQ_EXPERTS, SQ_ONE_TYPE, SQUALL_Q4_0},
    {"gated experts", gated_experts, MANY, SQ_EXPERTS, SQ_ONE_TYPE, SQUALL_Q4_0, EACH_SIZE},
    {"mixed experts", mixed_experts, 1, SQ_EXPERTS, SQ_ONE_TYPE, SQUALL_Q4_0},
    {"experts' results", mixed_experts, MANY, SQ_MIX, EACH_SIZE},
    {"product", product, MANY, SQ_MATMUL, SQ_ONE_TYPE, SQUALL_F16, .library_gemm = true},
    {0},
};
