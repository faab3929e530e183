// Heads are the same for every architecture, but for the classifier, which a descriptor may replace.
#include "engine/planner_states.h"

#include "base/api.h"
#include "models/sentence_transformers.h"

#include <squall/blocks.h>

#include <stdio.h>
#include <string.h>

enum { NAME_BYTES = 64 };

bool squall_planner_takes_states(squall_planner *planner, squall_value *states) {
  planner->states = states;
  return planner->gives_states;
}

squall_value *squall_planner_segments(squall_planner *planner) {
  if (!planner->segments)
    planner->segments = sq_graph_add_buffer(
        planner->graph, "segments",
        SQUALL_BUFFER(.role = SQUALL_INPUT, .type = SQUALL_I32, .extent = planner->tokens, .columns = 1));
  return planner->segments;
}

static bool is_made_to_rank(squall_planner *p) { return squall_key_count(p, "pooling_type", 0) == SQ_GGUF_POOL_RANK; }

bool sq_is_causal(squall_planner *p) { return squall_key_flag(p, "attention.causal", true); }

bool sq_lacks_logits(squall_planner *p) {
  return p->source.descriptor->encoder ||
         (squall_planner_reads_hugging_face(p) && sq_planner_entry(p, "pooling_type") &&
          !squall_tensor_exists(p, "output.weight") && !squall_key_flag(p, "tie_word_embeddings", false));
}

// A decoder may rank by its logits for two tokens. In GGUF their rows are a classifier like any other.
static bool ranks_by_logits(squall_planner *p) {
  return p->source.checkpoint && is_made_to_rank(p) && !squall_tensor_exists(p, "cls.output.weight") &&
         sq_planner_entry(p, "classifier.yes_token");
}

// A folder may hold a pooler that nothing follows, or the head of another task.
bool sq_has_classifier(squall_planner *p) {
  if (ranks_by_logits(p)) return true;
  if (squall_planner_reads_hugging_face(p)) return is_made_to_rank(p) && squall_tensor_exists(p, "cls.output.weight");
  if (!p->source.checkpoint && !p->source.descriptor->encoder && !is_made_to_rank(p)) return false;
  return squall_tensor_exists(p, "cls.output.weight") || squall_tensor_exists(p, "cls.weight");
}

bool sq_classifier_says_yes_first(squall_planner *p) {
  const sq_meta *labels = sq_planner_entry(p, "classifier.output_labels");
  return ranks_by_logits(p) ||
         (labels && labels->kind == SQ_META_STRING && labels->count && sq_span_is(labels->strings[0], "yes"));
}

static squall_value *logits_of_answers(squall_planner *p, squall_value *x) {
  static const char *const keys[] = {"classifier.yes_token", "classifier.no_token"};
  const bool untied = squall_tensor_exists(p, "output.weight") && !squall_key_flag(p, "tie_word_embeddings", false);
  const char *name = untied ? "output.weight" : "token_embd.weight";
  const int64_t width = squall_columns(x), count = sq_planner_entry(p, keys[1]) ? 2 : 1;
  const sq_tensor_view *table = sq_request_matrix(p, name, squall_tensor_rows(p, name), width);
  if (!table) return NULL;
  float *rows = SQ_NEW(&p->graph->arena, float, (size_t)(count * width));
  if (!rows) return sq_graph_record(p->graph, sq_out_of_memory());
  for (int64_t i = 0; i < count; i++) {
    const int32_t token = squall_key_count(p, keys[i], 0);
    if (token >= table->tensor.shape[0])
      return squall_graph_fail(p->graph, SQUALL_BAD_FILE, "%s is %d, which is outside the vocabulary", keys[i], token);
    sq_graph_record(p->graph, sq_view_read_floats(table, token, 1, rows + i * width));
  }
  squall_tensor_derive(p, "cls.output.weight", count, width, rows);
  return squall_matmul(
      p->graph, "cls.output", x,
      squall_buffer(p->graph, "cls.output.weight",
                    SQUALL_BUFFER(.role = SQUALL_WEIGHT, .rows = count, .columns = width, .data = rows)));
}

squall_value *sq_plan_classifier(squall_planner *p, squall_value *pooled) {
  if (ranks_by_logits(p)) return logits_of_answers(p, pooled);
  if (p->source.descriptor->classify) return p->source.descriptor->classify(p, pooled);
  return squall_classifier(p, pooled, SQUALL_TANH);
}

#define DENSE(number, ending) dense_name((char[NAME_BYTES]){0}, number, ending)
static const char *dense_name(char *name, int number, const char *ending) {
  snprintf(name, NAME_BYTES, "dense_%d%s", number, ending);
  return name;
}

static squall_value *activate_dense(squall_planner *p, int number, squall_value *x) {
  static const struct {
    const char *name;
    squall_activation activation;
  } known[] = {{"Tanh", SQUALL_TANH},
               {"ReLU", SQUALL_RELU},
               {"GELU", SQUALL_GELU},
               {"SiLU", SQUALL_SILU},
               {"Sigmoid", SQUALL_SIGMOID}};
  const char *name = squall_key_text(p, DENSE(number, "_activation"), "Identity");
  if (strcmp(name, "Identity") == 0) return x;
  for (size_t i = 0; i < SQ_COUNT(known); i++)
    if (strcmp(name, known[i].name) == 0)
      return squall_activate(p->graph, DENSE(number, "_activation"), x, known[i].activation);
  return squall_graph_fail(p->graph, SQUALL_UNSUPPORTED, "a dense module's activation %s is not supported", name);
}

squall_value *sq_plan_dense_modules(squall_planner *p, squall_value *x) {
  for (int i = SQ_FIRST_DENSE; i < SQ_FIRST_DENSE + SQ_MOST_DENSE; i++) {
    const char *weight = DENSE(i, ".weight"), *outputs = DENSE(i, "_feat_out");
    if (p->source.checkpoint ? !squall_tensor_exists(p, weight) : !sq_planner_entry(p, outputs)) continue;
    squall_key_size(p, DENSE(i, "_feat_in"), (int32_t)squall_columns(x)); // other engines want it stated
    const int32_t rows = squall_key_size(p, outputs, (int32_t)squall_tensor_rows(p, weight));
    x = activate_dense(p, i, squall_linear(p, DENSE(i, ""), x, rows, SQUALL_OPTIONAL));
  }
  return x;
}

void sq_account_for_heads(squall_planner *p) {
  static const char *const tensors[] = {"cls.weight",    "cls.bias",          "cls.norm.weight",
                                        "cls.norm.bias", "cls.output.weight", "cls.output.bias"};
  if (p->states && (p->source.converting || !p->source.checkpoint)) {
    if (sq_has_classifier(p)) {
      squall_key_text(p, "classifier_pooling", NULL);
      p->label_count = (int32_t)squall_columns(sq_plan_classifier(p, p->states));
    }
    sq_plan_dense_modules(p, p->states);
  }
  for (size_t i = 0; i < SQ_COUNT(tensors); i++) squall_tensor_skip(p, tensors[i]);
  for (int i = SQ_FIRST_DENSE; i < SQ_FIRST_DENSE + SQ_MOST_DENSE; i++) {
    squall_tensor_skip(p, DENSE(i, ".weight"));
    squall_tensor_skip(p, DENSE(i, ".bias"));
  }
}

// With the usual instruction in its place. NULL without memory.
static const char *rerank_prompt(const squall_planner_descriptor *descriptor, sq_arena *arena) {
  static const char mark[] = "{instruction}";
  const char *prompt = descriptor->rerank_prompt, *place = strstr(prompt, mark);
  if (!place) return prompt;
  return sq_arena_format(arena, "%.*s%s%s", (int)(place - prompt), prompt, descriptor->rerank_instruction,
                         place + strlen(mark));
}

static void put_labels(squall_planner *p, const char *key, sq_metadata_builder *builder) {
  sq_span *labels = SQ_NEW(builder->arena, sq_span, (size_t)p->label_count);
  for (int32_t i = 0; labels && i < p->label_count; i++) {
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "id2label.%d", i);
    const sq_meta *own = sq_planner_entry(p, name);
    labels[i] = ranks_by_logits(p)                                 ? sq_span_of(i ? "no" : "yes")
                : own && own->kind == SQ_META_STRING && own->count ? own->strings[0]
                                                                   : sq_span_of("LABEL");
  }
  sq_put_entry(builder, (sq_meta){key, SQ_META_STRING, true, (size_t)p->label_count, .strings = labels});
}

void sq_put_embedding_keys(squall_planner *p, sq_metadata_builder *builder) {
  const squall_planner_descriptor *descriptor = p->source.descriptor;
  sq_arena *arena = builder->arena;
  const sq_metadata *folder = p->source.checkpoint ? &p->source.checkpoint->metadata : &(sq_metadata){0};
  for (size_t i = 0; i < folder->count; i++) {
    sq_meta entry = folder->entries[i];
    if (strncmp(entry.key, "embedding.", strlen("embedding.")) != 0) continue;
    entry.key = sq_arena_format(arena, "%s.%s", descriptor->architecture, entry.key);
    sq_put_entry(builder, entry);
  }
  if (p->position_table)
    sq_put_integer(builder, sq_arena_format(arena, "%s.context_length", descriptor->architecture), p->position_count);
  if (p->label_count)
    put_labels(p, sq_arena_format(arena, "%s.classifier.output_labels", descriptor->architecture), builder);
  if (p->label_count && descriptor->rerank_prompt)
    sq_put_text(builder, "tokenizer.chat_template.rerank", rerank_prompt(descriptor, arena));
  const sq_tensor_view *types = sq_names_find(&p->requests, "token_types.weight");
  if (descriptor->encoder)
    sq_put_integer(builder, "tokenizer.ggml.token_type_count", types ? types->tensor.shape[0] : 1);
}
