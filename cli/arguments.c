// Parses a command line by the tables of commands and flags.
#include "cli/arguments.h"

#include "base/numbers.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 32 };

// The fewest insertions, deletions, changes and swaps of neighbours that turn one short word into another.
static int count_edits(const char *from, const char *to) {
  const int rows = (int)strnlen(from, LONGEST_NAME), columns = (int)strnlen(to, LONGEST_NAME);
  int edits[LONGEST_NAME + 1][LONGEST_NAME + 1] = {0};
  for (int i = 0; i <= rows; i++)
    for (int j = 0; j <= columns; j++) {
      int64_t best = i + j;
      if (i && j)
        best = sq_min(sq_min(edits[i - 1][j], edits[i][j - 1]) + 1, edits[i - 1][j - 1] + (from[i - 1] != to[j - 1]));
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        best = sq_min(best, edits[i - 2][j - 2] + 1);
      edits[i][j] = (int)best;
    }
  return edits[rows][columns];
}

// The search for the name that a mistyped word most likely means.
typedef struct {
  const char *typed, *best;
  int edits;
} name_search;

static void consider(name_search *guess, const char *name) {
  const size_t size = strlen(guess->typed);
  const bool extends = size > 3 && strncmp(guess->typed, name, (size_t)sq_min(size, strlen(name))) == 0;
  const int edits = extends ? 1 : count_edits(guess->typed, name);
  if (edits > (size > 4 ? 2 : 1) || (guess->best && edits >= guess->edits)) return;
  guess->best = name;
  guess->edits = edits;
}

static squall_status *fail_unknown(const char *what, const name_search *guess) {
  if (!guess->best) return sq_fail(SQ_WRONG_USAGE, "unknown %s '%s'", what, guess->typed);
  return sq_fail(SQ_WRONG_USAGE, "unknown %s '%s'; did you mean '%s'?", what, guess->typed, guess->best);
}

squall_status *sq_find_command(const char *name, const sq_command **command) {
  name_search guess = {name};
  for (const sq_command *known = sq_commands; known->name; known++) {
    if (strcmp(known->name, name) == 0) {
      *command = known;
      return NULL;
    }
    consider(&guess, known->name);
  }
  return fail_unknown("command", &guess);
}

static bool is_named(const sq_flag *flag, const char *name) {
  return strcmp(flag->name, name) == 0 || (flag->short_name && strcmp(flag->short_name, name) == 0);
}

static const sq_flag *find_flag(const sq_command *command, const char *name) {
  for (const sq_flag *flag = sq_flags; flag->name; flag++)
    if (sq_command_takes(command, flag) && is_named(flag, name)) return flag;
  return NULL;
}

static squall_status *fail_unknown_flag(const sq_command *command, const char *name) {
  static const char *const media[] = {"--image", "--audio", "--mmproj", "-mm"};
  for (size_t i = 0; i < SQ_COUNT(media); i++)
    if (strcmp(name, media[i]) == 0)
      return sq_fail(SQ_WRONG_USAGE, "%s is not supported: Squall runs only the text side of a model", name);
  name_search guess = {name};
  for (const sq_flag *flag = sq_flags; flag->name; flag++) {
    if (is_named(flag, name)) return sq_fail(SQ_WRONG_USAGE, "'%s' does not take %s", command->name, name);
    if (sq_command_takes(command, flag)) consider(&guess, flag->name);
  }
  return fail_unknown("option", &guess);
}

static squall_status *parse_integer(const sq_flag *flag, const char *text, int32_t *value) {
  char *end;
  const long long number = strtoll(text, &end, 10);
  if (end == text || end[strspn(end, " \n")] || (double)number < flag->least || (double)number > flag->most)
    return sq_fail(SQ_WRONG_USAGE, "'%s' is not a whole number from %.0f to %.0f", text, flag->least, flag->most);
  *value = (int32_t)number;
  return NULL;
}

// Brackets may enclose the list, so that the output of `squall tokenize` is one.
static squall_status *parse_integers(sq_arena *arena, const sq_flag *flag, const char *text, sq_integers *list) {
  const size_t size = strlen(text);
  char *rest = size > 1 && text[0] == '[' && text[size - 1] == ']' ? SQ_COPY(arena, text + 1, size - 2)
                                                                   : SQ_COPY(arena, text, size);
  while (rest) {
    int32_t number = 0;
    SQ_TRY(parse_integer(flag, strsep(&rest, ","), &number));
    SQ_APPEND(arena, list, number);
  }
  return NULL;
}

static squall_status *parse_real(const sq_flag *flag, const char *text, float *value) {
  char *end;
  const double number = strtod(text, &end);
  if (end == text || *end || !(number >= flag->least && number <= flag->most))
    return sq_fail(SQ_WRONG_USAGE, "'%s' is not a number from %g to %g", text, flag->least, flag->most);
  *value = (float)number;
  return NULL;
}

static squall_status *parse_seed(const char *text, uint64_t *value) {
  errno = 0;
  *value = strtoull(text, NULL, 10); // makes SQ_ANY_SEED of -1
  if (strcmp(text, "-1") == 0 || (*text && !text[strspn(text, "0123456789")] && errno == 0)) return NULL;
  return sq_fail(SQ_WRONG_USAGE, "'%s' is not a whole number from 0 to 2^64 - 1", text);
}

// Units are powers of 1024, however they are spelled: "2G", "2GB" or "2GiB".
static squall_status *parse_size(const char *text, uint64_t *value) {
  static const char units[] = "KMGT";
  char *end;
  double bytes = strtod(text, &end);
  const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
  if (unit) bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
  const char *rest = end + (unit != NULL);
  const bool ends_well = !*rest || strcasecmp(rest, "B") == 0 || (unit && strcasecmp(rest, "iB") == 0);
  if (!ends_well || !(bytes >= 1 && bytes < 0x1p63))
    return sq_fail(SQ_WRONG_USAGE, "'%s' is not a size, such as 512M or 1.5G", text);
  *value = (uint64_t)bytes;
  return NULL;
}

static squall_status *parse_choice(const sq_flag *flag, const char *text, int *value) {
  const char *choice = flag->value;
  for (*value = 0; *choice; ++*value) {
    const size_t size = strcspn(choice, "|");
    if (sq_span_is((sq_span){choice, size}, text)) return NULL;
    choice += size + (choice[size] == '|');
  }
  return sq_fail(SQ_WRONG_USAGE, "'%s' is not one of %s", text, flag->value);
}

static squall_status *store(const sq_flag *flag, const char *text, sq_arguments *arguments) {
  void *field = (char *)arguments + flag->offset;
  switch (flag->kind) {
  case SQ_SWITCH: *(bool *)field = true; break;
  case SQ_WORD: *(const char **)field = text; break;
  case SQ_WORDS: SQ_APPEND(arguments->arena, (sq_words *)field, text); break;
  case SQ_CHOICE: return parse_choice(flag, text, field);
  case SQ_RANGE: break; // takes two words
  case SQ_INTEGER: return parse_integer(flag, text, field);
  case SQ_INTEGERS: return parse_integers(arguments->arena, flag, text, field);
  case SQ_REAL: return parse_real(flag, text, field);
  case SQ_SEED: return parse_seed(text, field);
  case SQ_SIZE: return parse_size(text, field);
  }
  return NULL;
}

static squall_status *parse_range(const sq_flag *flag, const char *first, const char *last, int32_t *range) {
  SQ_TRY(parse_integer(flag, first, &range[0]));
  SQ_TRY(parse_integer(flag, last, &range[1]));
  return range[0] <= range[1] ? NULL : sq_fail(SQ_WRONG_USAGE, "%d comes after %d", range[0], range[1]);
}

// Parses the flag at `**words`, and leaves `*words` at the last word that it used.
static squall_status *parse_flag(const sq_command *command, char *const **words, sq_arguments *arguments) {
  const char *word = **words, *equals = strchr(word, '=');
  const char *name = equals ? SQ_COPY(arguments->arena, word, (size_t)(equals - word)) : word;
  const sq_flag *flag = find_flag(command, name);
  if (!flag) return fail_unknown_flag(command, name);
  if (flag->kind == SQ_SWITCH)
    return equals ? sq_fail(SQ_WRONG_USAGE, "%s takes no value", name) : store(flag, "", arguments);
  const char *value = equals ? equals + 1 : *++*words;
  if (!value) return sq_fail(SQ_WRONG_USAGE, "%s needs a value: %s", name, flag->value);
  if (flag->kind != SQ_RANGE) return sq_annotate(store(flag, value, arguments), "%s", name);
  const char *last = *++*words;
  if (!last) return sq_fail(SQ_WRONG_USAGE, "%s needs two values: %s", name, flag->value);
  return sq_annotate(parse_range(flag, value, last, (void *)((char *)arguments + flag->offset)), "%s", name);
}

squall_status *sq_parse_arguments(const sq_command *command, char *const *words, sq_arguments *arguments) {
  sq_words operands = {0};
  for (bool flags_ended = false; *words && !arguments->help; words++) {
    if (flags_ended || (*words)[0] != '-')
      SQ_APPEND(arguments->arena, &operands, *words);
    else if (strcmp(*words, "--") == 0)
      flags_ended = true;
    else
      SQ_TRY(parse_flag(command, &words, arguments));
  }
  if (arguments->help) return NULL;

  const size_t room = command->operand && !arguments->operand;
  if (operands.count > room)
    return sq_fail(SQ_WRONG_USAGE, "unexpected argument '%s'%s", operands.items[room],
                   command->groups & SQ_FLAGS_RUN ? "; a prompt follows -p, in quotes" : "");
  if (operands.count) arguments->operand = operands.items[0];
  if (!arguments->operand && command->operand && command->operand[0] != '[')
    return sq_fail(SQ_WRONG_USAGE, "'%s' needs a %s", command->name, command->operand);
  return NULL;
}

squall_status *sq_blame_usage(squall_status *status) {
  return sq_recode(status, SQUALL_INVALID_ARGUMENT, SQ_WRONG_USAGE);
}
