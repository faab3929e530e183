// Allocating and uploading. Weights go a piece at a time and their source pages are dropped, so they are held once.
#include "runtime/residents.h"

#include "base/file.h"
#include "runtime/panels.h"

#include <stdlib.h>
#include <string.h>

enum { SMALL_INPUT_BYTES = 64 << 10, PIECE_BYTES = 4 << 20 };

// The forms that a buffer needs on the device.
enum { ROWS = 1, PANELS = 2 };

static bool is_small_input(const sq_buffer *buffer) {
  return buffer->role == SQUALL_INPUT && sq_buffer_bytes(buffer, buffer->rows) <= SMALL_INPUT_BYTES;
}

static void find_forms(const squall_graph *graph, const sq_target *target, uint8_t *forms) {
  for (size_t i = 0; i < graph->buffer_count; i++) {
    const sq_buffer *buffer = graph->buffers[i];
    if (buffer->role != SQUALL_SCRATCH && buffer->role != SQUALL_WEIGHT && !is_small_input(buffer)) forms[i] = ROWS;
  }
  for (const sq_task *task = graph->tasks; task < graph->tasks + graph->task_count; task++)
    for (size_t i = 0; i < task->input_count; i++)
      if (task->inputs[i] && task->inputs[i]->buffer->role == SQUALL_WEIGHT)
        forms[task->inputs[i]->buffer->index] |= !target->reference && sq_reads_panels(task, i) ? PANELS : ROWS;
}

static size_t form_bytes(const sq_buffer *buffer, int form) {
  if (form == PANELS) return (size_t)sq_panel_count(buffer) * sq_panel_bytes(buffer);
  return sq_buffer_bytes(buffer, buffer->rows) + (sq_buffer_is_cache(buffer) ? SQ_CACHE_SLACK : 0);
}

static squall_status *no_room(const sq_residents *residents, const char *what, double bytes) {
  return sq_fail(SQUALL_OUT_OF_MEMORY, "%s %.1f MiB, and %s has %.1f MiB", what, bytes / (1 << 20),
                 residents->device->info.id, (double)residents->limit / (1 << 20));
}

static squall_status *allocate(sq_residents *residents, size_t bytes, sq_memory **memory) {
  if (bytes > residents->limit - residents->bytes)
    return no_room(residents, "the buffers and their scratch need at least", (double)residents->bytes + (double)bytes);
  SQ_TRY(residents->device->executor->allocate(residents->device, bytes, memory));
  residents->bytes += bytes;
  return NULL;
}

static void release_rows(const sq_buffer *buffer, int64_t end) {
  // From the start each time: a fault maps the pages around it, and so brings back some that were dropped.
  if (buffer->mapped) sq_file_release(buffer->data, sq_buffer_bytes(buffer, sq_min(end, buffer->rows)));
}

static squall_status *upload_rows(squall_device *device, const sq_buffer *buffer, sq_memory *memory) {
  const int64_t step = sq_divide_up(PIECE_BYTES, (int64_t)sq_buffer_bytes(buffer, 1));
  for (int64_t row = 0; row < buffer->rows; row += step) {
    const size_t offset = sq_buffer_bytes(buffer, row),
                 bytes = sq_buffer_bytes(buffer, sq_min(step, buffer->rows - row));
    SQ_TRY(device->executor->write(device, memory, offset, (const char *)buffer->data + offset, bytes, true));
    release_rows(buffer, row + step);
  }
  return NULL;
}

static squall_status *upload_panels(squall_device *device, const sq_buffer *buffer, sq_memory *memory) {
  const size_t panel_bytes = sq_panel_bytes(buffer);
  const int64_t panels = sq_panel_count(buffer), step = sq_min(sq_divide_up(PIECE_BYTES, (int64_t)panel_bytes), panels);
  uint8_t *piece = malloc((size_t)step * panel_bytes);
  squall_status *status = piece ? NULL : sq_out_of_memory();
  for (int64_t first = 0; first < panels && !status; first += step) {
    const size_t count = (size_t)sq_min(step, panels - first);
    for (size_t i = 0; i < count; i++) sq_pack_panel(buffer, first + (int64_t)i, piece + i * panel_bytes);
    status = device->executor->write(device, memory, (size_t)first * panel_bytes, piece, count * panel_bytes, true);
    release_rows(buffer, (first + step) * SQ_PANEL_ROWS);
  }
  free(piece);
  return status;
}

static squall_status *load(sq_residents *residents, const sq_buffer *buffer, int forms) {
  sq_resident *resident = &residents->buffers[buffer->index];
  if (is_small_input(buffer)) {
    resident->mirror = sq_arena_alloc(&residents->arena, 1, sq_buffer_bytes(buffer, buffer->rows));
    if (!resident->mirror) return sq_out_of_memory();
    if (buffer->data) memcpy(resident->mirror, buffer->data, sq_buffer_bytes(buffer, buffer->rows));
    return NULL;
  }
  if (forms && buffer->role == SQUALL_WEIGHT && !buffer->data)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the weight has no data");
  if (forms & ROWS) {
    SQ_TRY(allocate(residents, form_bytes(buffer, ROWS), &resident->rows));
    if (buffer->data) SQ_TRY(upload_rows(residents->device, buffer, resident->rows));
  }
  if (forms & PANELS) {
    SQ_TRY(allocate(residents, form_bytes(buffer, PANELS), &resident->panels));
    SQ_TRY(upload_panels(residents->device, buffer, resident->panels));
  }
  return NULL;
}

// Fails before the first upload if the buffers cannot all fit.
static squall_status *check_room(const sq_residents *residents, const squall_graph *graph, const uint8_t *forms) {
  double total = 0, weights = 0;
  for (size_t i = 0; i < graph->buffer_count; i++) {
    for (int form = ROWS; form <= PANELS; form++) {
      const double bytes = forms[i] & form ? (double)form_bytes(graph->buffers[i], form) : 0;
      total += bytes;
      weights += graph->buffers[i]->role == SQUALL_WEIGHT ? bytes : 0;
    }
  }
  if (total <= (double)residents->limit) return NULL;
  char what[128];
  snprintf(what, sizeof what, "%.1f MiB of weights and %.1f MiB of state and results need", weights / (1 << 20),
           (total - weights) / (1 << 20));
  return no_room(residents, what, total);
}

squall_status *sq_residents_load(sq_residents *residents, const squall_graph *graph, squall_device *device,
                                 uint64_t limit) {
  *residents = (sq_residents){.device = device, .limit = limit ? limit : device->info.memory};
  uint8_t *forms = SQ_NEW(&residents->arena, uint8_t, graph->buffer_count);
  residents->buffers = SQ_NEW(&residents->arena, sq_resident, graph->buffer_count);
  if (!forms || !residents->buffers) return sq_out_of_memory();
  residents->buffer_count = graph->buffer_count;
  find_forms(graph, &device->target, forms);
  SQ_TRY(check_room(residents, graph, forms));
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

void sq_residents_free(sq_residents *residents) {
  squall_device *device = residents->device;
  for (size_t i = 0; i < residents->buffer_count; i++) {
    if (residents->buffers[i].rows) device->executor->release(device, residents->buffers[i].rows);
    if (residents->buffers[i].panels) device->executor->release(device, residents->buffers[i].panels);
  }
  for (size_t i = 0; i < residents->slot_count; i++) device->executor->release(device, residents->slots[i].memory);
  sq_arena_free(&residents->arena);
}
