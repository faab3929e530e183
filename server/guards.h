// Who may call: checks of a request's headers. A header that is absent is NULL.
#ifndef SQ_SERVER_GUARDS_H
#define SQ_SERVER_GUARDS_H

#include "server/exchange.h"

// On loopback, a foreign name means that a web page has pointed its own domain at this machine.
squall_status *sq_guard_host(sq_exchange *x, const char *host);
// A browser sends some requests without asking first, so one from a foreign page must be refused, not only hidden.
squall_status *sq_guard_origin(sq_exchange *x, const char *origin, const char *host);
squall_status *sq_guard_key(sq_exchange *x, const char *authorization);

// Whether the options let pages of this origin call.
bool sq_origin_is_listed(const sq_server_options *options, const char *origin);

#endif
