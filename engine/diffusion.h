// Answering with a diffusion model, which starts from masks and fills some of them in at each step.
#ifndef SQ_ENGINE_DIFFUSION_H
#define SQ_ENGINE_DIFFUSION_H

#include <squall/generate.h>

// Does squall_generate's work, with a generator that was made for this prompt. The sequence is left empty.
squall_status *sq_diffuse(squall_sequence *sequence, const squall_token *prompt, size_t count,
                          const squall_generate_options *options, squall_generator *generator,
                          squall_generation *result);

#endif
