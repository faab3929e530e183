// What graph files and dumps call things.
#ifndef SQ_TASKGRAPH_FILE_WORDS_H
#define SQ_TASKGRAPH_FILE_WORDS_H

#include "base/text.h"
#include "taskgraph/graph.h"

enum { SQ_GRAPH_FILE_VERSION = 1 };

// By the value of the enum. Each list ends with NULL.
extern const char *const sq_role_words[], *const sq_activation_words[], *const sq_pairing_words[],
                                                                            *const sq_argument_words[];
extern const char *const sq_cache_type_words[];

// Files follow the public API and not sq_task_kind: a GLU has a form of its own, and a store is part of its attention.
typedef enum {
  SQ_FORM_GATHER,
  SQ_FORM_NORM,
  SQ_FORM_MATMUL,
  SQ_FORM_MATMUL_HEADS,
  SQ_FORM_MATMUL_EXPERTS,
  SQ_FORM_ROUTE,
  SQ_FORM_MIX,
  SQ_FORM_JOIN,
  SQ_FORM_ADD,
  SQ_FORM_MULTIPLY,
  SQ_FORM_SCALE,
  SQ_FORM_CLAMP,
  SQ_FORM_SOFT_CAP,
  SQ_FORM_STATISTIC,
  SQ_FORM_ACTIVATE,
  SQ_FORM_GLU,
  SQ_FORM_ROPE,
  SQ_FORM_ATTENTION,
  SQ_FORM_CONVOLVE,
  SQ_FORM_SCAN,
  SQ_FORM_LINEAR_ATTENTION,
  SQ_FORM_DELTA_RULE,
  SQ_FORM_ARGMAX,
  SQ_FORM_TOP_K,
  SQ_FORM_KERNEL,
} sq_form;

enum { SQ_MAX_OPERANDS = SQ_MAX_INPUTS + 2 };
extern const char *const sq_form_words[];
// The fields that name a form's operands, in the order of its task's inputs. Each list ends with NULL.
extern const char *const sq_operand_words[][SQ_MAX_OPERANDS + 1];

// That of a store is attention.
sq_form sq_task_form(const sq_task *task);

#endif
