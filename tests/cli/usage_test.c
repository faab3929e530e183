// Help, wrong usage, and what happens to stdout.
#include "cli/arguments.h"
#include "tests/support/program.h"

#include <wordexp.h>

Test(usage, help_shows_every_command_with_its_flags_and_examples) {
  const char *overview = output_of(SQUALL("--help"));
  for (const sq_command *command = sq_commands; command->name; command++) {
    assert_holds(overview, command->summary);
    const char *help = output_of(SQUALL(command->name, "--help"));
    assert_holds(help, "Examples:\n  squall ");
    for (const sq_flag *flag = sq_flags; flag->name; flag++) {
      if (!sq_command_takes(command, flag)) continue;
      assert_holds(help, flag->help);
      char row[64];
      snprintf(row, sizeof row, " %s %s  ", flag->name, flag->value ? flag->value : "");
      const char *first = strstr(help, row);
      cr_expect(first && !strstr(first + 1, row), "'%s --help' must list %s once", command->name, flag->name);
    }
  }
  cr_assert_str_eq(output_of(SQUALL("help", "run")), output_of(SQUALL("run", "-h")));
}

Test(usage, every_example_parses) {
  sq_arena arena = {0};
  for (const sq_command *command = sq_commands; command->name; command++)
    for (size_t i = 0; i < SQ_COUNT(command->examples) && command->examples[i]; i++) {
      wordexp_t words;
      cr_assert(wordexp(SQ_FORMAT(&arena, "%s %.*s", command->name, (int)strcspn(command->examples[i], "<"),
                                  command->examples[i]),
                        &words, WRDE_NOCMD) == 0);
      sq_arguments arguments = sq_default_arguments(&arena);
      assert_ok(sq_parse_arguments(command, words.we_wordv + 1, &arguments));
      wordfree(&words);
    }
  sq_arena_free(&arena);
}

Test(usage, no_command_has_two_flags_of_one_name) {
  for (const sq_command *command = sq_commands; command->name; command++)
    for (const sq_flag *a = sq_flags; a->name; a++)
      for (const sq_flag *b = a + 1; b->name; b++) {
        if (!sq_command_takes(command, a) || !sq_command_takes(command, b)) continue;
        cr_assert_str_neq(a->name, b->name);
        if (a->short_name && b->short_name) cr_assert_str_neq(a->short_name, b->short_name);
      }
}

Test(usage, version) { cr_assert_str_eq(output_of(SQUALL("--version")), "squall " SQ_VERSION "\n"); }

Test(usage, mistakes_exit_2_and_say_what_to_do) {
  static const struct {
    const char *message, *words[8];
  } cases[] = {
      {"name a command"},
      {"did you mean 'run'?", {"rnu"}},
      {"did you mean 'devices'?", {"device"}},
      {"did you mean '--temp'?", {"run", "m", "--temperature", "0"}},
      {"did you mean '--device'?", {"run", "m", "--devcie=cpu"}},
      {"'show' does not take --temp", {"show", "m", "--temp", "0"}},
      {"'run' needs a MODEL", {"run", "-p", "hello"}},
      {"a prompt follows -p", {"run", "m", "hello"}},
      {"unexpected argument 'other'", {"show", "-m", "m", "other"}},
      {"-p needs a value", {"run", "m", "-p"}},
      {"--raw takes no value", {"run", "m", "--raw=yes"}},
      {"not both", {"run", "m", "-p", "a", "-f", "b"}},
      {"there is no prompt", {"run", "m"}},
      {"--raw uses no template", {"run", "m", "--raw", "--system", "s"}},
      {"-t: '0' is not a whole number from 1 to 1024", {"run", "m", "-t", "0"}},
      {"-n: '12x' is not", {"run", "m", "-n", "12x"}},
      {"-c: '99999999999999999999' is not", {"run", "m", "-c", "99999999999999999999"}},
      {"--temp: 'nan' is not a number", {"run", "m", "--temp", "nan"}},
      {"--top-p: '1.5' is not", {"run", "m", "--top-p=1.5"}},
      {"--seed: '-2' is not", {"run", "m", "--seed", "-2"}},
      {"not one of auto|on|off", {"run", "m", "--specialize", "o"}},
      {"--reference runs on the CPU", {"run", "m", "-p", "a", "--reference", "--device=opencl"}},
      {"vulkan", {"run", "m", "-p", "a", "--device", "vulkan"}},
      {"--tokens: '' is not", {"logits", "m", "--tokens", "1,,2"}},
      {"needs --tokens", {"logits", "m", "-o", "f"}},
      {"leave no test", {"bench", "m", "-p", "0", "-n", "0"}},
      {"not one of md|json|csv", {"bench", "m", "-o", "xml"}},
      {"needs -f FILE", {"perplexity", "m"}},
      {"needs --request", {"template", "m"}},
      {"needs -o FILE", {"synth", "llama"}},
      {"not KEY=VALUE", {"synth", "llama", "-o", "f", "--set", "x"}},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    const char *words[10] = {SQUALL_PROGRAM};
    memcpy(words + 1, cases[i].words, sizeof cases[i].words);
    const program_result result = run_program((program_options){0}, words);
    assert_exits(result, 2, cases[i].message);
    assert_holds(result.err, "--help'.\n");
    cr_assert_str_empty(result.out);
  }
}

Test(usage, a_failed_write_to_stdout_exits_1) {
  assert_exits(SQUALL_WITH((program_options){.output_path = "/dev/full"}, "planners"), 1, "No space left on device");
}

static const char *completions_of(const char *line) {
  const char *script = "source <(\"$0\" --generate bash); read -ra COMP_WORDS <<<\"$1\"; "
                       "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _squall; echo \"${COMPREPLY[*]}\"";
  const char *program = SQUALL_PROGRAM;
  return output_of(run_program((program_options){0}, (const char *[]){"bash", "-c", script, program, line, NULL}));
}

Test(usage, bash_completes_commands_flags_and_choices) {
  cr_assert_str_eq(completions_of("squall per"), "perplexity\n");
  cr_assert_str_eq(completions_of("squall run --top-"), completions_of("squall run model.gguf --top-"));
  assert_holds(completions_of("squall run --top-"), "--top-k --top-p");
  cr_assert_str_eq(completions_of("squall list --top-"), "\n");
  cr_assert_str_eq(completions_of("squall run -fa o"), "on off\n");
}

Test(usage, the_manual_page_and_the_other_shells_have_every_flag) {
  static const char *const formats[] = {"man", "zsh", "fish"};
  for (size_t i = 0; i < SQ_COUNT(formats); i++) {
    char *text = (char *)output_of(SQUALL("--generate", formats[i])), *end = text;
    for (const char *c = text; (*end = *c); c++) end += *c != '\\';
    for (const sq_command *command = sq_commands; command->name; command++) assert_holds(text, command->name);
    for (const sq_flag *flag = sq_flags; flag->name; flag++) assert_holds(text, flag->name + 2);
  }
  assert_exits(SQUALL("--generate", "csh"), 2, "man, bash, zsh or fish");
}
