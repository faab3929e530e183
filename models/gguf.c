// Reading GGUF versions 2 and 3: one file, or a split set.
#include "models/gguf.h"

#include "base/foreign.h"
#include "base/numbers.h"
#include "base/reader.h"
#include "models/formats.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
  DEFAULT_ALIGNMENT = 32,
  MAX_ALIGNMENT = 1 << 30,
  MAX_KEYS = 1 << 16,
  MAX_VALUES = 1 << 24, // of all keys together: over ten times those of the largest tokenizer
  MAX_PARTS = 99999,
  SMALLEST_KEY_BYTES = 14,
  SMALLEST_TENSOR_BYTES = 25,
};

#define PART_SUFFIX "-%05" PRId64 "-of-%05" PRId64 ".gguf"

const sq_gguf_value_info sq_gguf_values[SQ_GGUF_VALUE_TYPE_COUNT] = {
    [SQ_GGUF_U8] = {SQ_META_INTEGER, 1},  [SQ_GGUF_I8] = {SQ_META_INTEGER, 1, true},
    [SQ_GGUF_U16] = {SQ_META_INTEGER, 2}, [SQ_GGUF_I16] = {SQ_META_INTEGER, 2, true},
    [SQ_GGUF_U32] = {SQ_META_INTEGER, 4}, [SQ_GGUF_I32] = {SQ_META_INTEGER, 4, true},
    [SQ_GGUF_U64] = {SQ_META_INTEGER, 8}, [SQ_GGUF_I64] = {SQ_META_INTEGER, 8, true},
    [SQ_GGUF_F32] = {SQ_META_REAL, 4},    [SQ_GGUF_F64] = {SQ_META_REAL, 8},
    [SQ_GGUF_BOOL] = {SQ_META_BOOL, 1},   [SQ_GGUF_STRING] = {SQ_META_STRING, 8},
};

squall_status *sq_gguf_alignment(const sq_metadata *metadata, int64_t *alignment) {
  *alignment = DEFAULT_ALIGNMENT;
  SQ_TRY(sq_metadata_integer(metadata, "general.alignment", alignment));
  if (*alignment > 0 && *alignment <= MAX_ALIGNMENT && (*alignment & (*alignment - 1)) == 0) return NULL;
  return sq_fail(SQUALL_BAD_FILE, "general.alignment is %" PRId64 ", but must be a power of two up to 2^30",
                 *alignment);
}

static squall_status *check_whole(const sq_reader *reader, const char *place, const char *name) {
  return reader->failed ? sq_fail(SQUALL_BAD_FILE, "truncated or damaged: the file ends inside %s%s", place, name)
                        : NULL;
}

static sq_span read_string(sq_reader *reader) { return sq_read_bytes(reader, sq_read_unsigned(reader, 8)); }

static squall_status *read_name(sq_reader *reader, sq_arena *arena, const char *what, const char **name) {
  const sq_span text = read_string(reader);
  SQ_TRY(check_whole(reader, "a ", what));
  SQ_TRY(sq_check_name(text, what));
  *name = sq_arena_copy(arena, text.data, text.size);
  return *name ? NULL : sq_out_of_memory();
}

static squall_status *read_header(sq_reader *reader, uint64_t *tensor_count, uint64_t *key_count) {
  const size_t magic_size = reader->size < 4 ? reader->size : 4;
  if (magic_size == 0 || memcmp(reader->data, "GGUF", magic_size) != 0)
    return sq_fail_foreign(reader->data, reader->size, "a GGUF file");
  sq_read_bytes(reader, 4);
  const uint32_t version = (uint32_t)sq_read_unsigned(reader, 4);
  *tensor_count = sq_read_unsigned(reader, 8);
  *key_count = sq_read_unsigned(reader, 8);
  SQ_TRY(check_whole(reader, "its header", ""));
  if (version != 0 && __builtin_bswap32(version) <= UINT8_MAX)
    return sq_fail(SQUALL_UNSUPPORTED, "this GGUF file is big-endian; get a little-endian version of the model");
  if (version != 2 && version != 3)
    return sq_fail(SQUALL_UNSUPPORTED, "this is GGUF version %" PRIu32 ", but Squall reads versions 2 and 3", version);
  const size_t room = sq_reader_left(reader);
  if (*key_count > room / SMALLEST_KEY_BYTES || *tensor_count > room / SMALLEST_TENSOR_BYTES)
    return sq_fail(SQUALL_BAD_FILE,
                   "truncated or damaged: %zu bytes cannot hold %" PRIu64 " keys and %" PRIu64 " tensors", reader->size,
                   *key_count, *tensor_count);
  if (*key_count > MAX_KEYS)
    return sq_fail(SQUALL_BAD_FILE, "it has %" PRIu64 " keys, beyond the limit of %d", *key_count, MAX_KEYS);
  return NULL;
}

// Takes the reader by value: this only looks ahead.
static bool any_exceeds_int64(sq_reader reader, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (sq_read_unsigned(&reader, 8) > INT64_MAX) return true;
  return false;
}

static squall_status *read_values(sq_reader *reader, sq_arena *arena, sq_gguf_value_type type, sq_meta *entry) {
  const sq_gguf_value_info info = sq_gguf_values[type];
  entry->kind = type == SQ_GGUF_U64 && any_exceeds_int64(*reader, entry->count) ? SQ_META_REAL : info.kind;
  if (entry->kind == SQ_META_STRING) {
    sq_span *strings = SQ_NEW(arena, sq_span, entry->count);
    if (!strings) return sq_out_of_memory();
    for (size_t i = 0; i < entry->count && !reader->failed; i++) strings[i] = read_string(reader);
    entry->strings = strings;
  } else if (entry->kind == SQ_META_REAL) {
    double *reals = SQ_NEW(arena, double, entry->count);
    if (!reals) return sq_out_of_memory();
    for (size_t i = 0; i < entry->count; i++)
      reals[i] = type == SQ_GGUF_U64 ? (double)sq_read_unsigned(reader, 8) : sq_read_real(reader, info.bytes);
    entry->reals = reals;
  } else {
    int64_t *integers = SQ_NEW(arena, int64_t, entry->count);
    if (!integers) return sq_out_of_memory();
    for (size_t i = 0; i < entry->count; i++)
      integers[i] = info.is_signed ? sq_read_signed(reader, info.bytes) : (int64_t)sq_read_unsigned(reader, info.bytes);
    entry->integers = integers;
  }
  return check_whole(reader, "the value of ", entry->key);
}

static squall_status *read_key(sq_reader *reader, sq_checkpoint *checkpoint, sq_metadata *metadata) {
  sq_arena *arena = &checkpoint->arena;
  sq_meta entry = {0};
  SQ_TRY(read_name(reader, arena, "key", &entry.key));
  uint64_t type = sq_read_unsigned(reader, 4), count = 1;
  entry.is_array = type == SQ_GGUF_ARRAY;
  if (entry.is_array) {
    type = sq_read_unsigned(reader, 4);
    count = sq_read_unsigned(reader, 8);
  }
  if (type == SQ_GGUF_ARRAY) return sq_fail(SQUALL_UNSUPPORTED, "the key %s holds nested arrays", entry.key);
  if (type >= SQ_GGUF_VALUE_TYPE_COUNT)
    return sq_fail(SQUALL_BAD_FILE, "the key %s has the unknown value type %" PRIu64, entry.key, type);
  if (count > MAX_VALUES - checkpoint->value_count)
    return sq_fail(SQUALL_BAD_FILE, "the key %s claims %" PRIu64 " values, beyond the limit of %d for all keys",
                   entry.key, count, MAX_VALUES);
  checkpoint->value_count += count;
  reader->failed |= count * sq_gguf_values[type].bytes > sq_reader_left(reader);
  SQ_TRY(check_whole(reader, "the value of ", entry.key));
  entry.count = (size_t)count;
  SQ_TRY(read_values(reader, arena, (sq_gguf_value_type)type, &entry));
  return sq_metadata_append(metadata, arena, entry);
}

static squall_status *read_tensor(sq_reader *reader, sq_arena *arena, int64_t alignment, sq_tensor_list *list) {
  sq_tensor tensor = {0};
  SQ_TRY(read_name(reader, arena, "tensor name", &tensor.name));
  const uint64_t rank = sq_read_unsigned(reader, 4);
  if (rank > SQ_MAX_RANK)
    return sq_fail(SQUALL_BAD_FILE, "tensor %s has %" PRIu64 " dimensions, but GGUF allows %d", tensor.name, rank,
                   SQ_MAX_RANK);
  tensor.rank = (int)rank;
  for (int axis = tensor.rank - 1; axis >= 0; axis--) tensor.shape[axis] = sq_read_signed(reader, 8);
  const uint32_t type = (uint32_t)sq_read_unsigned(reader, 4);
  const uint64_t offset = sq_read_unsigned(reader, 8);
  SQ_TRY(check_whole(reader, "the description of tensor ", tensor.name));
  if (!sq_type(type)) return sq_fail(SQUALL_UNSUPPORTED, "tensor %s has the unknown type %" PRIu32, tensor.name, type);
  tensor.type = (squall_type)type;
  if (offset % (uint64_t)alignment != 0)
    return sq_fail(SQUALL_BAD_FILE, "tensor %s is at offset %" PRIu64 ", which is not aligned to %" PRId64 " bytes",
                   tensor.name, offset, alignment);
  return sq_tensor_list_add(list, arena, tensor, offset);
}

// A file's place in a split set. A file on its own is part 1 of 1.
typedef struct {
  int64_t number, count;
} part;

static squall_status *read_part_keys(const sq_metadata *metadata, part *place) {
  int64_t index = 0, count = 0;
  SQ_TRY(sq_metadata_integer(metadata, "split.no", &index));
  SQ_TRY(sq_metadata_integer(metadata, "split.count", &count));
  if (count == 0) count = 1; // merging a set leaves zero here
  if (index < 0 || index >= count || count > MAX_PARTS)
    return sq_fail(SQUALL_BAD_FILE, "split.no %" PRId64 " and split.count %" PRId64 " make no sense", index, count);
  *place = (part){index + 1, count};
  return NULL;
}

static squall_status *parse_file(sq_checkpoint *checkpoint, sq_mapping file, sq_metadata *metadata, part *place) {
  sq_arena *arena = &checkpoint->arena;
  sq_reader reader = {file.data, file.size};
  uint64_t tensor_count = 0, key_count = 0;
  SQ_TRY(read_header(&reader, &tensor_count, &key_count));
  SQ_TRY(sq_checkpoint_expect_tensors(checkpoint, tensor_count));
  for (uint64_t i = 0; i < key_count; i++) SQ_TRY(read_key(&reader, checkpoint, metadata));
  SQ_TRY(sq_metadata_index(metadata, arena));
  SQ_TRY(read_part_keys(metadata, place));

  int64_t alignment;
  SQ_TRY(sq_gguf_alignment(metadata, &alignment));
  sq_tensor_list list = {0};
  for (uint64_t i = 0; i < tensor_count; i++) SQ_TRY(read_tensor(&reader, arena, alignment, &list));
  return sq_checkpoint_add_tensors(checkpoint, list, file, (size_t)sq_round_up((int64_t)reader.position, alignment));
}

static squall_status *read_file(sq_checkpoint *checkpoint, const char *path, sq_metadata *metadata, part *place) {
  sq_mapping file;
  SQ_TRY(sq_checkpoint_map(checkpoint, path, &file));
  return sq_annotate(parse_file(checkpoint, file, metadata, place), "%s", path);
}

// The path of part `number`, from that of the file that was opened, which is `opened`.
static squall_status *part_path(sq_checkpoint *checkpoint, part opened, int64_t number, const char **path) {
  char suffix[64];
  const int suffix_length = snprintf(suffix, sizeof suffix, PART_SUFFIX, opened.number, opened.count);
  const int stem_length = (int)strlen(checkpoint->path) - suffix_length;
  if (stem_length < 0 || strcmp(checkpoint->path + stem_length, suffix) != 0)
    return sq_fail(SQUALL_BAD_FILE,
                   "%s is part %" PRId64 " of a split set of %" PRId64
                   ", so its name must end with %s for the others to be found",
                   checkpoint->path, opened.number, opened.count, suffix);
  *path = sq_arena_format(&checkpoint->arena, "%.*s" PART_SUFFIX, stem_length, checkpoint->path, number, opened.count);
  return *path ? NULL : sq_out_of_memory();
}

static squall_status *read_later_part(sq_checkpoint *checkpoint, part wanted) {
  const char *path = "";
  SQ_TRY(part_path(checkpoint, (part){1, wanted.count}, wanted.number, &path));
  if (access(path, F_OK) != 0)
    return sq_fail_errno("part %" PRId64 " of the split set is missing; download it beside the first: %s",
                         wanted.number, path);
  sq_metadata metadata = {0};
  part found = {0};
  SQ_TRY(read_file(checkpoint, path, &metadata, &found));
  if (found.number == wanted.number && found.count == wanted.count) return NULL;
  return sq_fail(SQUALL_BAD_FILE,
                 "%s does not belong to this split set: it says that it is part %" PRId64 " of %" PRId64, path,
                 found.number, found.count);
}

static squall_status *read_split_set(sq_checkpoint *checkpoint, part opened) {
  if (opened.number != 1) {
    const char *first = "";
    SQ_TRY(part_path(checkpoint, opened, 1, &first));
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s is part %" PRId64 " of a split set; name the first part, %s",
                   checkpoint->path, opened.number, first);
  }
  for (int64_t number = 2; number <= opened.count; number++)
    SQ_TRY(read_later_part(checkpoint, (part){number, opened.count}));
  int64_t total = (int64_t)checkpoint->tensor_count;
  SQ_TRY(
      sq_annotate(sq_metadata_integer(&checkpoint->metadata, "split.tensors.count", &total), "%s", checkpoint->path));
  if (total == (int64_t)checkpoint->tensor_count) return NULL;
  return sq_fail(SQUALL_BAD_FILE, "%s: the split set should hold %" PRId64 " tensors, but its parts hold %zu",
                 checkpoint->path, total, checkpoint->tensor_count);
}

squall_status *sq_gguf_read(sq_checkpoint *checkpoint) {
  part opened = {0};
  SQ_TRY(read_file(checkpoint, checkpoint->path, &checkpoint->metadata, &opened));
  if (opened.count > 1) SQ_TRY(read_split_set(checkpoint, opened));
  return sq_checkpoint_index(checkpoint);
}
