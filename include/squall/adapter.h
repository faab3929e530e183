// Adapters change what a model computes, and leave its weights alone: LoRA, activated LoRA, and control vectors.
// A context is made with those that it may use, and each of its sequences has a scale for each.
#ifndef SQUALL_ADAPTER_H
#define SQUALL_ADAPTER_H

#include <squall/context.h>

typedef struct {
  size_t struct_size;
  int32_t first_layer, last_layer; // of a control vector, both included; by default all that it has
} squall_adapter_options;
#define SQUALL_ADAPTER_OPTIONS(...) SQUALL_STRUCT(squall_adapter_options, __VA_ARGS__)

// Reads a GGUF file or a PEFT folder. Whether it suits a model shows when a context is made.
// An adapter never changes, so threads and contexts may share one. It must outlive the contexts that have it.
SQUALL_API squall_status *squall_adapter_open(const char *path, const squall_adapter_options *options,
                                              squall_adapter **adapter);
SQUALL_API void squall_adapter_free(squall_adapter *adapter);

typedef enum { SQUALL_ADAPTER_LORA, SQUALL_ADAPTER_CONTROL_VECTOR } squall_adapter_kind;

// Its pointers last as long as the adapter.
typedef struct {
  size_t struct_size;
  squall_adapter_kind kind;
  const char *path;
  uint64_t hash; // of its contents
  // An activated LoRA applies from the last place where a sequence has these tokens. Others have none.
  const squall_token *invocation;
  size_t invocation_count;
} squall_adapter_info;

SQUALL_API void squall_adapter_describe(const squall_adapter *adapter, squall_adapter_info *info);

// Takes a scale for each of the context's adapters, in their order; 0 turns one off. NULL restores the context's own.
// The sequence's next batch first computes again the tokens that this changes.
SQUALL_API squall_status *squall_sequence_set_adapters(squall_sequence *sequence, const float *scales);

#endif
