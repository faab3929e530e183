// The reference for routing.
#include "taskgraph/reference_call.h"

#include <math.h>

// The first of the largest keys, which is then struck out: NaN marks a key that is no candidate.
static int64_t take_best(double *keys, int64_t count, double *key) {
  int64_t best = 0;
  for (int64_t i = 1; i < count; i++)
    if (isnan(keys[best]) || keys[i] > keys[best]) best = i;
  *key = keys[best];
  keys[best] = NAN;
  return best;
}

static void keep_best_groups(const squall_route_options *o, double *keys, int64_t experts) {
  const int64_t size = experts / o->groups;
  double groups[SQ_MAX_CHOICES] = {0}, copy[SQ_MAX_MATRICES] = {0}, key;
  for (int64_t i = 0; i < experts; i++) copy[i] = keys[i];
  for (int64_t group = 0; group < o->groups; group++) {
    for (int i = 0; i < o->group_best; i++) {
      take_best(copy + group * size, size, &key);
      groups[group] += key;
    }
  }
  for (int i = 0; i < o->kept_groups; i++) take_best(groups, o->groups, &key);
  for (int64_t group = 0; group < o->groups; group++)
    for (int64_t i = 0; !isnan(groups[group]) && i < size; i++) keys[group * size + i] = NAN;
}

// The experts that are left have keys.
static double share_within_margin(const float *logits, const double *keys, int64_t experts, float own, float margin) {
  double total = 1;
  for (int64_t i = 0; i < experts; i++)
    if (!isnan(keys[i]) && own - logits[i] <= margin * fmaxf(own, fabsf(logits[i])))
      total += exp((double)logits[i] - own);
  return 1 / total;
}

void sq_reference_route(const call *c) {
  const squall_route_options *o = &c->task->route;
  const float *logits = input(c, 0), *bias = optional_input(c, 1), *scales = optional_input(c, 2);
  const int64_t experts = c->task->inputs[0]->columns;
  double scores[SQ_MAX_MATRICES] = {0}, keys[SQ_MAX_MATRICES] = {0}, largest = -INFINITY, total = 0, chosen = 0, key;
  for (int64_t i = 0; i < experts; i++) largest = fmax(largest, logits[i]);
  for (int64_t i = 0; i < experts; i++) total += exp(logits[i] - largest);
  for (int64_t i = 0; i < experts; i++) {
    scores[i] = o->sigmoid ? 1 / (1 + exp(-(double)logits[i])) : exp(logits[i] - largest) / total;
    keys[i] = fmin(fmax(scores[i] + (bias ? bias[i] : 0), -1e30), 1e30);
  }
  keep_best_groups(o, keys, experts);

  float *weights = output(c), *numbers = weights + o->count;
  for (int i = 0; i < o->count; i++) {
    const int64_t best = take_best(keys, experts, &key);
    if (o->margin > 0) scores[best] = share_within_margin(logits, keys, experts, logits[best], o->margin);
    numbers[i] = (float)best;
    chosen += scores[best];
  }
  for (int i = 0; i < o->count; i++) {
    const size_t expert = (size_t)numbers[i];
    weights[i] =
        (float)(scores[expert] * o->scale * (scales ? scales[expert] : 1) / (o->normalize ? chosen + 1e-20 : 1));
  }
}
