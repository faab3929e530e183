// A transfer goes through the host, so it works between any two devices.
#include "runtime/transfer.h"

#include "runtime/device.h"
#include "taskgraph/split.h"

#include <string.h>

squall_status *sq_prepare_transfers(sq_residents *residents) {
  const squall_graph *graph = residents->graph;
  size_t most = 0;
  for (const sq_task *task = graph->tasks; task < graph->tasks + graph->task_count; task++) {
    const sq_buffer *buffer = task->output->buffer;
    if (task->kind == SQ_TRANSFER && sq_buffer_bytes(buffer, buffer->rows) > most)
      most = sq_buffer_bytes(buffer, buffer->rows);
  }
  return !most || (residents->staging = sq_arena_alloc(&residents->arena, 1, most)) ? NULL : sq_out_of_memory();
}

static void exchange(sq_residents *residents, const sq_task *task, size_t bytes) {
  const sq_channel *channel = task->transfer.channel;
  residents->last_transfer = task;
  if (!bytes) return;
  pthread_mutex_unlock(&residents->device->turn);
  if (task->transfer.sends)
    channel->send(channel, residents->staging, bytes);
  else
    channel->receive(channel, residents->staging, bytes);
  pthread_mutex_lock(&residents->device->turn);
}

squall_status *sq_transfer(sq_residents *residents, const sq_task *task, sq_memory *memory, int64_t rows) {
  squall_device *device = residents->device;
  const sq_buffer *buffer = task->output->buffer;
  const size_t bytes = sq_buffer_bytes(buffer, rows);
  SQ_TRY(device->executor->flush(device, device->overlaps));
  if (bytes && task->transfer.sends) SQ_TRY(sq_device_read(device, buffer->name, memory, 0, residents->staging, bytes));
  exchange(residents, task, bytes);
  return bytes && !task->transfer.sends
             ? sq_device_write(device, buffer->name, memory, 0, residents->staging, bytes, true)
             : NULL;
}

void sq_end_transfers(sq_residents *residents, const int64_t *rows, bool failed) {
  const squall_graph *graph = residents->graph;
  const sq_task *task = residents->last_transfer ? residents->last_transfer + 1 : graph->tasks;
  for (; failed && task < graph->tasks + graph->task_count; task++)
    if (task->kind == SQ_TRANSFER)
      exchange(residents, task, sq_buffer_bytes(task->output->buffer, sq_capacity(task->output->buffer, rows)));
  residents->last_transfer = NULL;
}
