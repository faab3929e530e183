// Follows buffers: their total, and on an imitated card its limits. As on real cards, a buffer takes memory only when
// it is first used, so that is when memory runs out.
#include "tests/layer/cards.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct buffer {
  struct buffer *next, *parent;
  cl_mem handle;
  const card *card;
  uint64_t size; // 0 for a sub-buffer
  int references;
  bool committed;
} buffer;

// A kernel's argument whose buffer has not been used yet.
typedef struct binding {
  struct binding *next;
  cl_kernel kernel;
  cl_uint index;
  cl_mem memory;
} binding;

static buffer *buffers;
static binding *bindings;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *allocate(size_t size) {
  void *memory = calloc(1, size);
  if (!memory) abort();
  return memory;
}

// The functions from here to `commit_locked` need the lock.
static buffer *find(cl_mem handle) {
  buffer *b = buffers;
  while (b && b->handle != handle) b = b->next;
  return b;
}

static void drop(buffer *b) {
  while (b && --b->references == 0) {
    buffer **link = &buffers, *parent = b->parent;
    while (*link != b) link = &(*link)->next;
    *link = b->next;
    free(b);
    b = parent;
  }
}

// Any argument matches if `index` is NULL.
static void unbind(cl_kernel kernel, const cl_uint *index) {
  for (binding **link = &bindings, *b; (b = *link);) {
    if (b->kernel == kernel && (!index || b->index == *index)) {
      *link = b->next;
      free(b);
    } else {
      link = &b->next;
    }
  }
}

static cl_int commit_locked(cl_mem handle) {
  buffer *b = find(handle);
  if (b && b->parent) b = b->parent;
  if (!b || !b->card || b->committed) return CL_SUCCESS;
  uint64_t used = b->size;
  for (const buffer *other = buffers; other; other = other->next)
    if (other->card == b->card && other->committed) used += other->size;
  b->committed = used <= b->card->free_memory;
  return b->committed ? CL_SUCCESS : refusal(CL_MEM_OBJECT_ALLOCATION_FAILURE);
}

static cl_int commit(cl_mem handle) {
  pthread_mutex_lock(&lock);
  const cl_int error = commit_locked(handle);
  pthread_mutex_unlock(&lock);
  return error;
}

cl_int commit_arguments(cl_kernel kernel) {
  cl_int error = CL_SUCCESS;
  pthread_mutex_lock(&lock);
  for (const binding *b = bindings; b && !error; b = b->next)
    if (b->kernel == kernel) error = commit_locked(b->memory);
  if (!error) unbind(kernel, NULL);
  pthread_mutex_unlock(&lock);
  return error;
}

static cl_mem follow(cl_mem handle, const card *c, uint64_t size, cl_mem parent) {
  if (!handle) return NULL;
  buffer *b = allocate(sizeof *b);
  pthread_mutex_lock(&lock);
  *b = (buffer){buffers, find(parent), handle, c, size, .references = 1};
  if (b->parent) b->parent->references++;
  int64_t total = 0;
  for (buffers = b; b; b = b->next) total += (int64_t)b->size;
  if (total > layer.counts.peak_bytes) layer.counts.peak_bytes = total;
  pthread_mutex_unlock(&lock);
  return handle;
}

static void *fail(cl_int *error_out, cl_int error) {
  if (error_out) *error_out = error;
  return NULL;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *error) {
  const card *c = card_of(context);
  if (c && size > c->largest_buffer) return fail(error, refusal(CL_INVALID_BUFFER_SIZE));
  return follow(real.clCreateBuffer(context, flags, size, host, error), c, size, NULL);
}

static cl_mem create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
                                cl_int *error) {
  cl_context context = NULL;
  real.clGetMemObjectInfo(parent, CL_MEM_CONTEXT, sizeof context, &context, NULL);
  const card *c = card_of(context);
  if (c && region && ((const cl_buffer_region *)region)->origin % c->alignment)
    return fail(error, refusal(CL_MISALIGNED_SUB_BUFFER_OFFSET));
  return follow(real.clCreateSubBuffer(parent, flags, type, region, error), c, 0, parent);
}

static cl_int retain(cl_mem handle) {
  pthread_mutex_lock(&lock);
  buffer *b = find(handle);
  if (b) b->references++;
  pthread_mutex_unlock(&lock);
  return real.clRetainMemObject(handle);
}

static cl_int release(cl_mem handle) {
  pthread_mutex_lock(&lock);
  drop(find(handle));
  pthread_mutex_unlock(&lock);
  return real.clReleaseMemObject(handle);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  pthread_mutex_lock(&lock);
  unbind(kernel, &index);
  const buffer *b = value && size == sizeof(cl_mem) ? find(*(const cl_mem *)value) : NULL;
  if (b && b->card && !b->committed) {
    binding *bound = allocate(sizeof *bound);
    *bound = (binding){bindings, kernel, index, b->handle};
    bindings = bound;
  }
  pthread_mutex_unlock(&lock);
  return real.clSetKernelArg(kernel, index, size, value);
}

static cl_int release_kernel(cl_kernel kernel) {
  cl_uint references = 0;
  real.clGetKernelInfo(kernel, CL_KERNEL_REFERENCE_COUNT, sizeof references, &references, NULL);
  pthread_mutex_lock(&lock);
  if (references == 1) unbind(kernel, NULL);
  pthread_mutex_unlock(&lock);
  return real.clReleaseKernel(kernel);
}

// A command that gives its buffer, `memory`, its place on the card.
#define USES(name, parameters, arguments)                                                                              \
  static cl_int use_##name(cl_command_queue queue, SPREAD parameters, EVENT_PARAMETERS) {                              \
    const cl_int error = commit(memory);                                                                               \
    return error ? error : real.name(queue, SPREAD arguments, EVENT_ARGUMENTS);                                        \
  }

// clang-format off
USES(clEnqueueReadBuffer, (cl_mem memory, cl_bool blocks, size_t offset, size_t size, void *host),
     (memory, blocks, offset, size, host))
USES(clEnqueueWriteBuffer, (cl_mem memory, cl_bool blocks, size_t offset, size_t size, const void *host),
     (memory, blocks, offset, size, host))
USES(clEnqueueFillBuffer, (cl_mem memory, const void *pattern, size_t pattern_size, size_t offset, size_t size),
     (memory, pattern, pattern_size, offset, size))
USES(clEnqueueCopyBuffer, (cl_mem from, cl_mem memory, size_t from_offset, size_t offset, size_t size),
     (from, memory, from_offset, offset, size))
// clang-format on

static void *map(cl_command_queue queue, cl_mem memory, cl_bool blocks, cl_map_flags flags, size_t offset, size_t size,
                 EVENT_PARAMETERS, cl_int *error_out) {
  const cl_int error = commit(memory);
  return error ? fail(error_out, error)
               : real.clEnqueueMapBuffer(queue, memory, blocks, flags, offset, size, EVENT_ARGUMENTS, error_out);
}

void install_memory(cl_icd_dispatch *table) {
  table->clCreateBuffer = create_buffer;
  table->clCreateSubBuffer = create_sub_buffer;
  table->clRetainMemObject = retain;
  table->clReleaseMemObject = release;
  table->clSetKernelArg = set_argument;
  table->clReleaseKernel = release_kernel;
  table->clEnqueueReadBuffer = use_clEnqueueReadBuffer;
  table->clEnqueueWriteBuffer = use_clEnqueueWriteBuffer;
  table->clEnqueueFillBuffer = use_clEnqueueFillBuffer;
  table->clEnqueueCopyBuffer = use_clEnqueueCopyBuffer;
  table->clEnqueueMapBuffer = map;
}
