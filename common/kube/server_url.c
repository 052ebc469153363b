#include "common/kube/kubeconfig.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdio.h>
#include <strings.h>

#include "drover/encoding.h"

/* False if the URL has no such part, or if it does not fit. */
static bool copy_part(CURLU *url, CURLUPart part, char *room, size_t size)
{
    char *text = NULL;
    bool fits = curl_url_get(url, part, &text, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                (size_t)snprintf(room, size, "%s", text) < size;
    curl_free(text);
    return fits;
}

static void drop_brackets(char *host)
{
    size_t length = strlen(host);
    if (*host == '[' && ends_with(host, "]"))
        ((char *)memmove(host, host + 1, length))[length - 2] = '\0';
}

bool server_url_parse(const char *text, struct server_url *parts, struct error *error)
{
    struct server_url read = { .tls = !starts_with(text, "http://") };
    if (contains(text, "://") && read.tls && !starts_with(text, "https://"))
        return error_set(error, "must begin with https:// or http://");
    char port[8] = "";
    CURLU *url = curl_url();
    bool is_sound = !strpbrk(text, "?#") && is_header_safe(text) &&
                    !curl_url_set(url, CURLUPART_URL, text,
                                  CURLU_DEFAULT_SCHEME | CURLU_DISALLOW_USER | CURLU_PATH_AS_IS) &&
                    copy_part(url, CURLUPART_HOST, read.host, sizeof(read.host)) &&
                    copy_part(url, CURLUPART_PORT, port, sizeof(port)) &&
                    copy_part(url, CURLUPART_PATH, read.prefix, sizeof(read.prefix));
    curl_url_cleanup(url);
    read.port = (int)strtol(port, NULL, 10);
    if (!is_sound || !read.port || !is_header_safe(read.host))
        return error_set(error, "must look like https://host:port");
    bool is_usual = read.port == (read.tls ? 443 : 80);
    snprintf(read.authority, sizeof(read.authority), is_usual ? "%s" : "%s:%s", read.host, port);
    drop_brackets(read.host);
    while (ends_with(read.prefix, "/"))
        read.prefix[strlen(read.prefix) - 1] = '\0';
    *parts = read;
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
    char *slash = strchr(entry, '/');
    if (slash) {
        *slash = '\0';
        return parse_int64(slash + 1, &number) && number >= 0 &&
               in_network(server->host, entry, number);
    }
    /* With another port left on it, an entry matches nothing. */
    unsigned char unused[16];
    auto_free char *port = format(":%d", server->port);
    if (ends_with(entry, port) && !parse_ip(entry, unused))
        *strrchr(entry, ':') = '\0';
    drop_brackets(entry);
    if (equal(entry, "*"))
        return true;
    return parse_ip(server->host, unused) ? in_network(server->host, entry, -1)
                                          : in_domain(server->host, entry);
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
