// Choosing the planner that serves a model's files.
#include "base/numbers.h"
#include "engine/model.h"
#include "engine/planner.h"
#include "engine/plugin.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

static bool serves(const squall_planner_descriptor *descriptor, sq_format format, sq_span name) {
  if (format == SQ_FORMAT_GGUF) return sq_span_is(name, descriptor->architecture);
  for (const char *const *type = descriptor->model_types; type && *type; type++)
    if (sq_span_is(name, *type)) return true;
  return false;
}

static bool has_mark(const sq_metadata *config, const char *mark) {
  char key[128];
  const size_t size = strcspn(mark, "=");
  snprintf(key, sizeof key, "%.*s", (int)size, mark);
  const sq_meta *entry = sq_metadata_find(config, key);
  if (!entry || !entry->count) return false;
  if (entry->kind != SQ_META_STRING) return !mark[size] && entry->integers[0];
  return mark[size] && fnmatch(mark + size + 1, entry->strings[0].data, 0) == 0;
}

// One whose mark the folder has comes before one without a mark.
static const squall_planner_descriptor *find_planner(const squall_model *model, sq_span name) {
  const sq_checkpoint *checkpoint = model->checkpoint;
  const squall_planner_descriptor *descriptor, *unmarked = NULL;
  for (size_t i = 0; (descriptor = sq_planner_at(model->plugins, i)); i++) {
    if (!serves(descriptor, checkpoint->format, name)) continue;
    const char *mark = descriptor->folder_mark;
    if (checkpoint->format == SQ_FORMAT_GGUF || (mark && has_mark(&checkpoint->metadata, mark))) return descriptor;
    if (!mark && !unmarked) unmarked = descriptor;
  }
  return unmarked;
}

squall_status *sq_model_source_of(const squall_model *model, sq_model_source *source) {
  const sq_checkpoint *checkpoint = model->checkpoint;
  *source = (sq_model_source){.checkpoint = checkpoint};
  SQ_TRY(sq_checkpoint_require_weights(checkpoint));
  const char *key = checkpoint->format == SQ_FORMAT_GGUF ? "general.architecture" : "model_type";
  sq_span name = {0};
  SQ_TRY(sq_annotate(sq_metadata_string(&checkpoint->metadata, key, &name), "%s", checkpoint->path));
  if (!name.size || !sq_is_printable(name))
    return sq_fail(SQUALL_BAD_FILE, "%s does not name its architecture in %s", checkpoint->path, key);
  if (sq_metadata_find(&checkpoint->metadata, "adapter.type"))
    return sq_fail(SQUALL_UNSUPPORTED, "%s is a LoRA; name its base model, and give this with --lora",
                   checkpoint->path);
  if (sq_span_is(name, "controlvector"))
    return sq_fail(SQUALL_UNSUPPORTED, "%s is a control vector; name its model, and give this with --control-vector",
                   checkpoint->path);
  if ((source->descriptor = find_planner(model, name))) return NULL;
  if (sq_span_is(name, "clip"))
    return sq_fail(SQUALL_UNSUPPORTED,
                   "%s is an encoder of images or sound (an mmproj file), which Squall does not run; "
                   "give the language model's file",
                   checkpoint->path);
  for (size_t i = 0; (source->descriptor = sq_planner_at(model->plugins, i)); i++)
    if (!source->descriptor->model_types && sq_span_is(name, source->descriptor->architecture))
      return sq_fail(SQUALL_UNSUPPORTED, "%s: the %s planner reads GGUF files, and no Hugging Face folders",
                     checkpoint->path, source->descriptor->architecture);
  return sq_fail(SQUALL_UNSUPPORTED,
                 "%s: no planner serves the architecture \"%.*s\"; `squall planners` lists them, and "
                 "docs/planners.md shows how to add one as a plug-in",
                 checkpoint->path, (int)sq_min((int64_t)name.size, 80), name.data);
}
