// The commands about architectures: planners lists them, and synth writes a random model of one.
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/session.h"

#include <string.h>

static squall_status *list_planners(sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  SQ_TRY(sq_session_load_plugins(session));
  sq_table table = {arguments->arena};
  SQ_ROW(&table, "ARCHITECTURE", "HUGGING FACE MODEL TYPES", "FROM", "DESCRIPTION");
  json_t *rows = json_array();
  squall_architecture_info info = {.struct_size = sizeof info};
  for (size_t i = 0; squall_architecture(session->plugins, i, &info); i++) {
    sq_words types = {0};
    json_t *list = json_array();
    for (const char *const *type = info.model_types; type && *type; type++) {
      SQ_APPEND(arguments->arena, &types, *type);
      json_array_append_new(list, sq_json_text(*type));
    }
    SQ_ROW(&table, info.architecture, sq_join(arguments->arena, types, ", "), info.plugin ? info.plugin : "built in",
           info.description);
    json_array_append_new(rows, json_pack("{so so so so}", "architecture", sq_json_text(info.architecture),
                                          "description", sq_json_text(info.description), "model_types", list, "plugin",
                                          sq_json_text(info.plugin)));
  }
  if (arguments->json)
    sq_print_json(json_incref(rows));
  else
    sq_table_print(&table, "");
  json_decref(rows);
  return NULL;
}

squall_status *sq_command_planners(const sq_arguments *arguments) { return sq_with_session(arguments, list_planners); }

static squall_status *synthesize(sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  if (!arguments->output) return sq_fail(SQ_WRONG_USAGE, "'synth' needs -o FILE");
  const char **settings = SQ_ARRAY(arguments->arena, const char *, arguments->settings.count + 1);
  for (size_t i = 0; i < arguments->settings.count; i++) {
    settings[i] = arguments->settings.items[i];
    if (!strchr(settings[i], '=')) return sq_fail(SQ_WRONG_USAGE, "--set: '%s' is not KEY=VALUE", settings[i]);
  }
  SQ_TRY(sq_session_load_plugins(session));
  squall_synth_options options = arguments->synth;
  options.plugins = session->plugins;
  options.settings = settings;
  return squall_synth(arguments->operand, arguments->output, &options);
}

squall_status *sq_command_synth(const sq_arguments *arguments) { return sq_with_session(arguments, synthesize); }
