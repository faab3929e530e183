// Regular expressions to terms.
//
// Engines disagree on whether \d, \w and \s reach past ASCII. Output must pass with all of them, so each has a narrow
// meaning where it is wanted, and a wide one where it is ruled out.
#include "base/utf8.h"
#include "models/grammar/terms.h"

#include <string.h>
#include <utf8proc.h>

enum { MAX_PATTERN_BYTES = 4096, MAX_NESTING = 64, MAX_COUNT = 1000000000, NOT_ONE = -1 };

typedef struct {
  sq_terms *terms;
  sq_draft *draft;
  const char *at, *end;
  int nesting;
  bool ruled_out; // inside an odd number of negations
} reader;

static sq_term *refuse(reader *r, squall_code code, const char *reason) {
  sq_draft_fail(r->draft, sq_fail(code, "%s", reason));
  r->at = r->end;
  return r->terms->none;
}

static bool is_next(const reader *r, const char *characters) {
  return r->at < r->end && *r->at && strchr(characters, *r->at);
}

static bool skip(reader *r, const char *word) {
  const bool found = (size_t)(r->end - r->at) >= strlen(word) && memcmp(r->at, word, strlen(word)) == 0;
  if (found) r->at += strlen(word);
  return found;
}

// ---- Characters

static void add_ranges(reader *r, sq_characters *set, const char *ends) {
  while (*ends) {
    const char *last = ends + sq_utf8_size(*ends);
    sq_characters_add(r->draft, set, sq_utf8_decode(ends), sq_utf8_decode(last));
    ends = last + sq_utf8_size(*last);
  }
}

// A bit for each of Unicode's general categories that `name`, such as L or Lu, stands for.
static uint32_t categories_named(sq_span name) {
  static const char names[] =
      "CnLuLlLtLmLoMnMcMeNdNlNoPcPdPsPePiPfPoSmScSkSoZsZlZpCcCfCsCo"; // as utf8proc numbers them
  uint32_t categories = 0;
  for (size_t i = 0; names[2 * i] && name.size && name.size <= 2; i++)
    if (memcmp(names + 2 * i, name.data, name.size) == 0) categories |= 1U << i;
  return categories;
}

static void add_categories(reader *r, sq_characters *set, uint32_t categories) {
  // Past the ideographs, only the planes of tags and of private use have characters, all marks or controls.
  const bool sparse = categories & (categories_named(sq_span_of("C")) | categories_named(sq_span_of("Mn")));
  const int32_t last = sparse ? SQ_LAST_CHARACTER : 0x3ffff;
  sq_terms_spend(r->terms, (size_t)last / 16);
  for (int32_t character = 0; character <= last && !r->draft->status; character++)
    if (categories >> utf8proc_category(character) & 1) sq_characters_add(r->draft, set, character, character);
}

// Adds \d, \w, \s, \p{...} or the complement that its capital stands for.
static void read_class(reader *r, sq_characters *set) {
  const char letter = (char)(*r->at | 0x20);
  const bool complement = *r->at++ != letter, wide = r->ruled_out != complement;
  sq_characters class = {0};
  if (letter == 'd') {
    add_ranges(r, &class, "09");
    if (wide) add_categories(r, &class, categories_named(sq_span_of("Nd")));
  } else if (letter == 'w') {
    add_ranges(r, &class, "09AZ__az");
    if (wide)
      add_categories(r, &class,
                     categories_named(sq_span_of("L")) | categories_named(sq_span_of("N")) |
                         categories_named(sq_span_of("M")) | categories_named(sq_span_of("Pc")));
  } else if (letter == 's') {
    add_ranges(r, &class, wide ? "\t\r\x1c \xc2\x85\xc2\x85\ufeff\ufeff" : "\t\r  ");
    if (wide) add_categories(r, &class, categories_named(sq_span_of("Z")));
  } else {
    const char *close = skip(r, "{") ? memchr(r->at, '}', (size_t)(r->end - r->at)) : NULL;
    const uint32_t categories = close ? categories_named((sq_span){r->at, (size_t)(close - r->at)}) : 0;
    if (!categories) {
      refuse(r, SQUALL_UNSUPPORTED, "\\p takes only a general category, such as \\p{L} or \\p{Lu}");
      return;
    }
    r->at = close + 1;
    add_categories(r, &class, categories);
  }
  class = sq_characters_tidy(r->draft, class, complement);
  for (size_t i = 0; i < class.count; i++)
    sq_characters_add(r->draft, set, class.ranges[i].first, class.ranges[i].last);
}

static int64_t read_unicode_escape(reader *r) {
  if (skip(r, "{")) {
    const char *close = memchr(r->at, '}', (size_t)(r->end - r->at));
    const int64_t character =
        close && close > r->at && close - r->at <= 6 ? sq_read_hex(&r->at, r->end, (int)(close - r->at)) : -1;
    return skip(r, "}") ? character : -1;
  }
  const int64_t high = sq_read_hex(&r->at, r->end, 4);
  const char *after = r->at;
  const int64_t low = high >> 10 == SQ_FIRST_SURROGATE >> 10 && skip(r, "\\u") ? sq_read_hex(&r->at, r->end, 4) : 0;
  if (low >> 10 == SQ_LAST_SURROGATE >> 10) return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
  r->at = after;
  return high;
}

// Gives a character, or adds a class to the set and gives NOT_ONE.
static int32_t read_member(reader *r, sq_characters *set) {
  static const char letters[] = "tnvfrb0", meanings[] = "\t\n\v\f\r\b";
  const bool escaped = skip(r, "\\");
  if (escaped && is_next(r, "dDwWsSpP")) {
    read_class(r, set);
    return NOT_ONE;
  }
  int64_t character = -1;
  if (escaped && is_next(r, letters)) {
    character = meanings[strchr(letters, *r->at++) - letters];
  } else if (escaped && skip(r, "x")) {
    character = sq_read_hex(&r->at, r->end, 2);
  } else if (escaped && skip(r, "u")) {
    character = read_unicode_escape(r);
  } else if (escaped && is_next(r, "123456789k")) {
    refuse(r, SQUALL_UNSUPPORTED, "a backreference cannot be enforced");
  } else if (r->at < r->end && !(escaped && (*r->at | 0x20) >= 'a' && (*r->at | 0x20) <= 'z')) {
    character = sq_utf8_decode(r->at);
    r->at += sq_utf8_size(*r->at);
  }
  if (character >= 0 && character <= SQ_LAST_CHARACTER) return (int32_t)character;
  refuse(r, SQUALL_INVALID_ARGUMENT, escaped ? "an escape is unknown or unfinished" : "a ] is missing");
  return NOT_ONE;
}

static sq_term *read_brackets(reader *r) {
  const bool complement = skip(r, "^");
  sq_characters set = {0};
  r->ruled_out ^= complement;
  while (!skip(r, "]") && !r->draft->status) {
    if (skip(r, "[:")) return refuse(r, SQUALL_UNSUPPORTED, "classes such as [:alpha:] are not supported");
    const int32_t first = read_member(r, &set);
    if (first == NOT_ONE) continue;
    const bool dash = r->end - r->at >= 2 && r->at[1] != ']' && skip(r, "-");
    const int32_t last = dash ? read_member(r, &set) : first;
    if (last == NOT_ONE) sq_characters_add(r->draft, &set, '-', '-');
    if (last != NOT_ONE && last < first) return refuse(r, SQUALL_INVALID_ARGUMENT, "a range runs backwards");
    sq_characters_add(r->draft, &set, first, last == NOT_ONE ? first : last);
  }
  r->ruled_out ^= complement;
  return sq_term_set(r->terms, sq_characters_tidy(r->draft, set, complement));
}

// ---- Assertions

// The texts that start with a match of `term` and go on with `rest`, as a term that has no assertions.
static sq_term *resolve(reader *r, sq_term *term, sq_term *rest, bool at_start) {
  sq_terms *t = r->terms;
  if (!term->asserts) return sq_term_then(t, term, rest);
  sq_term *const *parts = term->parts;
  switch (term->kind) {
  case SQ_TERM_START: return at_start ? rest : t->none;
  case SQ_TERM_AHEAD: return sq_term_and(t, resolve(r, parts[0], t->empty, at_start), rest);
  case SQ_TERM_NOT: return sq_term_not(t, resolve(r, parts[0], rest, at_start)); // only right inside an AHEAD
  case SQ_TERM_THEN:
    if (at_start && parts[1]->anchored && !parts[0]->shortest && parts[0]->longest)
      return refuse(r, SQUALL_UNSUPPORTED, "^ after something optional is not supported");
    return resolve(r, parts[0], resolve(r, parts[1], rest, at_start && !parts[0]->longest), at_start);
  case SQ_TERM_REPEAT:
    if (term->max > 1)
      return refuse(r, SQUALL_UNSUPPORTED, "^, $ or a lookahead inside a repetition cannot be enforced");
    return sq_term_or(t, resolve(r, parts[0], rest, at_start), rest);
  default: {
    sq_term *either = t->none;
    for (size_t i = 0; i < term->part_count; i++) either = sq_term_or(t, either, resolve(r, parts[i], rest, at_start));
    return either;
  }
  }
}

static sq_term *ahead(reader *r, sq_term *rest) {
  return sq_term_make(r->terms, (sq_term){SQ_TERM_AHEAD, .parts = &rest, .part_count = 1});
}

// ---- Structure

static sq_term *read_choices(reader *r);

static sq_term *read_group(reader *r) {
  sq_terms *t = r->terms;
  const bool wanted = skip(r, "?="), unwanted = !wanted && skip(r, "?!");
  if (!wanted && !unwanted && !skip(r, "?:")) {
    if (skip(r, "?<=") || skip(r, "?<!")) return refuse(r, SQUALL_UNSUPPORTED, "a lookbehind cannot be enforced");
    if (skip(r, "?<") || skip(r, "?P<")) {
      while (r->at < r->end && !skip(r, ">")) r->at++;
    } else if (is_next(r, "?")) {
      return refuse(r, SQUALL_UNSUPPORTED, "flags such as (?i) are not supported");
    }
  }
  if (++r->nesting > MAX_NESTING) return refuse(r, SQUALL_UNSUPPORTED, "groups nest too deep");
  r->ruled_out ^= unwanted;
  sq_term *inner = read_choices(r);
  r->ruled_out ^= unwanted;
  r->nesting--;
  if (!skip(r, ")")) return refuse(r, SQUALL_INVALID_ARGUMENT, "a ) is missing");
  if (!wanted && !unwanted) return inner;
  inner = sq_term_then(t, inner, t->all);
  return ahead(r, unwanted ? sq_term_not(t, inner) : inner);
}

static sq_term *read_atom(reader *r) {
  sq_terms *t = r->terms;
  if (skip(r, "(")) return read_group(r);
  if (skip(r, "[")) return read_brackets(r);
  if (skip(r, "^") || skip(r, "\\A")) return sq_term_make(t, (sq_term){SQ_TERM_START});
  if (skip(r, "$") || skip(r, "\\z") || skip(r, "\\Z")) return ahead(r, t->empty);
  if (skip(r, "\\b") || skip(r, "\\B")) return refuse(r, SQUALL_UNSUPPORTED, "a word boundary cannot be enforced");
  if (is_next(r, "*+?")) return refuse(r, SQUALL_INVALID_ARGUMENT, "a repetition has nothing to repeat");
  sq_characters set = {0};
  const bool dot = skip(r, ".");
  if (dot) add_ranges(r, &set, r->ruled_out ? "\n\n" : "\n\n\r\r\u2028\u2029");
  const int32_t character = dot ? NOT_ONE : read_member(r, &set);
  if (character != NOT_ONE) sq_characters_add(r->draft, &set, character, character);
  return sq_term_set(t, sq_characters_tidy(r->draft, set, dot));
}

// Leaves the count alone if there are no digits.
static bool read_count(reader *r, uint32_t *count) {
  const char *start = r->at;
  for (uint64_t value = 0; is_next(r, "0123456789"); *count = (uint32_t)value) {
    value = value * 10 + (uint64_t)(*r->at++ - '0');
    if (value > MAX_COUNT) refuse(r, SQUALL_UNSUPPORTED, "a repetition is too large");
  }
  return r->at > start;
}

// A brace that starts no count is an ordinary character.
static bool read_braces(reader *r, uint32_t *min, uint32_t *max) {
  const char *start = r->at;
  if (!skip(r, "{")) return false;
  bool counted = read_count(r, min);
  if (skip(r, ","))
    counted |= read_count(r, max);
  else
    *max = *min;
  if (counted && skip(r, "}")) return true;
  if (!r->draft->status) r->at = start;
  return false;
}

static sq_term *read_repeated(reader *r) {
  sq_term *atom = read_atom(r);
  uint32_t min = is_next(r, "+"), max = is_next(r, "?") ? 1 : SQ_UNBOUNDED;
  if (!skip(r, "*") && !skip(r, "+") && !skip(r, "?") && !read_braces(r, &min, &max)) return atom;
  skip(r, "?"); // a lazy repetition matches the same texts
  return min > max ? refuse(r, SQUALL_INVALID_ARGUMENT, "a repetition runs backwards")
                   : sq_term_repeat(r->terms, atom, min, max);
}

static sq_term *read_choices(reader *r) {
  sq_term *either = r->terms->none;
  do {
    sq_term **atoms = NULL, *sequence = r->terms->empty;
    size_t count = 0;
    while (r->at < r->end && !is_next(r, "|)") && !r->draft->status) {
      sq_term *atom = read_repeated(r);
      SQ_DRAFT_PUSH(r->draft, atoms, count, atom);
    }
    while (count) sequence = sq_term_then(r->terms, atoms[--count], sequence);
    either = sq_term_or(r->terms, either, sequence);
  } while (skip(r, "|"));
  return either;
}

sq_term *sq_term_pattern(sq_terms *t, sq_span pattern) {
  reader r = {t, t->draft, pattern.data, pattern.data + pattern.size};
  if (pattern.size > MAX_PATTERN_BYTES) return refuse(&r, SQUALL_UNSUPPORTED, "it is longer than 4096 bytes");
  sq_term *term = read_choices(&r);
  if (r.at < r.end) return refuse(&r, SQUALL_INVALID_ARGUMENT, "a ( is missing");
  sq_term *first = resolve(&r, term, t->all, true), *later = resolve(&r, term, t->all, false);
  if (first == later) return sq_term_then(t, t->all, later);
  return sq_term_or(t, first, sq_term_then(t, sq_term_repeat(t, t->any, 1, SQ_UNBOUNDED), later));
}
