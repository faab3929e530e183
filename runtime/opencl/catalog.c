// Finding and ranking OpenCL devices. A platform or device that fails a query never hides the others.
#include "runtime/opencl/opencl.h"

#include <CL/cl_ext.h>
#include <string.h>

enum { MAX_PLATFORMS = 32, MAX_DEVICES = 64, MAX_TEXT = 1024 };

// Drivers pad their names with spaces.
static squall_status *keep_text(sq_arena *arena, const char *text, const char **kept) {
  size_t size = strnlen(text, MAX_TEXT);
  for (; size > 0 && *text == ' '; size--) text++;
  while (size > 0 && text[size - 1] == ' ') size--;
  return (*kept = sq_arena_copy(arena, text, size)) ? NULL : sq_out_of_memory();
}

static squall_status *platform_text(sq_cl_catalog *catalog, cl_platform_id id, cl_platform_info what,
                                    const char **kept) {
  char text[MAX_TEXT] = "";
  SQ_TRY(SQ_CL(&catalog->api, GetPlatformInfo, id, what, sizeof text, text, NULL));
  return keep_text(&catalog->arena, text, kept);
}

static squall_status *device_text(sq_cl_catalog *catalog, cl_device_id id, cl_device_info what, const char **kept) {
  char text[MAX_TEXT] = "";
  SQ_TRY(SQ_CL(&catalog->api, GetDeviceInfo, id, what, sizeof text, text, NULL));
  return keep_text(&catalog->arena, text, kept);
}

// OpenCL 3.0's queries, which the 1.2 headers hide, and what they give.
enum { DEVICE_OPENCL_C_ALL_VERSIONS = 0x1066, DEVICE_OPENCL_C_FEATURES = 0x106F, MAX_ITEMS = 64 };
typedef struct {
  cl_uint version; // 10 bits of major, 10 of minor, 12 of patch
  char name[64];
} named_version;

// An optional query. Returns the bytes of the answer: 0 if there is none.
static size_t ask(const sq_cl_api *api, cl_device_id id, cl_device_info what, void *answer, size_t room) {
  size_t size = 0;
  return api->GetDeviceInfo(id, what, room, answer, &size) == CL_SUCCESS && size <= room ? size : 0;
}
#define ASK(what, answer) ask(&catalog->api, entry->id, what, &(answer), sizeof(answer))

bool sq_cl_has_extension(const sq_cl_entry *entry, const char *name) {
  const size_t size = strlen(name);
  for (const char *at = entry->extensions; (at = strstr(at, name)); at += size)
    if ((at == entry->extensions || at[-1] == ' ') && (at[size] == ' ' || !at[size])) return true;
  return false;
}

static squall_status *describe_abilities(sq_cl_catalog *catalog, sq_cl_entry *entry) {
  size_t size = 0;
  if (catalog->api.GetDeviceInfo(entry->id, CL_DEVICE_EXTENSIONS, 0, NULL, &size) != CL_SUCCESS) size = 0;
  char *extensions = SQ_NEW(&catalog->arena, char, size + 1);
  if (!extensions) return sq_out_of_memory();
  if (ask(&catalog->api, entry->id, CL_DEVICE_EXTENSIONS, extensions, size)) entry->extensions = extensions;

  char text[MAX_TEXT] = "";
  named_version items[MAX_ITEMS];
  ASK(CL_DEVICE_OPENCL_C_VERSION, text);
  int major = strncmp(text, "OpenCL C ", 9) == 0 && text[9] >= '2' && text[9] <= '9' ? text[9] - '0' : 1;
  for (size_t i = ASK(DEVICE_OPENCL_C_ALL_VERSIONS, items) / sizeof *items; i-- > 0;)
    if ((int)(items[i].version >> 22) > major) major = (int)(items[i].version >> 22);
  entry->opencl_c = major >= 3 ? 30 : major == 2 ? 20 : 12;
  entry->has_subgroups =
      sq_cl_has_extension(entry, "cl_khr_subgroups") || sq_cl_has_extension(entry, "cl_intel_subgroups");
  for (size_t i = ASK(DEVICE_OPENCL_C_FEATURES, items) / sizeof *items; i-- > 0;)
    entry->has_subgroups |= strncmp(items[i].name, "__opencl_c_subgroups", sizeof items[i].name) == 0;

  cl_uint capability[2];
  if (sq_cl_has_extension(entry, "cl_nv_device_attribute_query") &&
      ASK(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, capability[0]) &&
      ASK(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, capability[1]))
    entry->nvidia_capability = (int)(capability[0] * 10 + capability[1]);
  size_t sizes[MAX_ITEMS];
  if (sq_cl_has_extension(entry, "cl_intel_required_subgroup_size"))
    for (size_t i = ASK(CL_DEVICE_SUB_GROUP_SIZES_INTEL, sizes) / sizeof *sizes; i-- > 0;)
      if (!entry->smallest_subgroup || (int)sizes[i] < entry->smallest_subgroup)
        entry->smallest_subgroup = (int)sizes[i];
  ASK(CL_DEVICE_LOCAL_MEM_SIZE, entry->local_memory);
  entry->free_memory = entry->info.memory;
  if (!sq_cl_has_extension(entry, "cl_amd_device_attribute_query")) return NULL;
  if (ASK(CL_DEVICE_GLOBAL_FREE_MEMORY_AMD, sizes) && sizes[0] && sizes[0] < entry->info.memory >> 10)
    entry->free_memory = (uint64_t)sizes[0] << 10; // from KiB
  const char *name = entry->info.name;
  if (strncmp(name, "gfx", 3) == 0 && !(entry->amd_target = sq_arena_copy(&catalog->arena, name, strcspn(name, ": "))))
    return sq_out_of_memory();
  return NULL;
}

static squall_status *describe(sq_cl_catalog *catalog, sq_cl_entry *entry) {
  cl_device_type type;
  cl_bool available, compiles, little_endian, unified;
  cl_uint units;
  const char *version;
#define QUERY(what, result)                                                                                            \
  SQ_TRY(SQ_CL(&catalog->api, GetDeviceInfo, entry->id, what, sizeof(result), &(result), NULL))
  SQ_TRY(device_text(catalog, entry->id, CL_DEVICE_NAME, &entry->info.name));
  SQ_TRY(device_text(catalog, entry->id, CL_DRIVER_VERSION, &entry->info.driver));
  SQ_TRY(device_text(catalog, entry->id, CL_DEVICE_VERSION, &version));
  QUERY(CL_DEVICE_TYPE, type);
  QUERY(CL_DEVICE_AVAILABLE, available);
  QUERY(CL_DEVICE_COMPILER_AVAILABLE, compiles);
  QUERY(CL_DEVICE_ENDIAN_LITTLE, little_endian);
  QUERY(CL_DEVICE_HOST_UNIFIED_MEMORY, unified);
  QUERY(CL_DEVICE_MAX_COMPUTE_UNITS, units);
  QUERY(CL_DEVICE_GLOBAL_MEM_SIZE, entry->info.memory);
  QUERY(CL_DEVICE_MAX_MEM_ALLOC_SIZE, entry->largest_buffer);
  QUERY(CL_DEVICE_MAX_WORK_GROUP_SIZE, entry->largest_group);

  // A simulator claims every type, and is no GPU to choose unasked.
  const bool cpu = type & CL_DEVICE_TYPE_CPU, gpu = type & CL_DEVICE_TYPE_GPU;
  entry->info.kind = cpu == gpu ? SQUALL_DEVICE_OTHER : gpu ? SQUALL_DEVICE_GPU : SQUALL_DEVICE_CPU;
  entry->info.compute_units = (int32_t)units;
  entry->shares_host_memory = unified;
  if (strncmp(version, "OpenCL 1.0", 10) == 0 || strncmp(version, "OpenCL 1.1", 10) == 0)
    entry->info.problem = "its driver is older than OpenCL 1.2";
  if (!little_endian) entry->info.problem = "it is big-endian";
  if (!compiles) entry->info.problem = "its driver has no compiler";
  if (!available) entry->info.problem = "its driver says that it is not available";
  return describe_abilities(catalog, entry);
}

static int tier(const sq_cl_entry *entry) {
  if (entry->info.problem) return 0;
  if (entry->info.kind == SQUALL_DEVICE_GPU) return entry->shares_host_memory ? 3 : 4;
  return entry->info.kind == SQUALL_DEVICE_OTHER ? 2 : 1;
}

// Names break ties, so that the numbers do not depend on the order in which the loader met the drivers.
static bool outranks(const sq_cl_entry *a, const sq_cl_entry *b) {
  if (tier(a) != tier(b)) return tier(a) > tier(b);
  if (a->info.kind == SQUALL_DEVICE_GPU && a->info.memory != b->info.memory) return a->info.memory > b->info.memory;
  if (a->info.compute_units != b->info.compute_units) return a->info.compute_units > b->info.compute_units;
  return strcmp(a->info.platform, b->info.platform) > 0;
}

static squall_status *add_device(sq_cl_catalog *catalog, sq_cl_entry entry) {
  squall_status *problem = describe(catalog, &entry);
  if (problem) {
    entry.info.problem = sq_arena_format(&catalog->arena, "%s", squall_status_message(problem));
    squall_status_free(problem);
    if (!entry.info.problem) return sq_out_of_memory();
  }
  sq_cl_entry *entries = sq_arena_grow(&catalog->arena, catalog->entries, catalog->count, sizeof entry);
  if (!entries) return sq_out_of_memory();
  size_t place = catalog->count++;
  for (; place > 0 && outranks(&entry, &entries[place - 1]); place--) entries[place] = entries[place - 1];
  entries[place] = entry;
  catalog->entries = entries;
  return NULL;
}

static squall_status *add_platform(sq_cl_catalog *catalog, cl_platform_id platform) {
  sq_cl_entry entry = {.info = {.name = "unknown", .driver = "unknown", .kind = SQUALL_DEVICE_OTHER},
                       .platform = platform,
                       .extensions = ""};
  SQ_TRY(platform_text(catalog, platform, CL_PLATFORM_NAME, &entry.info.platform));
  SQ_TRY(platform_text(catalog, platform, CL_PLATFORM_VERSION, &entry.platform_version));
  cl_device_id ids[MAX_DEVICES];
  cl_uint count = 0;
  const cl_int error = catalog->api.GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count);
  if (error == CL_DEVICE_NOT_FOUND) return NULL;
  SQ_TRY(sq_annotate(sq_cl_status("clGetDeviceIDs", error), "%s", entry.info.platform));
  for (cl_uint i = 0; i < count && i < MAX_DEVICES; i++) {
    entry.id = ids[i];
    SQ_TRY(add_device(catalog, entry));
  }
  return NULL;
}

squall_status *sq_cl_catalog_load(sq_cl_catalog *catalog, const sq_warner *warner) {
  *catalog =
      (sq_cl_catalog){.why_empty = "libOpenCL.so.1 is missing; install ocl-icd-libopencl1 and your GPU's driver"};
  if (!sq_cl_api_load(&catalog->api)) return NULL;
  catalog->why_empty = "no driver offers one; install your GPU's OpenCL driver, or pocl-opencl-icd for the CPU";

  cl_platform_id platforms[MAX_PLATFORMS];
  cl_uint count = 0;
  if (catalog->api.GetPlatformIDs(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS) return NULL;
  for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
    squall_status *status = add_platform(catalog, platforms[i]);
    if (status) sq_warn(warner, "skipping OpenCL platform %u: %s", i, squall_status_message(status));
    squall_status_free(status);
  }
  for (size_t i = 0; i < catalog->count; i++)
    if (!(catalog->entries[i].info.id = sq_arena_format(&catalog->arena, "opencl:%zu", i))) return sq_out_of_memory();
  return NULL;
}
