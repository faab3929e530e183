// The public devices: the list of them, and the choice of one.
#include "runtime/device.h"

#include "base/api.h"
#include "base/text.h"
#include "runtime/cpu/cpu.h"
#include "runtime/opencl/dialects.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024 };

struct squall_device_list {
  sq_cl_catalog opencl;
  squall_device_info cpu;
};

static bool is(const char *choice, const char *word) { return strcmp(choice ? choice : "auto", word) == 0; }

// Opens an entry, or failing that its card under another driver, and sets `*index` to the entry that worked.
// If none does, the failure is that of the first.
static squall_status *open_card(const sq_cl_catalog *catalog, size_t *index, const sq_device_request *request,
                                squall_device **device) {
  const sq_cl_entry *first = &catalog->entries[*index];
  squall_status *failure = sq_cl_open(catalog, *index, request, device);
  for (size_t i = first->fallback; failure && i; i = catalog->entries[i].fallback) {
    squall_status *status = sq_cl_open(catalog, i, request, device);
    if (!status) {
      sq_warn(&request->warner, "running %s through %s, since %s fails: %s", first->info.id,
              catalog->entries[i].info.platform, first->info.platform, squall_status_message(failure));
      squall_status_free(failure);
      *index = i;
      return NULL;
    }
    squall_status_free(status);
  }
  return failure;
}

// Describes the card under the driver that works, or records why none does.
static squall_status *probe_card(sq_cl_catalog *catalog, size_t index) {
  squall_device_info *info = &catalog->entries[index].info;
  squall_device *device = NULL;
  // A list has no helper to compile a vendor's dialect in, and the portable one is all that a card needs.
  const sq_device_request request = {.dialect = info->kind == SQUALL_DEVICE_CPU ? NULL : "portable"};
  squall_status *problem = open_card(catalog, &index, &request, &device), *status = NULL;
  if (!problem)
    *info = catalog->entries[index].info;
  else if (!(info->problem = sq_arena_format(&catalog->arena, "%s", squall_status_message(problem))))
    status = sq_out_of_memory();
  squall_status_free(problem);
  squall_device_free(device);
  return status;
}

static squall_status *create_list(bool probe, squall_device_list **list) {
  squall_device_list *l = *list = calloc(1, sizeof *l);
  if (!l) return sq_out_of_memory();
  squall_status *status = sq_cl_catalog_load(&l->opencl, &(sq_warner){0});
  for (size_t i = 0; probe && !status && i < l->opencl.count; i++) status = probe_card(&l->opencl, i);
  if (!status) status = sq_cpu_describe(&l->opencl.arena, &l->cpu);
  if (!status) return NULL;
  squall_device_list_free(l);
  *list = NULL;
  return status;
}

squall_status *squall_device_list_create(squall_device_list **list) { return create_list(true, list); }
squall_status *squall_device_list_create_unprobed(squall_device_list **list) { return create_list(false, list); }

bool squall_device_list_get(const squall_device_list *list, size_t index, squall_device_info *info) {
  if (index > list->opencl.count) return false;
  SQ_STRUCT_WRITE(info, index < list->opencl.count ? &list->opencl.entries[index].info : &list->cpu);
  return true;
}

void squall_device_list_free(squall_device_list *list) {
  if (list) sq_arena_free(&list->opencl.arena);
  free(list);
}

static squall_status *parse_kernels(const char *kernels, sq_device_request *request) {
  if (is(kernels, "auto")) return NULL;
  if (is(kernels, "portable")) kernels = "gpu/portable";
  const sq_span shape = {kernels, strcspn(kernels, "/")};
  const bool gpu = sq_span_is(shape, "gpu");
  request->shape = gpu ? SQ_SHAPE_GPU : SQ_SHAPE_CPU;
  request->dialect = kernels[shape.size] ? kernels + shape.size + 1 : NULL;
  if ((gpu || sq_span_is(shape, "cpu")) && (!request->dialect || sq_cl_dialect_named(gpu, request->dialect)))
    return NULL;

  sq_text choices = {0};
  const sq_dialect *dialect;
  for (size_t i = 0; (dialect = sq_cl_dialect_at(gpu, i)); i++)
    sq_text_format(&choices, ", %s/%s", gpu ? "gpu" : "cpu", dialect->name);
  squall_status *status =
      choices.failed
          ? sq_out_of_memory()
          : sq_fail(SQUALL_INVALID_ARGUMENT, "there are no kernels \"%s\"; choose from auto, gpu, cpu, portable%s",
                    kernels, choices.data);
  sq_text_free(&choices);
  return status;
}

static squall_status *parse(const squall_device_options *options, sq_device_request *request) {
  *request = (sq_device_request){.reference = is(options->id, "reference"),
                                 .clblast = is(options->gemm, "clblast"),
                                 .overlap = options->overlap,
                                 .threads = options->threads,
                                 .warner = {options->warn, options->warn_user},
                                 .compile_helper = options->compile_helper};
  if (!request->clblast && !is(options->gemm, "auto"))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "there is no GEMM \"%s\"; choose auto or clblast", options->gemm);
  if (options->threads < 0 || options->threads > MAX_THREADS)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%d threads is outside 1 to %d", options->threads, MAX_THREADS);
  return parse_kernels(options->kernels, request);
}

// Opens the first device in the catalog's order that works, or leaves `*device` NULL. Only `auto` replaces a broken GPU
// by something that is not one.
static squall_status *open_best(const sq_cl_catalog *catalog, const sq_device_request *request, bool only_gpus,
                                squall_device **device) {
  for (size_t i = 0; i < catalog->count && !*device; i++) {
    const squall_device_info *info = &catalog->entries[i].info;
    if (only_gpus && info->kind != SQUALL_DEVICE_GPU) continue;
    squall_status *status = open_card(catalog, &(size_t){i}, request, device);
    const bool forced = request->shape != SQ_SHAPE_AUTO || request->clblast;
    if (status && ((forced && !info->problem) || (!only_gpus && i + 1 == catalog->count)))
      return sq_annotate(status, "%s (%s)", info->id, info->name);
    if (status) sq_warn(&request->warner, "skipping %s (%s): %s", info->id, info->name, squall_status_message(status));
    squall_status_free(status);
  }
  return NULL;
}

static squall_status *open_opencl(const sq_cl_catalog *catalog, const char *id, const sq_device_request *request,
                                  squall_device **device) {
  if (is(id, "auto")) return open_best(catalog, request, true, device);
  if (catalog->count == 0 && strncmp(id, "opencl", strlen("opencl")) == 0)
    return sq_fail(SQUALL_NOT_FOUND, "there is no OpenCL device: %s", catalog->why_empty);
  if (is(id, "opencl")) return open_best(catalog, request, false, device);
  size_t index;
  SQ_TRY(sq_cl_catalog_find(catalog, id, &index));
  const squall_device_info *info = &catalog->entries[index].info;
  return sq_annotate(open_card(catalog, &index, request, device), "%s (%s)", info->id, info->name);
}

static squall_status *open_one(squall_device_options o, squall_device **device) {
  sq_device_request request;
  SQ_TRY(parse(&o, &request));

  if (!request.reference && !is(o.id, "cpu")) {
    sq_cl_catalog catalog;
    squall_status *status = sq_cl_catalog_load(&catalog, &request.warner);
    if (!status) status = open_opencl(&catalog, o.id, &request, device);
    sq_arena_free(&catalog.arena);
    SQ_TRY(status);
  }
  if (!*device) SQ_TRY(sq_cpu_open(&request, device));
  (*device)->target.specialize = o.specialize;
  (*device)->target.no_fuse = o.no_fuse;
  (*device)->target.plain_attention = o.flash_attention == SQUALL_OFF;
  (*device)->host_options = (squall_device_options){sizeof o, "cpu", .threads = o.threads,
                                                    .flash_attention = o.flash_attention, .no_fuse = o.no_fuse};
  pthread_mutex_init(&(*device)->turn, NULL);
  return NULL;
}

// The CPU executor has one shape of kernels, so in a list it passes over a choice that is for the others.
static squall_status *open_list(squall_device_options o, squall_device **first) {
  const char *list = o.id;
  squall_device **place = first;
  for (int count = 0;; count++, list++, place = &(*place)->next) {
    char id[128];
    const size_t size = strcspn(list, ",");
    if (!size || size >= sizeof id || count == SQ_MAX_DEVICES)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "a list of devices has 1 to %d names, with commas between them",
                     SQ_MAX_DEVICES);
    snprintf(id, sizeof id, "%.*s", (int)size, list);
    squall_device_options own = o;
    own.id = id;
    if (is(id, "cpu")) own.kernels = own.gemm = NULL;
    SQ_TRY(open_one(own, place));
    for (const squall_device *other = *first; other != *place; other = other->next)
      if ((*place)->executor->time && strcmp(other->info.id, (*place)->info.id) == 0)
        return sq_fail(SQUALL_INVALID_ARGUMENT, "the list of devices names %s twice", other->info.id);
    if (!*(list += size)) return NULL;
  }
}

squall_status *squall_device_open(const squall_device_options *options, squall_device **device) {
  *device = NULL;
  squall_device_options o;
  SQ_STRUCT_READ(&o, options);
  squall_status *status = o.id && strchr(o.id, ',') ? open_list(o, device) : open_one(o, device);
  if (!status) return NULL;
  squall_device_free(*device);
  *device = NULL;
  return status;
}

squall_status *sq_device_host(squall_device *device, squall_device **host) {
  if (!device->host) SQ_TRY(open_one(device->host_options, &device->host));
  *host = device->host;
  return NULL;
}

void squall_device_describe(const squall_device *device, squall_device_info *info) {
  SQ_STRUCT_WRITE(info, &device->info);
}

squall_status *sq_device_in_background(squall_device *device, void *(*work)(void *), void *argument) {
  errno = pthread_create(&device->background, NULL, work, argument);
  device->in_background = errno == 0;
  return device->in_background ? NULL : sq_fail_errno("cannot start a thread");
}

void sq_device_settle(squall_device *device) {
  if (device->in_background) pthread_join(device->background, NULL);
  device->in_background = false;
}

static void close_one(squall_device *device) {
  if (!device) return;
  squall_profile_free(device->profile);
  device->executor->close(device);
}

void squall_device_free(squall_device *device) {
  for (squall_device *next; device; device = next) {
    next = device->next;
    close_one(device->host);
    close_one(device);
  }
}
