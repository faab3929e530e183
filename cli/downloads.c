// The commands that keep downloaded models: pull, list and rm.
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/hub/cache.h"

#include <string.h>
#include <strings.h>

static squall_status *parse_name(const sq_arguments *arguments, sq_hub_name *name) {
  if (!sq_hub_parse_name(arguments->arena, arguments->operand, name))
    return sq_fail(SQ_WRONG_USAGE, "'%s' is not a hub name, which has the form org/repo[:quant]", arguments->operand);
  if (arguments->revision) name->revision = arguments->revision;
  return NULL;
}

squall_status *sq_command_pull(const sq_arguments *arguments) {
  sq_hub_name name;
  SQ_TRY(parse_name(arguments, &name));
  const sq_hub hub = sq_hub_from_environment(arguments->arena);
  const char *path;
  SQ_TRY(sq_hub_pull(&hub, &name, &path));
  sq_print_result(sq_span_of(path));
  putchar('\n');
  return NULL;
}

static json_t *describe(const sq_cached_model *model) {
  json_t *revisions = json_array();
  for (size_t i = 0; i < model->revisions.count; i++)
    json_array_append_new(revisions, sq_json_text(model->revisions.items[i]));
  return json_pack("{so sI so so so}", "name", sq_json_text(model->name), "size", (json_int_t)model->bytes, "commit",
                   sq_json_text(model->commit), "revisions", revisions, "path", sq_json_text(model->path));
}

squall_status *sq_command_list(const sq_arguments *arguments) {
  sq_arena *arena = arguments->arena;
  const sq_hub hub = sq_hub_from_environment(arena);
  sq_cached_models models = {0};
  sq_words unfinished = {0};
  SQ_TRY(sq_cache_list(&hub, &models, &unfinished));
  if (arguments->json) {
    json_t *rows = json_array();
    for (size_t i = 0; i < models.count; i++) json_array_append_new(rows, describe(&models.items[i]));
    sq_print_json(rows);
  } else if (models.count) {
    sq_table table = {arena};
    SQ_ROW(&table, "NAME", "SIZE", "COMMIT", "REVISION");
    for (const sq_cached_model *model = models.items; model < models.items + models.count; model++)
      SQ_ROW(&table, model->name, sq_format_bytes(arena, model->bytes), model->commit,
             sq_join(arena, model->revisions, ", "));
    sq_table_print(&table, "");
  } else {
    sq_note("%s holds no model; 'squall pull org/repo' downloads one", hub.cache);
  }
  for (size_t i = 0; i < unfinished.count; i++)
    sq_note("a download of %s is unfinished: 'squall pull' resumes it, and 'squall rm' deletes it",
            unfinished.items[i]);
  return NULL;
}

// Deletes what --quant made of the models that a name covers. On safetensors, a name's quant is such a type.
static squall_status *forget_quantized(const sq_hub *hub, const sq_hub_name *name, size_t *total) {
  sq_cached_models models = {0};
  SQ_TRY(sq_cache_list(hub, &models, &(sq_words){0}));
  const size_t length = strlen(name->repository);
  for (const sq_cached_model *model = models.items; model < models.items + models.count; model++) {
    if (strcspn(model->name, ":") != length || strncmp(model->name, name->repository, length) != 0) continue;
    const char *quant = model->name[length] ? model->name + length + 1 : NULL;
    if (quant && name->quant && strcasecmp(quant, name->quant) != 0) continue;
    size_t count;
    SQ_TRY(squall_convert_forget(model->path, quant ? NULL : name->quant, &count));
    *total += count;
  }
  return NULL;
}

squall_status *sq_command_rm(const sq_arguments *arguments) {
  sq_hub_name name;
  SQ_TRY(parse_name(arguments, &name));
  const sq_hub hub = sq_hub_from_environment(arguments->arena);
  size_t forgotten = 0;
  SQ_TRY(forget_quantized(&hub, &name, &forgotten));
  squall_status *status = sq_cache_remove(&hub, &name);
  if (status && !(forgotten && squall_status_code(status) == SQUALL_NOT_FOUND)) return status;
  squall_status_free(status);
  sq_note("deleted %s", arguments->operand);
  return NULL;
}
