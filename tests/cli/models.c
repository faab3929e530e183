// Makes and damages model files, and reads .npy files.
#include "tests/cli/models.h"

#include <stdlib.h>
#include <unistd.h>

const char *tiny_model(void) {
  const char *path = scratch_path("tiny.gguf");
  if (access(path, F_OK) != 0) output_of(SQUALL("synth", "qwen2", "-o", path));
  return path;
}

const char *patched_model(sq_span old, const char *new) {
  size_t size;
  const char *bytes = contents_of(tiny_model(), &size);
  char *place = memmem(bytes, size, old.data, old.size);
  cr_assert(place, "the model lacks %s", old.data);
  memcpy(place, new, old.size);
  return scratch_file("patched.gguf", bytes, size);
}

const char *text_file(const char *name, const char *text) { return scratch_file(name, text, strlen(text)); }

logits_matrix read_logits(program_result result) {
  static const char start[] = "{'descr': '<f4', 'fortran_order': False, 'shape': (";
  cr_assert_str_empty(output_of(result));
  size_t size;
  const char *bytes = contents_of(scratch_path("logits.npy"), &size);
  cr_assert(memcmp(bytes, "\x93NUMPY\x01\x00", 8) == 0 && strncmp(bytes + 10, start, strlen(start)) == 0);
  const size_t offset = 10 + (uint8_t)bytes[8] + 256 * (size_t)(uint8_t)bytes[9];
  char *end;
  logits_matrix matrix = {(const float *)(bytes + offset), strtoul(bytes + 10 + strlen(start), &end, 10)};
  matrix.columns = strtoul(end + 1, NULL, 10);
  cr_assert(offset % 64 == 0 && bytes[offset - 1] == '\n');
  cr_assert_eq(size, offset + matrix.rows * matrix.columns * sizeof(float));
  return matrix;
}
