#include "worker/cache/secret.h"

#include "drover/encoding.h"
#include "drover/scan.h"

/*
 * Entries follow one another up to an empty key: the key, a NUL, the length, and then the value and
 * a NUL, or the address of a shared value.
 */
struct secret {
    char first;
};

/* A cluster has its CA in each of its Secrets. */
static bool is_shared(const char *key)
{
    return ends_with(key, "ca.crt");
}

static bool next_entry(const char **at, const char **key, struct span *value)
{
    uint32_t length;
    if (!*at || !**at)
        return false;
    *key = *at;
    *at += strlen(*key) + 1;
    memcpy(&length, *at, sizeof length);
    *value = (struct span){ *at + sizeof length, length };
    *at = value->data + (is_shared(*key) ? sizeof(char *) : length + 1);
    if (is_shared(*key))
        memcpy((void *)&value->data, value->data, sizeof(char *));
    return true;
}

struct secret *secret_read(struct span data)
{
    auto_buffer entries = { 0 };
    for (struct span key, text; scan_next_field(&data, &key, &text);) {
        auto_free char *encoded = scan_string(text);
        auto_buffer value = { 0 };
        if (!key.length || memchr(key.data, '\0', key.length) || !encoded ||
            !base64_decode(span_of(encoded), &value))
            continue;
        auto_free char *name = xstrndup(key.data, key.length);
        buffer_add(&entries, name, key.length + 1);
        buffer_add(&entries, &(uint32_t){ value.length }, sizeof(uint32_t));
        if (is_shared(name)) {
            const char *shared = share_text((struct span){ buffer_text(&value), value.length });
            buffer_add(&entries, (const void *)&shared, sizeof shared);
        } else {
            buffer_add(&entries, buffer_text(&value), value.length + 1);
        }
    }
    return (struct secret *)xstrndup(entries.data, entries.length);
}

size_t secret_size(const struct secret *secret)
{
    size_t size = 0;
    struct span value;
    for (const char *at = (const char *)secret, *key; next_entry(&at, &key, &value);)
        size += strlen(key) + sizeof(uint64_t) + value.length;
    return size;
}

void secret_free(struct secret *secret)
{
    struct span value;
    for (const char *at = (const char *)secret, *key; next_entry(&at, &key, &value);)
        if (is_shared(key))
            release_text(value.data);
    free(secret);
}

const char *secret_value(const struct secret *secret, const char *key)
{
    struct span value;
    for (const char *at = (const char *)secret, *name; next_entry(&at, &name, &value);)
        if (equal(name, key))
            return value.data;
    return NULL;
}

json_t *secret_data(const struct secret *secret)
{
    json_t *data = json_object();
    struct span value;
    for (const char *at = (const char *)secret, *key; next_entry(&at, &key, &value);) {
        auto_free char *encoded = base64_encode(value);
        json_object_set_new(data, key, json_string(encoded));
    }
    return data;
}
