// The disk fills, or the program is killed, while it writes. The old file survives, and the next run recovers.
#include "tests/cli/mock_hub.h"
#include "tests/cli/models.h"
#include "tests/support/devices.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum { FULL, KILLED, FULL_WITH_NAMES, KILLED_WITH_NAMES, TROUBLES } trouble;
#define GREEDY "--raw", "--temp", "0", "-n", "8"

static bool kills(trouble t) { return t == KILLED || t == KILLED_WITH_NAMES; }

static void begin_trouble(trouble t, const char *folder) {
  isolate_program();
  setenv("LD_PRELOAD", SQ_BUILD_DIR "/tests/libsquall_test_disk.so", true);
  setenv("SQUALL_DISK_FOLDER", scratch_path("%s", folder), true);
  setenv("SQUALL_DISK_BYTES", "3000", true);
  kills(t) ? setenv("SQUALL_DISK_KILLS", "1", true) : unsetenv("SQUALL_DISK_KILLS");
  t >= FULL_WITH_NAMES ? setenv("SQUALL_DISK_NAMES_ALL", "1", true) : unsetenv("SQUALL_DISK_NAMES_ALL");
}

static void end_trouble(trouble t, program_result result) {
  unsetenv("SQUALL_DISK_BYTES");
  assert_exits(result, kills(t) ? 128 + SIGKILL : 1, kills(t) ? "" : "No space left on device");
}

static size_t count_temporaries(void) { return count_matches("*/*.tmp") + count_matches("cache/squall/*/*.tmp"); }

static bool holds(const char *path, const char *bytes, size_t size) {
  size_t found;
  const char *now = contents_of(path, &found);
  return found == size && memcmp(now, bytes, size) == 0;
}

Test(disk, a_conversion) {
  const char *model = tiny_model(), *path = text_file("out/model.gguf", "old");
  for (trouble t = 0; t < TROUBLES; t++) {
    text_file("out/model.gguf", "old");
    begin_trouble(t, "out");
    end_trouble(t, SQUALL("convert", model, "-o", path));
    cr_assert(holds(path, "old", 3));
    cr_assert_eq(count_temporaries(), t == KILLED_WITH_NAMES);
    output_of(SQUALL("convert", model, "-o", path));
    output_of(SQUALL("run", path, "-p", "Hi", GREEDY, ON_CPU));
  }
}

Test(disk, a_state_save) {
  const char *model = tiny_model(), *path = text_file("out/prompt.state", "");
  const char *answer = output_of(SQUALL("run", model, "-p", "The second prompt", GREEDY, ON_CPU));
  cr_assert(chmod(path, 0600) == 0);
  for (trouble t = 0; t < TROUBLES; t++) {
    output_of(SQUALL("run", model, "-p", "A first prompt", "--prompt-cache", path, GREEDY, ON_CPU));
    size_t size;
    const char *old = contents_of(path, &size);
    begin_trouble(t, "out");
    end_trouble(t, SQUALL("run", model, "-p", "The second prompt", "--prompt-cache", path, GREEDY, ON_CPU));
    cr_assert(holds(path, old, size));
    cr_assert_eq(count_temporaries(), t == KILLED_WITH_NAMES);
    cr_assert_str_eq(output_of(SQUALL("run", model, "-p", "The second prompt", "--prompt-cache", path, GREEDY, ON_CPU)),
                     answer);
    cr_assert(!holds(path, old, size));
  }
  struct stat facts;
  cr_assert(stat(path, &facts) == 0 && (facts.st_mode & 0777) == 0600, "a private file must stay private");
}

Test(disk, the_cache_of_quantised_models) {
  const char *model = tiny_model();
  empty_kernel_cache();
  for (trouble t = FULL; t <= KILLED; t++) {
    begin_trouble(t, "cache");
    end_trouble(t, SQUALL("run", model, "--quant", "q8_0", "-p", "Hi", GREEDY, ON_CPU));
    cr_assert_eq(count_matches("cache/squall/models/*"), 0);
  }
  output_of(SQUALL("run", model, "--quant", "q8_0", "-p", "Hi", GREEDY, ON_CPU));
  cr_assert_eq(count_matches("cache/squall/models/*"), 1);
}

// Without room the work goes on, since that cache only saves time.
Test(disk, the_cache_of_programs) {
#define RUN_GRAPH SQUALL("bench", SQ_SOURCE_DIR "/examples/graphs/saxpy.json", "--device", "opencl", "-r", "1")
  isolate_program();
  empty_kernel_cache();
  begin_trouble(KILLED, "cache");
  end_trouble(KILLED, RUN_GRAPH);
  begin_trouble(FULL, "cache");
  assert_exits(RUN_GRAPH, 0, "kernels will be compiled again next time");
  cr_assert_eq(count_matches("cache/squall/programs/*"), 0);
  unsetenv("SQUALL_DISK_BYTES");
  assert_holds(output_of(RUN_GRAPH), "passed");
  cr_assert_gt(count_matches("cache/squall/programs/*"), 0);
}

Test(disk, a_download) {
  size_t size;
  const char *bytes = contents_of(tiny_model(), &size);
  mock_hub *hub = mock_hub_start();
  for (trouble t = FULL; t <= KILLED; t++) {
    hub->commit = FIRST_COMMIT;
    mock_hub_put(hub, "tiny-F32.gguf", sq_span_of("the old model"));
    const char *old = output_of(SQUALL("pull", REPOSITORY));
    hub->commit = SECOND_COMMIT;
    mock_hub_put(hub, "tiny-F32.gguf", (sq_span){bytes, size});
    begin_trouble(t, "huggingface");
    end_trouble(t, SQUALL("pull", REPOSITORY));
    setenv("HF_HUB_OFFLINE", "1", true);
    cr_assert_str_eq(output_of(SQUALL("pull", REPOSITORY)), old);
    cr_assert(holds(scratch_path("huggingface/hub/models--acme--tiny/snapshots/" FIRST_COMMIT "/tiny-F32.gguf"),
                    "the old model", 13));
    unsetenv("HF_HUB_OFFLINE");
    hub->log[0] = '\0';
    assert_holds(output_of(SQUALL("pull", REPOSITORY)), SECOND_COMMIT);
    assert_holds(hub->log, "range=3000");
    output_of(SQUALL("run", REPOSITORY, "-p", "Hi", GREEDY, ON_CPU));
    output_of(SQUALL("rm", REPOSITORY));
  }
}
