// The head that turns an input's pooled state into a score for each label.
#include "planners/blocks/parts.h"

static int64_t label_count(squall_planner *p, const char *tensor) {
  const int64_t rows = squall_tensor_rows(p, tensor);
  return rows ? rows : squall_key_size(p, "num_labels", 1);
}

squall_value *squall_classifier(squall_planner *planner, squall_value *x, squall_activation activation) {
  const bool has_output = squall_tensor_exists(planner, "cls.output.weight");
  if (squall_tensor_exists(planner, "cls.weight")) {
    x = squall_linear(planner, "cls", x, has_output ? squall_columns(x) : label_count(planner, "cls.weight"),
                      SQUALL_OPTIONAL);
    x = squall_activate(squall_planner_graph(planner), "cls_activation", x, activation);
    if (squall_tensor_exists(planner, "cls.norm.weight")) x = squall_layer_norm(planner, "cls.norm", x);
  }
  if (!has_output) return x;
  return squall_linear(planner, "cls.output", x, label_count(planner, "cls.output.weight"), SQUALL_OPTIONAL);
}
