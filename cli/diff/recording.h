// Recordings: the result of every task of a model or a graph, as one device computes it.
#ifndef SQ_CLI_DIFF_RECORDING_H
#define SQ_CLI_DIFF_RECORDING_H

#include "base/names.h"
#include "cli/session.h"

typedef struct {
  const char *name;
  squall_type type; // F32 or I32
  int64_t rows, columns;
  sq_text values;     // the rows of each step in turn
  bool cut_short;     // logits that were not finite stopped the run, so later steps are missing
  bool quantized;     // its task rounds its input to 8 bits
  const char *launch; // the tasks of the fused launch that made it; NULL if it had a launch to itself
  int run;            // the one that the values are from
  bool routes, mixes; // its task chooses experts, or adds up their results
} sq_result;

typedef struct {
  sq_result **items; // in the order of the tasks
  size_t count;
  sq_names by_name;
} sq_recording;

// What to run: a graph, or without one these tokens through the session's model.
typedef struct {
  const squall_graph *graph;
  sq_integers tokens;
} sq_workload;

// Runs the work on the device that `arguments` describe, once with a launch for each task and once fused. Results come
// from the fused run, which is what users get, but for those that it keeps out of memory.
squall_status *sq_record_results(sq_session *session, const sq_arguments *arguments, const sq_workload *work,
                                 sq_recording *recording);
void sq_recording_free(sq_recording *recording);

static inline double sq_result_at(const sq_result *result, size_t index) {
  const void *values = result->values.data;
  return result->type == SQUALL_I32 ? (double)((const int32_t *)values)[index] : ((const float *)values)[index];
}

#endif
