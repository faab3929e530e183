// Models whose numbers do not fit, variants that no planner computes, and positions that a model lacks.
#include "tests/planners/cases.h"

#include <squall/graph_file.h>

#include <stdio.h>

// The stored folder of the case "folder-NAME", with some keys of its configuration changed.
static model_case open_folder(const char *name, const char *config) {
  char text[512];
  snprintf(text, sizeof text, "{\"name\": \"folder-%s\", \"folder\": \"%s\", \"config\": {%s}}", name, name, config);
  json_t *fields = json_loads(text, 0, NULL);
  cr_assert(fields, "%s is not JSON", text);
  return open_case(fields);
}

static void close_folder(model_case *c) {
  json_decref((json_t *)c->fields);
  close_case(c);
}

#define LONG_ROPE(lists) "\"rope_parameters\": {\"rope_type\": \"longrope\", " lists "}"

Test(refusals, name_the_key_or_the_tensor) {
  static const struct {
    const char *folder, *config;
    squall_code code;
    const char *message;
  } rows[] = {
      {"gpt2", "\"n_head\": 5", SQUALL_BAD_FILE,
       "attention.head_count is 5, which does not divide embedding_length, 32"},
      {"gpt2", "\"model_type\": \"baichuan\"", SQUALL_UNSUPPORTED, "the baichuan planner reads GGUF files"},
      {"gpt2", "\"n_positions\": 85", SQUALL_BAD_FILE, "wpe.weight has the shape [84, 32]"},
      {"gpt2", "\"n_inner\": 64", SQUALL_BAD_FILE, "h.0.mlp.c_fc.weight has the shape [32, 128]"},
      {"gpt2", "\"activation_function\": \"relu\"", SQUALL_UNSUPPORTED,
       "is relu, and this architecture has gelu_pytorch_tanh"},
      {"starcoder", "\"num_key_value_heads\": 2", SQUALL_BAD_FILE, "h.0.attn.c_attn.weight has the shape [48, 32]"},
      {"bloom", "\"apply_residual_connection_post_layernorm\": true", SQUALL_UNSUPPORTED, "post_layernorm is true"},
      {"mpt", "\"attn_config\": {\"prefix_lm\": true}", SQUALL_UNSUPPORTED, "attn_config.prefix_lm is true"},
      {"mpt", "\"attn_config\": {\"clip_qkv\": -1}", SQUALL_BAD_FILE, "attention.clamp_kqv is -1"},
      {"mpt", "\"attn_config\": {\"qk_ln\": true}", SQUALL_NOT_FOUND, "blocks.0.attn.q_ln.weight is missing"},
      {"mpt", "\"attn_config\": {\"alibi\": false}", SQUALL_NOT_FOUND, "wpe.weight is missing"},
      {"mpt", "\"logit_scale\": 0.5", SQUALL_UNSUPPORTED, "logit_scale"},
      {"mpt", "\"norm_type\": \"rmsnorm\"", SQUALL_UNSUPPORTED, "norm_type"},
      {"falcon-40b", "\"num_key_value_heads\": 3", SQUALL_BAD_FILE,
       "attention.head_count_kv is 3, which does not divide"},
      {"falcon-7b", "\"alibi\": true", SQUALL_UNSUPPORTED, "the key alibi is true"},
      {"falcon-7b", "\"parallel_attn\": false", SQUALL_UNSUPPORTED, "the key parallel_attn is false"},
      {"stablelm", "\"qk_layernorm\": true", SQUALL_NOT_FOUND, "q_layernorm.norms.0.weight is missing"},
      {"stablelm-12b", "\"use_parallel_residual\": false", SQUALL_NOT_FOUND,
       "post_attention_layernorm.weight is missing"},
      {"phi2-qk-norm", "\"qk_layernorm\": false", SQUALL_UNSUPPORTED,
       "no use for the tensor model.layers.0.self_attn.k_layernorm"},
      {"phi3", LONG_ROPE("\"short_factor\": [1, 1, 1, 1], \"long_factor\": [1, 2, 3]"), SQUALL_BAD_FILE,
       "long_factor must hold 4 finite numbers"},
      {"phi3", LONG_ROPE("\"short_factor\": [1, 1, 1, 1]"), SQUALL_NOT_FOUND, "rope_factors_long"},
      {"phi3", LONG_ROPE("\"factor\": 2"), SQUALL_UNSUPPORTED, "rope scaling of the type longrope"},
  };
  for (size_t i = 0; i < SQ_COUNT(rows); i++) {
    model_case c = open_folder(rows[i].folder, rows[i].config);
    squall_model_summary summary = {sizeof summary};
    assert_fails(squall_model_summarize(c.model, NULL, &summary), rows[i].code, rows[i].message);
    close_folder(&c);
  }
}

// A context may be larger than the table, since its sequences share it.
Test(refusals, positions_beyond_a_learned_table) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  model_case c = open_folder("gpt2", "");
  squall_context *context;
  squall_sequence *first, *second;
  assert_ok(squall_context_create(c.model, device, SQUALL_CONTEXT_OPTIONS(.context_size = 200, .max_sequences = 2),
                                  &context));
  assert_ok(squall_sequence_create(context, &first));
  assert_ok(squall_sequence_create(context, &second));

  assert_ok(squall_context_run(context, SQUALL_BATCH(.count = 83, .tokens = c.tokens, .sequence = first)));
  assert_fails(squall_context_run(context, SQUALL_BATCH(.count = 2, .tokens = c.tokens, .sequence = first)),
               SQUALL_CONTEXT_FULL, "no position 84: its tensor position_embd.weight has 84 rows");
  cr_assert_eq(squall_sequence_length(first), 83);
  assert_fails(squall_context_run(context, SQUALL_BATCH(.count = 1, .tokens = c.tokens, .sequence = second,
                                                        .positions = (int32_t[]){-1})),
               SQUALL_INVALID_ARGUMENT, "no position -1");
  assert_ok(squall_context_run(context, SQUALL_BATCH(.count = 84, .tokens = c.tokens, .sequence = second)));

  squall_graph *graph;
  assert_fails(squall_model_graph(c.model, SQUALL_CONTEXT_OPTIONS(.batch_size = 1), 84, &graph), SQUALL_CONTEXT_FULL,
               "no position 84");
  squall_context_free(context);
  close_folder(&c);
  squall_device_free(device);
}
