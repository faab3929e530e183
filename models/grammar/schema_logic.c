// What follows from a schema: whether it accepts a given value, and whether two schemas exclude each other.
#include "base/utf8.h"
#include "models/grammar/schema.h"
#include "models/json.h"

#include <math.h>

enum { MAX_DEPTH = 512, MAX_PROPERTY_DEPTH = 3, COMPARISONS_PER_WORK = 4 };

void sq_schema_of_property(sq_terms *t, const sq_schema *schema, const char *name, sq_schemas *found) {
  const size_t before = found->count;
  sq_schema *named = sq_names_find(&schema->named, name);
  if (named) SQ_DRAFT_PUSH(t->draft, found->at, found->count, named);
  for (size_t i = 0; i < schema->pattern_count; i++)
    if (sq_term_matches(t, schema->patterns[i].names, sq_span_of(name)))
      SQ_DRAFT_PUSH(t->draft, found->at, found->count, schema->patterns[i].schema);
  if (found->count == before && schema->additional)
    SQ_DRAFT_PUSH(t->draft, found->at, found->count, schema->additional);
}

bool sq_json_same(sq_terms *t, const json_t *a, const json_t *b) {
  if (++t->comparisons % COMPARISONS_PER_WORK == 0) sq_terms_spend(t, 1 + json_string_length(a) / 64);
  if (json_typeof(a) != json_typeof(b))
    return json_is_number(a) && json_is_number(b) && json_number_value(a) == json_number_value(b);
  if (json_is_array(a)) {
    bool same = json_array_size(a) == json_array_size(b);
    for (size_t i = 0; same && i < json_array_size(a); i++)
      same = sq_json_same(t, json_array_get(a, i), json_array_get(b, i));
    return same;
  }
  if (!json_is_object(a)) return json_equal(a, b);
  if (json_object_size(a) != json_object_size(b)) return false;
  const char *key;
  size_t size;
  json_t *member;
  json_object_keylen_foreach((json_t *)a, key, size, member) {
    sq_terms_spend(t, 1 + size / 64);
    const json_t *other = json_object_getn(b, key, size);
    if (!other || !sq_json_same(t, member, other)) return false;
  }
  return true;
}

// ---- Accepting a value

static bool accepts(sq_terms *t, const sq_schema *schema, json_t *value, int depth);

static bool within(sq_count_range range, size_t count) { return count >= range.min && count <= range.max; }

static unsigned type_of(const json_t *value) {
  switch (json_typeof(value)) {
  case JSON_OBJECT: return SQ_JSON_OBJECT;
  case JSON_ARRAY: return SQ_JSON_ARRAY;
  case JSON_STRING: return SQ_JSON_STRING;
  case JSON_INTEGER: return SQ_JSON_INTEGER;
  case JSON_REAL: return json_real_value(value) == floor(json_real_value(value)) ? SQ_JSON_INTEGER : SQ_JSON_FRACTION;
  case JSON_NULL: return SQ_JSON_NULL;
  default: return SQ_JSON_BOOLEAN;
  }
}

// Whether `value` is among the first `count` items of an array.
static bool is_among(sq_terms *t, const json_t *value, const json_t *array, size_t count) {
  size_t i = 0;
  while (i < count && !sq_json_same(t, value, json_array_get(array, i))) i++;
  return i < count;
}

static bool accepts_string(sq_terms *t, const sq_schema *schema, sq_span text) {
  return within(schema->length, sq_utf8_count(text)) && sq_term_matches(t, schema->text, text);
}

static __attribute__((noinline)) bool accepts_number(sq_terms *t, const sq_schema *schema, const json_t *number) {
  const sq_decimal decimal = sq_decimal_of(number);
  return sq_term_matches(t, schema->digits, sq_span_of(decimal.text));
}

static bool accepts_array(sq_terms *t, const sq_schema *schema, json_t *array, int depth) {
  for (size_t i = 0; i < json_array_size(array); i++) {
    json_t *item = json_array_get(array, i);
    if (!accepts(t, sq_schema_of_item(schema, i), item, depth) || (schema->unique && is_among(t, item, array, i)))
      return false;
  }
  return within(schema->item_count, json_array_size(array));
}

static bool accepts_object(sq_terms *t, const sq_schema *schema, json_t *object, int depth) {
  for (size_t i = 0; i < json_array_size(schema->required); i++)
    if (!json_object_get(object, json_string_value(json_array_get(schema->required, i)))) return false;
  const char *name;
  json_t *value;
  json_object_foreach(object, name, value) {
    sq_schemas found = {0};
    sq_schema_of_property(t, schema, name, &found);
    for (size_t i = 0; i < found.count; i++)
      if (!accepts(t, found.at[i], value, depth)) return false;
    if (!sq_term_matches(t, sq_schema_strings(t, schema->names), sq_span_of(name))) return false;
  }
  return within(schema->property_count, json_object_size(object));
}

static bool accepts(sq_terms *t, const sq_schema *schema, json_t *value, int depth) {
  if (!schema) return true;
  if (++depth > MAX_DEPTH)
    sq_draft_fail(t->draft, sq_fail(SQUALL_UNSUPPORTED, "a value of 'enum' or 'const' nests too deep"));
  if (!sq_terms_spend(t, 1) || !(schema->types & type_of(value))) return false;
  if (schema->constant && !sq_json_same(t, value, schema->constant)) return false;
  if (schema->values && !is_among(t, value, schema->values, json_array_size(schema->values))) return false;
  for (size_t i = 0; i < schema->all.count; i++)
    if (!accepts(t, schema->all.at[i], value, depth)) return false;
  for (size_t i = 0; i < schema->branches.count; i++)
    if (accepts(t, schema->branches.at[i], value, depth)) return true;
  if (schema->branches.count) return false;
  if (json_is_string(value)) return accepts_string(t, schema, sq_json_span(value));
  if (json_is_number(value)) return accepts_number(t, schema, value);
  if (json_is_array(value)) return accepts_array(t, schema, value, depth);
  return !json_is_object(value) || accepts_object(t, schema, value, depth);
}

bool sq_schema_accepts(sq_terms *t, const sq_schema *schema, json_t *value) { return accepts(t, schema, value, 0); }

// ---- Strings

static sq_term *string_term(sq_terms *t, const json_t *value) {
  return json_is_string(value) ? sq_term_text(t, sq_json_span(value)) : t->none;
}

sq_term *sq_schema_strings(sq_terms *t, sq_schema *schema) {
  if (!schema) return t->all;
  if (schema->strings) return schema->strings;
  sq_term *term = schema->types & SQ_JSON_STRING ? sq_term_of_length(t, schema->text, schema->length) : t->none;
  if (schema->constant) term = sq_term_and(t, term, string_term(t, schema->constant));
  for (size_t i = 0; i < schema->all.count; i++) term = sq_term_and(t, term, sq_schema_strings(t, schema->all.at[i]));
  const size_t count = schema->values ? json_array_size(schema->values) : schema->branches.count;
  sq_term **choices = schema->values || count ? sq_draft_alloc(t->draft, count, sizeof *choices) : NULL;
  for (size_t i = 0; choices && i < count; i++)
    choices[i] = schema->values ? string_term(t, json_array_get(schema->values, i))
                                : sq_schema_strings(t, schema->branches.at[i]);
  return schema->strings = choices ? sq_term_and(t, term, sq_term_join(t, SQ_TERM_OR, choices, count)) : term;
}

// ---- Exclusion. These give the types of which a value may satisfy both schemas, and err towards more.

typedef struct {
  sq_terms *terms;
  const sq_schema *parent; // one that the value is known to satisfy, or NULL
  int depth;               // in properties
} setting;

static unsigned shared_types(const setting *s, const sq_schema *a, const sq_schema *b);

static bool apart(sq_count_range a, sq_count_range b) { return a.max < b.min || b.max < a.min; }

// Whether one of the `required` properties can have no value under both schemas.
static bool differ_in(const setting *s, const json_t *required, const sq_schema *a, const sq_schema *b) {
  const setting inner = {s->terms, NULL, s->depth + 1};
  for (size_t i = 0; i < json_array_size(required) && s->depth < MAX_PROPERTY_DEPTH; i++) {
    sq_schemas found = {0};
    sq_schema_of_property(s->terms, a, json_string_value(json_array_get(required, i)), &found);
    sq_schema_of_property(s->terms, b, json_string_value(json_array_get(required, i)), &found);
    if (found.count && !shared_types(&inner, found.at[0], found.at[found.count - 1])) return true;
  }
  return false;
}

static bool differ_within_parent(const setting *s, const sq_schema *a, const sq_schema *b) {
  if (!s->parent) return false;
  for (size_t i = 0; i < s->parent->all.count; i++)
    if (differ_in(s, s->parent->all.at[i]->required, a, b)) return true;
  return differ_in(s, s->parent->required, a, b);
}

// By the two nodes' own keywords.
static unsigned directly_shared_types(const setting *s, const sq_schema *a, const sq_schema *b) {
  unsigned types = a->types & b->types;
  if (a->highest < b->lowest || b->highest < a->lowest) types &= ~(unsigned)SQ_JSON_NUMBER;
  if (apart(a->length, b->length)) types &= ~(unsigned)SQ_JSON_STRING;
  if (apart(a->item_count, b->item_count)) types &= ~(unsigned)SQ_JSON_ARRAY;
  if (types & SQ_JSON_OBJECT &&
      (differ_in(s, a->required, a, b) || differ_in(s, b->required, a, b) || differ_within_parent(s, a, b)))
    types &= ~(unsigned)SQ_JSON_OBJECT;
  return types;
}

// Of the values that `a` lists.
static unsigned listed_types(const setting *s, const sq_schema *a, const sq_schema *b) {
  if (a->constant) return sq_schema_accepts(s->terms, b, a->constant) ? type_of(a->constant) : 0;
  unsigned types = a->values ? 0 : SQ_JSON_ANY;
  for (size_t i = 0; i < json_array_size(a->values); i++)
    if (sq_schema_accepts(s->terms, b, json_array_get(a->values, i))) types |= type_of(json_array_get(a->values, i));
  return types;
}

// Takes `a` apart, and at each of its nodes `b`, if that is still `whole`.
static unsigned shared_by_parts(const setting *s, const sq_schema *a, const sq_schema *b, bool whole) {
  if (!sq_terms_spend(s->terms, 1)) return 0;
  unsigned types = a->branches.count ? 0 : listed_types(s, a, b);
  if (types) types &= whole ? shared_by_parts(s, b, a, false) : directly_shared_types(s, a, b);
  for (size_t i = 0; i < a->branches.count; i++) types |= shared_by_parts(s, a->branches.at[i], b, whole);
  for (size_t i = 0; i < a->all.count && types; i++) types &= shared_by_parts(s, a->all.at[i], b, whole);
  return types;
}

static unsigned shared_types(const setting *s, const sq_schema *a, const sq_schema *b) {
  return shared_by_parts(s, a, b, true);
}

void sq_schema_check_one_of(sq_terms *t, const sq_schema *schema) {
  const setting s = {t, schema};
  for (size_t i = 0; i < schema->one_of.count && !t->draft->status; i++)
    for (size_t k = 0; k < i && !t->draft->status; k++)
      if (schema->types & shared_types(&s, schema->one_of.at[k], schema->one_of.at[i]))
        sq_draft_fail(t->draft, sq_fail(SQUALL_UNSUPPORTED,
                                        "a value might satisfy both branch %zu and branch %zu, which cannot be ruled "
                                        "out: use anyOf, or give each a required property with its own const",
                                        k, i));
}
