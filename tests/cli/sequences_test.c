// The flags that save, shift and guess a sequence's tokens.
#include "tests/cli/models.h"
#include "tests/support/tiny.h"

#define RUN(...) SQUALL("run", tiny_model(), ON_CPU, "--raw", "--temp", "0", "--ignore-eos", "-v", __VA_ARGS__)
#define PROMPT "-p", "abcabcabcabcabcabcabcabcabcabc"

Test(prompt_cache, a_second_run_computes_one_token_and_answers_alike) {
  const char *path = scratch_path("prompt.state");
  const program_result first = RUN(PROMPT, "-n", "12", "--prompt-cache", path);
  const program_result second = RUN(PROMPT, "-n", "12", "--prompt-cache", path);
  cr_assert_str_eq(output_of(first), output_of(second));
  assert_holds(second.err, "prompt: 1 token");
  assert_lacks(first.err, "prompt: 1 token");
}

Test(prompt_cache, another_file_is_never_overwritten) {
  const char *path =
      text_file("notes.txt", "these notes are longer than any header of a saved state, and must not be lost\n");
  assert_exits(RUN(PROMPT, "-n", "2", "--prompt-cache", path), 1, "not a state that Squall saved");
  assert_holds(contents_of(path, NULL), "must not be lost");
}

Test(run_flags, guessing_changes_no_answer_and_a_shift_goes_past_the_context) {
  const char *plain = output_of(RUN(PROMPT, "-n", "40"));
  cr_assert_str_eq(output_of(RUN(PROMPT, "-n", "40", "--lookup")), plain);
  cr_assert_str_eq(output_of(RUN(PROMPT, "-n", "40", "-md", tiny_model())), plain);
  cr_assert_eq(strlen(output_of(RUN(PROMPT, "-n", "200", "-c", "64", "--context-shift", "-l", "100+50"))), 201);
}

Test(t5, a_prompt_is_all_input_and_what_needs_a_plain_decoder_says_so) {
  const char *model = tiny_file("t5", "f32", NULL);
#define T5(text, ...)                                                                                                  \
  SQUALL("run", model, ON_CPU, "--raw", "--temp", "0", "-n", "8", "--ignore-eos", "-p", text, __VA_ARGS__)
  cr_assert_str_eq(output_of(T5("a</s>b", "-v")), output_of(T5("a</s>b", "--no-parse-special")));
  assert_exits(T5("a", "--context-shift"), 1, "t5 is an encoder-decoder");
  assert_exits(SQUALL("bench", model, ON_CPU), 1, "t5 is an encoder-decoder");
  assert_exits(SQUALL("serve", model, ON_CPU, "--port", "0"), 1, "t5 is an encoder-decoder");
}
