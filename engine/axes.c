// The inputs of multi-axis rope. A context holds them as [axes, tokens of a step].
#include "engine/axes.h"

enum { MAX_AXIS_POSITION = 1 << 24 }; // floats count this far

squall_value *squall_planner_axis_offsets(squall_planner *planner, int32_t axis) {
  if (axis < 1 || axis > SQUALL_EXTRA_AXES)
    return squall_graph_fail(planner->graph, SQUALL_INVALID_ARGUMENT, "a position has no axis %d", axis);
  squall_value **offsets = &planner->axis_offsets[axis - 1];
  if (*offsets || !planner->embeddings) return *offsets;
  static const char *const names[SQUALL_EXTRA_AXES] = {"height_offsets", "width_offsets", "fourth_axis_offsets"};
  return *offsets = sq_graph_add_buffer(
             planner->graph, names[axis - 1],
             SQUALL_BUFFER(.role = SQUALL_INPUT, .type = SQUALL_I32, .extent = planner->tokens, .columns = 1));
}

bool sq_is_axis_offset(const squall_planner *planner, const squall_value *value) {
  for (size_t axis = 0; axis < SQUALL_EXTRA_AXES; axis++)
    if (planner->axis_offsets[axis] == value) return true;
  return false;
}

static bool is_usable(int32_t position) { return position >= 0 && position <= MAX_AXIS_POSITION; }

squall_status *sq_check_axes(const squall_context *context, const squall_batch *batch) {
  if (!batch->axis_positions) return NULL;
  bool has_axes = false;
  for (size_t axis = 0; axis < SQUALL_EXTRA_AXES; axis++) has_axes |= context->model.axis_offsets[axis] != NULL;
  if (!batch->embeddings || !batch->positions)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "a batch with axis_positions needs embeddings and positions");
  if (!has_axes)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the batch has axis_positions, but the model's rope has one axis");
  for (size_t i = 0; i < batch->count * SQUALL_EXTRA_AXES; i++) {
    const size_t row = i / SQUALL_EXTRA_AXES;
    if ((!batch->tokens || batch->tokens[row] < 0) &&
        !(is_usable(batch->axis_positions[i]) && is_usable(batch->positions[row])))
      return sq_fail(SQUALL_INVALID_ARGUMENT, "embedding %zu of the batch has a position outside 0 to %d", row,
                     MAX_AXIS_POSITION);
  }
  return NULL;
}

static int32_t *offsets_of(const squall_context *c, size_t axis) {
  return c->axis_offsets + axis * (size_t)c->model.tokens->capacity;
}

void sq_add_axes(squall_context *context, const squall_batch *batch, size_t index) {
  for (size_t axis = 0; axis < SQUALL_EXTRA_AXES; axis++)
    offsets_of(context, axis)[context->step_tokens] =
        batch->axis_positions ? batch->axis_positions[index * SQUALL_EXTRA_AXES + axis] - batch->positions[index] : 0;
}

squall_status *sq_write_axes(squall_context *context, size_t tokens) {
  for (size_t axis = 0; axis < SQUALL_EXTRA_AXES; axis++) {
    if (!context->model.axis_offsets[axis]) continue;
    int32_t *offsets = offsets_of(context, axis);
    for (size_t row = 0; row < tokens; row++)
      if (context->table_shares[row] != 0) offsets[row] = 0;
    SQ_TRY(squall_plan_write(context->plan, context->model.axis_offsets[axis], 0, offsets, tokens * sizeof *offsets));
  }
  return NULL;
}
