// The OpenCL executor, and the catalog of the devices that it can open.
#ifndef SQ_RUNTIME_OPENCL_OPENCL_H
#define SQ_RUNTIME_OPENCL_OPENCL_H

#include "runtime/executor.h"
#include "runtime/opencl/api.h"

typedef struct {
  squall_device_info info; // has a problem if its own answers rule it out
  cl_platform_id platform;
  cl_device_id id;
  const char *platform_version;
  cl_uint vendor_id;
  uint8_t uuid[16];        // zeros if the driver does not say
  size_t fallback;         // the entry of this card's next best driver; 0 if there is none
  bool shares_host_memory; // as the driver says; some integrated GPUs do not
  uint64_t largest_buffer, local_memory;
  uint64_t free_memory; // the total, where the driver does not say
  size_t largest_group;

  // What dialects are chosen by. A driver that does not answer leaves a field at zero, but for `extensions`.
  const char *extensions; // separated by spaces
  int opencl_c;           // the highest version of the language that it takes: 12, 20 or 30
  bool has_subgroups;
  int nvidia_capability; // 10 * major + minor
  bool lacks_tensor_cores;
  const char *amd_target; // "gfx1030", on ROCm
  int smallest_subgroup;  // on Intel
} sq_cl_entry;

bool sq_cl_has_extension(const sq_cl_entry *entry, const char *name);

// Every device of every platform that answers, best first: discrete GPUs, integrated ones, others, CPUs.
// The first `count` entries are the cards, each under its best driver. The rest are their other drivers.
typedef struct {
  sq_cl_api api;
  sq_cl_entry *entries;
  size_t count, entry_count;
  const char *why_empty;
  sq_arena arena;
} sq_cl_catalog;

// Fills in an entry from its `platform` and `id`. A failure means that the device is of no use.
squall_status *sq_cl_describe(sq_cl_catalog *catalog, sq_cl_entry *entry);

// The entry that an id of squall_device_options names: "opencl:N", or part of a name.
squall_status *sq_cl_catalog_find(const sq_cl_catalog *catalog, const char *id, size_t *index);

// Warns of platforms that it skips. Free the arena even if this fails.
squall_status *sq_cl_catalog_load(sq_cl_catalog *catalog, const sq_warner *warner);

// Opens an entry, and proves that it builds and runs a kernel. The device does not need the catalog afterwards.
squall_status *sq_cl_open(const sq_cl_catalog *catalog, size_t index, const sq_device_request *request,
                          squall_device **device);

#endif
