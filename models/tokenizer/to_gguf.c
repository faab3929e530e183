// GGUF holds no stages, only the name of a known arrangement of them. So the arrangement is chosen by what it does to a
// sample text, and the result is read back and tried.
#include "models/tokenizer/to_gguf.h"

#include "base/numbers.h"
#include "models/tokenizer/alphabet.h"
#include "models/tokenizer/gguf_pre.h"
#include "models/tokenizer/pipeline.h"

#include <stdlib.h>
#include <string.h>

#define KEY(name) "tokenizer.ggml." name

enum { NORMAL = 1, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE };

typedef struct {
  const sq_tokenizer *tokenizer;
  size_t size;
  const sq_warner *warner;
  sq_metadata_builder *builder;
  squall_token unknown; // which the word model gives, if it ever does
} writing;

static sq_span spelling_of(const writing *w, int64_t id) {
  return sq_vocabulary_spelling(&w->tokenizer->vocabulary, id);
}

static sq_span joined(const writing *w, sq_span first, const char *between, sq_span second) {
  const size_t gap = strlen(between), size = first.size + gap + second.size;
  char *text = SQ_NEW(w->builder->arena, char, size + 1);
  if (!text && !w->builder->status) w->builder->status = sq_out_of_memory();
  if (text) memcpy(mempcpy(mempcpy(text, first.data, first.size), between, gap), second.data, second.size);
  return (sq_span){text, text ? size : 0};
}

static bool is_byte(sq_span spelling) {
  return spelling.size == strlen("<0x0A>") && sq_starts_with(spelling, sq_span_of("<0x")) && spelling.data[5] == '>';
}

static int64_t type_of(const writing *w, squall_token id) {
  const sq_tokenizer *t = w->tokenizer;
  const sq_span spelling = spelling_of(w, id);
  const sq_token_kind kind = spelling.data ? t->vocabulary.entries[id].kind : SQ_TOKEN_UNUSED;
  if (kind == SQ_TOKEN_UNUSED) return UNUSED;
  if (id == w->unknown) return UNKNOWN;
  if (kind != SQ_TOKEN_PIECE) return kind == SQ_TOKEN_CONTROL ? CONTROL : USER_DEFINED;
  return t->decoder.byte_fallback && !t->decoder.byte_level && is_byte(spelling) ? BYTE : NORMAL;
}

// GGUF marks a word's first piece, where WordPiece marks the others.
static sq_span respell_word_piece(const writing *w, sq_span spelling) {
  const sq_span glue = w->tokenizer->decoder.glue_prefix;
  if (sq_starts_with(spelling, glue) && spelling.size > glue.size) return sq_slice(spelling, glue.size, spelling.size);
  return joined(w, sq_span_of(SQ_SPACE_SIGN), "", spelling);
}

static squall_status *put_tokens(const writing *w) {
  const sq_tokenizer *t = w->tokenizer;
  sq_span *texts = SQ_NEW(w->builder->arena, sq_span, w->size);
  int64_t *types = SQ_NEW(w->builder->arena, int64_t, w->size);
  if (!texts || !types) return sq_out_of_memory();
  for (size_t id = 0; id < w->size; id++) types[id] = type_of(w, (squall_token)id);
  for (const sq_added_token *added = t->added.tokens; added < t->added.tokens + t->added.count; added++)
    if ((size_t)added->id < w->size && types[added->id] == NORMAL) types[added->id] = USER_DEFINED;
  for (size_t id = 0; id < w->size; id++) {
    texts[id] = spelling_of(w, (int64_t)id);
    if (types[id] == NORMAL && t->decoder.glue_prefix.size) texts[id] = respell_word_piece(w, texts[id]);
    if (texts[id].data) continue;
    const char *padding = sq_arena_format(w->builder->arena, "[PAD%zu]", id);
    if (!padding) return sq_out_of_memory();
    texts[id] = sq_span_of(padding);
  }
  sq_put_entry(w->builder, (sq_meta){KEY("tokens"), SQ_META_STRING, true, w->size, .strings = texts});
  sq_put_entry(w->builder, (sq_meta){KEY("token_type"), SQ_META_INTEGER, true, w->size, .integers = types});
  return NULL;
}

// Runs of the kinds of character that patterns tell apart, in a random order.
static void write_sample(sq_text *sample) {
  enum { RUNS = 3000, LONGEST = 5 };
  static const char *const kinds[] = {
      " ",      " ",      " ",      "\n",     "\r\n",   "\t",     "a",      "word",   "B",      "Upper",     "'s",
      "'LL",    "7",      "42",     ".",      ",",      "/",      "(",      "$",      "`",      "_",         "\u00e9",
      "\u0301", "\u00b2", "\u0416", "\u4e2d", "\u3042", "\ud55c", "\u0e01", "\u3002", "\u20ac", "\U0001f642"};
  uint64_t seed = 0;
  for (int run = 0; run < RUNS; run++) {
    const char *kind = kinds[sq_random_bits(&seed) % SQ_COUNT(kinds)];
    for (uint64_t left = sq_random_bits(&seed) % 2 ? 1 : 1 + sq_random_bits(&seed) % LONGEST; left; left--)
      sq_text_append(sample, kind, strlen(kind));
  }
}

// A text with a byte for each byte of the words, which is 1 where a word starts.
static squall_status *mark_word(void *marks, sq_span word) {
  for (size_t i = 0; i < word.size; i++) sq_text_append(marks, &(char){i == 0}, 1);
  return sq_text_status(marks);
}

static squall_status *mark_words(const sq_splitter *splitter, const sq_text *sample, sq_text *marks) {
  sq_searcher searcher = {0};
  sq_splitting splitting = {splitter, &searcher, mark_word, marks};
  squall_status *status = sq_split(&splitting, (sq_span){sample->data, sample->size}, false);
  sq_splitting_free(&splitting);
  sq_searcher_free(&searcher);
  return status;
}

static squall_status *count_differences(const sq_gguf_pre *pre, const sq_text *sample, const sq_text *wanted,
                                        size_t *count) {
  sq_splitter splitter = {0};
  sq_text marks = {0};
  squall_status *status = NULL;
  for (size_t i = 0; i < SQ_COUNT(pre->patterns) && pre->patterns[i] && !status; i++)
    status = sq_splitter_add(&splitter, (sq_splitter_step){SQ_SPLIT, sq_span_of(pre->patterns[i])});
  if (!status) status = sq_splitter_add(&splitter, (sq_splitter_step){SQ_SPELL_BYTES});
  if (!status) status = mark_words(&splitter, sample, &marks);
  *count = marks.size != wanted->size;
  for (size_t i = 0; i < marks.size && i < wanted->size; i++) *count += marks.data[i] != wanted->data[i];
  sq_splitter_free(&splitter);
  sq_text_free(&marks);
  return status;
}

static squall_status *put_pre(const writing *w, bool ignore_merges) {
  sq_text sample = {0}, wanted = {0};
  write_sample(&sample);
  squall_status *status = sq_text_status(&sample);
  if (!status) status = mark_words(&w->tokenizer->splitter, &sample, &wanted);
  sq_span best = sq_span_of("default");
  size_t least = SIZE_MAX, differences;
  const sq_gguf_pre *pre;
  for (size_t i = 0; !status && least && (pre = sq_gguf_pre_at(i)); i++) {
    if (pre->signs_spaces || (status = count_differences(pre, &sample, &wanted, &differences))) continue;
    const size_t distance = 2 * differences + (pre->ignore_merges != ignore_merges);
    if (distance >= least) continue;
    least = distance;
    best = (sq_span){pre->names, strcspn(pre->names, " ")};
  }
  if (!status && least)
    sq_warn(w->warner,
            "GGUF has no pre-tokenizer just like the model's; with the nearest, %.*s, some texts get other tokens",
            SQ_EXCERPT(best));
  sq_put_span(w->builder, KEY("pre"), best);
  sq_text_free(&sample);
  sq_text_free(&wanted);
  return status;
}

static squall_status *put_byte_level(const writing *w, const sq_bpe_description *bpe) {
  sq_span *merges = SQ_NEW(w->builder->arena, sq_span, bpe->merge_count);
  if (!merges) return sq_out_of_memory();
  for (size_t rank = 0; rank < bpe->merge_count; rank++)
    merges[rank] = joined(w, spelling_of(w, bpe->merges[rank].left), " ", spelling_of(w, bpe->merges[rank].right));
  sq_put_text(w->builder, KEY("model"), "gpt2");
  sq_put_entry(w->builder, (sq_meta){KEY("merges"), SQ_META_STRING, true, bpe->merge_count, .strings = merges});
  return put_pre(w, bpe->options.ignore_merges);
}

static bool adds_space(const sq_tokenizer *t) {
  for (size_t i = 0; i < t->normalizer.count; i++)
    if (t->normalizer.steps[i].kind == SQ_PREPEND) return true;
  for (size_t i = 0; i < t->splitter.count; i++)
    if (t->splitter.steps[i].kind == SQ_PREFIX || t->splitter.steps[i].kind == SQ_PREFIX_FIRST) return true;
  return false;
}

// A list of merges was made from scores, so a token's first place in it stands for its score.
static squall_status *put_sentencepiece(writing *w, const sq_bpe_description *bpe) {
  w->unknown = bpe->options.unknown;
  double *scores = SQ_NEW(w->builder->arena, double, w->size);
  if (!scores) return sq_out_of_memory();
  for (size_t id = 0; id < w->size; id++)
    scores[id] = bpe->options.scores && id < w->tokenizer->vocabulary.count ? bpe->options.scores[id] : -1e9;
  for (size_t rank = bpe->merge_count; rank-- > 0;)
    if ((size_t)bpe->merges[rank].merged < w->size) scores[bpe->merges[rank].merged] = -(double)rank;
  sq_put_text(w->builder, KEY("model"), "llama");
  sq_put_entry(w->builder, (sq_meta){KEY("scores"), SQ_META_REAL, true, w->size, .reals = scores});
  sq_put_flag(w->builder, KEY("add_space_prefix"), adds_space(w->tokenizer));
  return NULL;
}

// No vocabulary has a piece for the last character of private use.
static squall_status *put_wordpiece(writing *w) {
  const sq_word_model *model = w->tokenizer->word_model;
  sq_word_output output = {0};
  squall_status *status = model->encode(model, sq_span_of("\U0010fffd"), &output);
  if (output.tokens.size) memcpy(&w->unknown, output.tokens.data, sizeof w->unknown);
  sq_text_free(&output.tokens);
  sq_text_free(&output.scratch);
  sq_put_text(w->builder, KEY("model"), "bert");
  return status;
}

static squall_status *put_word_model(writing *w) {
  const sq_decoder *decoder = &w->tokenizer->decoder;
  sq_bpe_description bpe;
  const bool is_bpe = sq_bpe_describe(w->tokenizer->word_model, &bpe);
  if (is_bpe && decoder->byte_level) return put_byte_level(w, &bpe);
  if (is_bpe && sq_span_is(decoder->space_sign, SQ_SPACE_SIGN)) return put_sentencepiece(w, &bpe);
  if (!is_bpe && decoder->glue_prefix.size) return put_wordpiece(w);
  return sq_fail(SQUALL_UNSUPPORTED, "only byte-level BPE, SentencePiece's BPE and WordPiece can be written as GGUF");
}

static void put_id(const writing *w, const char *key, squall_token id) {
  if (id != SQ_NO_TOKEN && (size_t)id < w->size) sq_put_integer(w->builder, key, id);
}

static squall_token role_id(const sq_tokenizer *t, sq_token_role role) {
  for (size_t id = t->vocabulary.count; t->spellings[role].data && id-- > 0;)
    if (sq_spelled_alike(sq_vocabulary_spelling(&t->vocabulary, (int64_t)id), t->spellings[role]))
      return (squall_token)id;
  return SQ_NO_TOKEN;
}

static void put_specials(const writing *w) {
  static const char *const other_ends[] = {KEY("eot_token_id"), KEY("eom_token_id")};
  const sq_tokenizer *t = w->tokenizer;
  const bool separated = t->decoder.glue_prefix.size && t->after.count;
  const squall_token end = t->after.count && !separated ? t->after.ids[0] : role_id(t, SQ_TOKEN_EOS);
  put_id(w, KEY("bos_token_id"), t->before.count ? t->before.ids[0] : role_id(t, SQ_TOKEN_BOS));
  put_id(w, KEY("eos_token_id"), end);
  put_id(w, KEY("unknown_token_id"), w->unknown != SQ_NO_TOKEN ? w->unknown : role_id(t, SQ_TOKEN_UNK));
  put_id(w, KEY("padding_token_id"), role_id(t, SQ_TOKEN_PAD));
  if (separated) put_id(w, KEY("seperator_token_id"), t->after.ids[0]); // the format's own misspelling
  squall_token previous = end;
  for (size_t i = 0, written = 0; i < t->ends.count && written < SQ_COUNT(other_ends); i++)
    if (t->ends.ids[i] != end && t->ends.ids[i] != previous)
      put_id(w, other_ends[written++], previous = t->ends.ids[i]);
  sq_put_flag(w->builder, KEY("add_bos_token"), t->before.count);
  sq_put_flag(w->builder, separated ? KEY("add_sep_token") : KEY("add_eos_token"), t->after.count);
}

static void put_templates(const writing *w) {
  sq_span *names = SQ_NEW(w->builder->arena, sq_span, w->tokenizer->template_count);
  size_t count = 0;
  for (size_t i = 0; i < w->tokenizer->template_count; i++) {
    const sq_named_template *t = &w->tokenizer->templates[i];
    const bool usual = sq_span_is(t->name, "default");
    sq_put_span(w->builder,
                usual ? "tokenizer.chat_template" : joined(w, sq_span_of("tokenizer.chat_template"), ".", t->name).data,
                t->source);
    if (!usual && names) names[count++] = t->name;
  }
  if (count)
    sq_put_entry(w->builder, (sq_meta){"tokenizer.chat_templates", SQ_META_STRING, true, count, .strings = names});
}

static squall_status *try_both(const writing *w, const sq_tokenizer *written) {
  const sq_span text = sq_span_of("The Quick brown fox's 2 caf\u00e9s (\u4e2d\u6587) cost $1234.50,\n\n  don't they?");
  const sq_encode_options options = {SQ_FRAME_BOTH};
  squall_token *ours = NULL, *theirs = NULL;
  size_t our_count, their_count;
  squall_status *status = sq_tokenizer_encode(w->tokenizer, text, &options, &ours, &our_count);
  if (!status) status = sq_tokenizer_encode(written, text, &options, &theirs, &their_count);
  if (!status && (our_count != their_count || memcmp(ours, theirs, our_count * sizeof *ours) != 0))
    sq_warn(w->warner, "GGUF cannot hold all the rules of this tokenizer, so ordinary texts may get other tokens");
  free(ours);
  free(theirs);
  return status;
}

squall_status *sq_tokenizer_to_gguf(const sq_tokenizer *tokenizer, size_t size, const sq_warner *warner,
                                    sq_metadata_builder *builder) {
  writing w = {tokenizer, size, warner, builder, SQ_NO_TOKEN};
  // Added tokens beyond the model's, such as those for images, can go. Merges may lead to any other.
  for (size_t id = size; id < tokenizer->vocabulary.count; id++)
    if (tokenizer->vocabulary.entries[id].kind == SQ_TOKEN_PIECE)
      return sq_fail(SQUALL_BAD_FILE, "the tokenizer has %zu tokens, and the model only %zu",
                     tokenizer->vocabulary.count, size);
  SQ_TRY(put_word_model(&w));
  SQ_TRY(put_tokens(&w));
  put_specials(&w);
  put_templates(&w);
  if (builder->status) return NULL;

  sq_tokenizer *written;
  const sq_checkpoint file = {SQ_FORMAT_GGUF, "its tokenizer as GGUF", *builder->metadata};
  SQ_TRY(sq_tokenizer_load(&file, warner, &written));
  for (size_t i = 0; i < tokenizer->ends.count; i++) {
    const squall_token end = tokenizer->ends.ids[i];
    if ((size_t)end < size && !sq_tokenizer_is_end(written, end))
      sq_warn(warner, "GGUF holds three end tokens, so token %d will not end an answer", end);
  }
  squall_status *status = try_both(&w, written);
  sq_tokenizer_free(written);
  return status;
}
