// What the engine needs to know about a sampler.
#ifndef SQ_ENGINE_SAMPLER_H
#define SQ_ENGINE_SAMPLER_H

#include <squall/generate.h>

// Whether it always takes the likeliest token, so that a device can choose and keep the logits. True for NULL.
bool sq_sampler_is_greedy(const squall_sampler *sampler);

#endif
