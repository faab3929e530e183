// Compares the display controllers on the PCI bus with the GPUs that OpenCL offers, and finds out what the others lack.
#include "cli/drivers.h"

#include "base/file.h"
#include "cli/console.h"
#include "cli/hub/folders.h"

#include <dlfcn.h>
#include <grp.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DISPLAY_CLASS = 0x03 }; // the top byte of a PCI class code

typedef struct {
  unsigned long pci_vendor;
  const char *name, *brand;   // either marks an OpenCL device as this maker's
  const char *kernel_package; // what a card without a kernel driver needs
  const char *library;        // part of the name of the maker's own OpenCL driver
  const char *node;           // a device file that this driver opens
  const char *package, *mesa_package;
  const char *mesa_driver; // its name in RUSTICL_ENABLE; NULL for a driver that needs no render node either
} gpu_maker;

static const gpu_maker makers[] = {
    {0x10de, "NVIDIA", "GeForce", "nvidia-driver (from non-free)", "nvidia", "/dev/nvidiactl",
     "nvidia-opencl-icd (from non-free)"},
    {0x1002, "AMD", "Radeon", "firmware-amd-graphics", "amdocl", "/dev/kfd", "rocm-opencl-icd",
     "mesa-opencl-icd 23.1 or later", "radeonsi"},
    {0x8086, "Intel", "Iris", "firmware-misc-nonfree and a recent kernel", "igdrcl", NULL, "intel-opencl-icd",
     "mesa-opencl-icd", "iris"},
};

static const char *const pci_id_files[] = {"/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids",
                                           "/usr/share/pci.ids"};

typedef struct {
  const char *address, *folder; // "0000:01:00.0", and its folder in sysfs
  const gpu_maker *maker;
  bool offered;
} pci_gpu;

typedef struct {
  pci_gpu *items;
  size_t count;
} pci_gpus;

sq_device_infos sq_describe_devices(sq_arena *arena, const squall_device_list *list) {
  sq_device_infos infos = {0};
  for (squall_device_info info = {.struct_size = sizeof info}; squall_device_list_get(list, infos.count, &info);)
    SQ_APPEND(arena, &infos, info);
  return infos;
}

// Empty if the file cannot be read.
static const char *read_text(sq_arena *arena, const char *folder, const char *name) {
  sq_text text = {0};
  squall_status_free(sq_file_read(SQ_FORMAT(arena, "%s%s", folder, name), &text));
  const char *kept = text.data ? SQ_COPY(arena, text.data, text.size) : "";
  sq_text_free(&text);
  return kept;
}

static unsigned long read_hexadecimal(sq_arena *arena, const char *folder, const char *name) {
  return strtoul(read_text(arena, folder, name), NULL, 16);
}

static pci_gpus find_gpus(sq_arena *arena, const char *root) {
  const char *bus = SQ_FORMAT(arena, "%s/sys/bus/pci/devices", root);
  const sq_words addresses = sq_folder_names(arena, bus);
  pci_gpus gpus = {0};
  for (size_t i = 0; i < addresses.count; i++) {
    const char *folder = SQ_FORMAT(arena, "%s/%s", bus, addresses.items[i]);
    if (read_hexadecimal(arena, folder, "/class") >> 16 != DISPLAY_CLASS) continue;
    const unsigned long vendor = read_hexadecimal(arena, folder, "/vendor");
    for (const gpu_maker *maker = makers; maker < makers + SQ_COUNT(makers); maker++)
      if (maker->pci_vendor == vendor) SQ_APPEND(arena, &gpus, ((pci_gpu){addresses.items[i], folder, maker}));
  }
  return gpus;
}

static pci_gpu *gpu_at(pci_gpus gpus, const char *address) {
  for (size_t i = 0; i < gpus.count; i++)
    if (strcmp(gpus.items[i].address, address) == 0) return &gpus.items[i];
  return NULL;
}

static bool is_made_by(const squall_device_info *device, const gpu_maker *maker) {
  return strcasestr(device->name, maker->name) || strcasestr(device->name, maker->brand) ||
         strcasestr(device->platform, maker->name);
}

// A device that gives no address on this bus stands for one GPU of its maker.
static void mark_offered(pci_gpus gpus, sq_device_infos devices) {
  const squall_device_info *end = devices.items + devices.count;
  for (const squall_device_info *device = devices.items; device < end; device++) {
    pci_gpu *gpu = gpu_at(gpus, device->pci_address);
    if (gpu && !device->problem) gpu->offered = true;
  }
  for (const squall_device_info *device = devices.items; device < end; device++) {
    if (device->kind != SQUALL_DEVICE_GPU || device->problem || gpu_at(gpus, device->pci_address)) continue;
    size_t i = 0;
    while (i < gpus.count && (gpus.items[i].offered || !is_made_by(device, gpus.items[i].maker))) i++;
    if (i < gpus.count) gpus.items[i].offered = true;
  }
}

// In pci.ids a vendor's line is "10de  NAME", and those of its devices follow as "\t2520  NAME".
static const char *name_gpu(sq_arena *arena, const char *root, const pci_gpu *gpu) {
  const unsigned long vendor = gpu->maker->pci_vendor, device = read_hexadecimal(arena, gpu->folder, "/device");
  const char *wanted = SQ_FORMAT(arena, "\n\t%04lx  ", device);
  for (size_t i = 0; i < SQ_COUNT(pci_id_files); i++) {
    const char *line = strstr(read_text(arena, root, pci_id_files[i]), SQ_FORMAT(arena, "\n%04lx  ", vendor));
    while (line && (line = strchr(line + 1, '\n')) && (line[1] == '\t' || line[1] == '#')) {
      if (strncmp(line, wanted, strlen(wanted)) != 0) continue;
      const char *name = line + strlen(wanted);
      return SQ_FORMAT(arena, "%s %.*s", gpu->maker->name, (int)strcspn(name, "\n"), name);
    }
  }
  return SQ_FORMAT(arena, "%s GPU [%04lx:%04lx]", gpu->maker->name, vendor, device);
}

// The contents of every ICD file: the libraries that the loader tries.
static const char *registered_drivers(sq_arena *arena, const char *root) {
  const char *chosen = getenv("OCL_ICD_VENDORS");
  const char *folder = SQ_FORMAT(arena, "%s%s/", root, chosen && *chosen ? chosen : "/etc/OpenCL/vendors");
  const sq_words files = sq_folder_names(arena, folder);
  sq_words libraries = {0};
  for (size_t i = 0; i < files.count; i++) {
    const char *suffix = strrchr(files.items[i], '.');
    if (suffix && strcmp(suffix, ".icd") == 0) SQ_APPEND(arena, &libraries, read_text(arena, folder, files.items[i]));
  }
  if (chosen && !files.count) SQ_APPEND(arena, &libraries, chosen); // it can name one driver
  return sq_join(arena, libraries, "\n");
}

// Each function from here gives a remedy, or NULL if the fault is not the one that it looks for.
static const char *kernel_remedy(sq_arena *arena, const pci_gpu *gpu) {
  char link[PATH_MAX] = "";
  if (readlink(SQ_FORMAT(arena, "%s/driver", gpu->folder), link, sizeof link - 1) < 0)
    return SQ_FORMAT(arena, "no kernel driver has taken it; on Debian, install %s, and reboot",
                     gpu->maker->kernel_package);
  const char *driver = basename(link);
  if (strcmp(driver, "vfio-pci") == 0 || strcmp(driver, "pci-stub") == 0)
    return SQ_FORMAT(arena, "%s holds it for virtual machines", driver);
  if (strcmp(driver, "nouveau") != 0) return NULL;
  return "nouveau drives it; on Debian, install nvidia-driver and nvidia-opencl-icd (from non-free), and reboot";
}

static const char *node_remedy(sq_arena *arena, const sq_machine *machine, const char *node) {
  struct stat facts;
  const char *path = SQ_FORMAT(arena, "%s%s", machine->root, node);
  if (stat(path, &facts) != 0) return SQ_FORMAT(arena, "%s is missing; a container needs it passed in", node);
  if (machine->access(path, R_OK | W_OK) == 0) return NULL;
  const struct group *group = getgrgid(facts.st_gid);
  return SQ_FORMAT(arena, "you may not open %s; run `sudo usermod -aG %s $USER`, and log in again", node,
                   group && facts.st_gid != 0 ? group->gr_name : "render,video");
}

static const char *permission_remedy(sq_arena *arena, const sq_machine *machine, const pci_gpu *gpu, bool own_driver) {
  const sq_words nodes = sq_folder_names(arena, SQ_FORMAT(arena, "%s/drm", gpu->folder));
  const char *remedy = NULL;
  for (size_t i = 0; gpu->maker->mesa_driver && i < nodes.count && !remedy; i++)
    if (strncmp(nodes.items[i], "renderD", strlen("renderD")) == 0)
      remedy = node_remedy(arena, machine, SQ_FORMAT(arena, "/dev/dri/%s", nodes.items[i]));
  return !remedy && own_driver && gpu->maker->node ? node_remedy(arena, machine, gpu->maker->node) : remedy;
}

static const char *software_remedy(sq_arena *arena, const sq_machine *machine, const gpu_maker *maker,
                                   const char *drivers) {
  const bool own = strstr(drivers, maker->library), mesa = maker->mesa_driver && strcasestr(drivers, "rusticl");
  const char *enabled = getenv("RUSTICL_ENABLE");
  if ((own || mesa) && !machine->has_loader) return "libOpenCL.so.1 is missing; on Debian, install ocl-icd-libopencl1";
  if (mesa && !(enabled && strstr(enabled, maker->mesa_driver)))
    return SQ_FORMAT(arena, "set RUSTICL_ENABLE=%s for Mesa's driver%s%s", maker->mesa_driver,
                     own ? "" : "; or on Debian, install ", own ? "" : maker->package);
  if (own) return NULL;
  if (mesa || !maker->mesa_driver) return SQ_FORMAT(arena, "on Debian, install %s", maker->package);
  return SQ_FORMAT(arena, "on Debian, install %s, or %s with RUSTICL_ENABLE=%s", maker->package, maker->mesa_package,
                   maker->mesa_driver);
}

static const char *remedy_for(sq_arena *arena, const sq_machine *machine, const pci_gpu *gpu) {
  const char *kernel = kernel_remedy(arena, gpu);
  if (kernel) return kernel;
  const char *drivers = registered_drivers(arena, machine->root);
  const char *software = software_remedy(arena, machine, gpu->maker, drivers);
  const char *permission = permission_remedy(arena, machine, gpu, strstr(drivers, gpu->maker->library));
  if (software && permission) return SQ_FORMAT(arena, "%s; also, %s", software, permission);
  if (software || permission) return software ? software : permission;
  return "its driver is installed; it may not support this card, or may need a reboot after an update";
}

sq_words sq_driver_advice(sq_arena *arena, const sq_machine *machine, sq_device_infos devices) {
  const pci_gpus gpus = find_gpus(arena, machine->root);
  mark_offered(gpus, devices);
  sq_words lines = {0};
  for (size_t i = 0; i < gpus.count; i++) {
    const pci_gpu *gpu = &gpus.items[i];
    if (gpu->offered) continue;
    SQ_APPEND(arena, &lines,
              SQ_FORMAT(arena, "OpenCL does not offer the %s at %s: %s", name_gpu(arena, machine->root, gpu),
                        gpu->address, remedy_for(arena, machine, gpu)));
  }
  return lines;
}

void sq_note_driver_advice(sq_arena *arena, sq_device_infos devices) {
  // Listing the devices has loaded it, if it is there, and the library never unloads it.
  const bool has_loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_NOLOAD);
  const sq_words lines = sq_driver_advice(arena, &(sq_machine){"", access, has_loader}, devices);
  for (size_t i = 0; i < lines.count; i++) sq_note("%s", lines.items[i]);
}

void sq_note_missing_drivers(sq_arena *arena) {
  if (!find_gpus(arena, "").count) return;
  squall_device_list *list = NULL;
  squall_status_free(squall_device_list_create_unprobed(&list)); // advice is no reason to fail
  if (list) sq_note_driver_advice(arena, sq_describe_devices(arena, list));
  squall_device_list_free(list);
}
