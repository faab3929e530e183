// From a caller's texts to the tokens that an embedder runs: prompts, pairs, frames and truncation.
#include "base/numbers.h"
#include "base/utf8.h"
#include "engine/embedder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { MOST_LITERALS = 8 };

// Joins texts and tokens. Neighbouring texts are encoded as one, and only the model's own can spell a control token.
typedef struct {
  const squall_embedder *e;
  sq_text text, tokens;
  sq_byte_range literal[MOST_LITERALS];
  size_t literal_count;
} joiner;

typedef struct {
  const squall_embedder *e;
  const squall_embed_options *options;
  sq_token_frame frame;
  sq_span prompt;
  bool own_prompt;
  sq_span pattern; // of a reranker that reads one text, with marks for its parts; or empty
  size_t prompt_tokens, pattern_tail;
  joiner query, body;
  sq_embed_inputs *made;
} making;

static size_t count_of(const joiner *j) { return j->tokens.size / sizeof(squall_token); }
static sq_tokens tokens_of(const joiner *j) { return (sq_tokens){(const squall_token *)j->tokens.data, count_of(j)}; }
static void append(sq_text *to, sq_tokens tokens) { sq_text_append(to, tokens.ids, tokens.count * sizeof *tokens.ids); }

static squall_status *flush(joiner *j) {
  SQ_TRY(sq_text_status(&j->text));
  if (!j->text.size) return sq_text_status(&j->tokens);
  if (!j->e->tokenizer) return sq_fail(SQUALL_INVALID_ARGUMENT, "there is text to encode, and no tokenizer");
  const sq_encode_options options = {SQ_FRAME_NONE, true, j->literal, j->literal_count};
  squall_token *ids;
  size_t count;
  SQ_TRY(
      sq_tokenizer_encode(j->e->tokenizer->tokenizer, (sq_span){j->text.data, j->text.size}, &options, &ids, &count));
  append(&j->tokens, (sq_tokens){ids, count});
  free(ids);
  j->text.size = j->literal_count = 0;
  return sq_text_status(&j->tokens);
}

static void append_lowered(sq_text *to, sq_span text) {
  for (size_t done = 0; done < text.size;) {
    utf8proc_int32_t character;
    uint8_t bytes[4];
    done +=
        (size_t)utf8proc_iterate((const uint8_t *)text.data + done, (utf8proc_ssize_t)(text.size - done), &character);
    sq_text_append(to, bytes, (size_t)utf8proc_encode_char(utf8proc_tolower(character), bytes));
  }
}

static squall_status *add_text(joiner *j, sq_span text, bool own) {
  SQ_TRY(sq_utf8_check(text));
  if (j->literal_count == MOST_LITERALS) SQ_TRY(flush(j));
  const size_t start = j->text.size;
  if (j->e->lowercases)
    append_lowered(&j->text, text);
  else
    sq_text_append(&j->text, text.data, text.size);
  if (!own && text.size) j->literal[j->literal_count++] = (sq_byte_range){start, j->text.size};
  return NULL;
}

static squall_status *add_input(joiner *j, const squall_input *input) {
  if (input->text) return add_text(j, (sq_span){input->text, input->size}, false);
  if (input->size && !input->tokens) return sq_fail(SQUALL_INVALID_ARGUMENT, "it has neither text nor tokens");
  SQ_TRY(flush(j));
  append(&j->tokens, (sq_tokens){input->tokens, input->size});
  return NULL;
}

// Starts afresh, with the prompt before a text.
static squall_status *encode(const making *m, joiner *j, const squall_input *input, bool prompted) {
  j->tokens.size = 0;
  if (prompted && input->text) SQ_TRY(sq_annotate(add_text(j, m->prompt, m->own_prompt), "the prompt"));
  SQ_TRY(add_input(j, input));
  return flush(j);
}

static bool take_mark(sq_span *rest, const char *mark) {
  const size_t size = strlen(mark);
  if (rest->size < size || memcmp(rest->data, mark, size) != 0) return false;
  *rest = (sq_span){rest->data + size, rest->size - size};
  return true;
}

static squall_status *fill_pattern(making *m, const squall_input *query, const squall_input *document) {
  joiner *j = &m->body;
  j->tokens.size = 0;
  for (sq_span rest = m->pattern; rest.size;) {
    if (take_mark(&rest, "{instruction}")) {
      SQ_TRY(sq_annotate(add_text(j, m->prompt, false), "the instruction"));
    } else if (take_mark(&rest, "{query}")) {
      SQ_TRY(add_input(j, query));
    } else if (take_mark(&rest, "{document}")) {
      SQ_TRY(add_input(j, document));
    } else {
      const char *brace = memchr(rest.data + 1, '{', rest.size - 1);
      const size_t size = brace ? (size_t)(brace - rest.data) : rest.size;
      SQ_TRY(add_text(j, (sq_span){rest.data, size}, true));
      rest = (sq_span){rest.data + size, rest.size - size};
    }
  }
  return flush(j);
}

// An input's tokens, in order. Only the texts can be cut short.
enum { BEFORE, FIRST, BETWEEN, SECOND, AFTER, PARTS };

// The longer text loses its end, until the two are equal and both do, as in transformers.
static void shorten(sq_tokens *first, sq_tokens *second, size_t room) {
  sq_tokens *shorter = first->count > second->count ? second : first, *longer = shorter == first ? second : first;
  if (shorter->count > room / 2) shorter->count = room / 2;
  longer->count = room - shorter->count;
}

static squall_status *fit(const making *m, sq_tokens parts[PARTS]) {
  const size_t fixed = parts[BEFORE].count + parts[BETWEEN].count + parts[AFTER].count;
  const size_t count = fixed + parts[FIRST].count + parts[SECOND].count, limit = (size_t)m->e->max_tokens;
  if (count <= limit) return NULL;
  if (!m->options->truncate || fixed >= limit)
    return sq_fail(SQUALL_CONTEXT_FULL, "it has %zu tokens%s, and the limit is %zu", count,
                   m->query.e ? " with the query" : "", limit);
  shorten(&parts[FIRST], &parts[SECOND], limit - fixed);
  m->made->truncated++;
  return NULL;
}

static squall_status *keep(const making *m, sq_tokens parts[PARTS], size_t unpooled) {
  SQ_TRY(fit(m, parts));
  const int32_t vocabulary = m->e->model.vocabulary_size;
  sq_embed_inputs *made = m->made;
  sq_embed_input *input = &made->items[made->count++];
  input->first = made->tokens.size / sizeof(squall_token);
  for (int part = 0; part < PARTS; part++) {
    for (const squall_token *id = parts[part].ids; id && id < parts[part].ids + parts[part].count; id++)
      if (*id < 0 || *id >= vocabulary)
        return sq_fail(SQUALL_INVALID_ARGUMENT, "the token %d is outside the vocabulary of %d", *id, vocabulary);
    if (part == SECOND) input->second = input->count;
    append(&made->tokens, parts[part]);
    input->count += (int32_t)parts[part].count;
  }
  if (!parts[BETWEEN].count || !m->frame.marks_second) input->second = input->count;
  input->unpooled = (int32_t)sq_max(sq_min((int64_t)unpooled, input->count - 1), 0);
  return sq_text_status(&made->tokens);
}

static squall_status *make_input(making *m, const squall_input *query, const squall_input *input) {
  const sq_token_frame *f = &m->frame;
  if (m->pattern.size) {
    SQ_TRY(fill_pattern(m, query, input));
    const sq_tokens all = tokens_of(&m->body);
    const size_t tail = (size_t)sq_min((int64_t)m->pattern_tail, (int64_t)all.count), head = all.count - tail;
    return keep(m, (sq_tokens[PARTS]){[FIRST] = {all.ids, head}, [AFTER] = {tail ? all.ids + head : NULL, tail}}, 0);
  }
  SQ_TRY(encode(m, &m->body, input, !query));
  const sq_tokens body = tokens_of(&m->body);
  if (query) return keep(m, (sq_tokens[]){f->before, tokens_of(&m->query), f->between, body, f->after}, 0);
  if (!input->text) return keep(m, (sq_tokens[PARTS]){[FIRST] = body}, 0);
  return keep(m, (sq_tokens[PARTS]){f->before, body, [AFTER] = f->after},
              m->prompt_tokens ? f->before.count + m->prompt_tokens : 0);
}

static squall_status *fail_prompt_name(const squall_planner *p, const char *name) {
  static const char stem[] = "embedding.prompts.";
  const sq_metadata *metadata = &p->source.checkpoint->metadata;
  sq_text names = {0};
  for (size_t i = 0; i < metadata->count; i++) {
    const char *key = strstr(metadata->entries[i].key, stem);
    if (key) sq_text_format(&names, "%s%s", names.size ? ", " : "", key + strlen(stem));
  }
  squall_status *status = sq_fail(SQUALL_INVALID_ARGUMENT, "the model has no prompt named \"%.80s\"; it has %s", name,
                                  names.size && !names.failed ? names.data : "none");
  sq_text_free(&names);
  return status;
}

static const sq_span *find_text(const squall_planner *p, const char *key) {
  const sq_meta *entry = sq_planner_entry(p, key);
  return entry && entry->kind == SQ_META_STRING && entry->count ? entry->strings : NULL;
}

static squall_status *choose_prompt(making *m) {
  const squall_embed_options *o = m->options;
  const squall_planner *p = &m->e->model;
  if (o->prompt && o->prompt_name) return sq_fail(SQUALL_INVALID_ARGUMENT, "give a prompt or its name, not both");
  if (o->prompt) m->prompt = sq_span_of(o->prompt);
  const sq_span *name =
      o->prompt_name ? &(sq_span){o->prompt_name, strlen(o->prompt_name)} : find_text(p, "embedding.default_prompt");
  if (o->prompt || !name) return NULL;
  char key[192];
  const int size =
      snprintf(key, sizeof key, "embedding.prompts.%.*s", (int)sq_min((int64_t)name->size, sizeof key), name->data);
  const sq_span *prompt = size < (int)sizeof key ? find_text(p, key) : NULL;
  if (!prompt) return fail_prompt_name(p, key + strlen("embedding.prompts."));
  m->prompt = *prompt;
  m->own_prompt = true;
  return NULL;
}

static squall_status *count_tokens(making *m, sq_span text, bool own, size_t *count) {
  m->body.tokens.size = 0;
  SQ_TRY(add_text(&m->body, text, own));
  SQ_TRY(flush(&m->body));
  *count = count_of(&m->body);
  return NULL;
}

// A GGUF file's own pattern has its instruction built in. What follows the last mark survives truncation.
static squall_status *choose_pattern(making *m) {
  const squall_planner_descriptor *descriptor = m->e->model.source.descriptor;
  const bool instructed = m->prompt.size && descriptor->rerank_prompt;
  if (m->e->tokenizer && !instructed) m->pattern = sq_tokenizer_chat_template(m->e->tokenizer->tokenizer, "rerank");
  if (!m->pattern.size && descriptor->rerank_prompt) m->pattern = sq_span_of(descriptor->rerank_prompt);
  if (!m->pattern.size) return NULL;
  if (!m->prompt.size && descriptor->rerank_instruction) m->prompt = sq_span_of(descriptor->rerank_instruction);
  size_t start = m->pattern.size;
  while (start && m->pattern.data[start - 1] != '}') start--;
  return count_tokens(m, (sq_span){m->pattern.data + start, m->pattern.size - start}, true, &m->pattern_tail);
}

static squall_status *make_all(making *m, const squall_input *query, const squall_input *inputs, size_t count) {
  if (!(m->made->items = calloc(count ? count : 1, sizeof *m->made->items))) return sq_out_of_memory();
  if (m->e->tokenizer) m->frame = sq_tokenizer_frame(m->e->tokenizer->tokenizer);
  SQ_TRY(choose_prompt(m));
  if (query) {
    m->query.e = m->e;
    SQ_TRY(choose_pattern(m));
    SQ_TRY(sq_annotate(encode(m, &m->query, query, !m->pattern.size), "the query"));
  } else if (!m->e->pools_prompt && m->e->tokenizer) {
    SQ_TRY(sq_annotate(count_tokens(m, m->prompt, m->own_prompt, &m->prompt_tokens), "the prompt"));
  }
  for (size_t i = 0; i < count; i++)
    SQ_TRY(sq_annotate(make_input(m, query, &inputs[i]), "%s %zu of %zu", query ? "document" : "input", i + 1, count));
  return NULL;
}

squall_status *sq_embed_inputs_make(const squall_embedder *embedder, const squall_input *query,
                                    const squall_input *inputs, size_t count, const squall_embed_options *options,
                                    sq_embed_inputs *made) {
  making m = {embedder, options, .body.e = embedder, .made = made};
  squall_status *status = make_all(&m, query, inputs, count);
  sq_text *const texts[] = {&m.query.text, &m.query.tokens, &m.body.text, &m.body.tokens};
  for (size_t i = 0; i < SQ_COUNT(texts); i++) sq_text_free(texts[i]);
  return status;
}

void sq_embed_inputs_free(sq_embed_inputs *inputs) {
  sq_text_free(&inputs->tokens);
  free(inputs->items);
}
