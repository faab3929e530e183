// Opening the files of --lora, --control-vector and their kin.
#include "cli/adapters.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  const char *name;
  sq_words values;
  squall_adapter_kind kind;
  bool scaled;
} adapter_flag;

// Cuts ":SCALE" off the item.
static squall_status *take_scale(const adapter_flag *flag, char *item, float *scale) {
  char *colon = strrchr(item, ':'), *end = NULL;
  if (colon) *scale = strtof(colon + 1, &end);
  if (!colon || end == colon + 1 || *end || !isfinite(*scale))
    return sq_fail(SQ_WRONG_USAGE, "%s: '%s' is not PATH:SCALE, such as style.gguf:0.5", flag->name, item);
  *colon = '\0';
  return NULL;
}

static squall_status *open_item(const sq_arguments *arguments, const adapter_flag *flag, char *item,
                                sq_adapters *adapters) {
  const size_t index = adapters->count;
  adapters->scales[index] = 1;
  if (flag->scaled) SQ_TRY(take_scale(flag, item, &adapters->scales[index]));
  const bool lora = flag->kind == SQUALL_ADAPTER_LORA;
  SQ_TRY(squall_adapter_open(item,
                             lora ? NULL
                                  : SQUALL_ADAPTER_OPTIONS(.first_layer = arguments->adapters.layers[0],
                                                           .last_layer = arguments->adapters.layers[1]),
                             &adapters->items[index]));
  squall_adapter_info info = {sizeof info};
  squall_adapter_describe(adapters->items[adapters->count++], &info);
  if (info.kind == flag->kind) return NULL;
  return sq_fail(SQ_WRONG_USAGE, "%s is a %s", item,
                 lora ? "control vector, so it goes with --control-vector" : "LoRA, so it goes with --lora");
}

// A value is a list with commas, unless it names a file as it is.
static squall_status *open_flag(const sq_arguments *arguments, const adapter_flag *flag, sq_adapters *adapters) {
  for (size_t i = 0; i < flag->values.count; i++) {
    char *rest = SQ_FORMAT(arguments->arena, "%s", flag->values.items[i]);
    const char *separators = access(rest, F_OK) == 0 ? "" : ",";
    while (rest) SQ_TRY(open_item(arguments, flag, strsep(&rest, separators), adapters));
  }
  return NULL;
}

static size_t most_items(const adapter_flag *flag) {
  size_t count = flag->values.count;
  for (size_t i = 0; i < flag->values.count; i++)
    for (const char *c = flag->values.items[i]; *c; c++) count += *c == ',';
  return count;
}

squall_status *sq_adapters_open(const sq_arguments *arguments, sq_adapters *adapters) {
  const sq_adapter_flags *given = &arguments->adapters;
  const adapter_flag flags[] = {
      {"--lora", given->loras, SQUALL_ADAPTER_LORA},
      {"--lora-scaled", given->scaled_loras, SQUALL_ADAPTER_LORA, true},
      {"--control-vector", given->vectors, SQUALL_ADAPTER_CONTROL_VECTOR},
      {"--control-vector-scaled", given->scaled_vectors, SQUALL_ADAPTER_CONTROL_VECTOR, true},
  };
  if (given->layers[1] && !given->vectors.count && !given->scaled_vectors.count)
    return sq_fail(SQ_WRONG_USAGE, "--control-vector-layer-range needs a control vector");
  size_t most = 0;
  for (size_t i = 0; i < SQ_COUNT(flags); i++) most += most_items(&flags[i]);
  if (!most) return NULL;
  *adapters =
      (sq_adapters){SQ_ARRAY(arguments->arena, squall_adapter *, most), SQ_ARRAY(arguments->arena, float, most)};
  for (size_t i = 0; i < SQ_COUNT(flags); i++) SQ_TRY(open_flag(arguments, &flags[i], adapters));
  return NULL;
}

void sq_adapters_free(sq_adapters *adapters) {
  while (adapters->count) squall_adapter_free(adapters->items[--adapters->count]);
}
