// Saving sequences, with what the model has computed of them, and restoring them on any device.
#ifndef SQUALL_STATE_H
#define SQUALL_STATE_H

#include <squall/context.h>

typedef struct {
  size_t struct_size;
  // Only what a rewind cannot bring back: sliding windows and recurrent state. Restoring it takes the place of a
  // rewind, so each sequence must still start with the tokens that it had.
  bool partial;
  const char *note; // any text of the caller's, such as the messages of a chat
} squall_save_options;
#define SQUALL_SAVE_OPTIONS(...) SQUALL_STRUCT(squall_save_options, __VA_ARGS__)

// Saves sequences of one context; squall_context_sequences lists them all. What they share is stored once.
// The file is written whole or not at all.
SQUALL_API squall_status *squall_state_save(squall_sequence *const *sequences, size_t count,
                                            const squall_save_options *options, const char *path);
// The same bytes, which the caller owns.
SQUALL_API squall_status *squall_state_save_memory(squall_sequence *const *sequences, size_t count,
                                                   const squall_save_options *options, void **data, size_t *size);

// Saved sequences whose version and checksum have been checked. Immutable, so threads may share it.
typedef struct squall_state squall_state;

SQUALL_API squall_status *squall_state_open(const char *path, squall_state **state);
// The bytes must outlive the state.
SQUALL_API squall_status *squall_state_open_memory(const void *data, size_t size, squall_state **state);
SQUALL_API void squall_state_free(squall_state *state);

typedef struct {
  size_t struct_size;
  const char *model; // its name and description
  const char *note;  // empty if there is none
  size_t sequences;
  bool partial;
} squall_state_info;

// Strings live as long as the state.
SQUALL_API void squall_state_describe(const squall_state *state, squall_state_info *info);

// Replaces what the sequences hold: as many as were saved, in their order. The model, the rope settings, the cache
// types and each sequence's adapters must be those that it was saved with. A refusal changes nothing.
SQUALL_API squall_status *squall_state_restore(const squall_state *state, squall_sequence *const *sequences,
                                               size_t count);

#endif
