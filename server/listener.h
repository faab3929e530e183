// The server's socket. It is bound before the model loads, so that a port in use is found at once.
#ifndef SQ_SERVER_LISTENER_H
#define SQ_SERVER_LISTENER_H

#include "base/status.h"

typedef struct {
  int socket; // -1 if there is none
  bool loopback;
  char url[96]; // such as "http://127.0.0.1:8080"
} sq_listener;

// Port 0 takes any that is free.
squall_status *sq_listener_open(const char *host, int32_t port, sq_listener *listener);
void sq_listener_close(sq_listener *listener);

// Whether the text is an IPv4 or IPv6 address that only this machine can reach.
bool sq_is_loopback_address(const char *text);

#endif
