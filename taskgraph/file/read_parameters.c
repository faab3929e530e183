// A graph file's parameters: their defaults, and the caller's overrides.
#include "base/api.h"
#include "taskgraph/file/file.h"

#include <string.h>

static bool overrides_name(const char *override, const char *name) {
  return strncmp(override, name, strlen(name)) == 0 && override[strlen(name)] == '=';
}

// The value of the last override of this name, or NULL.
static const char *override_of(const char *const *overrides, const char *name) {
  const char *value = NULL;
  for (; overrides && *overrides; overrides++)
    if (overrides_name(*overrides, name)) value = strchr(*overrides, '=') + 1;
  return value;
}

static squall_status *blame_caller(squall_status *failure) {
  return sq_recode(failure, SQUALL_BAD_FILE, SQUALL_INVALID_ARGUMENT);
}

static squall_status *check_choice(json_t *choices, const char *word) {
  sq_text list = {0};
  bool found = false;
  size_t i;
  json_t *choice;
  json_array_foreach(choices, i, choice) {
    if (!json_is_string(choice)) {
      sq_text_free(&list);
      return sq_annotate(sq_json_mismatch(choice, "a word"), "field \"choices\"");
    }
    found |= strcmp(json_string_value(choice), word) == 0;
    sq_text_format(&list, "%s%s", i ? ", " : "", json_string_value(choice));
  }
  squall_status *status =
      found ? NULL : sq_fail(SQUALL_BAD_FILE, "\"%s\" is not among its choices: %s", word, list.data ? list.data : "");
  sq_text_free(&list);
  return status;
}

static squall_status *read_word(sq_fields *f, const char *override, sq_text *text) {
  json_t *choices = sq_field_list(f, "choices");
  const char *word = sq_field_text(f, "default");
  SQ_TRY(f->status);
  SQ_TRY(check_choice(choices, word));
  if (override) SQ_TRY(blame_caller(check_choice(choices, override)));
  sq_text_format(text, "%s", override ? override : word);
  return NULL;
}

// The default decides whether the parameter is real, so that "n=1e6" gives an integer and "dt=1" a real.
static squall_status *read_number(const json_t *fallback, const char *override, const sq_variables *variables,
                                  sq_number *number) {
  SQ_TRY(sq_json_number(fallback, variables, false, number));
  if (!override) return NULL;
  const bool real = number->is_real;
  SQ_TRY(blame_caller(sq_evaluate(override, variables, real, number)));
  if (real || sq_make_integer(number)) return NULL;
  return sq_fail(SQUALL_INVALID_ARGUMENT, "its default is an integer, and %s is not", override);
}

static squall_status *read_value(json_t *json, const char *override, const sq_variables *variables,
                                 sq_parameter *parameter, sq_text *text) {
  if (json_is_object(json)) {
    sq_fields f = sq_fields_of(json, variables);
    sq_fields_allow(&f, "default, choices");
    if ((parameter->is_word = sq_field(&f, "choices"))) return read_word(&f, override, text);
    json = sq_field_any(&f, "default");
    SQ_TRY(f.status);
  }
  SQ_TRY(read_number(json, override, variables, &parameter->number));
  sq_append_number(text, parameter->number, false);
  return NULL;
}

static squall_status *read_parameter(squall_graph_file *file, const char *name, json_t *json, const char *override) {
  if (!sq_is_identifier(name))
    return sq_fail(SQUALL_BAD_FILE, "a name is up to 63 letters, digits and underscores, and starts with no digit");
  sq_arena *arena = &file->graph->arena;
  sq_parameter *parameter = &file->parameters[file->parameter_count++];
  const json_t *description = json_object_get(json, "description");
  sq_text text = {0};
  squall_status *status = read_value(json, override, &file->variables, parameter, &text);
  parameter->name = sq_arena_copy(arena, name, strlen(name));
  parameter->description = sq_arena_copy(arena, json_string_value(description), json_string_length(description));
  parameter->text = text.failed ? NULL : sq_arena_copy(arena, text.data, text.size);
  sq_text_free(&text);
  SQ_TRY(status);
  const bool kept = parameter->name && parameter->description && parameter->text &&
                    sq_names_add(&file->variables.parameters, arena, parameter->name, parameter);
  return kept ? NULL : sq_out_of_memory();
}

static squall_status *check_override(json_t *parameters, const char *override) {
  const int size = (int)strcspn(override, "=");
  if (!override[size]) return sq_fail(SQUALL_INVALID_ARGUMENT, "\"%s\" is not of the form name=value", override);
  sq_text names = {0};
  bool found = false;
  const char *name;
  json_t *json;
  json_object_foreach(parameters, name, json) {
    found |= overrides_name(override, name);
    sq_text_format(&names, "%s%s", names.size ? ", " : "", name);
  }
  squall_status *status = found ? NULL
                                : sq_fail(SQUALL_INVALID_ARGUMENT, "there is no parameter %.*s; the file has %s", size,
                                          override, names.data ? names.data : "none");
  sq_text_free(&names);
  return status;
}

squall_status *sq_read_parameters(squall_graph_file *file, json_t *parameters, const char *const *overrides) {
  for (size_t i = 0; overrides && overrides[i]; i++) SQ_TRY(check_override(parameters, overrides[i]));
  if (!(file->parameters = SQ_NEW(&file->graph->arena, sq_parameter, json_object_size(parameters))))
    return sq_out_of_memory();
  const char *name;
  json_t *json;
  json_object_foreach(parameters, name, json) {
    SQ_TRY(sq_annotate(read_parameter(file, name, json, override_of(overrides, name)), "parameter %s", name));
  }
  return NULL;
}

bool squall_graph_file_parameter(const squall_graph_file *file, size_t index, squall_parameter *parameter) {
  if (index >= file->parameter_count) return false;
  const sq_parameter *found = &file->parameters[index];
  const squall_parameter ours = {sizeof ours, found->name, found->text, found->description, found->is_word};
  SQ_STRUCT_WRITE(parameter, &ours);
  return true;
}
