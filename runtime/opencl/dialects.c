// The table of dialects. Their code is in kernels/dialect_*.cl.
#include "runtime/opencl/dialects.h"

#include "runtime/host.h"

#include <fnmatch.h>
#include <string.h>

// What a device must say of itself. A field that is zero asks nothing.
typedef struct {
  sq_dialect dialect;
  int nvidia_capability;   // at least
  const char *amd_targets; // a pattern, with alternatives
  int intel_subgroup;      // its smallest is at most this; with `extension`, exactly this
  const char *extension;
  bool subgroups, emulation;
} row;

#define NVIDIA(name, level)                                                                                            \
  { {name, "NVIDIA=" #level, 4, 0, 128, (level) >= 75 ? 64 : 0}, .nvidia_capability = level }
#define AMD(name, macros, targets, smallest)                                                                           \
  { {name, "AMD " macros, 4, 20, 256, smallest}, .amd_targets = targets, .subgroups = true }
#define INTEL(name, size, macros, needs)                                                                               \
  { {name, "INTEL=" #size macros, 4, 30, 128}, .intel_subgroup = size, .extension = needs }
#define EMULATED(name, macros, group, smallest)                                                                        \
  { {name "-emulated", "EMULATE " macros, 4, 0, group, smallest}, .emulation = true }

#define XMX "cl_intel_subgroup_matrix_multiply_accumulate"

static const row gpu_rows[] = {
    NVIDIA("nvidia-mma", 80),
    NVIDIA("nvidia-mma75", 75),
    NVIDIA("nvidia-dp4a", 61),
    NVIDIA("nvidia", 30),
    AMD("amd-wmma12", "AMD_DOT=11 WMMA=12", "gfx12??", 64),
    AMD("amd-wmma", "AMD_DOT=11 WMMA=11", "gfx11??", 64),
    AMD("amd-mfma32", "AMD_DOT=9 MFMA=32", "gfx9[45]?", 128),
    AMD("amd-mfma", "AMD_DOT=9 MFMA=16", "gfx90[8a]", 128),
    AMD("amd-sudot4", "AMD_DOT=11", "gfx1[12]??", 0),
    AMD("amd-sdot4", "AMD_DOT=9", "@(gfx90[68a]|gfx9[45]?|gfx101[12]|gfx103?)", 0),
    AMD("amd", "", "gfx*", 0),
    INTEL("intel-xmx8", 8, " XMX", XMX),
    INTEL("intel-xmx16", 16, " XMX", XMX),
    INTEL("intel8", 8, "", NULL),
    INTEL("intel16", 16, "", NULL),
    {{"subgroups", "WAVE=0", 4, 30, 128}, .subgroups = true},
    {{"portable", "", 4, 0, 128}},
    // Dialects that share their lane layouts share an emulation.
    EMULATED("nvidia-mma", "NVIDIA=80", 128, 64),
    EMULATED("amd-wmma12", "AMD WMMA=12", 256, 64),
    EMULATED("amd-wmma", "AMD WMMA=11", 256, 64),
    EMULATED("amd-mfma", "AMD MFMA=16", 256, 128),
    EMULATED("intel-xmx8", "INTEL=8 XMX", 128, 0),
    EMULATED("intel-xmx16", "INTEL=16 XMX", 128, 0),
};

// Portable code for a CPU takes the widest vectors of OpenCL C, and leaves them to the driver to split.
static const sq_dialect portable_cpu = {"portable", "DIALECT_PORTABLE", 16};

const sq_dialect *sq_cl_dialect_at(bool gpu_shape, size_t index) {
  if (gpu_shape) return index < SQ_COUNT(gpu_rows) ? &gpu_rows[index].dialect : NULL;
  if (index == SQ_DIALECT_PORTABLE) return &portable_cpu;
  return index < SQ_DIALECT_COUNT ? &sq_host_dialects[index].dialect : NULL;
}

const sq_dialect *sq_cl_dialect_named(bool gpu_shape, const char *name) {
  const sq_dialect *dialect;
  for (size_t i = 0; (dialect = sq_cl_dialect_at(gpu_shape, i)) && strcmp(dialect->name, name) != 0; i++) continue;
  return dialect;
}

static bool intel_suits(const row *r, const sq_cl_entry *entry) {
  if (!entry->smallest_subgroup || !sq_cl_has_extension(entry, "cl_intel_subgroups")) return false;
  if (!r->extension) return entry->smallest_subgroup <= r->intel_subgroup;
  return entry->smallest_subgroup == r->intel_subgroup && sq_cl_has_extension(entry, r->extension);
}

bool sq_cl_dialect_suits(const sq_dialect *dialect, const sq_cl_entry *entry) {
  if (dialect == &portable_cpu) return true;
  // Intel's CPU runtime compiles for SPIR, where a processor's instructions cannot be named.
  if (!dialect->group)
    return entry->info.kind == SQUALL_DEVICE_CPU && !strstr(entry->info.platform, "Intel") &&
           ((const sq_host_dialect *)dialect)->runs_here();
  const row *r = (const row *)dialect;
  if (entry->lacks_tensor_cores && r->nvidia_capability >= 75) return false;
  return !r->emulation && entry->opencl_c >= dialect->opencl_c && entry->nvidia_capability >= r->nvidia_capability &&
         (!r->subgroups || entry->has_subgroups) && (!r->intel_subgroup || intel_suits(r, entry)) &&
         (!r->amd_targets || (entry->amd_target && fnmatch(r->amd_targets, entry->amd_target, FNM_EXTMATCH) == 0));
}
