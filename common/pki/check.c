#include "common/pki/internal.h"

#include <ctype.h>

#include <openssl/err.h>
#include <openssl/pem.h>

#include "drover/encoding.h"

DEFINE_SCOPED(X509_STORE_CTX)

static bool check_dates(const X509 *leaf, millis now_unix, struct error *error)
{
    millis start = pki_unix_time(X509_get0_notBefore(leaf));
    millis end = pki_unix_time(X509_get0_notAfter(leaf));
    if (start <= now_unix && now_unix < end)
        return true;
    auto_free char *when = format_time(now_unix < start ? start : end);
    return error_set(error, "the certificate %s %s",
                     now_unix < start ? "is not valid until" : "expired at", when);
}

static bool check_trust(CHAIN *chain, const char *ca_bundle, millis now_unix, struct error *error)
{
    scoped(CHAIN) trusted = pki_chain_read(ca_bundle);
    if (sk_X509_num(trusted) <= 0)
        return error_set(error, "the CA bundle holds no readable PEM certificate");
    scoped(X509_STORE_CTX) context = X509_STORE_CTX_new();
    must(context && X509_STORE_CTX_init(context, NULL, sk_X509_value(chain, 0), chain));
    X509_STORE_CTX_set0_trusted_stack(context, trusted);
    X509_STORE_CTX_set_time(context, 0, now_unix / SECONDS);
    /* cert-manager's ca.crt may be an intermediate. */
    X509_STORE_CTX_set_flags(context, X509_V_FLAG_PARTIAL_CHAIN);
    return X509_verify_cert(context) == 1 ||
           error_set(error, "the certificate is not trusted by the CA bundle: %s",
                     X509_verify_cert_error_string(X509_STORE_CTX_get_error(context)));
}

static bool check_fitness(X509 *leaf, const struct certificate_request *request,
                          struct error *error)
{
    uint32_t usages = X509_get_extended_key_usage(leaf); /* all, if it lists none */
    if (request->server && !(usages & XKU_SSL_SERVER))
        return error_set(error, "the certificate lacks the usage \"server auth\"");
    if (request->client && !(usages & XKU_SSL_CLIENT))
        return error_set(error, "the certificate lacks the usage \"client auth\"");
    for (const char *const *name = request->names; name && *name; name++)
        if (X509_check_ip_asc(leaf, *name, 0) != 1 &&
            X509_check_host(leaf, *name, 0, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, NULL) != 1)
            return error_set(error, "the certificate does not cover the name %s", *name);
    return true;
}

bool pki_check(const struct key_pair *pair, const char *ca_bundle,
               const struct certificate_request *request, struct error *error)
{
    scoped(CHAIN) chain = pki_chain_read(pair->certificate);
    X509 *leaf = sk_X509_value(chain, 0);
    if (!leaf)
        return error_set(error, "the certificate is not readable PEM");
    scoped(EVP_PKEY) key = pki_key_read(pair->key);
    if (!key)
        return error_set(error, "the key is not readable, unencrypted PEM");
    bool good = (X509_check_private_key(leaf, key) == 1 ||
                 error_set(error, "the key does not match the certificate")) &&
                check_dates(leaf, request->now_unix, error) &&
                check_trust(chain, ca_bundle, request->now_unix, error) &&
                check_fitness(leaf, request, error);
    ERR_clear_error();
    return good;
}

struct validity pki_validity(const char *pem)
{
    scoped(CERTIFICATE_BODY) body = pki_body_read(pem);
    if (!body)
        return (struct validity){ 0 };
    return (struct validity){ pki_unix_time(body->validity->notBefore),
                              pki_unix_time(body->validity->notAfter) };
}

struct validity pki_longest_validity(const char *bundle)
{
    static const char begin[] = "-----BEGIN " PEM_STRING_X509 "-----";
    struct validity longest = { 0 };
    for (const char *at = bundle ? strstr(bundle, begin) : NULL, *next; at; at = next) {
        next = strstr(at + 1, begin);
        /* Cut out, or each unreadable one would have the whole rest searched again. */
        auto_free char *pem = xstrndup(at, next ? (size_t)(next - at) : strlen(at));
        struct validity one = pki_validity(pem);
        if (one.until_unix > longest.until_unix)
            longest = one;
    }
    return longest;
}

/* NULL if it has a NUL in it, which could make one name pass for another. */
static char *text_of(const ASN1_STRING *string)
{
    unsigned char *utf8 = NULL;
    int length = ASN1_STRING_to_UTF8(&utf8, string);
    char *text = length > 0 && !memchr(utf8, 0, length) ? xstrndup((char *)utf8, length) : NULL;
    OPENSSL_free(utf8);
    return text;
}

struct certificate_names pki_names(const char *pem)
{
    struct certificate_names names = { 0 };
    scoped(CERTIFICATE_BODY) body = pki_body_read(pem);
    if (!body)
        return names;
    /* Of several, Go programs take the last. */
    int last = -1;
    for (int at; (at = X509_NAME_get_index_by_NID(body->subject, NID_commonName, last)) >= 0;)
        last = at;
    if (last >= 0)
        names.common_name =
            text_of(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(body->subject, last)));
    GENERAL_NAMES *list = X509V3_get_d2i(body->extensions, NID_subject_alt_name, NULL, NULL);
    for (int i = 0; i < sk_GENERAL_NAME_num(list) && !names.dns_name; i++)
        if (sk_GENERAL_NAME_value(list, i)->type == GEN_DNS) {
            names.dns_name = text_of(sk_GENERAL_NAME_value(list, i)->d.dNSName);
            if (equal(names.dns_name, "localhost"))
                free(TAKE(names.dns_name));
        }
    GENERAL_NAMES_free(list);
    ERR_clear_error();
    return names;
}

char *pki_subject(const char *pem)
{
    static const char *const named[] = { "C",  "ST", "L",   "street",       "postalCode", "O",
                                         "OU", "CN", "UID", "serialNumber", "DC",         NULL };
    scoped(CERTIFICATE_BODY) body = pki_body_read(pem);
    auto_buffer subject = { 0 };
    for (int i = 0, set = -1; body && i < X509_NAME_entry_count(body->subject); i++) {
        const X509_NAME_ENTRY *entry = X509_NAME_get_entry(body->subject, i);
        const ASN1_OBJECT *object = X509_NAME_ENTRY_get_object(entry);
        const char *type = OBJ_nid2sn(OBJ_obj2nid(object));
        char number[80];
        OBJ_obj2txt(number, sizeof number, object, 1);
        buffer_add_text(&subject, !i ? "" : X509_NAME_ENTRY_set(entry) == set ? "+" : ",");
        set = X509_NAME_ENTRY_set(entry);
        for (const char *at = is_listed(named, type) ? type : number; *at; at++)
            buffer_printf(&subject, "%c", toupper(*at));
        buffer_add_text(&subject, "=");
        auto_free char *value = text_of(X509_NAME_ENTRY_get_data(entry));
        add_dn_escaped(&subject, value);
    }
    ERR_clear_error();
    return subject.length ? buffer_take(&subject) : NULL;
}
