// Layers are found by the names of their tasks, so no planner knows of placement.
#include "taskgraph/layers.h"

#include <stdlib.h>
#include <string.h>

// The length of a name's start, through its first number between dots; 0 if it has none.
static size_t layer_prefix(const char *name, int32_t *layer) {
  for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
    const size_t digits = strspn(dot + 1, "0123456789");
    if (!digits || digits > 8 || dot[1 + digits] != '.') continue;
    *layer = (int32_t)strtol(dot + 1, NULL, 10);
    return (size_t)(dot - name) + digits + 2;
  }
  *layer = -1;
  return 0;
}

bool sq_has_layers(const squall_graph *graph) {
  bool found = graph->has_layers;
  int32_t layer;
  for (size_t i = 0; !found && i < graph->task_count; i++) found = layer_prefix(graph->tasks[i].name, &layer) > 0;
  return found;
}

// Every task counts for something, so that a graph without weights is shared out too.
static double bytes_of(const sq_task *task) {
  double bytes = 1;
  for (size_t i = 0; i < task->input_count; i++) {
    const sq_buffer *buffer = task->inputs[i] ? task->inputs[i]->buffer : NULL;
    if (buffer && (buffer->role == SQUALL_WEIGHT || buffer->role == SQUALL_STATE))
      bytes += (double)sq_buffer_bytes(buffer, buffer->rows);
  }
  return bytes;
}

static void measure(const squall_graph *graph, sq_unit *unit) {
  for (size_t i = unit->first; i < unit->end; i++) {
    const sq_task *task = &graph->tasks[i];
    unit->bytes += bytes_of(task);
    if (task->kind != SQ_EXPERTS || !task->inputs[SQ_EXPERTS_ROUTES]) continue;
    if (!unit->experts_end) unit->first_expert = i;
    unit->experts_end = i + 1 + (i + 1 < unit->end && task[1].kind == SQ_MIX);
    unit->expert_bytes += bytes_of(task);
  }
}

squall_status *sq_find_units(const squall_graph *graph, sq_arena *arena, sq_units *units) {
  *units = (sq_units){SQ_NEW(arena, sq_unit, graph->task_count)};
  if (!units->items) return sq_out_of_memory();
  const bool has_layers = sq_has_layers(graph);
  int32_t layer;

  const char *last_name = NULL;
  for (size_t i = 0, last_size = 0; i < graph->task_count; i++) {
    const sq_task *task = &graph->tasks[i];
    const size_t size = layer_prefix(task->name, &layer);
    const bool same = has_layers && last_name && size == last_size && strncmp(task->name, last_name, size) == 0;
    if (task->kind == SQ_TRANSFER) continue;
    if (!same) {
      if (units->count) units->items[units->count - 1].end = i;
      units->items[units->count] =
          (sq_unit){units->count ? i : 0, graph->task_count, .layer = has_layers ? layer : units->layers};
      units->layers += units->items[units->count++].layer >= 0;
    }
    last_name = task->name, last_size = size;
  }
  for (size_t i = 0; i < units->count; i++) measure(graph, &units->items[i]);
  return NULL;
}

static double resident_bytes(const sq_units *units, const sq_division *d, size_t i) {
  return units->items[i].bytes - (i < d->experts_end ? units->items[i].expert_bytes : 0);
}

// A unit goes to the member in whose share its middle lies.
void sq_divide_units(const sq_units *units, sq_division division, uint8_t *owners) {
  double all_shares = 0, all_bytes = 0, before = 0;
  for (int m = 0; m < division.members; m++) all_shares += division.shares[m];
  for (size_t i = division.first; i < units->count; i++) all_bytes += resident_bytes(units, &division, i);
  int member = 0;
  double reach = division.shares[0];
  for (size_t i = 0; i < units->count; i++) {
    const sq_unit *unit = &units->items[i];
    const double bytes = i < division.first ? 0 : resident_bytes(units, &division, i);
    while (bytes > 0 && member + 1 < division.members && (before + bytes / 2) / all_bytes > reach / all_shares)
      reach += division.shares[++member];
    before += bytes;
    memset(owners + unit->first, i < division.first ? division.host : member, unit->end - unit->first);
    if (i < division.experts_end)
      memset(owners + unit->first_expert, division.host, unit->experts_end - unit->first_expert);
  }
}

void sq_tidy_owners(const squall_graph *graph, uint8_t *owners) {
  for (size_t i = 0; i < graph->task_count; i++) {
    const sq_task *task = &graph->tasks[i];
    for (size_t later = i; task->kind == SQ_STORE && later < graph->task_count; later++) {
      if (graph->tasks[later].kind != SQ_ATTENTION || graph->tasks[later].inputs[1]->buffer != task->output->buffer)
        continue;
      owners[i] = owners[later];
      break;
    }
    for (size_t earlier = 0; task->kind == SQ_TRANSFER && earlier < i; earlier++) {
      if (graph->tasks[earlier].kind != SQ_TRANSFER || graph->tasks[earlier].transfer.channel != task->transfer.channel)
        continue;
      owners[i] = owners[earlier];
      break;
    }
  }
}
