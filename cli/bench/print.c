// Results on stdout, as Markdown, CSV or JSON.
#include "base/numbers.h"
#include "base/utf8.h"
#include "cli/bench/columns.h"
#include "cli/console.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// A lone asterisk, and an underscore inside a word, mean nothing in Markdown. Names are full of them, so they stay.
static bool is_markup(const char *text, const char *at) {
  if (*at == '*') return strchr(text, '*') != strrchr(text, '*');
  if (*at == '_') return at == text || !isalnum((unsigned char)at[-1]) || !isalnum((unsigned char)at[1]);
  return strchr("\\`|<>[]&~$#", *at) != NULL;
}

static const char *escape_markdown(sq_arena *arena, const char *text) {
  char *escaped = SQ_ARRAY(arena, char, 2 * strlen(text) + 1), *end = escaped;
  for (const char *at = text; *at; at++) {
    if (is_markup(text, at)) *end++ = '\\';
    *end++ = *at;
  }
  return escaped;
}

static int width_of(const char *text) { return (int)sq_utf8_count(sq_span_of(text)); }

static const char *markdown_cell(sq_arena *arena, const sq_column *column, const json_t *row) {
  return row ? escape_markdown(arena, column->spell(arena, row, column->field)) : column->title;
}

// A NULL row prints the titles.
static void print_markdown_row(sq_arena *arena, sq_columns columns, const json_t *row) {
  for (const sq_column *column = columns.items; column < columns.items + columns.count; column++) {
    const char *cell = markdown_cell(arena, column, row);
    const int wide_bytes = (int)strlen(cell) - width_of(cell);
    printf("| %*s ", column->width + (column->width < 0 ? -wide_bytes : wide_bytes), cell);
  }
  puts("|");
}

static void print_markdown_head(sq_arena *arena, sq_columns columns) {
  print_markdown_row(arena, columns, NULL);
  for (const sq_column *column = columns.items; column < columns.items + columns.count; column++) {
    fputs("| ", stdout);
    for (int i = 1; i < abs(column->width); i++) putchar('-');
    fputs(column->width < 0 ? "- " : ": ", stdout);
  }
  puts("|");
}

static void print_works(sq_arena *arena, const char *caption, sq_works works, const sq_run_profile *profile) {
  const sq_columns columns = sq_work_columns(arena);
  json_t *rows = json_array();
  for (size_t i = 0; i < works.count; i++) {
    json_t *row = sq_work_row(arena, &works.items[i], profile);
    json_array_append_new(rows, row);
    for (sq_column *column = columns.items; column < columns.items + columns.count; column++) {
      const int width = (int)sq_max(abs(column->width), width_of(markdown_cell(arena, column, row)));
      column->width = column->width < 0 ? -width : width;
    }
  }
  printf("\n%s\n\n", caption);
  print_markdown_head(arena, columns);
  for (size_t i = 0; i < works.count; i++) print_markdown_row(arena, columns, json_array_get(rows, i));
  json_decref(rows);
}

static void print_markdown_profile(sq_arena *arena, const sq_result *result) {
  const sq_run_profile *profile = &result->profile;
  printf("\n## Profile of %s\n\n", escape_markdown(arena, sq_format_name(arena, sq_result_title(arena, result))));
  printf("%s takes %s in %zu launch%s.\n%s\n", sq_number_of(result->row, "n_gen") > 0 ? "A token" : "A run",
         sq_format_seconds(arena, profile->total.seconds), profile->total.count, profile->total.count == 1 ? "" : "es",
         sq_describe_limits(arena, &profile->limits));
  if (profile->total.timed_on_host) puts("Launches marked (host) " SQ_TIMED_ON_HOST ".");
  if (sq_has_layers(profile)) print_works(arena, "Over all layers, slowest first:", profile->layers, profile);
  print_works(arena, "In order:", profile->launches, profile);
}

// Lists become words with spaces between them, and objects "name=value" words.
static const char *csv_text(sq_arena *arena, json_t *value) {
  if (json_is_string(value)) return json_string_value(value);
  if (json_is_integer(value)) return SQ_FORMAT(arena, "%lld", json_integer_value(value));
  if (json_is_real(value)) return SQ_FORMAT(arena, "%.15g", json_real_value(value));
  if (json_is_boolean(value)) return json_is_true(value) ? "true" : "false";
  sq_words words = {0};
  for (size_t i = 0; i < json_array_size(value); i++)
    SQ_APPEND(arena, &words, csv_text(arena, json_array_get(value, i)));
  const char *name;
  json_t *item;
  json_object_foreach(value, name, item)
      SQ_APPEND(arena, &words, SQ_FORMAT(arena, "%s=%s", name, csv_text(arena, item)));
  return sq_join(arena, words, " ");
}

// An apostrophe keeps a spreadsheet from taking text for a formula.
static const char *csv_cell(sq_arena *arena, json_t *value) {
  const char *text = csv_text(arena, value);
  const bool formula = !json_is_number(value) && *text && strchr("=+-@\t\r", *text);
  sq_words pieces = {0}; // between quotes, which CSV doubles
  for (char *rest = SQ_FORMAT(arena, "%s", text); rest;) SQ_APPEND(arena, &pieces, strsep(&rest, "\""));
  return SQ_FORMAT(arena, "\"%s%s\"", formula ? "'" : "", sq_join(arena, pieces, "\"\""));
}

// A line holds a result's fields, and with a profile those of one piece of work. Samples come once, beside the total.
static void print_csv_line(sq_arena *arena, json_t *row, const char *kind, json_t *work, bool with_header) {
  sq_words fields = {0}, cells = {0};
  const char *field;
  json_t *value;
  json_object_foreach(row, field, value) {
    if (strcmp(field, "profile") == 0) continue;
    SQ_APPEND(arena, &fields, field);
    SQ_APPEND(arena, &cells, csv_cell(arena, json_is_array(value) && strcmp(kind, "total") != 0 ? NULL : value));
  }
  if (work) {
    SQ_APPEND(arena, &fields, "profile_row");
    SQ_APPEND(arena, &cells, SQ_FORMAT(arena, "\"%s\"", kind));
  }
  json_object_foreach(work, field, value) {
    SQ_APPEND(arena, &fields, SQ_FORMAT(arena, "profile_%s", field));
    SQ_APPEND(arena, &cells, csv_cell(arena, value));
  }
  if (with_header) puts(sq_join(arena, fields, ","));
  sq_print_result(sq_span_of(SQ_FORMAT(arena, "%s\n", sq_join(arena, cells, ","))));
}

static void print_csv(sq_arena *arena, json_t *row, bool first) {
  static const char *const lists[] = {"layers", "launches"};
  const json_t *profile = json_object_get(row, "profile");
  print_csv_line(arena, row, "total", json_object_get(profile, "total"), first);
  for (size_t i = 0; i < SQ_COUNT(lists); i++) {
    const json_t *works = json_object_get(profile, lists[i]);
    for (size_t j = 0; j < json_array_size(works); j++)
      print_csv_line(arena, row, lists[i], json_array_get(works, j), false);
  }
}

void sq_print_latest_result(const sq_bench *bench) {
  const sq_report_format format = bench->arguments->bench.format;
  const bool first = bench->results.count == 1;
  json_t *row = bench->results.items[bench->results.count - 1].row;
  if (format == SQ_REPORT_CSV) print_csv(bench->arena, row, first);
  if (format != SQ_REPORT_MARKDOWN) return;
  const sq_columns columns = sq_result_columns(bench);
  if (first) print_markdown_head(bench->arena, columns);
  print_markdown_row(bench->arena, columns, row);
}

void sq_print_end_of_results(const sq_bench *bench) {
  const sq_report_format format = bench->arguments->bench.format;
  if (format == SQ_REPORT_JSON) sq_print_json(json_incref(bench->rows));
  if (format != SQ_REPORT_MARKDOWN || !bench->arguments->bench.profile) return;
  for (size_t i = 0; i < bench->results.count; i++) print_markdown_profile(bench->arena, &bench->results.items[i]);
}
