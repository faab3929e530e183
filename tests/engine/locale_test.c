// A program that sets a locale with a decimal comma gets the same from the library.
#include "base/text.h"
#include "tests/support/program.h"
#include "tests/support/tiny.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

static void append_and_free(sq_text *all, char *text) {
  sq_text_format(all, "%s\n", text);
  squall_free(text);
}

static void describe_model(const char *path, squall_device *cpu, sq_text *all) {
  tiny t = tiny_load(path, cpu, SQUALL_CONTEXT_OPTIONS(.context_size = 32, .rope_base = 1234.5F));
  char *text;
  for (size_t i = 0; squall_model_key(t.model, i); i++) {
    assert_ok(squall_model_value(t.model, squall_model_key(t.model, i), &text));
    append_and_free(all, text);
  }
  float logits[TINY_VOCABULARY] = {0};
  assert_ok(squall_context_run(t.context,
                               SQUALL_BATCH(.count = 3, .tokens = (squall_token[]){3, 4, 5}, .sequence = t.sequence)));
  assert_ok(squall_context_logits(t.context, 0, logits));
  sq_text_append(all, logits, sizeof logits);
  tiny_free(&t);
}

static void describe_graph(sq_text *all) {
  squall_graph_file *file;
  char *text;
  assert_ok(squall_graph_file_read(SQ_SOURCE_DIR "/examples/graphs/saxpy.json",
                                   SQUALL_GRAPH_FILE_OPTIONS(.parameters = (const char *[]){"n=8", "a=0.25*1.5", NULL}),
                                   &file));
  for (squall_graph_format format = SQUALL_GRAPH_TEXT; format <= SQUALL_GRAPH_JSON; format++) {
    assert_ok(squall_graph_write(squall_graph_file_graph(file), SQUALL_GRAPH_WRITE_OPTIONS(.format = format), &text));
    if (format == SQUALL_GRAPH_JSON) assert_holds(text, "0.375");
    append_and_free(all, text);
  }
  squall_graph_file_free(file);
}

static void describe_texts(const char *path, sq_text *all) {
  static const char schema[] = "{\"type\": \"array\", \"minItems\": 2, \"items\": false, \"prefixItems\": "
                               "[{\"const\": 1.25}, {\"type\": \"number\", \"minimum\": 0.5, \"maximum\": 0.75}]}";
  static const float logits[TINY_VOCABULARY];
  squall_model *model;
  squall_tokenizer *tokenizer;
  squall_template *compiled;
  squall_grammar *grammar;
  squall_sampler *sampler;
  char *text;
  assert_ok(
      squall_template_create(NULL, "{{ 1.5 + x }} {{ '%.2f' % x }} {{ '2.5' | float }} {{ x | tojson }}", &compiled));
  assert_ok(squall_template_render(compiled, "{\"x\": 0.25}", &text, &(size_t){0}));
  cr_assert_str_eq(text, "1.75 0.25 2.5 0.25");
  append_and_free(all, text);
  assert_ok(squall_model_open(path, NULL, &model));
  assert_ok(squall_tokenizer_create(model, &tokenizer));
  assert_ok(squall_grammar_from_schema(schema, strlen(schema), &grammar));
  assert_fails(squall_sampler_create(SQUALL_SAMPLER_OPTIONS(.top_p = 1.5F), &sampler), SQUALL_INVALID_ARGUMENT, "1.5");
  assert_ok(squall_sampler_create(SQUALL_SAMPLER_OPTIONS(.tokenizer = tokenizer, .grammar = grammar, .temperature = 1),
                                  &sampler));
  squall_token token = 0;
  for (int i = 0; i < 60 && (i == 0 || !squall_token_is_end(tokenizer, token)); i++) {
    assert_ok(squall_sampler_draw(sampler, logits, TINY_VOCABULARY, &token));
    sq_text_format(all, "%d ", token);
  }
  squall_sampler_free(sampler);
  squall_grammar_free(grammar);
  squall_template_free(compiled);
  squall_tokenizer_free(tokenizer);
  squall_model_free(model);
}

static sq_text describe_all(void) {
  sq_text all = {0};
  squall_device *cpu = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1));
  const char *path = tiny_file("llama", "f32", "rope.freq_base=500.5");
  describe_model(path, cpu, &all);
  describe_model(SQ_SOURCE_DIR "/tests/planners/data/granite", cpu, &all);
  describe_graph(&all);
  describe_texts(path, &all);
  squall_device_free(cpu);
  return all;
}

Test(locale, a_decimal_comma_changes_nothing) {
  sq_text plain = describe_all();
  use_decimal_comma();
  char half[8];
  cr_assert(setlocale(LC_ALL, "") && snprintf(half, sizeof half, "%.1f", 0.5) && strcmp(half, "0,5") == 0);
  sq_text german = describe_all();
  cr_assert(german.size == plain.size && memcmp(german.data, plain.data, plain.size) == 0);
  sq_text_free(&plain);
  sq_text_free(&german);
}
