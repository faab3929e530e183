// Filters, tests, methods and global functions: rows of tables, all called in one way.
#ifndef SQ_MODELS_JINJA_BUILTINS_H
#define SQ_MODELS_JINJA_BUILTINS_H

#include "models/jinja/operators.h"

enum { JINJA_MAX_PARAMETERS = 4 };

typedef struct {
  jinja_list positional;
  jinja_dict named;
} jinja_arguments;

typedef struct {
  jinja_value self;                       // what is filtered or tested, or the object of a method
  jinja_value args[JINJA_MAX_PARAMETERS]; // in the order of the row's parameters; absent where not given
  jinja_arguments rest;                   // all the arguments, for an open-ended row
  int variant;
} jinja_call;

// A table ends with a row that has no name.
struct jinja_builtin {
  const char *name;
  jinja_value (*function)(jinja_run *run, const jinja_call *call); // NULL if jinja2 has it and we do not
  const char *parameters[JINJA_MAX_PARAMETERS];
  int required;    // how many of the parameters must be given
  int variant;     // tells rows that share a function apart
  bool open_ended; // takes any arguments
  bool mutates;    // a method that transformers' sandbox withholds
};

extern const jinja_builtin sq_jinja_scalar_filters[], sq_jinja_sequence_filters[], sq_jinja_tests[];
extern const jinja_builtin sq_jinja_globals[], sq_jinja_string_methods[];

typedef enum { JINJA_FILTER, JINJA_TEST, JINJA_GLOBAL } jinja_role;

// NULL if there is none of that name.
const jinja_builtin *sq_jinja_find_row(jinja_run *run, const jinja_builtin *table, jinja_string name);
const jinja_builtin *sq_jinja_builtin(jinja_run *run, jinja_role role, jinja_string name);
// Fails if there is none.
const jinja_builtin *sq_jinja_require_builtin(jinja_run *run, jinja_role role, jinja_string name);

// A method bound to its object. Both give an absent value if there is no such method.
jinja_value sq_jinja_bind(jinja_run *run, const jinja_builtin *method, jinja_value self);
jinja_value sq_jinja_method(jinja_run *run, jinja_value object, jinja_string name);

jinja_value sq_jinja_invoke(jinja_run *run, const jinja_builtin *builtin, jinja_value self,
                            const jinja_arguments *arguments);

static inline int64_t jinja_integer_or(jinja_run *run, jinja_value argument, int64_t fallback) {
  return jinja_is_given(argument) ? sq_jinja_as_integer(run, argument) : fallback;
}

#endif
