// Compiling and rendering, each as one run.
#include "models/jinja/jinja.h"

#include "models/jinja/evaluator.h"

#include <stdlib.h>

struct sq_jinja {
  sq_arena arena; // holds this struct too
  const jinja_node *root;
};

typedef struct {
  sq_span source;
  sq_jinja *jinja;
} compilation;

static void compile(jinja_run *run, void *state) {
  compilation *job = state;
  jinja_node *root = sq_jinja_parse(run, (jinja_string){job->source.data, NULL, job->source.size});
  sq_jinja_resolve(run, root);
  job->jinja = JINJA_NEW(run, sq_jinja, 1);
  *job->jinja = (sq_jinja){run->arena, root};
}

squall_status *sq_jinja_compile(sq_span source, sq_jinja **jinja) {
  jinja_run run = {.code = SQUALL_BAD_FILE};
  compilation job = {source};
  squall_status *status = sq_jinja_attempt(&run, compile, &job);
  if (status) sq_arena_free(&run.arena);
  *jinja = job.jinja;
  return status;
}

void sq_jinja_free(sq_jinja *jinja) {
  if (jinja) sq_arena_free(&jinja->arena);
}

static jinja_value import_string(jinja_run *run, const char *data, size_t size) {
  return jinja_text((jinja_string){data, memset(JINJA_NEW(run, uint8_t, size), 1, size), size});
}

static jinja_value import(jinja_run *run, const sq_jinja_input *input, json_t *json);

static jinja_value import_array(jinja_run *run, const sq_jinja_input *input, json_t *array) {
  const jinja_list list = {JINJA_NEW(run, jinja_value, json_array_size(array)), json_array_size(array)};
  for (size_t i = 0; i < list.count; i++) list.items[i] = import(run, input, json_array_get(array, i));
  return sq_jinja_sequence(run, JINJA_LIST, list);
}

static jinja_value import_object(jinja_run *run, const sq_jinja_input *input, json_t *object) {
  jinja_dict dict = {JINJA_NEW(run, jinja_entry, json_object_size(object))};
  for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member)) {
    const char *key = json_object_iter_key(member);
    jinja_entry *entry = &dict.entries[dict.count++];
    entry->key = import_string(run, key, json_object_iter_key_len(member));
    entry->value = import(run, input, json_object_iter_value(member));
    if (entry->value.kind != JINJA_STRING || !input->trusts) continue;
    jinja_string *string = &entry->value.string;
    if (input->trusts(input->user, key, (sq_span){string->data, string->size}, object == input->variables))
      string->foreign = NULL;
  }
  return sq_jinja_mapping(run, JINJA_DICT, dict);
}

static jinja_value import(jinja_run *run, const sq_jinja_input *input, json_t *json) {
  if (json_is_string(json)) return import_string(run, json_string_value(json), json_string_length(json));
  if (json_is_integer(json)) return jinja_int(json_integer_value(json));
  if (json_is_real(json)) return jinja_float(json_real_value(json));
  if (json_is_boolean(json)) return jinja_bool(json_is_true(json));
  if (json_is_null(json)) return jinja_none();
  sq_jinja_enter(run);
  const jinja_value value = json_is_array(json) ? import_array(run, input, json) : import_object(run, input, json);
  jinja_leave(run);
  return value;
}

typedef struct {
  const jinja_node *root;
  const sq_jinja_input *input;
  jinja_builder out;
} rendering;

static void render(jinja_run *run, void *state) {
  rendering *job = state;
  jinja_scope inputs = {.variables = *import_object(run, job->input, job->input->variables).dict};
  sq_jinja_execute(run, sq_jinja_open_scope(run, &inputs, job->root), job->root->body, &job->out);
}

static squall_status *copy_output(const jinja_builder *out, sq_jinja_output *output) {
  *output = (sq_jinja_output){calloc(out->size + 1, 1), malloc(out->size + 1), out->size};
  if (!output->text || !output->foreign) {
    sq_jinja_output_free(output);
    return sq_out_of_memory();
  }
  if (out->size) {
    memcpy(output->text, out->data, out->size);
    memcpy(output->foreign, out->foreign, out->size);
  }
  return NULL;
}

squall_status *sq_jinja_render(const sq_jinja *jinja, const sq_jinja_input *input, sq_jinja_output *output) {
  *output = (sq_jinja_output){0};
  jinja_run run = {.code = SQUALL_INVALID_ARGUMENT};
  rendering job = {jinja->root, input};
  squall_status *status = sq_jinja_attempt(&run, render, &job);
  if (!status) status = copy_output(&job.out, output);
  sq_arena_free(&run.arena);
  return status;
}

void sq_jinja_output_free(sq_jinja_output *output) {
  free(output->text);
  free(output->foreign);
  *output = (sq_jinja_output){0};
}
