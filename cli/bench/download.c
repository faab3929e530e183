// Times reading a graph's outputs.
#include "cli/bench/timing.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  const squall_graph *graph;
  squall_plan *plan;
} outputs;

static squall_status *read_outputs(void *user) {
  const outputs *o = user;
  squall_buffer_info buffer = {sizeof buffer};
  for (size_t i = 0; squall_graph_buffer(o->graph, i, &buffer); i++) {
    if (buffer.role != SQUALL_OUTPUT) continue;
    void *data = sq_allocated(malloc(buffer.bytes));
    explicit_bzero(data, buffer.bytes); // or the transfer would pay for new pages
    squall_status *status = squall_plan_read(o->plan, buffer.value, 0, data, buffer.bytes);
    free(data);
    SQ_TRY(status);
  }
  return NULL;
}

squall_status *sq_time_download(sq_arena *arena, const sq_opened_graph *opened, squall_device *device,
                                squall_plan *plan, sq_work *download) {
  sq_events events = {0};
  SQ_TRY(sq_record(arena, device, read_outputs, &(outputs){opened->graph, plan}, &events));
  *download = sq_add_up(events, SQUALL_EVENT_DOWNLOAD);
  return NULL;
}
