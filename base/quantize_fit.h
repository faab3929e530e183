// Fitting grids of levels to runs of values, by weighted least squares. Eight runs go together, one in each vector
// lane.
#ifndef SQ_BASE_QUANTIZE_FIT_H
#define SQ_BASE_QUANTIZE_FIT_H

#include <stdbool.h>
#include <stdint.h>

enum { SQ_RUNS = 8, SQ_LONGEST_RUN = 32 };

// How a type counts: value = step * level + offset.
typedef struct {
  int length;          // of a run
  int lowest, highest; // level
  enum { SQ_NO_OFFSET, SQ_ANY_OFFSET, SQ_NEGATIVE_OFFSET } offset;
} sq_levels;

typedef struct {
  float step[SQ_RUNS], offset[SQ_RUNS];
} sq_grids;

typedef struct {
  sq_levels levels;
  float values[SQ_LONGEST_RUN][SQ_RUNS];
  float least[SQ_RUNS], most[SQ_RUNS]; // NaN if a value is not finite
  // For a search alone.
  float weights[SQ_LONGEST_RUN][SQ_RUNS], weight_sum[SQ_RUNS], value_sum[SQ_RUNS];
} sq_runs;

// Takes `count` runs that follow each other in `values`. The rest are zeros.
void sq_runs_load(sq_runs *runs, sq_levels levels, const float *values, int count);

// The grids that just reach each run's extremes.
sq_grids sq_runs_span(const sq_runs *runs);
// The grids with the least error that a search finds.
sq_grids sq_runs_search(sq_runs *runs);
// After a search: each run's error on its grid, less a constant of the run.
void sq_runs_error(const sq_runs *runs, const sq_grids *grids, float errors[SQ_RUNS]);

// The nearest levels, counted from the lowest, in the order of the values.
void sq_runs_round(const sq_runs *runs, const sq_grids *grids, uint8_t *levels);

#endif
