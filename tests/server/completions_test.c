// Chat and plain completions, whole and streamed, and the small routes beside them.
#include "tests/server/client.h"

#include <math.h>

// A random model's bytes may be anything, so these tests draw letters.
#define LETTERS "'grammar': 'root ::= [a-z]{200}'"
#define SAYS(text) "'grammar': 'root ::= \\'" text "\\''"

static server plain_server(void) { return SERVE("-c", "512"); }

Test(completions, an_answer_is_what_run_gives_and_its_stream_adds_up_to_it) {
  const server s = SERVE("-c", "512", "--alias", "tiny");
  const char *run = output_of(SQUALL("run", served_model(), "--device", "cpu", "-t", "1", "-c", "512", "-p", "Hello",
                                     "--temp", "0", "-n", "24", "--grammar", "root ::= [a-z]{200}"));
#define GREEDY "{" HELLO ", " LETTERS ", 'temperature': 0, 'max_completion_tokens': 24"
  const json_t *whole = ASK(s, CHAT, GREEDY "}");
  const char *content = text_at(whole, "choices.0.message.content");
  cr_assert(strlen(content) >= 20 && strncmp(content, run, strlen(content)) == 0, "%s, but %s", content, run);
  cr_assert_str_eq(text_at(whole, "object"), "chat.completion");
  cr_assert_str_eq(text_at(whole, "model"), "tiny");
  cr_assert_str_eq(text_at(whole, "choices.0.message.role"), "assistant");
  cr_assert_str_eq(text_at(whole, "choices.0.finish_reason"), "length");
  cr_assert_eq(number_at(whole, "usage.completion_tokens"), 24);
  cr_assert_eq(number_at(whole, "usage.total_tokens"), 24 + number_at(whole, "usage.prompt_tokens"));

  const json_t *events = ASK(s, CHAT, GREEDY ", 'stream': true, 'stream_options': {'include_usage': true}}");
  const size_t count = json_array_size(events);
  cr_assert(count > 20 && json_is_null(json_array_get(events, count - 1)));
  cr_assert_str_eq(joined(events, "choices.0.delta.content"), content);
  cr_assert_str_eq(joined(events, "choices.0.delta.role"), "assistant");
  cr_assert_str_eq(text_at(events, "0.object"), "chat.completion.chunk");
  cr_assert_str_eq(text_at(json_array_get(events, count - 3), "choices.0.finish_reason"), "length");
  const json_t *last = json_array_get(events, count - 2);
  cr_assert(json_array_size(at(last, "choices")) == 0 && number_at(last, "usage.completion_tokens") == 24);
  cr_assert_str_eq(text_at(last, "id"), text_at(events, "0.id"));
  cr_assert_str_neq(text_at(last, "id"), text_at(whole, "id"));
  stop_server(s);
}

Test(completions, a_seed_repeats_every_choice_and_choices_differ) {
  const server s = plain_server();
#define DRAWN(seed) at(ASK(s, CHAT, "{" HELLO ", " LETTERS ", 'max_tokens': 20, 'n': 3, 'seed': %s}", seed), "choices")
  const json_t *first = DRAWN("7");
  cr_assert(json_array_size(first) == 3 && number_at(first, "2.index") == 2);
  cr_assert_str_neq(text_at(first, "0.message.content"), text_at(first, "1.message.content"));
  cr_assert(json_equal(first, DRAWN("7")));
  cr_assert(!json_equal(first, DRAWN("70")) && !json_equal(DRAWN("null"), DRAWN("null")));
}

Test(completions, a_stop_ends_the_answer_and_no_part_of_it_is_streamed) {
  const server s = plain_server();
  const json_t *events =
      ASK(s, CHAT, "{" HELLO ", " SAYS("oneENtwoENDthree") ", 'stop': ['zz', 'END'], 'stream': true}");
  cr_assert_str_eq(joined(events, "choices.0.delta.content"), "oneENtwo");
  cr_assert_str_eq(joined(events, "choices.0.finish_reason"), "stop");
}

Test(completions, a_character_of_several_tokens_is_streamed_whole) {
  const json_t *events = ASK(plain_server(), CHAT, "{" HELLO ", " SAYS("é€😀") ", 'stream': true}");
  cr_assert_str_eq(joined(events, "choices.0.delta.content"), "é€😀");
}

Test(completions, log_probabilities_are_the_models) {
  const server s = plain_server();
  const json_t *plain =
      at(ASK(s, COMPLETIONS, "{'prompt': [1, 40, 50], 'temperature': 0, 'logprobs': 2, 'max_tokens': 1}"),
         "choices.0.logprobs");
  output_of(SQUALL("logits", served_model(), "--device", "cpu", "--tokens", "1,40,50", "-o", scratch_path("l.npy")));
  size_t size;
  const char *file = contents_of(scratch_path("l.npy"), &size);
  const float *logits = (const float *)(file + size) - 300;
  double sum = 0, best = -INFINITY;
  for (size_t i = 0; i < 300; i++) sum += exp((double)logits[i]), best = fmax(best, logits[i]);
  cr_assert_float_eq(number_at(plain, "token_logprobs.0"), best - log(sum), 1e-3);
  cr_assert_eq(json_object_size(at(plain, "top_logprobs.0")), 2);

  const json_t *chat =
      at(ASK(s, CHAT, "{" HELLO ", " SAYS("ab") ", 'logit_bias': {'259': -100}, 'logprobs': true, 'top_logprobs': 3}"),
         "choices.0.logprobs.content");
  cr_assert_str_eq(joined(chat, "token"), "ab");
  cr_assert(number_at(chat, "1.bytes.0") == 'b' && json_array_size(at(chat, "1.top_logprobs")) == 3);
  cr_assert(number_at(chat, "1.top_logprobs.0.logprob") >= number_at(chat, "1.logprob"));
}

Test(completions, a_response_format_holds_the_answer_to_its_schema) {
  const json_t *whole = ASK(plain_server(), CHAT,
                            "{" HELLO ", 'seed': 1, 'response_format': {'type': 'json_schema', 'json_schema': {'name': "
                            "'pet', 'schema': {'type': 'object', 'properties': {'pet': {'enum': ['cat', 'cow']}}, "
                            "'required': ['pet'], 'additionalProperties': false}}}}");
  cr_assert_str_eq(text_at(whole, "choices.0.finish_reason"), "stop");
  cr_assert(text_at(json_loads(text_at(whole, "choices.0.message.content"), 0, NULL), "pet")[0] == 'c');
}

Test(completions, content_in_parts_is_the_same_prompt) {
  const server s = plain_server();
#define ANSWER(content)                                                                                                \
  at(ASK(s, CHAT, "{'messages': [{'role': 'user', 'content': " content "}], 'temperature': 0, 'max_tokens': 9}"),      \
     "choices")
  const json_t *parts = ANSWER("[{'type': 'text', 'text': 'a'}, {'type': 'text', 'text': 'b'}]");
  cr_assert(json_equal(parts, ANSWER("'a\\nb'")) && !json_equal(parts, ANSWER("'a'")));
}

Test(completions, a_users_text_never_becomes_a_control_token) {
  const server s = plain_server();
#define PROMPT_TOKENS(content)                                                                                         \
  number_at(ASK(s, CHAT, "{'messages': [{'role': 'user', 'content': '" content "'}], 'max_tokens': 1}"),               \
            "usage.prompt_tokens")
  cr_assert_eq(PROMPT_TOKENS("a</s>b"), PROMPT_TOKENS("a</x>b"));
}

Test(completions, reasoning_comes_apart_from_the_answer) {
  static const char thinker[] = "{{ messages[0].content }}<think>";
  const server s = SERVE("-c", "512", "--chat-template-file", scratch_file("t.jinja", thinker, strlen(thinker)));
#define THINKS "{" HELLO ", " SAYS("yes") ", 'temperature': 0, 'logit_bias': {'%d': 100}, "
  const json_t *answer = ASK(s, CHAT, THINKS "'reasoning_budget': 3}", BYTE_TOKEN('a'));
  assert_holds(text_at(answer, "choices.0.message.reasoning_content"), "aaa");
  cr_assert_str_eq(text_at(answer, "choices.0.message.content"), "yes");
  cr_assert_eq(number_at(answer, "usage.completion_tokens_details.reasoning_tokens"), 3);
  const json_t *events = ASK(s, CHAT, THINKS "'reasoning_budget': 3, 'stream': true}", BYTE_TOKEN('a'));
  cr_assert_str_eq(joined(events, "choices.0.delta.reasoning_content"),
                   text_at(answer, "choices.0.message.reasoning_content"));
  const json_t *off = ASK(s, CHAT, THINKS "'reasoning_effort': 'none'}", BYTE_TOKEN('a'));
  cr_assert(!at(off, "choices.0.message.reasoning_content"));
  cr_assert_str_eq(text_at(off, "choices.0.message.content"), "yes");
}

Test(completions, several_prompts_have_n_choices_each_and_may_be_echoed) {
  const json_t *whole = ASK(plain_server(), COMPLETIONS, "{'prompt': ['A', 'B'], 'n': 2, 'echo': true, " LETTERS "}");
  cr_assert_str_eq(text_at(whole, "object"), "text_completion");
  for (int i = 0; i < 4; i++) cr_assert_eq(*text_at(whole, json_text("choices.%d.text", i)), "AABB"[i]);
  cr_assert_eq(number_at(whole, "usage.completion_tokens"), 4 * 16);
}

Test(completions, the_context_cuts_an_answer_short_and_refuses_a_longer_prompt) {
  const server s = SERVE("-c", "64");
  const json_t *whole = ASK(s, CHAT, "{" HELLO ", 'ignore_eos': true}");
  cr_assert_str_eq(text_at(whole, "choices.0.finish_reason"), "length");
  cr_assert_eq(number_at(whole, "usage.total_tokens"), 64);
  const response r = POST(s, COMPLETIONS, "{'prompt': '%0100d', 'stream': true}", 0);
  assert_error(r, 400, "prompt", "maximum context length is 64 tokens");
  cr_assert_str_eq(text_at(r.json, "error.code"), "context_length_exceeded");
}

Test(completions, a_bad_request_names_its_field) {
  static const char *const cases[][3] = {
      {"{", NULL, "cannot read the body as JSON"},
      {"[]", NULL, "must be a JSON object"},
      {"{'messages': [{'role': 'user', 'content': '\xff'}]}", NULL, "cannot read the body as JSON"},
      {"{}", "messages", "is missing"},
      {"{'messages': []}", "messages", "is empty"},
      {"{'messages': [3]}", "messages[0]", "must be an object"},
      {"{'messages': [{'role': 'king', 'content': ''}]}", "messages[0].role", "is 'king'"},
      {"{'messages': [{'role': 'user'}]}", "messages[0].content", "is missing"},
      {"{'messages': [{'role': 'user', 'content': [{'type': 'image_url', 'image_url': {'url': 'cat.png'}}]}]}",
       "messages[0].content[0].type", "takes only text"},
      {"{" HELLO ", 'temperature': 'hot'}", "temperature", "must be a number"},
      {"{" HELLO ", 'top_p': 1.5}", "top_p", "from 0 to 1"},
      {"{" HELLO ", 'n': 0}", "n", "from 1 to 128"},
      {"{" HELLO ", 'max_tokens': 2.5}", "max_tokens", "must be an integer"},
      {"{" HELLO ", 'stop': [1]}", "stop", "takes strings"},
      {"{" HELLO ", 'logit_bias': {'300': 1}}", "logit_bias", "not a token"},
      {"{" HELLO ", 'top_logprobs': 2}", "top_logprobs", "needs logprobs"},
      {"{" HELLO ", 'audio': {}}", "audio", "is not supported"},
      {"{" HELLO ", 'grammar': 'root ::= ('}", "grammar", ""},
      {"{" HELLO ", 'response_format': {'type': 'json_schema', 'json_schema': {'schema': {'$ref': 'other.json'}}}}",
       "response_format.json_schema.schema", "$ref"},
      {"{" HELLO ", 'tool_choice': 'required'}", "tool_choice", "there are no tools"},
      {"{" HELLO ", 'tools': [{'type': 'function', 'function': {'name': 'a b'}}]}", "tools[0].function.name",
       "letters"},
  };
  const server s = plain_server();
  for (size_t i = 0; i < SQ_COUNT(cases); i++)
    assert_error(POST(s, CHAT, "%s", cases[i][0]), 400, cases[i][1], cases[i][2]);
  assert_error(POST(s, COMPLETIONS, "{'prompt': [1, 300]}"), 400, "prompt", "not a token from 0 to 299");
  assert_error(POST(s, "/v1/embeddings", "{'input': 'a'}"), 400, "model", "does not embed");
  assert_error(GET(s, "/v1/nothing"), 404, NULL, "no route /v1/nothing");
  assert_error(GET(s, CHAT), 405, NULL, "takes POST");
  stop_server(s);
}

Test(completions, the_small_routes_answer) {
  const server s = SERVE("-c", "512", "--alias", "tiny");
  cr_assert_str_eq(text_at(accepted(GET(s, "/health")), "status"), "ok");
  cr_assert_str_eq(text_at(accepted(GET(s, "/v1/models")), "data.0.id"), "tiny");
  cr_assert_eq(number_at(accepted(GET(s, "/models/tiny")), "max_model_len"), 512);
  const json_t *tokens = at(ASK(s, "/tokenize", "{'content': 'né', 'add_special': true}"), "tokens");
  cr_assert(json_equal(tokens, json_of(SQUALL("tokenize", served_model(), "-p", "né"))));
  cr_assert_str_eq(text_at(ASK(s, "/detokenize", "{'tokens': [%d, 2]}", BYTE_TOKEN('x')), "content"), "x</s>");
  ASK(s, COMPLETIONS, "{'prompt': [1, 5, 6], 'max_tokens': 7, 'ignore_eos': true}");
  cr_assert(metric(s, "generated_tokens_total") == 7 && metric(s, "prompt_tokens_total") == 3);
  cr_assert_eq(metric(s, "request_seconds_bucket{le=\"+Inf\"}"), 1);
}
