// Positions with several axes, for multi-axis rope. A step has each further axis as an offset from the first. So tokens
// have zeros, and shifting a sequence moves every axis.
#ifndef SQ_ENGINE_AXES_H
#define SQ_ENGINE_AXES_H

#include "engine/context.h"

bool sq_is_axis_offset(const squall_planner *planner, const squall_value *value);

squall_status *sq_check_axes(const squall_context *context, const squall_batch *batch);
// Notes the axes of embedding `index` of the batch, which is the step's next row.
void sq_add_axes(squall_context *context, const squall_batch *batch, size_t index);
squall_status *sq_write_axes(squall_context *context, size_t tokens);

#endif
