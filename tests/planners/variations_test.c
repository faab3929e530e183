// Models that are written in an unusual way: each gives the logits of the usual way, or is refused.
#include "base/file.h"
#include "engine/model.h"
#include "tests/planners/cases.h"
#include "tests/support/tiny.h"

#include <unistd.h>

#define TIED "{\"name\": \"folder-llama-tied\", \"folder\": \"llama-tied\"}"
#define UNTIED_WITH(config) "{\"name\": \"folder-llama\", \"folder\": \"llama\", \"config\": {" config "}}"
#define UNTIED_WITHOUT(key) "{\"name\": \"folder-llama\", \"folder\": \"llama\", \"without\": [\"" key "\"]}"

typedef void edit_fn(const sq_checkpoint *checkpoint, char *weights);

// `edit` changes a copy of the folder's weights file, and may be NULL.
static model_case open_edited(const char *fields, edit_fn *edit) {
  model_case c = open_case(json_loads(fields, 0, NULL));
  if (!edit) return c;
  const char *name = sq_arena_format(&c.arena, "%s/model.safetensors", c.name);
  sq_text weights = {0};
  assert_ok(sq_file_read(scratch_path("%s", name), &weights));
  edit(c.model->checkpoint, weights.data);
  squall_model_free(c.model);
  cr_assert_eq(unlink(scratch_path("%s", name)), 0);
  scratch_file(name, weights.data, weights.size);
  sq_text_free(&weights);
  assert_ok(squall_model_open(scratch_path("%s", c.name), NULL, &c.model));
  return c;
}

static void close_edited(model_case *c) {
  json_decref((json_t *)c->fields);
  close_case(c);
}

static squall_model_summary summarize(const char *fields, edit_fn *edit) {
  model_case c = open_edited(fields, edit);
  squall_model_summary summary = {sizeof summary};
  assert_ok(squall_model_summarize(c.model, NULL, &summary));
  close_edited(&c);
  return summary;
}

static void check_logits(const char *fields, edit_fn *edit) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  model_case c = open_edited(fields, edit);
  cr_assert_leq(case_error(&c, device, 7), c.tolerance);
  close_edited(&c);
  squall_device_free(device);
}

// `to` is as long as `from`, so the header keeps its size.
static void replace_in_header(char *weights, const char *from, const char *to) {
  uint64_t size;
  memcpy(&size, weights, sizeof size);
  const size_t length = strlen(from);
  size_t count = 0;
  for (char *at; (at = memmem(weights + sizeof size, size, from, length)); count++) memcpy(at, to, length);
  cr_assert_gt(count, 0);
}

static void keep_only_the_head(const sq_checkpoint *checkpoint, char *weights) {
  (void)checkpoint;
  replace_in_header(weights, "\"model.embed_tokens.", "           \"lm_head.");
}

static void drop_prefixes(const sq_checkpoint *checkpoint, char *weights) {
  (void)checkpoint;
  replace_in_header(weights, "\"model.", "      \"");
}

static void copy_embedding_to_head(const sq_checkpoint *checkpoint, char *weights) {
  const sq_tensor *head = sq_checkpoint_tensor(checkpoint, "lm_head.weight");
  memcpy(weights + ((const uint8_t *)head->data - checkpoint->mappings[0].data),
         sq_checkpoint_tensor(checkpoint, "model.embed_tokens.weight")->data, head->bytes);
}

Test(variations, tied_weights_may_be_stored_as_the_head) { check_logits(TIED, keep_only_the_head); }
Test(variations, names_may_lack_their_prefix) { check_logits(TIED, drop_prefixes); }
Test(variations, swish_is_silu) { check_logits(UNTIED_WITH("\"hidden_act\": \"swish\""), NULL); }

Test(variations, a_head_that_differs_is_used_though_the_configuration_ties_it) {
  check_logits(UNTIED_WITH("\"tie_word_embeddings\": true"), NULL);
}

Test(variations, a_head_that_is_a_copy_is_not_loaded) {
  const char *fields = UNTIED_WITH("\"tie_word_embeddings\": true");
  const squall_model_summary tied = summarize(fields, copy_embedding_to_head);
  cr_assert_eq(unlink(scratch_path("folder-llama/model.safetensors")), 0);
  cr_assert_eq(summarize(fields, NULL).parameters - tied.parameters,
               (uint64_t)tied.vocabulary_size * (uint64_t)tied.embedding_size);
}

Test(variations, the_trained_context_may_be_left_out) {
  check_logits(UNTIED_WITHOUT("max_position_embeddings"), NULL);
  cr_assert_eq(unlink(scratch_path("folder-llama/model.safetensors")), 0);
  const squall_model_summary summary = summarize(UNTIED_WITHOUT("max_position_embeddings"), NULL);
  cr_assert(summary.trained_context == 0 && summary.default_context == 2048);
}

Test(variations, a_tensor_of_an_unsupported_type_is_named) {
  squall_model *model;
  assert_ok(squall_model_open(tiny_file("llama", "q4_0", NULL), NULL, &model));
  ((sq_tensor *)sq_checkpoint_tensor(model->checkpoint, "blk.0.ffn_down.weight"))->type = sq_type_named("Q8_1")->type;
  squall_model_summary summary = {sizeof summary};
  assert_fails(squall_model_summarize(model, NULL, &summary), SQUALL_UNSUPPORTED,
               "blk.0.ffn_down.weight has the type Q8_1");
  squall_model_free(model);
}
