// /v1/embeddings and /v1/rerank. Each request is one call of the embedder, which packs its inputs into batches.
#include "server/fields.h"
#include "server/routes.h"

#include <math.h>
#include <nettle/base64.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_INPUTS = 2048, SLICE_TOKENS = 2048, BYTES_A_TOKEN = 4 };

typedef struct {
  sq_exchange *x;
  squall_input *query, *inputs; // no query for embeddings
  size_t count;
  squall_embed_options options;
  squall_embeddings result; // so far
  float *values;
} work;

static bool is_wanted(void *user, size_t done, size_t count) {
  (void)done, (void)count;
  const sq_job *job = user;
  return !job->cancelled;
}

static size_t rough_tokens(const squall_input *input) {
  return !input ? 0 : input->text ? input->size / BYTES_A_TOKEN + 2 : input->size;
}

// On the engine's thread, while the connection's only waits. A slice is a few batches, so no request holds up the rest.
static squall_status *compute(void *user, bool *done) {
  work *w = user;
  sq_service *service = w->x->service;
  squall_embedder *embedder = service->options.embedder;
  const size_t first = w->result.rows;
  const squall_input *inputs = w->inputs + first;
  size_t count = 0;
  for (size_t tokens = 0; first + count < w->count && tokens < SLICE_TOKENS; count++)
    tokens += rough_tokens(w->query) + rough_tokens(&inputs[count]);

  squall_embeddings slice = {sizeof slice};
  squall_status *status = w->query ? squall_rerank(embedder, w->query, inputs, count, &w->options, &slice)
                                   : squall_embed(embedder, inputs, count, &w->options, &slice);
  if (status) return first ? sq_annotate(status, "after the first %zu inputs", first) : status;
  service->metrics.prompt_tokens_total += (long long)slice.tokens;
  if (!first && !(w->values = SQ_NEW(&w->x->arena, float, w->count *slice.columns))) return sq_out_of_memory();
  memcpy(w->values + first * slice.columns, slice.values, count * slice.columns * sizeof *w->values);
  w->result = (squall_embeddings){sizeof slice, w->values, first + count, slice.columns,
                                  .tokens = w->result.tokens + slice.tokens};
  *done = w->result.rows == w->count;
  return NULL;
}

static squall_status *begin(sq_exchange *x, bool reranks, work **made) {
  const squall_embedder *embedder = x->service->options.embedder;
  work *w = *made = SQ_NEW(&x->arena, work, 1);
  if (!w) return sq_out_of_memory();
  if (!embedder || reranks != (squall_embedder_pooling(embedder) == SQUALL_POOLING_RANK))
    return sq_refuse(x, "model", "this server does not %s: that takes a model made for it, or %s",
                     reranks ? "rerank" : "embed", reranks ? "--reranking" : "--embeddings");
  *w = (work){x, .options = *SQUALL_EMBED_OPTIONS(.progress = is_wanted, .progress_user = &x->job)};
  SQ_TRY(sq_read_switch(sq_body_fields(x), "truncate", &w->options.truncate));
  return sq_read_word(sq_body_fields(x), "prompt_name", &w->options.prompt_name);
}

static squall_status *run(work *w, const char *field) {
  sq_exchange *x = w->x;
  SQ_TRY(sq_exchange_open_job(x));
  x->job.work = compute;
  x->job.user = w;
  SQ_TRY(sq_exchange_submit(x));
  SQ_TRY(sq_blame_field(x, field, sq_exchange_finish(x)));
  x->prompt_tokens = w->result.tokens;
  return NULL;
}

static json_t *usage_of(const work *w) {
  const json_int_t tokens = (json_int_t)w->result.tokens;
  return json_pack("{sI sI}", "prompt_tokens", tokens, "total_tokens", tokens);
}

// The floats' own bytes, which are little-endian wherever Squall runs.
static void put_base64(sq_text *output, const float *values, size_t count) {
  enum { STRIDE = 3 * 256 };
  char block[BASE64_ENCODE_RAW_LENGTH(STRIDE)];
  const uint8_t *bytes = (const uint8_t *)values;
  sq_text_append(output, "\"", 1);
  for (size_t left = count * sizeof *values, size; left; left -= size, bytes += size) {
    size = left < STRIDE ? left : STRIDE;
    base64_encode_raw(block, size, bytes);
    sq_text_append(output, block, BASE64_ENCODE_RAW_LENGTH(size));
  }
  sq_text_append(output, "\"", 1);
}

static void put_floats(sq_text *output, const float *values, size_t count) {
  for (size_t i = 0; i < count; i++) sq_text_format(output, "%c%.9g", i ? ',' : '[', values[i]);
  sq_text_append(output, "]", 1);
}

// Millions of numbers are written as text, without a JSON value for each.
static void send_vectors(sq_exchange *x, const work *w, bool base64) {
  const squall_embeddings *result = &w->result;
  sq_text_format(&x->output, "{\"object\":\"list\",\"data\":[");
  for (size_t row = 0; row < result->rows; row++) {
    sq_text_format(&x->output, "%s{\"object\":\"embedding\",\"index\":%zu,\"embedding\":", row ? "," : "", row);
    (base64 ? put_base64 : put_floats)(&x->output, result->values + row * result->columns, result->columns);
    sq_text_append(&x->output, "}", 1);
  }
  sq_text_format(&x->output, "],\"model\":");
  sq_send_json(x, json_string(x->service->options.name));
  sq_text_format(&x->output, ",\"usage\":");
  sq_send_json(x, usage_of(w));
  sq_text_append(&x->output, "}", 1);
}

squall_status *sq_route_embed(sq_exchange *x) {
  const sq_fields body = sq_body_fields(x);
  work *w = NULL;
  int base64 = 0;
  SQ_TRY(begin(x, false, &w));
  SQ_TRY(sq_read_inputs(body, "input", MOST_INPUTS, &w->inputs, &w->count));
  for (size_t i = 0; i < w->count; i++)
    if (!w->inputs[i].size) return sq_refuse_field(body, "input", "is empty at index %zu", i);
  SQ_TRY(sq_read_choice(body, "encoding_format", "float|base64", &base64));
  SQ_TRY(sq_read_integer(body, "dimensions", 1, squall_embedder_size(x->service->options.embedder),
                         &w->options.dimensions));
  SQ_TRY(run(w, "input"));
  send_vectors(x, w, base64);
  return NULL;
}

// ---- Reranking, in the shape that Cohere, Jina and vLLM share

typedef struct {
  float logit;
  size_t index;
} ranked;

static int by_score(const void *left, const void *right) {
  const ranked *a = left, *b = right;
  if (a->logit != b->logit) return a->logit > b->logit ? -1 : 1;
  return a->index < b->index ? -1 : 1;
}

static squall_status *read_documents(sq_exchange *x, work *w) {
  const sq_fields body = sq_body_fields(x);
  json_t *query, *documents;
  SQ_TRY(sq_need_field(body, "query", SQ_STRING, &query));
  SQ_TRY(sq_need_field(body, "documents", SQ_LIST, &documents));
  w->count = json_array_size(documents);
  if (w->count == 0 || w->count > MOST_INPUTS)
    return sq_refuse_field(body, "documents", "has %zu items, but takes 1 to %d", w->count, MOST_INPUTS);
  if (!(w->inputs = SQ_NEW(&x->arena, squall_input, w->count + 1))) return sq_out_of_memory();
  w->query = w->inputs + w->count;
  for (size_t i = 0; i < w->count; i++) {
    const json_t *item = json_array_get(documents, i),
                 *text = json_is_object(item) ? json_object_get(item, "text") : item;
    if (!json_is_string(text)) return sq_refuse_field(body, "documents", "has no text at index %zu", i);
    SQ_TRY(sq_read_input_value(x, "documents", text, &w->inputs[i]));
  }
  return sq_read_input_value(x, "query", query, w->query);
}

squall_status *sq_route_rerank(sq_exchange *x) {
  work *w = NULL;
  int32_t most = MOST_INPUTS;
  bool with_documents = false;
  SQ_TRY(begin(x, true, &w));
  SQ_TRY(read_documents(x, w));
  SQ_TRY(sq_read_integer(sq_body_fields(x), "top_n", 1, INT32_MAX, &most));
  SQ_TRY(sq_read_switch(sq_body_fields(x), "return_documents", &with_documents));
  SQ_TRY(run(w, "documents"));

  ranked *order = SQ_NEW(&x->arena, ranked, w->count);
  if (!order) return sq_out_of_memory();
  for (size_t i = 0; i < w->count; i++) order[i] = (ranked){w->result.values[i * w->result.columns], i};
  qsort(order, w->count, sizeof *order, by_score);
  json_t *results = json_array();
  for (size_t i = 0; i < w->count && i < (size_t)most; i++) {
    const squall_input *input = &w->inputs[order[i].index];
    json_t *document = with_documents ? json_pack("{ss%}", "text", input->text, input->size) : NULL;
    json_array_append_new(results, json_pack("{sI sf so*}", "index", (json_int_t)order[i].index, "relevance_score",
                                             1 / (1 + exp(-(double)order[i].logit)), "document", document));
  }
  sq_send_json(x, json_pack("{ss ss so so}", "object", "list", "model", x->service->options.name, "results", results,
                            "usage", usage_of(w)));
  return NULL;
}
