// Opening an OpenCL device: its context and queue, and the best dialect that passes the probe.
#include "runtime/opencl/cl_device.h"

#include "runtime/opencl/dialects.h"

#include <math.h>
#include <string.h>

// Operations in a submission: about a tenth of a second on the slowest GPUs of each kind.
#define INTEGRATED_SUBMISSION 2e10
#define DISCRETE_SUBMISSION 2e11

// What kernels/probe.cl reads and writes, for up to 16 lanes.
enum { PROBE_LANES = 16 };
typedef struct {
  uint8_t levels[PROBE_LANES][4];
  uint16_t halves[2 * PROBE_LANES];
  float results[PROBE_LANES];
  int8_t activations[4];
} probe_data;

static const sq_variant *probe_variant(const sq_cl_device *cl) { return &cl->device.target.variants[SQ_KERNEL_peak]; }

static squall_status *run_probe(sq_cl_device *cl, cl_kernel kernel, probe_data *data) {
  const size_t group = (size_t)probe_variant(cl)->group;
  cl_mem handle = sq_cl_handle(cl->nothing);
  SQ_TRY(sq_cl_executor.write(&cl->device, cl->nothing, 0, data, sizeof *data, true));
  SQ_TRY(SQ_CL(&cl->api, SetKernelArg, kernel, 0, sizeof(cl_mem), &handle));
  SQ_TRY(SQ_CL(&cl->api, EnqueueNDRangeKernel, cl->queue, kernel, 1, NULL, &group, &group, 0, NULL, NULL));
  return sq_cl_executor.read(&cl->device, cl->nothing, 0, data, sizeof *data);
}

static squall_status *check_probe(sq_cl_device *cl, cl_kernel kernel) {
  probe_data data = {.activations = {3, -127, 50, -7}};
  float expected[PROBE_LANES] = {0};
  for (int lane = 0; lane < PROBE_LANES; lane++) {
    const float scale = (float)(lane - 5) / 4;
    data.halves[lane] = sq_float_to_half(scale);
    for (int i = 0; i < 4; i++) {
      data.levels[lane][i] = (uint8_t)(1 + lane * 3 + i * 5);
      expected[lane] += scale * (float)(data.levels[lane][i] * data.activations[i]);
    }
  }
  SQ_TRY(run_probe(cl, kernel, &data));
  for (int lane = 0; lane < probe_variant(cl)->dialect->lanes; lane++)
    if (data.results[lane] != expected[lane])
      return sq_fail(SQUALL_DEVICE_ERROR, "a test kernel gave %g where %g is right", data.results[lane],
                     expected[lane]);
  return NULL;
}

static squall_status *probe(sq_cl_device *cl, bool remember_failure) {
  sq_text source = {0};
  sq_source_of_probe(&source, probe_variant(cl));
  cl_program program;
  const sq_cl_build build = sq_cl_build_of(cl, &source, probe_variant(cl)->dialect, remember_failure);
  squall_status *status = sq_cl_program(cl, &build, &program);
  sq_text_free(&source);
  SQ_TRY(status);
  cl_int error;
  cl_kernel kernel = cl->api.CreateKernel(program, "squall_probe", &error);
  SQ_TRY(sq_cl_status("clCreateKernel", error));
  size_t limit;
  status =
      SQ_CL(&cl->api, GetKernelWorkGroupInfo, kernel, cl->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit, NULL);
  // No kernel is simpler than the probe, so a limit that it meets is the device's.
  if (!status && limit < (size_t)probe_variant(cl)->group)
    cl->largest_group = limit;
  else if (!status)
    status = check_probe(cl, kernel);
  cl->api.ReleaseKernel(kernel);
  return status;
}

static squall_status *try_dialect(sq_cl_device *cl, const sq_dialect *dialect, bool remember_failure) {
  squall_device *device = &cl->device;
  do {
    for (int kernel = 0; kernel < SQ_KERNEL_COUNT; kernel++)
      if (!sq_variant_at(kernel, dialect, cl->largest_group, 0, &device->target.variants[kernel]) || !cl->largest_group)
        return sq_fail(SQUALL_UNSUPPORTED, "its work-groups hold only %zu items, which is too few for the GPU shape",
                       cl->largest_group);
    SQ_TRY(probe(cl, remember_failure));
  } while ((size_t)probe_variant(cl)->group > cl->largest_group);
  device->info.kernels =
      sq_arena_format(&device->arena, "%s/%s", device->target.gpu_shape ? "gpu" : "cpu", dialect->name);
  return device->info.kernels ? NULL : sq_out_of_memory();
}

static squall_status *list_suited(sq_cl_device *cl, const sq_cl_entry *entry, bool gpu_shape) {
  size_t count = 0;
  while (sq_cl_dialect_at(gpu_shape, count)) count++;
  const sq_dialect **list = cl->suited[gpu_shape] = SQ_NEW(&cl->device.arena, const sq_dialect *, count + 1);
  if (!list) return sq_out_of_memory();
  for (size_t i = 0; i < count; i++)
    if (sq_cl_dialect_suits(sq_cl_dialect_at(gpu_shape, i), entry)) *list++ = sq_cl_dialect_at(gpu_shape, i);
  return NULL;
}

static squall_status *force_dialect(sq_cl_device *cl, const sq_cl_entry *entry, const sq_dialect *dialect) {
  if (!sq_cl_dialect_suits(dialect, entry) && !strstr(dialect->macros, "EMULATE"))
    return sq_fail(SQUALL_UNSUPPORTED, "it cannot run the dialect %s", dialect->name);
  if (!(cl->dialects = SQ_NEW(&cl->device.arena, const sq_dialect *, 2))) return sq_out_of_memory();
  cl->dialects[0] = dialect;
  return try_dialect(cl, dialect, false);
}

// The last that suits is the portable one. Drivers for CPUs often lack a dialect, and that is not worth a warning.
static squall_status *choose_dialect(sq_cl_device *cl) {
  const sq_dialect **best = cl->suited[cl->device.target.gpu_shape];
  squall_status *first = NULL, *status;
  for (cl->dialects = best; (status = try_dialect(cl, cl->dialects[0], cl->dialects[1])) && cl->dialects[1];
       cl->dialects++)
    first = sq_first_failure(first, status);
  if (first && !status && cl->device.info.kind != SQUALL_DEVICE_CPU) {
    const char *reason = squall_status_message(first);
    sq_warn(&cl->warner, "the dialect %s fails on %s (%.*s); using %s", best[0]->name, cl->device.info.id,
            sq_gist_length(reason), reason, cl->dialects[0]->name);
  }
  squall_status_free(first);
  return status;
}

const char *sq_cl_identity(const sq_cl_entry *entry, sq_arena *arena) {
  const squall_device_info *info = &entry->info;
  return sq_arena_format(arena, "%s\n%s\n%s\n%s", info->platform, entry->platform_version, info->name, info->driver);
}

// CLBlast's launches count on a queue that is in order.
bool sq_cl_has_clblast(sq_cl_device *cl) {
  if (!cl->clblast.clear_cache && !cl->device.overlaps) squall_status_free(sq_clblast_load(&cl->clblast));
  return cl->clblast.clear_cache;
}

// A CPU is limited to some threads by opening a part of it.
static squall_status *limit_threads(sq_cl_device *cl, int threads) {
  squall_device_info *info = &cl->device.info;
  if (info->kind != SQUALL_DEVICE_CPU || threads >= info->compute_units) return NULL;
  const cl_device_partition_property counts[] = {CL_DEVICE_PARTITION_BY_COUNTS, threads,
                                                 CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
  cl_device_id part;
  SQ_TRY(sq_annotate(SQ_CL(&cl->api, CreateSubDevices, cl->id, counts, 1, &part, NULL), "cannot limit it to %d threads",
                     threads));
  cl->id = part;
  cl->is_sub_device = true;
  info->compute_units = threads;
  return NULL;
}

static squall_status *copy_names(sq_cl_device *cl, const sq_cl_entry *entry) {
  squall_device_info *info = &cl->device.info;
  const char **names[] = {&info->id, &info->name, &info->platform, &info->driver, &cl->helper};
  for (size_t i = 0; i < SQ_COUNT(names); i++)
    if (*names[i] && !(*names[i] = sq_arena_copy(&cl->device.arena, *names[i], strlen(*names[i]))))
      return sq_out_of_memory();
  cl->identity = sq_cl_identity(entry, &cl->device.arena);
  return cl->identity ? NULL : sq_out_of_memory();
}

static squall_status *set_up(sq_cl_device *cl, const sq_cl_entry *entry, const sq_device_request *request) {
  squall_device *device = &cl->device;
  SQ_TRY(copy_names(cl, entry));
  if (request->threads) SQ_TRY(limit_threads(cl, request->threads));
  const bool gpu_shape =
      request->shape == SQ_SHAPE_AUTO ? entry->info.kind != SQUALL_DEVICE_CPU : request->shape == SQ_SHAPE_GPU;
  device->target = (sq_target){.gpu_shape = gpu_shape,
                               .library_gemm = request->clblast,
                               .threads = device->info.compute_units,
                               .largest_buffer = entry->largest_buffer};
  if (request->clblast) SQ_TRY(sq_clblast_load(&cl->clblast));

  cl_int error;
  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)entry->platform, 0};
  cl->context = cl->api.CreateContext(properties, 1, &cl->id, NULL, NULL, &error);
  SQ_TRY(sq_cl_status("clCreateContext", error));
  if (request->compiles_only) return NULL;
  cl_command_queue_properties offered = 0;
  if (request->overlap && !request->clblast)
    SQ_TRY(SQ_CL(&cl->api, GetDeviceInfo, cl->id, CL_DEVICE_QUEUE_PROPERTIES, sizeof offered, &offered, NULL));
  device->overlaps = offered & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
  cl->queue = cl->api.CreateCommandQueue(cl->context, cl->id, offered & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &error);
  SQ_TRY(sq_cl_status("clCreateCommandQueue", error));
  SQ_TRY(sq_cl_executor.allocate(device, sizeof(probe_data), &cl->nothing));
  SQ_TRY(list_suited(cl, entry, false));
  SQ_TRY(list_suited(cl, entry, true));
  const sq_dialect *named = request->dialect ? sq_cl_dialect_named(gpu_shape, request->dialect) : NULL;
  return named ? force_dialect(cl, entry, named) : choose_dialect(cl);
}

squall_status *sq_cl_open(const sq_cl_catalog *catalog, size_t index, const sq_device_request *request,
                          squall_device **device) {
  const sq_cl_entry *entry = &catalog->entries[index];
  if (entry->info.problem) return sq_fail(SQUALL_DEVICE_ERROR, "%s", entry->info.problem);
  sq_arena arena = {0};
  sq_cl_device *cl = SQ_NEW(&arena, sq_cl_device, 1);
  if (!cl) return sq_out_of_memory();
  *cl = (sq_cl_device){.device = {&sq_cl_executor, entry->info, .free_memory = entry->free_memory, .arena = arena},
                       .api = catalog->api,
                       .id = entry->id,
                       .largest_group = entry->largest_group,
                       .submission_operations = entry->info.kind != SQUALL_DEVICE_GPU ? INFINITY
                                                : entry->info.integrated              ? INTEGRATED_SUBMISSION
                                                                                      : DISCRETE_SUBMISSION,
                       .named_shape = request->shape != SQ_SHAPE_AUTO,
                       .named_dialect = request->dialect,
                       .helper = request->compile_helper,
                       .warner = request->warner};
  squall_status *status = set_up(cl, entry, request);
  if (status)
    sq_cl_executor.close(&cl->device);
  else
    *device = &cl->device;
  return status;
}
