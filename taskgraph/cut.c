// Cutting some tasks out of a graph, as a graph that runs alone.
#include "taskgraph/copy.h"
#include "taskgraph/file/recipe.h"

#include <squall/graph_file.h>

#include <fnmatch.h>

// How the tasks inside the cut use a buffer of the whole graph.
typedef struct {
  bool used, read, written;
  bool read_first;   // before they write it, so that it comes from outside
  bool read_outside; // after they write it
} usage;

typedef struct {
  const squall_graph *graph;
  sq_copy part;
  bool *inside;  // by task
  usage *usages; // by buffer
} cutter;

static size_t choose_tasks(const cutter *c, const char *pattern) {
  size_t count = 0;
  for (size_t i = 0; i < c->graph->task_count; i++) {
    if (fnmatch(pattern, c->graph->tasks[i].name, 0) != 0) continue;
    c->inside[i] = true;
    // A store comes right before its attention.
    if (c->graph->tasks[i].kind == SQ_STORE) c->inside[i + 1] = true;
    if (i > 0 && c->graph->tasks[i - 1].kind == SQ_STORE) c->inside[i - 1] = true;
    count++;
  }
  return count;
}

static void note_write(usage *u) {
  u->used = u->written = true;
  u->read = false;
}

static void note_usages(const cutter *c, const sq_task *task, bool inside) {
  const squall_argument *arguments = task->kind == SQ_USER_KERNEL ? task->kernel->arguments : NULL;
  for (size_t i = 0; i < task->input_count; i++) {
    if (!task->inputs[i] || (arguments && arguments[i].kind == SQUALL_ARGUMENT_WRITE)) continue;
    usage *u = &c->usages[task->inputs[i]->buffer->index];
    u->used |= inside;
    u->read |= inside;
    u->read_first |= inside && !u->written;
    u->read_outside |= !inside && u->written;
  }
  if (!inside) return;
  note_write(&c->usages[task->output->buffer->index]);
  if (sq_is_recurrent(task) && task->inputs[SQ_STATE]) note_write(&c->usages[task->inputs[SQ_STATE]->buffer->index]);
  for (size_t i = 0; arguments && i < task->input_count; i++)
    if (sq_argument_is_written(&arguments[i])) note_write(&c->usages[arguments[i].buffer->buffer->index]);
}

// Results that only the cut's own tasks read stay scratch, so that they fuse as they do in the whole graph.
static squall_role role_in_part(const sq_buffer *buffer, const usage *u) {
  if (buffer->role != SQUALL_SCRATCH && buffer->role != SQUALL_OUTPUT) return buffer->role;
  if (u->read_first) return u->written ? SQUALL_STATE : SQUALL_INPUT;
  return u->read_outside || !u->read ? SQUALL_OUTPUT : buffer->role;
}

static squall_status *copy_buffer(const cutter *c, const sq_buffer *buffer, usage *u) {
  const squall_role role = role_in_part(buffer, u);
  if (role == SQUALL_STATE && buffer->extent)
    return sq_fail(SQUALL_UNSUPPORTED, "its tasks update %s, whose rows vary; take in the task that first writes it",
                   buffer->name);
  SQ_TRY(sq_copy_buffer(&c->part, buffer, role));
  const bool needs_data = role == SQUALL_INPUT || (role == SQUALL_STATE && buffer->role != SQUALL_STATE);
  if (!needs_data || buffer->data) return NULL;
  // Integers are likely to be indices, and 0 is the only one that is always valid.
  const sq_recipe recipe = buffer->type == SQUALL_I32 ? (sq_recipe){SQ_FILL} : SQ_STANDARD_NORMAL;
  return sq_recipe_cook(&recipe, NULL, c->part.values[buffer->index]->buffer, &c->part.graph->arena);
}

static squall_status *cut(const squall_graph *graph, const char *pattern, sq_copy part, sq_arena *arena) {
  const cutter c = {graph, part, SQ_NEW(arena, bool, graph->task_count), SQ_NEW(arena, usage, graph->buffer_count)};
  if (!c.inside || !c.usages) return sq_out_of_memory();
  if (choose_tasks(&c, pattern) == 0) return sq_fail(SQUALL_NOT_FOUND, "no task matches; `squall graph` lists them");
  for (size_t i = 0; i < graph->task_count; i++) note_usages(&c, &graph->tasks[i], c.inside[i]);
  for (size_t i = 0; i < graph->buffer_count; i++)
    if (c.usages[i].used) SQ_TRY(copy_buffer(&c, graph->buffers[i], &c.usages[i]));
  for (size_t i = 0; i < graph->task_count; i++)
    if (c.inside[i]) SQ_TRY(sq_copy_task(&part, graph->tasks[i]));
  return NULL;
}

squall_status *squall_graph_cut(const squall_graph *graph, const char *pattern, squall_graph **part) {
  *part = NULL;
  SQ_TRY(squall_graph_check(graph));
  if (!pattern) return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_graph_cut needs a pattern");
  sq_copy copy;
  sq_arena arena = {0};
  squall_status *status = sq_copy_begin(graph, &copy);
  if (!status) status = cut(graph, pattern, copy, &arena);
  *part = copy.graph;
  sq_arena_free(&arena);
  if (status) {
    squall_graph_free(*part);
    *part = NULL;
  }
  return sq_annotate(status, "pattern \"%s\"", pattern);
}
