// Reads and writes folders of results.
#include "cli/diff/folder.h"

#include "base/new_file.h"
#include "base/npy.h"
#include "cli/npy_writer.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char suffix[] = ".npy";

const char *sq_file_name_of(sq_arena *arena, const char *task) {
  char *name = SQ_ARRAY(arena, char, 3 * strlen(task) + 1), *end = name;
  for (const char *at = task; *at; at++) {
    const unsigned char byte = (unsigned char)*at;
    if (byte < ' ' || strchr("/%\x7f", byte) || (byte == '.' && at == task))
      end += snprintf(end, 4, "%%%02X", byte);
    else
      *end++ = *at;
  }
  return name;
}

static const char *path_of(sq_arena *arena, const char *folder, const char *task) {
  return SQ_FORMAT(arena, "%s/%s%s", folder, sq_file_name_of(arena, task), suffix);
}

// Hidden files are no task's. Some systems put one beside each file that they copy.
static int is_array(const struct dirent *entry) {
  const char *dot = strrchr(entry->d_name, '.');
  return entry->d_name[0] != '.' && dot && strcmp(dot, suffix) == 0;
}

squall_status *sq_result_folder_list(sq_arena *arena, const char *path, sq_result_folder *folder) {
  *folder = (sq_result_folder){arena, path};
  struct dirent **entries;
  const int count = scandir(path, &entries, is_array, versionsort);
  if (count < 0) return sq_fail_errno("cannot read the folder %s", path);
  for (int i = 0; i < count; i++) {
    char *name = SQ_COPY(arena, entries[i]->d_name, strlen(entries[i]->d_name) - strlen(suffix));
    SQ_APPEND(arena, &folder->names, name);
    sq_add_name(arena, &folder->by_name, name, name);
    free(entries[i]);
  }
  free((void *)entries);
  return NULL;
}

static bool is_int32(double value) { return value >= INT32_MIN && value <= INT32_MAX && value == (int32_t)value; }

static squall_status *convert(const sq_npy *array, const char *path, sq_result *result) {
  for (size_t i = 0; i < array->count; i++) {
    const double value = sq_npy_at(array, i);
    if (result->type == SQUALL_F32)
      sq_text_append(&result->values, &(float){(float)value}, sizeof(float));
    else if (is_int32(value))
      sq_text_append(&result->values, &(int32_t){(int32_t)value}, sizeof(int32_t));
    else
      return sq_fail(SQUALL_BAD_FILE, "%s: element %zu is %g, and should be a 32-bit integer", path, i, value);
  }
  return sq_text_status(&result->values);
}

squall_status *sq_result_folder_tokens(const sq_result_folder *folder, sq_integers *tokens) {
  *tokens = (sq_integers){0};
  if (!sq_names_find(&folder->by_name, "tokens")) return NULL;
  const char *path = path_of(folder->arena, folder->path, "tokens");
  sq_npy array;
  SQ_TRY(sq_npy_open(path, &array));
  sq_result result = {.type = SQUALL_I32};
  squall_status *status = convert(&array, path, &result);
  for (size_t i = 0; !status && i < array.count; i++)
    SQ_APPEND(folder->arena, tokens, (int32_t)sq_result_at(&result, i));
  sq_text_free(&result.values);
  sq_npy_close(&array);
  return status;
}

// The inner axes must make up a row, as [1, tokens, heads, size] does; or the array is flat.
static bool flattens_to(const sq_npy *array, const sq_result *ours) {
  const size_t count = (size_t)(ours->rows * ours->columns);
  if (ours->cut_short ? array->count < count : array->count != count) return false;
  int64_t columns = 1;
  for (int axis = array->rank; axis > 0 && columns < ours->columns;) columns *= array->shape[--axis];
  return columns == ours->columns || array->rank == 1;
}

static const char *describe_shape(sq_arena *arena, const sq_npy *array) {
  sq_words sizes = {0};
  for (int axis = 0; axis < array->rank; axis++)
    SQ_APPEND(arena, &sizes, SQ_FORMAT(arena, "%" PRId64, array->shape[axis]));
  return SQ_FORMAT(arena, "[%s]", sq_join(arena, sizes, ", "));
}

squall_status *sq_result_folder_read(const sq_result_folder *folder, const sq_result *ours, sq_result *theirs,
                                     const char **other_shape) {
  *theirs = (sq_result){ours->name, ours->type, ours->rows, ours->columns};
  const char *path = path_of(folder->arena, folder->path, ours->name);
  sq_npy array;
  SQ_TRY(sq_npy_open(path, &array));
  *other_shape = flattens_to(&array, ours) ? NULL : describe_shape(folder->arena, &array);
  squall_status *status = *other_shape ? NULL : convert(&array, path, theirs);
  sq_npy_close(&array);
  return status;
}

static squall_status *write_matrix(const char *path, squall_type type, int64_t rows, int64_t columns,
                                   const void *values) {
  sq_new_file file;
  SQ_TRY(sq_new_file_open(path, &file));
  squall_status *status = sq_write_npy_header(&file, type, rows, columns);
  if (!status) status = sq_new_file_write(&file, values, (size_t)(rows * columns) * sizeof(float));
  return sq_new_file_close(&file, status);
}

squall_status *sq_result_folder_write(sq_arena *arena, const char *path, const sq_recording *recording,
                                      sq_integers tokens) {
  SQ_TRY(sq_make_folders(path));
  if (tokens.count)
    SQ_TRY(write_matrix(path_of(arena, path, "tokens"), SQUALL_I32, (int64_t)tokens.count, 1, tokens.items));
  for (size_t i = 0; i < recording->count; i++) {
    const sq_result *result = recording->items[i];
    SQ_TRY(write_matrix(path_of(arena, path, result->name), result->type, result->rows, result->columns,
                        result->values.data));
  }
  return NULL;
}
