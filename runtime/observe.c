// Reading tasks' results back for an observer, before their scratch is used again.
#include "base/text.h"
#include "runtime/device.h"

#include <stdlib.h>

void squall_device_observe(squall_device *device, squall_observer_fn *observer, void *user) {
  sq_device_settle(device);
  device->observer = observer;
  device->observer_user = user;
}

static squall_status *show(squall_device *device, const sq_launch *launch, const char *name, const sq_buffer *buffer,
                           const int64_t *rows) {
  const int64_t count = sq_capacity(buffer, rows);
  const size_t bytes = sq_buffer_bytes(buffer, count);
  if (sq_buffer_is_cache(buffer) || bytes == 0) return NULL;
  void *data = malloc(bytes);
  if (!data) return sq_out_of_memory();
  squall_status *status = device->executor->read(device, sq_launch_operand(launch, buffer)->memory, 0, data, bytes);
  const squall_task_result result = {sizeof result, name, buffer->type, count, buffer->columns, data};
  if (!status && !device->observer(device->observer_user, &result))
    status = sq_fail(SQUALL_INVALID_ARGUMENT, "the observer ended the run at %s", name);
  free(data);
  return status;
}

static bool is_first_write(const sq_launch *launch, size_t index) {
  for (size_t i = 0; i < index; i++)
    if (launch->operands[i].written && launch->operands[i].buffer == launch->operands[index].buffer) return false;
  return launch->operands[index].written;
}

static squall_status *show_further_buffers(squall_device *device, const sq_launch *launch, const int64_t *rows) {
  const sq_task *task = launch->step->main;
  squall_status *status = NULL;
  for (size_t i = 0; i < task->input_count && !status; i++) {
    const sq_buffer *buffer = launch->operands[i].buffer;
    if (!is_first_write(launch, i) || buffer == task->output->buffer) continue;
    sq_text name = {0};
    sq_text_format(&name, "%s:%s", task->name, buffer->name);
    status = name.failed ? sq_out_of_memory() : show(device, launch, name.data, buffer, rows);
    sq_text_free(&name);
  }
  return status;
}

squall_status *sq_observe(squall_device *device, const sq_launch *launch, const int64_t *rows) {
  const sq_step *step = launch->step;
  for (const sq_task *task = step->tasks; task < step->tasks + step->count; task++)
    if (sq_step_keeps(step, task)) SQ_TRY(show(device, launch, task->name, task->output->buffer, rows));
  return launch->kind == SQ_LAUNCH_USER ? show_further_buffers(device, launch, rows) : NULL;
}
