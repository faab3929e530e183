// The report: one web page, with no script, that loads nothing.
#include "cli/bench/charts.h"
#include "cli/bench/columns.h"

#include <string.h>

enum { MOST_TASKS = 20 };

static const char style[] =
    ":root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2028; --soft: #5b6573;\n"
    "  --line: #e2e5ea; }\n"
    ".c0 { --c: #2a6fdb } .c1 { --c: #d9620f } .c2 { --c: #12906a } .c3 { --c: #c43d7e } .c4 { --c: #7a55d1 }\n"
    ".c5 { --c: #9a7b00 } .c6 { --c: #0e8aa6 } .c7 { --c: #a14f3c } .c8 { --c: #8a93a1 }\n"
    "@media (prefers-color-scheme: dark) {\n"
    "  :root { --page: #11141a; --card: #1a1f27; --ink: #e7eaef; --soft: #9aa4b2; --line: #2c333e; }\n"
    "  .c0 { --c: #6aa5ff } .c1 { --c: #ff9d57 } .c2 { --c: #43cfa0 } .c3 { --c: #f07fb4 } .c4 { --c: #b197fc }\n"
    "  .c5 { --c: #e0c34a } .c6 { --c: #4cc9e6 } .c7 { --c: #dba08f }\n"
    "}\n"
    "body { margin: 0 auto; padding: 32px 24px 64px; max-width: 1120px; background: var(--page); color: var(--ink);\n"
    "  font: 15px/1.5 system-ui, sans-serif; }\n"
    "h1, h2, p { overflow-wrap: anywhere; }\n"
    "h1 { margin: 0; font-size: 28px; } h2 { margin: 48px 0 0; font-size: 21px; }\n"
    "h3 { margin: 28px 0 0; font-size: 16px; } p { margin: 2px 0 12px; color: var(--soft); font-size: 14px; }\n"
    "a { color: inherit; }\n"
    ".card { padding: 12px 16px; overflow-x: auto; background: var(--card); border: 1px solid var(--line);\n"
    "  border-radius: 10px; }\n"
    ".figures { display: grid; gap: 12px; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); }\n"
    ".figures b { display: block; font-size: 22px; } .figures span { color: var(--soft); font-size: 13px; }\n"
    "table { width: 100%; border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }\n"
    "th, td { padding: 6px 7px; text-align: right; white-space: nowrap; } td { border-top: 1px solid var(--line); }\n"
    "th { color: var(--soft); font-weight: 500; } .left { text-align: left; }\n"
    ".tasks td:last-child { color: var(--soft); white-space: normal; min-width: 160px; }\n"
    ".badge { display: inline-block; width: 20px; margin-right: 8px; border-radius: 10px; background: var(--c);\n"
    "  color: var(--card); font-size: 11px; font-weight: 700; line-height: 20px; text-align: center; }\n"
    ".bar { display: inline-block; height: 8px; min-width: 1px; border-radius: 2px; background: var(--c); }\n"
    "svg { display: block; min-width: 760px; }\n"
    "text { fill: var(--soft); font-size: 12px; dominant-baseline: central; }\n"
    ".middle { text-anchor: middle; } .end { text-anchor: end; } .strong { fill: var(--ink); }\n"
    ".rank { fill: var(--card); font-size: 11px; font-weight: 700; }\n"
    ".grid { stroke: var(--line); } .roof { stroke: var(--ink); stroke-width: 1.5; }\n"
    ".dashed { stroke-dasharray: 6 4; } rect, circle { fill: var(--c); } circle { stroke: var(--card); }\n";

static void open_table(sq_text *page, const char *name, sq_columns columns) {
  sq_text_format(page, "<div class=\"card\"><table class=\"%s\">\n<tr><th></th>", name);
  for (const sq_column *column = columns.items; column < columns.items + columns.count; column++)
    sq_text_format(page, "<th%s>%s</th>", column->width < 0 ? " class=\"left\"" : "", column->title);
  sq_text_format(page, "</tr>\n");
}

// Ends a row whose first cell is written.
static void write_cells(sq_arena *arena, sq_text *page, sq_columns columns, const json_t *row) {
  for (const sq_column *column = columns.items; column < columns.items + columns.count; column++)
    sq_text_format(page, "<td%s>%s</td>", column->width < 0 ? " class=\"left\"" : "",
                   sq_escape_html(arena, column->spell(arena, row, column->field)));
  sq_text_format(page, "</tr>\n");
}

static void write_overview(const sq_bench *bench, sq_text *page) {
  const sq_columns columns = sq_result_columns(bench);
  open_table(page, "results", columns);
  for (size_t i = 1; i <= bench->results.count; i++) {
    sq_text_format(page, "<tr><td><a href=\"#result-%zu\">#%zu</a></td>", i, i);
    write_cells(bench->arena, page, columns, bench->results.items[i - 1].row);
  }
  sq_text_format(page, "</table></div>\n");
}

static void write_slowest(sq_arena *arena, sq_text *page, const sq_run_profile *profile) {
  const sq_columns columns = sq_work_columns(arena);
  const sq_works works = profile->layers;
  sq_text_format(page,
                 "<h3>Slowest tasks</h3>\n<p>%s%s%s A share passes 100%% when the data stays in a cache, or the device "
                 "was busy as it was measured.%s</p>\n",
                 works.count > MOST_TASKS ? SQ_FORMAT(arena, "The first %d of %zu. ", MOST_TASKS, works.count) : "",
                 sq_has_layers(profile) ? "Layers are added up. " : "", sq_describe_limits(arena, &profile->limits),
                 profile->total.timed_on_host ? " Launches marked (host) " SQ_TIMED_ON_HOST "." : "");
  open_table(page, "tasks", columns);
  for (size_t i = 0; i < works.count && i < MOST_TASKS; i++) {
    sq_text_format(page,
                   "<tr class=\"c%zu\"><td class=\"left\"><span class=\"badge\">%zu</span>"
                   "<span class=\"bar\" style=\"width:%.0fpx\"></span></td>",
                   sq_colour_of(i), i + 1, 80 * works.items[i].seconds / works.items[0].seconds);
    json_t *row = sq_work_row(arena, &works.items[i], profile);
    write_cells(arena, page, columns, row);
    json_decref(row);
  }
  sq_text_format(page, "</table></div>\n");
}

static void write_figure(sq_text *page, const char *figure, const char *caption) {
  sq_text_format(page, "<div class=\"card\"><b>%s</b><span>%s</span></div>\n", figure, caption);
}

static void write_figures(sq_arena *arena, sq_text *page, const sq_result *result) {
  const sq_work *total = &result->profile.total;
  const double token_rate = sq_number_of(result->row, "median_ts");
  sq_text_format(page, "<div class=\"figures\">\n");
  if (token_rate > 0)
    write_figure(page, SQ_FORMAT(arena, "%.1f", token_rate), "tokens a second");
  else
    write_figure(page, sq_format_seconds(arena, sq_number_of(result->row, "median_ns") / 1e9), "the median run");
  write_figure(page, sq_format_seconds(arena, total->seconds),
               SQ_FORMAT(arena, "in %s %zu launch%s", sq_number_of(result->row, "n_gen") > 0 ? "a token's" : "a run's",
                         total->count, total->count == 1 ? "" : "es"));
  write_figure(page, sq_format_share(arena, sq_bandwidth_share(total, &result->profile.limits)),
               SQ_FORMAT(arena, "of bandwidth: %s", sq_format_amount(arena, total->bytes / total->seconds, "B/s")));
  write_figure(page, sq_format_share(arena, sq_compute_share(total, &result->profile.limits)),
               SQ_FORMAT(arena, "of compute: %s", sq_format_amount(arena, total->operations / total->seconds, "op/s")));
  sq_text_format(page, "</div>\n");
}

static void write_result(sq_arena *arena, sq_text *page, const sq_result *result, size_t number) {
  const json_t *row = result->row;
  const char *setting = SQ_FORMAT(arena, "%s%s · %s · driver %s · kernels %s · graph %s", sq_text_of(row, "cpu_info"),
                                  sq_text_of(row, "gpu_info"), sq_text_of(row, "backends"), sq_text_of(row, "driver"),
                                  sq_text_of(row, "kernels"), sq_text_of(row, "graph_hash"));
  sq_text_format(page, "<h2 id=\"result-%zu\">%s</h2>\n<p>%s</p>\n", number,
                 sq_escape_html(arena, sq_result_title(arena, result)), sq_escape_html(arena, setting));
  write_figures(arena, page, result);
  write_slowest(arena, page, &result->profile);
  sq_text_format(page, "<h3>Roofline</h3>\n<p>A task under the slope is bound by memory, and one under a flat roof by "
                       "arithmetic. Larger dots take longer. A task that counts no operations has none.</p>\n");
  sq_draw_roofline(arena, page, &result->profile);
  sq_text_format(page, "<h3>Timeline</h3>\n<p>The profiler waits for each launch, so the gaps are wider than in a "
                       "timed run. Point at a bar for its name and time.</p>\n");
  sq_draw_timeline(arena, page, &result->profile);
}

void sq_write_page(const sq_bench *bench, sq_text *page) {
  sq_arena *arena = bench->arena;
  const sq_result *first = &bench->results.items[0];
  const char *subject = sq_escape_html(arena, sq_result_subject(first));
  sq_text_format(
      page,
      "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<title>%s · Squall</title>\n<style>\n%s</style>\n<h1>%s</h1>\n<p>%s · Squall %s · %s</p>\n",
      subject, style, subject, sq_escape_html(arena, bench->arguments->operand), squall_version(),
      sq_text_of(first->row, "test_time"));
  write_overview(bench, page);
  for (size_t i = 0; i < bench->results.count; i++) write_result(arena, page, &bench->results.items[i], i + 1);
  sq_text_format(page, "</html>\n");
}
