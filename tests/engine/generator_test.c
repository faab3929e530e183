// A generator on scripted logits: stop strings, reasoning, log-probabilities and guidance.
#include "engine/generator.h"
#include "engine/tokenizer.h"
#include "tests/engine/vocabulary.h"

#include <math.h>

#define HOW SQUALL_GENERATOR_OPTIONS
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { END_TOKEN = 2 };

typedef struct {
  char reasoning[512], text[512];
  char spelled[1024]; // every token, as the model sees it
  squall_piece last;
} outcome;

static void append(char *to, const char *text) { strncat(to, text, 500 - strlen(to)); }

// The model wants each token of `script` in turn, and then to end. It does not move on while it gets another.
// Where it is refused, it likes the tokens with the highest numbers among the bytes.
static outcome play(const vocabulary *v, const char *prompt, const char *script, const squall_generator_options *how) {
  const token_list before = tokens_of(v, prompt), wanted = tokens_of(v, script);
  squall_generator *generator;
  assert_ok(squall_generator_create(v->tokenizer, before.items, before.count, how, &generator));
  outcome out = {.last.struct_size = sizeof out.last};
  sq_text spelled = {0};
  for (size_t at = 0, steps = 0; !out.last.finish; steps++) {
    cr_assert_lt(steps, 500);
    float logits[TINY_VOCABULARY] = {0};
    for (int byte = 0; byte < 128; byte++) logits[BYTE_TOKEN(byte)] = (float)byte / 128;
    const squall_token next = at < wanted.count ? wanted.items[at] : END_TOKEN;
    logits[next] = 10;
    assert_ok(sq_generator_step(generator, (sq_logits){.rows = logits, .count = TINY_VOCABULARY}, &out.last));
    at += out.last.token == next;
    append(out.reasoning, out.last.reasoning);
    append(out.text, out.last.text);
    assert_ok(sq_tokenizer_decode(v->tokenizer->tokenizer, &(sq_decoding){true, true}, out.last.token, &spelled));
  }
  memcpy(out.spelled, spelled.data, spelled.size);
  sq_text_free(&spelled);
  squall_generator_free(generator);
  return out;
}

#define assert_split(played, thought, answer)                                                                          \
  do {                                                                                                                 \
    const outcome got = (played);                                                                                      \
    cr_assert(!strcmp(got.reasoning, thought) && !strcmp(got.text, answer), "reasoning [%s], answer [%s], from [%s]",  \
              got.reasoning, got.text, got.spelled);                                                                   \
  } while (0)

#define assert_spelled(played, wanted)                                                                                 \
  do {                                                                                                                 \
    const outcome seen = (played);                                                                                     \
    cr_assert(!strcmp(seen.spelled, wanted), "the model saw [%s]", seen.spelled);                                      \
  } while (0)

Test(generator, a_stop_is_found_however_tokens_cut_it) {
  const char *const *const cuts[] = {NULL, LIST("aab", "aEN"), LIST("aaEND!x"), LIST("ND!", "a")};
  for (size_t i = 0; i < SQ_COUNT(cuts); i++) {
    vocabulary v = vocabulary_open(cuts[i], NULL);
    const outcome stopped = play(&v, "Q", "aabaaEND!xyz", HOW(.stops = LIST("aaEND!x", "END", "aEND", "abab")));
    assert_split(stopped, "", "aaba");
    cr_assert_eq(stopped.last.finish, SQUALL_FINISH_STOP);
    assert_split(play(&v, "Q", "caf\u00e8 caf\u00e9 x", HOW(.stops = LIST("\u00e9"))), "", "caf\u00e8 caf");
    const outcome ended = play(&v, "Q", "xEN", HOW(.stops = LIST("END")));
    assert_split(ended, "", "xEN");
    cr_assert(ended.last.finish == SQUALL_FINISH_END && ended.last.token == END_TOKEN);
    vocabulary_free(&v);
  }
}

Test(generator, held_text_comes_out_at_the_limit_and_on_request) {
  vocabulary v = vocabulary_open(NULL, NULL);
  const outcome cut = play(&v, "Q", "xE\u00e9", HOW(.stops = LIST("E\u00e9"), .max_tokens = 3));
  assert_split(cut, "", "xE\ufffd");
  cr_assert(cut.last.finish == SQUALL_FINISH_LIMIT && cut.last.tokens == 3);

  squall_generator *generator;
  squall_piece piece = {sizeof piece};
  const float logits[TINY_VOCABULARY] = {[BYTE_TOKEN('E')] = 1};
  const sq_logits source = {.rows = logits, .count = TINY_VOCABULARY};
  assert_ok(squall_generator_create(v.tokenizer, NULL, 0, HOW(.stops = LIST("END")), &generator));
  assert_ok(sq_generator_step(generator, source, &piece));
  cr_assert_str_empty(piece.text);
  assert_ok(squall_generator_finish(generator, SQUALL_FINISH_CONTEXT, &piece));
  cr_assert(!strcmp(piece.text, "E") && piece.token == -1 && piece.finish == SQUALL_FINISH_CONTEXT);
  assert_fails(sq_generator_step(generator, source, &piece), SQUALL_INVALID_ARGUMENT, "has finished");
  squall_generator_free(generator);
  assert_fails(squall_generator_create(v.tokenizer, NULL, 0, HOW(.stops = LIST("")), &generator),
               SQUALL_INVALID_ARGUMENT, "a stop string is empty");
  vocabulary_free(&v);
}

Test(generator, a_tokens_bytes_need_not_be_text) {
  vocabulary v = vocabulary_open(NULL, NULL);
  static const struct {
    squall_token token;
    const char *bytes;
  } cases[] = {{BYTE_TOKEN(0xc3), "\xc3"}, {BYTE_TOKEN(' '), " "}, {END_TOKEN, "</s>"}, {TINY_VOCABULARY, ""}};
  char *bytes;
  size_t size;
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    assert_ok(squall_token_bytes(v.tokenizer, cases[i].token, &bytes, &size));
    cr_assert(size == strlen(cases[i].bytes) && !strcmp(bytes, cases[i].bytes), "token %d", cases[i].token);
    squall_free(bytes);
  }
  assert_fails(squall_token_bytes(v.tokenizer, -1, &bytes, &size), SQUALL_INVALID_ARGUMENT, "negative");
  cr_assert(!bytes && !size);
  vocabulary_free(&v);
}

Test(generator, tags_split_reasoning_from_the_answer) {
  vocabulary kinds[] = {vocabulary_open(LIST("<think>", "</think>"), NULL), vocabulary_open(NULL, "split('</think>')")};
  for (vocabulary *v = kinds; v < kinds + SQ_COUNT(kinds); v++) {
    const char *whole = "<think>\nA <b>\n\nC\n</think>\n\nD <think>E</think>";
    assert_split(play(v, "assistant\n", whole, NULL), "A <b>\n\nC", "D <think>E</think>");
    assert_split(play(v, "assistant\n", whole, HOW(.stops = LIST("C", "E"))), "A <b>\n\nC", "D <think>");
    assert_split(play(v, "assistant\n", whole, HOW(.reasoning = SQUALL_REASONING_UNPARSED)), "", whole);
    assert_split(play(v, "assistant\n", whole, HOW(.continues = true)), "", whole);
    assert_split(play(v, "assistant\n", " <thing> A", NULL), "", " <thing> A");
    assert_split(play(v, "assistant\n", "<thi", NULL), "", "<thi");
    assert_split(play(v, "assistant\n<think>\n", "A</think>B", NULL), "A", "B");
    assert_split(play(v, "assistant\n<think>\n", "<think>\nA </th", NULL), "A </th", "");
    assert_split(play(v, "assistant\n<think>\n\n</think>\n\n", "A", NULL), "", "A");
    vocabulary_free(v);
  }
}

Test(generator, only_a_models_own_tags_count) {
  vocabulary plain = vocabulary_open(NULL, NULL),
             mistral = vocabulary_open(LIST("[THINK]", "[/THINK]", "[CALL]"), NULL);
  assert_split(play(&plain, "Q", "<think>A</think>B", NULL), "", "<think>A</think>B");
  assert_split(play(&mistral, "Q", "[THINK]A[/THINK]B[CALL]", NULL), "A", "B");
  assert_split(play(&mistral, "Q", "[THINK]A[/THINK]B[CALL]", HOW(.show_special = true)), "A", "B[CALL]");
  vocabulary_free(&plain);
  vocabulary_free(&mistral);
}

Test(generator, r1_opens_its_reasoning_exactly_once) {
  vocabulary by_tokens = vocabulary_open(LIST("<think>", "</think>", "<｜Assistant｜>"), NULL);
  vocabulary by_template = vocabulary_open(NULL, "content.split('</think>')");
  vocabulary v3 = vocabulary_open(LIST("<think>", "</think>", "<｜place▁holder▁no▁0｜>"), NULL);
  assert_spelled(play(&by_tokens, "<｜Assistant｜>", "A</think>B", NULL), "<think>\nA</think>B</s>");
  assert_split(play(&by_tokens, "<｜Assistant｜>", "A</think>B", NULL), "A", "B");
  assert_spelled(play(&by_template, "<｜Assistant｜>", "A</think>B", NULL), "<think>\nA</think>B</s>");
  assert_spelled(play(&by_tokens, "<｜Assistant｜><think>", "A", NULL), "\nA</s>");
  assert_spelled(play(&by_tokens, "<｜Assistant｜><think>\n", "A", NULL), "A</s>");
  assert_spelled(play(&by_tokens, "<｜Assistant｜>", "B", HOW(.reasoning = SQUALL_REASONING_OFF)),
                 "<think>\n\n</think>\n\nB</s>");
  assert_spelled(play(&v3, "<｜Assistant｜>", "B", NULL), "B</s>");
  assert_spelled(play(&v3, "<｜Assistant｜><think>", "A", NULL), "A</s>");
  vocabulary_free(&by_tokens);
  vocabulary_free(&by_template);
  vocabulary_free(&v3);
}

Test(generator, a_budget_closes_reasoning_between_characters) {
  vocabulary v = vocabulary_open(LIST("<think>", "</think>"), NULL);
  const outcome cut = play(&v, "Q", "<think>ABCDE", HOW(.reasoning_budget = 3));
  assert_split(cut, "ABC", "DE");
  assert_spelled(cut, "<think>ABC\n</think>\n\nDE</s>");
  cr_assert_eq(cut.last.reasoning_tokens, 3);
  assert_split(play(&v, "Q", "<think>AB\u4e2dDE", HOW(.reasoning_budget = 3)), "AB\u4e2d", "DE");
  assert_spelled(play(&v, "Q", "<think>A</think>BCDE", HOW(.reasoning_budget = 3)), "<think>A</think>BCDE</s>");
  assert_split(play(&v, "Q", "<think>AB", HOW(.reasoning = SQUALL_REASONING_OFF)), "", "AB");
  vocabulary_free(&v);
}

#define CHANNELS LIST("<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|constrain|>", "<|return|>")
#define ANALYSIS "<|channel|>analysis<|message|>"
#define FINAL "<|channel|>final<|message|>"
#define NEXT "<|end|><|start|>assistant"

Test(generator, channels_map_to_the_same_split) {
  vocabulary v = vocabulary_open(CHANNELS, NULL);
  const char *call = " to=functions.f<|channel|>commentary <|constrain|>json<|message|>{}";
  assert_split(play(&v, NEXT, ANALYSIS "A" NEXT FINAL "B<|return|>C", NULL), "A", "B");
  assert_split(play(&v, NEXT, "<|channel|>commentary<|message|>B", NULL), "", "B");
  assert_split(play(&v, NEXT, call, NULL), "", call);
  assert_split(play(&v, NEXT, "No header", NULL), "", "No header");
  assert_split(play(&v, NEXT, ANALYSIS "A" NEXT, NULL), "A", "");
  assert_split(play(&v, NEXT, ANALYSIS "XYZ", HOW(.reasoning_budget = 2)), "XY", "Z");
  assert_spelled(play(&v, NEXT, ANALYSIS "XYZ", HOW(.reasoning_budget = 2)), ANALYSIS "XY" NEXT FINAL "Z</s>");
  assert_spelled(play(&v, NEXT, "Z", HOW(.reasoning = SQUALL_REASONING_OFF)), FINAL "Z</s>");
  vocabulary_free(&v);
}

static outcome play_bound(const vocabulary *v, const char *prompt, const char *script, int32_t budget) {
  static const char text[] = "root ::= \"<\"? [0-9] [0-9]";
  squall_grammar *grammar;
  squall_sampler *sampler;
  assert_ok(squall_grammar_from_gbnf(text, strlen(text), &grammar));
  assert_ok(squall_sampler_create(SQUALL_SAMPLER_OPTIONS(.grammar = grammar, .tokenizer = v->tokenizer), &sampler));
  play(v, prompt, script, HOW(.sampler = sampler, .reasoning_budget = budget)); // the next starts over
  const outcome out = play(v, prompt, script, HOW(.sampler = sampler, .reasoning_budget = budget));
  squall_sampler_free(sampler);
  squall_grammar_free(grammar);
  return out;
}

Test(generator, a_grammar_holds_the_answer_and_not_the_reasoning) {
  vocabulary tags = vocabulary_open(LIST("<think>", "</think>", "\n\n"), NULL), oss = vocabulary_open(CHANNELS, NULL);
  assert_split(play_bound(&tags, "Q", "<think>AB</think>\n\n4x", 0), "AB", "49");
  assert_spelled(play_bound(&tags, "Q", "<think>AB</think>\n\n4x", 0), "<think>AB</think>\n\n49</s>");
  assert_split(play_bound(&tags, "Q", "<42", 0), "", "<42");
  assert_split(play_bound(&tags, "Q<think>\n", "ABC", 2), "AB", "<99");
  assert_split(play_bound(&tags, "Q<think>\n", "AB", 0), "AB", "<99"); // it may not end without an answer
  assert_split(play_bound(&oss, NEXT, ANALYSIS "A" NEXT FINAL "4x", 0), "A", "49");
  assert_split(play_bound(&oss, NEXT, ANALYSIS "A", 0), "A", "<99");
  vocabulary_free(&tags);
  vocabulary_free(&oss);
}

Test(generator, guidance_draws_by_its_formula_and_logprobs_are_the_models_own) {
  enum { COUNT = 6, DRAWS = 10000 };
  static const double p[COUNT] = {0.1, 0.4, 0.05, 0.2, 0.1, 0.15}, q[COUNT] = {0.3, 0.4, 0.05, 0.05, 0.1, 0.1};
  float rows[2][COUNT];
  double weights[COUNT], total = 0;
  for (int i = 0; i < COUNT; i++) {
    rows[0][i] = (float)log(p[i]) + 7, rows[1][i] = (float)log(q[i]) - 3;
    total += weights[i] = q[i] * pow(p[i] / q[i], 1.5);
  }
  vocabulary v = vocabulary_open(NULL, NULL);
  squall_sampler *sampler;
  squall_generator *generator;
  assert_ok(squall_sampler_create(SQUALL_SAMPLER_OPTIONS(.temperature = 1), &sampler));
  assert_ok(squall_generator_create(
      v.tokenizer, NULL, 0, HOW(.sampler = sampler, .ignore_end = true, .guidance_scale = 1.5F, .top_logprobs = 3),
      &generator));
  squall_piece piece = {sizeof piece};
  int counts[COUNT] = {0};
  for (int i = 0; i < DRAWS; i++) {
    if (sq_generator_step(generator, (sq_logits){.rows = rows[0], .count = COUNT}, &piece) ||
        fabs(piece.logprob - log(p[piece.token])) > 1e-5)
      cr_assert_fail("token %d has %g", piece.token, piece.logprob);
    counts[piece.token]++;
  }
  for (int i = 0; i < COUNT; i++)
    cr_assert_float_eq(counts[i], DRAWS * weights[i] / total, 4 * sqrt(DRAWS * weights[i] / total), "token %d", i);
  cr_assert(piece.top_count == 3 && piece.top[0].token == 1 && piece.top[1].token == 3 && piece.top[2].token == 5);
  cr_assert_float_eq(piece.top[2].logprob, log(0.15), 1e-5);
  squall_generator_free(generator);
  squall_sampler_free(sampler);
  vocabulary_free(&v);
}
