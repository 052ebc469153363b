/*
 * curl parses a call's certificates and key for each connection, which with OpenSSL 3 costs more
 * than the handshake. This keeps the last few that were used, parsed.
 */
#include "common/io/http_internal.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "common/pki/internal.h"

#define KEPT 8

struct parsed_tls {
    int references;
    char *ca, *certificate, *key; /* as they were given */
    X509_STORE *roots;
    CHAIN *chain; /* without the leaf */
    X509 *leaf;
    EVP_PKEY *private_key;
};

static struct parsed_tls *kept[KEPT];

void parsed_tls_release(struct parsed_tls *parsed)
{
    if (!parsed || --parsed->references)
        return;
    X509_STORE_free(parsed->roots);
    CHAIN_free(parsed->chain);
    X509_free(parsed->leaf);
    EVP_PKEY_free(parsed->private_key);
    free(parsed->ca);
    free(parsed->certificate);
    free(parsed->key);
    free(parsed);
}

static struct parsed_tls *parse(const struct http_tls *tls)
{
    struct parsed_tls *parsed = xmalloc(sizeof *parsed);
    *parsed = (struct parsed_tls){ 1,
                                   xstrdup(tls->ca),
                                   xstrdup(tls->cert),
                                   xstrdup(tls->key),
                                   X509_STORE_new(),
                                   pki_chain_read(tls->cert),
                                   .private_key = pki_key_read(tls->key) };
    parsed->leaf = sk_X509_shift(parsed->chain);
    scoped(CHAIN) roots = pki_chain_read(tls->ca);
    bool is_usable = parsed->leaf && parsed->private_key && sk_X509_num(roots) > 0 &&
                     X509_check_private_key(parsed->leaf, parsed->private_key);
    for (int i = 0; i < sk_X509_num(roots); i++)
        X509_STORE_add_cert(parsed->roots, sk_X509_value(roots, i));
    /* As curl has it: an intermediate may be trusted without its root. */
    X509_STORE_set_flags(parsed->roots, X509_V_FLAG_TRUSTED_FIRST | X509_V_FLAG_PARTIAL_CHAIN);
    ERR_clear_error();
    if (!is_usable)
        parsed_tls_release(TAKE(parsed));
    return parsed;
}

static struct parsed_tls *obtain(const struct http_tls *tls)
{
    static size_t oldest;
    for (struct parsed_tls **one = kept; one < kept + KEPT && *one; one++)
        if (equal((*one)->key, tls->key) && equal((*one)->certificate, tls->cert) &&
            equal((*one)->ca, tls->ca))
            return *one;
    struct parsed_tls *parsed = parse(tls);
    if (parsed) {
        parsed_tls_release(kept[oldest]);
        kept[oldest] = parsed;
        oldest = (oldest + 1) % KEPT;
    }
    return parsed;
}

static CURLcode install(CURL *easy, void *context, void *data)
{
    const struct parsed_tls *parsed = data;
    /* Not the context's own store: curl would keep that one, and use it for other calls. */
    SSL_CTX_set1_verify_cert_store(context, parsed->roots);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN); /* the server has the CA */
    return SSL_CTX_use_cert_and_key(context, parsed->leaf, parsed->private_key, parsed->chain, 1)
               ? CURLE_OK
               : CURLE_SSL_CERTPROBLEM;
}

struct parsed_tls *parsed_tls_attach(CURL *easy, const struct http_tls *tls)
{
    struct parsed_tls *parsed = tls->ca && tls->cert && tls->key ? obtain(tls) : NULL;
    if (!parsed)
        return NULL;
    parsed->references++;
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, install);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, parsed);
    /* curl cannot tell whose a session is. */
    curl_easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    return parsed;
}
