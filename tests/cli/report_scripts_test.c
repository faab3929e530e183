// scripts/bundle and scripts/gpu-report, on the built program and on stand-ins for it.
#include "tests/cli/models.h"
#include "tests/support/layer.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define RUN(...) run_program((program_options){0}, (const char *const[]){__VA_ARGS__, NULL})

static const char bundle[] = SQ_SOURCE_DIR "/scripts/bundle", gpu_report[] = SQ_SOURCE_DIR "/scripts/gpu-report";

static void use_program(const char *script) {
  const char *path = text_file("private/squall", script);
  cr_assert(chmod(path, 0700) == 0);
  setenv("SQUALL", path, true);
}

Test(report_scripts, a_bundle_runs_after_a_move) {
  setenv("SQUALL", SQUALL_PROGRAM, true);
  output_of(RUN(bundle, scratch_path("made")));
  cr_assert(rename(scratch_path("made"), scratch_path("moved here")) == 0);
  assert_holds(output_of(RUN(scratch_path("moved here/squall"), "devices")), "opencl:0");
  cr_assert(access(scratch_path("moved here/loader/libOpenCL.so.1"), R_OK) == 0);
  setenv("LD_LIBRARY_PATH", scratch_path("moved here/lib"), true);
  const char *libraries = output_of(RUN("ldd", scratch_path("moved here/bin/squall")));
  assert_holds(libraries, "moved here/lib/libjansson");
  assert_lacks(libraries, "moved here/lib/libc.so");

  text_file("mine/file", "");
  assert_exits(RUN(bundle, scratch_path("mine")), 1, "is not a bundle");
}

Test(report_scripts, the_report_goes_on_after_a_failure_and_names_no_folder) {
  use_program("#!/bin/sh\n"
              "[ $1 = selftest ] && echo \"no luck in $PWD and $0 for $(id -un)\" && exit 3\n"
              "exec '" SQUALL_PROGRAM "' \"$@\"\n");
  setenv("TMPDIR", scratch_path("private"), true);
  const char *path = scratch_path("report.md");
  assert_exits(RUN(gpu_report, "-o", path, "--device", "cpu", "--model", "qwen2"), 1, "some steps failed");
  const char *report = contents_of(path, NULL);
  assert_holds(report, "no luck in PATH and PATH for NAME\n");
  assert_holds(report, "pp512");
  assert_holds(report, "% of the measured");
  assert_holds(report, "## Outcome\n\n- Failed: Self-test on cpu\n");
  assert_lacks(report, "Failed: qwen2");
  cr_assert_str_eq(output_of(RUN("ls", scratch_path("private"))), "squall\n");
}

Test(report_scripts, the_report_takes_each_usable_gpu_and_skips_what_does_not_fit) {
  layer_imitate("clover, nvidia memory=4G");
  use_program("#!/bin/sh\n"
              "[ $1 = selftest ] || exec '" SQUALL_PROGRAM "' \"$@\"\n");
  const char *path = scratch_path("report.md");
  output_of(RUN(gpu_report, "-o", path, "--model", "llama-3.1-8b"));
  const char *report = contents_of(path, NULL);
  assert_holds(report, "## llama-3.1-8b on opencl:0\n\nSkipped: the device has too little memory");
  assert_lacks(report, "on opencl:1");
}

Test(report_scripts, the_report_registers_nvidias_library) {
  if (access("/etc/OpenCL/vendors/nvidia.icd", F_OK) == 0) cr_skip_test("it is registered already");
  use_program("#!/bin/sh\ncat \"$OCL_ICD_VENDORS\"/nvidia.icd | sed 's/^/loads /'\n");
  text_file("libraries/libnvidia-opencl.so.1", "");
  setenv("LD_LIBRARY_PATH", scratch_path("libraries"), true);
  unsetenv("OCL_ICD_VENDORS");
  const char *path = scratch_path("report.md");
  assert_exits(RUN(gpu_report, "-o", path), 1, "some steps failed");
  assert_holds(contents_of(path, NULL), "loads libnvidia-opencl.so.1");
  assert_holds(contents_of(path, NULL), "Failed: Finding a usable GPU");
}
