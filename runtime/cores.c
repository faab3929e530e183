// Reading Linux's topology and cgroups. A file that is absent or odd sets no limit.
#include "runtime/cores.h"

#include "base/numbers.h"
#include "base/status.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

SQ_PRINTF(1) static FILE *open_path(const char *format, ...) {
  char path[PATH_MAX];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(path, sizeof path, format, arguments);
  va_end(arguments);
  return fopen(path, "re");
}

// The first two numbers of a file, which it closes. One that is missing is -1.
static long numbers_in(FILE *file, long *second) {
  char line[64] = "", *end, *last;
  if (file && !fgets(line, sizeof line, file)) line[0] = '\0';
  if (file) fclose(file);
  const long first = strtol(line, &end, 10), next = strtol(end, &last, 10);
  if (second) *second = last > end ? next : -1;
  return end > line ? first : -1;
}

static int physical_cores(const char *root, const cpu_set_t *allowed) {
  cpu_set_t cores; // each by its first processor
  CPU_ZERO(&cores);
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (!CPU_ISSET(cpu, allowed)) continue;
    const long first =
        numbers_in(open_path("%s/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", root, cpu), NULL);
    CPU_SET(first >= 0 && first < CPU_SETSIZE ? first : cpu, &cores);
  }
  return CPU_COUNT(&cores);
}

// The least quota of a cgroup and those above it. A part of a core is dropped, since threads that outrun the quota are
// all stopped together.
static int64_t quota_along(const char *root, char *group, bool version_1) {
  int64_t least = INT_MAX;
  for (char *slash = group + strlen(group); slash; slash = strrchr(group, '/')) {
    *slash = '\0';
    long period;
    const long quota = numbers_in(open_path("%s/sys/fs/cgroup%s%s/%s", root, version_1 ? "/cpu" : "", group,
                                            version_1 ? "cpu.cfs_quota_us" : "cpu.max"),
                                  &period);
    if (version_1) period = numbers_in(open_path("%s/sys/fs/cgroup/cpu%s/cpu.cfs_period_us", root, group), NULL);
    if (quota > 0 && period > 0) least = sq_min(least, quota / period);
  }
  return least;
}

int sq_count_cores(const char *root, const cpu_set_t *allowed) {
  int64_t count = physical_cores(root, allowed);
  FILE *groups = open_path("%s/proc/self/cgroup", root);
  // A line is "number:controllers:path", and in version 2 has no controllers.
  for (char line[1024]; groups && fgets(line, sizeof line, groups);) {
    line[strcspn(line, "\n")] = '\0';
    char *rest = line;
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":");
    if (!rest) continue;
    if (!*controllers) count = sq_min(count, quota_along(root, rest, false));
    for (const char *name; (name = strsep(&controllers, ","));)
      if (strcmp(name, "cpu") == 0) count = sq_min(count, quota_along(root, rest, true));
  }
  if (groups) fclose(groups);
  return (int)sq_max(count, 1);
}

int sq_host_threads(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? sq_count_cores("", &allowed)
                                                             : (int)sq_max(sysconf(_SC_NPROCESSORS_ONLN), 1);
}
