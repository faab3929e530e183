// Making a buffer's data, a piece at a time.
#include "taskgraph/file/recipe.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

enum { PIECE = 1024 }; // elements: whole blocks of every type

typedef struct {
  const sq_recipe *recipe;
  const sq_buffer *buffer;
  const sq_variables *variables;
  uint64_t random;
  sq_npy array;
} cook;

squall_status *sq_formula_at(const char *formula, const sq_variables *variables, const sq_buffer *buffer, size_t index,
                             double *value) {
  const sq_variables element = {variables->parameters, true, (int64_t)index / buffer->columns,
                                (int64_t)index % buffer->columns};
  sq_number number;
  SQ_TRY(sq_evaluate(formula, &element, buffer->type != SQUALL_I32, &number));
  *value = number.real;
  return NULL;
}

static squall_status *make_piece(cook *c, size_t first, size_t count, double *values) {
  const sq_recipe *r = c->recipe;
  for (size_t i = 0; i < count; i++) {
    switch (r->kind) {
    case SQ_NORMAL: values[i] = r->base + r->spread * sq_random_bell(&c->random); break;
    case SQ_UNIFORM: values[i] = r->base + (r->spread - r->base) * sq_random_uniform(&c->random); break;
    case SQ_FILL: values[i] = r->base; break;
    case SQ_IOTA: values[i] = r->base + r->spread * (double)(first + i); break;
    case SQ_VALUES: values[i] = r->values[first + i]; break;
    case SQ_FORMULA: SQ_TRY(sq_formula_at(r->text, c->variables, c->buffer, first + i, &values[i])); break;
    case SQ_NPY: values[i] = sq_npy_at(&c->array, first + i); break;
    }
  }
  return NULL;
}

static squall_status *store_integers(const cook *c, const double *values, size_t count, int32_t *integers) {
  for (size_t i = 0; i < count; i++) {
    const double whole = floor(values[i]);
    if (!(whole >= INT32_MIN && whole <= INT32_MAX) || (whole != values[i] && c->recipe->kind > SQ_UNIFORM))
      return sq_fail(SQUALL_BAD_FILE, "I32 cannot hold %.17g", values[i]);
    integers[i] = (int32_t)whole;
  }
  return NULL;
}

static squall_status *store_reals(const sq_type_info *type, const double *values, size_t count, void *blocks) {
  const double limit = type->type == SQUALL_F16 ? 65520 : 0x1.ffffffp127; // the least that rounds to infinity
  float floats[PIECE];
  for (size_t i = 0; i < count; i++) {
    // Infinities and NaNs that are asked for pass, where the type has them.
    if (!(fabs(values[i]) < limit) && (isfinite(values[i]) || type->block_size > 1))
      return sq_fail(SQUALL_BAD_FILE, "%s cannot hold %g", type->name, values[i]);
    floats[i] = (float)values[i];
  }
  type->encode(floats, blocks, count);
  return NULL;
}

// A type without an encoder can still be filled at random.
static squall_status *fill_blocks(cook *c, void *data) {
  const sq_recipe *r = c->recipe;
  const sq_type_info *type = sq_type(c->buffer->type);
  if (r->kind != SQ_NORMAL || r->base != 0)
    return sq_fail(SQUALL_BAD_FILE, "%s cannot be encoded; its data must be normal, with a mean of 0", type->name);
  if (!(fabs(r->spread) < 1e4)) return sq_fail(SQUALL_BAD_FILE, "%s cannot hold %g", type->name, r->spread);
  sq_random_blocks(type->type, (float)r->spread, &c->random, data, sq_element_count(c->buffer));
  return NULL;
}

static squall_status *fill(cook *c, void *data) {
  const squall_type type = c->buffer->type;
  if (type != SQUALL_I32 && !sq_type(type)->encode) return fill_blocks(c, data);
  for (size_t first = 0, total = sq_element_count(c->buffer); first < total; first += PIECE) {
    const size_t count = total - first < PIECE ? total - first : PIECE;
    void *place = (char *)data + sq_type_bytes(type, (int64_t)first);
    double values[PIECE];
    SQ_TRY(make_piece(c, first, count, values));
    SQ_TRY(type == SQUALL_I32 ? store_integers(c, values, count, place)
                              : store_reals(sq_type(type), values, count, place));
  }
  return NULL;
}

squall_status *sq_recipe_cook(const sq_recipe *recipe, const sq_variables *variables, sq_buffer *buffer,
                              sq_arena *arena) {
  cook c = {recipe, buffer, variables};
  c.random = recipe->seed >= 0 ? (uint64_t)recipe->seed : XXH3_64bits(buffer->name, strlen(buffer->name));
  void *data = sq_arena_alloc(arena, (size_t)buffer->rows, sq_buffer_bytes(buffer, 1));
  if (!data) return sq_out_of_memory();
  if (recipe->kind == SQ_NPY) SQ_TRY(sq_npy_open_for(recipe->text, buffer, false, &c.array));
  squall_status *status = fill(&c, data);
  sq_npy_close(&c.array);
  buffer->data = data;
  return status;
}

double sq_element(squall_type type, const void *data, size_t index) {
  if (type == SQUALL_I32) return ((const int32_t *)data)[index];
  float value;
  squall_unpack(type, data, index, 1, &value);
  return value;
}

// Some last axes must make up a row, so that a matrix of the same size but another shape does not pass.
static bool has_rows_of(const sq_npy *array, const sq_buffer *buffer) {
  size_t row = 1;
  for (int axis = array->rank; axis > 0 && row < (size_t)buffer->columns;) row *= (size_t)array->shape[--axis];
  return array->rank <= 1 || row == (size_t)buffer->columns;
}

squall_status *sq_npy_open_for(const char *path, const sq_buffer *buffer, bool partial, sq_npy *array) {
  SQ_TRY(sq_npy_open(path, array));
  if (partial || (array->count == sq_element_count(buffer) && has_rows_of(array, buffer))) return NULL;
  sq_text shape = {0};
  for (int axis = 0; axis < array->rank; axis++)
    sq_text_format(&shape, "%s%" PRId64, axis ? ", " : "", array->shape[axis]);
  squall_status *status = sq_fail(SQUALL_BAD_FILE, "%s has the shape [%s], and %s is [%" PRId64 ", %" PRId64 "]", path,
                                  shape.data ? shape.data : "", buffer->name, buffer->rows, buffer->columns);
  sq_text_free(&shape);
  sq_npy_close(array);
  return status;
}
