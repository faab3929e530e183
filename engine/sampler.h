// What the engine needs to know about a sampler.
#ifndef SQ_ENGINE_SAMPLER_H
#define SQ_ENGINE_SAMPLER_H

#include <squall/generate.h>

// Whether it always takes the likeliest token, so that a device can choose and keep the logits. True for NULL.
bool sq_sampler_is_greedy(const squall_sampler *sampler);
// How many of the likeliest tokens it draws from; 0 for all.
size_t sq_sampler_top_k(const squall_sampler *sampler);

#endif
