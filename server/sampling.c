// A request's options for its sampler and its generator.
#include "base/numbers.h"
#include "server/fields.h"
#include "server/generation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STOPS = 64, LONGEST_STOP = 1024 };

#define AT(field) offsetof(squall_sampler_options, field)

// Beyond OpenAI's first four, the names are llama-server's and vLLM's.
static const struct {
  const char *name;
  size_t offset;
  double least, most;
} reals[] = {
    {"temperature", AT(temperature), 0, 100},
    {"top_p", AT(top_p), 0, 1},
    {"frequency_penalty", AT(frequency_penalty), -2, 2},
    {"presence_penalty", AT(presence_penalty), -2, 2},
    {"min_p", AT(min_p), 0, 1},
    {"typical_p", AT(typical_p), 0, 1},
    {"repeat_penalty", AT(repetition_penalty), 0.001, 1000},
    {"repetition_penalty", AT(repetition_penalty), 0.001, 1000},
    {"dry_multiplier", AT(dry_multiplier), 0, 1000},
    {"dry_base", AT(dry_base), 1, 1000},
    {"mirostat_tau", AT(mirostat_tau), 0, 1000},
    {"mirostat_eta", AT(mirostat_eta), 0, 1000},
};

static squall_status *read_numbers(sq_fields body, squall_sampler_options *o) {
  for (size_t i = 0; i < SQ_COUNT(reals); i++)
    SQ_TRY(sq_read_float(body, reals[i].name, reals[i].least, reals[i].most, (float *)((char *)o + reals[i].offset)));
  SQ_TRY(sq_read_integer(body, "top_k", -1, INT32_MAX, &o->top_k));
  SQ_TRY(sq_read_integer(body, "mirostat", 0, 2, &o->mirostat));
  SQ_TRY(sq_read_integer(body, "dry_allowed_length", 0, INT32_MAX, &o->dry_allowed_length));
  o->top_k = (int32_t)sq_max(o->top_k, 0);
  // To the library, a top-p of 0 is off. And OpenAI's penalties see the whole answer.
  if (o->top_p == 0 && sq_has_field(body, "top_p")) o->top_k = 1;
  if (json_number_value(json_object_get(body.object, "frequency_penalty")) != 0 ||
      json_number_value(json_object_get(body.object, "presence_penalty")) != 0)
    o->penalty_window = 0;
  return NULL;
}

static squall_status *read_biases(sq_fields body, squall_sampler_options *o) {
  sq_fields given;
  SQ_TRY(sq_read_object(body, "logit_bias", &given));
  if (!json_object_size(given.object)) return NULL;
  squall_logit_bias *biases = SQ_NEW(&body.x->arena, squall_logit_bias, json_object_size(given.object));
  if (!biases) return sq_out_of_memory();
  o->biases = biases;
  o->bias_count = json_object_size(given.object);
  const int32_t vocabulary = body.x->service->options.vocabulary_size;
  for (void *at = json_object_iter(given.object); at; at = json_object_iter_next(given.object, at), biases++) {
    const char *key = json_object_iter_key(at);
    if (!*key || key[strspn(key, "0123456789")] || strtoll(key, NULL, 10) >= vocabulary)
      return sq_refuse_field(body, "logit_bias", "has the key '%.40s', which is not a token from 0 to %d", key,
                             vocabulary - 1);
    biases->token = (squall_token)strtol(key, NULL, 10);
    SQ_TRY(sq_read_float(given, key, -100, 100, &biases->bias));
    if (biases->bias == -100) biases->bias = -INFINITY;
  }
  return NULL;
}

// An empty stop is left out, since some front ends send one for a blank box.
static squall_status *read_stops(sq_fields body, squall_generator_options *o) {
  json_t *given;
  SQ_TRY(sq_read_field(body, "stop", SQ_STRING | SQ_LIST, &given));
  if (!given) return NULL;
  const size_t count = json_is_array(given) ? json_array_size(given) : 1;
  if (count > MOST_STOPS) return sq_refuse_field(body, "stop", "has more than %d items", MOST_STOPS);
  const char **stops = SQ_NEW(&body.x->arena, const char *, count + 1);
  if (!(o->stops = stops)) return sq_out_of_memory();
  for (size_t i = 0; i < count; i++) {
    const json_t *stop = json_is_array(given) ? json_array_get(given, i) : given;
    const char *text = json_string_value(stop);
    if (!text || strnlen(text, LONGEST_STOP) != json_string_length(stop))
      return sq_refuse_field(body, "stop", "takes strings of at most %d bytes, without U+0000", LONGEST_STOP);
    if (*text) *stops++ = text;
  }
  return NULL;
}

// The server's own limit is also the most that a request may ask for.
static squall_status *read_limit(sq_fields body, const char *name, squall_generator_options *o) {
  const int32_t most = body.x->service->options.generator.max_tokens;
  int32_t asked = 0;
  if (!sq_has_field(body, name)) return NULL;
  SQ_TRY(sq_read_integer(body, name, -1, INT32_MAX, &asked));
  if (asked == 0) return sq_refuse_field(body, name, "must be at least 1, or -1 for no limit");
  o->max_tokens = asked < 0 || (most && most < asked) ? most : asked;
  return NULL;
}

squall_status *sq_read_sampling(sq_generation *g) {
  const sq_fields body = sq_body_fields(g->x);
  json_t *seed;
  SQ_TRY(sq_read_field(body, "seed", SQ_WHOLE_NUMBER, &seed));
  if (seed && json_integer_value(seed) != -1)
    g->sampler.seed = (uint64_t)json_integer_value(seed);
  else if (!g->x->service->options.fixed_seed)
    g->sampler.seed = sq_random_bits(&g->random);
  SQ_TRY(read_numbers(body, &g->sampler));
  SQ_TRY(read_biases(body, &g->sampler));
  SQ_TRY(read_stops(body, &g->generator));
  SQ_TRY(read_limit(body, "max_tokens", &g->generator));
  SQ_TRY(read_limit(body, "max_completion_tokens", &g->generator));
  return sq_read_switch(body, "ignore_eos", &g->generator.ignore_end);
}

// ---- Grammars

static squall_status *read_response_format(sq_generation *g) {
  enum { TEXT, ANY_OBJECT, SCHEMA };
  sq_fields format, wrapper;
  json_t *schema = NULL;
  int type = TEXT;
  SQ_TRY(sq_read_object(sq_body_fields(g->x), "response_format", &format));
  if (json_object_size(format.object)) SQ_TRY(sq_need_word(format, "type", &(const char *){NULL}));
  SQ_TRY(sq_read_choice(format, "type", "text|json_object|json_schema", &type));
  if (type == TEXT) return NULL;
  SQ_TRY(sq_read_object(format, "json_schema", &wrapper));
  if (type == ANY_OBJECT) wrapper = format; // where llama-server takes a schema too
  SQ_TRY((type == SCHEMA ? sq_need_field : sq_read_field)(wrapper, "schema", SQ_OBJECT, &schema));
  const char *text = schema ? sq_dump_json(&g->x->arena, schema) : "{\"type\": \"object\"}";
  if (!text) return sq_out_of_memory();
  return sq_blame_field(g->x, sq_field_path(wrapper, "schema"),
                        squall_grammar_from_schema(text, strlen(text), &g->grammar));
}

squall_status *sq_read_grammar(sq_generation *g) {
  const sq_fields body = sq_body_fields(g->x);
  const char *gbnf = "";
  SQ_TRY(sq_read_word(body, "grammar", &gbnf));
  SQ_TRY(read_response_format(g));
  if (*gbnf && (g->grammar || g->toolbox.required))
    return sq_refuse_field(body, "grammar", "cannot go with a response_format or a required call");
  if (*gbnf)
    SQ_TRY(sq_blame_field(g->x, "grammar", squall_grammar_from_gbnf(gbnf, strlen(gbnf), &g->grammar)));
  else
    SQ_TRY(sq_toolbox_constrain(g->x, &g->toolbox, &g->generator, &g->grammar));
  if (g->grammar) g->sampler.grammar = g->grammar;
  return NULL;
}
