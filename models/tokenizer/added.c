// Added tokens as a sorted array, which a search narrows a byte at a time as it would descend a trie.
#include "models/tokenizer/added.h"

#include "base/utf8.h"
#include "models/tokenizer/vocabulary.h"

#include <stdlib.h>
#include <utf8proc.h>

squall_status *sq_added_append(sq_added_set *set, sq_arena *arena, sq_added_token token) {
  sq_added_token *tokens = sq_arena_grow(arena, set->tokens, set->count, sizeof *tokens);
  if (!tokens) return sq_out_of_memory();
  set->tokens = tokens;
  set->tokens[set->count++] = token;
  set->first_bytes[(uint8_t)token.spelling.data[0]] = true;
  return NULL;
}

static int compare_tokens(const void *left, const void *right) {
  const sq_added_token *a = left, *b = right;
  const int order = sq_compare_spellings(a->spelling, b->spelling);
  return order ? order : a->id - b->id;
}

void sq_added_sort(sq_added_set *set) {
  if (set->count) qsort(set->tokens, set->count, sizeof *set->tokens, compare_tokens);
}

// The first token from `low` to `high` whose byte at `depth` is `byte` or more.
static size_t lower_bound(const sq_added_set *set, size_t low, size_t high, size_t depth, int byte) {
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    if ((uint8_t)set->tokens[middle].spelling.data[depth] < byte)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static const sq_added_token *longest_at(const sq_added_set *set, sq_added_filter filter, sq_marked_text marked,
                                        size_t start) {
  const sq_added_token *longest = NULL;
  // The tokens from `low` to `high` start with the `depth` bytes read so far, and go on past them.
  size_t low = 0, high = set->count;
  for (size_t depth = 0; low < high && start + depth < marked.text.size; depth++) {
    const int byte = (uint8_t)marked.text.data[start + depth];
    low = lower_bound(set, low, high, depth, byte);
    high = lower_bound(set, low, high, depth, byte + 1);
    for (; low < high && set->tokens[low].spelling.size == depth + 1; low++) {
      const sq_added_token *token = &set->tokens[low];
      if ((token->normalized && !filter.normalized) || (token->control && !filter.control)) continue;
      if (!token->marker || !sq_marked_any(marked, start, start + depth + 1)) longest = token;
    }
  }
  return longest;
}

const sq_added_token *sq_added_find(const sq_added_set *set, sq_added_filter filter, sq_marked_text marked, size_t from,
                                    sq_byte_range *found) {
  for (size_t start = from; set->count && start < marked.text.size; start++) {
    if (!set->first_bytes[(uint8_t)marked.text.data[start]]) continue;
    const sq_added_token *token = longest_at(set, filter, marked, start);
    if (!token) continue;
    *found = (sq_byte_range){start, start + token->spelling.size};
    return token;
  }
  return NULL;
}

static bool is_space(const char *character) {
  const int32_t code = sq_utf8_decode(character);
  const utf8proc_category_t category = utf8proc_category(code);
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

// Letters, marks, digits, connectors such as "_", and the two joiners.
static bool is_word(const char *character) {
  const int32_t code = sq_utf8_decode(character);
  const utf8proc_category_t category = utf8proc_category(code);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) || category == UTF8PROC_CATEGORY_PC ||
         code == 0x200c || code == 0x200d;
}

static size_t character_before(sq_span text, size_t at) {
  do at--;
  while (sq_utf8_is_continuation(text.data[at]));
  return at;
}

bool sq_added_claim(const sq_added_token *token, sq_span text, size_t done, sq_byte_range *range) {
  size_t start = range->start, end = range->end;
  if (token->single_word) {
    if (start > 0 && is_word(text.data + character_before(text, start))) return false;
    if (end < text.size && is_word(text.data + end)) return false;
  }
  if (end < done) end = done;
  while (token->lstrip && start > done && is_space(text.data + character_before(text, start)))
    start = character_before(text, start);
  while (token->rstrip && end < text.size && is_space(text.data + end)) end += sq_utf8_size(text.data[end]);
  *range = (sq_byte_range){start, end};
  return true;
}
