// Files appear whole or not at all.
#include "base/file.h"
#include "base/new_file.h"
#include "tests/support/check.h"

#include <glob.h>

Test(file, a_failed_write_keeps_the_old_file_and_leaves_no_other) {
  const char *path = scratch_file("kept", "old", 3);
  sq_new_file file;
  assert_ok(sq_new_file_open(path, &file));
  assert_ok(sq_new_file_write(&file, "new", 3));
  assert_fails(sq_new_file_close(&file, sq_fail(SQUALL_IO_ERROR, "stopped")), SQUALL_IO_ERROR, "stopped");

  sq_text text = {0};
  assert_ok(sq_file_read(path, &text));
  cr_assert_str_eq(text.data, "old");
  glob_t found;
  cr_assert(glob(scratch_path("*"), 0, NULL, &found) == 0 && found.gl_pathc == 1);
  globfree(&found);
  sq_text_free(&text);
}
