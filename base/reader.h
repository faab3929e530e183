// A bounded reader of little-endian bytes.
#ifndef SQ_BASE_READER_H
#define SQ_BASE_READER_H

#include "base/text.h"

// Reading past the end sets `failed`, and every read from then on gives zero, so a run of reads is checked once.
typedef struct {
  const uint8_t *data;
  size_t size, position;
  bool failed;
} sq_reader;

static inline size_t sq_reader_left(const sq_reader *reader) { return reader->size - reader->position; }

// The next `size` bytes, borrowed; an empty span on failure.
sq_span sq_read_bytes(sq_reader *reader, uint64_t size);
// An integer of 1 to 8 bytes.
uint64_t sq_read_unsigned(sq_reader *reader, size_t size);
int64_t sq_read_signed(sq_reader *reader, size_t size);
// An IEEE number of 4 or 8 bytes.
double sq_read_real(sq_reader *reader, size_t size);

#endif
