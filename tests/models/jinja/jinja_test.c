// The Jinja engine: against jinja2's stored outputs, and on its errors, its limits and the origins of bytes.
#include "models/jinja/jinja.h"
#include "tests/support/check.h"

#include <time.h>

static squall_status *render_span(sq_span source, json_t *variables, sq_jinja_output *output) {
  *output = (sq_jinja_output){0};
  sq_jinja *jinja;
  SQ_TRY(sq_jinja_compile(source, &jinja));
  squall_status *status = sq_jinja_render(jinja, &(sq_jinja_input){variables}, output);
  sq_jinja_free(jinja);
  return status;
}

// `variables` is JSON. The output may be NULL.
static squall_status *render(const char *source, const char *variables, sq_jinja_output *output) {
  json_t *json = json_loads(variables, 0, NULL);
  cr_assert(json);
  sq_jinja_output unwanted = {0};
  squall_status *status = render_span(sq_span_of(source), json, output ? output : &unwanted);
  sq_jinja_output_free(&unwanted);
  json_decref(json);
  return status;
}

// scripts/check_templates.py fills in the outputs.
static json_t *load_snippets(void) {
  json_t *stored = json_load_file(SQ_SOURCE_DIR "/tests/models/jinja/snippets.json", JSON_ALLOW_NUL, NULL);
  cr_assert(json_object_size(json_object_get(stored, "snippets")) > 0);
  return stored;
}

static void check_snippet(const json_t *snippet, json_t *variables) {
  const char *source = json_string_value(json_array_get(snippet, 0));
  const char *wanted = json_string_value(json_array_get(snippet, 1));
  sq_jinja_output output;
  squall_status *status = render_span(sq_span_of(source), variables, &output);
  const char *got = status ? squall_status_message(status) : output.text;
  if (wanted)
    cr_expect(!status && strcmp(got, wanted) == 0, "%s\nwanted: %s\ngot:    %s", source, wanted, got);
  else
    cr_expect(status && strncmp(got, "line 1: ", 8) == 0, "%s\nshould fail, got: %s", source, got);
  squall_status_free(status);
  sq_jinja_output_free(&output);
}

// Whatever is left when a template is cut short either renders or gives a line.
static void check_prefixes(const json_t *snippet, json_t *variables) {
  const char *source = json_string_value(json_array_get(snippet, 0));
  for (size_t size = 0; source[size]; size++) {
    sq_jinja_output output;
    squall_status *status = render_span((sq_span){source, size}, variables, &output);
    if (status && strncmp(squall_status_message(status), "line ", 5) != 0)
      cr_assert_fail("%.*s: %s", (int)size, source, squall_status_message(status));
    squall_status_free(status);
    sq_jinja_output_free(&output);
  }
}

static void for_each_snippet(void (*check)(const json_t *snippet, json_t *variables)) {
  json_t *stored = load_snippets(), *group;
  const char *name;
  json_object_foreach(json_object_get(stored, "snippets"), name, group) {
    for (size_t i = 0; i < json_array_size(group); i++)
      check(json_array_get(group, i), json_object_get(stored, "variables"));
  }
  json_decref(stored);
}

Test(jinja, snippets_render_as_in_jinja2) { for_each_snippet(check_snippet); }

Test(jinja, truncated_templates_fail_cleanly) { for_each_snippet(check_prefixes); }

Test(jinja, errors_give_the_line_and_the_cause) {
  static const struct {
    const char *source;
    squall_code code;
    const char *words;
  } cases[] = {
      {"a\r\n{# \n #}{{ 1 + }}", SQUALL_BAD_FILE, "line 3: expected an expression, found '}}'"},
      {"\n{% for a in b %}\n\n", SQUALL_BAD_FILE, "line 2: this block has no 'endfor'"},
      {"{% if a %}\n{% endfor %}", SQUALL_BAD_FILE, "line 2: expected 'endif', found 'endfor'"},
      {"\n{% endif %}", SQUALL_BAD_FILE, "line 2: 'endif' belongs to no block"},
      {"\n{{ 'a\n\n", SQUALL_BAD_FILE, "line 2: a string is never closed"},
      {"\n{{ a|nope }}", SQUALL_BAD_FILE, "line 2: there is no filter named 'nope'"},
      {"a\nb\xff", SQUALL_BAD_FILE, "line 2: the text is not valid UTF-8"},
      {"\xff\xfe{", SQUALL_BAD_FILE, "UTF-16"},
      {"{{ 'a\nb' +\n a.b }}", SQUALL_INVALID_ARGUMENT, "line 3: 'a' is undefined"},
      {"{% macro m() %}\n{{ raise_exception('No ' ~ 1) }}{% endmacro %}\n{{ m() }}", SQUALL_INVALID_ARGUMENT,
       "line 2: No 1"},
      {"{{ [].append(1) }}", SQUALL_INVALID_ARGUMENT, "line 1: 'append' changes its object"},
      {"\n{% include 'a' %}", SQUALL_UNSUPPORTED, "line 2: the tag 'include'"},
      {"\n{{ 'a'|wordwrap }}", SQUALL_UNSUPPORTED, "line 2: 'wordwrap' is not supported"},
      {"{{ [1]|select }}", SQUALL_UNSUPPORTED, "line 1: printing a generator"},
      {"{{ 2 ** 64 }}", SQUALL_UNSUPPORTED, "line 1: integers beyond 64 bits"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++)
    assert_fails(render(cases[i].source, "{}", NULL), cases[i].code, cases[i].words);
}

Test(jinja, a_byte_order_mark_is_dropped) {
  sq_jinja_output output;
  assert_ok(render("\xef\xbb\xbf  {% if 1 %}a{% endif %}", "{}", &output));
  cr_assert_str_eq(output.text, "a");
  sq_jinja_output_free(&output);
}

Test(jinja, strftime_now_gives_the_local_date) {
  char before[32], after[32];
  sq_jinja_output output;
  strftime(before, sizeof before, "%d %b %Y", localtime(&(time_t){time(NULL)}));
  assert_ok(render("{{ strftime_now('%d %b %Y') }}", "{}", &output));
  strftime(after, sizeof after, "%d %b %Y", localtime(&(time_t){time(NULL)}));
  cr_assert(strcmp(output.text, before) == 0 || strcmp(output.text, after) == 0, "%s", output.text);
  sq_jinja_output_free(&output);
}

Test(jinja, runaway_templates_are_stopped) {
  static const char *const cases[][2] = {
      {"{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}", "too many steps"},
      {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "deeper than"},
      {"{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}", "deeper than"},
      {"{% set n = namespace() %}{% set n.n = n %}{{ n }}", "deeper than"},
      {"{{ 'ab' * 9223372036854775807 }}", "a text grows beyond"},
      {"{% set s = 'a' * 99999 %}{% for a in range(99999) %}{{ s }}{% endfor %}", "a text grows beyond"},
      {"{{ [1] * 9223372036854775807 }}", "memory"},
      // Sixty doublings share their halves, and take no memory until something walks them.
      {"{% set n = namespace(a=1) %}{% for i in range(60) %}{% set n.a = [n.a, n.a] %}{% endfor %}{{ n.a == n.a }}",
       "too many steps"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++)
    assert_fails(render(cases[i][0], "{}", NULL), SQUALL_UNSUPPORTED, cases[i][1]);
}

Test(jinja, deep_syntax_is_refused) {
  // The second and fourth pieces are repeated.
  static const char *const cases[][5] = {
      {"{{", "(", "1", ")", "}}"},
      {"{{", " -", "1", "", "}}"},
      {"{{", " not", " 1", "", "}}"},
      {"{{", "", "1", " + 1", "}}"},
      {"{{", "", "a", ".b", "}}"},
      {"{{", " 1 if 1 else", " 1", "", "}}"},
      {"{% set ", "(", "a", ")", "= 1 %}"},
      {"", "{% for a in b %}", "", "{% endfor %}", ""},
      {"{% if 0 %}", "{% elif 0 %}", "", "", "{% endif %}"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    sq_text source = {0};
    for (size_t piece = 0; piece < 5; piece++)
      for (int times = piece % 2 ? 5000 : 1; times > 0; times--) sq_text_format(&source, "%s", cases[i][piece]);
    assert_fails(render(source.data, "{}", NULL), SQUALL_UNSUPPORTED, "deeper than");
    sq_text_free(&source);
  }
}

Test(jinja, gathering_a_long_prompt_in_a_namespace_fits_the_limits) {
  sq_jinja_output output;
  assert_ok(render("{% set n = namespace(text='') %}{% set turn = 'a' * 199 %}{% for i in range(10000) %}"
                   "{% set n.text = n.text + turn ~ '.' %}{% endfor %}{{ n.text }}",
                   "{}", &output));
  cr_assert_eq(output.size, 2000000);
  sq_jinja_output_free(&output);
}

Test(jinja, bytes_remember_that_they_came_from_the_input) {
  // The source, its output, and a caret under each foreign byte.
  static const char *const cases[][3] = {
      {"<{{ s }}>", "< a,b>", ".^^^^."},
      {"{{ ('<' + s ~ '>')[::-1] }}", ">b,a <", ".^^^^."},
      {"{{ (s ~ 'x ')|trim|upper }}", "A,BX", "^^^."},
      {"{{ s.split(',')|join('-') }}{{ s|replace(',', '+') }}", " a-b a+b", "^^.^^^.^"},
      {"{{ d|tojson }}", "{\"k\": \"\\n<\"}", "..^....^^^.."},
      {"{{ d }}{{ d.k[1]|e }}", "{'k': '\\n<'}&lt;", "..^....^^^..^^^^"},
      {"{{ '%s!' % s }}{{ '{}!'.format(s) }}{{ strftime_now(s) }}", " a,b! a,b! a,b", "^^^^.^^^^.^^^^"},
      {"{% macro m(a) %}({{ a }}){% endmacro %}{% set t %}{{ m(s[1]) }}{% endset %}{{ t * 2 }}", "(a)(a)", ".^..^."},
      {"{% for c in s|title %}{{ c }}.{% endfor %}{{ d.k|indent(1) }}", " .A.,.b.\n <", "^.^.^.^...^"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    sq_jinja_output output;
    assert_ok(render(cases[i][0], "{\"s\": \" a,b\", \"d\": {\"k\": \"\\n<\"}}", &output));
    cr_assert_str_eq(output.text, cases[i][1], "%s gives %s", cases[i][0], output.text);
    for (size_t at = 0; at < output.size; at++) output.text[at] = output.foreign[at] ? '^' : '.';
    cr_assert_str_eq(output.text, cases[i][2], "%s gives %s", cases[i][0], output.text);
    sq_jinja_output_free(&output);
  }
}
