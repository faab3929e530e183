// The readers of each format, and the steps of filling a checkpoint that they share.
#ifndef SQ_MODELS_FORMATS_H
#define SQ_MODELS_FORMATS_H

#include "models/checkpoint.h"

// Each adds what it finds to the checkpoint, and names the file when it fails.
squall_status *sq_gguf_read(sq_checkpoint *checkpoint);
squall_status *sq_folder_read(sq_checkpoint *checkpoint);
squall_status *sq_safetensors_read(sq_checkpoint *checkpoint, const char *path);

// Maps a file for as long as the checkpoint lives.
squall_status *sq_checkpoint_map(sq_checkpoint *checkpoint, const char *path, sq_mapping *file);

// Sets `tensor->bytes` from its type and shape. Fails if rows are not whole blocks, or if the size is absurd.
squall_status *sq_tensor_measure(sq_tensor *tensor);

// The tensors that one file declares. Nothing is known yet about whether their data is really there.
typedef struct {
  struct sq_listed_tensor {
    sq_tensor tensor;
    uint64_t offset; // from the start of the file's data
  } * items;
  size_t count;
} sq_tensor_list;

// Fails if so many more tensors would be too many.
squall_status *sq_checkpoint_expect_tensors(const sq_checkpoint *checkpoint, uint64_t count);

// Measures the tensor, and adds it to the list.
squall_status *sq_tensor_list_add(sq_tensor_list *list, sq_arena *arena, sq_tensor tensor, uint64_t offset);

// Adds a file's tensors to the checkpoint, provided that they lie inside the file and apart from each other.
squall_status *sq_checkpoint_add_tensors(sq_checkpoint *checkpoint, sq_tensor_list list, sq_mapping file,
                                         size_t data_start);

// Makes the tensors findable by name. Fails if a name came twice.
squall_status *sq_checkpoint_index(sq_checkpoint *checkpoint);

#endif
