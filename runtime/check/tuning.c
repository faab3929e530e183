// Tunings on disk. An entry has a line for its origin, and one for each choice: "matvec nvidia-dp4a/128/32", or
// "clblast".
#include "runtime/check/tuning.h"

#include "runtime/check/trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define VERSION "tuning 2, " SQ_VERSION

sq_variant_name sq_name_variant(const sq_variant *v) {
  sq_variant_name name;
  const char *format = !v->dialect->group     ? "%s"
                       : v->rows && v->tokens ? "%s/%d/%dx%d"
                       : v->rows || v->tokens ? "%s/%d/%d"
                                              : "%s/%d";
  snprintf(name.text, sizeof name.text, format, v->dialect->name, v->group, v->rows ? v->rows : v->tokens, v->tokens);
  return name;
}

void sq_report_variant(squall_kernel_report_fn *function, void *user, squall_kernel_report report,
                       const sq_variant *variant) {
  char name[sizeof(sq_variant_name) + sizeof "gpu/"] = "library";
  if (variant)
    snprintf(name, sizeof name, "%s/%s", variant->dialect->group ? "gpu" : "cpu", sq_name_variant(variant).text);
  report.variant = name;
  if (function) function(user, &report);
}

sq_target sq_tuned_target(const sq_target *target, const sq_tuning *tuning) {
  sq_target tuned = *target;
  tuned.library_gemm |= tuning->library_gemm;
  for (int kernel = 0; kernel < SQ_KERNEL_COUNT; kernel++)
    if (tuning->variants[kernel].dialect) tuned.variants[kernel] = tuning->variants[kernel];
  return tuned;
}

bool sq_tuning_drop(sq_tuning *tuning, int kernel) {
  const bool chosen = kernel == SQ_LIBRARY_GEMM ? tuning->library_gemm : tuning->variants[kernel].dialect != NULL;
  if (kernel == SQ_LIBRARY_GEMM)
    tuning->library_gemm = false;
  else
    tuning->variants[kernel].dialect = NULL;
  return chosen;
}

// A model's shape is that of its matrices and heads, whatever its batch and context. The key leaves out the
// versions of the driver and of Squall, so that a stale entry is found, and the user can be told.
static squall_status *key_of(const sq_cl_device *cl, const squall_graph *graph, sq_key *key) {
  sq_text shape = {0};
  sq_text_format(&shape, "%d %d", cl->device.target.gpu_shape, cl->device.target.threads);
  for (const sq_task *task = graph->tasks; task < graph->tasks + graph->task_count; task++) {
    for (size_t i = 1; i <= sq_weight_count(task); i++) {
      const sq_buffer *weight = task->inputs[i]->buffer;
      sq_text_format(&shape, ", %d %" PRId64 " %" PRId64, weight->type, weight->rows, weight->columns);
    }
    const squall_cache_options *cache = task->kind == SQ_ATTENTION ? &task->inputs[1]->buffer->cache : NULL;
    if (cache)
      sq_text_format(&shape, "; %d %d %d %d %d", cache->heads, cache->key_size, cache->value_size, cache->key_type,
                     cache->value_type);
  }
  squall_status *status = sq_text_status(&shape);
  if (!status) *key = sq_key_of(cl->device.info.name, cl->device.info.platform, &shape);
  sq_text_free(&shape);
  return status;
}

static sq_key origin_of(const sq_cl_device *cl) { return sq_cl_key(cl, VERSION, &(sq_text){0}); }

static bool find_variant(const sq_cl_device *cl, int kernel, sq_span name, sq_variant *variant) {
  for (const sq_dialect *const *dialect = cl->dialects; *dialect; dialect++)
    for (size_t i = 0; sq_variant_at(kernel, *dialect, cl->largest_group, i, variant); i++)
      if (sq_span_is(name, sq_name_variant(variant).text)) return true;
  return false;
}

static bool read_line(sq_cl_device *cl, sq_span line, sq_tuning *tuning) {
  if (sq_span_is(line, sq_kernel_name(SQ_LIBRARY_GEMM))) return tuning->library_gemm = sq_cl_has_clblast(cl);
  const char *space = memchr(line.data, ' ', line.size);
  const size_t size = space ? (size_t)(space - line.data) : 0;
  for (int kernel = 0; kernel < SQ_KERNEL_COUNT; kernel++)
    if (sq_span_is((sq_span){line.data, size}, sq_kernels[kernel].name))
      return find_variant(cl, kernel, (sq_span){line.data + size + 1, line.size - size - 1}, &tuning->variants[kernel]);
  return false;
}

static bool read_lines(sq_cl_device *cl, sq_span text, sq_tuning *tuning) {
  for (const char *line = text.data, *end = line + text.size, *next; line < end; line = next + 1)
    if (!(next = memchr(line, '\n', (size_t)(end - line))) ||
        !read_line(cl, (sq_span){line, (size_t)(next - line)}, tuning))
      return false;
  return true;
}

// Returns what is wrong with the entry, or NULL.
static const char *read_entry(sq_cl_device *cl, const sq_key *key, sq_text *entry, sq_tuning *tuning) {
  if (!sq_disk_cache_load(SQ_CACHED_TUNINGS, key, entry)) return "is damaged";
  const sq_key origin = origin_of(cl);
  const size_t line = sizeof origin.text;
  if (entry->size < line || memcmp(entry->data, origin.text, line - 1) != 0)
    return "is from another version of the driver or of Squall";
  return read_lines(cl, (sq_span){entry->data + line, entry->size - line}, tuning)
             ? NULL
             : "names a kernel that no longer runs";
}

sq_tuning sq_tuning_load(squall_device *device, const squall_graph *graph) {
  sq_cl_device *cl = sq_as_opencl(device);
  sq_tuning tuning = {0};
  if (!cl || sq_cl_is_forced(cl)) return tuning;
  sq_key key;
  sq_text entry = {0};
  squall_status *status = key_of(cl, graph, &key);
  const char *problem =
      !status && sq_disk_cache_has(SQ_CACHED_TUNINGS, &key) ? read_entry(cl, &key, &entry, &tuning) : NULL;
  if (problem && !cl->warned_of_tuning)
    sq_warn(&cl->warner, "the tuning for this model on %s %s; using the defaults until it is tuned again",
            device->info.id, problem);
  cl->warned_of_tuning |= problem != NULL;
  squall_status_free(status);
  sq_text_free(&entry);
  return problem ? (sq_tuning){0} : tuning;
}

squall_status *sq_tuning_store(squall_device *device, const squall_graph *graph, const sq_tuning *tuning) {
  sq_key key;
  SQ_TRY(key_of(sq_as_opencl(device), graph, &key));
  sq_text entry = {0};
  sq_text_format(&entry, "%s\n%s", origin_of(sq_as_opencl(device)).text, tuning->library_gemm ? "clblast\n" : "");
  for (int kernel = 0; kernel < SQ_KERNEL_COUNT; kernel++)
    if (tuning->variants[kernel].dialect)
      sq_text_format(&entry, "%s %s\n", sq_kernels[kernel].name, sq_name_variant(&tuning->variants[kernel]).text);
  squall_status *status = sq_text_status(&entry);
  if (!status) status = sq_disk_cache_store(SQ_CACHED_TUNINGS, &key, entry.data, entry.size);
  sq_text_free(&entry);
  return status;
}
