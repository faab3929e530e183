// The tiny models in cases/, and how far Squall's logits are from those that scripts/make_references.py stored.
// docs/checking.md describes the fields of a case.
#ifndef SQ_TESTS_PLANNERS_CASES_H
#define SQ_TESTS_PLANNERS_CASES_H

#include "models/checkpoint.h"
#include "models/json.h"
#include "tests/support/devices.h"

// The list "cases" or "faults" of every family, or of those whose names start with $SQUALL_TEST_FAMILY.
// $SQUALL_TEST_CASES keeps only the names that it lists, between commas. The caller releases it with json_decref.
json_t *load_cases(const char *list);

typedef struct {
  const json_t *fields;
  const char *name;
  squall_model *model;
  double tolerance; // of NMSE

  sq_checkpoint *stored;
  const squall_token *tokens; // [token_count]
  bool *outputs;              // [token_count] which tokens have stored logits
  float *expected;            // [rows, vocabulary]
  size_t token_count, rows, vocabulary;
  sq_arena arena;
} model_case;

// Writes the case's model in the scratch folder, opens it, and reads its stored results.
model_case open_case(const json_t *fields);
void close_case(model_case *c);

// Runs the case's tokens in steps of `batch_size`, and returns the NMSE from the stored logits.
double case_error(const model_case *c, squall_device *device, int32_t batch_size);

#endif
