// The group sizes and blocks that each kernel of the GPU shape can take.
#include "runtime/variant.h"

typedef struct {
  int group, rows, tokens;
} size;

// Each list ends with zeros. For each group size, the first entry is the default.
static const size plain[] = {{256}, {128}, {64}, {32}, {0}};
static const size matvec[] = {{256, 16}, {256, 32}, {256, 64}, {128, 16}, {128, 32},
                              {128, 64}, {64, 16},  {64, 32},  {32, 16},  {0}};
// A member has 32 sums in each.
static const size matmul[] = {{256, 128, 64}, {256, 64, 128}, {128, 64, 64}, {64, 64, 32}, {32, 64, 16}, {0}};
static const size attention[] = {{256, 0, 8}, {256, 0, 16}, {128, 0, 8}, {128, 0, 16},
                                 {64, 0, 8},  {64, 0, 16},  {32, 0, 8},  {0}};
static const size scan[] = {{128}, {64}, {32}, {0}};

static const size *const sizes[SQ_KERNEL_COUNT] = {[SQ_KERNEL_matvec] = matvec,
                                                   [SQ_KERNEL_matmul] = matmul,
                                                   [SQ_KERNEL_attention] = attention,
                                                   [SQ_KERNEL_scan] = scan,
                                                   [SQ_KERNEL_matrix_scan] = scan};

bool sq_variant_at(sq_kernel_id kernel, const sq_dialect *dialect, size_t largest_group, size_t index,
                   sq_variant *variant) {
  *variant = (sq_variant){dialect, 1};
  if (!dialect->group) return index == 0;
  // The dialect's own group size and those below it come first, so that the next variant after a failure is smaller.
  for (int larger = 0; larger < 2; larger++) {
    for (const size *s = sizes[kernel] ? sizes[kernel] : plain; s->group; s++) {
      if ((size_t)s->group > largest_group || s->group < dialect->smallest_group ||
          (s->group > dialect->group) != larger || index-- > 0)
        continue;
      *variant = (sq_variant){dialect, s->group, s->rows, s->tokens};
      return true;
    }
  }
  return false;
}
