// Help, written from the tables of commands and flags.
#include "cli/arguments.h"
#include "cli/console.h"

#include <string.h>

static const char about_models[] = "MODEL is a GGUF file, a Hugging Face folder, or a hub name: org/repo[:quant].";

void sq_print_overview(sq_arena *arena) {
  puts("Squall runs language models on any OpenCL device, or on the CPU.\n\n"
       "Usage: squall COMMAND [options]\n\n"
       "Commands:");
  sq_table table = {arena};
  for (const sq_command *command = sq_commands; command->name; command++)
    SQ_ROW(&table, command->name, command->summary);
  sq_table_print(&table, "  ");
  printf("\nExample:\n  squall %s %s\n\n%s\n", sq_commands->name, sq_commands->examples[0], about_models);
  puts("'squall COMMAND --help' shows options and examples, and 'squall --version' the version.");
}

static void print_flags(sq_arena *arena, const sq_command *command, const char *title, unsigned groups) {
  sq_table table = {arena};
  for (const sq_flag *flag = sq_flags; flag->name; flag++) {
    if (!(flag->groups & groups & (command->groups | SQ_FLAGS_COMMON))) continue;
    const char *lead = flag->short_name ? SQ_FORMAT(arena, "%s, ", flag->short_name) : "    ";
    SQ_ROW(&table, SQ_FORMAT(arena, "%s%s %s", lead, flag->name, flag->value ? flag->value : ""), flag->help);
  }
  if (table.cells.count) printf("\n%s:\n", title);
  sq_table_print(&table, "  ");
}

void sq_print_help(sq_arena *arena, const sq_command *command) {
  printf("squall %s: %s\n\nUsage: squall %s", command->name, command->summary, command->name);
  if (command->operand) printf(" %s", command->operand);
  if (command->needs) printf(" %s", command->needs);
  puts(" [options]");
  if (command->operand && strstr(command->operand, "MODEL")) printf("\n%s\n", about_models);
  print_flags(arena, command, "Options", ~(unsigned)(SQ_FLAGS_ENGINE | SQ_FLAGS_SAMPLING));
  print_flags(arena, command, "Sampling, where the model's own defaults come first", SQ_FLAGS_SAMPLING);
  print_flags(arena, command, "Kernels and rope", SQ_FLAGS_ENGINE);
  puts("\nExamples:");
  for (size_t i = 0; i < SQ_COUNT(command->examples) && command->examples[i]; i++)
    printf("  squall %s%s%s\n", command->name, *command->examples[i] ? " " : "", command->examples[i]);
}
