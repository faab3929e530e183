// The reader stays inside its bytes.
#include "base/reader.h"
#include "tests/support/check.h"

Test(reader, reads_little_endian_numbers) {
  const uint8_t bytes[] = {0x01, 0x82, 0xfe, 0xff, 0, 0, 0xc0, 0x3f, 0, 0, 0, 0, 0, 0, 0x04, 0xc0};
  sq_reader reader = {bytes, sizeof bytes};
  cr_assert_eq(sq_read_unsigned(&reader, 2), 0x8201);
  cr_assert_eq(sq_read_signed(&reader, 2), -2);
  cr_assert_eq(sq_read_real(&reader, 4), 1.5);
  cr_assert_eq(sq_read_real(&reader, 8), -2.5);
  cr_assert(!reader.failed && sq_reader_left(&reader) == 0);
}

Test(reader, a_failure_sticks) {
  sq_reader reader = {(const uint8_t *)"abc", 3};
  cr_assert(sq_span_is(sq_read_bytes(&reader, 1), "a"));
  cr_assert(sq_read_bytes(&reader, UINT64_MAX).size == 0 && reader.failed);
  cr_assert(sq_read_unsigned(&reader, 1) == 0 && reader.failed);
}
