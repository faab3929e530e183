// Opens models, devices and contexts as the command line says.
#include "cli/session.h"

#include "base/numbers.h"
#include "cli/console.h"
#include "cli/convert.h"
#include "cli/drivers.h"
#include "cli/hub/hub.h"
#include "cli/placement.h"

#include <stdlib.h>
#include <string.h>

enum { LEAST_CONTEXT = 8192, ANSWER_ROOM = 2048 }; // a context that shrinks still holds the prompt and an answer

static void unload(sq_session *session) {
  squall_context_free(session->context);
  squall_embedder_free(session->embedder);
  session->embedder = NULL;
  session->context = NULL;
  session->sequence = NULL;
}

static void close_device(sq_session *session) {
  unload(session);
  squall_device_free(session->device);
  session->device = NULL;
}

squall_status *sq_with_session(const sq_arguments *arguments, squall_status *(*work)(sq_session *session)) {
  sq_session session = {arguments, arguments->arena};
  squall_status *status = work(&session);
  close_device(&session);
  squall_sampler_free(session.sampler);
  squall_grammar_free(session.grammar);
  squall_template_free(session.chat_template);
  squall_tokenizer_free(session.tokenizer);
  sq_adapters_free(&session.adapters);
  squall_model_free(session.model);
  squall_plugins_free(session.plugins);
  return status;
}

squall_status *sq_session_load_plugins(sq_session *session) {
  const sq_words files = session->arguments->plugins;
  SQ_TRY(squall_plugins_create(SQUALL_PLUGINS_OPTIONS(.warn = sq_note_warning), &session->plugins));
  for (size_t i = 0; i < files.count; i++) SQ_TRY(squall_plugins_load(session->plugins, files.items[i]));
  return sq_annotate(squall_plugins_load_path(session->plugins, getenv("SQUALL_PLUGIN_PATH")), "SQUALL_PLUGIN_PATH");
}

// 0 unless one GPU is to hold the model.
static uint64_t gpu_memory(const sq_session *session) {
  const sq_arguments *a = session->arguments;
  if (!session->device || strcmp(session->device_info.id, "cpu") == 0 || a->placement.pipelined) return 0;
  return a->plan.memory_limit ? a->plan.memory_limit : session->device_info.memory;
}

squall_status *sq_session_open_model(sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  const char *named;
  SQ_TRY(sq_check_convert_type(session->arena, arguments->quant));
  SQ_TRY(sq_session_load_plugins(session));
  SQ_TRY(sq_adapters_open(arguments, &session->adapters));
  SQ_TRY(sq_locate_model(session->arena, arguments->operand, arguments->revision,
                         arguments->quant ? 0 : gpu_memory(session), &session->path, &named));
  session->quant = arguments->quant ? arguments->quant : named;
  sq_conversion conversion;
  sq_conversion_start(&conversion, session);
  const squall_model_options *options =
      SQUALL_MODEL_OPTIONS(.warn = sq_note_warning, .plugins = session->plugins,
                           .pre_tokenizer = arguments->pre_tokenizer,
                           .quantize = session->quant && !session->as_stored ? &conversion.options : NULL);
  return sq_conversion_end(&conversion, squall_model_open(session->path, options, &session->model));
}

squall_status *sq_session_summarize(sq_session *session) {
  session->summary.struct_size = sizeof session->summary;
  const squall_context_options *asked = &session->arguments->context;
  return squall_model_summarize(session->model,
                                SQUALL_CONTEXT_OPTIONS(.key_type = asked->key_type, .value_type = asked->value_type),
                                &session->summary);
}

static void announce_device(const sq_session *session) {
  const squall_device_info *info = &session->device_info;
  const char *threads =
      SQ_FORMAT(session->arena, ", %d thread%s", info->compute_units, info->compute_units == 1 ? "" : "s");
  sq_note("device %s (%s), kernels %s%s", info->id, info->name, info->kernels,
          info->kind == SQUALL_DEVICE_CPU ? threads : "");
}

static bool is_automatic(const char *choice) { return !choice || strcmp(choice, "auto") == 0; }

squall_status *sq_session_open_device(sq_session *session, const char *id, int32_t threads) {
  const bool reference = session->arguments->reference, automatic = is_automatic(id);
  if (reference && !automatic && strcmp(id, "cpu") != 0)
    return sq_fail(SQ_WRONG_USAGE, "--reference runs on the CPU, not on --device %s", id);
  squall_device_options options = session->arguments->device;
  options.id = reference ? "reference" : id;
  options.threads = threads;
  options.warn = sq_note_warning;

  close_device(session);
  SQ_TRY(sq_blame_usage(squall_device_open(&options, &session->device)));
  session->may_leave_device = automatic && is_automatic(options.kernels) && is_automatic(options.gemm);
  session->device_info.struct_size = sizeof session->device_info;
  squall_device_describe(session->device, &session->device_info);
  if (!session->quiet) announce_device(session);
  if (automatic && !reference) sq_note_missing_drivers(session->arena);
  return NULL;
}

squall_status *sq_session_prepare(sq_session *session) {
  SQ_TRY(sq_session_open_device(session, session->arguments->device.id, session->arguments->device.threads));
  SQ_TRY(sq_session_open_model(session));
  return sq_session_summarize(session);
}

squall_status *sq_session_need_decoder(const sq_session *session, const char *what) {
  const squall_model_summary *s = &session->summary;
  if (!s->encoder_decoder && !s->bidirectional) return NULL;
  return sq_fail(SQUALL_UNSUPPORTED, "%s takes a model that reads from left to right, and %s %s", what, s->architecture,
                 s->encoder_decoder ? "is an encoder-decoder" : "sees both ways");
}

squall_status *sq_session_check_length(sq_session *session, size_t count) {
  session->prompt_tokens = count;
  const int32_t asked = session->arguments->context.context_size;
  const int32_t size = asked ? asked : session->summary.default_context;
  if (count <= (size_t)size) return NULL;
  return sq_fail(SQUALL_CONTEXT_FULL, "the prompt has %zu tokens, but the context holds %d; shorten it or raise -c",
                 count, size);
}

squall_status *sq_session_check_tokens(sq_session *session, sq_integers tokens) {
  for (size_t i = 0; i < tokens.count; i++)
    if (tokens.items[i] < 0 || tokens.items[i] >= session->summary.vocabulary_size)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "token %d is outside the vocabulary of %d", tokens.items[i],
                     session->summary.vocabulary_size);
  return sq_session_check_length(session, tokens.count);
}

squall_context_options sq_session_context_options(const sq_session *session, int32_t context_size, int32_t batch_size) {
  const sq_arguments *arguments = session->arguments;
  squall_context_options options = arguments->context;
  options.context_size = context_size;
  options.batch_size = batch_size;
  options.adapters = session->adapters.items;
  options.adapter_scales = session->adapters.scales;
  options.adapter_count = session->adapters.count;
  options.memory_limit = arguments->plan.memory_limit;
  // A CPU has the logits at hand, and finds the largest sooner than a kernel does.
  if (session->candidates && strncmp(session->device_info.kernels, "gpu/", 4) == 0)
    options.candidates = session->candidates;
  if (session->prompt_tokens + ANSWER_ROOM > LEAST_CONTEXT)
    options.least_context_size = (int32_t)sq_min(session->prompt_tokens + ANSWER_ROOM, INT32_MAX);
  if (session->sequence_count) options.max_sequences = session->sequence_count;
  if (arguments->yarn_extrapolation >= 0) options.yarn_extrapolation = &arguments->yarn_extrapolation;
  return options;
}

// Takes the failure of a load. If the device is to blame and may be left, opens the CPU for another try, and succeeds.
static squall_status *fall_back(sq_session *session, squall_status *failure) {
  squall_device_describe(session->device, &session->device_info);
  if (!session->device_info.problem || !session->may_leave_device) return failure;
  const char *reason = squall_status_message(failure);
  sq_note_warning(NULL, SQ_FORMAT(session->arena, "%.*s; using the CPU", (int)strcspn(reason, "\n"), reason));
  squall_status_free(failure);
  return sq_session_open_device(session, "cpu", session->arguments->device.threads);
}

// NOLINTNEXTLINE(misc-no-recursion): once, for the CPU
squall_status *sq_session_load(sq_session *session, int32_t context_size, int32_t batch_size) {
  const squall_context_options options = sq_session_context_options(session, context_size, batch_size);
  unload(session);
  squall_status *status = squall_context_create(session->model, session->device, &options, &session->context);
  squall_device_describe(session->device, &session->device_info);
  if (!status && !session->quiet) sq_note_placement(session, context_size);
  if (!status) return squall_sequence_create(session->context, &session->sequence);
  SQ_TRY(fall_back(session, status));
  return sq_session_load(session, context_size, batch_size);
}

// NOLINTNEXTLINE(misc-no-recursion): once, for the CPU
squall_status *sq_session_load_embedder(sq_session *session, squall_pooling pooling) {
  const sq_arguments *arguments = session->arguments;
  const squall_context_options context = sq_session_context_options(session, 0, 0);
  const squall_embedder_options *options =
      SQUALL_EMBEDDER_OPTIONS(.pooling = pooling, .max_tokens = arguments->context.context_size,
                              .batch_size = arguments->context.batch_size, .memory_limit = arguments->plan.memory_limit,
                              .context = &context);
  squall_status *status =
      squall_embedder_create(session->model, session->tokenizer, session->device, options, &session->embedder);
  if (!status) return NULL;
  SQ_TRY(fall_back(session, status));
  return sq_session_load_embedder(session, pooling);
}

squall_status *sq_session_tokenize(sq_session *session, sq_span text, sq_integers *tokens) {
  const sq_arguments *arguments = session->arguments;
  const squall_tokenize_options *options =
      SQUALL_TOKENIZE_OPTIONS(.no_bos = arguments->no_bos, .parse_special = !arguments->no_parse_special);
  squall_token *items;
  size_t count;
  SQ_TRY(squall_tokenize(session->tokenizer, text.data, text.size, options, &items, &count));
  *tokens = (sq_integers){(int32_t *)SQ_COPY(session->arena, items, count * sizeof *items), count};
  squall_free(items);
  return NULL;
}

static squall_status *score_batches(sq_session *session, sq_integers tokens, size_t first, sq_logits_fn *take,
                                    void *user, sq_arena *scratch) {
  const size_t step = session->summary.bidirectional ? tokens.count : (size_t)session->arguments->context.batch_size;
  float *logits = SQ_ARRAY(scratch, float, (size_t)squall_context_vocabulary_size(session->context));
  bool *wanted = SQ_ARRAY(scratch, bool, tokens.count);
  for (size_t i = first; i < tokens.count; i++) wanted[i] = true;

  for (size_t start = 0; start < tokens.count; start += step) {
    const size_t count = (size_t)sq_min(step, tokens.count - start);
    SQ_TRY(
        squall_context_run(session->context, SQUALL_BATCH(.count = count, .tokens = tokens.items + start,
                                                          .sequence = session->sequence, .outputs = wanted + start)));
    for (size_t index = (size_t)sq_max(start, first), output = 0; index < start + count; index++, output++) {
      SQ_TRY(squall_context_logits(session->context, output, logits));
      SQ_TRY(take(user, index, logits));
    }
  }
  return NULL;
}

squall_status *sq_session_score(sq_session *session, sq_integers tokens, size_t first, sq_logits_fn *take, void *user) {
  SQ_TRY(squall_sequence_rewind(session->sequence, 0));
  sq_arena scratch = {0};
  squall_status *status = score_batches(session, tokens, first, take, user, &scratch);
  sq_arena_free(&scratch);
  return status;
}
