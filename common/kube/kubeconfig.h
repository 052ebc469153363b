/* What kubeconfig files and the proxy variables mean. Pure: no file or variable is read here. */
#pragma once

#include "drover/json.h"

/* PEM or a token: given inline, or read from a file again and again. */
struct material {
    char *text, *path;
};

/* How to reach one API server as one user. Starts zeroed. */
struct access {
    char *server, *server_name, *proxy, *namespace;
    bool insecure;
    struct material ca, cert, key, token;
    json_t *exec;          /* the plugin's stanza */
    json_t *impersonation; /* an array of header lines */
};

void access_free(struct access *access);

/* Adds a file to `merged`, which starts as {}. Whatever an earlier file has named stays. */
bool kubeconfig_add(json_t *merged, struct span text, const char *path, struct error *error);

/* `context` may be NULL. Free `access` even on failure. */
bool kubeconfig_resolve(const json_t *merged, const char *context, struct access *access,
                        struct error *error);

/* Whether text can be the value of a header. */
bool is_header_safe(const char *text);

struct server_url {
    bool tls;
    char host[256]; /* IPv6 without brackets */
    int port;
    char authority[264]; /* as the header Host has it */
    char prefix[1024];   /* the path, without a slash at its end */
};

/* Without a scheme, it is https. */
bool server_url_parse(const char *url, struct server_url *parts, struct error *error);

/* Whether NO_PROXY exempts a server, by the rules of kubectl. Loopback always is. */
bool bypasses_proxy(const struct server_url *server, const char *no_proxy);

struct credential {
    const char *token, *cert, *key;
    millis expires_unix; /* or NEVER */
};

/* Reads what a credential plugin printed, and borrows from it. */
bool credential_read(const json_t *printed, const char *api_version, struct credential *credential,
                     struct error *error);
