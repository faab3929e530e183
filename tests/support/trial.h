// A trial: a graph of seeded random data, run on a device and on the scalar reference, whose outputs must agree.
#ifndef SQ_TESTS_TRIAL_H
#define SQ_TESTS_TRIAL_H

#include "base/arena.h"
#include "tests/support/devices.h"

enum { TRIAL_ROWS = 75 }; // past one block of tokens in every kernel, and no multiple of a tile

// In the GPU shape a product has a program for a prompt, one for a row and one for a few, and each takes seconds to
// compile. This says which of them run there without --full.
typedef enum { ALL_PROGRAMS, NOT_FEW_ROWS, ONLY_PROMPT } trial_programs;

typedef struct {
  trial_programs programs;
  squall_graph *g;
  squall_extent *rows;
  struct {
    squall_value *value;
    void *data;
  } inputs[16];
  size_t input_count;
  uint64_t random;
  sq_arena arena;
} trial;

// Every quantised type but Q4_0 and Q8_0, in stacks that mix scales for whole and half chunks, with and without
// minimums. The last two types are Q4_K again, and Q6_K.
enum { TRIAL_STACKS = 7 };
extern const squall_type trial_stacks[TRIAL_STACKS][3];

// With TRIAL_ROWS rows; or for a slow device, with fewer.
trial trial_begin(void);
trial trial_begin_with(int64_t rows);

// An input [rows, columns] of this deviation. `*data`, unless `data` is NULL, lets the test change it before the run.
squall_value *trial_floats(trial *t, const char *name, int64_t columns, float deviation, float **data);
// An I32 input of zeros, which the test fills.
squall_value *trial_integers(trial *t, const char *name, int64_t columns, int32_t **data);
// A weight of unit gain, and a weight of one row around `mean`.
squall_value *trial_matrix(trial *t, const char *name, squall_type type, int64_t rows, int64_t columns);
squall_value *trial_vector(trial *t, const char *name, int64_t columns, float mean);

// Runs with all rows, with 1 and with a few. Each output's NMSE must be within the tolerance; integers and NaNs must be
// equal; and a second run must repeat the first bit for bit. Then frees the trial.
void trial_end(trial *t, squall_device *device, double tolerance);

#endif
