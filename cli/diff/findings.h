// What a comparison found, and printing that.
#ifndef SQ_CLI_DIFF_FINDINGS_H
#define SQ_CLI_DIFF_FINDINGS_H

#include "cli/diff/judge.h"

typedef struct {
  const char *device, *against;
  struct {
    sq_verdict *items; // in the order of the tasks
    size_t count;
  } verdicts;
  sq_words only_ours, only_theirs;
} sq_findings;

// NULL if every task agrees.
const sq_verdict *sq_first_departure(const sq_findings *findings);

void sq_print_findings(sq_arena *arena, const sq_findings *findings);
void sq_print_findings_json(const sq_findings *findings);

#endif
