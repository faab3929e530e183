// Loads a tokenizer from GGUF's tokenizer.* keys. Spellings stay in the mapped file.
#include "base/utf8.h"
#include "models/tokenizer/alphabet.h"
#include "models/tokenizer/gguf_pre.h"
#include "models/tokenizer/pipeline.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define KEY(name) "tokenizer.ggml." name

// The special tokens that keys name. The first four are the tokenizer's roles.
enum { SEPARATOR = SQ_TOKEN_ROLE_COUNT, CLASSIFIER, END_OF_TURN, END_OF_MESSAGE, SPECIAL_COUNT };
static const char *const special_keys[SPECIAL_COUNT] = {
    [SQ_TOKEN_BOS] = KEY("bos_token_id"),     [SQ_TOKEN_EOS] = KEY("eos_token_id"),
    [SQ_TOKEN_UNK] = KEY("unknown_token_id"), [SQ_TOKEN_PAD] = KEY("padding_token_id"),
    [SEPARATOR] = KEY("seperator_token_id"),  [CLASSIFIER] = KEY("cls_token_id"), // the format's own misspelling
    [END_OF_TURN] = KEY("eot_token_id"),      [END_OF_MESSAGE] = KEY("eom_token_id"),
};

typedef struct {
  sq_tokenizer *tokenizer;
  const sq_metadata *metadata;
  const sq_warner *warner;
  squall_token specials[SPECIAL_COUNT];
  bool add_bos, add_eos, add_separator; // a kind's defaults, until the file's keys are read
} loading;

// An array with one value for each token. NULL if it is absent.
static squall_status *per_token(const loading *l, const char *key, sq_meta_kind kind, size_t count,
                                const sq_meta **array) {
  *array = NULL;
  SQ_TRY(sq_metadata_array(l->metadata, key, kind, array));
  if (*array && (*array)->count < count)
    return sq_fail(SQUALL_BAD_FILE, "%s has %zu values for %zu tokens", key, (*array)->count, count);
  return NULL;
}

static squall_status *required_strings(const loading *l, const char *key, const sq_meta **array) {
  *array = NULL;
  SQ_TRY(sq_metadata_array(l->metadata, key, SQ_META_STRING, array));
  return *array ? NULL : sq_fail(SQUALL_BAD_FILE, "%s is missing", key);
}

static squall_status *unescape(sq_tokenizer *tokenizer, sq_span *spelling) {
  char *bytes = SQ_NEW(&tokenizer->arena, char, spelling->size + 1);
  if (!bytes) return sq_out_of_memory();
  *spelling = (sq_span){bytes, sq_unescape(*spelling, bytes)};
  return NULL;
}

static squall_status *read_vocabulary(loading *l, bool escaped) {
  // By GGUF's number: undefined, normal, unknown, control, user-defined, unused, byte.
  static const sq_token_kind kinds[] = {SQ_TOKEN_PIECE, SQ_TOKEN_PIECE,  SQ_TOKEN_CONTROL, SQ_TOKEN_CONTROL,
                                        SQ_TOKEN_ADDED, SQ_TOKEN_UNUSED, SQ_TOKEN_PIECE};
  const sq_meta *tokens, *types;
  SQ_TRY(required_strings(l, KEY("tokens"), &tokens));
  SQ_TRY(per_token(l, KEY("token_type"), SQ_META_INTEGER, tokens->count, &types));
  for (size_t id = 0; id < tokens->count; id++) {
    const int64_t type = types ? types->integers[id] : 0;
    if (type < 0 || type >= (int64_t)SQ_COUNT(kinds))
      return sq_fail(SQUALL_BAD_FILE, "token %zu has the unknown type %" PRId64, id, type);
    sq_span spelling = tokens->strings[id];
    if (escaped) SQ_TRY(unescape(l->tokenizer, &spelling));
    SQ_TRY(sq_vocabulary_set(&l->tokenizer->vocabulary, (int64_t)id, spelling, kinds[type]));
  }
  return sq_vocabulary_index(&l->tokenizer->vocabulary);
}

static squall_token find(const loading *l, const char *spelling) {
  return sq_vocabulary_find(&l->tokenizer->vocabulary, sq_span_of(spelling));
}

// `usual` has the spelling of each special token that a file may leave unnamed.
static squall_status *read_specials(loading *l, const char *const usual[SPECIAL_COUNT]) {
  sq_vocabulary *vocabulary = &l->tokenizer->vocabulary;
  const bool typed = sq_metadata_find(l->metadata, KEY("token_type")) != NULL;
  for (size_t i = 0; i < SPECIAL_COUNT; i++) {
    int64_t id = usual[i] ? find(l, usual[i]) : SQ_NO_TOKEN;
    SQ_TRY(sq_metadata_integer(l->metadata, special_keys[i], &id));
    const sq_span spelling = sq_vocabulary_spelling(vocabulary, id);
    // Writers say "none" with -1, signed or not, and some pad with a spare row of the embedding.
    if (!spelling.data && id != -1 && id != UINT32_MAX && i != SQ_TOKEN_PAD)
      return sq_fail(SQUALL_BAD_FILE, "%s is %" PRId64 ", but there are %zu tokens", special_keys[i], id,
                     vocabulary->count);
    l->specials[i] = spelling.data ? (squall_token)id : SQ_NO_TOKEN;
    if (spelling.data && (!typed || (i != SQ_TOKEN_PAD && vocabulary->entries[id].kind == SQ_TOKEN_ADDED)))
      vocabulary->entries[id].kind = SQ_TOKEN_CONTROL;
    if (i < SQ_TOKEN_ROLE_COUNT) l->tokenizer->spellings[i] = spelling;
  }
  return NULL;
}

// GGUF keeps one end token of a model's list, so the rest are known by their spellings, and are control tokens.
static squall_status *read_ends(loading *l) {
  static const struct {
    sq_token_kind least; // it counts if the file gives it this kind or a later one
    const char *spellings[12];
  } conventional[] = {
      // Old converters typed these as text.
      {SQ_TOKEN_UNUSED,
       {"<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|endoftext|>", "<|end|>", "<|end_of_text|>", "<end_of_turn>",
        "<｜end▁of▁sentence｜>"}},
      {SQ_TOKEN_ADDED,
       {"<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "<EOT>", "▁<EOT>", "[EOT]", "[EOS]", "<eos>", "<turn|>",
        "<|tool_response>", "<end_of_utterance>"}},
      {SQ_TOKEN_CONTROL, {"</s>"}}, // Gemma adds it as a tag of HTML
  };
  sq_tokenizer *tokenizer = l->tokenizer;
  sq_token_entry *entries = tokenizer->vocabulary.entries;
  // In gpt-oss and Solar Open, "<|end|>" closes one message of an answer that goes on.
  const bool has_channels = find(l, "<|return|>") != SQ_NO_TOKEN || find(l, "<|flush|>") != SQ_NO_TOKEN;
  const squall_token goes_on = has_channels ? find(l, "<|end|>") : SQ_NO_TOKEN;
  for (size_t row = 0; row < SQ_COUNT(conventional); row++) {
    for (size_t i = 0; i < SQ_COUNT(conventional[row].spellings) && conventional[row].spellings[i]; i++) {
      const squall_token id = find(l, conventional[row].spellings[i]);
      if (id == SQ_NO_TOKEN || entries[id].kind < conventional[row].least) continue;
      entries[id].kind = SQ_TOKEN_CONTROL;
      if (id != goes_on) SQ_TRY(sq_token_list_append(tokenizer, &tokenizer->ends, id));
    }
  }
  SQ_TRY(sq_token_list_append(tokenizer, &tokenizer->ends, l->specials[SQ_TOKEN_EOS]));
  SQ_TRY(sq_token_list_append(tokenizer, &tokenizer->ends, l->specials[END_OF_TURN]));
  return sq_token_list_append(tokenizer, &tokenizer->ends, l->specials[END_OF_MESSAGE]);
}

static bool mentions(const loading *l, const char *key, const char *word) {
  const sq_meta *value = sq_metadata_find(l->metadata, key);
  if (!value || value->kind != SQ_META_STRING || value->is_array) return false;
  char text[128];
  snprintf(text, sizeof text, "%.*s", SQ_EXCERPT(value->strings[0]));
  return strcasestr(text, word) != NULL;
}

// GGUF does not say which tokens swallow white space. Most of Phi-3's do, and its prompts depend on that. So does the
// mask of RoBERTa's descendants.
static squall_status *read_added(loading *l) {
  sq_tokenizer *tokenizer = l->tokenizer;
  const bool phi3 = mentions(l, "general.name", "phi-3") || mentions(l, "general.name", "phi3");
  const bool greedy_mask =
      mentions(l, KEY("model"), "t5") || mentions(l, KEY("pre"), "jina-v2") || mentions(l, KEY("pre"), "modern-bert");
  for (squall_token id = 0; (size_t)id < tokenizer->vocabulary.count; id++) {
    const sq_token_kind kind = tokenizer->vocabulary.entries[id].kind;
    const sq_span spelling = sq_vocabulary_spelling(&tokenizer->vocabulary, id);
    if ((kind != SQ_TOKEN_ADDED && kind != SQ_TOKEN_CONTROL) || !spelling.size) continue;
    SQ_TRY(sq_annotate(sq_utf8_check_file(spelling), "token %d", id));
    sq_added_token token = {spelling, id, .control = kind == SQ_TOKEN_CONTROL};
    token.lstrip = greedy_mask && (sq_span_is(spelling, "<mask>") || sq_span_is(spelling, "[MASK]"));
    token.rstrip = phi3 && !sq_span_is(spelling, "<unk>") && !sq_span_is(spelling, "<s>") &&
                   !sq_span_is(spelling, "<|endoftext|>");
    SQ_TRY(sq_added_append(&tokenizer->added, &tokenizer->arena, token));
  }
  return NULL;
}

static squall_status *sign_spaces(sq_tokenizer *tokenizer) {
  const sq_span sign = sq_span_of(SQ_SPACE_SIGN);
  tokenizer->decoder.space_sign = sign;
  tokenizer->decoder.byte_fallback = true;
  return sq_splitter_add(&tokenizer->splitter, (sq_splitter_step){SQ_SIGN_SPACES, .content = sign});
}

// All zero if the file has none.
static squall_status *read_scores(loading *l, const double **scores) {
  const size_t count = l->tokenizer->vocabulary.count;
  const sq_meta *array;
  SQ_TRY(per_token(l, KEY("scores"), SQ_META_REAL, count, &array));
  *scores = array ? array->reals : SQ_NEW(&l->tokenizer->arena, double, count);
  if (!*scores) return sq_out_of_memory();
  for (size_t id = 0; id < count; id++)
    if (isnan((*scores)[id])) return sq_fail(SQUALL_BAD_FILE, "the score of token %zu is not a number", id);
  return NULL;
}

static squall_status *read_character_map(loading *l) {
  const sq_meta *array = NULL;
  SQ_TRY(sq_metadata_array(l->metadata, KEY("precompiled_charsmap"), SQ_META_INTEGER, &array));
  if (!array || !array->count) return NULL;
  char *map = SQ_NEW(&l->tokenizer->arena, char, array->count);
  if (!map) return sq_out_of_memory();
  for (size_t i = 0; i < array->count; i++) map[i] = (char)array->integers[i];
  return sq_normalizer_add(&l->tokenizer->normalizer, (sq_normalizer_step){SQ_MAP_LONGEST, {map, array->count}});
}

// What SentencePiece does to a text before either of its word models sees it.
static squall_status *read_sentencepiece_stages(loading *l) {
  sq_normalizer *normalizer = &l->tokenizer->normalizer;
  const sq_span space = sq_span_of(" ");
  bool add_space = true, remove_spaces = false;
  SQ_TRY(sq_metadata_bool(l->metadata, KEY("add_space_prefix"), &add_space));
  SQ_TRY(sq_metadata_bool(l->metadata, KEY("remove_extra_whitespaces"), &remove_spaces));
  SQ_TRY(read_character_map(l));
  if (remove_spaces) {
    SQ_TRY(sq_normalizer_add(normalizer, (sq_normalizer_step){SQ_REPLACE, space, sq_span_of(" {2,}")}));
    SQ_TRY(sq_normalizer_add(normalizer, (sq_normalizer_step){SQ_REPLACE, sq_span_of(""), sq_span_of("\\A | \\z")}));
  }
  if (add_space) SQ_TRY(sq_normalizer_add(normalizer, (sq_normalizer_step){SQ_PREPEND, space}));
  l->tokenizer->decoder.strip_space = add_space;
  return sign_spaces(l->tokenizer);
}

static squall_status *read_llama(loading *l) {
  sq_tokenizer *tokenizer = l->tokenizer;
  sq_bpe_options options = {.byte_fallback = true, .unknown = l->specials[SQ_TOKEN_UNK]};
  SQ_TRY(read_sentencepiece_stages(l));
  SQ_TRY(read_scores(l, &options.scores));
  l->add_bos = true;
  return sq_bpe_create(&tokenizer->arena, &tokenizer->vocabulary, options, &tokenizer->word_model);
}

static squall_status *read_t5(loading *l) {
  sq_tokenizer *tokenizer = l->tokenizer;
  sq_unigram_options options = {.byte_fallback = true, .unknown = l->specials[SQ_TOKEN_UNK]};
  SQ_TRY(read_sentencepiece_stages(l));
  SQ_TRY(read_scores(l, &options.scores));
  l->add_eos = true;
  return sq_unigram_create(&tokenizer->arena, &tokenizer->vocabulary, options, &tokenizer->word_model);
}

static squall_status *read_plamo2(loading *l) {
  sq_tokenizer *tokenizer = l->tokenizer;
  const double *scores;
  SQ_TRY(read_scores(l, &scores));
  tokenizer->decoder.byte_fallback = true;
  return sq_plamo_create(&tokenizer->arena, &tokenizer->vocabulary, scores, &tokenizer->word_model);
}

static squall_status *read_rwkv(loading *l) {
  return sq_rwkv_create(&l->tokenizer->arena, &l->tokenizer->vocabulary, &l->tokenizer->word_model);
}

static squall_status *read_merges(loading *l, sq_span pre_name) {
  sq_tokenizer *tokenizer = l->tokenizer;
  const sq_gguf_pre *pre = sq_gguf_pre_find(pre_name);
  if (!pre)
    return sq_fail(SQUALL_UNSUPPORTED,
                   "%s is \"%.*s\", an unknown pre-tokenizer; choose one that cuts alike, as in --pre-tokenizer qwen2",
                   KEY("pre"), SQ_EXCERPT(pre_name));
  for (size_t i = 0; i < SQ_COUNT(pre->patterns) && pre->patterns[i]; i++)
    SQ_TRY(sq_splitter_add(&tokenizer->splitter, (sq_splitter_step){SQ_SPLIT, sq_span_of(pre->patterns[i])}));
  tokenizer->decoder.byte_level = !pre->signs_spaces;
  SQ_TRY(pre->signs_spaces ? sign_spaces(tokenizer)
                           : sq_splitter_add(&tokenizer->splitter, (sq_splitter_step){SQ_SPELL_BYTES}));
  l->add_bos = pre->add_bos;
  l->add_separator = pre->add_separator;

  const sq_meta *merges;
  SQ_TRY(required_strings(l, KEY("merges"), &merges));
  const sq_bpe_options options = {.merge_count = merges->count,
                                  .ignore_merges = pre->ignore_merges,
                                  .byte_fallback = pre->signs_spaces,
                                  .unknown = SQ_NO_TOKEN};
  squall_status *status = sq_bpe_create(&tokenizer->arena, &tokenizer->vocabulary, options, &tokenizer->word_model);
  sq_text scratch = {0};
  for (size_t i = 0; i < merges->count && !status; i++)
    status = sq_bpe_add_spaced_merge(tokenizer->word_model, merges->strings[i], &scratch);
  sq_text_free(&scratch);
  return status;
}

static squall_status *read_gpt2(loading *l) {
  sq_span name = {0};
  SQ_TRY(sq_metadata_string(l->metadata, KEY("pre"), &name));
  if (!name.size)
    sq_warn(l->warner,
            "%s is missing, so text may be cut into the wrong tokens; give --pre-tokenizer NAME, or convert the model "
            "again",
            KEY("pre"));
  return read_merges(l, name.size ? name : sq_span_of("default"));
}

static squall_status *read_gemma4(loading *l) { return read_merges(l, sq_span_of("gemma4")); }

// Converters mark a word's first piece with the space sign, in place of "##" on the others.
static squall_status *read_bert(loading *l) {
  enum { MAX_WORD_CHARACTERS = 100 };
  sq_tokenizer *tokenizer = l->tokenizer;
  SQ_TRY(sq_normalizer_add_bert(&tokenizer->normalizer, (sq_bert_options){true, true, true, true}));
  SQ_TRY(sq_splitter_add_bert(&tokenizer->splitter));
  tokenizer->decoder = (sq_decoder){.space_sign = sq_span_of(SQ_SPACE_SIGN), .strip_space = true};
  if (l->specials[CLASSIFIER] != SQ_NO_TOKEN) l->specials[SQ_TOKEN_BOS] = l->specials[CLASSIFIER];
  l->add_bos = l->add_separator = true;
  const sq_wordpiece_options options = {sq_span_of(SQ_SPACE_SIGN), {0}, MAX_WORD_CHARACTERS, l->specials[SQ_TOKEN_UNK]};
  return sq_wordpiece_create(&tokenizer->arena, &tokenizer->vocabulary, options, &tokenizer->word_model);
}

// The values of tokenizer.ggml.model.
static const struct {
  const char *name;
  squall_status *(*read)(loading *l);
  const char *usual_specials[SPECIAL_COUNT];
  bool escaped; // spellings are written as Python writes bytes
} models[] = {
    {"llama", read_llama, {[SQ_TOKEN_BOS] = "<s>", [SQ_TOKEN_EOS] = "</s>", [SQ_TOKEN_UNK] = "<unk>"}},
    {"gpt2", read_gpt2},
    {"gemma4", read_gemma4},
    {"bert", read_bert, {[SQ_TOKEN_UNK] = "[UNK]", [SEPARATOR] = "[SEP]", [CLASSIFIER] = "[CLS]"}},
    {"t5", read_t5, {[SQ_TOKEN_EOS] = "</s>", [SQ_TOKEN_UNK] = "<unk>", [SQ_TOKEN_PAD] = "<pad>"}},
    {"plamo2", read_plamo2, {"<|plamo:bos|>", "<|plamo:eos|>", "<|plamo:unk|>", "<|plamo:pad|>"}},
    {"rwkv", read_rwkv, .escaped = true},
};

static squall_status *read_frame(loading *l) {
  sq_tokenizer *tokenizer = l->tokenizer;
  SQ_TRY(sq_metadata_bool(l->metadata, KEY("add_bos_token"), &l->add_bos));
  SQ_TRY(sq_metadata_bool(l->metadata, KEY("add_eos_token"), &l->add_eos));
  if (l->add_separator) SQ_TRY(sq_metadata_bool(l->metadata, KEY("add_sep_token"), &l->add_separator));
  if (l->add_bos) SQ_TRY(sq_token_list_append(tokenizer, &tokenizer->before, l->specials[SQ_TOKEN_BOS]));
  if (l->add_separator) SQ_TRY(sq_token_list_append(tokenizer, &tokenizer->after, l->specials[SEPARATOR]));
  if (!l->add_eos || tokenizer->after.count) return NULL;
  return sq_token_list_append(tokenizer, &tokenizer->after, l->specials[SQ_TOKEN_EOS]);
}

// The default is tokenizer.chat_template, and each other is tokenizer.chat_template.NAME.
static squall_status *read_templates(loading *l) {
  static const char prefix[] = "tokenizer.chat_template";
  for (size_t i = 0; i < l->metadata->count; i++) {
    const char *key = l->metadata->entries[i].key;
    if (strncmp(key, prefix, strlen(prefix)) != 0) continue;
    const char *rest = key + strlen(prefix);
    if (*rest && *rest != '.') continue;
    sq_span source = {0};
    SQ_TRY(sq_metadata_string(l->metadata, key, &source));
    SQ_TRY(sq_tokenizer_add_template(l->tokenizer, sq_span_of(*rest ? rest + 1 : "default"), source));
  }
  return NULL;
}

squall_status *sq_tokenizer_read_gguf(sq_tokenizer *tokenizer, const sq_metadata *metadata, const sq_warner *warner) {
  sq_span name = sq_span_of("none");
  SQ_TRY(sq_metadata_string(metadata, KEY("model"), &name));
  if (sq_span_is(name, "none") || sq_span_is(name, "no_vocab"))
    return sq_fail(SQUALL_NOT_FOUND,
                   "the file has no tokenizer (%s); a projector or an adapter uses that of its language model",
                   KEY("model"));
  size_t row = 0;
  while (row < SQ_COUNT(models) && !sq_span_is(name, models[row].name)) row++;
  if (row == SQ_COUNT(models))
    return sq_fail(SQUALL_UNSUPPORTED, "%s is \"%.*s\", which is not supported", KEY("model"), SQ_EXCERPT(name));

  loading l = {tokenizer, metadata, warner};
  SQ_TRY(read_vocabulary(&l, models[row].escaped));
  SQ_TRY(read_specials(&l, models[row].usual_specials));
  SQ_TRY(read_ends(&l));
  SQ_TRY(read_added(&l));
  SQ_TRY(models[row].read(&l));
  SQ_TRY(read_frame(&l));
  return read_templates(&l);
}

static squall_status *unknown_pre(const char *name) {
  sq_text known = {0};
  for (size_t i = 0; sq_gguf_pre_at(i); i++) sq_text_format(&known, " %s", sq_gguf_pre_at(i)->names);
  squall_status *status = sq_text_status(&known);
  if (!status)
    status =
        sq_fail(SQUALL_INVALID_ARGUMENT, "there is no pre-tokenizer \"%.80s\"; these are known:%s", name, known.data);
  sq_text_free(&known);
  return status;
}

squall_status *sq_tokenizer_override_pre(sq_checkpoint *checkpoint, const char *name) {
  if (!name) return NULL;
  sq_span model = {0};
  SQ_TRY(sq_metadata_string(&checkpoint->metadata, KEY("model"), &model));
  if (!model.data || !sq_span_is(model, "gpt2"))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s: only a GGUF file with byte-level BPE takes a pre-tokenizer",
                   checkpoint->path);
  if (!sq_gguf_pre_find(sq_span_of(name))) return unknown_pre(name);
  sq_span *value = SQ_NEW(&checkpoint->arena, sq_span, 1);
  const char *copy = sq_arena_copy(&checkpoint->arena, name, strlen(name));
  if (!value || !copy) return sq_out_of_memory();
  *value = sq_span_of(copy);
  return sq_metadata_set(&checkpoint->metadata, &checkpoint->arena,
                         (sq_meta){KEY("pre"), SQ_META_STRING, false, 1, .strings = value});
}
