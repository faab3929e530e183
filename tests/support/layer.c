// Finding the test layer's state, in this process or in a file.
#include "tests/support/layer.h"

#include "tests/support/check.h"

#include <dlfcn.h>
#include <jansson.h>
#include <stdlib.h>

static void *find_export(const char *name) {
  cr_assert(setenv("OPENCL_LAYERS", LAYER_PATH, 1) == 0);
  // The loader opens the same path later, and so gets this copy.
  void *library = dlopen(LAYER_PATH, RTLD_NOW);
  cr_assert(library, "%s", dlerror());
  void *function = dlsym(library, name);
  cr_assert(function, "%s", dlerror());
  return function;
}
#define EXPORTED(name) ((__typeof__(name) *)find_export(#name))

layer_state *layer_enable(void) { return EXPORTED(squall_test_layer)(); }

layer_state *layer_imitate(const char *description) {
  cr_assert(EXPORTED(squall_test_layer_imitate)(description), "the layer cannot imitate \"%s\"", description);
  cr_assert(setenv("SQUALL_LAYER_CARDS", description, 1) == 0);
  return layer_enable();
}

layer_counts layer_take_counts(void) {
  layer_state *state = layer_enable();
  const layer_counts counts = state->counts;
  state->counts = (layer_counts){0};
  return counts;
}

static int64_t read_count(const json_t *counts, const char *name) {
  const json_t *count = json_object_get(counts, name);
  cr_assert(json_is_integer(count), "the layer did not write %s", name);
  return json_integer_value(count);
}

layer_counts layer_read_counts(const char *path) {
  json_error_t error;
  json_t *written = json_load_file(path, 0, &error);
  cr_assert(written, "%s", error.text);
#define X(name) .name = read_count(written, #name),
  const layer_counts counts = {LAYER_COUNTS(X)};
#undef X
  json_decref(written);
  return counts;
}
