// JSON Schema. A schema is read into nodes, which then become rules for some of the values that satisfy it.
#ifndef SQ_MODELS_GRAMMAR_SCHEMA_H
#define SQ_MODELS_GRAMMAR_SCHEMA_H

#include "base/names.h"
#include "models/grammar/scalars.h"

// The text is valid UTF-8. The caller frees the arena of `rules` in any case.
squall_status *sq_schema_compile(sq_span text, sq_rules *rules);

// A number is an integer or a fraction.
enum {
  SQ_JSON_NULL = 1,
  SQ_JSON_BOOLEAN = 2,
  SQ_JSON_INTEGER = 4,
  SQ_JSON_FRACTION = 8,
  SQ_JSON_STRING = 16,
  SQ_JSON_ARRAY = 32,
  SQ_JSON_OBJECT = 64,
  SQ_JSON_NUMBER = SQ_JSON_INTEGER | SQ_JSON_FRACTION,
  SQ_JSON_ANY = 127,
};

typedef struct sq_schema sq_schema;

typedef struct {
  sq_schema **at;
  size_t count;
} sq_schemas;

typedef struct {
  sq_term *names;
  sq_schema *schema;
} sq_pattern_property;

// A value must satisfy every field. A NULL schema allows anything.
struct sq_schema {
  json_t *json, *document; // `document` is what its references start from
  const char *place;       // such as #/properties/age
  size_t id;
  unsigned types;
  unsigned implied_types; // those that its keywords speak of
  json_t *values;         // an array
  json_t *constant;
  sq_schemas all;      // allOf, $ref, and a node for each anyOf and oneOf
  sq_schemas branches; // in such a node. One of them must hold
  sq_schemas one_of;   // the branches of its oneOf

  sq_term *digits; // of numbers
  double lowest, highest;
  size_t whole, places; // the most digits that a bound has

  sq_term *text;
  sq_count_range length;

  sq_schemas prefix;
  sq_schema *items;
  sq_count_range item_count;
  bool unique;

  json_t *properties, *required;
  sq_names named; // the nodes of `properties`
  sq_pattern_property *patterns;
  size_t pattern_count;
  sq_schema *additional, *names;
  sq_count_range property_count;

  int height;       // of its tree of `all` and `branches`, once that is checked
  size_t visit;     // for whoever walks the nodes
  sq_term *strings; // once sq_schema_strings has made it
};

// NULL after a failure. The nodes borrow from `json`, and live in the draft of `terms`.
sq_schema *sq_schema_read(sq_terms *terms, json_t *json);

// Says where the draft's failure lies, if it has just failed.
void sq_schema_blame(sq_draft *draft, const sq_schema *schema, const char *keyword);

// ---- What follows from a schema

// Adds the schemas that `schema` has for the property `name`.
void sq_schema_of_property(sq_terms *terms, const sq_schema *schema, const char *name, sq_schemas *found);
static inline sq_schema *sq_schema_of_item(const sq_schema *schema, size_t index) {
  return index < schema->prefix.count ? schema->prefix.at[index] : schema->items;
}

// The strings that it accepts.
sq_term *sq_schema_strings(sq_terms *terms, sq_schema *schema);
// Takes each oneOf for an anyOf, which it is if its branches exclude each other.
bool sq_schema_accepts(sq_terms *terms, const sq_schema *schema, json_t *value);
// Fails the draft unless no value of `schema` can satisfy two branches of its oneOf.
void sq_schema_check_one_of(sq_terms *terms, const sq_schema *schema);
bool sq_json_same(sq_terms *terms, const json_t *a, const json_t *b);

#endif
