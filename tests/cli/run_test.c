// The run command: prompts, sampling, limits, and chat on a terminal.
#include "tests/cli/mock_hub.h"
#include "tests/cli/models.h"

#include <signal.h>
#include <stdlib.h>

#define GREEDY ON_CPU, "--temp", "0", "--ignore-eos", "-n", "12"

static const char *chat_template(void) {
  return text_file("chat.jinja", "{% for m in messages %}[{{ m.role }}]{{ m.content }}|{% endfor %}"
                                 "{% if add_generation_prompt %}[assistant]{% endif %}");
}

static const char *continuation(const char *text) {
  return output_of(SQUALL("run", tiny_model(), GREEDY, "--raw", "-p", text));
}

Test(run, the_answer_goes_to_stdout_and_one_line_names_the_device) {
  const program_result result = SQUALL("run", "-m", tiny_model(), GREEDY, "--raw", "-p", "Hello");
  assert_exits(result, 0, "squall: device cpu (");
  assert_holds(result.err, "), kernels ");
  cr_assert_str_eq(strchr(result.err, '\n'), "\n");
  cr_assert_str_neq(result.out, continuation("Goodbye"));
}

Test(run, a_prompt_reads_the_same_from_a_file_a_marked_file_and_a_pipe) {
  const char *wanted = continuation("Hello");
  const char *plain = text_file("plain", "Hello\n"), *marked = text_file("marked", "\xef\xbb\xbfHello\r\n");
  cr_assert_str_eq(output_of(SQUALL("run", tiny_model(), GREEDY, "--raw", "-f", plain)), wanted);
  cr_assert_str_eq(output_of(SQUALL("run", tiny_model(), GREEDY, "--raw", "-f", marked)), wanted);
  cr_assert_str_eq(output_of(SQUALL_WITH((program_options){"Hello\n"}, "run", tiny_model(), GREEDY, "--raw")), wanted);
}

Test(run, unreadable_prompts_fail_before_the_model_is_opened) {
  assert_exits(SQUALL("run", "absent.gguf", "-f", "absent.txt"), 1, "absent.txt: No such file");
  assert_exits(SQUALL("run", "absent.gguf", "-f", scratch_file("wide", "\xff\xfeH\0", 4)), 1, "UTF-16");
  assert_exits(SQUALL("run", tiny_model(), ON_CPU, "-p", "a\xff", "--chat-template-file", chat_template()), 1, "UTF-8");
}

Test(run, messages_go_through_the_template) {
  const program_result result =
      SQUALL("run", tiny_model(), GREEDY, "--chat-template-file", chat_template(), "--system", "Be brief", "-p", "Hi");
  const char *raw = continuation("[system]Be brief|[user]Hi|[assistant]");
  cr_assert_str_eq(output_of(result), raw + (*raw == ' ')); // only a continuation keeps its leading space
  assert_exits(SQUALL("run", tiny_model(), ON_CPU, "-p", "Hi", "--chat-template-file", text_file("bad", "{% if %}")), 1,
               "--raw goes without it");
}

Test(run, a_model_without_a_template_continues_the_text) {
  const char *model = patched_model(sq_span_of("tokenizer.chat_template"), "tokenizer.some_other_key");
  const program_result result = SQUALL("run", model, GREEDY, "-p", "Hello");
  assert_exits(result, 0, "no chat template");
  cr_assert_str_eq(result.out, continuation("Hello"));
}

Test(run, a_seed_repeats_an_answer) {
#define SAMPLED(...)                                                                                                   \
  output_of(SQUALL("run", tiny_model(), ON_CPU, "--raw", "-p", "Hello", "--ignore-eos", "-n", "12", __VA_ARGS__))
  cr_assert_str_eq(SAMPLED("--seed", "5"), SAMPLED("--seed=5"));
  cr_assert_str_neq(SAMPLED("--seed", "5"), SAMPLED("--seed", "6"));
  cr_assert_str_neq(SAMPLED("--temp", "5"), SAMPLED("--temp", "5"));
  cr_assert_str_eq(SAMPLED("--top-k", "1"), continuation("Hello"));
  cr_assert_str_eq(SAMPLED("--top-p", "0.0001"), continuation("Hello"));
}

Test(run, n_limits_the_answer) {
  assert_exits(SQUALL("run", tiny_model(), GREEDY, "--raw", "-p", "Hello", "-v"), 0, "answer: 12 tokens");
  cr_assert_str_empty(output_of(SQUALL("run", tiny_model(), ON_CPU, "--raw", "-p", "Hello", "-n", "0")));
}

Test(run, an_answer_cut_short_says_so) {
  assert_exits(SQUALL("run", tiny_model(), ON_CPU, "--raw", "-p", "Hi", "--ignore-eos", "-c", "16"), 0,
               "cut short: the context of 16 tokens is full");
}

Test(run, a_prompt_longer_than_the_context_exits_1) {
  const program_result result = SQUALL("run", tiny_model(), ON_CPU, "--raw", "-p", "1 2 3 4 5 6 7 8 9", "-c", "8");
  assert_exits(result, 1, "tokens, but the context holds 8");
  cr_assert_str_empty(result.out);
}

Test(run, a_closed_pipe_ends_quietly_and_a_full_disk_does_not) {
  const char *model = tiny_model();
  const program_result result = SQUALL_WITH((program_options){.closed_pipe = true}, "run", model, GREEDY, "-p", "Hi");
  cr_assert_eq(result.status, 128 + SIGPIPE);
  assert_lacks(result.err, "error");
  assert_exits(SQUALL_WITH((program_options){.output_path = "/dev/full"}, "run", model, GREEDY, "-p", "Hi"), 1,
               "No space left on device");
}

// Token 3 + N is the byte N.
#define STEERED(...)                                                                                                   \
  SQUALL("run", tiny_model(), ON_CPU, "--temp", "0", "-n", "4", "-l", "100+60", "-l", "101+50", __VA_ARGS__)

Test(run, sampling_flags_reach_the_sampler) {
  cr_assert_str_eq(output_of(STEERED("-p", "Hi")), "aaaa\n");
  cr_assert_str_eq(output_of(STEERED("-p", "Hi", "-l", "100-inf")), "bbbb\n");
  cr_assert_str_eq(output_of(STEERED("-p", "Hi", "--presence-penalty", "25")), "abaa\n");
  cr_assert_str_eq(output_of(STEERED("-p", "Hi", "--presence-penalty", "25", "--repeat-last-n", "1")), "abab\n");
  cr_assert_str_eq(output_of(STEERED("-p", "Hi", "--presence-penalty", "25", "--repeat-last-n", "0")), "aaaa\n");
  cr_assert_str_eq(output_of(STEERED("-p", "Hi", "--dry-multiplier", "25")), "aaab\n");
  cr_assert_str_eq(output_of(STEERED("-p", "Hi", "--dry-multiplier", "25", "--dry-sequence-breaker", "a")), "aaaa\n");
  cr_assert_str_eq(output_of(STEERED("-p", "Hi", "--presence-penalty", "25", "--stop", "ba")), "a\n");
  assert_holds(output_of(STEERED("-p", "Hi", "--logprobs", "1")), "{\"token\": 100, \"bytes\": [97], \"logprob\": -");
  assert_holds(output_of(STEERED("-p", "Hi", "--logprobs", "0")), "\"text\": \"a\", \"reasoning\": \"\", \"top\": []}");
  assert_exits(STEERED("-p", "Hi", "-l", "7"), 2, "a token and a bias");
  assert_exits(STEERED("-p", "Hi", "-l", "300+1"), 2, "outside the vocabulary");
  assert_exits(STEERED("-p", "Hi", "--samplers", "topk"), 2, "no sampler 'topk'");
}

Test(run, a_grammar_or_a_schema_holds_the_answer) {
  cr_assert_str_eq(output_of(STEERED("-p", "Hi", "--grammar", "root ::= \"x\" [b-z]")), "xb\n");
  const char *grammar = text_file("marked.gbnf", "\xef\xbb\xbfroot ::= x x\r\nx ::= [b-z]\r\n");
  cr_assert_str_eq(output_of(STEERED("-p", "Hi", "--grammar-file", grammar)), "bb\n");
  assert_exits(STEERED("-p", "Hi", "--grammar-file", text_file("bad.gbnf", "root ::= absent")), 1, "bad.gbnf");
  assert_exits(STEERED("-p", "Hi", "--grammar-file", grammar, "-j", "{}"), 2, "only one of");
}

Test(run, reasoning_goes_to_stderr_or_is_hidden_or_off) {
  const char *thinker = text_file("thinker.jinja", "{{ messages[0].content }}<think>");
#define THINKING(...)                                                                                                  \
  STEERED("-p", "Hi", "--chat-template-file", thinker, "--reasoning-budget", "3", "-n", "18", __VA_ARGS__)
  const program_result shown = THINKING("-v"), hidden = THINKING("--hide-reasoning"), off = THINKING("-rea", "off");
  assert_exits(shown, 0, "\naaa\n\n");
  assert_holds(shown.err, "18 tokens with 3 of reasoning");
  cr_assert(shown.out[0] == 'a' && !strcmp(shown.out, hidden.out) && strlen(off.out) == strlen(shown.out) + 3);
  assert_lacks(hidden.err, "aaa");
  assert_holds(output_of(THINKING("--reasoning-format", "none")), "</think>\n\na");
}

Test(run, guidance_from_the_same_prompt_changes_nothing) {
#define GUIDED(negative)                                                                                               \
  SQUALL("run", tiny_model(), GREEDY, "--raw", "-p", "Hello", "--cfg-scale", "4", "--cfg-negative-prompt", negative)
  cr_assert_str_eq(output_of(GUIDED("Hello")), continuation("Hello"));
  cr_assert_str_neq(output_of(GUIDED("Goodbye")), continuation("Hello"));
}

Test(run, a_hub_model_is_downloaded_once_and_then_needs_no_network) {
  const char *wanted = continuation("Hello");
  mock_hub *hub = mock_hub_start();
  sq_span model;
  model.data = contents_of(tiny_model(), &model.size);
  mock_hub_put(hub, "tiny-F32.gguf", model);
  hub->stop_at = 1000;
  assert_exits(SQUALL("run", REPOSITORY, GREEDY, "--raw", "-p", "Hello"), 1, "cannot download " REPOSITORY);
  hub->stop_at = 0;
  cr_assert_str_eq(output_of(SQUALL("run", REPOSITORY, GREEDY, "--raw", "-p", "Hello")), wanted);
  hub->log[0] = '\0';
  cr_assert_str_eq(output_of(SQUALL("run", REPOSITORY ":f32", GREEDY, "--raw", "-p", "Hello")), wanted);
  cr_assert_str_empty(hub->log);
}

Test(run, a_mistyped_path_does_not_reach_the_hub) {
  const mock_hub *hub = mock_hub_start();
  static const char *const paths[] = {"absent.gguf", "folder/absent.gguf", "./acme/tiny", "/absent/model", "a/b/c"};
  for (size_t i = 0; i < SQ_COUNT(paths); i++)
    assert_exits(SQUALL("run", paths[i], ON_CPU, "-p", "Hi"), 1, "no such file");
  cr_assert_str_empty(hub->log);
}
