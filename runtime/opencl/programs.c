// Building programs. They are keyed by their source and the driver, so layers and models of one shape share them.
#include "runtime/opencl/cl_device.h"
#include "runtime/opencl/disk_cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static cl_int compile(const sq_cl_device *cl, const sq_cl_build *build, cl_program program) {
  return cl->api.BuildProgram(program, 1, &cl->id, build->options, NULL, NULL);
}

// NULL if the driver will not have it.
static cl_program from_binary(const sq_cl_device *cl, const sq_cl_build *build, const sq_text *binary) {
  const unsigned char *data = (const unsigned char *)binary->data;
  cl_program program = cl->api.CreateProgramWithBinary(cl->context, 1, &cl->id, &binary->size, &data, NULL, NULL);
  if (!program || compile(cl, build, program) == CL_SUCCESS) return program;
  cl->api.ReleaseProgram(program);
  return NULL;
}

static squall_status *compiler_failure(const sq_cl_device *cl, cl_program program) {
  size_t size = 0;
  cl->api.GetProgramBuildInfo(program, cl->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = calloc(size + 1, 1);
  if (!log) return sq_out_of_memory();
  cl->api.GetProgramBuildInfo(program, cl->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  for (size = strlen(log); size > 0 && log[size - 1] == '\n';) log[--size] = '\0';
  squall_status *status =
      sq_fail(SQUALL_DEVICE_ERROR, "the driver cannot compile the kernel%s%s", size ? ":\n" : "", log);
  free(log);
  return status;
}

static void store(sq_cl_device *cl, const char *key, const void *data, size_t size) {
  squall_status *status = sq_disk_cache_store(key, data, size);
  if (status && !cl->warned_of_cache)
    sq_warn(&cl->warner, "kernels will be compiled again next time: %s", squall_status_message(status));
  cl->warned_of_cache |= status != NULL;
  squall_status_free(status);
}

static void store_binary(sq_cl_device *cl, const char *key, cl_program program) {
  size_t size = 0;
  if (cl->api.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL) != CL_SUCCESS || !size) return;
  unsigned char *binary = malloc(size);
  if (binary && cl->api.GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS)
    store(cl, key, binary, size);
  free(binary);
}

static squall_status *from_source(sq_cl_device *cl, const sq_cl_build *build, const char *key, cl_program *program) {
  const char *text = build->source->data;
  cl_int error;
  *program = cl->api.CreateProgramWithSource(cl->context, 1, &text, &build->source->size, &error);
  SQ_TRY(sq_cl_status("clCreateProgramWithSource", error));
  error = compile(cl, build, *program);
  if (error == CL_SUCCESS) {
    if (!build->skip_disk) store_binary(cl, key, *program);
    return NULL;
  }
  const bool refused = error == CL_BUILD_PROGRAM_FAILURE;
  squall_status *status = refused ? compiler_failure(cl, *program) : sq_cl_status("clBuildProgram", error);
  if (refused && build->remember_failure) store(cl, key, "", 0);
  cl->api.ReleaseProgram(*program);
  return status;
}

static squall_status *obtain(sq_cl_device *cl, const sq_cl_build *build, const char *key, cl_program *program) {
  sq_text binary = {0};
  const bool cached = !build->skip_disk && sq_disk_cache_load(key, &binary), refused = cached && binary.size == 0;
  *program = cached && !refused ? from_binary(cl, build, &binary) : NULL;
  sq_text_free(&binary);
  if (refused && build->remember_failure) return sq_fail(SQUALL_DEVICE_ERROR, "the driver cannot compile the kernel");
  return *program ? NULL : from_source(cl, build, key, program);
}

squall_status *sq_cl_program(sq_cl_device *cl, const sq_cl_build *build, cl_program *program) {
  SQ_TRY(sq_text_status(build->source));
  const XXH64_hash_t seed =
      XXH3_64bits_withSeed(cl->identity, strlen(cl->identity), XXH3_64bits(build->options, strlen(build->options)));
  const XXH128_hash_t hash = XXH3_128bits_withSeed(build->source->data, build->source->size, seed);
  char key[33];
  snprintf(key, sizeof key, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
  if ((*program = sq_names_find(&cl->programs_by_key, key))) return NULL;

  sq_arena *arena = &cl->device.arena;
  const char *kept_key = sq_arena_copy(arena, key, strlen(key));
  cl_program *programs = sq_arena_grow(arena, cl->programs, cl->program_count, sizeof(cl_program));
  if (!kept_key || !programs) return sq_out_of_memory();
  cl->programs = programs;
  SQ_TRY(obtain(cl, build, key, program));
  programs[cl->program_count++] = *program;
  return sq_names_add(&cl->programs_by_key, arena, kept_key, *program) ? NULL : sq_out_of_memory();
}
