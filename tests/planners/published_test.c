// What published files have and the tiny models lack, and what other engines want of the files that Squall writes.
#include "engine/model.h"
#include "taskgraph/graph.h"
#include "tests/planners/cases.h"
#include "tests/support/tiny.h"

#include <squall/graph_file.h>

static squall_model *open_with(const char *path, const sq_meta *entry) {
  squall_model *model;
  assert_ok(squall_model_open(path, NULL, &model));
  if (entry) assert_ok(sq_metadata_set(&model->checkpoint->metadata, &model->checkpoint->arena, *entry));
  return model;
}

static squall_status *summarize_with(const char *path, const sq_meta *entry, squall_model_summary *summary) {
  squall_model *model = open_with(path, entry);
  *summary = (squall_model_summary){sizeof *summary};
  squall_status *status = squall_model_summarize(model, NULL, summary);
  squall_model_free(model);
  return status;
}

Test(published, a_count_may_be_stored_as_a_float) {
  enum { LAYER_BYTES = (12 + 12) * 2 };
  const char *path = tiny_file("gemma3n", "f32", NULL);
  double shared = 10;
  const sq_meta entry = {"gemma3n.attention.shared_kv_layers", SQ_META_REAL, false, 1, .reals = &shared};
  squall_model_summary summary;
  assert_ok(summarize_with(path, &entry, &summary));
  cr_assert_eq(summary.cache_bytes_per_token, (25 - 10) * LAYER_BYTES);
  shared = 10.5;
  assert_fails(summarize_with(path, &entry, &summary), SQUALL_BAD_FILE, "shared_kv_layers must hold a whole number");
}

Test(published, block_count_may_include_layers_that_guess_further_tokens) {
  squall_model_summary shorter, summary;
  assert_ok(summarize_with(tiny_file("deepseek2", "f32", "block_count=2"), NULL, &shorter));
  const char *path = tiny_file("deepseek2", "f32", NULL);
  int64_t guessing = 1;
  const sq_meta entry = {"deepseek2.nextn_predict_layers", SQ_META_INTEGER, false, 1, .integers = &guessing};
  assert_ok(summarize_with(path, &entry, &summary));
  cr_assert_eq(summary.parameters, shorter.parameters);
  guessing = 3;
  assert_fails(summarize_with(path, &entry, &summary), SQUALL_BAD_FILE, "nextn_predict_layers");
}

// Frees the model. The task is the first whose name holds `name`, without its pointers' targets.
static sq_task task_of(squall_model *model, const char *name) {
  squall_graph *graph;
  assert_ok(squall_model_graph(model, SQUALL_CONTEXT_OPTIONS(.batch_size = 1), 0, &graph));
  size_t i = 0;
  while (i < graph->task_count && !strstr(graph->tasks[i].name, name)) i++;
  cr_assert_lt(i, graph->task_count, "there is no task %s", name);
  const sq_task task = graph->tasks[i];
  squall_graph_free(graph);
  squall_model_free(model);
  return task;
}

Test(published, a_selection_bias_implies_a_sigmoid_router) {
  const char *path = tiny_file("deepseek2", "f32", "expert_gating_func=0");
  cr_assert(task_of(open_with(path, NULL), "ffn_routes").route.sigmoid);
  path = tiny_file("deepseek2", "f32", "expert_gating_func=0 optional_tensors=none");
  cr_assert_not(task_of(open_with(path, NULL), "ffn_routes").route.sigmoid);
}

// The two forms differ by less than the tolerance of the logits.
Test(published, each_architecture_has_its_own_form_of_gelu) {
  static const struct {
    const char *architecture, *task;
    squall_activation form;
  } forms[] = {
      {"falcon", "ffn_activation", SQUALL_GELU},     {"mpt", "ffn_activation", SQUALL_GELU},
      {"bloom", "ffn_activation", SQUALL_GELU_TANH}, {"gpt2", "ffn_activation", SQUALL_GELU_TANH},
      {"phi2", "ffn_activation", SQUALL_GELU_TANH},  {"starcoder", "ffn_activation", SQUALL_GELU_TANH},
      {"gemma", "ffn_glu", SQUALL_GELU_TANH},        {"gemma2", "ffn_glu", SQUALL_GELU_TANH},
      {"gemma3", "ffn_glu", SQUALL_GELU_TANH},       {"gemma3n", "ffn_glu", SQUALL_GELU_TANH},
      {"gemma3n", "inp_glu", SQUALL_GELU_TANH},      {"gemma3n", "blk.10.ffn_glu", SQUALL_GELU_TANH},
  };
  for (size_t i = 0; i < SQ_COUNT(forms); i++) {
    squall_model *model = open_with(tiny_file(forms[i].architecture, "f32", NULL), NULL);
    cr_expect_eq(task_of(model, forms[i].task).activation, forms[i].form, "%s", forms[i].architecture);
  }
}

static squall_model *folder_with(const char *folder, const char *key, const char *text) {
  return open_with(folder, &(sq_meta){key, SQ_META_STRING, false, 1, .strings = (sq_span[]){sq_span_of(text)}});
}

#define STORED SQ_SOURCE_DIR "/tests/planners/data/"

Test(published, a_folder_chooses_the_form_of_gelu_but_for_the_first_gemmas_misnomer) {
  cr_expect_eq(task_of(folder_with(STORED "gpt2", "activation_function", "gelu"), "ffn_activation").activation,
               SQUALL_GELU);
  cr_expect_eq(task_of(folder_with(STORED "falcon-7b", "activation", "gelu_new"), "ffn_activation").activation,
               SQUALL_GELU_TANH);
  cr_expect_eq(task_of(folder_with(STORED "gemma", "hidden_act", "gelu"), "ffn_glu").activation, SQUALL_GELU_TANH);
}

Test(published, a_converted_gemma_3n_has_the_tensors_that_llama_cpp_wants) {
  enum { VOCABULARY = 100, STORED_ROWS = 90 };
  squall_model *model = open_with(STORED "gemma3n", NULL);
  cr_assert_null(sq_checkpoint_tensor(model->checkpoint, "model.layers.4.self_attn.k_proj.weight"));
  assert_ok(squall_convert(model, scratch_path("out.gguf"), SQUALL_CONVERT_OPTIONS(.type = "f32", .threads = 1)));
  squall_model_free(model);

  model = open_with(scratch_path("out.gguf"), NULL);
  const sq_tensor *table = sq_checkpoint_tensor(model->checkpoint, "per_layer_token_embd.weight");
  cr_assert_eq(table->shape[0], VOCABULARY);
  const float *rows = table->data;
  cr_assert_arr_eq(rows + STORED_ROWS * table->shape[1], rows, (size_t)table->shape[1] * sizeof *rows);
  static const char *const idle[] = {"blk.4.attn_k.weight", "blk.4.attn_v.weight", "blk.4.attn_k_norm.weight"};
  for (size_t i = 0; i < SQ_COUNT(idle); i++)
    cr_expect(sq_checkpoint_tensor(model->checkpoint, idle[i]), "%s", idle[i]);
  squall_model_free(model);
}
