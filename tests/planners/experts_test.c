// Models with experts or latent attention: older files, the sizes that are refused, launches, and the cache.
#include "engine/model.h"
#include "engine/planner.h"
#include "models/gguf_writer.h"
#include "tests/planners/cases.h"
#include "tests/support/tiny.h"

#include <squall/inspect.h>

// The stored logits of a case, and a copy of its model's header for the test to change.
typedef struct {
  model_case c;
  json_t *cases;
  sq_metadata metadata;
  sq_tensor tensors[128];
  size_t count;
} rewrite;

static void begin(rewrite *r, const char *name) {
  *r = (rewrite){.cases = load_cases("cases")};
  json_t *fields;
  size_t index;
  json_array_foreach(r->cases, index, fields) {
    if (sq_span_is(sq_json_span(json_object_get(fields, "name")), name)) r->c = open_case(fields);
  }
  cr_assert(r->c.model, "there is no case %s", name);
}

static bool is_named(const char *name, const char *ending) {
  return strlen(name) >= strlen(ending) && strcmp(name + strlen(name) - strlen(ending), ending) == 0;
}

static void keep_key(rewrite *r, sq_meta entry) { assert_ok(sq_metadata_set(&r->metadata, &r->c.arena, entry)); }

static void keep_tensor(rewrite *r, sq_tensor tensor) {
  cr_assert(r->count < SQ_COUNT(r->tensors) && tensor.type == SQUALL_F32);
  r->tensors[r->count++] = tensor;
}

static squall_status *copy_rows(void *user, const sq_tensor *tensor, int64_t first, int64_t count, void *data) {
  (void)user;
  const int64_t columns = sq_tensor_columns(tensor);
  memcpy(data, (const float *)tensor->data + first * columns, (size_t)(count * columns) * sizeof(float));
  return NULL;
}

static void check_rewritten(rewrite *r) {
  const char *path = scratch_path("rewritten.gguf");
  assert_ok(sq_gguf_write(path, &r->metadata, r->tensors, r->count, &(sq_gguf_filler){copy_rows}));
  squall_model_free(r->c.model);
  assert_ok(squall_model_open(path, NULL, &r->c.model));
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  cr_assert_leq(case_error(&r->c, device, 7), r->c.tolerance);
  squall_device_free(device);
  close_case(&r->c);
  json_decref(r->cases);
}

#define FOR_KEYS(entry, r)                                                                                             \
  for (const sq_meta *entry = (r).c.model->checkpoint->metadata.entries,                                               \
                     *end = entry + (r).c.model->checkpoint->metadata.count;                                           \
       entry < end; entry++)
#define FOR_TENSORS(tensor, r)                                                                                         \
  for (const sq_tensor *tensor = (r).c.model->checkpoint->tensors,                                                     \
                       *end = tensor + (r).c.model->checkpoint->tensor_count;                                          \
       tensor < end; tensor++)

Test(experts, each_may_have_tensors_of_its_own) {
  rewrite r;
  begin(&r, "mixtral");
  FOR_KEYS(entry, r) keep_key(&r, *entry);
  FOR_TENSORS(t, r) {
    const char *suffix = strstr(t->name, "_exps.weight");
    if (!suffix) keep_tensor(&r, *t);
    for (int i = 0; suffix && i < t->shape[0]; i++) {
      const char *name = sq_arena_format(&r.c.arena, "%.*s.%d.weight", (int)(suffix - t->name), t->name, i);
      const float *data = (const float *)t->data + i * t->shape[1] * t->shape[2];
      keep_tensor(&r, (sq_tensor){name, t->type, 2, {t->shape[1], t->shape[2]}, data});
    }
  }
  check_rewritten(&r);
}

Test(experts, their_widths_may_be_left_out) {
  rewrite r;
  begin(&r, "qwen2moe-implied-widths");
  FOR_KEYS(entry, r) if (!is_named(entry->key, "_feed_forward_length")) keep_key(&r, *entry);
  FOR_TENSORS(t, r) keep_tensor(&r, *t);
  check_rewritten(&r);
}

// [count, rows of both, columns]: each matrix of `top`, perhaps transposed, above that of `bottom`.
static float *pile(sq_arena *arena, const sq_tensor *top, bool transposed, const sq_tensor *bottom) {
  const int64_t columns = bottom->shape[2], rows = top->shape[transposed ? 2 : 1], below = bottom->shape[1] * columns;
  float *both = sq_arena_alloc(arena, 1, top->bytes + bottom->bytes), *to = both;
  cr_assert(both);
  for (int64_t i = 0; i < top->shape[0]; i++, to += below) {
    const float *from = (const float *)top->data + i * rows * columns;
    for (int64_t j = 0; j < rows * columns; j++) *to++ = from[transposed ? j % columns * rows + j / columns : j];
    memcpy(to, (const float *)bottom->data + i * below, (size_t)below * sizeof *to);
  }
  return both;
}

static const char *in_layer_of(rewrite *r, const sq_tensor *tensor, const char *stem) {
  return sq_arena_format(&r->c.arena, "%.*s%s.weight", (int)strlen("blk.0."), tensor->name, stem);
}

// llama.cpp's logits for this case are from the older layout too.
Test(experts, deepseek_may_have_attn_kv_b_and_ffn_gate_up_exps) {
  static const int64_t heads = 5, key_size = 56, value_size = 32, rope_size = 24;
  rewrite r;
  begin(&r, "deepseek2-older");
  const sq_checkpoint *file = r.c.model->checkpoint;
  FOR_KEYS(entry, r) if (!is_named(entry->key, "_mla")) keep_key(&r, *entry);
  keep_key(&r, (sq_meta){"deepseek2.attention.head_count_kv", SQ_META_INTEGER, .count = 1, .integers = &heads});
  keep_key(&r, (sq_meta){"deepseek2.attention.key_length", SQ_META_INTEGER, .count = 1, .integers = &key_size});
  keep_key(&r, (sq_meta){"deepseek2.attention.value_length", SQ_META_INTEGER, .count = 1, .integers = &value_size});
  FOR_TENSORS(t, r) {
    if (strstr(t->name, "attn_v_b")) {
      const float *data = pile(&r.c.arena, sq_checkpoint_tensor(file, in_layer_of(&r, t, "attn_k_b")), true, t);
      const int64_t rows = heads * (key_size - rope_size + value_size);
      keep_tensor(&r, (sq_tensor){in_layer_of(&r, t, "attn_kv_b"), t->type, 2, {rows, t->shape[2]}, data});
    } else if (strstr(t->name, "ffn_up_exps")) {
      const float *data = pile(&r.c.arena, sq_checkpoint_tensor(file, in_layer_of(&r, t, "ffn_gate_exps")), false, t);
      keep_tensor(
          &r,
          (sq_tensor){
              in_layer_of(&r, t, "ffn_gate_up_exps"), t->type, 3, {t->shape[0], 2 * t->shape[1], t->shape[2]}, data});
    } else if (!strstr(t->name, "attn_k_b") && !strstr(t->name, "ffn_gate_exps")) {
      keep_tensor(&r, *t);
    }
  }
  check_rewritten(&r);
}

Test(experts, sizes_that_do_not_fit_are_refused_by_name) {
  static const struct {
    const char *key;
    int64_t value;
    const char *words;
  } faults[] = {
      {"expert_count", 0, "expert_count is 0"},
      {"expert_count", 16, "blk.1.exp_probs_b.bias has the shape"},
      {"expert_count", 2000, "expert_count is 2000"},
      {"expert_used_count", 0, "expert_used_count is 0"},
      {"expert_used_count", 13, "expert_used_count is 13"},
      {"expert_used_count", 7, "fewer experts than expert_used_count"},
      {"expert_group_count", 5, "expert_group_count is 5"},
      {"expert_group_count", 12, "expert_group_count is 12"},
      {"expert_group_used_count", 0, "expert_group_used_count is 0"},
      {"expert_group_used_count", 5, "expert_group_used_count is 5"},
      {"expert_gating_func", 4, "expert_gating_func is 4"},
      {"expert_feed_forward_length", 33, "blk.1.ffn_gate_exps.weight has the shape"},
      {"expert_shared_count", 1, "blk.1.ffn_gate_shexp.weight has the shape"},
      {"expert_shared_count", 0, "_shexp.weight"},
      {"expert_shared_count", INT32_MAX, "expert_shared_count"},
      {"leading_dense_block_count", 2, "blk.1.ffn_gate.weight is missing"},
      {"attention.head_count", 4, "blk.0.attn_q_b.weight has the shape"},
      {"attention.head_count", 1 << 24, "blk.0.attn_q_b.weight"},
      {"attention.head_count_kv", 5, "attention.head_count_kv is 5"},
      {"attention.key_length", 56, "attention.key_length is 56"},
      {"attention.key_length_mla", 24, "attention.key_length_mla is 24"},
      {"attention.value_length_mla", 16, "blk.0.attn_v_b.weight has the shape"},
      {"attention.q_lora_rank", 0, "blk.0.attn_q.weight is missing"},
  };
  squall_model *model;
  assert_ok(squall_model_open(tiny_file("deepseek2", "f32", NULL), NULL, &model));
  for (size_t i = 0; i < SQ_COUNT(faults); i++) {
    char key[64];
    snprintf(key, sizeof key, "deepseek2.%s", faults[i].key);
    int64_t *stored = (int64_t *)sq_metadata_find(&model->checkpoint->metadata, key)->integers;
    const int64_t right = *stored;
    *stored = faults[i].value;
    squall_status *status = squall_model_summarize(model, NULL, &(squall_model_summary){sizeof(squall_model_summary)});
    cr_expect(status && strstr(squall_status_message(status), faults[i].words), "%s=%d gives: %s", key,
              (int)faults[i].value, squall_status_message(status));
    squall_status_free(status);
    *stored = right;
  }
  squall_model_free(model);
}

static squall_status *summarize_folder(const char *name, const char *folder, const char *config) {
  json_t *fields = json_pack("{s:s, s:s, s:o}", "name", name, "folder", folder, "config", json_loads(config, 0, NULL));
  model_case c = open_case(fields);
  squall_status *status = squall_model_summarize(c.model, NULL, &(squall_model_summary){sizeof(squall_model_summary)});
  close_case(&c);
  json_decref(fields);
  return status;
}

Test(experts, only_layers_that_guess_further_tokens_are_skipped) {
  assert_ok(summarize_folder("folder-deepseek-v3", "deepseek-v3",
                             "{\"num_hidden_layers\": 2, \"num_nextn_predict_layers\": 1}"));
  assert_fails(summarize_folder("folder-deepseek-v3-halves", "deepseek-v3",
                                "{\"num_hidden_layers\": 1, \"num_nextn_predict_layers\": 1}"),
               SQUALL_UNSUPPORTED, "no use for the tensor model.layers.2.");
}

Test(experts, folders_that_do_not_fit_are_refused) {
  assert_fails(summarize_folder("folder-mixtral", "mixtral", "{\"num_local_experts\": 4}"), SQUALL_BAD_FILE,
               "block_sparse_moe.gate.weight has the shape");
  assert_fails(summarize_folder("folder-qwen3moe", "qwen3moe", "{\"hidden_act\": \"relu\"}"), SQUALL_UNSUPPORTED,
               "hidden_act is relu");
  assert_fails(summarize_folder("folder-gpt-oss", "gpt-oss", "{\"swiglu_limit\": 6.0}"), SQUALL_UNSUPPORTED,
               "swiglu_limit");
}

Test(experts, deepseek_caches_rank_and_rope_values) {
  enum { LAYERS = 3, RANK = 64, ROPE = 24, HALF_BYTES = 2 };
  squall_model *model;
  assert_ok(squall_model_open(tiny_file("deepseek2", "f32", NULL), NULL, &model));
  squall_model_summary summary = {sizeof summary};
  assert_ok(squall_model_summarize(model, NULL, &summary));
  cr_assert_eq(summary.cache_bytes_per_token, (uint64_t)LAYERS * (RANK + ROPE) * HALF_BYTES);
  squall_model_free(model);
}

Test(experts, a_qwen2moe_decode_layer_is_eight_launches_on_a_gpu) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl", .kernels = "portable"));
  static const char *const types[] = {"f16", "q4_0"};
  for (size_t i = 0; i < SQ_COUNT(types); i++) {
    squall_model *model;
    assert_ok(squall_model_open(tiny_file("qwen2moe", types[i], NULL), NULL, &model));
    sq_model_source source;
    squall_planner planner;
    assert_ok(sq_model_source_of(model, &source));
    assert_ok(sq_plan_model(&source, (sq_step_limits){.batch_size = 1, .max_sequences = 1}, &planner));
    squall_profile *profile;
    assert_ok(squall_graph_launches(planner.graph, device, &profile));
    int launches = 0;
    squall_event event = {sizeof event};
    for (size_t j = 0; squall_profile_event(profile, j, &event); j++)
      launches += event.kind == SQUALL_EVENT_LAUNCH && strncmp(event.name, "blk.1.", strlen("blk.1.")) == 0;
    cr_assert(launches > 0 && launches <= 8, "%s: %d launches", types[i], launches);
    squall_profile_free(profile);
    squall_graph_free(planner.graph);
    squall_model_free(model);
  }
  squall_device_free(device);
}
