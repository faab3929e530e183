// The graph command.
#include "tests/cli/graph_files.h"
#include "tests/cli/models.h"
#include "tests/support/layer.h"

#include <stdlib.h>

static const char *text_of(const json_t *object, const char *name) {
  return json_string_value(json_object_get(object, name));
}

static size_t count_of(const char *text, const char *words) {
  size_t count = 0;
  for (; (text = strstr(text, words)); text++) count++;
  return count;
}

Test(graph, lists_a_models_tasks) {
  const char *text = output_of(SQUALL("graph", tiny_model()));
  static const char *const names[] = {"\nblk.0.attn_norm ", "\nblk.0.qkv ", "\nblk.0.qkv_bias ", "\nblk.0.rope ",
                                      "\nblk.1.attention "};
  for (size_t i = 0; i < SQ_COUNT(names); i++) assert_holds(text, names[i]);
  assert_holds(text, "tokens: up to 1\n");
  assert_holds(output_of(SQUALL("graph", tiny_model(), "-b", "7", "-d", "30")), "tokens: up to 7\n");
  assert_lacks(output_of(SQUALL("graph", tiny_model(), "--only", "blk.0.*")), "blk.1.");
  assert_exits(SQUALL("graph", tiny_model(), "--only", "blk.9.*"), 1, "blk.9.*");
}

Test(graph, writes_a_file_that_it_and_diff_read) {
  const char *path = scratch_path("layer.json");
  cr_assert_str_empty(
      output_of(SQUALL("graph", tiny_model(), "--only", "blk.1.*", "-b", "3", "--format", "json", "-o", path)));
  cr_assert_str_eq(output_of(SQUALL("graph", path, "--format", "json")), contents_of(path, NULL));
  assert_holds(output_of(SQUALL("diff", path, ON_CPU)), "\nblk.1.ffn_residual ");
}

Test(graph, launches_hold_their_tasks) {
  const char *fused = output_of(SQUALL("graph", tiny_model(), "--fused", "--device", "cpu"));
  assert_holds(fused, "blk.0.attn_norm, blk.0.qkv, blk.0.qkv_bias, blk.0.rope, blk.0.attention_store\n");
  assert_lacks(output_of(SQUALL("graph", tiny_model(), "--fused", "--device", "cpu", "--no-fuse")), ", blk.");
  assert_holds(output_of(SQUALL("graph", tiny_model(), "--fused", "--device", "cpu", "--format", "dot")),
               "blk.0.attn_norm\\nblk.0.qkv\\nblk.0.qkv_bias\\nblk.0.rope\\nblk.0.attention_store\\nmatvec: global ");

  const json_t *report = json_of(
      SQUALL("graph", EXAMPLE_GRAPH("saxpy"), "--fused", "--device", "opencl", "--set", "n=96", "--format", "json"));
  const json_t *launch = json_array_get(json_object_get(report, "launches"), 0);
  cr_assert_str_eq(text_of(launch, "kernel"), "saxpy");
  cr_assert_str_eq(json_string_value(json_array_get(json_object_get(launch, "tasks"), 0)), "saxpy");
  cr_assert_eq(json_integer_value(json_array_get(json_object_get(launch, "global_size"), 0)), 96);
  cr_assert_null(text_of(json_array_get(json_object_get(report, "programs"), 0), "source"));
}

Test(graph, prints_each_program_once) {
  const char *text = output_of(SQUALL("graph", tiny_model(), "--print-kernel", "--device", "opencl"));
  cr_assert_eq(count_of(text, ": attention, in "), 1);
  assert_holds(text, ": attention, in 2 launches\n// ");
  const json_t *report =
      json_of(SQUALL("graph", EXAMPLE_GRAPH("saxpy"), "--print-kernel", "--device", "opencl", "--format", "json"));
  assert_holds(text_of(json_array_get(json_object_get(report, "programs"), 0), "source"), "kernel void saxpy(");
}

Test(graph, compiles_and_uploads_nothing_beyond_the_probe) {
  const char *model = tiny_model(), *counts = scratch_path("counts.json");
  layer_enable();
  setenv("SQUALL_LAYER_COUNTS", counts, true);
  assert_holds(output_of(SQUALL("graph", model, "--print-kernel", "--device", "opencl")), " on opencl:");
  const layer_counts seen = layer_read_counts(counts);
  cr_assert_eq(seen.programs, 1);
  cr_assert_lt(seen.bytes_to_device, 4096);
}

Test(graph, names_stay_text_in_dot) {
  const char *path = text_file("odd.json", DOUBLING_GRAPH("a\\\"];<script>\\\\"));
  const char *drawings[] = {output_of(SQUALL("graph", path, "--format", "dot")),
                            output_of(SQUALL("graph", path, "--format", "dot", "--fused", "--device", "cpu"))};
  for (size_t i = 0; i < SQ_COUNT(drawings); i++) {
    assert_holds(drawings[i], "\\\"];&lt;script&gt;\\\\");
    assert_lacks(drawings[i], "<script>");
    bool quoted = false; // the name's "];" must fall inside quotes, and each line must close its own
    for (const char *at = drawings[i]; *at; at++) {
      cr_assert(*at != '\n' || !quoted);
      cr_assert(*at != '&' || quoted);
      if (*at == '"') quoted = !quoted;
      if (*at == '\\') at++;
    }
  }
}

Test(graph, reads_a_file_from_windows_under_any_name) {
  static const char plain[] = DOUBLING_GRAPH("twice");
  sq_text windows = {0};
  sq_text_format(&windows, "\xef\xbb\xbf");
  for (const char *at = plain; *at; at++) sq_text_format(&windows, "%s%c", *at == '\n' ? "\r" : "", *at);
  const char *expected = output_of(SQUALL("graph", text_file("plain.json", plain), "--format", "json"));
  cr_assert_str_eq(output_of(SQUALL("graph", text_file("GRAPH.JSON", windows.data), "--format", "json")), expected);
  cr_assert_str_eq(output_of(SQUALL("graph", text_file("graph.txt", windows.data), "--format", "json")), expected);
  sq_text_free(&windows);
}

Test(graph, refuses_options_that_do_not_apply) {
  assert_exits(SQUALL("graph", tiny_model(), "--set", "n=1"), 2, "graph file");
  assert_exits(SQUALL("graph", EXAMPLE_GRAPH("saxpy"), "--set", "size=1"), 2, "size");
  assert_exits(SQUALL("graph", EXAMPLE_GRAPH("saxpy"), "-b", "4"), 2, "--set");
  assert_exits(SQUALL("graph", tiny_model(), "--print-kernel", "--format", "dot"), 2, "text or json");
  assert_exits(SQUALL("graph", scratch_path("absent.json")), 1, "absent.json");
}
