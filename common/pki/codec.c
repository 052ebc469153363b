#include "common/pki/internal.h"

#include <openssl/asn1t.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdio.h>
#include <time.h>

#define SECRET_SIZE 32
#define NO_PASSWORD (void *)"" /* without one, OpenSSL would ask the terminal */

/* In PKCS #8, P-256 keys differ only in their secret and their point. */
struct key_der {
    unsigned char head[36], secret[SECRET_SIZE], middle[5], point[POINT_SIZE];
};

/* clang-format off */
static const struct key_der blank_key = {
    .head = {
        0x30, 0x81, 0x87, 0x02, 0x01, 0x00,                               /* PrivateKeyInfo, v0 */
        0x30, 0x13, 0x06, 0x07, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x02, 0x01, /* id-ecPublicKey */
        0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07,       /* prime256v1 */
        0x04, 0x6d, 0x30, 0x6b, 0x02, 0x01, 0x01, 0x04, 0x20,             /* ECPrivateKey, v1 */
    },
    .middle = { 0xa1, 0x44, 0x03, 0x42, 0x00 },                           /* [1] BIT STRING */
};

ASN1_SEQUENCE(RAW_KEY) = {
    ASN1_SIMPLE(RAW_KEY, algorithm, X509_ALGOR),
    ASN1_SIMPLE(RAW_KEY, bits, ASN1_BIT_STRING),
} static_ASN1_SEQUENCE_END(RAW_KEY)

/* RFC 5280's TBSCertificate. */
ASN1_SEQUENCE(CERTIFICATE_BODY) = {
    ASN1_EXP_OPT(CERTIFICATE_BODY, version, ASN1_INTEGER, 0),
    ASN1_SIMPLE(CERTIFICATE_BODY, serial, ASN1_INTEGER),
    ASN1_SIMPLE(CERTIFICATE_BODY, signature, X509_ALGOR),
    ASN1_SIMPLE(CERTIFICATE_BODY, issuer, X509_NAME),
    ASN1_SIMPLE(CERTIFICATE_BODY, validity, X509_VAL),
    ASN1_SIMPLE(CERTIFICATE_BODY, subject, X509_NAME),
    ASN1_SIMPLE(CERTIFICATE_BODY, key, RAW_KEY),
    ASN1_IMP_OPT(CERTIFICATE_BODY, issuer_id, ASN1_BIT_STRING, 1),
    ASN1_IMP_OPT(CERTIFICATE_BODY, subject_id, ASN1_BIT_STRING, 2),
    ASN1_EXP_SEQUENCE_OF_OPT(CERTIFICATE_BODY, extensions, X509_EXTENSION, 3),
} static_ASN1_SEQUENCE_END(CERTIFICATE_BODY)

_Noreturn void pki_abort(const char *call)
/* clang-format on */
{
    fprintf(stderr, "OpenSSL failed in %s\n", call);
    ERR_print_errors_fp(stderr);
    abort();
}

char *pki_pem_write(const char *label, const unsigned char *der, size_t length)
{
    scoped(BIO) out = BIO_new(BIO_s_mem());
    must(out && PEM_write_bio(out, label, "", der, (long)length));
    char *text;
    long size = BIO_get_mem_data(out, &text);
    return xstrndup(text, size);
}

static bool pem_read(const char *pem, const char *label, struct buffer *der)
{
    scoped(BIO) in = BIO_new_mem_buf(pem ? pem : "", -1);
    unsigned char *bytes;
    long length;
    if (!PEM_bytes_read_bio(&bytes, &length, NULL, label, in, NULL, NO_PASSWORD)) {
        ERR_clear_error(); /* the queue is shared with libcurl's TLS */
        return false;
    }
    buffer_add(der, bytes, length);
    OPENSSL_clear_free(bytes, length);
    return true;
}

CHAIN *pki_chain_read(const char *pem)
{
    CHAIN *chain = sk_X509_new_null();
    scoped(BIO) in = BIO_new_mem_buf(pem ? pem : "", -1);
    for (X509 *next; (next = PEM_read_bio_X509(in, NULL, NULL, NO_PASSWORD));)
        must(sk_X509_push(chain, next));
    ERR_clear_error();
    return chain;
}

EVP_PKEY *pki_key_generate(void)
{
    EVP_PKEY *key = EVP_EC_gen(SN_X9_62_prime256v1);
    must(key);
    return key;
}

bool pki_key_point(const EVP_PKEY *key, unsigned char point[POINT_SIZE])
{
    size_t length = 0;
    EVP_PKEY_get_octet_string_param(key, OSSL_PKEY_PARAM_PUB_KEY, point, POINT_SIZE, &length);
    ERR_clear_error();
    return length == POINT_SIZE;
}

char *pki_key_write(const EVP_PKEY *key)
{
    struct key_der der = blank_key;
    BIGNUM *secret = NULL;
    must(EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_PRIV_KEY, &secret));
    must(BN_bn2binpad(secret, der.secret, SECRET_SIZE) > 0 && pki_key_point(key, der.point));
    BN_clear_free(secret);
    return pki_pem_write(PEM_STRING_PKCS8INF, (const unsigned char *)&der, sizeof(der));
}

static EVP_PKEY *read_own_key(const char *pem)
{
    auto_buffer bytes = { 0 };
    if (!pem_read(pem, PEM_STRING_PKCS8INF, &bytes) || bytes.length != sizeof(struct key_der))
        return NULL;
    struct key_der *der = (struct key_der *)bytes.data;
    if (memcmp(der->head, blank_key.head, sizeof(der->head)) != 0 ||
        memcmp(der->middle, blank_key.middle, sizeof(der->middle)) != 0)
        return NULL;

    unsigned char native[SECRET_SIZE]; /* parameters are in the machine's byte order */
    BIGNUM *secret = BN_bin2bn(der->secret, SECRET_SIZE, NULL);
    must(secret && BN_bn2nativepad(secret, native, SECRET_SIZE) > 0);
    BN_clear_free(secret);
    OSSL_PARAM parts[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, SN_X9_62_prime256v1, 0),
        OSSL_PARAM_construct_BN(OSSL_PKEY_PARAM_PRIV_KEY, native, SECRET_SIZE),
        OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, der->point, POINT_SIZE),
        OSSL_PARAM_construct_end(),
    };
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, "EC", NULL);
    must(context && EVP_PKEY_fromdata_init(context) > 0);
    EVP_PKEY *key = NULL;
    EVP_PKEY_fromdata(context, &key, EVP_PKEY_KEYPAIR, parts);
    EVP_PKEY_CTX_free(context);
    return key;
}

EVP_PKEY *pki_key_read(const char *pem)
{
    EVP_PKEY *key = read_own_key(pem);
    if (!key && pem) {
        scoped(BIO) in = BIO_new_mem_buf(pem, -1);
        key = PEM_read_bio_PrivateKey(in, NULL, NULL, NO_PASSWORD);
    }
    ERR_clear_error();
    return key;
}

CERTIFICATE_BODY *pki_body_read(const char *pem)
{
    auto_buffer der = { 0 };
    if (!pem_read(pem, PEM_STRING_X509, &der))
        return NULL;
    const unsigned char *inside = (const unsigned char *)buffer_text(&der);
    long length;
    int tag, class;
    ASN1_VALUE *body = NULL;
    if (ASN1_get_object(&inside, &length, &tag, &class, (long)der.length) == V_ASN1_CONSTRUCTED)
        body = ASN1_item_d2i(NULL, &inside, length, ASN1_ITEM_rptr(CERTIFICATE_BODY));
    ERR_clear_error();
    return (CERTIFICATE_BODY *)body;
}

void CERTIFICATE_BODY_free(CERTIFICATE_BODY *body)
{
    ASN1_item_free((ASN1_VALUE *)body, ASN1_ITEM_rptr(CERTIFICATE_BODY));
}

millis pki_unix_time(const ASN1_TIME *time)
{
    struct tm fields;
    return ASN1_TIME_to_tm(time, &fields) ? timegm(&fields) * SECONDS : 0;
}
