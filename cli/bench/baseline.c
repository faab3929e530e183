// Reads a baseline, pairs its rows with ours, and tells slowdowns from noise.
#include "cli/bench/baseline.h"

#include "base/limits.h"
#include "cli/console.h"
#include "cli/input.h"

#include <math.h>
#include <string.h>

// Lists of fields, which end with NULL. Two rows are compared if they agree in the first two.
static const char *const test_fields[] = {"test", "graph", "model_type", "model_n_params", "n_batch", "gemm", NULL};
static const char *const device_fields[] = {"cpu_info", "gpu_info", "backends", "n_threads", NULL};
static const char *const detail_fields[] = {"device", "kernels", "graph_hash", "driver", NULL};

static squall_status *check_row(const json_t *row) {
  if (!json_is_string(json_object_get(row, "test"))) return sq_fail(SQUALL_BAD_FILE, "\"test\" must be a name");
  const json_t *samples = json_object_get(row, "samples_ns");
  bool good = json_array_size(samples) > 0;
  for (size_t i = 0; i < json_array_size(samples); i++) good &= json_number_value(json_array_get(samples, i)) > 0;
  return good ? NULL : sq_fail(SQUALL_BAD_FILE, "\"samples_ns\" must be a list of times above zero");
}

static squall_status *read_rows(sq_arena *arena, sq_baseline *baseline) {
  sq_span text;
  SQ_TRY(sq_read_text_file(arena, baseline->path, &text));
  SQ_TRY(sq_annotate(sq_check_json_size(text), "%s", baseline->path));
  json_error_t error;
  baseline->rows = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &error);
  if (!baseline->rows)
    return sq_fail(SQUALL_BAD_FILE, "%s:%d: %s; a baseline is the output of 'squall bench -o json'", baseline->path,
                   error.line, error.text);
  const size_t count = json_array_size(baseline->rows);
  if (!count)
    return sq_fail(SQUALL_BAD_FILE, "%s is not a list of results; a baseline is the output of 'squall bench -o json'",
                   baseline->path);
  for (size_t i = 0; i < count; i++)
    SQ_TRY(sq_annotate(check_row(json_array_get(baseline->rows, i)), "%s: result %zu", baseline->path, i + 1));
  baseline->used = SQ_ARRAY(arena, bool, count);
  return NULL;
}

squall_status *sq_baseline_read(sq_arena *arena, sq_baseline *baseline) {
  return sq_annotate(read_rows(arena, baseline), "--baseline");
}

static bool agree(const json_t *a, const json_t *b, const char *field) {
  const json_t *ours = json_object_get(a, field), *theirs = json_object_get(b, field);
  return ours == theirs || json_equal(ours, theirs);
}

static int count_differences(const json_t *a, const json_t *b, const char *const *fields) {
  int count = 0;
  for (; *fields; fields++) count += !agree(a, b, *fields);
  return count;
}

// The row of the same test that is most like ours, or -1.
static ptrdiff_t find_counterpart(const sq_baseline *baseline, const json_t *row) {
  ptrdiff_t best = -1;
  int fewest = INT32_MAX;
  for (size_t i = 0; i < json_array_size(baseline->rows); i++) {
    const json_t *old = json_array_get(baseline->rows, i);
    if (count_differences(row, old, test_fields)) continue;
    const int differences = (int)SQ_COUNT(detail_fields) * count_differences(row, old, device_fields) +
                            count_differences(row, old, detail_fields);
    if (differences < fewest) best = (ptrdiff_t)i, fewest = differences;
  }
  return best;
}

static const char *spell_field(sq_arena *arena, const json_t *row, const char *field) {
  const double number = sq_number_of(row, field);
  return isnan(number) ? SQ_FORMAT(arena, "\"%s\"", sq_text_of(row, field)) : SQ_FORMAT(arena, "%g", number);
}

static const char *list_differences(sq_arena *arena, const json_t *row, const json_t *old, const char *const *fields) {
  sq_words differences = {0};
  for (; *fields; fields++)
    if (!agree(row, old, *fields))
      SQ_APPEND(arena, &differences,
                SQ_FORMAT(arena, "%s was %s, and is %s", *fields, spell_field(arena, old, *fields),
                          spell_field(arena, row, *fields)));
  return sq_join(arena, differences, "; ");
}

// A median time, and its standard error as a fraction of it.
typedef struct {
  double nanoseconds, error;
} estimate;

static estimate estimate_time(sq_arena *arena, const json_t *row) {
  const json_t *list = json_object_get(row, "samples_ns");
  sq_samples samples = {0};
  for (size_t i = 0; i < json_array_size(list); i++)
    SQ_APPEND(arena, &samples, json_number_value(json_array_get(list, i)));
  const sq_statistics s = sq_summarize(samples);
  return (estimate){s.median, sqrt(M_PI / 2 / (double)samples.count) * s.spread / s.median};
}

static void set_comparison(json_t *row, const char *verdict, double old_nanoseconds, double change, double noise) {
  sq_set_real(row, "baseline_median_ns", old_nanoseconds);
  sq_set_real(row, "change", change);
  sq_set_real(row, "noise", noise);
  sq_set_text(row, "verdict", verdict);
}

// Noise is a factor, so that no amount of it hides every slowdown.
static void compare_times(sq_arena *arena, sq_baseline *baseline, json_t *row, const json_t *old, const char *title) {
  const estimate before = estimate_time(arena, old), now = estimate_time(arena, row);
  const double ratio = now.nanoseconds / before.nanoseconds, noise = 3 * hypot(before.error, now.error);
  const bool regressed = baseline->max_regression >= 0 && ratio > (1 + baseline->max_regression) * (1 + noise);
  const char *verdict = ratio > 1 + noise ? "slower" : 1 / ratio > 1 + noise ? "faster" : "same";
  set_comparison(row, regressed ? "regressed" : verdict, before.nanoseconds, ratio - 1, noise);
  baseline->compared++;
  baseline->regressed += regressed;
  if (regressed)
    sq_note("%s regressed: %s became %s (%+.1f%%, with noise of %.1f%%)", title,
            sq_format_seconds(arena, before.nanoseconds / 1e9), sq_format_seconds(arena, now.nanoseconds / 1e9),
            100 * (ratio - 1), 100 * noise);
}

void sq_baseline_compare(sq_arena *arena, sq_baseline *baseline, json_t *row, const char *title) {
  const ptrdiff_t index = find_counterpart(baseline, row);
  const json_t *old = index < 0 ? NULL : json_array_get(baseline->rows, (size_t)index);
  if (!old) {
    sq_note("warning: %s has no counterpart in the baseline", title);
    set_comparison(row, "no baseline", NAN, NAN, NAN);
  } else if (count_differences(row, old, device_fields)) {
    sq_note("warning: %s is not compared, since the baseline ran on another device: %s", title,
            list_differences(arena, row, old, device_fields));
    set_comparison(row, "other device", NAN, NAN, NAN);
  } else {
    if (count_differences(row, old, detail_fields))
      sq_note("warning: %s differs from its baseline: %s", title, list_differences(arena, row, old, detail_fields));
    baseline->used[index] = true;
    compare_times(arena, baseline, row, old, title);
  }
}

squall_status *sq_baseline_judge(const sq_baseline *baseline) {
  for (size_t i = 0; i < json_array_size(baseline->rows); i++) {
    const json_t *old = json_array_get(baseline->rows, i);
    if (!baseline->used[i])
      sq_note("warning: the baseline's result %zu, %s on %s, has no counterpart in this run", i + 1,
              sq_text_of(old, "test"), sq_text_of(old, "device"));
  }
  if (!baseline->compared)
    return sq_fail(SQUALL_NOT_FOUND, "nothing was compared: %s has none of these tests on this device", baseline->path);
  if (!baseline->regressed) return NULL;
  return sq_fail(SQUALL_DEVICE_ERROR, "%zu of %zu tests slowed by more than %g%%", baseline->regressed,
                 baseline->compared, 100 * baseline->max_regression);
}
