// Repacking weights from the rows of a file into the panels of kernels/layouts.h.
#ifndef SQ_RUNTIME_PANELS_H
#define SQ_RUNTIME_PANELS_H

#include "kernels/layouts.h"
#include "taskgraph/graph.h"

sq_layout sq_layout_of(squall_type type);
// Whether the levels of a quantised type are whole, signed bytes.
bool sq_has_signed_levels(squall_type type);

size_t sq_panel_bytes(const sq_buffer *weight);

// A panel past the last row is padding.
void sq_pack_panel(const sq_buffer *weight, int64_t panel, uint8_t *to);

#endif
