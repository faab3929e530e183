// The components of tokenizer.json, as a table for each stage from a type's name to the steps that it stands for.
#include "models/tokenizer/json_parts.h"

#include <string.h>

typedef struct {
  const char *type;
  void (*read)(sq_part *part); // NULL for one that changes neither ids nor text
} component;

static void refuse(sq_part *part, const char *what) {
  sq_part_note(part, sq_fail(SQUALL_UNSUPPORTED, "%s is not supported", what));
}

// {"String": "..."} or {"Regex": "..."}
static sq_span read_pattern(sq_part *part, bool *literal) {
  const json_t *pattern = json_object_get(part->json, "pattern");
  *literal = json_object_get(pattern, "String") != NULL;
  const sq_span source = sq_json_span(json_object_get(pattern, *literal ? "String" : "Regex"));
  if (!source.data) sq_part_note(part, sq_fail(SQUALL_BAD_FILE, "pattern has no String or Regex"));
  return source;
}

// Text that a step puts in wherever it applies, which must be short for the result to stay in proportion.
static sq_span read_insert(sq_part *part, const char *key) {
  enum { MAX_BYTES = 64 };
  const sq_span text = sq_part_text(part, key, NULL);
  if (text.size > MAX_BYTES) sq_part_note(part, sq_fail(SQUALL_UNSUPPORTED, "%s has over %d bytes", key, MAX_BYTES));
  return text;
}

static void normalize(sq_part *part, sq_normalizer_step step) {
  if (!part->status) part->status = sq_normalizer_add(&part->tokenizer->normalizer, step);
}

static void nfc(sq_part *part) { normalize(part, (sq_normalizer_step){SQ_NFC}); }
static void nfd(sq_part *part) { normalize(part, (sq_normalizer_step){SQ_NFD}); }
static void nfkc(sq_part *part) { normalize(part, (sq_normalizer_step){SQ_NFKC}); }
static void nfkd(sq_part *part) { normalize(part, (sq_normalizer_step){SQ_NFKD}); }
static void lowercase(sq_part *part) { normalize(part, (sq_normalizer_step){SQ_LOWERCASE}); }
static void prepend(sq_part *part) { normalize(part, (sq_normalizer_step){SQ_PREPEND, read_insert(part, "prepend")}); }

static void replace_matches(sq_part *part, const char *pattern, const char *content) {
  normalize(part, (sq_normalizer_step){SQ_REPLACE, sq_span_of(content), sq_span_of(pattern)});
}

static void strip_accents(sq_part *part) { replace_matches(part, "\\p{M}", ""); }

static void strip(sq_part *part) {
  if (sq_part_flag(part, "strip_left", true)) replace_matches(part, "\\A\\s+", "");
  if (sq_part_flag(part, "strip_right", true)) replace_matches(part, "(?<!\\s)\\s++\\z", "");
}

static void nmt(sq_part *part) {
  replace_matches(part, "[\\x{1}-\\x{8}\\x{b}\\x{e}-\\x{1f}\\x{7f}\\x{8f}\\x{9f}]", "");
  replace_matches(part, "[\\t\\n\\f\\r\\x{1680}\\x{200b}-\\x{200f}\\x{2028}\\x{2029}\\x{2581}\\x{feff}\\x{fffd}]", " ");
}

// The bytes of a field in base 64. They live as long as the tokenizer.
static sq_span read_base64(sq_part *part, const char *key) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const sq_span text = sq_part_text(part, key, NULL);
  char *bytes = SQ_NEW(&part->tokenizer->arena, char, text.size + 1);
  if (!bytes) sq_part_note(part, sq_out_of_memory());
  size_t size = 0;
  uint32_t bits = 0;
  for (size_t i = 0; !part->status && bytes && i < text.size && text.data[i] != '='; i++) {
    const char *digit = memchr(digits, text.data[i], sizeof digits - 1);
    if (!digit) part->status = sq_fail(SQUALL_BAD_FILE, "%s is not in base 64", key);
    bits = bits << 6 | (uint32_t)(digit ? digit - digits : 0);
    if (i % 4) bytes[size++] = (char)(bits >> (6 - 2 * (i % 4)));
  }
  return (sq_span){bytes, size};
}

static void precompiled(sq_part *part) {
  const sq_span map = read_base64(part, "precompiled_charsmap");
  if (map.size) normalize(part, (sq_normalizer_step){SQ_MAP_GRAPHEMES, map});
}

static void replace(sq_part *part) {
  sq_normalizer_step step = {SQ_REPLACE, read_insert(part, "content")};
  step.source = read_pattern(part, &step.literal);
  normalize(part, step);
}

static void bert_normalizer(sq_part *part) {
  const bool lower = sq_part_flag(part, "lowercase", true);
  const sq_bert_options options = {sq_part_flag(part, "clean_text", true),
                                   sq_part_flag(part, "handle_chinese_chars", true),
                                   sq_part_flag(part, "strip_accents", lower), lower};
  sq_part_note(part, sq_normalizer_add_bert(&part->tokenizer->normalizer, options));
}

static const component normalizers[] = {
    {"NFC", nfc},
    {"NFD", nfd},
    {"NFKC", nfkc},
    {"NFKD", nfkd},
    {"Lowercase", lowercase},
    {"Prepend", prepend},
    {"Replace", replace},
    {"StripAccents", strip_accents},
    {"Strip", strip},
    {"Nmt", nmt},
    {"Precompiled", precompiled},
    {"BertNormalizer", bert_normalizer},
    {0},
};

static void pre_tokenize(sq_part *part, sq_splitter_step step) {
  if (!part->status) part->status = sq_splitter_add(&part->tokenizer->splitter, step);
}

static void cut_at(sq_part *part, const char *pattern, sq_split_behavior behavior) {
  pre_tokenize(part, (sq_splitter_step){SQ_SPLIT, sq_span_of(pattern), behavior});
}

static sq_split_behavior read_behavior(sq_part *part) {
  static const char *const names[] = {[SQ_ISOLATED] = "Isolated",
                                      [SQ_REMOVED] = "Removed",
                                      [SQ_MERGED_WITH_PREVIOUS] = "MergedWithPrevious",
                                      [SQ_MERGED_WITH_NEXT] = "MergedWithNext",
                                      [SQ_CONTIGUOUS] = "Contiguous",
                                      NULL};
  return (sq_split_behavior)sq_part_choice(part, "behavior", names);
}

static void split(sq_part *part) {
  sq_splitter_step step = {SQ_SPLIT, .behavior = read_behavior(part), .invert = sq_part_flag(part, "invert", false)};
  step.source = read_pattern(part, &step.literal);
  pre_tokenize(part, step);
}

static void digits(sq_part *part) {
  cut_at(part, "\\p{N}", sq_part_flag(part, "individual_digits", false) ? SQ_ISOLATED : SQ_CONTIGUOUS);
}

static void punctuation(sq_part *part) { cut_at(part, SQ_PUNCTUATION_PATTERN, read_behavior(part)); }
static void whitespace_split(sq_part *part) { cut_at(part, "\\s+", SQ_REMOVED); }

static void whitespace(sq_part *part) {
  whitespace_split(part);
  cut_at(part, "[\\w\\x{200c}\\x{200d}]+", SQ_ISOLATED);
}

static void bert_pre_tokenizer(sq_part *part) { sq_part_note(part, sq_splitter_add_bert(&part->tokenizer->splitter)); }

static void byte_level(sq_part *part) {
  if (sq_part_flag(part, "add_prefix_space", true))
    pre_tokenize(part, (sq_splitter_step){SQ_PREFIX, .content = sq_span_of(" ")});
  if (sq_part_flag(part, "use_regex", true)) cut_at(part, SQ_GPT2_PATTERN, SQ_ISOLATED);
  pre_tokenize(part, (sq_splitter_step){SQ_SPELL_BYTES});
}

typedef enum { ALWAYS, FIRST, NEVER } prepend_scheme;

static prepend_scheme read_prepend_scheme(sq_part *part) {
  static const char *const names[] = {[ALWAYS] = "always", [FIRST] = "first", [NEVER] = "never", NULL};
  return sq_part_flag(part, "add_prefix_space", true) ? (prepend_scheme)sq_part_choice(part, "prepend_scheme", names)
                                                      : NEVER;
}

static void metaspace(sq_part *part) {
  const sq_span sign = read_insert(part, "replacement");
  const prepend_scheme scheme = read_prepend_scheme(part);
  pre_tokenize(part, (sq_splitter_step){SQ_SIGN_SPACES, .content = sign});
  if (scheme != NEVER)
    pre_tokenize(part, (sq_splitter_step){scheme == FIRST ? SQ_PREFIX_FIRST : SQ_PREFIX, .content = sign});
  if (sq_part_flag(part, "split", true))
    pre_tokenize(part, (sq_splitter_step){SQ_SPLIT, sign, SQ_MERGED_WITH_NEXT, .literal = true});
}

static const component pre_tokenizers[] = {
    {"ByteLevel", byte_level},
    {"Metaspace", metaspace},
    {"Split", split},
    {"Digits", digits},
    {"Punctuation", punctuation},
    {"Whitespace", whitespace},
    {"WhitespaceSplit", whitespace_split},
    {"BertPreTokenizer", bert_pre_tokenizer},
    {0},
};

static void add_to_frame(sq_part *part, sq_token_list *side, const json_t *id) {
  if (!json_is_integer(id) || !sq_vocabulary_spelling(&part->tokenizer->vocabulary, json_integer_value(id)).data)
    sq_part_note(part, sq_fail(SQUALL_BAD_FILE, "it adds a token that is not in the vocabulary"));
  else
    sq_part_note(part, sq_token_list_append(part->tokenizer, side, (squall_token)json_integer_value(id)));
}

static void start_frame(sq_part *part) {
  if (part->tokenizer->before.count || part->tokenizer->after.count)
    refuse(part, "a second processor that adds tokens");
}

// A template is a list of {"SpecialToken": {"id": NAME}} and {"Sequence": ...}. The tokens before its first text, and
// after it, go to the two `sides`, where those are not NULL. Returns the number of texts.
static size_t read_template(sq_part *part, const char *key, sq_token_list *const sides[2]) {
  const json_t *items = json_object_get(part->json, key), *named = json_object_get(part->json, "special_tokens");
  size_t sequences = 0;
  for (size_t i = 0; i < json_array_size(items); i++) {
    const json_t *item = json_array_get(items, i), *sequence = json_object_get(item, "Sequence");
    if (sequence && ++sequences == 2)
      part->tokenizer->marks_second = json_integer_value(json_object_get(sequence, "type_id")) != 0;
    if (sequence || sequences > 1 || !sides[sequences]) continue;
    const char *name = json_string_value(json_object_get(json_object_get(item, "SpecialToken"), "id"));
    const json_t *ids = json_object_get(json_object_get(named, name), "ids");
    if (!json_is_array(ids))
      sq_part_note(part, sq_fail(SQUALL_BAD_FILE, "item %zu of %s is not in special_tokens", i, key));
    for (size_t j = 0; j < json_array_size(ids); j++) add_to_frame(part, sides[sequences], json_array_get(ids, j));
  }
  return sequences;
}

static void template_processing(sq_part *part) {
  sq_tokenizer *t = part->tokenizer;
  start_frame(part);
  if (read_template(part, "single", (sq_token_list *[]){&t->before, &t->after}) != 1)
    refuse(part, "a template that does not hold the text exactly once");
  t->has_pair = read_template(part, "pair", (sq_token_list *[]){NULL, &t->between}) > 0;
}

// "cls" and "sep" are each [spelling, id].
static void bert_processing(sq_part *part) {
  start_frame(part);
  add_to_frame(part, &part->tokenizer->before, json_array_get(json_object_get(part->json, "cls"), 1));
  add_to_frame(part, &part->tokenizer->after, json_array_get(json_object_get(part->json, "sep"), 1));
}

static const component post_processors[] = {
    {"ByteLevel", NULL}, // it moves only offsets
    {"TemplateProcessing", template_processing},
    {"BertProcessing", bert_processing},
    {"RobertaProcessing", bert_processing},
    {0},
};

static void decode_byte_level(sq_part *part) { part->tokenizer->decoder.byte_level = true; }
static void decode_byte_fallback(sq_part *part) { part->tokenizer->decoder.byte_fallback = true; }

static void decode_metaspace(sq_part *part) {
  part->tokenizer->decoder.space_sign = read_insert(part, "replacement");
  part->tokenizer->decoder.strip_space = read_prepend_scheme(part) != NEVER;
}

static void decode_replace(sq_part *part) {
  sq_span *sign = &part->tokenizer->decoder.space_sign;
  if (sign->size) refuse(part, "a second replacement");
  bool literal;
  *sign = read_pattern(part, &literal);
  if (!literal || !sq_span_is(sq_part_text(part, "content", NULL), " "))
    refuse(part, "anything but a string that becomes a space");
  sq_part_note(part, sq_tokenizer_keep(part->tokenizer, sign));
}

static void decode_strip(sq_part *part) {
  const int64_t start = sq_part_number(part, "start", 0);
  if (!sq_span_is(sq_part_text(part, "content", NULL), " ") || start < 0 || start > 1 ||
      sq_part_number(part, "stop", 0))
    refuse(part, "anything but one space at the start");
  part->tokenizer->decoder.strip_space |= start == 1;
}

static void decode_wordpiece(sq_part *part) {
  part->tokenizer->decoder.glue_prefix = sq_part_text(part, "prefix", "##");
  part->tokenizer->decoder.tidy = sq_part_flag(part, "cleanup", true);
  part->tokenizer->decoder.strip_space = true;
}

static const component decoders[] = {
    {"ByteLevel", decode_byte_level},
    {"ByteFallback", decode_byte_fallback},
    {"Metaspace", decode_metaspace},
    {"Replace", decode_replace},
    {"Strip", decode_strip},
    {"WordPiece", decode_wordpiece},
    {"Fuse", NULL},
    {0},
};

typedef struct {
  const char *key, *sequence_key;
  const component *components;
} stage;

static const stage stages[] = {
    {"normalizer", "normalizers", normalizers},
    {"pre_tokenizer", "pretokenizers", pre_tokenizers},
    {"post_processor", "processors", post_processors},
    {"decoder", "decoders", decoders},
};

static squall_status *read_component(sq_tokenizer *tokenizer, const stage *in, const json_t *json) {
  const sq_span type = sq_json_span(json_object_get(json, "type"));
  if (!type.data) return sq_fail(SQUALL_BAD_FILE, "a %s has no type", in->key);
  if (sq_span_is(type, "Sequence")) {
    const json_t *items = json_object_get(json, in->sequence_key);
    if (!json_is_array(items))
      return sq_fail(SQUALL_BAD_FILE, "%s Sequence has no list of %s", in->key, in->sequence_key);
    for (size_t i = 0; i < json_array_size(items); i++) SQ_TRY(read_component(tokenizer, in, json_array_get(items, i)));
    return NULL;
  }
  for (const component *row = in->components; row->type; row++) {
    if (!sq_span_is(type, row->type)) continue;
    sq_part part = {tokenizer, json};
    if (row->read) row->read(&part);
    return sq_annotate(part.status, "%s %s", in->key, row->type);
  }
  return sq_fail(SQUALL_UNSUPPORTED, "%s %.*s is not supported", in->key, SQ_EXCERPT(type));
}

// With no decoder, a spelling is read back as the pre-tokenizer wrote it.
static void undo_splitter(sq_tokenizer *tokenizer) {
  sq_decoder *decoder = &tokenizer->decoder;
  decoder->byte_fallback = true;
  for (size_t i = 0; i < tokenizer->splitter.count; i++) {
    const sq_splitter_step *step = &tokenizer->splitter.steps[i];
    decoder->byte_level |= step->kind == SQ_SPELL_BYTES;
    decoder->strip_space |= step->kind == SQ_PREFIX || step->kind == SQ_PREFIX_FIRST;
    if (step->kind == SQ_SIGN_SPACES) decoder->space_sign = step->content;
  }
}

squall_status *sq_read_json_stages(sq_tokenizer *tokenizer, const json_t *file) {
  for (size_t i = 0; i < SQ_COUNT(stages); i++) {
    const json_t *json = json_object_get(file, stages[i].key);
    if (json && !json_is_null(json)) SQ_TRY(read_component(tokenizer, &stages[i], json));
  }
  if (!json_is_object(json_object_get(file, "decoder"))) undo_splitter(tokenizer);
  return NULL;
}
