// Compiling a graph to a replay: lower it, give each operand its memory, and bind each launch.
#include "runtime/replay.h"

#include "taskgraph/lifetimes.h"

#include <string.h>

enum { PARCEL_ALIGNMENT = 16, LONGEST_WAVE = 32 };

struct sq_parcel_item {
  const uint8_t *from;
  size_t offset, bytes;
};

// Where this replay keeps a scratch buffer or a small input.
typedef struct {
  bool known;
  size_t index; // of its lifetime, or of its item in the parcel
} place;

typedef struct {
  sq_replay *replay;
  place *places; // by buffer
  sq_lifetime *lifetimes;
  size_t lifetime_count;
  sq_memory **slots;
} placement;

#define FOR_OPERANDS(operand, launch)                                                                                  \
  for (sq_operand *operand = (launch)->operands; operand < (launch)->operands + (launch)->operand_count; operand++)    \
    if (operand->buffer)

static const sq_resident *resident_of(const placement *p, const sq_buffer *buffer) {
  return buffer->role == SQUALL_SCRATCH ? NULL : &p->replay->residents->buffers[buffer->index];
}

static void note_use(placement *p, const sq_buffer *buffer, size_t launch) {
  sq_replay *replay = p->replay;
  const sq_resident *resident = resident_of(p, buffer);
  const size_t bytes = sq_buffer_bytes(buffer, sq_capacity(buffer, replay->capacities));
  place *where = &p->places[buffer->index];
  if (!resident) {
    if (!where->known) {
      *where = (place){true, p->lifetime_count++};
      p->lifetimes[where->index] = (sq_lifetime){.first = launch, .bytes = bytes};
    }
    p->lifetimes[where->index].last = launch;
  } else if (resident->mirror && !where->known) {
    *where = (place){true, replay->item_count++};
    replay->items[where->index] = (struct sq_parcel_item){resident->mirror, replay->parcel_bytes, bytes};
    replay->parcel_bytes += (size_t)sq_round_up((int64_t)bytes, PARCEL_ALIGNMENT);
  }
}

static squall_status *allocate(placement *p, sq_arena *temporary) {
  sq_replay *replay = p->replay;
  size_t *slot_bytes = SQ_NEW(temporary, size_t, p->lifetime_count), slot_count;
  p->slots = SQ_NEW(temporary, sq_memory *, p->lifetime_count);
  replay->parcel = SQ_NEW(&replay->arena, uint8_t, replay->parcel_bytes);
  if (!slot_bytes || !p->slots || !replay->parcel) return sq_out_of_memory();
  SQ_TRY(sq_share_slots(p->lifetimes, p->lifetime_count, slot_bytes, &slot_count));
  for (size_t i = 0; i < slot_count; i++)
    SQ_TRY(sq_residents_slot(replay->residents, replay, slot_bytes[i], &p->slots[i]));
  return replay->parcel_bytes
             ? sq_residents_slot(replay->residents, replay, replay->parcel_bytes, &replay->parcel_memory)
             : NULL;
}

static void give_memory(const placement *p, sq_operand *operand) {
  const sq_resident *resident = resident_of(p, operand->buffer);
  const size_t index = p->places[operand->buffer->index].index;
  if (!resident) {
    operand->memory = p->slots[p->lifetimes[index].slot];
  } else if (resident->mirror) {
    operand->memory = p->replay->parcel_memory;
    operand->offset += p->replay->items[index].offset;
  } else {
    operand->memory = operand->panels ? resident->panels : resident->rows;
  }
}

static squall_status *place_operands(sq_replay *replay, sq_arena *temporary) {
  const sq_launch_list *list = &replay->list;
  placement p = {replay, SQ_NEW(temporary, place, list->buffer_count),
                 SQ_NEW(temporary, sq_lifetime, list->buffer_count)};
  replay->items = SQ_NEW(&replay->arena, struct sq_parcel_item, list->buffer_count);
  if (!p.places || !p.lifetimes || !replay->items) return sq_out_of_memory();
  for (size_t i = 0; i < list->count; i++) FOR_OPERANDS(operand, &list->launches[i]) note_use(&p, operand->buffer, i);
  SQ_TRY(allocate(&p, temporary));
  for (size_t i = 0; i < list->count; i++) FOR_OPERANDS(operand, &list->launches[i]) give_memory(&p, operand);
  return NULL;
}

static bool conflict(const sq_launch *a, const sq_launch *b) {
  FOR_OPERANDS(ours, a) FOR_OPERANDS(theirs, b) {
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
  for (size_t i = 0; i < replay->list.count; i++)
    residents->device->executor->unbind(residents->device, &replay->list.launches[i]);
  sq_arena_free(&replay->arena);
}

squall_status *sq_replay_start(const sq_replay *replay, const int64_t *rows) {
  squall_device *device = replay->residents->device;
  for (const struct sq_parcel_item *item = replay->items; item < replay->items + replay->item_count; item++)
    memcpy(replay->parcel + item->offset, item->from, item->bytes);
  if (replay->parcel_bytes)
    SQ_TRY(sq_device_write(device, "inputs", replay->parcel_memory, 0, replay->parcel, replay->parcel_bytes, false));

  squall_status *(*const start)(squall_device *, const sq_launch *, int) =
      device->profile ? sq_profile_launch : device->executor->launch;
  for (const sq_launch *launch = replay->list.launches, *end = launch + replay->list.count; launch < end; launch++) {
    const int64_t count = launch->extent ? rows[launch->extent->index] : launch->rows;
    if (count == 0) {
      // The launch that would have begun a wave is not there to hold back the rest.
      if (launch->follows && device->overlaps) SQ_TRY(device->executor->flush(device, true));
      continue;
    }
    squall_status *status = start(device, launch, (int)count);
    if (status) return sq_annotate(status, "task %s", launch->step->main->name);
    if (device->observer && (launch + 1 == end || launch[1].step != launch->step))
      SQ_TRY(sq_observe(device, launch, rows));
  }
  return device->executor->flush(device, false);
}
