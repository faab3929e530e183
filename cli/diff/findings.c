// Prints a comparison as a table or as JSON.
#include "cli/diff/findings.h"

#include "cli/console.h"

#include <inttypes.h>
#include <math.h>

const sq_verdict *sq_first_departure(const sq_findings *findings) {
  for (size_t i = 0; i < findings->verdicts.count; i++)
    if (findings->verdicts.items[i].departure) return &findings->verdicts.items[i];
  return NULL;
}

static const char *number(sq_arena *arena, const char *format, double value) {
  return isnan(value) ? "-" : SQ_FORMAT(arena, format, value);
}

static const char *remark(sq_arena *arena, const sq_verdict *verdict) {
  if (verdict->departure) return isnan(verdict->nmse) ? SQ_FORMAT(arena, "departs: %s", verdict->departure) : "departs";
  return verdict->ties ? SQ_FORMAT(arena, "%zu near tie%s", verdict->ties, verdict->ties == 1 ? "" : "s") : "";
}

static void print_table(sq_arena *arena, const sq_findings *findings) {
  sq_table table = {arena};
  SQ_ROW(&table, "TASK", "SHAPE", "COSINE", "LARGEST ERROR", "NMSE", "");
  for (size_t i = 0; i < findings->verdicts.count; i++) {
    const sq_verdict *verdict = &findings->verdicts.items[i];
    const sq_result *result = verdict->result;
    SQ_ROW(&table, result->name, SQ_FORMAT(arena, "[%" PRId64 ", %" PRId64 "]", result->rows, result->columns),
           number(arena, "%.6f", verdict->cosine), number(arena, "%.2e", verdict->largest_error),
           number(arena, "%.2e", verdict->nmse), remark(arena, verdict));
  }
  sq_table_print(&table, "");
}

static void print_paragraph(const char *text) {
  putchar('\n');
  sq_print_result(sq_span_of(text));
  putchar('\n');
}

static void print_unmatched(sq_arena *arena, const char *side, sq_words names) {
  if (names.count)
    print_paragraph(SQ_FORMAT(arena, "Unmatched, only %s (%zu): %s", side, names.count, sq_join(arena, names, ", ")));
}

static const char *describe_departure(sq_arena *arena, const sq_findings *findings, const sq_verdict *first) {
  const sq_result *result = first->result;
  const char *text = SQ_FORMAT(arena, "The first task that departs is %s: %s.", result->name, first->departure);
  if (first > findings->verdicts.items)
    text = SQ_FORMAT(arena, "%s\nThe last one before it, which agrees, is %s.", text, first[-1].result->name);
  if (!result->launch) return text;
  return SQ_FORMAT(arena, "%s\nIt comes from one launch of %s. If --no-fuse agrees, the fault is in that fusion.", text,
                   result->launch);
}

static const char *describe_agreement(sq_arena *arena, const sq_findings *findings) {
  const size_t count = findings->verdicts.count;
  const sq_verdict *worst = NULL;
  for (const sq_verdict *each = findings->verdicts.items; each < findings->verdicts.items + count; each++)
    if (each->result->type == SQUALL_F32 && each->nmse > (worst ? worst->nmse : 0)) worst = each;
  return SQ_FORMAT(
      arena, "%s agrees with %s in %zu task%s.%s", findings->device, findings->against, count, count == 1 ? "" : "s",
      worst ? SQ_FORMAT(arena, " The largest NMSE is %.2g, in %s.", worst->nmse, worst->result->name) : "");
}

void sq_print_findings(sq_arena *arena, const sq_findings *findings) {
  const size_t count = findings->verdicts.count;
  if (count) print_table(arena, findings);
  print_unmatched(arena, SQ_FORMAT(arena, "on %s", findings->device), findings->only_ours);
  print_unmatched(arena, SQ_FORMAT(arena, "in %s", findings->against), findings->only_theirs);
  const sq_verdict *first = sq_first_departure(findings);
  if (first)
    print_paragraph(describe_departure(arena, findings, first));
  else if (count)
    print_paragraph(describe_agreement(arena, findings));
}

static json_t *json_number(double value) { return isfinite(value) ? json_real(value) : json_null(); }

void sq_print_findings_json(const sq_findings *findings) {
  json_t *tasks = json_array();
  for (size_t i = 0; i < findings->verdicts.count; i++) {
    const sq_verdict *verdict = &findings->verdicts.items[i];
    const sq_result *result = verdict->result;
    json_array_append_new(
        tasks, json_pack("{so s[II] so so so sf sI sb so}", "name", sq_json_text(result->name), "shape",
                         (json_int_t)result->rows, (json_int_t)result->columns, "cosine", json_number(verdict->cosine),
                         "largest_error", json_number(verdict->largest_error), "nmse", json_number(verdict->nmse),
                         "tolerance", verdict->tolerance, "near_ties", (json_int_t)verdict->ties, "fused",
                         result->launch != NULL, "departure", sq_json_text(verdict->departure)));
  }
  const sq_verdict *first = sq_first_departure(findings);
  sq_print_json(json_pack("{so so so so so so}", "device", sq_json_text(findings->device), "against",
                          sq_json_text(findings->against), "first_departure",
                          sq_json_text(first ? first->result->name : NULL), "tasks", tasks, "only_device",
                          sq_json_words(findings->only_ours), "only_against", sq_json_words(findings->only_theirs)));
}
