// Making terms, each in a simplified form, and deriving them.
#include "models/grammar/terms.h"

#include "base/numbers.h"
#include "base/utf8.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { BUCKETS = 1 << 15, MAX_WORK = 6000000, FEW_PARTS = 16, COUNTED_LENGTHS = 512 };

bool sq_terms_spend(sq_terms *t, size_t amount) {
  if ((t->work += amount) > MAX_WORK && !t->draft->status)
    sq_draft_fail(t->draft, sq_fail(SQUALL_UNSUPPORTED,
                                    "too complex to enforce: simplify its patterns, lengths, multipleOf or choices"));
  return !t->draft->status;
}

static uint32_t length_of(uint64_t length) { return length < SQ_UNBOUNDED ? (uint32_t)length : SQ_UNBOUNDED; }

static void describe_joined(sq_term *term) {
  const bool either = term->kind == SQ_TERM_OR;
  int64_t (*const pick_shortest)(int64_t, int64_t) = either ? sq_min : sq_max;
  int64_t (*const pick_longest)(int64_t, int64_t) = either ? sq_max : sq_min;
  term->nullable = !either;
  term->shortest = term->parts[0]->shortest;
  term->longest = term->parts[0]->longest;
  for (size_t i = 0; i < term->part_count; i++) {
    const sq_term *part = term->parts[i];
    if (part->nullable == either) term->nullable = either;
    term->shortest = (uint32_t)pick_shortest(term->shortest, part->shortest);
    term->longest = (uint32_t)pick_longest(term->longest, part->longest);
  }
}

static void describe(sq_term *term) {
  term->plain = term->kind <= SQ_TERM_OR;
  term->asserts = term->kind >= SQ_TERM_START;
  term->anchored = term->kind == SQ_TERM_START;
  for (size_t i = 0; i < term->part_count; i++) {
    term->plain &= term->parts[i]->plain;
    term->asserts |= term->parts[i]->asserts;
    term->anchored |= term->parts[i]->anchored;
  }
  sq_term *const *parts = term->parts;
  switch (term->kind) {
  case SQ_TERM_EMPTY: term->nullable = true; break;
  case SQ_TERM_SET: term->shortest = term->longest = 1; break;
  case SQ_TERM_THEN:
    term->nullable = parts[0]->nullable && parts[1]->nullable;
    term->shortest = length_of((uint64_t)parts[0]->shortest + parts[1]->shortest);
    term->longest = length_of((uint64_t)parts[0]->longest + parts[1]->longest);
    break;
  case SQ_TERM_REPEAT:
    term->nullable = !term->min;
    term->shortest = length_of((uint64_t)parts[0]->shortest * term->min);
    term->longest = length_of((uint64_t)parts[0]->longest * term->max);
    break;
  case SQ_TERM_OR:
  case SQ_TERM_AND: describe_joined(term); break;
  case SQ_TERM_NOT:
    term->nullable = !parts[0]->nullable;
    term->longest = SQ_UNBOUNDED;
    break;
  case SQ_TERM_MULTIPLE: {
    uint64_t remainder = term->remainder;
    for (uint32_t i = 0; i < term->places; i++) remainder = remainder * 10 % term->modulus;
    term->nullable = !remainder;
    term->longest = SQ_UNBOUNDED;
    break;
  }
  default: break;
  }
}

static bool same_bytes(const void *a, const void *b, size_t size) { return !size || memcmp(a, b, size) == 0; }

sq_term *sq_term_make(sq_terms *t, sq_term term) {
  if (!sq_terms_spend(t, 1)) return t->none;
  const size_t part_bytes = term.part_count * sizeof *term.parts, set_bytes = term.set.count * sizeof *term.set.ranges;
  uint64_t hash = XXH3_64bits_withSeed(term.numbers, sizeof term.numbers, term.kind);
  hash = part_bytes ? XXH3_64bits_withSeed(term.parts, part_bytes, hash)
                    : XXH3_64bits_withSeed(term.set.ranges, set_bytes, hash);
  sq_term **bucket = &t->buckets[hash % BUCKETS];
  for (sq_term *old = *bucket; old; old = old->next_in_bucket)
    if (old->kind == term.kind && old->part_count == term.part_count && old->set.count == term.set.count &&
        same_bytes(old->numbers, term.numbers, sizeof term.numbers) && same_bytes(old->parts, term.parts, part_bytes) &&
        same_bytes(old->set.ranges, term.set.ranges, set_bytes))
      return old;

  sq_term *made = sq_draft_alloc(t->draft, 1, sizeof *made + part_bytes);
  if (!made || !sq_terms_spend(t, 8)) return t->none;
  *made = term;
  if (part_bytes) made->parts = memcpy(made + 1, term.parts, part_bytes);
  made->id = ++t->count;
  made->next_in_bucket = *bucket;
  describe(made);
  return *bucket = made;
}

void sq_terms_init(sq_terms *t, sq_draft *draft) {
  *t = (sq_terms){draft, .buckets = sq_draft_alloc(draft, BUCKETS, sizeof *t->buckets), .failed.plain = true};
  t->none = &t->failed;
  t->empty = sq_term_make(t, (sq_term){SQ_TERM_EMPTY});
  t->any = sq_term_set(t, sq_characters_tidy(draft, (sq_characters){0}, true));
  t->all = sq_term_repeat(t, t->any, 0, SQ_UNBOUNDED);
}

sq_term *sq_term_set(sq_terms *t, sq_characters tidy_set) {
  return tidy_set.count ? sq_term_make(t, (sq_term){SQ_TERM_SET, .set = tidy_set}) : t->none;
}

sq_term *sq_term_range(sq_terms *t, int32_t first, int32_t last) {
  sq_character_range *range = first <= last ? sq_draft_alloc(t->draft, 1, sizeof *range) : NULL;
  if (!range) return t->none;
  *range = (sq_character_range){first, last};
  return sq_term_set(t, (sq_characters){range, 1});
}

sq_term *sq_term_text(sq_terms *t, sq_span utf8) {
  sq_term *rest = t->empty;
  for (size_t i = utf8.size; i--;) {
    if (sq_utf8_is_continuation(utf8.data[i])) continue;
    const int32_t character = sq_utf8_decode(utf8.data + i);
    rest = sq_term_then(t, sq_term_range(t, character, character), rest);
  }
  return rest;
}

sq_term *sq_term_then(sq_terms *t, sq_term *first, sq_term *second) {
  if (first == t->none || second == t->empty) return first;
  if (second == t->none || first == t->empty) return second;
  if (second == t->all && first->nullable && !first->asserts) return second;
  return sq_term_make(t, (sq_term){SQ_TERM_THEN, .parts = (sq_term *[]){first, second}, .part_count = 2});
}

sq_term *sq_term_repeat(sq_terms *t, sq_term *term, uint32_t min, uint32_t max) {
  if (min > max) return t->none;
  if (term->nullable) min = 0;
  if (!max || term == t->empty) return t->empty;
  if (term == t->none) return min ? t->none : t->empty;
  if (max == 1 && (min == 1 || term->nullable)) return term;
  return sq_term_make(t, (sq_term){SQ_TERM_REPEAT, .numbers = {min, max}, .parts = &term, .part_count = 1});
}

sq_term *sq_term_not(sq_terms *t, sq_term *term) {
  if (term == t->none || term == t->all) return term == t->none ? t->all : t->none;
  if (term->kind == SQ_TERM_NOT) return term->parts[0];
  return sq_term_make(t, (sq_term){SQ_TERM_NOT, .parts = &term, .part_count = 1});
}

// ---- OR and AND

static int compare_ids(const void *left, const void *right) {
  const uint32_t a = (*(sq_term *const *)left)->id, b = (*(sq_term *const *)right)->id;
  return (a > b) - (a < b);
}

static bool repeats_a_set(const sq_term *term) {
  return term->kind == SQ_TERM_REPEAT && term->parts[0]->kind == SQ_TERM_SET;
}

// Drops a part of an AND that only limits the length, if another part can take that on. It saves a state for each
// length. Returns the new count.
static size_t fold_length(sq_terms *t, sq_term **parts, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const sq_term *length = parts[i];
    if (!repeats_a_set(length) || length->parts[0] != t->any) continue;
    for (size_t k = 0; k < count; k++) {
      const sq_term *other = parts[k];
      if (k == i) continue;
      if (other->longest < length->min || other->shortest > length->max)
        parts[k] = t->none;
      else if (repeats_a_set(other))
        parts[k] = sq_term_repeat(t, other->parts[0], (uint32_t)sq_max(other->min, length->min),
                                  (uint32_t)sq_min(other->max, length->max));
      else if (other->shortest < length->min || other->longest > length->max)
        continue;
      parts[i] = parts[count - 1];
      return count - 1;
    }
  }
  return count;
}

// The parts are not of this kind themselves, and may be changed.
static sq_term *join_flat(sq_terms *t, sq_term_kind kind, sq_term **parts, size_t given) {
  sq_term *const neutral = kind == SQ_TERM_OR ? t->none : t->all, *const decisive =
                                                                      kind == SQ_TERM_OR ? t->all : t->none;
  if (kind == SQ_TERM_AND) given = fold_length(t, parts, given);
  qsort(parts, given, sizeof *parts, compare_ids);
  size_t count = 0;
  for (size_t i = 0; i < given; i++) {
    if (parts[i] == decisive) return decisive;
    if (parts[i] != neutral && (!count || parts[i] != parts[count - 1])) parts[count++] = parts[i];
  }
  if (count < 2) return count ? parts[0] : neutral;
  sq_term *joined = sq_term_make(t, (sq_term){kind, .parts = parts, .part_count = count});
  if (kind == SQ_TERM_AND && !joined->longest) return joined->nullable ? t->empty : t->none;
  return joined;
}

// Room for `count` parts: `few` if that will do, and else from malloc. NULL after a failure.
static sq_term **take_room(sq_terms *t, size_t count, sq_term *few[FEW_PARTS]) {
  if (!sq_terms_spend(t, count)) return NULL;
  sq_term **room = count <= FEW_PARTS ? few : calloc(count, sizeof *room);
  if (!room) sq_draft_fail(t->draft, sq_out_of_memory());
  return room;
}

sq_term *sq_term_join(sq_terms *t, sq_term_kind kind, sq_term *const *parts, size_t count) {
  size_t total = 0;
  for (size_t i = 0; i < count; i++) total += parts[i]->kind == kind ? parts[i]->part_count : 1;
  sq_term *few[FEW_PARTS], **flat = take_room(t, total, few);
  if (!flat) return t->none;
  total = 0;
  for (size_t i = 0; i < count; i++) {
    if (parts[i]->kind != kind) flat[total++] = parts[i];
    for (size_t k = 0; parts[i]->kind == kind && k < parts[i]->part_count; k++) flat[total++] = parts[i]->parts[k];
  }
  sq_term *joined = join_flat(t, kind, flat, total);
  if (flat != few) free(flat);
  return joined;
}

sq_term *sq_term_of_length(sq_terms *t, sq_term *term, sq_count_range length) {
  sq_term *exact = sq_term_and(t, term, sq_term_repeat(t, t->any, length.min, length.max));
  const int64_t enough = sq_max(length.min, term->shortest) + COUNTED_LENGTHS;
  if (exact == term || exact->plain || length.max == SQ_UNBOUNDED || length.max <= enough) return exact;
  return sq_term_and(t, term, sq_term_repeat(t, t->any, length.min, (uint32_t)enough));
}

// ---- Derivatives

static __attribute__((noinline)) sq_term *derive_joined(sq_terms *t, const sq_term *term, int32_t character) {
  sq_term *few[FEW_PARTS], **parts = take_room(t, term->part_count, few);
  if (!parts) return t->none;
  for (size_t i = 0; i < term->part_count; i++) parts[i] = sq_term_derive(t, term->parts[i], character);
  sq_term *joined = sq_term_join(t, term->kind, parts, term->part_count);
  if (parts != few) free(parts);
  return joined;
}

static __attribute__((noinline)) sq_term *derive_multiple(sq_terms *t, const sq_term *term, int32_t character) {
  sq_term next = {SQ_TERM_MULTIPLE, .numbers = {term->modulus, term->remainder, term->places, term->past_point}};
  if (character == '.' && term->places && !term->past_point) {
    next.past_point = true;
  } else if (character >= '0' && character <= '9' && (term->places || !term->past_point)) {
    next.remainder = (uint32_t)(((uint64_t)term->remainder * 10 + (uint64_t)character - '0') % term->modulus);
    next.places -= term->past_point;
  } else {
    return t->none;
  }
  return sq_term_make(t, next);
}

static sq_term *derive(sq_terms *t, const sq_term *term, int32_t character) {
  sq_term *const *parts = term->parts;
  switch (term->kind) {
  case SQ_TERM_SET: return sq_characters_have(term->set, character) ? t->empty : t->none;
  case SQ_TERM_THEN: {
    sq_term *within = sq_term_then(t, sq_term_derive(t, parts[0], character), parts[1]);
    return parts[0]->nullable ? sq_term_or(t, within, sq_term_derive(t, parts[1], character)) : within;
  }
  case SQ_TERM_REPEAT: {
    sq_term *within = sq_term_derive(t, parts[0], character);
    if (within == t->none) return within;
    return sq_term_then(
        t, within, sq_term_repeat(t, parts[0], term->min - (term->min > 0), term->max - (term->max != SQ_UNBOUNDED)));
  }
  case SQ_TERM_OR:
  case SQ_TERM_AND: return derive_joined(t, term, character);
  case SQ_TERM_NOT: return sq_term_not(t, sq_term_derive(t, parts[0], character));
  case SQ_TERM_MULTIPLE: return derive_multiple(t, term, character);
  default: return t->none;
  }
}

sq_term *sq_term_derive(sq_terms *t, sq_term *term, int32_t character) {
  if (!sq_terms_spend(t, 1)) return t->none;
  if (!term->derived || term->derived_by != character) {
    term->derived = derive(t, term, character);
    term->derived_by = character;
  }
  return term->derived;
}

bool sq_term_matches(sq_terms *t, sq_term *term, sq_span utf8) {
  for (size_t i = 0; i < utf8.size && term != t->all && term != t->none; i += sq_utf8_size(utf8.data[i]))
    term = sq_term_derive(t, term, sq_utf8_decode(utf8.data + i));
  return term->nullable;
}
