/* Bare pods, each with its claim, so that any one member can be retired. */
#include "worker/steps/internal.h"

static struct outcome build_pod(struct pass *p, const struct wanted *wanted, json_t **object)
{
    const struct component *c = wanted->component;
    const struct member *m = wanted->member;
    TRY(build_pod_template(p, c, m, object));
    json_t *pod = *object;
    /* What a StatefulSet would add, and no override can change. */
    json_auto_t *identity = json_make("{metadata: {name: %s}, spec: {hostname: %s, subdomain: %s}}",
                                      m->name, m->name, peer_service_name(c));
    json_object_update_recursive(pod, identity);
    if (!c->role->data.name)
        return DONE;
    if (!json_at(pod, "spec", "volumes"))
        json_put(pod, json_array(), "spec", "volumes");
    json_array_insert_new(json_at(pod, "spec", "volumes"), 0, claim_volume(c->role->data.name, m));
    return DONE;
}

static struct outcome ensure_group(struct pass *p, const struct member *m)
{
    const struct component *c = m->component;
    if (!member_wants_pod(m))
        return DONE;
    if (c->role->data.name) {
        TRY(ensure_claim(p, m));
        const struct child *claim = pass_child(p, KIND_CLAIM, claim_name(m));
        if (!m->pod && !claim)
            return DONE; /* a quota has refused it, and has said so */
        if (!m->pod && claim->deleting_since_unix)
            return waiting(REASON_TERMINATING, "claim %s is being deleted", claim->name);
    }
    return pass_ensure(p, &(struct wanted){ KIND_POD, m->name, c, m, .build = build_pod });
}

struct outcome step_pod_groups(struct pass *p, const struct component *c)
{
    /* What one group waits for is reported, and holds back no other. */
    struct outcome outcome = DONE;
    each_member(m, c)
        if (!has_written(outcome))
            outcome = combine(outcome, pass_noted(p, ensure_group(p, m)));
    return has_written(outcome) || is_stalled(outcome) ? outcome : DONE;
}
