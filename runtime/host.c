// Facts of the host, from the processor and from Linux.
#include "runtime/host.h"

#include <squall/device.h>

#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#define HAS(feature) __builtin_cpu_supports(feature)
#else
#define HAS(feature) false
#endif

// Every processor with AVX2 and FMA has F16C too.
static bool has_avx2(void) { return HAS("avx2") && HAS("fma"); }
static bool has_avx512(void) {
  return has_avx2() && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl") && HAS("avx512vnni");
}

static bool has_avx_vnni(void) {
  unsigned features = 0;
#ifdef __x86_64__
  unsigned others[3];
  __get_cpuid_count(7, 1, &features, &others[0], &others[1], &others[2]); // not every compiler has a name for it
#endif
  return has_avx2() && features >> 4 & 1;
}

static bool has_neon(void) {
#ifdef __aarch64__
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
  return false;
#endif
}

static bool always(void) { return true; }

const sq_host_dialect sq_host_dialects[SQ_DIALECT_COUNT] = {
    [SQ_DIALECT_AVX512] = {{"avx512", "DIALECT_AVX512", 16},
                           has_avx512,
                           "avx2 fma f16c avx512f avx512bw avx512dq avx512vl avx512_vnni"},
    [SQ_DIALECT_AVX_VNNI] = {{"avx-vnni", "DIALECT_AVX_VNNI", 8}, has_avx_vnni, "avx2 fma f16c avx_vnni"},
    [SQ_DIALECT_AVX2] = {{"avx2", "DIALECT_AVX2", 8}, has_avx2, "avx2 fma f16c"},
    [SQ_DIALECT_NEON] = {{"neon", "DIALECT_NEON", 4}, has_neon, "asimd asimddp"},
    [SQ_DIALECT_PORTABLE] = {{"portable", "DIALECT_PORTABLE", 4}, always, ""},
};

const char *squall_cpu_features(void) {
  const sq_host_dialect *best = sq_host_dialects;
  while (!best->runs_here()) best++;
  return best->features;
}

const char *sq_host_name(sq_arena *arena) {
  char line[256], name[128] = "this processor";
  FILE *facts = fopen("/proc/cpuinfo", "re");
  while (facts && fgets(line, sizeof line, facts) && sscanf(line, "model name : %127[^\n]", name) != 1) continue;
  if (facts) fclose(facts);
  return sq_arena_copy(arena, name, strlen(name));
}

uint64_t sq_host_memory(void) { return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE); }

enum { HUGE_PAGE = 2 << 20 };

void *sq_pages_allocate(size_t bytes) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE), spare = bytes >= HUGE_PAGE ? HUGE_PAGE : 0;
  if (bytes > SIZE_MAX / 2) return NULL;
  bytes = (bytes + page - 1) / page * page;
  char *block = mmap(NULL, bytes + spare, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return NULL;
  if (!spare) return block;

  // Huge pages need an aligned start, so give back what lies before and after one.
  const size_t lead = -(uintptr_t)block % HUGE_PAGE;
  if (lead) munmap(block, lead);
  munmap(block + lead + bytes, spare - lead);
  madvise(block + lead, bytes, MADV_HUGEPAGE);
  return block + lead;
}

void sq_pages_free(void *pages, size_t bytes) {
  if (pages) munmap(pages, bytes);
}
