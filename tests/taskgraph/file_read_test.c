// Reading graph files: parameters, data, order, expectations, and the error for each fault.
#include "base/file.h"
#include "taskgraph/file/recipe.h"
#include "tests/taskgraph/file_support.h"

#include <math.h>

#define X "{'name': 'x', 'role': 'input', 'columns': 4, 'data': {'iota': 1}}"
#define ADD(name, a, b) "{'name': '" name "', 'kind': 'add', 'a': '" a "', 'b': '" b "'}"
#define TWICE "{'name': 'twice', 'kind': 'add', 'a': 'x', 'b': 'x', 'output': true}"
#define KERNEL(name, arguments)                                                                                        \
  "{'name': '" name "', 'kind': 'kernel', 'source': 's', 'global': [1], 'arguments': [" arguments "]}"
#define GRAPH(buffers, tasks) "'sources': {'s': ''}, 'buffers': [" X buffers "], 'tasks': [" tasks "]"
#define BUFFER(fields) GRAPH(", {'name': 'b', " fields "}", TWICE)
#define DATA(data) BUFFER("'role': 'input', 'rows': 2, 'columns': 3, 'data': " data)
#define EXPECT(fields) GRAPH("", TWICE) ", 'expect': [{'buffer': 'twice', " fields "}]"
#define SCRATCH ", {'name': 't', 'role': 'scratch', 'columns': 4}"
#define STATE ", {'name': 'm', 'role': 'state', 'columns': 4}"

Test(file_read, each_fault_names_the_file_and_the_task_or_field) {
  static const char *const cases[][2] = {
      {GRAPH("", ADD("a", "b", "x") "," ADD("b", "c", "x") "," ADD("c", "a", "x")),
       "a cycle: a needs b, which needs c, which needs a"},
      {GRAPH("", ADD("a", "a", "x")), "a cycle: a needs a"},
      {GRAPH("", TWICE "," TWICE), "task twice: the name is used twice"},
      {GRAPH("", ADD("x", "x", "x")), "task x: the name is used twice"},
      {GRAPH("," X, TWICE), "buffers[1]: x: the name is used twice"},
      {GRAPH(", {'name': 'y', 'role': 'state', 'columns': 5}", ADD("a", "x", "y")),
       "task a: y has 5 columns and must have 4"},
      {GRAPH(SCRATCH, ADD("a", "x", "t")), "task a: it reads t, which no earlier task writes"},
      {GRAPH(SCRATCH, KERNEL("k", "{'read_write': 't'}")), "task k: argument 0: it reads t, which no earlier task"},
      {GRAPH("", ADD("a", "x", "ghost")), "task a: field \"b\": no buffer or result is called ghost"},
      {GRAPH(SCRATCH STATE, ADD("a", "m", "t") "," KERNEL("k", "{'write': 't'}, {'write': 'm'}")),
       "tasks a and k is ambiguous: both use m"},
      {GRAPH("", ""), "field \"tasks\": the list is empty"},
      {GRAPH("", "7"), "tasks[0]: expected an object, not a number"},
      {GRAPH("", "{'name': 'a', 'kind': 'sum'}"), "task a: field \"kind\": expected gather, norm,"},
      {GRAPH("", "{'name': 'a', 'kind': 'argmax', 'x': 'x', 'axis': 1}"), "task a: unknown field \"axis\""},
      {GRAPH("", "{'name': 'a', 'kind': 'argmax'}"), "task a: the field \"x\" is missing"},
      {GRAPH("", "{'name': 'a', 'kind': 'argmax', 'x': 'x', 'output': 'yes'}"),
       "task a: field \"output\": expected true"},
      {GRAPH("", "{'name': 'a', 'kind': 'argmax', 'x': {'of': 'x', 'first': 2, 'columns': 3}}"),
       "task a: field \"x\": x: 3 columns from 2 do not lie within its 4"},
      {GRAPH("", "{'name': 'a', 'kind': 'matmul', 'x': 'x', 'weight': ['x', 'x', 'x', 'x']}"),
       "task a: it takes 1 to 3"},
      {GRAPH(STATE, KERNEL("k", "{'write': 'm'}, {'int': 1.5}")),
       "task k: argument 1: field \"int\": expected an integer"},
      {GRAPH(STATE, KERNEL("k", "{'writes': 'm'}")), "task k: argument 0: it has the field \"writes\""},
      {GRAPH(STATE, KERNEL("k", "{'float': 1e39}")), "task k: argument 0: 1e+39 overflows a float"},
      {GRAPH("", KERNEL("k", "{'write': 'x'}")), "task k: argument 0: it writes x, which is an input"},
      {GRAPH(STATE, "{'name': 'k', 'kind': 'kernel', 'source': 'absent.cl', 'global': [0], 'arguments': []}"),
       "task k: field \"global\": 0 is outside 1 to"},
      {BUFFER("'role': 'output', 'columns': 1"), "buffer b: it is an output, and no task writes it"},
      {BUFFER("'role': 'weight', 'columns': 1"), "buffer b: the field \"data\" is missing"},
      {BUFFER("'role': 'state', 'rows': 0, 'columns': 1"), "buffer b: field \"rows\": 0 is outside 1 to"},
      {BUFFER("'role': 'state', 'columns': [4]"),
       "buffer b: field \"columns\": expected a number or an expression, not a list"},
      {BUFFER("'role': 'state', 'columns': '4 / 0'"), "buffer b: field \"columns\": in \"4 / 0\": division by zero"},
      {BUFFER("'role': 'state', 'type': 'float', 'columns': 4"), "buffer b: field \"type\": there is no type"},
      {BUFFER("'role': 'state', 'type': 'q4_0', 'columns': 4"), "b: 4 columns are not whole Q4_0 blocks"},
      {BUFFER("'role': 'scratch', 'extent': 'e', 'columns': 4"), "buffer b: field \"extent\": there is no extent e"},
      {BUFFER("'role': 'state', 'type': 'i32', 'columns': 1, 'data': {'values': [0.5]}"), "I32 cannot hold 0.5"},
      {BUFFER("'role': 'state', 'type': 'f16', 'columns': 1, 'data': {'fill': 1e5}"), "F16 cannot hold 100000"},
      {DATA("{'values': [1, 2]}"), "buffer b: field \"data\": 2 values do not fill [2, 3]"},
      {DATA("{'values': [[1, 2], [3, 4], [5, 6]]}"), "row 0 is not a list of 3 numbers"},
      {DATA("{'fill': 1, 'iota': 1}"), "exactly one of the fields random, fill,"},
      {DATA("{'random': 'normal', 'high': 1}"), "unknown field \"high\""},
      {DATA("{'random': 'uniform', 'low': 2}"), "no numbers lie from 2 up to 1"},
      {EXPECT("'values': [2, 4]"), "expect[0]: it has 2 values for the 4 of twice"},
      {EXPECT("'values': [2, 4], 'first': 3"), "expect[0]: it has 2 values, and twice has room for 1 to 1"},
      {EXPECT("'values': [], 'first': 0"), "expect[0]: it has 0 values"},
      {EXPECT("'equals': 'twice'"), "expect[0]: twice can only equal another buffer"},
      {EXPECT("'equals': 'x'"), "field \"equals\": x must be an output"},
      {EXPECT("'values': [2, 4, 6, 8], 'when': {'m': 1}"), "field \"when\": there is no parameter m"},
      {"'parameters': {'n': 1}, " EXPECT("'values': [2, 4, 6, 8]"), "expect[0]: the field \"when\" is missing"},
      {"'parameters': {'a-b': 1}, " GRAPH("", TWICE), "parameter a-b: a name is"},
      {"'task': [], " GRAPH("", TWICE), "unknown field \"task\""},
      {"'buffers': {}, 'tasks': []", "field \"buffers\": expected a list, not an object"},
      {"'tasks': [], 'tasks': []", "duplicate object key"},
      {"\n\n'tasks': [,]", "invalid JSON in line 3"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    squall_graph_file *file;
    const char *path = graph_json(cases[i][0]);
    squall_status *status = squall_graph_file_read(path, NULL, &file);
    cr_expect(!file && squall_status_code(status) == SQUALL_BAD_FILE &&
                  strstr(squall_status_message(status), cases[i][1]) && strstr(squall_status_message(status), path),
              "wanted \"%s\", got \"%s\"", cases[i][1], squall_status_message(status));
    squall_status_free(status);
  }
}

Test(file_read, other_files_are_refused) {
  squall_graph_file *file;
  const char newer[] = "{\"tensors\": [], \"squall_graph\": 2}";
  assert_fails(squall_graph_file_read(scratch_file("new.json", newer, strlen(newer)), NULL, &file), SQUALL_UNSUPPORTED,
               "new.json: its format has the newer version 2");
  assert_fails(squall_graph_file_read(scratch_file("a.json", "{}", 2), NULL, &file), SQUALL_BAD_FILE,
               "not a graph file");
  assert_fails(squall_graph_file_read(scratch_file("b.json", "", 0), NULL, &file), SQUALL_BAD_FILE, "invalid JSON");
  assert_fails(squall_graph_file_read(scratch_file("c.json", "\xff\xfe{", 4), NULL, &file), SQUALL_BAD_FILE, "UTF-16");
  assert_fails(squall_graph_file_read(graph_json(DATA("{'npy': 'absent.npy'}")), NULL, &file), SQUALL_NOT_FOUND,
               "absent.npy");
  const char *huge = graph_json(BUFFER("'role': 'input', 'rows': 1e9, 'columns': 1e9, 'data': {'fill': 1}"));
  assert_fails(squall_graph_file_read(huge, NULL, &file), SQUALL_OUT_OF_MEMORY, "buffer b: the data needs");
}

Test(file_read, parameters_are_overridden_and_listed) {
  const char *path =
      graph_json("'parameters': {'n': 4, 'half': 'n / 2', 'dt': {'default': 0.5, 'description': 'seconds'},"
                 "'t': {'default': 'f32', 'choices': ['f32', 'f16']}}," BUFFER(
                     "'role': 'state', 'type': '${t}', 'columns': 'half'"));
  squall_graph_file *file = read_graph(path, PARAMETERS("n=1", "n=1e3 + 1", "dt=1/4", "t=f16"));
  const sq_buffer *buffer = buffer_of(squall_graph_file_graph(file), "b");
  cr_assert(buffer->columns == 500 && buffer->type == SQUALL_F16);
  static const char *const wanted[][3] = {
      {"n", "1001", ""}, {"half", "500", ""}, {"dt", "0.25", "seconds"}, {"t", "f16", ""}};
  squall_parameter p = {sizeof p};
  for (size_t i = 0; i < SQ_COUNT(wanted); i++) {
    cr_assert(squall_graph_file_parameter(file, i, &p) && p.is_word == (i == 3));
    cr_assert(!strcmp(p.name, wanted[i][0]) && !strcmp(p.value, wanted[i][1]) && !strcmp(p.description, wanted[i][2]));
  }
  cr_assert(!squall_graph_file_parameter(file, 4, &p));
  squall_graph_file_free(file);

  static const char *const wrong[][2] = {{"m=1", "no parameter m; the file has n, half, dt, t"},
                                         {"n", "name=value"},
                                         {"n=big", "parameter n"},
                                         {"n=2.5", "integer"},
                                         {"t=i8", "choices: f32, f16"}};
  for (size_t i = 0; i < SQ_COUNT(wrong); i++)
    assert_fails(squall_graph_file_read(path, PARAMETERS(wrong[i][0]), &file), SQUALL_INVALID_ARGUMENT, wrong[i][1]);
}

static void assert_holds(const char *fields, const double wanted[6]) {
  squall_graph_file *file = read_graph(graph_json(fields), NULL);
  const sq_buffer *buffer = buffer_of(squall_graph_file_graph(file), "b");
  for (size_t i = 0; i < 6; i++)
    cr_assert_eq(sq_element(buffer->type, buffer->data, i), wanted[i], "%s: element %zu", fields, i);
  squall_graph_file_free(file);
}

Test(file_read, data_follows_its_recipe) {
  assert_holds(DATA("{'fill': '1 / 4'}"), (double[]){0.25, 0.25, 0.25, 0.25, 0.25, 0.25});
  assert_holds(DATA("{'iota': 2, 'step': -0.5}"), (double[]){2, 1.5, 1, 0.5, 0, -0.5});
  assert_holds(DATA("{'values': [[1, 2, 3], [4, 5, '-infinity']]}"), (double[]){1, 2, 3, 4, 5, -INFINITY});
  assert_holds(DATA("{'formula': '10 * row + column / 2'}"), (double[]){0, 0.5, 1, 10, 10.5, 11});
  assert_holds(BUFFER("'role': 'state', 'type': 'i32', 'columns': 6, 'data': {'formula': 'column / 2'}"),
               (double[]){0, 0, 1, 1, 2, 2});
}

static void write_npy(const char *dictionary, const void *elements, size_t size) {
  sq_text bytes = {0};
  sq_text_append(&bytes, (char[]){'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, (char)strlen(dictionary), 0}, 10);
  sq_text_append(&bytes, dictionary, strlen(dictionary));
  sq_text_append(&bytes, elements, size);
  scratch_file("in/b.npy", bytes.data, bytes.size);
  sq_text_free(&bytes);
}

Test(file_read, npy_files_of_any_type_and_order_lie_beside_the_graph) {
  const char *fields = DATA("{'npy': 'in/b.npy'}");
  const double wanted[] = {1, 2, 3, 4, 5, -6};
  write_npy("{'descr': '<f8', 'fortran_order': False, 'shape': (1, 2, 3), }", wanted, sizeof wanted);
  assert_holds(fields, wanted);
  write_npy("{'descr': '<f4', 'fortran_order': True, 'shape': (2, 3), }", (float[]){1, 4, 2, 5, 3, -6}, 24);
  assert_holds(fields, wanted);
  write_npy("{'descr': '>i2', 'fortran_order': False, 'shape': (6,), }", "\0\1\0\2\0\3\0\4\0\5\xff\xfa", 12);
  assert_holds(fields, wanted);

  squall_graph_file *file;
  const char *path = graph_json(fields);
  write_npy("{'descr': '<f8', 'fortran_order': False, 'shape': (3, 2), }", wanted, sizeof wanted);
  assert_fails(squall_graph_file_read(path, NULL, &file), SQUALL_BAD_FILE, "has the shape [3, 2], and b is [2, 3]");
  write_npy("{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }", wanted, sizeof wanted - 1);
  assert_fails(squall_graph_file_read(path, NULL, &file), SQUALL_BAD_FILE, "truncated");
  write_npy("{'descr': '<f8', 'fortran_order': False, 'shape': (4294967296, 4294967296", "", 0);
  assert_fails(squall_graph_file_read(path, NULL, &file), SQUALL_BAD_FILE, "shape is damaged");
  write_npy("{'descr': '<c8', 'fortran_order': False, 'shape': (2, 3), }", wanted, sizeof wanted);
  assert_fails(squall_graph_file_read(path, NULL, &file), SQUALL_UNSUPPORTED, "float32");
}

static uint64_t hash_of(const char *path) {
  squall_graph_file *file = read_graph(path, NULL);
  uint64_t hash;
  assert_ok(squall_graph_hash(squall_graph_file_graph(file), &hash));
  squall_graph_file_free(file);
  return hash;
}

static const char *saved_on_windows(const char *name, const char *path) {
  sq_text plain = {0}, saved = {0};
  assert_ok(sq_file_read(path, &plain));
  sq_text_format(&saved, "\xef\xbb\xbf");
  for (size_t i = 0; i < plain.size; i++)
    sq_text_format(&saved, "%s%c", plain.data[i] == '\n' ? "\r" : "", plain.data[i]);
  path = scratch_file(name, saved.data, saved.size);
  sq_text_free(&plain);
  sq_text_free(&saved);
  return path;
}

Test(file_read, a_bom_and_crlf_change_nothing) {
  saved_on_windows("saxpy.cl", SQ_SOURCE_DIR "/examples/graphs/saxpy.cl");
  const char *original = SQ_SOURCE_DIR "/examples/graphs/saxpy.json";
  cr_assert_eq(hash_of(saved_on_windows("saxpy.json", original)), hash_of(original));
}

Test(file_read, tasks_keep_their_order_except_that_a_sole_writer_goes_first) {
  squall_graph_file *file =
      read_graph(graph_json(GRAPH(SCRATCH STATE,
                                  ADD("old", "m", "x") "," KERNEL("update", "{'read': 't'}, {'write': 'm'}") "," ADD(
                                      "new", "m", "x") "," KERNEL("make", "{'write': 't'}"))),
                 NULL);
  static const char *const wanted[] = {"old", "make", "update", "new"};
  for (size_t i = 0; i < SQ_COUNT(wanted); i++)
    cr_assert_str_eq(squall_graph_file_graph(file)->tasks[i].name, wanted[i]);
  squall_graph_file_free(file);
}

// Returns the memory that the graph takes.
static size_t read_backward_chain(int count) {
  sq_text text = {0};
  sq_text_format(&text, "'buffers': [" X "], 'tasks': [");
  for (int i = count - 1; i > 0; i--) sq_text_format(&text, ADD("t%d", "t%d", "x") ",", i, i - 1);
  sq_text_format(&text, ADD("t0", "x", "x") "]");
  squall_graph_file *file = read_graph(graph_json(text.data), NULL);
  const squall_graph *graph = squall_graph_file_graph(file);
  cr_assert_eq(graph->task_count, (size_t)count);
  for (int i = 0; i < count; i++) cr_assert_eq(strtol(graph->tasks[i].name + 1, NULL, 10), i);
  const size_t bytes = graph->arena.total;
  squall_graph_file_free(file);
  sq_text_free(&text);
  return bytes;
}

Test(file_read, a_long_chain_reads_backwards_in_proportionate_memory) {
  cr_assert_lt(read_backward_chain(10000), 20 * read_backward_chain(1000));
}

static squall_status *check(const char *fields, const squall_graph_file_options *options, squall_expectations *found) {
  squall_graph_file *file = read_graph(graph_json(fields), options);
  squall_status *status = check_on("cpu", file, found);
  squall_graph_file_free(file);
  return status;
}

Test(file_read, a_wrong_result_fails_its_expectation) {
  squall_expectations found;
  assert_ok(check(EXPECT("'values': [2, 4, 6.1, 8], 'tolerance': {'relative': 0.02}"), NULL, &found));
  cr_assert(found.passed == 1 && found.skipped == 0);
  static const char *const cases[][2] = {
      {EXPECT("'values': [2, 4, 6.001, 9]"), "twice[0, 2] is 6, and the file expects 6.001; 2 of the 4"},
      {EXPECT("'values': [4, 7], 'first': 1, 'step': 2"), "twice[0, 3] is 8"},
      {EXPECT("'values': ['infinity'], 'first': 0"), "expects inf"},
      {EXPECT("'formula': '2 + column'"), "twice[0, 1] is 4, and the file expects 3"},
      {GRAPH(STATE, TWICE) ", 'expect': [{'buffer': 'twice', 'equals': 'm'}]", "twice[0, 0] is 2, and m has 0"},
      {BUFFER("'role': 'state', 'columns': 1, 'data': {'fill': 'nan'}") ", 'expect': [{'buffer': 'b', 'values': [0]}]",
       "nan"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++)
    assert_fails(check(cases[i][0], NULL, &found), SQUALL_DEVICE_ERROR, cases[i][1]);
}

Test(file_read, an_expectation_for_other_parameters_counts_as_skipped) {
  const char *fields = "'parameters': {'n': 1}, " EXPECT("'values': [0, 0, 0, 0], 'when': {'n': 1}");
  squall_expectations found;
  assert_fails(check(fields, NULL, &found), SQUALL_DEVICE_ERROR, "twice");
  assert_ok(check(fields, PARAMETERS("n=2"), &found));
  cr_assert(found.passed == 0 && found.skipped == 1);
}
