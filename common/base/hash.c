#include "drover/base.h"

#define FNV_PRIME UINT64_C(0x100000001b3)

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * FNV_PRIME;
    return hash;
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    return text ? hash_bytes(hash, text, strlen(text) + 1) : hash_bytes(hash, "", 1);
}

uint64_t hash_number(uint64_t hash, uint64_t number)
{
    for (int shift = 0; shift < 64; shift += 8)
        hash = (hash ^ (number >> shift & 0xff)) * FNV_PRIME;
    return hash;
}

int shard_of(const char *namespace, const char *name)
{
    uint64_t hash = hash_bytes(HASH_START, namespace, strlen(namespace));
    hash = hash_bytes(hash, "/", 1);
    hash = hash_bytes(hash, name, strlen(name));
    /* FNV's low bits depend only on low input bits: fold the high ones in. */
    hash ^= hash >> 32;
    hash ^= hash >> 16;
    return (int)((hash ^ hash >> 8) % SHARD_COUNT);
}
