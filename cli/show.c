// The show command. A model that cannot run is still shown, and then the command fails with the reason.
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/placement.h"

#include <inttypes.h>
#include <string.h>

enum { VALUE_BYTES = 72 }; // of a value in the table; --json gives all of it

static uint64_t cache_bytes(const squall_model_summary *summary) {
  return summary->cache_bytes_per_token * (uint64_t)summary->default_context + summary->window_cache_bytes;
}

// Jansson cannot hold every number of GGUF. Such a value becomes a string.
static json_t *parse_value(const char *text) {
  json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
  return value ? value : sq_json_text(text);
}

static squall_status *read_value(const sq_session *session, const char *key, const char **text) {
  char *owned;
  SQ_TRY(squall_model_value(session->model, key, &owned));
  *text = SQ_COPY(session->arena, owned, strlen(owned));
  squall_free(owned);
  return NULL;
}

static const char *abbreviate(sq_arena *arena, const char *text) {
  if (strlen(text) <= VALUE_BYTES) return text;
  int size = VALUE_BYTES;
  while (size && sq_utf8_is_continuation(text[size])) size--;
  json_t *value = parse_value(text);
  const bool array = json_is_array(value);
  const size_t count = array ? json_array_size(value) : json_string_length(value);
  json_decref(value);
  return SQ_FORMAT(arena, "%.*s... (%zu %s)", size, text, count, array ? "items" : "bytes");
}

static void print_summary(sq_arena *arena, const squall_model_summary *summary) {
  sq_table table = {arena};
  SQ_ROW(&table, "model", summary->description);
  SQ_ROW(&table, "architecture", summary->architecture);
  SQ_ROW(&table, "parameters", SQ_FORMAT(arena, "%" PRIu64, summary->parameters));
  SQ_ROW(&table, "layers", SQ_FORMAT(arena, "%d", summary->layers));
  SQ_ROW(&table, "embedding size", SQ_FORMAT(arena, "%d", summary->embedding_size));
  SQ_ROW(&table, "vocabulary size", SQ_FORMAT(arena, "%d", summary->vocabulary_size));
  SQ_ROW(&table, "trained context",
         summary->trained_context ? SQ_FORMAT(arena, "%d", summary->trained_context) : "not stated");
  puts("Model:");
  sq_table_print(&table, "  ");

  table = (sq_table){arena};
  SQ_ROW(&table, "weights", sq_format_bytes(arena, summary->weight_bytes), NULL);
  const char *windows = summary->window_cache_bytes ? SQ_FORMAT(arena, ", and %s for sliding windows",
                                                                sq_format_bytes(arena, summary->window_cache_bytes))
                                                    : "";
  SQ_ROW(&table, "cache", sq_format_bytes(arena, cache_bytes(summary)),
         SQ_FORMAT(arena, "for the default context of %d tokens, %s each%s", summary->default_context,
                   sq_format_bytes(arena, summary->cache_bytes_per_token), windows));
  SQ_ROW(&table, "together", sq_format_bytes(arena, summary->weight_bytes + cache_bytes(summary)), NULL);
  puts("\nMemory:");
  sq_table_print(&table, "  ");
  putchar('\n');
}

static squall_status *print_tables(const sq_session *session, bool planned) {
  sq_arena *arena = session->arena;
  if (planned) print_summary(arena, &session->summary);
  if (session->context) sq_print_placement(arena, session->context), putchar('\n');
  sq_table table = {arena};
  const char *key, *text;
  for (size_t i = 0; (key = squall_model_key(session->model, i)); i++) {
    SQ_TRY(read_value(session, key, &text));
    SQ_ROW(&table, key, abbreviate(arena, text));
  }
  puts("Metadata:");
  sq_table_print(&table, "  ");

  table = (sq_table){arena};
  squall_tensor_info tensor = {.struct_size = sizeof tensor};
  for (size_t i = 0; squall_model_tensor(session->model, i, &tensor); i++) {
    sq_words sizes = {0};
    for (int axis = 0; axis < tensor.rank; axis++)
      SQ_APPEND(arena, &sizes, SQ_FORMAT(arena, "%" PRId64, tensor.shape[axis]));
    SQ_ROW(&table, tensor.name, tensor.type_name, SQ_FORMAT(arena, "[%s]", sq_join(arena, sizes, ", ")),
           sq_format_bytes(arena, tensor.bytes));
  }
  if (table.cells.count) puts("\nTensors:");
  sq_table_print(&table, "  ");
  return NULL;
}

static json_t *describe_summary(const squall_model_summary *summary) {
  json_t *memory =
      json_pack("{sI sI sI sI si}", "weight_bytes", (json_int_t)summary->weight_bytes, "cache_bytes",
                (json_int_t)cache_bytes(summary), "cache_bytes_per_token", (json_int_t)summary->cache_bytes_per_token,
                "window_cache_bytes", (json_int_t)summary->window_cache_bytes, "context", summary->default_context);
  return json_pack("{so sI si si si si so}", "architecture", sq_json_text(summary->architecture), "parameters",
                   (json_int_t)summary->parameters, "layers", summary->layers, "embedding_size",
                   summary->embedding_size, "vocabulary_size", summary->vocabulary_size, "trained_context",
                   summary->trained_context, "memory", memory);
}

static json_t *describe_tensors(const squall_model *model) {
  json_t *tensors = json_array();
  squall_tensor_info tensor = {.struct_size = sizeof tensor};
  for (size_t i = 0; squall_model_tensor(model, i, &tensor); i++) {
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor.rank; axis++) json_array_append_new(shape, json_integer(tensor.shape[axis]));
    json_array_append_new(tensors, json_pack("{so ss so sI}", "name", sq_json_text(tensor.name), "type",
                                             tensor.type_name, "shape", shape, "bytes", (json_int_t)tensor.bytes));
  }
  return tensors;
}

static squall_status *describe_metadata(const sq_session *session, json_t *metadata) {
  const char *key, *text;
  for (size_t i = 0; (key = squall_model_key(session->model, i)); i++) {
    SQ_TRY(read_value(session, key, &text));
    json_t *name = sq_json_text(key);
    json_object_set_new(metadata, json_string_value(name), parse_value(text));
    json_decref(name);
  }
  return NULL;
}

static squall_status *print_json(const sq_session *session, bool planned) {
  json_t *report = planned ? describe_summary(&session->summary) : json_object(), *metadata = json_object();
  json_object_set_new(report, "path", sq_json_text(session->path));
  if (session->context) json_object_set_new(report, "placement", sq_describe_placement(session->context));
  json_object_set_new(report, "metadata", metadata);
  json_object_set_new(report, "tensors", describe_tensors(session->model));
  squall_status *status = describe_metadata(session, metadata);
  if (!status) sq_print_json(json_incref(report));
  json_decref(report);
  return status;
}

// A model that fits nowhere is still shown.
static squall_status *place(sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  squall_abilities abilities = {sizeof abilities};
  SQ_TRY(squall_model_abilities(session->model, &abilities));
  if (!abilities.generates) return NULL;
  session->quiet = true;
  SQ_TRY(sq_session_open_device(session, arguments->device.id, 0));
  squall_context_options options = sq_session_context_options(session, arguments->context.context_size, 0);
  options.plan_only = true;
  squall_status *status = squall_context_create(session->model, session->device, &options, &session->context);
  if (squall_status_code(status) != SQUALL_OUT_OF_MEMORY) return status;
  sq_note("%s", squall_status_message(status));
  squall_status_free(status);
  return NULL;
}

static squall_status *show(sq_session *session) {
  SQ_TRY(sq_session_open_model(session));
  const bool has_weights = squall_model_tensor(session->model, 0, SQUALL_STRUCT(squall_tensor_info, .rank = 0));
  squall_status *problem = has_weights ? sq_session_summarize(session) : NULL;
  if (has_weights && !problem) SQ_TRY(place(session));
  squall_status *status = (session->arguments->json ? print_json : print_tables)(session, has_weights && !problem);
  if (status) squall_status_free(problem);
  return status ? status : problem;
}

squall_status *sq_command_show(const sq_arguments *arguments) { return sq_with_session(arguments, show); }
