// Weights go a little at a time and their source pages are dropped, so they are held once.
#include "runtime/upload.h"

#include "base/file.h"
#include "runtime/panels.h"

#include <stdlib.h>

enum { UPLOAD_BYTES = 2 << 20 };

static void release_rows(const sq_buffer *buffer, int64_t end) {
  // From the start each time: a fault maps the pages around it, and so brings back some that were dropped.
  if (buffer->mapped && buffer->data) sq_file_release(buffer->data, sq_buffer_bytes(buffer, sq_min(end, buffer->rows)));
}

// Some rows of a buffer, as a matrix of their own. Those that are not in memory as they are get made in `spare`.
static squall_status *take_rows(const sq_buffer *buffer, int64_t first, int64_t count, void *spare, sq_buffer *part) {
  *part = (sq_buffer){.type = buffer->type, .rows = count, .columns = buffer->columns, .data = spare};
  if (buffer->source.fill || buffer->period) return sq_buffer_copy_rows(buffer, first, count, spare);
  part->data = (const char *)buffer->data + sq_buffer_bytes(buffer, first);
  return NULL;
}

squall_status *sq_upload_rows(squall_device *device, const sq_buffer *buffer, sq_memory *memory) {
  const int64_t step = sq_min(sq_divide_up(UPLOAD_BYTES, (int64_t)sq_buffer_bytes(buffer, 1)), buffer->rows);
  void *spare = malloc(sq_buffer_bytes(buffer, step));
  squall_status *status = spare ? NULL : sq_out_of_memory();
  for (int64_t row = 0; row < buffer->rows && !status; row += step) {
    sq_buffer part;
    status = take_rows(buffer, row, sq_min(step, buffer->rows - row), spare, &part);
    if (!status)
      status = sq_device_write(device, buffer->name, memory, sq_buffer_bytes(buffer, row), part.data,
                               sq_buffer_bytes(buffer, part.rows), true);
    release_rows(buffer, row + step);
  }
  free(spare);
  return status;
}

// A piece is some rows of a matrix, or whole matrices of a stack. It is cut into runs, of which none spans two
// matrices.
typedef struct {
  const sq_buffer *buffer;
  int64_t first, matrix_rows, run_rows, matrix_runs, runs;
} piece_plan;

typedef struct {
  int64_t first, rows;
  size_t offset, bytes; // in the piece, with padding
} run;

static size_t padded_bytes(const sq_buffer *buffer, int64_t rows) {
  return (size_t)(sq_round_up(rows, SQ_ROW_PADDING) / SQ_PANEL_ROWS) * sq_panel_bytes(buffer);
}

static run run_at(const piece_plan *p, int64_t index) {
  const int64_t matrix = index / p->matrix_runs, row = index % p->matrix_runs * p->run_rows;
  const int64_t rows = sq_min(p->run_rows, p->matrix_rows - row);
  return (run){p->first + matrix * p->matrix_rows + row, rows,
               (size_t)matrix * padded_bytes(p->buffer, p->matrix_rows) + padded_bytes(p->buffer, row),
               padded_bytes(p->buffer, rows)};
}

static void pack(const sq_buffer *part, run r, uint8_t *to) {
  const size_t panel_bytes = sq_panel_bytes(part);
  for (size_t i = 0; i < r.bytes / panel_bytes; i++) sq_pack_panel(part, (int64_t)i, to + i * panel_bytes);
}

static void pack_in_place(const void *job, int64_t index, void *memory) {
  const sq_buffer *buffer = ((const piece_plan *)job)->buffer;
  const run r = run_at(job, index);
  const sq_buffer part = {.type = buffer->type,
                          .rows = r.rows,
                          .columns = buffer->columns,
                          .data = (const char *)buffer->data + sq_buffer_bytes(buffer, r.first)};
  if (buffer->mapped) sq_file_fetch(part.data, sq_buffer_bytes(buffer, r.rows));
  pack(&part, r, (uint8_t *)memory + r.offset);
  if (buffer->mapped) sq_file_release(part.data, sq_buffer_bytes(buffer, r.rows));
}

static squall_status *pack_and_write(squall_device *device, const piece_plan *p, sq_memory *memory) {
  const size_t most = run_at(p, 0).bytes;
  uint8_t *packed = malloc(most + sq_buffer_bytes(p->buffer, p->run_rows));
  squall_status *status = packed ? NULL : sq_out_of_memory();
  for (int64_t i = 0; packed && i < p->runs && !status; i++) {
    const run r = run_at(p, i);
    sq_buffer part;
    if ((status = take_rows(p->buffer, r.first, r.rows, packed + most, &part))) break;
    pack(&part, r, packed);
    status = sq_device_write(device, p->buffer->name, memory, r.offset, packed, r.bytes, true);
    release_rows(p->buffer, r.first + r.rows);
  }
  free(packed);
  return status;
}

squall_status *sq_upload_panels(squall_device *device, const sq_buffer *buffer, int64_t piece, sq_memory *memory) {
  const int64_t most = sq_piece_rows(&device->target, buffer), rows = sq_min(most, buffer->rows - piece * most);
  piece_plan p = {buffer, piece * most, sq_min(sq_matrix_rows(buffer), rows)};
  const int64_t units = sq_divide_up(UPLOAD_BYTES, (int64_t)padded_bytes(buffer, 1));
  p.run_rows = sq_min(units * SQ_ROW_PADDING, p.matrix_rows);
  p.matrix_runs = sq_divide_up(p.matrix_rows, p.run_rows);
  p.runs = rows / p.matrix_rows * p.matrix_runs;
  if (!device->executor->write_in_place || buffer->source.fill || buffer->period)
    return pack_and_write(device, &p, memory);
  device->executor->write_in_place(device, memory, pack_in_place, &p, p.runs);
  release_rows(buffer, p.first + rows);
  return NULL;
}
