#include "coordinator/owner_client.h"

#include "coordinator/core/ownership.h"
#include "drover/encoding.h"
#include "drover/json.h"
#include "drover/log.h"
#include "drover/owner.h"
#include "drover/transport.h"

#define NAMESPACE_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

struct owner_client {
    struct ownership ownership;
    struct kube_client *client;
    struct coordinator *coordinator;
    struct timer *step;
    char *path;
    struct kube_call *call;
    struct trouble troubles[READ_RIVAL + 1];
    struct error objection;
};

static void log_trouble(struct owner_client *owner, const struct http_reply *reply)
{
    static const char *const actions[] = {
        [READ_OWNER] = "read the Lease " OWNER_LEASE,
        [WRITE_OWNER] = "write the Lease " OWNER_LEASE,
        [READ_RIVAL] = "read the other fleet's Lease " LEASE_NAME,
    };
    enum ownership_request request = owner->ownership.in_flight;
    if (reply->status != 409 && (reply->status != 404 || request == WRITE_OWNER))
        trouble_log(&owner->troubles[request], actions[request], "leases", reply);
}

static void announce(struct owner_client *owner)
{
    const char *rival = owner->ownership.rival;
    struct error objection = { 0 };
    if (*rival)
        error_set(&objection,
                  "another fleet, in namespace %s, has the clusters, so this one leaves them alone "
                  "until that one has been gone for %d s",
                  rival, (int)(ABANDONED_AFTER / SECONDS));
    if (equal(objection.text, owner->objection.text))
        return;
    owner->objection = objection;
    if (*rival)
        log_error(objection.text);
    else
        log_info("the other fleet is gone, and this one has the clusters");
}

static void on_reply(void *data, const struct http_reply *reply)
{
    struct owner_client *owner = data;
    owner->call = NULL;
    log_trouble(owner, reply);
    struct lease lease;
    lease_parse(reply->body, &lease);
    if (strspn(lease.holder, NAMESPACE_CHARACTERS) != strlen(lease.holder))
        *lease.holder = '\0'; /* it names no fleet, and must not reach a path */
    ownership_replied(&owner->ownership, clock_now(), lease_outcome_of(reply->status), &lease);
    coordinator_set_owned_term(owner->coordinator, owner->ownership.owned_term);
    announce(owner);
    timer_start(owner->step, 0);
}

/* A PUT creates a Lease that is absent. With version 1 it fails on any that is present. */
static char *claim_text(const struct ownership *ownership)
{
    const char *version = *ownership->seen.version ? ownership->seen.version : "1";
    auto_free char *now = format_microtime(clock_unix()); /* so that each write is a change */
    json_auto_t *lease = json_make("{apiVersion: coordination.k8s.io/v1, kind: Lease,"
                                   " metadata: {name: %s, resourceVersion: %s},"
                                   " spec: {holderIdentity: %s, renewTime: %s}}",
                                   OWNER_LEASE, version, ownership->fleet, now);
    return json_text(lease);
}

millis owner_client_step(struct owner_client *owner)
{
    struct ownership *ownership = &owner->ownership;
    enum ownership_request next =
        ownership_next(ownership, clock_now(), coordinator_term(owner->coordinator));
    if (next) {
        auto_free char *rivals = next == READ_RIVAL ? lease_path(ownership->rival) : NULL;
        auto_free char *body = next == WRITE_OWNER ? claim_text(ownership) : NULL;
        const struct kube_request request = {
            .method = body ? "PUT" : "GET",
            .path = rivals ? rivals : owner->path,
            .body = body ? span_of(body) : (struct span){ 0 },
            .timeout = LEASE_TIMEOUT,
        };
        owner->call = kube_request(owner->client, &request, on_reply, owner);
    }
    return ownership->in_flight ? NEVER : ownership->due_at;
}

const char *owner_client_objection(const struct owner_client *owner)
{
    if (!owner->ownership.has_read)
        return "the Lease " OWNER_LEASE " has not been read";
    return *owner->objection.text ? owner->objection.text : NULL;
}

struct owner_client *owner_client_new(struct kube_client *client, const char *fleet,
                                      const char *home, struct coordinator *coordinator,
                                      struct timer *step)
{
    auto_free char *collection = lease_collection_path(home);
    struct owner_client *owner = xmalloc(sizeof *owner);
    *owner = (struct owner_client){ ownership_start(fleet), client, coordinator, step,
                                    format("%s/" OWNER_LEASE, collection) };
    coordinator_set_owned_term(coordinator, 0);
    return owner;
}

void owner_client_free(struct owner_client *owner)
{
    if (!owner)
        return;
    kube_cancel(owner->call);
    free(owner->path);
    free(owner);
}
