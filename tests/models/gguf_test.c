// Reading and writing GGUF, and refusing files that are damaged or foreign.
#include "models/gguf_writer.h"
#include "tests/support/check.h"
#include "tests/support/sample.h"

#include <stdio.h>
#include <unistd.h>

#define INTEGER(name, value)                                                                                           \
  {                                                                                                                    \
    name, SQ_META_INTEGER, .count = 1, .integers = (const int64_t[]) { value }                                         \
  }

static squall_status *try_open(const char *path) {
  sq_checkpoint *checkpoint;
  squall_status *status = sq_checkpoint_open(path, &checkpoint);
  sq_checkpoint_free(checkpoint);
  return status;
}

static squall_status *copy_rows(void *user, const sq_tensor *tensor, int64_t first, int64_t count, void *data) {
  (void)user;
  const size_t row_bytes = sq_type_bytes(tensor->type, tensor->shape[tensor->rank - 1]);
  memcpy(data, (const char *)tensor->data + (size_t)first * row_bytes, (size_t)count * row_bytes);
  return NULL;
}

static sq_text read_sample(void) {
  sq_text bytes = {0};
  assert_ok(sq_file_read(SAMPLE_GGUF, &bytes));
  return bytes;
}

Test(gguf, what_is_written_reads_back) {
  sq_checkpoint *sample, *copy;
  assert_ok(sq_checkpoint_open(SAMPLE_GGUF, &sample));
  const char *path = scratch_path("copy.gguf");
  assert_ok(
      sq_gguf_write(path, &sample->metadata, sample->tensors, sample->tensor_count, &(sq_gguf_filler){copy_rows}));
  assert_ok(sq_checkpoint_open(path, &copy));

  cr_assert(copy->metadata.count == sample->metadata.count && copy->tensor_count == sample->tensor_count);
  for (size_t i = 0; i < copy->metadata.count; i++) {
    const sq_meta *a = &sample->metadata.entries[i], *b = &copy->metadata.entries[i];
    cr_assert(strcmp(a->key, b->key) == 0 && a->kind == b->kind && a->is_array == b->is_array && a->count == b->count);
    for (size_t j = 0; j < a->count; j++)
      cr_assert(a->kind == SQ_META_STRING ? a->strings[j].size == b->strings[j].size &&
                                                !memcmp(a->strings[j].data, b->strings[j].data, a->strings[j].size)
                : a->kind == SQ_META_REAL ? (float)a->reals[j] == b->reals[j]
                                          : a->integers[j] == b->integers[j],
                "%s", a->key);
  }
  for (size_t i = 0; i < copy->tensor_count; i++) {
    const sq_tensor *a = &sample->tensors[i], *b = sq_checkpoint_tensor(copy, a->name);
    cr_assert(b && a->type == b->type && b->rank == 2 && b->shape[0] == 2 && b->shape[1] == 256);
    cr_assert((uintptr_t)b->data % 64 == 0 && memcmp(a->data, b->data, a->bytes) == 0, "%s", a->name);
  }
  sq_checkpoint_free(sample);
  sq_checkpoint_free(copy);
}

// Fills each value with its own index, and fails at row `*user`.
static squall_status *count_up(void *user, const sq_tensor *tensor, int64_t first, int64_t count, void *data) {
  if (first + count > *(int64_t *)user) return sq_fail(SQUALL_IO_ERROR, "the source ran dry");
  for (int64_t i = 0; i < count * tensor->shape[2]; i++) ((int32_t *)data)[i] = (int32_t)(first * tensor->shape[2] + i);
  return NULL;
}

Test(gguf, a_large_tensor_is_written_in_pieces_or_not_at_all) {
  const sq_tensor tensor = {"large", SQUALL_I32, 3, {3, 301, 1001}};
  const char *path = scratch_path("large.gguf");
  assert_fails(sq_gguf_write(path, &(sq_metadata){0}, &tensor, 1, &(sq_gguf_filler){count_up, &(int64_t){900}}),
               SQUALL_IO_ERROR, "dry");
  cr_assert(access(path, F_OK) != 0);

  assert_ok(sq_gguf_write(path, &(sq_metadata){0}, &tensor, 1, &(sq_gguf_filler){count_up, &(int64_t){903}}));
  sq_checkpoint *checkpoint;
  assert_ok(sq_checkpoint_open(path, &checkpoint));
  int wrong = 0;
  for (int i = 0; i < 3 * 301 * 1001; i++) wrong += ((const int32_t *)checkpoint->tensors[0].data)[i] != i;
  cr_assert_eq(wrong, 0);
  sq_checkpoint_free(checkpoint);
}

Test(gguf, the_writer_refuses_what_readers_would) {
  const char *path = scratch_path("bad.gguf");
  const sq_tensor ragged = {"ragged", SQUALL_Q4_0, 1, {33}};
  const sq_tensor wordy = {"a.name.of.sixty.four.bytes.which.is.one.more.than.llama.cpp.uses", SQUALL_F32, 1, {1}};
  assert_fails(sq_gguf_write(path, &(sq_metadata){0}, &ragged, 1, &(sq_gguf_filler){NULL}), SQUALL_BAD_FILE,
               "multiple of 32");
  assert_fails(sq_gguf_write(path, &(sq_metadata){0}, &wordy, 1, &(sq_gguf_filler){NULL}), SQUALL_INVALID_ARGUMENT,
               "longer than");
}

Test(gguf, version_2_and_a_vocabulary_without_padding_open) {
  static const char bytes[] = "GGUF\2\0\0\0"
                              "\0\0\0\0\0\0\0\0"
                              "\1\0\0\0\0\0\0\0"
                              "\1\0\0\0\0\0\0\0k"
                              "\0\0\0\0\7";
  sq_checkpoint *checkpoint;
  assert_ok(sq_checkpoint_open(scratch_file("v2.gguf", bytes, sizeof bytes - 1), &checkpoint));
  cr_assert(sq_metadata_find(&checkpoint->metadata, "k")->integers[0] == 7 && !sq_checkpoint_tensor(checkpoint, "k"));
  assert_fails(sq_checkpoint_require_weights(checkpoint), SQUALL_NOT_FOUND, "v2.gguf has no weights");
  sq_checkpoint_free(checkpoint);
}

Test(gguf, a_file_cut_anywhere_is_truncated) {
  sq_text bytes = read_sample();
  const char *path = scratch_file("cut.gguf", bytes.data, bytes.size);
  for (off_t size = (off_t)bytes.size - 1; size > 0; size -= size > 3000 ? 61 : 1) {
    cr_assert(truncate(path, size) == 0);
    assert_fails(try_open(path), SQUALL_BAD_FILE, "cut.gguf: truncated");
  }
  sq_text_free(&bytes);
}

Test(gguf, damage_is_named) {
  // Each case writes `size` bytes of `value` at `skip` bytes from the start of the first `mark` in the sample.
  // After its name, a tensor has its rank at 0, columns at 4, rows at 12, type at 20 and offset at 24.
  static const struct {
    const char *mark;
    int skip, size;
    uint64_t value;
    squall_code code;
    const char *words;
  } cases[] = {
      {"GGUF", 4, 4, 1, SQUALL_UNSUPPORTED, "GGUF version 1"},
      {"GGUF", 4, 4, 3 << 24, SQUALL_UNSUPPORTED, "big-endian"},
      {"GGUF", 8, 8, 1ULL << 60, SQUALL_BAD_FILE, "cannot hold"},
      {"GGUF", 16, 8, UINT64_MAX, SQUALL_BAD_FILE, "cannot hold"},
      {"GGUF", 24, 8, UINT64_MAX, SQUALL_BAD_FILE, "ends inside a key"},
      {"GGUF", 24, 8, 0, SQUALL_BAD_FILE, "a key is empty"},
      {"u16", 0, 1, '\x1b', SQUALL_BAD_FILE, "a key holds a control character"},
      {"u16", 0, 2, 0x9bc2, SQUALL_BAD_FILE, "a key holds a control character"},
      {"u16", 0, 1, 'i', SQUALL_BAD_FILE, "the key i16 appears twice"},
      {"u16", 3, 4, 13, SQUALL_BAD_FILE, "u16 has the unknown value type 13"},
      {"reals", 5 + 4, 4, 9, SQUALL_UNSUPPORTED, "reals holds nested arrays"},
      {"reals", 5 + 8, 8, 1ULL << 62, SQUALL_BAD_FILE, "beyond the limit"},
      {"strings", 7 + 8, 8, 1 << 20, SQUALL_BAD_FILE, "ends inside the value of strings"},
      {"alignment", 9 + 4, 4, 0, SQUALL_BAD_FILE, "general.alignment is 0"},
      {"alignment", 9 + 4, 4, 48, SQUALL_BAD_FILE, "power of two"},
      {"values", 0, 1, 0, SQUALL_BAD_FILE, "a tensor name holds a control character"},
      {"values", 6, 4, 5, SQUALL_BAD_FILE, "values has 5 dimensions"},
      {"values", 6 + 4, 8, 1ULL << 63, SQUALL_BAD_FILE, "values has an impossible shape"},
      {"values", 6 + 12, 8, 1ULL << 47, SQUALL_BAD_FILE, "values has an impossible shape"},
      {"values", 6 + 12, 8, 3, SQUALL_BAD_FILE, "tensors values and F16 overlap"},
      {"values", 6 + 20, 4, 99, SQUALL_UNSUPPORTED, "values has the unknown type 99"},
      {"values", 6 + 24, 8, 32, SQUALL_BAD_FILE, "not aligned to 64 bytes"},
      {"values", 6 + 24, 8, UINT64_MAX - 63, SQUALL_BAD_FILE, "values runs past the end"},
      {"Q4_0.decoded", 1, 1, '8', SQUALL_BAD_FILE, "tensor Q8_0.decoded appears twice"},
      {"Q4_0\2", 4 + 4, 8, 250, SQUALL_BAD_FILE, "rows of 250 values, but Q4_0 needs a multiple of 32"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    sq_text bytes = read_sample();
    char *mark = memmem(bytes.data, bytes.size, cases[i].mark, strlen(cases[i].mark));
    cr_assert(mark, "%s", cases[i].mark);
    memcpy(mark + cases[i].skip, &cases[i].value, (size_t)cases[i].size);
    assert_fails(try_open(scratch_file("damaged.gguf", bytes.data, bytes.size)), cases[i].code, cases[i].words);
    sq_text_free(&bytes);
  }
}

Test(gguf, foreign_files_are_named) {
  static const char *const cases[][2] = {
      {"", "it is empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"<!DOCTYPE html>", "web page"},
      {"tjgg\3", "old GGML"},
      {"PK\3\4", "PyTorch"},
      {"12345678{\"a\":", "safetensors file; name the folder"},
      {"hi", "foreign.gguf: not a GGUF file"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++)
    assert_fails(try_open(scratch_file("foreign.gguf", cases[i][0], strlen(cases[i][0]))), SQUALL_BAD_FILE,
                 cases[i][1]);
  assert_fails(try_open(scratch_path("absent.gguf")), SQUALL_NOT_FOUND, "absent.gguf");
}

// Writes file `number` of a set of three. It says that it is at `index`, and holds the one tensor `name`.
static const char *write_part(int number, int64_t index, const char *name, int64_t total) {
  sq_meta keys[] = {INTEGER("split.no", index), INTEGER("split.count", 3), INTEGER("split.tensors.count", total)};
  const sq_tensor tensor = {name, SQUALL_I32, 1, {1}, &number};
  const char *path = scratch_path("m-%05d-of-00003.gguf", number);
  assert_ok(sq_gguf_write(path, &(sq_metadata){keys, SQ_COUNT(keys)}, &tensor, 1, &(sq_gguf_filler){copy_rows}));
  return path;
}

Test(gguf, a_split_set_opens_as_one) {
  const char *first = write_part(1, 0, "c", 3), *second = write_part(2, 1, "b", 3);
  assert_fails(try_open(first), SQUALL_NOT_FOUND, "part 3 of the split set is missing");
  write_part(3, 1, "a", 3);
  assert_fails(try_open(first), SQUALL_BAD_FILE, "m-00003-of-00003.gguf does not belong");
  write_part(3, 3, "a", 3);
  assert_fails(try_open(first), SQUALL_BAD_FILE, "make no sense");
  write_part(3, 2, "b", 3);
  assert_fails(try_open(first), SQUALL_BAD_FILE, "tensor b appears twice");
  write_part(3, 2, "a", 3);

  sq_checkpoint *checkpoint;
  assert_ok(sq_checkpoint_open(first, &checkpoint));
  cr_assert(checkpoint->tensor_count == 3 && *(const int32_t *)sq_checkpoint_tensor(checkpoint, "a")->data == 3);
  sq_checkpoint_free(checkpoint);

  assert_fails(try_open(second), SQUALL_INVALID_ARGUMENT, first);
  assert_fails(try_open(write_part(1, 0, "c", 4)), SQUALL_BAD_FILE, "should hold 4 tensors, but its parts hold 3");
  cr_assert(rename(first, scratch_path("m.gguf")) == 0);
  assert_fails(try_open(scratch_path("m.gguf")), SQUALL_BAD_FILE, "must end with -00001-of-00003.gguf");
}
