// A planner's view of metadata: the same keys for GGUF and for a Hugging Face folder, a layer at a time.
#include "base/plain.h"
#include "engine/planner.h"
#include "engine/synth_metadata.h"
#include "planners/registry.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum { KEY_BYTES = 256, MAX_SIZE = 1 << 24, NUMBERS = 1 << SQ_META_INTEGER | 1 << SQ_META_REAL };

// A model that also sees or hears keeps its language model's configuration in text_config.
static const sq_meta *find_in_folder(const sq_metadata *metadata, const char *key) {
  char nested[KEY_BYTES + 16];
  snprintf(nested, sizeof nested, "text_config.%s", key);
  const sq_meta *entry = sq_metadata_find(metadata, nested);
  return entry ? entry : sq_metadata_find(metadata, key);
}

// Finds a key's entry. If there is none, `spelling` gets the name that the file would have for it.
static const sq_meta *find_entry(const squall_planner *p, const char *key, char *spelling) {
  const sq_model_source *source = &p->source;
  const sq_meta *entry = sq_metadata_find(&source->settings, key);
  snprintf(spelling, KEY_BYTES, "%s", key);
  if (entry || !source->checkpoint) return entry;

  const sq_metadata *metadata = &source->checkpoint->metadata;
  if (source->checkpoint->format == SQ_FORMAT_GGUF) {
    if (*key == '/')
      snprintf(spelling, KEY_BYTES, "%s", key + 1);
    else
      snprintf(spelling, KEY_BYTES, "%s.%s", source->descriptor->architecture, key);
    return sq_metadata_find(metadata, spelling);
  }
  size_t cursor = 0;
  for (const squall_alias *alias;
       (alias = sq_next_alias(source->descriptor->keys, sq_usual_keys, sq_span_of(key), &cursor));) {
    if (!*alias->stored) return NULL;
    if ((entry = find_in_folder(metadata, alias->stored))) return entry;
    snprintf(spelling, KEY_BYTES, "%s", alias->stored);
  }
  return find_in_folder(metadata, spelling);
}

const sq_meta *sq_planner_entry(const squall_planner *planner, const char *key) {
  char spelling[KEY_BYTES];
  const sq_meta *entry = find_entry(planner, key, spelling);
  return entry ? entry : sq_metadata_find(&planner->defaults, key);
}

// The entry of a key whose element `*index` is the answer, or NULL. `kinds` has a bit for each kind that will do.
static const sq_meta *find(squall_planner *p, const char *key, bool required, unsigned kinds, const char *wanted,
                           size_t *index) {
  char spelling[KEY_BYTES];
  const sq_meta *entry = find_entry(p, key, spelling);
  if (!entry || !entry->count) entry = sq_metadata_find(&p->defaults, key); // an empty list says nothing
  if (!entry) {
    if (required) squall_graph_fail(p->graph, SQUALL_BAD_FILE, "the key %s is missing", spelling);
    return NULL;
  }
  *index = entry->is_array ? (size_t)p->layer : 0;
  if (!(kinds >> entry->kind & 1) || (entry->is_array && p->layer < 0))
    squall_graph_fail(p->graph, SQUALL_BAD_FILE, "the key %s must hold %s", entry->key, wanted);
  else if (*index >= entry->count)
    squall_graph_fail(p->graph, SQUALL_BAD_FILE, "the key %s has no value for layer %d", entry->key, p->layer);
  else
    return entry;
  return NULL;
}

static void note(squall_planner *p, const char *key, bool stated, sq_meta_kind kind, double number, const char *text) {
  const sq_answer answer = {key, p->layer, stated, kind, number, text};
  if (p->source.converting) sq_graph_record(p->graph, sq_answers_add(&p->answers, &p->graph->arena, answer));
}

void squall_key_derive(squall_planner *planner, const char *format, ...) {
  char settings[KEY_BYTES];
  va_list arguments;
  va_start(arguments, format);
  const locale_t callers = sq_enter_plain_locale();
  vsnprintf(settings, sizeof settings, format, arguments);
  sq_leave_plain_locale(callers);
  va_end(arguments);
  sq_arena *arena = &planner->graph->arena;
  sq_model_source parsed = {0};
  sq_graph_record(planner->graph, sq_synth_settings(&parsed, settings, arena));
  for (size_t i = 0; i < parsed.settings.count; i++) {
    const sq_meta *e = &parsed.settings.entries[i];
    if (e->kind != SQ_META_STRING && !e->is_array)
      note(planner, e->key, true, e->kind, e->kind == SQ_META_REAL ? e->reals[0] : (double)e->integers[0], NULL);
    if (planner->layer < 0) sq_graph_record(planner->graph, sq_metadata_set(&planner->defaults, arena, *e));
  }
}

// Some writers store counts as floats: the published files of Gemma 3n have attention.shared_kv_layers = 10.0.
static int64_t whole_number(squall_planner *p, const sq_meta *entry, size_t index) {
  if (entry->kind == SQ_META_INTEGER) return entry->integers[index];
  const double value = entry->reals[index];
  if (fabs(value) < 0x1p53 && value == floor(value)) return (int64_t)value;
  squall_graph_fail(p->graph, SQUALL_BAD_FILE, "the key %s must hold a whole number", entry->key);
  return 1;
}

// After a failure the answer is 1, which is safe to divide by.
static int32_t integer(squall_planner *p, const char *key, int32_t fallback, int32_t least, int32_t most) {
  size_t index;
  const sq_meta *entry = find(p, key, fallback < least, NUMBERS, "a whole number", &index);
  const int64_t value = entry ? whole_number(p, entry, index) : fallback;
  note(p, key, entry, SQ_META_INTEGER, (double)value, NULL);
  if (value >= least && value <= most) return (int32_t)value;
  squall_graph_fail(p->graph, SQUALL_BAD_FILE, "the key %s is %" PRId64 ", which is outside %d to %d",
                    entry ? entry->key : key, value, least, most);
  return 1;
}

int32_t squall_key_size(squall_planner *planner, const char *key, int32_t fallback) {
  return integer(planner, key, fallback, 1, MAX_SIZE);
}

int32_t squall_key_count(squall_planner *planner, const char *key, int32_t fallback) {
  return integer(planner, key, fallback, 0, INT32_MAX);
}

float squall_key_real(squall_planner *planner, const char *key, float fallback) {
  size_t index;
  const sq_meta *entry = find(planner, key, isnan(fallback), NUMBERS, "a number", &index);
  if (!entry) note(planner, key, false, SQ_META_REAL, fallback, NULL);
  if (!entry) return isnan(fallback) ? 1 : fallback;
  const double value = entry->kind == SQ_META_REAL ? entry->reals[index] : (double)entry->integers[index];
  note(planner, key, true, SQ_META_REAL, value, NULL);
  if (fabs(value) <= FLT_MAX || (isinf(value) && isinf(fallback))) return (float)value;
  squall_graph_fail(planner->graph, SQUALL_BAD_FILE, "the key %s is %g, and must be finite", entry->key, value);
  return 1;
}

squall_key_kind squall_key_holds(squall_planner *planner, const char *key) {
  char spelling[KEY_BYTES];
  const sq_meta *entry = find_entry(planner, key, spelling);
  if (!entry) entry = sq_metadata_find(&planner->defaults, key);
  if (!entry) return SQUALL_KEY_MISSING;
  return NUMBERS >> entry->kind & 1    ? SQUALL_KEY_NUMBER
         : entry->kind == SQ_META_BOOL ? SQUALL_KEY_FLAG
                                       : SQUALL_KEY_TEXT;
}

bool squall_key_reals(squall_planner *planner, const char *key, int32_t count, float *values) {
  char spelling[KEY_BYTES];
  const sq_meta *entry = find_entry(planner, key, spelling);
  if (!entry || squall_graph_failed(planner->graph)) return false;
  bool valid = (entry->kind == SQ_META_REAL || entry->kind == SQ_META_INTEGER) && entry->count == (size_t)count;
  for (int32_t i = 0; valid && i < count; i++) {
    const double value = entry->kind == SQ_META_REAL ? entry->reals[i] : (double)entry->integers[i];
    if (value == DBL_MAX) // a configuration's Infinity
      values[i] = FLT_MAX;
    else if ((valid = fabs(value) <= FLT_MAX))
      values[i] = (float)value;
  }
  if (!valid)
    squall_graph_fail(planner->graph, SQUALL_BAD_FILE, "the key %s must hold %d finite numbers", entry->key, count);
  return valid;
}

static void note_list(squall_planner *p, const char *key, int32_t count, const int32_t *values) {
  sq_arena *arena = &p->graph->arena;
  int64_t *integers = SQ_NEW(arena, int64_t, (size_t)count);
  for (int32_t i = 0; integers && i < count; i++) integers[i] = values[i];
  const sq_meta entry = {sq_arena_format(arena, "%s", key), SQ_META_INTEGER, true, (size_t)count, .integers = integers};
  sq_graph_record(p->graph,
                  integers && entry.key ? sq_metadata_set(&p->answers.lists, arena, entry) : sq_out_of_memory());
}

int32_t squall_key_counts(squall_planner *planner, const char *key, int32_t most, int32_t *values) {
  const sq_meta *entry = sq_planner_entry(planner, key);
  for (int32_t i = 0; values && i < most; i++) values[i] = 0;
  if (!entry || !entry->count || squall_graph_failed(planner->graph)) return 0;
  bool valid = entry->kind == SQ_META_INTEGER && most > 0 && entry->count <= (size_t)most;
  for (size_t i = 0; valid && i < entry->count; i++)
    if ((valid = entry->integers[i] >= 0 && entry->integers[i] <= MAX_SIZE) && values)
      values[i] = (int32_t)entry->integers[i];
  if (!valid) {
    squall_graph_fail(planner->graph, SQUALL_BAD_FILE, "the key %s must hold at most %d whole numbers from 0 to %d",
                      entry->key, most, MAX_SIZE);
    return 0;
  }
  if (values && planner->source.converting) note_list(planner, key, most, values);
  return (int32_t)entry->count;
}

bool squall_key_flag(squall_planner *planner, const char *key, bool fallback) {
  size_t index;
  const sq_meta *entry = find(planner, key, false, 1U << SQ_META_BOOL, "true or false", &index);
  const bool value = entry ? entry->integers[index] != 0 : fallback;
  note(planner, key, entry, SQ_META_BOOL, value, NULL);
  return value;
}

const char *squall_key_text(squall_planner *planner, const char *key, const char *fallback) {
  size_t index;
  const sq_meta *entry = find(planner, key, false, 1U << SQ_META_STRING, "text", &index);
  if (!entry) return fallback;
  const sq_span span = entry->strings[index];
  if (span.size >= KEY_BYTES || !sq_is_printable(span)) {
    squall_graph_fail(planner->graph, SQUALL_BAD_FILE, "the key %s must hold a short, printable name", entry->key);
    return fallback;
  }
  const char *text = sq_arena_copy(&planner->graph->arena, span.data, span.size);
  if (!text) sq_graph_record(planner->graph, sq_out_of_memory());
  note(planner, key, true, SQ_META_STRING, 0, text);
  return text ? text : fallback;
}
