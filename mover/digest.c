#include "mover/digest.h"

#include <openssl/evp.h>

#include "drover/encoding.h"

void digest_add(struct digest *digest, struct span bytes)
{
    if (!digest->context)
        EVP_DigestInit(digest->context = EVP_MD_CTX_new(), EVP_sha256());
    EVP_DigestUpdate(digest->context, bytes.data, bytes.length);
}

char *digest_take(struct digest *digest)
{
    char bytes[DIGEST_SIZE];
    digest_add(digest, span_of(""));
    EVP_DigestFinal(digest->context, (unsigned char *)bytes, NULL);
    digest_free(digest);
    return hex_encode((struct span){ bytes, sizeof bytes });
}

void digest_free(struct digest *digest)
{
    EVP_MD_CTX_free(TAKE(digest->context));
}
