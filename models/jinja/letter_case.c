// Python's case mappings. utf8proc maps one character to one; the longer mappings follow from its case folding.
#include "models/jinja/strings.h"

#include <utf8proc.h>

enum {
  SHARP_S = 0xdf,
  CAPITAL_DOTTED_I = 0x130,
  COMBINING_DOT = 0x307,
  CAPITAL_SIGMA = 0x3a3,
  FINAL_SIGMA = 0x3c2,
  FIRST_BOXED_CAPITAL = 0x1f130,
  LONGEST_FOLDING = 3,
};

// Characters that have case in Unicode 14, though neither their category nor a mapping shows it: raised, lowered and
// boxed letters.
static const struct {
  int32_t first, last;
} other_cased[] = {{0xaa, 0xaa},       {0xba, 0xba},       {0x2b0, 0x2b8},     {0x2c0, 0x2c1},     {0x2e0, 0x2e4},
                   {0x37a, 0x37a},     {0x1d2c, 0x1dbf},   {0x2071, 0x2071},   {0x207f, 0x207f},   {0x2090, 0x209c},
                   {0x2c7c, 0x2c7d},   {0xa69c, 0xa69d},   {0xa770, 0xa770},   {0xa7f8, 0xa7f9},   {0xab5c, 0xab5f},
                   {0x10780, 0x10780}, {0x10783, 0x107ba}, {0x1f130, 0x1f149}, {0x1f150, 0x1f169}, {0x1f170, 0x1f189}};

static jinja_case case_of(int32_t code) {
  switch (utf8proc_category(code)) {
  case UTF8PROC_CATEGORY_LL: return JINJA_LOWER;
  case UTF8PROC_CATEGORY_LU: return JINJA_UPPER;
  case UTF8PROC_CATEGORY_LT: return JINJA_TITLE;
  default: break;
  }
  for (size_t i = 0; i < SQ_COUNT(other_cased) && code >= other_cased[i].first; i++)
    if (code <= other_cased[i].last) return code >= FIRST_BOXED_CAPITAL ? JINJA_UPPER : JINJA_LOWER;
  // Circled letters and Roman numerals.
  if (utf8proc_toupper(code) != code) return JINJA_LOWER;
  return utf8proc_tolower(code) != code ? JINJA_UPPER : JINJA_UNCASED;
}

// Unicode's Case_Ignorable: marks, modifiers, and the punctuation that can stand inside a word.
static bool is_ignorable(int32_t code) {
  static const int32_t punctuation[] = {'\'',   '.',    ':',    0xb7,   0x387,  0x55f,  0x5f4,  0x2018, 0x2019,
                                        0x2024, 0x2027, 0xfe13, 0xfe52, 0xfe55, 0xff07, 0xff0e, 0xff1a};
  for (size_t i = 0; i < SQ_COUNT(punctuation); i++)
    if (code == punctuation[i]) return true;
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME || category == UTF8PROC_CATEGORY_CF ||
         category == UTF8PROC_CATEGORY_LM || category == UTF8PROC_CATEGORY_SK;
}

static bool has_cased_neighbour(jinja_run *run, jinja_string string, size_t offset, jinja_sides side) {
  while (side == JINJA_LEFT ? offset > 0 : offset < string.size) {
    const jinja_character next = side == JINJA_LEFT ? sq_jinja_character_before(run, string, offset)
                                                    : sq_jinja_character_at(run, string, offset);
    if (!is_ignorable(next.code)) return case_of(next.code) != JINJA_UNCASED;
    offset = side == JINJA_LEFT ? offset - next.size : offset + next.size;
  }
  return false;
}

static void append_lower(jinja_run *run, jinja_builder *out, jinja_string string, size_t offset) {
  const jinja_character letter = sq_jinja_character_at(run, string, offset);
  const bool final_sigma = letter.code == CAPITAL_SIGMA && has_cased_neighbour(run, string, offset, JINJA_LEFT) &&
                           !has_cased_neighbour(run, string, offset + letter.size, JINJA_RIGHT);
  sq_jinja_append_character(run, out, final_sigma ? FINAL_SIGMA : utf8proc_tolower(letter.code), letter.foreign);
  if (letter.code == CAPITAL_DOTTED_I) sq_jinja_append_character(run, out, COMBINING_DOT, letter.foreign);
}

static void append_raised(jinja_run *run, jinja_builder *out, jinja_character letter, jinja_case wanted) {
  int32_t folded[LONGEST_FOLDING];
  utf8proc_ssize_t count = 1;
  if (letter.code >= SHARP_S && case_of(letter.code) != JINJA_UPPER)
    count = utf8proc_decompose_char(letter.code, folded, LONGEST_FOLDING, UTF8PROC_CASEFOLD, NULL);
  if (count <= 1) {
    const int32_t code = wanted == JINJA_UPPER ? utf8proc_toupper(letter.code) : utf8proc_totitle(letter.code);
    sq_jinja_append_character(run, out, code, letter.foreign);
    return;
  }
  if (wanted != JINJA_UPPER && folded[0] > 'z')
    sq_jinja_refuse(run, "the title case of U+%04X is not supported", (unsigned)letter.code);
  for (utf8proc_ssize_t i = 0; i < count; i++) {
    const bool raise = i == 0 || wanted == JINJA_UPPER;
    sq_jinja_append_character(run, out, raise ? utf8proc_toupper(folded[i]) : folded[i], letter.foreign);
  }
}

jinja_string sq_jinja_change_case(jinja_run *run, jinja_string string, jinja_case wanted) {
  jinja_builder out = {0};
  bool raise = wanted != JINJA_LOWER;
  for (size_t offset = 0; offset < string.size;) {
    const jinja_character letter = sq_jinja_character_at(run, string, offset);
    if (raise)
      append_raised(run, &out, letter, wanted);
    else
      append_lower(run, &out, string, offset);
    raise = wanted == JINJA_UPPER || (wanted == JINJA_TITLE && case_of(letter.code) == JINJA_UNCASED);
    offset += letter.size;
  }
  return jinja_built(&out);
}

bool sq_jinja_has_case(jinja_run *run, jinja_string string, jinja_case wanted) {
  bool seen = false;
  for (size_t offset = 0; offset < string.size;) {
    const jinja_character letter = sq_jinja_character_at(run, string, offset);
    const jinja_case found = case_of(letter.code);
    if (found != JINJA_UNCASED && found != wanted) return false;
    seen |= found == wanted;
    offset += letter.size;
  }
  return seen;
}
