// A planned model in a few words and numbers.
#include "base/api.h"
#include "engine/context.h"
#include "engine/pages.h"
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

squall_status *squall_model_summarize(const squall_model *model, const squall_context_options *options,
                                      squall_model_summary *summary) {
  squall_context_options context;
  SQ_STRUCT_READ(&context, options);
  sq_arena overrides = {0};
  squall_planner p;
  squall_status *status = sq_plan_context(model, &context, &overrides, &p);
  sq_arena_free(&overrides);
  SQ_TRY(status);
  p.source.settings = (sq_metadata){0};
  squall_model_summary ours = {
      .architecture = p.source.descriptor->architecture,
      .layers = squall_key_count(&p, "block_count", 0),
      .embedding_size = squall_key_count(&p, "embedding_length", 0),
      .vocabulary_size = p.vocabulary_size,
      .trained_context = p.trained_context,
      .default_context = p.context_size,
      .parameters = sq_count_parameters(&p),
      .bidirectional = p.step.lengths != NULL,
      .encoder_decoder = p.encoded != NULL,
  };
  sq_model_description(&p, ours.description, sizeof ours.description);
  for (size_t i = 0; i < p.requested_count; i++) ours.weight_bytes += p.requested[i]->tensor.bytes;
  for (size_t i = 0; i < p.graph->buffer_count; i++) {
    const sq_buffer *buffer = p.graph->buffers[i];
    if (buffer->cache.pages == sq_context_pages(&p))
      ours.cache_bytes_per_token += sq_buffer_bytes(buffer, 1);
    else if (sq_buffer_is_cache(buffer))
      ours.window_cache_bytes += sq_buffer_bytes(buffer, buffer->rows);
  }
  squall_graph_free(p.graph);
  SQ_STRUCT_WRITE(summary, &ours);
  return NULL;
}
