// Messages to prompts, and answers to the screen.
#include "cli/chat/conversation.h"

#include "base/utf8.h"
#include "cli/chat/sampling.h"
#include "cli/chat/saved.h"
#include "cli/console.h"

#include <stdlib.h>

static squall_status *read_variables(sq_conversation *talk, const sq_answer_flags *flags) {
  const bool thinks = talk->generator.reasoning != SQUALL_REASONING_OFF;
  talk->variables = json_pack("{sb sb}", "add_generation_prompt", true, "enable_thinking", thinks);
  if (!flags->variables) return NULL;
  json_error_t error;
  json_t *given = json_loads(flags->variables, JSON_DECODE_ANY, &error);
  if (!given) return sq_fail(SQ_WRONG_USAGE, "--chat-template-kwargs: %s", error.text);
  const bool merged = json_object_update(talk->variables, given) == 0;
  json_decref(given);
  return merged ? NULL : sq_fail(SQ_WRONG_USAGE, "--chat-template-kwargs takes a JSON object");
}

static squall_status *check_flags(const sq_answer_flags *flags) {
  for (size_t i = 0; i < flags->stops.count; i++)
    if (!*flags->stops.items[i]) return sq_fail(SQ_WRONG_USAGE, "a stop string cannot be empty");
  const bool guided = flags->guidance_scale != 1, speculates = flags->lookup || flags->draft_model;
  if (flags->negative_prompt && !guided)
    return sq_fail(SQ_WRONG_USAGE, "--cfg-negative-prompt does nothing without --cfg-scale, such as 1.5");
  if (guided && (speculates || flags->context_shift))
    return sq_fail(SQ_WRONG_USAGE, "--cfg-scale goes with none of --context-shift, --lookup and --model-draft");
  if (flags->keep != SQ_UNSET && !flags->context_shift)
    return sq_fail(SQ_WRONG_USAGE, "--keep does nothing without --context-shift");
  if (flags->read_only_cache && !flags->prompt_cache)
    return sq_fail(SQ_WRONG_USAGE, "--prompt-cache-ro does nothing without --prompt-cache FILE");
  if (flags->draft_tokens && !speculates)
    return sq_fail(SQ_WRONG_USAGE, "--draft-max does nothing without --lookup or --model-draft");
  return NULL;
}

squall_status *sq_conversation_open(sq_conversation *talk, sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  const sq_answer_flags *flags = &arguments->answer;
  *talk = (sq_conversation){session, .turns = json_array()};
  const bool off = flags->reasoning == SQ_REASONING_OFF || flags->budget == 0;
  talk->generator =
      *SQUALL_GENERATOR_OPTIONS(.max_tokens = arguments->max_tokens < 0 ? 0 : arguments->max_tokens,
                                .ignore_end = arguments->ignore_end, .show_special = flags->show_special,
                                .stops = sq_unescaped(session->arena, flags->stops),
                                .reasoning = off                                         ? SQUALL_REASONING_OFF
                                             : flags->format == SQ_REASONING_FORMAT_NONE ? SQUALL_REASONING_UNPARSED
                                                                                         : SQUALL_REASONING_SPLIT,
                                .reasoning_budget = flags->budget < 0 ? 0 : flags->budget,
                                .logprobs = flags->logprobs >= 0,
                                .top_logprobs = flags->logprobs < 0 ? 0 : flags->logprobs,
                                .guidance_scale = flags->guidance_scale == 1 ? 0 : flags->guidance_scale);
  SQ_TRY(check_flags(flags));
  session->sequence_count = talk->generator.guidance_scale != 0 ? 2 : 1;
  SQ_TRY(read_variables(talk, flags));
  return sq_conversation_set_system(talk, arguments->system ? sq_span_of(arguments->system) : (sq_span){0});
}

void sq_conversation_close(sq_conversation *talk) {
  json_decref(talk->variables);
  json_decref(talk->system);
  json_decref(talk->turns);
  squall_free(talk->prompt.tokens);
  squall_free(talk->negative.tokens);
  sq_text_free(&talk->answer);
  sq_draft_model_free(&talk->draft);
}

squall_status *sq_conversation_set_system(sq_conversation *talk, sq_span text) {
  SQ_TRY(sq_annotate(sq_utf8_check(text), "the system message"));
  json_decref(talk->system);
  talk->system = json_stringn(text.data, text.size);
  return NULL;
}

static json_t *message(const char *role, sq_span content) {
  return json_pack("{ss ss%}", "role", role, "content", content.size ? content.data : "", content.size);
}

static squall_status *encode_messages(const sq_conversation *talk, sq_span text, sq_prompt *prompt) {
  json_t *messages = json_array();
  if (talk->system) json_array_append_new(messages, json_pack("{ss sO}", "role", "system", "content", talk->system));
  json_array_extend(messages, talk->turns);
  json_array_append_new(messages, message("user", text));
  json_object_set_new(talk->variables, "messages", messages);
  char *request = sq_allocated(json_dumps(talk->variables, 0));
  squall_status *status =
      squall_template_tokenize(talk->session->chat_template, request, &prompt->tokens, &prompt->count);
  free(request);
  return status;
}

// The end token closes an encoder's input, so the text cannot spell one, and one follows it.
static squall_status *encode_source(const sq_session *session, sq_span text, sq_prompt *prompt) {
  const squall_token end = squall_special_token(session->tokenizer, SQUALL_TOKEN_EOS);
  const squall_tokenize_options *options = SQUALL_TOKENIZE_OPTIONS(.no_bos = session->arguments->no_bos);
  SQ_TRY(squall_tokenize(session->tokenizer, text.data, text.size, options, &prompt->tokens, &prompt->count));
  if (prompt->count && prompt->tokens[prompt->count - 1] == end) return NULL;
  prompt->tokens = sq_allocated(realloc(prompt->tokens, (prompt->count + 1) * sizeof end));
  prompt->tokens[prompt->count++] = end;
  return NULL;
}

static squall_status *encode(const sq_conversation *talk, const char *what, sq_span text, sq_prompt *prompt) {
  const sq_session *session = talk->session;
  squall_free(prompt->tokens);
  *prompt = (sq_prompt){0};
  SQ_TRY(sq_annotate(sq_utf8_check(text), "%s", what));
  if (session->summary.encoder_decoder) return encode_source(session, text, prompt);
  if (session->chat_template) return encode_messages(talk, text, prompt);
  const squall_tokenize_options *options =
      SQUALL_TOKENIZE_OPTIONS(.no_bos = session->arguments->no_bos,
                              .parse_special = !session->arguments->no_parse_special);
  return squall_tokenize(session->tokenizer, text.data, text.size, options, &prompt->tokens, &prompt->count);
}

// An empty negative prompt is the prompt's last token, as in transformers.
static sq_prompt negative_prompt(const sq_conversation *talk) {
  return talk->negative.count ? talk->negative : (sq_prompt){talk->prompt.tokens + talk->prompt.count - 1, 1};
}

squall_status *sq_conversation_ask(sq_conversation *talk, sq_span text) {
  if (talk->session->arguments->answer.context_shift) SQ_TRY(sq_session_need_decoder(talk->session, "--context-shift"));
  SQ_TRY(encode(talk, "the prompt", text, &talk->prompt));
  size_t count = talk->prompt.count;
  if (!count) return sq_fail(SQUALL_INVALID_ARGUMENT, "the prompt is empty");
  if (talk->generator.guidance_scale != 0) {
    const char *negative = talk->session->arguments->answer.negative_prompt;
    SQ_TRY(encode(talk, "the negative prompt", sq_span_of(negative ? negative : ""), &talk->negative));
    count += negative_prompt(talk).count;
  }
  if (!talk->session->arguments->answer.context_shift) SQ_TRY(sq_session_check_length(talk->session, count));
  if (talk->session->chat_template) json_array_append_new(talk->turns, message("user", text));
  return NULL;
}

// The start that all prompts share: the system message, and what opens the first turn. Raw text keeps its first few
// tokens, on which attention rests when it has nothing to look at.
static squall_status *count_opening(const sq_conversation *talk, int32_t *count) {
  enum { SINKS = 4 };
  *count = SINKS;
  if (!talk->session->chat_template) return NULL;
  sq_conversation fresh = *talk;
  fresh.turns = json_array();
  sq_prompt a = {0}, b = {0};
  squall_status *status = encode_messages(&fresh, sq_span_of("a"), &a);
  if (!status) status = encode_messages(&fresh, sq_span_of("b"), &b);
  for (size_t same = 0; same < a.count && same < b.count && a.tokens[same] == b.tokens[same];)
    if ((int32_t)++same > *count) *count = (int32_t)same;
  squall_free(a.tokens);
  squall_free(b.tokens);
  json_decref(fresh.turns);
  return status;
}

static squall_status *count_kept(sq_conversation *talk, int32_t *count) {
  const sq_answer_flags *flags = &talk->session->arguments->answer;
  if (!talk->first_prompt_count) talk->first_prompt_count = (int32_t)talk->prompt.count;
  *count = !flags->context_shift ? 0 : flags->keep == -1 ? talk->first_prompt_count : flags->keep;
  return *count == SQ_UNSET ? count_opening(talk, count) : NULL;
}

static bool save_prompt(void *user) {
  sq_conversation *talk = user;
  return !(talk->failure = sq_write_prompt_cache(talk));
}

static bool goes_on(const sq_conversation *talk) { return !talk->interrupted || !*talk->interrupted; }

static bool heed_interrupt(void *talk, size_t done, size_t count) {
  (void)done, (void)count;
  return goes_on(talk);
}

static void end_reasoning(sq_conversation *talk, const char *gap) {
  if (talk->in_reasoning) fputs(gap, stderr);
  talk->in_reasoning = false;
}

// JSON has no infinity, so a token that cannot come gets null.
static json_t *describe_token(const squall_tokenizer *tokenizer, squall_logprob scored) {
  char *bytes;
  size_t size;
  squall_status_free(squall_token_bytes(tokenizer, scored.token, &bytes, &size)); // the last piece may have no token
  json_t *numbers = json_array();
  for (size_t i = 0; i < size; i++) json_array_append_new(numbers, json_integer((uint8_t)bytes[i]));
  squall_free(bytes);
  return json_pack("{si so so?}", "token", scored.token, "bytes", numbers, "logprob", json_real(scored.logprob));
}

static void print_logprobs(const squall_tokenizer *tokenizer, const squall_piece *piece) {
  json_t *line = describe_token(tokenizer, (squall_logprob){piece->token, piece->logprob}), *top = json_array();
  for (size_t i = 0; i < piece->top_count; i++) json_array_append_new(top, describe_token(tokenizer, piece->top[i]));
  json_object_update_new(line, json_pack("{ss% ss% so}", "text", piece->text, piece->text_size, "reasoning",
                                         piece->reasoning, piece->reasoning_size, "top", top));
  json_dumpf(line, stdout, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(7));
  putchar('\n');
  json_decref(line);
}

static void print_texts(sq_conversation *talk, const squall_piece *piece) {
  if (piece->reasoning_size && !talk->session->arguments->answer.hide_reasoning) {
    sq_print_aside((sq_span){piece->reasoning, piece->reasoning_size});
    talk->in_reasoning = true;
  }
  if (piece->text_size) end_reasoning(talk, "\n\n");
  sq_print_result((sq_span){piece->text, piece->text_size});
}

static bool show_piece(void *user, const squall_piece *piece) {
  sq_conversation *talk = user;
  sq_text_append(&talk->answer, piece->text, piece->text_size);
  if (!talk->generator.logprobs)
    print_texts(talk, piece);
  else if (piece->token >= 0 || piece->text_size || piece->reasoning_size)
    print_logprobs(talk->session->tokenizer, piece);
  return fflush(stdout) == 0 && goes_on(talk);
}

const char *sq_conversation_speed(const sq_conversation *talk) {
  const squall_generation *last = &talk->last;
  sq_arena *arena = talk->session->arena;
  return SQ_FORMAT(arena, "prompt: %d tokens%s, %.1f tokens/s; answer: %d tokens%s, %.1f tokens/s%s",
                   last->prompt_tokens,
                   last->reused_tokens ? SQ_FORMAT(arena, " after %d cached", last->reused_tokens) : "",
                   last->prompt_seconds > 0 ? last->prompt_tokens / last->prompt_seconds : 0, last->tokens,
                   last->reasoning_tokens ? SQ_FORMAT(arena, " with %d of reasoning", last->reasoning_tokens) : "",
                   last->answer_seconds > 0 ? last->tokens / last->answer_seconds : 0,
                   last->drafted_tokens
                       ? SQ_FORMAT(arena, "; %d of %d guesses were right", last->accepted_tokens, last->drafted_tokens)
                       : "");
}

static void report(sq_conversation *talk) {
  const sq_session *session = talk->session;
  if (talk->last.dropped_tokens > talk->dropped)
    sq_note("the context was full, so the model no longer sees %d of the older tokens", talk->last.dropped_tokens);
  talk->dropped = talk->last.dropped_tokens;
  if (talk->last.finish == SQUALL_FINISH_CONTEXT)
    sq_note("the answer was cut short: the context of %d tokens is full; -c sets its size%s",
            squall_context_size(session->context),
            session->summary.encoder_decoder || session->summary.bidirectional
                ? ""
                : ", and --context-shift goes on past it");
  if (talk->last.finish == SQUALL_FINISH_LIMIT && talk->last.reasoning_tokens && !talk->answer.size)
    sq_note("reasoning took all %d tokens; raise -n, or set --reasoning-budget", talk->last.tokens);
  else if (talk->last.finish == SQUALL_FINISH_LIMIT && session->grammar)
    sq_note("the answer was cut short by -n, so it may not fit the grammar");
  if (session->arguments->verbose) sq_note("%s", sq_conversation_speed(talk));
}

static squall_status *read_diffusion(const sq_session *session, squall_diffusion_options *o) {
  static const squall_unmasking ways[] = {SQUALL_UNMASK_CHANCE, SQUALL_UNMASK_ENTROPY, SQUALL_UNMASK_MARGIN,
                                          SQUALL_UNMASK_RANDOM, SQUALL_UNMASK_CONFIDENCE};
  const int32_t way = session->arguments->unmasking;
  *o = session->arguments->diffusion;
  o->struct_size = sizeof *o;
  if (way >= 0) o->unmasking = ways[way];
  const bool given = way >= 0 || o->steps || o->block_length || o->order_temperature + o->last_time + o->guidance > 0;
  if (!given || session->summary.bidirectional) return NULL;
  return sq_fail(SQ_WRONG_USAGE, "the --diffusion options are for diffusion models, and %s is none",
                 session->summary.architecture);
}

static squall_status *generate(sq_conversation *talk) {
  sq_session *session = talk->session;
  if (session->sequence_count > 1 && !talk->negative_sequence)
    SQ_TRY(squall_sequence_create(session->context, &talk->negative_sequence));
  talk->generator.sampler = session->sampler;
  talk->generator.continues = !session->chat_template && !session->summary.encoder_decoder;
  talk->last = (squall_generation){.struct_size = sizeof talk->last};
  const sq_prompt negative = negative_prompt(talk);
  const sq_answer_flags *flags = &session->arguments->answer;
  int32_t keep;
  SQ_TRY(count_kept(talk, &keep));
  // A chat's prompt cache holds its first prompt, which the next chat may share.
  const bool saves = flags->prompt_cache && json_array_size(talk->turns) <= 1;
  squall_diffusion_options diffusion;
  SQ_TRY(read_diffusion(session, &diffusion));
  const squall_generate_options *options =
      SQUALL_GENERATE_OPTIONS(.generator = &talk->generator, .diffusion = &diffusion,
                              .negative_sequence = talk->negative_sequence, .negative_prompt = negative.tokens,
                              .negative_count = negative.count, .context_shift = flags->context_shift,
                              .keep_tokens = keep, .lookup = flags->lookup, .draft_sequence = talk->draft.sequence,
                              .draft_tokens = flags->draft_tokens, .on_progress = heed_interrupt,
                              .on_prompt = saves ? save_prompt : NULL, .on_piece = show_piece, .user = talk);
  squall_status *status = squall_generate(session->sequence, session->tokenizer, talk->prompt.tokens,
                                          talk->prompt.count, options, &talk->last);
  if (talk->failure) status = talk->failure;
  end_reasoning(talk, "\n");
  if ((!status || talk->answer.size) && !talk->generator.logprobs) putchar('\n');
  SQ_TRY(status);
  SQ_TRY(sq_flush());
  report(talk);
  return sq_text_status(&talk->answer);
}

squall_status *sq_conversation_answer(sq_conversation *talk) {
  talk->answer.size = 0;
  if (talk->session->arguments->max_tokens != 0) SQ_TRY(generate(talk));
  if (talk->session->chat_template)
    json_array_append_new(talk->turns, message("assistant", (sq_span){talk->answer.data, talk->answer.size}));
  return NULL;
}
