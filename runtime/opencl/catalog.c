// Finding and ranking OpenCL devices. A platform or device that fails a query never hides the others.
#include "runtime/opencl/opencl.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_PLATFORMS = 32, MAX_DEVICES = 64 };

// The platforms that a card's own driver outranks, worst first.
static const char *const lesser_platforms[] = {"Clover", "OpenCLOn12", "clvk", "Portable Computing Language",
                                               "rusticl"};

static squall_status *add_device(sq_cl_catalog *catalog, sq_cl_entry entry) {
  for (size_t i = 0; i < catalog->entry_count; i++)
    if (catalog->entries[i].id == entry.id) return NULL; // two ICD files name one driver
  squall_status *problem = sq_cl_describe(catalog, &entry);
  if (problem) {
    entry.info.problem = sq_arena_format(&catalog->arena, "%s", squall_status_message(problem));
    squall_status_free(problem);
    if (!entry.info.problem) return sq_out_of_memory();
  }
  sq_cl_entry *entries = sq_arena_grow(&catalog->arena, catalog->entries, catalog->entry_count, sizeof entry);
  if (!entries) return sq_out_of_memory();
  entries[catalog->entry_count++] = entry;
  catalog->entries = entries;
  return NULL;
}

static squall_status *add_platform(sq_cl_catalog *catalog, cl_platform_id platform) {
  cl_device_id ids[MAX_DEVICES];
  cl_uint count = 0;
  const cl_int error = catalog->api.GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count);
  if (error == CL_DEVICE_NOT_FOUND) return NULL;
  SQ_TRY(sq_cl_status("clGetDeviceIDs", error));
  for (cl_uint i = 0; i < count && i < MAX_DEVICES; i++)
    SQ_TRY(add_device(catalog, (sq_cl_entry){.platform = platform, .id = ids[i]}));
  return NULL;
}

// Orders end with what devices say of themselves, so that they do not depend on the order of the loader.
static bool comes_first(const sq_cl_entry *a, const sq_cl_entry *b) {
  int order = strcmp(a->info.pci_address, b->info.pci_address);
  if (!order) order = strcmp(b->info.platform, a->info.platform); // PoCL before Intel's runtime
  if (!order) order = strcmp(a->info.name, b->info.name);
  if (!order) order = strverscmp(b->info.driver, a->info.driver);
  if (!order) order = memcmp(a->uuid, b->uuid, sizeof a->uuid);
  return order < 0;
}

static size_t driver_rank(const sq_cl_entry *entry) {
  size_t rank = 0;
  while (rank < SQ_COUNT(lesser_platforms) && strcmp(entry->info.platform, lesser_platforms[rank]) != 0) rank++;
  return entry->info.problem ? 0 : 1 + rank;
}

static bool is_better_driver(const sq_cl_entry *a, const sq_cl_entry *b) {
  return driver_rank(a) != driver_rank(b) ? driver_rank(a) > driver_rank(b) : comes_first(a, b);
}

static int tier(const sq_cl_entry *entry) {
  if (entry->info.problem) return 0;
  if (entry->info.kind == SQUALL_DEVICE_GPU) return entry->info.integrated ? 3 : 4;
  return entry->info.kind == SQUALL_DEVICE_OTHER ? 2 : 1;
}

static bool is_better_card(const sq_cl_entry *a, const sq_cl_entry *b) {
  if (tier(a) != tier(b)) return tier(a) > tier(b);
  // Like cards differ by a little reserved memory, which a display can change.
  const uint64_t half_gib = (uint64_t)1 << 29;
  const uint64_t a_gib = (a->info.memory + half_gib) >> 30, b_gib = (b->info.memory + half_gib) >> 30;
  if (a->info.kind == SQUALL_DEVICE_GPU && a_gib != b_gib) return a_gib > b_gib;
  if (a->info.compute_units != b->info.compute_units) return a->info.compute_units > b->info.compute_units;
  return comes_first(a, b);
}

// Stable, for like cards that only their driver's order tells apart.
static void sort(sq_cl_entry *entries, size_t count, bool (*is_better)(const sq_cl_entry *, const sq_cl_entry *)) {
  for (size_t i = 1; i < count; i++) {
    const sq_cl_entry entry = entries[i];
    size_t place = i;
    for (; place > 0 && is_better(&entry, &entries[place - 1]); place--) entries[place] = entries[place - 1];
    entries[place] = entry;
  }
}

static bool has_uuid(const sq_cl_entry *entry) {
  return memcmp(entry->uuid, (uint8_t[sizeof entry->uuid]){0}, sizeof entry->uuid) != 0;
}

// A name without what a driver adds: "Mesa ", or a remark in brackets.
static sq_span board_name(const char *name) {
  if (strncmp(name, "Mesa ", 5) == 0) name += 5;
  size_t size = 0;
  while (name[size] && !(name[size] == ' ' && (name[size + 1] == '(' || name[size + 1] == '['))) size++;
  return (sq_span){name, size};
}

static bool same_hardware(const sq_cl_entry *a, const sq_cl_entry *b) {
  if (a->info.kind != SQUALL_DEVICE_GPU || b->info.kind != SQUALL_DEVICE_GPU) return false;
  if (has_uuid(a) && memcmp(a->uuid, b->uuid, sizeof a->uuid) == 0) return true;
  if (*a->info.pci_address && *b->info.pci_address) return strcmp(a->info.pci_address, b->info.pci_address) == 0;
  if (has_uuid(a) && has_uuid(b)) return false;
  // Clover and early rusticl give neither.
  const sq_span first = board_name(a->info.name), second = board_name(b->info.name);
  return first.size == second.size && strncasecmp(first.data, second.data, first.size) == 0;
}

// The last of a card's drivers if `entry` is one more of them, or else NULL. Two devices of one platform are never the
// same, be they like cards or parts of one.
static sq_cl_entry *last_driver(sq_cl_entry *entries, size_t card, const sq_cl_entry *entry) {
  sq_cl_entry *driver = &entries[card];
  if (!same_hardware(driver, entry)) return NULL;
  for (; driver->platform != entry->platform; driver = &entries[driver->fallback])
    if (!driver->fallback) return driver;
  return NULL;
}

// Puts the cards first, in their order, and chains each one's other drivers from the end of the entries.
static squall_status *arrange(sq_cl_catalog *catalog) {
  sq_cl_entry *found = catalog->entries, *entries = SQ_NEW(&catalog->arena, sq_cl_entry, catalog->entry_count + 1);
  if (!entries) return sq_out_of_memory();
  sort(found, catalog->entry_count, is_better_driver);
  for (size_t i = 0, spare = catalog->entry_count; i < catalog->entry_count; i++) {
    sq_cl_entry *last = NULL;
    for (size_t card = 0; card < catalog->count && !last; card++) last = last_driver(entries, card, &found[i]);
    if (last) last->fallback = --spare;
    entries[last ? spare : catalog->count++] = found[i];
  }
  catalog->entries = entries;
  sort(entries, catalog->count, is_better_card);
  for (size_t card = 0; card < catalog->count; card++) {
    const char *id = entries[card].info.id = sq_arena_format(&catalog->arena, "opencl:%zu", card);
    if (!id) return sq_out_of_memory();
    for (size_t i = entries[card].fallback; i; i = entries[i].fallback) entries[i].info.id = id;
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
  return arrange(catalog);
}

// The ways that an id can name an entry, closest first. Only a platform's name reaches a card's other drivers.
typedef enum { BY_ID, BY_WHOLE_NAME, BY_PART_OF_NAME, BY_ADDRESS, BY_PLATFORM, NAMING_COUNT } naming;

static bool names(const sq_cl_catalog *catalog, size_t index, const char *id, naming how) {
  const squall_device_info *info = &catalog->entries[index].info;
  if (!*id || (index >= catalog->count && how != BY_PLATFORM)) return false;
  const sq_span board = board_name(info->name);
  switch (how) {
  case BY_ID: return strcmp(info->id, id) == 0;
  case BY_WHOLE_NAME: return strlen(id) == board.size && strncasecmp(board.data, id, board.size) == 0;
  case BY_PART_OF_NAME: return strcasestr(info->name, id);
  case BY_ADDRESS: return strchr(id, ':') && strcasestr(info->pci_address, id);
  default: return strcasestr(info->platform, id);
  }
}

static void list_choice(sq_text *choices, const squall_device_info *info) {
  sq_text_format(choices, "%s%s (%s)", choices->size ? ", " : "", info->id, info->name);
}

squall_status *sq_cl_catalog_find(const sq_cl_catalog *catalog, const char *id, size_t *index) {
  sq_text choices = {0};
  size_t matches = 0;
  for (naming how = BY_ID; how < NAMING_COUNT && !matches; how++)
    for (size_t i = 0; i < catalog->entry_count; i++) {
      if (!names(catalog, i, id, how)) continue;
      list_choice(&choices, &catalog->entries[i].info);
      *index = i;
      matches++;
    }
  if (!matches) sq_text_format(&choices, "auto, cpu%s", catalog->count ? ", opencl" : "");
  for (size_t i = 0; !matches && i < catalog->count; i++) list_choice(&choices, &catalog->entries[i].info);

  squall_status *status = sq_text_status(&choices);
  if (!status && matches > 1)
    status = sq_fail(SQUALL_INVALID_ARGUMENT, "\"%s\" names %zu devices; choose from %s", id, matches, choices.data);
  if (!status && !matches && strncmp(id, "opencl:", strlen("opencl:")) == 0)
    status = sq_fail(SQUALL_NOT_FOUND, "there is no device %s; choose from %s", id, choices.data);
  if (!status && !matches)
    status = sq_fail(SQUALL_INVALID_ARGUMENT, "there is no device \"%s\"; choose from %s", id, choices.data);
  sq_text_free(&choices);
  return status;
}
