// Diffusion models on the command line, and the flags for images.
#include "tests/support/program.h"
#include "tests/support/tiny.h"

#define RUN(model, ...)                                                                                                \
  SQUALL("run", model, "--device", "cpu", "-t", "1", "-p", "hello", "-n", "12", "--ignore-eos", "-s", "1", __VA_ARGS__)

Test(diffusion_flags, an_answer_follows_the_schedule) {
  const char *model = tiny_file("llada", "f32", NULL);
  const program_result usual = RUN(model, "-v");
  assert_exits(usual, 0, "answer: 12 tokens");
  cr_expect_str_eq(output_of(RUN(model, "--diffusion-steps", "12", "--diffusion-algorithm", "4")), usual.out);
  cr_expect_str_neq(output_of(RUN(model, "--diffusion-steps", "2")), usual.out);
  assert_exits(RUN(model, "--grammar", "root ::= \"a\""), 1, "takes no grammar");
  assert_exits(SQUALL("perplexity", model, "-f", SQ_SOURCE_DIR "/LICENSE", "--device", "cpu"), 1, "no next token");
}

Test(diffusion_flags, other_models_refuse_them_and_images) {
  const char *model = tiny_file("qwen2vl", "f32", NULL);
  assert_exits(RUN(model, "--diffusion-steps", "2"), 2, "for diffusion models");
  assert_exits(RUN(model, "--image", "cat.png"), 2, "only the text side");
}
