// What the parts of lowering share.
#ifndef SQ_RUNTIME_LOWERING_H
#define SQ_RUNTIME_LOWERING_H

#include "runtime/launch.h"

typedef struct {
  const sq_target *target;
  const int64_t *capacities;
  const sq_step *step; // the one being lowered
  sq_launch_list *list;
  sq_arena *arena;
  bool out_of_memory;
} sq_lowering;

// Adds a launch over the step's rows, and at its cost, unless it has its own. Its operands are copied.
void sq_emit(sq_lowering *l, sq_launch launch);
// Adds a kernel's launch. `arguments` is the struct of that kernel's table. Its variant is the target's, unless it has
// one.
void sq_emit_kernel(sq_lowering *l, sq_launch launch, void *arguments);

// Scratch for the step's launches alone.
sq_operand sq_workspace(sq_lowering *l, int64_t bytes);

// Both take NULL. The stride is 0 for one row, which so serves for every row.
sq_operand sq_operand_of(const squall_value *value);
int sq_stride_of(const squall_value *value);

int sq_activation_code(const sq_task *activation);

// Fills the norm's part of any kernel's arguments, given a task or NULL.
#define SQ_SET_NORM(arguments, task)                                                                                   \
  do {                                                                                                                 \
    if (!(task)) break;                                                                                                \
    (arguments).norm_kind = (task)->norm.centered ? SQ_LAYER_NORM : SQ_RMS_NORM;                                       \
    (arguments).epsilon = (task)->norm.epsilon;                                                                        \
    (arguments).norm_weight = sq_operand_of((task)->inputs[1]);                                                        \
    (arguments).norm_bias = sq_operand_of((task)->inputs[2]);                                                          \
    (arguments).has_norm_bias = (task)->inputs[2] != NULL;                                                             \
  } while (0)

// Likewise for rope, and for one piece of the cache of a store or of attention, whose last inputs are the same.
#define SQ_SET_ROPE(arguments, task)                                                                                   \
  do {                                                                                                                 \
    (arguments).rotates = true;                                                                                        \
    (arguments).positions = sq_operand_of((task)->inputs[1]);                                                          \
    (arguments).frequencies = sq_operand_of((task)->inputs[2]);                                                        \
    (arguments).turned = sq_operand_of((task)->output);                                                                \
    (arguments).adjacent = (task)->rope.pairing == SQUALL_ROPE_ADJACENT;                                               \
    (arguments).key_size = (int)(task)->rope.head_size;                                                                \
    (arguments).heads = (int)((task)->output->columns / (task)->rope.head_size);                                       \
    (arguments).pairs = (int)(task)->inputs[2]->columns;                                                               \
    (arguments).magnitude = (task)->rope.magnitude;                                                                    \
  } while (0)

#define SQ_SET_CACHE(arguments, l, task, value, index)                                                                 \
  do {                                                                                                                 \
    const squall_cache_options *shape = &(value)->buffer->cache;                                                       \
    const int piece_pages = (int)(sq_piece_rows((l)->target, (value)->buffer) / SQ_PAGE);                              \
    (arguments).cache = (sq_operand){(value)->buffer, .piece = (index)};                                               \
    (arguments).places = sq_operand_of((task)->inputs[2]);                                                             \
    (arguments).pages = sq_operand_of((task)->inputs[3]);                                                              \
    (arguments).key_heads = shape->heads;                                                                              \
    (arguments).key_size = shape->key_size;                                                                            \
    (arguments).value_size = shape->value_size;                                                                        \
    (arguments).latent = shape->latent;                                                                                \
    (arguments).key_type = (int)shape->key_type;                                                                       \
    (arguments).value_type = (int)shape->value_type;                                                                   \
    (arguments).first_page = piece_pages * (index);                                                                    \
    (arguments).cache_pages = (int)sq_min(piece_pages, shape->pages - (arguments).first_page);                         \
    (arguments).sequences = (int)(task)->inputs[3]->buffer->rows;                                                      \
    (arguments).sequence_pages = (int)sq_min((task)->inputs[3]->columns, SQ_MAX_DIMENSION / SQ_PAGE);                  \
  } while (0)

// Likewise for the state of a recurrent task.
#define SQ_SET_STATE(arguments, task)                                                                                  \
  do {                                                                                                                 \
    (arguments).state = sq_operand_of((task)->inputs[SQ_STATE]);                                                       \
    (arguments).places = sq_operand_of((task)->inputs[SQ_STATE_PLACES]);                                               \
    (arguments).sequences = (int)(task)->inputs[SQ_STATE]->buffer->rows;                                               \
    (arguments).state_columns = (int)(task)->inputs[SQ_STATE]->columns;                                                \
  } while (0)

void sq_lower_convolve(sq_lowering *l);
void sq_lower_scan(sq_lowering *l);
void sq_lower_matrix_scan(sq_lowering *l);
void sq_lower_matmul(sq_lowering *l);
void sq_lower_route(sq_lowering *l);
void sq_lower_rope(sq_lowering *l);
void sq_lower_attention(sq_lowering *l);

// The operand that a step's residual adds, and its stride.
#define SQ_SET_RESIDUAL(arguments, task)                                                                               \
  do {                                                                                                                 \
    if (!(task)) break;                                                                                                \
    const squall_value *other = (task)->inputs[(task)->inputs[0]->buffer == (task)[-1].output->buffer];                \
    (arguments).has_residual = true;                                                                                   \
    (arguments).residual = sq_operand_of(other);                                                                       \
    (arguments).residual_stride = sq_stride_of(other);                                                                 \
  } while (0)

// Makes a product one with this piece of the step's stacks, and adds its bias from this column of an expert's.
void sq_set_stack(const sq_lowering *l, sq_product_arguments *a, int piece, int64_t bias_column);
// Adds the launch that sorts the choices of such a product, and gives it the slots and blocks.
void sq_emit_sort(sq_lowering *l, sq_product_arguments *a, int tile_tokens, int block_tokens, int64_t capacity);

// Whether one launch can do all of a matmul's step.
bool sq_matmul_fuses(const sq_lowering *l, const sq_step *step);

#endif
