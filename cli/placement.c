// From -ngl, --tensor-split and their kin to a placement, and from a context's parts to words.
#include "cli/placement.h"

#include "cli/console.h"
#include "cli/ranks.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH = 512, PIPELINE_BATCH = 128 };

static squall_status *read_shares(sq_arena *arena, const char *text, squall_placement *placement) {
  float *shares = SQ_ARRAY(arena, float, strlen(text) + 1);
  placement->shares = shares;
  for (char *end;; text = end + 1) {
    shares[placement->share_count++] = strtof(text, &end);
    if (end == text || (*end && *end != ','))
      return sq_fail(SQ_WRONG_USAGE, "--tensor-split takes numbers with commas between them, such as 3,1");
    if (!*end) return NULL;
  }
}

static squall_status *read_pin(sq_arena *arena, const char *text, squall_pin *pin) {
  const char *sign = strrchr(text, '=');
  const size_t digits = sign ? strspn(sign + 1, "0123456789") : 0;
  if (!digits || digits > 2 || sign[1 + digits])
    return sq_fail(SQ_WRONG_USAGE, "--pin takes PATTERN=N, where N counts the devices from 0");
  *pin = (squall_pin){SQ_FORMAT(arena, "%.*s", (int)(sign - text), text), (int32_t)strtol(sign + 1, NULL, 10)};
  return NULL;
}

squall_status *sq_read_placement(sq_arguments *arguments) {
  sq_placement_flags *flags = &arguments->placement;
  flags->pipelined = sq_is_one_of_ranks() || (arguments->device.id && strchr(arguments->device.id, ','));
  for (size_t i = 0; i < arguments->bench.devices.count; i++)
    flags->pipelined |= strchr(arguments->bench.devices.items[i], ',') != NULL;
  if (!arguments->context.batch_size) arguments->context.batch_size = flags->pipelined ? PIPELINE_BATCH : BATCH;
  squall_placement *placement = SQ_ARRAY(arguments->arena, squall_placement, 1);
  squall_pin *pins = SQ_ARRAY(arguments->arena, squall_pin, flags->pins.count + 1);
  *placement =
      *SQUALL_PLACEMENT(.layers = flags->layers >= 0 ? &flags->layers : NULL, .host_experts = flags->host_experts,
                        .stream = flags->stream, .pins = pins, .pin_count = flags->pins.count);
  if (flags->shares) SQ_TRY(read_shares(arguments->arena, flags->shares, placement));
  for (size_t i = 0; i < flags->pins.count; i++) SQ_TRY(read_pin(arguments->arena, flags->pins.items[i], &pins[i]));
  arguments->context.placement = placement;
  if (placement->layers || placement->host_experts || flags->shares || flags->pins.count)
    arguments->plan.placement = placement;
  return NULL;
}

static const char *name_of(sq_arena *arena, const squall_part_info *part, bool with_rank) {
  return with_rank ? SQ_FORMAT(arena, "rank %d's %s", part->rank, part->device) : SQ_FORMAT(arena, "%s", part->device);
}

static const char *holdings_of(sq_arena *arena, const squall_part_info *part) {
  sq_words words = {0};
  if (part->layers == 1) SQ_APPEND(arena, &words, SQ_FORMAT(arena, "layer %d", part->first_layer));
  if (part->layers > 1)
    SQ_APPEND(arena, &words, SQ_FORMAT(arena, "%d layers from %d", part->layers, part->first_layer));
  if (part->expert_layers)
    SQ_APPEND(arena, &words,
              SQ_FORMAT(arena, "the experts of %d layer%s", part->expert_layers, part->expert_layers == 1 ? "" : "s"));
  const char *held = words.count ? sq_join(arena, words, " and ") : "no layer";
  return part->streams_from ? SQ_FORMAT(arena, "%s, streamed from %d tokens", held, part->streams_from) : held;
}

static bool has_ranks(const squall_context *context) {
  squall_part_info first = {sizeof first};
  return squall_context_part(context, 0, &first) && first.rank;
}

// Q4_K_M takes about five bits a weight.
static void advise_quantizing(const sq_session *session, uint64_t on_devices) {
  const squall_model_summary *s = &session->summary;
  if (s->weight_bytes >= 2 * s->parameters && s->parameters * 5 / 8 <= on_devices)
    sq_note("it would all fit the device with --quant q4_k_m, which is faster");
}

void sq_note_placement(const sq_session *session, int32_t asked_context) {
  sq_arena *arena = session->arena;
  const int32_t size = squall_context_size(session->context);
  if (!asked_context && size < session->summary.default_context)
    sq_note("the context is %d tokens, and not %d, to save memory; -c sets it", size, session->summary.default_context);
  sq_words words = {0};
  bool overflows = false;
  uint64_t on_devices = 0;
  squall_part_info part = {sizeof part};
  for (size_t i = 0; squall_context_part(session->context, i, &part); i++) {
    SQ_APPEND(
        arena, &words,
        SQ_FORMAT(arena, "%s has %s", name_of(arena, &part, has_ranks(session->context)), holdings_of(arena, &part)));
    overflows |= part.overflow;
    on_devices += part.overflow ? 0 : part.weight_bytes;
  }
  if (words.count > 1 || overflows) sq_note("%s", sq_join(arena, words, "; "));
  const sq_placement_flags *flags = &session->arguments->placement;
  if (overflows && flags->layers < 0 && !flags->host_experts) advise_quantizing(session, on_devices);
}

void sq_print_placement(sq_arena *arena, const squall_context *context) {
  sq_table table = {arena};
  SQ_ROW(&table, "device", "holds", "weights", "cache", "other", "of");
  squall_part_info part = {sizeof part};
  for (size_t i = 0; squall_context_part(context, i, &part); i++)
    SQ_ROW(&table, name_of(arena, &part, has_ranks(context)), holdings_of(arena, &part),
           sq_format_bytes(arena, part.weight_bytes), sq_format_bytes(arena, part.cache_bytes),
           sq_format_bytes(arena, part.other_bytes), sq_format_bytes(arena, part.limit));
  printf("Placement, with a context of %d tokens:\n", squall_context_size(context));
  sq_table_print(&table, "  ");
}

json_t *sq_describe_placement(const squall_context *context) {
  json_t *parts = json_array();
  squall_part_info p = {sizeof p};
  for (size_t i = 0; squall_context_part(context, i, &p); i++)
    json_array_append_new(parts, json_pack("{ss si sb si si si sI sI sI sI}", "device", p.device, "rank", p.rank,
                                           "overflow", p.overflow, "first_layer", p.first_layer, "layers", p.layers,
                                           "expert_layers", p.expert_layers, "weight_bytes", (json_int_t)p.weight_bytes,
                                           "cache_bytes", (json_int_t)p.cache_bytes, "other_bytes",
                                           (json_int_t)p.other_bytes, "limit", (json_int_t)p.limit));
  return json_pack("{si so}", "context_size", squall_context_size(context), "parts", parts);
}
