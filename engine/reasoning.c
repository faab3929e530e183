// Reasoning comes between tags at the start of an answer, or in gpt-oss's channels.
#include "engine/reasoning.h"

#include "engine/stops.h"
#include "engine/tokenizer.h"

#include <stdlib.h>
#include <string.h>

enum {
  TAIL_TOKENS = 64,     // of the prompt, which hold its last markers even if each byte is a token
  LONGEST_HEADER = 256, // bytes; a model that goes on has left the format
  LONGEST_CHARACTER = 4,
};

typedef struct {
  const char *open, *close;
  const char *closing; // what is forced when the budget is spent
} tags;

static const tags known_tags[] = {
    {"<think>", "</think>", "\n</think>\n\n"},
    {"<seed:think>", "</seed:think>", "</seed:think>"},
    {"[THINK]", "[/THINK]", "[/THINK]"},
};

// A message is "<|start|>assistant<|channel|>NAME<|message|>TEXT<|end|>".
enum { START, CHANNEL, MESSAGE, END, CONSTRAIN, MARKER_COUNT };
static const char *const channel_markers[MARKER_COUNT] = {"<|start|>", "<|channel|>", "<|message|>", "<|end|>",
                                                          "<|constrain|>"};
#define FINAL_HEADER "<|channel|>final<|message|>"

typedef enum {
  UNDECIDED, // the opening tag may come
  HEADER,    // of a channel's message
  THINKING,
  ANSWERING,
} phase;

typedef struct {
  squall_token *items;
  size_t count;
} token_list;

struct sq_reasoning {
  sq_reasoning_options options;
  const tags *tags; // NULL if the model has channels, or does not reason
  bool has_channels;
  squall_token markers[MARKER_COUNT]; // the channels'; or the two tags, where they are single tokens
  squall_token blank_line;            // which models put between the closing tag and the answer
  token_list opening, closing;

  phase phase;
  token_list forced;
  bool is_forced;   // the token that is being taken
  bool fresh;       // the phase has had nothing but space
  bool just_closed; // the last token ended the closing tag
  bool marked;      // any marker has come
  int32_t spent;
  sq_text held;
};

static squall_status *encode(const sq_reasoning *r, const char *text, token_list *tokens) {
  return squall_tokenize(r->options.tokenizer, text, strlen(text),
                         SQUALL_TOKENIZE_OPTIONS(.no_bos = true, .parse_special = true), &tokens->items,
                         &tokens->count);
}

// -1 unless the text is one token.
static squall_token token_of(const sq_reasoning *r, const char *text) {
  token_list tokens = {0};
  squall_status_free(encode(r, text, &tokens));
  const squall_token token = tokens.count == 1 ? tokens.items[0] : -1;
  free(tokens.items);
  return token;
}

static bool is_space(char byte) { return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r'; }

static size_t leading_space(const sq_text *text) {
  size_t size = 0;
  while (size < text->size && is_space(text->data[size])) size++;
  return size;
}

// Where the space before `end` starts.
static size_t trim_end(const sq_text *text, size_t end) {
  while (end && is_space(text->data[end - 1])) end--;
  return end;
}

static bool ends_with(const sq_text *text, size_t end, const char *suffix) {
  const size_t size = strlen(suffix);
  return end >= size && memcmp(text->data + end - size, suffix, size) == 0;
}

static bool holds(sq_span text, const char *part) {
  return text.size && memmem(text.data, text.size, part, strlen(part));
}

static bool template_has(const sq_reasoning *r, const char *text) {
  return holds(sq_tokenizer_chat_template(r->options.tokenizer->tokenizer, "default"), text);
}

// R1 and its distillations must start with "<think>\n", which the templates in older files leave out. DeepSeek's
// other models have the same turns, but no closing tag in their templates, and placeholders in their vocabulary.
static const char *missing_opening(const sq_reasoning *r, const sq_text *tail) {
  const bool turn = ends_with(tail, tail->size, "<｜Assistant｜>");
  if (!turn && !ends_with(tail, tail->size, "<｜Assistant｜><think>")) return NULL;
  const bool distilled = token_of(r, "<think>") >= 0 && token_of(r, "<｜place▁holder▁no▁0｜>") < 0;
  if (turn) return distilled || template_has(r, "</think>") ? "<think>\n" : NULL;
  return distilled ? "\n" : NULL;
}

static squall_status *use_tags(sq_reasoning *r, const tags *chosen, phase first) {
  r->tags = chosen;
  r->phase = first;
  r->markers[0] = token_of(r, chosen->open);
  r->markers[1] = token_of(r, chosen->close);
  r->blank_line = token_of(r, "\n\n");
  return encode(r, chosen->closing, &r->closing);
}

static squall_status *use_channels(sq_reasoning *r) {
  r->has_channels = true;
  r->phase = HEADER;
  for (size_t i = 0; i < MARKER_COUNT; i++) r->markers[i] = token_of(r, channel_markers[i]);
  SQ_TRY(encode(r, "<|end|><|start|>assistant" FINAL_HEADER, &r->closing));
  if (r->options.budget == 0) SQ_TRY(encode(r, FINAL_HEADER, &r->opening));
  return NULL;
}

static squall_status *recognise(sq_reasoning *r, const sq_text *tail) {
  const size_t end = trim_end(tail, tail->size);
  if (ends_with(tail, end, "<|start|>assistant") && token_of(r, channel_markers[CHANNEL]) >= 0) return use_channels(r);
  const char *opening = missing_opening(r, tail);
  if (opening) {
    SQ_TRY(encode(r, opening, &r->opening));
    return use_tags(r, known_tags, THINKING);
  }
  const tags *const last = known_tags + SQ_COUNT(known_tags);
  for (const tags *each = known_tags; each < last; each++) {
    if (ends_with(tail, end, each->open)) return use_tags(r, each, THINKING);
    if (ends_with(tail, end, each->close)) return use_tags(r, each, ANSWERING);
  }
  for (const tags *each = known_tags; each < last; each++)
    if (token_of(r, each->open) >= 0 || template_has(r, each->close)) return use_tags(r, each, UNDECIDED);
  r->fresh = false;
  return NULL;
}

squall_status *sq_reasoning_create(const sq_reasoning_options *options, const squall_token *prompt, size_t count,
                                   sq_reasoning **reasoning) {
  sq_reasoning *r = *reasoning = calloc(1, sizeof *r);
  if (!r) return sq_out_of_memory();
  *r = (sq_reasoning){*options, .blank_line = -1, .phase = ANSWERING, .fresh = !options->absent};
  for (size_t i = 0; i < MARKER_COUNT; i++) r->markers[i] = -1;
  if (options->absent) return NULL;

  sq_text tail = {0};
  sq_decoding decoding = {.started = true, .show_special = true};
  squall_status *status = NULL;
  for (size_t i = count > TAIL_TOKENS ? count - TAIL_TOKENS : 0; i < count && !status; i++)
    status = sq_tokenizer_decode(options->tokenizer->tokenizer, &decoding, prompt[i], &tail);
  if (!status) status = recognise(r, &tail);
  r->forced = r->opening;
  sq_text_free(&tail);
  return status;
}

void sq_reasoning_free(sq_reasoning *reasoning) {
  if (!reasoning) return;
  free(reasoning->opening.items);
  free(reasoning->closing.items);
  sq_text_free(&reasoning->held);
  free(reasoning);
}

squall_token sq_reasoning_forced(sq_reasoning *r, bool within_character) {
  const int32_t grace = within_character ? LONGEST_CHARACTER - 1 : 0;
  if (!r->forced.count && r->phase == THINKING && r->spent - grace >= r->options.budget) r->forced = r->closing;
  r->is_forced = r->forced.count > 0;
  if (!r->is_forced) return -1;
  r->forced.count--;
  return *r->forced.items++;
}

squall_token sq_reasoning_instead_of_end(sq_reasoning *r, squall_token end) {
  if (!r->options.constrained || (r->phase != THINKING && r->phase != HEADER)) return end;
  r->forced = r->closing;
  return sq_reasoning_forced(r, false);
}

sq_exemption sq_reasoning_exemption(const sq_reasoning *r) {
  if (r->is_forced || r->phase == THINKING || r->phase == HEADER) return (sq_exemption){.any = true, .token = -1};
  return (sq_exemption){.token = r->phase == UNDECIDED ? r->markers[0] : r->just_closed ? r->blank_line : -1};
}

bool sq_reasoning_is_marker(const sq_reasoning *r, squall_token token) {
  for (size_t i = 0; i < MARKER_COUNT; i++)
    if (r->markers[i] == token) return true;
  return false;
}

int32_t sq_reasoning_spent(const sq_reasoning *r) { return r->spent; }

static void enter(sq_reasoning *r, phase next, size_t marker_end) {
  sq_move_text(&r->held, marker_end, NULL);
  r->phase = next;
  r->fresh = r->marked = true;
}

// Drops the opening tag, if the held text starts with it. Returns false while that cannot be told.
static bool settle_opening(sq_reasoning *r) {
  const size_t space = leading_space(&r->held), rest = r->held.size - space, size = strlen(r->tags->open);
  if (!rest) return false;
  if (memcmp(r->held.data + space, r->tags->open, rest < size ? rest : size) != 0) {
    r->fresh = false;
    if (r->phase == THINKING) sq_move_text(&r->held, space, NULL);
    if (r->phase == UNDECIDED) r->phase = ANSWERING;
    return true;
  }
  if (rest >= size) enter(r, THINKING, space + size);
  return rest >= size;
}

static void split_tags(sq_reasoning *r, sq_text *thought, sq_text *answer) {
  // A model may open its reasoning although the prompt has.
  while (r->phase != ANSWERING && r->fresh)
    if (!settle_opening(r)) return;
  if (r->phase == THINKING) {
    const sq_stop close = sq_find_stop(&r->held, (const char *[]){r->tags->close, NULL});
    const size_t certain = trim_end(&r->held, close.start);
    sq_move_text(&r->held, certain, thought);
    if (!close.size) return;
    enter(r, ANSWERING, r->options.constrained ? r->held.size : close.start - certain + close.size);
    r->just_closed = true;
  }
  if (r->fresh && !r->options.constrained) sq_move_text(&r->held, leading_space(&r->held), NULL);
  if (r->held.size) r->fresh = false;
  sq_move_text(&r->held, r->held.size, answer);
}

// A call to a tool keeps its header, which names the tool, and is part of the answer.
static void read_header(sq_reasoning *r, sq_text *answer) {
  const sq_span header = {r->held.data, r->held.size};
  const bool final = holds(header, "<|channel|>final"), call = holds(header, " to=");
  const bool thinks = !final && (r->options.constrained || (!call && holds(header, "<|channel|>analysis")));
  if (call && !thinks && !final) sq_move_text(&r->held, r->held.size, answer);
  enter(r, thinks ? THINKING : ANSWERING, r->held.size);
}

static void split_channels(sq_reasoning *r, squall_token token, sq_text *thought, sq_text *answer) {
  const bool bound = r->options.constrained && r->phase == ANSWERING;
  if (!bound && (token == r->markers[END] || token == r->markers[START])) {
    enter(r, HEADER, r->held.size);
  } else if (r->phase != HEADER) {
    sq_move_text(&r->held, r->held.size, r->phase == THINKING ? thought : answer);
  } else if (token == r->markers[MESSAGE]) {
    read_header(r, answer);
  } else if (r->held.size > LONGEST_HEADER && !r->is_forced) {
    r->phase = r->options.constrained ? THINKING : ANSWERING;
    sq_move_text(&r->held, r->held.size, r->options.constrained ? thought : answer);
  }
}

squall_status *sq_reasoning_take(sq_reasoning *r, squall_token token, sq_span text, sq_text *thought, sq_text *answer) {
  const sq_exemption exempt = sq_reasoning_exemption(r);
  const bool outside = exempt.any || token == exempt.token;
  if (r->options.constrained && r->phase == UNDECIDED && !outside) r->phase = ANSWERING;
  r->spent += r->phase == THINKING && !r->is_forced;
  r->just_closed = false;
  if (r->tags && r->phase == ANSWERING && outside) return NULL; // space after the closing tag

  sq_text_append(&r->held, text.data, text.size);
  SQ_TRY(sq_text_status(&r->held));
  if (r->has_channels)
    split_channels(r, token, thought, answer);
  else
    split_tags(r, thought, answer);
  return NULL;
}

void sq_reasoning_flush(sq_reasoning *r, sq_text *thought, sq_text *answer) {
  if (r->phase == THINKING && !r->is_forced) sq_move_text(&r->held, trim_end(&r->held, r->held.size), thought);
  const bool headless = r->phase == HEADER && !r->marked && !holds((sq_span){r->held.data, r->held.size}, "<|");
  if (r->phase == UNDECIDED || headless) sq_move_text(&r->held, r->held.size, answer);
  r->held.size = 0;
}
