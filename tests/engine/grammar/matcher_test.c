// Tokens against a grammar: masks, parts of characters, end tokens and token literals.
#include "base/numbers.h"
#include "tests/engine/grammar/fixture.h"

#include <math.h>

TestSuite(matcher, .init = open_vocabulary, .fini = close_vocabulary);

enum { LOGITS = GRAMMAR_VOCABULARY + 70 }; // models pad their vocabularies

// Lists the tokens that the mask leaves, each of which must pass the single test too, and no others.
static size_t list_allowed(sq_matcher *matcher, squall_token allowed[LOGITS]) {
  float logits[LOGITS] = {0};
  assert_ok(sq_matcher_mask(matcher, logits, LOGITS));
  size_t count = 0;
  for (squall_token token = 0; token < LOGITS; token++) {
    if (logits[token] != (sq_matcher_allows(matcher, token) ? 0 : -INFINITY)) cr_assert_fail("token %d", token);
    if (logits[token] == 0) allowed[count++] = token;
  }
  return count;
}

#define assert_allowed(matcher, ...)                                                                                   \
  do {                                                                                                                 \
    squall_token found[LOGITS], wanted[] = {__VA_ARGS__};                                                              \
    cr_assert_eq(list_allowed(matcher, found), SQ_COUNT(wanted));                                                      \
    cr_assert_arr_eq(found, wanted, sizeof wanted);                                                                    \
  } while (0)

Test(matcher, tokens_span_symbols_and_end_only_when_complete) {
  sq_matcher *matcher = matcher_of("root ::= \"a\" \"b\" \"d\"?");
  assert_ok(sq_matcher_accept(matcher, SPACE));
  assert_allowed(matcher, 'a', AB);
  assert_fails(sq_matcher_accept(matcher, ABC), SQUALL_INVALID_ARGUMENT, "does not allow token");
  assert_ok(sq_matcher_accept(matcher, AB));
  assert_allowed(matcher, 'd', END_TOKEN);
  assert_ok(sq_matcher_accept(matcher, END_TOKEN));
  assert_allowed(matcher, END_TOKEN);
}

Test(matcher, tokens_hold_parts_of_characters) {
  sq_matcher *matcher = matcher_of("root ::= [é-ê]+");
  sq_matcher_reset(matcher, true);
  assert_allowed(matcher, 0xc3, E_ACUTE);
  assert_ok(sq_matcher_accept(matcher, E_ACUTE));
  assert_ok(sq_matcher_accept(matcher, 0xc3));
  assert_allowed(matcher, 0xa9, 0xaa);
}

Test(matcher, the_first_token_loses_its_space_unless_it_continues) {
  sq_matcher *matcher = matcher_of("root ::= \"yes\"+");
  assert_allowed(matcher, ' ', 'y', SPACE_YES, SPACE);
  assert_ok(sq_matcher_accept(matcher, SPACE_YES));
  assert_allowed(matcher, 'y', END_TOKEN);
  sq_matcher_reset(matcher, true);
  assert_allowed(matcher, 'y');
}

Test(matcher, token_literals) {
  sq_matcher *matcher = matcher_of("root ::= <think> !</think>* </think> (<[261]> </s> | \"<|tool|>\")");
  sq_matcher_reset(matcher, true);
  assert_allowed(matcher, THINK);
  assert_ok(sq_matcher_accept(matcher, THINK));
  squall_token allowed[LOGITS];
  cr_assert_eq(list_allowed(matcher, allowed), GRAMMAR_VOCABULARY - 1);
  cr_assert(!sq_matcher_allows(matcher, END_TOKEN));
  assert_ok(sq_matcher_accept(matcher, ABC));
  assert_ok(sq_matcher_accept(matcher, THOUGHT));
  assert_allowed(matcher, '<', CALL);
  assert_ok(sq_matcher_accept(matcher, CALL));
  assert_allowed(matcher, END_TOKEN);
}

Test(matcher, a_token_can_match_by_name_and_by_text_at_once) {
  sq_matcher *matcher = matcher_of("root ::= <think> \"1\" | \"<think>2\"");
  assert_ok(sq_matcher_accept(matcher, THINK));
  assert_allowed(matcher, '1', '2');
}

Test(matcher, text_never_becomes_a_control_token) {
  sq_matcher *matcher = matcher_of("root ::= .+");
  cr_assert(sq_matcher_allows(matcher, THINK));
  const squall_token others[] = {START_TOKEN, END_TOKEN, CALL, -1, GRAMMAR_VOCABULARY};
  for (size_t i = 0; i < SQ_COUNT(others); i++) cr_assert(!sq_matcher_allows(matcher, others[i]));
}

Test(matcher, no_way_on_is_an_error) {
  sq_matcher *matcher = matcher_of("root ::= </s> \"a\"");
  sq_matcher_reset(matcher, true);
  assert_fails(sq_matcher_mask(matcher, (float[LOGITS]){0}, LOGITS), SQUALL_UNSUPPORTED, "no token");
}

// More states than there are kept masks.
Test(matcher, masks_agree_with_single_tokens_on_a_random_walk) {
  sq_matcher *matcher = matcher_of("{\"items\": {\"maxLength\": 400}, \"minItems\": 100}");
  uint64_t seed = 1;
  for (int step = 0; step < 1500; step++) {
    squall_token allowed[LOGITS];
    const size_t count = list_allowed(matcher, allowed);
    assert_ok(sq_matcher_accept(matcher, allowed[sq_random_bits(&seed) % count]));
  }
}

// Each count is a state of a kilobyte, so the machine is replaced on the way.
Test(matcher, keeps_its_place_when_it_forgets_states) {
  sq_matcher *matcher = matcher_of("root ::= \"a\"{40000}");
  cr_assert(matches(matcher, nested("a", 40000, "", "")));
  assert_allowed(matcher, END_TOKEN);
}
