// Draws the roofline and the timeline.
#include "cli/bench/charts.h"

#include "base/numbers.h"
#include "base/utf8.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// In SVG units, which are pixels on a wide screen.
enum { WIDTH = 1080, RIGHT = WIDTH - 40, TOP = 12 };
enum { ROOFLINE_LEFT = 84, ROOFLINE_BOTTOM = 380 };
enum { TIMELINE_LEFT = 250, LANE_HEIGHT = 26, LONGEST_LABEL = 32 };
enum { MOST_DOTS = 200 };

const char *sq_escape_html(sq_arena *arena, const char *text) {
  text = sq_format_name(arena, text);
  char *escaped = SQ_ARRAY(arena, char, strlen("&#60;") * strlen(text) + 1), *end = escaped;
  for (; *text; text++) {
    if (strchr("<>&\"'", *text))
      end += snprintf(end, sizeof "&#60;", "&#%d;", *text);
    else
      *end++ = *text;
  }
  return escaped;
}

static void open_chart(sq_text *page, const char *label, int height) {
  sq_text_format(page, "<div class=\"card\"><svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s\">\n", WIDTH,
                 height, label);
}

static void close_chart(sq_text *page) { sq_text_format(page, "</svg></div>\n"); }

static void draw_line(sq_text *page, const char *style, double x1, double y1, double x2, double y2) {
  sq_text_format(page, "<path class=\"%s\" d=\"M%.1f %.1fL%.1f %.1f\"/>\n", style, x1, y1, x2, y2);
}

static void draw_text(sq_text *page, const char *style, double x, double y, const char *html) {
  sq_text_format(page, "<text class=\"%s\" x=\"%.1f\" y=\"%.1f\">%s</text>\n", style, x, y, html);
}

// "1.5 ms" for "1.50 ms".
static const char *without_zeros(sq_arena *arena, const char *amount) {
  char *unit;
  const double number = strtod(amount, &unit);
  return SQ_FORMAT(arena, "%g%s", number, unit);
}

// A logarithmic axis over whole powers of ten.
typedef struct {
  double least, most; // exponents
  double from, to;    // SVG units
} axis;

static void make_room(axis *a, double value) {
  a->least = fmin(a->least, floor(log10(value / 1.3)));
  a->most = fmax(a->most, ceil(log10(value * 1.3)));
}

static double place(const axis *a, double value) {
  return a->from + (a->to - a->from) * (log10(value) - a->least) / (a->most - a->least);
}

static bool has_dot(const sq_work *work) {
  return isnormal(work->operations / work->bytes) && isnormal(work->operations / work->seconds);
}

static void draw_grid(sq_arena *arena, sq_text *page, const axis *x, const axis *y) {
  for (int power = (int)x->least; power <= (int)x->most; power++) {
    const double at = place(x, pow(10, power));
    draw_line(page, "grid", at, y->from, at, y->to);
    draw_text(page, "middle", at, y->from + 16, SQ_FORMAT(arena, "%g", pow(10, power)));
  }
  for (int power = (int)y->least; power <= (int)y->most; power++) {
    const double at = place(y, pow(10, power));
    draw_line(page, "grid", x->from, at, x->to, at);
    draw_text(page, "end", x->from - 8, at, without_zeros(arena, sq_format_amount(arena, pow(10, power), "op/s")));
  }
  draw_text(page, "middle", (x->from + x->to) / 2, y->from + 38, "operations a byte");
}

static void draw_roofs(sq_arena *arena, sq_text *page, const axis *x, const axis *y, const squall_limits *limits) {
  const double peaks[] = {limits->float_operations, limits->integer_operations}, highest = fmax(peaks[0], peaks[1]);
  const double foot = fmax(pow(10, x->least), pow(10, y->least) / limits->bytes); // operations a byte
  const double x1 = place(x, foot), y1 = place(y, foot * limits->bytes);
  const double x2 = place(x, highest / limits->bytes), y2 = place(y, highest);
  draw_line(page, "roof", x1, y1, x2, y2);
  sq_text_format(page, "<g transform=\"translate(%.1f %.1f) rotate(%.1f)\">", x1, y1,
                 atan2(y2 - y1, x2 - x1) * 180 / M_PI);
  draw_text(page, "strong", 24, -12, SQ_FORMAT(arena, "memory %s", sq_format_amount(arena, limits->bytes, "B/s")));
  sq_text_format(page, "</g>\n");
  for (size_t i = 0; i < SQ_COUNT(peaks); i++) {
    const double at = place(y, peaks[i]);
    draw_line(page, i ? "roof dashed" : "roof", place(x, peaks[i] / limits->bytes), at, x->to, at);
    draw_text(page, "strong end", x->to - 6, at + (peaks[i] == highest ? -11 : 12),
              SQ_FORMAT(arena, "%s %s", i ? "int8" : "float", sq_format_amount(arena, peaks[i], "op/s")));
  }
}

static void draw_dot(sq_arena *arena, sq_text *page, const axis *x, const axis *y, const sq_run_profile *profile,
                     size_t rank) {
  const sq_work *work = &profile->layers.items[rank];
  const double intensity = work->operations / work->bytes, rate = work->operations / work->seconds;
  const double radius = (rank < SQ_COLOURS ? 8 : 4) + 9 * sqrt(work->seconds / profile->total.seconds);
  sq_text_format(page, "<g class=\"c%zu\"><title>%s (%s): %s, %.3g operations a byte</title>", sq_colour_of(rank),
                 sq_escape_html(arena, work->name), sq_escape_html(arena, work->kernel),
                 sq_format_amount(arena, rate, "op/s"), intensity);
  sq_text_format(page, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%.1f\"/>", place(x, intensity), place(y, rate), radius);
  if (rank < SQ_COLOURS)
    draw_text(page, "rank middle", place(x, intensity), place(y, rate), SQ_FORMAT(arena, "%zu", rank + 1));
  sq_text_format(page, "</g>\n");
}

void sq_draw_roofline(sq_arena *arena, sq_text *page, const sq_run_profile *profile) {
  const squall_limits *limits = &profile->limits;
  const size_t count = (size_t)sq_min((int64_t)profile->layers.count, MOST_DOTS);
  axis x = {-1, 2, ROOFLINE_LEFT, RIGHT}, y = {10, 10, ROOFLINE_BOTTOM, TOP};
  for (const sq_work *work = profile->layers.items; work < profile->layers.items + count; work++) {
    if (!has_dot(work)) continue;
    make_room(&x, work->operations / work->bytes);
    make_room(&y, work->operations / work->seconds);
  }
  make_room(&y, 1e10);
  if (limits->bytes > 0) {
    const double highest = fmax(limits->float_operations, limits->integer_operations);
    make_room(&x, 3 * highest / limits->bytes);
    make_room(&y, 1.3 * highest);
    make_room(&y, fmin(limits->float_operations, limits->integer_operations));
  }
  open_chart(page, "Roofline", ROOFLINE_BOTTOM + 50);
  draw_grid(arena, page, &x, &y);
  if (limits->bytes > 0) draw_roofs(arena, page, &x, &y, limits);
  for (size_t rank = 0; rank < count; rank++) // small dots lie on large ones
    if (has_dot(&profile->layers.items[rank])) draw_dot(arena, page, &x, &y, profile, rank);
  close_chart(page);
}

static const char *shorten(sq_arena *arena, const char *text) {
  if (strlen(text) <= LONGEST_LABEL) return text;
  int size = LONGEST_LABEL - 1;
  while (size && sq_utf8_is_continuation(text[size])) size--;
  return SQ_FORMAT(arena, "%.*s…", size, text);
}

// The coloured works have a lane each. The other launches share the next, and transfers the last.
static sq_words name_lanes(sq_arena *arena, const sq_run_profile *profile) {
  sq_words lanes = {0};
  for (size_t i = 0; i < sq_colour_of(profile->layers.count); i++) {
    const sq_work *work = &profile->layers.items[i];
    const bool says_more = !strstr(work->name, work->kernel);
    SQ_APPEND(arena, &lanes, says_more ? SQ_FORMAT(arena, "%s · %s", work->name, work->kernel) : work->name);
  }
  if (profile->layers.count > SQ_COLOURS) SQ_APPEND(arena, &lanes, "other launches");
  if (profile->total.count < profile->run.count) SQ_APPEND(arena, &lanes, "transfers");
  return lanes;
}

static size_t colour_of_event(sq_arena *arena, const sq_run_profile *profile, const squall_event *event) {
  if (event->kind != SQUALL_EVENT_LAUNCH) return SQ_COLOURS;
  const char *name = sq_has_layers(profile) ? sq_name_over_layers(arena, event->name) : event->name;
  for (size_t rank = 0; rank < sq_colour_of(profile->layers.count); rank++) {
    const sq_work *work = &profile->layers.items[rank];
    if (strcmp(work->name, name) == 0 && strcmp(work->kernel, event->kernel) == 0) return rank;
  }
  return SQ_COLOURS;
}

// 1, 2 or 5 times a power of ten, such that up to ten of them make the span.
static double tick_of(double span) {
  const double power = pow(10, floor(log10(span)));
  return power * (span <= 2 * power ? 0.2 : span <= 5 * power ? 0.5 : 1);
}

void sq_draw_timeline(sq_arena *arena, sq_text *page, const sq_run_profile *profile) {
  const sq_events run = profile->run;
  const sq_words lanes = name_lanes(arena, profile);
  const int bottom = TOP + (int)lanes.count * LANE_HEIGHT;
  const double span = fmax(run.count ? run.items[run.count - 1].start + run.items[run.count - 1].seconds : 0, 1e-8);
  const double scale = (RIGHT - TIMELINE_LEFT) / span, tick = tick_of(span);
  open_chart(page, "Timeline", bottom + 30);
  for (int i = 0; i * tick <= span; i++) {
    const double at = TIMELINE_LEFT + i * tick * scale;
    draw_line(page, "grid", at, TOP, at, bottom);
    draw_text(page, "middle", at, bottom + 16, i ? without_zeros(arena, sq_format_seconds(arena, i * tick)) : "0");
  }
  for (size_t i = 0; i < lanes.count; i++)
    draw_text(page, "strong end", TIMELINE_LEFT - 12, TOP + ((double)i + 0.5) * LANE_HEIGHT,
              sq_escape_html(arena, shorten(arena, lanes.items[i])));
  for (const squall_event *event = run.items; event < run.items + run.count; event++) {
    const size_t colour = colour_of_event(arena, profile, event);
    const size_t lane = event->kind == SQUALL_EVENT_LAUNCH ? colour : lanes.count - 1;
    sq_text_format(page,
                   "<rect class=\"c%zu\" x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" rx=\"1.5\">"
                   "<title>%s: %s</title></rect>\n",
                   colour, TIMELINE_LEFT + event->start * scale, TOP + lane * LANE_HEIGHT + 4,
                   fmax(event->seconds * scale, 1), LANE_HEIGHT - 8, sq_escape_html(arena, event->name),
                   sq_format_seconds(arena, event->seconds));
  }
  close_chart(page);
}
