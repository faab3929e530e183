// Placement: which of several devices runs each task, and what the CPU executor takes over when they are too small.
#ifndef SQUALL_PLACEMENT_H
#define SQUALL_PLACEMENT_H

#include <squall/device.h>

typedef struct {
  const char *tasks; // a shell pattern of their names
  int32_t device;    // its place in the list that opened the device, from 0
} squall_pin;

// A layer is a run of tasks whose names start alike up to a number, as "blk.3." does. In a graph that has none, each
// task is one. The devices take consecutive layers, and a layer's state lives with it.
typedef struct {
  size_t struct_size;
  const float *shares; // of the bytes, for each device; by default in proportion to their memory
  size_t share_count;
  const int32_t *layers;  // how many of the last layers the devices take; by default as many as fit
  bool host_experts;      // all routed experts stay on the host; by default those that do not fit
  squall_switch stream;   // send the host's weights through the first device for a long step; by default if faster
  const squall_pin *pins; // these come before all that, and the last that matches a task counts
  size_t pin_count;
} squall_placement;
#define SQUALL_PLACEMENT(...) SQUALL_STRUCT(squall_placement, __VA_ARGS__)

// What one device holds.
typedef struct {
  size_t struct_size;
  char device[32]; // its id
  int32_t rank;    // of its process; 0 without a link
  bool overflow;   // it is the CPU executor, and has what the devices do not take
  int32_t first_layer, layers;
  int32_t expert_layers; // further layers of which it has only the routed experts
  int32_t streams_from;  // the rows from which a step sends its weights through the first device; 0 for never
  uint64_t weight_bytes, cache_bytes, other_bytes;
  uint64_t limit; // the bytes that it may take
} squall_part_info;

// Messages among processes that share a model, as MPI carries them. Those from one rank on one lane arrive in order,
// and are received with the size that they were sent with. Several threads call at once. A link that fails ends the
// process.
typedef struct {
  size_t struct_size;
  int32_t rank, ranks; // at most 64
  void (*send)(void *user, int32_t to, int32_t lane, const void *data, size_t bytes);
  void (*receive)(void *user, int32_t from, int32_t lane, void *data, size_t bytes);
  void *user;
} squall_link;

#endif
