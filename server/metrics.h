// The server's counts, which any thread may change, and their text for Prometheus.
#ifndef SQ_SERVER_METRICS_H
#define SQ_SERVER_METRICS_H

#include "base/text.h"

#include <stdatomic.h>

// clang-format off
#define SQ_METRICS(X)                                                                                                  \
  X(requests_active, gauge, "Requests that are being computed, or wait for it")                                        \
  X(sequences_running, gauge, "Answers that are being computed")                                                       \
  X(sequences_waiting, gauge, "Answers that wait for a turn or for room in the cache")                                 \
  X(cache_tokens, gauge, "Tokens that the cache holds when full")                                                      \
  X(cache_free_tokens, gauge, "Tokens that fit the cache without evicting a prefix")                                   \
  X(steps_total, counter, "Batches that were run")                                                                     \
  X(prompt_tokens_total, counter, "Tokens of prompts and inputs that were computed")                                   \
  X(cached_tokens_total, counter, "Tokens of prompts that were found in the cache")                                    \
  X(generated_tokens_total, counter, "Tokens that were drawn")                                                         \
  X(set_aside_total, counter, "Times that an answer gave up its room in the cache, to be resumed")                     \
  X(requests_cancelled_total, counter, "Requests whose client left before the answer was complete")
// clang-format on

enum { SQ_BUCKETS = 14, SQ_HTTP_STATUSES = 600 };

typedef struct {
  atomic_llong counts[SQ_BUCKETS + 1], microseconds;
} sq_histogram;

// Zeroed, it is ready.
typedef struct {
#define X(name, type, help) atomic_llong name;
  SQ_METRICS(X)
#undef X
  atomic_llong responses[SQ_HTTP_STATUSES];
  sq_histogram first_token, duration;
} sq_metrics;

void sq_histogram_add(sq_histogram *histogram, double seconds);
void sq_metrics_print(const sq_metrics *metrics, sq_text *text);

#endif
