// One answer, a token at a time: choose the token, spell it, split its text, and see whether to stop.
#include "engine/generator.h"

#include "base/api.h"
#include "base/utf8.h"
#include "engine/context.h"
#include "engine/reasoning.h"
#include "engine/stops.h"
#include "engine/tokenizer.h"

#include <stdlib.h>

struct squall_generator {
  squall_generator_options options;
  const squall_tokenizer *tokenizer;
  squall_sampler *greedy; // if the caller gave no sampler
  sq_reasoning *reasoning;
  sq_decoding decoding;
  bool bound; // the grammar has taken a token
  int32_t tokens;

  sq_candidates logprobs, guided;
  squall_logprob top[SQ_MAX_LEADERS];

  // A token's text passes through these in turn.
  sq_text bytes;      // between steps, those of an unfinished character
  sq_text characters; // whole ones
  sq_text answer;     // between steps, what may become a stop
  sq_text thought, text;

  squall_piece piece;
  sq_arena arena;
};

static squall_status *check_options(const squall_generator_options *o) {
  if (o->max_tokens < 0) return sq_fail(SQUALL_INVALID_ARGUMENT, "cannot generate %d tokens", o->max_tokens);
  if (o->reasoning_budget < 0)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "cannot reason for %d tokens", o->reasoning_budget);
  if ((unsigned)o->reasoning > SQUALL_REASONING_UNPARSED)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "there is no way of reasoning %d", o->reasoning);
  if (o->top_logprobs < 0 || o->top_logprobs > SQ_MAX_LEADERS)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "cannot give %d log-probabilities for a token, but at most %d",
                   o->top_logprobs, SQ_MAX_LEADERS);
  if (!(o->guidance_scale >= 0 && o->guidance_scale <= 1000))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the guidance scale is %g, but must be from 0 to 1000", o->guidance_scale);
  return NULL;
}

static squall_status *set_up(squall_generator *g, const squall_token *prompt, size_t count) {
  squall_generator_options *o = &g->options;
  SQ_TRY(check_options(o));
  SQ_TRY(sq_copy_texts(&g->arena, "a stop string", &o->stops));
  if (!o->sampler) SQ_TRY(squall_sampler_create(NULL, &g->greedy));
  if (!o->sampler) o->sampler = g->greedy;
  SQ_TRY(sq_sampler_start(o->sampler, prompt, count, o->continues));
  g->decoding.started = o->continues;
  const int32_t budget = o->reasoning_budget ? o->reasoning_budget : INT32_MAX;
  const sq_reasoning_options reasoning = {g->tokenizer, o->reasoning == SQUALL_REASONING_OFF ? 0 : budget,
                                          sq_sampler_has_grammar(o->sampler), o->continues};
  return sq_reasoning_create(&reasoning, prompt, count, &g->reasoning);
}

squall_status *squall_generator_create(const squall_tokenizer *tokenizer, const squall_token *prompt, size_t count,
                                       const squall_generator_options *options, squall_generator **generator) {
  *generator = NULL;
  if (!tokenizer || (count && !prompt))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "a generator needs a tokenizer and a prompt");
  squall_generator *g = calloc(1, sizeof *g);
  if (!g) return sq_out_of_memory();
  g->tokenizer = tokenizer;
  SQ_STRUCT_READ(&g->options, options);
  squall_status *status = set_up(g, prompt, count);
  if (status)
    squall_generator_free(g);
  else
    *generator = g;
  return status;
}

void squall_generator_free(squall_generator *generator) {
  if (!generator) return;
  squall_generator *g = generator;
  squall_sampler_free(g->greedy);
  sq_reasoning_free(g->reasoning);
  sq_candidates_free(&g->logprobs);
  sq_candidates_free(&g->guided);
  sq_text *const texts[] = {&g->bytes, &g->characters, &g->answer, &g->thought, &g->text};
  for (size_t i = 0; i < SQ_COUNT(texts); i++) sq_text_free(texts[i]);
  sq_arena_free(&g->arena);
  free(g);
}

static bool is_end(const squall_generator *g, squall_token token) { return squall_token_is_end(g->tokenizer, token); }

static squall_status *draw(squall_generator *g, sq_logits logits, squall_token *token) {
  if (g->options.guidance_scale != 0) {
    logits.output++;
    SQ_TRY(sq_logits_normalize(logits, &g->guided));
    sq_logits_guide(&g->logprobs, &g->guided, g->options.guidance_scale);
    logits = (sq_logits){.rows = g->guided.logits, .count = logits.count};
  }
  SQ_TRY(sq_sampler_choose(g->options.sampler, logits, sq_reasoning_exemption(g->reasoning), token));
  if (is_end(g, *token)) *token = sq_reasoning_instead_of_end(g->reasoning, *token);
  return NULL;
}

static void note_logprobs(squall_generator *g) {
  squall_piece *piece = &g->piece;
  sq_scored leaders[SQ_MAX_LEADERS];
  piece->logprob = g->logprobs.logits[piece->token];
  piece->top = g->top;
  piece->top_count = sq_candidates_leaders(&g->logprobs, (size_t)g->options.top_logprobs, leaders);
  for (size_t i = 0; i < piece->top_count; i++) g->top[i] = (squall_logprob){leaders[i].token, leaders[i].logit};
}

static squall_status *choose(squall_generator *g, sq_logits logits) {
  const squall_generator_options *o = &g->options;
  const bool scores = o->logprobs || o->top_logprobs;
  if (scores || o->guidance_scale != 0) SQ_TRY(sq_logits_normalize(logits, &g->logprobs));
  squall_token token = sq_reasoning_forced(g->reasoning, g->bytes.size > 0);
  if (token < 0) SQ_TRY(draw(g, logits, &token));
  if ((size_t)token >= logits.count)
    return sq_fail(SQUALL_BAD_FILE, "the tokenizer's token %d is outside the model's %zu", token, logits.count);
  g->piece.token = token;
  if (scores) note_logprobs(g);
  return sq_sampler_accept(o->sampler, token, sq_reasoning_exemption(g->reasoning));
}

// Passes the whole characters among the bytes on, as reasoning or answer.
static squall_status *split(squall_generator *g, squall_token token, bool last) {
  g->characters.size = 0;
  sq_move_text(&g->bytes, sq_utf8_mend(&g->characters, (sq_span){g->bytes.data, g->bytes.size}, last), NULL);
  SQ_TRY(sq_text_status(&g->characters));
  const size_t earlier = g->answer.size;
  if (!last || g->characters.size)
    SQ_TRY(sq_reasoning_take(g->reasoning, token, (sq_span){g->characters.data, g->characters.size}, &g->thought,
                             &g->answer));
  if (last) sq_reasoning_flush(g->reasoning, &g->thought, &g->answer);
  if (g->options.reasoning == SQUALL_REASONING_UNPARSED) {
    g->thought.size = 0;
    g->answer.size = earlier;
    sq_text_append(&g->answer, g->characters.data, g->characters.size);
  }
  SQ_TRY(sq_text_status(&g->answer));

  const sq_stop stop = sq_find_stop(&g->answer, g->options.stops);
  sq_move_text(&g->answer, last && !stop.size ? g->answer.size : stop.start, &g->text);
  if (stop.size) g->piece.finish = SQUALL_FINISH_STOP;
  return NULL;
}

static squall_status *finish(squall_generator *g, squall_finish reason) {
  g->piece.finish = reason;
  return split(g, INT32_MAX, true);
}

static squall_status *take_token(squall_generator *g) {
  const squall_token token = g->piece.token;
  const bool marker = sq_reasoning_is_marker(g->reasoning, token);
  if (!g->options.ignore_end && !marker && is_end(g, token)) return finish(g, SQUALL_FINISH_END);
  // A grammar's text starts with the first token that it takes, whatever reasoning came before.
  const sq_exemption exempt = sq_reasoning_exemption(g->reasoning);
  if (!g->bound && sq_sampler_has_grammar(g->options.sampler) && !exempt.any && token != exempt.token) {
    g->bound = true;
    g->decoding.started = g->options.continues;
  }
  g->decoding.show_special = g->options.show_special || marker;
  SQ_TRY(sq_tokenizer_decode(g->tokenizer->tokenizer, &g->decoding, token, &g->bytes));
  SQ_TRY(split(g, token, false));
  g->tokens++;
  return !g->piece.finish && g->tokens == g->options.max_tokens ? finish(g, SQUALL_FINISH_LIMIT) : NULL;
}

static squall_status *begin_piece(squall_generator *g) {
  if (g->piece.finish) return sq_fail(SQUALL_INVALID_ARGUMENT, "the answer has finished");
  g->piece = (squall_piece){sizeof g->piece, .token = -1};
  g->thought.size = g->text.size = 0;
  return NULL;
}

static squall_status *give_piece(squall_generator *g, squall_piece *piece) {
  SQ_TRY(sq_text_status(&g->thought));
  SQ_TRY(sq_text_status(&g->text));
  g->piece.reasoning = g->thought.size ? g->thought.data : "";
  g->piece.reasoning_size = g->thought.size;
  g->piece.text = g->text.size ? g->text.data : "";
  g->piece.text_size = g->text.size;
  g->piece.tokens = g->tokens;
  g->piece.reasoning_tokens = sq_reasoning_spent(g->reasoning);
  SQ_STRUCT_WRITE(piece, &g->piece);
  return NULL;
}

squall_status *sq_generator_step(squall_generator *generator, sq_logits logits, squall_piece *piece) {
  SQ_TRY(begin_piece(generator));
  SQ_TRY(choose(generator, logits));
  SQ_TRY(take_token(generator));
  return give_piece(generator, piece);
}

squall_status *sq_generator_take(squall_generator *generator, squall_token token, squall_piece *piece) {
  SQ_TRY(begin_piece(generator));
  generator->piece.token = token;
  SQ_TRY(take_token(generator));
  return give_piece(generator, piece);
}

squall_sampler *sq_generator_sampler(const squall_generator *generator) { return generator->options.sampler; }

squall_status *squall_generator_step(squall_generator *generator, squall_context *context, size_t output,
                                     squall_piece *piece) {
  if (context->model.step.lengths)
    return sq_fail(SQUALL_UNSUPPORTED, "a diffusion model has no next token; `squall run` and squall_generate run one");
  const size_t count = (size_t)squall_context_vocabulary_size(context);
  return sq_generator_step(generator, (sq_logits){context, NULL, output, count}, piece);
}

squall_status *squall_generator_finish(squall_generator *generator, squall_finish reason, squall_piece *piece) {
  if (!reason) return sq_fail(SQUALL_INVALID_ARGUMENT, "an answer needs a reason to finish");
  SQ_TRY(begin_piece(generator));
  SQ_TRY(finish(generator, reason));
  return give_piece(generator, piece);
}
