// Names, aliases and the prefixes that folders add or drop.
#include "engine/tensor_lookup.h"

#include "planners/registry.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const squall_alias *sq_next_alias(const squall_alias *own, const squall_alias *usual, sq_span gguf, size_t *cursor) {
  size_t own_count = 0;
  while (own && own[own_count].gguf) own_count++;
  for (;;) {
    if (*cursor == own_count && !usual) return NULL;
    const squall_alias *alias = *cursor < own_count ? &own[*cursor] : &usual[*cursor - own_count];
    if (!alias->gguf) return NULL;
    ++*cursor;
    if (sq_span_is(gguf, alias->gguf)) return alias;
  }
}

static bool starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

void sq_fill_in(const char *pattern, char mark, int64_t number, const char *ending, char *name) {
  const char *place = strchr(pattern, mark);
  if (place)
    snprintf(name, SQ_TENSOR_NAME_BYTES, "%.*s%" PRId64 "%s%s", (int)(place - pattern), pattern, number, place + 1,
             ending);
  else
    snprintf(name, SQ_TENSOR_NAME_BYTES, "%s%s", pattern, ending);
}

// A model that was saved without its head lacks the first part of its names, and one that also sees or hears has more.
const sq_tensor *sq_find_stored(const squall_planner *p, const char *pattern, int64_t index, const char *ending) {
  static const struct {
    const char *usual, *other;
  } prefixes[] = {{"", ""},
                  {"model.", ""},
                  {"transformer.", ""},
                  {"", "language_model."},
                  {"model.", "model.language_model."},
                  {"model.", "language_model."}};
  char name[SQ_TENSOR_NAME_BYTES], respelled[SQ_TENSOR_NAME_BYTES + 32];
  sq_fill_in(pattern, '#', index, ending, name);
  for (size_t i = 0; i < (squall_planner_reads_hugging_face(p) ? SQ_COUNT(prefixes) : 1); i++) {
    if (!starts_with(name, prefixes[i].usual)) continue;
    snprintf(respelled, sizeof respelled, "%s%s", prefixes[i].other, name + strlen(prefixes[i].usual));
    const sq_tensor *tensor = sq_checkpoint_tensor(p->source.checkpoint, respelled);
    if (tensor) return tensor;
  }
  for (const char *const *prefix = p->source.descriptor->stored_prefixes; prefix && *prefix; prefix++) {
    snprintf(respelled, sizeof respelled, "%s%s", *prefix, name);
    const sq_tensor *tensor = sq_checkpoint_tensor(p->source.checkpoint, respelled);
    if (tensor) return tensor;
  }
  return NULL;
}

static void try_spelling(const squall_planner *p, const squall_alias *alias, const char *ending, sq_lookup *found) {
  char pattern[SQ_TENSOR_NAME_BYTES];
  if (found->tensor) return;
  sq_fill_in(alias->stored, '*', p->layer, ending, pattern);
  found->tensor = sq_find_stored(p, pattern, 0, "");
  if (found->tensor || !*found->stored) memcpy(found->stored, pattern, sizeof pattern);
  if (found->tensor) found->transforms = alias->transforms;
}

// A parameter that is no module of its own has no ".weight", and is joined to its bias and its blocks by "_".
static void try_alias(const squall_planner *p, const squall_alias *alias, const char *suffix, sq_lookup *found) {
  try_spelling(p, alias, suffix, found);
  if (strcmp(suffix, ".bias") == 0) try_spelling(p, alias, "_bias", found);
  if (strcmp(suffix, ".weight") != 0) return;
  try_spelling(p, alias, "", found);
  if (found->tensor) return;
  char pattern[SQ_TENSOR_NAME_BYTES];
  sq_fill_in(alias->stored, '*', p->layer, "_scales", pattern);
  if (!strchr(pattern, '#') && (found->scales = sq_find_stored(p, pattern, 0, "")))
    try_spelling(p, alias, "_blocks", found);
}

// Tries the aliases of the whole name, and then of its stem. If none is there, the first is the one to report.
static void try_aliases(const squall_planner *p, const squall_alias *own, const squall_alias *usual, const char *name,
                        sq_lookup *found) {
  const char *end = name + strlen(name), *dot = strrchr(name, '.');
  for (const char *suffix = end; suffix; suffix = suffix == end ? dot : NULL) {
    const squall_alias *alias;
    size_t cursor = 0;
    while (!found->tensor && (alias = sq_next_alias(own, usual, (sq_span){name, (size_t)(suffix - name)}, &cursor)))
      try_alias(p, alias, suffix, found);
  }
}

sq_lookup sq_look_up(const squall_planner *p, const char *name) {
  static const squall_transform none[SQUALL_MAX_TRANSFORMS];
  const squall_planner_descriptor *descriptor = p->source.descriptor;
  sq_lookup found = {.transforms = none};
  char in_stack[SQ_TENSOR_NAME_BYTES];
  if (p->layer < 0 || *name == '/') {
    snprintf(found.gguf, sizeof found.gguf, "%s", sq_outside_layer(name));
  } else if (p->stack) {
    snprintf(found.gguf, sizeof found.gguf, "%s.blk.%d.%s", p->stack, p->layer, name);
    snprintf(in_stack, sizeof in_stack, "%s.%s", p->stack, name);
    name = in_stack;
  } else {
    snprintf(found.gguf, sizeof found.gguf, "blk.%d.%s", p->layer, name);
  }
  if (squall_planner_reads_hugging_face(p)) {
    try_aliases(p, descriptor->tensors, sq_usual_tensors, sq_outside_layer(name), &found);
    if (starts_with(name, "dense_")) found.tensor = sq_checkpoint_tensor(p->source.checkpoint, name); // as it was read
  } else if (p->source.checkpoint) {
    memcpy(found.stored, found.gguf, sizeof found.gguf);
    found.tensor = sq_checkpoint_tensor(p->source.checkpoint, found.gguf);
    try_aliases(p, descriptor->older_tensors, sq_usual_older_tensors, sq_outside_layer(name), &found);
  }
  if (!*found.stored) memcpy(found.stored, found.gguf, sizeof found.gguf);
  return found;
}
