// Preloaded into a gateway, this keeps it on loopback. Portkey has no option to bind, and some gateways fetch the
// URLs that a request names. It guards against such defaults, and is no sandbox.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <netdb.h>
#include <string.h>

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static int is_local(const struct sockaddr *address) {
  if (address->sa_family == AF_INET)
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == 127;
  if (address->sa_family != AF_INET6) return 1;
  const struct in6_addr *host = &((const struct sockaddr_in6 *)address)->sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(host) || (IN6_IS_ADDR_V4MAPPED(host) && host->s6_addr[12] == 127);
}

int bind(int descriptor, const struct sockaddr *address, socklen_t length) {
  if (is_local(address)) return NEXT(bind)(descriptor, address, length);
  if (address->sa_family == AF_INET) {
    struct sockaddr_in local = *(const struct sockaddr_in *)address;
    inet_pton(AF_INET, "127.0.0.1", &local.sin_addr);
    return NEXT(bind)(descriptor, (struct sockaddr *)&local, sizeof local);
  }
  struct sockaddr_in6 local = *(const struct sockaddr_in6 *)address;
  inet_pton(AF_INET6, "::ffff:127.0.0.1", &local.sin6_addr);
  return NEXT(bind)(descriptor, (struct sockaddr *)&local, sizeof local);
}

int connect(int descriptor, const struct sockaddr *address, socklen_t length) {
  if (is_local(address)) return NEXT(connect)(descriptor, address, length);
  errno = ENETUNREACH;
  return -1;
}

// The C library's resolver does not go through connect above, so only numbers and localhost are looked up.
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **found) {
  struct in6_addr number;
  if (name && strcmp(name, "localhost") && !inet_pton(AF_INET, name, &number) && !inet_pton(AF_INET6, name, &number))
    return EAI_NONAME;
  return NEXT(getaddrinfo)(name, service, hints, found);
}
