// Loading plug-ins, and the logits of the two examples. tests/plugins/CMakeLists.txt builds them and their variants.
#include "engine/model.h"
#include "models/json.h"
#include "tests/support/devices.h"
#include "tests/support/program.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PLUGIN(name) SQ_BUILD_DIR "/tests/plugins/" name ".so"
#define PERSIMMON SQ_SOURCE_DIR "/tests/data/persimmon"

// TOKENS is as many as scripts/make_persimmon.py ran.
enum { TOKENS = 40, MAX_VOCABULARY = 300, ODD_BATCH = 7 };
static const double float_tolerance = 1e-4, quantized_tolerance = 2e-3;

static squall_plugins *plugins;
static char warning[512];

static void keep_warning(void *user, const char *message) { snprintf(user, sizeof warning, "%s", message); }

static void create_plugins(void) {
  assert_ok(squall_plugins_create(SQUALL_PLUGINS_OPTIONS(.warn = keep_warning, .warn_user = warning), &plugins));
}

static void free_plugins(void) { squall_plugins_free(plugins); }

TestSuite(plugin, .init = create_plugins, .fini = free_plugins);

static void load_only(const char *path) {
  free_plugins();
  create_plugins();
  assert_ok(squall_plugins_load(plugins, path));
}

// The file whose planner serves an architecture: "built in", or "none".
static const char *server_of(const char *architecture) {
  const char *server = NULL;
  squall_architecture_info info = {sizeof info};
  for (size_t i = 0; squall_architecture(plugins, i, &info); i++) {
    if (strcmp(info.architecture, architecture) != 0) continue;
    cr_assert_null(server, "%s is listed twice", architecture);
    server = info.plugin ? info.plugin : "built in";
  }
  return server ? server : "none";
}

static const char *copy_of(const char *path, const char *name) {
  size_t size;
  const char *bytes = contents_of(path, &size);
  return scratch_file(name, bytes, size);
}

static squall_model *open_model(const char *path) {
  squall_model *model;
  assert_ok(squall_model_open(path, SQUALL_MODEL_OPTIONS(.plugins = plugins), &model));
  return model;
}

static const char *synth(const char *name, const char *type, const char *settings) {
  const char *path = scratch_path("%s.gguf", name), *const list[] = {settings, NULL};
  assert_ok(squall_synth(name, path, SQUALL_SYNTH_OPTIONS(.type = type, .settings = list, .plugins = plugins)));
  return path;
}

Test(plugin, bad_files_are_refused_by_name) {
  cr_assert_eq(mkfifo(scratch_path("pipe.so"), 0600), 0);
  const struct {
    const char *path;
    squall_code code;
    const char *words;
  } files[] = {
      {PLUGIN("newer_version"), SQUALL_UNSUPPORTED, "it has plug-in version 99"},
      {PLUGIN("no_entry"), SQUALL_BAD_FILE, "no function squall_plugin_entry"},
      {PLUGIN("unresolved"), SQUALL_BAD_FILE, "squall_absent"},
      {PLUGIN("no_planner"), SQUALL_BAD_FILE, "offers no planner"},
      {PLUGIN("twice"), SQUALL_BAD_FILE, "planner 2: it is the second for the architecture persimmon"},
      {PLUGIN("no_size"), SQUALL_BAD_FILE, "struct_size is 0"},
      {PLUGIN("no_architecture"), SQUALL_BAD_FILE, "its architecture"},
      {PLUGIN("no_plan"), SQUALL_BAD_FILE, "no plan function"},
      {PLUGIN("half_alias"), SQUALL_BAD_FILE, "output_norm has no Hugging Face name"},
      {PLUGIN("bad_defaults"), SQUALL_INVALID_ARGUMENT, "its defaults"},
      {PLUGIN("absent"), SQUALL_NOT_FOUND, "No such file"},
      {PERSIMMON "/config.json", SQUALL_BAD_FILE, "not a shared object"},
      {scratch_file("empty.so", "", 0), SQUALL_BAD_FILE, "not a shared object"},
      {scratch_file("part.so", contents_of(PLUGIN("persimmon"), NULL), 3000), SQUALL_BAD_FILE, "cut short"},
      {scratch_path("pipe.so"), SQUALL_BAD_FILE, "file"},
  };
  for (size_t i = 0; i < SQ_COUNT(files); i++) {
    assert_fails(squall_plugins_load(plugins, files[i].path), files[i].code, files[i].words);
    assert_fails(squall_plugins_load(plugins, files[i].path), files[i].code, files[i].path);
    cr_assert_str_eq(server_of("persimmon"), "none", "%s left a planner behind", files[i].path);
  }
  assert_ok(squall_plugins_load(plugins, PLUGIN("persimmon")));
  cr_assert_str_eq(server_of("persimmon"), PLUGIN("persimmon"));
}

Test(plugin, the_working_folder_is_used_only_when_asked) {
  copy_of(PLUGIN("persimmon"), "here.so");
  cr_assert_eq(chdir(scratch_path(".")), 0);
  const char *const empty_paths[] = {NULL, "", ":", "::"};
  for (size_t i = 0; i < SQ_COUNT(empty_paths); i++) assert_ok(squall_plugins_load_path(plugins, empty_paths[i]));
  cr_assert_str_eq(server_of("persimmon"), "none");

  assert_fails(squall_plugins_load(plugins, "libm.so.6"), SQUALL_NOT_FOUND, "libm.so.6");
  assert_ok(squall_plugins_load(plugins, "here.so"));
  cr_assert_str_eq(server_of("persimmon"), "here.so");
}

Test(plugin, a_search_path_loads_in_order_and_the_first_planner_wins) {
  copy_of(PLUGIN("persimmon_wrong_rope"), "folder/b.so");
  const char *first = copy_of(PLUGIN("persimmon"), "folder/a.so");
  copy_of(PLUGIN("no_entry"), "folder/notes.txt");
  copy_of(PLUGIN("no_entry"), "folder/.hidden.so");
  char path[4096];
  snprintf(path, sizeof path, ":%s::%s:%s:%s", scratch_path("absent"), scratch_path("folder"), PLUGIN("shortconv"),
           first);
  assert_ok(squall_plugins_load_path(plugins, path));
  assert_holds(warning, scratch_path("absent"));
  cr_assert_str_eq(server_of("persimmon"), first);
  cr_assert_str_eq(server_of("shortconv"), PLUGIN("shortconv"));
  cr_assert_str_eq(server_of("llama"), "built in");

  const char *bad = copy_of(PLUGIN("newer_version"), "folder/c.so");
  assert_fails(squall_plugins_load_path(plugins, path), SQUALL_UNSUPPORTED, bad);
}

Test(plugin, replaces_a_built_in_planner_for_its_own_models_alone) {
  load_only(PLUGIN("replaces_qwen2"));
  cr_assert_str_eq(server_of("qwen2"), PLUGIN("replaces_qwen2"));

  const char *path = synth("qwen2", "f32", NULL);
  squall_model *with = open_model(path), *without;
  assert_ok(squall_model_open(path, NULL, &without));
  squall_model_summary summary = {sizeof summary};
  assert_ok(squall_model_summarize(with, NULL, &summary));
  assert_fails(squall_model_summarize(without, NULL, &summary), SQUALL_NOT_FOUND, "attn_norm");
  squall_model_free(with);
  squall_model_free(without);
}

// A sequence of tokens, and logits for each.
typedef struct {
  squall_token tokens[TOKENS];
  float logits[TOKENS * MAX_VOCABULARY];
} passage;

// Fills in the logits, in steps of `batch_size`. Each step comes after one of a second sequence, so that the two
// alternate in the pages of the cache. Returns how many logits there are.
static size_t run(const char *path, squall_device *device, int32_t batch_size, passage *p) {
  static const squall_token others[TOKENS] = {5, 6, 7};
  bool outputs[TOKENS];
  memset(outputs, true, sizeof outputs);
  squall_model *model = open_model(path);
  squall_context *context;
  squall_sequence *ours, *other;
  assert_ok(squall_context_create(model, device, SQUALL_CONTEXT_OPTIONS(.max_sequences = 2), &context));
  assert_ok(squall_sequence_create(context, &other));
  assert_ok(squall_sequence_create(context, &ours));
  const size_t vocabulary = (size_t)squall_context_vocabulary_size(context);
  for (size_t first = 0, count; first < TOKENS; first += count) {
    count = TOKENS - first < (size_t)batch_size ? TOKENS - first : (size_t)batch_size;
    assert_ok(squall_context_run(context, SQUALL_BATCH(.count = count, .tokens = others, .sequence = other)));
    assert_ok(squall_context_run(
        context, SQUALL_BATCH(.count = count, .tokens = p->tokens + first, .sequence = ours, .outputs = outputs)));
    for (size_t i = 0; i < count; i++)
      assert_ok(squall_context_logits(context, i, p->logits + (first + i) * vocabulary));
  }
  squall_context_free(context);
  squall_model_free(model);
  return TOKENS * vocabulary;
}

// The worst NMSE, over a token at a time, an odd batch, and all at once.
static double error_of(const char *path, squall_device *device, const passage *expected) {
  static const int32_t batch_sizes[] = {1, ODD_BATCH, TOKENS};
  double worst = 0;
  for (size_t i = 0; i < SQ_COUNT(batch_sizes); i++) {
    passage actual = {0};
    memcpy(actual.tokens, expected->tokens, sizeof actual.tokens);
    worst = fmax(worst, nmse(expected->logits, actual.logits, run(path, device, batch_sizes[i], &actual)));
  }
  cr_log_info("%s: NMSE %.1e", strrchr(path, '/') + 1, worst);
  return worst;
}

static passage from_transformers(void) {
  passage stored;
  sq_checkpoint *file;
  assert_ok(sq_checkpoint_open(PERSIMMON "/reference.gguf", &file));
  const sq_tensor *tokens = sq_checkpoint_tensor(file, "tokens"), *logits = sq_checkpoint_tensor(file, "logits");
  cr_assert(tokens->bytes == sizeof stored.tokens && logits->bytes <= sizeof stored.logits);
  memcpy(stored.tokens, tokens->data, tokens->bytes);
  memcpy(stored.logits, logits->data, logits->bytes);
  sq_checkpoint_free(file);
  return stored;
}

static void check_persimmon(squall_device *device) {
  const passage expected = from_transformers();
  load_only(PLUGIN("persimmon"));
  cr_expect_leq(error_of(PERSIMMON, device, &expected), float_tolerance);
  load_only(PLUGIN("persimmon_wrong_rope"));
  cr_expect_gt(error_of(PERSIMMON, device, &expected), 100 * float_tolerance);
}

// Before transformers 5 rope's settings were at the top level, and the fraction could be left to its default.
Test(plugin, persimmon_reads_older_configurations) {
  static const char *const spellings[] = {"{\"rope_theta\": 300.0, \"rope_scaling\": null}",
                                          "{\"rope_theta\": 300.0, \"partial_rotary_factor\": 0.5}",
                                          "{\"rope_theta\": 300.0, \"partial_rotary_factor\": 1.0}"};
  const passage expected = from_transformers();
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  load_only(PLUGIN("persimmon"));
  copy_of(PERSIMMON "/model.safetensors", "older/model.safetensors");
  for (size_t i = 0; i < SQ_COUNT(spellings); i++) {
    json_t *config = json_load_file(PERSIMMON "/config.json", 0, NULL);
    cr_assert_eq(json_object_del(config, "rope_parameters"), 0);
    cr_assert_eq(json_object_update_new(config, json_loads(spellings[i], 0, NULL)), 0);
    cr_assert_eq(json_dump_file(config, scratch_path("older/config.json"), 0), 0);
    json_decref(config);
    const bool same_model = !strstr(spellings[i], "1.0");
    cr_expect_eq(error_of(scratch_path("older"), device, &expected) <= float_tolerance, same_model, "%s", spellings[i]);
  }
  squall_device_free(device);
}

// Rewrites a file's attn_qkv tensors from a head at a time to all queries, all keys and all values.
static const char *stacked_copy(const char *path, size_t key_heads, const size_t sizes[3]) {
  size_t size;
  char *bytes = (char *)contents_of(path, &size);
  sq_checkpoint *file;
  assert_ok(sq_checkpoint_open(path, &file));
  for (const sq_tensor *tensor = file->tensors; tensor < file->tensors + file->tensor_count; tensor++) {
    if (!strstr(tensor->name, "attn_qkv")) continue;
    const size_t row = tensor->bytes / (size_t)tensor->shape[0], head_rows = sizes[0] + sizes[1] + sizes[2];
    char *to = bytes + ((const uint8_t *)tensor->data - file->mappings[0].data);
    for (size_t part = 0, start = 0; part < 3; start += sizes[part++])
      for (size_t head = 0; head < key_heads; head++)
        to = mempcpy(to, (const char *)tensor->data + (head * head_rows + start) * row, sizes[part] * row);
  }
  sq_checkpoint_free(file);
  return scratch_file("stacked.gguf", bytes, size);
}

static void check_qkv_layouts(squall_device *device) {
  load_only(PLUGIN("persimmon"));
  const char *by_head = synth("persimmon", "f32", "attention.head_count_kv=2 attention.value_length=16");
  passage expected = from_transformers(); // for its tokens
  run(by_head, device, TOKENS, &expected);
  load_only(PLUGIN("persimmon_stacked"));
  cr_expect_leq(error_of(stacked_copy(by_head, 2, (size_t[]){48, 24, 16}), device, &expected), float_tolerance);
}

// The shortconv model in plain loops over a whole sequence: no graph, no steps, no pages.
enum { LAYERS = 2, WIDTH = 96, HIDDEN = 160, TAPS = 4 };

// The values last until the next call.
static const float *weight(const sq_checkpoint *file, int layer, const char *stem) {
  static float values[MAX_VOCABULARY * WIDTH];
  char name[64];
  if (layer < 0)
    snprintf(name, sizeof name, "%s.weight", stem);
  else
    snprintf(name, sizeof name, "blk.%d.%s.weight", layer, stem);
  const sq_tensor *tensor = sq_checkpoint_tensor(file, name);
  sq_type(tensor->type)->decode(tensor->data, values, tensor->shape[0] * (tensor->rank > 1 ? tensor->shape[1] : 1));
  return values;
}

static void normalize(const float *x, const float *gain, float *y) {
  for (int t = 0; t < TOKENS; t++, x += WIDTH, y += WIDTH) {
    double squares = 0;
    for (int i = 0; i < WIDTH; i++) squares += x[i] * x[i];
    for (int i = 0; i < WIDTH; i++) y[i] = (float)(x[i] / sqrt(squares / WIDTH + 1e-5) * gain[i]);
  }
}

static void add_product(const float *x, int inputs, const float *matrix, int outputs, float *y) {
  for (int t = 0; t < TOKENS; t++)
    for (int o = 0; o < outputs; o++)
      for (int i = 0; i < inputs; i++) y[t * outputs + o] += x[t * inputs + i] * matrix[o * inputs + i];
}

static passage from_plain_loops(const char *path) {
  sq_checkpoint *file;
  assert_ok(sq_checkpoint_open(path, &file));
  cr_assert(sq_type_is_quantized(sq_checkpoint_tensor(file, "blk.0.conv_taps.weight")->type));
  passage result = {0};
  float x[TOKENS * WIDTH], h[TOKENS * WIDTH];
  const float *table = weight(file, -1, "token_embd");
  for (size_t t = 0; t < TOKENS; t++) {
    result.tokens[t] = (squall_token)((t * 37 + 11) % MAX_VOCABULARY);
    memcpy(&x[t * WIDTH], &table[(size_t)result.tokens[t] * WIDTH], WIDTH * sizeof *x);
  }
  for (int layer = 0; layer < LAYERS; layer++) {
    normalize(x, weight(file, layer, "conv_norm"), h);
    const float *taps = weight(file, layer, "conv_taps");
    for (int tap = 0; tap < TAPS; tap++)
      for (int i = tap * WIDTH; i < TOKENS * WIDTH; i++) x[i] += taps[tap * WIDTH + i % WIDTH] * h[i - tap * WIDTH];

    float gate[TOKENS * HIDDEN] = {0}, up[TOKENS * HIDDEN] = {0};
    normalize(x, weight(file, layer, "ffn_norm"), h);
    add_product(h, WIDTH, weight(file, layer, "ffn_gate"), HIDDEN, gate);
    add_product(h, WIDTH, weight(file, layer, "ffn_up"), HIDDEN, up);
    for (int i = 0; i < TOKENS * HIDDEN; i++) up[i] *= gate[i] / (1 + expf(-gate[i]));
    add_product(up, HIDDEN, weight(file, layer, "ffn_down"), WIDTH, x);
  }
  normalize(x, weight(file, -1, "output_norm"), h);
  add_product(h, WIDTH, weight(file, -1, "output"), MAX_VOCABULARY, result.logits);
  sq_checkpoint_free(file);
  return result;
}

static void check_shortconv(squall_device *device) {
  squall_device_info info = {sizeof info};
  squall_device_describe(device, &info);
  const bool runs_kernels = strstr(info.id, "opencl");
  static const char *const types[] = {"q8_0", "q4_0"};
  for (size_t i = 0; i < SQ_COUNT(types); i++) {
    load_only(PLUGIN("shortconv"));
    const char *path = synth("shortconv", types[i], NULL);
    const passage expected = from_plain_loops(path);
    cr_expect_leq(error_of(path, device, &expected), quantized_tolerance);
    load_only(PLUGIN("shortconv_wrong_kernel"));
    const double error = error_of(path, device, &expected);
    cr_expect(runs_kernels ? error > 10 * quantized_tolerance : error <= quantized_tolerance, "NMSE %.1e", error);
  }
}

#define ON_EACH_EXECUTOR(name)                                                                                         \
  VARIANT(plugin, name##_reference, check_##name, false, .id = "reference")                                            \
  VARIANT(plugin, name##_cpu, check_##name, false, .id = "cpu")                                                        \
  VARIANT(plugin, name##_opencl, check_##name, false, .id = "opencl")                                                  \
  VARIANT(plugin, name##_gpu_shape, check_##name, true, .id = "opencl", .kernels = "portable")

ON_EACH_EXECUTOR(persimmon)
ON_EACH_EXECUTOR(qkv_layouts)
ON_EACH_EXECUTOR(shortconv)
