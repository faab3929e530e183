// Compiling a graph to a replay: lower it, give each operand its memory, and bind each launch.
#include "runtime/replay.h"

#include "runtime/scratch.h"
#include "runtime/transfer.h"

#include <string.h>

enum { PARCEL_ALIGNMENT = 16, LONGEST_WAVE = 32 };

struct sq_parcel_item {
  const uint8_t *from;
  size_t offset, bytes;
};

// Packs the small inputs that the launches read, and gives each buffer's item, or NULL.
static squall_status *pack_parcel(sq_replay *replay, struct sq_parcel_item **item_of) {
  const sq_launch_list *list = &replay->list;
  if (!(replay->items = SQ_NEW(&replay->arena, struct sq_parcel_item, replay->residents->buffer_count)))
    return sq_out_of_memory();
  for (size_t i = 0; i < list->count; i++) SQ_FOR_OPERANDS(operand, &list->launches[i]) {
      const sq_buffer *buffer = operand->buffer;
      const void *mirror = buffer->role == SQUALL_INPUT ? sq_residents_mirror(replay->residents, buffer) : NULL;
      if (!mirror || item_of[buffer->index]) continue;
      const size_t bytes = sq_buffer_bytes(buffer, sq_capacity(buffer, replay->capacities));
      replay->items[replay->item_count] = (struct sq_parcel_item){mirror, replay->parcel_bytes, bytes};
      item_of[buffer->index] = &replay->items[replay->item_count++];
      replay->parcel_bytes += (size_t)sq_round_up((int64_t)bytes, PARCEL_ALIGNMENT);
    }
  if (!replay->parcel_bytes) return NULL;
  if (!(replay->parcel = SQ_NEW(&replay->arena, uint8_t, replay->parcel_bytes))) return sq_out_of_memory();
  return sq_residents_slot(replay->residents, replay, replay->parcel_bytes, &replay->parcel_memory);
}

static sq_memory *resident_memory(const sq_residents *residents, const sq_operand *operand) {
  const sq_resident *resident = &residents->buffers[operand->buffer->index];
  return operand->panels || sq_buffer_is_cache(operand->buffer) ? resident->pieces[operand->piece] : resident->rows;
}

// Takes memory for scratch, and after it for streamed weights.
static squall_status *take_slots(sq_replay *replay, sq_arena *temporary, sq_scratch_slots *scratch,
                                 sq_memory ***slots) {
  SQ_TRY(sq_place_scratch(&replay->list, replay->capacities, temporary, scratch));
  if (!(*slots = SQ_NEW(temporary, sq_memory *, scratch->slot_count + SQ_STREAM_SLOTS))) return sq_out_of_memory();
  size_t streams[SQ_STREAM_SLOTS];
  sq_stream_slots(&replay->list, &replay->residents->device->target, streams);
  for (size_t i = 0; i < SQ_STREAM_SLOTS && streams[i]; i++)
    SQ_TRY(sq_residents_slot(replay->residents, replay, streams[i], *slots + scratch->slot_count + i));
  for (size_t i = 0; i < scratch->slot_count; i++)
    SQ_TRY(sq_residents_slot(replay->residents, replay, scratch->slot_bytes[i], *slots + i));
  return NULL;
}

squall_status *sq_reserve_scratch(sq_residents *residents) {
  sq_arena arena = {0};
  sq_replay largest = {.residents = residents, .capacities = sq_full_capacities(residents->graph, &arena)};
  sq_scratch_slots scratch;
  sq_memory **slots;
  squall_status *status = largest.capacities ? sq_lower(residents->graph, &residents->device->target,
                                                        largest.capacities, &arena, &largest.list)
                                             : sq_out_of_memory();
  if (!status) status = take_slots(&largest, &arena, &scratch, &slots);
  sq_residents_forget(residents, &largest);
  sq_arena_free(&arena);
  return status ? status : residents->device->executor->flush(residents->device, true);
}

static squall_status *place_operands(sq_replay *replay, sq_arena *temporary) {
  const sq_launch_list *list = &replay->list;
  sq_scratch_slots scratch;
  sq_memory **slots;
  SQ_TRY(take_slots(replay, temporary, &scratch, &slots));
  struct sq_parcel_item **item_of = SQ_NEW(temporary, struct sq_parcel_item *, list->buffer_count);
  if (!item_of) return sq_out_of_memory();
  SQ_TRY(pack_parcel(replay, item_of));

  for (size_t i = 0; i < list->count; i++) {
    sq_memory **stream = slots + scratch.slot_count;
    SQ_FOR_OPERANDS(operand, &list->launches[i]) {
      const size_t index = operand->buffer->index;
      if (item_of[index]) operand->offset += item_of[index]->offset;
      operand->memory = operand->buffer->role == SQUALL_SCRATCH ? slots[scratch.slots[index]]
                        : operand->buffer->streamed             ? *stream++
                        : item_of[index]                        ? replay->parcel_memory
                                                                : resident_memory(replay->residents, operand);
    }
  }
  return NULL;
}

static bool conflict(const sq_launch *a, const sq_launch *b) {
  SQ_FOR_OPERANDS(ours, a) SQ_FOR_OPERANDS(theirs, b) {
    if (ours->memory == theirs->memory && (ours->written || theirs->written)) return true;
  }
  return false;
}

// Cuts the launches into waves, within which none touches memory that another writes.
static void find_waves(sq_launch_list *list) {
  for (size_t i = 0, first = 0; i < list->count; i++) {
    sq_launch *launch = &list->launches[i];
    launch->follows = i == 0 || i - first == LONGEST_WAVE;
    for (size_t other = first; other < i && !launch->follows; other++)
      launch->follows = conflict(launch, &list->launches[other]);
    if (launch->follows) first = i;
  }
}

static squall_status *compile(sq_replay *replay, const squall_graph *graph) {
  squall_device *device = replay->residents->device;
  SQ_TRY(sq_lower(graph, &device->target, replay->capacities, &replay->arena, &replay->list));
  sq_arena temporary = {0};
  squall_status *status = place_operands(replay, &temporary);
  sq_arena_free(&temporary);
  if (!status) find_waves(&replay->list);
  for (sq_launch *launch = replay->list.launches; !status && launch < replay->list.launches + replay->list.count;
       launch++)
    if (launch->kind != SQ_LAUNCH_TRANSFER)
      status = sq_annotate(device->executor->bind(device, launch, replay->list.specialize), "task %s",
                           launch->step->main->name);
  return status;
}

squall_status *sq_replay_create(const squall_graph *graph, sq_residents *residents, const int64_t *capacities,
                                sq_replay **replay) {
  sq_arena arena = {0};
  sq_replay *r = SQ_NEW(&arena, sq_replay, 1);
  if (!r) return sq_out_of_memory();
  *r = (sq_replay){.residents = residents, .arena = arena};
  r->capacities = (int64_t *)sq_arena_copy(&r->arena, capacities, graph->extent_count * sizeof *capacities);
  squall_status *status = r->capacities ? compile(r, graph) : sq_out_of_memory();
  if (status)
    sq_replay_free(r);
  else
    *replay = r;
  return status;
}

void sq_replay_free(sq_replay *replay) {
  sq_residents *residents = replay->residents;
  sq_residents_forget(residents, replay);
  for (size_t i = 0; i < replay->list.count; i++)
    residents->device->executor->unbind(residents->device, &replay->list.launches[i]);
  sq_arena_free(&replay->arena);
}

static squall_status *stream_weights(squall_device *device, const sq_launch *launch) {
  SQ_FOR_OPERANDS(operand, launch) {
    const sq_buffer *weight = operand->buffer;
    if (!weight->streamed) continue;
    if (device->overlaps) SQ_TRY(device->executor->flush(device, true));
    SQ_TRY(sq_device_write(device, weight->name, operand->memory, 0,
                           weight->panels + (size_t)operand->piece * sq_piece_bytes(&device->target, weight, 0),
                           sq_piece_bytes(&device->target, weight, operand->piece), device->overlaps));
  }
  return NULL;
}

static squall_status *start_launch(const sq_replay *replay, const sq_launch *launch, int64_t rows) {
  squall_device *device = replay->residents->device;
  const sq_task *task = launch->step->main;
  const int32_t *places =
      task->kind == SQ_ATTENTION ? sq_residents_mirror(replay->residents, task->inputs[2]->buffer) : NULL;
  if (launch->kind == SQ_LAUNCH_TRANSFER) return sq_transfer(replay->residents, task, launch->operands->memory, rows);
  if (rows == 0 || !sq_launch_applies(launch, places, rows)) {
    // A launch that would have begun a wave is not there to hold back the rest.
    return launch->follows && device->overlaps ? device->executor->flush(device, true) : NULL;
  }
  if (replay->residents->streams) SQ_TRY(stream_weights(device, launch));
  const sq_cost cost = sq_launch_cost(launch, places, rows);
  return device->profile ? sq_profile_launch(device, launch, (int)rows, cost)
                         : device->executor->launch(device, launch, (int)rows, cost.operations);
}

squall_status *sq_replay_start(const sq_replay *replay, const int64_t *rows) {
  squall_device *device = replay->residents->device;
  for (const struct sq_parcel_item *item = replay->items; item < replay->items + replay->item_count; item++)
    memcpy(replay->parcel + item->offset, item->from, item->bytes);
  if (replay->parcel_bytes)
    SQ_TRY(sq_device_write(device, "inputs", replay->parcel_memory, 0, replay->parcel, replay->parcel_bytes, false));

  for (const sq_launch *launch = replay->list.launches, *end = launch + replay->list.count; launch < end; launch++) {
    const int64_t count = launch->extent ? rows[launch->extent->index] : launch->rows;
    squall_status *status = start_launch(replay, launch, count);
    if (status) return sq_annotate(status, "task %s", launch->step->main->name);
    if (device->observer && count && launch->kind != SQ_LAUNCH_TRANSFER &&
        (launch + 1 == end || launch[1].step != launch->step))
      SQ_TRY(sq_observe(device, launch, rows));
  }
  return device->executor->flush(device, false);
}
