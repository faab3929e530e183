// Attention's temperature: a factor for the queries that grows with their position, as in Llama 4 and Ministral 3.
#include "planners/blocks/parts.h"

#include <math.h>

static const char factors_name[] = "temperature";

// A table has a factor for each position of the context, and for later ones that the model was trained on, up to these.
enum { MOST_SPARE_POSITIONS = 1 << 18 };

// [tokens, 1]
static squall_value *look_up_factors(squall_planner *p, squall_temperature t) {
  squall_graph *g = squall_planner_graph(p);
  const int32_t trained = squall_key_count(p, "context_length", 0), context = squall_planner_step(p)->context_size;
  const int32_t rows = (int32_t)fmax(context, fmin(trained, MOST_SPARE_POSITIONS));
  float *values;
  if (!squall_constant(g, SUFFIXED(factors_name, ".values"), rows, &values)) return NULL;
  for (int32_t i = 0; i < rows; i++) values[i] = (float)(1 + t.scale * log1p(floor(((double)i + t.offset) / t.period)));
  // As a weight it would be padded to whole panels.
  squall_value *table = squall_buffer(g, SUFFIXED(factors_name, ".table"),
                                      SQUALL_BUFFER(.role = SQUALL_STATE, .rows = rows, .columns = 1, .data = values));
  squall_planner_limit_positions(p, rows, factors_name);
  return squall_gather(g, factors_name, table, squall_planner_step(p)->positions);
}

// The first layer that needs the factors looks them up for all.
static squall_value *factors(squall_planner *p, squall_temperature t) {
  for (int32_t layer = 0; layer < squall_planner_layer(p); layer++) {
    char name[SQ_NAME_BYTES];
    snprintf(name, sizeof name, "blk.%d.%s", layer, factors_name);
    squall_value *earlier = squall_graph_find(squall_planner_graph(p), name);
    if (earlier) return earlier;
  }
  return look_up_factors(p, t);
}

squall_value *sq_temper(squall_planner *p, squall_value *queries, squall_temperature temperature) {
  squall_graph *g = squall_planner_graph(p);
  if (temperature.scale == 0) return queries;
  if (temperature.period < 1 || temperature.offset < 0)
    return squall_graph_fail(g, SQUALL_INVALID_ARGUMENT, "a temperature cannot have the period %d and the offset %d",
                             temperature.period, temperature.offset);
  return squall_multiply(g, "q_tempered", queries, factors(p, temperature));
}
