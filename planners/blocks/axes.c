// Multi-axis rope (Qwen2-VL): each pair turns by the position along one axis. That is the turn by the first axis, and a
// further one by its own axis's offset from the first.
#include "planners/blocks/parts.h"

enum { AXES = 1 + SQUALL_EXTRA_AXES };

static int32_t axis_of(int32_t pair, const int32_t *sections, bool interleaved) {
  if (interleaved) return pair < 3 * sections[pair % 3] ? pair % 3 : 0;
  int32_t axis = 0;
  while (pair >= sections[axis]) pair -= sections[axis++];
  return axis;
}

squall_value *sq_turn_by_axes(squall_planner *p, const char *name, squall_value *x,
                              const squall_rotary_options *options, const float *frequencies, int32_t pairs) {
  squall_graph *g = squall_planner_graph(p);
  const char *layout = squall_key_text(p, "rope.axes", NULL);
  int32_t sections[AXES], total = 0;
  if (!layout || !squall_key_counts(p, "rope.dimension_sections", AXES, sections)) return x;
  const bool interleaved = strcmp(layout, "interleaved") == 0;
  if (!interleaved && strcmp(layout, "sections") != 0)
    return squall_graph_fail(g, SQUALL_BAD_FILE, "rope.axes is %s, and must be sections or interleaved", layout);
  for (int32_t axis = 0; axis < AXES; axis++) total += sections[axis];
  if (total != pairs && !interleaved)
    return squall_graph_fail(g, SQUALL_BAD_FILE, "rope.dimension_sections adds up to %d, and rope has %d pairs", total,
                             pairs);

  for (int32_t axis = 1; axis < AXES; axis++) {
    squall_value *offsets = sections[axis] ? squall_planner_axis_offsets(p, axis) : NULL;
    if (!offsets) continue;
    char task[SQ_NAME_BYTES - 16];
    snprintf(task, sizeof task, "%s_axis_%d", name, axis);
    float *values;
    squall_value *own = squall_constant(g, SUFFIXED(task, ".frequencies"), pairs, &values);
    for (int32_t i = 0; own && i < pairs; i++)
      values[i] = axis_of(i, sections, interleaved) == axis ? frequencies[i] : 0;
    x = squall_rope(g, task, x,
                    SQUALL_ROPE(.positions = offsets, .frequencies = own, .head_size = options->head_size,
                                .pairing = options->pairing));
  }
  return x;
}
