// The choices are those of llama.cpp, so that a name means the same size and quality in both.
#include "engine/mix.h"

#include <squall/model.h>

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const sq_mix mixes[] = {
    {"f32", SQUALL_F32, 0},   {"f16", SQUALL_F16, 1},    {"bf16", SQUALL_BF16, 32},
    {"q8_0", SQUALL_Q8_0, 7}, {"q6_k", SQUALL_Q6_K, 18}, {"q5_k_m", SQUALL_Q5_K, 17, .medium = true},
    {"q5_1", SQUALL_Q5_1, 9}, {"q5_0", SQUALL_Q5_0, 8},  {"q4_k_m", SQUALL_Q4_K, 15, .medium = true},
    {"q4_1", SQUALL_Q4_1, 3}, {"q4_0", SQUALL_Q4_0, 2},
};

const char *squall_convert_type(size_t index) { return index < SQ_COUNT(mixes) ? mixes[index].name : NULL; }

squall_status *sq_mix_find(const char *name, bool or_single, sq_mix *mix) {
  char names[SQ_COUNT(mixes) * 16];
  for (size_t i = 0, size = 0; i < SQ_COUNT(mixes); i++) {
    *mix = mixes[i];
    if (strcasecmp(name, mix->name) == 0) return NULL;
    size += (size_t)sprintf(names + size, "%s%s", i ? ", " : "", mix->name);
  }
  const sq_type_info *type = or_single ? sq_type_named(name) : NULL;
  if (!type || !type->decode)
    return sq_fail(SQUALL_UNSUPPORTED, "cannot write the type %s; choose from %s%s", name, names,
                   or_single ? ", or a single type such as iq4_nl" : "");
  *mix = (sq_mix){type->name, type->type, -1};
  return NULL;
}

// What the choices depend on.
typedef struct {
  const sq_mix *mix;
  int64_t layers, experts;
  bool falcon, grouped_heads, tied;
} model_facts;

static bool matches(const sq_tensor *tensor, const char *pattern) {
  return fnmatch(pattern, tensor->name, FNM_EXTMATCH) == 0;
}

static int64_t number(const sq_metadata *metadata, sq_span architecture, const char *key) {
  char name[256];
  snprintf(name, sizeof name, "%.*s.%s", (int)architecture.size, architecture.data, key);
  const sq_meta *entry = sq_metadata_find(metadata, name);
  return entry && entry->kind == SQ_META_INTEGER && entry->count ? entry->integers[0] : 0;
}

// The first and last eighth of the layers, and every third one between them.
static bool is_sensitive(int64_t layer, int64_t layers) {
  return layer < layers / 8 || layer >= layers - (layers + 7) / 8 || (layer - layers / 8) % 3 == 2;
}

static squall_type preferred_type(const model_facts *model, const sq_tensor *tensor) {
  const squall_type usual = model->mix->type;
  if (matches(tensor, model->tied ? "?(per_layer_)token_embd.weight" : "output.weight"))
    return usual == SQUALL_Q8_0 || model->falcon ? SQUALL_Q8_0 : SQUALL_Q6_K;
  if (!matches(tensor, "blk.*")) return usual;

  const int64_t layer = strtol(tensor->name + strlen("blk."), NULL, 10);
  const bool finer = model->mix->medium && is_sensitive(layer, model->layers), four_bits = usual == SQUALL_Q4_K;
  const bool values = matches(tensor, "*.attn_@(v|qkv|kv_b).weight");
  // Beside eight large experts, or in a model of 70 billion weights, attention's matrices are cheap.
  if (model->experts == 8 && (values || matches(tensor, "*.attn_k.weight"))) return SQUALL_Q8_0;
  if (model->experts == 8 && four_bits && matches(tensor, "*.attn_output.weight")) return SQUALL_Q5_K;
  if (values)
    return finer ? SQUALL_Q6_K : four_bits && model->layers == 80 && model->grouped_heads ? SQUALL_Q5_K : usual;
  if (!finer || !matches(tensor, "*.ffn_down*")) return usual;
  return model->falcon && four_bits && layer >= model->layers / 16 ? SQUALL_Q5_K : SQUALL_Q6_K;
}

// For rows that are not whole blocks: a type with blocks of 32, and no less precision.
static squall_type fitting_type(squall_type type, int64_t columns) {
  if (columns % sq_type(type)->block_size == 0) return type;
  if (columns % sq_type(SQUALL_Q8_0)->block_size) return SQUALL_F16;
  return type == SQUALL_Q4_K ? SQUALL_Q5_0 : type == SQUALL_Q5_K ? SQUALL_Q5_1 : SQUALL_Q8_0;
}

static squall_type type_for(const model_facts *model, const sq_tensor_view *view) {
  // Routers, convolutions and the like are small, and a little error in them goes far.
  static const char exact[] =
      "@(*_norm|*ffn_gate_inp*|position_embd|token_types|*conv|*conv1d*|*_coef|*attn_rel_b).weight";
  static const char unquantized[] = "*@(altup|laurel|per_layer_model_proj)*";
  const sq_tensor *tensor = &view->tensor;
  const squall_type usual = model->mix->type;
  if (view->is_vector || sq_tensor_rows(tensor) == 1 || !matches(tensor, "*.weight") || matches(tensor, exact))
    return SQUALL_F32;
  if (tensor->type == SQUALL_MXFP4 || !sq_type_is_quantized(usual)) // the first is how some models were trained
    return tensor->type == SQUALL_MXFP4 ? SQUALL_MXFP4 : usual;
  if (matches(tensor, unquantized)) return SQUALL_F16;
  return fitting_type(model->mix->file_type < 0 ? usual : preferred_type(model, tensor), sq_tensor_columns(tensor));
}

squall_status *sq_mix_apply(const sq_mix *mix, sq_tensor_view *const *views, size_t count,
                            sq_metadata_builder *metadata, sq_tensor **tensors) {
  enum { QUANTIZATION_VERSION = 2 };
  if (mix->file_type >= 0) sq_put_integer(metadata, "general.file_type", mix->file_type);
  sq_put_integer(metadata, "general.quantization_version", QUANTIZATION_VERSION);
  SQ_TRY(metadata->status);
  const sq_metadata *keys = metadata->metadata;
  sq_span name = sq_span_of("");
  SQ_TRY(sq_metadata_string(keys, "general.architecture", &name));
  const int64_t key_heads = number(keys, name, "attention.head_count_kv");
  model_facts model = {mix,
                       number(keys, name, "block_count"),
                       number(keys, name, "expert_count"),
                       .falcon = sq_span_is(name, "falcon"),
                       .grouped_heads = key_heads && key_heads < number(keys, name, "attention.head_count"),
                       .tied = true};
  if (model.layers < 0 || model.layers > INT32_MAX) model.layers = 0;
  for (size_t i = 0; i < count; i++) model.tied &= strcmp(views[i]->tensor.name, "output.weight") != 0;

  if (!(*tensors = SQ_NEW(metadata->arena, sq_tensor, count))) return sq_out_of_memory();
  for (size_t i = 0; i < count; i++) {
    (*tensors)[i] = views[i]->tensor;
    (*tensors)[i].type = type_for(&model, views[i]);
  }
  return NULL;
}
