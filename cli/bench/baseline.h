// Comparing results with those of an earlier run, and the gate on slowdowns.
#ifndef SQ_CLI_BENCH_BASELINE_H
#define SQ_CLI_BENCH_BASELINE_H

#include "cli/bench/figures.h"

typedef struct {
  const char *path;      // NULL if there is no baseline
  double max_regression; // a fraction; negative if there is no gate
  json_t *rows;
  bool *used; // by row
  size_t compared, regressed;
} sq_baseline;

// Reads the rows at `path`, which the caller releases even after a failure.
squall_status *sq_baseline_read(sq_arena *arena, sq_baseline *baseline);
// Adds the comparison's fields to a row, and says on stderr what is amiss.
void sq_baseline_compare(sq_arena *arena, sq_baseline *baseline, json_t *row, const char *title);
// Names the rows that nothing was compared with. Fails after a regression, or if nothing was compared at all.
squall_status *sq_baseline_judge(const sq_baseline *baseline);

#endif
