// Writing GGUF. The header is built in memory; tensor data streams through a small buffer for each thread.
#include "models/gguf_writer.h"

#include "base/new_file.h"
#include "base/numbers.h"
#include "models/formats.h"
#include "models/gguf.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
  VERSION = 3,
  MAX_TENSOR_NAME_BYTES = 63, // what llama.cpp takes
  PIECE_VALUES = 1 << 19,
  MAX_THREADS = 256,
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

// Threads take pieces in the file's order, fill them at the same time, and write them in turn.
typedef struct {
  const sq_gguf_filler *filler;
  sq_new_file file;
  int64_t alignment;

  pthread_mutex_t lock; // of all below, and of the file
  pthread_cond_t turned;
  const sq_tensor *tensor, *end; // the next piece's, and one past the last
  int64_t row;
  uint64_t taken, written; // pieces
  uint64_t done, total;    // bytes
  squall_status *status;
} writing;

typedef struct {
  const sq_tensor *tensor;
  int64_t first, count; // rows
  size_t bytes;
  uint64_t turn;
} piece;

static size_t data_bytes(const sq_tensor *tensor, int64_t rows) {
  return (size_t)rows * sq_type_bytes(tensor->type, sq_tensor_columns(tensor));
}

static bool take_piece(writing *w, piece *p) {
  for (; w->tensor < w->end && data_bytes(w->tensor, sq_tensor_rows(w->tensor) - w->row) == 0; w->tensor++) w->row = 0;
  if (w->status || w->tensor == w->end) return false;
  const int64_t count =
      sq_min(sq_divide_up(PIECE_VALUES, sq_tensor_columns(w->tensor)), sq_tensor_rows(w->tensor) - w->row);
  *p = (piece){w->tensor, w->row, count, data_bytes(w->tensor, count), w->taken++};
  w->row += count;
  return true;
}

static squall_status *report(const writing *w) {
  if (!w->filler->progress || w->filler->progress(w->filler->progress_user, w->done, w->total)) return NULL;
  return sq_fail(SQUALL_IO_ERROR, "the writing of %s was stopped", w->file.path);
}

static squall_status *write_piece(writing *w, const piece *p, const void *data) {
  const int64_t end = p->first + p->count;
  SQ_TRY(sq_new_file_write(&w->file, data, p->bytes));
  if (end == sq_tensor_rows(p->tensor))
    SQ_TRY(write_padding(&w->file, (int64_t)data_bytes(p->tensor, end), w->alignment));
  w->done += p->bytes;
  return report(w);
}

static void *work(void *shared) {
  writing *w = shared;
  pthread_mutex_lock(&w->lock);
  for (piece p; take_piece(w, &p);) {
    pthread_mutex_unlock(&w->lock);
    void *data = malloc(p.bytes);
    squall_status *status =
        data ? w->filler->rows(w->filler->user, p.tensor, p.first, p.count, data) : sq_out_of_memory();
    pthread_mutex_lock(&w->lock);
    while (w->written != p.turn) pthread_cond_wait(&w->turned, &w->lock);
    if (w->status)
      squall_status_free(status);
    else
      w->status = status ? status : write_piece(w, &p, data);
    free(data);
    w->written++;
    pthread_cond_broadcast(&w->turned);
  }
  pthread_mutex_unlock(&w->lock);
  return NULL;
}

// A thread that cannot start leaves its share to the others.
static squall_status *write_tensors(writing *w) {
  for (const sq_tensor *tensor = w->tensor; tensor < w->end; tensor++)
    w->total += data_bytes(tensor, sq_tensor_rows(tensor));
  SQ_TRY(report(w));
  pthread_t threads[MAX_THREADS];
  int started = 0;
  while (started < sq_min(w->filler->threads - 1, MAX_THREADS) && pthread_create(&threads[started], NULL, work, w) == 0)
    started++;
  work(w);
  while (started > 0) pthread_join(threads[--started], NULL);
  return w->status;
}

squall_status *sq_gguf_write(const char *path, const sq_metadata *metadata, const sq_tensor *tensors, size_t count,
                             const sq_gguf_filler *filler) {
  sq_text header = {0};
  writing w = {filler, .lock = PTHREAD_MUTEX_INITIALIZER, .turned = PTHREAD_COND_INITIALIZER, .tensor = tensors,
               .end = count ? tensors + count : tensors};
  squall_status *status =
      sq_annotate(build_header(&header, metadata, tensors, count, &w.alignment), "cannot write %s", path);
  if (!status) status = sq_new_file_open(path, &w.file);
  if (!status) status = sq_new_file_write(&w.file, header.data, header.size);
  if (!status) status = write_padding(&w.file, (int64_t)header.size, w.alignment);
  sq_text_free(&header);
  return sq_new_file_close(&w.file, status ? status : write_tensors(&w));
}
