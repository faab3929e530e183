// Routing, where no other kernel takes it in. Grid: (1, row).
#include "kernels/router.cl"

INLINE void route(const route_arguments *a, shared_space float *shared, int x, int row) {
  find_routes(a, row, true, shared);
}

KERNEL(route, route, ROUTE, ROUTER_FLOATS(SQ_MOST_EXPERTS))
