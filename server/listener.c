// Finding an address, and binding a socket to it.
#include "server/listener.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

enum { LOOPBACK_NETWORK = 127 };

bool sq_is_loopback_address(const char *text) {
  struct in6_addr address;
  if (inet_pton(AF_INET, text, &address) == 1) return address.s6_addr[0] == LOOPBACK_NETWORK;
  if (inet_pton(AF_INET6, text, &address) != 1) return false;
  return IN6_IS_ADDR_LOOPBACK(&address) || (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == LOOPBACK_NETWORK);
}

static squall_status *describe(sq_listener *listener, bool is_ipv6) {
  struct sockaddr_storage bound;
  socklen_t size = sizeof bound;
  char host[64], port[8];
  if (getsockname(listener->socket, (struct sockaddr *)&bound, &size) != 0 ||
      getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    return sq_fail_errno("cannot read the socket's address");
  listener->loopback = sq_is_loopback_address(host);
  snprintf(listener->url, sizeof listener->url, is_ipv6 ? "http://[%s]:%s" : "http://%s:%s", host, port);
  return NULL;
}

static squall_status *bind_to(const struct addrinfo *address, sq_listener *listener) {
  listener->socket = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (listener->socket < 0 || setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
      bind(listener->socket, address->ai_addr, address->ai_addrlen) != 0)
    return sq_fail_errno("cannot bind a socket");
  return describe(listener, address->ai_family == AF_INET6);
}

squall_status *sq_listener_open(const char *host, int32_t port, sq_listener *listener) {
  *listener = (sq_listener){.socket = -1};
  char service[16];
  snprintf(service, sizeof service, "%d", port);
  struct addrinfo *found;
  const int error =
      getaddrinfo(host, service, &(struct addrinfo){.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, &found);
  if (error) return sq_fail(SQUALL_NOT_FOUND, "cannot find the host '%s': %s", host, gai_strerror(error));
  // A name such as localhost has both kinds of address, and more clients try IPv4.
  const struct addrinfo *chosen = found;
  while (chosen->ai_next && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  squall_status *status = bind_to(chosen->ai_family == AF_INET ? chosen : found, listener);
  freeaddrinfo(found);
  if (status) sq_listener_close(listener);
  return sq_annotate(status, "%s, port %d", host, port);
}

void sq_listener_close(sq_listener *listener) {
  if (listener->socket >= 0) close(listener->socket);
  listener->socket = -1;
}
