// Every example graph runs on OpenCL and gives what it expects. scripts/check_graphs.py ties that to NumPy.
#include "tests/taskgraph/file_support.h"

#include <glob.h>

#define EXAMPLES SQ_SOURCE_DIR "/examples/graphs/"

static squall_expectations run(const char *path, const squall_graph_file_options *options) {
  squall_graph_file *file = read_graph(path, options);
  squall_expectations found;
  assert_ok(check_on("opencl", file, &found));
  squall_graph_file_free(file);
  return found;
}

Test(file_examples, each_gives_what_it_expects) {
  glob_t paths;
  cr_assert(glob(EXAMPLES "*.json", 0, NULL, &paths) == 0 && paths.gl_pathc >= 10);
  for (size_t i = 0; i < paths.gl_pathc; i++) {
    const squall_expectations found = run(paths.gl_pathv[i], NULL);
    cr_assert(found.passed > 0 && found.skipped == 0, "%s", paths.gl_pathv[i]);
  }
  globfree(&paths);
}

Test(file_examples, awkward_sizes_are_checked_where_they_can_be) {
  const squall_expectations gemm = run(EXAMPLES "gemm.json", PARAMETERS("m=37", "n=21", "k=50", "tile=8"));
  cr_assert(gemm.passed == 1 && gemm.skipped == 1);
  cr_assert_eq(run(EXAMPLES "saxpy.json", PARAMETERS("n=1001", "a=-1")).passed, 1);
  cr_assert_eq(run(EXAMPLES "reduction.json", PARAMETERS("group=50")).passed, 1);
}

Test(file_examples, the_sample_of_version_1_still_runs) {
  const squall_expectations found = run(VERSION_1_SAMPLE, NULL);
  cr_assert(found.passed == 4 && found.skipped == 0);
}
