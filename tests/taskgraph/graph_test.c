// Checks that name the task, fusion, and lifetimes.
#include "base/numbers.h"
#include "base/text.h"
#include "taskgraph/fuse.h"
#include "taskgraph/lifetimes.h"
#include "taskgraph/narrow.h"
#include "tests/support/trial.h"

static trial t;
static squall_value *x;

static void begin(void) {
  t = trial_begin();
  x = trial_floats(&t, "x", 64, 1, NULL);
  squall_graph_enter(t.g, "blk.3");
}

static void end(void) {
  squall_graph_free(t.g);
  sq_arena_free(&t.arena);
}

// The expression must fail, and a later task must neither succeed nor replace the message.
#define assert_refused(expression, words)                                                                              \
  do {                                                                                                                 \
    begin();                                                                                                           \
    cr_assert_null(expression);                                                                                        \
    cr_assert_null(squall_add(t.g, "later", x, x));                                                                    \
    assert_fails(squall_graph_check(t.g), SQUALL_INVALID_ARGUMENT, words);                                             \
    end();                                                                                                             \
  } while (0)

static squall_value *matrix(const char *name, squall_type type, int64_t rows) {
  return trial_matrix(&t, name, type, rows, 64);
}
static squall_value *rms(const char *name, squall_value *value, int64_t group) {
  return squall_norm(t.g, name, value, SQUALL_NORM(.weight = trial_vector(&t, "gain", 64, 1), .group = group));
}

Test(graph, a_fault_names_its_task) {
  int32_t *data;
  assert_refused(squall_matmul(t.g, "qkv", x, trial_matrix(&t, "w", SQUALL_F32, 8, 63)),
                 "task blk.3.qkv: blk.3.w has 63 columns and must have 64");
  assert_refused(squall_matmul(t.g, "qkv", x, x), "task blk.3.qkv: x must be a weight");
  assert_refused(squall_add(t.g, "sum", x, trial_integers(&t, "i", 64, &data)),
                 "task blk.3.sum: its second operand, blk.3.i, is I32");
  assert_refused(squall_add(t.g, "sum", x, matrix("w", SQUALL_F32, TRIAL_ROWS)),
                 "task blk.3.sum: blk.3.w and x must have the same rows");
  assert_refused(squall_add(t.g, "sum", x, NULL), "task blk.3.sum: its second operand is missing");
  assert_refused(squall_argmax(t.g, "best", squall_scratch(t.g, "s", x, SQUALL_F32, 1)),
                 "task blk.3.best: it reads blk.3.s, which no earlier");
  assert_refused(squall_add(t.g, "sum", x, squall_add(t.g, "sum", x, x)), "blk.3.sum: the name is used twice");
  assert_refused(rms("norm", x, 7), "task blk.3.norm: the 64 columns of x are not whole groups of 7");
  assert_refused(squall_route(t.g, "route", x, SQUALL_ROUTE(.count = 2, .groups = 5)),
                 "64 experts cannot form 5 equal groups");
  assert_refused(squall_route(t.g, "route", x, SQUALL_ROUTE(.count = 9, .groups = 8, .kept_groups = 1)),
                 "it cannot choose 9 of 8 experts");
  assert_refused(
      squall_matmul_experts(t.g, "experts", x,
                            SQUALL_EXPERTS(.routes = squall_slice(t.g, x, 0, 3), .weight = matrix("w", SQUALL_F32, 8))),
      "are not whole pairs");
  assert_refused(squall_buffer(t.g, "w", SQUALL_BUFFER(.role = SQUALL_WEIGHT, .rows = 7, .columns = 1, .matrices = 2)),
                 "7 rows cannot be a stack of 2");
  assert_refused(squall_mix(t.g, "mix", x, x, 0), "are not whole sets of parts of 0");
  assert_refused(squall_soft_cap(t.g, "cap", x, 0), "its limit is 0");
  assert_refused(squall_slice(t.g, x, 60, 5), "x: 5 columns from 60");
  assert_refused(squall_attention(t.g, "attention", x, x, x, SQUALL_ATTENTION(.cache = x)),
                 "task blk.3.attention: x is not a cache");
  assert_refused(
      squall_kernel(t.g, "mine", SQUALL_KERNEL(.source = "", .global_size = {1}, SQUALL_ARGUMENTS(SQUALL_WRITE(x)))),
      "task blk.3.mine: argument 0: it writes x, which is an input");
}

Test(graph, the_choices_of_all_rows_must_be_countable) {
  squall_graph *g;
  assert_ok(squall_graph_create(&g));
  squall_value *rows = squall_buffer(g, "x", SQUALL_BUFFER(.role = SQUALL_INPUT, .rows = 1 << 22, .columns = 512));
  squall_matmul_heads(
      g, "heads", rows,
      squall_buffer(g, "w", SQUALL_BUFFER(.role = SQUALL_WEIGHT, .rows = 512, .columns = 1, .matrices = 512)));
  assert_fails(squall_graph_check(g), SQUALL_INVALID_ARGUMENT, "task heads: 4194304 rows of 512 products each");
  squall_graph_free(g);
}

static bool has_one_kind_of_weights(const sq_step *step, const void *user) {
  (void)user;
  return sq_quantized_weights(step->main) % (step->main->input_count - 1) == 0;
}

static void assert_steps(const char *expected) {
  assert_ok(squall_graph_check(t.g));
  sq_step steps[16];
  sq_text text = {0};
  for (size_t i = 0, count = sq_fuse(t.g, has_one_kind_of_weights, NULL, steps); i < count; i++)
    for (size_t j = 0; j < steps[i].count; j++)
      sq_text_format(&text, "%s%s", j ? "+" : i ? " " : "", steps[i].tasks[j].name + strlen("blk.3."));
  cr_assert_str_eq(text.data, expected);
  sq_text_free(&text);
  end();
}

Test(fusion, joins_a_matmul_with_its_neighbours) {
  begin();
  squall_value *h = rms("norm", x, 0);
  h = squall_matmul_stacked(t.g, "both", h,
                            (squall_value *[]){matrix("a", SQUALL_Q4_0, 64), matrix("b", SQUALL_Q8_0, 64)}, 2);
  h = squall_add(t.g, "bias", h, trial_vector(&t, "biases", 128, 0));
  h = squall_glu(t.g, "glu", squall_slice(t.g, h, 0, 64), squall_slice(t.g, h, 64, 64), SQUALL_SILU);
  squall_add(t.g, "residual", x, h);
  assert_steps("norm+both+bias+glu+residual");
}

Test(fusion, keeps_a_result_that_something_else_needs) {
  begin();
  squall_value *h = rms("norm", x, 0), *product = squall_matmul(t.g, "product", h, matrix("w", SQUALL_F32, 64));
  squall_add(t.g, "residual", h, squall_output(t.g, product));
  sq_step steps[3];
  sq_fuse(t.g, has_one_kind_of_weights, NULL, steps);
  cr_assert(sq_step_keeps(&steps[0], steps[0].norm));
  assert_steps("norm+product residual");
}

// One group writes such a result while the others are running.
Test(fusion, never_reads_a_result_that_the_same_step_keeps) {
  begin();
  squall_value *h = rms("norm", x, 0);
  squall_add(t.g, "residual", h, squall_matmul(t.g, "product", h, matrix("w", SQUALL_F32, 64)));
  assert_steps("norm product+residual");

  begin();
  squall_value *row = trial_vector(&t, "row", 64, 0),
               *routes = squall_route(t.g, "route", row, SQUALL_ROUTE(.count = 1));
  squall_matmul_experts(t.g, "experts", row,
                        SQUALL_EXPERTS(.routes = routes, .weight = matrix("w", SQUALL_F32, 2), .bias = routes));
  assert_steps("route experts");
}

Test(fusion, leaves_what_a_kernel_cannot_do) {
  begin();
  squall_value *h = rms("norm", x, 32);
  h = squall_matmul_stacked(t.g, "both", h,
                            (squall_value *[]){matrix("a", SQUALL_F32, 64), matrix("b", SQUALL_F32, 64)}, 2);
  h = squall_glu(t.g, "swapped", squall_slice(t.g, h, 64, 64), squall_slice(t.g, h, 0, 64), SQUALL_SILU);
  h = squall_matmul_stacked(t.g, "mixed", h,
                            (squall_value *[]){matrix("c", SQUALL_F32, 32), matrix("d", SQUALL_Q8_0, 32)}, 2);
  squall_add(t.g, "residual", x, h);
  assert_steps("norm both swapped mixed residual");
}

// A residual block, of whose rows a few are gathered. With `kept`, the block's inner result is an output.
static void add_block_and_gather(bool kept) {
  begin();
  squall_value *indices = squall_buffer(t.g, "indices",
                                        SQUALL_BUFFER(.role = SQUALL_INPUT, .type = SQUALL_I32, .columns = 1,
                                                      .extent = squall_graph_extent(t.g, "few", 3)));
  squall_value *start = squall_add(t.g, "start", x, trial_floats(&t, "other", 64, 1, NULL));
  squall_value *inner = squall_scale(t.g, "inner", start, 2);
  squall_value *sum = squall_add(t.g, "sum", start, kept ? squall_output(t.g, inner) : inner);
  squall_output(t.g, squall_scale(t.g, "last", squall_gather(t.g, "rows", sum, indices), 3));
  sq_gather_early(t.g, indices);
}

Test(narrowing, moves_a_gather_to_the_last_point_with_one_input) {
  add_block_and_gather(false);
  cr_assert_eq(squall_graph_find(t.g, "blk.3.sum")->buffer->rows, 3);
  assert_steps("start start_rows inner sum last");
}

Test(narrowing, keeps_every_row_that_something_else_needs) {
  add_block_and_gather(true);
  assert_steps("start inner sum rows last");
}

Test(lifetimes, share_a_slot_only_when_they_do_not_overlap) {
  enum { COUNT = 500 };
  sq_lifetime lifetimes[COUNT];
  size_t slot_bytes[COUNT], slots, most_alive = 0;
  uint64_t random = 3;
  for (size_t i = 0; i < COUNT; i++)
    lifetimes[i] = (sq_lifetime){i / 2, i / 2 + sq_random_bits(&random) % 6, 1 + sq_random_bits(&random) % 1000};
  assert_ok(sq_share_slots(lifetimes, COUNT, slot_bytes, &slots));
  for (size_t i = 0; i < COUNT; i++) {
    size_t alive = 1;
    cr_assert(lifetimes[i].slot < slots && slot_bytes[lifetimes[i].slot] >= lifetimes[i].bytes);
    for (size_t j = 0; j < i; j++) {
      if (lifetimes[j].last < lifetimes[i].first) continue;
      cr_assert_neq(lifetimes[i].slot, lifetimes[j].slot);
      alive++;
    }
    most_alive = alive > most_alive ? alive : most_alive;
  }
  cr_assert_eq(slots, most_alive);
}
