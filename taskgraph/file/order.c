// A depth-first topological sort, with a stack of its own, since a chain of tasks can be very long.
#include "taskgraph/file/order.h"

#include "base/text.h"

#include <string.h>

// What is known of a buffer that some task writes.
typedef struct {
  const sq_listed_task *writer;
  bool changes; // it is state, or has several writers: what a task reads depends on when it runs
  // Of the tasks that have their place so far, those that are listed last.
  const sq_listed_task *last_writer, *last_user;
} history;

typedef enum { WAITING, ON_STACK, PLACED } progress;

typedef struct {
  const sq_listed_task *task;
  size_t next_access;
} frame;

typedef struct {
  const sq_listed_task *tasks;
  sq_names histories;
  progress *progress;
  frame *stack;
  size_t depth;
  size_t *order, placed;
} sorter;

static bool note_writer(sorter *s, const squall_graph *graph, const sq_listed_task *task, const char *name,
                        sq_arena *arena) {
  history *h = sq_names_find(&s->histories, name);
  if (h) {
    h->changes |= h->writer != task;
    return true;
  }
  const squall_value *declared = squall_graph_find(graph, name);
  if (!(h = SQ_NEW(arena, history, 1))) return false;
  *h = (history){task, declared && declared->buffer->role != SQUALL_SCRATCH && declared->buffer->role != SQUALL_OUTPUT};
  return sq_names_add(&s->histories, arena, name, h);
}

static squall_status *fail_cycle(const sorter *s, const sq_listed_task *start) {
  enum { SHOWN = 8 };
  size_t first = 0;
  while (s->stack[first].task != start) first++;
  sq_text path = {0};
  for (size_t i = first; i < s->depth && i < first + SHOWN; i++)
    sq_text_format(&path, "%s%s needs ", s->stack[i].task->name, i > first ? ", which" : "");
  if (s->depth > first + SHOWN) sq_text_format(&path, "%zu more, the last of which needs ", s->depth - first - SHOWN);
  squall_status *status = sq_text_status(&path);
  if (!status) status = sq_fail(SQUALL_BAD_FILE, "the tasks form a cycle: %s%s", path.data, start->name);
  sq_text_free(&path);
  return status;
}

static squall_status *place(sorter *s, const sq_listed_task *task) {
  for (const sq_access *access = task->accesses; access < task->accesses + task->access_count; access++) {
    history *h = sq_names_find(&s->histories, access->buffer);
    if (!h || !h->changes) continue;
    const sq_listed_task *rival = access->writes ? h->last_user : h->last_writer;
    if (rival && rival > task)
      return sq_fail(SQUALL_BAD_FILE,
                     "the order of the tasks %s and %s is ambiguous: both use %s, and the later one is needed first; "
                     "list the tasks in the order that they run",
                     task->name, rival->name, access->buffer);
    if (access->writes) h->last_writer = task;
    if (!h->last_user || h->last_user < task) h->last_user = task;
  }
  s->progress[task - s->tasks] = PLACED;
  s->order[s->placed++] = (size_t)(task - s->tasks);
  return NULL;
}

static squall_status *push(sorter *s, const sq_listed_task *task) {
  progress *state = &s->progress[task - s->tasks];
  if (*state != WAITING) return *state == PLACED ? NULL : fail_cycle(s, task);
  *state = ON_STACK;
  s->stack[s->depth++] = (frame){task, 0};
  return NULL;
}

// A built-in task that reads its own result is a cycle, and its result has its name.
static bool updates_in_place(const sq_listed_task *task, const sq_access *access, const history *h) {
  return access->writes || (h->writer == task && strcmp(access->buffer, task->name) != 0);
}

static squall_status *place_after_its_needs(sorter *s, const sq_listed_task *task) {
  SQ_TRY(push(s, task));
  while (s->depth) {
    frame *top = &s->stack[s->depth - 1];
    if (top->next_access == top->task->access_count) {
      SQ_TRY(place(s, top->task));
      s->depth--;
      continue;
    }
    // A kernel that updates a buffer which nothing else writes is no cycle, but a read of an unwritten buffer.
    const sq_access *access = &top->task->accesses[top->next_access++];
    const history *h = access->reads ? sq_names_find(&s->histories, access->buffer) : NULL;
    if (h && !h->changes && !updates_in_place(top->task, access, h)) SQ_TRY(push(s, h->writer));
  }
  return NULL;
}

squall_status *sq_order_tasks(const squall_graph *graph, const sq_listed_task *tasks, size_t count, sq_arena *arena,
                              size_t *order) {
  sorter s = {tasks, .progress = SQ_NEW(arena, progress, count), .stack = SQ_NEW(arena, frame, count), .order = order};
  if (!s.progress || !s.stack) return sq_out_of_memory();
  for (const sq_listed_task *task = tasks; task < tasks + count; task++)
    for (size_t i = 0; i < task->access_count; i++)
      if (task->accesses[i].writes && !note_writer(&s, graph, task, task->accesses[i].buffer, arena))
        return sq_out_of_memory();
  for (size_t i = 0; i < count; i++) SQ_TRY(place_after_its_needs(&s, &tasks[i]));
  return NULL;
}
