// Continues a text with a language model, whose planner may come from a plug-in in SQUALL_PLUGIN_PATH.
//   generate MODEL TEXT [DEVICE]
#include "check.h"

#include <squall/squall.h>

#include <string.h>

enum { MAX_TOKENS = 32 };

static bool print(void *stream, const squall_piece *piece) {
  return fwrite(piece->text, 1, piece->text_size, stream) == piece->text_size && fflush(stream) == 0;
}

int main(int argc, char **argv) {
  if (argc < 3) {
    fprintf(stderr, "usage: generate MODEL TEXT [DEVICE]\n");
    return 2;
  }
  squall_plugins *plugins;
  check(squall_plugins_create(NULL, &plugins));
  check(squall_plugins_load_path(plugins, getenv("SQUALL_PLUGIN_PATH")));

  squall_model *model;
  squall_tokenizer *tokenizer;
  squall_token *prompt;
  size_t count;
  check(squall_model_open(argv[1], SQUALL_MODEL_OPTIONS(.plugins = plugins), &model));
  check(squall_tokenizer_create(model, &tokenizer));
  check(squall_tokenize(tokenizer, argv[2], strlen(argv[2]), NULL, &prompt, &count));

  squall_device *device;
  squall_context *context;
  squall_sequence *sequence;
  check(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = argc > 3 ? argv[3] : "auto"), &device));
  check(squall_context_create(model, device, SQUALL_CONTEXT_OPTIONS(.context_size = (int32_t)count + MAX_TOKENS),
                              &context));
  check(squall_sequence_create(context, &sequence));

  const squall_generator_options *how = SQUALL_GENERATOR_OPTIONS(.max_tokens = MAX_TOKENS, .continues = true);
  check(squall_generate(sequence, tokenizer, prompt, count,
                        SQUALL_GENERATE_OPTIONS(.generator = how, .on_piece = print, .user = stdout), NULL));
  putchar('\n');

  squall_context_free(context);
  squall_device_free(device);
  squall_free(prompt);
  squall_tokenizer_free(tokenizer);
  squall_model_free(model);
  squall_plugins_free(plugins);
  return 0;
}
