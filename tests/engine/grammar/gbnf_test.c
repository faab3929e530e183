// GBNF: the texts that each construct matches, and what is refused.
#include "base/utf8.h"
#include "tests/engine/grammar/fixture.h"

TestSuite(gbnf, .init = open_vocabulary, .fini = close_vocabulary);

Test(gbnf, sequences_alternatives_and_groups) {
  assert_language("root ::= \"a\" (\"b\" | \"c\" \"d\" |) last-1\nlast-1 ::= \"!\"", "ab!;acd!;a!",
                  ";a;ac!;ab!!;abcd!");
  assert_language("root ::= \"\"", "", "a");
}

Test(gbnf, repetitions) {
  assert_language("root ::= \"ab\"* \"c\"+ \"d\"?", "c;ababccd", ";ab;abbc;cdd");
  assert_language("root ::= \"a\"{2} \"b\"{2,} \"c\"{ 1 , 3 } \"d\"{0}", "aabbc;aabbbbccc",
                  "abbc;aaabbc;aabc;aabb;aabbcccc;aabbcd");
  assert_language("root ::= (\"a\" | \"aa\"){4}", "aaaa;aaaaaaaa", "aaa;aaaaaaaaa");
  assert_language("root ::= \"a\"{2}{2,3}", "aaaa;aaaaaa", "aa;aaaaa;aaaaaaaa");
  assert_language("root ::= (\"a\"?){2,3} (\"b\"*)* \"c\"", "c;aaabbc", "aaaac");
  assert_language("root ::= (\"a\" | \"aaa\"){3}", "aaa;aaaaa;aaaaaaaaa", "aa;aaaa;aaaaaa");
  assert_language("root ::= (\"a\" | \"aaa\"){2,3}", "aa;aaaa;aaaaaaa;aaaaaaaaa", "a;aaaaaaaa");
}

Test(gbnf, characters) {
  assert_language("root ::= [a-cx-] [^a-z\\n] .", "a1é;-😀\n", "d1a;aaa;a\na;a1");
  assert_language("root ::= \"\\x41\\u00e9\\U0001F600\\t\\\"\\\\\" [\\]\\[ぁ-ゟ]", "Aé😀\t\"\\];Aé😀\t\"\\の",
                  "Aé😀\t\"\\ア");
  assert_language("root ::= .*", ";\xf4\x8f\xbf\xbf", "\x80;\xc3;\xc0\x80;\xe0\x80\x80;\xed\xa0\x80;\xf4\x90\x80\x80");
}

Test(gbnf, a_range_holds_exactly_its_characters) {
  sq_matcher *matcher = matcher_of("root ::= [\\x7e-\\u0841\\u1fc1-\\U00011040]");
  sq_text text = {0};
  for (int32_t c = 1; c < 0x12000; c++, text.size = 0) {
    sq_utf8_append(&text, c);
    const bool inside = (c >= 0x7e && c <= 0x841) || (c >= 0x1fc1 && c <= 0x11040 && c >> 11 != 0xd800 >> 11);
    if (matches(matcher, text.data) != inside) cr_assert_fail("U+%04X", c);
  }
  sq_text_free(&text);
}

Test(gbnf, layout) {
  assert_language(
      "\xef\xbb\xbf# list\r\nroot ::= ( # one\r\n \"a\"\r\n \"#\" ) |\r\n b\r\n  | \"c\"\r\n\r\nb ::=\r\n \"b\" # end",
      "a#;b;c", "a;");
}

Test(gbnf, recursion) {
  assert_language("root ::= \"(\" root \")\" root |", ";();(()())()", "(;());)(");
  assert_language("root ::= root \"+\" term | term\nterm ::= term \"*\" [0-9] | [0-9]", "1;1+2*3*4+5", "1+;+1;12");
  assert_language("root ::= \"a\" | \"b\" endless\nendless ::= \"c\" endless", "a", "b;bc");
  cr_assert(!sq_matcher_allows(matcher_of("root ::= \"a\" | \"b\" x\nx ::= \"c\" x"), 'b'),
            "a dead end is not entered");
  cr_assert(matches(matcher_of("root ::= \"(\" root? \")\""), nested("(", 5000, "", ")")));
}

Test(gbnf, huge_repetitions_are_counted) {
  sq_matcher *matcher = matcher_of("root ::= (\"a\"{1000000000}){0,1000000000} \"b\"{3000}");
  cr_assert(matches(matcher, nested("b", 3000, "", "")));
  cr_assert(!matches(matcher, nested("b", 2999, "", "")));
  cr_assert(!matches(matcher, nested("b", 3001, "", "")));
}

// A parser with a list of stacks would need 2 to the power of the length for each.
Test(gbnf, ambiguity) {
  static const char *const grammars[] = {"root ::= (((\"a\"+)+)+)+", "root ::= \"a\" root root |",
                                         "root ::= \"a\" root \"b\"? | \"a\" root \"c\"? |",
                                         "root ::= ([a-z]+ \" \"?){1,100000}", "root ::= root root | \"a\""};
  for (size_t i = 0; i < SQ_COUNT(grammars); i++) cr_assert(matches(matcher_of(grammars[i]), nested("a", 100, "", "")));
  sq_matcher *matcher = matcher_of(grammars[2]);
  cr_assert(matches(matcher, nested("aa", 40, "", "bc")));
  cr_assert(!matches(matcher, nested("aa", 40, "b", "bc")));
  cr_assert(matches(matcher_of(joined("root ::= ", nested("\"a\"? ", 300, "", ""))), nested("a", 300, "", "")));
}

Test(gbnf, errors_give_the_line) {
  static const char *const cases[][2] = {
      {"", "no rule named 'root'"},
      {"root ::= a\n\na ::= b", "line 3: the rule 'b' is not defined"},
      {"root ::= \"a\"\r\nroot ::= \"b\"", "line 2: the rule 'root' is already defined in line 1"},
      {"\nroot = \"a\"", "line 2: expected ::=, not '='"},
      {"root ::= \"a\nb ::= c\n", "line 1: the closing \" is missing"},
      {"root ::= \"a\"\n \"b\"", "line 2: expected the name of a new rule"},
      {"root ::= [a", "the closing ] is missing"},
      {"root ::= (\"a\"\n\n", "the ) for the ( of line 1"},
      {"root ::= \"a\")", "not ')'"},
      {"root ::= * \"a\"", "not '*'"},
      {"root ::= “a”", "not U+201C"},
      {"root ::= [\\d]", "an escape"},
      {"root ::= \"\\u12\"", "\\u needs 4"},
      {"root ::= \"\\ud800\"", "surrogate"},
      {"root ::= [\\UFFFFFFFF]", "U+10FFFF"},
      {"root ::= [z-a]", "backwards"},
      {"root ::= \"a\"{3,2}", "backwards"},
      {"root ::= \"a\"{99999999999999999999}", "at most"},
      {"root ::= \"a\" root", "no text matches"},
      {"root ::= \"\xe9\"", "invalid UTF-8 at byte 10"},
      {"\xff\xfer", "UTF-16"},
      {"root ::= <think", "expected >"},
      {"\nroot ::= <nothing>", "line 2 of the grammar: <nothing> is not one token"},
      {"root ::= <[268]>", "there is no token 268"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++) assert_refused(cases[i][0], SQUALL_INVALID_ARGUMENT, cases[i][1]);
  assert_refused(joined("root ::= ", nested("(", 100000, "\"a\"", ")")), SQUALL_INVALID_ARGUMENT, "nest more than 256");
  assert_refused("root ::= a\na ::= \"x\"? b | \"y\"\nb ::= a \"z\"", SQUALL_UNSUPPORTED,
                 "line 2: the rule 'a' can reach itself");
}

Test(gbnf, other_grammars_stand_as_rules) {
  const char *schema = "{\"type\": \"array\", \"items\": {\"enum\": [1, 2]}, \"maxItems\": 2}";
  const char *tail = "root ::= (<[33]> root)?", *text = "root ::= <[60]> list (\";\" list)* tail";
  squall_grammar *parts[2], *whole;
  assert_ok(squall_grammar_from_schema(schema, strlen(schema), &parts[0]));
  assert_ok(squall_grammar_from_gbnf(tail, strlen(tail), &parts[1]));
  const squall_grammar *given[] = {parts[0], parts[1]};
  assert_fails(squall_grammar_compose(text, strlen(text), (const char *[]){"list", "root"}, given, 2, &whole),
               SQUALL_INVALID_ARGUMENT, "'root' is defined twice");
  assert_ok(squall_grammar_compose(text, strlen(text), (const char *[]){"list", "tail"}, given, 2, &whole));
  squall_grammar_free(parts[0]);
  squall_grammar_free(parts[1]);

  sq_matcher *matcher = matcher_for(whole);
  cr_assert(matches(matcher, "<[1,2];[]") && matches(matcher, "<[2]!!"));
  cr_assert(!matches(matcher, "<[3]") && !matches(matcher, "<[1,1,1]") && !matches(matcher, "<[]<"));
}
