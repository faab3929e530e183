// The commands embed, rerank and vocode.
#include "tests/cli/models.h"
#include "tests/support/tiny.h"

#include <math.h>
#include <unistd.h>

#define EMBED(...) SQUALL("embed", tiny_file("bert", "f32", NULL), ON_CPU, __VA_ARGS__)
#define RERANK(...) SQUALL("rerank", tiny_file("bert", "f32", NULL), ON_CPU, "-q", "which", __VA_ARGS__)

Test(embed, each_line_has_a_row_whatever_ends_it) {
  const char *files[] = {"one\n\ntwo\n\n", "\xEF\xBB\xBFone\r\n\r\ntwo\r\n\r\n", "one\r\rtwo\r\r"};
  const char *vectors = output_of(EMBED("-p", "one", "-p", "", "-p", "two", "-p", ""));
  const char *scores = output_of(RERANK("-p", "one", "-p", "", "-p", "two", "-p", ""));
  size_t lines = 0;
  for (const char *c = vectors; *c; c++) lines += *c == '\n';
  cr_assert_eq(lines, 4);
  for (size_t i = 0; i < SQ_COUNT(files); i++) {
    cr_assert_str_eq(output_of(EMBED("-f", text_file("lines", files[i]))), vectors);
    cr_assert_str_eq(output_of(RERANK("-f", text_file("lines", files[i]))), scores);
  }
}

Test(embed, an_overlong_input_is_an_error_unless_it_is_cut) {
  assert_exits(EMBED("-c", "8", "-p", "abc", "-p", "abcdefghijkl"), 1, "--truncate");
  const program_result cut = EMBED("-c", "8", "-p", "abcdefghijkl", "--truncate");
  assert_exits(cut, 0, "1 of 1 inputs were cut to 8 tokens");
  cr_assert_str_eq(cut.out, output_of(EMBED("-c", "8", "-p", "abcdefghXYZ", "--truncate")));
}

Test(rerank, the_best_come_first_with_their_own_scores) {
  const char *lines = text_file("lines", "a\nbb\nccc\ndddd\neeeee\n");
  const json_t *all = json_of(RERANK("-f", lines, "--json")),
               *best = json_of(RERANK("-f", lines, "--json", "--top", "2"));
  cr_assert(json_array_size(all) == 5 && json_array_size(best) == 2);
  const json_t *first = json_array_get(best, 0);
  cr_assert(json_equal(first, json_array_get(all, (size_t)json_integer_value(json_object_get(first, "index")))));
  for (size_t i = 0; i < 5; i++)
    cr_assert_geq(json_real_value(json_object_get(first, "score")),
                  json_real_value(json_object_get(json_array_get(all, i), "score")));
}

#define VOCODE(...)                                                                                                    \
  SQUALL("vocode", tiny_file("wavtokenizer-dec", "f32", NULL), ON_CPU, "-o", scratch_path("out.wav"), __VA_ARGS__)

// The samples are those that torch.istft makes of this model's frames.
Test(vocode, codes_become_a_wav_file) {
  enum { HEADER = 44, HOP = 16, CODES = 5 };
  static const int16_t from_32[] = {10770, -14212, -5007, 2160, 2159, -2335, 5106, -582, -9508, -1963, 13741, -11823};
  output_of(VOCODE("-p", "[5, 17] <|200|><|3|> 99"));
  size_t size;
  const char *wav = contents_of(scratch_path("out.wav"), &size);
  cr_assert_eq(size, HEADER + 2 * HOP * CODES);
  cr_assert_arr_eq(wav, "RIFF\xC4\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\xC0\x5D\0\0\x80\xBB\0\0\2\0\x10\0data\xA0\0\0\0",
                   HEADER);
  for (size_t i = 0; i < SQ_COUNT(from_32); i++) {
    int16_t sample;
    memcpy(&sample, wav + HEADER + 2 * (32 + i), 2);
    cr_assert_leq(abs(sample - from_32[i]), 2, "sample %zu is %d", i, sample);
  }
}

Test(vocode, what_is_no_code_is_refused_and_nothing_is_written) {
  assert_exits(VOCODE("-p", "5 -3"), 1, "code 2 is not a whole number");
  assert_exits(VOCODE("-p", "5 300"), 1, "300");
  assert_exits(SQUALL("vocode", tiny_model(), ON_CPU, "-p", "5", "-o", scratch_path("out.wav")), 1, "WavTokenizer");
  cr_assert_neq(access(scratch_path("out.wav"), F_OK), 0);
}
