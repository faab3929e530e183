// Rank 0 calls, and the others answer. Once loaded they are stations, until their context is freed.
#include "engine/ranks.h"

#include "base/api.h"
#include "base/numbers.h"
#include "engine/model.h"
#include "engine/state/state.h"
#include "runtime/device.h"
#include "runtime/split/split.h"
#include "taskgraph/layers.h"

#include <squall/adapter.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { GREET, LOAD, END };

// Every version must be able to read this much.
typedef struct {
  int64_t purpose;
  char version[56];
  uint64_t model; // a hash
} call;

// It is followed by each task's owner.
typedef struct {
  squall_context_options options; // whose pointers mean nothing here
  sq_target target;
  sq_room room;
  uint64_t graph, task_count; // the first is a hash
} assignment;

typedef struct {
  squall_part_info parts[SQ_MAX_DEVICES + 1];
  uint64_t count;
} receipt;

static squall_status *check_link(const squall_link *link, bool leads) {
  if (!link || !link->send || !link->receive || link->ranks > SQ_MAX_MEMBERS || link->rank < 0 ||
      link->rank >= link->ranks)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "a link needs both its functions, and at most %d ranks", SQ_MAX_MEMBERS);
  return leads == !link->rank ? NULL
                              : sq_fail(SQUALL_INVALID_ARGUMENT, "rank 0 creates contexts, and the others serve");
}

static void tell_all(const squall_link *link, const void *data, size_t bytes) {
  for (int32_t rank = 1; rank < link->ranks; rank++) link->send(link->user, rank, SQ_ORDER_LANE, data, bytes);
}

static squall_status *introduce(const squall_model *model, call *c) {
  sq_model_source source;
  SQ_TRY(sq_model_source_of(model, &source));
  *c = (call){GREET, .model = sq_hash_model(&source)};
  snprintf(c->version, sizeof c->version, "%s (%zu)", squall_version(), sizeof(assignment) + sizeof(receipt));
  return NULL;
}

static uint64_t hash_plan(const squall_planner *model) {
  const squall_graph *graph = model->graph;
  uint64_t hash = 0;
  for (size_t i = 0; i < model->source.adapter_count; i++) {
    squall_adapter_info info = {sizeof info};
    squall_adapter_describe(model->source.adapters[i], &info);
    hash = XXH3_64bits_withSeed(&info.hash, sizeof info.hash, hash);
  }
  for (size_t i = 0; i < graph->buffer_count; i++) {
    const sq_buffer *buffer = graph->buffers[i];
    hash = XXH3_64bits_withSeed(buffer->name, strlen(buffer->name), hash + sq_buffer_bytes(buffer, buffer->rows));
  }
  return hash;
}

// Loads this rank's part onto its own devices. With one device, the shares were those of the ranks.
static squall_status *load_own(sq_split *split, const squall_link *link, sq_place_request *request,
                               sq_station **station) {
  squall_placement placement;
  SQ_STRUCT_READ(&placement, request->placement);
  if (!request->device->next) placement.share_count = 0;
  SQ_TRY(sq_split_part(split, sq_member_of_rank(link, link->rank), station));
  sq_place_request own = *request;
  own.graph = (*station)->part.graph, own.placement = &placement;
  squall_status *status = sq_place(&own, &(*station)->plan);
  request->excess = own.excess, request->cache_share = own.cache_share / link->ranks;
  return status;
}

static receipt receipt_of(const squall_plan *plan, int32_t rank) {
  receipt r = {.count = plan->part_count};
  for (size_t i = 0; i < r.count; i++) r.parts[i] = plan->parts[i], r.parts[i].rank = rank;
  return r;
}

// ---- Rank 0

squall_status *sq_greet_ranks(const squall_model *model, const squall_link *link, sq_ranks *ranks) {
  SQ_TRY(check_link(link, true));
  call greeting;
  SQ_TRY(introduce(model, &greeting));
  tell_all(link, &greeting, sizeof greeting);
  ranks->memory[0] = (double)ranks->room.memory;
  squall_status *failure = NULL;
  for (int32_t rank = 1; rank < link->ranks; rank++) {
    sq_room room = {0};
    const sq_channel replies = sq_link_channel(link, rank, SQ_REPLY_LANE);
    failure = sq_first_failure(failure, sq_receive_reply(&replies, &room, sizeof room));
    ranks->memory[rank] = (double)room.memory;
    ranks->room.memory += room.memory;
    ranks->room.devices += room.devices;
    ranks->room.largest_buffer = (uint64_t)sq_min(ranks->room.largest_buffer, room.largest_buffer);
  }
  return failure;
}

static squall_status *divide(squall_context *c, const squall_link *link, const sq_ranks *ranks,
                             const sq_place_request *request, uint8_t **owners) {
  squall_placement placement;
  SQ_STRUCT_READ(&placement, request->placement);
  double by_rank[SQ_MAX_MEMBERS], shares[SQ_MAX_MEMBERS];
  memcpy(by_rank, ranks->memory, sizeof by_rank);
  if (!request->device->next) SQ_TRY(sq_read_shares(&placement, link->ranks, "rank", by_rank));
  for (int rank = 0; rank < link->ranks; rank++) shares[sq_member_of_rank(link, rank)] = by_rank[rank];
  sq_units units;
  SQ_TRY(sq_find_units(c->model.graph, &c->arena, &units));
  if (!(*owners = SQ_NEW(&c->arena, uint8_t, c->model.graph->task_count))) return sq_out_of_memory();
  sq_divide_units(&units, (sq_division){shares, link->ranks}, *owners);
  return NULL;
}

static void add_parts(squall_plan *plan, const receipt *r) {
  for (size_t i = 0; i < r->count; i++) plan->parts[plan->part_count++] = r->parts[i];
}

squall_status *sq_place_on_ranks(squall_context *c, const squall_context_options *options, const sq_ranks *ranks,
                                 sq_place_request *request) {
  const squall_link *link = options->link;
  const squall_graph *graph = c->model.graph;
  uint8_t *owners;
  SQ_TRY(divide(c, link, ranks, request, &owners));
  SQ_TRY(sq_plan_new(graph, request->device, &c->plan));
  SQ_TRY(sq_split_create(graph, owners, link->ranks, link, &c->plan->split));
  if (!(c->plan->parts = calloc((size_t)link->ranks * (SQ_MAX_DEVICES + 1), sizeof *c->plan->parts)))
    return sq_out_of_memory();
  const assignment a = {*options, request->device->target, ranks->room, hash_plan(&c->model), graph->task_count};
  tell_all(link, &(call){LOAD}, sizeof(call));
  tell_all(link, &a, sizeof a);
  tell_all(link, owners, graph->task_count);

  sq_split *split = c->plan->split;
  sq_station *own;
  squall_status *failure = load_own(split, link, request, &own);
  for (int32_t rank = 1; rank < link->ranks; rank++) {
    sq_member *m = &split->members[sq_member_of_rank(link, rank)];
    m->station.orders = sq_link_channel(link, rank, SQ_ORDER_LANE);
    m->station.replies = sq_link_channel(link, rank, SQ_REPLY_LANE);
    receipt r;
    squall_status *status = sq_receive_reply(&m->station.replies, &r, sizeof r);
    if ((m->serving = !status)) add_parts(c->plan, &r);
    failure = sq_first_failure(failure, status);
  }
  SQ_TRY(failure);
  const receipt r = receipt_of(own->plan, 0);
  add_parts(c->plan, &r);
  return sq_split_serve(split, sq_member_of_rank(link, 0));
}

void squall_link_end(const squall_link *link) { tell_all(link, &(call){END}, sizeof(call)); }

// ---- The others

typedef struct {
  const squall_model *model;
  squall_device *device;
  squall_context_options options;
  sq_channel orders, replies;
} servant;

static squall_status *compare(const servant *s, const call *theirs) {
  call ours;
  SQ_TRY(introduce(s->model, &ours));
  if (memcmp(ours.version, theirs->version, sizeof ours.version) != 0)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "it runs Squall %s, and rank 0 runs %.55s", ours.version, theirs->version);
  return ours.model == theirs->model
             ? NULL
             : sq_fail(SQUALL_INVALID_ARGUMENT, "%s is not the model that rank 0 holds", s->model->checkpoint->path);
}

static squall_status *load_assigned(const servant *s, assignment *a, const uint8_t *owners, squall_context *c,
                                    sq_split **split, sq_station **station) {
  const squall_context_options *own = &s->options;
  squall_context_options *o = &a->options;
  o->adapters = own->adapters, o->adapter_count = own->adapter_count, o->yarn_extrapolation = own->yarn_extrapolation;
  SQ_TRY(sq_plan_to_fit(c, s->model, o, a->target, a->room));
  if (c->model.graph->task_count != a->task_count || hash_plan(&c->model) != a->graph)
    return sq_fail(SQUALL_INVALID_ARGUMENT,
                   "it plans the model otherwise than rank 0; all need the same adapters and plug-ins");
  SQ_TRY(sq_split_create(c->model.graph, owners, own->link->ranks, own->link, split));
  sq_place_request request = {NULL, s->device, own->memory_limit, own->placement, o->plan_only};
  squall_status *status = load_own(*split, own->link, &request, station);
  sq_checkpoint_release(s->model->checkpoint);
  return squall_status_code(status) == SQUALL_OUT_OF_MEMORY
             ? sq_explain_no_room(&c->model, request.excess, request.cache_share, status)
             : status;
}

static squall_status *take_share(const servant *s) {
  assignment a;
  s->orders.receive(&s->orders, &a, sizeof a);
  squall_context c = {0};
  uint8_t *owners = SQ_NEW(&c.arena, uint8_t, a.task_count);
  if (!owners) return sq_out_of_memory();
  s->orders.receive(&s->orders, owners, a.task_count);
  sq_split *split = NULL;
  sq_station *station = NULL;
  squall_status *status = load_assigned(s, &a, owners, &c, &split, &station);
  const bool loaded = !status && station;
  const receipt r = loaded ? receipt_of(station->plan, s->options.link->rank) : (receipt){0};
  sq_send_reply(&s->replies, status, &r, sizeof r);
  if (loaded) {
    station->orders = s->orders, station->replies = s->replies;
    sq_station_serve(station);
  }
  sq_split_free(split);
  squall_graph_free(c.model.graph);
  sq_arena_free(&c.arena);
  return NULL;
}

squall_status *squall_context_serve(const squall_model *model, squall_device *device,
                                    const squall_context_options *options) {
  servant s = {model, device};
  SQ_STRUCT_READ(&s.options, options);
  SQ_TRY(check_link(s.options.link, false));
  s.orders = sq_link_channel(s.options.link, 0, SQ_ORDER_LANE);
  s.replies = sq_link_channel(s.options.link, 0, SQ_REPLY_LANE);
  const sq_room room = sq_room_of(device, s.options.memory_limit);
  for (call c;;) {
    s.orders.receive(&s.orders, &c, sizeof c);
    if (c.purpose == END) return NULL;
    if (c.purpose == GREET)
      sq_send_reply(&s.replies, compare(&s, &c), &room, sizeof room);
    else
      SQ_TRY(take_share(&s));
  }
}
