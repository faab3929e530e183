// The paths that the server answers, and the function behind each.
#ifndef SQ_SERVER_ROUTES_H
#define SQ_SERVER_ROUTES_H

#include "server/exchange.h"

typedef struct {
  const char *method, *path; // a path that ends with '*' takes any rest
  squall_status *(*answer)(sq_exchange *x);
  bool is_public; // needs no key
} sq_route;

// NULL if there is none.
const sq_route *sq_find_route(const char *path);

squall_status *sq_route_chat(sq_exchange *x);
squall_status *sq_route_complete(sq_exchange *x);
squall_status *sq_route_embed(sq_exchange *x);
squall_status *sq_route_rerank(sq_exchange *x);

// server/page.html, which the build embeds.
extern const char sq_chat_page[];

#endif
