// A default context shrinks before layers leave the devices, since few sequences reach its end.
#include "engine/fit.h"

#include "base/numbers.h"
#include "engine/model.h"
#include "runtime/scratch.h"
#include "runtime/split/place.h"
#include "taskgraph/narrow.h"

#include <stdio.h>

enum { LEAST_CONTEXT = 8192, CONTEXT_STEP = 256, PIPELINE_BATCH = 128 };

sq_room sq_room_of(const squall_device *device, uint64_t limit) {
  sq_room room = {.largest_buffer = INT64_MAX};
  for (; device; device = device->next, room.devices++) {
    room.memory += sq_usable_memory(device, limit);
    room.largest_buffer = (uint64_t)sq_min(room.largest_buffer, device->target.largest_buffer);
  }
  return room;
}

// The longest context whose caches are smaller than the planned ones by `excess` bytes.
static int64_t shorter_context(const squall_planner *p, double excess) {
  const int64_t planned = sq_context_pages(p);
  const double allowed = sq_cache_bytes(p, planned) - excess;
  int64_t fits = 0;
  for (int64_t beyond = planned + 1; beyond - fits > 1;) {
    const int64_t middle = (fits + beyond) / 2;
    *(sq_cache_bytes(p, middle) <= allowed ? &fits : &beyond) = middle;
  }
  // A page less leaves room for the step's inputs, which the needs omit.
  return (fits - (p->max_sequences - 1) - (fits < planned)) * SQUALL_PAGE_TOKENS;
}

static squall_status *plan(squall_context *c, const squall_model *model, const squall_context_options *options,
                           const sq_target *target) {
  squall_graph_free(c->model.graph);
  c->model.graph = NULL;
  SQ_TRY(sq_plan_context(model, options, &c->arena, &c->model));
  if (c->model.gives_states)
    return sq_fail(SQUALL_UNSUPPORTED, "%s has no logits, so it cannot generate text; it serves to embed or to rerank",
                   model->checkpoint->path);
  squall_graph *graph = c->model.graph;
  if (options->candidates)
    c->candidates = squall_output(graph, squall_top_k(graph, "candidates", c->model.logits,
                                                      sq_min(options->candidates, c->model.logits->columns)));
  if (!target->no_fuse && !target->reference) sq_gather_early(graph, c->model.step.outputs);
  SQ_TRY(squall_graph_check(graph));
  return sq_fit_extents(graph, target);
}

// Each device has scratch of its own, and whole layers fill several of them unevenly.
static squall_status *find_excess(const squall_planner *p, const sq_target *target, sq_room room, double *excess) {
  sq_memory_needs needs = {0};
  SQ_TRY(sq_residents_needs(p->graph, target, &needs));
  SQ_TRY(sq_scratch_needs(p->graph, target, &needs));
  *excess = (needs.weights + needs.caches) * (room.devices > 1 ? 1.1 : 1) +
            room.devices * (needs.other + sq_graph_margin(p->graph)) - (double)room.memory;
  return NULL;
}

squall_status *sq_plan_to_fit(squall_context *c, const squall_model *model, squall_context_options *options,
                              sq_target target, sq_room room) {
  target.largest_buffer = room.largest_buffer;
  if (!options->batch_size && room.devices > 1) options->batch_size = PIPELINE_BATCH;
  SQ_TRY(plan(c, model, options, &target));
  const int32_t least = options->least_context_size > 0 ? options->least_context_size : LEAST_CONTEXT;
  double excess = 0;
  if (!options->context_size && c->model.context_size > least) SQ_TRY(find_excess(&c->model, &target, room, &excess));
  options->context_size = c->model.context_size;
  if (excess <= 0 ||
      sq_cache_bytes(&c->model, sq_context_pages(&c->model)) <= sq_cache_bytes(&c->model, least / SQUALL_PAGE_TOKENS))
    return NULL;
  options->context_size = (int32_t)sq_max(least, shorter_context(&c->model, excess) / CONTEXT_STEP * CONTEXT_STEP);
  return plan(c, model, options, &target);
}

static const char *smaller_type(const squall_planner *model, double excess) {
  static const struct {
    const char *name;
    double bits;
  } types[] = {{"q8_0", 8.5}, {"q6_k", 6.6}, {"q5_k_m", 5.8}, {"q4_k_m", 5}, {"q4_0", 4.7}};
  double bytes = 0;
  for (size_t i = 0; i < model->requested_count; i++) bytes += (double)model->requested[i]->tensor.bytes;
  for (size_t i = 0; i < SQ_COUNT(types); i++)
    if ((double)sq_count_parameters(model) * types[i].bits / 8 <= bytes - excess) return types[i].name;
  return NULL;
}

squall_status *sq_explain_no_room(const squall_planner *model, double excess, double cache_share,
                                  squall_status *cause) {
  if (excess <= 0) return sq_annotate(cause, "the model does not fit with a context of %d tokens", model->context_size);
  const int64_t fitting = cache_share > 0 ? shorter_context(model, excess / cache_share) : 0;
  const char *type = smaller_type(model, cache_share > 0 ? excess / cache_share : excess);
  char context[96] = "no context would fit", weights[96] = "";
  if (fitting >= SQUALL_PAGE_TOKENS)
    snprintf(context, sizeof context, "a context of %d tokens would fit, where this one has %d", (int)fitting,
             model->context_size);
  else if (!type)
    snprintf(weights, sizeof weights, ", so choose a smaller model, a smaller batch or another device");
  if (type) snprintf(weights, sizeof weights, "; weights in %s would fit with this one", type);
  squall_status *status = sq_fail(SQUALL_OUT_OF_MEMORY, "%s; %s%s", squall_status_message(cause), context, weights);
  squall_status_free(cause);
  return status;
}
