// Prometheus's text format, version 0.0.4.
#include "server/metrics.h"

static const double bounds[SQ_BUCKETS] = {0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300};

void sq_histogram_add(sq_histogram *histogram, double seconds) {
  size_t bucket = 0;
  while (bucket < SQ_BUCKETS && seconds > bounds[bucket]) bucket++;
  histogram->counts[bucket]++;
  histogram->microseconds += (long long)(seconds * 1e6);
}

static void introduce(sq_text *text, const char *name, const char *type, const char *help) {
  sq_text_format(text, "# HELP squall_%s %s.\n# TYPE squall_%s %s\n", name, help, name, type);
}

static void print_histogram(sq_text *text, const char *name, const char *help, const sq_histogram *histogram) {
  introduce(text, name, "histogram", help);
  long long count = 0;
  for (size_t i = 0; i < SQ_BUCKETS; i++)
    sq_text_format(text, "squall_%s_bucket{le=\"%g\"} %lld\n", name, bounds[i], count += histogram->counts[i]);
  count += histogram->counts[SQ_BUCKETS];
  sq_text_format(text, "squall_%s_bucket{le=\"+Inf\"} %lld\n", name, count);
  sq_text_format(text, "squall_%s_sum %.6f\n", name, (double)histogram->microseconds * 1e-6);
  sq_text_format(text, "squall_%s_count %lld\n", name, count);
}

void sq_metrics_print(const sq_metrics *metrics, sq_text *text) {
#define X(name, type, help)                                                                                            \
  introduce(text, #name, #type, help);                                                                                 \
  sq_text_format(text, "squall_" #name " %lld\n", (long long)metrics->name);
  SQ_METRICS(X)
#undef X
  introduce(text, "responses_total", "counter", "Responses, by their HTTP status");
  for (int status = 0; status < SQ_HTTP_STATUSES; status++) {
    const long long count = metrics->responses[status];
    if (count) sq_text_format(text, "squall_responses_total{code=\"%d\"} %lld\n", status, count);
  }
  print_histogram(text, "first_token_seconds", "From joining the queue to the first token", &metrics->first_token);
  print_histogram(text, "request_seconds", "From joining the queue to the end of the work", &metrics->duration);
}
