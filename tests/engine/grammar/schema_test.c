// JSON Schema: the texts that each keyword lets through, and what is refused. Here ' stands for ".
#include "tests/engine/grammar/fixture.h"

#include <stdio.h>

TestSuite(schema, .init = open_vocabulary, .fini = close_vocabulary);

static const char *quoted(const char *text) {
  char *copy = (char *)joined(text, "");
  for (char *c = copy; (c = strchr(c, '\''));) *c = '"';
  return copy;
}

static void check(const char *schema, const char *inside, const char *outside) {
  assert_language(quoted(schema), quoted(inside), quoted(outside));
}

Test(schema, any_value) {
  check("{'title': 'x', 'default': {'not': 1}, 'x-own': 1}",
        "null;true;-0.5e+10;'a\\n\\/\\u00e9\\ud83d\\ude00é';[];[ ];{'a': [1, {'b':null}],\n  '': 2\n}",
        ";01;1.;+1;'\n';'\\x';'\\ud83d';'\\ude00';[1,];{'a'};[  ];[\n\n];1 ; 1;[1 ,2]");
  cr_assert(matches(matcher_of("{}"), joined("[\n", nested(" ", 40, "]", ""))));
  cr_assert(!matches(matcher_of("{}"), joined("[\n", nested(" ", 41, "]", ""))));
}

Test(schema, types_and_values) {
  check("{'type': ['integer', 'null']}", "0;-12;null", "1.5;'1';true;-0");
  check("{'enum': ['a\\'', 0.1, null, {'k': [1, 2]}]}", "'a\\'';0.1;null;{'k': [1,2]}", "'a';1;{'k': [1]}");
  check("{'type': 'string', 'enum': ['ab', 'abc', 'b', 1], 'maxLength': 2, 'pattern': 'a'}", "'ab'", "'abc';'b';1");
  check("{'const': 2, 'enum': [1, 2.0]}", "2", "1");
}

Test(schema, objects) {
  check("{'properties': {'a': {'type': 'null'}, 'b': true, 'c': {}, 'd': false}, 'required': ['b']}",
        "{'b':1};{'a':null,'b':1};{'b': 1, 'c': 2}",
        "{};1;{'a':1,'b':1};{,'b':1};{'b':1,};{'b':1,'x':1};{'b':1,'d':1}");
  check("{'properties': {'a': {'type': 'null'}}, 'additionalProperties': {'type': 'integer'}}",
        "{};{'a':null,'ab':1,'':2};{'é':1}", "{'a':1};{'a':null,'a':1};{'\\u0061':1};{'b':null}");
  check("{'required': ['k'], 'maxProperties': 2}", "{'k':1};{'k':1,'x':2}", "{'x':2};{'k':1,'x':2,'y':3}");
  check("{'properties': {'a': {}, 'b': {}, 'c': {}}, 'minProperties': 2, 'maxProperties': 2}",
        "{'a':1,'c':1};{'b':1,'c':1}", "{'a':1};{'a':1,'b':1,'c':1}");
  check("{'patternProperties': {'^n': {'type': 'null'}}, 'properties': {'no': {}}, 'additionalProperties': false}",
        "{'no':null,'n2':null}", "{'no':1};{'n2':1};{'x':null}");
  check("{'propertyNames': {'enum': ['x', 'y']}, 'minProperties': 1}", "{'x':1,'y':2}", "{};{'z':1};{'x':1,'x':2}");
}

Test(schema, arrays) {
  check("{'items': {'type': 'integer'}, 'minItems': 2, 'maxItems': 3}", "[1,2];[ 1, 2, 3 ]",
        "[];[1];[1,2,3,4];[1,null]");
  check("{'prefixItems': [{'const': 1}, {'const': 2}], 'items': {'const': 3}, 'minItems': 1}", "[1];[1,2];[1,2,3,3]",
        "[];[2];[1,3]");
  check("{'items': [{'const': 1}], 'additionalItems': false}", "[];[1]", "[1,1]");
  check("{'prefixItems': [{}, {}], 'maxItems': 1}", "[1]", "[1,2]");
  check("{'items': {'enum': [1, 2, 1.0, 3]}, 'uniqueItems': true, 'minItems': 2}", "[1,3];[1,2,3]",
        "[1];[1,1];[1,1.0]");
  check("{'items': {'enum': [[{'a': 1}], [{'a': 1.0}], [{'b': 1}]]}, 'uniqueItems': true}", "[[{'a':1}],[{'b':1}]]",
        "[[{'a':1}],[{'a':1.0}]]");
}

Test(schema, strings) {
  check("{'minLength': 2, 'maxLength': 3}", "'é😀';'\\n\\ud83d\\ude00a'", "'é';'\\u00e9';'abcd'");
  check("{'pattern': 'b+c'}", "'bc';'abbcd'", "'ac'");
  check("{'pattern': '^a|[^\\\\d\\\\s]\\'$'}", "'ab';'1é\\''", "'ba';'1\\'';'٣\\'';' \\''");
  check("{'pattern': '^(?<n>ab|c){2,}?\\\\.\\\\p{Lu}$', 'maxLength': 5}", "'cc.A';'abc.É'", "'c.A';'abab.A';'cc.a'");
  check("{'pattern': '^(?!^[-+.]*$)[+-]?0*\\\\d*\\\\.?\\\\d*$'}", "'-1.5';'.5'", "'';'-';'+.';'1-'");
  check("{'pattern': '^(?=.*\\\\d)(?=.*[a-z]).{3,}$'}", "'a1_';'11a'", "'abc';'123';'a1'");
  check("{'pattern': '^[a-c]*$', 'minLength': 2, 'maxLength': 1000000}", "'ab'", "'a';'ad'");
}

Test(schema, formats) {
  check("{'format': 'date'}", "'2024-02-29';'2000-02-29';'0001-12-31'",
        "'2023-02-29';'1900-02-29';'2024-04-31';'0000-01-01'");
  check("{'format': 'date-time'}", "'2024-01-31T23:59:59.5+05:30'", "'2024-01-31T24:00:00Z';'2024-01-31T10:00:00'");
  check("{'format': 'duration'}", "'P1Y2M3DT4H';'PT5S';'P2W'", "'P';'PT';'P1S'");
  check("{'format': 'email'}", "'a.b+c@mail.example.org'", "'a@b';'a..b@c.de'");
  check("{'format': 'ipv4'}", "'0.10.199.255'", "'1.2.3.256';'01.2.3.4'");
  check("{'format': 'ipv6'}", "'::';'fe80::1';'1:2:3:4:5:6:7:8'", "'1::2::3';'1:2:3:4::5:6:7:8'");
  check("{'format': 'uri', 'minLength': 1, 'maxLength': 2083}", "'https://example.org:8080/a%20b?c=d#e'",
        "'example.org';'a://b.cd/ '");
  check("{'format': 'uri', 'maxLength': 12}", "'ftp://a.bc/d'", "'ftp://a.bc/de';'a.bc'");
  check("{'format': 'uuid4'}", "'123e4567-e89b-42d3-a456-426614174000'", "'123e4567-e89b-12d3-a456-426614174000'");
  check("{'type': 'integer', 'format': 'int8'}", "-128;127", "-129;128");
}

Test(schema, bounds_agree_with_arithmetic) {
  static const int hundredths[] = {-10000, -1005, -100, -7, 0, 50, 999, 1200};
  for (size_t low = 0; low < SQ_COUNT(hundredths); low++)
    for (size_t high = low + 1; high < SQ_COUNT(hundredths); high++) {
      const int least = hundredths[low], most = hundredths[high], open_low = high % 2, open_high = low % 2;
      char text[100];
      snprintf(text, sizeof text, "{\"%sinimum\": %g, \"%saximum\": %g}", open_low ? "exclusiveM" : "m", least / 100.0,
               open_high ? "exclusiveM" : "m", most / 100.0);
      sq_matcher *matcher = matcher_of(text);
      for (int value = -10100; value <= 1300; value += value < -1100 ? 50 : 1) {
        char number[16];
        snprintf(number, sizeof number, value % 3 ? "%g" : "%.3f", value / 100.0);
        if (matches(matcher, number) != (value >= least + open_low && value <= most - open_high))
          cr_assert_fail("%s: %s", text, number);
      }
    }
}

Test(schema, numbers) {
  check("{'type': 'integer', 'minimum': 0.5, 'maximum': 20, 'exclusiveMaximum': true}", "1;19", "0;20;1.5;01");
  check("{'exclusiveMinimum': 0, 'exclusiveMaximum': 1}", "0.999999999999999", "0.99999999999999999999;0.0;1e-1");
  check("{'minimum': 1e20}", "100000000000000000000", "99999999999999999999");
  check("{'exclusiveMinimum': 0, 'maximum': 1e-20}", "0.00000000000000000001", "0.00000000000000000002");
  check("{'type': 'integer', 'multipleOf': 7}", "0;-14;7007", "1;-15");
  check("{'multipleOf': 3000, 'maximum': 1e9}", "0;-6000;999999000", "300;4000;3.000");
  check("{'multipleOf': 0.25, 'minimum': 0}", "3;0.5;1.75", "0.1;1.755;-1");
}

Test(schema, references) {
  check("{'$defs': {'a/b c': {'properties': {'next': {'anyOf': [{'$ref': '#'}, {'type': 'null'}]}}, 'required': "
        "['next']}},"
        "'$ref': '#/$defs/a~1b%20c'}",
        "{'next':null};{'next':{'next':{'next':null}}}", "{'next':{}};null");
  check("{'definitions': {'n': {'type': 'integer'}, 'unused': {'not': {}}}, '$ref': '#/definitions/n', 'minimum': 3}",
        "3", "2;3.5");
}

Test(schema, combinations) {
  check("{'allOf': [{'properties': {'a': {'minimum': 1}}}, {'properties': {'a': {'maximum': 2}, 'b': {}}, 'required': "
        "['a']}]}",
        "{'a':2,'b':0}", "{};{'a':0};{'a':3}");
  check("{'allOf': [{'properties': {'a': {}}, 'additionalProperties': false}, {'properties': {'b': {}}}]}", "{'a':1}",
        "{'b':1}");
  check("{'properties': {'a': {}, 'b': {}}, 'anyOf': [{'required': ['a']}, {'required': ['b']}]}", "{'a':1};{'b':1}",
        "{}");
  check("{'oneOf': [{'type': 'string'}, {'type': 'number', 'exclusiveMaximum': 0}, {'type': 'integer', 'minimum': 0}]}",
        "'';-0.5;0", "0.5");
  check("{'oneOf': [{'$ref': '#/$defs/cat'}, {'type': 'object', 'properties': {'is': {'enum': ['dog']}, 'barks': {}}}],"
        "'$defs': {'cat': {'properties': {'is': {'const': 'cat'}}, 'required': ['is']}}}",
        "{'is':'cat'};{'is':'dog','barks':1}", "{'is':'cat','barks':1}");
}

Test(schema, a_discriminator_is_required) {
  check("{'type': 'object', 'discriminator': {'propertyName': 'is'},"
        "'oneOf': [{'properties': {'is': {'const': 1}}}, {'properties': {'is': {'const': 2}}}]}",
        "{'is':1};{'is':2}", "{}");
}

Test(schema, what_cannot_be_enforced_is_named_with_its_place) {
  static const char *const cases[][2] = {
      {"{'properties': {'a': {'items': {'not': {}}}}}", "'not' at #/properties/a/items"},
      {"{'$ref': '#/$defs/x', '$defs': {'x': {'anyOf': [{'if': {}}]}}}", "'if' at #/$defs/x/anyOf/0"},
      {"{'items': {'uniqueItems': true}}", "at #/items: 'uniqueItems'"},
      {"{'minProperties': 2}", "at #: 'minProperties'"},
      {"{'oneOf': [{'type': 'integer'}, {'type': 'number'}]}",
       "'oneOf' at #: a value might satisfy both branch 0 and branch 1"},
      {"{'oneOf': [{'type': 'object', 'properties': {'a': {'const': 1}}}, {'properties': {'a': {'const': 2}}}]}",
       "'oneOf'"},
      {"{'format': 'regex'}", "'format' at #: the format 'regex'"},
      {"{'pattern': '(a)\\\\1'}", "'pattern' at #: a backreference"},
      {"{'pattern': '(?<=a)b'}", "lookbehind"},
      {"{'pattern': '^(?=.*a.{40}$)(?=.*b.{30}$)'}", "too complex"},
      {"{'multipleOf': 123457}", "'multipleOf' at #"},
      {"{'$ref': 'other.json'}", "'$ref' at #: cannot follow"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++) assert_refused(quoted(cases[i][0]), SQUALL_UNSUPPORTED, cases[i][1]);
}

Test(schema, mistakes) {
  static const char *const cases[][2] = {
      {"{'type': 'str'}", "'type' at #: expected null, boolean"},
      {"{'items': {'max_length': 3}}", "'max_length' at #/items: this is no keyword: write 'maxLength'"},
      {"{'name': 'x', 'schema': {}}", "the schema that is inside it"},
      {"{'properties': {'a': 'string'}}", "#/properties/a is not a schema"},
      {"{'minItems': -1}", "a whole number"},
      {"{'required': true}", "an array of names"},
      {"{'pattern': '(a'}", "a ) is missing"},
      {"{'pattern': '[a'}", "a ] is missing"},
      {"{'$ref': '#/$defs/x'}", "there is nothing at #/$defs/x"},
      {"{'anyOf': [{'$ref': '#'}]}", "back to it"},
      {"{'type': 'integer', 'minimum': 1.2, 'maximum': 1.8}", "no value satisfies"},
      {"{'required': ['a'], 'properties': {'a': {'$ref': '#'}}}", "no value satisfies"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++)
    assert_refused(quoted(cases[i][0]), SQUALL_INVALID_ARGUMENT, cases[i][1]);
  assert_refused("{\n\"type\": }", SQUALL_BAD_FILE, "line 2");
}
