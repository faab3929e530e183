// Fallbacks are written too, since a planner derives GGUF's keys from Hugging Face's through them, and other engines
// have other defaults. Keys that only Hugging Face has are kept, so that the planner decides alike from the GGUF file.
#include "engine/planner_answers.h"

#include "base/names.h"

#include <string.h>

squall_status *sq_answers_add(sq_answers *answers, sq_arena *arena, sq_answer answer) {
  sq_answer *items = sq_arena_grow(arena, answers->items, answers->count, sizeof answer);
  if (!items || !(answer.key = sq_arena_format(arena, "%s", answer.key)) ||
      (answer.text && !(answer.text = sq_arena_format(arena, "%s", answer.text))))
    return sq_out_of_memory();
  items[answers->count] = answer;
  answers->items = items, answers->count++;
  return NULL;
}

static bool agree(const sq_answer *a, const sq_answer *b) {
  return a->number == b->number && strcmp(a->text ? a->text : "", b->text ? b->text : "") == 0;
}

// Fallbacks of 0, and factors of 1, mean that the model lacks something.
static bool is_worth_writing(const sq_answer *answer) {
  return answer->stated || (answer->number != 0 && (answer->kind != SQ_META_REAL || answer->number != 1));
}

static const sq_answer *first_answer(const sq_answers *answers, const char *key) {
  for (const sq_answer *a = answers->items; a < answers->items + answers->count; a++)
    if (strcmp(a->key, key) == 0) return a;
  return NULL;
}

static bool says(const sq_answer *answer, const char *text) {
  return answer && answer->text && strcmp(answer->text, text) == 0;
}

// GGUF names the scalings that one factor describes. It has no name for plain rope, and holds the others as tensors.
static bool has_place_in_gguf(const sq_answers *answers, const sq_answer *answer) {
  if (strcmp(answer->key, "rope.scaling.folder_type") == 0) return says(answer, "llama3");
  if (strcmp(answer->key, "rope.scaling.type") != 0 && strcmp(answer->key, "rope.scaling.factor") != 0) return true;
  const sq_answer *type = first_answer(answers, "rope.scaling.type");
  return first_answer(answers, "rope.scaling.factor") && !says(type, "default") && !says(type, "llama3") &&
         !says(type, "mrope") && !says(answer, "proportional");
}

// Answers that are NULL become zero or empty.
static sq_meta entry_of(const sq_answer *const *answers, size_t count, sq_meta_kind kind, sq_arena *arena) {
  void *values = sq_arena_alloc(arena, count, sizeof(sq_span));
  for (size_t i = 0; values && i < count; i++) {
    const sq_answer *answer = answers[i] ? answers[i] : &(sq_answer){0};
    if (kind == SQ_META_STRING)
      ((sq_span *)values)[i] = sq_span_of(answer->text ? answer->text : "");
    else if (kind == SQ_META_REAL)
      ((double *)values)[i] = answer->number;
    else
      ((int64_t *)values)[i] = (int64_t)answer->number;
  }
  return (sq_meta){.kind = kind, .count = count, .integers = values};
}

// Gathers a key's answers by layer, and gives how many values it needs. That is none if no one array can answer all its
// questions: they then differ in their fallbacks, which the planner will supply again.
static size_t gather(const sq_answers *answers, const sq_answer *first, const sq_answer **by_layer, int32_t layers) {
  bool uniform = true, consistent = true;
  memset(by_layer, 0, (size_t)layers * sizeof(sq_answer *));
  for (const sq_answer *a = answers->items; a < answers->items + answers->count; a++) {
    if (strcmp(a->key, first->key) != 0) continue;
    uniform &= agree(a, first);
    if (a->layer < 0 || a->layer >= layers || (by_layer[a->layer] && !agree(a, by_layer[a->layer])))
      consistent = false;
    else
      by_layer[a->layer] = a;
  }
  return uniform ? 1 : consistent ? (size_t)layers : 0;
}

const char *sq_gguf_key(sq_arena *arena, const char *architecture, const char *key) {
  return *key == '/' ? key + 1 : sq_arena_format(arena, "%s.%s", architecture, key);
}

void sq_answers_write(const sq_answers *answers, const char *architecture, int32_t layers,
                      sq_metadata_builder *builder) {
  const sq_answer **by_layer = SQ_NEW(builder->arena, const sq_answer *, (size_t)layers);
  sq_names seen = {0};
  bool room = by_layer != NULL;
  for (sq_answer *a = answers->items; room && a < answers->items + answers->count; a++) {
    if (!is_worth_writing(a) || sq_names_find(&seen, a->key)) continue;
    room = sq_names_add(&seen, builder->arena, a->key, a);
    const size_t count = has_place_in_gguf(answers, a) ? gather(answers, a, by_layer, layers) : 0;
    if (!count) continue;
    sq_meta entry = entry_of(count > 1 ? by_layer : &(const sq_answer *){a}, count, a->kind, builder->arena);
    entry.key = sq_gguf_key(builder->arena, architecture, a->key);
    entry.is_array = count > 1;
    sq_put_entry(builder, entry);
  }
  for (size_t i = 0; i < answers->lists.count; i++) {
    sq_meta entry = answers->lists.entries[i];
    entry.key = sq_gguf_key(builder->arena, architecture, entry.key);
    sq_put_entry(builder, entry);
  }
  if (!room && !builder->status) builder->status = sq_out_of_memory();
}
