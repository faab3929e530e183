// The values of a template. They behave as the Python objects that jinja2 would hold.
#ifndef SQ_MODELS_JINJA_VALUE_H
#define SQ_MODELS_JINJA_VALUE_H

#include "models/jinja/strings.h"

typedef enum {
  JINJA_ABSENT, // no value at all: an argument that was not given, a key that was not found
  JINJA_UNDEFINED,
  JINJA_NONE,
  JINJA_BOOL,
  JINJA_INT,
  JINJA_FLOAT,
  JINJA_STRING,
  JINJA_LIST,
  JINJA_TUPLE,
  JINJA_RANGE,
  JINJA_VIEW,      // from a dictionary's keys(), values() or items()
  JINJA_GENERATOR, // from map, select and their kin: always true, without a length, and empty once read
  JINJA_DICT,
  JINJA_NAMESPACE,
  JINJA_LOOP,
  JINJA_MACRO,
  JINJA_FUNCTION,
} jinja_kind;

typedef struct jinja_value jinja_value;
typedef struct jinja_builtin jinja_builtin;

// A zeroed list or dictionary is empty.
typedef struct {
  jinja_value *items;
  size_t count;
} jinja_list;

typedef struct {
  struct jinja_entry *entries; // in order of insertion
  size_t count;
} jinja_dict;

struct jinja_value {
  jinja_kind kind;
  bool markup;    // a string from `safe` or `escape`, which escapes whatever is added to it
  bool forbidden; // an undefined value that stands for a method such as `append`
  union {
    int64_t integer; // BOOL too
    double real;
    struct {
      jinja_string string; // for UNDEFINED, the name that was looked up
      jinja_builder *home; // where a sum of strings was built, so that the next sum can extend it
    };
    struct {
      jinja_list *list;      // LIST to GENERATOR
      const char *view_name; // "keys", "values" or "items"
    };
    jinja_dict *dict; // NAMESPACE too
    struct jinja_loop *loop;
    struct {
      const struct jinja_node *macro;
      struct jinja_scope *closure;
    };
    struct {
      const jinja_builtin *function;
      const jinja_value *self; // of a method
    };
  };
};

typedef struct jinja_entry {
  jinja_value key, value;
} jinja_entry;

static inline jinja_value jinja_absent(void) { return (jinja_value){JINJA_ABSENT}; }
static inline jinja_value jinja_none(void) { return (jinja_value){JINJA_NONE}; }
static inline jinja_value jinja_undefined(jinja_string name) { return (jinja_value){JINJA_UNDEFINED, .string = name}; }
static inline jinja_value jinja_bool(bool truth) { return (jinja_value){JINJA_BOOL, .integer = truth}; }
static inline jinja_value jinja_int(int64_t integer) { return (jinja_value){JINJA_INT, .integer = integer}; }
static inline jinja_value jinja_float(double real) { return (jinja_value){JINJA_FLOAT, .real = real}; }
static inline jinja_value jinja_text(jinja_string string) { return (jinja_value){JINJA_STRING, .string = string}; }
// A string that is markup if `model` is.
static inline jinja_value jinja_text_like(jinja_value model, jinja_string string) {
  return (jinja_value){JINJA_STRING, model.markup, .string = string};
}
jinja_value sq_jinja_sequence(jinja_run *run, jinja_kind kind, jinja_list list);
jinja_value sq_jinja_mapping(jinja_run *run, jinja_kind kind, jinja_dict dict);

static inline bool jinja_is_integer(jinja_value value) { return value.kind == JINJA_INT || value.kind == JINJA_BOOL; }
static inline bool jinja_is_number(jinja_value value) { return jinja_is_integer(value) || value.kind == JINJA_FLOAT; }
static inline bool jinja_is_indexed(jinja_value value) { return value.kind >= JINJA_LIST && value.kind <= JINJA_RANGE; }
static inline bool jinja_is_iterable(jinja_value value) {
  return value.kind == JINJA_UNDEFINED || (value.kind >= JINJA_STRING && value.kind <= JINJA_DICT);
}
// Whether an optional argument holds something other than none.
static inline bool jinja_is_given(jinja_value value) { return value.kind != JINJA_ABSENT && value.kind != JINJA_NONE; }
static inline jinja_value jinja_or(jinja_value value, jinja_value fallback) {
  return value.kind == JINJA_ABSENT ? fallback : value;
}

// "a list", for messages.
const char *sq_jinja_kind_name(jinja_value value);
// These fail on a value of another kind.
_Noreturn void sq_jinja_expected(jinja_run *run, const char *wanted, jinja_value found);
void sq_jinja_require_defined(jinja_run *run, jinja_value value);
int64_t sq_jinja_as_integer(jinja_run *run, jinja_value value);
double sq_jinja_as_real(jinja_run *run, jinja_value value);
jinja_string sq_jinja_as_string(jinja_run *run, jinja_value value);
// Drops the fraction of a float.
int64_t sq_jinja_truncate(jinja_run *run, double real);

bool sq_jinja_truth(jinja_value value);
size_t sq_jinja_length(jinja_run *run, jinja_value value);
// What a loop over the value would see. This uses a generator up. The result is only for reading.
jinja_list sq_jinja_items(jinja_run *run, jinja_value value);

typedef enum { JINJA_BELOW = 1, JINJA_LEVEL = 2, JINJA_ABOVE = 4, JINJA_UNORDERED = 8 } jinja_order;

bool sq_jinja_equal(jinja_run *run, jinja_value a, jinja_value b);
jinja_order sq_jinja_compare(jinja_run *run, jinja_value a, jinja_value b);
// A stable sort by key.
void sq_jinja_sort(jinja_run *run, jinja_dict dict, bool reverse);

void sq_jinja_push(jinja_run *run, jinja_list *list, jinja_value item);
// Adds an entry without looking whether its key is there already.
void sq_jinja_add(jinja_run *run, jinja_dict *dict, jinja_value key, jinja_value value);
void sq_jinja_set(jinja_run *run, jinja_dict *dict, jinja_value key, jinja_value value);
// NULL if the key is not there.
jinja_value *sq_jinja_get(jinja_run *run, const jinja_dict *dict, jinja_value key);
void sq_jinja_require_hashable(jinja_run *run, jinja_value key);
// The entries as tuples of key and value.
jinja_list sq_jinja_pairs(jinja_run *run, jinja_dict dict);

#endif
