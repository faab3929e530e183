// Reading a request's tools.
#include "server/tools/toolbox.h"

#include "server/fields.h"
#include "server/tools/parser.h"

#include <string.h>

enum { MOST_TOOLS = 512 };
enum { AUTO, REQUIRED, NONE };

// Of {"type": "function", "function": {"name": NAME}}.
static squall_status *read_name(sq_fields tool, sq_fields *function, const char **name) {
  SQ_TRY(sq_read_choice(tool, "type", "function", &(int){0}));
  SQ_TRY(sq_read_object(tool, "function", function));
  return sq_need_word(*function, "name", name);
}

// Templates count on a description and on parameters, which a request may leave out.
static squall_status *add_tool(sq_fields tool, sq_toolbox *box) {
  sq_fields function;
  const char *name, *description = "";
  json_t *parameters;
  bool strict = false;
  SQ_TRY(read_name(tool, &function, &name));
  if (!*name || strlen(name) > SQ_LONGEST_TOOL_NAME || sq_tool_name_size(sq_span_of(name)) != strlen(name))
    return sq_refuse_field(function, "name", "must be 1 to %d letters, digits and _-.:", SQ_LONGEST_TOOL_NAME);
  if (json_object_get(box->functions, name)) return sq_refuse_field(function, "name", "repeats '%s'", name);
  SQ_TRY(sq_read_word(function, "description", &description));
  SQ_TRY(sq_read_field(function, "parameters", SQ_OBJECT, &parameters));
  SQ_TRY(sq_read_switch(function, "strict", &strict));
  box->strict |= strict;

  json_t *none = json_pack("{ss s{}}", "type", "object", "properties");
  json_array_append_new(box->tools,
                        json_pack("{ss s{ss ss sO}}", "type", "function", "function", "name", name, "description",
                                  description, "parameters", json_object_size(parameters) ? parameters : none));
  json_t *schema = json_copy(json_object_size(parameters) ? parameters : none);
  json_decref(none);
  json_object_update_missing_new(schema, json_pack("{ss}", "type", "object"));
  const json_t *properties = json_object_get(schema, "properties");
  if (json_is_object(properties) && !json_object_size(properties))
    json_object_update_missing_new(schema, json_pack("{sb}", "additionalProperties", false));
  return json_object_set_new(box->functions, name, schema) == 0 ? NULL : sq_out_of_memory();
}

static squall_status *allow(sq_fields tool, const json_t *offered, json_t *allowed) {
  sq_fields function;
  const char *name;
  SQ_TRY(read_name(tool, &function, &name));
  if (json_object_set(allowed, name, json_object_get(offered, name)) == 0) return NULL;
  return sq_refuse_field(function, "name", "is '%.100s', which is not among the tools", name);
}

static squall_status *read_allowed(sq_fields choice, const json_t *offered, json_t *allowed, int *mode) {
  int is_list = false;
  SQ_TRY(sq_read_choice(choice, "type", "function|allowed_tools", &is_list));
  *mode = is_list ? AUTO : REQUIRED;
  if (!is_list) return allow(choice, offered, allowed);
  sq_fields list, tool;
  json_t *tools;
  SQ_TRY(sq_read_object(choice, "allowed_tools", &list));
  SQ_TRY(sq_read_choice(list, "mode", "auto|required", mode));
  SQ_TRY(sq_need_field(list, "tools", SQ_LIST, &tools));
  for (size_t i = 0; i < json_array_size(tools); i++) {
    SQ_TRY(sq_read_item(list, "tools", i, &tool));
    SQ_TRY(allow(tool, offered, allowed));
  }
  return NULL;
}

// The model is told only of the tools that it may call.
static void drop_others(sq_toolbox *box) {
  for (size_t i = json_array_size(box->tools); i-- > 0;) {
    const json_t *name = json_object_get(json_object_get(json_array_get(box->tools, i), "function"), "name");
    if (!json_object_get(box->functions, json_string_value(name))) json_array_remove(box->tools, i);
  }
}

static squall_status *read_tool_choice(sq_fields body, sq_toolbox *box, int *mode) {
  json_t *given;
  SQ_TRY(sq_read_field(body, "tool_choice", SQ_STRING | SQ_OBJECT, &given));
  if (!json_is_object(given)) return sq_read_choice(body, "tool_choice", "auto|required|none", mode);
  json_t *offered = box->functions;
  box->functions = json_object();
  box->single |= json_object_get(given, "function") != NULL;
  squall_status *status = read_allowed((sq_fields){body.x, given, "tool_choice"}, offered, box->functions, mode);
  json_decref(offered);
  drop_others(box);
  return status;
}

squall_status *sq_toolbox_read(sq_exchange *x, sq_toolbox *box) {
  const sq_fields body = sq_body_fields(x);
  *box = (sq_toolbox){json_array(), json_object()};
  json_t *tools;
  SQ_TRY(sq_read_field(body, "tools", SQ_LIST, &tools));
  if (json_array_size(tools) > MOST_TOOLS) return sq_refuse_field(body, "tools", "has more than %d items", MOST_TOOLS);
  for (size_t i = 0; i < json_array_size(tools); i++) {
    sq_fields tool;
    SQ_TRY(sq_read_item(body, "tools", i, &tool));
    SQ_TRY(add_tool(tool, box));
  }
  bool parallel = true;
  int mode = AUTO;
  SQ_TRY(sq_read_switch(body, "parallel_tool_calls", &parallel));
  box->single = !parallel || !x->service->style.format->separator;
  SQ_TRY(read_tool_choice(body, box, &mode));
  box->required = mode == REQUIRED;
  if (box->required && !json_array_size(box->tools))
    return sq_refuse_field(body, "tool_choice", "requires a call, but there are no tools");
  if (mode == NONE || !json_array_size(box->tools)) sq_toolbox_free(box);
  return NULL;
}

void sq_toolbox_free(sq_toolbox *box) {
  json_decref(box->tools);
  json_decref(box->functions);
  *box = (sq_toolbox){0};
}
