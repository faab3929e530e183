// Values as text: Python's str, repr, json.dumps, and its two kinds of format string.
#ifndef SQ_MODELS_JINJA_PRINT_H
#define SQ_MODELS_JINJA_PRINT_H

#include "models/jinja/value.h"

jinja_string sq_jinja_str(jinja_run *run, jinja_value value);
jinja_string sq_jinja_repr(jinja_run *run, jinja_value value);

typedef struct {
  bool ascii, sort_keys, multiline;
  jinja_string indent, item_separator, key_separator;
} jinja_json_style;

jinja_string sq_jinja_json(jinja_run *run, jinja_value value, const jinja_json_style *style);

// `pattern % values`
jinja_value sq_jinja_format_percent(jinja_run *run, jinja_value pattern, jinja_value values);
// `pattern.format(*positional, **named)`
jinja_value sq_jinja_format_braces(jinja_run *run, jinja_value pattern, jinja_list positional, jinja_dict named);

#endif
