// Writes the programs that a described GPU would be given for a model, for bench/gpu_kernels.py to compile.
// It needs no GPU, no driver and no weights: a planner runs on the model's shape alone.
#include "base/new_file.h"
#include "bench/support.h"
#include "engine/mix.h"
#include "engine/plugin.h"
#include "engine/synth_metadata.h"
#include "runtime/opencl/dialects.h"
#include "runtime/opencl/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PROMPT_TOKENS = 512, CONTEXT_TOKENS = 8192, COMPUTE_UNITS = 64 };

static const char usage[] = "Usage: %s FOLDER MODEL TYPE nvidia CAPABILITY | amd TARGET | intel SUBGROUP [EXTENSIONS]\n"
                            "Writes FOLDER/N.cl, and prints a line for each: N, dialect, build options, tokens,\n"
                            "kernel, task, and whether its weights are quantised.\n";

// What each vendor's driver says of a card, as far as dialects are chosen by it.
static sq_cl_entry described(const char *vendor, const char *model, const char *extensions) {
  sq_cl_entry entry = {.info.kind = SQUALL_DEVICE_GPU,
                       .largest_buffer = 1ULL << 31,
                       .largest_group = 256,
                       .extensions = extensions,
                       .opencl_c = 30,
                       .has_subgroups = true};
  const int number = (int)strtol(model, NULL, 10);
  if (strcmp(vendor, "nvidia") == 0)
    entry.nvidia_capability = number, entry.has_subgroups = false;
  else if (strcmp(vendor, "amd") == 0)
    entry.amd_target = model, entry.opencl_c = 20;
  else if (strcmp(vendor, "intel") == 0)
    entry.smallest_subgroup = number;
  else
    must(sq_fail(SQUALL_INVALID_ARGUMENT, "there is no vendor \"%s\"; choose nvidia, amd or intel", vendor));
  return entry;
}

static sq_target target_of(const sq_cl_entry *entry) {
  sq_target target = {.gpu_shape = true, .threads = COMPUTE_UNITS, .largest_buffer = entry->largest_buffer};
  size_t best = 0;
  while (!sq_cl_dialect_suits(sq_cl_dialect_at(true, best), entry)) best++;
  for (int kernel = 0; kernel < SQ_KERNEL_COUNT; kernel++)
    sq_variant_at(kernel, sq_cl_dialect_at(true, best), entry->largest_group, 0, &target.variants[kernel]);
  return target;
}

static sq_model_source model_named(const char *name, sq_arena *arena) {
  sq_model_source model = {.optional_tensors = "all"};
  for (size_t i = 0; (model.descriptor = sq_planner_at(NULL, i)); i++) {
    for (const squall_shape *shape = model.descriptor->shapes; shape && shape->name; shape++) {
      if (strcmp(shape->name, name) != 0) continue;
      must(sq_synth_settings(&model, shape->settings, arena));
      return model;
    }
  }
  must(sq_fail(SQUALL_NOT_FOUND, "there is no model \"%s\"; `squall synth` lists them", name));
  return model;
}

// The weights get the types that `squall synth` would write.
static squall_status *set_types(squall_planner *p, const char *name) {
  sq_mix mix;
  SQ_TRY(sq_mix_find(name, true, &mix));
  sq_metadata metadata = {0};
  sq_metadata_builder builder = {&metadata, &p->graph->arena};
  sq_tensor *tensors;
  sq_synth_metadata(&p->source, "offline", (size_t)p->logits->columns, &builder);
  SQ_TRY(sq_mix_apply(&mix, p->requested, p->requested_count, &builder, &tensors));
  for (size_t i = 0; i < p->requested_count; i++) {
    const squall_value *matrix = squall_graph_find(p->graph, tensors[i].name);
    if (matrix && matrix->buffer->rows > 1) matrix->buffer->type = tensors[i].type;
  }
  return NULL;
}

// A line for each program in the folder, so that layers and steps that share one list it once.
typedef struct {
  const char *folder;
  sq_names sources;
  const char *type; // to name beside each task, if any
  int count;
  sq_arena arena;
} listing;

static void list_launch(listing *l, const sq_launch *launch, bool specialize, int64_t tokens) {
  sq_text source = {0};
  sq_source_of_launch(&source, launch, specialize);
  must(sq_text_status(&source));
  if (launch->kind == SQ_LAUNCH_KERNEL && !sq_names_find(&l->sources, source.data)) {
    char *kept = sq_arena_copy(&l->arena, source.data, source.size);
    const char *path = sq_arena_format(&l->arena, "%s/%d.cl", l->folder, l->count);
    if (!kept || !path || !sq_names_add(&l->sources, &l->arena, kept, kept)) must(sq_out_of_memory());
    sq_new_file file;
    must(sq_new_file_open(path, &file));
    must(sq_new_file_close(&file, sq_new_file_write(&file, source.data, source.size)));
    const sq_dialect *dialect = launch->variant.dialect;
    printf("%d\t%s\t%s\t%d\t%s\t%s%s%s\t%d\n", l->count++, dialect->name, sq_build_options(dialect), (int)tokens,
           sq_kernels[launch->kernel].name, launch->step->main->name, launch->when == SQ_WHEN_DEEP ? " (deep)" : "",
           l->type, launch->layouts >> SQ_LAYOUT_Q8_0 != 0);
  }
  sq_text_free(&source);
}

static squall_status *list_step(listing *l, const squall_planner *p, const sq_target *target, int64_t tokens,
                                int64_t outputs) {
  int64_t *capacities = sq_full_capacities(p->graph, &l->arena);
  if (!capacities) return sq_out_of_memory();
  capacities[p->tokens->index] = sq_bucket(target, p->tokens, tokens);
  capacities[p->outputs->index] = sq_bucket(target, p->outputs, outputs);
  sq_launch_list list;
  SQ_TRY(sq_lower(p->graph, target, capacities, &l->arena, &list));
  for (size_t i = 0; i < list.count; i++) list_launch(l, &list.launches[i], list.specialize, tokens);
  return NULL;
}

// Decoding one sequence, with `-fa off` too; decoding several; and a prompt, whose last token alone needs logits.
static squall_status *list_type(listing *l, squall_planner *p, const sq_target *target, const char *type) {
  SQ_TRY(set_types(p, type));
  SQ_TRY(list_step(l, p, target, 1, 1));
  sq_target plain = *target;
  plain.plain_attention = true;
  SQ_TRY(list_step(l, p, &plain, 1, 1));
  SQ_TRY(list_step(l, p, target, SQ_FEW_TOKENS, SQ_FEW_TOKENS));
  return list_step(l, p, target, PROMPT_TOKENS, 1);
}

int main(int count, char **arguments) {
  if (count < 6 || count > 7) {
    fprintf(stderr, usage, arguments[0]);
    return 2;
  }
  listing l = {arguments[1], .type = ""};
  const sq_cl_entry entry = described(arguments[4], arguments[5], count > 6 ? arguments[6] : "");
  const sq_target target = target_of(&entry);

  squall_planner p;
  const sq_model_source model = model_named(arguments[2], &l.arena);
  must(sq_plan_model(&model, (sq_step_limits){CONTEXT_TOKENS, PROMPT_TOKENS, SQ_FEW_TOKENS}, &p));
  const bool every = strcmp(arguments[3], "every") == 0;
  if (!every) must(list_type(&l, &p, &target, arguments[3]));
  const sq_type_info *type;
  for (size_t i = 0; every && (type = sq_type_at(i)); i++) {
    if (!type->decode || type->block_size == 1) continue;
    if (!(l.type = sq_arena_format(&l.arena, " in %s", type->name))) must(sq_out_of_memory());
    must(list_type(&l, &p, &target, type->name));
  }
  squall_graph_free(p.graph);
  sq_arena_free(&l.arena);
  return 0;
}
