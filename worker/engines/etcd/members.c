/* Changes of membership. A newcomer is a learner first, so that a slow one never costs quorum. */
#include "worker/engines/etcd/etcd.h"

struct view {
    const struct member *contact; /* a healthy voter other than the member in question */
    const json_t *list, *entry;   /* etcd's member list, and that member in it */
};

static struct outcome refused(const struct member *m, const char *verb,
                              const struct etcd_reply *reply)
{
    return waiting(REASON_MEMBERSHIP_CHANGE, "etcd does not yet %s %s: %s", verb, m->name,
                   reply->error ? reply->error : "its answer lacks the member");
}

static struct outcome look(struct pass *p, const struct member *m, struct view *view)
{
    TRY(require_available(p));
    view->contact = etcd_contact(p, m);
    if (!view->contact)
        return waiting(REASON_UNHEALTHY, "no healthy member can act for %s", m->name);
    struct etcd_reply reply;
    TRY(etcd_call(p, view->contact, "cluster/member/list", json_make("{linearizable: true}"),
                  &reply));
    if (!json_array_size(json_at(reply.body, "members")))
        return waiting(REASON_UNHEALTHY, "etcd's member list cannot be read: %s",
                       reply.error ? reply.error : "it is empty");
    view->list = reply.body;
    view->entry = etcd_entry_of(reply.body, m);
    if (!view->entry) /* its peer URL may have been edited by hand */
        view->entry = json_find(json_at(reply.body, "members"), "ID", etcd_id_for_wire(m->id));
    return DONE;
}

/*
 * etcd checks a change against the connections of the member that is asked, and a member can count
 * a restarted peer as down for good (etcd-io/etcd#14523). The last to restart misses nobody.
 */
static struct outcome reconfigure(struct pass *p, const struct member *m, const struct view *view,
                                  const char *path, json_t *request, struct etcd_reply *reply)
{
    keep(request);
    TRY(etcd_call(p, view->contact, path, json_incref(request), reply));
    each_member(other, m->component)
        if (contains(reply->error, "unhealthy cluster") && other != m && other != view->contact &&
            other->health->healthy)
            TRY(etcd_call(p, other, path, json_incref(request), reply));
    return DONE;
}

static struct outcome add_learner(struct pass *p, const struct member *m)
{
    TRY(require_available(p));
    TRY(etcd_clear_alarms_of(p, m->previous_id));
    struct view view = { 0 };
    TRY(look(p, m, &view));
    if (!view.entry) {
        struct etcd_reply reply;
        TRY(reconfigure(p, m, &view, "cluster/member/add",
                        json_make("{peerURLs: [%s], isLearner: true}", etcd_peer_url(m)), &reply));
        view.entry = etcd_entry_of(reply.body, m);
        if (!view.entry)
            return refused(m, "add", &reply);
    }
    m->record->id = etcd_entry_id(view.entry);
    return DONE;
}

/* A learner is never Ready, so this must not wait for that. */
static struct outcome promote(struct pass *p, const struct member *m)
{
    struct view view = { 0 };
    TRY(look(p, m, &view));
    if (!view.entry)
        return waiting(REASON_MEMBERSHIP_CHANGE, "%s is no longer in etcd's member list", m->name);
    TRY(etcd_bind_to_disk(p, m, etcd_entry_id(view.entry)));
    if (!true_at(view.entry, "isLearner"))
        return DONE;
    struct etcd_reply reply;
    TRY(etcd_call(p, view.contact, "cluster/member/promote",
                  json_make("{ID: %s}", string_at(view.entry, "ID")), &reply));
    return reply.body ? DONE : refused(m, "promote", &reply);
}

/* If it declines, stopping it costs one election, which is no reason to wait for ever. */
struct outcome etcd_hand_over_leadership(struct pass *p, const struct member *m)
{
    const struct member *heir = etcd_contact(p, m);
    struct etcd_reply reply;
    if (!m->health->leader || !heir)
        return DONE;
    return etcd_call(p, m, "maintenance/transfer-leadership",
                     json_make("{targetID: %s}", etcd_id_for_wire(heir->health->id)), &reply);
}

/* Counted here as well, since etcd's own check lets a removal through within seconds of a death. */
static bool keeps_quorum_without(const struct member *m, const json_t *list)
{
    int voters = 0, healthy = 0;
    each_element(entry, json_at(list, "members"))
        voters += !true_at(entry, "isLearner") && entry != etcd_entry_of(list, m);
    each_member(other, m->component)
        healthy += other != m && other->health->healthy;
    return healthy > voters / 2;
}

static struct outcome remove_member(struct pass *p, const struct member *m)
{
    if (m->component->member_count == 1)
        return stalled(REASON_REFUSED, "%s holds the only copy of the data", m->name);
    struct view view = { 0 };
    TRY(look(p, m, &view));
    if (!view.entry)
        return DONE;
    if (!true_at(view.entry, "isLearner") && !keeps_quorum_without(m, view.list))
        return waiting(REASON_UNHEALTHY, "without %s too few healthy members would remain",
                       m->name);
    TRY(etcd_hand_over_leadership(p, m));
    struct etcd_reply reply;
    TRY(reconfigure(p, m, &view, "cluster/member/remove",
                    json_make("{ID: %s}", string_at(view.entry, "ID")), &reply));
    return reply.body || contains(reply.error, "member not found") ? DONE
                                                                   : refused(m, "remove", &reply);
}

const struct member_ops etcd_member_ops = {
    .admit = add_learner,
    .joined = promote,
    .prepare_stop = etcd_hand_over_leadership,
    .drain = remove_member,
    .evict = remove_member,
};
