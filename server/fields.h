// Reading a request's JSON. A failure names the field, as in "messages[2].content". Null counts as absent.
#ifndef SQ_SERVER_FIELDS_H
#define SQ_SERVER_FIELDS_H

#include "server/exchange.h"

// Parses a body into `x->body`.
squall_status *sq_parse_body(sq_exchange *x, sq_span text);
// Parses JSON from a request, within the limit on its depth.
squall_status *sq_parse_json(sq_span text, json_t **value);

// An object of the request.
typedef struct {
  sq_exchange *x;
  json_t *object;
  const char *path; // NULL for the body
} sq_fields;

static inline sq_fields sq_body_fields(sq_exchange *x) { return (sq_fields){x, x->body}; }

enum {
  SQ_STRING = 1 << JSON_STRING,
  SQ_OBJECT = 1 << JSON_OBJECT,
  SQ_LIST = 1 << JSON_ARRAY,
  SQ_WHOLE_NUMBER = 1 << JSON_INTEGER,
  SQ_NUMBER = SQ_WHOLE_NUMBER | 1 << JSON_REAL,
  SQ_BOOLEAN = 1 << JSON_TRUE | 1 << JSON_FALSE,
};

// The path of a field, in the exchange's arena.
const char *sq_field_path(sq_fields in, const char *name);
// Fails with "'PATH' " and the rest of the message.
__attribute__((returns_nonnull)) squall_status *sq_refuse_field(sq_fields in, const char *name, const char *format, ...)
    SQ_PRINTF(3);

bool sq_has_field(sq_fields in, const char *name);
// Fails if the field is there.
squall_status *sq_forbid_field(sq_fields in, const char *name);
// The value must have one of the `types`. The first gives NULL if it is absent, and the second fails.
squall_status *sq_read_field(sq_fields in, const char *name, unsigned types, json_t **value);
squall_status *sq_need_field(sq_fields in, const char *name, unsigned types, json_t **value);
// An object within another. If it is absent, it has no fields.
squall_status *sq_read_object(sq_fields in, const char *name, sq_fields *inner);
// An item of the array `name`, which must be an object.
squall_status *sq_read_item(sq_fields in, const char *name, size_t index, sq_fields *item);

// These leave `*value` as it is if the field is absent.
squall_status *sq_read_switch(sq_fields in, const char *name, bool *value);
squall_status *sq_read_integer(sq_fields in, const char *name, int32_t least, int32_t most, int32_t *value);
squall_status *sq_read_float(sq_fields in, const char *name, double least, double most, float *value);
squall_status *sq_read_word(sq_fields in, const char *name, const char **value); // a string with no NUL in it
// Gives the index of the value among `choices`, as in "auto|none".
squall_status *sq_read_choice(sq_fields in, const char *name, const char *choices, int *value);
squall_status *sq_need_word(sq_fields in, const char *name, const char **value);

// A string, or an array of tokens.
squall_status *sq_read_input_value(sq_exchange *x, const char *path, const json_t *value, squall_input *input);
// One such input, or an array of up to `most`.
squall_status *sq_read_inputs(sq_fields in, const char *name, size_t most, squall_input **inputs, size_t *count);
// Appends the text of the tokens, with control tokens spelled out.
squall_status *sq_spell_tokens(const squall_tokenizer *tokenizer, const squall_token *tokens, size_t count,
                               sq_text *text);

// Compact text, in the exchange's arena. NULL if memory runs out.
const char *sq_dump_json(sq_arena *arena, const json_t *value);

#endif
