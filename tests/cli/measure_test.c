// The commands that give numbers: logits, perplexity and bench.
#include "tests/cli/models.h"

#include <glob.h>
#include <math.h>
#include <sys/resource.h>

#define TOKENS "5,9,2,6,53,58,97,93,23,84,62,64,33,83,27,95,2,88,41"

static double nmse(logits_matrix wanted, logits_matrix got) {
  cr_assert(wanted.rows == got.rows && wanted.columns == got.columns);
  double error = 0, signal = 0;
  for (size_t i = 0; i < wanted.rows * wanted.columns; i++) {
    error += pow((double)wanted.values[i] - got.values[i], 2);
    signal += pow((double)wanted.values[i], 2);
  }
  return error / signal;
}

static double number(const json_t *object, const char *name) {
  return json_number_value(json_object_get(object, name));
}

Test(logits, every_batch_size_and_device_gives_the_references_rows) {
  const logits_matrix wanted = LOGITS(tiny_model(), TOKENS, "--reference");
  cr_assert_eq(wanted.rows, 19);
  cr_assert_lt(nmse(wanted, LOGITS(tiny_model(), TOKENS, ON_CPU)), 1e-4);
  cr_assert_lt(nmse(wanted, LOGITS(tiny_model(), TOKENS, ON_CPU, "-b", "1")), 1e-4);
  cr_assert_lt(nmse(wanted, LOGITS(tiny_model(), "[" TOKENS "]", ON_CPU, "-b", "7", "--no-fuse")), 1e-4);
  const program_result opencl = SQUALL("logits", tiny_model(), "--tokens", TOKENS, "-o", scratch_path("logits.npy"),
                                       "--device", "opencl", "-b", "1");
  assert_exits(opencl, 0, "device opencl:0");
  cr_assert_lt(nmse(wanted, read_logits(opencl)), 1e-4);
}

Test(logits, every_rope_override_reaches_the_model) {
#define YARN "--rope-scaling", "yarn", "--rope-scale", "4", "--yarn-orig-ctx", "512"
  const logits_matrix plain = LOGITS(tiny_model(), TOKENS, ON_CPU), yarn = LOGITS(tiny_model(), TOKENS, ON_CPU, YARN);
  cr_assert_gt(nmse(plain, yarn), 1e-5);
  static const char *const overrides[] = {"--rope-scaling=linear", "--rope-freq-base=50", "--rope-scale=2",
                                          "--yarn-orig-ctx=32",    "--yarn-ext-factor=0", "--yarn-attn-factor=2",
                                          "--yarn-beta-fast=2",    "--yarn-beta-slow=16"};
  for (size_t i = 0; i < SQ_COUNT(overrides); i++)
    cr_assert_gt(nmse(yarn, LOGITS(tiny_model(), TOKENS, ON_CPU, YARN, overrides[i])), 1e-7, "%s", overrides[i]);
}

Test(logits, bad_tokens_are_refused) {
  const char *output = scratch_path("logits.npy");
  assert_exits(SQUALL("logits", tiny_model(), ON_CPU, "--tokens", "1,99999", "-o", output), 1,
               "token 99999 is outside");
  assert_exits(SQUALL("logits", tiny_model(), ON_CPU, "--tokens", TOKENS, "-c", "18", "-o", output), 1,
               "has 19 tokens, but the context holds 18");
}

Test(logits, a_write_that_fails_midway_leaves_the_old_file) {
  const char *model = tiny_model(), *output = text_file("out/kept", "old");
  cr_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){8192, 8192}) == 0);
  assert_exits(SQUALL("logits", model, ON_CPU, "--tokens", TOKENS, "-o", output), 1, "File too large");
  assert_exits(SQUALL("synth", "qwen2", "-o", output), 1, "File too large");
  cr_assert_str_eq(contents_of(output, NULL), "old");
  glob_t found;
  cr_assert(glob(scratch_path("out/*"), 0, NULL, &found) == 0 && found.gl_pathc == 1);
  globfree(&found);
}

// The summed negative log-likelihood of the tokens after a window's middle one, worked out from `logits`.
static double surprise_of_window(const json_t *tokens, size_t start, size_t size, const json_t *start_token) {
  sq_text list = {0};
  for (size_t i = 0; i < size; i++)
    sq_text_format(&list, "%s%lld", i ? "," : "",
                   json_integer_value(!i && start_token ? start_token : json_array_get(tokens, start + i)));
  const logits_matrix logits = LOGITS(tiny_model(), list.data, ON_CPU);
  sq_text_free(&list);
  double surprise = 0;
  for (size_t row = size / 2; row + 1 < size; row++) {
    const float *values = logits.values + row * logits.columns;
    double total = 0;
    for (size_t i = 0; i < logits.columns; i++) total += exp((double)values[i]);
    surprise += log(total) - values[json_integer_value(json_array_get(tokens, start + row + 1))];
  }
  return surprise;
}

Test(perplexity, scores_the_second_half_of_each_window) {
  const char *text = text_file("text", "3.14159 26535 89793 23846 26433 83279 50288 41971 69399 37510");
  const json_t *tokens = json_of(SQUALL("tokenize", tiny_model(), "-f", text));
  const json_t *start = json_array_get(json_of(SQUALL("tokenize", tiny_model(), "-p", "")), 0);
  const double wanted =
      exp((surprise_of_window(tokens, 0, 16, start) + surprise_of_window(tokens, 16, 16, start)) / 14);

  const json_t *got =
      json_of(SQUALL("perplexity", tiny_model(), ON_CPU, "-f", text, "-c", "16", "-b", "5", "--chunks", "2", "--json"));
  cr_assert_float_eq(number(got, "perplexity") / wanted, 1, 1e-3);
  cr_assert_eq(number(got, "scored_tokens"), 14);
  const program_result all = SQUALL("perplexity", tiny_model(), ON_CPU, "-f", text, "-c", "16");
  assert_exits(all, 0, "window 3 of 3");
  assert_holds(all.out, "PPL = ");
  assert_exits(SQUALL("perplexity", tiny_model(), ON_CPU, "-f", text), 1, "fewer than a window of 512");
}

Test(bench, lists_sweep_and_statistics_follow_from_the_samples) {
  const json_t *rows = json_of(SQUALL("bench", tiny_model(), ON_CPU, "--device", "reference", "-p", "8,0,20", "-n", "4",
                                      "-d", "0,17", "-r", "3", "-o", "json"));
  static const char *const tests[] = {"pp8", "pp20", "tg4", "pp8 @ d17", "pp20 @ d17", "tg4 @ d17"};
  cr_assert_eq(json_array_size(rows), 2 * SQ_COUNT(tests));
  for (size_t i = 0; i < json_array_size(rows); i++) {
    json_t *row = json_array_get(rows, i);
    const char *test, *kernels, *type;
    double a, b, c, nanoseconds;
    cr_assert(json_unpack(row, "{ss ss ss s[fff!] s[F]}", "test", &test, "kernels", &kernels, "model_type", &type,
                          "samples_ts", &a, &b, &c, "samples_ns", &nanoseconds) == 0);
    cr_assert_str_eq(test, tests[i % SQ_COUNT(tests)]);
    cr_assert_str_eq(type, "qwen2 F32");
    cr_assert_eq(strcmp(kernels, "reference") == 0, i >= SQ_COUNT(tests));
    const double mean = (a + b + c) / 3, slack = mean * 1e-9;
    cr_assert_float_eq(a * nanoseconds / 1e9, number(row, "n_prompt") + number(row, "n_gen"), 0.01);
    cr_assert_float_eq(number(row, "avg_ts"), mean, slack);
    cr_assert_float_eq(number(row, "stddev_ts"), sqrt((pow(a - mean, 2) + pow(b - mean, 2) + pow(c - mean, 2)) / 2),
                       slack);
    cr_assert_float_eq(number(row, "median_ts"), fmax(fmin(a, b), fmin(fmax(a, b), c)), slack);
  }
}

Test(bench, prints_markdown_and_csv) {
  const char *table = output_of(SQUALL("bench", tiny_model(), ON_CPU, "-p", "8", "-n", "0", "-r", "1"));
  assert_holds(table, " t/s |");
  assert_holds(table, " pp8 |");
  assert_lacks(table, " tg");
  const char *csv = output_of(SQUALL("bench", tiny_model(), ON_CPU, "-p", "0", "-n", "2", "-b", "3", "-o", "csv"));
  assert_holds(csv, ",n_batch,n_prompt,n_gen,n_depth,n_parallel,test,");
  assert_holds(csv, ",\"3\",\"0\",\"2\",\"0\",\"1\",\"tg2\",");
}
