#include "coordinator/keyring.h"

#include "drover/loop.h"

#define RETRY_PAUSE (1 * SECONDS)

struct keyring {
    struct kube_client *client;
    struct keyring_handler handler;
    void *data;
    char *path;
    struct kube_reader *reflector;
    bool listed, absent, ever_present;

    bool leading, founding;
    struct kube_call *creating;
    struct timer *retry;
    struct trouble trouble;

    struct fleet_keys keys;
    bool has_keys;
};

/* The last good keys stay in use while the Secret is missing or damaged. */
static void on_secret(void *data, struct span secret)
{
    struct keyring *keyring = data;
    keyring->listed = keyring->ever_present = true;
    keyring->absent = false;

    struct fleet_keys keys;
    struct error error;
    if (!keys_parse(secret, &keys, &error)) {
        log_error("cannot use the fleet's keys", "cause", error.text);
    } else if (!keyring->has_keys || !keys_equal(&keys, &keyring->keys)) {
        if (keyring->has_keys)
            log_info("the fleet's keys have changed");
        keyring->keys = keys;
        keyring->has_keys = true;
        keyring->handler.changed(keyring->data, &keys);
    }
}

static void on_created(void *data, const struct http_reply *reply)
{
    struct keyring *keyring = data;
    keyring->creating = NULL;
    timer_start(keyring->retry, RETRY_PAUSE);
    if (reply->status == 409)
        return; /* the watch will bring it */
    trouble_log(&keyring->trouble, "create the Secret " KEYS_SECRET, "secrets", reply);
    if (!kube_succeeded(reply))
        return;
    log_info("created the fleet's keys", "secret", KEYS_SECRET);
    if (keyring->absent) /* else the watch has been quicker, and may know better */
        on_secret(keyring, reply->body);
    if (keyring->founding)
        keyring->handler.founded(keyring->data);
}

static void create_if_absent(void *data)
{
    struct keyring *keyring = data;
    if (!keyring->leading || !keyring->absent || keyring->creating ||
        timer_deadline(keyring->retry) != NEVER)
        return;
    struct fleet_keys keys = keys_generate();
    auto_free char *secret = keys_secret_text(&keys);
    const struct kube_request request = {
        .method = "POST", .path = keyring->path, .body = span_of(secret), .timeout = LEASE_DURATION
    };
    keyring->founding = !keyring->ever_present;
    keyring->creating = kube_request(keyring->client, &request, on_created, keyring);
}

static void on_list_begins(void *data)
{
    struct keyring *keyring = data;
    keyring->listed = false;
}

static void on_list_ends(void *data, const char *version)
{
    struct keyring *keyring = data;
    keyring->absent = !keyring->listed;
    create_if_absent(keyring);
}

static void on_event(void *data, const struct kube_event *event)
{
    struct keyring *keyring = data;
    keyring->absent = event->type == KUBE_DELETED;
    if (keyring->absent)
        create_if_absent(keyring);
    else
        on_secret(keyring, event->object);
}

struct keyring *keyring_new(struct kube_client *client, const char *namespace,
                            const struct keyring_handler *handler, void *data)
{
    static const struct kube_handler watcher = { on_list_begins, on_secret, on_list_ends,
                                                 on_event };
    struct keyring *keyring = xmalloc(sizeof *keyring);
    *keyring = (struct keyring){ client, *handler, data, keys_collection_path(namespace) };
    keyring->retry = timer_new(create_if_absent, keyring);
    const struct kube_query query = { .path = keyring->path,
                                      .field_selector = "metadata.name=" KEYS_SECRET };
    keyring->reflector = kube_reflector_new(client, &query, &watcher, keyring);
    return keyring;
}

void keyring_free(struct keyring *keyring)
{
    if (!keyring)
        return;
    kube_cancel(keyring->creating);
    kube_reader_free(keyring->reflector);
    timer_free(keyring->retry);
    free(keyring->path);
    free(keyring);
}

void keyring_set_leading(struct keyring *keyring, bool leading)
{
    keyring->leading = leading;
    create_if_absent(keyring);
}

bool keyring_has_keys(const struct keyring *keyring)
{
    return keyring->has_keys;
}
