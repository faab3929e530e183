// Storing and finding metadata.
#include "models/metadata.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { MAX_NAME_BYTES = 1024 };

static const struct {
  const char *one, *many;
} kind_names[] = {
    [SQ_META_INTEGER] = {"an integer", "an array of integers"},
    [SQ_META_BOOL] = {"a boolean", "an array of booleans"},
    [SQ_META_REAL] = {"a real number", "an array of real numbers"},
    [SQ_META_STRING] = {"a string", "an array of strings"},
};

static int compare_keys(const void *a, const void *b) {
  return strcmp((*(const sq_meta *const *)a)->key, (*(const sq_meta *const *)b)->key);
}

static sq_meta *find(const sq_metadata *metadata, const char *key) {
  if (metadata->by_key) {
    const sq_meta *wanted = &(sq_meta){.key = key};
    sq_meta **found = bsearch(&wanted, metadata->by_key, metadata->count, sizeof(sq_meta *), compare_keys);
    return found ? *found : NULL;
  }
  for (size_t i = 0; i < metadata->count; i++)
    if (strcmp(metadata->entries[i].key, key) == 0) return &metadata->entries[i];
  return NULL;
}

const sq_meta *sq_metadata_find(const sq_metadata *metadata, const char *key) { return find(metadata, key); }

squall_status *sq_metadata_append(sq_metadata *metadata, sq_arena *arena, sq_meta entry) {
  sq_meta *entries = sq_arena_grow(arena, metadata->entries, metadata->count, sizeof entry);
  if (!entries) return sq_out_of_memory();
  entries[metadata->count] = entry;
  *metadata = (sq_metadata){entries, metadata->count + 1};
  return NULL;
}

squall_status *sq_metadata_set(sq_metadata *metadata, sq_arena *arena, sq_meta entry) {
  sq_meta *old = find(metadata, entry.key);
  if (!old) return sq_metadata_append(metadata, arena, entry);
  *old = entry;
  return NULL;
}

squall_status *sq_metadata_index(sq_metadata *metadata, sq_arena *arena) {
  sq_meta **by_key = SQ_NEW(arena, sq_meta *, metadata->count);
  if (!by_key) return sq_out_of_memory();
  for (size_t i = 0; i < metadata->count; i++) by_key[i] = &metadata->entries[i];
  qsort(by_key, metadata->count, sizeof(sq_meta *), compare_keys);
  for (size_t i = 1; i < metadata->count; i++)
    if (compare_keys(&by_key[i - 1], &by_key[i]) == 0)
      return sq_fail(SQUALL_BAD_FILE, "the key %s appears twice", by_key[i]->key);
  metadata->by_key = by_key;
  return NULL;
}

static const char *describe(sq_meta_kind kind, bool is_array) {
  return is_array ? kind_names[kind].many : kind_names[kind].one;
}

// An absent entry passes, and an empty array is of every kind.
static squall_status *expect(const sq_meta *entry, sq_meta_kind kind, bool is_array) {
  if (!entry || (entry->is_array == is_array && (entry->kind == kind || entry->count == 0))) return NULL;
  return sq_fail(SQUALL_BAD_FILE, "the key %s should be %s, but is %s", entry->key, describe(kind, is_array),
                 describe(entry->kind, entry->is_array));
}

squall_status *sq_metadata_integer(const sq_metadata *metadata, const char *key, int64_t *value) {
  const sq_meta *entry = find(metadata, key);
  SQ_TRY(expect(entry, SQ_META_INTEGER, false));
  if (entry) *value = entry->integers[0];
  return NULL;
}

squall_status *sq_metadata_bool(const sq_metadata *metadata, const char *key, bool *value) {
  const sq_meta *entry = find(metadata, key);
  SQ_TRY(expect(entry, SQ_META_BOOL, false));
  if (entry) *value = entry->integers[0] != 0;
  return NULL;
}

squall_status *sq_metadata_real(const sq_metadata *metadata, const char *key, double *value) {
  const sq_meta *entry = find(metadata, key);
  const bool is_integer = entry && entry->kind == SQ_META_INTEGER && !entry->is_array;
  if (!is_integer) SQ_TRY(expect(entry, SQ_META_REAL, false));
  if (entry) *value = is_integer ? (double)entry->integers[0] : entry->reals[0];
  return NULL;
}

squall_status *sq_metadata_string(const sq_metadata *metadata, const char *key, sq_span *value) {
  const sq_meta *entry = find(metadata, key);
  SQ_TRY(expect(entry, SQ_META_STRING, false));
  if (entry) *value = entry->strings[0];
  return NULL;
}

squall_status *sq_metadata_array(const sq_metadata *metadata, const char *key, sq_meta_kind kind,
                                 const sq_meta **value) {
  const sq_meta *entry = find(metadata, key);
  SQ_TRY(expect(entry, kind, true));
  if (entry) *value = entry;
  return NULL;
}

bool sq_is_printable(sq_span text) {
  for (size_t position = 0; position < text.size;) {
    utf8proc_int32_t character;
    const utf8proc_ssize_t size =
        utf8proc_iterate((const uint8_t *)text.data + position, (utf8proc_ssize_t)(text.size - position), &character);
    if (size < 0 || utf8proc_category(character) == UTF8PROC_CATEGORY_CC) return false;
    position += (size_t)size;
  }
  return true;
}

squall_status *sq_check_name(sq_span name, const char *what) {
  if (name.size == 0) return sq_fail(SQUALL_BAD_FILE, "a %s is empty", what);
  if (name.size > MAX_NAME_BYTES) return sq_fail(SQUALL_BAD_FILE, "a %s is longer than %d bytes", what, MAX_NAME_BYTES);
  if (!sq_is_printable(name)) return sq_fail(SQUALL_BAD_FILE, "a %s holds a control character or invalid UTF-8", what);
  return NULL;
}
