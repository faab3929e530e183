// A checkpoint's life, and the checks on tensors that hold for every format.
#include "models/checkpoint.h"

#include "models/formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// Far beyond any real tensor, and small enough that sizes in bytes cannot overflow.
#define MAX_TENSOR_VALUES ((int64_t)1 << 48)
enum { MAX_TENSORS = 1 << 20 }; // the largest folders, with a tensor for each expert, have some 200,000

squall_status *sq_checkpoint_map(sq_checkpoint *checkpoint, const char *path, sq_mapping *file) {
  sq_mapping *mappings =
      sq_arena_grow(&checkpoint->arena, checkpoint->mappings, checkpoint->mapping_count, sizeof *file);
  if (!mappings) return sq_out_of_memory();
  checkpoint->mappings = mappings;
  SQ_TRY(sq_file_map(path, file));
  mappings[checkpoint->mapping_count++] = *file;
  return NULL;
}

squall_status *sq_tensor_measure(sq_tensor *tensor) {
  int64_t values = 1, bound = 1; // the second also holds for the other axes of an empty tensor
  for (int axis = 0; axis < tensor->rank; values *= tensor->shape[axis++]) {
    const int64_t size = tensor->shape[axis];
    if (size < 0 || __builtin_mul_overflow(bound, size ? size : 1, &bound) || bound > MAX_TENSOR_VALUES)
      return sq_fail(SQUALL_BAD_FILE, "tensor %s has an impossible shape, beyond the limit of 2^48 values",
                     tensor->name);
  }
  const sq_type_info *type = sq_type(tensor->type);
  const int64_t columns = tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
  if (columns % type->block_size != 0)
    return sq_fail(SQUALL_BAD_FILE, "tensor %s has rows of %" PRId64 " values, but %s needs a multiple of %d",
                   tensor->name, columns, type->name, type->block_size);
  tensor->bytes = sq_type_bytes(tensor->type, values);
  return NULL;
}

squall_status *sq_checkpoint_expect_tensors(const sq_checkpoint *checkpoint, uint64_t count) {
  if (count <= MAX_TENSORS - checkpoint->tensor_count) return NULL;
  return sq_fail(SQUALL_BAD_FILE, "the model has more than the limit of %d tensors", MAX_TENSORS);
}

squall_status *sq_tensor_list_add(sq_tensor_list *list, sq_arena *arena, sq_tensor tensor, uint64_t offset) {
  SQ_TRY(sq_tensor_measure(&tensor));
  struct sq_listed_tensor *items = sq_arena_grow(arena, list->items, list->count, sizeof *items);
  if (!items) return sq_out_of_memory();
  items[list->count] = (struct sq_listed_tensor){tensor, offset};
  *list = (sq_tensor_list){items, list->count + 1};
  return NULL;
}

// An empty tensor comes before one that starts at the same place.
static int compare_places(const void *left, const void *right) {
  const struct sq_listed_tensor *a = left, *b = right;
  if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
  return (a->tensor.bytes > b->tensor.bytes) - (a->tensor.bytes < b->tensor.bytes);
}

squall_status *sq_checkpoint_add_tensors(sq_checkpoint *checkpoint, sq_tensor_list list, sq_mapping file,
                                         size_t data_start) {
  if (list.count) qsort(list.items, list.count, sizeof *list.items, compare_places);
  uint64_t end = 0; // of the tensor before
  for (size_t i = 0; i < list.count; i++) {
    sq_tensor tensor = list.items[i].tensor;
    uint64_t start;
    if (__builtin_add_overflow(data_start, list.items[i].offset, &start) || start > file.size ||
        tensor.bytes > file.size - start)
      return sq_fail(SQUALL_BAD_FILE, "truncated or damaged: tensor %s runs past the end of the file, at %zu bytes",
                     tensor.name, file.size);
    if (start < end)
      return sq_fail(SQUALL_BAD_FILE, "tensors %s and %s overlap", list.items[i - 1].tensor.name, tensor.name);
    end = start + tensor.bytes;
    tensor.data = file.data + start;

    sq_tensor *tensors =
        sq_arena_grow(&checkpoint->arena, checkpoint->tensors, checkpoint->tensor_count, sizeof tensor);
    if (!tensors) return sq_out_of_memory();
    checkpoint->tensors = tensors;
    tensors[checkpoint->tensor_count++] = tensor;
  }
  return NULL;
}

static int compare_names(const void *a, const void *b) {
  return strcmp((*(const sq_tensor *const *)a)->name, (*(const sq_tensor *const *)b)->name);
}

squall_status *sq_checkpoint_index(sq_checkpoint *checkpoint) {
  const sq_tensor **by_name = SQ_NEW(&checkpoint->arena, const sq_tensor *, checkpoint->tensor_count);
  if (!by_name) return sq_out_of_memory();
  for (size_t i = 0; i < checkpoint->tensor_count; i++) by_name[i] = &checkpoint->tensors[i];
  qsort(by_name, checkpoint->tensor_count, sizeof(sq_tensor *), compare_names);
  for (size_t i = 1; i < checkpoint->tensor_count; i++)
    if (compare_names(&by_name[i - 1], &by_name[i]) == 0)
      return sq_fail(SQUALL_BAD_FILE, "%s: tensor %s appears twice", checkpoint->path, by_name[i]->name);
  checkpoint->by_name = by_name;
  return NULL;
}

const sq_tensor *sq_checkpoint_tensor(const sq_checkpoint *checkpoint, const char *name) {
  if (checkpoint->tensor_count == 0) return NULL;
  const sq_tensor *wanted = &(sq_tensor){.name = name};
  const sq_tensor **found =
      bsearch(&wanted, checkpoint->by_name, checkpoint->tensor_count, sizeof(sq_tensor *), compare_names);
  return found ? *found : NULL;
}

squall_status *sq_checkpoint_require_weights(const sq_checkpoint *checkpoint) {
  if (checkpoint->tensor_count) return NULL;
  return sq_fail(SQUALL_NOT_FOUND, "%s has no weights: %s", checkpoint->path,
                 checkpoint->format == SQ_FORMAT_GGUF
                     ? "it holds only metadata, such as a vocabulary"
                     : "it needs model.safetensors, or model.safetensors.index.json and its shards");
}

static squall_status *read_path(sq_checkpoint *checkpoint, const char *path) {
  struct stat facts;
  if (stat(path, &facts) != 0) return sq_fail_errno("cannot open %s", path);
  size_t length = strlen(path);
  while (length > 1 && path[length - 1] == '/') length--;
  checkpoint->path = sq_arena_copy(&checkpoint->arena, path, length);
  if (!checkpoint->path) return sq_out_of_memory();
  checkpoint->format = S_ISDIR(facts.st_mode) ? SQ_FORMAT_HUGGING_FACE : SQ_FORMAT_GGUF;
  return checkpoint->format == SQ_FORMAT_GGUF ? sq_gguf_read(checkpoint) : sq_folder_read(checkpoint);
}

squall_status *sq_checkpoint_open(const char *path, sq_checkpoint **checkpoint) {
  *checkpoint = calloc(1, sizeof **checkpoint);
  if (!*checkpoint) return sq_out_of_memory();
  squall_status *status = read_path(*checkpoint, path);
  if (status) {
    sq_checkpoint_free(*checkpoint);
    *checkpoint = NULL;
  }
  return status;
}

void sq_checkpoint_release(const sq_checkpoint *checkpoint) {
  for (size_t i = 0; i < checkpoint->mapping_count; i++)
    sq_file_release(checkpoint->mappings[i].data, checkpoint->mappings[i].size);
}

void sq_checkpoint_free(sq_checkpoint *checkpoint) {
  if (!checkpoint) return;
  for (size_t i = 0; i < checkpoint->mapping_count; i++) sq_file_unmap(&checkpoint->mappings[i]);
  sq_arena_free(&checkpoint->arena);
  free(checkpoint);
}
