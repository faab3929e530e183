// A model's metadata: ordered keys with typed values, the same for GGUF and for config.json.
#ifndef SQ_MODELS_METADATA_H
#define SQ_MODELS_METADATA_H

#include "base/arena.h"
#include "base/text.h"

typedef enum { SQ_META_INTEGER, SQ_META_BOOL, SQ_META_REAL, SQ_META_STRING } sq_meta_kind;

typedef struct {
  const char *key;
  sq_meta_kind kind;
  bool is_array;
  size_t count; // 1 for a scalar
  union {
    const int64_t *integers; // and bools
    const double *reals;
    const sq_span *strings;
  };
} sq_meta;

// A zeroed one is empty.
typedef struct {
  sq_meta *entries;
  size_t count;
  sq_meta **by_key; // sorted; NULL unless sq_metadata_index has run since the last key was added
} sq_metadata;

// Adds an entry, or replaces the one with its key. What it points to is borrowed.
squall_status *sq_metadata_set(sq_metadata *metadata, sq_arena *arena, sq_meta entry);

// For files, which may hold any number of keys: append each without a search, then index once, which fails if a key
// came twice.
squall_status *sq_metadata_append(sq_metadata *metadata, sq_arena *arena, sq_meta entry);
squall_status *sq_metadata_index(sq_metadata *metadata, sq_arena *arena);

// NULL if the key is absent.
const sq_meta *sq_metadata_find(const sq_metadata *metadata, const char *key);

// These leave `*value` alone if the key is absent, and fail, naming the key, if it holds something else.
squall_status *sq_metadata_integer(const sq_metadata *metadata, const char *key, int64_t *value);
squall_status *sq_metadata_bool(const sq_metadata *metadata, const char *key, bool *value);
squall_status *sq_metadata_real(const sq_metadata *metadata, const char *key, double *value); // takes an integer too
squall_status *sq_metadata_string(const sq_metadata *metadata, const char *key, sq_span *value);
squall_status *sq_metadata_array(const sq_metadata *metadata, const char *key, sq_meta_kind kind,
                                 const sq_meta **value);

// Whether text from a file may be shown as it is: valid UTF-8, with no control characters.
bool sq_is_printable(sq_span text);
// Fails unless a key or a tensor name from a file is printable and of a sane length. `what` says which it is.
squall_status *sq_check_name(sq_span name, const char *what);

#endif
