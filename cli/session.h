// The library's objects that a command works with. It opens those it needs, cheapest first, and all are freed together.
#ifndef SQ_CLI_SESSION_H
#define SQ_CLI_SESSION_H

#include "base/text.h"
#include "cli/adapters.h"

typedef struct {
  const sq_arguments *arguments;
  sq_arena *arena;
  const char *path;  // of the model
  const char *quant; // the type that the command line or the model's name asks for, or NULL
  squall_plugins *plugins;
  squall_model *model;
  squall_model_summary summary;
  sq_adapters adapters;
  squall_tokenizer *tokenizer;
  squall_template *chat_template;
  squall_grammar *grammar;
  squall_sampler *sampler;
  squall_sampler_options sampler_options; // that made it
  int32_t candidates, sequence_count;     // what sampling wants of a context
  size_t prompt_tokens;                   // that were last checked

  squall_device *device;
  squall_device_info device_info;
  squall_context *context;
  squall_sequence *sequence;
  squall_embedder *embedder;
  bool as_stored;        // opens the model without quantising it
  bool quiet;            // opens devices without saying which
  bool may_leave_device; // for the CPU, if its kernels fail their check: the user chose neither
} sq_session;

// Runs `work` on an empty session, and frees what it opened.
squall_status *sq_with_session(const sq_arguments *arguments, squall_status *(*work)(sq_session *session));

// Loads the plug-ins of --plugin, and then those of SQUALL_PLUGIN_PATH.
squall_status *sq_session_load_plugins(sq_session *session);
// Loads the plug-ins, downloads the model if need be, and maps it.
squall_status *sq_session_open_model(sq_session *session);
// Plans the open model, which finds what is wrong with it, and fills `summary`.
squall_status *sq_session_summarize(sq_session *session);
// Opens a device in place of any earlier one, and says which. 0 threads is the default.
squall_status *sq_session_open_device(sq_session *session, const char *id, int32_t threads);
// Opens the command line's device and its model, and plans that.
squall_status *sq_session_prepare(sq_session *session);

// Fails, in the name of `what`, for an encoder-decoder or a diffusion model.
squall_status *sq_session_need_decoder(const sq_session *session, const char *what);
// Fails if that many tokens are more than the context, which is -c or the model's default.
squall_status *sq_session_check_length(sq_session *session, size_t count);
// Fails as that does, or if a token is outside the vocabulary.
squall_status *sq_session_check_tokens(sq_session *session, sq_integers tokens);
// The command line's options for a context, with these sizes.
squall_context_options sq_session_context_options(const sq_session *session, int32_t context_size, int32_t batch_size);
// Loads the weights into a context with one sequence, in place of any earlier one.
squall_status *sq_session_load(sq_session *session, int32_t context_size, int32_t batch_size);
// Loads them into an embedder. The tokenizer must be open.
squall_status *sq_session_load_embedder(sq_session *session, squall_pooling pooling);

// Encodes raw text, heeding --no-bos and --no-parse-special. The tokens live in the arena.
squall_status *sq_session_tokenize(sq_session *session, sq_span text, sq_integers *tokens);

// Takes one logit for each token of the vocabulary: those that follow token `index`.
typedef squall_status *sq_logits_fn(void *user, size_t index, const float *logits);
// Runs the tokens from an empty cache, a batch at a time, and hands over the logits of token `first` and the later
// ones.
squall_status *sq_session_score(sq_session *session, sq_integers tokens, size_t first, sq_logits_fn *take, void *user);

#endif
