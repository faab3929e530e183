// Tables with a row for each token, which stay in host memory. A step's rows of one are an input.
#ifndef SQ_ENGINE_TOKEN_TABLES_H
#define SQ_ENGINE_TOKEN_TABLES_H

#include "engine/planner.h"

struct sq_token_table {
  const sq_tensor_view *view;
  squall_value *input; // [tokens, columns]
  sq_token_table *next;
};

// Decodes the rows of these tokens.
squall_status *sq_token_table_read(const sq_token_table *table, const int32_t *tokens, size_t count, float *rows);

#endif
