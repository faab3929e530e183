// A list of launches as a table, as DOT and as JSON.
#include "cli/launches.h"

#include "base/names.h"
#include "cli/console.h"

#include <string.h>

typedef struct {
  const char *kernel, *source;
  size_t number;   // from 1
  size_t launches; // that use it
} program;

typedef struct {
  squall_event event;
  sq_words tasks;
  program *program; // NULL if it runs no OpenCL C of ours
} launch;

typedef struct {
  sq_arena *arena;
  FILE *stream;
  const squall_device_info *device;
  bool with_sources;
  struct {
    launch *items;
    size_t count;
  } launches;
  struct {
    program **items;
    size_t count;
  } programs;
  sq_names by_source;
} listing;

static program *find_program(listing *l, const squall_event *event) {
  if (!event->source) return NULL;
  program *found = sq_names_find(&l->by_source, event->source);
  if (!found) {
    found = SQ_ARRAY(l->arena, program, 1);
    *found = (program){event->kernel, event->source, l->programs.count + 1};
    SQ_APPEND(l->arena, &l->programs, found);
    sq_add_name(l->arena, &l->by_source, event->source, found);
  }
  found->launches++;
  return found;
}

// "256 x 4", without trailing dimensions of 1; "auto" where the driver chooses.
static const char *describe_size(sq_arena *arena, const size_t size[3]) {
  if (!size[0]) return "auto";
  const int dimensions = size[2] > 1 ? 3 : size[1] > 1 ? 2 : 1;
  sq_words parts = {0};
  for (int i = 0; i < dimensions; i++) SQ_APPEND(arena, &parts, SQ_FORMAT(arena, "%zu", size[i]));
  return sq_join(arena, parts, " x ");
}

static const char *plural(size_t count, const char *suffix) { return count == 1 ? "" : suffix; }

static void write_text(const listing *l) {
  sq_arena *arena = l->arena;
  sq_table table = {arena, .stream = l->stream};
  SQ_ROW(&table, "launch", "kernel", "program", "global", "local", "tasks");
  for (size_t i = 0; i < l->launches.count; i++) {
    const launch *each = &l->launches.items[i];
    const squall_event *event = &each->event;
    const bool has_grid = event->global_size[0];
    SQ_ROW(&table, SQ_FORMAT(arena, "%zu", i + 1), event->kernel,
           each->program ? SQ_FORMAT(arena, "%zu", each->program->number) : "-",
           has_grid ? describe_size(arena, event->global_size) : "-",
           has_grid ? describe_size(arena, event->local_size) : "-", sq_join(arena, each->tasks, ", "));
  }
  sq_table_print(&table, "");
  fprintf(l->stream, "\n%zu launch%s of %zu program%s on %s, with kernels %s\n", l->launches.count,
          plural(l->launches.count, "es"), l->programs.count, plural(l->programs.count, "s"), l->device->id,
          l->device->kernels);
  for (size_t i = 0; l->with_sources && i < l->programs.count; i++) {
    const program *each = l->programs.items[i];
    fprintf(l->stream, "\n// ---- program %zu: %s, in %zu launch%s\n%s\n", each->number, each->kernel, each->launches,
            plural(each->launches, "es"), each->source);
  }
}

// One line of a label, in which Graphviz reads backslashes and entities.
static void write_label_line(const listing *l, const char *text) {
  static const char specials[] = "\"\\&<>";
  static const char *const escapes[] = {"\\\"", "\\\\", "&amp;", "&lt;", "&gt;"};
  for (const char *at = sq_plain_line(l->arena, text); *at; at++) {
    const char *special = strchr(specials, *at);
    if (special)
      fputs(escapes[special - specials], l->stream);
    else
      fputc(*at, l->stream);
  }
  fputs("\\n", l->stream);
}

// An arrow leads from each launch to the next.
static void write_dot(const listing *l) {
  fputs("digraph launches {\n  node [shape=box, fontname=Helvetica];\n", l->stream);
  for (size_t i = 0; i < l->launches.count; i++) {
    const launch *each = &l->launches.items[i];
    const squall_event *event = &each->event;
    fprintf(l->stream, "  l%zu [label=\"", i + 1);
    for (size_t j = 0; j < each->tasks.count; j++) write_label_line(l, each->tasks.items[j]);
    write_label_line(l, !event->global_size[0] ? event->kernel
                                               : SQ_FORMAT(l->arena, "%s: global %s, local %s", event->kernel,
                                                           describe_size(l->arena, event->global_size),
                                                           describe_size(l->arena, event->local_size)));
    fprintf(l->stream, "\"%s];\n", each->tasks.count > 1 ? ", style=filled, fillcolor=lightyellow" : "");
    if (i) fprintf(l->stream, "  l%zu -> l%zu;\n", i, i + 1);
  }
  fputs("}\n", l->stream);
}

static json_t *json_size(const size_t size[3]) {
  json_t *list = json_array();
  for (int i = 0; i < 3 && size[i]; i++) json_array_append_new(list, json_integer((json_int_t)size[i]));
  return list;
}

static void write_json(const listing *l) {
  json_t *launches = json_array(), *programs = json_array();
  for (size_t i = 0; i < l->launches.count; i++) {
    const launch *each = &l->launches.items[i];
    const squall_event *event = &each->event;
    json_array_append_new(
        launches, json_pack("{so so so so so so sf sf}", "name", sq_json_text(event->name), "tasks",
                            sq_json_words(each->tasks), "kernel", sq_json_text(event->kernel), "program",
                            each->program ? json_integer((json_int_t)each->program->number) : json_null(),
                            "global_size", json_size(event->global_size), "local_size", json_size(event->local_size),
                            "bytes", event->bytes, "operations", event->operations));
  }
  for (size_t i = 0; i < l->programs.count; i++) {
    const program *each = l->programs.items[i];
    json_array_append_new(programs, json_pack("{sI so so*}", "program", (json_int_t)each->number, "kernel",
                                              sq_json_text(each->kernel), "source",
                                              l->with_sources ? sq_json_text(each->source) : NULL));
  }
  json_t *whole = json_pack("{ss ss so so}", "device", l->device->id, "kernels", l->device->kernels, "launches",
                            launches, "programs", programs);
  json_dumpf(whole, l->stream, JSON_INDENT(2) | JSON_REAL_PRECISION(15) | JSON_ENSURE_ASCII);
  fputc('\n', l->stream);
  json_decref(whole);
}

void sq_write_launches(const sq_session *session, const squall_profile *profile, FILE *stream) {
  static void (*const writers[])(const listing *) = {
      [SQUALL_GRAPH_TEXT] = write_text, [SQUALL_GRAPH_DOT] = write_dot, [SQUALL_GRAPH_JSON] = write_json};
  listing l = {session->arena, stream, &session->device_info, session->arguments->graph.print_kernel};
  squall_event event = {.struct_size = sizeof event};
  for (size_t i = 0; squall_profile_event(profile, i, &event); i++)
    SQ_APPEND(l.arena, &l.launches, ((launch){event, sq_words_of(event.tasks), find_program(&l, &event)}));
  writers[session->arguments->graph.format](&l);
}
