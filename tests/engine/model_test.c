// A model's metadata and tensors, through the public API.
#include "tests/support/check.h"
#include "tests/support/sample.h"

#include <squall/model.h>

Test(model, values_of_every_gguf_type_come_as_json_in_file_order) {
  static const char *const wanted[][2] = {
      {"general.architecture", "\"sample\""},
      {"general.alignment", "64"},
      {"u8", "255"},
      {"i8", "-128"},
      {"u16", "65535"},
      {"i16", "-32768"},
      {"u32", "4294967295"},
      {"i32", "-2147483648"},
      {"u64", "9223372036854775807"},
      {"huge", "1.8446744e19"},
      {"i64", "-9223372036854775808"},
      {"f32", "1e-5"},
      {"f64", "0.3333333333333333"},
      {"bool", "true"},
      {"strings", "[\"caf\xc3\xa9\", \"\", \"a\\\"\\\\\\n\\u001b\\u0000\\u009b\"]"},
      {"reals", "[0.5, -2.0, null]"},
  };
  squall_model *model;
  assert_ok(squall_model_open(SAMPLE_GGUF, NULL, &model));
  char *json;
  for (size_t i = 0; i < SQ_COUNT(wanted); i++) {
    cr_assert_str_eq(squall_model_key(model, i), wanted[i][0]);
    assert_ok(squall_model_value(model, wanted[i][0], &json));
    cr_assert_str_eq(json, wanted[i][1], "%s is %s", wanted[i][0], json);
    squall_free(json);
  }
  cr_assert(squall_model_key(model, 19) && !squall_model_key(model, 20));
  assert_fails(squall_model_value(model, "absent", &json), SQUALL_NOT_FOUND, "no key absent");
  squall_model_free(model);
}

Test(model, tensors_are_described_as_far_as_the_callers_struct_goes) {
  squall_model *model;
  assert_ok(squall_model_open(SAMPLE_GGUF, NULL, &model));
  squall_tensor_info info = {.struct_size = sizeof info}, older = {.struct_size = offsetof(squall_tensor_info, bytes)};
  cr_assert(squall_model_tensor(model, 7, &info) && squall_model_tensor(model, 7, &older));
  cr_assert(strcmp(info.name, "Q4_0") == 0 && strcmp(info.type_name, "Q4_0") == 0 && info.bytes == 16 * 18);
  cr_assert(info.rank == 2 && info.shape[0] == 2 && info.shape[1] == 256);
  cr_assert(older.rank == 2 && older.bytes == 0 && !squall_model_tensor(model, 11, &info));
  squall_model_free(model);
}

Test(model, a_failure_leaves_no_model) {
  squall_model *model = (squall_model *)&model;
  assert_fails(squall_model_open(scratch_path("absent"), NULL, &model), SQUALL_NOT_FOUND, "absent");
  cr_assert_null(model);
  assert_fails(squall_model_open(NULL, NULL, &model), SQUALL_INVALID_ARGUMENT, "needs a path");
  squall_model_free(model);
}
