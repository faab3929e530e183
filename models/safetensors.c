// Reading a safetensors file: the length of a header as u64, that header as JSON, and the data.
#include "base/foreign.h"
#include "base/reader.h"
#include "models/formats.h"
#include "models/json.h"

#include <inttypes.h>
#include <string.h>

static squall_status *fail_field(const sq_tensor *tensor, const char *field) {
  return sq_fail(SQUALL_BAD_FILE, "tensor %s has no valid \"%s\"", tensor->name, field);
}

// The dtypes that GGUF has too are spelled as in GGUF. Other bytes, which hold masks and packed weights, pass as I8.
static squall_status *read_dtype(const json_t *value, sq_tensor *tensor) {
  const sq_span dtype = sq_json_span(value);
  if (dtype.size == 0 || dtype.size > 32 || !sq_is_printable(dtype)) return fail_field(tensor, "dtype");
  const bool bytes = sq_span_is(dtype, "U8") || sq_span_is(dtype, "BOOL");
  const sq_type_info *type = sq_type_named(bytes ? "I8" : dtype.data);
  if (!type || type->block_size != 1)
    return sq_fail(SQUALL_UNSUPPORTED, "tensor %s has the unsupported dtype %s", tensor->name, dtype.data);
  tensor->type = type->type;
  return NULL;
}

// Whether `array` holds exactly `count` integers, none negative.
static bool read_sizes(const json_t *array, size_t count, int64_t *sizes) {
  if (!json_is_array(array) || json_array_size(array) != count) return false;
  for (size_t i = 0; i < count; i++) {
    const json_t *size = json_array_get(array, i);
    sizes[i] = json_integer_value(size);
    if (!json_is_integer(size) || sizes[i] < 0) return false;
  }
  return true;
}

enum { MOST_STORED_RANK = SQ_MAX_RANK + 1 };

static squall_status *read_tensor(sq_arena *arena, sq_span name, const json_t *fields, sq_tensor_list *list) {
  SQ_TRY(sq_check_name(name, "tensor name"));
  sq_tensor tensor = {.name = sq_arena_copy(arena, name.data, name.size)};
  if (!tensor.name) return sq_out_of_memory();
  SQ_TRY(read_dtype(json_object_get(fields, "dtype"), &tensor));

  const json_t *shape = json_object_get(fields, "shape");
  const size_t rank = json_array_size(shape);
  int64_t sizes[MOST_STORED_RANK];
  if (rank > MOST_STORED_RANK)
    return sq_fail(SQUALL_UNSUPPORTED, "tensor %s has %zu dimensions, but Squall allows %d", tensor.name, rank,
                   MOST_STORED_RANK);
  if (!read_sizes(shape, rank, sizes)) return fail_field(&tensor, "shape");
  // The filters of a vision model's patches have five dimensions, of which the outer two count as one.
  const size_t folded = rank > SQ_MAX_RANK;
  if (folded && __builtin_mul_overflow(sizes[0], sizes[1], &sizes[1])) return fail_field(&tensor, "shape");
  tensor.rank = (int)(rank - folded);
  memcpy(tensor.shape, sizes + folded, (rank - folded) * sizeof *sizes);

  int64_t range[2];
  if (!read_sizes(json_object_get(fields, "data_offsets"), 2, range)) return fail_field(&tensor, "data_offsets");
  SQ_TRY(sq_tensor_measure(&tensor));
  if (range[1] - range[0] != (int64_t)tensor.bytes)
    return sq_fail(SQUALL_BAD_FILE, "tensor %s has %" PRId64 " bytes, but its shape and dtype need %zu", tensor.name,
                   range[1] - range[0], tensor.bytes);
  return sq_tensor_list_add(list, arena, tensor, (uint64_t)range[0]);
}

static squall_status *read_tensors(sq_checkpoint *checkpoint, json_t *header, sq_tensor_list *list) {
  SQ_TRY(sq_checkpoint_expect_tensors(checkpoint, json_object_size(header)));
  const char *name;
  json_t *fields;
  json_object_foreach(header, name, fields) {
    if (strcmp(name, "__metadata__") != 0) SQ_TRY(read_tensor(&checkpoint->arena, sq_span_of(name), fields, list));
  }
  return NULL;
}

static squall_status *parse_file(sq_checkpoint *checkpoint, sq_mapping file) {
  sq_reader reader = {file.data, file.size};
  const uint64_t header_size = sq_read_unsigned(&reader, 8);
  if (file.size == 0 || (file.size > 8 && file.data[8] != '{'))
    return sq_fail_foreign(file.data, file.size, "a safetensors file");
  const sq_span text = sq_read_bytes(&reader, header_size);
  if (reader.failed)
    return sq_fail(SQUALL_BAD_FILE, "truncated or damaged: its header claims %" PRIu64 " bytes", header_size);

  json_t *header;
  SQ_TRY(sq_annotate(sq_json_parse(text, JSON_REJECT_DUPLICATES, &header), "in its header"));
  sq_tensor_list list = {0};
  squall_status *status = read_tensors(checkpoint, header, &list);
  json_decref(header);
  return status ? status : sq_checkpoint_add_tensors(checkpoint, list, file, reader.position);
}

squall_status *sq_safetensors_read(sq_checkpoint *checkpoint, const char *path) {
  sq_mapping file;
  SQ_TRY(sq_checkpoint_map(checkpoint, path, &file));
  return sq_annotate(parse_file(checkpoint, file), "%s", path);
}
