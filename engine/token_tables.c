// Asking for a table that stays in host memory, and reading it.
#include "engine/token_tables.h"

squall_value *squall_tensor_token_rows(squall_planner *planner, const char *name, int64_t rows, int64_t columns) {
  const sq_tensor_view *view = sq_request_matrix(planner, name, rows, columns);
  if (!view) return NULL;
  sq_token_table *table = SQ_NEW(&planner->graph->arena, sq_token_table, 1);
  const char *input_name = sq_arena_format(&planner->graph->arena, "%s.rows", view->tensor.name);
  if (!table || !input_name) return sq_graph_record(planner->graph, sq_out_of_memory());
  squall_value *input = sq_graph_add_buffer(
      planner->graph, input_name, SQUALL_BUFFER(.role = SQUALL_INPUT, .extent = planner->tokens, .columns = columns));
  *table = (sq_token_table){view, input, planner->token_tables};
  planner->token_tables = table;
  return input;
}

squall_status *sq_token_table_read(const sq_token_table *table, const int32_t *tokens, size_t count, float *rows) {
  const sq_tensor *tensor = &table->view->tensor;
  const size_t columns = (size_t)table->input->columns, row_bytes = sq_type_bytes(tensor->type, table->input->columns);
  for (size_t i = 0; i < count; i++, rows += columns) {
    const int32_t row = tokens[i] < tensor->shape[0] ? tokens[i] : 0;
    // Tokens come again, so the file's pages stay mapped.
    if (tensor->data)
      sq_type(tensor->type)->decode((const char *)tensor->data + (size_t)row * row_bytes, rows, columns);
    else
      SQ_TRY(sq_view_read_floats(table->view, row, 1, rows));
  }
  return NULL;
}
