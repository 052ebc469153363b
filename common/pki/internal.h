#pragma once

#include <openssl/x509v3.h>

#include "drover/pki.h"

/* `scoped(X509) certificate = ...` is freed when it leaves scope. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type */
#define scoped(type) CLEANUP(release_##type) type *
#define DEFINE_SCOPED(type)                                                                        \
    static inline void release_##type(type **pointer)                                              \
    {                                                                                              \
        type##_free(*pointer);                                                                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

typedef STACK_OF(X509) CHAIN;
#define CHAIN_free(chain) sk_X509_pop_free(chain, X509_free)

DEFINE_SCOPED(BIO)
DEFINE_SCOPED(CHAIN)
DEFINE_SCOPED(EVP_PKEY)
DEFINE_SCOPED(X509)

/* For calls that fail only when memory or randomness runs out. */
#define must(call) ((call) ? (void)0 : pki_abort(#call))
_Noreturn void pki_abort(const char *call);

/*
 * OpenSSL 3 looks through all its encoders or decoders whenever a key is written or read, the key
 * in a certificate included. That costs far more than the cryptography, and this layer avoids it.
 */
#define POINT_SIZE 65 /* an uncompressed point of P-256 */

EVP_PKEY *pki_key_generate(void);
bool pki_key_point(const EVP_PKEY *key,
                   unsigned char point[POINT_SIZE]); /* false for other types */
char *pki_key_write(const EVP_PKEY *key);
EVP_PKEY *pki_key_read(const char *pem); /* any type; NULL if unreadable or encrypted */

typedef struct {
    X509_ALGOR *algorithm;
    ASN1_BIT_STRING *bits;
} RAW_KEY;

/* The signed part of a certificate, with its key left as bytes. */
typedef struct {
    ASN1_INTEGER *version, *serial;
    X509_ALGOR *signature;
    X509_NAME *issuer;
    X509_VAL *validity;
    X509_NAME *subject;
    RAW_KEY *key;
    ASN1_BIT_STRING *issuer_id, *subject_id;
    STACK_OF(X509_EXTENSION) * extensions;
} CERTIFICATE_BODY;

CERTIFICATE_BODY *pki_body_read(const char *pem); /* of the first one, or NULL */
void CERTIFICATE_BODY_free(CERTIFICATE_BODY *body);
DEFINE_SCOPED(CERTIFICATE_BODY)

CHAIN *pki_chain_read(const char *pem); /* as many as are readable */
char *pki_pem_write(const char *label, const unsigned char *der, size_t length);
millis pki_unix_time(const ASN1_TIME *time); /* 0 if malformed */
