// What pays least for its bytes leaves the devices first: the tasks before the first layer, which only look rows up;
// then routed experts, a layer at a time; and then whole layers. A `retreat` counts those steps.
#include "runtime/split/place.h"

#include "base/api.h"
#include "base/numbers.h"
#include "runtime/device.h"
#include "runtime/split/split.h"
#include "runtime/split/stream.h"
#include "taskgraph/layers.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ATTEMPTS = 24 };
static const double mebibyte = 1 << 20;

typedef struct {
  squall_device *device;
  double limit;
  bool used;
  sq_memory_needs needs;
} seat;

typedef struct {
  sq_place_request *request;
  const squall_graph *graph;
  squall_placement options;
  sq_units units;
  seat seats[SQ_MAX_DEVICES + 1];
  int host; // the seat after the devices'
  double shares[SQ_MAX_DEVICES];
  bool spills;
  uint8_t *owners;

  sq_stream stream;
  int64_t streams_from;
  double stream_bytes; // of the first device's other needs
  sq_arena arena;
} placer;

squall_status *sq_read_shares(const squall_placement *placement, int count, const char *of_what, double *shares) {
  if (!placement->share_count) return NULL;
  if (placement->share_count != (size_t)count)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "there are %zu shares, for %d %s%s", placement->share_count, count, of_what,
                   count == 1 ? "" : "s");
  double total = 0;
  for (int i = 0; i < count; i++) total += (shares[i] = placement->shares[i]) >= 0 ? shares[i] : NAN;
  return isfinite(total) && total > 0 ? NULL
                                      : sq_fail(SQUALL_INVALID_ARGUMENT, "shares must be 0 or more, and not all 0");
}

static double total_of(sq_memory_needs needs) { return needs.weights + needs.caches + needs.other; }

// ---- Choosing

static size_t last_retreat(const placer *p) { return p->spills && !p->options.layers ? 2 * p->units.count + 1 : 0; }

// The first unit of the devices, when they take that many layers. With all of them they take everything.
static size_t first_unit(const sq_units *units, int32_t layers) {
  if (layers >= units->layers) return 0;
  size_t first = units->count;
  while (layers > 0) layers -= units->items[--first].layer >= 0;
  return first;
}

static void assign(placer *p, size_t retreat) {
  const size_t count = p->units.count;
  const size_t lookups = retreat > 0 && count > 1 && p->units.items[0].layer < 0;
  sq_division d = {p->shares, p->host, p->host, (size_t)sq_max(lookups, (int64_t)retreat - (int64_t)count - 1),
                   retreat ? retreat - 1 : 0};
  if (p->spills && p->options.layers) d.first = first_unit(&p->units, *p->options.layers);
  if (p->spills && p->options.host_experts) d.experts_end = count;
  sq_divide_units(&p->units, d, p->owners);
  for (const squall_pin *pin = p->options.pins; pin < p->options.pins + p->options.pin_count; pin++)
    for (size_t i = 0; i < p->graph->task_count; i++)
      if (fnmatch(pin->tasks, p->graph->tasks[i].name, 0) == 0) p->owners[i] = (uint8_t)pin->device;
  sq_tidy_owners(p->graph, p->owners);
  for (int s = 0; s <= p->host; s++)
    p->seats[s].used = memchr(p->owners, s, p->graph->task_count) || (!s && !p->graph->task_count);
}

// The seat that has every task, or -1.
static int only_seat(const placer *p) {
  int found = -1;
  for (int s = 0; s <= p->host; s++) {
    if (p->seats[s].used && found >= 0) return -1;
    if (p->seats[s].used) found = s;
  }
  return found == p->host && p->streams_from ? -1 : found;
}

static squall_status *weigh_part(placer *p, int s, const squall_graph *part) {
  seat *own = &p->seats[s];
  SQ_TRY(sq_graph_needs(part, own->device, &own->needs));
  own->needs.other += sq_graph_margin(part);
  return s == p->host && p->streams_from ? sq_stream_needs(&p->stream, part, &p->stream_bytes) : NULL;
}

// Calls `visit` with the graph of each seat that has tasks.
static squall_status *for_parts(placer *p, squall_status *(*visit)(placer *p, int s, const squall_graph *part)) {
  if (only_seat(p) >= 0) return visit(p, only_seat(p), p->graph);
  sq_split *split;
  squall_status *status = sq_split_create(p->graph, p->owners, p->host + 1, NULL, &split);
  for (int s = 0; !status && s <= p->host; s++) {
    sq_station *station;
    if (p->seats[s].used && !(status = sq_split_part(split, s, &station))) status = visit(p, s, station->part.graph);
  }
  sq_split_free(split);
  return status;
}

static squall_status *weigh(placer *p, size_t retreat) {
  assign(p, retreat);
  seat *host = &p->seats[p->host];
  if (host->used && !host->device) {
    SQ_TRY(sq_device_host(p->request->device, &host->device));
    host->limit = (double)host->device->free_memory;
  }
  p->stream_bytes = 0;
  for (int s = 0; s <= p->host; s++) p->seats[s].needs = (sq_memory_needs){0};
  SQ_TRY(for_parts(p, weigh_part));
  p->seats[0].needs.other += p->stream_bytes;
  return NULL;
}

// The first of `count` seats whose needs are beyond its limit, or NULL.
static const seat *overfull(const placer *p, int count) {
  for (const seat *s = p->seats; s < p->seats + count; s++)
    if (total_of(s->needs) > s->limit) return s;
  return NULL;
}

// Takes the least retreat that fits the devices, or else the last.
static squall_status *search(placer *p) {
  SQ_TRY(weigh(p, 0));
  size_t fails = 0, fits = last_retreat(p);
  if (!fits || !overfull(p, p->host)) return NULL;
  while (fits - fails > 1) {
    const size_t middle = (fails + fits) / 2;
    SQ_TRY(weigh(p, middle));
    *(overfull(p, p->host) ? &fails : &fits) = middle;
  }
  return weigh(p, fits);
}

static squall_status *time_streaming(placer *p, int s, const squall_graph *part) {
  return s == p->host ? sq_stream_measure(&p->stream, part, (uint64_t)p->seats[0].limit, &p->streams_from) : NULL;
}

static squall_status *no_room(const placer *p, const seat *full) {
  double caches = 0;
  for (int s = 0; s <= p->host; s++) caches += p->seats[s].needs.caches;
  const sq_memory_needs n = full->needs;
  p->request->excess = total_of(n) - full->limit;
  p->request->cache_share = caches > 0 ? n.caches / caches : 0;
  return sq_fail(
      SQUALL_OUT_OF_MEMORY,
      "%.1f MiB of weights, %.1f MiB of cache and %.1f MiB of other buffers%s need %.1f MiB, and %s has %.1f MiB free",
      n.weights / mebibyte, n.caches / mebibyte, n.other / mebibyte,
      full == &p->seats[p->host] ? ", which the devices leave over," : "", total_of(n) / mebibyte,
      full->device->info.id, full->limit / mebibyte);
}

static squall_status *choose(placer *p) {
  p->streams_from = 0;
  SQ_TRY(search(p));
  p->stream = (sq_stream){p->seats[p->host].device, p->seats[0].device, p->options.stream == SQUALL_ON};
  if (p->seats[p->host].used && p->options.stream != SQUALL_OFF && (p->stream.always || !p->request->dry))
    SQ_TRY(for_parts(p, time_streaming));
  if (p->streams_from) SQ_TRY(search(p));
  if (p->streams_from && overfull(p, p->host)) {
    p->streams_from = 0;
    SQ_TRY(search(p));
  }
  const seat *full = overfull(p, p->host + 1);
  return full ? no_room(p, full) : NULL;
}

// ---- Loading

static squall_status *load_part(const placer *p, int s, const squall_graph *part, squall_plan **plan) {
  const seat *own = &p->seats[s];
  SQ_TRY(sq_plan_new(part, own->device, plan));
  SQ_TRY(sq_plan_fill(*plan, SQUALL_PLAN_OPTIONS(.memory_limit = (uint64_t)(own->limit - (s ? 0 : p->stream_bytes)))));
  return sq_reserve_scratch(&(*plan)->residents);
}

// `blamed` gets the seat that was loading last. The host goes first, so that streaming has the device to itself.
static squall_status *load(placer *p, squall_plan **plan, int *blamed) {
  if ((*blamed = only_seat(p)) >= 0) return load_part(p, *blamed, p->graph, plan);
  *blamed = p->host;
  SQ_TRY(sq_plan_new(p->graph, p->request->device, plan));
  SQ_TRY(sq_split_create(p->graph, p->owners, p->host + 1, NULL, &(*plan)->split));
  for (int s = p->host; s >= 0; s--) {
    if (!p->seats[s].used) continue;
    sq_station *station;
    SQ_TRY(sq_split_part((*plan)->split, s, &station));
    SQ_TRY(load_part(p, *blamed = s, station->part.graph, &station->plan));
    if (s == p->host && (station->streams_from = p->streams_from)) {
      *blamed = 0;
      SQ_TRY(sq_stream_load(&p->stream, station, (uint64_t)p->seats[0].limit, (uint64_t)p->stream_bytes));
    }
    SQ_TRY(sq_split_serve((*plan)->split, s));
  }
  return NULL;
}

static squall_part_info describe(const placer *p, int s) {
  const seat *own = &p->seats[s];
  squall_part_info info = {sizeof info,
                           .overflow = s == p->host,
                           .streams_from = s == p->host ? (int32_t)p->streams_from : 0,
                           .weight_bytes = (uint64_t)own->needs.weights,
                           .cache_bytes = (uint64_t)own->needs.caches,
                           .other_bytes = (uint64_t)own->needs.other,
                           .limit = (uint64_t)own->limit};
  snprintf(info.device, sizeof info.device, "%s", own->device->info.id);
  for (const sq_unit *unit = p->units.items; unit < p->units.items + p->units.count; unit++) {
    if (unit->layer < 0) continue;
    size_t first = unit->first;
    while (p->graph->tasks[first].kind == SQ_TRANSFER) first++;
    if (p->owners[first] == s && !info.layers++) info.first_layer = unit->layer;
    info.expert_layers += p->owners[first] != s && unit->experts_end && p->owners[unit->first_expert] == s;
  }
  return info;
}

static squall_status *list_parts(const placer *p, squall_plan *plan) {
  if (!(plan->parts = calloc((size_t)p->host + 1, sizeof *plan->parts))) return sq_out_of_memory();
  for (int i = 0, s = p->host; i <= p->host; s = i++)
    if (p->seats[s].used) plan->parts[plan->part_count++] = describe(p, s);
  return NULL;
}

static squall_status *begin(placer *p) {
  const squall_placement *o = &p->options;
  p->spills = true;
  for (squall_device *device = p->request->device; device; device = device->next, p->host++) {
    p->shares[p->host] = (double)sq_usable_memory(device, p->request->memory_limit);
    p->seats[p->host] = (seat){device, p->shares[p->host]};
    p->spills &= device->executor->time != NULL; // the CPU executor has nowhere to send things
  }
  SQ_TRY(sq_read_shares(o, p->host, "device", p->shares));
  if (p->host > 1 && !p->spills && (o->layers || o->host_experts))
    return sq_fail(SQUALL_INVALID_ARGUMENT,
                   "to keep layers or experts on the host, leave cpu out of the list of devices");
  if (o->layers && *o->layers < 0)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the devices cannot take %d layers", *o->layers);
  for (const squall_pin *pin = o->pins; pin < o->pins + o->pin_count; pin++) {
    bool matches = false;
    for (size_t i = 0; pin->tasks && i < p->graph->task_count; i++)
      matches |= fnmatch(pin->tasks, p->graph->tasks[i].name, 0) == 0;
    if (!matches) return sq_fail(SQUALL_NOT_FOUND, "no task matches the pin \"%s\"", pin->tasks ? pin->tasks : "");
    if (pin->device < 0 || pin->device >= p->host)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "the pin \"%s\" names device %d, of a list of %d", pin->tasks,
                     pin->device, p->host);
  }
  if (!(p->owners = SQ_NEW(&p->arena, uint8_t, p->graph->task_count))) return sq_out_of_memory();
  return sq_find_units(p->graph, &p->arena, &p->units);
}

// Drivers allocate lazily, and report more than is free. So a device that fails gets less than it was to take.
static squall_status *place(placer *p, squall_plan **plan) {
  SQ_TRY(begin(p));
  for (int attempt = 1, blamed = 0;; attempt++) {
    SQ_TRY(choose(p));
    squall_status *status = p->request->dry ? sq_plan_new(p->graph, p->request->device, plan) : load(p, plan, &blamed);
    if (!status) return list_parts(p, *plan);
    if (p->request->dry || squall_status_code(status) != SQUALL_OUT_OF_MEMORY || blamed == p->host ||
        !last_retreat(p) || attempt == MOST_ATTEMPTS)
      return status;
    squall_status_free(status);
    squall_plan_free(*plan);
    *plan = NULL;
    p->seats[blamed].limit = floor(0.85 * total_of(p->seats[blamed].needs));
    if (!p->options.share_count) p->shares[blamed] = p->seats[blamed].limit;
  }
}

squall_status *sq_place(sq_place_request *request, squall_plan **plan) {
  *plan = NULL;
  placer p = {request, request->graph};
  SQ_STRUCT_READ(&p.options, request->placement);
  squall_status *status = place(&p, plan);
  sq_arena_free(&p.arena);
  return status;
}
