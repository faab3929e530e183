// The default number of threads, on made-up machines.
#include "runtime/cores.h"
#include "tests/support/check.h"

#include <stdio.h>

static void put(const char *name, const char *text) { scratch_file(name, text, strlen(text)); }

// Eight cores of two threads, of which the process may use the first `count` processors.
static int cores_of(int count) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  for (int cpu = 0; cpu < 16; cpu++) {
    char name[96], siblings[16];
    snprintf(name, sizeof name, "m/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
    snprintf(siblings, sizeof siblings, "%d-%d\n", cpu & -2, cpu | 1);
    put(name, siblings);
    if (cpu < count) CPU_SET(cpu, &allowed);
  }
  return sq_count_cores(scratch_path("m"), &allowed);
}

Test(cores, count_once_and_only_if_allowed) {
  cr_assert_eq(cores_of(16), 8);
  cr_assert_eq(cores_of(5), 3);
}

Test(cores, keep_within_the_quota_of_every_group_above) {
  put("m/proc/self/cgroup", "0::/a/b\n");
  put("m/sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  cr_assert_eq(cores_of(16), 8);
  put("m/sys/fs/cgroup/a/cpu.max", "350000 100000\n");
  cr_assert_eq(cores_of(16), 3);
  put("m/sys/fs/cgroup/cpu.max", "50000 100000\n");
  cr_assert_eq(cores_of(16), 1);
}

Test(cores, keep_within_a_quota_of_version_1) {
  put("m/proc/self/cgroup", "nonsense\n5:cpuset:/other\n4:cpu,cpuacct:/job\n");
  put("m/sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  put("m/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n");
  cr_assert_eq(cores_of(16), 8);
  put("m/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "200000\n");
  cr_assert_eq(cores_of(16), 2);
}
