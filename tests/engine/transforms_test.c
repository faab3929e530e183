// Transforms from a folder's tensors to GGUF's form. Each stored value is its own index, so a result lists its sources.
#include "engine/planner.h"
#include "models/gguf_writer.h"
#include "tests/support/check.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
  const char *name, *shape;
  int count, first; // of its values
  bool bytes;
} stored;

static const char *folder_with(const stored *tensors) {
  static const char config[] = "{\"text_config\": {\"hidden_size\": 4, \"num_attention_heads\": 4, "
                               "\"num_key_value_heads\": 2, \"head_dim\": 6, \"partial_rotary_factor\": 0.7}}";
  sq_text header = {0}, data = {0}, file = {0};
  for (const stored *t = tensors; t->name; t++) {
    const size_t start = data.size;
    for (int i = t->first; i < t->first + t->count; i++)
      sq_text_append(&data, t->bytes ? (void *)&(uint8_t){(uint8_t)i} : (void *)&(float){(float)i}, t->bytes ? 1 : 4);
    sq_text_format(&header, "%s\"%s\": {\"dtype\": \"%s\", \"shape\": [%s], \"data_offsets\": [%zu, %zu]}",
                   t == tensors ? "{" : ",", t->name, t->bytes ? "U8" : "F32", t->shape, start, data.size);
  }
  sq_text_append(&file, (const char *)&(uint64_t){header.size + 1}, 8);
  sq_text_format(&file, "%s}", header.data);
  sq_text_append(&file, data.data, data.size);
  scratch_file("m/model.safetensors", file.data, file.size);
  scratch_file("m/config.json", config, strlen(config));
  sq_text_free(&header);
  sq_text_free(&data);
  sq_text_free(&file);
  return scratch_path("m");
}

static sq_checkpoint *checkpoint;
static squall_planner_descriptor descriptor;
static squall_planner planner;

static void stop(void) {
  squall_graph_free(planner.graph);
  sq_checkpoint_free(checkpoint);
}

TestSuite(transforms, .fini = stop);

static squall_planner *start(const char *path, const squall_alias *aliases) {
  stop();
  assert_ok(sq_checkpoint_open(path, &checkpoint));
  descriptor = (squall_planner_descriptor){.architecture = "test", .tensors = aliases, .older_tensors = aliases};
  planner = (squall_planner){{&descriptor, checkpoint}, .layer = 3};
  assert_ok(squall_graph_create(&planner.graph));
  return &planner;
}

#define START(aliases, ...) start(folder_with((const stored[]){__VA_ARGS__, {0}}), aliases)

static const sq_tensor_view *last_request(void) {
  assert_ok(squall_graph_check(planner.graph));
  return planner.requested[planner.requested_count - 1];
}

// Reads the last tensor that was asked for, whole and then a row at a time.
static void assert_values(const char *expected) {
  const sq_tensor_view *view = last_request();
  const int64_t rows = sq_tensor_rows(&view->tensor), columns = sq_tensor_columns(&view->tensor);
  float whole[64], row[64];
  sq_text text = {0};
  assert_ok(sq_view_read_floats(view, 0, rows, whole));
  for (int64_t r = 0; r < rows; r++) {
    assert_ok(sq_view_read_floats(view, r, 1, row));
    cr_assert(memcmp(row, whole + r * columns, (size_t)columns * sizeof *row) == 0);
    for (int64_t c = 0; c < columns; c++) sq_text_format(&text, "%s%g", c ? " " : r ? ", " : "", row[c]);
  }
  cr_assert_str_eq(text.data, expected);
  sq_text_free(&text);
}

Test(transforms, heads_are_interleaved_and_regrouped) {
  static const squall_alias aliases[] = {{"attn_k", "model.layers.*.k", {SQUALL_INTERLEAVE_ROPE}},
                                         {"attn_qkv", "transformer.h.*.qkv", {SQUALL_REGROUP_QKV}},
                                         {0}};
  squall_planner *p = START(aliases, {"model.language_model.layers.3.k.weight", "12, 1", 12},
                            {"h.3.qkv.weight", "8, 2", 16}, {"h.3.qkv.bias", "8", 8});
  float bias[8];
  squall_tensor_matrix(p, "attn_k.weight", 12, 1);
  assert_values("0, 2, 1, 3, 4, 5, 6, 8, 7, 9, 10, 11"); // four of a head's six values turn
  sq_put_integer(&(sq_metadata_builder){&p->source.settings, &p->graph->arena}, "attention.key_length", 1);
  squall_tensor_matrix(p, "attn_qkv.weight", 8, 2);
  assert_values("0 1, 2 3, 8 9, 10 11, 4 5, 12 13, 6 7, 14 15");
  squall_tensor_vector(p, "attn_qkv.bias", 8, bias);
  assert_values("0 1 4 5 2 6 3 7");
  assert_ok(sq_check_tensors_used(p));
}

Test(transforms, vectors_gain_one_and_stack) {
  static const squall_alias aliases[] = {
      {"attn_norm", "norm", {SQUALL_ADD_ONE}}, {"attn_q_norm", "heads.#"}, {"sinks.weight", "layers.*.s"}, {0}};
  squall_planner *p = START(aliases, {"language_model.norm.weight", "2", 2}, {"heads.0.weight", "2", 2},
                            {"heads.1.weight", "2", 2, 10}, {"layers.3.s", "3", 3});
  float values[4];
  squall_tensor_vector(p, "attn_norm.weight", 2, values);
  cr_assert(values[0] == 1 && values[1] == 2);
  squall_tensor_vectors(p, "attn_q_norm.weight", 2, 2, values);
  assert_values("0 1, 10 11");
  squall_tensor_matrix(p, "sinks.weight", 1, 3);
  assert_values("0 1 2");
}

#define EXPERTS "model.layers.3.mlp.experts."

Test(transforms, experts_are_stacked_or_split) {
  squall_planner *p = START(NULL, {EXPERTS "0.down_proj.weight", "1, 2", 2},
                            {EXPERTS "1.down_proj.weight", "1, 2", 2, 7}, {EXPERTS "gate_up_proj", "2, 2, 2", 8});
  squall_tensor_matrices(p, "ffn_down_exps.weight", 2, 1, 2);
  assert_values("0 1, 7 8");
  squall_tensor_matrices(p, "ffn_gate_exps.weight", 2, 1, 2);
  assert_values("0 1, 4 5");
  assert_fails(sq_check_tensors_used(p), SQUALL_UNSUPPORTED, "no use for part of the tensor " EXPERTS "gate_up_proj");
  squall_tensor_matrices(p, "ffn_up_exps.weight", 2, 1, 2);
  assert_values("2 3, 6 7");
  assert_ok(sq_check_tensors_used(p));
}

Test(transforms, a_stack_that_does_not_fit_is_refused) {
  squall_planner *p = START(NULL, {EXPERTS "0.up_proj.weight", "1, 2", 2}, {EXPERTS "1.up_proj.weight", "2, 1", 2});
  squall_tensor_matrices(p, "ffn_up_exps.weight", 3, 1, 2);
  assert_fails(squall_graph_check(p->graph), SQUALL_NOT_FOUND, EXPERTS "2.up_proj.weight is missing");
  p = start(scratch_path("m"), NULL);
  squall_tensor_matrices(p, "ffn_up_exps.weight", 2, 1, 2);
  assert_fails(squall_graph_check(p->graph), SQUALL_BAD_FILE, "must have the same shape and type");
  p = START(NULL, {EXPERTS "gate_up_proj", "4, 2, 2", 16});
  squall_tensor_matrices(p, "ffn_up_exps.weight", 2, 2, 2);
  assert_fails(squall_graph_check(p->graph), SQUALL_BAD_FILE, "has the shape [4, 2, 2]");
}

static const squall_alias alternating[] = {
    {"ffn_up_exps", "model.layers.*.mlp.experts.gate_up_proj", {SQUALL_TRANSPOSE, SQUALL_ODD_ROWS}}, {0}};

Test(transforms, transposed_experts_alternate_with_their_biases) {
  squall_planner *p =
      START(alternating, {EXPERTS "gate_up_proj", "2, 3, 4", 24}, {EXPERTS "gate_up_proj_bias", "2, 4", 8});
  squall_tensor_matrices(p, "ffn_up_exps.weight", 2, 2, 3);
  assert_values("1 5 9, 3 7 11, 13 17 21, 15 19 23");
  squall_tensor_matrix(p, "ffn_up_exps.bias", 2, 2);
  assert_values("1 3, 5 7");
}

Test(transforms, mxfp4_blocks_join_their_scales) {
  squall_planner *p = START(alternating, {EXPERTS "gate_up_proj_blocks", "2, 2, 1, 16", 64, 0, true},
                            {EXPERTS "gate_up_proj_scales", "2, 2, 1", 4, 126, true});
  static const float e2m1[16] = {0, .5F, 1, 1.5F, 2, 3, 4, 6, 0, -.5F, -1, -1.5F, -2, -3, -4, -6};
  float values[2][32];
  squall_tensor_matrices(p, "ffn_up_exps.weight", 2, 1, 32);
  assert_ok(sq_view_read_floats(last_request(), 0, 2, values[0]));
  for (int expert = 0; expert < 2; expert++)
    for (int i = 0; i < 32; i++) {
      const int byte = 32 * expert + 16 + i / 2;
      cr_assert(values[expert][i] == e2m1[i % 2 ? byte >> 4 : byte & 15] * (expert ? 4 : 1));
    }
}

// Blocks whose largest value is 127 are exact in Q8_0.
static squall_status *fill_latent(void *user, const sq_tensor *tensor, int64_t first, int64_t count, void *data) {
  (void)user;
  for (int64_t row = 0; row < count; row++) {
    float values[32] = {127};
    for (int i = 1; i < 32; i++) values[i] = (float)(10 * (first + row) + i);
    sq_type(tensor->type)->encode(values, (char *)data + sq_type_bytes(tensor->type, 32 * row), 32);
  }
  return NULL;
}

Test(transforms, an_older_file_s_quantised_tensor_is_split) {
  static const squall_alias aliases[] = {{"attn_k_b", "blk.*.attn_kv_b", {SQUALL_FIRST_ROWS, SQUALL_TRANSPOSE}},
                                         {"attn_v_b", "blk.*.attn_kv_b", {SQUALL_LAST_ROWS}},
                                         {0}};
  const sq_tensor tensor = {"blk.3.attn_kv_b.weight", SQUALL_Q8_0, 2, {6, 32}};
  assert_ok(sq_gguf_write(scratch_path("m.gguf"), &(sq_metadata){0}, &tensor, 1, &(sq_gguf_filler){fill_latent}));
  squall_planner *p = start(scratch_path("m.gguf"), aliases);
  float keys[2][32][2], values[2][32];
  squall_tensor_matrices(p, "attn_k_b.weight", 2, 32, 2);
  cr_assert(last_request()->tensor.type == SQUALL_F16);
  assert_ok(sq_view_read_floats(last_request(), 0, 64, keys[0][0]));
  squall_tensor_matrices(p, "attn_v_b.weight", 2, 1, 32);
  cr_assert(last_request()->tensor.type == SQUALL_Q8_0);
  assert_ok(sq_view_read_floats(last_request(), 0, 2, values[0]));
  for (int head = 0; head < 2; head++)
    for (int i = 1; i < 32; i++)
      cr_assert(keys[head][i][0] == 30 * head + i && keys[head][i][1] == 30 * head + 10 + i &&
                values[head][i] == 30 * head + 20 + i);
  assert_ok(sq_check_tensors_used(p));
}
