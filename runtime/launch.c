// Questions about a launch that executors and profiles both ask.
#include "runtime/launch.h"

#include <string.h>

void sq_launch_point_at(sq_launch *launch, void *arguments) {
  launch->operands = arguments;
  launch->operand_count = sq_kernels[launch->kernel].operand_count;
  launch->scalars = (const sq_scalar *)(launch->operands + launch->operand_count);
  for (size_t i = 0; i < launch->operand_count; i++)
    launch->operands[i].written = strncmp(sq_kernels[launch->kernel].operand_types[i], "const", strlen("const")) != 0;
}

const sq_operand *sq_launch_operand(const sq_launch *launch, const sq_buffer *buffer) {
  const sq_operand *operand = launch->operands;
  while (operand->buffer != buffer) operand++;
  return operand;
}

unsigned sq_launch_grid(const sq_launch *launch, const sq_target *target, int rows, size_t global[3], size_t local[3]) {
  if (launch->kind == SQ_LAUNCH_USER) {
    const squall_kernel_options *kernel = launch->step->main->kernel;
    const unsigned dimensions = kernel->global_size[2] ? 3 : kernel->global_size[1] ? 2 : 1;
    memcpy(global, kernel->global_size, sizeof kernel->global_size);
    memcpy(local, kernel->local_size, sizeof kernel->local_size);
    global[dimensions - 1] *= (size_t)rows;
    return dimensions;
  }
  if (launch->kind != SQ_LAUNCH_KERNEL) return 0;
  local[0] = target->gpu_shape ? SQ_GPU_GROUP : 1;
  local[1] = 1;
  global[0] = local[0] * (size_t)launch->across;
  global[1] = (size_t)sq_divide_up(rows, launch->group_rows);
  return 2;
}
