// Binding a user's kernel. Its arguments are checked against the kernel's own, since a driver given a number where it
// wants a buffer can crash.
#include "taskgraph/user_kernel.h"
#include "runtime/opencl/cl_device.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct {
  const char *description;
  const char *types; // the scalar types of OpenCL C that take it
} kinds[] = {
    [SQUALL_ARGUMENT_READ] = {"a buffer"},
    [SQUALL_ARGUMENT_WRITE] = {"a buffer to write"},
    [SQUALL_ARGUMENT_READ_WRITE] = {"a buffer to write"},
    [SQUALL_ARGUMENT_LOCAL] = {"local memory"},
    [SQUALL_ARGUMENT_INT] = {"an int", " int uint "},
    [SQUALL_ARGUMENT_LONG] = {"a long", " long ulong "},
    [SQUALL_ARGUMENT_FLOAT] = {"a float", " float "},
    [SQUALL_ARGUMENT_ROWS] = {"an int", " int uint "},
};

static bool fits(const squall_argument *argument, cl_kernel_arg_address_qualifier space, const char *spaced_type) {
  if (argument->kind == SQUALL_ARGUMENT_LOCAL) return space == CL_KERNEL_ARG_ADDRESS_LOCAL;
  if (sq_argument_is_buffer(argument))
    return strchr(spaced_type, '*') && (space == CL_KERNEL_ARG_ADDRESS_GLOBAL ||
                                        (space == CL_KERNEL_ARG_ADDRESS_CONSTANT && !sq_argument_is_written(argument)));
  // A typedef hides what a scalar is. Its size is still checked, by the driver.
  const bool plain = strstr(" char uchar short ushort int uint long ulong half float double ", spaced_type);
  return space == CL_KERNEL_ARG_ADDRESS_PRIVATE && (!plain || strstr(kinds[argument->kind].types, spaced_type));
}

static squall_status *check_type(const sq_cl_device *cl, cl_kernel kernel, cl_uint index,
                                 const squall_argument *argument) {
  cl_kernel_arg_address_qualifier space;
  char type[128] = "", spaced[sizeof type + 2];
  // Some drivers forget these when a program comes from its binary.
  if (cl->api.GetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, NULL) !=
          CL_SUCCESS ||
      cl->api.GetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_NAME, sizeof type, type, NULL) != CL_SUCCESS)
    return NULL;
  snprintf(spaced, sizeof spaced, " %s ", type);
  if (fits(argument, space, spaced)) return NULL;
  const char *where = space == CL_KERNEL_ARG_ADDRESS_LOCAL      ? "local "
                      : space == CL_KERNEL_ARG_ADDRESS_CONSTANT ? "constant "
                                                                : "";
  return sq_fail(SQUALL_INVALID_ARGUMENT, "it is %s, and the kernel takes %s%s", kinds[argument->kind].description,
                 where, type);
}

static squall_status *set_argument(const sq_cl_device *cl, const sq_launch *launch, sq_cl_bound *bound, cl_uint index) {
  const squall_argument *argument = &launch->step->main->kernel->arguments[index];
  SQ_TRY(check_type(cl, bound->kernel, index, argument));
#define SET(type, value) SQ_CL(&cl->api, SetKernelArg, bound->kernel, index, sizeof(type), &(type){value})
  switch (argument->kind) {
  case SQUALL_ARGUMENT_LOCAL:
    return SQ_CL(&cl->api, SetKernelArg, bound->kernel, index, (size_t)argument->integer, NULL);
  case SQUALL_ARGUMENT_INT: return SET(cl_uint, (cl_uint)argument->integer);
  case SQUALL_ARGUMENT_LONG: return SET(cl_long, argument->integer);
  case SQUALL_ARGUMENT_FLOAT: return SET(cl_float, (cl_float)argument->real);
  case SQUALL_ARGUMENT_ROWS: bound->rows_argument = (int)index; return SET(cl_int, bound->rows);
  default: return SET(cl_mem, sq_cl_handle(launch->operands[index].memory));
  }
}

static squall_status *check_resources(const sq_cl_device *cl, const squall_kernel_options *options, cl_kernel kernel) {
  cl_uint count;
  size_t largest;
  cl_ulong local_bytes, room;
  SQ_TRY(SQ_CL(&cl->api, GetKernelInfo, kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL));
  if (count != options->argument_count)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the kernel %s takes %u arguments, and is given %zu", options->entry, count,
                   options->argument_count);
  SQ_TRY(SQ_CL(&cl->api, GetKernelWorkGroupInfo, kernel, cl->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof largest, &largest,
               NULL));
  SQ_TRY(SQ_CL(&cl->api, GetKernelWorkGroupInfo, kernel, cl->id, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes,
               &local_bytes, NULL));
  SQ_TRY(SQ_CL(&cl->api, GetDeviceInfo, cl->id, CL_DEVICE_LOCAL_MEM_SIZE, sizeof room, &room, NULL));

  size_t group = 1;
  for (int i = 0; i < 3; i++) group *= options->local_size[i] ? options->local_size[i] : 1;
  if (group > largest)
    return sq_fail(SQUALL_UNSUPPORTED, "its groups have %zu work-items, and %s allows it %zu", group,
                   cl->device.info.id, largest);
  for (size_t i = 0; i < count; i++)
    if (options->arguments[i].kind == SQUALL_ARGUMENT_LOCAL) local_bytes += (cl_ulong)options->arguments[i].integer;
  if (local_bytes > room)
    return sq_fail(SQUALL_UNSUPPORTED, "it needs %" PRIu64 " bytes of local memory, and %s has %" PRIu64, local_bytes,
                   cl->device.info.id, room);
  return NULL;
}

// A kernel can fix its local size with reqd_work_group_size.
static squall_status *check_required_size(const sq_cl_device *cl, const size_t local[3], cl_kernel kernel) {
  size_t required[3] = {0};
  SQ_TRY(SQ_CL(&cl->api, GetKernelWorkGroupInfo, kernel, cl->id, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required,
               required, NULL));
  for (int i = 0; i < 3 && required[0]; i++)
    if (required[i] != (i == 0 || local[i] ? local[i] : 1))
      return sq_fail(SQUALL_INVALID_ARGUMENT, "the kernel requires the local size [%zu, %zu, %zu]", required[0],
                     required[1], required[2]);
  return NULL;
}

static squall_status *build(sq_cl_device *cl, const sq_launch *launch, cl_program *program) {
  const char *own_options = launch->step->main->kernel->build_options;
  sq_text source = {0}, options = {0};
  sq_source_of_launch(&source, launch, false);
  sq_text_format(&options, "-cl-kernel-arg-info %s", own_options ? own_options : "");
  squall_status *status = sq_text_status(&options);
  // The cache cannot know when a file that the source includes has changed.
  const bool includes =
      sq_includes_a_file(launch->step->main->kernel->source) || (own_options && strstr(own_options, "-include"));
  if (!status) status = sq_cl_program(cl, &(sq_cl_build){&source, options.data, .skip_disk = includes}, program);
  sq_text_free(&source);
  sq_text_free(&options);
  return own_options ? sq_annotate(status, "with the options %s", own_options) : status;
}

squall_status *sq_cl_bind_user_kernel(sq_cl_device *cl, const sq_launch *launch, sq_cl_bound *bound) {
  const squall_kernel_options *options = launch->step->main->kernel;
  if (!options->source)
    return sq_fail(SQUALL_UNSUPPORTED, "it has no OpenCL source, so it runs only on the CPU executor");
  cl_program program = NULL;
  SQ_TRY(build(cl, launch, &program));
  cl_int error;
  bound->kernel = cl->api.CreateKernel(program, options->entry, &error);
  if (error == CL_INVALID_KERNEL_NAME)
    return sq_fail(SQUALL_NOT_FOUND, "its source has no kernel named %s", options->entry);
  SQ_TRY(sq_cl_status("clCreateKernel", error));
  SQ_TRY(check_resources(cl, options, bound->kernel));
  SQ_TRY(check_required_size(cl, options->local_size, bound->kernel));
  for (cl_uint i = 0; i < options->argument_count; i++)
    SQ_TRY(sq_annotate(set_argument(cl, launch, bound, i), "argument %u", i));
  return NULL;
}
