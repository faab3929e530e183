// A faulty compiler: one that builds something other than it was given, or fails, or takes the process down.
#include "tests/layer/calls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool holds(const char *source, const char *words) { return words && *words && strstr(source, words); }

static char *join(cl_uint count, const char **sources, const size_t *sizes) {
  char *whole;
  size_t size;
  FILE *stream = open_memstream(&whole, &size);
  if (!stream) abort();
  for (cl_uint i = 0; i < count; i++) fwrite(sources[i], 1, sizes && sizes[i] ? sizes[i] : strlen(sources[i]), stream);
  if (fclose(stream) != 0) abort();
  return whole;
}

// The source as the faulty compiler sees it.
static char *spoil(const char *source, const layer_compiler *compiler) {
  const bool fails = holds(source, compiler->fails_on);
  const bool plants = holds(source, compiler->replace) && (!compiler->only_in || holds(source, compiler->only_in));
  __atomic_add_fetch(&layer.counts.spoiled_sources, fails || plants, __ATOMIC_RELAXED);
  char *spoiled;
  size_t size;
  FILE *stream = open_memstream(&spoiled, &size);
  if (!stream) abort();
  for (const char *found; plants && (found = strstr(source, compiler->replace));) {
    fprintf(stream, "%.*s%s", (int)(found - source), source, compiler->with ? compiler->with : "");
    source = found + strlen(compiler->replace);
  }
  fprintf(stream, "%s%s", source, fails ? "\n#error the test layer fails this build\n" : "");
  if (fclose(stream) != 0) abort();
  return spoiled;
}

static cl_program create_from_source(cl_context context, cl_uint count, const char **sources, const size_t *sizes,
                                     cl_int *error) {
  if (!layer.compiler.replace && !layer.compiler.fails_on)
    return real.clCreateProgramWithSource(context, count, sources, sizes, error);
  char *source = join(count, sources, sizes), *spoiled = spoil(source, &layer.compiler);
  cl_program program = real.clCreateProgramWithSource(context, 1, (const char *[]){spoiled}, NULL, error);
  free(source);
  free(spoiled);
  return program;
}

void abort_if_asked(cl_program program) {
  size_t size = 0;
  if (!layer.compiler.aborts_on || real.clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &size)) return;
  char *source = calloc(size + 1, 1);
  if (!source) abort();
  real.clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source, NULL);
  if (holds(source, layer.compiler.aborts_on)) abort();
  free(source);
}

void install_compiler(cl_icd_dispatch *table) { table->clCreateProgramWithSource = create_from_source; }
