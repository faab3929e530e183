// Statistics, fields and spellings of measured numbers.
#include "cli/bench/figures.h"

#include "cli/console.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int compare_numbers(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double sort_for_median(double *numbers, size_t count) {
  qsort(numbers, count, sizeof *numbers, compare_numbers);
  return numbers[(count - 1) / 2] / 2 + numbers[count / 2] / 2;
}

sq_statistics sq_summarize(sq_samples samples) {
  const size_t count = samples.count;
  double *numbers = memcpy(sq_allocated(calloc(count, sizeof *numbers)), samples.items, count * sizeof *numbers);
  sq_statistics s = {.median = sort_for_median(numbers, count)};
  s.least = numbers[0];
  s.most = numbers[count - 1];
  double squares = 0;
  for (size_t i = 0; i < count; i++) s.mean += numbers[i] / (double)count;
  for (size_t i = 0; i < count; i++) squares += (numbers[i] - s.mean) * (numbers[i] - s.mean);
  s.deviation = count > 1 ? sqrt(squares / (double)(count - 1)) : 0;
  for (size_t i = 0; i < count; i++) numbers[i] = fabs(numbers[i] - s.median);
  s.spread = 1.4826 * sort_for_median(numbers, count);
  free(numbers);
  return s;
}

void sq_set_text(json_t *row, const char *field, const char *text) {
  json_object_set_new(row, field, sq_json_text(text));
}

void sq_set_integer(json_t *row, const char *field, int64_t number) {
  json_object_set_new(row, field, json_integer(number));
}

void sq_set_nanoseconds(json_t *row, const char *field, double seconds) {
  sq_set_integer(row, field, llround(seconds * 1e9));
}

void sq_set_real(json_t *row, const char *field, double number) {
  json_object_set_new(row, field, isfinite(number) ? json_real(number) : json_null());
}

const char *sq_text_of(const json_t *row, const char *field) {
  const char *text = json_string_value(json_object_get(row, field));
  return text ? text : "";
}

double sq_number_of(const json_t *row, const char *field) {
  const json_t *value = json_object_get(row, field);
  return json_is_number(value) ? json_number_value(value) : NAN;
}

// Three digits, and the first of the prefixes, each a thousand times the last, that they fit.
static const char *format_scaled(sq_arena *arena, double number, const char *const *prefixes, const char *unit) {
  for (; number >= 999.5 && prefixes[1]; prefixes++) number /= 1000;
  const int decimals = number == 0 || number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;
  return SQ_FORMAT(arena, "%.*f %s%s", decimals, number, *prefixes, unit);
}

const char *sq_format_seconds(sq_arena *arena, double seconds) {
  return format_scaled(arena, seconds * 1e9, (const char *[]){"n", "µ", "m", "", NULL}, "s");
}

const char *sq_format_amount(sq_arena *arena, double amount, const char *unit) {
  return amount > 0 ? format_scaled(arena, amount, (const char *[]){"", "k", "M", "G", "T", "P", NULL}, unit) : "-";
}

const char *sq_format_share(sq_arena *arena, double share) {
  return share > 0 ? SQ_FORMAT(arena, "%.1f%%", 100 * share) : "-";
}

const char *sq_format_name(sq_arena *arena, const char *name) {
  sq_table table = {arena};
  SQ_ROW(&table, name);
  return table.cells.items[0];
}
