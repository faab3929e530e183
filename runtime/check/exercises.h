// The steps that the self-test tries.
#ifndef SQ_RUNTIME_CHECK_EXERCISES_H
#define SQ_RUNTIME_CHECK_EXERCISES_H

#include "taskgraph/graph.h"

// A graph that is being built. It is only lowered, so it has no data.
typedef struct {
  squall_graph *g;
  squall_extent *tokens;
  squall_type type; // of its matrices
} sq_sketch;

typedef struct {
  const char *name;
  squall_value *(*build)(sq_sketch s);
  int64_t tokens;
  sq_task_kind subject; // the main task of the step that is tried
  enum { SQ_NO_MATRIX, SQ_EACH_TYPE, SQ_ONE_TYPE } types;
  squall_type type;
  bool each_size; // with `type`, it also tries its kernels' other groups and blocks
  bool plain_attention, library_gemm;
} sq_exercise;

// Ends with a zeroed entry.
extern const sq_exercise sq_exercises[];

#endif
