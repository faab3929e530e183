// convert, --quant and synth's mixes, as a user meets them.
#include "models/checkpoint.h"
#include "tests/cli/mock_hub.h"
#include "tests/cli/models.h"

#include <squall/model.h>

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define STORED SQ_SOURCE_DIR "/tests/planners/data/llama/"

static sq_span bytes_of(const char *path) {
  sq_span bytes;
  bytes.data = contents_of(path, &bytes.size);
  return bytes;
}

static bool same_bytes(const char *a, const char *b) {
  const sq_span first = bytes_of(a), second = bytes_of(b);
  return first.size == second.size && memcmp(first.data, second.data, first.size) == 0;
}

static const char *copy_of(const char *path, const char *name) {
  const sq_span bytes = bytes_of(path);
  return scratch_file(name, bytes.data, bytes.size);
}

static const char *llama_folder(void) {
  copy_of(STORED "config.json", "m/config.json");
  copy_of(STORED "model.safetensors", "m/model.safetensors");
  text_file("m/tokenizer.json", "{\"model\": {\"type\": \"BPE\", \"vocab\": {\"a\": 0, \"b\": 1, \"ab\": 2}, "
                                "\"merges\": [\"a b\"]}, \"normalizer\": {\"type\": \"Lowercase\"}, "
                                "\"pre_tokenizer\": {\"type\": \"ByteLevel\", \"add_prefix_space\": false}}");
  text_file("m/chat_template.jinja", "<{{ messages[0].content }}>");
  return scratch_path("m");
}

// "name=TYPE name=TYPE"
static void assert_types(const char *path, const char *wanted) {
  sq_checkpoint *file;
  assert_ok(sq_checkpoint_open(path, &file));
  char name[64], type[16];
  for (int used; sscanf(wanted, " %63[^=]=%15s%n", name, type, &used) == 2; wanted += used) {
    const sq_tensor *tensor = sq_checkpoint_tensor(file, name);
    cr_assert(tensor, "%s", name);
    cr_expect_str_eq(sq_type(tensor->type)->name, type, "%s is %s", name, sq_type(tensor->type)->name);
  }
  sq_checkpoint_free(file);
}

static const char *deep_model(const char *name, const char *type) {
  output_of(SQUALL("synth", "llama", "-o", scratch_path("%s", name), "--type", type, "--set", "block_count=8", "--set",
                   "embedding_length=256"));
  return scratch_path("%s", name);
}

// As llama-quantize chooses for this model, whose ffn_down and attn_output have rows of 224 and 288.
Test(convert, mixes_favour_some_tensors_and_fall_back_for_odd_rows) {
  const char *floats = deep_model("floats.gguf", "f16"), *out = scratch_path("out.gguf");
  const char *const q4_k_m = "token_embd.weight=Q4_K output.weight=Q6_K blk.0.attn_v.weight=Q6_K "
                             "blk.1.attn_v.weight=Q4_K blk.3.attn_v.weight=Q6_K blk.7.attn_v.weight=Q6_K "
                             "blk.0.attn_q.weight=Q4_K blk.0.ffn_down.weight=Q8_0 blk.1.ffn_down.weight=Q5_0 "
                             "blk.0.attn_output.weight=Q5_0 blk.0.attn_norm.weight=F32 blk.0.attn_q.bias=F32";
  assert_exits(SQUALL("convert", floats, "-o", out, "--type", "Q4_K_M"), 0, "converting");
  assert_types(out, q4_k_m);
  assert_types(deep_model("invented.gguf", "q4_k_m"), q4_k_m);
  assert_types(deep_model("invented.gguf", "q5_k_m"), "blk.1.attn_v.weight=Q5_K blk.1.ffn_down.weight=Q5_1");
  assert_types(deep_model("invented.gguf", "iq2_s"), "output.weight=IQ2_S blk.1.ffn_down.weight=Q8_0");

  output_of(SQUALL("convert", floats, "-o", scratch_path("threads.gguf"), "--type", "q4_k_m", "-t", "5"));
  cr_assert(same_bytes(out, scratch_path("threads.gguf")));
  assert_exits(SQUALL("convert", out, "-o", scratch_path("again.gguf"), "--type", "q4_0"), 1, "is quantised already");
}

Test(convert, a_folder_brings_its_tokenizer_and_template) {
  const char *out = scratch_path("out.gguf");
  output_of(SQUALL("convert", llama_folder(), "-o", out));
  cr_assert_str_eq(output_of(SQUALL("tokenize", out, "-p", "aab")),
                   output_of(SQUALL("tokenize", llama_folder(), "-p", "aab")));
  const char *request = text_file("r.json", "{\"messages\": [{\"role\": \"user\", \"content\": \"ab\"}]}");
  cr_assert_str_eq(output_of(SQUALL("template", out, "--request", request)), "<ab>");
  assert_exits(SQUALL("convert", STORED, "-o", out), 0, "will have no tokenizer");
}

Test(convert, the_folders_sampling_defaults_survive_converting_and_quantising) {
  const char *folder = llama_folder(), *out = scratch_path("out.gguf");
  const char *const wanted = "temperature 0.25, top-k 0, top-p 0.95, min-p 0, repeat penalty 1.5";
  text_file("m/generation_config.json", "{\"temperature\": 0.25, \"top_k\": 0, \"repetition_penalty\": 1.5}");
  output_of(SQUALL("convert", folder, "-o", out));
  assert_exits(SQUALL("run", out, "--raw", "-p", "ab", "-n", "1", "-v", ON_CPU), 0, wanted);
  assert_exits(SQUALL("run", folder, "--quant", "q8_0", "--raw", "-p", "ab", "-n", "1", "-v", ON_CPU), 0, wanted);
}

Test(convert, an_end_token_that_gguf_has_no_room_for_is_named) {
  const char *folder = llama_folder();
  text_file("m/generation_config.json", "{\"eos_token_id\": [10, 11, 12, 13]}");
  assert_exits(SQUALL("convert", folder, "-o", scratch_path("out.gguf")), 0, "token 13 will not end an answer");
}

Test(convert, a_failure_names_its_cause_and_leaves_no_file) {
  const char *model = tiny_model(), *out = scratch_path("out.gguf");
  assert_exits(SQUALL("convert", model), 2, "needs -o FILE");
  assert_exits(SQUALL("convert", model, "-o", out, "--type", "q3"), 2, "q4_k_m");
  assert_exits(SQUALL("convert", model, "-o", model), 2, "is the model itself");
  assert_exits(SQUALL("convert", model, "-o", "/dev/full", "-t", "3"), 1, "cannot write");

  sq_checkpoint *file;
  assert_ok(sq_checkpoint_open(model, &file));
  const sq_span last = {sq_checkpoint_tensor(file, "blk.1.ffn_down.weight")->data, 8};
  assert_exits(SQUALL("convert", patched_model(last, (const char *)(float[]){NAN, 0}), "-o", out, "--type", "q8_0"), 1,
               "blk.1.ffn_down.weight holds the value nan");
  assert_exits(SQUALL("convert", patched_model(last, (const char *)(float[]){1e5F, 0}), "-o", out), 1, "only BF16");
  sq_checkpoint_free(file);
  cr_assert_eq(count_matches("out.gguf*"), 0);
}

static bool give_up(void *calls, uint64_t done, uint64_t total) {
  cr_expect(done < total);
  return ++*(int *)calls < 3;
}

Test(convert, progress_can_stop_the_work) {
  squall_model *model;
  int calls = 0;
  assert_ok(squall_model_open(tiny_model(), NULL, &model));
  assert_fails(squall_convert(model, scratch_path("out.gguf"),
                              SQUALL_CONVERT_OPTIONS(.threads = 4, .progress = give_up, .progress_user = &calls)),
               SQUALL_IO_ERROR, "was stopped");
  cr_assert(calls == 3 && count_matches("out.gguf*") == 0);
  squall_model_free(model);
}

static program_result quantized_logits(const char *model, const char *file, const char *flag, const char *type) {
  setenv("XDG_CACHE_HOME", scratch_path("cache"), 1);
  return SQUALL("logits", model, "--tokens", "1,2,3", "-o", scratch_path("%s", file), ON_CPU, flag, type);
}

Test(convert, quant_caches_until_the_source_changes) {
  const char *folder = llama_folder(), *out = scratch_path("out.gguf");
  output_of(SQUALL("convert", folder, "-o", out, "--type", "q4_0"));
  output_of(quantized_logits(out, "converted.npy", NULL, NULL));
  assert_exits(quantized_logits(folder, "first.npy", "--quant", "q4_0"), 0, "converting");
  assert_lacks(quantized_logits(folder, "second.npy", "--quant", "Q4_0").err, "converting");
  cr_assert(same_bytes(scratch_path("converted.npy"), scratch_path("first.npy")));
  cr_assert(same_bytes(scratch_path("converted.npy"), scratch_path("second.npy")));

  // The same size and the same modification time, but other weights.
  struct stat before;
  const char *weights = scratch_path("m/model.safetensors");
  const sq_span bytes = bytes_of(weights);
  cr_assert_eq(stat(weights, &before), 0);
  memset((char *)bytes.data + bytes.size - 16, 0, 16);
  scratch_file("m/model.safetensors", bytes.data, bytes.size);
  cr_assert_eq(utimensat(AT_FDCWD, weights, (struct timespec[]){before.st_atim, before.st_mtim}, 0), 0);
  assert_exits(quantized_logits(folder, "third.npy", "--quant", "q4_0"), 0, "converting");
  cr_assert(!same_bytes(scratch_path("first.npy"), scratch_path("third.npy")));
  cr_assert_eq(count_matches("cache/squall/models/*"), 1);

  // GGUF has no place for this tokenizer's Lowercase, so it must be the folder's that runs.
  assert_exits(SQUALL("run", folder, "--quant", "q4_0", "--raw", "-p", "AB", "-n", "1", ON_CPU), 0, "");
}

Test(convert, a_repository_of_safetensors_takes_a_quant_and_rm_deletes_it) {
  mock_hub *hub = mock_hub_start();
  mock_hub_put(hub, "config.json", bytes_of(STORED "config.json"));
  mock_hub_put(hub, "tokenizer.json", sq_span_of("{}"));
  mock_hub_put(hub, "model.safetensors", bytes_of(STORED "model.safetensors"));
  assert_exits(quantized_logits(REPOSITORY ":Q8_0", "hub.npy", NULL, NULL), 0, "converting");
  output_of(quantized_logits(STORED, "local.npy", "--quant", "q8_0"));
  cr_assert(same_bytes(scratch_path("hub.npy"), scratch_path("local.npy")));
  const size_t requests = strlen(hub->log);
  assert_exits(quantized_logits(REPOSITORY ":q4_0", "hub.npy", NULL, NULL), 0, "converting");
  cr_assert_eq(strlen(hub->log), requests);

  cr_assert_eq(count_matches("cache/squall/models/*"), 3);
  output_of(SQUALL("rm", REPOSITORY ":Q4_0"));
  cr_assert_eq(count_matches("cache/squall/models/*"), 2);
  assert_exits(SQUALL("rm", REPOSITORY ":Q4_0"), 1, "not in the cache");
  output_of(SQUALL("rm", REPOSITORY));
  cr_assert_eq(count_matches("cache/squall/models/*"), 1, "the local folder's file stays");
}

Test(convert, a_stored_conversion_gives_its_stored_logits) {
  const program_result result =
      SQUALL("diff", SAMPLES "converted.gguf", ON_CPU, "--against", SAMPLES "converted_results");
  assert_holds(output_of(result), "agrees with");
}
