// Questions about launches and their buffers that lowering, executors and profiles all ask.
#include "runtime/launch.h"

#include "runtime/panels.h"

#include <math.h>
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

int64_t sq_launch_height(const sq_launch *launch, int rows) {
  return launch->experts ? sq_most_groups(rows * launch->choices, launch->group_rows, launch->experts)
                         : sq_divide_up(rows, launch->group_rows);
}

unsigned sq_launch_grid(const sq_launch *launch, int rows, size_t global[3], size_t local[3]) {
  if (launch->kind == SQ_LAUNCH_USER) {
    const squall_kernel_options *kernel = launch->step->main->kernel;
    const unsigned dimensions = kernel->global_size[2] ? 3 : kernel->global_size[1] ? 2 : 1;
    memcpy(global, kernel->global_size, sizeof kernel->global_size);
    memcpy(local, kernel->local_size, sizeof kernel->local_size);
    global[dimensions - 1] *= (size_t)rows;
    return dimensions;
  }
  if (launch->kind != SQ_LAUNCH_KERNEL) return 0;
  local[0] = (size_t)launch->variant.group;
  local[1] = 1;
  global[0] = local[0] * (size_t)launch->across;
  global[1] = (size_t)sq_launch_height(launch, rows);
  return 2;
}

sq_cost sq_launch_cost(const sq_launch *launch, const int32_t *places, int64_t rows) {
  const sq_cost own = launch->cost,
                cached = launch->cache_share > 0 ? sq_attention_cost(launch->step->main, places, rows) : (sq_cost){0};
  const double share = own.row_share > 0 ? fmin(own.row_share * (double)rows, 1) : 1;
  return (sq_cost){own.bytes * share + own.row_bytes * (double)rows + cached.bytes * launch->cache_share,
                   own.operations + own.row_operations * (double)rows + cached.operations * launch->cache_share,
                   .integer = own.integer};
}

int64_t *sq_full_capacities(const squall_graph *graph, sq_arena *arena) {
  int64_t *capacities = SQ_NEW(arena, int64_t, graph->extent_count);
  for (size_t i = 0; capacities && i < graph->extent_count; i++) capacities[i] = graph->extents[i]->capacity;
  return capacities;
}

int64_t sq_bucket(const sq_target *target, const squall_extent *extent, int64_t rows) {
  if (rows <= 1) return 1;
  if (!target->gpu_shape || rows > SQ_FEW_TOKENS) return extent->capacity;
  return sq_min(sq_round_up(rows, SQ_FEW_TOKENS / 2), extent->capacity);
}

// Pieces are whole units: pages of a cache, matrices of a stack, or panels with their padding.
static int64_t unit_rows(const sq_buffer *buffer) {
  return sq_buffer_is_cache(buffer) ? SQ_PAGE : buffer->matrices > 1 ? sq_matrix_rows(buffer) : SQ_ROW_PADDING;
}

static size_t unit_bytes(const sq_buffer *buffer) {
  if (sq_buffer_is_cache(buffer)) return sq_buffer_bytes(buffer, SQ_PAGE);
  return (size_t)(sq_round_up(unit_rows(buffer), SQ_ROW_PADDING) / SQ_PANEL_ROWS) * sq_panel_bytes(buffer);
}

int64_t sq_piece_rows(const sq_target *target, const sq_buffer *buffer) {
  const int64_t all = sq_divide_up(buffer->rows, unit_rows(buffer));
  const uint64_t fitting = (target->largest_buffer - SQ_CACHE_SLACK) / unit_bytes(buffer);
  return (target->reference || fitting >= (uint64_t)all ? all : sq_max((int64_t)fitting, 1)) * unit_rows(buffer);
}

int64_t sq_piece_count(const sq_target *target, const sq_buffer *buffer) {
  return sq_divide_up(buffer->rows, sq_piece_rows(target, buffer));
}

size_t sq_piece_bytes(const sq_target *target, const sq_buffer *buffer, int64_t piece) {
  const int64_t most = sq_piece_rows(target, buffer), rows = sq_min(most, buffer->rows - piece * most);
  return (size_t)sq_divide_up(rows, unit_rows(buffer)) * unit_bytes(buffer) +
         (sq_buffer_is_cache(buffer) ? SQ_CACHE_SLACK : 0);
}
