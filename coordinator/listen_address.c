/* Where a coordinator listens, and what it tells the workers. */
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include "coordinator/server.h"

static char *ip_text(const struct sockaddr *address)
{
    char text[NI_MAXHOST];
    socklen_t size =
        address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    return getnameinfo(address, size, text, sizeof text, NULL, 0, NI_NUMERICHOST) ? NULL
                                                                                  : xstrdup(text);
}

bool address_resolve(const char *address, char **ip, int *port, struct error *error)
{
    auto_free char *host = NULL;
    if (!split_host_port(address, &host, port, error))
        return false;
    if (!*host) {
        *ip = TAKE(host);
        return true;
    }
    struct addrinfo *found;
    int fault = getaddrinfo(host, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
    if (fault)
        return error_set(error, "%s: %s", host, gai_strerror(fault));
    *ip = ip_text(found->ai_addr);
    freeaddrinfo(found);
    return *ip || error_set(error, "%s has no IP address", host);
}

static char *first_outward_ip(int family)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return NULL;
    char *ip = NULL;
    for (const struct ifaddrs *one = all; one && !ip; one = one->ifa_next) {
        const struct sockaddr *address = one->ifa_addr;
        if (!address || address->sa_family != family ||
            (one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
            continue;
        if (family == AF_INET ||
            !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)address)->sin6_addr))
            ip = ip_text(address);
    }
    freeifaddrs(all);
    return ip;
}

char *address_advertised(const char *ip, int port, struct error *error)
{
    bool everywhere = !*ip || equal(ip, "0.0.0.0") || equal(ip, "::");
    auto_free char *host = everywhere ? first_outward_ip(AF_INET) : xstrdup(ip);
    if (!host && !equal(ip, "0.0.0.0"))
        host = first_outward_ip(AF_INET6);
    if (!host) {
        error_set(error, "this machine has no address for workers to use: give --advertise");
        return NULL;
    }
    return format(contains(host, ":") ? "[%s]:%d" : "%s:%d", host, port);
}
