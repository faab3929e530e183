// The tables of words, and quoting.
#include "taskgraph/file/words.h"

#include "base/utf8.h"

const char *const sq_role_words[] = {"scratch", "input", "output", "weight", "state", NULL};
const char *const sq_activation_words[] = {"silu", "relu_squared", "relu",     "gelu", "gelu_tanh", "sigmoid",
                                           "tanh", "clamped_silu", "softplus", "exp",  "rsqrt",     NULL};
const char *const sq_cache_type_words[] = {"F16", "F32", "Q8_0", "Q4_0", NULL};
const char *const sq_pairing_words[] = {"halves", "adjacent", NULL};
const char *const sq_argument_words[] = {"read", "write", "read_write", "local", "int", "long", "float", "rows", NULL};
const char *const sq_form_words[] = {
    "gather", "norm",      "matmul",   "matmul_heads", "matmul_experts",   "route",      "mix",      "join",
    "add",    "multiply",  "scale",    "clamp",        "soft_cap",         "statistic",  "activate", "glu",
    "rope",   "attention", "convolve", "scan",         "linear_attention", "delta_rule", "argmax",   "top_k",
    "kernel", NULL};

const char *const sq_operand_words[][SQ_MAX_OPERANDS + 1] = {
    [SQ_FORM_GATHER] = {"table", "indices"},
    [SQ_FORM_NORM] = {"x", "weight", "bias"},
    [SQ_FORM_MATMUL] = {"x", "weight"},
    [SQ_FORM_MATMUL_HEADS] = {"x", "weight"},
    [SQ_FORM_MATMUL_EXPERTS] = {"x", "weight", "second", "routes", "bias"},
    [SQ_FORM_ROUTE] = {"logits", "bias", "scales"},
    [SQ_FORM_MIX] = {"x", "weights"},
    [SQ_FORM_JOIN] = {"a", "b", "c", "d", "order"},
    [SQ_FORM_ADD] = {"a", "b"},
    [SQ_FORM_MULTIPLY] = {"a", "b"},
    [SQ_FORM_SCALE] = {"x"},
    [SQ_FORM_CLAMP] = {"x"},
    [SQ_FORM_SOFT_CAP] = {"x"},
    [SQ_FORM_STATISTIC] = {"x"},
    [SQ_FORM_ACTIVATE] = {"x"},
    [SQ_FORM_GLU] = {"gate", "up"},
    [SQ_FORM_ROPE] = {"x", "positions", "frequencies"},
    [SQ_FORM_ATTENTION] = {"queries", "cache", "places", "pages", "lengths", "bias", "slopes", "sinks", "keys",
                           "values"},
    [SQ_FORM_CONVOLVE] = {"x", "state", "places", "weight", "bias"},
    [SQ_FORM_SCAN] = {"x", "state", "places", "steps", "step_bias", "rates", "b", "c", "skip"},
    [SQ_FORM_LINEAR_ATTENTION] = {"values", "state", "places", "queries", "keys", "decays", "probes", "erasures",
                                  "bonus"},
    [SQ_FORM_DELTA_RULE] = {"values", "state", "places", "queries", "keys", "steps", "step_bias", "rates", "strengths"},
    [SQ_FORM_ARGMAX] = {"x"},
    [SQ_FORM_TOP_K] = {"x"},
    [SQ_FORM_KERNEL] = {NULL},
};

sq_form sq_task_form(const sq_task *task) {
  static const sq_form forms[] = {[SQ_GATHER] = SQ_FORM_GATHER,
                                  [SQ_NORM] = SQ_FORM_NORM,
                                  [SQ_MATMUL] = SQ_FORM_MATMUL,
                                  [SQ_ADD] = SQ_FORM_ADD,
                                  [SQ_ACTIVATE] = SQ_FORM_ACTIVATE,
                                  [SQ_ROPE] = SQ_FORM_ROPE,
                                  [SQ_STORE] = SQ_FORM_ATTENTION,
                                  [SQ_ATTENTION] = SQ_FORM_ATTENTION,
                                  [SQ_CONVOLVE] = SQ_FORM_CONVOLVE,
                                  [SQ_SCAN] = SQ_FORM_SCAN,
                                  [SQ_LINEAR_ATTENTION] = SQ_FORM_LINEAR_ATTENTION,
                                  [SQ_DELTA_RULE] = SQ_FORM_DELTA_RULE,
                                  [SQ_ARGMAX] = SQ_FORM_ARGMAX,
                                  [SQ_TOP_K] = SQ_FORM_TOP_K,
                                  [SQ_EXPERTS] = SQ_FORM_MATMUL_EXPERTS,
                                  [SQ_ROUTE] = SQ_FORM_ROUTE,
                                  [SQ_MIX] = SQ_FORM_MIX,
                                  [SQ_JOIN] = SQ_FORM_JOIN,
                                  [SQ_MULTIPLY] = SQ_FORM_MULTIPLY,
                                  [SQ_SCALE] = SQ_FORM_SCALE,
                                  [SQ_CLAMP] = SQ_FORM_CLAMP,
                                  [SQ_SOFT_CAP] = SQ_FORM_SOFT_CAP,
                                  [SQ_STATISTIC] = SQ_FORM_STATISTIC,
                                  [SQ_USER_KERNEL] = SQ_FORM_KERNEL};
  _Static_assert(SQ_COUNT(forms) == SQ_TRANSFER, "each kind of task that users add needs a form in graph files");
  if (task->kind == SQ_EXPERTS && !task->inputs[SQ_EXPERTS_ROUTES]) return SQ_FORM_MATMUL_HEADS;
  return task->kind == SQ_ACTIVATE && task->inputs[1] ? SQ_FORM_GLU : forms[task->kind];
}
