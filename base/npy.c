// A .npy file is a magic string, a version, a Python dictionary that describes the array, and the elements.
#include "base/npy.h"

#include "base/reader.h"
#include "base/types.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

// What follows `'key':` in the dictionary, or "".
static const char *value_of(const char *header, const char *key) {
  const char *found = strstr(header, key);
  if (!found || !found[strlen(key)]) return "";
  found += strlen(key) + 1;
  return found + strspn(found, ": ");
}

static squall_status *read_type(const char *text, sq_npy *array) {
  const bool simple = (*text == '\'' || *text == '"') && text[1] && strchr("<>|=", text[1]) && text[2] &&
                      strchr("fiub", text[2]) && text[3] && strchr("1248", text[3]) && text[4] == *text;
  if (!simple || (text[2] == 'f' && text[3] == '1'))
    return sq_fail(SQUALL_UNSUPPORTED, "its elements are not plain floats or integers; save it as float32");
  array->big_endian = text[1] == '>';
  array->kind = text[2];
  array->element_bytes = (size_t)(text[3] - '0');
  return NULL;
}

static squall_status *read_shape(const char *text, sq_npy *array) {
  if (*text != '(') return sq_fail(SQUALL_BAD_FILE, "its header has no shape");
  array->count = 1;
  for (text++; *(text += strspn(text, ", ")) != ')';) {
    if (array->rank == SQ_NPY_MAX_RANK) return sq_fail(SQUALL_UNSUPPORTED, "it has over %d axes", SQ_NPY_MAX_RANK);
    char *end;
    errno = 0;
    const int64_t size = array->shape[array->rank++] = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)*text) || errno || __builtin_mul_overflow(array->count, size, &array->count))
      return sq_fail(SQUALL_BAD_FILE, "its shape is damaged");
    text = end;
  }
  return NULL;
}

static squall_status *read_dictionary(const char *header, sq_npy *array) {
  const char *order = value_of(header, "fortran_order");
  array->fortran_order = strncmp(order, "True", 4) == 0;
  if (!array->fortran_order && strncmp(order, "False", 5) != 0)
    return sq_fail(SQUALL_BAD_FILE, "its header is damaged");
  SQ_TRY(read_type(value_of(header, "descr"), array));
  return read_shape(value_of(header, "shape"), array);
}

static squall_status *read_array(sq_npy *array) {
  sq_reader reader = {array->file.data, array->file.size};
  if (!sq_span_is(sq_read_bytes(&reader, 6), "\x93NUMPY"))
    return sq_fail(SQUALL_BAD_FILE, "it is not a .npy file; write one with numpy.save");
  const unsigned version = sq_read_unsigned(&reader, 2) & 0xff;
  const sq_span dictionary = sq_read_bytes(&reader, sq_read_unsigned(&reader, version == 1 ? 2 : 4));
  if (reader.failed) return sq_fail(SQUALL_BAD_FILE, "it is truncated in its header");
  if (version < 1 || version > 3) return sq_fail(SQUALL_UNSUPPORTED, "there is no .npy version %u", version);

  char *header = strndup(dictionary.data, dictionary.size);
  squall_status *status = header ? read_dictionary(header, array) : sq_out_of_memory();
  free(header);
  SQ_TRY(status);
  if (array->count > sq_reader_left(&reader) / array->element_bytes)
    return sq_fail(SQUALL_BAD_FILE, "it is truncated: %zu bytes do not hold %zu elements", sq_reader_left(&reader),
                   array->count);
  array->elements = reader.data + reader.position;
  return NULL;
}

squall_status *sq_npy_open(const char *path, sq_npy *array) {
  *array = (sq_npy){0};
  SQ_TRY(sq_file_map(path, &array->file));
  squall_status *status = read_array(array);
  if (status) sq_npy_close(array);
  return sq_annotate(status, "%s", path);
}

static size_t fortran_index(const sq_npy *array, size_t index) {
  size_t stored = 0;
  for (int axis = array->rank; axis-- > 0; index /= (size_t)array->shape[axis])
    stored = stored * (size_t)array->shape[axis] + index % (size_t)array->shape[axis];
  return stored;
}

double sq_npy_at(const sq_npy *array, size_t index) {
  const size_t size = array->element_bytes;
  const uint8_t *element = array->elements + (array->fortran_order ? fortran_index(array, index) : index) * size;
  uint8_t bytes[8];
  for (size_t i = 0; i < size; i++) bytes[i] = element[array->big_endian ? size - 1 - i : i];
  sq_reader reader = {bytes, size};
  if (array->kind == 'i') return (double)sq_read_signed(&reader, size);
  if (array->kind != 'f') return (double)sq_read_unsigned(&reader, size);
  return size == 2 ? sq_half_to_float((uint16_t)sq_read_unsigned(&reader, 2)) : sq_read_real(&reader, size);
}

void sq_npy_close(sq_npy *array) {
  sq_file_unmap(&array->file);
  *array = (sq_npy){0};
}
