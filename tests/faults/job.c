// The work that faults are put into.
#include "tests/faults/job.h"

static bool note_token(void *user, const squall_piece *piece) {
  job *j = user;
  j->answer = j->answer * 1000003 + (uint64_t)piece->token;
  return true;
}

static squall_status *work(job *j) {
  static const char schema[] = "{\"type\": \"array\", \"items\": {\"type\": \"integer\"}, \"minItems\": 3}";
  squall_sequence *sequence, *fork;
  size_t count, size;
  SQ_TRY(squall_model_open(j->path, NULL, &j->model));
  SQ_TRY(squall_tokenizer_create(j->model, &j->tokenizer));
  SQ_TRY(squall_tokenize(j->tokenizer, "a prompt of more than a page", 28, NULL, &j->prompt, &count));
  SQ_TRY(squall_grammar_from_schema(schema, sizeof schema - 1, &j->grammar));
  SQ_TRY(squall_sampler_create(SQUALL_SAMPLER_OPTIONS(.tokenizer = j->tokenizer, .grammar = j->grammar), &j->sampler));
  if (!j->lent_device) SQ_TRY(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = j->device_id, .threads = 1), &j->device));
  squall_device *device = j->lent_device ? j->lent_device : j->device;
  SQ_TRY(squall_context_create(j->model, device,
                               SQUALL_CONTEXT_OPTIONS(.context_size = 128, .batch_size = 16, .max_sequences = 2),
                               &j->context));
  SQ_TRY(squall_sequence_create(j->context, &sequence));
  SQ_TRY(squall_generate(
      sequence, j->tokenizer, j->prompt, count,
      SQUALL_GENERATE_OPTIONS(.generator = SQUALL_GENERATOR_OPTIONS(.sampler = j->sampler, .max_tokens = 3),
                              .lookup = true, .on_piece = note_token, .user = j),
      NULL));
  SQ_TRY(squall_sequence_fork(sequence, &fork));
  SQ_TRY(squall_sequence_remove(fork, 2, 5));
  SQ_TRY(squall_state_save_memory(&fork, 1, NULL, &j->saved, &size));
  SQ_TRY(squall_state_open_memory(j->saved, size, &j->state));
  SQ_TRY(squall_state_restore(j->state, &sequence, 1));
  SQ_TRY(squall_embedder_create(j->model, j->tokenizer, device,
                                SQUALL_EMBEDDER_OPTIONS(.max_tokens = 16, .batch_size = 16), &j->embedder));
  return squall_embed(j->embedder, &(squall_input){"text", .size = 4}, 1, NULL,
                      &(squall_embeddings){sizeof(squall_embeddings)});
}

squall_code job_run(job *j) {
  squall_status *status = work(j);
  const squall_code code = squall_status_code(status);
  squall_status_free(status);
  squall_embedder_free(j->embedder);
  squall_state_free(j->state);
  squall_free(j->saved);
  squall_context_free(j->context);
  squall_device_free(j->device);
  squall_sampler_free(j->sampler);
  squall_grammar_free(j->grammar);
  squall_free(j->prompt);
  squall_tokenizer_free(j->tokenizer);
  squall_model_free(j->model);
  return code;
}
