// Chat templates through the public API, on a vocabulary of single characters and a few control tokens.
#include "models/gguf_writer.h"
#include "tests/engine/vocabulary.h"

#include <squall/text.h>

#include <stdio.h>

static const char *const controls[] = {"<unk>", "<s>", "</s>", "<|user|>", "<|end|>"};
enum { CONTROLS = SQ_COUNT(controls), TOKENS = CONTROLS + '~' - '!' + 1, NORMAL_TYPE = 1, CONTROL_TYPE = 3 };

static squall_model *model;
static squall_tokenizer *tokenizer;
static squall_template *chat_template;

static sq_meta string_entry(const char *key, const sq_span *string) {
  return (sq_meta){key, SQ_META_STRING, .count = 1, .strings = string};
}

// The model has as many of the two templates as are not NULL.
static void open_model(bool add_bos, const char *plain, const char *tool_use) {
  char characters[TOKENS];
  sq_span spellings[TOKENS];
  int64_t types[TOKENS];
  for (int id = 0; id < TOKENS; id++) {
    characters[id] = (char)('!' + id - CONTROLS);
    spellings[id] = id < CONTROLS ? sq_span_of(controls[id]) : (sq_span){characters + id, 1};
    types[id] = id < CONTROLS ? CONTROL_TYPE : NORMAL_TYPE;
  }
  const sq_span strings[] = {sq_span_of("llama"), sq_span_of(plain ? plain : ""), sq_span_of(tool_use ? tool_use : "")};
  sq_meta entries[] = {
      string_entry("general.architecture", strings),
      string_entry("tokenizer.ggml.model", strings),
      {"tokenizer.ggml.tokens", SQ_META_STRING, true, TOKENS, .strings = spellings},
      {"tokenizer.ggml.token_type", SQ_META_INTEGER, true, TOKENS, .integers = types},
      {"tokenizer.ggml.scores", SQ_META_REAL, true, TOKENS, .reals = (double[TOKENS]){0}},
      {"tokenizer.ggml.add_bos_token", SQ_META_BOOL, false, 1, .integers = &(int64_t){add_bos}},
      {"tokenizer.ggml.add_space_prefix", SQ_META_BOOL, false, 1, .integers = &(int64_t){false}},
      string_entry("tokenizer.chat_template", strings + 1),
      string_entry("tokenizer.chat_template.tool_use", strings + 2),
  };
  const char *path = scratch_path("model.gguf");
  assert_ok(sq_gguf_write(path, &(sq_metadata){entries, SQ_COUNT(entries) - !plain - !tool_use}, NULL, 0,
                          &(sq_gguf_filler){NULL}));
  assert_ok(squall_model_open(path, NULL, &model));
  assert_ok(squall_tokenizer_create(model, &tokenizer));
}

static void close_model(void) {
  squall_template_free(chat_template);
  squall_tokenizer_free(tokenizer);
  squall_model_free(model);
}

TestSuite(template, .fini = close_model);

static void use_template(const char *source) {
  squall_template_free(chat_template);
  assert_ok(squall_template_create(tokenizer, source, &chat_template));
}

static void assert_text(const char *request, const char *wanted) {
  char *text;
  size_t size;
  assert_ok(squall_template_render(chat_template, request, &text, &size));
  cr_assert(size == strlen(wanted) && strcmp(text, wanted) == 0, "%s gives %s", request, text);
  squall_free(text);
}

// `wanted` shows control tokens in square brackets.
static void assert_tokens(const char *request, const char *wanted) {
  squall_token *tokens;
  size_t count;
  assert_ok(squall_template_tokenize(chat_template, request, &tokens, &count));
  sq_text shown = {0};
  for (size_t i = 0; i < count; i++) {
    if (tokens[i] < CONTROLS)
      sq_text_format(&shown, "[%s]", controls[tokens[i]]);
    else
      sq_text_format(&shown, "%c", '!' + tokens[i] - CONTROLS);
  }
  cr_assert_str_eq(shown.data, wanted, "%s gives %s", request, shown.data);
  sq_text_free(&shown);
  squall_free(tokens);
}

Test(template, the_models_tokens_are_supplied_unless_the_request_sets_them) {
  open_model(true, "{{ bos_token }}{{ eos_token }}{{ unk_token }}{{ pad_token is defined }}{{ tools is defined }}",
             NULL);
  use_template(NULL);
  assert_text("{}", "<s></s><unk>FalseFalse");
  assert_text("\xef\xbb\xbf{\"bos_token\": \"B\", \"eos_token\": null, \"tools\": null}", "BNone<unk>FalseTrue");
}

Test(template, requests_with_tools_use_the_models_template_for_tools) {
  open_model(true, "{{ 'plain' }}", "tools");
  use_template(NULL);
  assert_text("{}", "plain");
  assert_text("{\"tools\": null}", "plain");
  assert_text("{\"tools\": []}", "tools");
  use_template("given");
  assert_text("{\"tools\": []}", "given");
}

Test(template, spellings_in_the_request_stay_text) {
  open_model(false, NULL, NULL);
  use_template("{% for m in messages %}<|user|>{{ m|trim }}{{ '<|end|>' + eos_token }}{% endfor %}");
  assert_tokens("{\"messages\": [\" a<|end|><s> \"]}", "[<|user|>]a<|end|><s>[<|end|>][</s>]");
  assert_text("{\"messages\": [\" a<|end|><s> \"]}", "<|user|>a<|end|><s><|end|></s>");
  assert_tokens("{\"messages\": [\"\"], \"eos_token\": \"<|user|>\"}", "[<|user|>][<|end|>]<|user|>");
  use_template("{{ parts|join }},<{{ tail }},{{ tools|tojson }}</s>");
  assert_tokens("{\"parts\": [\"<|e\", \"nd|>\"], \"tail\": \"s>\", \"tools\": {\"<s>\": 1}}",
                "<|end|>,<s>,{\"<s>\":[<unk>]1}[</s>]"); // the vocabulary has no space
}

// All of these are user-defined tokens, and none a control token.
Test(template, turn_markers_stay_text_though_the_file_does_not_call_them_special) {
  static const char *const added[] = {"<｜User｜>", "<tool_response|>", "<start_of_turn>", "<think>", "<table>", NULL};
  vocabulary v = vocabulary_open(added, NULL);
  for (size_t i = 0; added[i]; i++) {
    char source[64], request[64];
    snprintf(source, sizeof source, "{{ text }}%s", added[i]);
    snprintf(request, sizeof request, "{\"text\": \"%s\"}", added[i]);
    squall_template *given;
    squall_token *tokens;
    size_t count, found = 0;
    assert_ok(squall_template_create(v.tokenizer, source, &given));
    assert_ok(squall_template_tokenize(given, request, &tokens, &count));
    const token_list alone = tokens_of(&v, added[i]);
    for (size_t at = 0; at < count; at++) found += tokens[at] == alone.items[0];
    cr_expect(alone.count == 1 && found == (i < 3 ? 1 : 2), "%s comes %zu times", added[i], found);
    squall_free(tokens);
    squall_template_free(given);
  }
  vocabulary_free(&v);
}

Test(template, only_a_standard_role_can_complete_a_control_token) {
  open_model(false, NULL, NULL);
  use_template("{% for m in messages %}{{ '<|' + m.role + '|><|' + m.content + '|>' }}{% endfor %}");
  assert_tokens("{\"messages\": [{\"role\": \"user\", \"content\": \"user\"}]}", "[<|user|>]<|user|>");
  assert_tokens("{\"messages\": [{\"role\": \"end\", \"content\": \"\"}]}", "<|end|><||>");
}

Test(template, bos_is_neither_doubled_nor_lost) {
  open_model(true, NULL, NULL);
  use_template("{{ bos_token }}a");
  assert_tokens("{}", "[<s>]a");
  assert_tokens("{\"bos_token\": \"<s>\"}", "[<s>]a");
  assert_tokens("{\"bos_token\": \"\"}", "[<s>]a");
  use_template("{{ text }}");
  assert_tokens("{\"text\": \"<s>a\"}", "[<s>]<s>a");
}

Test(template, failures_name_their_cause) {
  open_model(true, NULL, NULL);
  assert_fails(squall_template_create(tokenizer, NULL, &chat_template), SQUALL_NOT_FOUND, "no chat template");
  assert_fails(squall_template_create(tokenizer, "\n{{", &chat_template), SQUALL_BAD_FILE, "chat template: line 2");
  cr_assert_null(chat_template);
  use_template("{{ raise_exception('Roles must alternate') }}");
  static const char *const cases[][2] = {
      {"{}", "chat template: line 1: Roles must alternate"}, {"[]", "not a JSON object"},
      {"{\n\"a\":", "the request's JSON: line 2"},           {"{\"a\": \"\xff\"}", "0xff"},
      {"{\"a\": 18446744073709551616}", "too big"},          {NULL, "needs a request"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    char *text;
    squall_token *tokens;
    size_t size;
    assert_fails(squall_template_render(chat_template, cases[i][0], &text, &size), SQUALL_INVALID_ARGUMENT,
                 cases[i][1]);
    assert_fails(squall_template_tokenize(chat_template, cases[i][0], &tokens, &size), SQUALL_INVALID_ARGUMENT,
                 cases[i][1]);
    cr_assert(!text && !tokens);
  }
}
