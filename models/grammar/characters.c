// Sets of characters as lists of ranges.
#include "models/grammar/characters.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <utf8proc.h>

void sq_characters_add(sq_draft *draft, sq_characters *set, int32_t first, int32_t last) {
  if (first > last) return;
  if (set->count && set->ranges[set->count - 1].last + 1 == first)
    set->ranges[set->count - 1].last = last;
  else
    SQ_DRAFT_PUSH(draft, set->ranges, set->count, (sq_character_range){first, last});
}

static void add_without_surrogates(sq_draft *draft, sq_characters *set, int32_t first, int32_t last) {
  sq_characters_add(draft, set, first, (int32_t)sq_min(last, SQ_FIRST_SURROGATE - 1));
  sq_characters_add(draft, set, (int32_t)sq_max(first, SQ_LAST_SURROGATE + 1), last);
}

static int compare_ranges(const void *a, const void *b) {
  return ((const sq_character_range *)a)->first - ((const sq_character_range *)b)->first;
}

sq_characters sq_characters_tidy(sq_draft *draft, sq_characters set, bool complement) {
  if (set.count) qsort(set.ranges, set.count, sizeof *set.ranges, compare_ranges);
  sq_characters tidy = {0};
  int32_t next = 0; // the first character past the ranges so far
  for (size_t i = 0; i < set.count; i++) {
    const sq_character_range range = set.ranges[i];
    if (complement)
      add_without_surrogates(draft, &tidy, next, range.first - 1);
    else
      add_without_surrogates(draft, &tidy, (int32_t)sq_max(next, range.first), range.last);
    next = (int32_t)sq_max(next, range.last + 1);
  }
  if (complement) add_without_surrogates(draft, &tidy, next, SQ_LAST_CHARACTER);
  return tidy;
}

static int compare_to_range(const void *key, const void *element) {
  const int32_t character = *(const int32_t *)key;
  const sq_character_range *range = element;
  return (character > range->last) - (character < range->first);
}

bool sq_characters_have(sq_characters set, int32_t character) {
  return set.count && bsearch(&character, set.ranges, set.count, sizeof *set.ranges, compare_to_range);
}

// A range is one sequence of byte ranges if its ends are equally long and, after the first byte in which they differ,
// span every continuation. Otherwise this gives the last character of its first part.
static int32_t find_cut(sq_character_range range) {
  static const int32_t last_of_length[] = {0x7f, 0x7ff, 0xffff};
  for (size_t i = 0; i < SQ_COUNT(last_of_length); i++)
    if (range.first <= last_of_length[i] && range.last > last_of_length[i]) return last_of_length[i];
  for (int32_t tail = 0x3f; range.first > 0x7f && (range.first | tail) < range.last; tail = tail << 6 | 0x3f) {
    if (range.first & tail) return range.first | tail;
    if (~range.last & tail) return (range.last & ~tail) - 1;
  }
  return range.last;
}

void sq_draft_add_range(sq_draft *draft, sq_rule rule, sq_character_range range) {
  const int32_t cut = find_cut(range);
  if (cut < range.last) {
    sq_draft_add_range(draft, rule, (sq_character_range){range.first, cut});
    sq_draft_add_range(draft, rule, (sq_character_range){cut + 1, range.last});
    return;
  }
  uint8_t low[4], high[4];
  utf8proc_encode_char(range.first, low);
  const utf8proc_ssize_t size = utf8proc_encode_char(range.last, high);
  for (utf8proc_ssize_t i = 0; i < size; i++) sq_draft_put(draft, rule, (sq_symbol){SQ_SYMBOL_BYTE, low[i], high[i]});
  sq_draft_add(draft, rule, "");
}

int64_t sq_read_hex(const char **at, const char *end, int digits) {
  if (end - *at < digits) return -1;
  int64_t value = 0;
  for (int i = 0; i < digits; i++) {
    const char digit = (*at)[i], letter = (char)(digit | 0x20);
    if (digit >= '0' && digit <= '9')
      value = value * 16 + digit - '0';
    else if (letter >= 'a' && letter <= 'f')
      value = value * 16 + letter - 'a' + 10;
    else
      return -1;
  }
  *at += digits;
  return value;
}
