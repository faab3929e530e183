// Scores documents against a query with a cross-encoder, and prints them from the best match to the worst.
//   rerank MODEL QUERY DOCUMENT...
#include "check.h"

#include <squall/squall.h>

#include <string.h>

typedef struct {
  float score;
  const char *text;
} match;

static int best_first(const void *a, const void *b) {
  const float first = ((const match *)a)->score, second = ((const match *)b)->score;
  return (first < second) - (first > second);
}

int main(int argc, char **argv) {
  if (argc < 4) {
    fprintf(stderr, "usage: rerank MODEL QUERY DOCUMENT...\n");
    return 2;
  }
  squall_model *model;
  check(squall_model_open(argv[1], NULL, &model));
  squall_tokenizer *tokenizer;
  check(squall_tokenizer_create(model, &tokenizer));
  squall_device *device;
  check(squall_device_open(NULL, &device));
  squall_embedder *embedder;
  check(squall_embedder_create(model, tokenizer, device, SQUALL_EMBEDDER_OPTIONS(.pooling = SQUALL_POOLING_RANK),
                               &embedder));

  const size_t count = (size_t)argc - 3;
  squall_input *documents = calloc(count, sizeof *documents);
  match *matches = calloc(count, sizeof *matches);
  if (!documents || !matches) abort();
  for (size_t i = 0; i < count; i++) documents[i] = (squall_input){.text = argv[3 + i], .size = strlen(argv[3 + i])};

  const squall_input query = {.text = argv[2], .size = strlen(argv[2])};
  squall_embeddings scores = {.struct_size = sizeof scores};
  check(squall_rerank(embedder, &query, documents, count, SQUALL_EMBED_OPTIONS(.truncate = true), &scores));
  for (size_t i = 0; i < count; i++) matches[i] = (match){scores.values[i * scores.columns], documents[i].text};
  qsort(matches, count, sizeof *matches, best_first);
  for (size_t i = 0; i < count; i++) printf("%8.3f  %s\n", matches[i].score, matches[i].text);

  free(matches);
  free(documents);
  squall_embedder_free(embedder);
  squall_device_free(device);
  squall_tokenizer_free(tokenizer);
  squall_model_free(model);
  return 0;
}
