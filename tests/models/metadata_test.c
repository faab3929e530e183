// Setting, finding and typing metadata.
#include "models/metadata.h"
#include "tests/support/check.h"

Test(metadata, keys_are_set_and_replaced_with_or_without_an_index) {
  sq_arena arena = {0};
  sq_metadata metadata = {0};
  const int64_t numbers[] = {1, 2, 3};
  assert_ok(sq_metadata_set(&metadata, &arena, (sq_meta){"z", .count = 1, .integers = numbers}));
  assert_ok(sq_metadata_index(&metadata, &arena));
  assert_ok(sq_metadata_set(&metadata, &arena, (sq_meta){"z", .count = 1, .integers = numbers + 1}));
  assert_ok(sq_metadata_set(&metadata, &arena, (sq_meta){"a", .count = 1, .integers = numbers + 2}));
  cr_assert(metadata.count == 2 && strcmp(metadata.entries[0].key, "z") == 0);
  cr_assert(sq_metadata_find(&metadata, "z")->integers[0] == 2 && sq_metadata_find(&metadata, "a")->integers[0] == 3);
  sq_arena_free(&arena);
}

Test(metadata, getters_keep_defaults_and_refuse_other_kinds) {
  const int64_t numbers[] = {7, 8};
  sq_meta entries[] = {{"one", SQ_META_INTEGER, false, 1, {numbers}},
                       {"many", SQ_META_INTEGER, true, 2, {numbers}},
                       {"none", SQ_META_INTEGER, true, 0, {numbers}}};
  const sq_metadata metadata = {entries, SQ_COUNT(entries)};
  double real = 0.5;
  assert_ok(sq_metadata_real(&metadata, "absent", &real));
  cr_assert_eq(real, 0.5);
  assert_ok(sq_metadata_real(&metadata, "one", &real));
  cr_assert_eq(real, 7);

  const sq_meta *array;
  assert_ok(sq_metadata_array(&metadata, "none", SQ_META_STRING, &array));
  assert_fails(sq_metadata_array(&metadata, "many", SQ_META_STRING, &array), SQUALL_BAD_FILE,
               "many should be an array of strings, but is an array of integers");
  assert_fails(sq_metadata_integer(&metadata, "none", &(int64_t){0}), SQUALL_BAD_FILE, "none should be an integer");
  assert_fails(sq_metadata_bool(&metadata, "one", &(bool){0}), SQUALL_BAD_FILE, "one should be a boolean");
  assert_fails(sq_metadata_string(&metadata, "one", &(sq_span){0}), SQUALL_BAD_FILE, "one should be a string");
}
