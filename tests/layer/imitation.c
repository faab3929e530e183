// Pretended platforms and devices. One real device does the work of them all, within the limits that each reports.
#include "tests/layer/cards.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CONTEXTS = 64, MAX_PLATFORMS = 16 };

// A card's address is its device's handle. A platform's handle is the address of `platform` in its first card.
static card cards[MAX_CARDS];
static int card_count;

static struct {
  cl_context context;
  const card *card;
} contexts[MAX_CONTEXTS];
static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;

bool squall_test_layer_imitate(const char *description) {
  const int count = parse_cards(description, cards);
  card_count = count < 0 ? 0 : count;
  return count >= 0;
}

cl_int refusal(cl_int error) {
  __atomic_add_fetch(&layer.counts.refusals, 1, __ATOMIC_RELAXED);
  return error;
}

// The card that a device's or a platform's handle points into, or NULL.
static const card *card_at(const void *handle) {
  const uintptr_t offset = (uintptr_t)handle - (uintptr_t)cards;
  return offset < sizeof cards ? &cards[offset / sizeof *cards] : NULL;
}

static cl_platform_id platform_of(const card *c) {
  const card *first = cards;
  while (strcmp(first->platform, c->platform) != 0) first++;
  return (cl_platform_id)&first->platform;
}

// The real device: a CPU where there is one, since a GPU has limits of its own.
static cl_device_id stand_in(void) {
  cl_platform_id platforms[MAX_PLATFORMS];
  cl_uint count = 0;
  cl_device_id device = NULL;
  real.clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
  for (int pass = 0; pass < 2; pass++)
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS && !device; i++)
      real.clGetDeviceIDs(platforms[i], pass ? CL_DEVICE_TYPE_ALL : CL_DEVICE_TYPE_CPU, 1, &device, NULL);
  return device;
}

static cl_device_id real_device(cl_device_id device) { return card_at(device) ? stand_in() : device; }

// A card is alone in its context, so only a list of one can name it.
#define REAL_DEVICES(count, devices) ((count) == 1 && (devices) ? (cl_device_id[]){real_device(*(devices))} : (devices))

const card *card_of(cl_context context) {
  const card *found = NULL;
  pthread_mutex_lock(&contexts_lock);
  for (int i = 0; i < MAX_CONTEXTS && !found; i++)
    if (contexts[i].context == context) found = contexts[i].card;
  pthread_mutex_unlock(&contexts_lock);
  return found;
}

// Replaces the oldest record, after clearing any that a released context left at this address.
static void remember_context(cl_context context, const card *c) {
  static int next;
  pthread_mutex_lock(&contexts_lock);
  for (int i = 0; i < MAX_CONTEXTS; i++)
    if (contexts[i].context == context) contexts[i].card = NULL;
  contexts[next].context = context;
  contexts[next].card = c;
  next = (next + 1) % MAX_CONTEXTS;
  pthread_mutex_unlock(&contexts_lock);
}

static cl_context context_of(cl_command_queue queue) {
  cl_context context = NULL;
  real.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
  return context;
}

static cl_int get_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
  if (!card_count || !stand_in()) return real.clGetPlatformIDs(room, platforms, count);
  cl_uint found = 0;
  for (const card *c = cards; c < cards + card_count; c++) {
    if (card_at(platform_of(c)) != c) continue;
    if (found < room) platforms[found] = platform_of(c);
    found++;
  }
  if (count) *count = found;
  return CL_SUCCESS;
}

static cl_int get_platform_info(cl_platform_id platform, cl_platform_info query, size_t room, void *result,
                                size_t *size) {
  const card *c = card_at(platform);
  if (!c) return real.clGetPlatformInfo(platform, query, room, result, size);
  if (query == CL_PLATFORM_VERSION) return describe_card(c, NULL, CL_DEVICE_VERSION, room, result, size);
  const char *text = query == CL_PLATFORM_NAME      ? c->platform
                     : query == CL_PLATFORM_VENDOR  ? c->vendor
                     : query == CL_PLATFORM_PROFILE ? "FULL_PROFILE"
                                                    : "";
  return answer(text, strlen(text) + 1, room, result, size);
}

static cl_int get_devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices,
                          cl_uint *count) {
  if (!card_at(platform)) return real.clGetDeviceIDs(platform, type, room, devices, count);
  cl_uint found = 0;
  for (card *c = cards; c < cards + card_count && (type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT)); c++) {
    if (platform_of(c) != platform) continue;
    if (found < room) devices[found] = (cl_device_id)c;
    found++;
  }
  if (count) *count = found;
  return found ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_int get_device_info(cl_device_id device, cl_device_info query, size_t room, void *result, size_t *size) {
  const card *c = card_at(device);
  if (!c) return real.clGetDeviceInfo(device, query, room, result, size);
  if (query != CL_DEVICE_PLATFORM) return describe_card(c, stand_in(), query, room, result, size);
  return answer(&(cl_platform_id){platform_of(c)}, sizeof(cl_platform_id), room, result, size);
}

static cl_int retain_device(cl_device_id device) { return card_at(device) ? CL_SUCCESS : real.clRetainDevice(device); }
static cl_int release_device(cl_device_id device) {
  return card_at(device) ? CL_SUCCESS : real.clReleaseDevice(device);
}

static cl_int create_sub_devices(cl_device_id device, const cl_device_partition_property *how, cl_uint room,
                                 cl_device_id *parts, cl_uint *count) {
  return card_at(device) ? refusal(CL_INVALID_VALUE) : real.clCreateSubDevices(device, how, room, parts, count);
}

static cl_context create_context(const cl_context_properties *options, cl_uint count, const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *), void *user,
                                 cl_int *error) {
  const card *c = count && devices ? card_at(*devices) : NULL;
  if (c && (c->broken || count > 1)) {
    if (error) *error = CL_DEVICE_NOT_AVAILABLE;
    return NULL;
  }
  cl_context context =
      real.clCreateContext(c ? NULL : options, count, REAL_DEVICES(count, devices), notify, user, error);
  if (context) remember_context(context, c);
  return context;
}

static cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties options,
                                     cl_int *error) {
  return real.clCreateCommandQueue(context, real_device(device), options, error);
}

static cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                                     const cl_queue_properties *options, cl_int *error) {
  return real.clCreateCommandQueueWithProperties(context, real_device(device), options, error);
}

static cl_int get_queue_info(cl_command_queue queue, cl_command_queue_info query, size_t room, void *result,
                             size_t *size) {
  const card *c = query == CL_QUEUE_DEVICE ? card_of(context_of(queue)) : NULL;
  return c ? answer(&c, sizeof(cl_device_id), room, result, size)
           : real.clGetCommandQueueInfo(queue, query, room, result, size);
}

static cl_int get_context_info(cl_context context, cl_context_info query, size_t room, void *result, size_t *size) {
  const card *c = query == CL_CONTEXT_DEVICES ? card_of(context) : NULL;
  return c ? answer(&c, sizeof(cl_device_id), room, result, size)
           : real.clGetContextInfo(context, query, room, result, size);
}

static cl_program create_from_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *sizes, const unsigned char **binaries, cl_int *outcomes,
                                     cl_int *error) {
  return real.clCreateProgramWithBinary(context, count, REAL_DEVICES(count, devices), sizes, binaries, outcomes, error);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                    void (*notify)(cl_program, void *), void *user) {
  const card *c = count && devices ? card_at(*devices) : NULL;
  const char *language = options ? strstr(options, "-cl-std=CL") : NULL;
  if (c && language && strtoul(language + strlen("-cl-std=CL"), NULL, 10) > c->opencl_c / 10)
    return refusal(CL_INVALID_BUILD_OPTIONS);
  abort_if_asked(program);
  return real.clBuildProgram(program, count, REAL_DEVICES(count, devices), options, notify, user);
}

static cl_int get_build_info(cl_program program, cl_device_id device, cl_program_build_info query, size_t room,
                             void *result, size_t *size) {
  return real.clGetProgramBuildInfo(program, real_device(device), query, room, result, size);
}

static cl_int get_group_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info query, size_t room,
                             void *result, size_t *size) {
  const card *c = card_at(device);
  if (c && query == CL_KERNEL_WORK_GROUP_SIZE)
    return answer(&(size_t){c->kernel_group}, sizeof(size_t), room, result, size);
  return real.clGetKernelWorkGroupInfo(kernel, real_device(device), query, room, result, size);
}

static cl_int check_launch(const card *c, cl_kernel kernel, cl_uint rank, const size_t *local) {
  size_t group = 1;
  for (cl_uint i = 0; local && i < rank; i++) group *= local[i];
  if (group > c->largest_group || group > c->kernel_group) return refusal(CL_INVALID_WORK_GROUP_SIZE);
  cl_ulong local_memory = 0;
  real.clGetKernelWorkGroupInfo(kernel, stand_in(), CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_memory, &local_memory, NULL);
  return local_memory > c->local_memory ? refusal(CL_OUT_OF_RESOURCES) : commit_arguments(kernel);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset, const size_t *global,
                     const size_t *local, EVENT_PARAMETERS) {
  const card *c = card_of(context_of(queue));
  const cl_int error = c ? check_launch(c, kernel, rank, local) : CL_SUCCESS;
  return error ? error : real.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, EVENT_ARGUMENTS);
}

static cl_int get_timestamp(cl_event event, cl_profiling_info query, size_t room, void *result, size_t *size) {
  cl_context context = NULL;
  real.clGetEventInfo(event, CL_EVENT_CONTEXT, sizeof context, &context, NULL);
  const card *c = card_of(context);
  if (c && c->zero_timestamps) return answer(&(cl_ulong){0}, sizeof(cl_ulong), room, result, size);
  return real.clGetEventProfilingInfo(event, query, room, result, size);
}

void install_imitation(cl_icd_dispatch *table) {
  table->clGetPlatformIDs = get_platforms;
  table->clGetPlatformInfo = get_platform_info;
  table->clGetDeviceIDs = get_devices;
  table->clGetDeviceInfo = get_device_info;
  table->clRetainDevice = retain_device;
  table->clReleaseDevice = release_device;
  table->clCreateSubDevices = create_sub_devices;
  table->clCreateContext = create_context;
  table->clGetContextInfo = get_context_info;
  table->clCreateCommandQueue = create_queue;
  table->clCreateCommandQueueWithProperties = create_queue_with_properties;
  table->clGetCommandQueueInfo = get_queue_info;
  table->clCreateProgramWithBinary = create_from_binary;
  table->clBuildProgram = build;
  table->clGetProgramBuildInfo = get_build_info;
  table->clGetKernelWorkGroupInfo = get_group_info;
  table->clEnqueueNDRangeKernel = launch;
  table->clGetEventProfilingInfo = get_timestamp;
}
