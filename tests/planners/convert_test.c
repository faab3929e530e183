// A folder's GGUF file must be the same model, whatever its planner reads.
#include "engine/model.h"
#include "tests/planners/cases.h"

static void convert_case(model_case *c, const char *type) {
  const char *path = scratch_path("%s-converted.gguf", c->name);
  assert_ok(squall_convert(c->model, path, SQUALL_CONVERT_OPTIONS(.type = type, .threads = 1)));
  squall_model_free(c->model);
  assert_ok(squall_model_open(path, NULL, &c->model));
}

Test(convert, every_folder_keeps_its_logits) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1));
  json_t *cases = load_cases("cases"), *fields;
  size_t index;
  json_array_foreach(cases, index, fields) {
    if (!json_object_get(fields, "folder")) continue;
    model_case c = open_case(fields);
    convert_case(&c, "f32");
    const double error = case_error(&c, device, (int32_t)c.token_count);
    cr_expect_leq(error, c.tolerance, "%s: NMSE %.1e", c.name, error);
    close_case(&c);
  }
  json_decref(cases);
  squall_device_free(device);
}

// llama.cpp knows no scaling of that name.
Test(convert, llama_3_s_scaling_becomes_a_tensor) {
  json_t *cases = load_cases("cases"), *fields;
  size_t index;
  json_array_foreach(cases, index, fields) {
    if (!sq_span_is(sq_json_span(json_object_get(fields, "name")), "folder-llama3")) continue;
    model_case c = open_case(fields);
    convert_case(&c, "q8_0");
    const sq_checkpoint *file = c.model->checkpoint;
    const sq_tensor *divisors = sq_checkpoint_tensor(file, "rope_freqs.weight");
    cr_assert(divisors && divisors->type == SQUALL_F32);
    cr_assert(!sq_metadata_find(&file->metadata, "llama.rope.scaling.type"));
    cr_assert(!sq_metadata_find(&file->metadata, "llama.rope.scaling.factor"));
    close_case(&c);
    break;
  }
  if (index == json_array_size(cases)) cr_skip_test("another family was asked for");
  json_decref(cases);
}
