// The measures of a difference, and the tolerances that docs/debugging.md explains.
#include "cli/diff/judge.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Default tolerances, as NMSE.
static const double FLOAT_TOLERANCE = 1e-4, QUANTIZED_TOLERANCE = 2e-3;
// A real model amplifies 8-bit rounding: right results of SmolLM2 leap 20 times in one attention, and reach 0.17. So a
// task may be GROWTH times as far off as the worst before it. A faulty kernel shows where it first runs, while that is
// still little, and a result of zeros, with an NMSE of 1, never passes.
static const double GROWTH = 50, LOOSEST_TOLERANCE = 0.5;
// One value may be this many times as far off, beside its row's largest, as the tolerance lets all be on average.
static const double OUTLIER = 4;

static double tolerance_of(const sq_judge *judge) {
  if (judge->asked >= 0) return judge->asked;
  return judge->quantized ? fmin(fmax(QUANTIZED_TOLERANCE, GROWTH * judge->noise), LOOSEST_TOLERANCE) : FLOAT_TOLERANCE;
}

// The same infinity on both sides, as in a mask, is no error, and has no size to weigh errors by.
static void read_pair(const sq_result *ours, const sq_result *theirs, size_t index, double *a, double *b) {
  *a = sq_result_at(ours, index);
  *b = sq_result_at(theirs, index);
  if (isinf(*a) && *a == *b) *a = *b = 0;
}

static const char *describe_element(sq_arena *arena, const sq_result *ours, const sq_result *theirs, size_t index) {
  const int digits = ours->type == SQUALL_I32 ? 10 : 6;
  return SQ_FORMAT(arena, "row %zu, column %zu is %.*g against %.*g", index / (size_t)ours->columns,
                   index % (size_t)ours->columns, digits, sq_result_at(ours, index), digits,
                   sq_result_at(theirs, index));
}

typedef struct {
  double ours, theirs, product, error; // sums of squares, and of products
  size_t worst;                        // the index of the largest error, or of the first that is not finite
  double largest_error;
} sums;

static sums sum_up(const sq_result *ours, const sq_result *theirs, size_t first, size_t end) {
  sums s = {.worst = first};
  for (size_t i = first; i < end && isfinite(s.largest_error); i++) {
    double a, b;
    read_pair(ours, theirs, i, &a, &b);
    s.ours += a * a;
    s.theirs += b * b;
    s.product += a * b;
    s.error += (a - b) * (a - b);
    if (fabs(a - b) <= s.largest_error) continue;
    s.largest_error = fabs(a - b);
    s.worst = i;
  }
  return s;
}

static double row_peak(const sq_result *result, size_t row) {
  double peak = 0;
  for (size_t i = row * (size_t)result->columns; i < (row + 1) * (size_t)result->columns; i++)
    if (isfinite(sq_result_at(result, i))) peak = fmax(peak, fabs(sq_result_at(result, i)));
  return peak;
}

// A few wrong values, such as a kernel's last, hardly move the NMSE of a large result.
static const char *find_outlier(sq_arena *arena, const sq_result *ours, const sq_result *theirs, size_t rows,
                                double typical_size, double tolerance) {
  const size_t columns = (size_t)ours->columns;
  for (size_t row = 0; row < rows; row++) {
    const sums s = sum_up(ours, theirs, row * columns, (row + 1) * columns);
    const double size = fmax(fmax(row_peak(ours, row), row_peak(theirs, row)), typical_size);
    if (s.largest_error > OUTLIER * sqrt(tolerance) * size) return describe_element(arena, ours, theirs, s.worst);
  }
  return NULL;
}

// Whether our choice is the best of our own scores, and theirs is within rounding of it.
static bool is_near_tie(const sq_result *scores, const sq_result *choices, size_t row, double ours, double theirs,
                        double tolerance) {
  if (!scores || choices->columns != 1 || scores->rows != choices->rows) return false;
  if (fmin(ours, theirs) < 0 || fmax(ours, theirs) >= (double)scores->columns) return false;
  const size_t columns = (size_t)scores->columns, first = row * columns;
  const double best = sq_result_at(scores, first + (size_t)ours);
  double squares = 0;
  for (size_t i = first; i < first + columns; i++) {
    const double score = sq_result_at(scores, i);
    if (!(score <= best)) return false;
    squares += score * score;
  }
  return best - sq_result_at(scores, first + (size_t)theirs) <= OUTLIER * sqrt(tolerance * squares / (double)columns);
}

static void judge_integers(const sq_judge *judge, const sq_result *theirs, size_t count, sq_verdict *verdict) {
  const sq_result *ours = verdict->result;
  for (size_t i = 0; i < count && !verdict->departure; i++) {
    const double a = sq_result_at(ours, i), b = sq_result_at(theirs, i);
    if (a == b) continue;
    if (is_near_tie(judge->scores, ours, i, a, b, verdict->tolerance))
      verdict->ties++;
    else
      verdict->departure = describe_element(judge->arena, ours, theirs, i);
  }
}

void sq_judge_pass_over(sq_judge *judge, const sq_result *ours) {
  judge->quantized |= ours->quantized;
  if (ours->type == SQUALL_F32) judge->scores = ours;
  if (ours->mixes) judge->rerouted = NULL;
}

sq_verdict sq_judge_shape(sq_judge *judge, const sq_result *ours, const char *other_shape) {
  sq_judge_pass_over(judge, ours);
  return (sq_verdict){ours,
                      NAN,
                      NAN,
                      NAN,
                      tolerance_of(judge),
                      SQ_FORMAT(judge->arena, "the shape is [%" PRId64 ", %" PRId64 "] against %s", ours->rows,
                                ours->columns, other_shape)};
}

static sq_verdict judge_values(sq_judge *judge, const sq_result *ours, const sq_result *theirs) {
  sq_judge_pass_over(judge, ours);
  const size_t rows = (size_t)sq_min(ours->rows, theirs->rows), count = rows * (size_t)ours->columns;
  const sums s = sum_up(ours, theirs, 0, count);
  const double lengths = sqrt(s.ours) * sqrt(s.theirs);
  sq_verdict verdict = {ours,
                        .cosine = s.error == 0   ? 1
                                  : lengths == 0 ? 0
                                                 : s.product / lengths,
                        .largest_error = s.largest_error, .nmse = s.error == 0 ? 0 : s.error / s.theirs,
                        .tolerance = tolerance_of(judge)};

  sq_arena *arena = judge->arena;
  if (ours->type == SQUALL_I32)
    judge_integers(judge, theirs, count, &verdict);
  else if (!isfinite(s.largest_error))
    verdict.departure = describe_element(arena, ours, theirs, s.worst);
  else if (verdict.nmse > verdict.tolerance)
    verdict.departure = SQ_FORMAT(arena, "the NMSE is %.2g, over the tolerance of %.2g; at worst, %s", verdict.nmse,
                                  verdict.tolerance, describe_element(arena, ours, theirs, s.worst));
  else
    verdict.departure = find_outlier(arena, ours, theirs, rows, sqrt(s.theirs / (double)count), verdict.tolerance);
  if (ours->type == SQUALL_F32 && !verdict.departure) judge->noise = fmax(judge->noise, verdict.nmse);
  return verdict;
}

// Rounding reorders experts that are nearly level, and now and then swaps the last for another. Marks those rows, and
// counts them. False if more experts are swapped than rounding explains.
static bool find_rerouted(sq_judge *judge, const sq_result *ours, const sq_result *theirs, size_t *ties) {
  const size_t rows = (size_t)sq_min(ours->rows, theirs->rows), choices = (size_t)ours->columns / 2;
  bool *rerouted = SQ_ARRAY(judge->arena, bool, rows + 1);
  size_t count = 0, swapped = 0;
  for (size_t row = 0; row < rows; count += rerouted[row++]) {
    const size_t first = (2 * row + 1) * choices, end = first + choices;
    for (size_t i = first; i < end; i++) {
      bool chosen = false;
      for (size_t j = first; j < end; j++) chosen |= sq_result_at(ours, i) == sq_result_at(theirs, j);
      swapped += !chosen;
      rerouted[row] |= sq_result_at(ours, i) != sq_result_at(theirs, i);
    }
  }
  const bool explained = (double)swapped <= ceil(OUTLIER * sqrt(tolerance_of(judge)) * (double)(rows * choices));
  judge->rerouted = explained && count ? rerouted : NULL;
  judge->routed_rows = rows;
  *ties = count;
  return explained;
}

// The rerouted rows are left out. After their mix they are noise, which later tasks may amplify.
static sq_verdict judge_other_rows(sq_judge *judge, const sq_result *ours, const sq_result *theirs) {
  const size_t rows = judge->routed_rows, columns = (size_t)ours->columns, row_bytes = columns * sizeof(float);
  sq_result patched = *theirs;
  patched.values.data = memcpy(sq_allocated(malloc(theirs->values.size)), theirs->values.data, theirs->values.size);
  for (size_t row = 0; row < rows; row++)
    if (judge->rerouted[row])
      memcpy(patched.values.data + row * row_bytes, ours->values.data + row * row_bytes, row_bytes);
  const sq_verdict verdict = judge_values(judge, ours, &patched);
  free(patched.values.data);
  if (!ours->mixes && !theirs->mixes) return verdict;
  const sums s = sum_up(ours, theirs, 0, rows * columns);
  judge->noise = fmax(judge->noise, s.error / s.theirs);
  judge->quantized = true;
  judge->rerouted = NULL;
  return verdict;
}

// A copy with zeros for the experts' numbers, which would drown the weights.
static sq_result weights_of(sq_arena *arena, const sq_result *routes) {
  sq_result weights = *routes;
  const size_t half = (size_t)routes->columns / 2 * sizeof(float);
  weights.values.data = SQ_COPY(arena, routes->values.data, routes->values.size);
  for (size_t row = 0; row < (size_t)routes->rows; row++) memset(weights.values.data + (2 * row + 1) * half, 0, half);
  return weights;
}

static sq_verdict judge_routes(sq_judge *judge, const sq_result *ours, const sq_result *theirs) {
  size_t ties;
  if (!find_rerouted(judge, ours, theirs, &ties)) return judge_values(judge, ours, theirs);
  const sq_result a = weights_of(judge->arena, ours), b = weights_of(judge->arena, theirs);
  sq_verdict verdict = ties ? judge_other_rows(judge, &a, &b) : judge_values(judge, &a, &b);
  judge->scores = verdict.result = ours;
  verdict.ties = ties;
  return verdict;
}

sq_verdict sq_judge_result(sq_judge *judge, const sq_result *ours, const sq_result *theirs) {
  judge->quantized |= theirs->quantized;
  if (ours->routes || theirs->routes) return judge_routes(judge, ours, theirs);
  const bool routed =
      judge->rerouted && ours->type == SQUALL_F32 && (size_t)sq_min(ours->rows, theirs->rows) == judge->routed_rows;
  return routed ? judge_other_rows(judge, ours, theirs) : judge_values(judge, ours, theirs);
}
