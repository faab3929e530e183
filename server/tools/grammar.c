// The grammar of calls: a format's forms as GBNF, around the compiled schema of each tool.
#include "server/fields.h"
#include "server/tools/toolbox.h"

#include <string.h>

typedef struct {
  sq_exchange *x;
  const sq_tool_format *format;
  sq_text gbnf;
  const char **names;
  squall_grammar **parts; // each tool's schema, and then the answer's grammar
  size_t count;
} draft;

// -1 unless the text is a marker, and one token of the model.
static squall_token marker_token(const draft *d, sq_span text) {
  if (text.size < 3 || !strchr("<[", *text.data)) return -1;
  squall_token *tokens = NULL;
  size_t count = 0;
  squall_status_free(squall_tokenize(d->x->service->options.tokenizer, text.data, text.size,
                                     SQUALL_TOKENIZE_OPTIONS(.no_bos = true, .parse_special = true), &tokens, &count));
  const squall_token token = count == 1 ? tokens[0] : -1;
  squall_free(tokens);
  return token;
}

static void put_text(draft *d, sq_span text) {
  const squall_token token = marker_token(d, text);
  if (token >= 0) {
    sq_text_format(&d->gbnf, " <[%d]>", token);
    return;
  }
  sq_text_append(&d->gbnf, " \"", 2);
  for (const char *at = text.data; at < text.data + text.size; at++)
    sq_text_format(&d->gbnf, *at == '"' || *at == '\n' ? "\\x%02x" : "%c", *at);
  sq_text_append(&d->gbnf, "\"", 1);
}

// `name` and `rule` are those of the tool, in the form of a call.
static void put_form(draft *d, const char *form, const char *name, const char *rule) {
  for (sq_span part; sq_form_next(&form, &part);)
    if (sq_span_is(part, "#"))
      sq_text_format(&d->gbnf, " [a-zA-Z0-9]{9}");
    else if (sq_span_is(part, "$"))
      sq_text_format(&d->gbnf, " %s", rule);
    else
      put_text(d, name && sq_span_is(part, "%") ? sq_span_of(name) : part);
}

static void put(draft *d, const char *gbnf, const char *form) {
  sq_text_format(&d->gbnf, "%s", gbnf);
  put_form(d, form, NULL, "");
}

static squall_status *put_calls(draft *d, const sq_toolbox *box) {
  const char *name;
  const json_t *schema;
  put(d, "call ::=", NULL);
  json_object_foreach(box->functions, name, schema) {
    const char *text = sq_dump_json(&d->x->arena, schema);
    const char *rule = d->names[d->count] = sq_arena_format(&d->x->arena, "arguments-%zu", d->count);
    if (!text || !rule) return sq_out_of_memory();
    SQ_TRY(
        sq_annotate(squall_grammar_from_schema(text, strlen(text), &d->parts[d->count]), "the parameters of %s", name));
    put(d, d->count++ ? " |" : "", NULL);
    put_form(d, d->format->call, name, rule);
  }
  put(d, "\ncalls ::=", d->format->opening);
  if (!box->single) {
    put(d, " (call", d->format->separator);
    put(d, ")*", NULL);
  }
  put(d, " call", d->format->closing);
  return NULL;
}

static void put_thought(draft *d, const squall_generator_options *generator) {
  const squall_token end = marker_token(d, sq_span_of(d->format->thought_end));
  if (generator->reasoning == SQUALL_REASONING_OFF || end < 0) return;
  put(d, " (", d->format->thought);
  sq_text_format(&d->gbnf, generator->reasoning_budget ? " !<[%d]>{0,%d}" : " !<[%d]>*", end,
                 generator->reasoning_budget);
  put(d, "", d->format->thought_end);
  put(d, "", d->format->next_message);
  put(d, ")?", NULL);
}

// The token that starts a model's calls, and nothing else; or -1.
static squall_token trigger_of(const draft *d) {
  const char *form = d->format->opening ? d->format->opening : d->format->call;
  sq_span first;
  return !d->format->thought && sq_form_next(&form, &first) ? marker_token(d, first) : -1;
}

static squall_status *compose(draft *d, const sq_toolbox *box, squall_generator_options *generator,
                              squall_grammar *answer, squall_grammar **grammar) {
  SQ_TRY(put_calls(d, box));
  put(d, "\nroot ::=", NULL);
  if (d->format->thought) put_thought(d, generator);
  if (box->required) {
    put(d, " calls", NULL);
  } else if (answer) {
    put(d, " (calls |", d->format->answer);
    put(d, " answer)", NULL);
  } else {
    sq_text_format(&d->gbnf, " !<[%d]>* calls?", trigger_of(d));
  }
  generator->continues = d->format->thought != NULL;
  SQ_TRY(sq_text_status(&d->gbnf));
  d->names[d->count] = "answer";
  d->parts[d->count] = answer;
  return squall_grammar_compose(d->gbnf.data, d->gbnf.size, d->names, (const squall_grammar *const *)d->parts,
                                d->count + (answer != NULL), grammar);
}

squall_status *sq_toolbox_constrain(sq_exchange *x, const sq_toolbox *box, squall_generator_options *generator,
                                    squall_grammar **grammar) {
  const size_t most = json_object_size(box->functions) + 1;
  draft d = {x, x->service->style.format, .names = SQ_NEW(&x->arena, const char *, most),
             .parts = SQ_NEW(&x->arena, squall_grammar *, most)};
  if (!d.names || !d.parts) return sq_out_of_memory();
  if (!box->tools || !(box->required || *grammar || (box->strict && trigger_of(&d) >= 0))) return NULL;
  squall_grammar *answer = *grammar;
  *grammar = NULL;
  squall_status *status = compose(&d, box, generator, answer, grammar);
  for (size_t i = 0; i < d.count; i++) squall_grammar_free(d.parts[i]);
  squall_grammar_free(answer);
  sq_text_free(&d.gbnf);
  return sq_blame_field(x, "tools", status);
}
