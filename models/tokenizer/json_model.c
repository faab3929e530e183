// The "model" of tokenizer.json: its vocabulary and its word model.
#include "models/tokenizer/json_parts.h"
#include "models/tokenizer/json_walk.h"

static squall_status *add_piece(sq_tokenizer *tokenizer, int64_t id, const sq_text *scratch) {
  SQ_TRY(sq_text_status(scratch));
  sq_span spelling = {scratch->data, scratch->size};
  SQ_TRY(sq_tokenizer_keep(tokenizer, &spelling));
  return sq_vocabulary_set(&tokenizer->vocabulary, id, spelling, SQ_TOKEN_PIECE);
}

// {"spelling": id, ...}
static squall_status *read_ids(sq_tokenizer *tokenizer, sq_span json, sq_text *spelling) {
  sq_json_walk walk = sq_json_enter(json, '{');
  for (sq_span key, value; sq_json_next(&walk, &key, &value);) {
    int64_t id;
    spelling->size = 0;
    if (!sq_json_append_string(key, spelling) || !sq_json_whole_number(value, &id))
      return sq_fail(SQUALL_BAD_FILE, "%.*s: %.*s is not a token and its id", SQ_EXCERPT(key), SQ_EXCERPT(value));
    SQ_TRY(add_piece(tokenizer, id, spelling));
  }
  return walk.malformed ? sq_fail(SQUALL_BAD_FILE, "it is not an object of tokens and their ids") : NULL;
}

// ["spelling", score]
static bool read_scored(sq_span json, sq_span *spelling, double *score) {
  sq_json_walk pair = sq_json_enter(json, '[');
  sq_span number;
  return sq_json_next(&pair, NULL, spelling) && sq_json_next(&pair, NULL, &number) && pair.finished &&
         sq_json_real_number(number, score);
}

// A list of those, by id.
static squall_status *read_list(sq_tokenizer *tokenizer, sq_span json, sq_text *spelling) {
  sq_json_walk walk = sq_json_enter(json, '[');
  for (sq_span item, quoted; sq_json_next(&walk, NULL, &item);) {
    double score;
    spelling->size = 0;
    if (!read_scored(item, &quoted, &score) || !sq_json_append_string(quoted, spelling))
      return sq_fail(SQUALL_BAD_FILE, "%.*s is not a token and its score", SQ_EXCERPT(item));
    SQ_TRY(add_piece(tokenizer, (int64_t)tokenizer->vocabulary.count, spelling));
  }
  return walk.malformed ? sq_fail(SQUALL_BAD_FILE, "it is not a list of tokens and their scores") : NULL;
}

// SQ_NO_TOKEN if the model names none.
static squall_token read_unknown(sq_part *part) {
  const sq_span spelling = sq_part_text(part, "unk_token", "");
  if (!spelling.size) return SQ_NO_TOKEN;
  const squall_token id = sq_vocabulary_find(&part->tokenizer->vocabulary, spelling);
  // A byte-level vocabulary never needs it, and some leave it out.
  if (id == SQ_NO_TOKEN && !part->tokenizer->decoder.byte_level)
    sq_part_note(part, sq_fail(SQUALL_BAD_FILE, "unk_token \"%.*s\" is not in the vocabulary", SQ_EXCERPT(spelling)));
  return id;
}

// "left right" or ["left", "right"]
static squall_status *read_merge(sq_word_model *model, sq_span json, sq_text scratch[2]) {
  sq_text *text = &scratch[0];
  text->size = 0;
  if (sq_json_append_string(json, text)) {
    SQ_TRY(sq_text_status(text));
    return sq_bpe_add_spaced_merge(model, (sq_span){text->data, text->size}, &scratch[1]);
  }
  sq_json_walk pair = sq_json_enter(json, '[');
  sq_span half;
  bool valid = sq_json_next(&pair, NULL, &half) && sq_json_append_string(half, text);
  const size_t cut = text->size;
  valid = valid && sq_json_next(&pair, NULL, &half) && sq_json_append_string(half, text) && pair.finished;
  if (!valid) return sq_fail(SQUALL_BAD_FILE, "the merge %.*s is not two tokens", SQ_EXCERPT(json));
  SQ_TRY(sq_text_status(text));
  return sq_bpe_add_merge(model, (sq_span){text->data, text->size}, cut);
}

static void read_bpe(sq_part *part, const sq_json_model *model) {
  static const char *const no_affix[] = {"", NULL};
  sq_tokenizer *tokenizer = part->tokenizer;
  sq_part_choice(part, "continuing_subword_prefix", no_affix);
  sq_part_choice(part, "end_of_word_suffix", no_affix);
  if (json_number_value(json_object_get(part->json, "dropout")) != 0)
    sq_part_note(part, sq_fail(SQUALL_UNSUPPORTED, "dropout is not supported"));
  sq_bpe_options options = {.ignore_merges = sq_part_flag(part, "ignore_merges", false),
                            .byte_fallback = sq_part_flag(part, "byte_fallback", false),
                            .unknown = read_unknown(part),
                            .fuse_unknown = sq_part_flag(part, "fuse_unk", false)};
  sq_span merge;
  sq_json_walk walk = sq_json_enter(model->merges, '[');
  while (sq_json_next(&walk, NULL, &merge)) options.merge_count++;
  if (walk.malformed) sq_part_note(part, sq_fail(SQUALL_BAD_FILE, "merges is not a list"));
  if (!part->status)
    part->status = sq_bpe_create(&tokenizer->arena, &tokenizer->vocabulary, options, &tokenizer->word_model);

  sq_text scratch[2] = {0};
  walk = sq_json_enter(model->merges, '[');
  while (!part->status && sq_json_next(&walk, NULL, &merge))
    part->status = read_merge(tokenizer->word_model, merge, scratch);
  for (size_t i = 0; i < SQ_COUNT(scratch); i++) sq_text_free(&scratch[i]);
}

static void read_wordpiece(sq_part *part, const sq_json_model *model) {
  (void)model;
  sq_tokenizer *tokenizer = part->tokenizer;
  const sq_wordpiece_options options = {.later_prefix = sq_part_text(part, "continuing_subword_prefix", "##"),
                                        .max_characters = (size_t)sq_part_number(part, "max_input_chars_per_word", 100),
                                        .unknown = read_unknown(part)};
  sq_part_note(part, sq_wordpiece_create(&tokenizer->arena, &tokenizer->vocabulary, options, &tokenizer->word_model));
}

static void read_unigram(sq_part *part, const sq_json_model *model) {
  sq_tokenizer *tokenizer = part->tokenizer;
  double *scores = SQ_NEW(&tokenizer->arena, double, tokenizer->vocabulary.count);
  if (!scores) sq_part_note(part, sq_out_of_memory());
  int64_t count = 0;
  sq_json_walk walk = sq_json_enter(model->vocabulary, '[');
  for (sq_span item, quoted; scores && sq_json_next(&walk, NULL, &item);) read_scored(item, &quoted, &scores[count++]);
  const int64_t unknown = sq_part_number(part, "unk_id", SQ_NO_TOKEN);
  if (unknown < SQ_NO_TOKEN || unknown >= count)
    sq_part_note(part, sq_fail(SQUALL_BAD_FILE, "unk_id is not in the vocabulary"));
  const sq_unigram_options options = {scores, sq_part_flag(part, "byte_fallback", false), (squall_token)unknown,
                                      .spelled_bytes = true};
  if (!part->status)
    part->status = sq_unigram_create(&tokenizer->arena, &tokenizer->vocabulary, options, &tokenizer->word_model);
}

typedef struct {
  const char *type;
  const char *telltale; // a field that no other type has, for the old files that name none
  squall_status *(*read_vocabulary)(sq_tokenizer *tokenizer, sq_span json, sq_text *scratch);
  void (*read)(sq_part *part, const sq_json_model *model);
} model_type;

static const model_type model_types[] = {
    {"BPE", "merges", read_ids, read_bpe},
    {"WordPiece", "max_input_chars_per_word", read_ids, read_wordpiece},
    {"Unigram", "unk_id", read_list, read_unigram},
};

static const model_type *type_of(const sq_json_model *model) {
  const sq_span name = sq_json_span(json_object_get(model->json, "type"));
  for (const model_type *type = model_types; type < model_types + SQ_COUNT(model_types); type++)
    if (name.data ? sq_span_is(name, type->type) : json_object_get(model->json, type->telltale) != NULL) return type;
  return NULL;
}

squall_status *sq_read_json_vocabulary(sq_tokenizer *tokenizer, const sq_json_model *model) {
  const model_type *type = type_of(model);
  const sq_span name = sq_json_span(json_object_get(model->json, "type"));
  if (!type && !name.data) return sq_fail(SQUALL_BAD_FILE, "there is no model with a type");
  if (!type) return sq_fail(SQUALL_UNSUPPORTED, "model %.*s is not supported", SQ_EXCERPT(name));
  sq_text scratch = {0};
  squall_status *status = sq_annotate(type->read_vocabulary(tokenizer, model->vocabulary, &scratch), "vocab");
  sq_text_free(&scratch);
  return status ? status : sq_vocabulary_index(&tokenizer->vocabulary);
}

squall_status *sq_read_json_word_model(sq_tokenizer *tokenizer, const sq_json_model *model) {
  const model_type *type = type_of(model);
  sq_part part = {tokenizer, model->json};
  type->read(&part, model);
  return sq_annotate(part.status, "model %s", type->type);
}
