// The flags that name adapters, and what a wrong or damaged one is told.
#include "tests/support/program.h"
#include "tests/support/tiny.h"

#define ADAPTERS SQ_SOURCE_DIR "/tests/planners/data/adapters/"
#define LORA ADAPTERS "llama.gguf"
#define VECTOR ADAPTERS "first-vector.gguf"

static const char *model;
static void make_model(void) { model = tiny_file("llama", "f32", "block_count=4"); }
TestSuite(adapter_flags, .init = make_model);

#define RUN(...)                                                                                                       \
  SQUALL("run", model, "--device", "cpu", "-t", "1", "--raw", "-p", "hello", "-n", "2", "--temp", "0", "--logprobs",   \
         "3", __VA_ARGS__)

Test(adapter_flags, each_changes_the_answer) {
  const char *base = output_of(RUN("--ignore-eos")), *lora = output_of(RUN("--lora", LORA));
  const char *vector = output_of(RUN("--control-vector", VECTOR));
  cr_expect_str_neq(lora, base);
  cr_expect_str_neq(vector, base);
  cr_expect_str_eq(output_of(RUN("--lora-scaled", LORA ":1")), lora);
  cr_expect_str_neq(output_of(RUN("--lora-scaled", LORA ":0.5")), lora);
  cr_expect_str_eq(output_of(RUN("--control-vector-scaled", VECTOR ":0.5," VECTOR ":0.5")), vector);
  cr_expect_str_neq(output_of(RUN("--control-vector", VECTOR, "--control-vector-layer-range", "1", "2")), vector);
}

Test(adapter_flags, wrong_usage) {
  assert_exits(RUN("--lora-scaled", LORA), 2, "is not PATH:SCALE");
  assert_exits(RUN("--lora", VECTOR), 2, "goes with --control-vector");
  assert_exits(RUN("--control-vector-layer-range", "1", "2"), 2, "needs a control vector");
  assert_exits(RUN("--control-vector-layer-range", "3", "2"), 2, "3 comes after 2");
  assert_exits(RUN("--control-vector-layer-range", "3"), 2, "needs two values");
  assert_exits(RUN("--control-vector", VECTOR, "--control-vector-layer-range", "7", "9"), 1,
               "no direction in the range");
}

static const char *folder_with(const char *config, size_t missing_bytes) {
  size_t size;
  const char *weights = contents_of(ADAPTERS "llama-stabilized/adapter_model.safetensors", &size);
  scratch_file("peft/adapter_model.safetensors", weights, size - missing_bytes);
  scratch_file("peft/adapter_config.json", config, strlen(config));
  return scratch_path("peft");
}

Test(adapter_flags, bad_files) {
  assert_exits(RUN("--lora", scratch_path("absent.gguf")), 1, "absent.gguf");
  assert_exits(RUN("--lora", model), 1, "neither a LoRA");
  assert_exits(RUN("--lora", ADAPTERS), 1, "has no adapter_config.json");
  assert_exits(RUN("--lora", folder_with("{\"peft_type\": \"IA3\"}", 0)), 1, "peft_type is IA3");
  assert_exits(RUN("--lora", folder_with("{\"peft_type\": \"LORA\", \"use_dora\": true}", 0)), 1, "DoRA");
  assert_exits(RUN("--lora", folder_with("{\"peft_type\": \"LORA\"}", 0)), 1, "lora_alpha is not a number");
  assert_exits(RUN("--lora", folder_with("{\"peft_type\": \"LORA\", \"lora_alpha\": 1}", 9)), 1, "adapter_model");
}
