// The arithmetic of graph files.
#include "taskgraph/file/expression.h"
#include "tests/support/check.h"

static const sq_variables none;

Test(file_expression, integers_divide_as_in_python) {
  static const struct {
    const char *text;
    int64_t value;
  } cases[] = {{"1 + 2 * 3", 7},
               {"(1 + 2) * 3", 9},
               {"10 - 3 - 2", 5},
               {"100 / 7 / 2", 7},
               {"-7 / 2", -4},
               {"7 / -2", -4},
               {"-7 % 3", 2},
               {"7 % -3", -2},
               {"ceil_div(7, 2)", 4},
               {"ceil_div(8, 2)", 4},
               {"ceil_div(-7, 2)", -3},
               {"round_up(17, 16)", 32},
               {"round_up(16, 16)", 16},
               {"min(3, max(1, 2))", 2},
               {"pow(2, 10) / 3", 341},
               {"pow(3, 39)", 4052555153018976267},
               {"pow(-1, 9223372036854775807)", -1},
               {"pow(0, 0)", 1},
               {" - -3 ", 3},
               {"9007199254740993 + 0", 9007199254740993}};
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    sq_number number;
    assert_ok(sq_evaluate(cases[i].text, &none, false, &number));
    cr_assert(!number.is_real && number.integer == cases[i].value, "%s is %g", cases[i].text, number.real);
  }
}

Test(file_expression, reals_do_not_round) {
  sq_number number;
  assert_ok(sq_evaluate("1 / 4", &none, true, &number));
  cr_assert_eq(number.real, 0.25);
  assert_ok(sq_evaluate("pow(2, -1) + sqrt(9) + 25e-2", &none, false, &number));
  cr_assert_eq(number.real, 3.75);
}

Test(file_expression, faults_are_named) {
  static const char *const cases[][2] = {
      {"1 / 0", "division by zero"},
      {"1 % (2 - 2)", "division by zero"},
      {"round_up(1.5, 0)", "division by zero"},
      {"4294967296 * 4294967296", "overflow"},
      {"pow(2, 63)", "overflow"},
      {"(-9223372036854775807 - 1) / -1", "overflow"},
      {"-(-9223372036854775807 - 1)", "overflow"},
      {"round_up(9223372036854775807, 2)", "overflow"},
      {"99999999999999999999", "overflow"},
      {"1e308 * 10", "overflow"},
      {"sqrt(-1)", "not a number"},
      {"n + 1", "no parameter n"},
      {"log(2)", "no function log"},
      {"min(1)", "expected \",\""},
      {"(1", "expected \")\" at the end"},
      {"", "expected a number"},
      {"1,5", "expected an operator"},
      {"4k", "4k is no number"},
      {"((((((((((((((((((((((((((((((((((((((((1", "nested"},
      {"----------------------------------------1", "nested"},
  };
  sq_number number;
  for (size_t i = 0; i < SQ_COUNT(cases); i++)
    assert_fails(sq_evaluate(cases[i][0], &none, false, &number), SQUALL_BAD_FILE, cases[i][1]);
}

Test(file_expression, build_options_get_numbers_as_c_spells_them) {
  sq_text text = {0};
  assert_ok(sq_substitute("-DA=${7 / 2} -DB=${1.0 * 2}f -DC=${1 / 1e7}f $5", &none, &text));
  cr_assert_str_eq(text.data, "-DA=3 -DB=2.0f -DC=1e-07f $5");
  assert_fails(sq_substitute("${1", &none, &text), SQUALL_BAD_FILE, "no closing brace");
  sq_text_free(&text);
}
