// Saved state as it is read. docs/sequences.md gives the format.
#ifndef SQ_ENGINE_STATE_STATE_H
#define SQ_ENGINE_STATE_STATE_H

#include "engine/context.h"

#include <squall/state.h>

#define SQ_STATE_MAGIC "SQUALLST"
enum { SQ_STATE_VERSION = 1, SQ_NAMING_BYTES = 256 }; // the second is room to name a model, or adapters

// These three structs are stored as they are, without padding.
typedef struct {
  char magic[8];
  uint32_t version, partial;
  uint64_t model;           // a hash
  double rope;              // sums up its frequencies. Their last bits vary by machine, so they cannot be hashed
  uint64_t recurrent_bytes; // of a sequence
  uint32_t cache_count, sequence_count;
} sq_state_header;

typedef struct {
  uint32_t heads, key_size, value_size; // a latent cache has no values
  uint32_t key_type, value_type;        // as GGUF numbers them
  int32_t window;                       // 0 if it keeps every token
} sq_cache_layout;

typedef struct {
  uint64_t adapters; // a hash
  sq_progress now;
  int32_t floor, edited_from;
  sq_token_range dropped;
  int32_t source, shared; // an earlier sequence, and how many tokens of the caches without a window are those of it
} sq_sequence_header;

_Static_assert(sizeof(sq_state_header) == 48 && sizeof(sq_cache_layout) == 24 && sizeof(sq_sequence_header) == 40 &&
                   __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the format is fixed");

// Its spans are of the stored bytes, at any alignment.
typedef struct {
  sq_sequence_header header;
  const char *adapters;
  sq_span tokens, positions, variants;
  sq_span rows; // of each cache in turn
  sq_span recurrent;
} sq_saved_sequence;

struct squall_state {
  sq_state_header header;
  const char *name; // for messages
  const char *model, *note;
  sq_cache_layout *caches;
  sq_saved_sequence *sequences;
  sq_mapping mapping;
  sq_arena arena; // holds this struct too
};

uint64_t sq_hash_model(const sq_model_source *source);

// The first token whose rows are stored. The last is the sequence's last cached one.
static inline int32_t sq_first_saved(const sq_sequence_header *sequence, int32_t window) {
  return window ? sq_first_seen(window, sequence->floor) : sequence->shared;
}

// What a context's states have in their header, with no sequences.
sq_state_header sq_state_header_of(squall_context *context);
sq_cache_layout sq_cache_layout_of(const sq_cache *cache);

// Fails unless they are different sequences of one context.
squall_status *sq_check_sequence_list(squall_sequence *const *sequences, size_t count);

#endif
