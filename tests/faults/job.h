// A little of everything that a program does with a model: loading, a prompt, decode, editing, saving and embedding.
#ifndef SQ_TESTS_FAULTS_JOB_H
#define SQ_TESTS_FAULTS_JOB_H

#include "tests/support/tiny.h"

typedef struct {
  const char *path, *device_id;
  squall_device *lent_device; // in place of opening one
  uint64_t answer;            // a hash of the text

  squall_model *model;
  squall_tokenizer *tokenizer;
  squall_grammar *grammar;
  squall_sampler *sampler;
  squall_device *device;
  squall_context *context;
  squall_embedder *embedder;
  squall_state *state;
  squall_token *prompt;
  void *saved;
} job;

// Works until the first failure, frees all that it made, and returns that failure's code.
squall_code job_run(job *j);

#endif
