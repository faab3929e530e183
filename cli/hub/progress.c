// Draws a progress bar that fits the terminal.
#include "cli/hub/progress.h"

#include "base/numbers.h"
#include "cli/console.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { NAME_COLUMNS = 24, WIDEST_BAR = 40, DRAWS_A_SECOND = 10 };

static int count_columns(void) {
  struct winsize size;
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

// The end of the name, which tells shards and quants apart. It is ASCII, so that each byte takes a column.
static const char *shorten(sq_arena *arena, const char *name) {
  const size_t size = strlen(name);
  char *label = size > NAME_COLUMNS ? SQ_FORMAT(arena, "...%s", name + size - NAME_COLUMNS + 3)
                                    : SQ_FORMAT(arena, "%-*s", NAME_COLUMNS, name);
  for (char *at = label; *at; at++)
    if (*at < ' ' || *at > '~') *at = '?';
  return label;
}

static void draw(const sq_progress *progress) {
  sq_arena arena = {0};
  const double part = progress->total ? (double)progress->done / (double)progress->total : 1;
  const double rate = (double)(progress->done - progress->first) / (sq_seconds() - progress->start_time + 1e-6);
  const int64_t left = rate >= 1 ? (int64_t)((double)(progress->total - progress->done) / rate) : 0;
  const char *time = left ? SQ_FORMAT(&arena, "%d:%02d", (int)sq_min(left / 60, 999), (int)(left % 60)) : "";
  const char *figures =
      SQ_FORMAT(&arena, "%3d%% of %10s %10s/s %6s", (int)(100 * part), sq_format_bytes(&arena, progress->total),
                sq_format_bytes(&arena, (uint64_t)rate), time);

  const int columns = count_columns() - 1;
  const int width = (int)sq_max(sq_min(columns - NAME_COLUMNS - (int)strlen(figures) - 4, WIDEST_BAR), 0);
  char bar[WIDEST_BAR + 1] = "";
  memset(bar, '#', (size_t)(part * width));
  const char *line = SQ_FORMAT(&arena, "%s [%-*s] %s", shorten(&arena, progress->name), width, bar, figures);
  fprintf(stderr, "\r%.*s", columns, line);
  sq_arena_free(&arena);
}

sq_progress sq_progress_start(const char *doing, const char *name, uint64_t done, uint64_t total) {
  const sq_progress progress = {name, done, done, total, sq_seconds(), 0, isatty(STDERR_FILENO)};
  sq_arena arena = {0};
  if (progress.on_terminal)
    draw(&progress);
  else if (done)
    sq_note("resuming %s (%s of %s)", name, sq_format_bytes(&arena, done), sq_format_bytes(&arena, total));
  else
    sq_note("%s %s (%s)", doing, name, sq_format_bytes(&arena, total));
  sq_arena_free(&arena);
  return progress;
}

void sq_progress_update(sq_progress *progress, uint64_t done) {
  if (done < progress->first) progress->first = 0; // the download started over
  progress->done = done;
  const double now = sq_seconds();
  if (!progress->on_terminal || (now - progress->drawn_time) * DRAWS_A_SECOND < 1) return;
  progress->drawn_time = now;
  draw(progress);
}

void sq_progress_end(const sq_progress *progress) {
  if (!progress->on_terminal) return;
  draw(progress);
  fputc('\n', stderr);
}
