// Devices: listing them, and opening one to run on.
#ifndef SQUALL_DEVICE_H
#define SQUALL_DEVICE_H

#include <squall/base.h>

typedef enum { SQUALL_DEVICE_CPU, SQUALL_DEVICE_GPU, SQUALL_DEVICE_OTHER } squall_device_kind;

typedef struct {
  size_t struct_size;
  const char *id;       // what selects it: "cpu" or "opencl:0"
  const char *name;     // "NVIDIA GeForce RTX 4090"
  const char *platform; // the OpenCL platform, or "native"
  const char *driver;   // its version
  const char *problem;  // why it cannot be used; NULL if it can
  // Of an open device: "reference", or the kernel shape and dialect, such as "cpu/avx2". Kernels that failed their
  // check follow, each with the dialect that it has now: "gpu/nvidia-mma, matmul nvidia-dp4a".
  const char *kernels;
  squall_device_kind kind;
  int32_t compute_units; // of an open CPU: the threads in use
  uint64_t memory;       // bytes
  char pci_address[24];  // "0000:01:00.0"; empty if the driver does not say
  bool integrated;       // a GPU that has no memory of its own
} squall_device_info;

// The OpenCL devices, best first, and then the CPU executor. A card that several drivers offer is listed once.
typedef struct squall_device_list squall_device_list;

// Finds and probes every device. A machine without OpenCL lists the CPU alone.
SQUALL_API squall_status *squall_device_list_create(squall_device_list **list);
// The same list without the probes, which compile a kernel on each device. It has only the problems that drivers admit.
SQUALL_API squall_status *squall_device_list_create_unprobed(squall_device_list **list);
// False past the last index. Strings live as long as the list.
SQUALL_API bool squall_device_list_get(const squall_device_list *list, size_t index, squall_device_info *info);
SQUALL_API void squall_device_list_free(squall_device_list *list);

// The processor's features that the CPU executor uses by default, such as "avx2 fma f16c"; empty for none.
SQUALL_API const char *squall_cpu_features(void);

// One thread at a time may use a device and the contexts on it. It must outlive them.
typedef struct squall_device squall_device;

typedef enum { SQUALL_AUTO, SQUALL_ON, SQUALL_OFF } squall_switch;

typedef struct {
  size_t struct_size;
  // "auto" (the default) is the best working GPU, else "cpu". "opencl" is the best OpenCL device of any kind.
  // "opencl:N" is that entry of the list. "reference" is the scalar reference, on the CPU.
  // Any other text is part of one OpenCL device's name, PCI address or platform, in either case: "4090", "rusticl".
  // Up to 16 with commas between them open as one device, which plans and contexts span. It describes itself as the
  // first.
  const char *id;
  // "auto" (the default); a kernel shape: "cpu", "gpu" or "portable"; or a shape and dialect, such as "cpu/avx2".
  const char *kernels;
  const char *gemm;              // "auto" (the default), or "clblast" for the float matrices of a prompt
  squall_switch specialize;      // bake sizes into OpenCL kernels; by default for all but tiny models
  squall_switch flash_attention; // off takes a slow, plain kernel, as a second opinion
  int32_t threads;               // of a CPU, natively or through OpenCL; by default the physical cores that it may use
  bool no_fuse;                  // a launch for each task
  bool overlap;                  // let launches that do not depend on each other run together, where the driver can
  squall_warning_fn *warn;       // hears of devices that were skipped, and of kernels that failed their check
  void *warn_user;
  // The path of a program that calls squall_compile_helper_main when its one argument is
  // SQUALL_COMPILE_HELPER_ARGUMENT, such as `squall`. A GPU vendor's own instructions are then compiled in that
  // program, so that a compiler that crashes on them cannot end this one. By default they are compiled here.
  const char *compile_helper;
} squall_device_options;
#define SQUALL_DEVICE_OPTIONS(...) SQUALL_STRUCT(squall_device_options, __VA_ARGS__)

SQUALL_API squall_status *squall_device_open(const squall_device_options *options, squall_device **device);
// Strings live as long as the device.
SQUALL_API void squall_device_describe(const squall_device *device, squall_device_info *info);
SQUALL_API void squall_device_free(squall_device *device);

#define SQUALL_COMPILE_HELPER_ARGUMENT "--compile-helper"
// Compiles the program on standard input into the disk cache. Returns the status to exit with.
SQUALL_API int squall_compile_helper_main(void);

#endif
