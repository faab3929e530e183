// Running the C twin of a user's kernel.
#include "runtime/cpu/twin.h"

enum { PARTS_PER_THREAD = 4 };

typedef struct {
  squall_twin_fn *function;
  squall_twin_call call;
  size_t part; // work-items
} job;

static void run_part(const void *data, int64_t index) {
  const job *j = data;
  squall_twin_call call = j->call;
  call.first = (size_t)index * j->part;
  if (call.end - call.first > j->part) call.end = call.first + j->part;
  j->function(&call);
}

void sq_run_twin(const sq_launch *launch, const sq_target *target, sq_pool *pool, squall_twin_argument *arguments,
                 int rows) {
  const squall_kernel_options *kernel = launch->step->main->kernel;
  for (size_t i = 0; i < kernel->argument_count; i++) {
    const squall_argument *argument = &kernel->arguments[i];
    if (argument->kind == SQUALL_ARGUMENT_LOCAL) arguments[i].buffer = NULL;
    if (argument->kind == SQUALL_ARGUMENT_INT || argument->kind == SQUALL_ARGUMENT_LONG)
      arguments[i].integer = argument->integer;
    if (argument->kind == SQUALL_ARGUMENT_FLOAT) arguments[i].real = (float)argument->real;
    if (argument->kind == SQUALL_ARGUMENT_ROWS) arguments[i].integer = rows;
  }
  job j = {kernel->twin, {sizeof j.call, arguments, .user = kernel->user}};
  size_t local[3];
  sq_launch_grid(launch, rows, j.call.global_size, local);
  j.call.end = j.call.global_size[0];
  if (!pool || !kernel->twin_splits) {
    kernel->twin(&j.call);
    return;
  }
  // Parts are whole work-groups.
  const int64_t items = (int64_t)j.call.end, parts = (int64_t)PARTS_PER_THREAD * target->threads;
  j.part = (size_t)sq_round_up(sq_divide_up(items, parts), local[0] ? (int64_t)local[0] : 1);
  sq_pool_run(pool, run_part, &j, sq_divide_up(items, (int64_t)j.part));
}
