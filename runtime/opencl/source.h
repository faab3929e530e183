// The source of a program: a few #define lines, and an embedded kernel with the files that it includes.
#ifndef SQ_RUNTIME_OPENCL_SOURCE_H
#define SQ_RUNTIME_OPENCL_SOURCE_H

#include "base/text.h"
#include "runtime/launch.h"

typedef struct {
  const char *path, *text; // "kernels/norm.cl"
} sq_embedded_file;

// The build generates this from kernels/. It ends with a NULL path.
extern const sq_embedded_file sq_embedded_files[];

// Appends the source of a launch's program, if it has one. Of a model, only numbers get into it.
void sq_source_of_launch(sq_text *source, const sq_launch *launch, bool specialize);
void sq_source_of_probe(sq_text *source, const sq_variant *variant);

// The options that our own kernels are built with in a dialect.
const char *sq_build_options(const sq_dialect *dialect);

#endif
