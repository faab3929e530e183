// The executor interface on the host's own cores and memory. Everything is done by the time that it returns.
#include "runtime/cpu/cpu.h"

#include "runtime/cores.h"
#include "runtime/cpu/native.h"
#include "runtime/cpu/pool.h"
#include "runtime/cpu/twin.h"
#include "runtime/host.h"
#include "taskgraph/reference.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  squall_device device;
  sq_native_kernel *const *kernels;
  sq_pool *pool;
} cpu_device;

typedef struct {
  char *data;
  size_t bytes;
} cpu_memory;

const void *sq_cpu_address(const sq_memory *memory) { return ((const cpu_memory *)memory)->data; }

static squall_status *cpu_allocate(squall_device *device, size_t bytes, sq_memory **memory) {
  (void)device;
  cpu_memory *block = malloc(sizeof *block);
  if (block) *block = (cpu_memory){sq_pages_allocate(bytes), bytes};
  if (!block || !block->data) {
    free(block);
    return sq_fail(SQUALL_OUT_OF_MEMORY, "the host has no room for %zu more bytes", bytes);
  }
  *memory = (sq_memory *)block;
  return NULL;
}

static void cpu_release(squall_device *device, sq_memory *memory) {
  (void)device;
  cpu_memory *block = (cpu_memory *)memory;
  sq_pages_free(block->data, block->bytes);
  free(block);
}

static char *address(const sq_memory *memory, size_t offset) {
  return memory ? ((const cpu_memory *)memory)->data + offset : NULL;
}

static squall_status *cpu_write(squall_device *device, sq_memory *memory, size_t offset, const void *data, size_t bytes,
                                bool wait) {
  (void)device, (void)wait;
  memcpy(address(memory, offset), data, bytes);
  return NULL;
}

typedef struct {
  sq_write_fn *function;
  const void *job;
  void *memory;
} writing;

static void write_item(const void *job, int64_t item) {
  const writing *w = job;
  w->function(w->job, item, w->memory);
}

static void cpu_write_in_place(squall_device *device, sq_memory *memory, sq_write_fn *function, const void *job,
                               int64_t count) {
  sq_pool_run(((cpu_device *)device)->pool, write_item, &(writing){function, job, address(memory, 0)}, count);
}

static squall_status *cpu_read(squall_device *device, sq_memory *memory, size_t offset, void *data, size_t bytes) {
  (void)device;
  memcpy(data, address(memory, offset), bytes);
  return NULL;
}

// A bound launch is the struct that its kernel takes: pointers, scalars, and the rows.
static sq_scalar *scalars_of(const sq_launch *launch) {
  return (sq_scalar *)((void **)launch->bound + launch->operand_count);
}

static squall_status *cpu_bind(squall_device *device, sq_launch *launch, bool specialize) {
  (void)specialize;
  if (launch->kind == SQ_LAUNCH_USER && !launch->step->main->kernel->twin)
    return sq_fail(SQUALL_UNSUPPORTED,
                   "its kernel has no C twin, so it cannot run on the CPU executor; choose an OpenCL device");
  const size_t scalars = launch->kind == SQ_LAUNCH_KERNEL ? sq_kernels[launch->kernel].scalar_count : 0;
  void **pointers = launch->bound = calloc(launch->operand_count + scalars + 1, sizeof(void *));
  if (!pointers) return sq_out_of_memory();
  for (size_t i = 0; i < launch->operand_count; i++) {
    // Kernels do arithmetic on absent operands, though they never read them, and C forbids that on NULL.
    const sq_operand *operand = &launch->operands[i];
    pointers[i] = operand->memory ? address(operand->memory, operand->offset) : (char *)device;
  }
  if (scalars) memcpy(scalars_of(launch), launch->scalars, scalars * sizeof(sq_scalar));
  return NULL;
}

static void cpu_unbind(squall_device *device, sq_launch *launch) {
  (void)device;
  free(launch->bound);
}

typedef struct {
  sq_native_kernel *kernel;
  const void *arguments;
  int across;
} grid;

static void run_group(const void *job, int64_t item) {
  const grid *g = job;
  g->kernel(g->arguments, (int)(item % g->across), (int)(item / g->across));
}

static squall_status *cpu_launch(squall_device *device, const sq_launch *launch, int rows, double operations) {
  (void)operations;
  if (launch->kind == SQ_LAUNCH_REFERENCE) return sq_task_reference(launch->step->main, launch->bound, rows);
  cpu_device *cpu = (cpu_device *)device;
  if (launch->kind == SQ_LAUNCH_USER) {
    _Static_assert(sizeof(squall_twin_argument) == sizeof(void *), "a twin's arguments are the bound pointers");
    sq_run_twin(launch, &device->target, cpu->pool, launch->bound, rows);
    return NULL;
  }
  scalars_of(launch)[sq_kernels[launch->kernel].scalar_count].integer = rows;
  const grid g = {cpu->kernels[launch->kernel], launch->bound, launch->across};
  sq_pool_run(cpu->pool, run_group, &g, launch->across * sq_launch_height(launch, rows));
  return NULL;
}

static squall_status *cpu_flush(squall_device *device, bool wait) {
  (void)device, (void)wait;
  return NULL;
}

static void cpu_close(squall_device *device) {
  sq_pool_free(((cpu_device *)device)->pool);
  sq_arena_free(&device->arena);
}

static const sq_executor executor = {
    cpu_allocate, cpu_release, cpu_write, cpu_read,  cpu_bind,
    cpu_unbind,   cpu_launch,  cpu_flush, cpu_close, .write_in_place = cpu_write_in_place};

static sq_native_kernel *const *const native_kernels[SQ_DIALECT_COUNT] = {
#ifdef __x86_64__
    [SQ_DIALECT_AVX512] = sq_native_avx512,
    [SQ_DIALECT_AVX2] = sq_native_avx2,
    [SQ_DIALECT_AVX_VNNI] = sq_native_avx_vnni,
#elif defined(__aarch64__)
    [SQ_DIALECT_NEON] = sq_native_neon,
#endif
    [SQ_DIALECT_PORTABLE] = sq_native_portable,
};

squall_status *sq_cpu_describe(sq_arena *arena, squall_device_info *info) {
  *info = (squall_device_info){.id = "cpu",
                               .name = sq_host_name(arena),
                               .platform = "native",
                               .driver = squall_version(),
                               .kind = SQUALL_DEVICE_CPU,
                               .compute_units = sq_host_threads(),
                               .memory = sq_host_memory()};
  return info->name ? NULL : sq_out_of_memory();
}

static squall_status *choose_kernels(cpu_device *cpu, const sq_device_request *request) {
  squall_device *device = &cpu->device;
  for (size_t i = 0; i < SQ_DIALECT_COUNT; i++) {
    const sq_dialect *dialect = &sq_host_dialects[i].dialect;
    if (!sq_host_dialects[i].runs_here() || (request->dialect && strcmp(request->dialect, dialect->name) != 0))
      continue;
    cpu->kernels = native_kernels[i];
    for (int kernel = 0; kernel < SQ_KERNEL_COUNT; kernel++) device->target.variants[kernel] = (sq_variant){dialect, 1};
    device->info.kernels = sq_arena_format(&device->arena, "cpu/%s", dialect->name);
    return device->info.kernels ? NULL : sq_out_of_memory();
  }
  return sq_fail(SQUALL_UNSUPPORTED, "this processor cannot run the dialect %s", request->dialect);
}

static squall_status *set_up(cpu_device *cpu, const sq_device_request *request) {
  squall_device *device = &cpu->device;
  SQ_TRY(sq_cpu_describe(&device->arena, &device->info));
  device->free_memory = device->info.memory;
  if (request->threads) device->info.compute_units = request->threads;
  device->target = (sq_target){
      .reference = request->reference, .threads = device->info.compute_units, .largest_buffer = device->info.memory};
  if (request->reference) {
    device->info.kernels = "reference";
    device->info.compute_units = 1;
    return NULL;
  }
  SQ_TRY(choose_kernels(cpu, request));
  return sq_pool_create(device->target.threads, &cpu->pool);
}

squall_status *sq_cpu_open(const sq_device_request *request, squall_device **device) {
  if (request->shape == SQ_SHAPE_GPU || request->clblast)
    return sq_fail(SQUALL_INVALID_ARGUMENT,
                   "%s needs an OpenCL device, and this is the CPU executor; choose \"opencl\"",
                   request->clblast ? "CLBlast" : "the GPU shape");
  sq_arena arena = {0};
  cpu_device *cpu = SQ_NEW(&arena, cpu_device, 1);
  if (!cpu) return sq_out_of_memory();
  cpu->device = (squall_device){&executor, .arena = arena};
  squall_status *status = set_up(cpu, request);
  if (status)
    cpu_close(&cpu->device);
  else
    *device = &cpu->device;
  return status;
}
