// A gather can pass tasks that treat each row by itself, if together they start from one buffer, and nothing but the
// gather needs their results.
#include "taskgraph/narrow.h"

#include <string.h>

enum { MOST_NEEDED = 16 };

// The buffers with all rows that the tasks from some point to the gather take from before that point.
typedef struct {
  struct {
    sq_buffer *buffer;
    size_t reads;
  } items[MOST_NEEDED];
  size_t count;
} needs;

static size_t place_of(const needs *n, const sq_buffer *buffer) {
  size_t i = 0;
  while (i < n->count && n->items[i].buffer != buffer) i++;
  return i;
}

// Moves the point to before `task`. False if the gather cannot pass it.
static bool pass(needs *n, const sq_task *task) {
  const sq_buffer *result = task->output->buffer;
  const size_t own = place_of(n, result);
  if (task->kind == SQ_GATHER || task->kind == SQ_STORE || task->kind == SQ_ATTENTION || task->kind == SQ_USER_KERNEL ||
      sq_is_recurrent(task) || own == n->count || result->role != SQUALL_SCRATCH ||
      n->items[own].reads != result->reads)
    return false;
  n->items[own] = n->items[--n->count];
  for (size_t i = 0; i < task->input_count; i++) {
    if (!task->inputs[i] || !task->inputs[i]->buffer->extent) continue;
    const size_t place = place_of(n, task->inputs[i]->buffer);
    if (place == MOST_NEEDED) return false;
    if (place == n->count) n->items[n->count].buffer = task->inputs[i]->buffer, n->items[n->count++].reads = 0;
    n->items[place].reads++;
  }
  return true;
}

static void redirect(squall_graph *graph, sq_task *first, const sq_task *end, sq_buffer *from, sq_buffer *to) {
  for (sq_task *task = first; task < end; task++) {
    for (size_t i = 0; i < task->input_count; i++) {
      const squall_value *old = task->inputs[i];
      if (!old || old->buffer != from) continue;
      task->inputs[i] =
          old->columns == to->columns ? &to->whole : squall_slice(graph, &to->whole, old->first, old->columns);
      from->reads--, to->reads++;
    }
  }
}

static void move_gather(squall_graph *graph, sq_task *gather, sq_task *first, sq_buffer *table) {
  sq_buffer *old_table = gather->inputs[0]->buffer, *old_rows = gather->output->buffer;
  sq_task moved = *gather;
  moved.name = sq_arena_format(&graph->arena, "%s_rows", table->name);
  if (!moved.name || squall_graph_find(graph, moved.name)) return;
  moved.output =
      sq_graph_add_buffer(graph, moved.name, SQUALL_BUFFER(.extent = old_rows->extent, .columns = table->columns));
  if (!moved.output) return;
  moved.output->buffer->written = true;

  redirect(graph, first, gather, table, moved.output->buffer);
  redirect(graph, gather + 1, graph->tasks + graph->task_count, old_rows, old_table);
  for (sq_task *task = first; task < gather; task++) {
    task->output->buffer->extent = old_rows->extent;
    task->output->buffer->rows = old_rows->rows;
  }
  moved.inputs[0] = &table->whole;
  old_table->reads--, table->reads++;
  memmove(first + 1, first, (size_t)(gather - first) * sizeof *first);
  *first = moved;
}

void sq_gather_early(squall_graph *graph, const squall_value *indices) {
  sq_task *gather = graph->tasks + graph->task_count;
  while (gather > graph->tasks && !(gather[-1].kind == SQ_GATHER && gather[-1].inputs[1] == indices)) gather--;
  if (squall_graph_failed(graph) || gather-- == graph->tasks) return;
  if (!sq_value_is_whole(gather->inputs[0]) || gather->output->buffer->role != SQUALL_SCRATCH) return;

  needs n = {{{gather->inputs[0]->buffer, 1}}, 1};
  sq_task *first = NULL;
  sq_buffer *table = NULL;
  for (sq_task *task = gather; task > graph->tasks && pass(&n, task - 1); task--)
    if (n.count == 1 && n.items[0].buffer->type == SQUALL_F32) first = task - 1, table = n.items[0].buffer;
  if (first) move_gather(graph, gather, first, table);
}
