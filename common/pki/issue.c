#include "common/pki/internal.h"

#include <inttypes.h>
#include <openssl/pem.h>

#include "drover/encoding.h"

#define BACKDATING (5 * MINUTES)
#define LONGEST_SUBJECT_PART 64
#define KEY_ID_SIZE 20

void key_pair_free(struct key_pair *pair)
{
    if (!pair)
        return;
    if (pair->key)
        OPENSSL_cleanse(pair->key, strlen(pair->key));
    free(TAKE(pair->certificate));
    free(TAKE(pair->key));
}

/* A part that X.509 has no room for ends in a hash, so that different names stay different. */
static void add_subject_part(X509 *certificate, int nid, const char *text)
{
    if (is_empty(text))
        return;
    auto_free char *part = strlen(text) <= LONGEST_SUBJECT_PART
                               ? xstrdup(text)
                               : format("%.*s-%016" PRIx64, LONGEST_SUBJECT_PART - 17, text,
                                        hash_text(HASH_START, text));
    make_printable(part);
    must(X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), nid, MBSTRING_UTF8,
                                    (const unsigned char *)part, -1, -1, 0));
}

/* The value is in the notation of x509v3_config(5). */
static void add_extension(X509 *certificate, int nid, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, NULL, nid, value);
    must(extension && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

static void set_public_key(X509 *certificate, const EVP_PKEY *key)
{
    unsigned char *point = OPENSSL_malloc(POINT_SIZE), digest[SHA256_DIGEST_LENGTH];
    must(point && pki_key_point(key, point) && SHA256(point, POINT_SIZE, digest));
    must(X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate),
                                OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                                OBJ_nid2obj(NID_X9_62_prime256v1), point, POINT_SIZE));

    /* RFC 7093, method 1. It tells an old CA from its successor of the same name. */
    auto_free char *id = hex_encode((struct span){ (const char *)digest, KEY_ID_SIZE });
    add_extension(certificate, NID_subject_key_identifier, id);
}

static void set_serial(X509 *certificate)
{
    unsigned char serial[16];
    random_bytes(serial, sizeof(serial));
    serial[0] = (serial[0] & 0x3f) | 0x40; /* positive, with no leading zero */
    must(ASN1_STRING_set(X509_get_serialNumber(certificate), serial, sizeof(serial)));
}

static X509 *new_certificate(const struct certificate_request *request, const EVP_PKEY *key,
                             millis not_after)
{
    X509 *certificate = X509_new();
    must(certificate && X509_set_version(certificate, X509_VERSION_3));
    set_serial(certificate);
    millis not_before = request->now_unix - BACKDATING;
    must(ASN1_TIME_set(X509_getm_notBefore(certificate), not_before / SECONDS));
    must(ASN1_TIME_set(X509_getm_notAfter(certificate), not_after / SECONDS));
    add_subject_part(certificate, NID_organizationName, request->organization);
    add_subject_part(certificate, NID_commonName, request->common_name);
    set_public_key(certificate, key);
    return certificate;
}

static char *sign(X509 *certificate, const X509_NAME *issuer, EVP_PKEY *issuer_key)
{
    must(X509_set_issuer_name(certificate, issuer));
    must(X509_sign(certificate, issuer_key, EVP_sha256()));
    unsigned char *der = NULL;
    int length = i2d_X509(certificate, &der);
    must(length > 0);
    char *pem = pki_pem_write(PEM_STRING_X509, der, length);
    OPENSSL_free(der);
    return pem;
}

struct key_pair pki_new_authority(const struct certificate_request *request)
{
    scoped(EVP_PKEY) key = pki_key_generate();
    scoped(X509) certificate = new_certificate(request, key, request->now_unix + request->lifetime);
    add_extension(certificate, NID_basic_constraints, "critical,CA:TRUE");
    add_extension(certificate, NID_key_usage, "critical,digitalSignature,keyCertSign,cRLSign");
    return (struct key_pair){ sign(certificate, X509_get_subject_name(certificate), key),
                              pki_key_write(key) };
}

static void add_usages(X509 *certificate, const struct certificate_request *request)
{
    add_extension(certificate, NID_basic_constraints, "critical,CA:FALSE");
    add_extension(certificate, NID_key_usage, "critical,digitalSignature");
    if (request->server && request->client)
        add_extension(certificate, NID_ext_key_usage, "serverAuth,clientAuth");
    else if (request->server || request->client)
        add_extension(certificate, NID_ext_key_usage,
                      request->server ? "serverAuth" : "clientAuth");
}

static bool is_host_name(const char *name)
{
    const char *rest = starts_with(name, "*.") ? name + 2 : name;
    size_t length =
        strspn(rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");
    return length && length <= 253 && !rest[length] && *rest != '.' && !contains(rest, "..");
}

static bool add_names(X509 *certificate, const char *const *names, struct error *error)
{
    GENERAL_NAMES *list = GENERAL_NAMES_new();
    for (; *names; names++) {
        ASN1_OCTET_STRING *address = a2i_IPADDRESS(*names);
        int type = address ? GEN_IPADD : GEN_DNS;
        ASN1_OCTET_STRING_free(address);
        if (type == GEN_DNS && !is_host_name(*names))
            break;
        GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, type, *names, false);
        must(name && sk_GENERAL_NAME_push(list, name));
    }
    /* RFC 5280: the extension is critical where it alone names the subject. */
    bool is_nameless = X509_NAME_entry_count(X509_get_subject_name(certificate)) == 0;
    if (sk_GENERAL_NAME_num(list) > 0)
        must(X509_add1_ext_i2d(certificate, NID_subject_alt_name, list, is_nameless,
                               X509V3_ADD_APPEND) == 1);
    GENERAL_NAMES_free(list);
    return !*names || error_set(error, "\"%s\" is neither a DNS name nor an IP address", *names);
}

static void add_issuer_id(X509 *certificate, const CERTIFICATE_BODY *issuer)
{
    AUTHORITY_KEYID id = {
        .keyid = X509V3_get_d2i(issuer->extensions, NID_subject_key_identifier, NULL, NULL),
    };
    if (id.keyid)
        must(X509_add1_ext_i2d(certificate, NID_authority_key_identifier, &id, false,
                               X509V3_ADD_APPEND) == 1);
    ASN1_OCTET_STRING_free(id.keyid);
}

static bool key_belongs(const EVP_PKEY *key, const CERTIFICATE_BODY *body)
{
    unsigned char point[POINT_SIZE];
    return pki_key_point(key, point) && ASN1_STRING_length(body->key->bits) == POINT_SIZE &&
           memcmp(ASN1_STRING_get0_data(body->key->bits), point, POINT_SIZE) == 0;
}

bool pki_issue(const struct key_pair *authority, const struct certificate_request *request,
               struct key_pair *issued, struct error *error)
{
    scoped(CERTIFICATE_BODY) issuer = pki_body_read(authority->certificate);
    scoped(EVP_PKEY) issuer_key = pki_key_read(authority->key);
    if (!issuer || !issuer_key)
        return error_set(error, "the CA's %s is unreadable", issuer ? "key" : "certificate");
    if (!key_belongs(issuer_key, issuer))
        return error_set(error, "the CA's key is not the P-256 key of its certificate");
    millis issuer_end = pki_unix_time(issuer->validity->notAfter);
    if (issuer_end <= request->now_unix) {
        auto_free char *when = format_time(issuer_end);
        return error_set(error, "the CA expired at %s", when);
    }

    scoped(EVP_PKEY) key = pki_key_generate();
    scoped(X509) certificate =
        new_certificate(request, key, MIN(request->now_unix + request->lifetime, issuer_end));
    add_usages(certificate, request);
    add_issuer_id(certificate, issuer);
    if (request->names && !add_names(certificate, request->names, error))
        return false;
    *issued =
        (struct key_pair){ sign(certificate, issuer->subject, issuer_key), pki_key_write(key) };
    return true;
}

char *pki_cross_sign(const struct key_pair *authority, const char *successor)
{
    scoped(CERTIFICATE_BODY) issuer = pki_body_read(authority->certificate);
    scoped(EVP_PKEY) issuer_key = pki_key_read(authority->key);
    scoped(CHAIN) chain = pki_chain_read(successor);
    X509 *certificate = sk_X509_value(chain, 0);
    if (!issuer || !issuer_key || !certificate || !key_belongs(issuer_key, issuer))
        return NULL;
    set_serial(certificate);
    must(X509_set1_notAfter(certificate, issuer->validity->notAfter));
    add_issuer_id(certificate, issuer);
    return sign(certificate, issuer->subject, issuer_key);
}
