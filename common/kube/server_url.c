#include "common/kube/kubeconfig.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

#include "drover/encoding.h"

#define HOST_ALPHABET "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._:"

/* Cuts "host", "host:port", "[v6]:port" or "v6" in place. The port is NULL if there is none. */
static char *cut_port(char *address, char **port)
{
    char *colon = strrchr(address, ':'), *bracket = strchr(address, ']');
    bool bracketed = *address == '[' && bracket && (!bracket[1] || bracket + 1 == colon);
    bool has_port = bracketed ? bracket[1] : colon && colon == strchr(address, ':');
    *port = has_port ? colon + 1 : NULL;
    if (has_port)
        *colon = '\0';
    if (bracketed)
        *bracket = '\0';
    return address + bracketed;
}

bool server_url_parse(const char *url, struct server_url *parts, struct error *error)
{
    const char *rest = strstr(url, "://");
    bool tls = !starts_with(url, "http://");
    if (rest && tls && !starts_with(url, "https://"))
        return error_set(error, "must begin with https:// or http://");
    rest = rest ? rest + 3 : url;
    struct span authority = { rest, strcspn(rest, "/") };
    struct span prefix = span_of(rest + authority.length);
    while (prefix.length && prefix.data[prefix.length - 1] == '/')
        prefix.length--;

    auto_free char *address = xstrndup(authority.data, authority.length);
    char *digits;
    const char *host = cut_port(address, &digits);
    int64_t port = tls ? 443 : 80;
    bool bare_ipv6 = host == address && contains(host, ":");
    if (!*host || host[strspn(host, HOST_ALPHABET)] || strlen(host) >= sizeof(parts->host) ||
        bare_ipv6 || (digits && !parse_int64(digits, &port)) || port < 1 || port > UINT16_MAX ||
        strpbrk(url, " ?#") || !is_header_safe(url))
        return error_set(error, "must look like https://host:port");
    *parts = (struct server_url){ tls, "", (int)port, authority, prefix };
    snprintf(parts->host, sizeof(parts->host), "%s", host);
    return true;
}

/* The length of an IP address in bits, or 0 if the text is none. */
static int parse_ip(const char *text, unsigned char bytes[16])
{
    if (inet_pton(AF_INET, text, bytes) == 1)
        return 32;
    return inet_pton(AF_INET6, text, bytes) == 1 ? 128 : 0;
}

static bool in_network(const char *host, const char *network, int64_t bits)
{
    unsigned char ours[16], theirs[16];
    int length = parse_ip(host, ours);
    if (!length || parse_ip(network, theirs) != length || bits > length)
        return false;
    for (int bit = 0; bit < (bits < 0 ? length : bits); bit++)
        if ((ours[bit / 8] ^ theirs[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

/* "example.com" covers itself and what is below it; ".example.com" only what is below. */
static bool in_domain(const char *host, const char *domain)
{
    domain += starts_with(domain, "*.");
    size_t length = strlen(domain), host_length = strlen(host);
    if (!length || length > host_length || strcasecmp(host + host_length - length, domain) != 0)
        return false;
    return length == host_length || *domain == '.' || host[host_length - length - 1] == '.';
}

static bool exempts(char *entry, const struct server_url *server)
{
    int64_t number;
    char *slash = strchr(entry, '/'), *port;
    if (slash) {
        *slash = '\0';
        return parse_int64(slash + 1, &number) && number >= 0 &&
               in_network(server->host, entry, number);
    }
    const char *host = cut_port(entry, &port);
    if (port && !(parse_int64(port, &number) && number == server->port))
        return false;
    unsigned char unused[16];
    if (equal(host, "*"))
        return true;
    return parse_ip(server->host, unused) ? in_network(server->host, host, -1)
                                          : in_domain(server->host, host);
}

bool bypasses_proxy(const struct server_url *server, const char *no_proxy)
{
    auto_free char *entries = format("127.0.0.0/8,::1,%s", no_proxy ? no_proxy : "");
    char *rest = entries;
    for (char *entry; (entry = strsep(&rest, ", \t"));)
        if (exempts(entry, server))
            return true;
    return equal(server->host, "localhost");
}
