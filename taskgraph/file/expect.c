// The results that a graph file expects: reading them, and comparing a plan's with them.
#include "base/api.h"
#include "taskgraph/file/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const sq_buffer *field_result(const squall_graph_file *file, sq_fields *f, const char *key) {
  squall_value *value;
  sq_fields_record(f, key, sq_find_value(file, sq_field_any(f, key), &value));
  if (!value) return NULL;
  const sq_buffer *buffer = value->buffer;
  if ((buffer->role != SQUALL_OUTPUT && buffer->role != SQUALL_STATE) || sq_buffer_is_cache(buffer))
    sq_fields_record(f, key, sq_fail(SQUALL_BAD_FILE, "%s must be an output, or state that is no cache", buffer->name));
  return buffer;
}

static squall_status *has_value(const squall_graph_file *file, const sq_parameter *parameter, const json_t *json,
                                bool *equal) {
  if (parameter->is_word) {
    if (!json_is_string(json)) return sq_json_mismatch(json, "a word");
    *equal = strcmp(json_string_value(json), parameter->text) == 0;
    return NULL;
  }
  sq_number number;
  SQ_TRY(sq_json_number(json, &file->variables, parameter->number.is_real, &number));
  *equal = number.real == parameter->number.real;
  return NULL;
}

static squall_status *read_condition(const squall_graph_file *file, json_t *when, bool *holds) {
  const char *name;
  json_t *json;
  json_object_foreach(when, name, json) {
    const sq_parameter *parameter = sq_names_find(&file->variables.parameters, name);
    if (!parameter) return sq_fail(SQUALL_BAD_FILE, "there is no parameter %s", name);
    bool equal = false;
    SQ_TRY(sq_annotate(has_value(file, parameter, json, &equal), "%s", name));
    *holds &= equal;
  }
  return NULL;
}

static squall_status *read_tolerance(const squall_graph_file *file, json_t *json, sq_expectation *e) {
  sq_fields f = sq_fields_of(json, &file->variables);
  sq_fields_allow(&f, "relative, absolute");
  e->relative = SQ_OPTIONAL(sq_field_real, &f, 0, "relative");
  e->absolute = SQ_OPTIONAL(sq_field_real, &f, 0, "absolute");
  if (e->relative < 0 || e->absolute < 0 || !isfinite(e->relative + e->absolute))
    sq_fields_refuse(&f, "a tolerance must be finite, and not negative");
  return f.status;
}

static squall_status *read_npy(const squall_graph_file *file, const char *name, bool partial, sq_expectation *e) {
  const char *path = sq_path_beside(file, name);
  if (!path) return sq_out_of_memory();
  sq_npy array;
  SQ_TRY(sq_npy_open_for(path, e->buffer, partial, &array));
  double *values = SQ_NEW(&file->graph->arena, double, array.count);
  for (size_t i = 0; values && i < array.count; i++) values[i] = sq_npy_at(&array, i);
  e->values = values;
  e->count = array.count;
  sq_npy_close(&array);
  return values ? NULL : sq_out_of_memory();
}

// It is evaluated when it is compared. One element now shows most faults.
static squall_status *read_formula(const squall_graph_file *file, const char *formula, sq_expectation *e) {
  if (!(e->formula = sq_arena_copy(&file->graph->arena, formula, strlen(formula)))) return sq_out_of_memory();
  double value;
  return sq_formula_at(formula, &file->variables, e->buffer, e->first, &value);
}

typedef enum { VALUES, NPY, FORMULA, EQUALS } origin;

static void read_elements(const squall_graph_file *file, sq_fields *f, origin from, sq_expectation *e) {
  const size_t total = sq_element_count(e->buffer);
  const bool partial = sq_field(f, "first") || sq_field(f, "step");
  e->first = (size_t)SQ_OPTIONAL(sq_field_integer, f, 0, "first", 0, (int64_t)total - 1);
  e->step = (size_t)SQ_OPTIONAL(sq_field_integer, f, 1, "step", 1, INT64_MAX);
  const size_t room = e->count = (total - 1 - e->first) / e->step + 1;
  if (from == VALUES) {
    e->values = sq_field_numbers(file, f, "values", e->buffer, &e->count);
  } else if (from == NPY) {
    sq_fields_record(f, "npy", read_npy(file, sq_field_template(f, "npy", &file->graph->arena), partial, e));
  } else if (from == FORMULA) {
    sq_fields_record(f, "formula", read_formula(file, sq_field_text(f, "formula"), e));
  } else if ((e->other = field_result(file, f, "equals"))) {
    if (e->other == e->buffer || e->other->rows != e->buffer->rows || e->other->columns != e->buffer->columns)
      sq_fields_refuse(f, "%s can only equal another buffer of its shape, and %s is not one", e->buffer->name,
                       e->other->name);
  }
  if (e->count == 0 || e->count > room)
    sq_fields_refuse(f, "it has %zu values, and %s has room for 1 to %zu", e->count, e->buffer->name, room);
  if (e->count < total && !partial)
    sq_fields_refuse(f, "it has %zu values for the %zu of %s; to check a part, say which comes \"first\"", e->count,
                     total, e->buffer->name);
}

static squall_status *read_expectation(squall_graph_file *file, json_t *json) {
  sq_fields f = sq_fields_of(json, &file->variables);
  sq_fields_allow(&f, "buffer, values, npy, formula, equals, first, step, tolerance, when");
  sq_expectation e = {field_result(file, &f, "buffer")};
  const origin from = (origin)sq_fields_one_of(&f, (const char *const[]){"values", "npy", "formula", "equals", NULL});
  if (e.buffer && e.buffer->type != SQUALL_I32) e.relative = e.absolute = 1e-5;
  if (sq_field(&f, "tolerance")) sq_fields_record(&f, "tolerance", read_tolerance(file, sq_field(&f, "tolerance"), &e));

  bool holds = true;
  if (sq_field(&f, "when"))
    sq_fields_record(&f, "when", read_condition(file, sq_field_object(&f, "when"), &holds));
  else if (from <= NPY && file->parameter_count)
    sq_fields_refuse(&f,
                     "the field \"when\" is missing: give the parameters that these values hold for, or {} for any");
  if (!f.status && e.buffer && holds) read_elements(file, &f, from, &e);
  if (holds)
    file->expectations[file->expectation_count++] = e;
  else
    file->skipped_count++;
  return f.status;
}

squall_status *sq_read_expectations(squall_graph_file *file, json_t *expectations) {
  const size_t count = json_array_size(expectations);
  if (!(file->expectations = SQ_NEW(&file->graph->arena, sq_expectation, count))) return sq_out_of_memory();
  for (size_t i = 0; i < count; i++)
    SQ_TRY(sq_annotate(read_expectation(file, json_array_get(expectations, i)), "expect[%zu]", i));
  return NULL;
}

static squall_status *download(squall_plan *plan, const sq_buffer *buffer, void **data) {
  const size_t bytes = sq_buffer_bytes(buffer, buffer->rows);
  return (*data = malloc(bytes)) ? squall_plan_read(plan, &buffer->whole, 0, *data, bytes) : sq_out_of_memory();
}

// A NaN is close to nothing.
static bool is_close(const sq_expectation *e, double actual, double expected) {
  return isfinite(expected) ? fabs(actual - expected) <= e->absolute + e->relative * fabs(expected)
                            : actual == expected;
}

static squall_status *compare(const squall_graph_file *file, const sq_expectation *e, const void *data,
                              const void *other) {
  size_t wrong = 0, first_wrong = 0;
  double wanted = 0;
  for (size_t i = 0; i < e->count; i++) {
    const size_t index = e->first + i * e->step;
    double expected = e->other ? sq_element(e->other->type, other, index) : e->values ? e->values[i] : 0;
    if (e->formula) SQ_TRY(sq_formula_at(e->formula, &file->variables, e->buffer, index, &expected));
    if (!is_close(e, sq_element(e->buffer->type, data, index), expected) && wrong++ == 0)
      first_wrong = index, wanted = expected;
  }
  if (!wrong) return NULL;
  const size_t columns = (size_t)e->buffer->columns;
  return sq_fail(SQUALL_DEVICE_ERROR, "%s[%zu, %zu] is %.9g, and %s %s %.9g; %zu of the %zu values compared differ",
                 e->buffer->name, first_wrong / columns, first_wrong % columns,
                 sq_element(e->buffer->type, data, first_wrong), e->other ? e->other->name : "the file",
                 e->other ? "has" : "expects", wanted, wrong, e->count);
}

static squall_status *check(const squall_graph_file *file, const sq_expectation *e, squall_plan *plan) {
  void *data = NULL, *other = NULL;
  squall_status *status = download(plan, e->buffer, &data);
  if (!status && e->other) status = download(plan, e->other, &other);
  if (!status) status = compare(file, e, data, other);
  free(data);
  free(other);
  return status;
}

squall_status *squall_graph_file_check(const squall_graph_file *file, squall_plan *plan,
                                       squall_expectations *expectations) {
  squall_expectations ours = {sizeof ours, .skipped = file->skipped_count};
  squall_status *status = NULL;
  for (int64_t run = 0; run < file->runs && !status; run++) status = squall_plan_run(plan);
  while (!status && ours.passed < file->expectation_count)
    if (!(status = check(file, &file->expectations[ours.passed], plan))) ours.passed++;
  if (expectations) SQ_STRUCT_WRITE(expectations, &ours);
  return sq_annotate(status, "%s", file->path);
}
