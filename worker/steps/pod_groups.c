/* Bare pods, each with its claim, so that any one member can be retired. */
#include "worker/steps/claims.h"
#include "worker/steps/pod_template.h"
#include "worker/steps/steps.h"

static json_t *build_pod(struct pass *p, const struct wanted *wanted)
{
    const struct component *c = wanted->component;
    const struct member *m = wanted->member;
    json_t *pod = build_pod_template(p, c, m);
    if (!pod)
        return NULL;
    /* What a StatefulSet would add, and no override can change. */
    json_auto_t *identity = json_make("{metadata: {name: %s}, spec: {hostname: %s, subdomain: %s}}",
                                      m->name, m->name, peer_service_name(c));
    json_object_update_recursive(pod, identity);
    if (!c->role->data.name)
        return pod;
    if (!json_at(pod, "spec", "volumes"))
        json_put(pod, json_array(), "spec", "volumes");
    json_array_insert_new(json_at(pod, "spec", "volumes"), 0,
                          json_make("{name: %s, persistentVolumeClaim: {claimName: %s}}",
                                    c->role->data.name, claim_name(m)));
    return pod;
}

static enum verdict ensure_group(struct pass *p, const struct member *m)
{
    const struct component *c = m->component;
    if (!member_wants_pod(m))
        return STEP_DONE;
    if (c->role->data.name) {
        TRY(ensure_claim(p, m));
        const struct child *claim = pass_child(p, KIND_CLAIM, claim_name(m));
        if (!m->pod && !claim)
            return STEP_DONE; /* a quota has refused it, and has said so */
        if (!m->pod && claim->deleting_since_unix)
            return pass_wait(p, "Terminating", "claim %s is being deleted", claim->name);
    }
    return pass_ensure(p, &(struct wanted){ KIND_POD, m->name, c, m, .build = build_pod });
}

enum verdict step_pod_groups(struct pass *p, const struct component *c)
{
    /* What one group waits for is reported, and holds back no other. */
    bool failed = false;
    each_member(m, c) {
        failed |= ensure_group(p, m) == STEP_FAILED;
        if (p->writing)
            return STEP_WAIT;
    }
    return failed ? STEP_FAILED : STEP_DONE;
}
