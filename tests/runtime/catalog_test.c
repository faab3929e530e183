// Describing, ranking and naming devices, on imitated machines.
#include "base/text.h"
#include "runtime/opencl/dialects.h"
#include "tests/support/devices.h"
#include "tests/support/layer.h"

#include <stdio.h>

static sq_cl_catalog catalog;
static sq_text text;

static void tear_down(void) {
  sq_arena_free(&catalog.arena);
  sq_text_free(&text);
}

TestSuite(catalog, .init = share_kernel_cache, .fini = tear_down);

// Returns the best entry.
static const sq_cl_entry *load(const char *cards) {
  tear_down();
  layer_imitate(cards);
  assert_ok(sq_cl_catalog_load(&catalog, &(sq_warner){0}));
  cr_assert(catalog.count);
  return catalog.entries;
}

// The list as the first word of each card's platform, and its PCI bus: "NVIDIA@01 rusticl@03".
static const char *ranking(const char *cards) {
  for (const sq_cl_entry *entry = load(cards); entry < catalog.entries + catalog.count; entry++)
    sq_text_format(&text, "%s%.*s@%.2s", text.size ? " " : "", (int)strcspn(entry->info.platform, " ("),
                   entry->info.platform, *entry->info.pci_address ? entry->info.pci_address + 5 : "");
  return text.data;
}

static void assert_ranking(const char *first, const char *second, const char *expected) {
  char cards[256];
  for (int swap = 0; swap < 2; swap++) {
    snprintf(cards, sizeof cards, "%s, %s", swap ? second : first, swap ? first : second);
    const char *found = ranking(cards);
    cr_assert_str_eq(found, expected, "%s gives %s", cards, found);
  }
}

Test(catalog, reads_what_each_driver_can_do) {
  const sq_cl_entry *e = load("nvidia");
  cr_assert(e->nvidia_capability == 86 && e->opencl_c == 30 && !e->has_subgroups && e->local_memory == 48 << 10);
  cr_assert(!e->amd_target && !e->smallest_subgroup && e->free_memory == e->info.memory);
  cr_assert(sq_cl_has_extension(e, "cl_khr_fp64") && !sq_cl_has_extension(e, "cl_khr_fp"));
  e = load("rocm-apu free_memory=3G");
  cr_assert(e->opencl_c == 20 && e->has_subgroups && e->free_memory == (uint64_t)3 << 30 && !e->nvidia_capability);
  cr_assert_str_eq(e->amd_target, "gfx90c");
  cr_assert_str_eq(e->info.name, "AMD Radeon Graphics (gfx90c)");
  cr_assert_str_eq(e->info.pci_address, "0000:c5:00.0");
  cr_assert_eq(load("neo subgroup=16")->smallest_subgroup, 16);
  e = load("rusticl");
  cr_assert(e->has_subgroups && e->opencl_c == 30 && !e->amd_target);
  e = load("apple");
  cr_assert(e->opencl_c == 12 && !e->has_subgroups && !*e->info.pci_address && !e->info.problem);
}

Test(catalog, discrete_outranks_integrated_whatever_each_reports) {
  assert_ranking("neo-xe", "nvidia", "NVIDIA@01 Intel@00");
  assert_ranking("neo-xe unified=0", "nvidia", "NVIDIA@01 Intel@00");
  assert_ranking("rocm-apu", "nvidia", "NVIDIA@01 AMD@c5");
  assert_ranking("rusticl-apu", "nvidia", "NVIDIA@01 rusticl@c5");
  assert_ranking("neo-xe", "rusticl-arc", "rusticl@04 Intel@00");
  assert_ranking("nvidia", "rocm", "AMD@03 NVIDIA@01");
}

Test(catalog, a_card_under_two_drivers_counts_once) {
  assert_ranking("rocm", "rusticl", "AMD@03");
  assert_ranking("neo", "rusticl-arc", "Intel@04");
  assert_ranking("neo no_address=1", "rusticl-arc", "Intel@"); // by UUID
  assert_ranking("clover", "rocm, rusticl", "AMD@03");         // by name
  assert_ranking("clover", "rusticl", "rusticl@03");
  assert_ranking("rocm opencl_c=11", "rusticl", "rusticl@03");
}

Test(catalog, like_cards_stay_two_in_the_order_of_the_bus) {
  assert_ranking("nvidia bus=2 memory=6150M", "nvidia", "NVIDIA@01 NVIDIA@02");
  assert_ranking("rocm bus=7, rusticl", "rusticl bus=7, rocm", "AMD@03 AMD@07");
  assert_ranking("rocm", "rusticl bus=7", "rusticl@07 AMD@03");
  assert_ranking("rocm", "clover, clover", "AMD@03 Clover@");
  assert_ranking("apple", "apple", "Apple@ Apple@");
}

static const squall_device_info *find(const char *id) {
  size_t index;
  assert_ok(sq_cl_catalog_find(&catalog, id, &index));
  return &catalog.entries[index].info;
}

Test(catalog, part_of_a_name_chooses_a_device) {
  load("rocm, rusticl, neo, nvidia, neo-xe");
  cr_assert_str_eq(find("rtx 3060")->id, "opencl:2");
  cr_assert_str_eq(find("RADEON")->platform, "AMD Accelerated Parallel Processing");
  cr_assert_str_eq(find("04:00.0")->id, "opencl:1");
  cr_assert_str_eq(find("cuda")->id, "opencl:2");
  cr_assert(strcmp(find("rusticl")->id, "opencl:0") == 0 && strcmp(find("rusticl")->platform, "rusticl") == 0);
  squall_device *device;
  assert_fails(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = "intel"), &device), SQUALL_INVALID_ARGUMENT,
               "2 devices; choose from opencl:1 (Intel(R) Arc(TM) A770 Graphics), opencl:3 (Intel(R) Iris(R) Xe");
  assert_fails(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = "4090"), &device), SQUALL_INVALID_ARGUMENT,
               "no device \"4090\"; choose from auto, cpu, opencl, opencl:0 (AMD Radeon RX 6800 (gfx1030)), opencl:1");
  assert_fails(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = ""), &device), SQUALL_INVALID_ARGUMENT, "no device");
}

static void remember(void *user, const char *message) { sq_text_format(user, "%s\n", message); }

Test(catalog, a_broken_driver_gives_way_to_the_cards_other_one) {
  layer_imitate("nvidia, rusticl, rocm broken=1");
  squall_device *device;
  squall_device_info info = {sizeof info};
  assert_ok(squall_device_open(SQUALL_DEVICE_OPTIONS(.warn = remember, .warn_user = &text), &device));
  squall_device_describe(device, &info);
  cr_assert(strcmp(info.id, "opencl:0") == 0 && strcmp(info.platform, "rusticl") == 0);
  cr_assert(strstr(text.data, "running opencl:0 through rusticl, since AMD"), "%s", text.data);
  squall_device_free(device);

  squall_device_list *list;
  layer_imitate("rusticl, rocm broken=1");
  assert_ok(squall_device_list_create(&list));
  cr_assert(squall_device_list_get(list, 0, &info) && !info.problem && strcmp(info.platform, "rusticl") == 0);
  squall_device_list_free(list);

  layer_imitate("rusticl broken=1, rocm broken=1");
  assert_fails(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = "6800"), &device), SQUALL_DEVICE_ERROR,
               "opencl:0 (AMD Radeon RX 6800 (gfx1030)): clCreateContext failed");
}

Test(catalog, an_unprobed_list_makes_nothing_on_a_device) {
  layer_imitate("nvidia, neo-xe");
  squall_device_list *list;
  squall_device_info info = {sizeof info};
  assert_ok(squall_device_list_create_unprobed(&list));
  cr_assert(squall_device_list_get(list, 1, &info) && info.integrated);
  cr_assert_eq(layer_take_counts().created, 0);
  squall_device_list_free(list);
}

static const char *best_dialect(const char *card) {
  const sq_cl_entry *entry = load(card);
  size_t i = 0;
  while (!sq_cl_dialect_suits(sq_cl_dialect_at(true, i), entry)) i++;
  return sq_cl_dialect_at(true, i)->name;
}

Test(catalog, each_card_is_offered_its_own_instructions) {
  static const char *const cards[][2] = {{"nvidia", "nvidia-mma"},      {"nvidia capability=75", "nvidia-mma75"},
                                         {"nvidia-gtx", "nvidia-dp4a"}, {"nvidia capability=60", "nvidia"},
                                         {"rocm", "amd-sdot4"},         {"rocm-apu", "amd"},
                                         {"neo", "intel-xmx8"},         {"neo-xe", "intel8"},
                                         {"rusticl", "subgroups"},      {"apple", "portable"}};
  for (size_t i = 0; i < SQ_COUNT(cards); i++) cr_expect_str_eq(best_dialect(cards[i][0]), cards[i][1]);
}
