// What the blocks share among themselves.
#ifndef SQ_PLANNERS_BLOCKS_PARTS_H
#define SQ_PLANNERS_BLOCKS_PARTS_H

#include <squall/blocks.h>

#include <stdio.h>
#include <string.h>

// A name with a suffix, valid to the end of the enclosing block.
enum { SQ_NAME_BYTES = 256 };
static inline const char *sq_suffixed(char *to, const char *name, const char *suffix) {
  snprintf(to, SQ_NAME_BYTES, "%s%s", name, suffix);
  return to;
}
#define SUFFIXED(name, suffix) sq_suffixed((char[SQ_NAME_BYTES]){0}, name, suffix)

// Copies a caller's options, of any version or NULL, over zeroed ones.
#define READ_OPTIONS(ours, theirs)                                                                                     \
  if (theirs) memcpy(ours, theirs, (theirs)->struct_size < sizeof *(ours) ? (theirs)->struct_size : sizeof *(ours))

static inline bool sq_is_present(squall_planner *p, const char *tensor, squall_presence presence) {
  return presence == SQUALL_REQUIRED || (presence == SQUALL_OPTIONAL && squall_tensor_exists(p, tensor));
}

// A tensor's stem, such as "attn_q", and how many columns of a result it stands for.
typedef struct {
  const char *name;
  int64_t size;
} sq_part;

// The task `name`: x times each part's matrix, side by side. Then the task name_bias, if any part has a bias.
squall_value *sq_linears(squall_planner *p, const char *name, squall_value *x, const sq_part *parts, size_t count,
                         squall_presence bias);

// Adds the parts' biases to x, if any has one.
squall_value *sq_add_biases(squall_planner *p, const char *name, squall_value *x, const sq_part *parts, size_t count,
                            squall_presence bias);

// A norm of the queries and keys in x, which may lack the keys. A part's name is that of its norm.
squall_value *sq_qk_norm(squall_planner *p, squall_value *x, const sq_part *parts, size_t count, int64_t key_size,
                         squall_norm_kind kind, squall_qk_norm_span span);

// The table of token_embd, as a weight.
squall_value *sq_token_matrix(squall_planner *p);

// squall_norm with weights of 1.
squall_value *sq_unweighted_norm(squall_planner *p, const char *name, squall_value *x,
                                 const squall_norm_options *options);

// The queries, scaled by their positions.
squall_value *sq_temper(squall_planner *p, squall_value *queries, squall_temperature temperature);

// The tensor [columns, size] as one row of size * columns: the first value of every column, then the second, and so on.
squall_value *sq_transposed_vectors(squall_planner *p, const char *tensor, int64_t columns, int64_t size);

// Refuses a folder whose hidden_act is not `ours`, though it may choose the other form of GELU.
squall_activation sq_choose_activation(squall_planner *p, squall_activation ours);

// Multi-axis rope, but for the turn by each token's position, which follows. It adds nothing while all axes are alike.
squall_value *sq_turn_by_axes(squall_planner *p, const char *name, squall_value *x,
                              const squall_rotary_options *options, const float *frequencies, int32_t pairs);

// What YaRN asks of every column of a query and a key, beyond rope's magnitude for those that turn. Usually 1.
double sq_yarn_whole_head_magnitude(squall_planner *p);

#endif
