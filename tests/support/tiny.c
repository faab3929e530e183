// Making and running tiny models.
#include "tests/support/tiny.h"

const char *tiny_file(const char *architecture, const char *type, const char *settings) {
  static int files;
  const char *path = scratch_path("tiny-%d.gguf", files++);
  assert_ok(squall_synth(architecture, path,
                         SQUALL_SYNTH_OPTIONS(.type = type, .settings = (const char *[]){settings, NULL})));
  return path;
}

tiny tiny_load(const char *path, squall_device *device, const squall_context_options *options) {
  tiny t;
  assert_ok(squall_model_open(path, NULL, &t.model));
  assert_ok(squall_context_create(t.model, device, options, &t.context));
  assert_ok(squall_sequence_create(t.context, &t.sequence));
  return t;
}

void tiny_free(tiny *t) {
  squall_context_free(t->context);
  squall_model_free(t->model);
}

const squall_token *tiny_tokens(void) {
  static squall_token tokens[1024];
  for (int i = 0; i < (int)SQ_COUNT(tokens); i++) tokens[i] = (i * i * 7 + i * 31 + 5) % TINY_VOCABULARY;
  return tokens;
}

void tiny_run(const tiny *t, size_t first, size_t count, float logits[TINY_VOCABULARY]) {
  assert_ok(squall_context_run(t->context,
                               SQUALL_BATCH(.count = count, .tokens = tiny_tokens() + first, .sequence = t->sequence)));
  assert_ok(squall_context_logits(t->context, 0, logits));
}
