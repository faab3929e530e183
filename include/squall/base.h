// What every other header needs: statuses, option structs, notices and element types.
#ifndef SQUALL_BASE_H
#define SQUALL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SQUALL_API extern "C" __attribute__((visibility("default")))
#else
#define SQUALL_API __attribute__((visibility("default")))
#endif

// A struct that starts with its own size can gain fields at its end, and zero is the default of each. The caller sets
// `struct_size`, in structs that the library fills too. A NULL options pointer means all defaults.
// A struct without a size never changes. Enums are ints, and can gain values.
#define SQUALL_STRUCT(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

#ifdef __cplusplus
// C++ has no compound literals, so there: auto options = squall_defaults<squall_device_options>();
template <typename Struct> Struct squall_defaults() {
  Struct defaults{};
  defaults.struct_size = sizeof defaults;
  return defaults;
}
#endif

// The library's version, such as "0.1.0".
SQUALL_API const char *squall_version(void);

// Releases memory that a function's comment says the caller owns. Like every destructor, it accepts NULL.
SQUALL_API void squall_free(void *memory);

// Functions that can fail return a status: NULL for success, or a failure that the caller owns.
typedef struct squall_status squall_status;

typedef enum {
  SQUALL_OK,
  SQUALL_INVALID_ARGUMENT, // the caller asked for something that makes no sense
  SQUALL_NOT_FOUND,        // a file, tensor, key or device is absent
  SQUALL_BAD_FILE,         // a file is damaged, or is not what it should be
  SQUALL_UNSUPPORTED,      // valid, but beyond what Squall does
  SQUALL_IO_ERROR,
  SQUALL_OUT_OF_MEMORY,
  SQUALL_DEVICE_ERROR, // a driver failed, or a device gave an impossible result
  SQUALL_CONTEXT_FULL, // the tokens do not fit the cache
} squall_code;

SQUALL_API squall_code squall_status_code(const squall_status *status);
// One sentence that names the cause. It lives as long as the status.
SQUALL_API const char *squall_status_message(const squall_status *status);
SQUALL_API void squall_status_free(squall_status *status);

// The library never prints. It passes warnings, a line each, to a function of this type.
typedef void squall_warning_fn(void *user, const char *message);

// Element types, numbered as in GGUF.
typedef enum {
  SQUALL_F32 = 0,
  SQUALL_F16 = 1,
  SQUALL_Q4_0 = 2,
  SQUALL_Q4_1 = 3,
  SQUALL_Q5_0 = 6,
  SQUALL_Q5_1 = 7,
  SQUALL_Q8_0 = 8,
  SQUALL_Q2_K = 10,
  SQUALL_Q3_K = 11,
  SQUALL_Q4_K = 12,
  SQUALL_Q5_K = 13,
  SQUALL_Q6_K = 14,
  SQUALL_IQ2_XXS = 16,
  SQUALL_IQ2_XS = 17,
  SQUALL_IQ3_XXS = 18,
  SQUALL_IQ1_S = 19,
  SQUALL_IQ4_NL = 20,
  SQUALL_IQ3_S = 21,
  SQUALL_IQ2_S = 22,
  SQUALL_IQ4_XS = 23,
  SQUALL_I32 = 26,
  SQUALL_IQ1_M = 29,
  SQUALL_BF16 = 30,
  SQUALL_TQ1_0 = 34,
  SQUALL_TQ2_0 = 35,
  SQUALL_MXFP4 = 39,
} squall_type;

typedef int32_t squall_token;

// A position has at most this many axes after its first.
enum { SQUALL_EXTRA_AXES = 3 };

#endif
