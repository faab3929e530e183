// Benchmark results, printed with llama-bench's field names as a Markdown table, JSON or CSV.
#ifndef SQ_CLI_REPORT_H
#define SQ_CLI_REPORT_H

#include "cli/session.h"

#include <jansson.h>

typedef struct {
  int32_t prompt, answer; // tokens; one of the two is 0
  int32_t depth;          // tokens in the cache beforehand
  int32_t batch;
} sq_bench_test;

// Describes a test that ran on the session's device, and took `seconds` in each of the command line's repetitions.
json_t *sq_report_row(const sq_session *session, const sq_bench_test *test, const double *seconds);

// Adds a row to the array `rows`. Markdown and CSV print it at once; JSON waits for sq_report_end.
squall_status *sq_report_add(const sq_session *session, json_t *rows, json_t *row);
void sq_report_end(const sq_session *session, json_t *rows);

#endif
