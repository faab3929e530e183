// The cards that the layer can pretend to have, and what the files that serve them share.
#ifndef SQ_TESTS_LAYER_CARDS_H
#define SQ_TESTS_LAYER_CARDS_H

#include "tests/layer/calls.h"

enum { MAX_CARDS = 8 };

// The numbers of a card, which a description may change. Sizes are in bytes.
#define CARD_SETTINGS(X)                                                                                               \
  X(memory)                                                                                                            \
  X(free_memory) /* what AMD's query gives, and what may be used; by default all */                                    \
  X(largest_buffer)                                                                                                    \
  X(local_memory)                                                                                                      \
  X(alignment)                                                                                                         \
  X(largest_group)                                                                                                     \
  X(kernel_group) /* every kernel's own limit; by default the device's */                                              \
  X(units)                                                                                                             \
  X(unified)    /* says that it shares the host's memory */                                                            \
  X(opencl_c)   /* 11, 12, 20 or 30 */                                                                                 \
  X(capability) /* NVIDIA's, such as 86 */                                                                             \
  X(subgroup)   /* Intel's smallest */                                                                                 \
  X(bus)        /* its PCI address is 0000:BUS:00.0, or 0000:00:02.0 on bus 0; its UUID follows from that */           \
  X(no_address) /* refuses the PCI queries */                                                                          \
  X(zero_timestamps)                                                                                                   \
  X(broken) /* describes itself, and makes no context */

typedef struct {
  const char *key; // its name in a description
  const char *platform, *vendor, *name, *board, *driver, *extensions;
  cl_uint vendor_id;
  bool subgroup_feature; // lists __opencl_c_subgroups
#define X(name) uint64_t name;
  CARD_SETTINGS(X)
#undef X
} card;

// Reads a description, as layer.h defines it. Returns the number of cards, or -1 if it is wrong.
int parse_cards(const char *description, card cards[MAX_CARDS]);

// Answers clGetDeviceInfo as the card would. `stand_in` answers what does not depend on the card.
cl_int describe_card(const card *c, cl_device_id stand_in, cl_device_info query, size_t room, void *result,
                     size_t *size);

// The card that a context was made on; NULL for a real device.
const card *card_of(cl_context context);

// Counts and returns an error with which a card enforces a limit.
cl_int refusal(cl_int error);

// Gives memory to the buffers that are bound to a kernel, as a driver does at the latest when it is launched.
cl_int commit_arguments(cl_kernel kernel);

#endif
