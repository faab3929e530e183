// The tokens that may still be drawn, and the filters that narrow them. Each takes linear time, and sorts nothing.
#ifndef SQ_ENGINE_SAMPLING_CANDIDATES_H
#define SQ_ENGINE_SAMPLING_CANDIDATES_H

#include "base/status.h"

enum { SQ_MAX_LEADERS = 256 };

typedef struct {
  float logit;
  squall_token token;
} sq_scored;

// Of equal logits, the lower token ranks first.
static inline bool sq_outranks(sq_scored a, sq_scored b) {
  return a.logit > b.logit || (a.logit == b.logit && a.token < b.token);
}

// A zeroed set is empty. Tokens stay in ascending order, so that a seed draws the same however the set came about.
// A token whose logit is -INFINITY is as good as gone.
typedef struct {
  size_t count, capacity;
  squall_token *tokens;
  float *logits;
  float *weights; // exp((logit - largest) * sharpness), while `weighed`
  float *keys;    // scratch
  struct sq_contender *contenders;
  float largest, sharpness; // the latter is 1 / temperature
  double total;             // of the weights
  bool weighed;
} sq_candidates;

void sq_candidates_free(sq_candidates *set);

// Starts over with the tokens from 0 to count - 1. The caller fills `logits`, and then calls sq_candidates_check.
squall_status *sq_candidates_reset(sq_candidates *set, size_t count);
// Fails if a logit is NaN or +INFINITY, or if no token is left.
squall_status *sq_candidates_check(sq_candidates *set);
// Keeps only these tokens, with these logits. It reorders them.
void sq_candidates_assign(sq_candidates *set, sq_scored *kept, size_t count);

// Gives the `count` likeliest tokens in order, up to SQ_MAX_LEADERS, and returns how many there are.
size_t sq_candidates_leaders(const sq_candidates *set, size_t count, sq_scored *leaders);
// Turns the logits into log-probabilities. The temperature is still 1.
void sq_candidates_normalize(sq_candidates *set);

void sq_candidates_temper(sq_candidates *set, float temperature);
void sq_candidates_top_k(sq_candidates *set, size_t k);
void sq_candidates_top_p(sq_candidates *set, float p);
void sq_candidates_min_p(sq_candidates *set, float p);
void sq_candidates_typical(sq_candidates *set, float p);
// Keeps the likeliest token, and those whose probability is at least p.
void sq_candidates_at_least(sq_candidates *set, double p);

// `probability` gets the token's, and may be NULL.
squall_token sq_candidates_draw(sq_candidates *set, uint64_t *random, double *probability);
// Has the distribution of top-p and then a draw, and is quicker.
squall_token sq_candidates_draw_top_p(sq_candidates *set, float p, uint64_t *random);

#endif
