// The source of a program: a few #define lines, and an embedded kernel with the files that it includes.
#ifndef SQ_RUNTIME_OPENCL_SOURCE_H
#define SQ_RUNTIME_OPENCL_SOURCE_H

#include "base/text.h"
#include "runtime/host.h"
#include "runtime/launch.h"

typedef struct {
  const char *path, *text; // "kernels/norm.cl"
} sq_embedded_file;

// The build generates this from kernels/. It ends with a NULL path.
extern const sq_embedded_file sq_embedded_files[];

// Appends the lines that choose a shape and a dialect.
void sq_source_target(sq_text *source, const sq_target *target, const sq_dialect *dialect);
// Appends the lines that bake a launch's scalars in. Nothing from a model's text gets in: only numbers.
void sq_source_baked(sq_text *source, const sq_launch *launch, bool specialize);
// Appends kernels/`name`.cl, with each file that it includes in place, once.
void sq_source_kernel(sq_text *source, const char *name);

#endif
