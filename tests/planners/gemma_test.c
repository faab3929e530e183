// What the stored cases of the Gemma family do not show: real files' keys, memory, and refusals.
#include "engine/model.h"
#include "runtime/plan.h"
#include "tests/planners/cases.h"
#include "tests/support/tiny.h"

#include <squall/graph_file.h>

#include <math.h>
#include <unistd.h>

enum { LAYERS = 25 };

static void logits_with(const char *path, const sq_meta *entries, size_t count, float *logits) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  tiny t;
  assert_ok(squall_model_open(path, NULL, &t.model));
  sq_checkpoint *checkpoint = t.model->checkpoint;
  for (size_t i = 0; i < count; i++) assert_ok(sq_metadata_set(&checkpoint->metadata, &checkpoint->arena, entries[i]));
  assert_ok(squall_context_create(t.model, device, NULL, &t.context));
  assert_ok(squall_sequence_create(t.context, &t.sequence));
  tiny_run(&t, 0, 12, logits);
  tiny_free(&t);
  squall_device_free(device);
}

Test(gemma, real_files_list_their_sparse_and_sliding_layers) {
  double cuts[LAYERS];
  int64_t slides[LAYERS];
  for (int i = 0; i < LAYERS; i++) cuts[i] = i < 10 ? 1.6448536 : -INFINITY, slides[i] = i % 5 != 4;
  const sq_meta entries[] = {
      {"gemma3n.activation_sparsity_scale", SQ_META_REAL, true, LAYERS, .reals = cuts},
      {"gemma3n.attention.sliding_window_pattern", SQ_META_BOOL, true, LAYERS, .integers = slides},
  };
  const char *path = tiny_file("gemma3n", "f32", NULL);
  float usual[TINY_VOCABULARY], listed[TINY_VOCABULARY];
  logits_with(path, NULL, 0, usual);
  logits_with(path, entries, 2, listed);
  cr_assert_lt(nmse(usual, listed, TINY_VOCABULARY), 1e-3); // 25 layers magnify the thresholds' last bit
  cuts[0] = -INFINITY;
  logits_with(path, &entries[0], 1, listed);
  cr_assert_gt(nmse(usual, listed, TINY_VOCABULARY), 1e-2);
  slides[0] = false;
  logits_with(path, &entries[1], 1, listed);
  cr_assert_gt(nmse(usual, listed, TINY_VOCABULARY), 1e-2);
}

Test(gemma, the_per_layer_table_takes_no_memory_on_the_device) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  squall_model *model;
  squall_graph *graph;
  squall_model_summary summary = {sizeof summary};
  sq_memory_needs needs;
  assert_ok(squall_model_open(tiny_file("gemma3n", "f32", NULL), NULL, &model));
  assert_ok(squall_model_summarize(model, NULL, &summary));
  assert_ok(squall_model_graph(model, SQUALL_CONTEXT_OPTIONS(.batch_size = 1), 0, &graph));
  assert_ok(sq_graph_needs(graph, device, &needs));
  const double table_bytes = 4.0 * TINY_VOCABULARY * LAYERS * 256;
  cr_assert_lt(needs.weights + needs.other, (double)summary.weight_bytes - 0.9 * table_bytes);
  cr_assert_eq(summary.cache_bytes_per_token, 20 * (12 + 12) * 2, "only the first 20 layers have a cache");
  squall_graph_free(graph);
  squall_model_free(model);
  squall_device_free(device);
}

Test(gemma, variants_that_are_not_computed_are_refused) {
  static const struct {
    const char *folder, *config, *words;
    squall_code code;
  } variants[] = {
      {"gemma", "\"hidden_act\": \"silu\"", "hidden_act is silu", SQUALL_UNSUPPORTED},
      {"gemma2", "\"hidden_activation\": \"relu\"", "is relu", SQUALL_UNSUPPORTED},
      {"gemma3", "\"layer_types\": \"chunked_attention\"", "chunked_attention", SQUALL_UNSUPPORTED},
      {"gemma3n", "\"altup_active_idx\": 1", "altup.active_idx", SQUALL_UNSUPPORTED},
      {"gemma3n", "\"altup_num_inputs\": 5", "altup_projections.3", SQUALL_NOT_FOUND},
      {"gemma3n", "\"num_kv_shared_layers\": 4", "layer 1 no cache", SQUALL_BAD_FILE},
      {"gemma3n", "\"activation_sparsity_pattern\": 1.0", "activation_sparsity_pattern", SQUALL_BAD_FILE},
  };
  for (size_t i = 0; i < SQ_COUNT(variants); i++) {
    char text[256];
    snprintf(text, sizeof text, "{%s}", variants[i].config);
    json_t *fields = json_pack("{ss+ ss so}", "name", variants[i].folder, "-folder", "folder", variants[i].folder,
                               "config", json_loads(text, 0, NULL));
    model_case c = open_case(fields);
    assert_fails(squall_model_summarize(c.model, NULL, &(squall_model_summary){sizeof(squall_model_summary)}),
                 variants[i].code, variants[i].words);
    close_case(&c);
    json_decref(fields);
    cr_assert_eq(unlink(scratch_path("%s-folder/model.safetensors", variants[i].folder)), 0);
  }
}
