#include <zmq.h>

#include "drover/encoding.h"
#include "drover/json.h"
#include "drover/scan.h"
#include "drover/transport.h"

#define KEYS_VERSION "1"

uint64_t nonce_new(void)
{
    uint64_t nonce;
    random_bytes(&nonce, sizeof nonce);
    return nonce ? nonce : 1;
}

static bool pair_from_bytes(struct span secret_key, struct curve_pair *pair)
{
    return secret_key.length == KEY_BYTES &&
           zmq_z85_encode(pair->secret_key, (const uint8_t *)secret_key.data, KEY_BYTES) &&
           zmq_curve_public(pair->public_key, pair->secret_key) == 0;
}

static struct curve_pair generate_pair(void)
{
    char bytes[KEY_BYTES];
    random_bytes(bytes, sizeof bytes);
    struct curve_pair pair;
    if (!pair_from_bytes((struct span){ bytes, sizeof bytes }, &pair)) {
        log_error("this ZeroMQ was built without CURVE");
        exit(EXIT_FAILURE);
    }
    return pair;
}

struct fleet_keys keys_generate(void)
{
    return (struct fleet_keys){ generate_pair(), generate_pair() };
}

bool keys_equal(const struct fleet_keys *a, const struct fleet_keys *b)
{
    return equal(a->coordinator.public_key, b->coordinator.public_key) &&
           equal(a->worker.public_key, b->worker.public_key);
}

static char *encode_secret_key(const struct curve_pair *pair)
{
    uint8_t bytes[KEY_BYTES];
    zmq_z85_decode(bytes, pair->secret_key);
    return base64_encode((struct span){ (const char *)bytes, sizeof bytes });
}

char *keys_secret_text(const struct fleet_keys *keys)
{
    auto_free char *version = base64_encode(span_of(KEYS_VERSION));
    auto_free char *coordinator = encode_secret_key(&keys->coordinator);
    auto_free char *worker = encode_secret_key(&keys->worker);
    json_auto_t *secret =
        json_make("{apiVersion: v1, kind: Secret,"
                  " metadata: {name: %s, labels: {app.kubernetes.io/name: drover}},"
                  " data: {version: %s, coordinator: %s, worker: %s}}",
                  KEYS_SECRET, version, coordinator, worker);
    return json_text(secret);
}

static struct span field_of(struct span secret, const char *key, struct buffer *bytes)
{
    auto_free char *text = scan_string(scan_at(secret, "data", key));
    bytes->length = 0;
    return text && base64_decode(span_of(text), bytes) ? buffer_span(bytes) : span_of("");
}

bool keys_parse(struct span secret, struct fleet_keys *keys, struct error *error)
{
    auto_buffer bytes = { 0 };
    struct fleet_keys parsed;
    const char *fault = NULL;
    if (!span_is(field_of(secret, "version", &bytes), KEYS_VERSION))
        fault = "version is not " KEYS_VERSION;
    else if (!pair_from_bytes(field_of(secret, "coordinator", &bytes), &parsed.coordinator))
        fault = "coordinator is not a key of 32 bytes";
    else if (!pair_from_bytes(field_of(secret, "worker", &bytes), &parsed.worker))
        fault = "worker is not a key of 32 bytes";
    if (fault)
        return error_set(error, "Secret %s: %s; delete it, and the leader makes a new one",
                         KEYS_SECRET, fault);
    *keys = parsed;
    return true;
}

char *keys_collection_path(const char *namespace)
{
    auto_free char *escaped = url_escape(namespace);
    return format("/api/v1/namespaces/%s/secrets", escaped);
}
