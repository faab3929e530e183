// JSON files as Python writes them, and as failed downloads leave them.
#include "models/json.h"
#include "tests/support/check.h"

#include <float.h>
#include <unistd.h>

static squall_status *load(const char *text, json_t **object) {
  scratch_file("f.json", text, strlen(text));
  return sq_json_load(scratch_path("."), "f.json", object);
}

Test(json, takes_what_python_writes) {
  json_t *object;
  assert_ok(load("\xef\xbb\xbf{\"text\": \"\\\" NaN \\u0000\",\r\n\"nan\": NaN, \"limits\": [-Infinity,Infinity],\r\n"
                 "\"length\": 1000000000000000019884624838656, \"largest\": 9223372036854775807, \"no\": false}",
                 &object));
  const sq_span text = sq_json_span(json_object_get(object, "text"));
  cr_assert(text.size == 7 && memcmp(text.data, "\" NaN \0", 7) == 0);
  cr_assert(json_is_null(json_object_get(object, "nan")) && json_is_false(json_object_get(object, "no")));
  cr_assert_eq(json_real_value(json_array_get(json_object_get(object, "limits"), 0)), -DBL_MAX);
  cr_assert_eq(json_real_value(json_object_get(object, "length")), 1e30);
  cr_assert_eq(json_integer_value(json_object_get(object, "largest")), INT64_MAX);
  json_decref(object);
}

Test(json, errors_name_the_file_and_the_cause) {
  static const char *const cases[][2] = {
      {"{\"a\": NaN,\n\n \"b\" 1}", "f.json: invalid JSON in line 3"},
      {"{\n\"a\": \"b\\", "in line 2"},
      {"{\n\"a\": 1", "f.json: truncated: the JSON stops in line 2"},
      {"{\x1b}", "near '?'"},
      {"[1]", "not an object"},
      {"", "f.json: not JSON: it is empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
  };
  json_t *object;
  for (size_t i = 0; i < SQ_COUNT(cases); i++) assert_fails(load(cases[i][0], &object), SQUALL_BAD_FILE, cases[i][1]);
}

Test(json, an_optional_file_may_be_absent_but_not_a_dangling_link) {
  json_t *object;
  assert_ok(sq_json_load_optional(scratch_path("."), "f.json", &object));
  cr_assert_null(object);
  assert_fails(sq_json_load(scratch_path("."), "f.json", &object), SQUALL_NOT_FOUND, "f.json");
  cr_assert(symlink("gone", scratch_path("f.json")) == 0);
  assert_fails(sq_json_load_optional(scratch_path("."), "f.json", &object), SQUALL_NOT_FOUND, "f.json");
}
