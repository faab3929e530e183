// Working as a group: sharing out columns, and reductions. In the CPU shape a group is one member, and these vanish.
#pragma once

// Steps `column` through [0, count) a vector at a time, with the group's members side by side.
#define FOR_COLUMNS(column, count) for (int column = MEMBER * LANES; column < (count); column += GROUP * LANES)

// Likewise one at a time.
#define FOR_SHARE(i, count) for (int i = MEMBER; i < (count); i += GROUP)

// Waits until every member has done with the shared floats.
INLINE void meet(void) {
#if GPU_SHAPE
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// The sum, or the largest, of a value from each member. All must call it, with REDUCE_FLOATS shared floats to spare.
enum { REDUCE_FLOATS = GROUP + 64 };

INLINE float group_reduce(float value, shared_space float *shared, bool largest) {
#if GPU_SHAPE
  local float *parts = shared + GROUP;
#ifdef WAVE
  const int count = WAVE_COUNT;
  value = wave_reduce(value, shared, largest);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (WAVE_LANE == 0) parts[WAVE_NUMBER] = value;
#else
  const int count = 16;
  shared[MEMBER] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (MEMBER < count) {
    for (int i = MEMBER + count; i < GROUP; i += count) value = combine(value, shared[i], largest);
    parts[MEMBER] = value;
  }
#endif
  barrier(CLK_LOCAL_MEM_FENCE);
  value = parts[0];
  for (int i = 1; i < count; i++) value = combine(value, parts[i], largest);
#endif
  return value;
}

INLINE float group_sum(float value, shared_space float *shared) { return group_reduce(value, shared, false); }
INLINE float group_max(float value, shared_space float *shared) { return group_reduce(value, shared, true); }
