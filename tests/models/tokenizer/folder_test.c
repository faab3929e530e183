// Tokenizers from Hugging Face folders: what the files beside tokenizer.json add, and what is refused.
#include "tests/models/tokenizer/fixture.h"

#include <stdio.h>
#include <stdlib.h>

TestSuite(tokenizer_folder, .fini = close_tokenizers);

#define VOCABULARY "'vocab': {'a': 0, 'b': 1, 'ab': 2, '<s>': 3, '</s>': 4, '<': 5, 's': 6, '>': 7, '_': 8}"
#define MODEL "'model': {'type': 'BPE', " VOCABULARY ", 'merges': ['a b']}"
#define WITH(members) "{" MODEL ", " members "}"
#define SPLIT(regex) WITH("'pre_tokenizer': {'type': 'Split', 'pattern': {'Regex': '" regex "'}}")

// Writes a folder from names and contents in turn, with " for each ' of the contents.
static const char *write_folder(const char *const *files) {
  static int serial;
  const char *folder = scratch_path("%d", ++serial);
  char name[64];
  for (; *files; files += 2) {
    char *content = strdup(files[1]);
    for (char *quote = content; (quote = strchr(quote, '\''));) *quote = '"';
    snprintf(name, sizeof name, "%d/%s", serial, files[0]);
    scratch_file(name, content, strlen(content));
    free(content);
  }
  return folder;
}
#define FOLDER_OF(...) write_folder((const char *[]){"config.json", "{}", "tokenizer.json", __VA_ARGS__, NULL})

Test(tokenizer_folder, members_come_in_any_order_and_spelling) {
  const squall_tokenizer *tokenizer = open_tokenizer(FOLDER_OF(
      "\ufeff{'model':\r\n{'merges': [ ['\\u0061', ']\\''] ], 'vocab': {'a]\\'': 9, 'a' : 0,']\\'': 1, ']': 2}}}"));
  assert_encodes(tokenizer, "a]", "0 2", SQ_FRAME_NONE);
  assert_decodes(tokenizer, "9 5 0", "a]\"a");
}

Test(tokenizer_folder, every_file_declares_end_tokens) {
  const squall_tokenizer *tokenizer = open_tokenizer(
      FOLDER_OF("{" MODEL "}", "config.json", "{'eos_token_id': [5, 6]}", "generation_config.json",
                "{'eos_token_id': [7, 8]}", "special_tokens_map.json", "{'eos_token': {'content': '</s>'}}"));
  for (squall_token token = 0; token < 10; token++)
    cr_assert_eq(squall_token_is_end(tokenizer, token), token >= 4 && token <= 8, "token %d", token);
  cr_assert(sq_span_is(sq_tokenizer_spelling(tokenizer->tokenizer, SQ_TOKEN_EOS), "</s>"));
  assert_encodes(tokenizer, "a</s>", "0 4", .parse_special = true);
}

Test(tokenizer_folder, the_config_overrules_the_frame) {
  const char *framed = WITH("'post_processor': {'type': 'BertProcessing', 'cls': ['<s>', 3], 'sep': ['</s>', 4]}");
  assert_encodes(open_tokenizer(FOLDER_OF(framed)), "ab", "3 2 4", SQ_FRAME_BOTH);
  const char *without = "{'bos_token': '<s>', 'add_bos_token': false}",
             *with = "{'bos_token': '<s>', 'add_bos_token': true}";
  assert_encodes(open_tokenizer(FOLDER_OF(framed, "tokenizer_config.json", without)), "ab", "2 4", SQ_FRAME_BOTH);
  assert_encodes(open_tokenizer(FOLDER_OF(framed, "tokenizer_config.json", with)), "ab", "3 2 4", SQ_FRAME_BOTH);
  assert_encodes(open_tokenizer(FOLDER_OF("{" MODEL "}", "tokenizer_config.json", with)), "ab", "3 2", SQ_FRAME_BOTH);
}

Test(tokenizer_folder, the_config_amends_added_tokens) {
  const squall_tokenizer *tokenizer = open_tokenizer(
      FOLDER_OF(WITH("'added_tokens': [{'id': 9, 'content': 'ss'}]"), "tokenizer_config.json",
                "{'added_tokens_decoder': {'9': {'content': 'ss', 'special': true}, '12': {'content': 'ba'}}}"));
  assert_encodes(tokenizer, "ssba", "6 6 12", SQ_FRAME_NONE);
  assert_encodes(tokenizer, "ssba", "9 12", .parse_special = true);
}

Test(tokenizer_folder, literal_ranges_survive_the_normalizer) {
  const squall_tokenizer *tokenizer = open_tokenizer(FOLDER_OF(
      WITH("'added_tokens': [{'id': 3, 'content': '<s>', 'special': true, 'normalized': true}], 'normalizer': {'type': "
           "'Sequence', 'normalizers': [{'type': 'Replace', 'pattern': {'String': ' '}, 'content': '___'}, {'type': "
           "'NFKC'}]}")));
  const sq_byte_range literal = {4, 9};
  assert_encodes(tokenizer, " <s>＜s><s>", "8 8 8 3 3 3", .parse_special = true);
  assert_encodes(tokenizer, " <s>＜s><s>", "8 8 8 3 5 6 7 3", .parse_special = true, .literal = &literal,
                 .literal_count = 1);
}

static sq_span template_of(const char *folder, const char *name) {
  return sq_tokenizer_chat_template(open_tokenizer(folder)->tokenizer, name);
}

Test(tokenizer_folder, templates_come_from_three_places) {
  const char *list =
      "{'chat_template': [{'name': 'tool_use', 'template': 'tools'}, {'name': 'default', 'template': 'plain'}]}";
  const char *listed = FOLDER_OF("{" MODEL "}", "tokenizer_config.json", list);
  cr_assert(sq_span_is(template_of(listed, "default"), "plain"));
  cr_assert(sq_span_is(template_of(listed, "tool_use"), "tools"));
  const char *one = "{'chat_template': 'one'}";
  cr_assert(sq_span_is(template_of(FOLDER_OF("{" MODEL "}", "tokenizer_config.json", one), "default"), "one"));
  const char *both = FOLDER_OF("{" MODEL "}", "tokenizer_config.json", one, "chat_template.jinja", "file");
  cr_assert(sq_span_is(template_of(both, "default"), "file"));
  cr_assert_null(template_of(FOLDER_OF("{" MODEL "}"), "default").data);
}

Test(tokenizer_folder, a_runaway_pattern_is_stopped) {
  const char text[] = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!b";
  squall_token *tokens;
  size_t count;
  assert_fails(squall_tokenize(open_tokenizer(FOLDER_OF(SPLIT("(a|aa)+b"))), text, strlen(text), NULL, &tokens, &count),
               SQUALL_UNSUPPORTED, "match limit");
}

Test(tokenizer_folder, what_is_not_implemented_is_named) {
  static const char *const cases[][2] = {
      {"{'model': {'type': 'WordLevel', 'vocab': {'a': 0}}}", "model WordLevel"},
      {"{'model': {'type': 'BPE', 'dropout': 0.1, " VOCABULARY ", 'merges': []}}", "dropout"},
      {"{'model': {'type': 'BPE', 'end_of_word_suffix': '</w>', " VOCABULARY ", 'merges': []}}", "end_of_word_suffix"},
      {WITH("'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'Rot13'}]}"), "normalizer Rot13"},
      {WITH("'pre_tokenizer': {'type': 'UnicodeScripts'}"), "pre_tokenizer UnicodeScripts"},
      {WITH("'pre_tokenizer': {'type': 'Punctuation', 'behavior': 'Eager'}"), "behavior \"Eager\""},
      {WITH("'post_processor': {'type': 'Other'}"), "post_processor Other"},
      {WITH("'decoder': {'type': 'CTC'}"), "decoder CTC"},
      {WITH("'decoder': {'type': 'Strip', 'content': ' ', 'start': 1, 'stop': 1}"), "decoder Strip"},
      {SPLIT("[a-z&&b]"), "&& inside a class"},
      {SPLIT("a{2}+"), "+ after a count"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    squall_tokenizer *tokenizer;
    assert_fails(try_tokenizer(FOLDER_OF(cases[i][0]), &tokenizer), SQUALL_UNSUPPORTED, cases[i][1]);
  }
}

Test(tokenizer_folder, damaged_files_are_errors) {
  const char *const cases[][2] = {
      {FOLDER_OF(""), "tokenizer.json"},
      {FOLDER_OF("{'model': {'type': 'BPE', 'vocab': {'a"), "tokenizer.json"},
      {FOLDER_OF("{'model': '\xff'}"), "invalid UTF-8 at byte 11"},
      {FOLDER_OF("{}"), "no model"},
      {FOLDER_OF("{'model': {'vocab': {}, 'merges': []}}"), "vocabulary is empty"},
      {FOLDER_OF("{'model': {'vocab': {'a': 0 'b': 1}, 'merges': []}}"), "not an object of tokens"},
      {FOLDER_OF("{'model': {'vocab': {'a': -1}, 'merges': []}}"), "not a token and its id"},
      {FOLDER_OF("{'model': {'vocab': {'a': 9999999999}, 'merges': []}}"), "has id 9999999999"},
      {FOLDER_OF("{'model': {'vocab': {'a': 0, 'b': 0}, 'merges': []}}"), "both have id 0"},
      {FOLDER_OF("{'model': {'type': 'BPE', " VOCABULARY "}}"), "merges is not a list"},
      {FOLDER_OF("{'model': {" VOCABULARY ", 'merges': [['a', 'b', 'a']]}}"), "not two tokens"},
      {FOLDER_OF("{'model': {" VOCABULARY ", 'merges': [['a', 'c']]}}"), "needs \"c\""},
      {FOLDER_OF("{'model': {" VOCABULARY ", 'merges': [], 'unk_token': '?'}}"), "unk_token \"?\""},
      {FOLDER_OF("{'model': {" VOCABULARY ", 'merges': [], 'byte_fallback': 1}}"),
       "byte_fallback is not true or false"},
      {FOLDER_OF(WITH("'added_tokens': [{'id': 1, 'content': 'x'}]")), "both have id 1"},
      {FOLDER_OF(WITH("'added_tokens': [{'id': 9}]")), "no content"},
      {FOLDER_OF(WITH("'post_processor': {'type': 'BertProcessing', 'cls': ['x', 99]}")), "not in the vocabulary"},
      {FOLDER_OF("{'model': {'type': 'Unigram', 'vocab': [['a', 1e999]]}}"), "not a token and its score"},
      {FOLDER_OF("{'model': {'unk_id': 1, 'vocab': [['a', -1.5e-2]]}}"), "unk_id is not in the vocabulary"},
      {FOLDER_OF(WITH("'normalizer': {'type': 'Precompiled', 'precompiled_charsmap': 'A?'}")), "not in base 64"},
      {FOLDER_OF(WITH("'normalizer': {'type': 'Precompiled', 'precompiled_charsmap': 'AAA='}")), "cut short"},
      {FOLDER_OF(SPLIT("(a")), "does not compile"},
      {FOLDER_OF("{" MODEL "}", "generation_config.json", "{'eos_token_id': ['x']}"), "generation_config.json"},
      {FOLDER_OF("{" MODEL "}", "tokenizer_config.json", "{'chat_template': 3}"), "chat_template"},
      {FOLDER_OF("{" MODEL "}", "tokenizer_config.json", "{'bos_token': 3}"), "bos_token"},
  };
  squall_tokenizer *tokenizer;
  for (size_t i = 0; i < SQ_COUNT(cases); i++)
    assert_fails(try_tokenizer(cases[i][0], &tokenizer), SQUALL_BAD_FILE, cases[i][1]);
}
