// Adapters against PEFT and llama.cpp, and each sequence's choice of them. --verbose prints each NMSE.
#include "engine/variant.h"
#include "tests/planners/cases.h"

#include <math.h>

#define HERE SQ_SOURCE_DIR "/tests/planners"
#define ADAPTERS HERE "/data/adapters/"

enum { MOST_ADAPTERS = 4, MOST_TOKENS = 64, MOST_VOCABULARY = 300, LAST_INVOCATION = 26 };

typedef struct {
  json_t *list;
  model_case model;
  squall_adapter *adapters[MOST_ADAPTERS];
  float scales[MOST_ADAPTERS];
  size_t count;
  squall_context *context;
} adapted;

static json_t *load_list(void) {
  json_t *list;
  assert_ok(sq_json_load(HERE, "adapters.json", &list));
  return list;
}

static void add_adapter(adapted *a, const char *name, float scale, const json_t *range) {
  squall_adapter_options options = {sizeof options};
  if (strstr(name, "vector")) {
    options.first_layer = (int32_t)json_integer_value(json_array_get(range, 0));
    options.last_layer = (int32_t)json_integer_value(json_array_get(range, 1));
  }
  a->scales[a->count] = scale;
  assert_ok(
      squall_adapter_open(sq_arena_format(&a->model.arena, ADAPTERS "%s", name), &options, &a->adapters[a->count++]));
}

static adapted open_adapted(const char *name) {
  adapted a = {load_list()};
  json_t *fields, *scale;
  size_t index;
  const char *adapter;
  json_array_foreach(json_object_get(a.list, "cases"), index, fields) {
    if (!sq_span_is(sq_json_span(json_object_get(fields, "name")), name)) continue;
    a.model = open_case(fields);
    json_object_foreach(json_object_get(fields, "adapters"), adapter, scale) {
      add_adapter(&a, adapter, (float)json_number_value(scale), json_object_get(fields, "range"));
    }
  }
  cr_assert(a.count, "there is no case %s", name);
  return a;
}

static void load(adapted *a, squall_device *device, int32_t batch_size) {
  squall_context_free(a->context);
  assert_ok(squall_context_create(a->model.model, device,
                                  SQUALL_CONTEXT_OPTIONS(.context_size = 4 * MOST_TOKENS, .batch_size = batch_size,
                                                         .max_sequences = 4, .adapters = a->adapters,
                                                         .adapter_scales = a->scales, .adapter_count = a->count),
                                  &a->context));
}

static void close_adapted(adapted *a) {
  squall_context_free(a->context);
  while (a->count) squall_adapter_free(a->adapters[--a->count]);
  close_case(&a->model);
  json_decref(a->list);
}

static squall_sequence *new_sequence(const adapted *a, const float *scales) {
  squall_sequence *sequence;
  assert_ok(squall_sequence_create(a->context, &sequence));
  assert_ok(squall_sequence_set_adapters(sequence, scales));
  return sequence;
}

// Runs all of the case's tokens, and returns the NMSE from its stored logits.
static double whole_error(const adapted *a, const float *scales) {
  static float actual[MOST_TOKENS * MOST_VOCABULARY];
  const model_case *c = &a->model;
  squall_sequence *sequence = new_sequence(a, scales);
  assert_ok(squall_context_run(a->context, SQUALL_BATCH(.count = c->token_count, .tokens = c->tokens,
                                                        .sequence = sequence, .outputs = c->outputs)));
  for (size_t row = 0; row < c->rows; row++)
    assert_ok(squall_context_logits(a->context, row, actual + row * c->vocabulary));
  squall_sequence_free(sequence);
  return nmse(c->expected, actual, c->rows * c->vocabulary);
}

static const float off[MOST_ADAPTERS];

static void check_cases(squall_device *device) {
  squall_device_info info = {sizeof info};
  squall_device_describe(device, &info);
  json_t *list = load_list(), *fields;
  size_t index;
  json_array_foreach(json_object_get(list, "cases"), index, fields) {
    if (strstr(info.id, "opencl") && !testing_fully() && !json_object_get(fields, "opencl")) continue;
    adapted a = open_adapted(json_string_value(json_object_get(fields, "name")));
    for (int32_t batch_size = 1; batch_size <= MOST_TOKENS; batch_size *= MOST_TOKENS) {
      load(&a, device, batch_size);
      const double error = whole_error(&a, NULL), without = whole_error(&a, off);
      cr_log_info("%s, batch %d: NMSE %.1e, and %.1e without", a.model.name, batch_size, error, without);
      cr_expect_leq(error, a.model.tolerance, "%s, batch %d: NMSE %.1e", a.model.name, batch_size, error);
      cr_expect_gt(without, 10 * a.model.tolerance, "%s does not need its adapters", a.model.name);
    }
    close_adapted(&a);
  }
  json_decref(list);
}

VARIANT(adapters, reference, check_cases, false, .id = "reference")
VARIANT(adapters, native, check_cases, false, .id = "cpu", .threads = 1)
VARIANT(adapters, opencl_cpu_shape, check_cases, false, .id = "opencl", .kernels = "cpu", .specialize = SQUALL_OFF)
VARIANT(adapters, opencl_gpu_shape, check_cases, true, .id = "opencl", .kernels = "portable", .specialize = SQUALL_OFF)

static squall_device *cpu;
static void open_cpu(void) { cpu = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1)); }
static void close_cpu(void) { squall_device_free(cpu); }
TestSuite(adapter_choices, .init = open_cpu, .fini = close_cpu);

// Brings the sequence up to `end` of the case's tokens.
static void run_to(const adapted *a, squall_sequence *sequence, size_t end) {
  const size_t held = (size_t)squall_sequence_length(sequence);
  assert_ok(squall_context_run(
      a->context, SQUALL_BATCH(.count = end - held, .tokens = a->model.tokens + held, .sequence = sequence)));
}

// Of one output of the last batch, from the stored logits of the case's last token.
static double last_error(const adapted *a, size_t output) {
  const model_case *c = &a->model;
  float actual[MOST_VOCABULARY];
  assert_ok(squall_context_logits(a->context, output, actual));
  return nmse(c->expected + (c->rows - 1) * c->vocabulary, actual, c->vocabulary);
}

static int32_t reuse(const adapted *a, squall_sequence *sequence, size_t count) {
  int32_t reused;
  assert_ok(squall_sequence_reuse(sequence, a->model.tokens, count, &reused));
  return reused;
}

Test(adapter_choices, one_batch_mixes_sequences_with_different_adapters) {
  adapted a = open_adapted("lora-two");
  const size_t count = a.model.token_count;
  float base[MOST_VOCABULARY], actual[MOST_VOCABULARY];
  const size_t adapter_count = a.count;
  a.count = 0;
  load(&a, cpu, MOST_TOKENS);
  run_to(&a, new_sequence(&a, NULL), count);
  assert_ok(squall_context_logits(a.context, 0, base));

  a.count = adapter_count;
  load(&a, cpu, MOST_TOKENS);
  squall_sequence *const lanes[] = {new_sequence(&a, off), new_sequence(&a, NULL), new_sequence(&a, (float[]){1, 0})};
  for (size_t i = 0; i < count; i++) {
    const squall_token token = a.model.tokens[i];
    assert_ok(squall_context_run(a.context, SQUALL_BATCH(.count = 3, .tokens = (squall_token[]){token, token, token},
                                                         .sequences = lanes, .outputs = (bool[]){true, true, true})));
  }
  assert_ok(squall_context_logits(a.context, 0, actual));
  cr_expect_leq(nmse(base, actual, a.model.vocabulary), 1e-6);
  cr_expect_leq(last_error(&a, 1), 1e-4);
  adapted first_alone = open_adapted("lora");
  first_alone.context = a.context;
  cr_expect_leq(last_error(&first_alone, 2), 1e-4);
  first_alone.context = NULL;
  close_adapted(&first_alone);
  close_adapted(&a);
}

Test(adapter_choices, a_prefix_is_shared_only_under_the_same_adapters) {
  adapted a = open_adapted("lora-two");
  load(&a, cpu, MOST_TOKENS);
  run_to(&a, new_sequence(&a, NULL), 40);
  squall_sequence *other = new_sequence(&a, off);
  cr_expect_eq(reuse(&a, other, 40), 0);
  assert_ok(squall_sequence_set_adapters(other, (float[]){0.5F, -1}));
  cr_expect_eq(reuse(&a, other, 40), 0);
  assert_ok(squall_sequence_set_adapters(other, NULL));
  cr_expect_eq(reuse(&a, other, 40), 40);
  close_adapted(&a);
}

Test(adapter_choices, a_change_computes_the_sequence_again_and_spares_its_fork) {
  adapted a = open_adapted("lora-two");
  load(&a, cpu, MOST_TOKENS);
  squall_sequence *sequence = new_sequence(&a, off), *fork;
  run_to(&a, sequence, 37);
  assert_ok(squall_sequence_fork(sequence, &fork));
  assert_ok(squall_sequence_set_adapters(sequence, NULL));
  run_to(&a, sequence, a.model.token_count);
  cr_expect_leq(last_error(&a, 0), 1e-4);
  run_to(&a, fork, a.model.token_count);
  cr_expect_gt(last_error(&a, 0), 1e-2);
  cr_expect_eq(reuse(&a, new_sequence(&a, off), 40), 40);
  assert_fails(squall_sequence_set_adapters(fork, (float[]){1, NAN}), SQUALL_INVALID_ARGUMENT, "llama-stabilized");
  close_adapted(&a);
}

Test(adapter_choices, an_activated_lora_reuses_the_base_cache_before_its_last_invocation) {
  adapted a = open_adapted("lora-activated");
  squall_adapter_info info = {sizeof info};
  squall_adapter_describe(a.adapters[0], &info);
  cr_assert_eq(info.invocation_count, 3);
  cr_expect_arr_eq(info.invocation, a.model.tokens + LAST_INVOCATION, 3 * sizeof(squall_token));
  load(&a, cpu, MOST_TOKENS);
  run_to(&a, new_sequence(&a, off), 40);
  squall_sequence *sequence = new_sequence(&a, NULL);
  cr_expect_eq(reuse(&a, sequence, 40), LAST_INVOCATION);
  assert_ok(squall_context_run(a.context, SQUALL_BATCH(.count = 2, .tokens = a.model.tokens + LAST_INVOCATION,
                                                       .sequence = sequence, .outputs = (bool[]){false, false})));
  cr_expect_eq(reuse(&a, new_sequence(&a, off), 40), 40);
  run_to(&a, sequence, a.model.token_count);
  cr_expect_leq(last_error(&a, 0), 1e-4);
  close_adapted(&a);
}

Test(adapter_choices, an_invocation_may_arrive_a_token_at_a_time) {
  adapted a = open_adapted("lora-activated");
  load(&a, cpu, MOST_TOKENS);
  squall_sequence *sequence = new_sequence(&a, NULL);
  for (size_t end = 1; end <= a.model.token_count; end++) run_to(&a, sequence, end);
  cr_expect_leq(last_error(&a, 0), 1e-4);
  close_adapted(&a);
}

// Its queries' and keys' rows are in another order there.
Test(adapter_choices, a_peft_folder_fits_the_converted_model) {
  adapted a = open_adapted("lora");
  const char *path = scratch_path("converted.gguf");
  assert_ok(squall_convert(a.model.model, path, SQUALL_CONVERT_OPTIONS(.type = "f32")));
  squall_model_free(a.model.model);
  assert_ok(squall_model_open(path, NULL, &a.model.model));
  load(&a, cpu, MOST_TOKENS);
  cr_expect_leq(whole_error(&a, NULL), 1e-4);
  close_adapted(&a);
}

// Stored state holds these, so they may never change.
Test(adapter_choices, a_hash_follows_from_contents_alone) {
  adapted a = open_adapted("lora-two");
  load(&a, cpu, 1);
  squall_sequence *sequence = new_sequence(&a, NULL);
  char text[2 * sizeof ADAPTERS + 64];
  sq_describe_adapters(sequence, text, sizeof text);
  cr_expect_str_eq(text, ADAPTERS "llama-all at 0.5, " ADAPTERS "llama-stabilized at -1.5");
  cr_expect_eq(sq_adapters_hash(sequence), 0x952ba8dad5bda564);
  cr_expect_eq(sq_adapters_hash(new_sequence(&a, off)), 0);
  close_adapted(&a);
}

static void expect_misfit(const char *model, const char *adapter, squall_code code, const char *words) {
  adapted a = open_adapted(model);
  add_adapter(&a, adapter, 1, NULL);
  assert_fails(squall_context_create(a.model.model, cpu,
                                     SQUALL_CONTEXT_OPTIONS(.adapters = a.adapters, .adapter_count = a.count),
                                     &a.context),
               code, words);
  close_adapted(&a);
}

Test(adapter_choices, an_adapter_of_another_model_is_refused) {
  expect_misfit("lora-experts", "llama.gguf", SQUALL_INVALID_ARGUMENT, "is for the architecture llama");
  expect_misfit("lora-gguf", "llama-all", SQUALL_BAD_FILE, "llama-all is for another model");
  expect_misfit("lora", "gpt2", SQUALL_UNSUPPORTED, "no use for its tensor");
  expect_misfit("lora", "first-vector.gguf", SQUALL_BAD_FILE, "direction.1 has");
  expect_misfit("lora-gguf", "first-vector.gguf", SQUALL_UNSUPPORTED, "direction.2");
}
