// The tables that people read, in Markdown and on the web page: their columns, and the text of their cells.
#ifndef SQ_CLI_BENCH_COLUMNS_H
#define SQ_CLI_BENCH_COLUMNS_H

#include "cli/bench/bench.h"

typedef const char *sq_cell_fn(sq_arena *arena, const json_t *row, const char *field);

typedef struct {
  const char *title, *field;
  sq_cell_fn *spell;
  int width; // the least, in characters. A negative one aligns to the left
} sq_column;

typedef struct {
  sq_column *items;
  size_t count;
} sq_columns;

// For the rows of results, and for those of sq_work_row.
sq_columns sq_result_columns(const sq_bench *bench);
sq_columns sq_work_columns(sq_arena *arena);
json_t *sq_work_row(sq_arena *arena, const sq_work *work, const sq_run_profile *profile);

// Says what the device's limits are, in a sentence.
const char *sq_describe_limits(sq_arena *arena, const squall_limits *limits);

#endif
