// Sorting the columns of a QKV product that come a head at a time. Moving the product, and not the rows of the weight,
// leaves the weight mapped from its file.
#include "planners/blocks/parts.h"

#include <squall/kernel.h>

#include "regroup.cl.h"

enum { FROM, TO, HEADS, SIZES, PARTS = 3 };

static void regroup(const squall_twin_call *call) {
  const squall_twin_argument *arguments = call->arguments, *sizes = &arguments[SIZES];
  const int64_t heads = arguments[HEADS].integer;
  const float *from = arguments[FROM].buffer;
  for (size_t row = 0; row < call->global_size[1]; row++) {
    for (int64_t head = 0; head < heads; head++) {
      float *to = (float *)arguments[TO].buffer + row * call->global_size[0];
      for (const squall_twin_argument *size = sizes; size < sizes + PARTS; size++) {
        memcpy(to + head * size->integer, from, (size_t)size->integer * sizeof *from);
        from += size->integer;
        to += heads * size->integer;
      }
    }
  }
}

squall_value *sq_regroup(squall_graph *g, const char *name, squall_value *x, int32_t heads, const sq_part parts[3]) {
  squall_value *sorted = squall_scratch(g, name, x, SQUALL_F32, squall_columns(x));
  return squall_kernel(
      g, name,
      SQUALL_KERNEL(.source = regroup_cl, .source_name = "regroup.cl", .entry = "regroup", .twin = regroup,
                    SQUALL_ARGUMENTS(SQUALL_READ(x), SQUALL_WRITE(sorted), SQUALL_INT(heads),
                                     SQUALL_INT(parts[0].size / heads), SQUALL_INT(parts[1].size / heads),
                                     SQUALL_INT(parts[2].size / heads)),
                    .global_size = {(size_t)squall_columns(x), 1}, .extent = squall_value_extent(x)));
}
