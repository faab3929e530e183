// Small model files for the tests of commands, made by the program itself.
#ifndef SQ_TESTS_CLI_MODELS_H
#define SQ_TESTS_CLI_MODELS_H

#include "base/text.h"
#include "tests/support/program.h"

#define ON_CPU "--device", "cpu", "-t", "1"
// Files as a release wrote them, which every later one must read.
#define SAMPLES SQ_SOURCE_DIR "/tests/cli/data/"

// A tiny qwen2 model with random weights.
const char *tiny_model(void);
// A copy of it, with the first `old` replaced by as many bytes of `new`.
const char *patched_model(sq_span old, const char *new);

// A scratch file that holds a C string.
const char *text_file(const char *name, const char *text);

// Runs `logits` with these options too, and gives the values. They live until the test ends.
typedef struct {
  const float *values; // [rows, columns]
  size_t rows, columns;
} logits_matrix;
#define LOGITS(model, tokens, ...)                                                                                     \
  read_logits(SQUALL("logits", model, "--tokens", tokens, "-o", scratch_path("logits.npy"), __VA_ARGS__))
logits_matrix read_logits(program_result result);

#endif
