// Measured numbers: their statistics, the fields of JSON that hold them, and how they are spelled for people.
#ifndef SQ_CLI_BENCH_FIGURES_H
#define SQ_CLI_BENCH_FIGURES_H

#include "cli/memory.h"

#include <jansson.h>

typedef struct {
  double *items;
  size_t count;
} sq_samples;

typedef struct {
  double mean, deviation, least, most, median;
  double spread; // the median absolute deviation, scaled to equal `deviation` for normal samples. Outliers leave it be
} sq_statistics;

// There must be a sample.
sq_statistics sq_summarize(sq_samples samples);

void sq_set_text(json_t *row, const char *field, const char *text);
void sq_set_integer(json_t *row, const char *field, int64_t number);
void sq_set_nanoseconds(json_t *row, const char *field, double seconds);
// What is not finite becomes null.
void sq_set_real(json_t *row, const char *field, double number);
// "" and NaN stand for a field that holds something else.
const char *sq_text_of(const json_t *row, const char *field);
double sq_number_of(const json_t *row, const char *field);

// "1.25 ms", "37.1 GB/s" and "4.2%". The last two are "-" for zero and NaN.
const char *sq_format_seconds(sq_arena *arena, double seconds);
const char *sq_format_amount(sq_arena *arena, double amount, const char *unit);
const char *sq_format_share(sq_arena *arena, double share);
// Control characters and stray bytes are spelled out, as "\x0a".
const char *sq_format_name(sq_arena *arena, const char *name);

#endif
