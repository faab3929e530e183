// Reading a schema's keywords into nodes. Only what the root can reach is read, each node once.
#include "base/numbers.h"
#include "models/grammar/schema.h"
#include "models/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_HEIGHT = 128, BEING_CHECKED = -1, MAX_COUNT = 1000000000 };

typedef struct {
  sq_terms *terms;
  sq_draft *draft;
  sq_schemas nodes;
  sq_names by_address;
  sq_schema *node;     // the one being read
  const char *keyword; // likewise
} reader;

void sq_schema_blame(sq_draft *draft, const sq_schema *schema, const char *keyword) {
  draft->status = keyword ? sq_annotate(draft->status, "'%s' at %s", keyword, schema->place)
                          : sq_annotate(draft->status, "the schema at %s", schema->place);
}

static bool expect(reader *r, bool right, const char *what) {
  if (!right) sq_draft_fail(r->draft, sq_fail(SQUALL_INVALID_ARGUMENT, "expected %s", what));
  return right;
}

static json_t *sibling(const reader *r, const char *keyword) { return json_object_get(r->node->json, keyword); }

static char *checked(reader *r, char *text) {
  if (!text) sq_draft_fail(r->draft, sq_out_of_memory());
  return text;
}

// ---- Nodes

static sq_schema *new_node(reader *r, json_t *json, json_t *document, const char *place) {
  sq_schema *node = sq_draft_alloc(r->draft, 1, sizeof *node);
  if (!node) return NULL;
  const sq_count_range any = {0, SQ_UNBOUNDED};
  *node = (sq_schema){json,
                      document,
                      place,
                      r->nodes.count,
                      json_is_false(json) ? 0 : SQ_JSON_ANY,
                      .digits = r->terms->all,
                      .lowest = -INFINITY,
                      .highest = INFINITY,
                      .text = r->terms->all,
                      .length = any,
                      .item_count = any,
                      .property_count = any};
  SQ_DRAFT_PUSH(r->draft, r->nodes.at, r->nodes.count, node);
  return node;
}

static bool is_document(const json_t *json) {
  const char *id = json_string_value(json_object_get(json, "$id"));
  return id && *id != '#';
}

// NULL after a failure. The node is read in its turn.
static sq_schema *node_for(reader *r, json_t *json, json_t *document, const char *place) {
  if (!json_is_object(json) && !json_is_boolean(json)) {
    sq_draft_fail(r->draft, sq_fail(SQUALL_INVALID_ARGUMENT, "%s is not a schema: expected an object", place));
    return NULL;
  }
  const char *address = checked(r, sq_arena_format(&r->draft->arena, "%p", (void *)json));
  sq_schema *node = address ? sq_names_find(&r->by_address, address) : NULL;
  if (node || !(node = new_node(r, json, is_document(json) ? json : document, place))) return node;
  if (!sq_names_add(&r->by_address, &r->draft->arena, address, node)) sq_draft_fail(r->draft, sq_out_of_memory());
  return node;
}

// The node for the keyword's value or, with a `key`, for a part of it.
static sq_schema *child(reader *r, json_t *json, const char *key) {
  const char *place = checked(
      r, sq_arena_format(&r->draft->arena, "%s/%s%s%s", r->node->place, r->keyword, key ? "/" : "", key ? key : ""));
  return place ? node_for(r, json, r->node->document, place) : NULL;
}

static void append(reader *r, sq_schemas *list, sq_schema *node) {
  SQ_DRAFT_PUSH(r->draft, list->at, list->count, node);
}

static void append_children(reader *r, json_t *value, sq_schemas *list) {
  expect(r, json_is_array(value), "an array of schemas");
  for (size_t i = 0; i < json_array_size(value); i++) {
    char key[24];
    snprintf(key, sizeof key, "%zu", i);
    append(r, list, child(r, json_array_get(value, i), key));
  }
}

// ---- Keywords for any value

static void read_type(reader *r, json_t *value) {
  static const struct {
    const char *name;
    unsigned types;
  } names[] = {{"null", SQ_JSON_NULL},     {"boolean", SQ_JSON_BOOLEAN}, {"integer", SQ_JSON_INTEGER},
               {"number", SQ_JSON_NUMBER}, {"string", SQ_JSON_STRING},   {"array", SQ_JSON_ARRAY},
               {"object", SQ_JSON_OBJECT}};
  r->node->types = 0;
  for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
    const char *name = json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
    size_t k = 0;
    while (k < SQ_COUNT(names) && !(name && strcmp(name, names[k].name) == 0)) k++;
    if (expect(r, k < SQ_COUNT(names), "null, boolean, integer, number, string, array or object"))
      r->node->types |= names[k].types;
  }
}

static void read_enum(reader *r, json_t *value) {
  if (expect(r, json_is_array(value), "an array")) r->node->values = value;
}

static void read_const(reader *r, json_t *value) { r->node->constant = value; }
static void read_all_of(reader *r, json_t *value) { append_children(r, value, &r->node->all); }

static void read_choice(reader *r, json_t *value) {
  sq_schema *choice = new_node(r, NULL, NULL, r->node->place);
  if (!choice || !expect(r, json_array_size(value), "an array of one or more schemas")) return;
  append_children(r, value, &choice->branches);
  append(r, &r->node->all, choice);
  if (value == sibling(r, "oneOf")) r->node->one_of = choice->branches;
}

// Moves past one "/key" of a JSON pointer inside a URI, and gives that part of `json`, or NULL.
static json_t *follow_key(reader *r, json_t *json, const char **pointer) {
  const char *at = *pointer + 1, *end = *pointer = strchrnul(at, '/');
  char *key = sq_draft_alloc(r->draft, (size_t)(end - at) + 1, 1);
  if (!key) return NULL;
  for (size_t size = 0; at < end; size++) {
    key[size] = *at++;
    const int64_t byte = key[size] == '%' ? sq_read_hex(&at, end, 2) : -1;
    if (byte >= 0) key[size] = (char)byte;
    if (key[size] == '~' && (*at == '0' || *at == '1')) key[size] = *at++ == '0' ? '~' : '/';
  }
  if (!json_is_array(json)) return json_object_get(json, key);
  return *key && !key[strspn(key, "0123456789")] ? json_array_get(json, strtoul(key, NULL, 10)) : NULL;
}

static void read_reference(reader *r, json_t *value) {
  const char *reference = json_string_value(value);
  if (!expect(r, reference, "a string")) return;
  if (reference[0] != '#' || (reference[1] && reference[1] != '/')) {
    sq_draft_fail(r->draft,
                  sq_fail(SQUALL_UNSUPPORTED,
                          "cannot follow '%s': only a pointer into this schema, such as #/$defs/name", reference));
    return;
  }
  json_t *target = r->node->document, *document = target;
  for (const char *pointer = reference + 1; *pointer && target;)
    if (is_document(target = follow_key(r, target, &pointer))) document = target;
  if (target)
    append(r, &r->node->all, node_for(r, target, document, reference));
  else
    sq_draft_fail(r->draft, sq_fail(SQUALL_INVALID_ARGUMENT, "there is nothing at %s", reference));
}

// ---- Numbers and strings

static void add_bound(reader *r, const json_t *value, bool upper, bool exclusive) {
  if (!expect(r, json_is_number(value), "a number")) return;
  sq_schema *node = r->node;
  const sq_decimal bound = sq_decimal_of(value);
  sq_term *above = sq_term_above(r->terms, &bound, upper == exclusive);
  node->digits = sq_term_and(r->terms, node->digits, upper ? sq_term_not(r->terms, above) : above);
  // Room is needed only to get past a bound, away from zero.
  if (upper == (bound.start > 0) && bound.whole > node->whole) node->whole = bound.whole;
  if (bound.places > node->places) node->places = bound.places;
  double limit = json_number_value(value);
  if (exclusive && fabs(limit) < 0x1p53) limit = nextafter(limit, upper ? -INFINITY : INFINITY);
  if (upper)
    node->highest = fmin(node->highest, limit);
  else
    node->lowest = fmax(node->lowest, limit);
}

// In draft 4 and OpenAPI 3.0, the exclusive keywords are booleans that change the other two.
static void read_minimum(reader *r, json_t *value) {
  add_bound(r, value, false, json_is_true(sibling(r, "exclusiveMinimum")));
}
static void read_maximum(reader *r, json_t *value) {
  add_bound(r, value, true, json_is_true(sibling(r, "exclusiveMaximum")));
}
static void read_exclusive(reader *r, json_t *value) {
  if (!json_is_boolean(value)) add_bound(r, value, strcmp(r->keyword, "exclusiveMaximum") == 0, true);
}

static void read_multiple(reader *r, json_t *value) {
  if (!expect(r, json_number_value(value) > 0, "a positive number")) return;
  const sq_decimal factor = sq_decimal_of(value);
  sq_term *multiples = sq_term_multiples(r->terms, &factor);
  if (!multiples)
    sq_draft_fail(r->draft, sq_fail(SQUALL_UNSUPPORTED, "%s has too many digits to enforce", factor.text));
  if (multiples) r->node->digits = sq_term_and(r->terms, r->node->digits, multiples);
}

static void read_pattern(reader *r, json_t *value) {
  if (expect(r, json_is_string(value), "a string"))
    r->node->text = sq_term_and(r->terms, r->node->text, sq_term_pattern(r->terms, sq_json_span(value)));
}

// OpenAPI's int32 and its kin, which are bounds.
static bool read_integer_format(reader *r, const char *name) {
  const bool is_signed = *name != 'u';
  if (strncmp(name + !is_signed, "int", 3) != 0) return false;
  char *end;
  const long bits = strtol(name + !is_signed + 3, &end, 10);
  if (*end || bits < 0 || bits == 1) return false;
  const json_int_t most = bits && bits - is_signed < 63 ? ((json_int_t)1 << (bits - is_signed)) - 1 : INT64_MAX;
  json_t *bounds = json_pack("[II]", is_signed ? -most - 1 : 0, most);
  if (!bounds) sq_draft_fail(r->draft, sq_out_of_memory());
  for (size_t upper = 0; upper < json_array_size(bounds); upper++)
    add_bound(r, json_array_get(bounds, upper), upper, false);
  json_decref(bounds);
  return true;
}

static void read_format(reader *r, json_t *value) {
  const char *name = json_string_value(value);
  if (!expect(r, name, "a string") || read_integer_format(r, name)) return;
  const json_t *limit = sibling(r, "maxLength");
  const double max_length = limit ? fmax(json_number_value(limit), 0) : INFINITY;
  sq_term *format = sq_term_format(r->terms, name, (uint32_t)fmin(max_length, SQ_UNBOUNDED));
  if (!format) {
    sq_draft_fail(r->draft,
                  sq_fail(SQUALL_UNSUPPORTED, "the format '%s' cannot be enforced: give a pattern instead", name));
    return;
  }
  r->node->text = sq_term_and(r->terms, r->node->text, format);
  if (format != r->terms->all) r->node->implied_types |= SQ_JSON_STRING;
}

// Any of minLength, maxItems and their kin.
static void read_count(reader *r, json_t *value) {
  const double count = json_number_value(value);
  if (!expect(r, json_is_number(value) && count >= 0 && count == floor(count), "a whole number, 0 or more")) return;
  const char *counted = r->keyword + strlen("min");
  sq_count_range *range = *counted == 'L'   ? &r->node->length
                          : *counted == 'I' ? &r->node->item_count
                                            : &r->node->property_count;
  if (strncmp(r->keyword, "max", 3) == 0)
    range->max = (uint32_t)fmin(count, MAX_COUNT);
  else if (expect(r, count <= MAX_COUNT, "at most 1000000000"))
    range->min = (uint32_t)count;
}

// ---- Arrays and objects

static void read_prefix_items(reader *r, json_t *value) { append_children(r, value, &r->node->prefix); }

// Before 2020, a tuple was an array of `items`, and `additionalItems` came after it.
static void read_items(reader *r, json_t *value) {
  if (json_is_array(value) && !sibling(r, "prefixItems"))
    read_prefix_items(r, value);
  else
    r->node->items = child(r, value, NULL);
}

static void read_additional_items(reader *r, json_t *value) {
  if (json_is_array(sibling(r, "items"))) r->node->items = child(r, value, NULL);
}

static void read_unique(reader *r, json_t *value) {
  r->node->unique = expect(r, json_is_boolean(value), "true or false") && json_is_true(value);
}

static void read_properties(reader *r, json_t *value) {
  expect(r, json_is_object(value), "an object");
  r->node->properties = value;
  const char *name;
  json_t *property;
  json_object_foreach(value, name, property) {
    sq_schema *node = child(r, property, name);
    if (node && !sq_names_add(&r->node->named, &r->draft->arena, name, node))
      sq_draft_fail(r->draft, sq_out_of_memory());
  }
}

static void read_pattern_properties(reader *r, json_t *value) {
  expect(r, json_is_object(value), "an object");
  const char *pattern;
  json_t *property;
  json_object_foreach(value, pattern, property) {
    const sq_pattern_property added = {sq_term_pattern(r->terms, sq_span_of(pattern)), child(r, property, pattern)};
    SQ_DRAFT_PUSH(r->draft, r->node->patterns, r->node->pattern_count, added);
  }
}

static void read_required(reader *r, json_t *value) {
  bool names = json_is_array(value);
  for (size_t i = 0; names && i < json_array_size(value); i++) {
    const sq_span name = sq_json_span(json_array_get(value, i));
    names = name.data && strlen(name.data) == name.size;
  }
  if (expect(r, names, "an array of names")) r->node->required = value;
}

// OpenAPI requires the property that tells the branches apart, and so does Pydantic, even if it has a default.
static void read_discriminator(reader *r, json_t *value) {
  json_t *name = json_object_get(value, "propertyName");
  sq_schema *tagged = json_is_string(name) ? new_node(r, NULL, NULL, r->node->place) : NULL;
  if (!tagged) return;
  append(r, &r->node->all, tagged);
  tagged->required = json_pack("[s]", json_string_value(name));
  // The document keeps the array alive.
  if (json_object_set_new(value, "x-required", tagged->required)) sq_draft_fail(r->draft, sq_out_of_memory());
}

static void read_additional(reader *r, json_t *value) { r->node->additional = child(r, value, NULL); }
static void read_property_names(reader *r, json_t *value) { r->node->names = child(r, value, NULL); }

// ---- The table

static void refuse(reader *r, json_t *value) {
  (void)value;
  sq_draft_fail(r->draft, sq_fail(SQUALL_UNSUPPORTED, "a grammar cannot enforce this keyword"));
}

// A request's wrapper would otherwise be a schema that allows anything.
static void refuse_wrapper(reader *r, json_t *value) {
  if (r->node->id == 0 && json_is_object(value) && !sibling(r, "properties"))
    sq_draft_fail(r->draft, sq_fail(SQUALL_INVALID_ARGUMENT, "this is no keyword: give the schema that is inside it"));
}

// Any other keyword is an annotation, as the standard says.
static const struct {
  const char *name;
  void (*read)(reader *r, json_t *value);
  unsigned implies;
} keywords[] = {
    {"type", read_type},
    {"enum", read_enum},
    {"const", read_const},
    {"allOf", read_all_of},
    {"anyOf", read_choice},
    {"oneOf", read_choice},
    {"discriminator", read_discriminator},
    {"$ref", read_reference},
    {"format", read_format},
    {"minimum", read_minimum, SQ_JSON_NUMBER},
    {"maximum", read_maximum, SQ_JSON_NUMBER},
    {"exclusiveMinimum", read_exclusive, SQ_JSON_NUMBER},
    {"exclusiveMaximum", read_exclusive, SQ_JSON_NUMBER},
    {"multipleOf", read_multiple, SQ_JSON_NUMBER},
    {"pattern", read_pattern, SQ_JSON_STRING},
    {"minLength", read_count, SQ_JSON_STRING},
    {"maxLength", read_count, SQ_JSON_STRING},
    {"items", read_items, SQ_JSON_ARRAY},
    {"prefixItems", read_prefix_items, SQ_JSON_ARRAY},
    {"additionalItems", read_additional_items, SQ_JSON_ARRAY},
    {"minItems", read_count, SQ_JSON_ARRAY},
    {"maxItems", read_count, SQ_JSON_ARRAY},
    {"uniqueItems", read_unique, SQ_JSON_ARRAY},
    {"properties", read_properties, SQ_JSON_OBJECT},
    {"patternProperties", read_pattern_properties, SQ_JSON_OBJECT},
    {"additionalProperties", read_additional, SQ_JSON_OBJECT},
    {"propertyNames", read_property_names, SQ_JSON_OBJECT},
    {"required", read_required, SQ_JSON_OBJECT},
    {"minProperties", read_count, SQ_JSON_OBJECT},
    {"maxProperties", read_count, SQ_JSON_OBJECT},
    {"not", refuse},
    {"if", refuse},
    {"contains", refuse},
    {"dependencies", refuse},
    {"dependentRequired", refuse},
    {"dependentSchemas", refuse},
    {"unevaluatedItems", refuse},
    {"unevaluatedProperties", refuse},
    {"$dynamicRef", refuse},
    {"$recursiveRef", refuse},
    {"schema", refuse_wrapper},
    {"json_schema", refuse_wrapper},
    {"input_schema", refuse_wrapper},
    {"parameters", refuse_wrapper},
    {"function", refuse_wrapper},
};

// Whether two words differ only in case and in underscores, as max_length and maxLength do.
static bool spelled_nearly(const char *a, const char *b) {
  for (;; a++, b++) {
    a += strspn(a, "_ ");
    if (strncasecmp(a, b, 1) != 0) return false;
    if (!*a) return true;
  }
}

static void read_keyword(reader *r, json_t *value) {
  for (size_t i = 0; i < SQ_COUNT(keywords); i++) {
    if (strcmp(r->keyword, keywords[i].name) == 0) {
      r->node->implied_types |= keywords[i].implies;
      keywords[i].read(r, value);
    } else if (keywords[i].read != refuse_wrapper && spelled_nearly(r->keyword, keywords[i].name)) {
      sq_draft_fail(r->draft, sq_fail(SQUALL_INVALID_ARGUMENT, "this is no keyword: write '%s'", keywords[i].name));
    }
  }
}

// Makes sure that following `all` and `branches` comes to an end, and soon.
static squall_status *check_height(sq_schema *node, int depth) {
  if (node->height == BEING_CHECKED)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "'$ref' leads from %s back to it, with no object or array between",
                   node->place);
  if (depth + node->height > MAX_HEIGHT)
    return sq_fail(SQUALL_UNSUPPORTED, "'$ref', 'allOf' and 'anyOf' nest more than %d deep at %s", MAX_HEIGHT,
                   node->place);
  if (node->height) return NULL;
  node->height = BEING_CHECKED;
  int height = 1;
  const sq_schemas below = node->branches.count ? node->branches : node->all;
  for (size_t i = 0; i < below.count; i++) {
    SQ_TRY(check_height(below.at[i], depth + 1));
    height = (int)sq_max(height, below.at[i]->height + 1);
  }
  node->height = height;
  return NULL;
}

sq_schema *sq_schema_read(sq_terms *terms, json_t *json) {
  reader r = {terms, terms->draft};
  sq_schema *root = node_for(&r, json, json, "#");
  for (size_t i = 0; i < r.nodes.count && !r.draft->status; i++) {
    r.node = r.nodes.at[i];
    json_t *value;
    json_object_foreach(r.node->json, r.keyword, value) {
      read_keyword(&r, value);
      sq_schema_blame(r.draft, r.node, r.keyword);
      if (r.draft->status) break;
    }
  }
  for (size_t i = 0; i < r.nodes.count && !r.draft->status; i++) sq_draft_fail(r.draft, check_height(r.nodes.at[i], 0));
  for (size_t i = 0; i < r.nodes.count && !r.draft->status; i++) {
    sq_schema_check_one_of(terms, r.nodes.at[i]);
    sq_schema_blame(r.draft, r.nodes.at[i], "oneOf");
  }
  return r.draft->status ? NULL : root;
}
