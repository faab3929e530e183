// The flags that save, shift and guess a sequence's tokens.
#include "tests/cli/models.h"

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
