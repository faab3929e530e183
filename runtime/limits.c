// Measuring a device's limits with kernels/peak.cl.
#include "base/api.h"
#include "runtime/device.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  PIECE_BYTES = 1 << 20, // that one group reads
  MOST_PIECES = 1024,    // several times any cache
  ARITHMETIC_STEPS = 4096,
};
#define SECONDS_A_TEST 0.25

typedef struct {
  squall_device *device;
  sq_memory *data, *out;
  int pieces;
} bench;

// Every page is written, or the system would map them all to one page of zeros.
static squall_status *fill(bench *b, size_t group) {
  const sq_executor *executor = b->device->executor;
  SQ_TRY(executor->allocate(b->device, (size_t)b->pieces * PIECE_BYTES, &b->data));
  SQ_TRY(executor->allocate(b->device, (size_t)b->pieces * group * sizeof(float), &b->out));
  float *piece = malloc(PIECE_BYTES);
  if (!piece) return sq_out_of_memory();
  for (size_t i = 0; i < PIECE_BYTES / sizeof *piece; i++) piece[i] = 0.25F + (float)(i % 7) / 16;
  squall_status *status = NULL;
  for (int i = 0; i < b->pieces && !status; i++)
    status = executor->write(b->device, b->data, (size_t)i * PIECE_BYTES, piece, PIECE_BYTES, true);
  free(piece);
  return status;
}

// Launches go in trains that grow until waiting for one costs next to nothing.
static squall_status *best_time(squall_device *device, const sq_launch *launch, double *best) {
  *best = INFINITY;
  double spent = 0;
  for (int round = 0, train = 1; round < 3 || spent < SECONDS_A_TEST; round++) {
    const double start = sq_seconds();
    for (int i = 0; i < train; i++) SQ_TRY(device->executor->launch(device, launch, 1, 0));
    SQ_TRY(device->executor->flush(device, true));
    const double seconds = sq_seconds() - start;
    *best = fmin(*best, seconds / train);
    if (round > 0) spent += seconds; // the first may have compiled
    if (seconds < SECONDS_A_TEST / 16) train *= 2;
  }
  return NULL;
}

static squall_status *rate(const bench *b, int test, int count, double work_a_group, double *per_second) {
  sq_peak_arguments a = {.data.memory = b->data, .out.memory = b->out, .test = test, .count = count};
  sq_launch launch = {.kernel = SQ_KERNEL_peak,
                      .variant = b->device->target.variants[SQ_KERNEL_peak],
                      .across = b->pieces,
                      .group_rows = 1,
                      .follows = true};
  sq_launch_point_at(&launch, &a);
  double seconds = 0;
  squall_status *status = b->device->executor->bind(b->device, &launch, false);
  if (!status) status = best_time(b->device, &launch, &seconds);
  b->device->executor->unbind(b->device, &launch);
  if (!status) *per_second = work_a_group * b->pieces / seconds;
  return status;
}

static squall_status *measure(bench *b, squall_limits *limits) {
  const sq_target *target = &b->device->target;
  const sq_variant *variant = &target->variants[SQ_KERNEL_peak];
  const size_t group = (size_t)variant->group;
  const int steps = target->gpu_shape ? ARITHMETIC_STEPS / 16 : ARITHMETIC_STEPS;
  const double operations = 2.0 * steps * SQ_PEAK_CHAINS * variant->dialect->lanes * (double)group;
  SQ_TRY(fill(b, group));
  SQ_TRY(rate(b, SQ_PEAK_READ, PIECE_BYTES / sizeof(float), PIECE_BYTES, &limits->bytes));
  SQ_TRY(rate(b, SQ_PEAK_FLOAT, steps, operations, &limits->float_operations));
  return rate(b, SQ_PEAK_BYTES, steps, 4 * operations, &limits->integer_operations);
}

squall_status *squall_device_measure(squall_device *device, squall_limits *limits) {
  if (device->target.reference) return sq_fail(SQUALL_UNSUPPORTED, "the reference has no limits to measure");
  sq_device_settle(device);
  const uint64_t room =
      device->target.largest_buffer < device->info.memory / 8 ? device->target.largest_buffer : device->info.memory / 8;
  bench b = {device, .pieces = (int)sq_max(sq_min((int64_t)(room / PIECE_BYTES), MOST_PIECES), 1)};
  squall_limits ours = {0};
  squall_status *status = measure(&b, &ours);
  if (b.data) device->executor->release(device, b.data);
  if (b.out) device->executor->release(device, b.out);
  SQ_STRUCT_WRITE(limits, &ours);
  return sq_annotate(status, "measuring %s", device->info.id);
}
