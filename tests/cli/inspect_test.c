// The commands that look inside a model or make one, and what every command says of a bad model.
#include "tests/cli/models.h"

#include <stdlib.h>

static json_int_t integer(const json_t *object, const char *name) {
  return json_integer_value(json_object_get(object, name));
}

Test(inspect, synth_makes_a_model_of_every_planner) {
  const json_t *planners = json_of(SQUALL("planners", "--json"));
  cr_assert_geq(json_array_size(planners), 3);
  for (size_t i = 0; i < json_array_size(planners); i++) {
    json_t *architecture = json_object_get(json_array_get(planners, i), "architecture");
    assert_holds(output_of(SQUALL("planners")), json_string_value(architecture));
    output_of(SQUALL("synth", json_string_value(architecture), "-o", scratch_path("model.gguf")));
    cr_assert(json_equal(json_object_get(json_of(SQUALL("show", scratch_path("model.gguf"), "--json")), "architecture"),
                         architecture));
  }
  assert_exits(SQUALL("synth", "mystery", "-o", scratch_path("model.gguf")), 1, "llama-3.2-1b");
}

Test(inspect, synth_takes_a_type_a_seed_and_settings) {
  const char *path = scratch_path("model.gguf");
  output_of(
      SQUALL("synth", "llama", "-o", path, "--type", "q8_0", "--set", "block_count=5", "--set=context_length=77"));
  const json_t *report = json_of(SQUALL("show", path, "--json"));
  cr_assert(integer(report, "layers") == 5 && integer(report, "trained_context") == 77);
  assert_holds(output_of(SQUALL("show", path)), " Q8_0 ");

  output_of(SQUALL("synth", "qwen2", "-o", path, "--seed", "9"));
  cr_assert_neq(LOGITS(path, "1", ON_CPU).values[0], LOGITS(tiny_model(), "1", ON_CPU).values[0]);
}

Test(inspect, show_accounts_for_every_tensor) {
  const json_t *report = json_of(SQUALL("show", tiny_model(), "--json")), *tensors = json_object_get(report, "tensors");
  const char *text = output_of(SQUALL("show", tiny_model()));
  json_int_t bytes = 0;
  for (size_t i = 0; i < json_array_size(tensors); i++) {
    bytes += integer(json_array_get(tensors, i), "bytes");
    assert_holds(text, json_string_value(json_object_get(json_array_get(tensors, i), "name")));
  }
  cr_assert_eq(bytes, 4 * integer(report, "parameters"));
  cr_assert_eq(bytes, integer(json_object_get(report, "memory"), "weight_bytes"));
  cr_assert_eq(
      (json_int_t)json_array_size(json_object_get(json_object_get(report, "metadata"), "tokenizer.ggml.tokens")),
      integer(report, "vocabulary_size"));
  assert_holds(text, " items)");
}

Test(inspect, a_models_strings_cannot_steer_the_terminal) {
  const program_options terminal = {.terminal = true};
  const char *model = patched_model(sq_span_of("Random"), "\x1b[J\xc2\x9b!");
  assert_holds(output_of(SQUALL("show", model)), "\\u001b[J\\u009b! weights");
  assert_holds(output_of(SQUALL_WITH(terminal, "show", model, "--json")), "\\u001B[J\\u009B! weights");
  assert_lacks(SQUALL("show", patched_model(sq_span_of("qwen2"), "\x1b[31m")).err, "\x1b");

  const char *request = text_file("request", "{\"messages\": [{\"role\": \"user\", \"content\": \"\\u001b[J\"}]}");
  assert_holds(output_of(SQUALL_WITH(terminal, "template", tiny_model(), "--request", request)), "\\x1b[J");
  assert_holds(output_of(SQUALL("template", tiny_model(), "--request", request)), "\x1b[J");
}

Test(inspect, tokenize_prints_a_json_array) {
  const char *ids = output_of(SQUALL("tokenize", tiny_model(), "-p", "Hi there\n"));
  cr_assert_str_eq(output_of(SQUALL("tokenize", tiny_model(), "-f", text_file("text", "Hi there\n"))), ids);
  cr_assert_str_neq(output_of(SQUALL("tokenize", tiny_model(), "-p", "Hi there")), ids);
  cr_assert_str_eq(output_of(SQUALL("tokenize", tiny_model(), "-p", "", "--no-bos")), "[]\n");

  const json_t *metadata = json_object_get(json_of(SQUALL("show", tiny_model(), "--json")), "metadata");
  const json_int_t end = integer(metadata, "tokenizer.ggml.eos_token_id");
  const char *spelling =
      json_string_value(json_array_get(json_object_get(metadata, "tokenizer.ggml.tokens"), (size_t)end));
  const json_t *parsed = json_of(SQUALL("tokenize", tiny_model(), "-p", spelling, "--no-bos"));
  cr_assert(json_array_size(parsed) == 1 && json_integer_value(json_array_get(parsed, 0)) == end);
  cr_assert_gt(
      json_array_size(json_of(SQUALL("tokenize", tiny_model(), "-p", spelling, "--no-bos", "--no-parse-special"))), 1);
}

Test(inspect, tokenize_and_show_take_a_file_that_is_only_a_vocabulary) {
  const char *folder = getenv("SQUALL_TEST_DATA");
  if (!folder) cr_skip_test("SQUALL_TEST_DATA is not set");
  char path[1024];
  snprintf(path, sizeof path, "%s/ggml-vocab-llama-spm.gguf", folder);
  cr_assert_str_eq(output_of(SQUALL("tokenize", path, "-p", "Hello world")), "[1, 15043, 3186]\n");
  cr_assert_str_eq(output_of(SQUALL("tokenize", path, "-p", "Hello world", "--no-bos")), "[15043, 3186]\n");
  assert_holds(output_of(SQUALL("show", path)), "(32000 items)");
  assert_exits(SQUALL("run", path, ON_CPU, "-p", "Hi"), 1, "no weights");
}

Test(inspect, template_prints_the_prompt_byte_for_byte) {
  const char *request =
      text_file("request", "{\"messages\": [{\"role\": \"user\", \"content\": \"h\\u00e9\\r\"}], \"x\": 3}");
  const char *source = text_file("chat.jinja", "{{ messages[0].content }} {{ x + 1 }} {{ tools is defined }}");
  cr_assert_str_eq(output_of(SQUALL("template", "--chat-template-file", source, "--request", request)), "hé\r 4 False");
  assert_holds(output_of(SQUALL("template", tiny_model(), "--request", request)), "hé\r");
  assert_exits(SQUALL("template", tiny_model(), "--request", text_file("bad", "{")), 1, "request");
}

static void assert_refused(const char *model, const char *cause) {
  const char *output = scratch_path("logits.npy");
  assert_exits(SQUALL("run", model, ON_CPU, "-p", "Hi"), 1, cause);
  assert_exits(SQUALL("logits", model, ON_CPU, "--tokens", "1", "-o", output), 1, cause);
  assert_exits(SQUALL("bench", model, ON_CPU), 1, cause);
  assert_exits(SQUALL("show", model), 1, cause);
}

// The tiny model with one byte changed, `offset` bytes after a matrix's name: its rank, two sizes and type follow that.
static const char *with_damaged_matrix(size_t offset, char value) {
  static const char name[] = "blk.0.ffn_up.weight";
  size_t size;
  const char *bytes = contents_of(tiny_model(), &size);
  char *place = memmem(bytes, size, name, strlen(name));
  cr_assert(place);
  place[strlen(name) + offset] = value;
  return scratch_file("damaged.gguf", bytes, size);
}

Test(bad_model, truncated) {
  size_t size;
  const char *bytes = contents_of(tiny_model(), &size);
  assert_refused(scratch_file("header.gguf", bytes, 300), "truncated");
  assert_refused(scratch_file("data.gguf", bytes, size - 100), "truncated");
}

Test(bad_model, foreign) {
  assert_refused(text_file("page.gguf", "Just some words, and no model at all."), "not a GGUF file");
}

Test(bad_model, missing_tensor) {
  assert_refused(patched_model(sq_span_of("blk.1.attn_q.weight"), "blk.1.attn_x.weight"), "blk.1.attn_q.weight");
}

Test(bad_model, wrong_shape) {
  assert_refused(with_damaged_matrix(12, 32), "blk.0.ffn_up.weight has the shape [32, 160]");
}

Test(bad_model, unknown_type) { assert_refused(with_damaged_matrix(20, 99), "type 99"); }

Test(bad_model, unknown_architecture) {
  assert_refused(patched_model(sq_span_of("qwen2"), "novel"), "architecture \"novel\"");
}
