// The web page's charts, as SVG. Their classes are in the page's style sheet.
#ifndef SQ_CLI_BENCH_CHARTS_H
#define SQ_CLI_BENCH_CHARTS_H

#include "base/text.h"
#include "cli/bench/profile.h"

// The slowest of a profile's `layers` have the colours "c0", "c1" and so on, and the rest share the next.
enum { SQ_COLOURS = 8 };
static inline size_t sq_colour_of(size_t rank) { return rank < SQ_COLOURS ? rank : SQ_COLOURS; }

// Text that stays text in HTML and SVG, and in their attributes.
const char *sq_escape_html(sq_arena *arena, const char *text);

void sq_draw_roofline(sq_arena *arena, sq_text *page, const sq_run_profile *profile);
void sq_draw_timeline(sq_arena *arena, sq_text *page, const sq_run_profile *profile);

#endif
