// Making an embedder: choosing its pooling and its limits, planning its two graphs, and loading them onto a device.
#include "engine/embedder.h"

#include "base/api.h"
#include "base/numbers.h"
#include "engine/adapt.h"
#include "engine/context.h"
#include "engine/token_tables.h"
#include "models/metadata_builder.h"
#include "runtime/device.h"
#include "runtime/plan.h"
#include "taskgraph/narrow.h"

#include <squall/adapter.h>

#include <stdlib.h>
#include <string.h>

enum {
  USUAL_LIMIT = 8192, // tokens of an input, at most
  MOST_TOKENS = 1 << 20,
  MOST_STARTS = 256, // pages at which an input can start
  HEAD_ROWS = 64,
};

static squall_pooling stated_pooling(squall_planner *p) {
  static const squall_pooling poolings[] = {SQUALL_POOLING_NONE, SQUALL_POOLING_MEAN, SQUALL_POOLING_CLS,
                                            SQUALL_POOLING_LAST, SQUALL_POOLING_RANK};
  if (!sq_planner_entry(p, "pooling_type")) return SQUALL_POOLING_DEFAULT;
  const int32_t type = squall_key_count(p, "pooling_type", 0);
  if (type < SQ_GGUF_POOLS) return poolings[type];
  squall_graph_fail(p->graph, SQUALL_UNSUPPORTED, "pooling_type is %d, and only 0 to 4 are supported", type);
  return SQUALL_POOLING_DEFAULT;
}

// Published rerankers in GGUF often state no pooling, and have a classifier.
static squall_pooling pooling_of_files(squall_planner *p) {
  const squall_pooling stated = stated_pooling(p);
  return !stated && sq_has_classifier(p) ? SQUALL_POOLING_RANK : stated;
}

squall_status *squall_model_abilities(const squall_model *model, squall_abilities *abilities) {
  sq_model_source source;
  squall_planner p;
  SQ_TRY(sq_model_source_of(model, &source));
  SQ_TRY(sq_plan_model(&source, (sq_step_limits){.batch_size = 1, .max_sequences = 1}, &p));
  const squall_abilities ours = {.generates = !p.gives_states,
                                 .embeds = p.states != NULL,
                                 .reranks = p.states && sq_has_classifier(&p),
                                 .pooling = pooling_of_files(&p)};
  squall_status *status = sq_annotate(squall_graph_check(p.graph), "%s", model->checkpoint->path);
  squall_graph_free(p.graph);
  if (!status) SQ_STRUCT_WRITE(abilities, &ours);
  return status;
}

static squall_status *put_answer(const squall_embedder *e, const char *key, const char *word, sq_metadata_builder *to) {
  squall_token *tokens;
  size_t count;
  SQ_TRY(sq_tokenizer_encode(e->tokenizer->tokenizer, sq_span_of(word), &(sq_encode_options){0}, &tokens, &count));
  if (count == 1) sq_put_integer(to, key, tokens[0]);
  free(tokens);
  return count == 1 ? NULL : sq_fail(SQUALL_UNSUPPORTED, "it cannot rerank: \"%s\" is not one token", word);
}

// Nothing in the first releases of Qwen3's rerankers tells them from a model for chat.
static squall_status *find_classifier(squall_embedder *e, const squall_model *model) {
  squall_planner *p = &e->head;
  if (sq_has_classifier(p)) return NULL;
  if (!p->source.descriptor->rerank_prompt || !e->tokenizer || sq_lacks_logits(p) ||
      sq_planner_entry(p, "pooling_type"))
    return sq_fail(SQUALL_UNSUPPORTED, "it has no classifier, so it cannot rerank");
  sq_metadata_builder settings = {&p->source.settings, &e->arena};
  SQ_TRY(put_answer(e, "classifier.yes_token", "yes", &settings));
  SQ_TRY(put_answer(e, "classifier.no_token", "no", &settings));
  sq_put_integer(&settings, "pooling_type", SQ_GGUF_POOL_RANK);
  sq_warn(&model->warner, "the model does not say that it reranks; scoring by its logits for \"yes\" and \"no\"");
  return settings.status;
}

static squall_status *choose_pooling(squall_embedder *e, const squall_model *model, squall_pooling asked) {
  squall_planner *p = &e->head;
  const bool both_ways = !sq_is_causal(p);
  const char *unsupported = squall_key_text(p, "embedding.unsupported", NULL);
  if (unsupported && (!asked || asked == SQUALL_POOLING_RANK))
    return sq_fail(SQUALL_UNSUPPORTED, "modules.json has %s, which is not supported; name a pooling to go without it",
                   unsupported);
  e->pooling = asked ? asked : pooling_of_files(p);
  if (!e->pooling) e->pooling = both_ways ? SQUALL_POOLING_MEAN : SQUALL_POOLING_LAST;
  e->reduction = e->pooling;
  e->normalizes = e->pooling != SQUALL_POOLING_NONE && squall_key_flag(p, "embedding.normalize", true);
  e->lowercases = squall_key_flag(p, "embedding.lowercase", false);
  e->pools_prompt = squall_key_flag(p, "embedding.pools_prompt", true);
  if (e->pooling != SQUALL_POOLING_RANK) return NULL;

  SQ_TRY(find_classifier(e, model));
  const bool by_mean = strcmp(squall_key_text(p, "classifier_pooling", "cls"), "mean") == 0;
  e->reduction = by_mean ? SQUALL_POOLING_MEAN : both_ways ? SQUALL_POOLING_CLS : SQUALL_POOLING_LAST;
  e->says_yes_first = sq_classifier_says_yes_first(p);
  return NULL;
}

static squall_status *plan_model(squall_embedder *e, const squall_model *model, const squall_embedder_options *o) {
  squall_planner *p = &e->head;
  const int32_t trained = squall_key_count(p, "context_length", 0);
  const int32_t own = squall_key_size(p, "embedding.max_tokens", USUAL_LIMIT);
  e->max_tokens = o->max_tokens ? o->max_tokens : (int32_t)sq_min(sq_min(own, USUAL_LIMIT), trained ? trained : own);
  e->step_tokens = o->batch_size ? o->batch_size : SQ_DEFAULT_BATCH;
  SQ_TRY(sq_annotate(squall_graph_check(p->graph), "%s", model->checkpoint->path));

  const int32_t longest = (int32_t)sq_max(e->max_tokens, e->step_tokens);
  sq_step_limits limits = {.context_size = longest,
                           .batch_size = sq_is_causal(p) ? e->step_tokens : longest,
                           .max_sequences = (int32_t)sq_min(sq_divide_up(e->step_tokens, 8), MOST_STARTS),
                           .keep_past_windows = true};
  SQ_TRY(sq_plan_model(&p->source, limits, &e->model));
  if (e->model.recurrent_count) { // each place to start at would have a whole state
    squall_graph_free(e->model.graph);
    limits.max_sequences = 1;
    SQ_TRY(sq_plan_model(&p->source, limits, &e->model));
  }
  if (!o->max_tokens && e->model.position_table)
    e->max_tokens = (int32_t)sq_min(e->max_tokens, e->model.position_count);
  SQ_TRY(sq_check_position(&e->model, e->max_tokens - 1));
  if (trained && e->max_tokens > trained)
    sq_warn(&model->warner, "inputs of %d tokens are longer than the %d that the model was trained on", e->max_tokens,
            trained);
  return NULL;
}

static squall_status *plan_head(squall_embedder *e) {
  squall_planner *p = &e->head;
  e->head_input =
      squall_buffer(p->graph, "pooled",
                    SQUALL_BUFFER(.role = SQUALL_INPUT, .extent = squall_graph_extent(p->graph, "inputs", HEAD_ROWS),
                                  .columns = e->model.logits->columns));
  e->head_output = e->pooling == SQUALL_POOLING_NONE   ? e->head_input
                   : e->pooling == SQUALL_POOLING_RANK ? sq_plan_classifier(p, e->head_input)
                                                       : sq_plan_dense_modules(p, e->head_input);
  if (e->head_output != e->head_input) squall_output(p->graph, e->head_output);
  return squall_graph_check(p->graph);
}

// Sequence s has the pages from s on. So an input's sequence is its first page, and the table never changes.
static squall_status *write_page_table(squall_embedder *e, const squall_value *table) {
  const sq_buffer *b = table->buffer;
  int32_t *pages = malloc(sq_buffer_bytes(b, b->rows));
  if (!pages) return sq_out_of_memory();
  for (int64_t i = 0; i < b->rows * b->columns; i++) pages[i] = (int32_t)(i / b->columns + i % b->columns);
  squall_status *status = squall_plan_write(e->plan, table, 0, pages, sq_buffer_bytes(b, b->rows));
  free(pages);
  return status;
}

static squall_status *load(squall_embedder *e, squall_device *device, const squall_plan_options *options) {
  squall_planner *model = &e->model;
  const bool few_outputs = e->reduction == SQUALL_POOLING_CLS || e->reduction == SQUALL_POOLING_LAST;
  if (few_outputs && !device->target.no_fuse && !device->target.reference)
    sq_gather_early(model->graph, model->step.outputs);
  SQ_TRY(squall_graph_check(model->graph));
  SQ_TRY(sq_fit_extents(model->graph, &device->target));
  const int32_t capacity = (int32_t)sq_min(model->tokens->capacity, model->outputs->capacity);
  e->step_tokens = (int32_t)sq_min(e->step_tokens, capacity);
  if (model->step.lengths) e->max_tokens = (int32_t)sq_min(e->max_tokens, capacity);

  SQ_TRY(squall_plan_create(model->graph, device, options, &e->plan));
  for (const sq_page_group *group = model->page_groups; group; group = group->next)
    SQ_TRY(write_page_table(e, group->pages.table));
  if (e->head_output != e->head_input)
    SQ_TRY(squall_plan_create(
        e->head.graph, device,
        SQUALL_PLAN_OPTIONS(.memory_limit = options->memory_limit, .placement = SQUALL_PLACEMENT(.share_count = 0)),
        &e->head_plan));
  return squall_plan_compile(e->plan);
}

static squall_status *allocate(squall_embedder *e) {
  const size_t rows = (size_t)e->model.tokens->capacity, width = (size_t)e->model.logits->columns;
  size_t widest = width;
  for (const sq_token_table *table = e->model.token_tables; table; table = table->next)
    widest = (size_t)sq_max((int64_t)widest, table->input->columns);
  int32_t **const lists[] = {&e->tokens, &e->positions, &e->places, &e->lengths, &e->segments, &e->outputs};
  for (size_t i = 0; i < SQ_COUNT(lists); i++)
    if (!(*lists[i] = SQ_NEW(&e->arena, int32_t, lists[i] == &e->places ? 2 * rows : rows))) return sq_out_of_memory();
  e->rows = SQ_NEW(&e->arena, float, rows *widest);
  e->pooled = SQ_NEW(&e->arena, float, HEAD_ROWS *width);
  return e->rows && e->pooled ? NULL : sq_out_of_memory();
}

// They are the same for every token of every step.
static squall_status *write_adapter_scales(squall_embedder *e, const squall_context_options *o) {
  const squall_value *input = e->model.adaptation->scales;
  float *scales = SQ_NEW(&e->arena, float, (size_t)input->buffer->rows * o->adapter_count);
  if (!scales) return sq_out_of_memory();
  for (size_t i = 0; i < o->adapter_count; i++) {
    squall_adapter_info info = {sizeof info};
    squall_adapter_describe(o->adapters[i], &info);
    if (info.invocation_count) return sq_fail(SQUALL_UNSUPPORTED, "an activated LoRA cannot serve for embeddings");
  }
  for (size_t i = 0; i < (size_t)input->buffer->rows * o->adapter_count; i++)
    scales[i] = o->adapter_scales ? o->adapter_scales[i % o->adapter_count] : 1;
  return squall_plan_write(e->plan, input, 0, scales, sq_buffer_bytes(input->buffer, input->buffer->rows));
}

static squall_status *set_up(squall_embedder *e, const squall_model *model, squall_device *device,
                             const squall_embedder_options *o) {
  if ((unsigned)o->pooling > SQUALL_POOLING_RANK)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "there is no pooling %d", o->pooling);
  if (o->max_tokens < 0 || o->max_tokens > MOST_TOKENS || o->batch_size < 0 || o->batch_size > MOST_TOKENS)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "an input and a step may each have up to %d tokens, not %d and %d",
                   MOST_TOKENS, o->max_tokens, o->batch_size);
  // A plan for states leaves tensors unused on purpose, so the whole model is checked first.
  SQ_TRY(squall_model_abilities(model, SQUALL_STRUCT(squall_abilities, .embeds = false)));
  const sq_checkpoint *checkpoint = model->checkpoint;
  squall_context_options context;
  SQ_STRUCT_READ(&context, o->context);
  sq_model_source source;
  SQ_TRY(sq_context_source(model, &context, &e->arena, &source));
  source.for_states = true;
  SQ_TRY(sq_planner_begin(&source, &e->head));
  SQ_TRY(sq_annotate(choose_pooling(e, model, o->pooling), "%s", checkpoint->path));
  SQ_TRY(plan_model(e, model, o));
  SQ_TRY(sq_annotate(plan_head(e), "%s", checkpoint->path));

  squall_status *status = load(
      e, device,
      SQUALL_PLAN_OPTIONS(.memory_limit = o->memory_limit,
                          .placement = context.placement ? context.placement : SQUALL_PLACEMENT(.share_count = 0)));
  sq_checkpoint_release(checkpoint);
  if (squall_status_code(status) == SQUALL_OUT_OF_MEMORY)
    return sq_annotate(status, "the model does not fit with inputs of up to %d tokens", e->max_tokens);
  SQ_TRY(status);
  SQ_TRY(allocate(e));
  return e->model.adaptation ? write_adapter_scales(e, &context) : NULL;
}

squall_status *squall_embedder_create(const squall_model *model, const squall_tokenizer *tokenizer,
                                      squall_device *device, const squall_embedder_options *options,
                                      squall_embedder **embedder) {
  squall_embedder_options ours;
  SQ_STRUCT_READ(&ours, options);
  sq_arena arena = {0};
  squall_embedder *e = *embedder = SQ_NEW(&arena, squall_embedder, 1);
  if (!e) return sq_out_of_memory();
  *e = (squall_embedder){tokenizer, .arena = arena};
  squall_status *status = set_up(e, model, device, &ours);
  if (!status) return NULL;
  squall_embedder_free(e);
  *embedder = NULL;
  return status;
}

void squall_embedder_free(squall_embedder *embedder) {
  if (!embedder) return;
  squall_plan_free(embedder->plan);
  squall_plan_free(embedder->head_plan);
  squall_graph_free(embedder->model.graph);
  squall_graph_free(embedder->head.graph);
  free(embedder->values);
  free(embedder->token_counts);
  sq_arena_free(&embedder->arena);
}

int32_t squall_embedder_size(const squall_embedder *embedder) { return (int32_t)embedder->head_output->columns; }
int32_t squall_embedder_max_tokens(const squall_embedder *embedder) { return embedder->max_tokens; }
squall_pooling squall_embedder_pooling(const squall_embedder *embedder) { return embedder->pooling; }
