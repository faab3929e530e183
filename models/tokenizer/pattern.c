// Rewrites the parts of Oniguruma's syntax that PCRE2 would read differently, and searches.
#include "models/tokenizer/pattern.h"

#include "base/numbers.h"
#include "base/utf8.h"
#include "models/tokenizer/vocabulary.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define SPACE "\\t-\\r \\x{85}\\x{a0}\\x{1680}\\x{2000}-\\x{200a}\\x{2028}\\x{2029}\\x{202f}\\x{205f}\\x{3000}"
#define WORD "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}"
#define LONE_WORD "[" WORD "\\x{b2}\\x{b3}\\x{b9}\\x{bc}-\\x{be}]"

// What PCRE2 needs in place of a piece of syntax, outside a class and inside one. NULL where it has no equivalent.
static const struct {
  const char *syntax, *outside, *inside;
} rewrites[] = {
    {"\\s", "[" SPACE "]", SPACE}, // PCRE2's own takes U+180E too
    {"\\S", "[^" SPACE "]", "\\P{White_Space}"},
    {"\\w", LONE_WORD, WORD},
    {"\\W", "(?:(?!" LONE_WORD ")(?s:.))", NULL},
    {"\\b", "(?(?<=" LONE_WORD ")(?!" LONE_WORD ")|(?=" LONE_WORD "))", "\\b"},
    {"\\B", "(?(?<=" LONE_WORD ")(?=" LONE_WORD ")|(?!" LONE_WORD "))", NULL},
    {"\\h", "[0-9a-fA-F]", "0-9a-fA-F"},
    {"\\H", "[^0-9a-fA-F]", NULL},
    {"\\v", "\\x{b}", "\\x{b}"},
    {"{,", "{0,", "{,"},
    {"(?m", "(?s", "(?m"},
    {"&&", "&&", NULL},
    {"[^", "[^", NULL},
    {"[:", "[:", NULL},
};

static pcre2_code *compile(sq_span source, uint32_t options, int *error) {
  PCRE2_SIZE offset;
  return pcre2_compile((PCRE2_SPTR)source.data, source.size, PCRE2_UTF | options, error, &offset, NULL);
}

// Copies the "\p{Name}" at the start of `rest`, and returns its size. A bare script's name means the script alone to
// Oniguruma, but to PCRE2 the characters that it shares with others too.
static size_t rewrite_property(sq_span rest, sq_text *out) {
  const char *close = memchr(rest.data, '}', rest.size);
  const size_t size = close ? (size_t)(close - rest.data) + 1 : rest.size;
  char script[64];
  snprintf(script, sizeof script, "%.3ssc:%.*s", rest.data, (int)sq_min(size - 3, 48), rest.data + 3);
  int error;
  pcre2_code *is_script = compile(sq_span_of(script), 0, &error);
  const sq_span property = is_script ? sq_span_of(script) : sq_slice(rest, 0, size);
  sq_text_append(out, property.data, property.size);
  pcre2_code_free(is_script);
  return size;
}

static squall_status *rewrite(sq_span source, sq_text *out) {
  size_t depth = 0; // of classes, which Oniguruma nests to mean their union
  for (size_t at = 0, size; at < source.size; at += size) {
    const sq_span rest = sq_slice(source, at, source.size);
    if (sq_starts_with(rest, sq_span_of("\\p{")) || sq_starts_with(rest, sq_span_of("\\P{"))) {
      size = rewrite_property(rest, out);
      continue;
    }
    size_t row = 0;
    while (row < SQ_COUNT(rewrites) && !sq_starts_with(rest, sq_span_of(rewrites[row].syntax))) row++;
    const char first = rest.data[0];
    if (row < SQ_COUNT(rewrites)) {
      const char *equivalent = depth ? rewrites[row].inside : rewrites[row].outside;
      if (!equivalent) return sq_fail(SQUALL_UNSUPPORTED, "%s inside a class is not supported", rewrites[row].syntax);
      size = strlen(rewrites[row].syntax);
      sq_text_append(out, equivalent, strlen(equivalent));
    } else {
      // After a count, "+" repeats it in Oniguruma, and forbids backtracking in PCRE2.
      if (!depth && at && isdigit((uint8_t)source.data[at - 1]) && sq_starts_with(rest, sq_span_of("}+")))
        return sq_fail(SQUALL_UNSUPPORTED, "+ after a count is not supported");
      size = first == '\\' && rest.size > 1 ? 2 : 1;
      const bool nested = (first == '[' && depth > 0) || (first == ']' && depth > 1);
      if (!nested) sq_text_append(out, rest.data, size);
    }
    if (first == '[') depth++;
    if (first == ']' && depth) depth--;
  }
  return sq_text_status(out);
}

static squall_status *fail_with(squall_code code, const char *what, int error) {
  PCRE2_UCHAR message[128];
  pcre2_get_error_message(error, message, sizeof message);
  return sq_fail(code, "%s: %s", what, (const char *)message);
}

static squall_status *compile_for_use(sq_span source, uint32_t options, pcre2_code **code) {
  int error;
  if (!(*code = compile(source, options, &error))) return fail_with(SQUALL_BAD_FILE, "it does not compile", error);
  // Where the system forbids compiled code this fails, and PCRE2 interprets the pattern.
  pcre2_jit_compile(*code, PCRE2_JIT_COMPLETE);
  return NULL;
}

squall_status *sq_pattern_compile(sq_span source, bool literal, sq_pattern *pattern) {
  *pattern = (sq_pattern){0};
  sq_text rewritten = {0};
  squall_status *status = source.size ? NULL : sq_fail(SQUALL_UNSUPPORTED, "it is empty");
  if (!status && !literal) status = rewrite(source, &rewritten);
  const sq_span text = literal ? source : (sq_span){rewritten.data, rewritten.size};
  const uint32_t options = literal ? PCRE2_LITERAL : PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  if (!status) status = compile_for_use(text, options, &pattern->quick);
  if (!status) squall_status_free(compile_for_use(text, options | PCRE2_AUTO_CALLOUT, &pattern->counted));
  sq_text_free(&rewritten);
  return sq_annotate(status, "pattern \"%.*s\"", SQ_EXCERPT(source));
}

void sq_pattern_free(sq_pattern *pattern) {
  pcre2_code_free(pattern->quick);
  pcre2_code_free(pattern->counted);
  *pattern = (sq_pattern){0};
}

void sq_searcher_free(sq_searcher *searcher) {
  pcre2_match_data_free(searcher->match);
  pcre2_match_context_free(searcher->context);
  pcre2_jit_stack_free(searcher->stack);
}

static int count_step(pcre2_callout_block *step, void *user) {
  (void)step;
  sq_searcher *searcher = user;
  return ++searcher->overdraft > SQ_SPARE_STEPS ? PCRE2_ERROR_MATCHLIMIT : 0;
}

// Returns what pcre2_match does.
static int run(sq_searcher *searcher, const pcre2_code *pattern, sq_span text, size_t from, uint32_t limit) {
  enum { FIRST_STACK_BYTES = 1 << 16, MAX_STACK_BYTES = 1 << 30 };
  pcre2_set_match_limit(searcher->context, limit);
  for (;;) {
    const int result = pcre2_match(pattern, (PCRE2_SPTR)text.data, text.size, from, PCRE2_NO_UTF_CHECK, searcher->match,
                                   searcher->context);
    if (result != PCRE2_ERROR_JIT_STACKLIMIT || searcher->stack) return result;
    searcher->stack = pcre2_jit_stack_create(FIRST_STACK_BYTES, MAX_STACK_BYTES, NULL);
    if (!searcher->stack) return PCRE2_ERROR_NOMEMORY;
    pcre2_jit_stack_assign(searcher->context, NULL, searcher->stack);
  }
}

// PCRE2's own limit starts afresh at each position, so it must be low. The rare search that passes it is counted.
static int find(sq_searcher *searcher, const sq_pattern *pattern, sq_span text, size_t from) {
  enum { QUICK_STEPS = 2000 };
  if (!searcher->match) searcher->match = pcre2_match_data_create(1, NULL);
  if (!searcher->context) searcher->context = pcre2_match_context_create(NULL);
  if (!searcher->match || !searcher->context) return PCRE2_ERROR_NOMEMORY;
  const int result = run(searcher, pattern->quick, text, from, QUICK_STEPS);
  if (result != PCRE2_ERROR_MATCHLIMIT || !pattern->counted) return result;
  pcre2_set_callout(searcher->context, count_step, searcher);
  return run(searcher, pattern->counted, text, from, UINT32_MAX);
}

bool sq_search_next(sq_search *search) {
  enum { STEPS_PER_BYTE = 64 }; // enough for a word of any length
  const sq_span text = search->text;
  if (!search->matched) search->searcher->overdraft -= STEPS_PER_BYTE * (int64_t)text.size;
  if (search->matched && search->match.end == text.size) return false;
  for (size_t from = search->match.end;; from += sq_utf8_size(text.data[from])) {
    const int result = find(search->searcher, search->pattern, text, from);
    if (result == PCRE2_ERROR_NOMATCH) return false;
    if (result < 0) {
      search->status = result == PCRE2_ERROR_NOMEMORY
                           ? sq_out_of_memory()
                           : fail_with(SQUALL_UNSUPPORTED, "the tokenizer's pattern fails on this text", result);
      return false;
    }
    const PCRE2_SIZE *found = pcre2_get_ovector_pointer(search->searcher->match);
    // An empty match that touches the one before does not count.
    if (search->matched && found[1] == search->match.end) continue;
    search->match = (sq_byte_range){found[0], found[1]};
    search->matched = true;
    return true;
  }
}
