// Building programs. They are keyed by their source and the driver, so layers and models of one shape share them.
#include "runtime/opencl/helper.h"

#include <stdlib.h>
#include <string.h>

bool sq_is_portable(const sq_dialect *dialect) { return strcmp(dialect->name, "portable") == 0; }

sq_cl_build sq_cl_build_of(const sq_cl_device *cl, const sq_text *source, const sq_dialect *dialect,
                           bool remember_failure) {
  return (sq_cl_build){source, sq_build_options(dialect), remember_failure,
                       .risky = cl->device.info.kind != SQUALL_DEVICE_CPU && !sq_is_portable(dialect)};
}

int sq_gist_length(const char *message) {
  const int length = (int)strcspn(message, "\n");
  return length - (length > 0 && message[length - 1] == ':');
}

sq_key sq_cl_key(const sq_cl_device *cl, const char *context, const sq_text *contents) {
  return sq_key_of(cl->identity, context, contents);
}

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

void sq_cl_store(sq_cl_device *cl, const char *folder, const sq_key *key, const void *data, size_t size) {
  squall_status *status = sq_disk_cache_store(folder, key, data, size);
  if (status && !cl->warned_of_cache)
    sq_warn(&cl->warner, "kernels will be compiled again next time: %s", squall_status_message(status));
  cl->warned_of_cache |= status != NULL;
  squall_status_free(status);
}

static void store_binary(sq_cl_device *cl, const sq_key *key, cl_program program) {
  size_t size = 0;
  if (cl->api.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL) != CL_SUCCESS || !size) return;
  unsigned char *binary = malloc(size);
  if (binary && cl->api.GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS)
    sq_cl_store(cl, SQ_CACHED_PROGRAMS, key, binary, size);
  free(binary);
}

// An empty entry stands for a source that cannot be built.
static squall_status *refuse(sq_cl_device *cl, const sq_cl_build *build, const sq_key *key, squall_status *reason) {
  if (build->refused) *build->refused = true;
  if (key && build->remember_failure) sq_cl_store(cl, SQ_CACHED_PROGRAMS, key, "", 0);
  return reason;
}

static squall_status *cannot_compile(void) {
  return sq_fail(SQUALL_DEVICE_ERROR, "the driver cannot compile the kernel");
}

// Drivers have more errors for a source than CL_BUILD_PROGRAM_FAILURE: NVIDIA's has codes of its own for what its
// assembler refuses. So only those that say that the machine is in trouble are no verdict.
static bool blames_the_source(cl_int error) {
  return error != CL_OUT_OF_HOST_MEMORY && error != CL_OUT_OF_RESOURCES && error != CL_MEM_OBJECT_ALLOCATION_FAILURE &&
         error != CL_DEVICE_NOT_AVAILABLE && error != CL_COMPILER_NOT_AVAILABLE && error != CL_INVALID_DEVICE;
}

static squall_status *from_source(sq_cl_device *cl, const sq_cl_build *build, const sq_key *key, cl_program *program) {
  const char *text = build->source->data;
  cl_int error;
  *program = cl->api.CreateProgramWithSource(cl->context, 1, &text, &build->source->size, &error);
  SQ_TRY(sq_cl_status("clCreateProgramWithSource", error));
  error = compile(cl, build, *program);
  if (error == CL_SUCCESS) {
    if (!build->skip_disk) store_binary(cl, key, *program);
    return NULL;
  }
  squall_status *status = blames_the_source(error) ? refuse(cl, build, key, compiler_failure(cl, *program))
                                                   : sq_cl_status("clBuildProgram", error);
  cl->api.ReleaseProgram(*program);
  return status;
}

// Leaves `*program` NULL if the cache has nothing of use.
static squall_status *from_disk(sq_cl_device *cl, const sq_cl_build *build, const sq_key *key, cl_program *program) {
  sq_text binary = {0};
  const bool cached = !build->skip_disk && sq_disk_cache_load(SQ_CACHED_PROGRAMS, key, &binary),
             refused = cached && binary.size == 0;
  *program = cached && !refused ? from_binary(cl, build, &binary) : NULL;
  sq_text_free(&binary);
  return refused && build->remember_failure ? refuse(cl, build, NULL, cannot_compile()) : NULL;
}

// A refusal that is not to be remembered is repeated here, for the compiler's log.
static squall_status *from_helper(sq_cl_device *cl, const sq_cl_build *build, const sq_key *key, cl_program *program) {
  const sq_helper_outcome outcome = sq_cl_ask_helper(cl, build);
  if (outcome == SQ_HELPER_CRASHED)
    return refuse(cl, build, key, sq_fail(SQUALL_DEVICE_ERROR, "the driver's compiler crashed or hung"));
  if (outcome == SQ_HELPER_REFUSED && build->remember_failure) return refuse(cl, build, key, cannot_compile());
  return from_disk(cl, build, key, program);
}

static squall_status *obtain(sq_cl_device *cl, const sq_cl_build *build, const sq_key *key, cl_program *program) {
  SQ_TRY(from_disk(cl, build, key, program));
  if (!*program && build->risky && cl->helper) SQ_TRY(from_helper(cl, build, key, program));
  return *program ? NULL : from_source(cl, build, key, program);
}

squall_status *sq_cl_program(sq_cl_device *cl, const sq_cl_build *build, cl_program *program) {
  SQ_TRY(sq_text_status(build->source));
  const sq_key key = sq_cl_key(cl, build->options, build->source);
  if ((*program = sq_names_find(&cl->programs_by_key, key.text))) return NULL;

  sq_arena *arena = &cl->device.arena;
  const char *kept_key = sq_arena_copy(arena, key.text, strlen(key.text));
  cl_program *programs = sq_arena_grow(arena, cl->programs, cl->program_count, sizeof(cl_program));
  if (!kept_key || !programs) return sq_out_of_memory();
  cl->programs = programs;
  SQ_TRY(obtain(cl, build, &key, program));
  programs[cl->program_count++] = *program;
  return sq_names_add(&cl->programs_by_key, arena, kept_key, *program) ? NULL : sq_out_of_memory();
}
