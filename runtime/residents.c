// Giving a graph's lasting buffers their memory on a device.
#include "runtime/residents.h"

#include "runtime/scratch.h"
#include "runtime/transfer.h"
#include "runtime/upload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The forms that a buffer needs on the device.
enum { ROWS = 1, PIECES = 2 };

static int form_read_by(const sq_target *target, const sq_task *task, size_t input) {
  const squall_role role = task->inputs[input]->buffer->role;
  if (task->inputs[input]->buffer->streamed) return 0;
  if (role == SQUALL_WEIGHT) return !target->reference && sq_reads_panels(task, input) ? PIECES : ROWS;
  return role == SQUALL_INPUT && task->kind == SQ_USER_KERNEL ? ROWS : 0; // which takes no offset into a parcel
}

// A small input with no form is mirrored.
static void find_forms(const squall_graph *graph, const sq_target *target, uint8_t *forms) {
  for (size_t i = 0; i < graph->buffer_count; i++) {
    const sq_buffer *buffer = graph->buffers[i];
    const bool small_input =
        buffer->role == SQUALL_INPUT && sq_buffer_bytes(buffer, buffer->rows) <= SQ_SMALL_INPUT_BYTES;
    if (buffer->role != SQUALL_SCRATCH && buffer->role != SQUALL_WEIGHT && !small_input)
      forms[i] = sq_buffer_is_cache(buffer) ? PIECES : ROWS;
  }
  for (const sq_task *task = graph->tasks; task < graph->tasks + graph->task_count; task++)
    for (size_t i = 0; i < task->input_count; i++)
      if (task->inputs[i]) forms[task->inputs[i]->buffer->index] |= form_read_by(target, task, i);
}

static double form_bytes(const sq_target *target, const sq_buffer *buffer, int form) {
  if (form == ROWS) return (double)sq_buffer_bytes(buffer, buffer->rows);
  const int64_t last = sq_piece_count(target, buffer) - 1;
  return (double)last * (double)sq_piece_bytes(target, buffer, 0) + (double)sq_piece_bytes(target, buffer, last);
}

static squall_status *no_room(const sq_residents *residents, const char *what, double bytes) {
  return sq_fail(SQUALL_OUT_OF_MEMORY, "%s %.1f MiB, and %s has %.1f MiB free", what, bytes / (1 << 20),
                 residents->device->info.id, (double)residents->limit / (1 << 20));
}

static squall_status *allocate(sq_residents *residents, size_t bytes, sq_memory **memory) {
  if (bytes > residents->limit - residents->bytes)
    return no_room(residents, "the buffers and their scratch need at least", (double)residents->bytes + (double)bytes);
  SQ_TRY(residents->device->executor->allocate(residents->device, bytes, memory));
  residents->bytes += bytes;
  return NULL;
}

static squall_status *load_pieces(sq_residents *residents, const sq_buffer *buffer, sq_resident *resident) {
  const sq_target *target = &residents->device->target;
  const int64_t count = sq_piece_count(target, buffer);
  if (!(resident->pieces = calloc((size_t)count, sizeof(sq_memory *)))) return sq_out_of_memory();
  for (int64_t piece = 0; piece < count; piece++) {
    SQ_TRY(allocate(residents, sq_piece_bytes(target, buffer, piece), &resident->pieces[piece]));
    resident->piece_count++;
    if (sq_buffer_has_data(buffer)) SQ_TRY(sq_upload_panels(residents->device, buffer, piece, resident->pieces[piece]));
  }
  return NULL;
}

static squall_status *load(sq_residents *residents, const sq_buffer *buffer, int forms) {
  sq_resident *resident = &residents->buffers[buffer->index];
  if (buffer->role == SQUALL_INPUT && !forms) {
    resident->mirror = sq_arena_alloc(&residents->arena, 1, sq_buffer_bytes(buffer, buffer->rows));
    if (!resident->mirror) return sq_out_of_memory();
    if (buffer->data) memcpy(resident->mirror, buffer->data, sq_buffer_bytes(buffer, buffer->rows));
    return NULL;
  }
  if (forms && buffer->role == SQUALL_WEIGHT && !sq_buffer_has_data(buffer))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the weight has no data");
  if (forms & ROWS) {
    SQ_TRY(allocate(residents, sq_buffer_bytes(buffer, buffer->rows), &resident->rows));
    if (sq_buffer_has_data(buffer)) SQ_TRY(sq_upload_rows(residents->device, buffer, resident->rows));
  }
  return forms & PIECES ? load_pieces(residents, buffer, resident) : NULL;
}

// Takes the lender's state of the same name, if there is any, and then needs no form of its own.
static squall_status *borrow(sq_residents *residents, sq_residents *lender, const sq_buffer *buffer, uint8_t *forms) {
  const bool lent_too = buffer->role == SQUALL_STATE || (buffer->role == SQUALL_WEIGHT && residents->borrows_weights);
  const squall_value *value = lent_too ? squall_graph_find(lender->graph, buffer->name) : NULL;
  if (!value || value->buffer->role != buffer->role || value->buffer->index >= lender->buffer_count) return NULL;
  const sq_buffer *theirs = value->buffer;
  if (theirs->type != buffer->type || theirs->rows != buffer->rows || theirs->columns != buffer->columns ||
      theirs->cache.heads != buffer->cache.heads || theirs->cache.key_size != buffer->cache.key_size ||
      theirs->cache.latent != buffer->cache.latent || theirs->cache.key_type != buffer->cache.key_type ||
      theirs->cache.value_type != buffer->cache.value_type)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s: the state has another type or shape in the plan that shares it",
                   buffer->name);
  sq_resident *lent = &lender->buffers[theirs->index];
  if (!lent->owners) {
    if (!(lent->owners = malloc(sizeof *lent->owners))) return sq_out_of_memory();
    *lent->owners = 1;
  }
  ++*lent->owners;
  residents->buffers[buffer->index] = *lent;
  *forms = 0;
  return NULL;
}

static void add_needs(const squall_graph *graph, const sq_target *target, const uint8_t *forms,
                      sq_memory_needs *needs) {
  for (size_t i = 0; i < graph->buffer_count; i++) {
    const sq_buffer *buffer = graph->buffers[i];
    double *total = buffer->role == SQUALL_WEIGHT ? &needs->weights
                    : sq_buffer_is_cache(buffer)  ? &needs->caches
                                                  : &needs->other;
    for (int form = ROWS; form <= PIECES; form++) *total += forms[i] & form ? form_bytes(target, buffer, form) : 0;
  }
}

squall_status *sq_residents_needs(const squall_graph *graph, const sq_target *target, sq_memory_needs *needs) {
  uint8_t *forms = calloc(graph->buffer_count + 1, 1);
  if (!forms) return sq_out_of_memory();
  find_forms(graph, target, forms);
  add_needs(graph, target, forms, needs);
  free(forms);
  return NULL;
}

// Fails before the first upload if the buffers and the scratch cannot all fit.
static squall_status *check_room(const sq_residents *residents, const uint8_t *forms) {
  sq_memory_needs needs = {0};
  add_needs(residents->graph, &residents->device->target, forms, &needs);
  SQ_TRY(sq_scratch_needs(residents->graph, &residents->device->target, &needs));
  const double total = needs.weights + needs.caches + needs.other;
  if (total <= (double)residents->limit) return NULL;
  char what[160];
  snprintf(what, sizeof what, "%.1f MiB of weights, %.1f MiB of cache and %.1f MiB of other buffers need",
           needs.weights / (1 << 20), needs.caches / (1 << 20), needs.other / (1 << 20));
  return no_room(residents, what, total);
}

squall_status *sq_residents_load(sq_residents *residents, const squall_graph *graph, squall_device *device,
                                 uint64_t limit, sq_residents *lender) {
  *residents = (sq_residents){graph, device, .limit = sq_usable_memory(device, limit),
                              .borrows_weights = residents->borrows_weights};
  uint8_t *forms = SQ_NEW(&residents->arena, uint8_t, graph->buffer_count);
  residents->buffers = SQ_NEW(&residents->arena, sq_resident, graph->buffer_count);
  if (!forms || !residents->buffers) return sq_out_of_memory();
  residents->buffer_count = graph->buffer_count;
  find_forms(graph, &device->target, forms);
  if (lender && lender->device != device)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "plans that share state must be on one device");
  for (size_t i = 0; lender && i < graph->buffer_count; i++)
    SQ_TRY(borrow(residents, lender, graph->buffers[i], &forms[i]));
  SQ_TRY(check_room(residents, forms));
  SQ_TRY(sq_prepare_transfers(residents));
  for (size_t i = 0; i < graph->buffer_count; i++) residents->streams |= graph->buffers[i]->streamed;
  for (size_t i = 0; i < graph->buffer_count; i++)
    SQ_TRY(sq_annotate(load(residents, graph->buffers[i], forms[i]), "%s", graph->buffers[i]->name));
  return NULL;
}

squall_status *sq_residents_slot(sq_residents *residents, const void *user, size_t bytes, sq_memory **memory) {
  enum { CANDIDATES = 64 }; // the first slots: a bound that keeps graphs with very many linear
  sq_slot *best = NULL;
  for (size_t i = 0; i < residents->slot_count && i < CANDIDATES; i++) {
    sq_slot *slot = &residents->slots[i];
    if (slot->user != user && slot->bytes >= bytes && (!best || slot->bytes < best->bytes)) best = slot;
  }
  if (!best) {
    sq_slot *slots = sq_arena_grow(&residents->arena, residents->slots, residents->slot_count, sizeof *slots);
    if (!slots) return sq_out_of_memory();
    residents->slots = slots;
    best = &slots[residents->slot_count];
    SQ_TRY(allocate(residents, bytes, &best->memory));
    best->bytes = bytes;
    residents->slot_count++;
  }
  best->user = user;
  *memory = best->memory;
  return NULL;
}

void sq_residents_forget(sq_residents *residents, const void *user) {
  for (size_t i = 0; i < residents->slot_count; i++)
    if (residents->slots[i].user == user) residents->slots[i].user = NULL;
}

void sq_residents_free(sq_residents *residents) {
  squall_device *device = residents->device;
  for (size_t i = 0; i < residents->buffer_count; i++) {
    int *owners = residents->buffers[i].owners;
    if (owners && --*owners > 0) continue;
    free(owners);
    if (residents->buffers[i].rows) device->executor->release(device, residents->buffers[i].rows);
    for (int64_t piece = 0; piece < residents->buffers[i].piece_count; piece++)
      device->executor->release(device, residents->buffers[i].pieces[piece]);
    free(residents->buffers[i].pieces);
  }
  for (size_t i = 0; i < residents->slot_count; i++) device->executor->release(device, residents->slots[i].memory);
  sq_arena_free(&residents->arena);
}
