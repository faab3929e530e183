// A graph file's tasks: finding what each touches, putting them in order, and adding the built-in ones.
#include "taskgraph/file/file.h"
#include "taskgraph/file/order.h"

#include <string.h>

typedef struct {
  squall_graph_file *file;
  squall_graph *graph;
  const char *name;
  sq_fields f;
} reading;

squall_status *sq_find_value(const squall_graph_file *file, const json_t *name, squall_value **value) {
  *value = NULL;
  if (!json_is_string(name)) return sq_json_mismatch(name, "a name");
  if ((*value = squall_graph_find(file->graph, json_string_value(name)))) return NULL;
  return sq_fail(SQUALL_BAD_FILE, "no buffer or result is called %s", json_string_value(name));
}

// A name, or a slice.
static squall_status *read_operand(const reading *r, json_t *json, squall_value **value) {
  if (!json_is_object(json)) return sq_find_value(r->file, json, value);
  sq_fields f = sq_fields_of(json, r->f.variables);
  sq_fields_allow(&f, "of, first, columns");
  sq_fields_record(&f, "of", sq_find_value(r->file, sq_field_any(&f, "of"), value));
  const int64_t first = SQ_OPTIONAL(sq_field_integer, &f, 0, "first", 0, SQ_MAX_DIMENSION);
  const int64_t columns = sq_field_integer(&f, "columns", 1, SQ_MAX_DIMENSION);
  SQ_TRY(f.status);
  *value = squall_slice(r->graph, *value, first, columns);
  return sq_take_graph_failure(r->graph);
}

static squall_value *operand(reading *r, const char *key) {
  json_t *json = sq_field_any(&r->f, key);
  squall_value *value = NULL;
  if (json) sq_fields_record(&r->f, key, read_operand(r, json, &value));
  return value;
}

static squall_value *optional_operand(reading *r, const char *key) {
  return sq_field(&r->f, key) ? operand(r, key) : NULL;
}

// The API takes 0 for a default, so a file's 0 must not get there.
static float optional_factor(reading *r, const char *key) {
  const float factor = (float)SQ_OPTIONAL(sq_field_real, &r->f, 0, key);
  if (factor == 0 && sq_field(&r->f, key)) sq_fields_record(&r->f, key, sq_fail(SQUALL_BAD_FILE, "it cannot be 0"));
  return factor;
}

// After a bad field these functions still call the API, which fails too. The field's failure is the one to report.

static squall_value *gather(reading *r) {
  squall_value *table = operand(r, "table");
  return squall_gather(r->graph, r->name, table, operand(r, "indices"));
}

static squall_value *norm(reading *r) {
  squall_value *x = operand(r, "x");
  squall_norm_options o = {sizeof o, .weight = operand(r, "weight")};
  o.bias = optional_operand(r, "bias");
  o.epsilon = (float)sq_field_real(&r->f, "epsilon");
  o.group = SQ_OPTIONAL(sq_field_integer, &r->f, 0, "group", 1, SQ_MAX_DIMENSION);
  o.centered = sq_field_flag(&r->f, "centered");
  return squall_norm(r->graph, r->name, x, &o);
}

static squall_value *matmul(reading *r) {
  squall_value *x = operand(r, "x"), *weights[SQ_MAX_STACK] = {0};
  json_t *list = sq_field(&r->f, "weight");
  if (!json_is_array(list)) return squall_matmul(r->graph, r->name, x, operand(r, "weight"));
  for (size_t i = 0; i < json_array_size(list) && i < SQ_MAX_STACK; i++)
    sq_fields_record(&r->f, "weight", sq_find_value(r->file, json_array_get(list, i), &weights[i]));
  return squall_matmul_stacked(r->graph, r->name, x, weights, json_array_size(list));
}

static squall_value *matmul_heads(reading *r) {
  squall_value *x = operand(r, "x");
  return squall_matmul_heads(r->graph, r->name, x, operand(r, "weight"));
}

static squall_value *matmul_experts(reading *r) {
  squall_value *x = operand(r, "x");
  squall_experts_options o = {sizeof o, .routes = operand(r, "routes")};
  o.weight = operand(r, "weight");
  o.second = optional_operand(r, "second");
  o.bias = optional_operand(r, "bias");
  return squall_matmul_experts(r->graph, r->name, x, &o);
}

static int32_t optional_count(reading *r, const char *key) {
  return (int32_t)SQ_OPTIONAL(sq_field_integer, &r->f, 0, key, 1, SQ_MAX_CHOICES);
}

static squall_value *route(reading *r) {
  squall_value *logits = operand(r, "logits");
  squall_route_options o = {sizeof o, .bias = optional_operand(r, "bias")};
  o.count = (int32_t)sq_field_integer(&r->f, "count", 1, SQ_MAX_CHOICES);
  o.sigmoid = sq_field_flag(&r->f, "sigmoid");
  o.groups = optional_count(r, "groups");
  o.kept_groups = optional_count(r, "kept_groups");
  o.group_best = optional_count(r, "group_best");
  o.normalize = sq_field_flag(&r->f, "normalize");
  o.scale = optional_factor(r, "scale");
  o.scales = optional_operand(r, "scales");
  o.margin = optional_factor(r, "margin");
  return squall_route(r->graph, r->name, logits, &o);
}

static squall_value *mix(reading *r) {
  squall_value *x = operand(r, "x"), *weights = operand(r, "weights");
  return squall_mix(r->graph, r->name, x, weights, sq_field_integer(&r->f, "parts", 1, SQ_MAX_DIMENSION));
}

static squall_value *join(reading *r) {
  const char *const *keys = sq_operand_words[SQ_FORM_JOIN];
  squall_value *values[SQ_MAX_JOIN] = {0};
  size_t count = SQ_MAX_JOIN;
  while (count > 1 && !sq_field(&r->f, keys[count - 1])) count--;
  for (size_t i = 0; i < count; i++) values[i] = operand(r, keys[i]);
  return squall_join(r->graph, r->name, values, count, optional_operand(r, "order"));
}

static squall_value *multiply(reading *r) {
  squall_value *a = operand(r, "a");
  return squall_multiply(r->graph, r->name, a, operand(r, "b"));
}

static squall_value *
with_constant(reading *r, squall_value *(*task)(squall_graph *, const char *, squall_value *, float), const char *key) {
  squall_value *x = operand(r, "x");
  return task(r->graph, r->name, x, (float)sq_field_real(&r->f, key));
}

static squall_value *scale(reading *r) { return with_constant(r, squall_scale, "factor"); }
static squall_value *clamp(reading *r) { return with_constant(r, squall_clamp, "limit"); }
static squall_value *soft_cap(reading *r) { return with_constant(r, squall_soft_cap, "limit"); }

static squall_value *statistic(reading *r) {
  squall_value *x = operand(r, "x");
  squall_statistic_options o = {sizeof o, .mean = (float)SQ_OPTIONAL(sq_field_real, &r->f, 0, "mean")};
  o.deviation = (float)SQ_OPTIONAL(sq_field_real, &r->f, 0, "deviation");
  o.rms = (float)SQ_OPTIONAL(sq_field_real, &r->f, 0, "rms");
  return squall_statistic(r->graph, r->name, x, &o);
}

static squall_value *add(reading *r) {
  squall_value *a = operand(r, "a");
  return squall_add(r->graph, r->name, a, operand(r, "b"));
}

static squall_activation activation(reading *r) {
  return (squall_activation)sq_field_word(&r->f, "activation", sq_activation_words);
}

static squall_value *activate(reading *r) {
  squall_value *x = operand(r, "x");
  return squall_activate(r->graph, r->name, x, activation(r));
}

static squall_value *glu(reading *r) {
  squall_value *gate = operand(r, "gate"), *up = operand(r, "up");
  return squall_glu(r->graph, r->name, gate, up, activation(r));
}

static squall_value *rope(reading *r) {
  squall_value *x = operand(r, "x");
  squall_rope_options o = {sizeof o, .positions = operand(r, "positions")};
  o.frequencies = operand(r, "frequencies");
  o.head_size = sq_field_integer(&r->f, "head_size", 1, SQ_MAX_HEAD_SIZE);
  o.pairing = (squall_rope_pairing)sq_field_word(&r->f, "pairing", sq_pairing_words);
  o.magnitude = optional_factor(r, "magnitude");
  return squall_rope(r->graph, r->name, x, &o);
}

static squall_value *attention(reading *r) {
  const bool stores = sq_field(&r->f, "keys") || sq_field(&r->f, "values");
  squall_value *queries = operand(r, "queries"), *keys = stores ? operand(r, "keys") : NULL,
               *values = optional_operand(r, "values");
  squall_attention_options o = {sizeof o, .cache = operand(r, "cache")};
  o.places = operand(r, "places");
  o.pages = operand(r, "pages");
  o.scale = optional_factor(r, "scale");
  o.window = (int32_t)SQ_OPTIONAL(sq_field_integer, &r->f, 0, "window", 0, INT32_MAX);
  o.chunked = sq_field_flag(&r->f, "chunked");
  o.lengths = optional_operand(r, "lengths");
  o.soft_cap = optional_factor(r, "soft_cap");
  o.bias = optional_operand(r, "bias");
  o.bias_by_head = sq_field_flag(&r->f, "bias_by_head");
  o.bias_by_distance = sq_field_flag(&r->f, "bias_by_distance");
  o.slopes = optional_operand(r, "slopes");
  o.sinks = optional_operand(r, "sinks");
  return squall_attention(r->graph, r->name, queries, keys, values, &o);
}

static squall_value *convolve(reading *r) {
  squall_value *x = operand(r, "x");
  squall_convolve_options o = {sizeof o, .state = operand(r, "state")};
  o.places = operand(r, "places");
  o.weight = operand(r, "weight");
  o.bias = optional_operand(r, "bias");
  return squall_convolve(r->graph, r->name, x, &o);
}

static squall_value *scan(reading *r) {
  squall_value *x = operand(r, "x");
  squall_scan_options o = {sizeof o, .state = operand(r, "state")};
  o.places = operand(r, "places");
  o.steps = operand(r, "steps");
  o.step_bias = optional_operand(r, "step_bias");
  o.rates = operand(r, "rates");
  o.b = operand(r, "b");
  o.c = operand(r, "c");
  o.skip = optional_operand(r, "skip");
  return squall_scan(r->graph, r->name, x, &o);
}

static squall_value *linear_attention(reading *r) {
  squall_value *queries = operand(r, "queries"), *keys = operand(r, "keys"), *values = operand(r, "values");
  squall_linear_attention_options o = {sizeof o, .state = operand(r, "state")};
  o.places = operand(r, "places");
  o.decays = operand(r, "decays");
  o.probes = optional_operand(r, "probes");
  o.erasures = optional_operand(r, "erasures");
  o.bonus = optional_operand(r, "bonus");
  o.reads_first = sq_field_flag(&r->f, "reads_first");
  return squall_linear_attention(r->graph, r->name, queries, keys, values, &o);
}

static squall_value *delta_rule(reading *r) {
  squall_value *queries = operand(r, "queries"), *keys = operand(r, "keys"), *values = operand(r, "values");
  squall_delta_rule_options o = {sizeof o, .state = operand(r, "state")};
  o.places = operand(r, "places");
  o.steps = operand(r, "steps");
  o.step_bias = optional_operand(r, "step_bias");
  o.rates = operand(r, "rates");
  o.strengths = operand(r, "strengths");
  o.tiled = sq_field_flag(&r->f, "tiled");
  return squall_delta_rule(r->graph, r->name, queries, keys, values, &o);
}

static squall_value *argmax(reading *r) { return squall_argmax(r->graph, r->name, operand(r, "x")); }

static squall_value *top_k(reading *r) {
  squall_value *x = operand(r, "x");
  return squall_top_k(r->graph, r->name, x, sq_field_integer(&r->f, "count", 1, SQ_MAX_TOP_K));
}

static squall_value *kernel(reading *r) {
  sq_read_kernel(r->file, &r->f, r->name);
  return NULL;
}

#define BUILT_IN(fields) "name, kind, " fields ", output"

static const struct {
  squall_value *(*add)(reading *r);
  const char *fields;
} forms[] = {
    [SQ_FORM_GATHER] = {gather, BUILT_IN("table, indices")},
    [SQ_FORM_NORM] = {norm, BUILT_IN("x, weight, bias, epsilon, group, centered")},
    [SQ_FORM_MATMUL] = {matmul, BUILT_IN("x, weight")},
    [SQ_FORM_MATMUL_HEADS] = {matmul_heads, BUILT_IN("x, weight")},
    [SQ_FORM_MATMUL_EXPERTS] = {matmul_experts, BUILT_IN("x, routes, weight, second, bias")},
    [SQ_FORM_ROUTE] =
        {route,
         BUILT_IN("logits, count, sigmoid, bias, groups, kept_groups, group_best, normalize, scale, scales, margin")},
    [SQ_FORM_MIX] = {mix, BUILT_IN("x, weights, parts")},
    [SQ_FORM_JOIN] = {join, BUILT_IN("a, b, c, d, order")},
    [SQ_FORM_ADD] = {add, BUILT_IN("a, b")},
    [SQ_FORM_MULTIPLY] = {multiply, BUILT_IN("a, b")},
    [SQ_FORM_SCALE] = {scale, BUILT_IN("x, factor")},
    [SQ_FORM_CLAMP] = {clamp, BUILT_IN("x, limit")},
    [SQ_FORM_SOFT_CAP] = {soft_cap, BUILT_IN("x, limit")},
    [SQ_FORM_STATISTIC] = {statistic, BUILT_IN("x, mean, deviation, rms")},
    [SQ_FORM_ACTIVATE] = {activate, BUILT_IN("x, activation")},
    [SQ_FORM_GLU] = {glu, BUILT_IN("gate, up, activation")},
    [SQ_FORM_ROPE] = {rope, BUILT_IN("x, positions, frequencies, head_size, pairing, magnitude")},
    [SQ_FORM_ATTENTION] = {attention, BUILT_IN("queries, keys, values, cache, places, pages, lengths, window, chunked, "
                                               "scale, soft_cap, bias, bias_by_head, bias_by_distance, slopes, sinks")},
    [SQ_FORM_CONVOLVE] = {convolve, BUILT_IN("x, state, places, weight, bias")},
    [SQ_FORM_SCAN] = {scan, BUILT_IN("x, state, places, steps, step_bias, rates, b, c, skip")},
    [SQ_FORM_LINEAR_ATTENTION] = {linear_attention, BUILT_IN("queries, keys, values, state, places, decays, probes, "
                                                             "erasures, bonus, reads_first")},
    [SQ_FORM_DELTA_RULE] = {delta_rule, BUILT_IN("queries, keys, values, state, places, steps, step_bias, rates, "
                                                 "strengths, tiled")},
    [SQ_FORM_ARGMAX] = {argmax, BUILT_IN("x")},
    [SQ_FORM_TOP_K] = {top_k, BUILT_IN("x, count")},
    [SQ_FORM_KERNEL] = {kernel,
                        "name, kind, source, entry, options, arguments, global, local, extent, bytes, operations"},
};

static squall_status *add_task(squall_graph_file *file, json_t *json, const char *name) {
  reading r = {file, file->graph, name, sq_fields_of(json, &file->variables)};
  const bool is_output = sq_field_flag(&r.f, "output");
  squall_value *result = forms[sq_field_word(&r.f, "kind", sq_form_words)].add(&r);
  SQ_TRY(sq_annotate(r.f.status, "task %s", name));
  if (result && is_output) squall_output(file->graph, result);
  return sq_take_graph_failure(file->graph);
}

// What is no name is left out here, and gets its error when the task is added.
static void note_access(sq_listed_task *task, const json_t *name, bool reads, bool writes) {
  if (json_is_object(name)) name = json_object_get(name, "of");
  if (json_is_string(name)) task->accesses[task->access_count++] = (sq_access){json_string_value(name), reads, writes};
}

static squall_status *list_accesses(const sq_fields *f, sq_form form, sq_arena *arena, sq_listed_task *task) {
  const json_t *arguments = sq_field(f, "arguments");
  task->accesses = SQ_NEW(arena, sq_access, SQ_MAX_OPERANDS + 1 + 3 * json_array_size(arguments));
  if (!task->accesses) return sq_out_of_memory();
  for (const char *const *key = sq_operand_words[form]; *key; key++)
    note_access(task, sq_field(f, *key), true,
                strcmp(*key, "state") == 0 || (strcmp(*key, "cache") == 0 && sq_field(f, "keys")));
  if (form != SQ_FORM_KERNEL) note_access(task, sq_field(f, "name"), false, true);
  for (size_t i = 0; i < json_array_size(arguments); i++)
    for (squall_argument_kind kind = SQUALL_ARGUMENT_READ; kind <= SQUALL_ARGUMENT_READ_WRITE; kind++)
      note_access(task, json_object_get(json_array_get(arguments, i), sq_argument_words[kind]),
                  kind != SQUALL_ARGUMENT_WRITE, kind != SQUALL_ARGUMENT_READ);
  return NULL;
}

static squall_status *list_task(const squall_graph_file *file, json_t *json, sq_names *names, sq_arena *arena,
                                sq_listed_task *task) {
  sq_fields f = sq_fields_of(json, &file->variables);
  const sq_form form = (sq_form)sq_field_word(&f, "kind", sq_form_words);
  sq_fields_allow(&f, forms[form].fields);
  task->name = sq_field_text(&f, "name");
  if (!*task->name) sq_fields_refuse(&f, "its name is empty");
  if (sq_names_find(names, task->name)) sq_fields_refuse(&f, "the name is used twice");
  if (form != SQ_FORM_KERNEL && squall_graph_find(file->graph, task->name))
    sq_fields_refuse(&f, "the name is used twice: its result takes that name, and so does a buffer");
  SQ_TRY(f.status);
  return sq_names_add(names, arena, task->name, task) ? list_accesses(&f, form, arena, task) : sq_out_of_memory();
}

static squall_status *add_tasks(squall_graph_file *file, json_t *list, sq_arena *arena) {
  const size_t count = json_array_size(list);
  sq_listed_task *tasks = SQ_NEW(arena, sq_listed_task, count);
  size_t *order = SQ_NEW(arena, size_t, count);
  if (!tasks || !order) return sq_out_of_memory();
  sq_names names = {0};
  for (size_t i = 0; i < count; i++) {
    json_t *json = json_array_get(list, i);
    SQ_TRY(sq_annotate_item(list_task(file, json, &names, arena, &tasks[i]), "task", json, i));
  }
  SQ_TRY(sq_order_tasks(file->graph, tasks, count, arena, order));
  for (size_t i = 0; i < count; i++) SQ_TRY(add_task(file, json_array_get(list, order[i]), tasks[order[i]].name));
  return NULL;
}

squall_status *sq_read_tasks(squall_graph_file *file, json_t *tasks) {
  if (json_array_size(tasks) == 0) return sq_fail(SQUALL_BAD_FILE, "field \"tasks\": the list is empty");
  sq_arena arena = {0};
  squall_status *status = add_tasks(file, tasks, &arena);
  sq_arena_free(&arena);
  for (size_t i = 0; !status && i < file->graph->buffer_count; i++) {
    const sq_buffer *buffer = file->graph->buffers[i];
    if (buffer->role == SQUALL_OUTPUT && !buffer->written)
      status = sq_fail(SQUALL_BAD_FILE, "buffer %s: it is an output, and no task writes it", buffer->name);
  }
  return status;
}
