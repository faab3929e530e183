// Measuring text against its limits.
#include "base/limits.h"

enum { MAX_TEXT_MIB = 256, MAX_JSON_MIB = 32, MAX_JSON_VALUES = 1 << 20, MAX_JSON_DEPTH = 1024 };

static squall_status *check_bytes(size_t bytes, int most_mib, const char *what) {
  if (bytes <= (size_t)most_mib << 20) return NULL;
  return sq_fail(SQUALL_UNSUPPORTED, "the %s is longer than the limit of %d MiB", what, most_mib);
}

squall_status *sq_check_text_size(size_t bytes) { return check_bytes(bytes, MAX_TEXT_MIB, "text"); }

squall_status *sq_check_json_size(sq_span text) {
  SQ_TRY(check_bytes(text.size, MAX_JSON_MIB, "JSON"));
  int values = 0, depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size; i++) {
    const char c = text.data[i];
    quoted ^= c == '"';
    if (quoted) {
      i += c == '\\';
      continue;
    }
    const bool opens = c == '[' || c == '{';
    values += opens || c == ',';
    depth += opens - (c == ']' || c == '}');
    if (values > MAX_JSON_VALUES)
      return sq_fail(SQUALL_UNSUPPORTED, "the JSON holds more than the limit of %d values", MAX_JSON_VALUES);
    if (depth > MAX_JSON_DEPTH)
      return sq_fail(SQUALL_UNSUPPORTED, "the JSON nests beyond the limit of %d levels", MAX_JSON_DEPTH);
  }
  return NULL;
}
