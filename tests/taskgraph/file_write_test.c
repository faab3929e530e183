// Writing, hashing and cutting graphs, those of models too.
#include "tests/support/tiny.h"
#include "tests/taskgraph/file_support.h"

#include <glob.h>
#include <math.h>

static char *written(const squall_graph *graph, squall_graph_format format, const squall_graph_file *origin) {
  char *text;
  assert_ok(squall_graph_write(graph, SQUALL_GRAPH_WRITE_OPTIONS(.format = format, .origin = origin), &text));
  return text;
}

static uint64_t hash_of(const squall_graph *graph) {
  uint64_t hash;
  assert_ok(squall_graph_hash(graph, &hash));
  return hash;
}

// Asserts that the JSON and the hash stay the same, and returns the file that was read back.
static squall_graph_file *round_trip(const squall_graph *graph, const squall_graph_file *origin) {
  char *first = written(graph, SQUALL_GRAPH_JSON, origin);
  squall_graph_file *file = read_graph(scratch_file("written.json", first, strlen(first)), NULL);
  char *second = written(squall_graph_file_graph(file), SQUALL_GRAPH_JSON, origin ? file : NULL);
  cr_assert_str_eq(first, second);
  cr_assert_eq(hash_of(graph), hash_of(squall_graph_file_graph(file)));
  squall_free(first);
  squall_free(second);
  return file;
}

// Runs the graph on a device, and gives the whole of one F32 output, which the caller frees.
static float *result_of(const squall_graph *graph, const char *id, const char *name) {
  const sq_buffer *buffer = buffer_of(graph, name);
  const size_t bytes = sq_buffer_bytes(buffer, buffer->rows);
  float *values = malloc(bytes);
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = id));
  squall_plan *plan;
  assert_ok(squall_plan_create(graph, device, NULL, &plan));
  assert_ok(squall_plan_run(plan));
  assert_ok(squall_plan_read(plan, &buffer->whole, 0, values, bytes));
  squall_plan_free(plan);
  squall_device_free(device);
  double energy = 0;
  for (size_t i = 0; i < bytes / sizeof *values; i++) energy += (double)values[i] * values[i];
  cr_assert(isfinite(energy) && energy > 0, "%s has the energy %g", name, energy);
  return values;
}

static void assert_same_result(const squall_graph *a, const squall_graph *b, const char *id, const char *name) {
  float *first = result_of(a, id, name), *second = result_of(b, id, name);
  cr_assert(memcmp(first, second, sq_buffer_bytes(buffer_of(a, name), buffer_of(a, name)->rows)) == 0, "%s", name);
  free(first);
  free(second);
}

Test(file_write, a_file_comes_back_with_its_data) {
  glob_t paths;
  cr_assert(glob(SQ_SOURCE_DIR "/examples/graphs/*.json", 0, NULL, &paths) == 0);
  cr_assert(glob(VERSION_1_SAMPLE, GLOB_APPEND, NULL, &paths) == 0);
  for (size_t i = 0; i < paths.gl_pathc; i++) {
    squall_graph_file *file = read_graph(paths.gl_pathv[i], NULL);
    const squall_graph *graph = squall_graph_file_graph(file);
    squall_graph_file *again = round_trip(graph, file);
    for (size_t b = 0; b < graph->buffer_count; b++) {
      const sq_buffer *ours = graph->buffers[b], *theirs = buffer_of(squall_graph_file_graph(again), ours->name);
      cr_assert(!ours->data || memcmp(ours->data, theirs->data, sq_buffer_bytes(ours, ours->rows)) == 0, "%s",
                ours->name);
    }
    squall_graph_file_free(again);
    squall_graph_file_free(round_trip(graph, NULL));
    squall_graph_file_free(file);
  }
  globfree(&paths);
}

Test(file_write, every_setting_of_every_task_comes_back) {
  squall_graph_file *file = read_graph(VERSION_1_SAMPLE, NULL);
  squall_graph_file *again = round_trip(squall_graph_file_graph(file), NULL);
  static const char *const outputs[] = {"blk.0.attention", "sum", "scaled"};
  for (size_t i = 0; i < SQ_COUNT(outputs); i++)
    assert_same_result(squall_graph_file_graph(file), squall_graph_file_graph(again), "opencl", outputs[i]);
  squall_graph_file_free(again);
  squall_graph_file_free(file);
}

Test(file_write, experts_and_attention_come_back_and_are_right) {
  squall_graph_file *file = read_graph(EXPERTS_SAMPLE, NULL), *again = round_trip(squall_graph_file_graph(file), file);
  static const char *const devices[] = {"reference", "cpu"}, *const outputs[] = {"mixed", "heads", "clamped", "capped",
                                                                                 "attention"};
  for (size_t i = 0; i < SQ_COUNT(devices); i++) {
    squall_expectations found;
    assert_ok(check_on(devices[i], file, &found));
    cr_assert_eq(found.passed, 7);
  }
  for (size_t i = 0; i < SQ_COUNT(outputs); i++)
    assert_same_result(squall_graph_file_graph(file), squall_graph_file_graph(again), "cpu", outputs[i]);
  squall_graph_file_free(again);
  squall_graph_file_free(file);
}

static uint64_t hash_of_gemm(const squall_graph_file_options *options) {
  squall_graph_file *file = read_graph(SQ_SOURCE_DIR "/examples/graphs/gemm.json", options);
  cr_assert_eq(!buffer_of(squall_graph_file_graph(file), "b")->data, options && options->no_weights);
  const uint64_t hash = hash_of(squall_graph_file_graph(file));
  squall_graph_file_free(file);
  return hash;
}

Test(file_write, the_hash_follows_the_work) {
  const uint64_t usual = hash_of_gemm(NULL);
  cr_assert_eq(hash_of_gemm(SQUALL_GRAPH_FILE_OPTIONS(.no_weights = true)), usual);
  cr_assert_neq(hash_of_gemm(PARAMETERS("tile=8")), usual);
  cr_assert_neq(hash_of_gemm(PARAMETERS("k=128")), usual);
}

Test(file_write, names_stay_text) {
  squall_graph *graph;
  assert_ok(squall_graph_create(&graph));
  squall_value *x = squall_buffer(graph, "x\\", SQUALL_BUFFER(.role = SQUALL_INPUT, .columns = 2));
  squall_output(graph, squall_add(graph, "a\"];\n<script>&lt;.0.\x1b[2J\t\xc2\x9b", x, x));
  char *text = written(graph, SQUALL_GRAPH_TEXT, NULL), *dot = written(graph, SQUALL_GRAPH_DOT, NULL);
  cr_assert(strstr(text, "\n\"a\\\"];\\n<script>&lt;.0.\\u001b[2J\\t\\u009b\"  add"), "%s", text);
  cr_assert(strstr(dot, "label=\"\\\"a\\\\\\\"];\\\\n&lt;script&gt;&amp;lt;.0\\\"\";\n"), "%s", dot);
  // Each string ends on its own line, and no part of a name lies outside one.
  bool quoted = false;
  for (const char *c = dot; *c; c++) {
    cr_assert(*c == '\n' ? !quoted : *c >= ' ' && *c != '<' && (quoted || *c != '&'), "%s", c);
    quoted ^= *c == '"';
    c += *c == '\\';
  }
  squall_graph_file_free(round_trip(graph, NULL));
  squall_free(text);
  squall_free(dot);
  squall_graph_free(graph);
}

static squall_model *open_tiny(const char *type) {
  squall_model *model;
  assert_ok(squall_model_open(tiny_file("qwen2", type, NULL), NULL, &model));
  return model;
}

static squall_graph *step_of(const squall_model *model, int32_t tokens, int32_t depth) {
  squall_graph *graph;
  assert_ok(squall_model_graph(model, SQUALL_CONTEXT_OPTIONS(.batch_size = tokens), depth, &graph));
  return graph;
}

Test(file_model, a_step_gives_the_logits_that_a_context_does) {
  const squall_context_options *options = SQUALL_CONTEXT_OPTIONS(.batch_size = 70, .rope_base = 300, .rope_scale = 2);
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  tiny t = tiny_load(tiny_file("qwen2", "f32", NULL), device, options);
  squall_graph *graph;
  assert_ok(squall_model_graph(t.model, options, 0, &graph));
  cr_assert_eq(buffer_of(graph, "output_bias")->rows, 1);

  float wanted[TINY_VOCABULARY], *logits = result_of(graph, "cpu", "output_bias");
  const squall_token *tokens = buffer_of(graph, "tokens")->data;
  assert_ok(squall_context_run(t.context, SQUALL_BATCH(.count = 70, .tokens = tokens, .sequence = t.sequence)));
  assert_ok(squall_context_logits(t.context, 0, wanted));
  cr_assert_lt(nmse(wanted, logits, TINY_VOCABULARY), 1e-9);
  free(logits);
  squall_graph_free(graph);
  tiny_free(&t);
  squall_device_free(device);
}

Test(file_model, a_step_at_a_depth_reads_back_and_runs) {
  squall_model *model = open_tiny("q4_0");
  squall_graph *graph = step_of(model, 3, 47), *none;
  cr_assert_arr_eq(buffer_of(graph, "places")->data, ((int32_t[]){0, 47, 0, 48, 0, 49}), 6 * sizeof(int32_t));
  cr_assert_arr_eq(buffer_of(graph, "positions")->data, ((int32_t[]){47, 48, 49}), 3 * sizeof(int32_t));
  cr_assert_arr_eq(buffer_of(graph, "pages")->data, ((int32_t[]){0, 1, 2, 3}), 4 * sizeof(int32_t));
  squall_graph_file *file = round_trip(graph, NULL);
  const squall_graph *again = squall_graph_file_graph(file);
  cr_assert_eq(buffer_of(again, "blk.1.attn_q.weight")->type, SQUALL_Q4_0);
  const sq_buffer *frequencies = buffer_of(graph, "blk.1.rope.frequencies");
  cr_assert_arr_eq(buffer_of(again, frequencies->name)->data, frequencies->data, sq_buffer_bytes(frequencies, 1));
  free(result_of(again, "cpu", "output_bias"));

  char *dot = written(graph, SQUALL_GRAPH_DOT, NULL);
  const char *layer = strstr(dot, "{\n    label=\"blk.1\";");
  cr_assert(layer && strstr(layer, "blk.1.ffn_residual") < strchr(layer, '}') && strstr(dot, "blk.0.qkv") < layer);
  assert_fails(squall_model_graph(model, SQUALL_CONTEXT_OPTIONS(.context_size = 8, .batch_size = 4), 5, &none),
               SQUALL_CONTEXT_FULL, "4 more tokens do not fit");
  assert_fails(squall_model_graph(model, NULL, -1, &none), SQUALL_INVALID_ARGUMENT, "-1 tokens");
  squall_free(dot);
  squall_graph_file_free(file);
  squall_graph_free(graph);
  squall_model_free(model);
}

static squall_graph *cut(const squall_graph *graph, const char *pattern) {
  squall_graph *part;
  assert_ok(squall_graph_cut(graph, pattern, &part));
  return part;
}

Test(file_cut, a_layer_runs_alone) {
  squall_model *model = open_tiny("f32");
  squall_graph *graph = step_of(model, 5, 0), *layer = cut(graph, "blk.1.*"), *all = cut(graph, "*"), *none;
  cr_assert_eq(buffer_of(layer, "blk.0.ffn_residual")->role, SQUALL_INPUT);
  cr_assert(!squall_graph_find(layer, "blk.0.cache") && !squall_graph_find(layer, "tokens") &&
            layer->extent_count == 1);
  for (size_t i = 0; i < layer->buffer_count; i++)
    cr_assert_eq(layer->buffers[i]->role == SQUALL_OUTPUT, strcmp(layer->buffers[i]->name, "blk.1.ffn_residual") == 0);
  free(result_of(layer, "cpu", "blk.1.ffn_residual"));
  cr_assert_eq(hash_of(all), hash_of(graph));
  assert_same_result(graph, all, "cpu", "output_bias");
  assert_fails(squall_graph_cut(graph, "blk.2.*", &none), SQUALL_NOT_FOUND, "pattern \"blk.2.*\": no task matches");
  squall_graph_free(layer);
  squall_graph_free(all);
  squall_graph_free(graph);
  squall_model_free(model);
}

Test(file_cut, each_task_runs_alone_and_reads_back) {
  squall_model *model = open_tiny("q8_0");
  squall_graph *graph = step_of(model, 5, 20);
  for (const sq_task *task = graph->tasks; task < graph->tasks + graph->task_count; task++) {
    squall_graph *part = cut(graph, task->name);
    cr_assert_eq(part->task_count, task->kind == SQ_STORE || task->kind == SQ_ATTENTION ? 2 : 1);
    if (task->kind != SQ_ARGMAX) free(result_of(part, "cpu", part->tasks[part->task_count - 1].name));
    squall_graph_file_free(round_trip(part, NULL));
    squall_graph_free(part);
  }
  squall_graph_free(graph);
  squall_model_free(model);
}

Test(file_cut, a_kernel_keeps_its_state_and_gets_its_input) {
  squall_graph_file *file = read_graph(VERSION_1_SAMPLE, NULL);
  squall_graph *part = cut(squall_graph_file_graph(file), "own.*");
  cr_assert(buffer_of(part, "embedding")->role == SQUALL_INPUT && buffer_of(part, "sums")->role == SQUALL_STATE);
  const float *x = buffer_of(part, "embedding")->data;
  float *sums = result_of(part, "opencl", "sums");
  for (int i = 0; i < 12; i++) cr_assert(x[i] != 0 && fabsf(sums[i] - (100 + 2 * x[i])) < 1e-4F);
  free(sums);
  squall_graph_free(part);
  squall_graph_file_free(file);
}
