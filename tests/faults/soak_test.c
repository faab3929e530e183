// Long use leaves the process as it was: its heap, its mapped and resident pages, descriptors, threads and OpenCL
// objects.
#include "tests/faults/heap.h"
#include "tests/faults/job.h"
#include "tests/support/layer.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SLACK_KIB = 4096 }; // the C library and the driver keep some of what is freed

typedef struct {
  long allocations, descriptors, threads, objects, resident_kib;
} holdings;

static long count_entries(const char *path) {
  DIR *folder = opendir(path);
  cr_assert(folder);
  long count = 0;
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

static holdings measure(void) {
  malloc_trim(0);
  char line[128];
  FILE *pages = fopen("/proc/self/statm", "re");
  cr_assert(pages && fgets(line, sizeof line, pages) && fclose(pages) == 0);
  const layer_counts *counts = &layer_enable()->counts;
  return (holdings){(long)heap.count, count_entries("/proc/self/fd"), count_entries("/proc/self/task"),
                    counts->created - counts->released,
                    strtol(strchr(line, ' '), NULL, 10) * sysconf(_SC_PAGESIZE) / 1024};
}

static void assert_flat(holdings before, const char *what) {
  const holdings after = measure();
  cr_log_info("%s: %ld KiB resident, and then %ld", what, before.resident_kib, after.resident_kib);
  cr_assert_eq(after.allocations, before.allocations);
  cr_assert_eq(after.descriptors, before.descriptors);
  cr_assert_leq(after.threads, before.threads);
  cr_assert_eq(after.objects, before.objects);
  cr_assert_leq(after.resident_kib, before.resident_kib + SLACK_KIB);
}

static void generate(const tiny *t, const squall_tokenizer *tokenizer, int32_t tokens) {
  squall_sampler *sampler;
  squall_generation result = {sizeof result};
  assert_ok(squall_sampler_create(SQUALL_SAMPLER_OPTIONS(.temperature = 1, .top_k = 40), &sampler));
  const squall_generator_options *answer =
      SQUALL_GENERATOR_OPTIONS(.sampler = sampler, .max_tokens = tokens, .ignore_end = true);
  assert_ok(squall_generate(t->sequence, tokenizer, tiny_tokens(), 20,
                            SQUALL_GENERATE_OPTIONS(.generator = answer, .context_shift = true), &result));
  cr_assert_eq(result.tokens, tokens);
  squall_sampler_free(sampler);
}

static void soak_in_tokens(const char *id, int32_t tokens) {
  layer_enable();
  heap.failing = -1;
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = id, .threads = 1));
  tiny t = tiny_load(tiny_file("qwen2", "q8_0", "block_count=1"), device, SQUALL_CONTEXT_OPTIONS(.context_size = 128));
  squall_tokenizer *tokenizer;
  assert_ok(squall_tokenizer_create(t.model, &tokenizer));
  generate(&t, tokenizer, 1000);
  const holdings before = measure();
  generate(&t, tokenizer, tokens);
  assert_flat(before, id);
  squall_tokenizer_free(tokenizer);
  tiny_free(&t);
  squall_device_free(device);
}

static void soak_in_loads(const char *id, int cycles) {
  layer_enable();
  share_kernel_cache();
  const job start = {tiny_file("qwen2", "q8_0", "block_count=1"), id};
  heap.failing = -1;
  holdings before = {0};
  for (int cycle = -10; cycle < cycles; cycle++) {
    if (cycle == 0) before = measure();
    job j = start;
    cr_assert_eq(job_run(&j), SQUALL_OK);
  }
  assert_flat(before, id);
}

Test(soak, tokens_on_the_cpu) { soak_in_tokens("cpu", 100000); }
Test(soak, tokens_on_opencl) { soak_in_tokens("opencl", testing_fully() ? 100000 : 10000); }
Test(soak, loads_on_the_cpu) { soak_in_loads("cpu", 1000); }
Test(soak, loads_on_opencl) { soak_in_loads("opencl", testing_fully() ? 1000 : 20); }

// The driver's threads may still be at work when clFinish returns. Freed memory is spoiled, so that a late read
// crashes.
Test(soak, parts_of_a_device_close_safely) {
  mallopt(M_PERTURB, 0xa5);
  share_kernel_cache();
  for (int i = 0; i < 1000; i++) squall_device_free(open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl", .threads = 1)));
}
