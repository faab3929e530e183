// The layer's dealings with the loader and the environment, and the useless platforms that it can put first.
#include "tests/layer/calls.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

layer_state layer;
cl_icd_dispatch driver, real;
static cl_icd_dispatch table;

// Like every OpenCL object, a platform starts with its table of functions.
static struct { const cl_icd_dispatch *functions; } extra_platform = {&table};
#define EXTRA_PLATFORM ((cl_platform_id)&extra_platform)

layer_state *squall_test_layer(void) { return &layer; }

cl_int injected_error(const char *function) {
  layer_fault *fault = &layer.fault;
  if (!fault->function || fnmatch(fault->function, function, FNM_EXTMATCH) != 0) return CL_SUCCESS;
  const int64_t call = __atomic_add_fetch(&fault->calls_seen, 1, __ATOMIC_RELAXED);
  if (fault->call != 0 && (fault->persists ? call < fault->call : call != fault->call)) return CL_SUCCESS;
  __atomic_add_fetch(&layer.counts.faults, 1, __ATOMIC_RELAXED);
  return fault->error;
}

cl_int answer(const void *value, size_t size, size_t room, void *result, size_t *result_size) {
  if (result && room < size) return CL_INVALID_VALUE;
  if (result) memcpy(result, value, size);
  if (result_size) *result_size = size;
  return CL_SUCCESS;
}

static cl_int get_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
  cl_int error = injected_error("clGetPlatformIDs");
  if (error) return error;
  if (layer.first_platform == LAYER_NO_PLATFORM) return driver.clGetPlatformIDs(room, platforms, count);
  if (platforms ? room == 0 : !count) return CL_INVALID_VALUE;
  const bool has_room = platforms && room > 1;
  cl_uint real_count = 0;
  error = driver.clGetPlatformIDs(has_room ? room - 1 : 0, has_room ? platforms + 1 : NULL, &real_count);
  if (platforms) platforms[0] = EXTRA_PLATFORM;
  if (count) *count = error ? 1 : 1 + real_count;
  return CL_SUCCESS;
}

static cl_int get_platform_info(cl_platform_id platform, cl_platform_info query, size_t room, void *result,
                                size_t *size) {
  const cl_int error = injected_error("clGetPlatformInfo");
  if (error) return error;
  if (platform != EXTRA_PLATFORM) return driver.clGetPlatformInfo(platform, query, room, result, size);
  if (layer.first_platform == LAYER_BROKEN_PLATFORM) return CL_OUT_OF_HOST_MEMORY;
  const char *text = query == CL_PLATFORM_VERSION      ? "OpenCL 1.2 "
                     : query == CL_PLATFORM_PROFILE    ? "FULL_PROFILE"
                     : query == CL_PLATFORM_EXTENSIONS ? ""
                                                       : "Empty test platform";
  return answer(text, strlen(text) + 1, room, result, size);
}

static cl_int get_devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices,
                          cl_uint *count) {
  const cl_int error = injected_error("clGetDeviceIDs");
  if (error) return error;
  if (platform == EXTRA_PLATFORM && layer.first_platform == LAYER_BROKEN_PLATFORM) return CL_OUT_OF_HOST_MEMORY;
  if (platform == EXTRA_PLATFORM || (layer.reports_gpu && !(type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT)))) {
    if (count) *count = 0;
    return CL_DEVICE_NOT_FOUND;
  }
  if (layer.reports_gpu && (type & CL_DEVICE_TYPE_GPU)) type = CL_DEVICE_TYPE_ALL;
  return driver.clGetDeviceIDs(platform, type, room, devices, count);
}

static cl_int get_device_info(cl_device_id device, cl_device_info query, size_t room, void *result, size_t *size) {
  const cl_int error = injected_error("clGetDeviceInfo");
  if (error) return error;
  if (layer.reports_gpu && query == CL_DEVICE_TYPE)
    return answer(&(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type), room, result, size);
  return driver.clGetDeviceInfo(device, query, room, result, size);
}

EXPORT cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                             size_t *param_value_size_ret) {
  static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  return answer(&version, sizeof version, param_value_size, param_value, param_value_size_ret);
}

EXPORT cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch, cl_uint *num_entries_ret,
                          const cl_icd_dispatch **layer_dispatch_ret) {
  const cl_uint entries = sizeof table / sizeof table.clFinish;
  if (num_entries < entries) return CL_INVALID_VALUE;
  driver = real = *target_dispatch;
  install_imitation(&driver);
  install_memory(&driver);
  install_compiler(&driver);
  table = driver;
  table.clGetPlatformIDs = get_platforms;
  table.clGetPlatformInfo = get_platform_info;
  table.clGetDeviceIDs = get_devices;
  table.clGetDeviceInfo = get_device_info;
  install_counting(&table);
  *num_entries_ret = entries;
  *layer_dispatch_ret = &table;
  return CL_SUCCESS;
}

// A test that misspells a setting must not pass for want of it.
static void refuse(const char *variable) {
  fprintf(stderr, "test layer: cannot use %s=%s\n", variable, getenv(variable));
  abort();
}

static bool parse_fault(const char *text, layer_fault *fault) {
  static char function[64];
  const size_t length = strcspn(text, ":");
  if (text[length] != ':' || length >= sizeof function) return false;
  char *end;
  fault->function = memcpy(function, text, length);
  fault->call = strtoll(text + length + 1, &end, 10);
  fault->persists = *end == '+';
  end += fault->persists;
  if (*end != ':') return false;
  fault->error = (int32_t)strtol(end + 1, &end, 10);
  return *end == '\0' && fault->error < 0;
}

__attribute__((constructor)) static void read_environment(void) {
  const char *fault = getenv("SQUALL_LAYER_FAIL"), *platform = getenv("SQUALL_LAYER_PLATFORM");
  const char *gpu = getenv("SQUALL_LAYER_GPU"), *cards = getenv("SQUALL_LAYER_CARDS");
  if (fault && !parse_fault(fault, &layer.fault)) refuse("SQUALL_LAYER_FAIL");
  if (platform && strcmp(platform, "empty") == 0) layer.first_platform = LAYER_EMPTY_PLATFORM;
  if (platform && strcmp(platform, "broken") == 0) layer.first_platform = LAYER_BROKEN_PLATFORM;
  if (platform && layer.first_platform == LAYER_NO_PLATFORM) refuse("SQUALL_LAYER_PLATFORM");
  layer.reports_gpu = gpu && strcmp(gpu, "1") == 0;
  if (cards && !squall_test_layer_imitate(cards)) refuse("SQUALL_LAYER_CARDS");
  layer.compiler =
      (layer_compiler){getenv("SQUALL_LAYER_REPLACE"), getenv("SQUALL_LAYER_WITH"), getenv("SQUALL_LAYER_ONLY_IN"),
                       getenv("SQUALL_LAYER_FAILS_ON"), getenv("SQUALL_LAYER_ABORTS_ON")};
}

__attribute__((destructor)) static void write_counts(void) {
  const char *path = getenv("SQUALL_LAYER_COUNTS");
  if (!path || !driver.clFinish) return; // a process that only starts others has nothing to tell
  FILE *file = fopen(path, "we");
  if (!file) refuse("SQUALL_LAYER_COUNTS");
#define X(name)                                                                                                        \
  fprintf(file, "%c\n  \"" #name "\": %" PRId64, offsetof(layer_counts, name) ? ',' : '{', layer.counts.name);
  LAYER_COUNTS(X)
#undef X
  fputs("\n}\n", file);
  fclose(file);
}
