#include "worker/pipeline/secret.h"

#include "drover/encoding.h"
#include "drover/scan.h"

/* Entries follow one another up to an empty key: the key, a NUL, the length, the value, a NUL. */
struct secret {
    char first;
};

static bool next_entry(const char **at, const char **key, struct span *value)
{
    uint32_t length;
    if (!*at || !**at)
        return false;
    *key = *at;
    *at += strlen(*key) + 1;
    memcpy(&length, *at, sizeof length);
    *value = (struct span){ *at + sizeof length, length };
    *at = value->data + length + 1;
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
        buffer_add(&entries, key.data, key.length);
        buffer_add(&entries, "", 1);
        buffer_add(&entries, &(uint32_t){ value.length }, sizeof(uint32_t));
        buffer_add(&entries, buffer_text(&value), value.length + 1);
    }
    return (struct secret *)xstrndup(entries.data, entries.length);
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
