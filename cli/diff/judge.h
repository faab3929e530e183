// Judging whether two results of a task differ by more than rounding.
#ifndef SQ_CLI_DIFF_JUDGE_H
#define SQ_CLI_DIFF_JUDGE_H

#include "cli/diff/recording.h"

// It follows the tasks in order, since rounding errors grow from one to the next.
typedef struct {
  sq_arena *arena;
  double asked;            // the user's tolerance; negative for the default
  bool quantized;          // some task so far has rounded to 8 bits
  double noise;            // the largest NMSE that has agreed
  const sq_result *scores; // our last result of floats, among which a task may choose
  const bool *rerouted;    // from a route to its mix: the rows whose experts differ, of
  size_t routed_rows;
} sq_judge;

typedef struct {
  const sq_result *result;
  double cosine, largest_error, nmse; // NaN where they have no meaning
  double tolerance;
  const char *departure; // why the two differ; NULL if they agree
  size_t ties;           // rows whose choices differ only because two scores are as good as equal
} sq_verdict;

sq_verdict sq_judge_result(sq_judge *judge, const sq_result *ours, const sq_result *theirs);
// Takes note of a result that has nothing to be compared with.
void sq_judge_pass_over(sq_judge *judge, const sq_result *ours);
// The verdict on a result whose counterpart has another shape.
sq_verdict sq_judge_shape(sq_judge *judge, const sq_result *ours, const char *other_shape);

#endif
