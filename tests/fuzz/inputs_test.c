// Every stored input goes through its target, as it is and with seeded damage. A crash or a hang fails the test.
#include "base/numbers.h"
#include "tests/fuzz/targets.h"
#include "tests/support/program.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { DAMAGES = 40 };

static void damage(const fuzz_target *target, const char *data, size_t size, uint64_t *random) {
  char *copy = memcpy(malloc(size), data, size);
  for (uint64_t changes = 1 + sq_random_bits(random) % 3; changes > 0; changes--) {
    const uint64_t bits = sq_random_bits(random);
    copy[(bits >> 16) % (bits & 256 && size > 2048 ? 2048 : size)] ^= (char)(1 << bits % 8); // headers come first
  }
  target->take((sq_span){copy, sq_random_bits(random) % 8 ? size : sq_random_bits(random) % size});
  free(copy);
}

Test(fuzz, stored_inputs_and_their_neighbours_do_no_harm, .timeout = 240) {
  scratch_file("here", "", 0);
  cr_assert_eq(chdir(scratch_path(".")), 0);
  uint64_t random = 1;
  for (const fuzz_target *target = fuzz_targets; target->name; target++) {
    char pattern[1024];
    glob_t found;
    snprintf(pattern, sizeof pattern, SQ_SOURCE_DIR "/tests/fuzz/inputs/%s/*", target->name);
    cr_assert_eq(glob(pattern, 0, NULL, &found), 0, "%s has no inputs", target->name);
    for (size_t i = 0; i < found.gl_pathc; i++) {
      size_t size;
      const char *data = contents_of(found.gl_pathv[i], &size);
      target->take((sq_span){data, size});
      for (int round = 0; round < DAMAGES; round++) damage(target, data, size, &random);
    }
    globfree(&found);
  }
}
