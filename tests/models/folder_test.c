// Reading Hugging Face folders and their safetensors files.
#include "models/checkpoint.h"
#include "tests/support/check.h"

#include <stdio.h>
#include <unistd.h>

#define TENSOR(name, dtype, shape, offsets)                                                                            \
  "\"" name "\": {\"dtype\": \"" dtype "\", \"shape\": [" shape "], \"data_offsets\": [" offsets "]}"

static void write_text(const char *name, const char *text) { scratch_file(name, text, strlen(text)); }

// The data is 16 bytes, the letters from a to p.
static const char *write_safetensors(const char *name, const char *tensors) {
  sq_text file = {0};
  sq_text_append(&file, &(uint64_t){strlen(tensors) + 2}, 8);
  sq_text_format(&file, "{%s}abcdefghijklmnop", tensors);
  const char *path = scratch_file(name, file.data, file.size);
  sq_text_free(&file);
  return path;
}

static void write_config(void) { write_text("m/config.json", "{}"); }
TestSuite(folder, .init = write_config);

static void assert_refused(squall_code code, const char *words) {
  sq_checkpoint *checkpoint;
  assert_fails(sq_checkpoint_open(scratch_path("m/"), &checkpoint), code, words);
  cr_assert_null(checkpoint);
}

static sq_checkpoint *open_folder(void) {
  sq_checkpoint *checkpoint;
  assert_ok(sq_checkpoint_open(scratch_path("m"), &checkpoint));
  return checkpoint;
}

Test(folder, config_becomes_flat_keys) {
  write_text("m/tokenizer.json", "{}");
  write_text("m/config.json",
             "{\"n\": 1, \"n\": 2, \"rope\": {\"type\": \"yarn\", \"factors\": [1, 2.5], \"no\": null},"
             " \"tied\": true, \"ends\": [3, 4], \"odd\": [5, {\"x\": \"y\"}], \"none\": [],"
             " \"quantization_config\": null}");
  sq_checkpoint *checkpoint = open_folder();
  static const char *const keys[] = {"n", "rope.type", "rope.factors", "tied", "ends", "odd.0", "odd.1.x", "none"};
  const sq_meta *entries = checkpoint->metadata.entries;
  cr_assert_eq(checkpoint->metadata.count, SQ_COUNT(keys));
  for (size_t i = 0; i < SQ_COUNT(keys); i++) cr_assert_str_eq(entries[i].key, keys[i]);
  cr_assert(entries[0].integers[0] == 2 && sq_span_is(entries[1].strings[0], "yarn"));
  cr_assert(entries[2].kind == SQ_META_REAL && entries[2].reals[0] == 1 && entries[2].reals[1] == 2.5);
  cr_assert(entries[3].kind == SQ_META_BOOL && entries[3].integers[0] == 1);
  cr_assert(entries[4].kind == SQ_META_INTEGER && entries[4].is_array && entries[4].integers[1] == 4);
  assert_fails(sq_checkpoint_require_weights(checkpoint), SQUALL_NOT_FOUND, "model.safetensors");
  sq_checkpoint_free(checkpoint);
}

Test(folder, tensors_come_in_the_order_of_their_data) {
  write_safetensors("m/model.safetensors", "\"__metadata__\": {\"format\": \"pt\"}," //
                    TENSOR("matrix", "BF16", "2, 3", "4, 16") ","                    //
                    TENSOR("empty", "F16", "0, 3", "4, 4") ","                       //
                    TENSOR("scalar", "F32", "", "0, 4"));
  sq_checkpoint *checkpoint = open_folder();
  const sq_tensor *matrix = sq_checkpoint_tensor(checkpoint, "matrix");
  cr_assert(checkpoint->format == SQ_FORMAT_HUGGING_FACE && checkpoint->tensor_count == 3);
  cr_assert(matrix == &checkpoint->tensors[2] && matrix->type == SQUALL_BF16 && matrix->rank == 2);
  cr_assert(matrix->shape[0] == 2 && matrix->shape[1] == 3 && matrix->bytes == 12);
  cr_assert_arr_eq(matrix->data, "efghijklmnop", 12);
  sq_checkpoint_free(checkpoint);
}

Test(folder, damaged_safetensors_are_named) {
  static const struct {
    const char *tensors;
    squall_code code;
    const char *words;
  } cases[] = {
      {TENSOR("w", "F8_E4M3", "16", "0, 16"), SQUALL_UNSUPPORTED, "tensor w has the unsupported dtype F8_E4M3"},
      {TENSOR("w", "Q4_0", "32", "0, 18"), SQUALL_UNSUPPORTED, "unsupported dtype Q4_0"},
      {TENSOR("w", "\\u001b", "4", "0, 16"), SQUALL_BAD_FILE, "no valid \"dtype\""},
      {TENSOR("w\\u001b", "F32", "4", "0, 16"), SQUALL_BAD_FILE, "control character"},
      {TENSOR("w", "F32", "1, 1, 1, 1, 1, 4", "0, 16"), SQUALL_UNSUPPORTED, "6 dimensions"},
      {TENSOR("w", "F32", "-2, -2", "0, 16"), SQUALL_BAD_FILE, "no valid \"shape\""},
      {TENSOR("w", "F32", "4294967296, 4294967296", "0, 0"), SQUALL_BAD_FILE, "impossible shape"},
      {TENSOR("w", "F32", "4", "16"), SQUALL_BAD_FILE, "no valid \"data_offsets\""},
      {TENSOR("w", "F32", "3", "0, 16"), SQUALL_BAD_FILE, "has 16 bytes, but its shape and dtype need 12"},
      {TENSOR("w", "F32", "4", "4, 20"), SQUALL_BAD_FILE, "w runs past the end"},
      {TENSOR("v", "F32", "2", "0, 8") "," TENSOR("w", "F32", "2", "4, 12"), SQUALL_BAD_FILE, "v and w overlap"},
      {TENSOR("w", "F32", "2", "0, 8") "," TENSOR("w", "F32", "2", "8, 16"), SQUALL_BAD_FILE, "duplicate"},
      {"\"w\": 1", SQUALL_BAD_FILE, "m/model.safetensors: tensor w"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    write_safetensors("m/model.safetensors", cases[i].tensors);
    assert_refused(cases[i].code, cases[i].words);
  }
  write_text("m/model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  assert_refused(SQUALL_BAD_FILE, "Git LFS pointer");
  write_text("m/model.safetensors", "12345678{}");
  assert_refused(SQUALL_BAD_FILE, "its header claims");
}

Test(folder, a_file_cut_anywhere_is_truncated) {
  const char *tensor = TENSOR("w", "F32", "4", "0, 16"), *path = write_safetensors("m/model.safetensors", tensor);
  for (off_t size = (off_t)strlen(tensor) + 8 + 2 + 16 - 1; size > 0; size--) {
    cr_assert(truncate(path, size) == 0);
    assert_refused(SQUALL_BAD_FILE, "model.safetensors: truncated");
  }
}

Test(folder, shards_follow_the_index_and_may_be_links) {
  const char *index = "m/model.safetensors.index.json";
  write_safetensors("m/model-1-of-2.safetensors", TENSOR("a", "F32", "2", "0, 8") "," TENSOR("c", "F32", "2", "8, 16"));
  assert_refused(SQUALL_NOT_FOUND, "has shards, but no model.safetensors.index.json");
  write_text(
      index,
      "{\"weight_map\": {\"a\": \"model-1-of-2.safetensors\", \"b\": \"two\", \"c\": \"model-1-of-2.safetensors\"}}");
  assert_refused(SQUALL_NOT_FOUND, "m/two");
  write_safetensors("blobs/0", TENSOR("d", "F16", "8", "0, 16"));
  cr_assert(symlink("../blobs/0", scratch_path("m/two")) == 0);
  assert_refused(SQUALL_BAD_FILE, "m/two lacks tensor b");

  write_safetensors("blobs/0", TENSOR("b", "F16", "8", "0, 16"));
  sq_checkpoint *checkpoint = open_folder();
  cr_assert(checkpoint->tensor_count == 3 && sq_checkpoint_tensor(checkpoint, "b")->type == SQUALL_F16);
  sq_checkpoint_free(checkpoint);

  write_text(index, "{\"weight_map\": {\"b\": \"../blobs/0\"}}");
  assert_refused(SQUALL_BAD_FILE, "not directly inside the folder");
  write_text(index, "{\"weight_map\": []}");
  assert_refused(SQUALL_BAD_FILE, "weight_map is missing");
}

Test(folder, other_folders_are_explained) {
  assert_refused(SQUALL_NOT_FOUND, "has no weights");
  write_text("m/pytorch_model.bin", "");
  assert_refused(SQUALL_UNSUPPORTED, "only PyTorch weights");
  write_text("m/config.json", "{\"quantization_config\": {\"quant_method\": \"awq\"}}");
  assert_refused(SQUALL_UNSUPPORTED, "quantised with awq");
  write_text("m/config.json", "{\"a.b\": 1, \"a\": {\"b\": 2}}");
  assert_refused(SQUALL_BAD_FILE, "config.json: the key a.b appears twice");
  cr_assert(rename(scratch_path("m/config.json"), scratch_path("m/q4.gguf")) == 0);
  assert_refused(SQUALL_NOT_FOUND, "name one of its GGUF files");
}
