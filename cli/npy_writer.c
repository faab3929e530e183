// A header is the magic, the version, a length in two bytes, and a Python dictionary padded to align the data.
#include "cli/npy_writer.h"

#include "base/new_file.h"

#include <inttypes.h>
#include <string.h>

squall_status *sq_write_npy_header(sq_new_file *file, squall_type type, int64_t rows, int64_t columns) {
  enum { DATA_OFFSET = 128, PRELUDE = 10 };
  char header[DATA_OFFSET] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, DATA_OFFSET - PRELUDE, 0};
  const int size = snprintf(header + PRELUDE, DATA_OFFSET - PRELUDE,
                            "{'descr': '<%c4', 'fortran_order': False, 'shape': (%" PRId64 ", %" PRId64 "), }",
                            type == SQUALL_I32 ? 'i' : 'f', rows, columns);
  memset(header + PRELUDE + size, ' ', (size_t)(DATA_OFFSET - PRELUDE - size));
  header[DATA_OFFSET - 1] = '\n';
  return sq_new_file_write(file, header, sizeof header);
}
