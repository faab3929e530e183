// The manual page and the shells' completions, which the build writes from the tables of commands and flags.
#include "cli/reference.h"

#include <stdio.h>
#include <string.h>

#define FOR_COMMANDS(command) for (const sq_command *command = sq_commands; command->name; command++)
#define FOR_FLAGS(flag, command)                                                                                       \
  for (const sq_flag *flag = sq_flags; flag->name; flag++)                                                             \
    if (sq_command_takes(command, flag))

// Writes the text, with `escape` before each of the `special` characters.
static void put(const char *text, const char *special, const char *escape) {
  for (; *text; text++) printf("%s%c", strchr(special, *text) ? escape : "", *text);
}

static void put_roff(const char *before, const char *text, const char *after) {
  fputs(before, stdout);
  put(text ? text : "", "-\\", "\\");
  fputs(after, stdout);
}

static void print_manual(void) {
  printf(
      ".TH SQUALL 1 \"\" \"Squall %s\"\n.SH NAME\nsquall \\- run language models and task graphs on any OpenCL device\n"
      ".SH SYNOPSIS\n.B squall\n.I COMMAND\n[options]\n.SH DESCRIPTION\n"
      "MODEL is a GGUF file, a Hugging Face folder, or a hub name: org/repo[:quant].\n"
      "Results go to standard output, and everything else to standard error.\n.SH COMMANDS\n",
      squall_version());
  FOR_COMMANDS(command) {
    put_roff(".SS squall ", command->name, " ");
    put_roff("", command->operand, "\n\\&");
    put_roff("", command->summary, "\n");
    FOR_FLAGS(flag, command) {
      put_roff(".TP\n\\fB", flag->short_name, flag->short_name ? ", " : "");
      put_roff("", flag->name, "\\fR ");
      put_roff("\\fI", flag->value, "\\fR\n\\&");
      put_roff("", flag->help, "\n");
    }
  }
  puts(".SH OPTIONS\n.TP\n.B \\-\\-version\nprint the version\n"
       ".TP\n.BI \\-\\-generate \" man|bash|zsh|fish\"\nprint this page, or a shell's completions\n"
       ".SH ENVIRONMENT\n.TP\n.B XDG_CACHE_HOME\nholds compiled kernels, tunings and quantised models; by default "
       "~/.cache\n"
       ".TP\n.B HF_HOME, HF_TOKEN, HF_ENDPOINT, HF_HUB_OFFLINE\nthe hub and its cache, as for huggingface_hub\n"
       ".TP\n.B SQUALL_PLUGIN_PATH\nplug-ins, and folders of them, separated by colons\n"
       ".TP\n.B SQUALL_API_KEY\nthe key that the server asks for\n"
       ".TP\n.B SQUALL_HISTORY\nthe file of a chat's history; if it is empty, none is kept\n"
       ".TP\n.B NO_COLOR\nturns dimmed text off");
  puts(".SH EXIT STATUS\n0 when done, 1 after a failure, and 2 after wrong usage.");
}

static void put_choices(const sq_flag *flag) {
  for (const char *c = flag->value; c && *c; c++) putchar(*c == '|' ? ' ' : *c);
}

static void print_bash(void) {
  fputs("_squall() {\n  local word=${COMP_WORDS[COMP_CWORD]} words=\n  if ((COMP_CWORD == 1)); then\n    words='",
        stdout);
  FOR_COMMANDS(command) printf("%s ", command->name);
  puts("'\n  elif [[ $word == -* ]]; then\n    case ${COMP_WORDS[1]} in");
  FOR_COMMANDS(command) {
    printf("    %s) words='", command->name);
    FOR_FLAGS(flag, command) printf("%s ", flag->name);
    puts("' ;;");
  }
  puts("    esac\n  else\n    case ${COMP_WORDS[1]},${COMP_WORDS[COMP_CWORD - 1]} in");
  FOR_COMMANDS(command) FOR_FLAGS(flag, command) {
    if (flag->kind != SQ_CHOICE) continue;
    printf("    %s,%s | %s,%s) words='", command->name, flag->name, command->name,
           flag->short_name ? flag->short_name : flag->name);
    put_choices(flag);
    puts("' ;;");
  }
  puts("    esac\n  fi\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\ncomplete -o default -F "
       "_squall squall");
}

static void print_fish(void) {
  FOR_COMMANDS(command) {
    printf("complete -c squall -f -n __fish_use_subcommand -a %s -d '", command->name);
    put(command->summary, "'\\", "\\");
    puts("'");
    FOR_FLAGS(flag, command) {
      printf("complete -c squall -n '__fish_seen_subcommand_from %s' -l %s%s -d '", command->name, flag->name + 2,
             flag->value ? " -r" : "");
      put(flag->help, "'\\", "\\");
      if (flag->kind == SQ_CHOICE) fputs("' -f -a '", stdout), put_choices(flag);
      puts("'");
    }
  }
}

static void print_zsh(void) {
  fputs("#compdef squall\nif ((CURRENT == 2)); then\n  compadd", stdout);
  FOR_COMMANDS(command) printf(" %s", command->name);
  puts("\nelif [[ $PREFIX == -* ]]; then\n  case $words[2] in");
  FOR_COMMANDS(command) {
    printf("  %s) compadd --", command->name);
    FOR_FLAGS(flag, command) printf(" %s", flag->name);
    puts(" ;;");
  }
  puts("  esac\nelse\n  _files\nfi");
}

squall_status *sq_print_reference(const char *format) {
  static const struct {
    const char *name;
    void (*print)(void);
  } formats[] = {{"man", print_manual}, {"bash", print_bash}, {"zsh", print_zsh}, {"fish", print_fish}};
  for (size_t i = 0; format && i < SQ_COUNT(formats); i++)
    if (strcmp(format, formats[i].name) == 0) return formats[i].print(), NULL;
  return sq_fail(SQ_WRONG_USAGE, "--generate takes man, bash, zsh or fish");
}
