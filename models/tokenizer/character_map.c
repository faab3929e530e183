// Searches a character map where it lies. In its trie, a node's child is at the node's base XOR the next byte.
#include "models/tokenizer/character_map.h"

#include "base/utf8.h"
#include "models/tokenizer/vocabulary.h"

#include <string.h>

// Real rules are at most half as long on either side. The bound keeps a damaged map's work in proportion to the text.
enum { MAX_RULE_BYTES = 64, UNIT_BYTES = 4 };

static uint32_t read_unit(const char *data) {
  uint32_t unit;
  memcpy(&unit, data, sizeof unit);
  return unit;
}

// A unit with the top bit set is a leaf, whose other bits say where its replacement starts. Any other is a node.
#define LEAF 0x80000000U
static bool has_label(uint32_t unit, char byte) { return (unit & (LEAF | 0xff)) == (uint8_t)byte; }
static bool has_leaf(uint32_t unit) { return unit & 0x100; }
static uint32_t offset_to_base(uint32_t unit) { return unit >> 10 << (unit & 0x200 ? 8 : 0); }

// Past the end there is a leaf, which no byte leads to and which has no replacement.
static uint32_t unit_at(sq_span map, size_t index) {
  return index < read_unit(map.data) / UNIT_BYTES ? read_unit(map.data + UNIT_BYTES * (index + 1)) : UINT32_MAX;
}

static sq_span replacements_of(sq_span map) { return sq_slice(map, UNIT_BYTES + read_unit(map.data), map.size); }

squall_status *sq_character_map_check(sq_span map) {
  if (map.size <= UNIT_BYTES || read_unit(map.data) >= map.size - UNIT_BYTES || map.data[map.size - 1])
    return sq_fail(SQUALL_BAD_FILE, "the character map is cut short");
  const sq_span all = replacements_of(map);
  for (size_t at = 0, size; at < all.size; at += size + 1) {
    size = strlen(all.data + at);
    if (size > MAX_RULE_BYTES)
      return sq_fail(SQUALL_UNSUPPORTED, "the character map has a replacement of over %d bytes", MAX_RULE_BYTES);
  }
  return sq_annotate(sq_utf8_check_file(all), "the character map's replacements");
}

sq_character_rule sq_character_map_find(sq_span map, sq_span text, bool longest) {
  const sq_span all = replacements_of(map);
  sq_character_rule rule = {0};
  size_t base = offset_to_base(unit_at(map, 0));
  for (size_t at = 0; at < text.size && at < MAX_RULE_BYTES && text.data[at] && (longest || !rule.size); at++) {
    const size_t child = base ^ (uint8_t)text.data[at];
    const uint32_t unit = unit_at(map, child);
    if (!has_label(unit, text.data[at])) break;
    base = child ^ offset_to_base(unit);
    if (!has_leaf(unit) || !sq_is_boundary(text, at + 1)) continue;
    const size_t start = unit_at(map, base) & ~LEAF;
    if (start < all.size && sq_is_boundary(all, start))
      rule = (sq_character_rule){at + 1, sq_span_of(all.data + start)};
  }
  return rule;
}
