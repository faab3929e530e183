// Little-endian numbers, from bytes at any alignment.
#include "base/reader.h"

sq_span sq_read_bytes(sq_reader *reader, uint64_t size) {
  reader->failed |= size > sq_reader_left(reader);
  if (reader->failed || size == 0) return (sq_span){"", 0};
  const sq_span bytes = {(const char *)reader->data + reader->position, (size_t)size};
  reader->position += bytes.size;
  return bytes;
}

uint64_t sq_read_unsigned(sq_reader *reader, size_t size) {
  const sq_span bytes = sq_read_bytes(reader, size);
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size; i++) value |= (uint64_t)(uint8_t)bytes.data[i] << 8 * i;
  return value;
}

int64_t sq_read_signed(sq_reader *reader, size_t size) {
  const uint64_t sign = (uint64_t)1 << (8 * size - 1);
  return (int64_t)((sq_read_unsigned(reader, size) ^ sign) - sign);
}

double sq_read_real(sq_reader *reader, size_t size) {
  const union {
    uint64_t bits;
    float narrow;
    double wide;
  } number = {sq_read_unsigned(reader, size)};
  return size == sizeof(float) ? number.narrow : number.wide;
}
