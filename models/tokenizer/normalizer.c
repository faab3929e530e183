// The normaliser's steps, each a pass that keeps some bytes of its input and replaces others.
#include "models/tokenizer/normalizer.h"

#include "base/utf8.h"
#include "models/tokenizer/character_map.h"
#include "models/tokenizer/vocabulary.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

squall_status *sq_normalizer_add(sq_normalizer *normalizer, sq_normalizer_step step) {
  if (normalizer->count == SQ_MAX_STEPS) return sq_fail(SQUALL_UNSUPPORTED, "there are over %d steps", SQ_MAX_STEPS);
  if (step.source.data) SQ_TRY(sq_pattern_compile(step.source, step.literal, &step.pattern));
  if (step.kind == SQ_MAP_LONGEST || step.kind == SQ_MAP_GRAPHEMES) SQ_TRY(sq_character_map_check(step.content));
  normalizer->steps[normalizer->count++] = step;
  return NULL;
}

squall_status *sq_normalizer_add_bert(sq_normalizer *normalizer, sq_bert_options options) {
  static const char ideographs[] = "[\\x{3400}-\\x{4dbf}\\x{4e00}-\\x{9fff}\\x{f900}-\\x{faff}\\x{20000}-\\x{2a6df}"
                                   "\\x{2a700}-\\x{2b81f}\\x{2b920}-\\x{2ceaf}\\x{2f800}-\\x{2fa1f}]";
  const sq_span nothing = sq_span_of(""), space = sq_span_of(" ");
  const struct {
    bool wanted;
    sq_normalizer_step step;
  } steps[] = {
      {options.clean_text, {SQ_REPLACE, nothing, sq_span_of("(?![\\t\\n\\r])[\\p{Cc}\\p{Cf}\\p{Co}\\x{fffd}]")}},
      {options.clean_text, {SQ_REPLACE, space, sq_span_of("(?! )\\s")}},
      {options.handle_chinese_chars, {SQ_SURROUND, space, sq_span_of(ideographs)}},
      {options.strip_accents, {SQ_NFD}},
      {options.strip_accents, {SQ_REPLACE, nothing, sq_span_of("\\p{Mn}")}},
      {options.lowercase, {SQ_LOWERCASE}},
  };
  for (size_t i = 0; i < SQ_COUNT(steps); i++)
    if (steps[i].wanted) SQ_TRY(sq_normalizer_add(normalizer, steps[i].step));
  return NULL;
}

void sq_normalizer_free(sq_normalizer *normalizer) {
  for (size_t i = 0; i < normalizer->count; i++) sq_pattern_free(&normalizer->steps[i].pattern);
}

bool sq_marked_any(sq_marked_text marked, size_t start, size_t end) {
  return marked.literal && memchr(marked.literal + start, 1, end - start);
}

sq_marked_text sq_marked_slice(sq_marked_text marked, size_t start, size_t end) {
  return (sq_marked_text){sq_slice(marked.text, start, end), marked.literal ? marked.literal + start : NULL};
}

// One step's pass over a text.
typedef struct {
  const sq_normalizer_step *step;
  sq_searcher *searcher;
  sq_marked_text input;
  size_t done; // bytes of input dealt with
  sq_text *text, *literal;
} pass;

static void keep_until(pass *p, size_t end) {
  sq_text_append(p->text, p->input.text.data + p->done, end - p->done);
  if (p->input.literal) sq_text_append(p->literal, p->input.literal + p->done, end - p->done);
  p->done = end;
}

// New bytes are literal if any that they replace was. Leading bytes that stay the same keep their own marks.
static void replace(pass *p, size_t start, size_t end, sq_span content) {
  const char mark = sq_marked_any(p->input, start, end);
  for (; start < end && content.size && p->input.text.data[start] == content.data[0]; start++)
    content = sq_slice(content, 1, content.size);
  if (start == end && !content.size) return;
  keep_until(p, start);
  sq_text_append(p->text, content.data, content.size);
  for (size_t i = 0; p->input.literal && i < content.size; i++) sq_text_append(p->literal, &mark, 1);
  p->done = end;
}

static squall_status *prepend(pass *p) {
  replace(p, 0, 0, p->step->content);
  return NULL;
}

static squall_status *edit_matches(pass *p) {
  sq_search search = {p->searcher, &p->step->pattern, p->input.text};
  while (sq_search_next(&search)) {
    const sq_byte_range match = search.match;
    if (p->step->kind == SQ_SURROUND) replace(p, match.start, match.start, p->step->content);
    replace(p, p->step->kind == SQ_SURROUND ? match.end : match.start, match.end, p->step->content);
  }
  return search.status;
}

static squall_status *lowercase(pass *p) {
  enum { DOTTED_CAPITAL_I = 0x130 }; // the one letter whose lower case is two characters
  const sq_span text = p->input.text;
  for (size_t at = 0; at < text.size; at += sq_utf8_size(text.data[at])) {
    const int32_t character = sq_utf8_decode(text.data + at);
    utf8proc_uint8_t bytes[4];
    const sq_span lower = {(const char *)bytes, (size_t)utf8proc_encode_char(utf8proc_tolower(character), bytes)};
    replace(p, at, at + sq_utf8_size(text.data[at]), character == DOTTED_CAPITAL_I ? sq_span_of("i\u0307") : lower);
  }
  return NULL;
}

static int combining_class(int32_t character) { return utf8proc_get_property(character)->combining_class; }

// Stably sorts each run of combining marks by class. utf8proc's own sort takes quadratic time on a long run.
static bool order_marks(int32_t *characters, size_t count) {
  for (size_t start = 0, end; start < count; start = end + 1) {
    bool ordered = true;
    for (end = start; end < count && combining_class(characters[end]); end++)
      ordered &= end == start || combining_class(characters[end - 1]) <= combining_class(characters[end]);
    if (ordered) continue;

    int32_t *sorted = malloc((end - start) * sizeof *sorted);
    if (!sorted) return false;
    size_t places[257] = {0};
    for (size_t i = start; i < end; i++) places[combining_class(characters[i]) + 1]++;
    for (size_t i = 1; i < SQ_COUNT(places); i++) places[i] += places[i - 1];
    for (size_t i = start; i < end; i++) sorted[places[combining_class(characters[i])]++] = characters[i];
    memcpy(characters + start, sorted, (end - start) * sizeof *sorted);
    free(sorted);
  }
  return true;
}

// `scratch` holds code points, and then their UTF-8.
static squall_status *replace_with_form(pass *p, size_t start, size_t end, sq_text *scratch) {
  enum { LONGEST_DECOMPOSITION = 18 };
  const sq_normalizer_kind kind = p->step->kind;
  const utf8proc_option_t form = UTF8PROC_STABLE | (kind == SQ_NFKC || kind == SQ_NFKD ? UTF8PROC_COMPAT : 0) |
                                 (kind == SQ_NFC || kind == SQ_NFKC ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE);
  const char *text = p->input.text.data;
  scratch->size = 0;
  for (size_t at = start; at < end; at += sq_utf8_size(text[at])) {
    int32_t parts[LONGEST_DECOMPOSITION];
    const utf8proc_ssize_t count =
        utf8proc_decompose_char(sq_utf8_decode(text + at), parts, SQ_COUNT(parts), form, NULL);
    sq_text_append(scratch, parts, (size_t)count * sizeof *parts);
  }
  int32_t *characters = (int32_t *)scratch->data;
  const size_t count = scratch->size / sizeof *characters;
  if (scratch->failed || !order_marks(characters, count)) return sq_out_of_memory();
  replace(p, start, end, (sq_span){scratch->data, (size_t)utf8proc_reencode(characters, count, form)});
  return NULL;
}

// ASCII is in every normal form, and only the last character of a run of it can combine with what follows.
static squall_status *unicode_form(pass *p) {
  const sq_span text = p->input.text;
  sq_text scratch = {0};
  squall_status *status = NULL;
  for (size_t start = 0, end; start < text.size && !status; start = end + 1) {
    end = start;
    while (end < text.size && (uint8_t)text.data[end] >= 0x80) end++;
    if (end > start) status = replace_with_form(p, start ? start - 1 : 0, end, &scratch);
  }
  sq_text_free(&scratch);
  return status;
}

// Applies the longest rule at each place from `start` to `end`, to one character at a time if `singly`.
static void map_range(pass *p, size_t start, size_t end, bool singly) {
  for (size_t at = start, size; at < end; at += size) {
    size = sq_utf8_size(p->input.text.data[at]);
    const sq_span text = sq_slice(p->input.text, at, singly ? at + size : end);
    const sq_character_rule rule = sq_character_map_find(p->step->content, text, true);
    if (!rule.size) continue;
    size = rule.size;
    replace(p, at, at + size, rule.replacement);
  }
}

static squall_status *map_longest(pass *p) {
  map_range(p, 0, p->input.text.size, false);
  return NULL;
}

static size_t grapheme_end(sq_span text, size_t at) {
  int32_t state = 0, previous = sq_utf8_decode(text.data + at);
  while ((at += sq_utf8_size(text.data[at])) < text.size) {
    const int32_t next = sq_utf8_decode(text.data + at);
    const bool plain = previous >= ' ' && previous < 0x80 && next < 0x80;
    if (plain || utf8proc_grapheme_break_stateful(previous, next, &state)) break;
    previous = next;
  }
  return at;
}

// A short grapheme gives way whole to the shortest rule for its start, even if that loses its marks.
static squall_status *map_graphemes(pass *p) {
  enum { SHORT_BYTES = 5 };
  const sq_span text = p->input.text;
  for (size_t start = 0, end; start < text.size; start = end) {
    end = grapheme_end(text, start);
    const bool is_short_cluster = end - start > sq_utf8_size(text.data[start]) && end - start <= SHORT_BYTES;
    const sq_character_rule rule = is_short_cluster
                                       ? sq_character_map_find(p->step->content, sq_slice(text, start, end), false)
                                       : (sq_character_rule){0};
    if (rule.size)
      replace(p, start, end, rule.replacement);
    else
      map_range(p, start, end, true);
  }
  return NULL;
}

static squall_status *(*const passes[])(pass *) = {
    [SQ_NFC] = unicode_form,        [SQ_NFD] = unicode_form,
    [SQ_NFKC] = unicode_form,       [SQ_NFKD] = unicode_form,
    [SQ_LOWERCASE] = lowercase,     [SQ_PREPEND] = prepend,
    [SQ_REPLACE] = edit_matches,    [SQ_SURROUND] = edit_matches,
    [SQ_MAP_LONGEST] = map_longest, [SQ_MAP_GRAPHEMES] = map_graphemes,
};

squall_status *sq_normalize(const sq_normalizer *normalizer, sq_searcher *searcher, sq_normalizer_buffers *buffers,
                            sq_marked_text *marked) {
  // Steps multiply each other's growth, so a few lines of a file could fill the memory.
  enum { MAX_GROWTH = 64, SLACK_BYTES = 4096 };
  const size_t limit = MAX_GROWTH * marked->text.size + SLACK_BYTES;
  for (size_t i = 0; i < normalizer->count && marked->text.size; i++) {
    pass p = {&normalizer->steps[i], searcher, *marked, 0, &buffers->text[i % 2], &buffers->literal[i % 2]};
    p.text->size = p.literal->size = 0;
    SQ_TRY(passes[p.step->kind](&p));
    keep_until(&p, marked->text.size);
    if (p.text->failed || p.literal->failed) return sq_out_of_memory();
    if (p.text->size > limit)
      return sq_fail(SQUALL_BAD_FILE, "the normalizer makes the text over %d times as long", MAX_GROWTH);
    *marked = (sq_marked_text){{p.text->data, p.text->size}, marked->literal ? p.literal->data : NULL};
  }
  return NULL;
}

void sq_normalizer_buffers_free(sq_normalizer_buffers *buffers) {
  for (size_t side = 0; side < 2; side++) {
    sq_text_free(&buffers->text[side]);
    sq_text_free(&buffers->literal[side]);
  }
}
