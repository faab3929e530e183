// The facts of GGUF that its reader and its writer share.
//
// A file is: "GGUF", version u32, tensor count u64, key count u64; the keys, each a string, a value type u32 and a
// value; the tensors, each a name, rank u32, sizes u64 from the innermost, type u32 and offset u64; padding to the
// alignment; the data. A string is a length u64 and bytes. An array is a value type u32, a count u64 and values.
#ifndef SQ_MODELS_GGUF_H
#define SQ_MODELS_GGUF_H

#include "models/metadata.h"

typedef enum {
  SQ_GGUF_U8,
  SQ_GGUF_I8,
  SQ_GGUF_U16,
  SQ_GGUF_I16,
  SQ_GGUF_U32,
  SQ_GGUF_I32,
  SQ_GGUF_F32,
  SQ_GGUF_BOOL,
  SQ_GGUF_STRING,
  SQ_GGUF_ARRAY,
  SQ_GGUF_U64,
  SQ_GGUF_I64,
  SQ_GGUF_F64,
  SQ_GGUF_VALUE_TYPE_COUNT
} sq_gguf_value_type;

typedef struct {
  sq_meta_kind kind;
  uint8_t bytes; // for a string, of its length
  bool is_signed;
} sq_gguf_value_info;

// By value type. SQ_GGUF_ARRAY's entry is empty.
extern const sq_gguf_value_info sq_gguf_values[SQ_GGUF_VALUE_TYPE_COUNT];

// The alignment of tensor data: general.alignment, or its default.
squall_status *sq_gguf_alignment(const sq_metadata *metadata, int64_t *alignment);

#endif
