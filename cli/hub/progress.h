// Progress through some bytes, on stderr: a bar on a terminal, and one line anywhere else.
#ifndef SQ_CLI_HUB_PROGRESS_H
#define SQ_CLI_HUB_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  const char *name;
  uint64_t first, done, total;   // bytes: there at the start, there now, and in all
  double start_time, drawn_time; // seconds
  bool on_terminal;
} sq_progress;

// `doing` is a word such as "downloading".
sq_progress sq_progress_start(const char *doing, const char *name, uint64_t done, uint64_t total);
void sq_progress_update(sq_progress *progress, uint64_t done);
void sq_progress_end(const sq_progress *progress);

#endif
