// Files and settings as people have them give the clean result, and the usual mistakes say what to do.
#include "tests/cli/models.h"
#include "tests/support/devices.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WEIGHTS SQ_SOURCE_DIR "/tests/planners/data/llama"
#define GREEDY "-p", "ab ab", "--temp", "0", "-n", "4", "--logprobs", "2", "--repeat-penalty", "1.25"
#define ODD "mod\u00e8les d'\u00e9t\u00e9 [v1] 100%s"
#define SHELL(text, ...) run_program((program_options){0}, (const char *[]){"bash", "-ec", text, __VA_ARGS__, NULL})

static const char *make_folder(void) {
  output_of(SHELL("mkdir -p \"$1\"; cp \"$0\"/* \"$1\"", WEIGHTS, scratch_path("m")));
  text_file("m/tokenizer.json", "{\"model\": {\"type\": \"BPE\",\n\"vocab\": {\"a\": 0, \"b\": 1, \"ab\": 3},\n"
                                "\"merges\": [\"a b\"]},\n\"pre_tokenizer\": {\"type\": \"Whitespace\"}}\n");
  text_file("m/tokenizer_config.json", "{\n\"chat_template\": \"b {{ messages[0].content }} a\"\n}\n");
  text_file("m/generation_config.json", "{\n\"repetition_penalty\": 1.5\n}\n");
  return scratch_path("m");
}

static const char *answer_of(const char *model) {
  const char *answer = output_of(SQUALL("run", model, GREEDY, ON_CPU));
  assert_holds(answer, "logprob");
  return answer;
}

Test(ordinary, spaces_accents_and_links) {
  const char *clean = answer_of(make_folder()), *odd = scratch_path("%s", ODD),
             *gguf = scratch_path("%s/%s.gguf", ODD, ODD);
  output_of(
      SHELL("mkdir \"$1\"; ln -s \"$0\"/* \"$1\"; ln -s \"$1\" \"$2\"", scratch_path("m"), odd, scratch_path("link")));
  cr_assert_str_eq(answer_of(odd), clean);
  cr_assert_str_eq(answer_of(scratch_path("link/")), clean);
  output_of(SQUALL("convert", tiny_model(), "-o", gguf, "--type", "f32"));
  cr_assert(symlink(gguf, scratch_path("link.gguf")) == 0);
  cr_assert_str_eq(answer_of(scratch_path("link.gguf")), answer_of(tiny_model()));

  setenv("XDG_CACHE_HOME", scratch_path("%s/cache", ODD), true);
  cr_assert_str_eq(output_of(SQUALL("run", gguf, "--quant", "f32", GREEDY, ON_CPU)), answer_of(tiny_model()));
}

Test(ordinary, json_from_windows) {
  const char *folder = make_folder(), *clean = answer_of(folder);
  output_of(SHELL("sed -i 's/$/\\r/; 1s/^/\\xef\\xbb\\xbf/' \"$0\"/*.json", folder));
  assert_holds(contents_of(scratch_path("m/config.json"), NULL), "\xef\xbb\xbf{\r\n");
  cr_assert_str_eq(answer_of(folder), clean);
}

Test(ordinary, a_decimal_comma) {
  const char *folder = make_folder(), *clean = answer_of(folder);
  use_decimal_comma();
  cr_assert_str_eq(answer_of(folder), clean);
}

// Root may write anywhere, so the folder is also watched for changes. No folder can be made below a file.
Test(ordinary, a_read_only_folder_and_no_cache) {
  const char *folder = make_folder(), *clean = output_of(SQUALL("run", folder, GREEDY, "--device", "opencl"));
  struct stat before, after;
  cr_assert(chmod(folder, 0555) == 0 && stat(folder, &before) == 0);
  empty_kernel_cache();
  setenv("XDG_CACHE_HOME", scratch_path("m/config.json/cache"), true);
  const program_result result = SQUALL("run", folder, GREEDY, "--device", "opencl");
  assert_exits(result, 0, "kernels will be compiled again next time");
  cr_assert_str_eq(result.out, clean);
  unsetenv("POCL_CACHE_DIR");
  setenv("TMPDIR", scratch_path("."), true);
  assert_holds(output_of(SQUALL("devices")), "opencl:0");
  for (int pass = 0; pass < 2; pass++) {
    const program_result quantised = SQUALL("run", folder, "--quant", "f32", GREEDY, ON_CPU);
    assert_exits(quantised, 0, "quantised again next time");
    cr_assert_str_eq(quantised.out, answer_of(folder));
    unsetenv("XDG_CACHE_HOME"), unsetenv("HOME"), unsetenv("HF_HOME");
  }
  cr_assert_str_empty(output_of(SHELL("find \"$0\" -type f -name 'squall-*'", scratch_path("."))));
  cr_assert(stat(folder, &after) == 0 && memcmp(&before.st_mtim, &after.st_mtim, sizeof after.st_mtim) == 0);
  cr_assert(chmod(folder, 0755) == 0);
}

static void assert_explained(const char *model, const char *what, const char *remedy) {
  const program_result result = SQUALL("run", model, GREEDY, ON_CPU);
  assert_exits(result, 1, what);
  assert_holds(result.err, remedy);
}

Test(ordinary, what_is_no_model_is_named_with_a_remedy) {
  static const char pointer[] = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n";
  assert_explained(text_file("a.gguf", pointer), "Git LFS pointer", "git lfs pull");
  assert_explained(text_file("a.gguf", "\r\n<!DOCTYPE html><title>404</title>"), "a web page",
                   "download the file itself");
  assert_explained(text_file("a.bin", "tjgg\3\1\1\1"), "old GGML format", "get a GGUF version");
  assert_explained(SAMPLES "mmproj.gguf", "an mmproj file", "give the language model's file");
  assert_explained(text_file("a.gguf", "\xef\xbb\xbf<html>"), "a web page", "download the file itself");
  assert_explained(text_file("a.gguf", "Entry not found"), "a server's error message", "download it again");
  assert_explained(WEIGHTS "/config.json", "JSON text", "name its folder");
  assert_explained(WEIGHTS "/../adapters/llama.gguf", "is a LoRA", "--lora");
  assert_explained(WEIGHTS "/../adapters/llama-all", "is a LoRA", "--lora");
  assert_explained(WEIGHTS "/../adapters/first-vector.gguf", "is a control vector", "--control-vector");
  assert_exits(SQUALL("graph", text_file("g.json", pointer)), 1, "git lfs pull");
  cr_assert(symlink("gone", scratch_path("link.gguf")) == 0);
  assert_explained(scratch_path("link.gguf"), "a link", "is gone");

  const char *folder = make_folder();
  text_file("m/chat_template.jinja", pointer);
  assert_explained(folder, "chat_template.jinja: not a template", "git lfs pull");
  cr_assert(rename(scratch_path("link.gguf"), scratch_path("m/chat_template.jinja")) == 0);
  assert_explained(folder, "cannot open", "chat_template.jinja");
  cr_assert(rename(scratch_path("m/tokenizer.json"), scratch_path("m/tokenizer.model")) == 0);
  assert_explained(folder, "has no tokenizer.json", "save_pretrained");
  text_file("m/tokenizer.json", pointer);
  assert_explained(folder, "tokenizer.json: not JSON: it is a Git LFS pointer", "git lfs pull");
  text_file("m/model.safetensors", pointer);
  assert_explained(folder, "model.safetensors: not a safetensors file: it is a Git LFS pointer", "git lfs pull");
  cr_assert(rename(scratch_path("m/model.safetensors"), scratch_path("m/pytorch_model.bin")) == 0);
  assert_explained(folder, "only PyTorch weights", "convert them");
  text_file("m/model-00001-of-00002.safetensors", "");
  assert_explained(folder, "no model.safetensors.index.json", "download it");
  text_file("m/model.safetensors.index.json", "{\"weight_map\": {\"x\": \"model-00002-of-00002.safetensors\"}}");
  assert_explained(folder, "model-00002-of-00002.safetensors", "is missing; download it");
}

Test(ordinary, the_original_folders_of_meta_and_mistral_are_named) {
  text_file("consolidated.00.pth", "");
  assert_explained(scratch_path("."), "only PyTorch weights", "get a GGUF version");
  text_file("consolidated.safetensors", "");
  assert_explained(scratch_path("."), "Mistral's own layout", "get a Hugging Face or GGUF version");
}
