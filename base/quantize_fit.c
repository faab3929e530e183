// Given levels l, the error sum w (x - step l - offset)^2 is a quadratic in the step and the offset, whose minimum has
// a closed form. The search rounds to many trial grids, solves each, and keeps the best. Inner loops run over the
// lanes, so they vectorise without reordering a sum, and every machine gets the same bits.
#include "base/quantize_fit.h"

#include <float.h>
#include <math.h>

#define EACH_RUN for (int r = 0; r < SQ_RUNS; r++)

static inline float lesser(float a, float b) { return a < b ? a : b; }
static inline float greater(float a, float b) { return a > b ? a : b; }

// A NaN becomes the lowest level. Floats near 1.5 * 2^23 are whole, so the addition rounds.
static inline float nearest_level(float steps, float lowest, float highest) {
  const float shifted = steps + 0x1.8p23F;
  return lesser(greater(shifted - 0x1.8p23F, lowest), highest);
}

static void invert_steps(const sq_grids *grids, float inverses[SQ_RUNS]) {
  EACH_RUN inverses[r] = fabsf(grids->step[r]) >= FLT_MIN ? 1 / grids->step[r] : 0;
}

void sq_runs_load(sq_runs *restrict runs, sq_levels levels, const float *restrict values, int count) {
  runs->levels = levels;
  for (int r = 0; r < count; r++)
    for (int i = 0; i < levels.length; i++) runs->values[i][r] = *values++;
  for (int r = count; r < SQ_RUNS; r++)
    for (int i = 0; i < levels.length; i++) runs->values[i][r] = 0;

  float least[SQ_RUNS], most[SQ_RUNS], poison[SQ_RUNS] = {0};
  EACH_RUN least[r] = most[r] = levels.offset == SQ_ANY_OFFSET ? runs->values[0][r] : 0;
  for (int i = 0; i < levels.length; i++) {
    EACH_RUN {
      least[r] = lesser(runs->values[i][r], least[r]);
      most[r] = greater(runs->values[i][r], most[r]);
      poison[r] += 0 * runs->values[i][r];
    }
  }
  EACH_RUN runs->least[r] = least[r] + poison[r];
  EACH_RUN runs->most[r] = most[r] + poison[r];
}

// A grid on which the values reach `excess` levels further than it does. With an offset, `below` is the share of that
// excess at the low end. Without one, the step's sign gives the longer side, the negative levels, to the extreme value.
static sq_grids stretched(const sq_runs *runs, float excess, float below) {
  sq_grids grids = {0};
  EACH_RUN {
    const float least = runs->least[r], most = runs->most[r];
    if (runs->levels.offset == SQ_NO_OFFSET) {
      grids.step[r] = (-least > most ? least : most) / ((float)runs->levels.lowest - excess);
    } else {
      grids.step[r] = (most - least) / ((float)runs->levels.highest + excess);
      grids.offset[r] = least + below * excess * grids.step[r];
    }
  }
  return grids;
}

sq_grids sq_runs_span(const sq_runs *runs) { return stretched(runs, 0, 0); }

// A large weight of a model matters more than its share of the squared error, so clipping it has to cost more.
// A fine grid has little to gain by clipping, and does most good by hitting the largest values.
static void weigh(sq_runs *runs) {
  const bool fine = runs->levels.highest - runs->levels.lowest > 32;
  const float least = fine ? 0.05F : 1, linear = fine ? 0 : 1, square = fine ? 1 : 0;
  float power[SQ_RUNS] = {0}, inverse[SQ_RUNS];
  for (int i = 0; i < runs->levels.length; i++) EACH_RUN power[r] += runs->values[i][r] * runs->values[i][r];
  EACH_RUN {
    inverse[r] = power[r] >= FLT_MIN ? 1 / sqrtf(power[r] / (float)runs->levels.length) : 0;
    runs->weight_sum[r] = runs->value_sum[r] = 0;
  }
  for (int i = 0; i < runs->levels.length; i++) {
    EACH_RUN {
      const float size = fabsf(runs->values[i][r]) * inverse[r];
      runs->weights[i][r] = least + size * (linear + size * square);
      runs->weight_sum[r] += runs->weights[i][r];
      runs->value_sum[r] += runs->weights[i][r] * runs->values[i][r];
    }
  }
}

// The weighted sums of l, l l and l x, for the nearest levels.
typedef struct {
  float level[SQ_RUNS], square[SQ_RUNS], product[SQ_RUNS];
} moments;

static moments moments_on(const sq_runs *runs, const sq_grids *grids) {
  const float lowest = (float)runs->levels.lowest, highest = (float)runs->levels.highest;
  float inverses[SQ_RUNS];
  invert_steps(grids, inverses);
  moments m = {0};
  for (int i = 0; i < runs->levels.length; i++) {
    EACH_RUN {
      const float x = runs->values[i][r], level = nearest_level((x - grids->offset[r]) * inverses[r], lowest, highest);
      const float weighted = runs->weights[i][r] * level;
      m.level[r] += weighted;
      m.square[r] += weighted * level;
      m.product[r] += weighted * x;
    }
  }
  return m;
}

static inline float error_of(const sq_runs *runs, const moments *m, int r, float step, float offset) {
  return step * (step * m->square[r] + 2 * (offset * m->level[r] - m->product[r])) +
         offset * (offset * runs->weight_sum[r] - 2 * runs->value_sum[r]);
}

void sq_runs_error(const sq_runs *runs, const sq_grids *grids, float errors[SQ_RUNS]) {
  const moments m = moments_on(runs, grids);
  EACH_RUN errors[r] = error_of(runs, &m, r, grids->step[r], grids->offset[r]);
}

// Rounds to the trial grids, solves for those levels, and keeps what is better. A run that has no solution gives NaN.
static void try_grids(const sq_runs *runs, sq_grids trial, sq_grids *best, float least_errors[SQ_RUNS]) {
  const moments m = moments_on(runs, &trial);
  EACH_RUN {
    float offset = 0;
    if (runs->levels.offset != SQ_NO_OFFSET)
      offset = (m.square[r] * runs->value_sum[r] - m.level[r] * m.product[r]) /
               (m.square[r] * runs->weight_sum[r] - m.level[r] * m.level[r]);
    if (runs->levels.offset == SQ_NEGATIVE_OFFSET) offset = lesser(offset, 0);
    const float step = (m.product[r] - offset * m.level[r]) / m.square[r];
    const float error = error_of(runs, &m, r, step, offset);
    const bool better = error < least_errors[r];
    least_errors[r] = better ? error : least_errors[r];
    best->step[r] = better ? step : best->step[r];
    best->offset[r] = better ? offset : best->offset[r];
  }
}

sq_grids sq_runs_search(sq_runs *runs) {
  enum { REFINEMENTS = 2 };
  weigh(runs);
  sq_grids best = sq_runs_span(runs);
  float errors[SQ_RUNS];
  sq_runs_error(runs, &best, errors);
  if (runs->levels.offset == SQ_NO_OFFSET) {
    // The finer the grid, the less clipping pays, and the more a wider one can gain by where its levels happen to fall.
    const float widest = (float)runs->levels.lowest / 8 - 0.5F, narrowest = 1;
    for (int i = 0; i <= 16; i++)
      try_grids(runs, stretched(runs, widest + (narrowest - widest) * (float)i / 16, 0), &best, errors);
  } else {
    for (int excess = -2; excess <= 3; excess++)
      for (int below = 0; below <= (excess ? 2 : 0); below++)
        try_grids(runs, stretched(runs, 0.4F * (float)excess, 0.5F * (float)below), &best, errors);
  }
  for (int i = 0; i < REFINEMENTS; i++) try_grids(runs, best, &best, errors);
  return best;
}

void sq_runs_round(const sq_runs *restrict runs, const sq_grids *restrict grids, uint8_t *restrict levels) {
  const float lowest = (float)runs->levels.lowest, highest = (float)runs->levels.highest;
  const int length = runs->levels.length;
  float inverses[SQ_RUNS];
  int32_t rounded[SQ_LONGEST_RUN][SQ_RUNS];
  invert_steps(grids, inverses);
  for (int i = 0; i < length; i++) {
    EACH_RUN {
      const float steps = (runs->values[i][r] - grids->offset[r]) * inverses[r];
      rounded[i][r] = (int32_t)(nearest_level(steps, lowest, highest) - lowest);
    }
  }
  EACH_RUN for (int i = 0; i < length; i++) levels[r * length + i] = (uint8_t)rounded[i][r];
}
