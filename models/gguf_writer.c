// Writing GGUF. The header is built in memory; tensor data streams through a small buffer.
#include "models/gguf_writer.h"

#include "base/numbers.h"
#include "models/formats.h"
#include "models/gguf.h"

#include <stdlib.h>
#include <string.h>

enum {
  VERSION = 3,
  MAX_TENSOR_NAME_BYTES = 63, // what llama.cpp takes
  PIECE_BYTES = 1 << 20,
};

// Integers that llama.cpp wants in other types than the usual ones.
static const struct {
  const char *key;
  sq_gguf_value_type type;
} unusual_types[] = {
    {"split.no", SQ_GGUF_U16},
    {"split.count", SQ_GGUF_U16},
    {"split.tensors.count", SQ_GGUF_I32},
    {"tokenizer.ggml.precompiled_charsmap", SQ_GGUF_U8},
};

// The host is little-endian, so the first bytes of a number are its low ones.
static void put_integer(sq_text *header, uint64_t value, size_t bytes) { sq_text_append(header, &value, bytes); }

static void put_string(sq_text *header, sq_span text) {
  put_integer(header, text.size, 8);
  sq_text_append(header, text.data, text.size);
}

// For types of at most 32 bits.
static bool fits(const sq_meta *entry, sq_gguf_value_type type) {
  const int64_t range = (int64_t)1 << 8 * sq_gguf_values[type].bytes;
  const int64_t lowest = sq_gguf_values[type].is_signed ? -range / 2 : 0;
  for (size_t i = 0; i < entry->count; i++)
    if (entry->integers[i] < lowest || entry->integers[i] >= lowest + range) return false;
  return true;
}

static sq_gguf_value_type choose_type(const sq_meta *entry) {
  if (entry->kind == SQ_META_STRING) return SQ_GGUF_STRING;
  if (entry->kind == SQ_META_BOOL) return SQ_GGUF_BOOL;
  if (entry->kind == SQ_META_REAL) return SQ_GGUF_F32;
  sq_gguf_value_type wanted = entry->is_array ? SQ_GGUF_I32 : SQ_GGUF_U32;
  for (size_t i = 0; i < SQ_COUNT(unusual_types); i++)
    if (strcmp(entry->key, unusual_types[i].key) == 0) wanted = unusual_types[i].type;
  if (fits(entry, wanted)) return wanted;
  return fits(entry, SQ_GGUF_I32) ? SQ_GGUF_I32 : SQ_GGUF_I64;
}

static void put_key(sq_text *header, const sq_meta *entry) {
  const sq_gguf_value_type type = choose_type(entry);
  put_string(header, sq_span_of(entry->key));
  if (entry->is_array) put_integer(header, SQ_GGUF_ARRAY, 4);
  put_integer(header, type, 4);
  if (entry->is_array) put_integer(header, entry->count, 8);
  for (size_t i = 0; i < entry->count; i++) {
    if (type == SQ_GGUF_STRING)
      put_string(header, entry->strings[i]);
    else if (type == SQ_GGUF_F32)
      sq_text_append(header, &(float){(float)entry->reals[i]}, sizeof(float));
    else
      put_integer(header, (uint64_t)entry->integers[i], sq_gguf_values[type].bytes);
  }
}

// Describes a tensor whose data is at `*offset`, and moves that past it.
static squall_status *put_tensor(sq_text *header, sq_tensor tensor, int64_t alignment, int64_t *offset) {
  if (strlen(tensor.name) > MAX_TENSOR_NAME_BYTES)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the name of tensor %s is longer than %d bytes", tensor.name,
                   MAX_TENSOR_NAME_BYTES);
  SQ_TRY(sq_tensor_measure(&tensor));
  put_string(header, sq_span_of(tensor.name));
  put_integer(header, (uint64_t)tensor.rank, 4);
  for (int axis = tensor.rank - 1; axis >= 0; axis--) put_integer(header, (uint64_t)tensor.shape[axis], 8);
  put_integer(header, tensor.type, 4);
  put_integer(header, (uint64_t)*offset, 8);
  if (__builtin_add_overflow(*offset, sq_round_up((int64_t)tensor.bytes, alignment), offset))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the tensors are too large for one file");
  return NULL;
}

static squall_status *build_header(sq_text *header, const sq_metadata *metadata, const sq_tensor *tensors, size_t count,
                                   int64_t *alignment) {
  SQ_TRY(sq_gguf_alignment(metadata, alignment));
  sq_text_append(header, "GGUF", 4);
  put_integer(header, VERSION, 4);
  put_integer(header, count, 8);
  put_integer(header, metadata->count, 8);
  for (size_t i = 0; i < metadata->count; i++) {
    SQ_TRY(sq_check_name(sq_span_of(metadata->entries[i].key), "key"));
    put_key(header, &metadata->entries[i]);
  }
  int64_t offset = 0;
  for (size_t i = 0; i < count; i++) SQ_TRY(put_tensor(header, tensors[i], *alignment, &offset));
  return sq_text_status(header);
}

// Follows `size` bytes with zeros, up to the alignment.
static squall_status *write_padding(sq_new_file *file, int64_t size, int64_t alignment) {
  static const char zeros[256];
  for (int64_t left = sq_round_up(size, alignment) - size; left > 0; left -= (int64_t)sizeof zeros)
    SQ_TRY(sq_new_file_write(file, zeros, (size_t)sq_min(left, sizeof zeros)));
  return NULL;
}

static squall_status *write_data(sq_new_file *file, const sq_tensor *tensor, int64_t alignment, sq_gguf_rows_fn *rows,
                                 void *user) {
  const int64_t row_bytes = (int64_t)sq_type_bytes(tensor->type, tensor->rank ? tensor->shape[tensor->rank - 1] : 1);
  if (row_bytes == 0) return NULL;
  int64_t row_count = 1;
  for (int axis = 0; axis < tensor->rank - 1; axis++) row_count *= tensor->shape[axis];

  const int64_t piece_rows = sq_divide_up(PIECE_BYTES, row_bytes);
  void *piece = malloc((size_t)(piece_rows * row_bytes));
  if (!piece) return sq_out_of_memory();
  squall_status *status = NULL;
  for (int64_t first = 0; first < row_count && !status; first += piece_rows) {
    const int64_t count = sq_min(piece_rows, row_count - first);
    status = rows(user, tensor, first, count, piece);
    if (!status) status = sq_new_file_write(file, piece, (size_t)(count * row_bytes));
  }
  free(piece);
  return status ? status : write_padding(file, row_count * row_bytes, alignment);
}

squall_status *sq_gguf_write(const char *path, const sq_metadata *metadata, const sq_tensor *tensors, size_t count,
                             sq_gguf_rows_fn *rows, void *user) {
  sq_text header = {0};
  sq_new_file file = {0};
  int64_t alignment;
  squall_status *status =
      sq_annotate(build_header(&header, metadata, tensors, count, &alignment), "cannot write %s", path);
  if (!status) status = sq_new_file_open(path, &file);
  if (!status) status = sq_new_file_write(&file, header.data, header.size);
  if (!status) status = write_padding(&file, (int64_t)header.size, alignment);
  for (size_t i = 0; i < count && !status; i++) status = write_data(&file, &tensors[i], alignment, rows, user);
  sq_text_free(&header);
  return sq_new_file_close(&file, status);
}
