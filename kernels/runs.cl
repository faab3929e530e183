// A run is the adjacent rows of one sequence. The group that has its first row is the only one to touch its state, so
// nothing is handed from group to group, wherever a launch is cut.
#pragma once
#include "kernels/kernel.cl"

INLINE int sequence_at(const global int *places, int row) { return places[2 * (size_t)row]; }

INLINE bool starts_run(const global int *places, int row) {
  return row == 0 || sequence_at(places, row - 1) != sequence_at(places, row);
}

// Whether the run that starts at `row` is the start of its sequence, whose state then counts as zeros.
INLINE bool starts_sequence(const global int *places, int row) { return places[2 * (size_t)row + 1] == 0; }

// The row after the run that `row` is in, by bisection.
INLINE int end_of_run(const global int *places, int row, int rows) {
  int inside = row, outside = rows;
  while (outside - inside > 1) {
    const int middle = inside + (outside - inside) / 2;
    if (sequence_at(places, middle) == sequence_at(places, row))
      inside = middle;
    else
      outside = middle;
  }
  return outside;
}

// The state of a row's sequence, for arguments with SQ_STATE_PART_BUFFERS and its scalars.
#define STATE_AT(a, row)                                                                                               \
  ((a)->state + (size_t)within(sequence_at((a)->places, row), (a)->sequences) * (a)->state_columns)
