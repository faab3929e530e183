// Awkward text in, and awkward token streams out.
#include "base/numbers.h"
#include "base/utf8.h"
#include "models/tokenizer/queue.h"
#include "tests/models/tokenizer/fixture.h"

TestSuite(tokenizer_text, .fini = close_tokenizers);

enum { FIRST_BYTE_TOKEN = 3 }; // in sentencepiece.gguf

// What a stream of byte tokens gives at each step and at its end, with "|" between.
static void assert_streams(const squall_tokenizer *tokenizer, const char *bytes, const char *wanted) {
  squall_detokenizer *stream;
  assert_ok(squall_detokenizer_create(tokenizer, NULL, &stream));
  sq_text steps = {0};
  const char *text;
  size_t size;
  for (; *bytes; bytes++) {
    assert_ok(squall_detokenizer_push(stream, FIRST_BYTE_TOKEN + (uint8_t)*bytes, &text, &size));
    sq_text_format(&steps, "%.*s|", (int)size, text);
  }
  assert_fails(squall_detokenizer_push(stream, -1, &text, &size), SQUALL_INVALID_ARGUMENT, "token -1");
  assert_ok(squall_detokenizer_finish(stream, &text, &size));
  sq_text_append(&steps, text, size);
  cr_assert_str_eq(steps.data, wanted);
  sq_text_free(&steps);
  squall_detokenizer_free(stream);
}

Test(tokenizer_text, a_stream_never_splits_a_character) {
  const squall_tokenizer *tokenizer = open_tokenizer(STORED "sentencepiece.gguf");
  assert_streams(tokenizer, "aé👍", "a||é||||👍|");
  assert_streams(tokenizer, "\xf0\x9f\x91", "|||\ufffd");
  assert_streams(tokenizer, "\xe2\x82z", "||\ufffdz|");
  assert_streams(tokenizer, "\x80\xc0\xff", "\ufffd|\ufffd|\ufffd|");
  assert_streams(tokenizer, "\xed\xa0\x80", "|\ufffd\ufffd|\ufffd|");
  assert_streams(tokenizer, "\xe2é", "|\ufffd|é|");
}

Test(tokenizer_text, invalid_utf8_is_an_error_with_its_offset) {
  static const char *const cases[][2] = {
      {"é\x80", "at byte 2"},          {"a\xc0\xaf", "at byte 1"},         {"ab\xe0\x9f\xbf", "at byte 2"},
      {"\xed\xa0\x80", "at byte 0"},   {"a\xf4\x90\x80\x80", "at byte 1"}, {"abc\xf0\x9f\x91", "at byte 3"},
      {"\xff\xfeh", "text is UTF-16"},
  };
  const squall_tokenizer *tokenizer = open_tokenizer(STORED "qwen2");
  squall_token *tokens;
  size_t count;
  for (size_t i = 0; i < SQ_COUNT(cases); i++)
    assert_fails(squall_tokenize(tokenizer, cases[i][0], strlen(cases[i][0]), NULL, &tokens, &count),
                 SQUALL_INVALID_ARGUMENT, cases[i][1]);
}

static size_t count_after_round_trip(const squall_tokenizer *tokenizer, sq_span text) {
  squall_token *tokens;
  size_t count;
  assert_ok(squall_tokenize(tokenizer, text.data, text.size, NULL, &tokens, &count));
  sq_decoding decoding = {0};
  sq_text bytes = {0};
  squall_status *status = NULL;
  for (size_t i = 0; i < count && !status; i++)
    status = sq_tokenizer_decode(tokenizer->tokenizer, &decoding, tokens[i], &bytes);
  assert_ok(status);
  cr_assert(bytes.size == text.size && memcmp(bytes.data, text.data, text.size) == 0);
  sq_text_free(&bytes);
  squall_free(tokens);
  return count;
}

Test(tokenizer_text, endless_words_round_trip) {
  static const char *const paths[] = {STORED "llama3", STORED "llama2", STORED "sentencepiece.gguf"};
  static const sq_span units[] = {{"the", 3}, {" ", 1}, {"\n", 1}, {"7", 1}, {"\0", 1}, {"世", 3}};
  for (size_t i = 0; i < SQ_COUNT(paths); i++) {
    const squall_tokenizer *tokenizer = open_tokenizer(paths[i]);
    for (size_t j = 0; j < SQ_COUNT(units); j++) {
      sq_text text = {0};
      while (text.size < 100000) sq_text_append(&text, units[j].data, units[j].size);
      const size_t count = count_after_round_trip(tokenizer, (sq_span){text.data, text.size});
      if (j == 0) cr_assert_lt(count, text.size * 3 / 4, "%s merged too little", paths[i]);
      sq_text_free(&text);
    }
  }
}

Test(tokenizer_text, the_queue_gives_its_least_key_whatever_is_pushed_between) {
  enum { KEYS = 3000 };
  static uint64_t held[2 * KEYS];
  uint64_t seed = 1, key;
  size_t count = 0, pushed = 0;
  sq_queue queue = {0};
  sq_queue_start(&queue, KEYS);
  do {
    for (; pushed < SQ_COUNT(held) && count < KEYS; pushed++) {
      held[count] = sq_random_bits(&seed) & 0x800000ff000003ffU; // with repeats
      sq_queue_push(&queue, held[count++]);
    }
    size_t least = 0;
    for (size_t i = 1; i < count; i++) least = held[i] < held[least] ? i : least;
    cr_assert(sq_queue_pop(&queue, &key) && key == held[least]);
    held[least] = held[--count];
  } while (count);
  cr_assert_not(sq_queue_pop(&queue, &key));
  sq_queue_free(&queue);
}

Test(tokenizer_text, utf16_is_known_without_its_mark) {
  cr_assert(sq_is_utf16((sq_span){"H\0i\0", 4}) && sq_is_utf16((sq_span){"\0H\0i", 4}));
  cr_assert_not(sq_is_utf16((sq_span){"H\0ii", 4}) || sq_is_utf16((sq_span){"\0\0\0\0", 4}));
}
