// A planned model in a few words, for lists and messages.
#include "engine/planner.h"

#include <stdio.h>

enum { MOST_NAME_BYTES = 64 };

// The type that holds the most weights.
static const char *main_type(const squall_planner *p) {
  const sq_type_info *most = sq_type(SQUALL_F32), *type;
  int64_t most_weights = 0;
  for (size_t index = 0; (type = sq_type_at(index)); index++) {
    int64_t weights = 0;
    for (size_t i = 0; i < p->requested_count; i++) {
      const sq_tensor *tensor = &p->requested[i]->tensor;
      if (tensor->type == type->type) weights += sq_tensor_rows(tensor) * sq_tensor_columns(tensor);
    }
    if (weights > most_weights) most = type, most_weights = weights;
  }
  return most->name;
}

uint64_t sq_count_parameters(const squall_planner *planner) {
  uint64_t count = 0;
  for (size_t i = 0; i < planner->requested_count; i++)
    count +=
        (uint64_t)(sq_tensor_rows(&planner->requested[i]->tensor) * sq_tensor_columns(&planner->requested[i]->tensor));
  return count;
}

// Whole numbers, so that no locale can put a comma in.
static void format_count(uint64_t count, char *text, size_t size) {
  const char *unit = "KMBT";
  uint64_t tenths = (count + 50) / 100;
  for (; tenths >= 10000 && unit[1]; unit++) tenths = (tenths + 500) / 1000;
  if (tenths < 100)
    snprintf(text, size, "%u.%u%c", (unsigned)tenths / 10, (unsigned)tenths % 10, *unit);
  else
    snprintf(text, size, "%u%c", (unsigned)((tenths + 5) / 10), *unit);
}

void sq_model_description(const squall_planner *planner, char *text, size_t size) {
  sq_span name = {0};
  squall_status_free(sq_metadata_string(&planner->source.checkpoint->metadata, "general.name", &name));
  if (name.size > MOST_NAME_BYTES || !sq_is_printable(name)) name.size = 0;
  char parameters[16];
  format_count(sq_count_parameters(planner), parameters, sizeof parameters);
  snprintf(text, size, "%.*s%s%s %s %s%s", (int)name.size, name.size ? name.data : "", name.size ? " (" : "",
           planner->source.descriptor->architecture, parameters, main_type(planner), name.size ? ")" : "");
}
