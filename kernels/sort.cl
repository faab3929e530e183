// Sorts a prompt's choices by expert, so that each expert's weights meet all its tokens together. A slot holds a
// choice, as row * choices + choice, or -1. Each expert's slots are whole tiles, and are cut into blocks. Which slot of
// its expert a choice gets can differ from run to run, and changes no result. Grid: (1, 1).
#include "kernels/experts.cl"

INLINE int next_of(shared_space int *counter) {
#if GPU_SHAPE
  return atomic_inc(counter);
#else
  return (*counter)++;
#endif
}

INLINE void sort(const sort_arguments *a, shared_space float *shared, int x, int y) {
  shared_space int *places = (shared_space int *)shared; // by expert: how many choices it has, and then its next slot
  const int count = a->rows * a->choices;
  global expert_block *blocks = (global expert_block *)a->blocks;
  FOR_SHARE(i, a->experts) places[i] = 0;
  FOR_SHARE(i, sq_most_groups(count, a->tile_tokens, a->experts) * a->tile_tokens) a->slots[i] = -1;
  meet();
  FOR_SHARE(i, count) next_of(places + EXPERT_OF(a, i / a->choices, i % a->choices));
  meet();
  if (MEMBER == 0) {
    int block = 0;
    for (int expert = 0, slot = 0; expert < a->experts; expert++) {
      const int tokens = places[expert];
      places[expert] = slot;
      for (int i = 0; i < tokens; i += a->block_tokens)
        blocks[block++] = (expert_block){expert, slot + i, smaller(tokens - i, a->block_tokens)};
      slot += (tokens + a->tile_tokens - 1) / a->tile_tokens * a->tile_tokens;
    }
    while (block < sq_most_groups(count, a->block_tokens, a->experts)) blocks[block++] = (expert_block){0, 0, 0};
  }
#if GPU_SHAPE
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
  FOR_SHARE(i, count) a->slots[next_of(places + EXPERT_OF(a, i / a->choices, i % a->choices))] = i;
}

KERNEL(sort, sort, SORT, SQ_MOST_EXPERTS)
