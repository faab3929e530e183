// /v1/embeddings and /v1/rerank, against the commands that do the same.
#include "tests/server/client.h"
#include "tests/support/tiny.h"

#include <math.h>
#include <nettle/base64.h>
#include <stdlib.h>

#define EMBEDDINGS "/v1/embeddings"
#define RERANK "/v1/rerank"
#define ON_CPU "--device", "cpu", "-t", "1"

static void assert_vector(const json_t *given, const json_t *wanted) {
  cr_assert(json_array_size(given) && json_array_size(given) == json_array_size(wanted));
  for (size_t i = 0; i < json_array_size(given); i++)
    cr_assert_float_eq(json_number_value(json_array_get(given, i)), json_number_value(json_array_get(wanted, i)), 1e-4);
}

static json_t *from_base64(const char *text) {
  float values[1024];
  size_t size;
  struct base64_decode_ctx decoder;
  base64_decode_init(&decoder);
  cr_assert(strlen(text) < sizeof values &&
            base64_decode_update(&decoder, &size, (uint8_t *)values, strlen(text), text));
  json_t *vector = json_array();
  for (size_t i = 0; i < size / sizeof *values; i++) json_array_append_new(vector, json_real(values[i]));
  return vector;
}

Test(embeddings, vectors_are_those_of_embed_as_floats_and_in_base64) {
  const char *model = tiny_file("bert", "f32", NULL);
  const server s = SERVE_MODEL(model);
  const json_t *floats = ASK(s, EMBEDDINGS, "{'input': ['one', 'and two']}");
  const json_t *packed = ASK(s, EMBEDDINGS, "{'input': 'and two', 'encoding_format': 'base64'}");
  const json_t *wanted = json_of(SQUALL("embed", model, ON_CPU, "-p", "and two"));
  cr_assert(number_at(floats, "data.1.index") == 1 &&
            number_at(floats, "usage.prompt_tokens") > number_at(packed, "usage.prompt_tokens"));
  assert_vector(at(floats, "data.1.embedding"), wanted);
  assert_vector(from_base64(text_at(packed, "data.0.embedding")), wanted);
  assert_vector(at(ASK(s, EMBEDDINGS, "{'input': 'one', 'dimensions': 5}"), "data.0.embedding"),
                json_of(SQUALL("embed", model, ON_CPU, "-p", "one", "--dimensions", "5")));
  stop_server(s);
}

Test(embeddings, bad_inputs_are_refused) {
  const server s = SERVE("--pooling", "mean", "-c", "32");
  assert_error(POST(s, EMBEDDINGS, "{'input': ['a', '%040d']}", 0), 400, "input", "32");
  cr_assert_eq(number_at(ASK(s, EMBEDDINGS, "{'input': '%040d', 'truncate': true}", 0), "usage.total_tokens"), 32);
  assert_error(POST(s, EMBEDDINGS, "{'input': ['a', '']}"), 400, "input", "is empty at index 1");
  assert_error(POST(s, EMBEDDINGS, "{'input': [[1, 2], [300]]}"), 400, "input", "not a token");
  assert_error(POST(s, EMBEDDINGS, "{'input': 'a', 'encoding_format': 'hex'}"), 400, "encoding_format", "float|base64");
  assert_error(POST(s, CHAT, "{" HELLO "}"), 400, "model", "generates no text");
  assert_error(POST(s, RERANK, "{'query': 'a', 'documents': ['b']}"), 400, "model", "does not rerank");
  stop_server(s);
}

Test(embeddings, documents_come_in_the_order_of_rerank) {
  const char *model = tiny_file("bert", "f32", "pooling_type=4");
  const server s = SERVE_MODEL(model);
  const json_t *results = at(
      ASK(s, RERANK, "{'query': 'q', 'documents': ['a', {'text': 'bb'}, 'ccc'], 'top_n': 2, 'return_documents': true}"),
      "results");
  const json_t *wanted =
      json_of(SQUALL("rerank", model, ON_CPU, "-q", "q", "-p", "a", "-p", "bb", "-p", "ccc", "--top", "2", "--json"));
  cr_assert_eq(json_array_size(results), 2);
  for (size_t i = 0; i < 2; i++) {
    const json_t *result = json_array_get(results, i), *row = json_array_get(wanted, i);
    cr_assert_eq(number_at(result, "index"), number_at(row, "index"));
    cr_assert_eq(*text_at(result, "document.text"), 'a' + number_at(row, "index"));
    cr_assert_float_eq(number_at(result, "relevance_score"), 1 / (1 + exp(-number_at(row, "score"))), 1e-5);
  }
  stop_server(s);
}

Test(embeddings, every_document_is_ranked_and_equals_keep_their_order) {
  const server s = SERVE_MODEL(tiny_file("bert", "f32", "pooling_type=4"), "-c", "16");
  const json_t *all = ASK(s, RERANK, "{'query': 'q', 'documents': ['a', 'bb', 'a', 'ccc', '']}");
  cr_assert_eq(json_array_size(at(all, "results")), 5);
  for (size_t i = 1; i < 5; i++) {
    const json_t *better = json_array_get(at(all, "results"), i - 1), *worse = json_array_get(at(all, "results"), i);
    const double lead = number_at(better, "relevance_score") - number_at(worse, "relevance_score");
    cr_assert(lead > 0 || (lead == 0 && number_at(better, "index") < number_at(worse, "index")));
    cr_assert_null(at(worse, "document"));
  }
  const json_t *cut = ASK(s, RERANK, "{'query': 'q', 'documents': ['%040d', '%030d'], 'truncate': true}", 0, 0);
  cr_assert_eq(number_at(cut, "usage.total_tokens"), 2 * 16);
  stop_server(s);
}

Test(embeddings, bad_requests_to_rerank_are_refused) {
  const server s = SERVE_MODEL(tiny_file("bert", "f32", "pooling_type=4"), "-c", "16");
  assert_error(POST(s, RERANK, "{'documents': ['a']}"), 400, "query", "query");
  assert_error(POST(s, RERANK, "{'query': 'q', 'documents': 'a'}"), 400, "documents", "documents");
  assert_error(POST(s, RERANK, "{'query': 'q', 'documents': []}"), 400, "documents", "has 0 items");
  assert_error(POST(s, RERANK, "{'query': 'q', 'documents': ['a', {'title': 'b'}]}"), 400, "documents",
               "no text at index 1");
  assert_error(POST(s, RERANK, "{'query': 'q', 'documents': ['a'], 'top_n': 0}"), 400, "top_n", "top_n");
  assert_error(POST(s, RERANK, "{'query': 'q', 'documents': ['a', '%040d']}", 0), 400, "documents", "document 2 of 2");
  assert_error(POST(s, EMBEDDINGS, "{'input': 'a'}"), 400, "model", "does not embed");
  stop_server(s);
}

Test(embeddings, a_long_request_keeps_its_order_through_many_slices) {
  const char *model = tiny_file("bert", "f32", NULL);
  const server s = SERVE_MODEL(model);
  sq_text inputs = {0};
  for (int i = 0; i < 700; i++) sq_text_format(&inputs, "%s'the passage with the number %d'", i ? "," : "", i);
  const json_t *all = ASK(s, EMBEDDINGS, "{'input': [%s]}", inputs.data);
  assert_vector(at(all, "data.0.embedding"),
                json_of(SQUALL("embed", model, ON_CPU, "-p", "the passage with the number 0")));
  assert_vector(at(all, "data.699.embedding"),
                json_of(SQUALL("embed", model, ON_CPU, "-p", "the passage with the number 699")));
  cr_assert_gt(number_at(all, "usage.prompt_tokens"), 700 * 29);
  sq_text_free(&inputs);
  stop_server(s);
}
