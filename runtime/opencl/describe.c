// Asking a driver about one device. Only the queries of OpenCL 1.2 must succeed.
#include "runtime/opencl/opencl.h"

#include <CL/cl_ext.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum { MAX_TEXT = 1024, MAX_ITEMS = 64 };

// Queries that the headers lack, or hide from OpenCL 1.2.
enum {
  DEVICE_OPENCL_C_ALL_VERSIONS = 0x1066,
  DEVICE_OPENCL_C_FEATURES = 0x106F,
  DEVICE_PCI_BUS_ID_NV = 0x4008,
  DEVICE_PCI_SLOT_ID_NV = 0x4009, // 8 * device + function
  DEVICE_PCI_DOMAIN_ID_NV = 0x400A,
};
typedef struct {
  cl_uint version; // 10 bits of major, 10 of minor, 12 of patch
  char name[64];
} named_version;

enum { VENDOR_AMD = 0x1002, VENDOR_INTEL = 0x8086 };

// AMD's drivers often deny that an APU shares the host's memory, but they name its chip: ROCm as a target, and Mesa
// as a target or a code name.
static const char *const amd_apus[] = {"gfx801",  "gfx810",    "gfx902",      "gfx909",  "gfx90c",  "gfx1013",
                                       "gfx1033", "gfx1035",   "gfx1036",     "gfx1037", "gfx1103", "gfx115",
                                       "kaveri",  "kabini",    "carrizo",     "stoney",  "raven",   "renoir",
                                       "vangogh", "rembrandt", "yellow_carp", "raphael", "phoenix"};

// Turing's small chips have its compute capability and no tensor cores. No query tells them apart.
#define SMALL_TURING "*@(GTX 16|MX[45]50| T[456][05]0| T[12][02]00)*"

// An optional query. Returns the bytes of the answer: 0 if there is none.
static size_t ask(const sq_cl_api *api, cl_device_id id, cl_device_info what, void *answer, size_t room) {
  size_t size = 0;
  return api->GetDeviceInfo(id, what, room, answer, &size) == CL_SUCCESS && size <= room ? size : 0;
}
#define ASK(what, answer) ask(&catalog->api, entry->id, what, &(answer), sizeof(answer))
#define QUERY(what, answer)                                                                                            \
  SQ_TRY(SQ_CL(&catalog->api, GetDeviceInfo, entry->id, what, sizeof(answer), &(answer), NULL))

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

bool sq_cl_has_extension(const sq_cl_entry *entry, const char *name) {
  const size_t size = strlen(name);
  for (const char *at = entry->extensions; (at = strstr(at, name)); at += size)
    if ((at == entry->extensions || at[-1] == ' ') && (at[size] == ' ' || !at[size])) return true;
  return false;
}

static squall_status *read_extensions(sq_cl_catalog *catalog, sq_cl_entry *entry) {
  size_t size = 0;
  if (catalog->api.GetDeviceInfo(entry->id, CL_DEVICE_EXTENSIONS, 0, NULL, &size) != CL_SUCCESS) return NULL;
  char *extensions = SQ_NEW(&catalog->arena, char, size + 1);
  if (!extensions) return sq_out_of_memory();
  if (ask(&catalog->api, entry->id, CL_DEVICE_EXTENSIONS, extensions, size)) entry->extensions = extensions;
  return NULL;
}

// Drivers of OpenCL 3.0 say 1.2 in the version's text, and tell the truth in a list.
static void describe_language(const sq_cl_catalog *catalog, sq_cl_entry *entry) {
  char text[MAX_TEXT] = "";
  named_version items[MAX_ITEMS];
  ASK(CL_DEVICE_OPENCL_C_VERSION, text);
  entry->opencl_c = strncmp(text, "OpenCL C 3", 10) == 0 ? 30 : strncmp(text, "OpenCL C 2", 10) == 0 ? 20 : 12;
  for (size_t i = ASK(DEVICE_OPENCL_C_ALL_VERSIONS, items) / sizeof *items; i-- > 0;) {
    const int version = 10 * (int)(items[i].version >> 22);
    if (version > entry->opencl_c && version <= 30) entry->opencl_c = version;
  }
  entry->has_subgroups =
      sq_cl_has_extension(entry, "cl_khr_subgroups") || sq_cl_has_extension(entry, "cl_intel_subgroups");
  for (size_t i = ASK(DEVICE_OPENCL_C_FEATURES, items) / sizeof *items; i-- > 0;)
    entry->has_subgroups |= strncmp(items[i].name, "__opencl_c_subgroups", sizeof items[i].name) == 0;
}

static void set_address(sq_cl_entry *entry, cl_uint domain, cl_uint bus, cl_uint device, cl_uint function) {
  snprintf(entry->info.pci_address, sizeof entry->info.pci_address, "%04x:%02x:%02x.%x", domain, bus & 0xff,
           device & 0x1f, function & 7);
}

static void describe_identity(const sq_cl_catalog *catalog, sq_cl_entry *entry) {
  cl_device_pci_bus_info_khr pci;
  if (sq_cl_has_extension(entry, "cl_khr_pci_bus_info") && ASK(CL_DEVICE_PCI_BUS_INFO_KHR, pci))
    set_address(entry, pci.pci_domain, pci.pci_bus, pci.pci_device, pci.pci_function);
  if (sq_cl_has_extension(entry, "cl_khr_device_uuid")) ASK(CL_DEVICE_UUID_KHR, entry->uuid);
}

static void describe_nvidia(const sq_cl_catalog *catalog, sq_cl_entry *entry) {
  cl_uint major, minor, domain = 0, bus, slot;
  cl_bool integrated;
  if (ASK(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, major) && ASK(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, minor))
    entry->nvidia_capability = (int)(major * 10 + minor);
  entry->lacks_tensor_cores =
      entry->nvidia_capability == 75 && fnmatch(SMALL_TURING, entry->info.name, FNM_EXTMATCH) == 0;
  if (ASK(CL_DEVICE_INTEGRATED_MEMORY_NV, integrated)) entry->info.integrated = integrated;
  ASK(DEVICE_PCI_DOMAIN_ID_NV, domain);
  if (ASK(DEVICE_PCI_BUS_ID_NV, bus) && ASK(DEVICE_PCI_SLOT_ID_NV, slot))
    set_address(entry, domain, bus, slot >> 3, slot);
}

// ROCm names a device after its target, such as "gfx90a:sramecc+:xnack-". Its owner knows it by the board's name.
static squall_status *describe_rocm(sq_cl_catalog *catalog, sq_cl_entry *entry) {
  cl_device_topology_amd topology;
  if (ASK(CL_DEVICE_TOPOLOGY_AMD, topology) && topology.raw.type == CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD)
    set_address(entry, 0, (uint8_t)topology.pcie.bus, (uint8_t)topology.pcie.device, (uint8_t)topology.pcie.function);
  size_t free_kib[MAX_ITEMS]; // in all, and then in the largest block
  if (ASK(CL_DEVICE_GLOBAL_FREE_MEMORY_AMD, free_kib) && free_kib[0] && free_kib[0] < entry->info.memory >> 10)
    entry->free_memory = (uint64_t)free_kib[0] << 10;

  const char *chip = sq_arena_copy(&catalog->arena, entry->info.name, strcspn(entry->info.name, ":+")), *board;
  if (!chip) return sq_out_of_memory();
  if (strncmp(chip, "gfx", 3) == 0) entry->amd_target = chip;
  char text[MAX_TEXT] = "";
  ASK(CL_DEVICE_BOARD_NAME_AMD, text);
  SQ_TRY(keep_text(&catalog->arena, text, &board));
  const char *name = *board ? sq_arena_format(&catalog->arena, "%s (%s)", board, chip) : entry->info.name;
  if (!name) return sq_out_of_memory();
  entry->info.name = name;
  return NULL;
}

static void describe_intel(const sq_cl_catalog *catalog, sq_cl_entry *entry) {
  size_t sizes[MAX_ITEMS];
  for (size_t i = ASK(CL_DEVICE_SUB_GROUP_SIZES_INTEL, sizes) / sizeof *sizes; i-- > 0;)
    if (!entry->smallest_subgroup || (int)sizes[i] < entry->smallest_subgroup) entry->smallest_subgroup = (int)sizes[i];
}

static bool is_integrated(const sq_cl_entry *entry) {
  if (entry->info.kind != SQUALL_DEVICE_GPU) return false;
  for (size_t i = 0; entry->vendor_id == VENDOR_AMD && i < SQ_COUNT(amd_apus); i++)
    if (strcasestr(entry->info.name, amd_apus[i])) return true;
  // Intel's integrated GPUs have one address, and Mesa may say of an Arc card that it shares the host's memory.
  if (entry->vendor_id == VENDOR_INTEL && *entry->info.pci_address) {
    if (strcmp(entry->info.pci_address, "0000:00:02.0") == 0) return true;
    if (strncmp(entry->info.name, "Mesa", 4) == 0) return false;
  }
  return entry->shares_host_memory || entry->info.integrated;
}

static squall_status *describe_basics(sq_cl_catalog *catalog, sq_cl_entry *entry) {
  cl_device_type type;
  cl_bool available, compiles, little_endian, unified;
  cl_uint units;
  const char *version;
  SQ_TRY(platform_text(catalog, entry->platform, CL_PLATFORM_VERSION, &entry->platform_version));
  SQ_TRY(platform_text(catalog, entry->platform, CL_PLATFORM_NAME, &entry->info.platform));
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
  ASK(CL_DEVICE_LOCAL_MEM_SIZE, entry->local_memory);
  ASK(CL_DEVICE_VENDOR_ID, entry->vendor_id);

  // A simulator claims every type, and is no GPU to choose unasked.
  const bool cpu = type & CL_DEVICE_TYPE_CPU, gpu = type & CL_DEVICE_TYPE_GPU;
  entry->info.kind = cpu == gpu ? SQUALL_DEVICE_OTHER : gpu ? SQUALL_DEVICE_GPU : SQUALL_DEVICE_CPU;
  entry->info.compute_units = (int32_t)units;
  entry->shares_host_memory = unified;
  entry->free_memory = entry->info.memory;
  if (strncmp(version, "OpenCL 1.0", 10) == 0 || strncmp(version, "OpenCL 1.1", 10) == 0)
    entry->info.problem = "its driver is older than OpenCL 1.2";
  if (!little_endian) entry->info.problem = "it is big-endian";
  if (!compiles) entry->info.problem = "its driver has no compiler";
  if (!available) entry->info.problem = "its driver says that it is not available";
  return NULL;
}

squall_status *sq_cl_describe(sq_cl_catalog *catalog, sq_cl_entry *entry) {
  entry->info =
      (squall_device_info){.name = "unknown", .platform = "unknown", .driver = "unknown", .kind = SQUALL_DEVICE_OTHER};
  entry->extensions = "";
  SQ_TRY(describe_basics(catalog, entry));
  SQ_TRY(read_extensions(catalog, entry));
  describe_language(catalog, entry);
  if (sq_cl_has_extension(entry, "cl_nv_device_attribute_query")) describe_nvidia(catalog, entry);
  if (sq_cl_has_extension(entry, "cl_amd_device_attribute_query")) SQ_TRY(describe_rocm(catalog, entry));
  if (sq_cl_has_extension(entry, "cl_intel_required_subgroup_size")) describe_intel(catalog, entry);
  describe_identity(catalog, entry); // last, since AMD's own query has no PCI domain
  entry->info.integrated = is_integrated(entry);
  return NULL;
}
