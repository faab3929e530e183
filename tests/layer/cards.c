// What each imitated driver says of its card. The figures follow public clinfo dumps, rounded.
#include "tests/layer/cards.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KIB ((uint64_t)1 << 10)
#define GIB ((uint64_t)1 << 30)
#define COUNT(array) (sizeof(array) / sizeof *(array))

#define NVIDIA_DRIVER                                                                                                  \
  .platform = "NVIDIA CUDA", .vendor = "NVIDIA Corporation", .vendor_id = 0x10de, .driver = "550.163.01",              \
  .extensions = "cl_khr_fp64 cl_nv_compiler_options cl_nv_device_attribute_query cl_khr_device_uuid "                  \
                "cl_khr_pci_bus_info",                                                                                 \
  .opencl_c = 30, .largest_group = 1024, .local_memory = 48 * KIB, .alignment = 512
#define ROCM_DRIVER                                                                                                    \
  .platform = "AMD Accelerated Parallel Processing", .vendor = "Advanced Micro Devices, Inc.", .vendor_id = 0x1002,    \
  .driver = "3614.0 (HSA1.1,LC)", .extensions = "cl_khr_fp16 cl_khr_subgroups cl_amd_device_attribute_query",          \
  .opencl_c = 20, .largest_group = 256, .local_memory = 64 * KIB, .alignment = 256
#define NEO_DRIVER(more_extensions)                                                                                    \
  .platform = "Intel(R) OpenCL Graphics", .vendor = "Intel(R) Corporation", .vendor_id = 0x8086,                       \
  .driver = "24.35.30872", .opencl_c = 30, .subgroup = 8, .subgroup_feature = true, .local_memory = 64 * KIB,          \
  .alignment = 128, .largest_buffer = 4 * GIB - 8 * KIB,                                                               \
  .extensions = "cl_khr_fp16 cl_khr_subgroups cl_intel_subgroups cl_intel_subgroups_short cl_intel_subgroups_char "    \
                "cl_intel_required_subgroup_size cl_khr_integer_dot_product cl_khr_device_uuid "                       \
                "cl_khr_pci_bus_info" more_extensions
#define RUSTICL_DRIVER                                                                                                 \
  .platform = "rusticl", .driver = "25.0.7", .opencl_c = 30, .subgroup_feature = true, .largest_group = 1024,          \
  .extensions = "cl_khr_fp16 cl_khr_integer_dot_product cl_khr_device_uuid cl_khr_pci_bus_info",                       \
  .local_memory = 64 * KIB, .alignment = 128, .largest_buffer = 2 * GIB - 1

// clang-format off
static const card known_cards[] = {
    {"nvidia", NVIDIA_DRIVER, .name = "NVIDIA GeForce RTX 3060 Laptop GPU", .capability = 86, .units = 30, .bus = 1,
     .memory = 6 * GIB, .largest_buffer = 6 * GIB / 4},
    {"nvidia-gtx", NVIDIA_DRIVER, .name = "NVIDIA GeForce GTX 1660 SUPER", .capability = 75, .units = 22, .bus = 1,
     .memory = 6 * GIB, .largest_buffer = 6 * GIB / 4},
    {"rocm", ROCM_DRIVER, .name = "gfx1030", .board = "AMD Radeon RX 6800", .units = 30, .bus = 3,
     .memory = 16 * GIB, .largest_buffer = 16 * GIB / 100 * 85},
    // An APU that denies sharing the host's memory.
    {"rocm-apu", ROCM_DRIVER, .name = "gfx90c:xnack-", .board = "AMD Radeon Graphics", .units = 8, .bus = 0xc5,
     .memory = 32 * GIB, .largest_buffer = 32 * GIB / 100 * 85},
    {"neo", NEO_DRIVER(" cl_intel_subgroup_matrix_multiply_accumulate"), .name = "Intel(R) Arc(TM) A770 Graphics",
     .units = 512, .bus = 4, .memory = 15 * GIB, .largest_group = 1024},
    {"neo-xe", NEO_DRIVER(""), .name = "Intel(R) Iris(R) Xe Graphics", .units = 96, .unified = 1,
     .memory = 28 * GIB, .largest_group = 512},
    // The next three are the cards of "rocm" and "neo" again.
    {"rusticl", RUSTICL_DRIVER, .vendor = "AMD", .vendor_id = 0x1002, .units = 60, .bus = 3, .memory = 16 * GIB,
     .name = "AMD Radeon RX 6800 (radeonsi, navi21, LLVM 19.1.7, DRM 3.61)"},
    {"clover", .platform = "Clover", .vendor = "AMD", .vendor_id = 0x1002, .driver = "22.3.6", .extensions = "",
     .name = "AMD Radeon RX 6800 (navi21, LLVM 15.0.6, DRM 3.49)", .opencl_c = 11, .units = 60, .memory = 16 * GIB,
     .largest_buffer = 4 * GIB, .largest_group = 256, .local_memory = 64 * KIB, .alignment = 4096},
    {"rusticl-arc", RUSTICL_DRIVER, .vendor = "Intel", .vendor_id = 0x8086, .units = 32, .bus = 4, .unified = 1,
     .name = "Mesa Intel(R) Arc(tm) A770 Graphics (DG2)", .memory = 16 * GIB},
    {"rusticl-apu", RUSTICL_DRIVER, .vendor = "AMD", .vendor_id = 0x1002, .units = 8, .bus = 0xc5, .memory = 32 * GIB,
     .name = "AMD Radeon Graphics (radeonsi, renoir, LLVM 19.1.7, DRM 3.61)"},
    {"apple", .platform = "Apple", .vendor = "Apple", .vendor_id = 0x1027f00, .name = "Apple M2", .driver = "1.2 1.0",
     .extensions = "cl_APPLE_SetMemObjectDestructor", .opencl_c = 12, .units = 10, .unified = 1, .memory = 10 * GIB,
     .largest_buffer = 2 * GIB, .largest_group = 256, .local_memory = 32 * KIB, .alignment = 4096},
    {"adreno", .platform = "QUALCOMM Snapdragon(TM)", .vendor = "QUALCOMM", .vendor_id = 0x5143, .driver = "0800.17",
     .name = "QUALCOMM Adreno(TM) 830", .extensions = "cl_khr_fp16 cl_khr_subgroups cl_qcom_dot_product8",
     .subgroup_feature = true, .opencl_c = 30, .units = 12, .unified = 1, .memory = 6 * GIB, .largest_buffer = GIB,
     .largest_group = 1024, .local_memory = 32 * KIB, .alignment = 128},
};
// clang-format on

static bool is_word(const char *text, size_t size, const char *word) {
  return strlen(word) == size && strncmp(text, word, size) == 0;
}

// Reads "name=number" and moves past it.
static bool parse_setting(const char **text, card *c) {
  const size_t size = strcspn(*text, "=");
  uint64_t *setting = NULL;
#define X(name) setting = is_word(*text, size, #name) ? &c->name : setting;
  CARD_SETTINGS(X)
#undef X
  if (!setting || !(*text)[size]) return false;
  const char *digits = *text + size + 1;
  char *end;
  *setting = strtoull(digits, &end, 0);
  const int shift = *end == 'K' ? 10 : *end == 'M' ? 20 : *end == 'G' ? 30 : 0;
  *setting <<= shift;
  *text = end + (shift != 0);
  return end != digits;
}

int parse_cards(const char *description, card cards[MAX_CARDS]) {
  int count = 0;
  for (const char *text = description; *(text += strspn(text, ", ")); count++) {
    const size_t size = strcspn(text, ", ");
    size_t known = 0;
    while (known < COUNT(known_cards) && !is_word(text, size, known_cards[known].key)) known++;
    if (known == COUNT(known_cards) || count == MAX_CARDS) return -1;
    cards[count] = known_cards[known];
    for (text += size; *(text += strspn(text, " ")) && *text != ',';)
      if (!parse_setting(&text, &cards[count])) return -1;
    if (!cards[count].free_memory) cards[count].free_memory = cards[count].memory;
    if (!cards[count].kernel_group) cards[count].kernel_group = cards[count].largest_group;
  }
  return count;
}

#define ANSWER(type, ...) answer(&(type){__VA_ARGS__}, sizeof(type), room, result, size)
#define ANSWER_LIST(type, count, ...) answer((type[]){__VA_ARGS__}, (count) * sizeof(type), room, result, size)
#define ANSWER_TEXT(text) answer(text, strlen(text) + 1, room, result, size)

// Queries that the headers lack.
enum { PCI_BUS_ID_NV = 0x4008, PCI_SLOT_ID_NV = 0x4009, PCI_DOMAIN_ID_NV = 0x400A };

// The queries that came with OpenCL 3.0 or with an extension, which other drivers refuse.
static cl_int describe_extras(const card *c, cl_device_info query, size_t room, void *result, size_t *size) {
  const cl_uint bus = (cl_uint)c->bus, slot = bus ? 0 : 2;
  const bool nvidia = strstr(c->extensions, "cl_nv_device_attribute_query"), has_address = !c->no_address;
  const bool amd = strstr(c->extensions, "cl_amd_device_attribute_query");
  if (c->opencl_c == 30 && query == CL_DEVICE_OPENCL_C_ALL_VERSIONS)
    return ANSWER_LIST(cl_name_version, 2, {CL_MAKE_VERSION(3, 0, 0), "OpenCL C"},
                       {CL_MAKE_VERSION(1, 2, 0), "OpenCL C"});
  if (c->opencl_c == 30 && query == CL_DEVICE_OPENCL_C_FEATURES)
    return ANSWER_LIST(cl_name_version, 1 + c->subgroup_feature, {0, "__opencl_c_int64"}, {0, "__opencl_c_subgroups"});
  if (strstr(c->extensions, "cl_khr_device_uuid") && query == CL_DEVICE_UUID_KHR)
    return ANSWER_LIST(cl_uchar, CL_UUID_SIZE_KHR, [0] = 1, [CL_UUID_SIZE_KHR - 1] = (cl_uchar)bus);
  if (strstr(c->extensions, "cl_khr_pci_bus_info") && has_address && query == CL_DEVICE_PCI_BUS_INFO_KHR)
    return ANSWER(cl_device_pci_bus_info_khr, 0, bus, slot, 0);
  if (c->subgroup && query == CL_DEVICE_SUB_GROUP_SIZES_INTEL) return ANSWER_LIST(size_t, 2, c->subgroup, 32);

  if (nvidia && query == CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) return ANSWER(cl_uint, (cl_uint)c->capability / 10);
  if (nvidia && query == CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV) return ANSWER(cl_uint, (cl_uint)c->capability % 10);
  if (nvidia && query == CL_DEVICE_WARP_SIZE_NV) return ANSWER(cl_uint, 32);
  if (nvidia && has_address && query == PCI_BUS_ID_NV) return ANSWER(cl_uint, bus);
  if (nvidia && has_address && query == PCI_SLOT_ID_NV) return ANSWER(cl_uint, slot << 3);
  if (nvidia && has_address && query == PCI_DOMAIN_ID_NV) return ANSWER(cl_uint, 0);

  if (amd && query == CL_DEVICE_BOARD_NAME_AMD) return ANSWER_TEXT(c->board);
  if (amd && query == CL_DEVICE_WAVEFRONT_WIDTH_AMD) return ANSWER(cl_uint, strncmp(c->name, "gfx1", 4) ? 64 : 32);
  if (amd && query == CL_DEVICE_GLOBAL_FREE_MEMORY_AMD)
    return ANSWER_LIST(size_t, 2, c->free_memory / KIB, c->free_memory / KIB);
  if (amd && has_address && query == CL_DEVICE_TOPOLOGY_AMD)
    return ANSWER(cl_device_topology_amd, .pcie = {CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD, {0}, (cl_char)bus, (cl_char)slot});
  return CL_INVALID_VALUE;
}

cl_int describe_card(const card *c, cl_device_id stand_in, cl_device_info query, size_t room, void *result,
                     size_t *size) {
  const int version = (int)c->opencl_c, language = version == 30 ? 12 : version; // as 3.0 drivers spell it
  char text[64];
  switch (query) {
  case CL_DEVICE_TYPE: return ANSWER(cl_device_type, CL_DEVICE_TYPE_GPU);
  case CL_DEVICE_NAME: return ANSWER_TEXT(c->name);
  case CL_DEVICE_VENDOR: return ANSWER_TEXT(c->vendor);
  case CL_DEVICE_VENDOR_ID: return ANSWER(cl_uint, c->vendor_id);
  case CL_DRIVER_VERSION: return ANSWER_TEXT(c->driver);
  case CL_DEVICE_EXTENSIONS: return ANSWER_TEXT(c->extensions);
  case CL_DEVICE_VERSION: snprintf(text, sizeof text, "OpenCL %d.%d ", version / 10, version % 10); break;
  case CL_DEVICE_OPENCL_C_VERSION: snprintf(text, sizeof text, "OpenCL C %d.%d ", language / 10, language % 10); break;
  case CL_DEVICE_GLOBAL_MEM_SIZE: return ANSWER(cl_ulong, c->memory);
  case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return ANSWER(cl_ulong, c->largest_buffer);
  case CL_DEVICE_LOCAL_MEM_SIZE: return ANSWER(cl_ulong, c->local_memory);
  case CL_DEVICE_LOCAL_MEM_TYPE: return ANSWER(cl_device_local_mem_type, CL_LOCAL);
  case CL_DEVICE_MEM_BASE_ADDR_ALIGN: return ANSWER(cl_uint, (cl_uint)c->alignment * 8);
  case CL_DEVICE_MAX_WORK_GROUP_SIZE: return ANSWER(size_t, c->largest_group);
  case CL_DEVICE_MAX_WORK_ITEM_SIZES: return ANSWER_LIST(size_t, 3, c->largest_group, c->largest_group, 64);
  case CL_DEVICE_MAX_COMPUTE_UNITS: return ANSWER(cl_uint, (cl_uint)c->units);
  case CL_DEVICE_HOST_UNIFIED_MEMORY: return ANSWER(cl_bool, c->unified != 0);
  default:
    return query < CL_DEVICE_NUMERIC_VERSION ? real.clGetDeviceInfo(stand_in, query, room, result, size)
                                             : describe_extras(c, query, room, result, size);
  }
  return ANSWER_TEXT(text);
}
